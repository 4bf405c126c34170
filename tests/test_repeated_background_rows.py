"""A background row that stands nine times counts nine times, although the model is asked about it only once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from esvbench import explain, linear_lime, minimal_patterns

FEATURES = 30
ROW = np.ones(FEATURES)


def total(data):
    return data.sum(axis=1)


def lopsided(rare_rows):
    """Nine in ten rows are all 0. The others differ from each other, and their cells are near 3."""
    rare = 3 + 0.01 * np.random.default_rng(0).normal(size=(rare_rows, FEATURES))
    return np.vstack([np.zeros((9 * rare_rows, FEATURES)), rare])


def test_lime_weighs_them_when_each_mask_meets_the_whole_background():
    background = lopsided(1)
    result = linear_lime(total, ROW, background, samples=300, max_features=FEATURES)
    assert result.rows_per_sample is None
    assert_allclose(result.weights, ROW - background.mean(axis=0))


def test_lime_weighs_them_when_each_mask_meets_a_few_rows():
    background = lopsided(100)
    result = linear_lime(total, ROW, background, samples=1000, max_features=FEATURES, budget=10_000)
    assert result.rows_per_sample is not None
    assert result.weights.mean() == pytest.approx(0.7, abs=0.1)


def test_exact_values_weigh_them():
    background = lopsided(2)[:, :5]
    result = explain(total, ROW[:5], background)
    assert result.exact
    assert_allclose(result.shapley, 1 - background.mean(axis=0))


@pytest.mark.parametrize("budget", [600, 3000, 20_000])
def test_an_estimate_weighs_them(budget):
    background = lopsided(40)
    result = explain(total, ROW, background, budget=budget)
    assert not result.exact
    assert result.base_value == pytest.approx(total(background).mean())
    assert_allclose(result.shapley, ROW - background.mean(axis=0), atol=0.02)


def test_patterns_weigh_them_in_a_sample_of_the_background():
    def classifier(data):
        score = np.where(data[:, 0] == 1, 0.95 - 0.1 * data[:, 1:].max(axis=1), 0)
        return np.c_[1 - score, score]

    row = np.r_[1, np.full(FEATURES - 1, -1)]
    result = minimal_patterns(classifier, row, lopsided(200), limit=1, budget=40_000)
    assert not result.exact and result.patterns == [("x0",)]
    assert result.scores[0] == pytest.approx(0.92, abs=0.03)

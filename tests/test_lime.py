from math import comb
from types import SimpleNamespace

import literal
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import lars_path

from esvbench import EsvbenchError, linear_lime, minimal_patterns
from esvbench.adapters.classes import HIGHEST_SCORE
from esvbench.experiments.lime.games import FunctionGames
from esvbench.experiments.lime.modes import in_fast_mode
from esvbench.experiments.settings import LimeSettings
from esvbench.solvers.lime import draw_sample
from esvbench.solvers.patterns.search import PatternSearch, run_stage, start_searches
from esvbench.system.workers import Pool


def normal(*shape):
    return np.random.default_rng(3).normal(size=shape)


def curved(data):
    return np.tanh(data @ normal(data.shape[1])) + data[:, 0] * data[:, 1]


def kernel(masks):
    return np.exp(-(~masks).sum(axis=1) / (0.75**2 * masks.shape[1]))


@pytest.mark.parametrize("samples", [4000, "all"])
@pytest.mark.parametrize("features", [1, 2, 8])
def test_an_additive_model_gives_its_true_contributions(samples, features):
    slopes, (row, other) = normal(features), normal(3, features)[1:]
    result = linear_lime(lambda x: 1e4 + x @ slopes, row, other, samples=samples)
    assert_allclose(result.weights, slopes * (row - other), atol=1e-9)
    assert result.r_squared == pytest.approx(1) and result.intercept == pytest.approx(1e4 + other @ slopes)


def test_masks_start_whole_and_drop_a_uniform_number():
    masks, counts = draw_sample(6, 60_001, 0)
    sizes = np.bincount(masks.sum(axis=1), counts)
    assert sizes[6] == 1 and len(np.unique(masks, axis=0)) == len(masks) == 64
    assert_allclose(sizes[:6], 10_000, rtol=0.04)
    assert_allclose(counts[masks.sum(axis=1) == 3], 500, rtol=0.2)


@pytest.mark.parametrize(("features", "most"), [(9, 3), (9, 9), (70, 10)])
def test_the_fit_equals_a_literal_lasso_and_refit_on_every_sample(features, most):
    row, background = normal(4, features)[0], normal(4, features)[1:]
    masks = np.repeat(*draw_sample(features, 1000, 5), axis=0)
    values, weights = np.array([curved(np.where(mask, row, background)).mean() for mask in masks]), kernel(masks)
    x, y = (part - np.average(part, axis=0, weights=weights) for part in (masks, values))
    path = lars_path(x * np.sqrt(weights)[:, None], y * np.sqrt(weights), method="lasso")[2].T != 0
    chosen = [step for step in path if step.sum() <= most][-1]
    expected = literal.weighted_fit(masks[:, chosen], values, weights)
    result = linear_lime(curved, row, background, samples=1000, max_features=most, seed=5)
    assert_array_equal(result.weights != 0, chosen)
    assert_allclose(np.r_[result.intercept, result.weights[chosen]], expected, atol=1e-10)
    residuals = values - expected[0] - masks[:, chosen] @ expected[1:]
    assert result.r_squared == pytest.approx(1 - (weights @ residuals**2) / (weights @ y**2))


def test_all_samples_weigh_each_mask_by_its_probability():
    data = normal(3, 12)
    data[:, 4] = 1  # A constant column takes part in the masks, and gets no weight.
    masks = (np.arange(2**12 - 1)[:, None] >> np.arange(12) & 1).astype(bool)
    weights = kernel(masks) / [comb(12, size) for size in masks.sum(axis=1)]
    values = literal.masked_table(curved, data[0], data[1:])[:-1]
    result = linear_lime(curved, data[0], data[1:], samples="all", max_features=None)
    assert result.exact and result.weights["x4"] == 0
    assert_allclose(result.weights.drop("x4"), literal.weighted_fit(np.delete(masks, 4, axis=1), values, weights)[1:])


def test_tied_features_still_fill_the_fit():
    weights = linear_lime(lambda x: x.sum(axis=1), np.ones(8), np.zeros(8), samples="all", max_features=3).weights
    assert (weights > 0).sum() == 3


def test_tiny_outputs_choose_the_same_features():
    small, plain = (linear_lime(lambda x, k=k: k * curved(x), np.ones(14), np.zeros(14)).weights for k in (1e-12, 1))
    assert_allclose(small * 1e12, plain)


def test_sampled_lime_repeats_for_a_seed():
    first, again, other = (linear_lime(curved, np.ones(20), np.zeros(20), seed=seed).weights for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


scores = st.integers(1, 6).flatmap(lambda n: arrays(int, 2**n, elements=st.integers(-3, 3)))


@pytest.mark.slow
@given(scores, st.integers(1, 8))
def test_patterns_equal_the_definition(table, limit):
    n = literal.players_of(table)

    def model(batch):
        return np.c_[np.zeros(len(batch)), table[batch @ (1 << np.arange(n))]]

    expected = literal.minimal_patterns((table > 0) == (table[-1] > 0))
    searched = minimal_patterns(model, np.ones(n, int), np.zeros(n, int), limit=limit)
    assert len(set(searched.masks)) == len(searched.masks) == min(limit, len(expected))
    assert searched.finished and set(searched.masks) <= set(expected)
    assert_allclose(searched.scores, table[searched.masks] * (table[-1] > 0))
    every = minimal_patterns(model, np.ones(n, int), np.zeros(n, int), limit=None)
    assert dict(zip(every.masks, every.strict, strict=True)) == expected


@given(scores)
def test_the_stages_of_a_search_find_every_pattern_and_evaluate_no_set_twice(table):
    n, asked = literal.players_of(table), []

    def values(_, coalitions):
        masks = coalitions @ (1 << np.arange(n))
        asked.extend(masks.tolist())
        return np.c_[np.zeros(len(masks)), table[masks]]

    games, full = FunctionGames(values, 1, n, 2), np.array([[0.0, table[-1]]])
    (search,) = start_searches(games, HIGHEST_SCORE(full), full, limit=100)
    for stage in (
        PatternSearch.from_everyone,
        PatternSearch.from_breaking_sets,
        lambda search: search.through_every_set(5),
    ):
        assert run_stage(games, HIGHEST_SCORE, [search], stage)
    assert sorted(search.found) == sorted(literal.minimal_patterns((table > 0) == (table[-1] > 0)))
    assert sorted(asked) == list(range(2**n - 1))


def three_causes(x):
    fires = np.maximum.reduce([x[:, 0] * x[:, 1], x[:, 2], x[:, 3] * x[:, 4]])
    return np.c_[1 - fires, fires]


@pytest.mark.parametrize("features", [5, 14, 60])
def test_the_search_goes_on_where_the_published_rule_stops(features):
    result = minimal_patterns(three_causes, np.ones(features), np.zeros(features), limit=4, budget=40_000)
    assert sorted(result.patterns) == [("x0", "x1"), ("x2",), ("x3", "x4")]
    assert result.finished == (features < 60), "only the whole table proves that none is left"


def test_a_wide_search_that_reaches_its_limit_is_finished_and_cheap():
    result = minimal_patterns(three_causes, np.ones(60), np.zeros(60), limit=3)
    assert result.finished and len(result.patterns) == 3 and result.model_rows < 3 * 60 * 61 / 2


def test_a_wide_search_finds_a_small_pattern_that_no_descent_leads_to():
    def model(x):
        fires = np.maximum(x[:, 0], (x.sum(axis=1) == 2) * x[:, 7] * x[:, 30])
        return np.c_[1 - fires, fires]

    assert minimal_patterns(model, np.ones(40), np.zeros(40), limit=2).patterns == [("x0",), ("x7", "x30")]


def test_the_experiment_keeps_the_published_stopping_rule():
    model = SimpleNamespace(players=5, probabilities=lambda _, coalitions: three_causes(1.0 * coalitions))
    outcome = in_fast_mode(Pool(1, model), LimeSettings(limit=4), "mp", np.arange(1))
    assert len(outcome.explanations[0]) == 2


@pytest.mark.parametrize("used", [[0], [1, 3], []])
def test_all_samples_give_no_weight_to_features_that_vary_and_do_nothing(used):
    result = linear_lime(lambda x: x[:, used].sum(axis=1), np.ones(4), np.zeros(4), samples="all")
    assert_allclose(result.weights, np.isin(range(4), used), atol=1e-12)


def test_all_samples_equal_the_literal_fit_when_the_model_ignores_features():
    masks = (np.arange(2**6 - 1)[:, None] >> np.arange(6) & 1).astype(bool)
    weights = kernel(masks) / [comb(6, size) for size in masks.sum(axis=1)]
    result = linear_lime(lambda x: curved(x[:, 1:4]), np.ones(6), np.zeros(6), samples="all")
    expected = literal.weighted_fit(masks, curved(1.0 * masks[:, 1:4]), weights)
    assert_allclose(np.r_[result.intercept, result.weights], expected, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("limit", [4, None])
def test_patterns_work_past_64_features(limit):
    row = np.ones(100) if limit else np.isin(np.arange(100), [3, 70, 80, 99]) * 1.0

    def model(x):
        return np.c_[np.full(len(x), 0.5), np.maximum(x[:, 3] * x[:, 99], x[:, 70])]

    assert sorted(minimal_patterns(model, row, np.zeros(100), limit=limit).patterns) == [("x3", "x99"), ("x70",)]


@pytest.mark.parametrize("limit", [4, None])
def test_a_classifier_that_ignores_its_input_has_the_empty_pattern(limit):
    data = normal(9, 3)
    result = minimal_patterns(DummyClassifier().fit(data, list("aaaaabbcc")), data[0], data, limit=limit)
    assert result.patterns == [()] and "background alone already gives class a" in repr(result)


def test_patterns_stay_exact_when_only_the_table_fits_the_budget():
    data = normal(11, 8)
    result = minimal_patterns(lambda x: np.c_[curved(x), -curved(x)], data[0], data[1:], limit=20, budget=2600)
    assert result.exact and result.finished


def test_lime_reads_a_sum_of_small_tables_as_it_reads_the_model():
    background = 1.0 * (normal(9, 40) > 1.5)
    masks, counts = draw_sample(40, 500, 0)
    values = np.array([curved(np.where(mask, 0, background)).mean() for mask in masks])
    varying = background.any(axis=0)
    result = linear_lime(curved, np.zeros(40), background, samples=500, max_features=None)
    expected = literal.weighted_fit(masks[:, varying], values, counts * kernel(masks))
    assert_allclose(result.weights[varying], expected[1:], atol=1e-10)


def test_patterns_need_a_classifier():
    with pytest.raises(EsvbenchError, match="need a classifier"):
        minimal_patterns(curved, np.ones(3), np.zeros(3))


def test_exact_forms_past_the_budget_are_refused():
    with pytest.raises(EsvbenchError, match="more than the budget"):
        linear_lime(curved, np.ones(80), np.zeros(80), samples="all")


def lime_of_a_large_background(**options):
    data = normal(801, 14)
    return linear_lime(curved, data[0], data[1:], max_features=None, **options)


@pytest.mark.slow
def test_sampled_lime_stops_at_its_precision_and_its_intervals_hold():
    truth = lime_of_a_large_background(samples="all", budget=14_000_000).weights
    runs = [lime_of_a_large_background(seed=seed, precision=0.02) for seed in range(12)]
    assert all(run.std_error.max() <= 0.02 * run.weights.abs().max() and run.model_rows < 100_000 for run in runs)
    z_scores = np.array([(run.weights - truth) / run.std_error for run in runs])
    assert (np.abs(z_scores) <= 1.96).mean() >= 0.9 and z_scores.std() > 0.7
    assert lime_of_a_large_background().rows_per_sample <= 4
    assert lime_of_a_large_background(precision=0.2).rows_per_sample == 1
    assert lime_of_a_large_background(budget=41_000).rows_per_sample == 10


def test_control_variates_take_out_the_noise_of_the_background_rows():
    data = pd.DataFrame(np.random.default_rng(0).random((2001, 9))).assign(kind=np.where(normal(2001) > 1, "a", "b"))
    result = linear_lime(lambda x: x.iloc[:, :9].sum(axis=1) + (x["kind"] == "a"), data[:1], data[1:], budget=4200)
    assert result.rows_per_sample == 1 and result.std_error.max() < 0.002  # It is 0.025 without them.
    assert_allclose(result.weights[:9], data.iloc[0, :9].astype(float) - data.iloc[1:, :9].mean(), atol=0.005)


def test_sampled_lime_does_not_count_the_rows_of_a_table_that_it_will_not_use(monkeypatch):
    monkeypatch.delattr("esvbench.games.mixture.Mixture._count_table_cost")
    data = np.random.default_rng(0).normal(size=(5000, 12))  # Its table's bound is near the default budget.
    assert linear_lime(lambda rows: rows.prod(axis=1), data[0], data).rows_per_sample <= 4

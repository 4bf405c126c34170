from contextlib import suppress
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from esvbench import EsvbenchError, explain, explain_many, linear_lime, minimal_patterns, solve
from esvbench.errors import TooLargeError
from esvbench.explaining.explainer import OneCallExplainer
from esvbench.explaining.methods.lime import Lime
from esvbench.explaining.methods.patterns import Patterns
from esvbench.games.tables import masks_to_coalitions
from esvbench.results.rows import Sources
from esvbench.solvers.estimates.paired.estimate import PairedEstimate
from esvbench.solvers.estimates.permutations.estimate import PermutationEstimate
from esvbench.solvers.groups.listing import group_indices, groups_of_size


def network(features):
    weights = np.random.default_rng(1).normal(size=(features, 6)) / np.sqrt(features)
    return lambda data: np.tanh(2 * data @ weights).sum(axis=1)


def normal(*shape):
    return np.random.default_rng(2).normal(size=shape)


@pytest.mark.slow
@given(st.integers(2, 30), st.integers(1, 40), st.integers(2, 1500), st.booleans())
def test_the_budget_holds_and_values_add_up(features, rows, budget, coarse):
    data, seen = normal(rows + 1, features), []
    data = data.round() if coarse else data

    def model(batch):
        seen.append(len(batch))
        return network(features)(batch)

    result = explain(model, data[0], data[1:], budget=budget)
    assert result.model_rows == sum(seen) <= budget
    assert result.shapley.sum() == pytest.approx(result.prediction - result.base_value, abs=1e-9)
    assert result.std_error.notna().all() and result.top_groups() is not None
    if result.base_std_error == 0:
        assert result.base_value == pytest.approx(network(features)(data[1:]).mean())


@pytest.mark.slow
@given(st.integers(2, 70), st.integers(1, 20), st.integers(2, 3000))
def test_lime_and_patterns_keep_the_budget_too(features, rows, budget):
    data, model = normal(rows + 1, features), network(features)
    assert linear_lime(model, data[0], data[1:], budget=budget).model_rows <= budget
    result = minimal_patterns(lambda x: np.c_[model(x), -model(x)], data[0], data[1:], budget=budget)
    assert result.model_rows <= budget and (result.patterns or not result.finished)


def test_a_table_made_after_another_method_keeps_the_budget():
    answered = []
    for budget in range(60, 110):
        seen = []

        def model(batch, seen=seen):
            seen.append(len(batch))
            return np.c_[batch.sum(axis=1), -batch[:, 0]]

        explainer = OneCallExplainer(model, np.zeros(6), budget=budget)
        with suppress(TooLargeError):
            analysis = explainer.analysis([Lime(samples=2), Patterns(limit=None)], np.ones(6), Sources())
            assert analysis.answer(analysis.rows, lambda _: None)[1][0].model_rows == sum(seen)
            answered.append(budget)
        assert sum(seen) <= budget
    assert answered == list(range(64, 110))


def test_a_budget_that_just_suffices_is_exact():
    assert explain(network(8), np.ones(8), np.zeros(8), budget=256).exact
    estimate = explain(network(8), np.ones(8), np.zeros(8), budget=255)
    assert not estimate.exact and (estimate.std_error > 0).all() and "Estimate" in repr(estimate)


def test_rows_that_the_background_shares_count_once_against_the_budget():
    background = masks_to_coalitions(range(256), 8) * 1.0  # 3^8 pairs of row and coalition, but 2^8 model rows.
    result = explain(network(8), np.ones(8), background, budget=1000)
    assert result.exact and result.model_rows <= 256 + 16


def test_a_budget_below_one_permutation_claims_no_precision():
    assert np.isinf(explain(network(40), np.ones(40), np.zeros(40), budget=20).std_error).all()


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "budget"), [(1, 400), (1, 2500), (4, 3000), (60, 2500), (150, 3000), (150, 1000)])
def test_estimates_are_unbiased_and_intervals_hold(rows, budget):
    data, model = normal(rows + 1, 12), network(12)
    groups = [*combinations(range(12), 2), *list(combinations(range(12), 3))[::7]]

    def measures(result):
        upper = np.triu_indices(12, 1)
        values = [result.shapley, result.interactions.to_numpy()[upper], list(map(result.group_value, groups))]
        errors = [
            result.std_error,
            result.interaction_std_error.to_numpy()[upper],
            list(map(result.group_std_error, groups)),
        ]
        return np.array([np.concatenate(values), np.concatenate(errors)])

    truth = measures(explain(model, data[0], data[1:]))[0]
    runs = [explain(model, data[0], data[1:], budget=budget, seed=seed, max_group_size=3) for seed in range(25)]
    values, errors = np.array([measures(run) for run in runs]).swapaxes(0, 1)
    for kind in np.split(np.abs(values - truth) <= 1.96 * errors, [12, 78, 144], axis=1):
        assert kind.mean() >= 0.9
    assert np.median(errors.mean(axis=0) / np.sqrt(((values - truth) ** 2).mean(axis=0))) < 3
    bias = (values.mean(axis=0) - truth) / values.std(axis=0)
    assert (bias**2).mean() < (0.2 if rows < 10 else 2 / len(runs))  # A fit may trade a little bias for less noise.


@pytest.mark.slow
def test_an_estimate_stops_at_its_precision():
    data, model = normal(201, 24), network(24)
    rough, usual, fine = (explain(model, data[0], data[1:], precision=share) for share in (0.1, None, 0.002))
    for result, share in ((rough, 0.1), (usual, 0.01), (fine, 0.002)):
        assert not result.exact and result.std_error.max() <= share * result.shapley.abs().max()
    assert fine.std_error.max() > 0.001 * fine.shapley.abs().max() and rough.model_rows <= usual.model_rows < 250_000
    assert (np.abs(usual.shapley - fine.shapley) < 4 * usual.std_error).all()


@pytest.mark.slow
def test_a_budget_is_spent_unless_a_precision_is_met_first():
    data, model = normal(201, 24), network(24)
    spent = [
        explain(model, data[0], data[1:], budget=80_000, precision=share).model_rows for share in (None, 1e-5, 0.1)
    ]
    assert 79_000 < min(spent[:2]) <= max(spent) <= 80_000 and spent[2] < 30_000


@pytest.mark.slow
def test_an_estimate_that_has_met_no_contribution_does_not_stop():
    result = explain(lambda x: 1.0 * (x[:, ::2].min(axis=1) > x[:, 1::2].max(axis=1)), np.ones(60), np.zeros(60))
    assert result.model_rows > 200_000


@pytest.mark.parametrize("precision", [0, 1, -0.1, float("nan"), "0.01", True])
def test_a_bad_precision_is_named(precision):
    with pytest.raises(EsvbenchError, match="precision"):
        explain(np.sum, np.ones(2), np.zeros(2), precision=precision)


def test_the_base_value_is_exact_where_few_of_many_features_vary():
    data = 1.0 * (np.random.default_rng(0).random((101, 3000)) < 0.005)
    result = explain(network(3000), data[0], data[1:], budget=20_000)
    assert not result.exact and result.base_value == pytest.approx(network(3000)(data[1:]).mean(), abs=1e-12)


@pytest.mark.slow
def test_a_sparse_cubic_game_is_recovered():
    triples = np.random.default_rng(0).permuted(np.tile(np.arange(40), (30, 1)), axis=1)[:, :3]
    result = explain(lambda x: x[:, triples].prod(axis=2).sum(axis=1), np.ones(40), np.zeros(40), budget=10_000)
    assert_allclose(result.shapley, np.bincount(triples.ravel(), minlength=40) / 3, atol=1e-3)


def test_features_that_add_nothing_pad_no_estimated_group():
    result = explain(lambda x: x[:, 3] ** 2, normal(30), normal(9, 30)[1:], budget=5000)
    assert not result.exact and result.top_groups()["features"].tolist() == [("x3",)]


def test_larger_groups_must_be_asked_for():
    with pytest.raises(EsvbenchError, match="max_group_size=3"):
        explain(network(30), np.ones(30), np.zeros(30), budget=500).group_value([0, 1, 2])
    with pytest.raises(EsvbenchError, match="lower max_group_size"):
        explain(network(200), np.ones(200), np.zeros(200), max_group_size=9)


@given(st.integers(0, 8), st.integers(1, 4))
def test_groups_are_listed_once_each_at_their_index(players, size):
    groups = groups_of_size(players, size).tolist()
    assert sorted(map(tuple, groups)) == list(combinations(range(players), size))
    assert group_indices(groups_of_size(players, size)).tolist() == list(range(len(groups)))


def council(members):
    return 1.0 * (members[:, :5].all(axis=1) & (members.sum(axis=1) >= 9))


@pytest.mark.slow
def test_an_elected_member_of_the_security_council_gets_an_interval_that_holds():
    runs = [solve(council, players=15, budget=1000, seed=seed) for seed in range(10)]
    assert np.mean([(run.shapley[5:] - 4 / 2145).abs() <= 1.96 * run.std_error[5:] for run in runs]) >= 0.9


@pytest.mark.parametrize(("rows", "budget"), [(1, 70), (1, 600), (300, 6000)])
@pytest.mark.parametrize("model", [lambda x: x.sum(axis=1), lambda x: x[:, 0], lambda x: 0 * x[:, 0]])
def test_only_a_feature_that_never_varies_has_no_error(model, rows, budget):
    data = normal(rows + 1, 16)
    data[:, 7] = 1
    result, varies = explain(model, data[0], data[1:], budget=budget), np.arange(16) != 7
    assert ((result.std_error > 0) == varies).all() and result.group_std_error([3, 4]) > 0
    assert ((result.interaction_std_error > 0) == np.outer(varies, varies) & ~np.eye(16, dtype=bool)).all(axis=None)


@pytest.mark.slow
def test_rows_have_their_own_draws_and_each_is_the_same_alone():
    data, model = normal(1200, 20), network(20)
    rows, background = data[:200], data[200:]
    results = explain_many(model, rows, background, budget=1000)
    assert abs(results.base_values.mean() - model(background).mean()) < 3 * results.base_values.std() / np.sqrt(200)
    assert_allclose(results[7].shapley, explain(model, rows[7], background, budget=1000).shapley)


@pytest.mark.slow
def test_accuracy_has_no_cliff_as_the_background_grows():
    data, model, errors = normal(131, 13), network(13), []
    for rows in (60, 70, 130):
        truth = explain(model, data[0], data[1 : rows + 1]).shapley
        runs = [explain(model, data[0], data[1 : rows + 1], budget=500 * rows, seed=seed) for seed in range(3)]
        errors.append(np.mean([(run.shapley - truth) ** 2 for run in runs]))
    assert max(errors[1:]) < 2 * errors[0]


@pytest.mark.slow
@pytest.mark.parametrize(("features", "budget"), [(30, 2000), (600, 5000)])
def test_pairs_cost_nothing_until_they_are_asked_for(monkeypatch, features, budget):
    with monkeypatch.context() as patched:
        for kind in (PairedEstimate, PermutationEstimate):
            patched.setattr(kind, "interactions", None)
        results = explain_many(network(features), normal(3, features)[1:], np.zeros(features), budget=budget)
    assert results[1].interactions.to_numpy().any()


@pytest.mark.slow
def test_rows_whose_samples_would_fill_the_memory_keep_the_same_answers_as_lists(monkeypatch):
    kept = explain_many(network(20), normal(2, 20), np.zeros(20), budget=600)
    monkeypatch.setattr("esvbench.solvers.groups.lazy._MOST_SAMPLE_BYTES", 0)
    listed = explain_many(network(20), normal(2, 20), np.zeros(20), budget=600)
    assert type(listed._answers.groups[0]).__name__ == "StoredGroups"
    assert_allclose(listed.interactions, kept.interactions)
    assert_allclose(listed.group_value([2, 9]), kept.group_value([2, 9]))


@pytest.mark.slow
def test_with_no_budget_a_model_is_fitted_only_if_permutations_would_miss_the_precision():
    weights = np.random.default_rng(0).integers(1, 20, 40)
    smooth = explain(lambda x: np.tanh(x @ weights / 400), np.ones(40), np.zeros(40))
    vote = explain(lambda x: 1.0 * (2 * x @ weights > weights.sum()), np.ones(40), np.zeros(40))
    assert [type(result._answers.groups[0]) for result in (smooth, vote)] == [PermutationEstimate, PairedEstimate]
    assert vote.std_error.max() <= 0.01 * vote.shapley.max() and vote.model_rows < 100_000

"""Estimates, LIME and patterns whose values come from a model's trees, beside those from calling the model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import esvbench
from esvbench import explain, explain_many, linear_lime, minimal_patterns

DATA = np.random.default_rng(0).normal(size=(6000, 26))
SCORE = np.sin(DATA).sum(axis=1) + 2 * DATA[:, 0] * DATA[:, 1]


def boosted(features, classes=2):
    labels = SCORE[:1000].argsort().argsort() * classes // 1000
    return HistGradientBoostingClassifier(max_iter=25, learning_rate=0.4, max_depth=4).fit(
        DATA[:1000, :features], labels
    )


def called(model):
    return lambda batch: model.predict_proba(batch)


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "background"), [(2, 1), (2, 300), (3, 40), (2, 800)])
def test_estimates_are_unbiased_and_their_intervals_hold(classes, background):
    model, data = boosted(7, classes), DATA[:, :7]
    truth = explain_many(called(model), data[:6], data[-background:])
    runs = [
        explain_many(model, data[:6], data[-background:], solver="estimate", budget=6000, seed=s) for s in range(20)
    ]
    scores = np.array([(run.shapley - truth.shapley) / run.std_error.clip(1e-12) for run in runs])
    assert (np.abs(scores) < 1.96).mean() > 0.9 and abs(scores.mean()) < 0.1 and scores.std() > 0.4
    assert runs[0][0].model_rows == 0 and runs[0].targets.tolist() == truth.targets.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("background", [30, 5000])
def test_a_wide_model_is_estimated_to_its_precision_with_no_calls_but_the_check(monkeypatch, background):
    model, seen = boosted(26), []
    real = HistGradientBoostingClassifier._raw_predict
    monkeypatch.setattr(type(model), "_raw_predict", lambda own, x, **k: seen.append(len(x)) or real(own, x, **k))
    results = explain_many(model, DATA[:5], DATA[-background:])
    assert results.solver == "estimate" and sum(seen) < background + 300
    assert (results.std_error.max(axis=1) <= 0.01 * results.shapley.abs().max(axis=1)).all()
    assert_allclose(results.predictions, model.predict_proba(DATA[:5])[:, 1], atol=1e-12)
    assert_allclose(results.base_values, model.predict_proba(DATA[-background:])[:, 1].mean(), atol=1e-12)
    assert_allclose(results.base_values + results.shapley.sum(axis=1), results.predictions, atol=1e-12)


@pytest.mark.slow
def test_a_row_is_the_same_alone_and_on_workers_and_rows_share_no_draws():
    model, rows = boosted(26), np.tile(DATA[0], (8, 1))
    rows[:, 0] += 1e-9 * np.arange(8)  # Too little for any tree to notice.
    together = explain_many(model, rows, DATA[-30:])
    assert_array_equal(explain(model, rows[5], DATA[-30:]).shapley, together.shapley.iloc[5])
    on_workers = explain_many(model, rows, DATA[-30:], workers=2)
    assert_frame_equal(on_workers.shapley, together.shapley, check_exact=True)
    assert_frame_equal(on_workers[5].interactions, together[5].interactions, check_exact=True)
    assert (together.shapley.std() / together.std_error.mean()).median() > 0.5


def test_groups_come_from_the_same_walks_when_they_are_asked_for(tmp_path):
    model, data = boosted(9), DATA[:, :9]
    ours, truth = explain(model, data[0], data[-40:], solver="estimate"), explain(called(model), data[0], data[-40:])
    assert ours.group_value(["x3"]) == ours.shapley["x3"]
    assert abs(ours.group_value([0, 1]) - truth.group_value([0, 1])) < 4 * ours.group_std_error([0, 1])
    assert ((ours.interactions - truth.interactions).abs() <= 4 * ours.interaction_std_error).all(axis=None)
    ours.save(tmp_path / "row.json")
    for copy in (esvbench.load(tmp_path / "row.json"), pickle.loads(pickle.dumps(ours))):
        assert_frame_equal(copy.top_groups(), ours.top_groups())


def test_features_that_no_tree_tests_do_not_cost_the_exact_answer():
    model = HistGradientBoostingClassifier(max_iter=3, max_depth=2).fit(DATA, SCORE > 0)
    result = explain(model, DATA[0], DATA[-50:])
    assert result.exact and 0 < np.count_nonzero(result.shapley) <= 9


@pytest.mark.slow
@pytest.mark.parametrize(("features", "classes"), [(6, 2), (6, 3), (26, 2)])
def test_lime_and_patterns_are_those_of_the_model(features, classes):
    model, row, background = boosted(features, classes), DATA[0, :features], DATA[-5:, :features]
    ours, expected = (linear_lime(given, row, background, 500) for given in (model, called(model)))
    assert_allclose(ours.weights, expected.weights, atol=1e-10)
    found, expected = (minimal_patterns(given, row, background, limit=2) for given in (model, called(model)))
    assert found.patterns == expected.patterns and ours.model_rows == found.model_rows == 0


@pytest.mark.slow
def test_a_forests_tied_vote_goes_to_the_same_class_as_in_the_model():
    data = DATA[:300, :5]
    model = RandomForestClassifier(10, random_state=0).fit(data, SCORE[:300] > 0)
    for row in range(6):
        ours, expected = (minimal_patterns(given, data[row], data[-1:], limit=None) for given in (model, called(model)))
        assert ours.model_rows == 0 and sorted(ours.masks) == sorted(expected.masks)


@pytest.mark.slow
def test_float32_rounding_is_no_fault_where_all_the_outputs_are_alike():
    model = (
        pytest.importorskip("xgboost")
        .XGBClassifier(n_estimators=400, max_depth=3, n_jobs=1)
        .fit(DATA[:900], SCORE[:900] > 0)
    )
    undecided = DATA[np.abs(model.predict_proba(DATA)[:, 1] - 0.5).argsort()[:10]]
    for row in undecided:
        assert explain(model, row, row + 1e-9).prediction == pytest.approx(0.5, abs=0.1)


def test_a_small_budget_is_not_spent_on_checking_trees():
    assert 0 < explain(boosted(26), DATA[0], DATA[-5:], budget=200).model_rows <= 200

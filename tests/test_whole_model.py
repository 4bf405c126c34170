"""What many rows say of the model as a whole, beside the same sums over each row's own answers."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import Ridge

import esvbench
from esvbench import EsvbenchError, explain_many, minimal_patterns_many
from esvbench.results.base import concat_results
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.groups.sizes import SizeSums
from esvbench.solvers.structured import groups as structured_groups

DATA = np.random.default_rng(0).normal(size=(400, 40))
NARROW = DATA[:, :6]


def signal(data):
    return 2 * data[:, 0] + 3 * data[:, 1] * data[:, 2] + np.tanh(data[:, :5].sum(axis=1))


@cache
def solved(solver):
    models = {
        "linear": lambda: Ridge().fit(NARROW, signal(NARROW)),
        "trees": lambda: GradientBoostingRegressor(n_estimators=20, max_depth=5).fit(NARROW, signal(NARROW)),
        "trees of classes": lambda: RandomForestClassifier(4, random_state=0).fit(NARROW, NARROW[:, :3].argmax(axis=1)),
    }
    model = models.get(solver, lambda: signal)()
    options = {"budget": 300, "max_group_size": 3} if solver == "estimate" else {}
    results = explain_many(model, NARROW[:12], NARROW[-8:], **options)
    assert results.solver == solver.split()[0]
    return results


SOLVERS = ["linear", "trees", "trees of classes", "table", "estimate"]


def mean_size(results, group):
    return np.mean([abs(row.group_value(group)) for row in results])


@pytest.mark.parametrize("solver", SOLVERS)
def test_importance_pairs_and_any_group_are_those_of_the_rows(solver):
    results = solved(solver)
    assert_allclose(results.importance(), results.shapley.abs().mean().sort_values(ascending=False))
    assert results.importance_std_error().any() == (solver == "estimate")
    assert_allclose(results.group_value([1, 4]), [row.group_value([1, 4]) for row in results], atol=1e-12)
    assert_allclose(results.group_std_error([1, 4]), [row.group_std_error([1, 4]) for row in results])
    assert_allclose(
        results.interaction_std_error["x1", "x4"], [row.interaction_std_error["x1"]["x4"] for row in results]
    )
    pairs = results.top_interactions(4)
    strengths = sum(row.interactions.abs() for row in results) / len(results)
    assert len(pairs) == (0 if solver == "linear" else 4) and pairs["std_error"].any() == (solver == "estimate")
    assert_allclose(pairs["strength"], np.sort(strengths.to_numpy().ravel())[::-2][: len(pairs)])
    assert_allclose(pairs["strength"], [strengths.loc[pair] for pair in pairs["features"]])


@pytest.mark.parametrize("solver", SOLVERS)
def test_top_groups_are_the_best_of_each_size(solver):
    results = solved(solver)
    top = results.top_groups()
    assert list(top) == list(results[0].top_groups()) and top["proven_best"].all()
    assert top["group_value"].is_monotonic_increasing and top["size"].max() >= (2 if solver == "estimate" else 3)
    for size, features, value in top[["size", "features", "group_value"]].to_numpy():
        best = max(mean_size(results, group) for group in combinations(range(6), size))
        assert value == pytest.approx(best) == pytest.approx(mean_size(results, features))


def test_a_feature_that_adds_nothing_pads_no_group():
    assert not any("x5" in features for features in solved("table").top_groups()["features"])


def test_rows_of_different_solvers_and_saved_rows_are_summed_alike(tmp_path):
    mixed = concat_results([solved(solver) for solver in ("linear", "trees", "table", "estimate")])
    pair = mixed.top_groups().iloc[1]
    assert pair["group_value"] == pytest.approx(mean_size(mixed, pair["features"])) and pair["std_error"] > 0
    mixed.save(tmp_path / "mixed.json")
    assert_frame_equal(esvbench.load(tmp_path / "mixed.json").top_groups(), mixed.top_groups())


@pytest.mark.slow
@pytest.mark.parametrize("features", [20, 40])
def test_a_wide_tree_model_is_searched_and_its_larger_groups_marked(features, monkeypatch):
    monkeypatch.setattr(structured_groups, "_MOST_WORK", 0)
    data = DATA[:, :features]
    model = GradientBoostingRegressor(n_estimators=100, max_features=4, random_state=0).fit(data, signal(data))
    results = explain_many(model, data[:30], data[-20:])
    top = results.top_groups(5)
    assert top["proven_best"].tolist() == [size == 1 or (size <= 3 and features == 20) for size in top["size"]]
    rivals = combinations(results.importance().index[:6], 3)
    assert top["group_value"][2] >= max(results.group_value(own).abs().mean() for own in rivals) - 1e-12
    assert top["size"].max() == 5
    assert_allclose(top["group_value"], [results.group_value(group).abs().mean() for group in top["features"]])


@pytest.mark.slow
def test_a_sample_of_rows_carries_its_own_error():
    results = explain_many(signal, NARROW, NARROW[-3:])
    whole, sample = results.top_groups(2), results.top_groups(2, max_rows=60)
    assert (sample["proven_best"] == (sample["size"] == 1)).all() and (sample["std_error"][1:] > 0).all()
    assert (abs(sample["group_value"] - whole["group_value"]) <= 3 * sample["std_error"] + 1e-12).all()


def test_estimates_from_trees_give_groups_and_pairs():
    model = GradientBoostingClassifier(n_estimators=15, random_state=0).fit(NARROW, signal(NARROW) > 0)
    ours, truth = (explain_many(model, NARROW[:5], NARROW[-30:], solver=name) for name in ("estimate", "table"))
    for measure, column in (("top_groups", "group_value"), ("top_interactions", "strength")):
        estimated, exact = getattr(ours, measure)(2), getattr(truth, measure)(2)
        assert (abs(estimated[column] - exact[column]) < 4 * estimated["std_error"]).all()


@given(st.floats(0, 4), st.integers(0, 100))
def test_the_error_of_a_mean_size_covers_the_bias_of_noise(size, seed):
    noisy = size + np.random.default_rng(seed).normal(size=(3000, 1))
    value, error = SizeSums.of(Measured(noisy, np.ones_like(noisy))).mean_sizes
    assert abs(value - size) < 2.6 * error and (size < 3.5 or error < 0.03)


@pytest.mark.slow
def test_the_errors_of_many_rows_average_out():
    rows = DATA[0, :12] + 1e-9 * np.arange(60)[:, None]
    estimates, truth = (
        explain_many(signal, rows, DATA[-40:, :12], budget=500),
        explain_many(signal, rows[:1], DATA[-40:, :12]),
    )
    errors = (estimates.shapley - truth.shapley.iloc[0])["x1"]
    assert abs(errors.mean()) < 0.5 * errors.std()


PEOPLE = pd.DataFrame(
    {
        "age": [20, 31, 42, 53, 64, 25, 36, 47, 58, 69, 22, 33],
        "town": [*"abab", None, *"ababab", "c"],
        "debt": [0.5, np.nan, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10],
    },
    index=[f"id{number}" for number in range(12)],
)


def risk(frame):
    return frame["debt"].fillna(0) - frame["age"] / 10 + 3 * (frame["town"] == "c")


@cache
def people():
    return explain_many(risk, PEOPLE, PEOPLE)


def test_cohorts_split_the_rows_by_a_feature_or_by_labels():
    by_town = people().cohorts("town")
    assert {label: len(own) for label, own in by_town.items()} == {"a": 5, "b": 5, "c": 1, "missing": 1}
    assert_allclose(by_town.importance()["a"].sort_index(), people()[PEOPLE["town"] == "a"].importance().sort_index())
    assert list(people().cohorts("age")) == ["20 to 25", "31 to 36", "42 to 53", "58 to 69"]
    assert list(people().cohorts("debt"))[-1] == "missing"
    by_label = people().cohorts((PEOPLE["age"] > 40)[::-1])
    assert by_label[True].feature_values["age"].min() == 42 and by_label.importance().columns.name == "age"
    assert [len(own) for own in people().cohorts([1, 2] * 6).values()] == [6, 6]


@pytest.mark.parametrize(
    ("by", "cause"), [("sex", "Unknown feature"), ([1, 2], "one label for each"), (pd.Series([1]), "index")]
)
def test_bad_cohorts_are_named(by, cause):
    with pytest.raises(EsvbenchError, match=cause):
        people().cohorts(by)


def test_reasons_hold_real_values_and_only_effects_in_the_direction_asked_for():
    assert people().reasons(1).loc["id4"].tolist()[1:] == ["age", 64, people().shapley["age"]["id4"]]
    up = people().reasons(2, direction="up")
    assert up.loc["id11", ["feature_1", "value_1", "feature_2", "value_2"]].tolist() == ["debt", 10.0, "town", "c"]
    assert up.loc["id4"].drop("prediction").isna().all() and (up["shapley_1"].dropna() > 0).all()
    assert ",age,20," in up.to_csv() and "std_error_1" in solved("estimate").reasons()


def test_a_rows_reason_can_be_its_smallest_pattern():
    def classifier(batch):
        fires = np.maximum(batch[:, 0] * batch[:, 1], batch[:, 2])
        return np.c_[1 - fires, fires]

    reasons = minimal_patterns_many(classifier, [[1, 1, 1], [1, 1, 0], [0, 0, 0]], np.zeros(3)).reasons()
    assert reasons["size"].tolist() == [1, 2, 0] and reasons["target"].tolist() == [1, 1, 0]
    assert reasons[["feature_1", "feature_2"]].fillna("").to_numpy().tolist() == [["x2", ""], ["x0", "x1"], ["", ""]]


def test_no_rows_give_empty_answers():
    nothing = solved("trees")[:0]
    assert nothing.top_groups().empty and nothing.top_interactions().empty and nothing.reasons().empty
    assert nothing.group_value([0, 1]).empty and nothing.interactions.shape == (0, 15) and not nothing.cohorts("x0")

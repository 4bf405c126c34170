"""Which solver runs, raw scores, and several targets at once."""

import literal
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from brute_force import by_its_label, check_values
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB

from esvbench import EsvbenchError, explain, explain_many, linear_lime
from esvbench.adapters.output import LinearTerms
from esvbench.data.players import Players
from esvbench.explaining.planner import SOLVERS
from esvbench.games.base import GameList, Games
from esvbench.games.function import FunctionGame, TableGame
from esvbench.games.linear import LinearGames
from esvbench.games.tables import coalitions_to_masks
from esvbench.solvers.base import Task

DATA = np.random.default_rng(0).normal(size=(90, 4))
THREE = np.array(["c", "a", "b"])[DATA[:, :3].argmax(axis=1)]


@pytest.mark.parametrize("solver", ["linear", "table", "estimate"])
def test_the_solver_can_be_chosen_and_is_named(solver):
    model = Ridge().fit(DATA, DATA.sum(axis=1))
    results = explain_many(model, DATA[:3], DATA[3:6], solver=solver, budget=1000)
    assert results.solver == results[0].solver == solver and results[0].exact == (solver != "estimate")
    assert_allclose(results.shapley, model.coef_ * (DATA[:3] - DATA[3:6].mean(axis=0)))


def test_each_row_takes_the_first_solver_that_fits():
    results = explain_many(lambda x: x.prod(axis=1), [[1] * 9, [0] * 8 + [1]], np.zeros(9), budget=100)
    assert [one.solver for one in results] == ["estimate", "table"] and results.solver == "estimate+table"
    assert explain(GridSearchCV(Ridge(), {}).fit(DATA, DATA[:, 0]), DATA[0], DATA).solver == "linear"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"solver": "linear"}, "model_output='raw'"),
        ({"solver": "table", "budget": 50}, "larger budget"),
        ({"solver": "magic"}, "Unknown solver"),
        ({"model_output": "logit"}, "Unknown model_output"),
        ({"target": []}, "empty"),
        ({"samples": 7}, "no option 'samples'"),
    ],
)
def test_what_cannot_be_done_is_refused(options, cause):
    with pytest.raises(EsvbenchError, match=cause):
        explain_many(LogisticRegression().fit(DATA, THREE), DATA[:2], DATA, **options)


@pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
def test_every_solver_takes_any_game_or_says_that_it_does_not_apply(solver):
    terms, table = LinearTerms(DATA[:1], np.ones(1)), literal.masked_table(lambda x: x @ DATA[0] + 1, DATA[1], DATA[2:])
    linear = LinearGames(
        terms, DATA[2:].mean(axis=0), DATA[1:2], Players.one_per_column(list("abcd")), np.zeros((1, 1), int)
    )
    function = FunctionGame(lambda coalitions: table[coalitions_to_masks(coalitions), None], np.ones(4, bool), 1)
    task = Task([0], budget=100, sample_rows=100, max_group_size=2, seed=0)
    for games in (linear, GameList([function]), GameList([TableGame(table)])):
        if not isinstance(games, solver.structure or Games):
            assert solver.name in ("trees", "products", "sum") or (solver.name == "linear" and games is not linear)
        else:
            (answers,) = solver.solve(games, task)
            assert_allclose(answers.values[0], literal.shapley(table))
            assert_allclose([answers.base_values[0], answers.predictions[0]], table[[0, -1]])


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("labels", [THREE, THREE == "a"], ids=["three", "two"])
def test_a_linear_classifiers_raw_score_takes_the_linear_route(form, labels):
    data = form(DATA * (DATA > -0.5))
    model = LogisticRegression().fit(data, labels)
    result = check_values(model, data, by_its_label(model), model_output="raw")
    assert (result.solver, result.model_rows) == ("linear", 0)
    assert result.output.startswith("raw score of class" if labels is THREE else "raw score (log-odds) of class True")
    if labels is THREE:
        results = explain_many(model, data, data, model_output="raw")
        assert_array_equal(results.targets, model.predict(data))
        assert_allclose(results.predictions, model.decision_function(data).max(axis=1))
        assert_allclose(results.shapley.sum(axis=1) + results.base_values, results.predictions)


@pytest.mark.slow
@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_the_linear_route_equals_the_table(seed, sparse, grouped):
    random = np.random.default_rng(seed)
    matrix = random.integers(0, 3, (12, 5)) * [0.1, 1, 1, 1, 1e3] + [0, 0, 0, 0, 0.1]
    matrix[:, 2] = 0.3
    data = scipy.sparse.csr_array(matrix) if sparse else matrix
    model, groups = (
        Ridge().fit(random.normal(size=(9, 5)), random.normal(size=(9, 2))),
        {"g": [0, 3]} if grouped else None,
    )
    linear, table = (explain_many(model, data[:4], data[4:], 1, groups=groups, solver=s) for s in ("linear", "table"))
    assert_allclose(linear.shapley, table.shapley, atol=1e-9)
    assert_allclose([linear.base_values, linear.predictions], [table.base_values, table.predictions], atol=1e-9)
    assert (linear.shapley["x2"] == 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_linear_route_on_enough_rows_for_threads(order):
    data = np.random.default_rng(0).normal(size=(30_001, 100)).copy(order)
    model = Ridge().fit(data[:300], data[:300].sum(axis=1))
    results = explain_many(model, data, data)
    assert_allclose(results.shapley, model.coef_ * (data - data.mean(axis=0)), atol=1e-12)
    assert_allclose(results.predictions, model.predict(data), atol=1e-12)


@pytest.mark.slow
def test_a_wide_sparse_classifier_needs_no_pairs():
    data = scipy.sparse.random(60, 30_000, 0.003, "csr", random_state=0)
    model = LogisticRegression().fit(data, np.arange(60) % 2)
    result = explain(model, data[0], data, model_output="raw")
    assert_allclose(result.shapley, model.coef_[0] * (data[0].toarray()[0] - data.mean(axis=0).A1), atol=1e-12)
    assert len(result.top_groups()) == 24 and result.plot("interactions").images


@pytest.mark.parametrize("model", [GaussianNB().fit(DATA, THREE), lambda x: x[:, 0]])
def test_a_model_without_a_raw_score_says_so(model):
    with pytest.raises(EsvbenchError, match="no raw score"):
        explain(model, DATA[0], DATA, model_output="raw")


@pytest.mark.parametrize(("method", "options"), [(explain, {}), (explain, {"budget": 60}), (linear_lime, {})])
def test_a_list_of_targets_takes_one_pass(method, options):
    model, seen = RandomForestClassifier(5, random_state=0).fit(DATA, THREE), []

    def counted(batch):
        seen.append(len(batch))
        return model.predict_proba(batch)

    together = method(counted, DATA[0], DATA[1:9], target=[2, 0], **options)
    assert list(together) == [2, 0] and together[2].model_rows == sum(seen)
    for label, result in together.items():
        alone = method(counted, DATA[0], DATA[1:9], target=label, **options)
        assert repr(result) == repr(alone) and result.model_rows == alone.model_rows


@pytest.mark.parametrize("model_output", ["default", "raw"])
def test_a_list_of_targets_on_many_rows(model_output):
    model = LogisticRegression().fit(DATA, THREE)
    by_class = explain_many(model, DATA[:3], DATA[:9], model.classes_, model_output=model_output)
    assert list(by_class) == ["a", "b", "c"]
    for label, results in by_class.items():
        assert_allclose(
            results.shapley, explain_many(model, DATA[:3], DATA[:9], label, model_output=model_output).shapley
        )

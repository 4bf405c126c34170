"""After its first row, an explainer takes a shorter way for rows of the same form. It must change no answer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import esvbench
from esvbench import EsvbenchError, Explainer
from esvbench.explaining import explainer as explainer_module
from esvbench.solvers.structured import solver
from esvbench.solvers.trees.interventional.tables import LeafTables

xgboost = pytest.importorskip("xgboost")
pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
FLOATS = pd.DataFrame(RANDOM.normal(size=(200, 3)), columns=["a", "b", "c"], index=range(500, 700))
MIXED = FLOATS.assign(b=RANDOM.integers(0, 9, 200), c=FLOATS["c"] > 0)
TEXT = MIXED.assign(c=RANDOM.choice(["red", "green", "blue"], 200))
TARGET = FLOATS["a"] * MIXED["b"] + FLOATS["c"]


def behind_steps(last):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["c"]), remainder=StandardScaler()), last)


MODELS = {
    "linear": lambda: (Ridge(), FLOATS),
    "linear, mixed": lambda: (Ridge(), MIXED),
    "xgboost, mixed": lambda: (xgboost.XGBRegressor(n_estimators=4, n_jobs=1), MIXED),
    "forest": lambda: (RandomForestRegressor(2, random_state=0), FLOATS),
    "scaled in place": lambda: (make_pipeline(StandardScaler(copy=False), Ridge()), FLOATS),
    "linear behind steps": lambda: (behind_steps(Ridge()), TEXT),
    "forest behind steps": lambda: (behind_steps(RandomForestRegressor(2, random_state=0)), TEXT),
}
FORMS = {
    "frame": lambda data, row: data[row : row + 1],
    "other order": lambda data, row: data[row : row + 1].assign(id="x").iloc[:, ::-1],
    "series": lambda data, row: data.iloc[row],
    "dict": lambda data, row: {"id": "x"} | data[row : row + 1].iloc[:, ::-1].to_dict("records")[0],
    "array": lambda data, row: data.to_numpy()[row].copy(),
    "list": lambda data, row: data.to_numpy(object)[row].tolist(),
    "polars": lambda data, row: pl.from_pandas(data[row : row + 1]),
}


@pytest.fixture
def whole_ways(monkeypatch):
    """Counts the calls that are planned from the start."""
    calls, real = [], explainer_module.Analysis
    monkeypatch.setattr(explainer_module, "Analysis", lambda *arguments: calls.append(1) or real(*arguments))
    return calls


def assert_same(result, expected):
    assert (result.row, result.output, result.solver) == (expected.row, expected.output, expected.solver)
    assert_allclose([result.base_value, result.prediction], [expected.base_value, expected.prediction], atol=1e-12)
    assert_allclose(result.interactions, expected.interactions, atol=1e-12)
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame())
    pd.testing.assert_frame_equal(result.reasons(2), expected.reasons(2))
    assert list(map(type, result.feature_values)) == list(map(type, expected.feature_values))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", MODELS)
def test_later_rows_take_the_short_way_to_the_same_answer(kind, form, whole_ways):
    model, data = MODELS[kind]()
    model.fit(data.copy(), TARGET)
    for background in (data[-30:], *([None] if "xgboost" in kind or "forest" in kind else [])):
        explainer = Explainer(model, background)
        explainer.explain(FORMS[form](data, 0))
        whole_ways.clear()
        row = FORMS[form](data, 1)
        result, before = explainer.explain(row), repr(FORMS[form](data, 1))
        assert not whole_ways and repr(row) == before
        assert_same(result, esvbench.explain(model, row, background))


def test_sparse_rows_take_it_too(whole_ways):
    data = scipy.sparse.csr_array(np.where(FLOATS > 0, FLOATS, 0))
    model = xgboost.XGBRegressor(n_estimators=4, n_jobs=1).fit(data, TARGET)
    explainer = Explainer(model, data[-30:])
    results = [explainer.explain(data[row : row + 1]).shapley for row in range(4)]
    assert len(whole_ways) == 1
    assert_allclose(results, esvbench.explain_many(model, data[:4], data[-30:]).shapley, atol=1e-12)


def test_a_result_keeps_its_values_when_the_user_reuses_the_row():
    explainer, row = Explainer(Ridge().fit(FLOATS.to_numpy(), TARGET), FLOATS.to_numpy()), np.ones(3)
    results = [explainer.explain(row) for _ in range(2)]
    row[:] = 5
    results[1].reasons().loc[0, ["feature", "value"]] = ["changed", 9]
    assert results[1].feature_values.tolist() == [1, 1, 1] and "changed" not in results[1].reasons()["feature"].tolist()


@pytest.mark.parametrize("odd", [{"b": 2.5}, {"a": None}, {"b": 2**60 + 1}, {"a": np.nan}, {"c": 1}])
def test_an_odd_value_gets_the_answer_of_the_function(odd):
    model = xgboost.XGBRegressor(n_estimators=4, n_jobs=1).fit(MIXED, TARGET)
    explainer, row = Explainer(model, MIXED), {"a": 0.5, "b": 2, "c": True}
    explainer.explain(row)
    assert_same(explainer.explain(row | odd), esvbench.explain(model, row | odd, MIXED))


@pytest.mark.slow
@pytest.mark.parametrize("background", [None, FLOATS])
@pytest.mark.parametrize("as_form", [dict, lambda row: pd.Series(row, dtype=object), lambda row: pd.DataFrame([row])])
def test_values_keep_the_types_that_the_function_gives_them(background, as_form):
    model = RandomForestRegressor(2, random_state=0).fit(FLOATS, TARGET)
    explainer = Explainer(model, background)
    for cells in ((0.5, 1.0, 1.0), (2, 1.5, 3), (3, 2.5, 4), (2**60 + 1, 0.5, 4), (1, 2, 3), (0.5, 1.0, 1.0)):
        row = as_form(dict(zip("abc", cells, strict=True)))
        assert_same(explainer.explain(row), esvbench.explain(model, row, background))


@pytest.mark.parametrize(("odd", "cause"), [({"a": "0.5"}, "has the text '0.5'"), ({"a": np.nan}, "NaN")])
def test_a_bad_value_gets_the_error_of_the_function(odd, cause):
    explainer, row = Explainer(Ridge().fit(FLOATS, TARGET), FLOATS), {"a": 0.5, "b": 2, "c": 1}
    explainer.explain(row)
    with pytest.raises(EsvbenchError, match=cause):
        explainer.explain(row | odd)


def test_lists_of_another_shape_are_not_taken_for_the_same_form():
    explainer = Explainer(Ridge().fit(FLOATS.to_numpy(), TARGET), FLOATS.to_numpy())
    explainer([1.0, 2, 3]), explainer([[1.0, 2, 3]])
    assert len(explainer([[1.0, 2, 3]] * 3)) == 3
    with pytest.raises(EsvbenchError, match="4 columns"):
        explainer([[1.0, 2, 3, 4]])


@pytest.mark.slow
def test_each_row_explains_its_own_class_from_any_thread():
    model = RandomForestClassifier(2, random_state=0).fit(FLOATS, np.digitize(TARGET, [-2, 2]))  # With many ties.
    explainer, rows = Explainer(model, FLOATS[-9:]), (FLOATS[:60] + 0.3).to_dict("records")
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(explainer.explain, rows))
    expected = esvbench.explain_many(model, pd.DataFrame(rows), FLOATS[-9:])
    assert [result.target for result in results] == expected.targets.tolist()
    assert_allclose([result.shapley for result in results], expected.shapley, atol=1e-12)


@pytest.mark.parametrize("most_bytes", [0, 3000, 1 << 20])
def test_the_tables_stay_within_their_bound_and_the_other_trees_do_without(monkeypatch, most_bytes):
    made, real = [], LeafTables.of
    monkeypatch.setattr(solver, "MOST_TABLE_BYTES", most_bytes)
    monkeypatch.setattr(LeafTables, "of", lambda *arguments: made.append(real(*arguments)) or made[-1])
    model = xgboost.XGBRegressor(n_estimators=9, max_depth=3, n_jobs=1).fit(FLOATS, TARGET)
    explainer = Explainer(model, FLOATS)
    results = [explainer.explain(FORMS[form](FLOATS, row)).shapley for row in range(3) for form in ("dict", "frame")]
    assert_allclose(results[::2], esvbench.explain_many(model, FLOATS[:3], FLOATS).shapley, atol=1e-12)
    assert len(made) == (most_bytes > 0) and sum(tables.entries.nbytes for tables in made) <= most_bytes


def test_a_wrong_table_is_caught_by_the_check(monkeypatch):
    model = RandomForestRegressor(2, random_state=0).fit(FLOATS, TARGET)
    explainer = Explainer(model, FLOATS)
    explainer.explain(FLOATS[:1])
    monkeypatch.setattr(LeafTables, "shapley_values", lambda self, row, players: np.ones(players))
    assert_same(explainer.explain(FLOATS[1:2]), esvbench.explain(model, FLOATS[1:2], FLOATS))

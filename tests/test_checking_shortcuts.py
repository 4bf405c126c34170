"""A shortcut that is broken on purpose, in any place, gives way to the model, and the result says so."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR

import esvbench
from esvbench import EsvbenchError, explain, explain_many, linear_lime_many, minimal_patterns_many
from esvbench.adapters.sklearn import estimator
from esvbench.explaining.value_functions.interventional import linear
from esvbench.games.forest import model as forest_model
from esvbench.solvers.trees.interventional.algorithm import InterventionalTreeShap
from esvbench.views import progress

pytestmark = pytest.mark.filterwarnings("ignore")

DATA = np.random.default_rng(0).normal(size=(600, 3))
TARGET = DATA[:, 0] + DATA[:, 1] * DATA[:, 2]
FOREST = RandomForestRegressor(3, max_depth=4, random_state=0).fit(DATA, TARGET)
BOOSTED = GradientBoostingClassifier(n_estimators=5, random_state=0).fit(DATA, TARGET > 0)


def check_dropped(model, shortcut, reason, rows=DATA[:5], background=DATA[-20:], **options):
    results = explain_many(model, rows, background, **options)
    assert reason in results.dropped_shortcuts[shortcut] and results[0].model_rows > 0
    scores = getattr(model, "predict_proba", model.predict)
    expected = explain_many(lambda batch: scores(batch), rows, background, **options)
    assert_allclose(results.shapley, expected.shapley, atol=1e-12)
    return results


def differing_on(model, row):
    """The model, but for one row. No mix of that row with another shows it."""
    changed = model.__class__(**model.get_params()).fit(DATA, TARGET)
    changed.predict = lambda batch: type(changed).predict(changed, batch) + (batch == row).all(axis=1)
    return changed


@pytest.mark.slow
@pytest.mark.parametrize(("model", "shortcut"), [(FOREST, "trees"), (Ridge(), "linear")])
def test_every_explained_row_and_the_whole_background_are_compared(model, shortcut):
    wide_rows = {"rows": DATA[:300], "background": DATA[300:]}
    for row, reason in ((137, "an explained row"), (437, "the background's mean")):
        results = explain_many(differing_on(model, DATA[row]), *wide_rows.values())
        assert reason in results.dropped_shortcuts[shortcut] and results.solver == "table"


@pytest.mark.slow
def test_the_finished_values_are_compared_and_not_a_twin_of_the_solver(monkeypatch):
    def wrong_in_large_batches(*arguments, real=InterventionalTreeShap.shapley_values):
        values, mean = real(*arguments)
        values[250:251, 0] += 0.1
        return values, mean

    monkeypatch.setattr(InterventionalTreeShap, "shapley_values", wrong_in_large_batches)
    check_dropped(FOREST, "trees", "an explained row", rows=DATA[:300], background=DATA[-3:])


def test_a_wrong_linear_kernel_is_noticed(monkeypatch):
    monkeypatch.setattr(linear, "column_means", lambda matrix: np.median(matrix, axis=0))
    check_dropped(Ridge().fit(DATA, TARGET), "linear", "the background's mean")


def test_the_kernel_for_mixes_is_checked_on_mixes(monkeypatch):
    def ignoring_the_background(trees, rows, background, mixes, real=forest_model.mixed_sums):
        is_partial = mixes.present.any(axis=1, keepdims=True)
        return real(trees, rows, background, mixes._replace(present=mixes.present | is_partial))

    monkeypatch.setattr(forest_model, "mixed_sums", ignoring_the_background)
    check_dropped(BOOSTED, "trees", "a mix of two rows")
    for method in (linear_lime_many, minimal_patterns_many):
        assert "a mix of two rows" in method(BOOSTED, DATA[:2], DATA[-20:]).dropped_shortcuts["trees"]


def test_the_kernel_for_permutations_is_checked_between_their_ends(monkeypatch):
    def wrong_on_the_way(*arguments, real=forest_model.permutation_sums):
        sums = real(*arguments)
        sums[:, :, 1:-1] += 0.1
        return sums

    monkeypatch.setattr(forest_model, "permutation_sums", wrong_on_the_way)
    check_dropped(BOOSTED, "trees", "a mix of two rows", solver="estimate")


def test_columns_that_go_to_the_wrong_feature_behind_a_pipeline_are_noticed(monkeypatch):
    monkeypatch.setattr("esvbench.adapters.sklearn.estimator.sources_along", lambda *_: np.array([1, 0, 2]))
    for last, shortcut in ((SVR(), "pipeline"), (Ridge(), "linear"), (RandomForestRegressor(2), "trees")):
        check_dropped(make_pipeline(StandardScaler(), last).fit(DATA, TARGET), shortcut, "a mix of two rows")


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame], ids=["array", "frame"])
def test_thresholds_are_tried_in_columns_of_whole_numbers(monkeypatch, container):
    def read_forest(*arguments, real=estimator.read_forest):
        forest = real(*arguments)
        return forest._replace(trees=[replace(tree, thresholds=tree.thresholds + 1) for tree in forest.trees])

    monkeypatch.setattr(estimator, "read_forest", read_forest)
    tens = container(10 * DATA.round().astype(int))  # No row is near a threshold.
    model = RandomForestRegressor(3, random_state=0).fit(tens, TARGET)
    check_dropped(model, "trees", "next to the trees' thresholds", tens[:5], tens[-20:])


def test_more_rows_get_more_mixes(monkeypatch):
    asked, real = [], RandomForestRegressor.predict
    monkeypatch.setattr(RandomForestRegressor, "predict", lambda model, x: asked.append(len(x)) or real(model, x))
    beyond_the_data = []
    for count in (10, 6000):
        asked.clear()
        explain_many(FOREST, np.resize(DATA, (count, 3)), DATA[:50])
        beyond_the_data.append(sum(asked) - count - 50)
    assert 32 <= beyond_the_data[0] < 100 and beyond_the_data[1] > beyond_the_data[0] + 300


@pytest.mark.slow
def test_a_dropped_shortcut_is_named_wherever_the_result_goes(tmp_path, monkeypatch, capsys):
    model, sentence = differing_on(FOREST, DATA[0]), "was dropped: it gave"
    monkeypatch.setattr(progress, "working_clock", itertools.count(step=10).__next__)
    results = explain_many(model, DATA[:30], DATA[-5:])
    assert sentence in capsys.readouterr().err
    results.save(tmp_path / "saved.json")
    results.save(tmp_path / "page.html")
    assert esvbench.load(tmp_path / "saved.json")[3].dropped_shortcuts == results.dropped_shortcuts
    assert sentence in repr(results) and sentence in repr(results[0])
    assert sentence in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(EsvbenchError, match="does not apply here: it gave"):
        explain(model, DATA[0], DATA, solver="trees")


def month_from_index(frame):
    return frame.assign(month=pd.DatetimeIndex(frame.index).month)


DAYS = pd.DataFrame(DATA, pd.date_range("2024-01-01", periods=600), list("abc"))
BY_LABEL = pd.Series(TARGET)


@pytest.mark.parametrize(
    ("model", "frame"),
    [
        (make_pipeline(FunctionTransformer(month_from_index), Ridge()).fit(DAYS, DAYS.index.month), DAYS),
        (lambda frame: frame["a"] + frame.index.month, DAYS),
        (lambda frame: frame["a"] + BY_LABEL[frame.index % 600].to_numpy(), DAYS.reset_index(drop=True)),
    ],
    ids=["pipeline", "dates", "look-up"],
)
@pytest.mark.parametrize("row", [0, 200])
def test_a_model_that_reads_the_index_is_refused(model, frame, row):
    for given in (frame.iloc[row], frame.iloc[[row]]):
        with pytest.raises(EsvbenchError, match="depends on the index"):
            explain(model, given, frame)


def test_a_model_that_reads_the_index_of_only_a_few_background_rows_is_refused():
    with pytest.raises(EsvbenchError, match="depends on the index"):
        explain(lambda frame: frame["a"] + 100 * frame.index.isin(DAYS.index[[17, 123]]), DAYS.iloc[0], DAYS)


def test_a_change_of_dtype_that_matters_in_one_row_of_many_is_named():
    lightgbm = pytest.importorskip("lightgbm")
    times = 1.7e9 + 128.0 * np.arange(100)[:, None]
    model = lightgbm.LGBMRegressor(min_child_samples=1, min_data_in_bin=1, verbose=-1).fit(times + 100, times[:, 0] % 7)
    rows = times.astype(int)  # LightGBM rounds these to float32, which changes only one.
    rows[37] += 50
    with pytest.raises(EsvbenchError, match="same container and dtypes"):
        explain_many(model, rows, times)

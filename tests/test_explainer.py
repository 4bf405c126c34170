"""An explainer that is prepared once gives what `explain` gives, whatever it has been asked before."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

import esvbench
from esvbench import EsvbenchError, Explainer
from esvbench.adapters.sklearn import estimator

xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "colour": pd.Categorical(["red", "green"] * 95 + ["rare"] * 10),
        "count": RANDOM.integers(0, 5, 200),
        "size": RANDOM.normal(size=200),
    }
)
TARGET = (FRAME["colour"].cat.codes + 1) * FRAME["count"] + FRAME["size"]
DATA = RANDOM.normal(size=(200, 3))


def behind_steps(last):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]), remainder=numbers)
    return make_pipeline(encode, last)


MODELS = {
    "trees": lambda: lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=2, verbose=-1).fit(FRAME, TARGET),
    "linked trees": lambda: HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=2).fit(FRAME, TARGET > 4),
    "linear behind steps": lambda: behind_steps(Ridge()).fit(FRAME, TARGET),
    "trees behind steps": lambda: behind_steps(RandomForestRegressor(3, random_state=0)).fit(FRAME, TARGET),
    "black box behind steps": lambda: behind_steps(SVR()).fit(FRAME, TARGET),
}
LATER_ROWS = [
    FRAME[:1],
    FRAME[-3:],  # A category that neither the background nor an earlier row had.
    FRAME[:2].assign(count=[0.5, np.nan]),
    FRAME[:2].assign(colour=pd.Categorical(["unseen", None])),
    FRAME[:40].astype({"size": np.float32, "count": np.int8}),
    FRAME[:2][["size", "colour", "count"]].assign(spare=1),
    FRAME[5:6],
]


def assert_same(results, expected):
    assert (results.solver, results.dropped_shortcuts) == (expected.solver, {})
    assert_allclose(results.shapley, expected.shapley, atol=1e-12)
    assert_allclose(results.base_values, expected.base_values, atol=1e-12)
    assert_allclose(results.interactions, expected.interactions, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("kind", MODELS)
def test_later_rows_may_have_other_dtypes_unseen_categories_and_missing_values(kind):
    model, background = MODELS[kind](), FRAME[20:40]
    explainer = Explainer(model, background)
    for rows in LATER_ROWS:
        assert_same(explainer.explain_many(rows), esvbench.explain_many(model, rows, background))
    for row in (FRAME.iloc[199], {"colour": "red", "count": 2.5, "size": None}):
        assert_allclose(explainer.explain(row).shapley, esvbench.explain(model, row, background).shapley, atol=1e-12)


@pytest.mark.slow
def test_every_method_is_that_of_its_function():
    model, row, rows, background = MODELS["linked trees"](), FRAME.iloc[0], FRAME[:3], FRAME[20:40]
    explainer = Explainer(model, background, seed=3, groups={"numbers": ["count", "size"]})
    for name in ("explain", "linear_lime", "minimal_patterns"):
        for method, given in ((name, row), (f"{name}_many", rows)):
            expected = getattr(esvbench, method)(
                model, given, background, seed=3, groups={"numbers": ["count", "size"]}
            )
            pd.testing.assert_frame_equal(getattr(explainer, method)(given).to_frame(), expected.to_frame())


def test_the_model_and_the_background_are_read_once(monkeypatch):
    model, readings, asked = RandomForestRegressor(3, random_state=0).fit(DATA, DATA[:, 0]), [], []
    read, predict = estimator.read_forest, RandomForestRegressor.predict
    monkeypatch.setattr(estimator, "read_forest", lambda *arguments: readings.append(1) or read(*arguments))
    monkeypatch.setattr(RandomForestRegressor, "predict", lambda self, x: asked.append(len(x)) or predict(self, x))
    explainer = Explainer(model, DATA)
    explainer.explain(DATA[0])
    asked.clear()
    explainer.explain(DATA[1]), explainer.explain_many(DATA[:3])
    assert readings == [1] and asked == [1 + 32 + 128, 3, 32, 128]  # The rows, earlier mixes, and a background sample.


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_it_keeps_its_own_background(container):
    cells = DATA.copy()
    background = cells if container is np.array else pd.DataFrame(cells, copy=False)
    explainer = Explainer(lambda batch: np.asarray(batch).sum(axis=1), background)
    cells[:] = 0
    assert explainer.explain(DATA[0]).base_value == pytest.approx(DATA.sum(axis=1).mean())


def catboost_classifier():
    options = {"iterations": 5, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return pytest.importorskip("catboost").CatBoostClassifier(**options)


@pytest.mark.parametrize("in_a_pipeline", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: RandomForestClassifier(3, bootstrap=False, max_features=None, random_state=0),
        lambda: xgboost.XGBClassifier(n_estimators=3, n_jobs=1),
        lambda: lightgbm.LGBMClassifier(n_estimators=3, verbose=-1),
        catboost_classifier,
    ],
)
def test_a_refitted_model_is_noticed_even_where_the_rows_prediction_stays(make, in_a_pipeline):
    model = make_pipeline(StandardScaler(), make()) if in_a_pipeline else make()
    row, background = np.ones(3), np.array([[1.0, 1, 1], [-1, -1, -1]])
    explainer = Explainer(model.fit(DATA, DATA[:, 0] > 0), background)
    assert explainer.explain(row).shapley.idxmax() == "x0"
    model.fit(DATA, DATA[:, 1] > 0)
    result = explainer.explain(row)
    assert result.shapley.idxmax() == "x1" and not result.dropped_shortcuts


def test_further_training_and_edits_in_place_are_noticed():
    booster = xgboost.train({"nthread": 1}, matrix := xgboost.DMatrix(DATA, DATA[:, 0]), 2)
    online, edited = SGDRegressor(random_state=0).partial_fit(DATA, DATA[:, 0]), Ridge().fit(DATA, DATA[:, 0])
    changes = [
        (booster, lambda: booster.update(matrix, 2)),
        (online, lambda: online.partial_fit(DATA, DATA[:, 1])),
        (edited, lambda: edited.coef_.fill(2)),
    ]
    for model, change in changes:
        explainer = Explainer(model, DATA)
        explainer.explain(DATA[0])
        change()
        assert_same(explainer.explain_many(DATA[:2]), esvbench.explain_many(model, DATA[:2], DATA))


CORNERS = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]] * 30)


def xgboost_on_corners(weights):
    return xgboost.XGBRegressor(n_estimators=3, learning_rate=1, reg_lambda=0, n_jobs=1).fit(CORNERS, CORNERS @ weights)


def lightgbm_stump():
    options = {"verbose": -1, "num_leaves": 2, "learning_rate": 1}
    return lightgbm.train(options, lightgbm.Dataset(CORNERS, CORNERS @ [-5, 1]), 1)


def edit_the_leaf_of_the_origin(booster):
    booster.set_leaf_output(0, int(booster.predict(CORNERS[:1], pred_leaf=True).item()), 7.0)


@pytest.mark.parametrize(
    ("make", "edit"),
    [
        (lambda: Ridge().fit(CORNERS, CORNERS @ [1, 5]), lambda model: model.coef_.put([0, 1], model.coef_[::-1])),
        (lightgbm_stump, edit_the_leaf_of_the_origin),
        (
            lambda: xgboost_on_corners([1, 5]),
            lambda model: model.get_booster().update(xgboost.DMatrix(CORNERS, CORNERS @ [5, 1]), 3),
        ),
        (
            lambda: xgboost_on_corners([1, 5]).get_booster(),
            lambda booster: booster.load_model(xgboost_on_corners([5, 1]).get_booster().save_raw()),
        ),
    ],
)
def test_an_edit_in_place_is_noticed_even_where_the_rows_prediction_stays(make, edit):
    model, row, background = make(), np.ones((1, 2)), np.zeros((1, 2))
    explainer = Explainer(model, background)
    before = explainer.explain_many(row)
    edit(model)
    expected = esvbench.explain_many(model, row, background)
    assert_allclose(expected.predictions, before.predictions, atol=1e-5)
    assert not np.allclose(expected.shapley, before.shapley, atol=0.1)
    assert_same(explainer.explain_many(row), expected)


def test_an_edit_that_changes_only_one_background_row_is_noticed():
    booster, row, background = lightgbm_stump(), np.ones((1, 2)), np.ones((100, 2))
    background[41] = 0
    explainer = Explainer(booster, background)
    explainer(row)
    edit_the_leaf_of_the_origin(booster)
    assert explainer(row)[0].base_value == pytest.approx(booster.predict(background).mean())


@pytest.mark.slow
@pytest.mark.parametrize("kind", MODELS)
def test_it_can_be_pickled_and_called_from_many_threads(kind):
    model = MODELS[kind]()
    expected = [esvbench.explain_many(model, rows, FRAME[20:40]) for rows in LATER_ROWS]
    with ThreadPoolExecutor(4) as threads:
        used = Explainer(model, FRAME[20:40], workers=threads if kind == "trees" else 1)
        used.explain_many(FRAME[:1])
        explainer = pickle.loads(pickle.dumps(used))
        for results, same in zip(threads.map(explainer.explain_many, LATER_ROWS * 2), expected * 2, strict=True):
            assert_same(results, same)
    assert_same(copy.deepcopy(explainer).explain_many(LATER_ROWS[0]), expected[0])


def test_rows_that_drop_a_shortcut_do_not_slow_later_ones():
    model = RandomForestRegressor(3, random_state=0).fit(DATA, DATA[:, 0])
    model.predict = lambda batch: RandomForestRegressor.predict(model, batch) + (batch == 9).all(axis=1)
    explainer = Explainer(model, DATA[:9])
    assert [explainer.explain(row).solver for row in (DATA[0], np.full(3, 9.0), DATA[1])] == ["trees", "table", "trees"]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda model: Explainer(model).linear_lime(FRAME[:1]), "need a background"),
        (lambda model: Explainer(model, FRAME[["size"]]), "lacks the feature"),
        (lambda model: Explainer(clone(model), FRAME), "fitted"),
        (lambda model: Explainer(model, FRAME, solver=["trees"]), "Unknown solver"),
        (lambda model: Explainer(model, FRAME, value_function="observational"), "Unknown value_function"),
        (lambda model: Explainer(model, FRAME, colour="red"), "Explainer has no option 'colour'"),
        (lambda model: Explainer(model, FRAME).explain(), "missing a required argument: 'row'"),
        (lambda model: Explainer(model, FRAME).explain(FRAME), "Expected one row"),
        (lambda model: Explainer(model, FRAME, feature_names=3).explain(FRAME[:1]), "feature_names"),
        (lambda model: esvbench.explain_many(model, FRAME, FRAME, samples=9), "has no option 'samples'"),
        (lambda model: esvbench.linear_lime(model, FRAME[:1], FRAME, cache="calls.db"), "has no option 'cache'"),
        (lambda model: esvbench.linear_lime([0, 1, 2, 5], groups={"both": [0, 1]}), "has no option 'groups'"),
        (lambda model: Explainer(model, FRAME).run("shapley", FRAME), "run takes a Method"),
        (lambda model: Explainer(model, FRAME)(FRAME.to_dict("records")), "list of records"),
        (lambda model: Explainer(model, FRAME)(FRAME.to_dict("list")), "dict of columns"),
        (lambda model: Explainer(model, FRAME)([]), "is empty"),
        (lambda model: esvbench.explain(model, FRAME[:1], FRAME, [0] * 200), "does not take the rows' labels"),
        (lambda model: esvbench.solve([0, 1], names=3), "names"),
    ],
)
def test_mistakes_raise_our_own_error(mistake, cause):
    with pytest.raises(EsvbenchError, match=cause):
        mistake(MODELS["trees"]())

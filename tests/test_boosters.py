"""Each booster's objectives and input types, against brute force through its own methods."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from brute_force import check_patterns, check_values, class_column
from scipy.special import softmax
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler

from esvbench import EsvbenchError, explain, explain_many

xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.integers(0, 3, (200, 3)).astype(float)
MATRIX[:4] = [[0, 1, 2], [1, 0, 0], [2, 2, 0], [0, 2, 1]]
SIGNAL = (MATRIX[:, 0] != 1) * 2.0 + MATRIX[:, 1] * (MATRIX[:, 2] - 0.5) + RANDOM.normal(0, 0.5, 200)
LABELS = {"two": 1 * (SIGNAL > 2), "three": np.digitize(SIGNAL, [1, 2.5]), "number": np.abs(SIGNAL) + 0.1}
GAPPY = np.where(MATRIX == 2, np.nan, MATRIX)


def polars_frame():
    return pytest.importorskip("polars").DataFrame(GAPPY, ["a", "b", "c"])


INPUTS = {
    "array": lambda: MATRIX,
    "float32 with gaps": lambda: GAPPY.astype("f4"),
    "sparse": lambda: scipy.sparse.csr_matrix(MATRIX),
    "sparse array": lambda: scipy.sparse.csr_array(GAPPY),
    "frame": lambda: pd.DataFrame(GAPPY, columns=["a b", "c", "d"]),
    "numbered frame": lambda: pd.DataFrame(MATRIX),
    "categories": lambda: pd.DataFrame(MATRIX.astype(int), columns=list("abc")).astype({"a": "category"}),
    "polars": polars_frame,
}
XGBOOST_OBJECTIVES = {
    "number": [
        *("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:squaredlogerror"),
        *("reg:gamma", "reg:tweedie", "count:poisson", "survival:cox"),
    ],
    "two": ["binary:logistic", "binary:logitraw", "binary:hinge", "reg:logistic", "rank:pairwise"],
    "three": ["multi:softprob", "multi:softmax"],
}
LIGHTGBM_OBJECTIVES = {
    "number": ["regression", "regression_l1", "huber", "fair", "poisson", "quantile", "mape", "gamma", "tweedie"],
    "two": ["binary", "cross_entropy", "cross_entropy_lambda"],
    "three": ["multiclass", "multiclassova"],
}
CATBOOST_OBJECTIVES = {
    "number": ["RMSE", "MAE", "Poisson", "Quantile:alpha=0.3", "Tweedie:variance_power=1.5"],
    "two": ["Logloss", "CrossEntropy"],
    "three": ["MultiClass", "MultiClassOneVsAll"],
}
USUAL = ("reg:squarederror", "binary:logistic", "multi:softmax", "regression", "binary", "multiclass", "RMSE")
USUAL += ("Logloss", "MultiClass")


def cases(objectives):
    """Every objective on an array and the usual ones on every input. The other pairs are left to `make stress`."""
    marks = {True: (), False: pytest.mark.stress}
    pairs = [(job, name, form) for job, names in objectives.items() for name in names for form in INPUTS]
    return pytest.mark.parametrize(
        ("job", "objective", "form"),
        [pytest.param(*pair, marks=marks[pair[1] in USUAL or pair[2] == "array"]) for pair in pairs],
    )


def column_of(function, total):
    """From a method that gives one number, or scores for classes numbered from 0."""

    def explained(batch, result):
        scores = function(batch)
        return scores if result.target is None else class_column(scores, range(3), result.target, total)

    return explained


def check_estimator(model, data, job, raw_scores):
    check_values(model, data, column_of(model.predict if job == "number" else model.predict_proba, 1))
    raw = check_values(model, data, column_of(raw_scores, 0), model_output="raw")
    assert raw.output.startswith("raw score")
    if job != "number":
        assert job == "two" or raw.target == np.ravel(model.predict(data))[0]
        check_patterns(model, data, model.predict)


@cases(XGBOOST_OBJECTIVES)
def test_xgboost(job, objective, form):
    data = INPUTS[form]()
    options = {"objective": objective, "nthread": 1} | ({"num_class": 3} if job == "three" else {})
    booster = xgboost.train(options, xgboost.DMatrix(data, LABELS[job], enable_categorical=True), 4)

    def predict(batch, margin=False):
        return booster.predict(xgboost.DMatrix(batch, enable_categorical=True), output_margin=margin)

    default = (lambda batch: softmax(predict(batch, True), axis=1)) if objective == "multi:softmax" else predict
    result = check_values(booster, data, column_of(default, 1))
    assert result.output.startswith("probability") == (objective == "binary:logistic" or job == "three")
    check_values(booster, data, column_of(lambda batch: predict(batch, True), 0), model_output="raw")

    if job == "number" or objective in ("binary:logistic", "binary:hinge") or job == "three":
        kind = xgboost.XGBRegressor if job == "number" else xgboost.XGBClassifier
        model = kind(n_estimators=4, objective=objective, enable_categorical=True, n_jobs=1).fit(data, LABELS[job])
        check_estimator(model, data, job, lambda batch: model.predict(batch, output_margin=True))


@cases(LIGHTGBM_OBJECTIVES)
def test_lightgbm(job, objective, form):
    data = INPUTS[form]()
    job = "number" if objective.startswith("cross_entropy") else job
    labels = LABELS["two" if objective.startswith("cross_entropy") else job]
    kind = lightgbm.LGBMRegressor if job == "number" else lightgbm.LGBMClassifier
    model = kind(objective=objective, n_estimators=4, min_data_per_group=5, verbose=-1, n_jobs=1).fit(data, labels)
    check_estimator(model, data, job, lambda batch: model.predict(batch, raw_score=True))
    loaded = lightgbm.Booster(model_str=model.booster_.model_to_string())
    result = check_values(loaded, data, column_of(loaded.predict, 1))
    assert result.output.startswith("probability") == (job != "number")
    check_values(loaded, data, column_of(lambda batch: loaded.predict(batch, raw_score=True), 0), model_output="raw")


def catboost_options(**options):
    return {"iterations": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1} | options


@cases(CATBOOST_OBJECTIVES)
def test_catboost(job, objective, form):
    catboost, data = pytest.importorskip("catboost"), INPUTS[form]()
    if form == "sparse array":  # CatBoost takes only the older class.
        data = scipy.sparse.csr_matrix(data)
    options = catboost_options(loss_function=objective, cat_features=["a"] if form == "categories" else None)
    kind = catboost.CatBoostRegressor if job == "number" else catboost.CatBoostClassifier
    model = pickle.loads(pickle.dumps(kind(**options).fit(data, LABELS[job])))
    check_estimator(model, data, job, lambda batch: model.predict(batch, prediction_type="RawFormulaVal"))


def test_catboosts_own_threshold_and_its_plain_class_keep_the_predicted_class():
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostClassifier(**catboost_options()).fit(MATRIX, LABELS["two"])
    model.set_probability_threshold(float(np.quantile(model.predict_proba(MATRIX)[:, 1], 0.8)) - 1e-3)
    plain = catboost.CatBoost(catboost_options(loss_function="MultiClass")).fit(
        MATRIX, np.array(list("cab"))[LABELS["three"]]
    )
    for row in range(6):
        check_patterns(model, MATRIX, model.predict, row, row + 6)
        check_patterns(plain, MATRIX, lambda batch: plain.predict(batch, prediction_type="Class"), row, row + 6)


def test_an_absent_entry_is_missing_to_xgboost():
    data = scipy.sparse.csr_matrix(np.tile([[0.0], [1], [2]], (20, 1)))
    model = xgboost.XGBRegressor(n_estimators=40, n_jobs=1).fit(data, [10, 0, 10] * 20)
    result = explain(model, data[0], data)
    assert result.exact and result.prediction == pytest.approx(10, abs=1e-2)
    assert result.base_value == pytest.approx(model.predict(data).mean())
    stored_zero = scipy.sparse.csr_matrix(([0.0], [0], [0, 1]), (1, 1))
    assert explain(model, stored_zero, data[0]).shapley.iloc[0] == pytest.approx(-10, abs=1e-2)
    for row, background in ((np.zeros((1, 1)), data), (data[0], data.toarray())):
        with pytest.raises(EsvbenchError, match="same container"):
            explain(model, row, background)


def test_a_sparse_encoder_before_xgboost_stays_sparse():
    frame = pd.DataFrame(MATRIX.astype(int), columns=list("abc"))
    model = make_pipeline(OneHotEncoder(), xgboost.XGBRegressor(n_estimators=9, n_jobs=1)).fit(frame, SIGNAL)
    check_values(model, frame, lambda batch, _: model.predict(batch))


def test_a_booster_with_two_targets_asks_for_one():
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(MATRIX, np.c_[SIGNAL, MATRIX[:, 0]]), 3)
    with pytest.raises(EsvbenchError, match="2 outputs; choose one"):
        explain(booster, MATRIX[0], MATRIX)
    result = check_values(booster, MATRIX, lambda batch, _: booster.inplace_predict(batch)[:, 1], target=1)
    assert result.output == "prediction 1"


@pytest.mark.parametrize("kind", ["gblinear", "dart"])
def test_xgboosts_other_boosters(kind):
    booster = xgboost.train({"booster": kind, "nthread": 1}, xgboost.DMatrix(MATRIX, SIGNAL), 5)
    check_values(booster, MATRIX, lambda batch, _: booster.predict(xgboost.DMatrix(batch)))


def test_scores_that_an_estimator_calls_probabilities_are_refused():
    model = xgboost.XGBClassifier(n_estimators=9, objective="binary:logitraw", n_jobs=1).fit(MATRIX, LABELS["two"])
    if model.predict_proba(MATRIX).min() >= 0:  # Recent releases give true probabilities, which are read.
        result = explain(model, MATRIX[0], MATRIX)
        assert result.model_rows == 0 and result.prediction == pytest.approx(model.predict_proba(MATRIX)[0, 1])
        model.predict_proba = lambda rows: np.outer(model.predict(rows, output_margin=True), [-1, 1])
    with pytest.raises(EsvbenchError, match="between 0 and 1; use model_output='raw'"):
        explain(model, MATRIX[0], MATRIX)


@pytest.mark.parametrize("front", [StandardScaler, Normalizer])
def test_raw_scores_come_through_pipelines_and_searches(front):
    pipeline = make_pipeline(front(), xgboost.XGBClassifier(n_estimators=4, n_jobs=1))
    search = GridSearchCV(pipeline, {}, cv=2).fit(MATRIX, LABELS["two"])
    raw = column_of(lambda batch: search.best_estimator_.predict(batch, output_margin=True), 0)
    assert check_values(search, MATRIX, raw, model_output="raw").output == "raw score (log-odds) of class 1"


@pytest.mark.slow
def test_a_tuned_threshold_over_xgboost_keeps_the_predicted_class():
    data = RANDOM.normal(size=(200, 3))
    tuned = TunedThresholdClassifierCV(xgboost.XGBClassifier(n_estimators=4, n_jobs=1), scoring="f1", cv=2)
    model = tuned.fit(data, 1 * (data[:, 0] + RANDOM.normal(size=200) > 1))
    for row in np.flatnonzero(model.predict(data) != model.estimator_.predict(data))[:5]:
        check_patterns(model, data, model.predict, row, row + 1)
    assert (model.predict(data) != model.estimator_.predict(data)).any()


@pytest.mark.parametrize("model", [xgboost.XGBRegressor(), lightgbm.LGBMClassifier()])
def test_an_unfitted_booster_is_named(model):
    with pytest.raises(EsvbenchError, match="fitted"):
        explain_many(model, MATRIX, MATRIX)

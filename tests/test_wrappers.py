"""Wrappers, other libraries' steps and linear probabilities keep a fast route, or say what stands in its way."""

import importlib
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from brute_force import by_its_label, check_values
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

import esvbench
from esvbench.adapters import adapt
from esvbench.adapters.sklearn import calibration
from esvbench.solvers.structured import summed

RANDOM = np.random.default_rng(0)
WIDE = RANDOM.normal(size=(300, 26))
DATA = WIDE[:, :4]
TARGET = DATA[:, 0] * DATA[:, 1] + DATA[:, 2] + RANDOM.normal(size=300) / 3
# One name starts with another, which must not confuse the columns that are made of them.
FRAME = pd.DataFrame(
    {
        "size": np.exp(DATA[:, 0]),
        "home": np.array(["own", "rent", "type_b"])[np.digitize(DATA[:, 2], [-0.5, 0.5])],
        "age": np.exp(DATA[:, 3]),
        "home_type": np.where(DATA[:, 1] > 0, "flat", "house"),
    }
)


def booster(**options):
    return xgboost.XGBClassifier(n_estimators=5, n_jobs=1, **options)


def check_route(model, data, solver, **options):
    result = check_values(model, data, by_its_label(model), background=range(1, 9), **options)
    assert (result.solver, result.model_rows, result.dropped_shortcuts) == (solver, 0, {})
    return result


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
@pytest.mark.parametrize(
    "member", [booster(), RandomForestClassifier(4), LinearSVC()], ids=lambda each: type(each).__name__
)
def test_a_calibrated_probability_takes_no_model_calls(method, cuts, member):
    if method == "temperature" and method not in CalibratedClassifierCV.__doc__:
        pytest.skip("needs scikit-learn 1.8")
    model = CalibratedClassifierCV(member, method=method, cv=2).fit(DATA, np.digitize(TARGET, cuts))
    check_route(model, DATA, "table", tolerance=1e-4)


@pytest.mark.slow
def test_the_raw_score_is_the_mean_before_calibration_with_or_without_a_background():
    model = CalibratedClassifierCV(make_pipeline(StandardScaler(), booster()), cv=3).fit(DATA, TARGET > 0)
    folds = [fold.estimator for fold in model.calibrated_classifiers_]
    for background in (DATA[:9], None):
        results = esvbench.explain_many(model, DATA[:3], background, model_output="raw")
        of_folds = [esvbench.explain_many(fold, DATA[:3], background, model_output="raw") for fold in folds]
        assert results[0].output == "raw score (mean log-odds before calibration) of class True"
        assert_allclose(results.shapley, np.mean([each.shapley for each in of_folds], axis=0), atol=1e-12)
        assert_allclose(results.interactions, np.mean([each.interactions for each in of_folds], axis=0), atol=1e-12)


def test_a_steep_isotonic_step_does_not_cost_the_route():
    model = CalibratedClassifierCV(booster(), method="isotonic", cv=2, ensemble=False).fit(DATA, TARGET > 0)
    (fold,) = model.calibrated_classifiers_
    (calibrator,), chances = fold.calibrators, fold.estimator.predict_proba(DATA[:40])[:, 1]
    steps = np.unique(chances)[:, None] + np.array([-2e-6, 2e-6], np.float32)
    calibrator.fit(steps.ravel(), np.linspace(0, 1, steps.size))
    results = esvbench.explain_many(model, DATA[:40], DATA[100:140])
    assert not results.dropped_shortcuts
    assert_allclose(results.predictions, model.predict_proba(DATA[:40])[:, 1], atol=1e-3)


def test_a_wrong_calibration_or_a_wrong_sum_is_noticed(monkeypatch):
    monkeypatch.setattr(calibration, "_mean", lambda arrays: arrays[0])
    model = CalibratedClassifierCV(booster(), method="isotonic", cv=2).fit(DATA, TARGET > 0)
    assert "where the model gives" in check_values(model, DATA, by_its_label(model)).dropped_shortcuts["trees"]
    real = summed.SummedScore.shapley_values
    monkeypatch.setattr(summed.SummedScore, "shapley_values", lambda *given: real(*given)._replace(mean=9.0))
    model = VotingRegressor([("a", RandomForestRegressor(2)), ("b", Ridge())]).fit(DATA, TARGET)
    assert "where the model gives" in check_values(model, DATA, by_its_label(model)).dropped_shortcuts["sum"]


@pytest.mark.slow
def test_a_wide_vote_of_three_kinds_has_its_members_groups():
    members = [("forest", RandomForestRegressor(3, max_depth=4)), ("linear", Ridge()), ("kernel", SVR())]
    model = VotingRegressor(members, weights=[1, 2, 5]).fit(WIDE, TARGET)
    results = esvbench.explain_many(model, WIDE[:2], WIDE[2:6])
    of_members = [esvbench.explain_many(member, WIDE[:2], WIDE[2:6]) for member in model.estimators_]

    def weighted(ask):
        return np.average([ask(each) for each in of_members], axis=0, weights=[1, 2, 5])

    assert results.solver == "sum"
    for ask in (lambda each: each.group_value([0, 1, 7]), lambda each: each.interaction_index("FSII")):
        assert_allclose(ask(pickle.loads(pickle.dumps(results))), weighted(ask), atol=1e-12)
    for group, value in results[0].top_groups()[["features", "group_value"]].to_numpy():
        assert value == pytest.approx(weighted(lambda each, group=group: each[0].group_value(group)))


def test_a_target_is_exact_for_a_scaler_and_worked_out_for_a_logarithm():
    forest, prices = RandomForestRegressor(3), 1e6 + np.exp(TARGET)
    check_route(
        TransformedTargetRegressor(forest, transformer=StandardScaler()).fit(DATA, prices),
        DATA,
        "trees",
        tolerance=1e-12,
    )
    check_route(
        TransformedTargetRegressor(forest, func=np.log, inverse_func=np.exp).fit(DATA, prices),
        DATA,
        "table",
        tolerance=1e-10,
    )


def test_a_bagging_of_members_without_probabilities_counts_their_votes():
    check_route(
        BaggingClassifier(LinearSVC(), 3, max_features=2).fit(DATA, np.digitize(TARGET, [-1, 1])), DATA, "table"
    )


@pytest.mark.slow
def test_an_explainer_notices_that_a_member_was_fitted_again():
    model = CalibratedClassifierCV(booster(), cv=2).fit(DATA, TARGET > 0)
    for background in (DATA[:9], None):
        explainer = esvbench.Explainer(model, background, model_output="raw")
        before = [explainer.explain(row).shapley for row in DATA[:2]]
        model.calibrated_classifiers_[1].estimator.fit(DATA, RANDOM.random(300) < 0.5)
        expected = esvbench.explain(model, DATA[1], background, model_output="raw").shapley
        assert_allclose(explainer.explain(DATA[1]).shapley, expected, atol=1e-12)
        assert not np.allclose(before[1], expected)


def ratio(matrix):
    return np.c_[matrix, matrix[:, 0] / (5 + matrix[:, 1])]


def test_a_step_that_combines_columns_is_named_with_a_call_that_works():
    pipeline = make_pipeline(FunctionTransformer(ratio), RandomForestRegressor(2)).fit(DATA, TARGET)
    reason = check_values(pipeline, DATA, by_its_label(pipeline)).dropped_shortcuts["pipeline"]
    names = {"explain_many": esvbench.explain_many, "pipeline": pipeline, "rows": DATA[:2], "background": DATA}
    assert "the step FunctionTransformer" in reason
    assert eval(reason.partition("call ")[2], names).solver == "trees"


def test_a_member_that_cannot_be_read_is_named():
    model = VotingClassifier([("a", booster()), ("b", GaussianNB())], voting="soft").fit(DATA, TARGET > 0)
    assert "GaussianNB" in check_values(model, DATA, by_its_label(model)).dropped_shortcuts["members"]


@pytest.mark.parametrize("member", [GradientBoostingClassifier(n_estimators=2), SVC(kernel="linear")])
def test_a_member_on_the_fence_votes_as_its_own_predict_does(member):
    rows, labels = np.array([[-1.0], [-1], [0], [0], [1], [1]]), [0, 0, 0, 1, 1, 1]
    model = VotingClassifier([("a", member)]).fit(rows, labels)
    assert model.estimators_[0].decision_function(rows)[2] == 0
    result = esvbench.explain(model, rows[2], rows, target=1)
    assert (result.prediction, result.dropped_shortcuts) == (model.predict(rows)[2], {})
    assert result.base_value == pytest.approx(model.predict(rows).mean())


def test_a_wrapper_trained_on_an_array_has_no_names_that_lightgbm_made_up():
    member = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1)
    voting = VotingClassifier([("a", GaussianNB()), ("b", member)]).fit(DATA, TARGET > 0)
    multilabel = MultiOutputClassifier(member).fit(DATA, DATA > 0)
    assert [adapt(model).columns().names for model in (voting, multilabel)] == [None, None]


@pytest.mark.parametrize("classes", [[0], [-1, 1]])
def test_a_logistic_probability_is_estimated_as_if_the_model_were_called(classes):
    model = LogisticRegression().fit(WIDE, np.digitize(TARGET, classes))
    ours = esvbench.explain(model, WIDE[0], WIDE[1:30], target=1)
    called = esvbench.explain(lambda rows: model.predict_proba(rows), WIDE[0], WIDE[1:30], target=1)
    assert (ours.model_rows, ours.exact) == (0, False)
    assert (np.abs(ours.shapley - called.shapley) <= 5 * np.hypot(ours.std_error, called.std_error)).all()


@pytest.mark.parametrize("classes", [[0], [-1, 1]])
def test_a_modified_huber_probability_is_worked_out(classes):
    model = SGDClassifier("modified_huber", alpha=0.1, random_state=0).fit(DATA, np.digitize(TARGET, classes))
    check_route(model, DATA, "table", tolerance=1e-12)


@pytest.mark.slow
def test_a_wide_sparse_probability_counts_only_the_features_that_vary():
    data = scipy.sparse.random(60, 7000, density=0.003, format="csr", random_state=0)
    result = esvbench.explain(LogisticRegression().fit(data, TARGET[:60] > 0), data[0], data[1:4], precision=0.3)
    assert result.base_value + result.shapley.sum() == pytest.approx(result.prediction)


def test_a_calibrated_kernel_machine_says_that_its_raw_score_is_exact():
    model = CalibratedClassifierCV(SVC(), cv=2).fit(DATA, TARGET > 0)
    assert "raw score is exact" in check_values(model, DATA, by_its_label(model)).dropped_shortcuts["members"]
    check_route(model, DATA, "products", model_output="raw")


def test_one_huge_background_value_does_not_swamp_a_probability():
    data = DATA.copy()
    data[2, 2] = 1e18
    model = LogisticRegression().fit(DATA, TARGET > 0)
    check_route(model, data, "table", tolerance=1e-12)


@pytest.mark.skipif("categorical_features" not in ExtraTreesRegressor().get_params(), reason="needs version 1.10")
def test_random_splits_on_many_categories_are_read():
    frame = pd.DataFrame({"town": pd.Categorical(RANDOM.integers(0, 2000, 900)), "size": RANDOM.normal(size=900)})
    model = ExtraTreesRegressor(2, max_depth=5, categorical_features=["town"]).fit(frame[5:], RANDOM.normal(size=895))
    check_route(model, frame, "trees")


def step_of(library, name, **options):
    return lambda: getattr(pytest.importorskip(library), name)(**options)


def around(library, name, inner, **options):
    return lambda: getattr(pytest.importorskip(library), name)(inner(), **options)


def category_encoders():
    names = (
        importlib.import_module("category_encoders").__all__ if importlib.util.find_spec("category_encoders") else []
    )
    return [
        pytest.param(step_of("category_encoders", name, cols=["home"] if "Hashing" in name else None), id=name)
        for name in names
    ]


TEXTS, NUMBERS = ["home", "home_type"], ["size", "age"]
STEPS = [
    *category_encoders(),
    *(step_of("feature_engine.encoding", name) for name in ("OneHotEncoder", "StringSimilarityEncoder", "WoEEncoder")),
    step_of("feature_engine.creation", "CyclicalFeatures"),
    step_of("feature_engine.imputation", "AddMissingIndicator", missing_only=False),
    step_of("feature_engine.outliers", "Winsorizer", add_indicators=True, tail="both"),
    step_of("feature_engine.selection", "DropFeatures", features_to_drop=["size"]),
    around(
        "feature_engine.wrappers",
        "SklearnTransformerWrapper",
        lambda: OneHotEncoder(sparse_output=False),
        variables=TEXTS,
    ),
    *(step_of("skrub", name) for name in ("TableVectorizer", "Cleaner")),
    step_of("skrub", "DropCols", cols=["size"]),
    step_of("skrub", "SelectCols", cols=["age", "home"]),
    around("skrub", "ApplyToCols", step_of("skrub", "MinHashEncoder", n_components=2), cols=TEXTS),
    around("skrub", "ApplyToCols", step_of("skrub", "SimilarityEncoder"), cols=TEXTS),
    around("skrub", "ApplyToCols", step_of("skrub", "SquashingScaler"), cols=NUMBERS),
    lambda: make_column_transformer((TfidfVectorizer(), "home"), (FunctionTransformer(np.log1p), NUMBERS)),
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make_step", STEPS)
def test_a_per_column_step_keeps_the_route_of_the_trees(make_step):
    step = make_step()
    terms = step.fit(FRAME, TARGET > 0).transform(FRAME)
    texts = list(terms.select_dtypes(exclude="number")) if isinstance(terms, pd.DataFrame) else []
    rest = make_column_transformer((OneHotEncoder(), texts), remainder="passthrough") if texts else None
    model = make_pipeline(step, rest, RandomForestClassifier(3, max_depth=5)).fit(FRAME, TARGET > 0)
    check_route(model, FRAME, "trees")


@pytest.mark.slow
def test_an_encoder_that_joins_columns_is_not_read():
    step = step_of("category_encoders", "TargetEncoder", composite_cols=[tuple(TEXTS)])()
    model = make_pipeline(step, RandomForestClassifier(3)).fit(FRAME, TARGET > 0)
    assert "TargetEncoder" in check_values(model, FRAME, by_its_label(model)).dropped_shortcuts["pipeline"]

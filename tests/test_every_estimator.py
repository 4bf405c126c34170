"""Every model that scikit-learn lists, bare and inside each wrapper, against brute force through its own methods."""

import random
import warnings
from copy import copy

import brute_force
import numpy as np
import pytest
from sklearn.base import clone, is_outlier_detector
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils import all_estimators

from esvbench import EsvbenchError, explain_many

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

RANDOM = np.random.default_rng(0)
DATA = RANDOM.uniform(0, 4, (75, 3)) * [1, 2, 0.7]
NOISY = DATA / [1, 2, 0.7] + RANDOM.normal(0, 0.8, DATA.shape)
TARGETS = {
    "two classes": np.array(["yes", "no"])[1 * (NOISY[:, 0] > NOISY[:, 1] + 0.5)],
    "three classes": np.array([30, 10, 20])[NOISY.argmax(axis=1)],
    "numbers": 1 + np.abs(NOISY @ [1, -2, 0.5]),
    "outliers": None,
}
QUICK = {"n_estimators": 4, "max_iter": 30, "random_state": 0, "novelty": True, "radius": 9.0}
VARIANTS = {
    "SVC": [{"probability": True}, {"decision_function_shape": "ovo"}, {"kernel": "linear"}, {"break_ties": True}],
    "NuSVC": [{"probability": True, "decision_function_shape": "ovo"}],
    "SVR": [{"kernel": "linear"}],
    "SGDClassifier": [{"loss": "modified_huber"}, {"loss": "log_loss"}],
    "DummyClassifier": [{"strategy": "uniform"}],
    "KNeighborsClassifier": [{"n_neighbors": 4}],
    "LogisticRegression": [{"fit_intercept": False}],
    "HistGradientBoostingRegressor": [{"loss": "poisson"}],
}


def searched(model):
    return GridSearchCV(model, {}, cv=2, scoring=lambda *_: 0)


SHARED = {
    "bare": lambda model, y: model,
    "scaled": lambda model, y: make_pipeline(MinMaxScaler(clip=True), model),
    "normalised": lambda model, y: make_pipeline(Normalizer(), model),
    "search": lambda model, y: searched(model),
    "frozen": lambda model, y: FrozenEstimator(model.fit(DATA, y)),
    "searched pipeline": lambda model, y: searched(make_pipeline(MinMaxScaler(clip=True), model)),
}
CLASSIFYING = SHARED | {
    "calibrated": lambda model, y: CalibratedClassifierCV(model, cv=2),
    "hard vote": lambda model, y: VotingClassifier([("a", model), ("b", GaussianNB())]),
    "soft vote": lambda model, y: VotingClassifier([("a", model), ("b", GaussianNB())], voting="soft"),
    "stacked below": lambda model, y: StackingClassifier([("a", model)], cv=2),
    "stacked on top": lambda model, y: StackingClassifier([("a", GaussianNB())], model, cv=2, passthrough=True),
    "bagged": lambda model, y: BaggingClassifier(model, 3, random_state=0),
    "one against the rest": lambda model, y: OneVsRestClassifier(model),
    "one against one": lambda model, y: OneVsOneClassifier(model),
    "output codes": lambda model, y: OutputCodeClassifier(model, code_size=3, random_state=0),
    "self-training": lambda model, y: SelfTrainingClassifier(model),
    "elimination": lambda model, y: RFE(model, n_features_to_select=2),
}
WRAPPERS = {
    "two classes": CLASSIFYING
    | {
        "fixed threshold": lambda model, y: FixedThresholdClassifier(model, threshold=0.3),
        "fixed for the first": lambda model, y: FixedThresholdClassifier(model, threshold=0.7, pos_label="no"),
        "fixed on the score": lambda model, y: FixedThresholdClassifier(
            model, threshold=0.2, pos_label="no", response_method="decision_function"
        ),
        "tuned threshold": lambda model, y: TunedThresholdClassifierCV(model, cv=2, thresholds=9),
        "searched threshold": lambda model, y: searched(TunedThresholdClassifierCV(model, cv=2, thresholds=9)),
    },
    "three classes": CLASSIFYING,
    "numbers": SHARED
    | {
        "vote": lambda model, y: VotingRegressor([("a", model), ("b", Ridge())]),
        "stacked on top": lambda model, y: StackingRegressor([("a", Ridge())], model, cv=2),
        "bagged": lambda model, y: BaggingRegressor(model, 3, random_state=0),
        "transformed target": lambda model, y: TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp),
    },
    "outliers": SHARED,
}


def stock_models():
    """Each that needs no other model, under a name, with the jobs that it is for."""
    classifiers, regressors = dict(all_estimators("classifier")), dict(all_estimators("regressor"))
    for name, kind in all_estimators():
        try:
            with warnings.catch_warnings(action="ignore"):
                model = kind()
        except TypeError:
            continue
        jobs = ["two classes", "three classes"] * (name in classifiers) + ["numbers"] * (name in regressors)
        if jobs or (hasattr(model, "fit_predict") and is_outlier_detector(model)):
            model.set_params(**{key: value for key, value in QUICK.items() if key in model.get_params()})
            for options in [{}, *VARIANTS.get(name, [])]:
                yield f"{name}{options or ''}", copy(model).set_params(**options), jobs or ["outliers"]


CASES = [
    pytest.param(model, job, wrapper, id=f"{name}, {job}, {wrapper}")
    for name, model, jobs in stock_models()
    for job in jobs
    for wrapper in WRAPPERS[job]
]


def fitted(model, job, wrapper):
    """None where scikit-learn itself does not take the combination."""
    target = TARGETS[job]
    if type(model).__name__.startswith("MultiTask"):
        target = np.c_[target, NOISY[:, 0]]
    try:
        wrapped = WRAPPERS[job][wrapper](clone(model), target).fit(DATA, target)
        wrapped.predict(np.vstack([DATA, brute_force.every_mix(DATA, 0, range(1, 9))]))
    except Exception:
        return None
    return wrapped


def check_model(model, job):
    options = {"target": 1} if np.ndim(model.predict(DATA)) == 2 and model.predict(DATA).shape[1] > 1 else {}
    by_label = brute_force.by_its_label(model)
    brute_force.check_values(model, DATA, by_label, **options)
    try:
        brute_force.check_values(model, DATA, by_label, model_output="raw", **options)
    except EsvbenchError as error:
        assert "has no raw score" in str(error)
    if job == "three classes":
        assert explain_many(model, DATA[:20], DATA[20]).targets.tolist() == model.predict(DATA[:20]).tolist()
    if job.endswith("classes"):
        for row in range(4):
            brute_force.check_patterns(model, DATA, model.predict, row, row + 4)


def check_case(model, job, wrapper):
    if (wrapped := fitted(model, job, wrapper)) is None:
        return False
    try:
        check_model(wrapped, job)
    except EsvbenchError as error:
        # The one fair refusal: a dummy that draws its class at random.
        assert getattr(model, "strategy", None) == "uniform", error
    return True


@pytest.mark.parametrize("part", range(10))
def test_a_seeded_sample_is_right_or_refused(part):
    checked = [check_case(*case.values) for case in random.Random(part).sample(CASES, 12)]
    assert sum(checked) >= 5


@pytest.mark.stress
@pytest.mark.parametrize(("model", "job", "wrapper"), CASES)
def test_every_one_is_right_or_refused(model, job, wrapper):
    if not check_case(model, job, wrapper):
        pytest.skip("scikit-learn does not take this combination")

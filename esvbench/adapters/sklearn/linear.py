"""Which of scikit-learn's models are linear."""

from typing import Any

import numpy as np

from esvbench.adapters.links import EXP, IDENTITY, LOGISTIC, SOFTMAX, Link
from esvbench.adapters.output import LinearTerms
from esvbench.adapters.sklearn.kernels import linear_kernel_terms
from esvbench.adapters.sklearn.wrappers import stock_name
from esvbench.data.containers import is_sparse

_REGRESSORS = {
    *("ARDRegression", "BayesianRidge", "ElasticNet", "ElasticNetCV", "HuberRegressor", "Lars", "LarsCV"),
    *("Lasso", "LassoCV", "LassoLars", "LassoLarsCV", "LassoLarsIC", "LinearRegression", "LinearSVR"),
    *("MultiTaskElasticNet", "MultiTaskElasticNetCV", "MultiTaskLasso", "MultiTaskLassoCV"),
    *("OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV", "PassiveAggressiveRegressor"),
    *("QuantileRegressor", "Ridge", "RidgeCV", "SGDRegressor", "TheilSenRegressor", "SVR", "NuSVR"),
}
_CLASSIFIERS = {
    *("LinearDiscriminantAnalysis", "LinearSVC", "LogisticRegression", "LogisticRegressionCV", "Perceptron"),
    *("PassiveAggressiveClassifier", "RidgeClassifier", "RidgeClassifierCV", "SGDClassifier"),
}
_GENERALISED = {"GammaRegressor", "PoissonRegressor", "TweedieRegressor"}
_LINEAR_FOR_TWO_CLASSES = {"SVC", "NuSVC"}


def regression_terms(model: Any) -> LinearTerms | None:
    """The linear terms of `predict`, if the model has any."""
    name = stock_name(model)
    if name in _GENERALISED:
        is_tweedie = name == "TweedieRegressor"
        has_log_link = not is_tweedie or model.link == "log" or (model.link == "auto" and model.power > 0)
        return _terms(model, EXP if has_log_link else IDENTITY)
    return _terms(model) if name in _REGRESSORS else linear_kernel_terms(model)


def anomaly_terms(model: Any) -> LinearTerms | None:
    """The linear terms of an outlier detector's `decision_function`."""
    if stock_name(model) == "SGDOneClassSVM" and hasattr(model, "coef_"):
        return LinearTerms(np.array(model.coef_, np.float64, ndmin=2), -np.ravel(model.offset_).astype(np.float64))
    return _terms(model) if stock_name(model) == "OneClassSVM" else None


def probability_terms(model: Any) -> LinearTerms | None:
    """The linear terms of `predict_proba`, with its link function."""
    name, is_binary = stock_name(model), len(model.classes_) == 2
    if name == "SGDClassifier" and model.loss == "log_loss":
        is_one_against_rest = True
    elif name in ("LogisticRegression", "LogisticRegressionCV"):
        chosen = getattr(model, "multi_class", "auto")  # Releases before 1.8 have this option.
        is_one_against_rest = chosen == "ovr" or (
            chosen != "multinomial" and (is_binary or model.solver == "liblinear")
        )
    elif name == "LinearDiscriminantAnalysis":
        is_one_against_rest = is_binary
    else:
        return None
    link = SOFTMAX if not is_one_against_rest else LOGISTIC if is_binary else Link("normalised logistic")
    terms = decision_terms(model)
    return terms and terms._replace(link=link)


def decision_terms(model: Any) -> LinearTerms | None:
    """The linear terms of `decision_function`, with a row for each class."""
    name, is_binary = stock_name(model), len(model.classes_) == 2
    is_linear = name in _CLASSIFIERS or (name in _LINEAR_FOR_TWO_CLASSES and is_binary)
    terms = _terms(model) if is_linear else None
    if terms is None or not is_binary:
        return terms
    return LinearTerms(np.vstack([-terms.coefficients, terms.coefficients]), np.r_[-terms.intercepts, terms.intercepts])


def _terms(model: Any, link: Link = IDENTITY) -> LinearTerms | None:
    given: Any = getattr(model, "coef_", None)  # A kernel other than the linear one has none.
    if given is None:
        return None
    coefficients = np.array(given.toarray() if is_sparse(given) else given, dtype=np.float64, ndmin=2)
    return LinearTerms(coefficients, np.zeros(len(coefficients)) + np.ravel(model.intercept_), link)

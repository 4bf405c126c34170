"""Which of scikit-learn's models are linear."""

from typing import Any

import numpy as np

from esvbench.adapters.output import LinearTerms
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
_LINEAR_FOR_TWO_CLASSES = {"SVC", "NuSVC"}


def regression_terms(model: Any) -> LinearTerms | None:
    """The linear terms of `predict`, if the model is linear."""
    return _terms(model) if stock_name(model) in _REGRESSORS else None


def decision_terms(model: Any) -> LinearTerms | None:
    """The linear terms of `decision_function`, with a row for each class."""
    name, is_binary = stock_name(model), len(model.classes_) == 2
    is_linear = name in _CLASSIFIERS or (name in _LINEAR_FOR_TWO_CLASSES and is_binary)
    terms = _terms(model) if is_linear else None
    if terms is None or not is_binary:
        return terms
    return LinearTerms(np.vstack([-terms.coefficients, terms.coefficients]), np.r_[-terms.intercepts, terms.intercepts])


def _terms(model: Any) -> LinearTerms | None:
    given: Any = getattr(model, "coef_", None)  # A kernel other than the linear one has none.
    if given is None:
        return None
    coefficients = np.array(given.toarray() if is_sparse(given) else given, dtype=np.float64, ndmin=2)
    return LinearTerms(coefficients, np.zeros(len(coefficients)) + np.ravel(model.intercept_))

"""Closed-form contributions for models that are linear by construction.

Only exact scikit-learn classes count: a subclass, or a model that merely looks linear, could be anything.
"""

from typing import Any

import numpy as np

from esvbench.errors import ModelError, describe
from esvbench.models.masked import Subject
from esvbench.models.predictor import Predictor

_LINEAR_REGRESSORS = {
    *("ARDRegression", "BayesianRidge", "ElasticNet", "ElasticNetCV", "HuberRegressor", "Lars", "LarsCV"),
    *("Lasso", "LassoCV", "LassoLars", "LassoLarsCV", "LassoLarsIC", "LinearRegression", "LinearSVR"),
    *("MultiTaskElasticNet", "MultiTaskLasso", "OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV"),
    *("QuantileRegressor", "Ridge", "RidgeCV", "SGDRegressor", "TheilSenRegressor"),
}
# Each output column of these depends on one input column, so the model stays a sum over the features.
_COLUMNWISE = {
    *("Binarizer", "KBinsDiscretizer", "MaxAbsScaler", "MinMaxScaler", "OneHotEncoder", "OrdinalEncoder"),
    *("PowerTransformer", "QuantileTransformer", "RobustScaler", "SelectKBest", "SimpleImputer"),
    *("SplineTransformer", "StandardScaler", "TargetEncoder", "VarianceThreshold"),
}
_CELLS_AT_ONCE = 1 << 22


def is_linear(predictor: Predictor) -> bool:
    *front, last = _steps(predictor.estimator)
    return _class_name(last) in _LINEAR_REGRESSORS and hasattr(last, "coef_") and all(map(_is_columnwise, front))


def _class_name(step: Any) -> str:
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else ""


def _steps(model: Any) -> list[Any]:
    if _class_name(model) == "Pipeline":
        return [inner for _, step in model.steps for inner in _steps(step)]
    return [model]


def _is_columnwise(step: Any) -> bool:
    name = _class_name(step)
    if name == "ColumnTransformer":
        return all(_is_columnwise(inner) for _, inner, _ in getattr(step, "transformers_", ()))
    if name == "Pipeline":
        return all(map(_is_columnwise, _steps(step)))
    if name == "FunctionTransformer":  # How a ColumnTransformer stores "passthrough".
        return step.func is None
    return step is None or isinstance(step, str) or name in _COLUMNWISE


class LinearForm:
    """A linear model's terms, summarised over the background once for any number of explained rows."""

    def __init__(self, subject: Subject) -> None:
        self._inputs = inputs = subject.inputs
        *front, last = _steps(subject.predictor.estimator)
        self._transformers = [step for step in front if not (step is None or isinstance(step, str))]
        self._coefficients = np.atleast_2d(np.asarray(self._dense(last.coef_), dtype=np.float64))
        terms = self._coefficients.shape[1]
        self._step = max(1, _CELLS_AT_ONCE // terms)

        # Terms are measured from row 0, so a constant column sums to exactly 0.
        self._origin = self._terms(np.zeros(1, np.intp))[0]
        self._mean = np.zeros(terms)
        witnesses = np.zeros(terms, np.intp)  # For each term, a row in which it differs from row 0.
        everything = np.arange(inputs.background_size + len(inputs.row_labels))
        for start in range(0, everything.size, self._step):
            rows = everything[start : start + self._step]
            shifted = self._terms(rows) - self._origin
            self._mean += shifted[rows < inputs.background_size].sum(axis=0) / inputs.background_size
            witnesses = np.maximum(witnesses, ((shifted != 0) * rows[:, None]).max(axis=0))
        self._owners = self._find_owners(witnesses) if self._transformers else inputs.owners

    def contributions(self, row: int, output: int) -> np.ndarray:
        terms = self._coefficients[output] * (self._terms(np.array([row]))[0] - self._origin - self._mean)
        return np.bincount(self._owners, terms, len(self._inputs.players))

    def _find_owners(self, witnesses: np.ndarray) -> np.ndarray:
        """Each term's player, one bit at a time: a term moves only when its own player is switched."""
        players = np.arange(len(self._inputs.players))
        owners = np.zeros(witnesses.size, np.intp)
        rows, row_of_term = np.unique(witnesses, return_inverse=True)
        for bit in range(int(players[-1]).bit_length()):
            for start in range(0, rows.size, self._step):
                mixed = self._terms(rows[start : start + self._step], from_origin=players >> bit & 1 == 0)
                terms = np.flatnonzero((start <= row_of_term) & (row_of_term < start + self._step))
                owners[terms] |= (mixed[row_of_term[terms] - start, terms] != self._origin[terms]) << bit
        return owners

    def _terms(self, rows: np.ndarray, from_origin: np.ndarray | bool = False) -> np.ndarray:
        batch = self._inputs.mix(0, rows, np.broadcast_to(from_origin, (rows.size, len(self._inputs.players))))
        try:
            for transformer in self._transformers:
                batch = transformer.transform(batch)
            terms = np.asarray(self._dense(batch), dtype=np.float64)
        except Exception as error:
            raise ModelError(f"The model failed on the data ({describe(error)}).") from error
        if not np.isfinite(terms).all():
            raise ModelError("The data has missing or infinite values, which this linear model cannot take.")
        return terms

    @staticmethod
    def _dense(matrix: Any) -> Any:
        return matrix.toarray() if hasattr(matrix, "toarray") else matrix

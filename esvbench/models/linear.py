"""Closed-form contributions for models that are linear by construction.

Only exact scikit-learn classes count: a subclass, or a model that merely looks linear, could be anything.
"""

from typing import Any

import numpy as np

from esvbench.errors import ModelError, describe
from esvbench.models.masked import Subject
from esvbench.models.predictor import Predictor
from esvbench.models.structure import is_passthrough, leaves, pipeline_steps, stock_name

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
_FEWEST_ROWS = 1024  # A transformer has a high cost per call.
_CELLS_AT_ONCE = 1 << 17


def is_linear(predictor: Predictor) -> bool:
    *front, last = pipeline_steps(predictor.estimator)
    parts = [part for step in front for part in leaves(step)]
    fitted = stock_name(last) in _LINEAR_REGRESSORS and hasattr(last, "coef_")
    return fitted and all(is_passthrough(part) or stock_name(part) in _COLUMNWISE for part in parts)


class LinearForm:
    """A linear model's terms, summarised over the background once, and kept for each explained row."""

    def __init__(self, subject: Subject) -> None:
        self._inputs = inputs = subject.inputs
        *front, last = pipeline_steps(subject.predictor.estimator)
        self._transformers = [step for step in front if not is_passthrough(step)]
        self._coefficients = np.atleast_2d(np.asarray(_dense(last.coef_), dtype=np.float64))
        terms = self._coefficients.shape[1]
        self._step = max(_FEWEST_ROWS if self._transformers else 1, _CELLS_AT_ONCE // terms)

        # Terms are measured from row 0, so a constant column sums to exactly 0.
        self._origin = self._terms(inputs.whole_rows(slice(1)))[0]
        self._at_origin = (self._coefficients * self._origin).sum(axis=1) + last.intercept_
        self._mean, explained = np.zeros(terms), []
        witnesses = np.zeros(terms, np.intp)  # For each term, a row in which it differs from row 0.
        for start in range(0, inputs.background_size + len(inputs.row_labels), self._step):
            shifted = self._terms(inputs.whole_rows(slice(start, start + self._step)))
            shifted -= self._origin
            background, rows = np.split(shifted, [max(0, inputs.background_size - start)])
            self._mean += background.sum(axis=0) / inputs.background_size
            explained.append(rows.copy())
            if self._transformers:
                witnesses = np.where(shifted.any(axis=0), start + (shifted != 0).argmax(axis=0), witnesses)
        self._explained = np.concatenate(explained)
        if not (np.isfinite(self._mean).all() and np.isfinite(self._explained).all()):
            raise ModelError("The data has missing or infinite values, which this linear model cannot take.")
        self._owners = self._find_owners(witnesses) if self._transformers else inputs.owners

    def scores(self, number: int) -> np.ndarray:
        """The model's outputs for an explained row."""
        return self._at_origin + (self._coefficients * self._explained[number]).sum(axis=1)

    def contributions(self, number: int, output: int) -> np.ndarray:
        terms = self._coefficients[output] * (self._explained[number] - self._mean)
        return np.bincount(self._owners, terms, len(self._inputs.players))

    def _find_owners(self, witnesses: np.ndarray) -> np.ndarray:
        """Each term's player, one bit at a time: a term moves only when its own player is switched."""
        players = np.arange(len(self._inputs.players))
        owners = np.zeros(witnesses.size, np.intp)
        rows, row_of_term = np.unique(witnesses, return_inverse=True)
        for bit in range(int(players[-1]).bit_length()):
            for start in range(0, rows.size, self._step):
                chosen = rows[start : start + self._step]
                mixed = self._terms(self._inputs.mix(0, chosen, np.tile(players >> bit & 1 == 0, (chosen.size, 1))))
                terms = np.flatnonzero((start <= row_of_term) & (row_of_term < start + self._step))
                owners[terms] |= (mixed[row_of_term[terms] - start, terms] != self._origin[terms]) << bit
        return owners

    def _terms(self, batch: Any) -> np.ndarray:
        try:
            for transformer in self._transformers:
                batch = transformer.transform(batch)
            return np.require(_dense(batch), np.float64, ["W", "E"])
        except Exception as error:
            raise ModelError(f"The model failed on the data ({describe(error)}).") from error


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix

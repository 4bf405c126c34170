"""A logistic curve of a weighted sum of the players, which is what a vote or a sure classifier looks like."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from esvbench.solvers.estimates.paired.pieces import Products
from esvbench.solvers.estimates.paired.sample import PairSample
from esvbench.system.threads import one_blas_thread

_END, _SHARE_AT_ENDS = 0.05, 0.4  # A curve is tried if that share of the values is this near an end of their range.
_CAUTION = 1.5  # Uncertainty reaches this much further than the curve's slope.
_FREEDOM = 300  # The inverse of the penalty on the weights.
_SHARED_FREEDOM = 3.0  # A weight that all players share is penalised less.
_STEEPEST = 400.0  # The most for the weights' sizes together, which bounds the series below.
_TAIL, _HIGHEST_FREQUENCY = 30.0, 9.5  # The curve and its spectrum are under 1e-12 past these.


class LogisticCurve(NamedTuple):
    weights: np.ndarray  # Of the players' signs.
    offset: float

    def part(self, coalitions: np.ndarray, parity: int) -> np.ndarray:
        sums = (2.0 * coalitions - 1) @ self.weights
        return (expit(self.offset + sums) + parity * expit(self.offset - sums)) / 2

    def uncertainty(self, coalitions: np.ndarray) -> np.ndarray:
        """Measures how near either side of each pair is to the curve's steep stretch."""
        sums = 2 * np.einsum("cp,p->c", coalitions, self.weights) - self.weights.sum()
        sides = expit(np.array([self.offset + sums, self.offset - sums]) / _CAUTION)
        return np.sqrt((sides * (1 - sides)).sum(axis=0)) + 1e-9

    def as_products(self, scale: float) -> Products:
        """Takes the Fourier series of a curve that falls again beyond the largest sum. A wave of a sum is a product."""
        reach = np.abs(self.weights).sum() + abs(self.offset) + _TAIL
        count = 2 * int(_HIGHEST_FREQUENCY * reach / np.pi) + 1
        sums = 2 * reach * np.arange(count) / count - reach
        curve = expit(sums) - expit(sums - reach) + expit(-sums - reach)
        frequencies = np.pi / reach * np.arange(1, count // 2 + 1)
        series = 2 * np.fft.rfft(curve)[1:] / count * np.exp(1j * frequencies * (self.offset + reach))
        turns = np.exp(1j * self.weights[:, None] * frequencies)
        return Products(scale * series, np.array([turns.conj(), turns]), np.inf)


def is_saturated(sample: PairSample) -> bool:
    """A sample is saturated if many of its values are close to the highest or the lowest."""
    values = sample.values[..., 0]
    low, high = values.min(), values.max()
    nearest_end = np.minimum(values - low, high - values)
    return bool(np.mean(nearest_end < _END * (high - low)) > _SHARE_AT_ENDS)


@one_blas_thread()
def fit_curve(sample: PairSample) -> LogisticCurve:
    """Fits the first output, which must not be constant, by logistic regression."""
    from sklearn.linear_model import LogisticRegression

    coalitions, values = sample.coalitions, sample.values[..., 0]
    low, high = values.min(), values.max()
    levels = (values.ravel() - low) / (high - low)
    signs = 2.0 * np.vstack([coalitions, ~coalitions]) - 1
    design = np.column_stack([signs, _SHARED_FREEDOM * signs.sum(axis=1)])
    shares = np.r_[levels, 1 - levels]  # Each coalition is a row of either class, with these weights.
    rows = np.flatnonzero(shares)
    curve = LogisticRegression(C=_FREEDOM, solver="newton-cholesky", max_iter=20, tol=1e-5)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An unfinished fit is only a weaker one.
        curve.fit(design[rows % len(design)], rows < len(design), sample_weight=shares[rows])
    weights = curve.coef_[0, :-1] + _SHARED_FREEDOM * curve.coef_[0, -1]
    shrinkage = _STEEPEST / max(_STEEPEST, np.abs(weights).sum())
    return LogisticCurve(shrinkage * weights, shrinkage * float(curve.intercept_[0]))

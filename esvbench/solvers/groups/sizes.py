"""Mean absolute values over rows, with errors that allow for estimates' noise."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import erfc

from esvbench.solvers.groups.base import Measured

# Noise makes an absolute value too large. Judged from the noisy value itself, that bias looks smaller than it is:
# by this factor at worst, which is for a true value of 0.
_WORST_BIAS = 1 / (np.sqrt(2) - 1)


@dataclass(frozen=True)
class SizeSums:
    """Sums over rows for some quantities. Those of different rows add up."""

    rows: int
    values: np.ndarray
    sizes: np.ndarray
    squares: np.ndarray
    variances: np.ndarray
    biases: np.ndarray

    @classmethod
    def of(cls, measured: Measured) -> Self:
        """Takes rows x quantities."""
        values, errors = measured
        sizes = np.abs(values)
        variances = biases = np.zeros(values.shape[1])
        if is_noisy(errors):
            variances = np.einsum("rq,rq->q", errors, errors)
            scores = np.minimum(sizes, 40 * errors) / np.where(errors > 0, errors, 1)
            shares = np.sqrt(2 / np.pi) * np.exp(-(scores**2) / 2) - scores * erfc(scores / np.sqrt(2))
            biases = np.einsum("rq,rq->q", errors, shares)
        squares = np.einsum("rq,rq->q", values, values)
        return cls(len(values), values.sum(axis=0), sizes.sum(axis=0), squares, variances, biases)

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    @property
    def means(self) -> np.ndarray:
        return self.values / max(1, self.rows)

    @property
    def signed_means(self) -> Measured:
        return Measured(self.means, np.sqrt(self.variances) / max(1, self.rows))

    @property
    def mean_sizes(self) -> Measured:
        """The mean absolute values. 1.96 errors cover the bias too, which more rows do not shrink."""
        errors = np.sqrt(self.variances) + _WORST_BIAS * self.biases / 1.96
        return Measured(self.sizes / max(1, self.rows), errors / max(1, self.rows))

    def mean_sizes_among(self, total_rows: int) -> Measured:
        """The mean absolute values of that many rows, of which these are a sample."""
        values, errors = self.mean_sizes
        if self.rows == total_rows:
            return Measured(values, errors)
        spread = np.maximum(self.squares / self.rows - values**2, 0) / max(1, self.rows - 1)
        return Measured(values, np.hypot(errors, np.sqrt(spread * (1 - self.rows / total_rows))))


def is_noisy(errors: np.ndarray) -> bool:
    """Whether any error is above 0. For the broadcast zeros of exact answers, this takes no time."""
    return bool(errors.size and (errors.any() if any(errors.strides) else errors.flat[0]))

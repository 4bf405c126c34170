"""A Gaussian process that has seen a block of pairs, and predicts the others from those."""

import numpy as np
from scipy.linalg import blas, lapack

from esvbench.solvers.estimates.paired.covariance import Covariance, Sides, cholesky_with_noise


class GaussianProcess:
    """Least squares on columns that it has whitened fits the terms and the process together.

    Attributes:
        centres: The pairs of the block.
        variances: The expected squared error when each pair is predicted from all the block's others.
        step_deviations: The expected size of the error when it is predicted from the block's earlier pairs.
    """

    def __init__(self, covariance: Covariance, coalitions: np.ndarray, block: int) -> None:
        self.covariance = covariance
        self.centres, later = Sides.of(coalitions[:block]), Sides.of(coalitions[block:])
        self.block = self.centres.sizes.size
        self.noise = covariance.noise(self.centres.sizes)
        root = cholesky_with_noise(covariance.between(self.centres, self.centres), self.noise)
        step_deviations = root.diagonal().copy()
        self._inverse_root = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        self._across = covariance.between(later, self.centres)
        variances = 1 / np.einsum("ij,ij->j", self._inverse_root, self._inverse_root)
        # A pair beyond the block takes about the mean variance of the centres of its size.
        sums = np.bincount(self.centres.sizes, variances, minlength=coalitions.shape[1])
        counts = np.bincount(self.centres.sizes, minlength=coalitions.shape[1])
        by_size = (sums + variances.mean()) / (counts + 1)
        self.variances = np.r_[variances, by_size[later.sizes]]
        self.step_deviations = np.r_[step_deviations, np.sqrt(by_size[later.sizes])]

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        """Returns each entry's error when it is predicted from the block's earlier entries, over its expected size."""
        first, later = np.split(columns, [self.block])
        first = self._solve_root(first)
        if not len(later):
            return first
        later = later - self._across @ self._solve_root(first, transposed=True)
        return np.vstack([first, later / self.step_deviations[self.block :, None]])

    def pulls(self, whitened: np.ndarray) -> np.ndarray:
        """Applies the transpose of `whiten`, so that `pulls(w) @ column` equals `w @ whiten(column)`."""
        first, later = np.split(whitened, [self.block])
        later = later / self.step_deviations[self.block :]
        return np.r_[self.coefficients(first - self._inverse_root @ (later @ self._across)), later]

    def coefficients(self, whitened: np.ndarray) -> np.ndarray:
        """Returns the coefficients of the centres in the prediction of a column."""
        return whitened[: self.block] @ self._inverse_root

    def _solve_root(self, columns: np.ndarray, transposed: bool = False) -> np.ndarray:
        return blas.dtrmm(1.0, self._inverse_root, columns.T, side=1, lower=True, trans_a=not transposed).T

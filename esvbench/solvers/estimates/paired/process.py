"""A Gaussian process that has seen a block of splits, and predicts the others from those."""

import numpy as np
from scipy.linalg import blas, lapack

from esvbench.solvers.estimates.paired.covariance import Covariance, Sides, cholesky_with_noise


class Process:
    """*Whitening* a column gives each entry's error when it is predicted from the block's earlier entries, over the
    expected size of that error. Least squares on whitened columns thus fits terms and process together.

    Attributes:
        variances: Those expected when each split is predicted from all the block's others.
    """

    def __init__(self, covariance: Covariance, coalitions: np.ndarray, block: int) -> None:
        self.covariance, self.centres, later = covariance, Sides.of(coalitions[:block]), Sides.of(coalitions[block:])
        self.noise = covariance.noise(self.centres.sizes)
        root = cholesky_with_noise(covariance.between(self.centres, self.centres), self.noise)
        step_deviations = root.diagonal().copy()
        self._inverse_root = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        self.block, self._across = len(root), covariance.between(later, self.centres)
        own = 1 / np.einsum("ij,ij->j", self._inverse_root, self._inverse_root)
        sums, counts = (np.bincount(self.centres.sizes, weights, coalitions.shape[1]) for weights in (own, None))
        by_size = (sums + own.mean()) / (counts + 1)
        self.variances = np.r_[own, by_size[later.sizes]]
        self.step_deviations = np.r_[step_deviations, np.sqrt(by_size[later.sizes])]

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        first, later = np.split(columns, [self.block])
        first = self._solve_root(first)
        if not len(later):
            return first
        later = later - self._across @ self._solve_root(first, transposed=True)
        return np.vstack([first, later / self.step_deviations[self.block :, None]])

    def pulls(self, white: np.ndarray) -> np.ndarray:
        """The column whose product with any other is that of `white` with the other's whitened form."""
        first, later = np.split(white, [self.block])
        later = later / self.step_deviations[self.block :]
        return np.r_[self.coefficients(first - self._inverse_root @ (later @ self._across)), later]

    def coefficients(self, white: np.ndarray) -> np.ndarray:
        """Those of the centres in the prediction of a column."""
        return white[: self.block] @ self._inverse_root

    def _solve_root(self, columns: np.ndarray, transposed: bool = False) -> np.ndarray:
        return blas.dtrmm(1.0, self._inverse_root, columns.T, side=1, lower=True, trans_a=not transposed).T

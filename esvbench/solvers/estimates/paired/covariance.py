"""The covariance of a Gaussian process on one part of a game, and its tuning by marginal likelihood.

Write the smaller side of a split as signs s, +1 for a present player. The covariance of splits s and t adds up:

- sinh (for the even part, cosh) of the sum of a_i s_i t_i: interactions of every order, among the players
  whose *relevance* a_i is high.
- s . t, times a table over the two sizes: additive effects, which may change with the size.
- Another such table: the effect of size alone.
- Noise, which depends on the size.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from esvbench.solvers.estimates.paired.pieces import BySize, Piece, Products
from esvbench.solvers.estimates.paired.sample import ODD
from esvbench.system.jit import kernel

_STEPS = 20
_SIZE_WIDTH = 0.5  # Sizes are alike within this, on the scale log(1 + size).
_TOTAL_RELEVANCE = 1.5  # To start with.
_RELEVANCE_SPREAD = 1.5  # Of the prior on its logarithms.
_LEAST_NOISE = 1e-8
_CELLS_AT_ONCE = 1 << 16
_FIRST_WEIGHTS = np.array([0.5, 0.5, 0.05, 0.05, 0.1, 0.01, 0.02, 0.02, 0.005])
_INTERACTIONS, _SLOPES, _LEVELS, _NOISE = 0, slice(1, 4), slice(4, 6), slice(6, 9)  # Places among the weights.
_LOG_WEIGHT_BOUNDS, _LOG_RELEVANCE_BOUNDS = (-18, 8), (-12, 1)


class Sides(NamedTuple):
    signs: np.ndarray  # splits x players
    sizes: np.ndarray

    @classmethod
    def of(cls, coalitions: np.ndarray) -> "Sides":
        return cls(2.0 * coalitions - 1, coalitions.sum(axis=1))


class _Shapes(NamedTuple):
    """Tables over sizes, one for each weight."""

    slopes: np.ndarray
    levels: np.ndarray
    noise: np.ndarray


@cache
def _shapes(players: int, parity: int) -> _Shapes:
    sizes = np.arange(players // 2 + 1)
    scale, lean, smallness = np.log1p(sizes), 1 - 2 * sizes / players, 1 / (1 + sizes)
    near, anywhere = np.exp(-0.5 * ((scale[:, None] - scale) / _SIZE_WIDTH) ** 2), np.ones((sizes.size,) * 2)
    uneven = 1.0 * (lean > 0)  # Where both sides have one size, a slope is odd and a level is even.
    slope, level = (np.ones(sizes.size), lean) if parity == ODD else (lean, np.ones(sizes.size))
    small_slope, own_level = smallness * np.maximum(slope, uneven), np.diag(smallness * np.maximum(level, uneven))
    return _Shapes(
        np.array([table * np.outer(own, own) for table, own in ((anywhere, slope), (near, slope), (near, small_slope))])
        / players,
        np.array([near * np.outer(level, level), own_level**2]),
        np.array([np.ones(sizes.size), smallness**2, (1 - lean) ** 4]),
    )


class Covariance(NamedTuple):
    parity: int
    weights: np.ndarray
    relevances: np.ndarray

    def between(self, first: Sides, second: Sides) -> np.ndarray:
        """Without the noise."""
        matrix, step = np.empty((first.sizes.size, second.sizes.size)), max(32, _CELLS_AT_ONCE // second.sizes.size)
        for start in range(0, len(matrix), step):
            own = Sides(first.signs[start : start + step], first.sizes[start : start + step])
            closeness, overlaps = self._closeness(own, second), own.signs @ second.signs.T
            matrix[start : start + step] = self._from_parts(closeness, overlaps, own.sizes, second.sizes)
        return matrix

    def noise(self, sizes: np.ndarray) -> np.ndarray:
        return (self.weights[_NOISE] @ self._shapes.noise + _LEAST_NOISE * (1 + self.weights.sum()))[sizes]

    def as_pieces(self, centres: Sides, coefficients: np.ndarray) -> list[Piece]:
        """Games with the same part as `between(..., centres) @ coefficients`."""
        players, (slope_table, level_table) = self.relevances.size, self._tables()
        by_size = np.eye(len(slope_table))[centres.sizes].T * coefficients
        doubled = np.where(2 * np.arange(len(slope_table)) < players, 2, 1)  # The larger sides are left at 0.
        sized = BySize(np.zeros(players + 1), np.zeros((players + 1, players)))
        sized.levels[: doubled.size] = doubled * (level_table @ by_size.sum(axis=1))
        sized.slopes[: doubled.size] = doubled[:, None] * (slope_table @ (by_size @ centres.signs))
        differs = np.array([centres.signs.T > 0, centres.signs.T < 0])
        factors = np.where(differs, np.exp(-2 * self.relevances)[:, None], 1.0)
        degree = 16 + 2 * np.tanh(self.relevances).sum()  # Higher orders are lost in rounding.
        return [sized, Products(self.weights[_INTERACTIONS] * coefficients, np.ascontiguousarray(factors), degree)]

    @property
    def _shapes(self) -> _Shapes:
        return _shapes(self.relevances.size, self.parity)

    @property
    def _opposite(self) -> float:
        """Over the closeness of s and t, this is that of s and -t, with the part's sign."""
        return self.parity * np.exp(-2 * self.relevances.sum())

    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        return self._shapes.slopes.T @ self.weights[_SLOPES], self._shapes.levels.T @ self.weights[_LEVELS]

    def _closeness(self, first: Sides, second: Sides) -> np.ndarray:
        exponents = (first.signs * self.relevances) @ second.signs.T
        exponents -= self.relevances.sum()
        return np.exp(exponents, out=exponents)

    def _from_parts(self, closeness: np.ndarray, overlaps: np.ndarray, *sizes: np.ndarray) -> np.ndarray:
        return _combined(closeness, self._opposite, self.weights[_INTERACTIONS] / 2, overlaps, *self._tables(), *sizes)


def tuned_covariance(sides: Sides, values: np.ndarray, parity: int, relevances: np.ndarray) -> Covariance:
    """For values whose spread is about 1. The relevances to start from may have any scale."""
    overlaps, members = sides.signs @ sides.signs.T, np.eye(sides.signs.shape[1] // 2 + 1)[sides.sizes]

    def at(logarithms: np.ndarray) -> Covariance:
        return Covariance(parity, *np.split(np.exp(logarithms), [_FIRST_WEIGHTS.size]))

    def loss_and_gradient(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        own = at(logarithms)
        closeness = own._closeness(sides, sides)
        root = cholesky_with_noise(
            own._from_parts(closeness, overlaps, sides.sizes, sides.sizes), own.noise(sides.sizes)
        )
        loss = np.log(root.diagonal()).sum()
        inverse_root = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        white = inverse_root @ values
        coefficients = white @ inverse_root
        pulls = inverse_root.T @ inverse_root  # Twice the loss's derivative by each entry, after the next line.
        pulls -= coefficients[:, None] * coefficients

        whole, across = _interaction_pulls(pulls, closeness, own._opposite)
        by_player = np.einsum("sp,sp->p", across @ sides.signs, sides.signs) - whole
        by_weight = np.r_[
            whole,
            np.tensordot(own._shapes.slopes, members.T @ (pulls * overlaps) @ members),
            np.tensordot(own._shapes.levels, members.T @ pulls @ members),
            own._shapes.noise @ (pulls.diagonal() @ members),
        ]
        gradient = np.r_[own.weights * by_weight, own.weights[_INTERACTIONS] * own.relevances * by_player] / 2
        unusual = (np.log(own.relevances) - np.log(own.relevances).mean()) / _RELEVANCE_SPREAD
        gradient[_FIRST_WEIGHTS.size :] += unusual / _RELEVANCE_SPREAD
        return loss + (white @ white + unusual @ unusual) / 2, gradient

    start = np.log(np.r_[_FIRST_WEIGHTS, _TOTAL_RELEVANCE * relevances / relevances.sum()])
    bounds = [_LOG_WEIGHT_BOUNDS] * _FIRST_WEIGHTS.size + [_LOG_RELEVANCE_BOUNDS] * relevances.size
    return at(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": _STEPS}).x
    )


def cholesky_with_noise(matrix: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The lower factor, in the matrix's memory."""
    matrix.flat[:: len(matrix) + 1] += noise
    return lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]


@kernel
def _combined(
    closeness: np.ndarray,
    opposite: float,
    weight: float,
    overlaps: np.ndarray,
    slopes: np.ndarray,
    levels: np.ndarray,
    row_sizes: np.ndarray,
    column_sizes: np.ndarray,
) -> np.ndarray:
    slopes, levels = np.ascontiguousarray(slopes[:, column_sizes]), np.ascontiguousarray(levels[:, column_sizes])
    matrix = np.empty_like(closeness)
    for row, size in enumerate(row_sizes):
        for column in range(column_sizes.size):
            interactions = weight * (closeness[row, column] + opposite / closeness[row, column])
            matrix[row, column] = interactions + slopes[size, column] * overlaps[row, column] + levels[size, column]
    return matrix


def _interaction_pulls(pulls: np.ndarray, closeness: np.ndarray, opposite: float) -> tuple[float, np.ndarray]:
    """On the weight of the interactions, and on each entry's exponent."""
    near, far = pulls * closeness / 2, pulls / closeness * (opposite / 2)
    return near.sum() + far.sum(), near - far

"""The covariance of a Gaussian process on one part of a game, and its tuning by marginal likelihood.

Write the smaller side of a pair as signs s, +1 for a present player. The covariance of pairs s and t is the sum of:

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
_INTERACTIONS, _SLOPES, _LEVELS, _NOISE = 0, slice(1, 4), slice(4, 6), slice(6, 9)  # Indices among the weights.
_LOG_WEIGHT_BOUNDS, _LOG_RELEVANCE_BOUNDS = (-18, 8), (-12, 1)


class Sides(NamedTuple):
    """The smaller sides of some pairs."""

    signs: np.ndarray  # pairs x players
    sizes: np.ndarray

    @classmethod
    def of(cls, coalitions: np.ndarray) -> Sides:
        return cls(2.0 * coalitions - 1, coalitions.sum(axis=1))


class _Shapes(NamedTuple):
    """Each field has a table over the sizes for each of its weights."""

    slopes: np.ndarray
    levels: np.ndarray
    noise: np.ndarray


@cache
def _shapes(players: int, parity: int) -> _Shapes:
    sizes = np.arange(players // 2 + 1)
    scale = np.log1p(sizes)
    lean = 1 - 2 * sizes / players  # It is 1 for the empty side, and 0 where both sides have one size.
    smallness = 1 / (1 + sizes)
    near = np.exp(-0.5 * ((scale[:, None] - scale) / _SIZE_WIDTH) ** 2)
    flat = np.ones(sizes.size)
    slope, level = (flat, lean) if parity == ODD else (lean, flat)
    uneven = 1.0 * (lean > 0)  # Where both sides have one size, a slope is odd and a level is even.
    small_slope, small_level = smallness * np.maximum(slope, uneven), smallness * np.maximum(level, uneven)
    slopes = [np.outer(slope, slope), near * np.outer(slope, slope), near * np.outer(small_slope, small_slope)]
    return _Shapes(
        slopes=np.array(slopes) / players,
        levels=np.array([near * np.outer(level, level), np.diag(small_level) ** 2]),
        noise=np.array([flat, smallness**2, (1 - lean) ** 4]),
    )


class Covariance(NamedTuple):
    parity: int
    weights: np.ndarray
    relevances: np.ndarray

    def between(self, first: Sides, second: Sides) -> np.ndarray:
        """Returns the covariance matrix without the noise."""
        matrix = np.empty((first.sizes.size, second.sizes.size))
        step = max(32, _CELLS_AT_ONCE // second.sizes.size)
        for start in range(0, len(matrix), step):
            rows = slice(start, start + step)
            chunk = Sides(first.signs[rows], first.sizes[rows])
            overlaps = chunk.signs @ second.signs.T
            matrix[rows] = self._matrix(self._closeness(chunk, second), overlaps, chunk.sizes, second.sizes)
        return matrix

    def noise(self, sizes: np.ndarray) -> np.ndarray:
        return (self.weights[_NOISE] @ self._shapes.noise + _LEAST_NOISE * (1 + self.weights.sum()))[sizes]

    def as_pieces(self, centres: Sides, coefficients: np.ndarray) -> list[Piece]:
        """Returns games whose sum has the same part as `between(..., centres) @ coefficients`."""
        players = self.relevances.size
        slope_table, level_table = self._size_tables()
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
        """This, divided by the closeness of s and t, is the closeness of s and -t with the part's sign."""
        return self.parity * np.exp(-2 * self.relevances.sum())

    def _size_tables(self) -> tuple[np.ndarray, np.ndarray]:
        return self._shapes.slopes.T @ self.weights[_SLOPES], self._shapes.levels.T @ self.weights[_LEVELS]

    def _closeness(self, first: Sides, second: Sides) -> np.ndarray:
        exponents = (first.signs * self.relevances) @ second.signs.T
        exponents -= self.relevances.sum()
        return np.exp(exponents, out=exponents)

    def _matrix(
        self, closeness: np.ndarray, overlaps: np.ndarray, row_sizes: np.ndarray, column_sizes: np.ndarray
    ) -> np.ndarray:
        slopes, levels = self._size_tables()
        weight = self.weights[_INTERACTIONS] / 2
        return _combined(closeness, self._opposite, weight, overlaps, slopes, levels, row_sizes, column_sizes)


def tuned_covariance(sides: Sides, values: np.ndarray, parity: int, relevances: np.ndarray) -> Covariance:
    """Maximises the marginal likelihood of values whose spread is about 1. The first relevances may have any scale."""
    overlaps = sides.signs @ sides.signs.T
    has_size = np.eye(sides.signs.shape[1] // 2 + 1)[sides.sizes]  # pairs x sizes

    def covariance_at(logarithms: np.ndarray) -> Covariance:
        settings = np.exp(logarithms)
        return Covariance(parity, weights=settings[: _FIRST_WEIGHTS.size], relevances=settings[_FIRST_WEIGHTS.size :])

    def loss_and_gradient(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        trial = covariance_at(logarithms)
        closeness = trial._closeness(sides, sides)
        matrix = trial._matrix(closeness, overlaps, sides.sizes, sides.sizes)
        root = cholesky_with_noise(matrix, trial.noise(sides.sizes))
        loss = np.log(root.diagonal()).sum()
        inverse_root = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        whitened = inverse_root @ values
        coefficients = whitened @ inverse_root
        by_entry = inverse_root.T @ inverse_root  # Each `by_` array is twice the loss's derivative by something.
        by_entry -= coefficients[:, None] * coefficients

        near, far = by_entry * closeness / 2, by_entry / closeness * (trial._opposite / 2)
        by_interactions = near.sum() + far.sum()
        by_player = np.einsum("sp,sp->p", (near - far) @ sides.signs, sides.signs) - by_interactions
        by_weight = np.r_[
            by_interactions,
            np.tensordot(trial._shapes.slopes, has_size.T @ (by_entry * overlaps) @ has_size),
            np.tensordot(trial._shapes.levels, has_size.T @ by_entry @ has_size),
            trial._shapes.noise @ (by_entry.diagonal() @ has_size),
        ]
        gradient = np.r_[trial.weights * by_weight, trial.weights[_INTERACTIONS] * trial.relevances * by_player] / 2
        prior_scores = (np.log(trial.relevances) - np.log(trial.relevances).mean()) / _RELEVANCE_SPREAD
        gradient[_FIRST_WEIGHTS.size :] += prior_scores / _RELEVANCE_SPREAD
        return loss + (whitened @ whitened + prior_scores @ prior_scores) / 2, gradient

    start = np.log(np.r_[_FIRST_WEIGHTS, _TOTAL_RELEVANCE * relevances / relevances.sum()])
    bounds = [_LOG_WEIGHT_BOUNDS] * _FIRST_WEIGHTS.size + [_LOG_RELEVANCE_BOUNDS] * relevances.size
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": _STEPS})
    return covariance_at(best.x)


def cholesky_with_noise(matrix: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Adds the noise to the diagonal, and returns the lower Cholesky factor in the matrix's memory."""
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

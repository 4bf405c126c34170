"""A sample of pairs with their values, and the plain fits that show where the game varies."""

from typing import NamedTuple

import numpy as np

ODD, EVEN = -1, 1
_PAIRS_PER_SLOPE = 2.5
_LEAST_JUMP = 0.03  # Of the range of the values.
_ROUNDING = 1e-9
_MOST_FITTED = 20_000


class _PlainFit(NamedTuple):
    """A plain fit to the odd part."""

    residuals: np.ndarray  # pairs x outputs
    freedom: np.ndarray  # The degrees of freedom of each size.


class PairSample(NamedTuple):
    coalitions: np.ndarray  # pairs x players: the smaller sides. The empty one is first, and the rest are shuffled.
    values: np.ndarray  # [side, pair, output], with the smaller side first.
    probabilities: np.ndarray  # The inclusion probability of each pair.

    @property
    def pairs(self) -> int:
        return len(self.coalitions)

    @property
    def empty_value(self) -> float:
        return self.values[0, 0, 0]

    @property
    def sizes(self) -> np.ndarray:
        return self.coalitions.sum(axis=1)

    @property
    def unsampled_weights(self) -> np.ndarray:
        """Each pair stands for this many pairs that were not drawn."""
        return 1 / self.probabilities - 1

    def of_output(self, output: int) -> PairSample:
        return self._replace(values=self.values[..., [output]])

    def take(self, pairs: slice | np.ndarray) -> PairSample:
        return PairSample(self.coalitions[pairs], self.values[:, pairs], self.probabilities[pairs])

    def part(self, parity: int) -> np.ndarray:
        """Returns the odd or even part of the first output. Group values need the odd, and interactions the even."""
        smaller, larger = self.values[..., 0]
        return (smaller + parity * larger) / 2

    def deviations_by_size(self) -> np.ndarray:
        """Returns how much the odd part varies within each size, in an arbitrary unit."""
        variances = [
            _smoothed(np.bincount(self.sizes, (fit.residuals**2).sum(axis=1), fit.freedom.size), fit.freedom)
            for fit in self._plain_fits()
        ]
        return np.sqrt(np.min(variances, axis=0))

    def largest_jump(self) -> float:
        """An event that was never met is taken to be as large as the largest residual of a plain fit."""
        first = self.take(slice(_MOST_FITTED))
        jump = np.abs(first._plain_fits()[-1].residuals[first.probabilities < 1]).max(initial=0)
        return float((jump + _LEAST_JUMP if jump > _ROUNDING else 1) * np.ptp(self.values) / 2)

    def _plain_fits(self) -> list[_PlainFit]:
        """Fits a mean for each size and, if there are pairs enough, a slope for each player too."""
        players, sizes = self.coalitions.shape[1], self.sizes
        odd = (self.values[0] - self.values[1]) / (np.ptp(self.values) or 1)
        counts = np.bincount(sizes, minlength=players // 2 + 1)
        sums = np.column_stack([np.bincount(sizes, of_output) for of_output in odd.T])
        means = _PlainFit(odd - sums[sizes] / counts[sizes, None], np.maximum(counts - 1, 0))
        if self.pairs <= _PAIRS_PER_SLOPE * players:
            return [means]
        centred = self.coalitions - sizes[:, None] / players
        slopes = np.linalg.solve(centred.T @ centred + np.eye(players) / 4, centred.T @ means.residuals)
        return [means, _PlainFit(means.residuals - centred @ slopes, means.freedom * (1 - players / self.pairs))]


def _smoothed(squares: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Returns a variance for each size, which leans on its neighbours and a little on the median size."""
    sizes = np.arange(squares.size)
    nearness = np.exp(-0.5 * ((sizes[:, None] - sizes) / (0.5 + sizes.size / 20)) ** 2)
    squares, freedom = nearness @ squares, nearness @ freedom + _ROUNDING
    return (squares + 1.5 * np.median(squares / freedom)) / (freedom + 1.5)

"""Some splits with their values. A split's *size* is that of its smaller side."""

from typing import NamedTuple

import numpy as np

ODD, EVEN = -1, 1
_SPLITS_PER_SLOPE = 2.5
_LEAST_JUMP = 0.03  # Of the range of the values.
_ROUNDING = 1e-9
_MOST_FITTED = 20_000


class _Spread(NamedTuple):
    """What a plain fit leaves of the odd part."""

    left: np.ndarray  # splits x outputs
    freedom: np.ndarray  # By size.


class Sample(NamedTuple):
    coalitions: np.ndarray  # splits x players: the smaller sides. The empty one is first, and the rest are shuffled.
    values: np.ndarray  # [side, split, output], with the smaller side first.
    chances: np.ndarray  # That each split had of being drawn.

    @property
    def sizes(self) -> np.ndarray:
        return self.coalitions.sum(axis=1)

    @property
    def stand_ins(self) -> np.ndarray:
        """For how many of those not drawn each split stands."""
        return 1 / self.chances - 1

    def of_output(self, output: int) -> "Sample":
        return self._replace(values=self.values[..., [output]])

    def take(self, splits: slice | np.ndarray) -> "Sample":
        return Sample(self.coalitions[splits], self.values[:, splits], self.chances[splits])

    def part(self, parity: int) -> np.ndarray:
        """Of the first output. Group values depend on a game's odd part alone, and interactions on its even part."""
        smaller, larger = self.values[..., 0]
        return (smaller + parity * larger) / 2

    def deviations_by_size(self) -> np.ndarray:
        """Of the odd part, in any one unit."""
        variances = [
            _smoothed(np.bincount(self.sizes, (spread.left**2).sum(axis=1), spread.freedom.size), spread.freedom)
            for spread in self._spreads()
        ]
        return np.sqrt(np.min(variances, axis=0))

    def largest_jump(self) -> float:
        """How large an event that was never met is taken to be: as large as the most that a plain fit misses."""
        first = self.take(slice(_MOST_FITTED))
        jump = np.abs(first._spreads()[-1].left[first.chances < 1]).max(initial=0)
        return float((jump + _LEAST_JUMP if jump > _ROUNDING else 1) * np.ptp(self.values) / 2)

    def _spreads(self) -> list[_Spread]:
        """After a mean for each size and, if there are splits enough, after a slope for each player too."""
        (count, players), sizes = self.coalitions.shape, self.sizes
        odd = (self.values[0] - self.values[1]) / (np.ptp(self.values) or 1)
        counts = np.bincount(sizes, minlength=players // 2 + 1)
        sums = np.column_stack([np.bincount(sizes, own) for own in odd.T])
        within = _Spread(odd - sums[sizes] / counts[sizes, None], np.maximum(counts - 1, 0))
        if count <= _SPLITS_PER_SLOPE * players:
            return [within]
        centred = self.coalitions - sizes[:, None] / players
        slopes = np.linalg.solve(centred.T @ centred + np.eye(players) / 4, centred.T @ within.left)
        return [within, _Spread(within.left - centred @ slopes, within.freedom * (1 - players / count))]


def _smoothed(squares: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """A variance for each size, which leans on its neighbours and a little on the median size."""
    sizes = np.arange(squares.size)
    nearness = np.exp(-0.5 * ((sizes[:, None] - sizes) / (0.5 + sizes.size / 20)) ** 2)
    squares, freedom = nearness @ squares, nearness @ freedom + _ROUNDING
    return (squares + 1.5 * np.median(squares / freedom)) / (freedom + 1.5)

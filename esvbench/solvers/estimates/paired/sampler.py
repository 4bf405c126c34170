"""Choosing the pairs to evaluate: without replacement, and most where the game is least known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from esvbench.solvers.estimates.paired.curve import LogisticCurve, fit_curve, is_saturated
from esvbench.solvers.estimates.paired.sample import PairSample
from esvbench.system.jit import inline, kernel
from esvbench.system.threads import one_blas_thread

_PILOT_SHARE = 0.35
_CURVE_STAGES = (0.5, 1.0)  # Shares of the pairs. The curve is fitted again before each.
_STEADY_SHARE = 0.3  # What a size or a pair gets if it seems to hold no surprise, against 1 for an average one.
_CANDIDATES_PER_PAIR = 12
_MOST_CANDIDATES = 100_000
_MOST_STUDIED = 4000


class _Draw(NamedTuple):
    """One stage of the sampling. A candidate's probability is its weight, or 1 if the weight is more."""

    looked_at: np.ndarray  # The share of each size's pairs that were candidates.
    by_size: np.ndarray
    curve: LogisticCurve | None
    usual_uncertainty: float

    def weights(self, coalitions: np.ndarray) -> np.ndarray:
        weights = self.by_size[coalitions.sum(axis=1)]
        if self.curve is None:
            return weights
        return weights * (self.curve.uncertainty(coalitions) / self.usual_uncertainty + _STEADY_SHARE)


class PairSampler:
    """Each size has one sequence of pairs for a seed, so a larger budget takes mostly the same ones, and more."""

    def __init__(self, game: Callable[[np.ndarray], np.ndarray], players: int, seed: int, seeks_curve: bool) -> None:
        self._game, self._players, self._seed, self._seeks_curve = game, players, seed, seeks_curve
        self._random = np.random.default_rng(seed)
        sizes = np.arange(players // 2 + 1)
        halves = np.where(2 * sizes == players, 0.5, 1)
        self._population = halves * comb(players, sizes).round()
        # At equal variance, these shares give Shapley values the least error.
        self._shares = halves / np.sqrt(np.maximum(sizes, 1) * (players - sizes))
        self._reach = np.zeros(sizes.size, int)  # How much of each size's sequence has been looked at.
        self._draws: list[_Draw] = []
        self._indices = np.empty(0, int)  # The index of each drawn pair in its size's sequence.
        self._sample = PairSample(np.empty((0, players), bool), np.empty((2, 0, 0)), np.empty(0))

    def grow_to(self, count: int) -> PairSample:
        if not self._draws:
            self._draw(int(count * _PILOT_SHARE), self._shares, None)
        studied = self._sample.take(slice(_MOST_STUDIED))
        with one_blas_thread():
            deviations = studied.deviations_by_size()
        surprise = deviations / (deviations.mean() or 1)
        if self._seeks_curve and is_saturated(studied):
            for share in _CURVE_STAGES:
                # The curve itself points to the sizes that matter, so none is held back.
                curve = fit_curve(self._sample.take(slice(_MOST_STUDIED)))
                self._draw(int(count * share), self._shares * (surprise + 1), curve)
        else:
            self._draw(count, self._shares * (surprise + _STEADY_SHARE), None)
        return self._sample

    def _draw(self, total: int, shares: np.ndarray, curve: LogisticCurve | None) -> None:
        """Draws by priority sampling (Duffield, Lund and Thorup 2007) among the first pairs of each size's sequence."""
        drawn = np.bincount(self._sample.sizes, minlength=shares.size)
        most = np.minimum(self._population, max(total, int(drawn.max())))
        wanted = _allocate(total, shares, least=np.maximum(drawn, 1), most=most)
        count = (wanted - drawn).sum()
        if not count:
            return
        breadth = np.clip(_MOST_CANDIDATES // total, 1, _CANDIDATES_PER_PAIR) if curve else 1
        self._reach = np.clip(breadth * wanted, self._reach, self._population).astype(int)
        candidates = _first_pairs(self._players, self._reach, np.uint64(self._seed))
        firsts = np.cumsum(self._reach) - self._reach

        by_size = np.maximum(wanted - drawn, 0.5) / np.maximum(self._reach - drawn, 1)
        usual_uncertainty = 1.0
        if curve is not None:
            usual_uncertainty = np.average(curve.uncertainty(candidates), weights=np.repeat(by_size, self._reach))
        draw = _Draw(self._reach / self._population, by_size, curve, float(usual_uncertainty))
        ranks = self._random.random(len(candidates)) / draw.weights(candidates)
        ranks[firsts[self._sample.sizes] + self._indices] = np.inf
        order = np.argsort(ranks)
        first_left_out = ranks[order[count]] if count < order.size else np.inf
        self._draws.append(draw._replace(by_size=first_left_out * by_size))
        new = np.sort(order[:count])
        self._add(candidates[new], new - firsts[candidates[new].sum(axis=1)])

    def _add(self, coalitions: np.ndarray, indices: np.ndarray) -> None:
        values = self._game(np.vstack([coalitions, ~coalitions])).reshape(2, len(coalitions), -1)
        values = np.concatenate([self._sample.values, values], axis=1) if self._indices.size else values
        coalitions = np.vstack([self._sample.coalitions, coalitions])
        order = np.r_[0, 1 + self._random.permutation(len(coalitions) - 1)]  # The empty coalition stays first.
        self._sample = PairSample(coalitions, values, self._inclusion_probabilities(coalitions)).take(order)
        self._indices = np.r_[self._indices, indices][order]

    def _inclusion_probabilities(self, coalitions: np.ndarray) -> np.ndarray:
        sizes, probabilities = coalitions.sum(axis=1), np.zeros(len(coalitions))
        for draw in self._draws:
            probabilities += (draw.looked_at[sizes] - probabilities) * np.minimum(1, draw.weights(coalitions))
        is_exhausted = np.bincount(sizes) == self._population
        return np.where(is_exhausted[sizes], 1, probabilities)


def _allocate(total: int, shares: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Divides the total into whole numbers that keep their bounds, and otherwise follow the shares."""
    corners = np.sort(np.r_[least / shares, most / shares])
    totals = np.clip(corners[:, None] * shares, least, most).sum(axis=1)
    counts = np.clip(np.interp(total, totals, corners) * shares, least, most)
    return least + np.diff(np.floor(np.cumsum(counts - least) + 1e-6), prepend=0).astype(int)


@inline
def _scrambled(number: np.uint64) -> np.uint64:
    """This is SplitMix64's output function. Handing a NumPy generator to a kernel takes longer than a size's draws."""
    number = (number ^ (number >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    number = (number ^ (number >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return number ^ (number >> np.uint64(31))


@kernel
def _first_pairs(players: int, counts: np.ndarray, seed: np.uint64) -> np.ndarray:
    """Lists the start of each size's sequence. A shuffle is cut into disjoint sides, so players appear evenly."""
    coalitions = np.zeros((counts.sum(), players), np.bool_)
    filled = 1  # The first row is the empty coalition.
    tokens = np.array([_scrambled(np.uint64(player + 1)) for player in range(players)])
    for size in range(1, counts.size):
        order, cut = np.arange(players), players
        state = _scrambled(seed + np.uint64(size))
        seen = {np.uint64(0)}  # A side is known by the sum of its players' tokens.
        while len(seen) <= counts[size]:
            cut = 0 if cut + size > players else cut
            key = np.uint64(0)
            for index in range(cut, cut + size):
                state += np.uint64(0x9E3779B97F4A7C15)
                other = index + np.intp(_scrambled(state) % np.uint64(players - index))
                order[index], order[other] = order[other], order[index]
                key += tokens[order[index]]
            key = min(key, tokens.sum() - key) if 2 * size == players else key
            if key not in seen:
                seen.add(key)
                for player in order[cut : cut + size]:
                    coalitions[filled, player] = True
                filled += 1
            cut += size
    return coalitions

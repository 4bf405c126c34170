"""Choosing the splits to evaluate: without replacement, and most where the game is least known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from esvbench.solvers.estimates.paired.link import Link, fit_link, looks_like_a_link
from esvbench.solvers.estimates.paired.sample import Sample
from esvbench.system.jit import inline, kernel
from esvbench.system.threads import one_blas_thread

_PILOT_SHARE = 0.35
_LINK_STAGES = (0.5, 1.0)  # Shares of the splits. The link is fitted again before each.
_STEADY_SHARE = 0.3  # What a size or a split gets if it seems to hold no surprise, against 1 for an average one.
_CANDIDATES_PER_SPLIT = 12
_MOST_CANDIDATES = 100_000
_MOST_STUDIED = 4000


class _Draw(NamedTuple):
    """One stage. A candidate's chance is its weight, or 1 if that is more."""

    looked_at: np.ndarray  # The share of each size's splits that were candidates.
    by_size: np.ndarray
    link: Link | None
    usual_doubt: float

    def weights(self, coalitions: np.ndarray) -> np.ndarray:
        weights = self.by_size[coalitions.sum(axis=1)]
        return weights * (self.link.doubt(coalitions) / self.usual_doubt + _STEADY_SHARE) if self.link else weights


class Sampler:
    """Each size has one sequence of splits for a seed, so a larger budget takes mostly the same ones, and more."""

    def __init__(self, game: Callable[[np.ndarray], np.ndarray], players: int, seed: int, seeks_link: bool) -> None:
        self._game, self._players, self._seed, self._seeks_link = game, players, seed, seeks_link
        self._random, sizes = np.random.default_rng(seed), np.arange(players // 2 + 1)
        halves = np.where(2 * sizes == players, 0.5, 1)
        self._population = halves * comb(players, sizes).round()
        # At equal variance, these shares give Shapley values the least error.
        self._shares = halves / np.sqrt(np.maximum(sizes, 1) * (players - sizes))
        self._reach = np.zeros(sizes.size, int)  # How much of each size's sequence has been looked at.
        self._draws: list[_Draw] = []
        self._places = np.empty(0, int)  # Of the drawn splits, each in its size's sequence.
        self._sample = Sample(np.empty((0, players), bool), np.empty((2, 0, 0)), np.empty(0))

    def grow_to(self, count: int) -> Sample:
        if not self._draws:
            self._draw(int(count * _PILOT_SHARE), self._shares, None)
        studied = self._sample.take(slice(_MOST_STUDIED))
        with one_blas_thread():
            deviations = studied.deviations_by_size()
        surprise = deviations / (deviations.mean() or 1)
        if self._seeks_link and looks_like_a_link(studied):
            for share in _LINK_STAGES:
                # The link itself points to the sizes that matter, so none is held back.
                link = fit_link(self._sample.take(slice(_MOST_STUDIED)))
                self._draw(int(count * share), self._shares * (surprise + 1), link)
        else:
            self._draw(count, self._shares * (surprise + _STEADY_SHARE), None)
        return self._sample

    def _draw(self, total: int, shares: np.ndarray, link: Link | None) -> None:
        """Priority sampling (Duffield, Lund and Thorup 2007) among the first splits of each size's sequence."""
        drawn = np.bincount(self._sample.sizes, minlength=shares.size)
        wanted = _allocate(total, shares, np.maximum(drawn, 1), np.minimum(self._population, max(total, drawn.max())))
        if not (count := (wanted - drawn).sum()):
            return
        breadth = np.clip(_MOST_CANDIDATES // total, 1, _CANDIDATES_PER_SPLIT) if link else 1
        self._reach = np.clip(breadth * wanted, self._reach, self._population).astype(int)
        candidates = _splits(self._players, self._reach, np.uint64(self._seed))
        firsts = np.cumsum(self._reach) - self._reach

        by_size = np.maximum(wanted - drawn, 0.5) / np.maximum(self._reach - drawn, 1)
        usual_doubt = np.average(link.doubt(candidates), weights=np.repeat(by_size, self._reach)) if link else 1.0
        draw = _Draw(self._reach / self._population, by_size, link, float(usual_doubt))
        ranks = self._random.random(len(candidates)) / draw.weights(candidates)
        ranks[firsts[self._sample.sizes] + self._places] = np.inf
        order = np.argsort(ranks)
        first_left_out = ranks[order[count]] if count < order.size else np.inf
        self._draws.append(draw._replace(by_size=first_left_out * by_size))
        new = np.sort(order[:count])
        self._add(candidates[new], new - firsts[candidates[new].sum(axis=1)])

    def _add(self, coalitions: np.ndarray, places: np.ndarray) -> None:
        values = self._game(np.vstack([coalitions, ~coalitions])).reshape(2, len(coalitions), -1)
        values = np.concatenate([self._sample.values, values], axis=1) if self._places.size else values
        coalitions, places = np.vstack([self._sample.coalitions, coalitions]), np.r_[self._places, places]
        order = np.r_[0, 1 + self._random.permutation(places.size - 1)]
        self._sample, self._places = Sample(coalitions, values, self._chances(coalitions)).take(order), places[order]

    def _chances(self, coalitions: np.ndarray) -> np.ndarray:
        sizes, chances = coalitions.sum(axis=1), np.zeros(len(coalitions))
        for draw in self._draws:
            chances += (draw.looked_at[sizes] - chances) * np.minimum(1, draw.weights(coalitions))
        return np.where((np.bincount(sizes) == self._population)[sizes], 1, chances)


def _allocate(total: int, shares: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Whole numbers within their bounds, and otherwise in proportion to the shares."""
    corners = np.sort(np.r_[least / shares, most / shares])
    totals = np.clip(corners[:, None] * shares, least, most).sum(axis=1)
    counts = np.clip(np.interp(total, totals, corners) * shares, least, most)
    return least + np.diff(np.floor(np.cumsum(counts - least) + 1e-6), prepend=0).astype(int)


@inline
def _scrambled(number: np.uint64) -> np.uint64:
    """SplitMix64's output function. Handing a NumPy generator to a kernel takes longer than a size's draws."""
    number = (number ^ (number >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    number = (number ^ (number >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return number ^ (number >> np.uint64(31))


@kernel
def _splits(players: int, counts: np.ndarray, seed: np.uint64) -> np.ndarray:
    """The first of each size's sequence. A shuffle is cut into disjoint sides, so players appear equally often."""
    coalitions, filled = np.zeros((counts.sum(), players), np.bool_), 1
    tokens = np.array([_scrambled(np.uint64(player + 1)) for player in range(players)])
    for size in range(1, counts.size):
        order, cut, state, seen = np.arange(players), players, _scrambled(seed + np.uint64(size)), {np.uint64(0)}
        while len(seen) <= counts[size]:
            cut = 0 if cut + size > players else cut
            key = np.uint64(0)
            for place in range(cut, cut + size):
                state += np.uint64(0x9E3779B97F4A7C15)
                other = place + np.intp(_scrambled(state) % np.uint64(players - place))
                order[place], order[other] = order[other], order[place]
                key += tokens[order[place]]
            key = min(key, tokens.sum() - key) if 2 * size == players else key
            if key not in seen:
                seen.add(key)
                for player in order[cut : cut + size]:
                    coalitions[filled, player] = True
                filled += 1
            cut += size
    return coalitions

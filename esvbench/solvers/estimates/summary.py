"""Shapley values, pair interactions and small groups' values from one shared set of walks."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.special import stdtrit

from esvbench.games.mixtures import table_costs, tabulate
from esvbench.games.protocol import Mixture
from esvbench.games.sums import TableSum
from esvbench.solvers.estimates.surrogate import steadier_gains
from esvbench.solvers.estimates.walks import Walks, take_walks
from esvbench.solvers.listing import check_group_count, groups_of_size
from esvbench.solvers.solution import Estimate, Solution
from esvbench.system.threads import one_blas_thread

_WIDENING = stdtrit(np.arange(1, 500), 0.975) / 1.96  # By degrees of freedom, from 1.
_CELLS_AT_ONCE = 1 << 17
_REPEATS_TO_TRUST = 30  # Components with two walks that it takes to speak for those with one.


def estimate(game: Mixture, output: int, budget: int, max_group_size: int, seed: int) -> Solution:
    """Tabulate the components that their share of the budget covers, and walk through the rest."""
    players = game.tokens.shape[1]
    check_group_count(players, max(2, max_group_size))
    weights, costs = game.counts / game.counts.sum(), table_costs(game)
    order = np.argsort(costs / weights, kind="stable")
    budget_left = budget - (np.cumsum(costs[order]) - costs[order])
    share = budget_left * weights[order] / np.cumsum(weights[order][::-1])[::-1]
    cheap_count = min(int(np.cumprod(costs[order] <= share).sum()), len(order) - 1)
    cheap, rest = order[:cheap_count], order[cheap_count:]
    known = tabulate(game, cheap)[output] if cheap.size else TableSum(players, [])
    budget -= int(costs[cheap].sum())

    # Walks that cannot reach every component would leave the base value an estimate too.
    varying = np.count_nonzero(game.tokens[rest])
    start = None
    if 4 * rest.size <= budget < 4 * varying and rest.size > 1:
        nobody = np.zeros((rest.size, players), bool)
        starts = game.evaluate(game.tokens[rest].sum(axis=1), lambda places: (rest[places], nobody[places]))
        start, budget = float((weights[rest] * starts[:, output]).sum()), budget - rest.size

    walks = take_walks(game, output, rest, budget, np.random.default_rng(seed))
    moving = np.count_nonzero(game.tokens[rest], axis=0) > 0
    sampled = _summarise(walks, _Design.of(walks, game.counts, rest), moving, start, max_group_size)
    return Solution(known, np.zeros(players), max_group_size, sampled)


@dataclass(frozen=True)
class _Design:
    """How walks combine into a mean and its standard error: a two-stage sample, stratified by component."""

    firsts: np.ndarray  # Each visited component's first walk.
    sizes: np.ndarray
    shares: np.ndarray  # Each visited component's weight in the mean.
    everywhere: bool  # Whether every component has a walk.
    stratified: bool  # Whether enough have two to measure the variance within components alone.
    complete: bool

    @classmethod
    def of(cls, walks: Walks, counts: np.ndarray, population: np.ndarray) -> "_Design":
        visited, firsts, sizes = np.unique(walks.components, return_index=True, return_counts=True)
        total = counts[population].sum() / counts.sum()
        everywhere = visited.size == population.size
        shares = counts[visited] / counts.sum() if everywhere else total * sizes / sizes.sum()
        stratified = everywhere and (sizes > 1).sum() >= min(_REPEATS_TO_TRUST, sizes.size)
        return cls(firsts, sizes, shares, everywhere, bool(stratified), walks.complete)

    def mean_and_error(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For walks x quantities. The error is widened so that 1.96 of it is a 95% interval."""
        means = self.means(samples)
        overall = self.shares @ means
        if not self.complete or len(samples) == 1:
            return overall, np.full(overall.shape, np.inf)
        if self.stratified:
            repeated, freedom = self.sizes > 1, len(samples) - self.sizes.size
            # Components with one walk are assumed to vary as the others do on average.
            weights = self.shares**2 / self.sizes + (self.shares[~repeated] ** 2).sum() / repeated.sum()
            factors, centres = weights / np.maximum(self.sizes - 1, 1), np.repeat(means, self.sizes, axis=0)
        else:
            freedom, centres = len(samples) - 1, overall / self.shares.sum()
            factors = (self.shares / self.sizes) ** 2 * len(samples) / freedom
        terms = np.repeat(factors, self.sizes)[:, None] * (samples - centres) ** 2
        variance = terms.sum(axis=0)
        # Where a few walks dominate the variance, it is known only as well as those few tell it.
        terms /= np.where(variance > 0, variance, 1)
        dominant = 1 / np.maximum(np.einsum("wq,wq->q", terms, terms), 1 / len(samples))
        widening = _WIDENING[np.minimum((2 * dominant).round().astype(int), min(freedom, _WIDENING.size)) - 1]
        return overall, np.sqrt(variance) * widening

    def means(self, samples: np.ndarray) -> np.ndarray:
        return np.add.reduceat(samples, self.firsts, axis=0) / self.sizes[:, None]

    def centred(self, samples: np.ndarray) -> np.ndarray:
        """Each walk less the mean of its component's other walks or, if some have none, of all others."""
        if self.sizes.min() == 1:
            return (samples - samples.mean(axis=0)) * len(samples) / max(1, len(samples) - 1)
        deviations = samples - np.repeat(self.means(samples), self.sizes, axis=0)
        return deviations * np.repeat(self.sizes / (self.sizes - 1), self.sizes)[:, None]

    def in_chunks(self, samples: Callable[[np.ndarray], np.ndarray], groups: np.ndarray) -> np.ndarray:
        """[mean or error, group]"""
        step = max(1, _CELLS_AT_ONCE // int(self.sizes.sum()))
        results = np.empty((2, len(groups)))
        for start in range(0, len(groups), step):
            results[:, start : start + step] = self.mean_and_error(samples(groups[start : start + step]))
        return results


@one_blas_thread()
def _summarise(walks: Walks, design: _Design, moving: np.ndarray, start: float | None, max_group_size: int) -> Estimate:
    players = moving.size
    gains = steadier_gains(walks, design.firsts, design.sizes)

    sampled_start, start_error = (float(part[0]) for part in design.mean_and_error(walks.starts[:, None]))
    if start is not None:
        # The known base value is a control variate, which also makes the values add up to it.
        deviations = gains - gains.mean(axis=0)
        covariances = deviations.sum(axis=1) @ deviations
        shares = (
            covariances / covariances.sum()
            if covariances.sum() > 1e-9 * (deviations**2).sum()
            else moving / moving.sum()
        )
        gains += shares * (sampled_start - start) / design.shares.sum()

    residuals = design.centred(walks.mean_gains)
    by_size = []
    for size in range(1, min(max_group_size, players) + 1):
        excess = _importance_ratios(players, size) - 1

        def group_samples(groups: np.ndarray, excess: np.ndarray = excess) -> np.ndarray:
            places = [walks.positions[:, member] for member in groups.T]
            total = np.zeros(places[0].shape)
            for member, place in zip(groups.T, places, strict=True):
                rank = sum(other < place for other in places)
                total += gains[:, member] + excess[rank, place] * residuals[:, member]
            return total

        by_size.append(design.in_chunks(group_samples, groups_of_size(players, size)))
    # A player whose gain never varied may still have a rare one, as large as the others' and not yet met.
    unvaried = moving & (np.ptp(walks.mean_gains, axis=0) == 0)
    by_size[0][1, unvaried] += np.abs(design.centred(gains)).max() * design.shares.sum() / len(gains)
    return Estimate(
        start=sampled_start if start is None else start,
        start_error=0.0 if start is not None or design.everywhere else start_error,
        groups=by_size,
        pairs=_pair_interactions(walks, design),
        silent=np.count_nonzero((walks.mean_gains != 0) | (walks.gain_gaps != 0), axis=0) == 0,
    )


def _importance_ratios(players: int, size: int) -> np.ndarray:
    """[rank in the group, position]: the chance of a member's step in G(D), over its chance in a walk."""
    ratios = np.zeros((size, players))
    for rank in range(size):
        for outsiders in range(players - size + 1):
            in_group = size * comb(size - 1, rank) * (players - size + 1) * comb(players - size, outsiders)
            ratios[rank, rank + outsiders] = players * comb(players - 1, rank + outsiders) / in_group
    return ratios


def _pair_interactions(walks: Walks, design: _Design) -> np.ndarray:
    """j's Shapley value in the game of i's gains, by importance weights, and the same with i and j swapped."""
    players = walks.positions.shape[1]
    with_earlier = walks.gain_gaps * players / np.maximum(walks.positions, 1)
    with_later = -walks.gain_gaps * players / np.maximum(players - 1 - walks.positions, 1)
    noise = (walks.gain_gaps**2).sum(axis=0) + np.finfo(float).tiny

    def samples(pairs: np.ndarray) -> np.ndarray:
        i, j = pairs.T
        j_first = walks.positions[:, j] < walks.positions[:, i]
        from_i = np.where(j_first, with_earlier[:, i], with_later[:, i])
        from_j = np.where(j_first, with_later[:, j], with_earlier[:, j])
        return from_j + (from_i - from_j) * (noise[j] / (noise[i] + noise[j]))

    return design.in_chunks(samples, groups_of_size(players, 2))

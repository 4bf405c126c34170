"""Shapley values, pair interactions and small groups' values from one shared set of permutations."""

from functools import cached_property, partial
from math import comb

import numpy as np

from esvbench.solvers.estimates.permutations.design import StratifiedDesign
from esvbench.solvers.estimates.permutations.sampler import PermutationSample
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.groups.sampled import SampledGroups
from esvbench.system.jit import kernel
from esvbench.system.threads import one_blas_thread

_ROUNDING = 1e-9


class PermutationEstimate(SampledGroups):
    """The share of a game that its sampled components have.

    Args:
        empty_value: Their share of the empty coalition's value, if that is known.
        varies: True for the players that vary in some of them.
    """

    def __init__(
        self,
        sample: PermutationSample,
        empty_value: float | None,
        design: StratifiedDesign,
        varies: np.ndarray,
        max_size: int,
    ) -> None:
        self._sample, self._design = sample, design
        self.players, self.max_size = np.flatnonzero(varies), max_size
        self._marginals = sample.marginals
        empty = design.mean_and_error(sample.empty_values[:, None])
        if empty_value is None:
            self.empty_value, self.empty_error = empty.values[0], 0 if design.visits_all else empty.errors[0]
        else:
            self.empty_value, self.empty_error = empty_value, 0
            # The known value is a control variate, which also makes the Shapley values add up to it.
            excess = (empty.values[0] - empty_value) / design.shares.sum()
            self._marginals = sample.marginals + _shares_of_noise(sample.marginals, varies) * excess
        self._singles = design.mean_and_error(self._marginals)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._sample)

    def interactions(self) -> Measured:
        pairs = self.of_size(2)
        values, errors = np.zeros((2, len(pairs)))
        is_live = self._are_live(pairs)
        values[is_live], errors[is_live] = _pair_interactions(self._sample, self._design, pairs[is_live])
        return Measured(values, np.hypot(errors, self._unseen_error(self._sample.asymmetries)))

    def _values(self, indices: np.ndarray) -> Measured:
        groups = self.players[indices]
        values, errors = self._singles.values[groups].sum(axis=1), self._singles.errors[groups].sum(axis=1)
        if groups.shape[1] > 1:
            ratios = _importance_ratios(self._marginals.shape[1], groups.shape[1])
            residuals = self._design.centred(self._sample.marginals)
            samples_of = partial(_group_samples, self._sample.positions, self._marginals, residuals, ratios - 1)
            is_live = self._are_live(groups)
            values[is_live], errors[is_live] = self._design.in_chunks(samples_of, groups[is_live])
        return Measured(values, np.hypot(errors, self._unseen_error(self._sample.marginals)))

    def _are_live(self, groups: np.ndarray) -> np.ndarray:
        """A group is live if two members have each changed a sampled value. If not, the singles say all."""
        return self._has_contributed[groups].sum(axis=1) > 1

    @cached_property
    def _has_contributed(self) -> np.ndarray:
        return np.logical_or(self._sample.marginals.any(axis=0), self._sample.asymmetries.any(axis=0))

    def _unseen_error(self, samples: np.ndarray) -> float:
        """Any value may hold one event that no permutation has met, as large as the largest surprise so far."""
        lowest, highest = samples.min(axis=0), samples.max(axis=0)
        largest, jump = max(-lowest.min(), highest.max()), (highest - lowest).max() / 2
        if samples is not self._sample.marginals:
            largest = max(largest, np.abs(self._sample.marginals).max())
        if jump <= _ROUNDING * largest:
            jump = largest if largest else np.inf
        return jump * self._design.shares.sum() / len(samples)


@one_blas_thread()
def _shares_of_noise(marginals: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """Returns each player's share in the variance of the sum of a permutation's marginal contributions."""
    deviations = marginals - marginals.mean(axis=0)
    covariances = deviations.sum(axis=1) @ deviations
    if covariances.sum() > _ROUNDING * (deviations**2).sum():
        return covariances / covariances.sum()
    return varies / varies.sum()


@kernel
def _group_samples(
    positions: np.ndarray, marginals: np.ndarray, residuals: np.ndarray, excess_ratios: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Returns permutations x groups: the members' marginal contributions, with importance weights on the residuals."""
    samples = np.zeros((len(positions), len(groups)))
    for permutation in range(len(positions)):
        for group in range(len(groups)):
            for member in range(groups.shape[1]):
                player, rank = np.uint64(groups[group, member]), np.uint64(0)
                for other in range(groups.shape[1]):
                    rank += np.uint64(
                        positions[permutation, np.uint64(groups[group, other])] < positions[permutation, player]
                    )
                ratio = excess_ratios[rank, np.uint64(positions[permutation, player])]
                samples[permutation, group] += marginals[permutation, player] + ratio * residuals[permutation, player]
    return samples


def _importance_ratios(players: int, size: int) -> np.ndarray:
    """Entry [rank in the group, position] is the chance of a member's step in G(D) over that in a permutation."""
    ratios = np.zeros((size, players))
    for rank in range(size):
        for outsiders in range(players - size + 1):
            in_group = size * comb(size - 1, rank) * (players - size + 1) * comb(players - size, outsiders)
            ratios[rank, rank + outsiders] = players * comb(players - 1, rank + outsiders) / in_group
    return ratios


def _pair_interactions(sample: PermutationSample, design: StratifiedDesign, pairs: np.ndarray) -> Measured:
    """An interaction is j's Shapley value in the game of i's marginal contributions, and also i's in j's."""
    positions, players = sample.positions, sample.positions.shape[1]
    if_partner_later, if_partner_earlier = -1 / np.maximum(players - 1 - positions, 1), 1 / np.maximum(positions, 1)
    weighted = np.dstack([if_partner_later, if_partner_earlier])
    weighted *= players * sample.asymmetries[..., None]
    noise = (sample.asymmetries**2).sum(axis=0) + np.finfo(float).tiny
    return design.in_chunks(partial(_pair_samples, positions, weighted, noise), pairs)


@kernel
def _pair_samples(positions: np.ndarray, weighted: np.ndarray, noise: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Returns permutations x pairs. Of a pair's two samples, that of the less noisy player counts for more."""
    samples = np.empty((len(positions), len(pairs)))
    first_shares = 1 / (1 + noise[pairs[:, 0]] / noise[pairs[:, 1]])
    for permutation in range(len(positions)):
        for pair in range(len(pairs)):
            i, j = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
            j_first = positions[permutation, j] < positions[permutation, i]
            from_i = weighted[permutation, i, np.uint64(j_first)]
            from_j = weighted[permutation, j, np.uint64(not j_first)]
            samples[permutation, pair] = from_j + (from_i - from_j) * first_shares[pair]
    return samples

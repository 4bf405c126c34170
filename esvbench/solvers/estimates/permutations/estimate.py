"""Shapley values, pair interactions and small groups' values from one shared set of walks."""

from functools import cached_property, partial
from math import comb

import numpy as np

from esvbench.solvers.estimates.permutations.design import Design
from esvbench.solvers.estimates.permutations.walker import Walks
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.groups.sampled import SampledGroups
from esvbench.system.jit import kernel
from esvbench.system.threads import one_blas_thread

_ROUNDING = 1e-9


class WalkEstimate(SampledGroups):
    """The walked components' share of a game.

    Args:
        empty_value: Their share of the empty coalition's value, if that is known.
        moving: The players that vary in some of them.
    """

    def __init__(
        self, walks: Walks, empty_value: float | None, design: Design, moving: np.ndarray, max_size: int
    ) -> None:
        self._walks, self._design, self._gains = walks, design, walks.mean_gains
        self.players, self.max_size = np.flatnonzero(moving), max_size
        (sampled_empty,), (empty_error,) = design.mean_and_error(walks.starts[:, None])
        self.empty_value, self.empty_error = sampled_empty, 0 if design.everywhere else empty_error
        if empty_value is not None:
            # The known value is a control variate, which also makes the Shapley values add up to it.
            excess = (sampled_empty - empty_value) / design.shares.sum()
            self._gains = self._gains + _shares_of_noise(self._gains, moving) * excess
            self.empty_value, self.empty_error = empty_value, 0
        self._singles = design.mean_and_error(self._gains)

    @property
    def nbytes(self) -> int:
        return sum(own.nbytes for own in self._walks)

    def interactions(self) -> Measured:
        pairs = self.of_size(2)
        measured, is_live = Measured(*np.zeros((2, len(pairs)))), self._are_live(pairs)
        measured.values[is_live], measured.errors[is_live] = _pair_interactions(
            self._walks, self._design, pairs[is_live]
        )
        return self._with_floor(measured, self._walks.gain_gaps)

    def _values(self, places: np.ndarray) -> Measured:
        groups = self.players[places]
        measured = Measured(*(own[groups].sum(axis=1) for own in self._singles))
        if groups.shape[1] > 1:
            ratios, is_live = _importance_ratios(self._gains.shape[1], groups.shape[1]), self._are_live(groups)
            residuals = self._design.centred(self._walks.mean_gains)
            samples = partial(_group_samples, self._walks.positions, self._gains, residuals, ratios - 1)
            measured.values[is_live], measured.errors[is_live] = self._design.in_chunks(samples, groups[is_live])
        return self._with_floor(measured, self._walks.mean_gains)

    def _are_live(self, groups: np.ndarray) -> np.ndarray:
        """Whether two members have each changed a sampled value. If not, the singles say all that is known."""
        return self._has_gained[groups].sum(axis=1) > 1

    @cached_property
    def _has_gained(self) -> np.ndarray:
        return np.logical_or(self._walks.mean_gains.any(axis=0), self._walks.gain_gaps.any(axis=0))

    def _with_floor(self, measured: Measured, gains: np.ndarray) -> Measured:
        """Any value may hold one event that no walk has met, as large as the largest surprise so far."""
        largest = max(np.abs(own).max() for own in (self._walks.mean_gains, gains))
        surprise = (gains.max(axis=0) - gains.min(axis=0)).max() / 2
        jump = surprise if surprise > _ROUNDING * largest else largest or np.inf
        return Measured(measured.values, np.hypot(measured.errors, jump * self._design.shares.sum() / len(gains)))


@one_blas_thread()
def _shares_of_noise(gains: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Each player's part in the variance of a walk's total gain."""
    deviations = gains - gains.mean(axis=0)
    covariances = deviations.sum(axis=1) @ deviations
    if covariances.sum() > 1e-9 * (deviations**2).sum():
        return covariances / covariances.sum()
    return moving / moving.sum()


@kernel
def _group_samples(
    positions: np.ndarray, gains: np.ndarray, residuals: np.ndarray, excess_ratios: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """walks x groups"""
    samples = np.zeros((len(positions), len(groups)))
    for walk in range(len(positions)):
        for group in range(len(groups)):
            for member in range(groups.shape[1]):
                player, rank = np.uint64(groups[group, member]), np.uint64(0)
                for other in range(groups.shape[1]):
                    rank += np.uint64(positions[walk, np.uint64(groups[group, other])] < positions[walk, player])
                ratio = excess_ratios[rank, np.uint64(positions[walk, player])]
                samples[walk, group] += gains[walk, player] + ratio * residuals[walk, player]
    return samples


def _importance_ratios(players: int, size: int) -> np.ndarray:
    """[rank in the group, position]: the chance of a member's step in G(D), over its chance in a walk."""
    ratios = np.zeros((size, players))
    for rank in range(size):
        for outsiders in range(players - size + 1):
            in_group = size * comb(size - 1, rank) * (players - size + 1) * comb(players - size, outsiders)
            ratios[rank, rank + outsiders] = players * comb(players - 1, rank + outsiders) / in_group
    return ratios


def _pair_interactions(walks: Walks, design: Design, pairs: np.ndarray) -> Measured:
    """j's Shapley value in the game of i's gains, by importance weights, and the same with i and j swapped."""
    players = walks.positions.shape[1]
    # By whether the partner comes earlier.
    weighted = np.dstack([-1 / np.maximum(players - 1 - walks.positions, 1), 1 / np.maximum(walks.positions, 1)])
    weighted *= players * walks.gain_gaps[..., None]
    noise = (walks.gain_gaps**2).sum(axis=0) + np.finfo(float).tiny
    return design.in_chunks(partial(_pair_samples, walks.positions, weighted, noise), pairs)


@kernel
def _pair_samples(positions: np.ndarray, weighted: np.ndarray, noise: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """walks x pairs. Of a pair's two samples, that of the steadier player counts for more."""
    samples, first_shares = np.empty((len(positions), len(pairs))), 1 / (1 + noise[pairs[:, 0]] / noise[pairs[:, 1]])
    for walk in range(len(positions)):
        for pair in range(len(pairs)):
            i, j = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
            j_first = positions[walk, j] < positions[walk, i]
            from_i, from_j = weighted[walk, i, np.uint64(j_first)], weighted[walk, j, np.uint64(not j_first)]
            samples[walk, pair] = from_j + (from_i - from_j) * first_shares[pair]
    return samples

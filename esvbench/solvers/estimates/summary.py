"""Shapley values, pair interactions and small groups' values from one shared set of walks."""

from collections.abc import Callable
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np

from esvbench.games.mixture import Mixture
from esvbench.solvers.estimates.design import Design
from esvbench.solvers.estimates.surrogate import steadier_gains
from esvbench.solvers.estimates.walks import Walks
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.groups.listed import ListedGroups
from esvbench.solvers.groups.listing import groups_of_size
from esvbench.system.jit import kernel
from esvbench.system.threads import one_blas_thread


class Estimate(NamedTuple):
    """The walked components' share of a game."""

    empty_value: float
    empty_error: float
    singles: Measured
    list_groups: Callable[[int], ListedGroups]  # Up to a size. It takes far longer than the rest.


def summarise(game: Mixture, design: Design, walks: Walks, moving: np.ndarray, empty_value: float | None) -> Estimate:
    """
    Args:
        moving: The players that vary in some of the walked components.
        empty_value: Those components' share of the empty coalition's value, if that is known.
    """
    gains = walks.mean_gains if game.has_cheap_walks else steadier_gains(walks)
    sampled_empty = design.mean_and_error(walks.starts[:, None])
    if empty_value is None:
        empty_value, empty_error = sampled_empty.values[0], 0 if design.everywhere else sampled_empty.errors[0]
    else:
        # The known value is a control variate, which also makes the Shapley values add up to it.
        gains = gains + _shares_of_noise(gains, moving) * (sampled_empty.values[0] - empty_value) / design.shares.sum()
        empty_error = 0

    singles = design.mean_and_error(gains)
    # A player whose gain never varied may still have a rare one, as large as the others' and not yet met.
    if (unvaried := moving & (walks.mean_gains == walks.mean_gains[0]).all(axis=0)).any():
        singles.errors[unvaried] += np.abs(design.centred(gains)).max() * design.shares.sum() / len(gains)
    return Estimate(float(empty_value), float(empty_error), singles, partial(_list, walks, design, gains, singles))


@one_blas_thread()
def _shares_of_noise(gains: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Each player's part in the variance of a walk's total gain."""
    deviations = gains - gains.mean(axis=0)
    covariances = deviations.sum(axis=1) @ deviations
    if covariances.sum() > 1e-9 * (deviations**2).sum():
        return covariances / covariances.sum()
    return moving / moving.sum()


def _list(walks: Walks, design: Design, gains: np.ndarray, singles: Measured, max_size: int) -> ListedGroups:
    """The groups of the players that ever changed a sampled value."""
    players = np.flatnonzero(((walks.mean_gains != 0) | (walks.gain_gaps != 0)).any(axis=0))
    residuals = design.centred(walks.mean_gains)
    by_size = [Measured(singles.values[players], singles.errors[players])]
    for size in range(2, min(max_size, players.size) + 1):
        samples = partial(
            _group_samples, walks.positions, gains, residuals, _importance_ratios(gains.shape[1], size) - 1
        )
        by_size.append(design.in_chunks(samples, players[groups_of_size(players.size, size)]))
    pairs = _pair_interactions(walks, design, players[groups_of_size(players.size, 2)])
    return ListedGroups(players, max_size, by_size[: players.size], pairs)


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

"""One row's game as a sum of *cubes*, each worth its value when all of some players and none of others are present."""

from math import comb
from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import MOST_SLOTS, Paths, take_step
from esvbench.solvers.structured.base import RowGame
from esvbench.solvers.structured.subsets import sum_over_subsets
from esvbench.solvers.trees.interventional.masks import WEIGHTS, DistinctMasks, count_distinct, size_of
from esvbench.solvers.trees.interventional.terms import joint_weights
from esvbench.system.jit import inline, kernel, scratch_kernel
from esvbench.system.memory import empty_table
from esvbench.system.simd import popcount
from esvbench.system.wide import first_lane


class Cubes(NamedTuple):
    values: np.ndarray
    starts: np.ndarray  # Where each cube's run of `members` starts, and where the last one ends.
    present_counts: np.ndarray  # The first so many of a run must be present, and the rest absent.
    members: np.ndarray

    @classmethod
    def of(cls, paths: Paths, cells: np.ndarray) -> Cubes:
        """In `cells`, the one explained row follows the background."""
        distinct = DistinctMasks.empty(cells.shape[1] - 1, paths.slots)
        return _find_cubes(paths, cells, distinct, paths.masks(cells.shape[1]))


class CubeGame(RowGame):
    def __init__(self, cubes: Cubes) -> None:
        self._cubes = cubes

    def table(self, players: np.ndarray) -> np.ndarray:
        cubes = self._cubes._replace(members=players.searchsorted(self._cubes.members).astype(np.int32))
        table = empty_table(1 << players.size)
        table[:] = 0
        _tabulate(cubes, players.size, True, table)
        sum_over_subsets(table, players.size)
        _tabulate(cubes, players.size, False, table)
        return table

    def value_and_neighbours(self, is_member: np.ndarray) -> tuple[float, np.ndarray]:
        return _value_and_neighbours(self._cubes, WEIGHTS, is_member)

    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        singles, pairs, triples = (np.zeros(comb(players, size) if size <= largest else 0) for size in (1, 2, 3))
        _add_joint_terms(
            self._cubes, tuple(joint_weights(MOST_SLOTS, size) for size in (1, 2, 3)), singles, pairs, triples
        )
        return [singles, pairs, triples][:largest]


@kernel
def _find_cubes(paths: Paths, cells: np.ndarray, distinct: DistinctMasks, masks: np.ndarray) -> Cubes:
    background_size = distinct.masks.size
    slot_players = np.empty(len(masks), np.int32)
    values, present_counts, members = [0.0][:0], [0][:0], [np.int32(0)][:0]  # Numba needs a type for an empty list.
    starts = [0]
    for step in paths.steps:
        take_step(step, cells, paths.is_member, masks)
        slot_players[step.slot] = step.player
        if step.value == 0:
            continue
        absent = np.uint64(masks[step.depth + 1, background_size])
        for index in range(count_distinct(masks[step.depth + 1, :background_size], step.slots, distinct)):
            present = distinct.masks[index]
            if not present & absent:
                for side in (present, absent):
                    mask = side
                    while mask:
                        members.append(slot_players[first_lane(mask)])
                        mask &= mask - np.uint64(1)
                values.append(step.value * distinct.counts[index] / background_size)
                present_counts.append(size_of(present))
                starts.append(len(members))
    return Cubes(np.array(values), np.array(starts), np.array(present_counts), np.array(members))


@inline
def _group_value(weights: np.ndarray, present: int, absent: int, of_present: int, of_absent: int) -> float:
    """Returns the value, in a cube worth 1, of a group with that many of its present and its absent players."""
    sign = int(of_present > 0) - int(of_absent > 0)
    return sign * weights[present - max(of_present, 0), absent - max(of_absent, 0)]


@kernel
def _value_and_neighbours(cubes: Cubes, weights: np.ndarray, is_member: np.ndarray) -> tuple[float, np.ndarray]:
    values, starts, present_counts, members = cubes
    total, changes = 0.0, np.zeros(is_member.size)
    if_moved = np.empty((2, 2))  # [whether the player is an absent one, whether it leaves]
    for cube, value in enumerate(values):
        start, stop = np.uint64(starts[cube]), np.uint64(starts[cube + 1])
        present = present_counts[cube]
        absent = starts[cube + 1] - starts[cube] - present
        middle = start + np.uint64(present)
        of_present = of_absent = 0
        for at in range(start, stop):
            of_present += is_member[np.uint64(members[at])] & (at < middle)
            of_absent += is_member[np.uint64(members[at])] & (at >= middle)
        if min(of_present, of_absent) > 1:  # No single move makes it count.
            continue
        now = _group_value(weights, present, absent, of_present, of_absent)
        total += value * now
        for leaves in range(2):  # A move that no player can make reads a wrong weight, which is not used.
            if_moved[0, leaves] = _group_value(weights, present, absent, of_present + 1 - 2 * leaves, of_absent)
            if_moved[1, leaves] = _group_value(weights, present, absent, of_present, of_absent + 1 - 2 * leaves)
        for at in range(start, stop):
            player = np.uint64(members[at])
            changes[player] += value * (if_moved[np.uint64(at >= middle), np.uint64(is_member[player])] - now)
    return total, changes


@scratch_kernel
def _add_joint_terms(
    cubes: Cubes, weights: tuple[np.ndarray, ...], singles: np.ndarray, pairs: np.ndarray, triples: np.ndarray
) -> None:
    """Adds what each set of one to three players is worth beyond its subsets. An empty array is skipped."""
    values, starts, present_counts, members = cubes
    for cube, value in enumerate(values):
        start, size = starts[cube], starts[cube + 1] - starts[cube]
        present = present_counts[cube]
        absent = size - present
        for k in range(size):
            c = np.int64(members[start + k])
            singles[c] += value * weights[0][present, absent, int(k >= present)]
            for j in range(k if pairs.size else 0):
                b = np.int64(members[start + j])
                low, high = min(b, c), max(b, c)
                of_absent = int(j >= present) + int(k >= present)
                pairs[high * (high - 1) // 2 + low] += value * weights[1][present, absent, of_absent]
                for i in range(j if triples.size else 0):
                    a = np.int64(members[start + i])
                    first, last = min(a, low), max(a, high)
                    middle = a + low + high - first - last
                    at = last * (last - 1) * (last - 2) // 6 + middle * (middle - 1) // 2 + first
                    triples[at] += value * weights[2][present, absent, of_absent + int(i >= present)]


@scratch_kernel
def _tabulate(cubes: Cubes, players: int, as_terms: bool, table: np.ndarray) -> None:
    """Adds the cubes that are shorter as Möbius terms over their absent players, or else those that are shorter as
    plain values over the players that they ignore."""
    values, starts, present_counts, members = cubes
    for cube, value in enumerate(values):
        start, middle, stop = starts[cube], starts[cube] + present_counts[cube], starts[cube + 1]
        if (stop - middle <= players - (stop - start)) != as_terms:
            continue
        present = absent = 0
        for at in range(start, stop):
            present |= (at < middle) << members[at]
            absent |= (at >= middle) << members[at]
        free = subset = absent if as_terms else table.size - 1 - present - absent
        while True:
            table[present | subset] += -value if as_terms and popcount(subset) & 1 else value
            if not subset:
                break
            subset = (subset - 1) & free

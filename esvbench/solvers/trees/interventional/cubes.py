"""One row's game as a sum of *cubes*, each worth its value when all of some players and none of others are present."""

from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import MOST_SLOTS, Paths, take_step
from esvbench.solvers.structured.base import RowGame
from esvbench.solvers.structured.subsets import sum_over_subsets
from esvbench.solvers.trees.interventional.masks import WEIGHTS, DistinctMasks, count_distinct, size_of
from esvbench.solvers.trees.interventional.terms import joint_weights
from esvbench.system.jit import scratch_kernel
from esvbench.system.memory import empty_table
from esvbench.system.simd import popcount
from esvbench.system.wide import first_lane

_GUESSED_CUBES_PER_STEP, _GUESSED_MEMBERS, _MOST_GUESSED_CUBES = 6, 6, 1 << 22
_JOINS, _LEAVES, _ABSENT = 0, 1, 2  # The kinds of move. The last is added for one of a cube's absent players.
_PADDED_WEIGHTS = np.pad(WEIGHTS, 1)  # A move that no player can make reads the padding, and is not used.


class Cubes(NamedTuple):
    values: np.ndarray
    starts: np.ndarray  # Where each cube's run of `members` starts, and where the last one ends.
    present_counts: np.ndarray  # The first so many of a run must be present, and the rest absent.
    members: np.ndarray

    @classmethod
    def of(cls, paths: Paths, cells: np.ndarray) -> Cubes:
        """In `cells`, the one explained row follows the background."""
        distinct = DistinctMasks.empty(cells.shape[1] - 1, paths.slots)
        masks = paths.masks(cells.shape[1])
        slot_players, partners = np.empty(len(masks), np.int32), np.empty(cells.shape[1], masks.dtype)
        find = partial(_find_cubes, paths, cells, distinct, masks, slot_players, partners)
        room = min(_MOST_GUESSED_CUBES, _GUESSED_CUBES_PER_STEP * paths.steps.size)
        cubes = cls._empty(room, room * min(paths.slots, _GUESSED_MEMBERS))
        count, members = find(cubes)
        if count > cubes.values.size or members > cubes.members.size:
            cubes = cls._empty(count, members)
            find(cubes)
        return cls(
            cubes.values[:count], cubes.starts[: count + 1], cubes.present_counts[:count], cubes.members[:members]
        )

    @classmethod
    def _empty(cls, count: int, members: int) -> Cubes:
        starts, present_counts = np.empty(count + 1, np.int64), np.empty(count, np.int64)
        return cls(np.empty(count), starts, present_counts, np.empty(members, np.int32))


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
        moves, changes = np.empty(4), np.zeros(is_member.size)
        return _value_and_neighbours(self._cubes, is_member, _PADDED_WEIGHTS, moves, changes), changes

    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        singles, pairs, triples = (np.zeros(comb(players, size) if size <= largest else 0) for size in (1, 2, 3))
        weights = tuple(joint_weights(MOST_SLOTS, size) for size in (1, 2, 3))
        _add_joint_terms(self._cubes, weights, singles, pairs, triples)
        return [singles, pairs, triples][:largest]


@scratch_kernel
def _find_cubes(
    paths: Paths,
    cells: np.ndarray,
    distinct: DistinctMasks,
    masks: np.ndarray,
    slot_players: np.ndarray,
    partners: np.ndarray,
    cubes: Cubes,
) -> tuple[int, int]:
    """Returns how many cubes and members there are. It writes them for as long as they fit."""
    values, starts, present_counts, members = cubes
    background_size = distinct.masks.size
    count = end = starts[0] = 0
    for step in paths.steps:
        take_step(step, cells, paths.is_member, masks)
        slot_players[step.slot] = step.player
        if step.value == 0:
            continue
        absent = np.uint64(masks[step.depth + 1, background_size])
        partner_count = np.uint64(0)
        for candidate in masks[step.depth + 1, :background_size]:
            partners[partner_count] = candidate
            partner_count += np.uint64(not candidate & absent)
        for index in range(count_distinct(partners[:partner_count], step.slots, distinct)):
            present = distinct.masks[index]
            at, end, count = end, end + size_of(present | absent), count + 1
            if count > values.size or end > members.size:
                continue
            for side in (present, absent):
                mask = side
                while mask:
                    members[at] = slot_players[first_lane(mask)]
                    at += 1
                    mask &= mask - np.uint64(1)
            values[count - 1] = step.value * distinct.counts[index] / background_size
            present_counts[count - 1], starts[count] = size_of(present), end
    return count, end


@scratch_kernel
def _value_and_neighbours(
    cubes: Cubes, is_member: np.ndarray, weights: np.ndarray, moves: np.ndarray, changes: np.ndarray
) -> float:
    """`moves` is scratch space for what a move changes in a cube. Unsigned indices spare Numba a test of each."""
    values, starts, present_counts, members = cubes
    total, one = 0.0, np.uint64(1)
    for cube in range(np.uint64(values.size)):
        value, start, stop = values[cube], np.uint64(starts[cube]), np.uint64(starts[cube + one])
        middle = start + np.uint64(present_counts[cube])
        of_present = of_absent = np.uint64(0)
        for at in range(start, stop):
            of_present += np.uint64(is_member[np.uint64(members[at])] & (at < middle))
            of_absent += np.uint64(is_member[np.uint64(members[at])] & (at >= middle))
        # This is `value_in_cube`, for the group and for each kind of move.
        other_present, other_absent = middle - start - of_present + one, stop - middle - of_absent + one
        if_present, if_absent = value * (of_present > 0), value * (of_absent > 0)
        now = (if_present - if_absent) * weights[other_present, other_absent]
        total += now
        moves[_JOINS] = (value - if_absent) * weights[other_present - one, other_absent] - now
        moves[_LEAVES] = (value * (of_present > 1) - if_absent) * weights[other_present + one, other_absent] - now
        moves[_ABSENT + _JOINS] = (if_present - value) * weights[other_present, other_absent - one] - now
        moves[_ABSENT + _LEAVES] = (if_present - value * (of_absent > 1)) * weights[
            other_present, other_absent + one
        ] - now
        for at in range(start, stop):
            player = np.uint64(members[at])
            changes[player] += moves[np.uint64(_ABSENT * (at >= middle) + _LEAVES * is_member[player])]
    return total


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

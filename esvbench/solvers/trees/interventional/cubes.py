"""One row's game as a sum of *cubes*, each worth its value when all of some players and none of others are present."""

from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import MOST_SLOTS, Paths, take_step
from esvbench.solvers.structured.base import RowGame
from esvbench.solvers.structured.subsets import sum_over_subsets
from esvbench.solvers.trees.interventional.masks import WEIGHTS, DistinctMasks, count_distinct, size_of, value_in_cube
from esvbench.solvers.trees.interventional.terms import joint_weights
from esvbench.system.jit import kernel, scratch_kernel
from esvbench.system.memory import empty_table
from esvbench.system.simd import popcount
from esvbench.system.wide import first_lane

_GUESSED_CUBES_PER_STEP, _GUESSED_MEMBERS, _MOST_GUESSED_CUBES = 6, 6, 1 << 22


class Cubes(NamedTuple):
    values: np.ndarray
    starts: np.ndarray  # Where each cube's run of `members` starts, and where the last one ends.
    present_counts: np.ndarray  # The first so many of a run must be present, and the rest absent.
    members: np.ndarray
    signatures: np.ndarray  # Each has the bit of every member's number modulo 64.

    @classmethod
    def of(cls, paths: Paths, cells: np.ndarray) -> Cubes:
        """In `cells`, the one explained row follows the background."""
        distinct = DistinctMasks.empty(cells.shape[1] - 1, paths.slots)
        find = partial(_find_cubes, paths, cells, distinct, paths.masks(cells.shape[1]))
        room = min(_MOST_GUESSED_CUBES, _GUESSED_CUBES_PER_STEP * paths.steps.size)
        cubes = cls._empty(room, room * min(paths.slots, _GUESSED_MEMBERS))
        count, members = find(cubes)
        if count > cubes.values.size or members > cubes.members.size:
            cubes = cls._empty(count, members)
            find(cubes)
        return cls(
            cubes.values[:count],
            cubes.starts[: count + 1],
            cubes.present_counts[:count],
            cubes.members[:members],
            cubes.signatures[:count],
        )

    @classmethod
    def _empty(cls, count: int, members: int) -> Cubes:
        starts, present_counts = np.empty(count + 1, np.int64), np.empty(count, np.int64)
        return cls(np.empty(count), starts, present_counts, np.empty(members, np.int32), np.empty(count, np.uint64))


class _Neighbourhood(NamedTuple):
    is_member: np.ndarray
    value: float
    changes: np.ndarray


class CubeGame(RowGame):
    def __init__(self, cubes: Cubes) -> None:
        self._cubes = cubes
        self._latest: _Neighbourhood | None = None

    def table(self, players: np.ndarray) -> np.ndarray:
        cubes = self._cubes._replace(members=players.searchsorted(self._cubes.members).astype(np.int32))
        table = empty_table(1 << players.size)
        table[:] = 0
        _tabulate(cubes, players.size, True, table)
        sum_over_subsets(table, players.size)
        _tabulate(cubes, players.size, False, table)
        return table

    def value_and_neighbours(self, is_member: np.ndarray) -> tuple[float, np.ndarray]:
        """A search moves one player at a time, and then only the cubes that have that player change."""
        measure, latest = partial(_value_and_neighbours, self._cubes, WEIGHTS), self._latest
        moved = np.flatnonzero(is_member != latest.is_member) if latest else np.zeros(0)
        if latest and moved.size == 1:
            chosen = np.flatnonzero((self._cubes.signatures & np.uint64(1 << int(moved[0]) % 64)).astype(bool))
            (old_value, old_changes), (value, changes) = measure(latest.is_member, chosen), measure(is_member, chosen)
            value, changes = latest.value + (value - old_value), latest.changes + (changes - old_changes)
        else:
            value, changes = measure(is_member, np.arange(self._cubes.values.size))
        self._latest = _Neighbourhood(is_member.copy(), value, changes)
        return value, changes

    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        singles, pairs, triples = (np.zeros(comb(players, size) if size <= largest else 0) for size in (1, 2, 3))
        _add_joint_terms(
            self._cubes, tuple(joint_weights(MOST_SLOTS, size) for size in (1, 2, 3)), singles, pairs, triples
        )
        return [singles, pairs, triples][:largest]


@kernel
def _find_cubes(
    paths: Paths, cells: np.ndarray, distinct: DistinctMasks, masks: np.ndarray, cubes: Cubes
) -> tuple[int, int]:
    """Returns how many cubes and members there are. It writes them for as long as they fit."""
    values, starts, present_counts, members, signatures = cubes
    background_size = distinct.masks.size
    slot_players = np.empty(len(masks), np.int32)
    count = end = starts[0] = 0
    for step in paths.steps:
        take_step(step, cells, paths.is_member, masks)
        slot_players[step.slot] = step.player
        if step.value == 0:
            continue
        absent = np.uint64(masks[step.depth + 1, background_size])
        for index in range(count_distinct(masks[step.depth + 1, :background_size], step.slots, distinct)):
            present = distinct.masks[index]
            if present & absent:
                continue
            at, end, count = end, end + size_of(present | absent), count + 1
            if count > values.size or end > members.size:
                continue
            signature = np.uint64(0)
            for side in (present, absent):
                mask = side
                while mask:
                    members[at] = slot_players[first_lane(mask)]
                    signature |= np.uint64(1) << np.uint64(members[at] & 63)
                    at += 1
                    mask &= mask - np.uint64(1)
            values[count - 1] = step.value * distinct.counts[index] / background_size
            present_counts[count - 1], signatures[count - 1], starts[count] = size_of(present), signature, end
    return count, end


@kernel
def _value_and_neighbours(
    cubes: Cubes, weights: np.ndarray, is_member: np.ndarray, chosen: np.ndarray
) -> tuple[float, np.ndarray]:
    values, starts, present_counts, members, _ = cubes
    total, changes = 0.0, np.zeros(is_member.size)
    if_moved = np.empty((2, 2))  # [whether the player is an absent one, whether it leaves]
    for cube in chosen:
        value = values[cube]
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
        now = value_in_cube(weights, present, absent, of_present, of_absent)
        total += value * now
        for leaves in range(2):  # A move that no player can make reads a wrong weight, which is not used.
            if_moved[0, leaves] = value_in_cube(weights, present, absent, of_present + 1 - 2 * leaves, of_absent)
            if_moved[1, leaves] = value_in_cube(weights, present, absent, of_present, of_absent + 1 - 2 * leaves)
        for at in range(start, stop):
            player = np.uint64(members[at])
            changes[player] += value * (if_moved[np.uint64(at >= middle), np.uint64(is_member[player])] - now)
    return total, changes


@scratch_kernel
def _add_joint_terms(
    cubes: Cubes, weights: tuple[np.ndarray, ...], singles: np.ndarray, pairs: np.ndarray, triples: np.ndarray
) -> None:
    """Adds what each set of one to three players is worth beyond its subsets. An empty array is skipped."""
    values, starts, present_counts, members, _ = cubes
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
    values, starts, present_counts, members, _ = cubes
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

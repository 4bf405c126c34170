"""A solved game: an exactly known part, plus an estimate of the rest if there is any."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esvbench.errors import InputError
from esvbench.games.sums import TableSum
from esvbench.games.tables import members
from esvbench.solvers.listing import check_group_count, groups_of_size, place_of
from esvbench.solvers.tables.singles import pair_interactions, single_values
from esvbench.solvers.tables.sweep import sweep
from esvbench.system.jit import kernel
from esvbench.system.simd import popcount
from esvbench.system.threads import available_cores, over_blocks

_MERGED_PLAYERS = 24  # Up to here, ranking groups of every size is worth one table of all of them.
_ROUNDING = 1e-12  # Relative to the game's values.
_NEGLIGIBLE = 1e-6  # Relative to the largest Shapley value. float32 models are this noisy.


@dataclass(frozen=True)
class Estimate:
    """Arrays have the values in row 0 and their standard errors in row 1, ordered as `groups_of_size`."""

    start: float  # This part's share of the empty coalition's value.
    start_error: float
    groups: list[np.ndarray]  # One array per size, from 1.
    pairs: np.ndarray  # Interactions.
    silent: np.ndarray  # Players that never changed a sampled value.


class RankedGroup(NamedTuple):
    members: list[int]
    value: float
    error: float


@dataclass(frozen=True)
class Solution:
    tables: TableSum
    additive: np.ndarray  # Contributions that involve no other player.
    max_group_size: int
    sampled: Estimate | None = None
    offset: float = 0.0

    @property
    def players(self) -> int:
        return self.tables.players

    @property
    def start(self) -> float:
        """The value of the empty coalition."""
        tabulated = float(sum(part.table[0] for part in self.tables.parts))
        return self.offset + tabulated + (self.sampled.start if self.sampled else 0)

    @cached_property
    def shapley(self) -> np.ndarray:
        values = self.additive + (self.sampled.groups[0][0] if self.sampled else 0)
        for players, table in self.tables.parts:
            values[players] += single_values(table, available_cores())
        return values

    @property
    def shapley_error(self) -> np.ndarray:
        return self.sampled.groups[0][1] if self.sampled else np.zeros(self.players)

    @cached_property
    def interactions(self) -> np.ndarray:
        """[value or error, player, player]"""
        matrices = np.zeros((2, self.players, self.players))
        if self.sampled:
            first, second = groups_of_size(self.players, 2).T
            matrices[:, first, second] = matrices[:, second, first] = self.sampled.pairs
        for players, table in self.tables.parts:
            matrices[0][np.ix_(players, players)] += pair_interactions(table, available_cores())
        return matrices

    @cached_property
    def _part_values(self) -> list[np.ndarray]:
        return [sweep(part.table, available_cores()) for part in self.tables.parts]

    def group_value(self, group: list[int]) -> tuple[float, float]:
        """The value of a group of distinct players, and its standard error."""
        if not group:
            return 0.0, 0.0
        value, error = float(self._known_values(np.array([group]))[0]), 0.0
        if self.sampled and (audible := [player for player in group if not self.sampled.silent[player]]):
            if len(audible) > len(self.sampled.groups):
                raise InputError(
                    f"This estimate covers groups of up to {self.max_group_size} features; "
                    f"explain again with max_group_size={len(group)}."
                )
            sampled, error = self.sampled.groups[len(audible) - 1][:, place_of(audible)].tolist()
            value += sampled
        return value, error

    def _known_values(self, groups: np.ndarray) -> np.ndarray:
        values = self.additive[groups].sum(axis=1)
        for part, part_values in zip(self.tables.parts, self._part_values, strict=True):
            bits = np.zeros(self.players, np.intp)
            bits[part.players] = 1 << np.arange(part.players.size)
            masks = sum(bits[member] for member in groups.T)
            values += np.where(masks, part_values[masks], 0)
        return values

    def top_groups(self, sign: int, max_size: int) -> list[RankedGroup]:
        """For each size, the group that goes furthest in the direction of `sign`.

        A size is left out unless its best group clearly beats every smaller one. So no listed group has a
        member that adds nothing.
        """
        rounding = _ROUNDING * (abs(self.start) + abs(self.shapley.sum()))
        margin = max(rounding, _NEGLIGIBLE * np.abs(self.shapley).max(initial=0))
        ranked: list[RankedGroup] = []
        for group in self._best_of_each_size(sign, min(max_size, self.players)):
            to_beat = sign * ranked[-1].value + 2 * group.error if ranked else 0
            if sign * group.value > to_beat + margin:
                ranked.append(group)
        return ranked

    def _best_of_each_size(self, sign: int, largest: int) -> Iterator[RankedGroup]:
        if not self.sampled and not self.tables.parts:
            order = np.argsort(-sign * self.additive, kind="stable")
            for size, value in enumerate(np.cumsum(self.additive[order])[: min(largest, _MERGED_PLAYERS)].tolist(), 1):
                yield RankedGroup(sorted(order[:size].tolist()), value, 0.0)
        elif not self.sampled and (self.tables.active.size <= _MERGED_PLAYERS or self.tables.merges_for_free):
            players, table = self.tables.merged()
            values = self._part_values[0] if len(self.tables.parts) == 1 else sweep(table, available_cores(), True)
            winners = np.array(over_blocks(_best_by_size, values.size, available_cores(), values, sign))
            for masks in winners.T[1 : largest + 1]:
                mask = int(max(masks[masks >= 0], key=lambda mask: sign * values[mask]))
                yield RankedGroup(players[members(mask)].tolist(), float(values[mask]), 0.0)
        else:
            for size in range(1, min(largest, self.max_group_size) + 1):
                check_group_count(self.players, size)
                groups = groups_of_size(self.players, size)
                scores = sign * self._known_values(groups)
                if self.sampled:
                    scores += sign * self.sampled.groups[size - 1][0]
                    null = self.sampled.silent.copy()
                    null[self.tables.active] = False
                    scores[null[groups].any(axis=1)] = -np.inf
                group = groups[scores.argmax()].tolist()
                yield RankedGroup(group, *self.group_value(group))


@kernel
def _best_by_size(values: np.ndarray, sign: int, start: int, stop: int) -> np.ndarray:
    """The best mask of each size in a block, or -1."""
    sizes = popcount(values.size - 1) + 1
    winners, best = np.full(sizes, -1), np.full(sizes, -np.inf)
    for mask in range(start, stop):
        size, score = np.uint64(popcount(mask)), sign * values[np.uint64(mask)]
        if score > best[size]:
            winners[size], best[size] = mask, score
    return winners

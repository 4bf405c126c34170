"""A game held as a sum of small tables, each over some of the players."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esvbench.system.jit import kernel
from esvbench.system.memory import empty_table

_ALWAYS_MERGED = 1 << 12
_RUN_BITS = 8


class SubTable(NamedTuple):
    players: np.ndarray  # Ascending; bit i of the table stands for players[i].
    table: np.ndarray

    def without_null_players(self) -> SubTable:
        null = np.array([_is_null(self.table, 1 << bit) for bit in range(self.players.size)], dtype=bool)
        if not null.any():
            return self
        kept = tuple(0 if is_null else slice(None) for is_null in null[::-1])
        return SubTable(self.players[~null], np.array(self.table.reshape((2,) * null.size)[kept]).ravel())


class _JoinedParts(NamedTuple):
    """The parts of a sum, laid end to end for a kernel."""

    widths: np.ndarray  # Each part's number of players.
    players: np.ndarray
    tables: np.ndarray


@dataclass(frozen=True)
class TableSum:
    players: int
    parts: list[SubTable]

    @classmethod
    def of_table(cls, table: np.ndarray) -> TableSum:
        players = table.size.bit_length() - 1
        return cls(players, [SubTable(np.arange(players), table)])

    @property
    def entries(self) -> int:
        return sum(part.table.size for part in self.parts)

    @property
    def empty_value(self) -> float:
        return float(sum(part.table[0] for part in self.parts))

    @cached_property
    def active(self) -> np.ndarray:
        """The players that appear in some part."""
        return np.unique(np.concatenate([np.empty(0, np.intp), *(part.players for part in self.parts)]))

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        return _look_up(np.ascontiguousarray(coalitions.T), self._joined)

    @cached_property
    def _joined(self) -> _JoinedParts:
        players, tables = [part.players for part in self.parts], [part.table for part in self.parts]
        return _JoinedParts(
            widths=np.array(list(map(len, players))),
            players=np.concatenate(players),
            tables=tables[0] if len(tables) == 1 else np.concatenate(tables),
        )

    def compact(self) -> TableSum:
        """Returns the same game without null players, as one table if that takes no more memory."""
        if len(self.parts) > 1 and self.merges_for_free:
            return TableSum(self.players, [self.merged().without_null_players()])
        parts = [part.without_null_players() for part in self.parts]
        if len(parts) > 1 and sum(part.table.size for part in parts) < self.entries:
            # Tables that share one array would keep the dropped entries alive.
            return TableSum(self.players, [SubTable(players, table.copy()) for players, table in parts]).compact()
        return TableSum(self.players, parts)

    @property
    def merges_for_free(self) -> bool:
        return 1 << self.active.size <= max(_ALWAYS_MERGED, self.entries)

    def merged(self) -> SubTable:
        """Returns the sum as one table over the active players."""
        if not self.parts:
            return SubTable(self.active, np.zeros(1))
        return _merge(sorted(self.parts, key=lambda part: part.players[::-1].tolist()))


def _merge(parts: list[SubTable]) -> SubTable:
    """Merges each half and adds the two. Sorted neighbours share players, so few sums are as large as the result."""
    if len(parts) == 1:
        return parts[0]
    first, second = _merge(parts[: len(parts) // 2]), _merge(parts[len(parts) // 2 :])
    players = np.array(sorted({*first.players.tolist(), *second.players.tolist()}), dtype=np.intp)
    return SubTable(players, _sum_over(players, [first, second]))


def spread(part: SubTable, players: np.ndarray) -> np.ndarray:
    """Returns the part's table over a superset of its players."""
    return part.table if part.players.size == players.size else _sum_over(players, [part])


def _sum_over(players: np.ndarray, parts: Sequence[SubTable]) -> np.ndarray:
    table = empty_table(1 << players.size)
    table[:] = 0
    for part in parts:
        _add_spread(table, part.table, players.searchsorted(part.players))
    return table


@kernel
def _look_up(present: np.ndarray, parts: _JoinedParts) -> np.ndarray:
    widths, players, tables = parts
    values, indices = np.zeros(present.shape[1]), np.empty(present.shape[1], np.intp)
    first_player = first_entry = 0
    for width in widths:
        indices[:] = first_entry
        for bit in range(width):
            player = players[first_player + bit]
            for coalition in range(indices.size):
                indices[coalition] += present[player, coalition] << bit
        for coalition in range(indices.size):
            values[coalition] += tables[indices[coalition]]
        first_player, first_entry = first_player + width, first_entry + (1 << width)
    return values


@kernel
def _add_spread(table: np.ndarray, smaller: np.ndarray, positions: np.ndarray) -> None:
    """Adds to each table[S] the entry of `smaller` whose index is the bits of S at `positions`."""
    run = min(table.size, 1 << _RUN_BITS)
    offsets = np.zeros(run, np.uint64)
    for bit, position in enumerate(positions):
        for low in range(run):
            offsets[low] += np.uint64((low >> position & 1) << bit)
    for start in range(0, table.size, run):
        source = 0
        for bit, position in enumerate(positions):
            source += (start >> position & 1) << bit
        for low in range(run):
            table[np.uint64(start + low)] += smaller[np.uint64(source) + offsets[low]]


@kernel
def _is_null(table: np.ndarray, bit: int) -> bool:
    for others in range(table.size // 2):
        without = others + (others & -bit)
        if table[without] != table[without + bit]:
            return False
    return True

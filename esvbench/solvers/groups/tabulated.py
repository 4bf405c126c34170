"""Any group's exact value, from a game's tables. They are solved when they are first asked about."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from math import comb, inf
from typing import Self

import numpy as np

from esvbench.games.sums import SubTable, TableSum, spread
from esvbench.games.tables import members
from esvbench.solvers.groups.base import LARGEST_RANKED, Groups, Measured, RankedGroup
from esvbench.solvers.groups.listing import flags_up_to, group_indices, groups_of_size
from esvbench.solvers.indices import Index
from esvbench.solvers.tables.indices import index_values
from esvbench.solvers.tables.singles import pair_interactions, single_values
from esvbench.solvers.tables.sweep import sweep
from esvbench.system.jit import kernel
from esvbench.system.simd import popcount
from esvbench.system.threads import available_cores, over_blocks

_REMEMBERED_LAYOUTS = 256


class TabulatedGroups(Groups):
    def __init__(self, tables: TableSum, max_size: int) -> None:
        self.tables = tables
        self.players = tables.active
        self.max_size = max_size

    @property
    def ranks_every_size(self) -> bool:
        return self.players.size <= LARGEST_RANKED or self.tables.merges_for_free

    @property
    def nbytes(self) -> float:
        return 8 * self.tables.entries

    @property
    def known_size(self) -> float:
        return inf

    @classmethod
    def listed_in_each(cls, games: Sequence[Self], pool: np.ndarray, largest: int, singles: np.ndarray) -> Measured:
        """Keeps no solved table, which would double the results' memory."""
        flags = flags_up_to(pool.size, largest)

        @lru_cache(maxsize=_REMEMBERED_LAYOUTS)
        def masks_in(players: tuple[int, ...]) -> np.ndarray:
            return flags @ ((pool[:, None] == np.array(players, int)) @ (1 << np.arange(len(players))))

        values = np.zeros((len(games), len(flags)))
        for row, game in zip(values, games, strict=True):
            for players, table in game.tables.parts:
                solved = sweep(table, available_cores())
                solved[0] = 0
                row += solved[masks_in(tuple(players.tolist()))]
        return Measured.exactly(values)

    def shapley_values(self) -> np.ndarray:
        values = np.zeros(self.tables.players)
        for players, table in self.tables.parts:
            values[players] += single_values(table, available_cores())
        return values

    def values(self, groups: np.ndarray) -> Measured:
        values = np.zeros(len(groups))
        for part, solved in zip(self.tables.parts, self._solved_parts, strict=True):
            bits = np.zeros(self.tables.players, np.intp)
            bits[part.players] = 1 << np.arange(part.players.size)
            masks = sum(bits[member] for member in groups.T)
            values += np.where(masks, solved[masks], 0)
        return Measured.exactly(values)

    def interactions(self) -> Measured:
        matrix = np.zeros((self.players.size, self.players.size))
        for players, table in self.tables.parts:
            indices = self.players.searchsorted(players)
            matrix[np.ix_(indices, indices)] += pair_interactions(table, available_cores())
        return Measured.exactly(matrix[np.tril_indices(self.players.size, -1)])

    def index_values(self, players: int, index: Index) -> np.ndarray:
        """No index depends on null players, or gives anything to a set that has one."""
        by_size = [np.zeros(comb(players, size)) for size in range(1, index.order + 1)]
        for part in self.tables.parts:
            for size, values in enumerate(index_values(part.table, index), 1):
                if part.players.size == players:
                    by_size[size - 1] += values
                else:
                    by_size[size - 1][group_indices(part.players[groups_of_size(part.players.size, size)])] += values
        return np.concatenate(by_size)

    def every_value(self) -> np.ndarray:
        values = self._solved_whole()
        values[0] = 0.0  # It is zero but for rounding.
        return spread(SubTable(self.players, values), np.arange(self.tables.players))

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        if not self.ranks_every_size:
            return super().best_of_each_size(sign, largest)
        values = self._solved_whole()
        by_block = np.array(over_blocks(_best_by_size, values.size, available_cores(), values, sign))
        best = []
        for masks in by_block.T[1 : largest + 1]:
            mask = int(max(masks[masks >= 0], key=lambda mask: sign * values[mask]))
            best.append(RankedGroup(self.players[members(mask)].tolist(), float(values[mask]), 0.0))
        return best

    def _solved_whole(self) -> np.ndarray:
        """The value of every group of `players`, by bitmask."""
        if len(self.tables.parts) == 1:
            return self._solved_parts[0]
        return sweep(self.tables.merged().table, available_cores(), in_place=True)

    @cached_property
    def _solved_parts(self) -> list[np.ndarray]:
        return [sweep(part.table, available_cores()) for part in self.tables.parts]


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

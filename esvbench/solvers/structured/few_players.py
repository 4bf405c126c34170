"""Wide games in which each row moves only a few players, as with sparse data. Each row is solved among its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import comb
from typing import Any, NamedTuple

import numpy as np

from esvbench.games.sums import SubTable, spread
from esvbench.solvers.groups.listing import group_indices, groups_of_size
from esvbench.solvers.indices import Index
from esvbench.solvers.structured.base import Kept, OnProgress, RowGame, ScoreGames, Values


class Narrowed(NamedTuple):
    games: ScoreGames  # Of one row.
    players: np.ndarray  # Which of all the players it has, ascending.


@dataclass
class AmongFewPlayers(ScoreGames):
    """`narrow` gives the game of one of the whole's rows, without its null players."""

    whole: ScoreGames
    narrow: Callable[[Any, int], Narrowed]
    rows: int

    def __post_init__(self) -> None:
        self.players, self.constant = self.whole.players, self.whole.constant

    def take(self, rows: slice | np.ndarray) -> AmongFewPlayers:
        return replace(self, whole=self.whole.take(rows), rows=np.arange(self.rows)[rows].size)

    def varies(self) -> np.ndarray:
        return self.whole.varies()

    def shapley_values(self, on_progress: OnProgress, kept: Kept | None = None) -> Values:
        values, mean = np.zeros((self.rows, self.players)), self.constant
        for row in range(self.rows):
            games, players = self.narrow(self.whole, row)
            (values[row, players],), mean = games.shapley_values(lambda _: None)
            on_progress((row + 1) / self.rows)
        return Values(values, mean)

    def set_terms(self, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
        by_row = (_set_terms(self.narrow(self.whole, row), pool, size, index) for row in range(self.rows))
        return np.array(list(by_row))

    def with_joined(self, members: list[int]) -> AmongFewPlayers:
        return replace(self, whole=self.whole.with_joined(members))

    def row_game(self, row: int) -> RowGame:
        return _NarrowedRow(self.narrow(self.whole, row))

    def term_work(self, pool_size: int, largest: int) -> np.ndarray:
        return self.whole.term_work(min(pool_size, int(self.take(slice(1)).varies().sum())), largest)

    @property
    def most_tabulated(self) -> int:
        return self.whole.most_tabulated


class _NarrowedRow(RowGame):
    def __init__(self, narrowed: Narrowed) -> None:
        self._narrowed, self._game = narrowed, narrowed.games.row_game(0)

    def table(self, players: np.ndarray) -> np.ndarray:
        own = np.intersect1d(players, self._narrowed.players)
        return spread(SubTable(own, self._game.table(self._narrowed.players.searchsorted(own))), players)

    def value_and_neighbours(self, is_member: np.ndarray) -> tuple[float, np.ndarray]:
        changes, players = np.zeros(is_member.size), self._narrowed.players
        value, changes[players] = self._game.value_and_neighbours(is_member[players])
        return value, changes

    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        return [_set_terms(self._narrowed, np.arange(players), size, None) for size in range(1, largest + 1)]


def _set_terms(narrowed: Narrowed, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
    """A set with a null player gets nothing."""
    terms, shared = np.zeros(comb(pool.size, size)), np.intersect1d(pool, narrowed.players)
    if shared.size >= size:
        sets = pool.searchsorted(shared)[groups_of_size(shared.size, size)]
        (terms[group_indices(sets)],) = narrowed.games.set_terms(narrowed.players.searchsorted(shared), size, index)
    return terms

"""A weighted sum of other scores. Every value that we compute is linear in the game."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from math import comb
from typing import NamedTuple

import numpy as np

from esvbench.solvers.groups.base import LARGEST_RANKED
from esvbench.solvers.indices import Index
from esvbench.solvers.structured.base import Kept, OnProgress, RowGame, ScoreGames, Values


class Summand(NamedTuple):
    games: ScoreGames
    weight: float
    member: int  # Which of the model's members it is a score of.


@dataclass
class SummedScore(ScoreGames):
    summands: list[Summand]
    offset: float
    members: int
    rows: int
    players: int

    def __post_init__(self) -> None:
        self.constant = self.offset + sum(weight * games.constant for games, weight, _ in self.summands)

    def take(self, rows: slice | np.ndarray) -> SummedScore:
        return replace(self._changed(lambda games: games.take(rows)), rows=np.arange(self.rows)[rows].size)

    def varies(self) -> np.ndarray:
        varies = np.zeros((self.rows, self.players), bool)
        for summand in self.summands:
            varies |= summand.games.varies()
        return varies

    def shapley_values(self, on_progress: OnProgress, kept: Kept | None = None) -> Values:
        total, mean = np.zeros((self.rows, self.players)), self.offset
        for done, (games, weight, member) in enumerate(self.summands):

            def show(fraction: float, done: int = done) -> None:
                on_progress((done + fraction) / len(self.summands))

            values = games.shapley_values(show, None if kept is None else kept.part(member, self.members))
            total += weight * values.shapley
            mean += weight * values.mean
        return Values(total, mean)

    def set_terms(self, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
        by_summand = (weight * games.set_terms(pool, size, index) for games, weight, _ in self.summands)
        return _total(by_summand, self.rows, comb(pool.size, size))

    def with_joined(self, members: list[int]) -> SummedScore:
        return self._changed(lambda games: games.with_joined(members))

    def row_game(self, row: int) -> RowGame:
        return _SummedRow([(games.row_game(row), weight) for games, weight, _ in self.summands])

    def term_work(self, pool_size: int, largest: int) -> np.ndarray:
        return _total((summand.games.term_work(pool_size, largest) for summand in self.summands), largest)

    @property
    def most_tabulated(self) -> int:
        """Each summand makes a table of its own."""
        halvings = max(0, len(self.summands) - 1).bit_length()
        return min((summand.games.most_tabulated for summand in self.summands), default=LARGEST_RANKED) - halvings

    def _changed(self, change: Callable[[ScoreGames], ScoreGames]) -> SummedScore:
        return replace(self, summands=[summand._replace(games=change(summand.games)) for summand in self.summands])


class _SummedRow(RowGame):
    def __init__(self, weighted_games: list[tuple[RowGame, float]]) -> None:
        self._weighted_games = weighted_games

    def table(self, players: np.ndarray) -> np.ndarray:
        return _total((weight * game.table(players) for game, weight in self._weighted_games), 1 << players.size)

    def value_and_neighbours(self, is_member: np.ndarray) -> tuple[float, np.ndarray]:
        total, total_changes = 0.0, np.zeros(is_member.size)
        for game, weight in self._weighted_games:
            value, changes = game.value_and_neighbours(is_member)
            total += weight * value
            total_changes += weight * changes
        return total, total_changes

    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        totals = [np.zeros(comb(players, size)) for size in range(1, largest + 1)]
        for game, weight in self._weighted_games:
            for total, terms in zip(totals, game.joint_terms(players, largest), strict=True):
                total += weight * terms
        return totals


def _total(arrays: Iterable[np.ndarray], *shape: int) -> np.ndarray:
    total = np.zeros(shape)
    for array in arrays:
        total += array
    return total

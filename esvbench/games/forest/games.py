"""The games of some rows under a sum of trees."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from esvbench.games.base import Game, Games
from esvbench.games.forest.paths import Nodes, Paths, tree_sums
from esvbench.games.function import FunctionGame

_TRUSTED_BITS = 44


@dataclass(frozen=True)
class Score:
    """One of a model's scores, as `constant + sign * sum of trees`. Two classes share their trees."""

    paths: Paths
    number: int  # Among the forest's own scores.
    sign: float
    constant: float

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        return self.constant + self.sign * tree_sums(self.paths, cells)


@dataclass(frozen=True)
class ForestGames(Games):
    """
    Attributes:
        background, rows: Used features x rows, as the trees compare them.
        owners: The player of each used feature.
        columns: rows x outputs of indices into `scores`.
        largest_score: A bound on the size of any score, and of any partial sum.
    """

    nodes: Nodes
    scores: list[Score]
    background: np.ndarray
    rows: np.ndarray
    owners: np.ndarray
    players: int
    columns: np.ndarray
    largest_score: float

    def __len__(self) -> int:
        return self.rows.shape[1]

    def __getitem__(self, number: int) -> Game:
        return FunctionGame(
            partial(self._values, number), self.take(slice(number, number + 1)).varies()[0], self.columns.shape[1], 0
        )

    def take(self, games: slice | np.ndarray) -> Self:
        return replace(self, rows=self.rows[:, games], columns=self.columns[games])

    def varies(self) -> np.ndarray:
        """games x players. False for a player that no tree tests, or whose values are the whole background's."""
        first, varies = self.background[:, :1], np.zeros((len(self), self.players), bool)
        is_constant = _are_equal(self.background, first).all(axis=1)
        varies[:, self.owners[~is_constant]] = True
        for feature in np.flatnonzero(is_constant):
            varies[:, self.owners[feature]] |= ~_are_equal(self.rows[feature], first[feature])
        return varies

    def _values(self, number: int, coalitions: np.ndarray) -> np.ndarray:
        scores, row = [self.scores[column] for column in self.columns[number]], self.rows[:, [number]]
        mixes = (np.where(coalition[self.owners, None], row, self.background) for coalition in coalitions)
        return np.array([[score(np.ascontiguousarray(mixed)).mean() for score in scores] for mixed in mixes])


def without_rounding(sums: np.ndarray, sizes: np.ndarray | float) -> np.ndarray:
    """For sums of terms of those total sizes, so that a probability of 0, 1/2 or 1 comes out as just that."""
    steps = np.ldexp(1.0, np.frexp(sizes)[1] - _TRUSTED_BITS)
    return np.round(sums / steps) * steps


def _are_equal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first == second) | (np.isnan(first) & np.isnan(second))

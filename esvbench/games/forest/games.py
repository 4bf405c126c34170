"""The games of some rows under a sum of trees."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from esvbench.games.base import Game
from esvbench.games.forest.nodes import Nodes, tree_sums
from esvbench.games.forest.paths import Paths
from esvbench.games.function import FunctionGame
from esvbench.games.structured import StructuredGames

_TRUSTED_BITS = 44


@dataclass(frozen=True, eq=False)
class Score:
    """One of a model's scores, as `constant + sign * sum of trees`. Two classes share their trees."""

    paths: Paths
    number: int  # Among the forest's own scores.
    sign: float
    constant: float
    mean_by_cover: float | None = None  # Of the sum of trees. It is worked out only where there is no background.


@dataclass(frozen=True)
class ForestGames(StructuredGames):
    """
    Attributes:
        background, rows: Used features x rows, as the trees compare them. With no background, the games are
            path-dependent: at a split on an absent feature, a row goes both ways, as the training data did.
        is_constant: For each used feature, whether it has one value in the whole background.
        is_small_job: Whether the whole call has few rows. That picks the kernel, for its checks too.
        owners: The player of each used feature.
        columns: rows x outputs of indices into `scores`.
        largest_score: A bound on the size of any score, and of any partial sum.
    """

    nodes: Nodes
    scores: list[Score]
    background: np.ndarray | None
    is_constant: np.ndarray
    rows: np.ndarray
    owners: np.ndarray
    players: int
    columns: np.ndarray
    largest_score: float
    is_small_job: bool = False

    def __len__(self) -> int:
        return self.rows.shape[1]

    def __getitem__(self, number: int) -> Game:
        return FunctionGame(
            partial(self._values, number), self.take(slice(number, number + 1)).varies()[0], self.columns.shape[1], 0
        )

    def take(self, games: slice | np.ndarray) -> Self:
        return replace(self, rows=self.rows[:, games], columns=self.columns[games])

    def of_scores(self, columns: np.ndarray) -> Self:
        return replace(self, columns=columns)

    def varies(self) -> np.ndarray:
        """games x players. False for a player that no tree tests, or whose values are the whole background's."""
        varies = np.zeros((len(self), self.players), bool)
        varies[:, self.owners[~self.is_constant]] = True
        if self.background is not None:
            for feature in self.is_constant.nonzero()[0]:
                varies[:, self.owners[feature]] |= ~are_equal(self.rows[feature], self.background[feature, 0])
        return varies

    def _values(self, number: int, coalitions: np.ndarray) -> np.ndarray:
        scores, row = [self.scores[column] for column in self.columns[number]], self.rows[:, [number]]

        def value(score: Score, is_present: np.ndarray) -> float:
            if self.background is None:
                sums = tree_sums(self.nodes, score.number, row, is_known=is_present)
            else:
                sums = tree_sums(self.nodes, score.number, np.where(is_present[:, None], row, self.background))
            return score.constant + score.sign * sums.mean()

        return np.array([[value(score, coalition[self.owners]) for score in scores] for coalition in coalitions])


def without_rounding(sums: np.ndarray, sizes: np.ndarray | float) -> np.ndarray:
    """For sums of terms of those total sizes, so that a probability of 0, 1/2 or 1 comes out as just that."""
    steps = np.ldexp(1.0, np.frexp(sizes)[1] - _TRUSTED_BITS)
    return np.round(sums / steps) * steps


def are_equal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first == second) | (np.isnan(first) & np.isnan(second))

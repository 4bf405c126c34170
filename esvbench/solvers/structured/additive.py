"""A linear model's score, as a summand beside others. By itself it takes `solvers/linear.py`."""

from dataclasses import dataclass
from math import comb

import numpy as np

from esvbench.games.linear import LinearGames
from esvbench.solvers.groups.base import AdditiveGroups
from esvbench.solvers.indices import Index
from esvbench.solvers.structured.base import Kept, OnProgress, RowGame, ScoreGames, Values


@dataclass
class AdditiveScore(ScoreGames):
    contributions: np.ndarray  # rows x players
    constant: float

    def __post_init__(self) -> None:
        self.players = self.contributions.shape[1]

    @classmethod
    def of(cls, games: LinearGames, column: int) -> AdditiveScore:
        additive = games.score(column)
        return cls(additive.contributions, float(additive.empty_values[0]))

    def take(self, rows: slice | np.ndarray) -> AdditiveScore:
        return AdditiveScore(self.contributions[rows], self.constant)

    def varies(self) -> np.ndarray:
        return self.contributions != 0

    def shapley_values(self, on_progress: OnProgress, kept: Kept | None = None) -> Values:
        return Values(self.contributions.copy(), self.constant)

    def set_terms(self, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
        return self.contributions[:, pool] if size == 1 else np.zeros((len(self.contributions), comb(pool.size, size)))

    def with_joined(self, members: list[int]) -> AdditiveScore:
        joined = self.contributions.copy()
        joined[:, members] = 0
        joined[:, members[0]] = self.contributions[:, members].sum(axis=1)
        return AdditiveScore(joined, self.constant)

    def row_game(self, row: int) -> RowGame:
        return _AdditiveRow(self.contributions[row])

    def term_work(self, pool_size: int, largest: int) -> np.ndarray:
        return np.zeros(largest)


class _AdditiveRow(RowGame):
    def __init__(self, contributions: np.ndarray) -> None:
        self._contributions = contributions

    def table(self, players: np.ndarray) -> np.ndarray:
        return AdditiveGroups(self._contributions[players]).every_value()

    def value_and_neighbours(self, is_member: np.ndarray) -> tuple[float, np.ndarray]:
        return float(self._contributions[is_member].sum()), np.where(is_member, -1, 1) * self._contributions

    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        return [self._contributions.copy(), *(np.zeros(comb(players, size)) for size in range(2, largest + 1))]

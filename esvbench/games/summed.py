"""The games of a model whose scores are weighted sums of its members' scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from esvbench.adapters.combination import WeightedSum
from esvbench.games.base import Game, Games
from esvbench.games.function import FunctionGame
from esvbench.games.structured import StructuredGames


@dataclass(frozen=True)
class SummedGames(StructuredGames):
    """Its members have the same rows and players. Their own `columns` mean nothing."""

    members: list[StructuredGames]
    combine: WeightedSum
    columns: np.ndarray
    players: int

    @classmethod
    def of(cls, members: list[StructuredGames], combine: WeightedSum) -> Self:
        return cls(members, combine, members[0].columns, members[0].players)

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, number: int) -> Game:
        row = self.take(slice(number, number + 1))

        def score(column: int, coalitions: np.ndarray) -> np.ndarray:
            total = np.full(len(coalitions), self.combine.offset(column))
            for term in self.combine.terms(column):
                game = row.members[term.member].of_scores(np.array([[term.column]]))[0]
                total += term.weight * game(coalitions)[:, 0]
            return total

        def values(coalitions: np.ndarray) -> np.ndarray:
            return np.column_stack([score(column, coalitions) for column in row.columns[0]])

        return FunctionGame(values, np.ones(self.players, bool), self.columns.shape[1], call_cost=0)

    @property
    def structure(self) -> type[Games]:
        return shared_structure([member.structure for member in self.members])

    def take(self, numbers: slice | np.ndarray) -> Self:
        return replace(self, members=[member.take(numbers) for member in self.members], columns=self.columns[numbers])

    def of_scores(self, columns: np.ndarray) -> Self:
        return replace(self, columns=columns)


def shared_structure(of_members: list[type[Games]]) -> type[Games]:
    """A sum of forests is still a sum of trees, and so on."""
    return of_members[0] if len(set(of_members)) == 1 else SummedGames

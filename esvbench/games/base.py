"""What every solver takes: a game, or a batch of games over the same players."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from esvbench.games.sums import TableSum


class Game(ABC):
    """A function from coalitions to one value per output.

    Attributes:
        varies: False for each player that is known to be null.
        call_cost: The most model rows that one coalition takes.
        has_cheap_permutations: Whether more permutations take less time than fitting or keeping those that were taken.
        calls_model: Whether its evaluations are rows that a model is sent, and not worked out from its trees.
        has_expensive_calls: Whether calls are to be spared, even with no budget.
    """

    has_cheap_permutations = has_expensive_calls = False
    calls_model = True
    players: int
    outputs: int
    varies: np.ndarray
    call_cost: int

    @abstractmethod
    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        """coalitions x players of booleans, to coalitions x outputs."""

    @abstractmethod
    def table_cost(self, limit: int) -> float:
        """The most model rows that `tabulate` takes beside the full coalition. Past `limit` it may be rough."""

    @abstractmethod
    def tabulate(self) -> list[TableSum]:
        """The whole game, for each output."""

    @property
    def full_value(self) -> np.ndarray:
        """Each output with every player present."""
        return self(np.ones((1, self.players), bool))[0]

    def assume_full_value(self, value: np.ndarray) -> None:  # noqa: B027
        """A game that would have to evaluate the full coalition may use this value instead."""


class Games(ABC):
    """A batch. A subclass may have a structure that lets a solver take all its games at once."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, number: int) -> Game: ...

    @property
    def structure(self) -> type[Games]:
        """What a solver goes by."""
        return type(self)

    def __iter__(self) -> Iterator[Game]:
        return map(self.__getitem__, range(len(self)))

    def __call__(self, numbers: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        """Each coalition's outputs in the game with its number. The numbers ascend."""
        distinct, firsts = np.unique(numbers, return_index=True)
        runs = np.split(coalitions, firsts[1:])
        return np.concatenate([self[number](run) for number, run in zip(distinct, runs, strict=True)])

    def take(self, numbers: slice) -> Games:
        return GameList([self[number] for number in range(len(self))[numbers]])


class GameList(Games):
    def __init__(self, games: Sequence[Game]) -> None:
        self._games = games

    def __len__(self) -> int:
        return len(self._games)

    def __getitem__(self, number: int) -> Game:
        return self._games[number]

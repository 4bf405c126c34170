"""What a structure provides for one of a model's scores. Everything about groups and interactions follows from it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from esvbench.solvers.groups.base import LARGEST_RANKED
from esvbench.solvers.indices import Index
from esvbench.system.reporting import reported

OnProgress = Callable[[float], None]


class Values(NamedTuple):
    shapley: np.ndarray  # rows x players
    mean: float  # The value when no player is present.


class RowGame(ABC):
    """One row's game, for the questions that are asked of a single row."""

    @abstractmethod
    def table(self, players: np.ndarray) -> np.ndarray:
        """Returns the value of each coalition of those players, by bitmask. All the others must be null.

        The table lacks the `constant` of its games.
        """

    @abstractmethod
    def value_and_neighbours(self, is_member: np.ndarray) -> tuple[float, np.ndarray]:
        """Returns a group's value, and for each player the change in it if that player joins or leaves."""

    @abstractmethod
    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        """Returns the joint terms of all sets of 1, 2 and up to 3 players, in the order of `groups_of_size`."""


class Kept(dict[Hashable, Any]):
    """What has been worked out ahead for many calls with one row each. It may take up to `most_bytes`."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self.lock = most_bytes, threading.Lock()

    def part(self, number: int, parts: int) -> Kept:
        return self.setdefault(("part", number), Kept(self.most_bytes // parts))


class ScoreGames(ABC):
    """The games of some rows, all of one score.

    Attributes:
        constant: What the tables of its row games lack.
    """

    players: int
    constant: float

    @abstractmethod
    def take(self, rows: slice | np.ndarray) -> ScoreGames: ...

    @abstractmethod
    def varies(self) -> np.ndarray:
        """rows x players. False where a player is known to be null."""

    @abstractmethod
    def shapley_values(self, on_progress: OnProgress, kept: Kept | None = None) -> Values: ...

    @abstractmethod
    def set_terms(self, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
        """Returns rows x the sets of that size among the pool's players, in the order of `groups_of_size`.

        With no index, these are the *joint terms*: a group's value is the sum of them over its subsets.
        """

    @abstractmethod
    def with_joined(self, members: list[int]) -> ScoreGames:
        """The games in which those players act as one, which is the first of them."""

    def group_values(self, members: list[int]) -> np.ndarray:
        """In each row, a group's value is the Shapley value of its members joined as one player."""
        return self.with_joined(members).shapley_values(lambda _: None).shapley[:, members[0]]

    def nested_values(self, order: list[int], shortest: int) -> np.ndarray:
        """Returns rows x the groups of the first `shortest` players of the order, of one more, and so on."""
        sizes = range(shortest, len(order) + 1)
        return np.column_stack([self.group_values(sorted(order[:size])) for size in reported(sizes, len(sizes))])

    @abstractmethod
    def row_game(self, row: int) -> RowGame: ...

    @abstractmethod
    def term_work(self, pool_size: int, largest: int) -> np.ndarray:
        """The nanoseconds, roughly, that one row's `set_terms` take for each size from 1 to `largest`."""

    @property
    def rows_at_once(self) -> int:
        """How many rows' `set_terms` take about as long as those of one row."""
        return 1

    @property
    def most_tabulated(self) -> int:
        """The most players for which a row's table takes no more than seconds."""
        return LARGEST_RANKED

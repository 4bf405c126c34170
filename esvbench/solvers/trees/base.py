"""What TreeSHAP provides for one score's trees, under either value function. Rows are used features x rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esvbench.solvers.indices import Index


class Values(NamedTuple):
    shapley: np.ndarray  # rows x players
    mean: float  # The sum of trees when no player is present.


class RowGame(ABC):
    """One row's game, for the questions that are asked of a single row."""

    @abstractmethod
    def table(self, players: np.ndarray) -> np.ndarray:
        """Returns the value of each coalition of those players, by bitmask. All the others must be null."""

    @abstractmethod
    def value_and_neighbours(self, is_member: np.ndarray) -> tuple[float, np.ndarray]:
        """Returns a group's value, and for each player the change in it if that player joins or leaves."""

    @abstractmethod
    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        """Returns the joint terms of all sets of 1, 2 and up to 3 players, in the order of `groups_of_size`."""


class TreeShap(ABC):
    @abstractmethod
    def shapley_values(self, rows: np.ndarray, on_progress: Callable[[float], None]) -> Values: ...

    @abstractmethod
    def set_terms(self, rows: np.ndarray, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
        """Returns rows x the sets of that size among the pool's players, in the order of `groups_of_size`.

        With no index, these are the *joint terms*: a group's value is the sum of them over its subsets.
        """

    @abstractmethod
    def row_game(self, row: np.ndarray, sign: float) -> RowGame:
        """The game of the sum of trees times the sign."""

    def for_single_rows(self, most_bytes: int) -> TreeShap:
        """One that may have prepared tables of up to that size, for many calls with one row each."""
        return self

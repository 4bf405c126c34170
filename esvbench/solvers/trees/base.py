"""What TreeSHAP provides for one score's trees, under either value function. Rows are used features x rows."""

from abc import ABC, abstractmethod

import numpy as np

from esvbench.solvers.indices import Index
from esvbench.solvers.structured.base import OnProgress, RowGame, Values


class TreeShap(ABC):
    """Its methods are those of `ScoreGames`, for the plain sum of trees."""

    @abstractmethod
    def shapley_values(self, rows: np.ndarray, on_progress: OnProgress) -> Values: ...

    @abstractmethod
    def set_terms(self, rows: np.ndarray, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray: ...

    @abstractmethod
    def row_game(self, row: np.ndarray, sign: float) -> RowGame:
        """The game of the sum of trees times the sign."""

    def for_single_rows(self, most_bytes: int) -> TreeShap:
        """One that may have prepared tables of up to that size, for many calls with one row each."""
        return self

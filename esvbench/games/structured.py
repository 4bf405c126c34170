"""Games of all a model's scores that are read off its structure."""

from abc import abstractmethod
from typing import Self

import numpy as np

from esvbench.games.base import Games


class StructuredGames(Games):
    """
    Attributes:
        columns: rows x outputs of the score to explain.
    """

    columns: np.ndarray
    players: int

    @abstractmethod
    def take(self, numbers: slice | np.ndarray) -> Self: ...

    @abstractmethod
    def of_scores(self, columns: np.ndarray) -> Self:
        """The same rows, with other `columns`."""

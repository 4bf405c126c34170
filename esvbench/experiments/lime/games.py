"""The games of many instances, which the experiment evaluates in shared batches."""

from collections.abc import Callable
from functools import partial

import numpy as np

from esvbench.games.base import Game, Games
from esvbench.games.function import FunctionGame


class FunctionGames(Games):
    """Games that one function evaluates together, from each coalition's game number and the coalitions."""

    def __init__(
        self, function: Callable[[np.ndarray, np.ndarray], np.ndarray], count: int, players: int, outputs: int
    ) -> None:
        self._function, self._count, self._outputs = function, count, outputs
        self._varies = np.ones(players, bool)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> Game:
        return FunctionGame(partial(self._in_one_game, number), self._varies, self._outputs)

    def __call__(self, numbers: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        return self._function(numbers, coalitions)

    def _in_one_game(self, number: int, coalitions: np.ndarray) -> np.ndarray:
        return self._function(np.full(len(coalitions), number), coalitions)

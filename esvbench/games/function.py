"""Games with no structure to offer, and games that are already tabulated."""

from collections.abc import Callable

import numpy as np

from esvbench.games.base import Game
from esvbench.games.mixture import as_mixture
from esvbench.games.sums import TableSum


class FunctionGame(Game):
    def __init__(
        self, function: Callable[[np.ndarray], np.ndarray], varies: np.ndarray, outputs: int, call_cost: int = 1
    ) -> None:
        self._function, self.players, self.outputs = function, varies.size, outputs
        self.varies, self.call_cost = varies, call_cost

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        return self._function(coalitions)

    def table_cost(self, limit: int) -> float:
        return self.call_cost * as_mixture(self).table_cost(limit)

    def tabulate(self) -> list[TableSum]:
        return as_mixture(self).tabulate()


class TableGame(Game):
    """One table of 2^n values."""

    outputs, call_cost = 1, 0

    def __init__(self, table: np.ndarray) -> None:
        self._tables, self._full_value = TableSum.of_table(table).compact(), table[-1:].copy()
        self.players = self._tables.players
        self.varies = np.isin(np.arange(self.players), self._tables.active)

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        return self._tables(coalitions)[:, None]

    @property
    def full_value(self) -> np.ndarray:
        return self._full_value

    def table_cost(self, limit: int) -> float:
        return 0

    def tabulate(self) -> list[TableSum]:
        return [self._tables]

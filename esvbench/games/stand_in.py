"""A model whose scores are worked out from its structure, and which stands in for the model itself."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from esvbench.data.base import Mixes
from esvbench.games.mixture import Evaluator, Mixture
from esvbench.games.sums import SubTable, TableSum
from esvbench.games.tabular import Ask, TabularModel

_BATCH_ROWS = 1 << 18  # Large, so that many mixes share their background row.
_BATCH_FLAGS = 1 << 24
_TABLE_CELLS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class StandInModel(TabularModel, ABC):
    @abstractmethod
    def __call__(self, mixes: Mixes) -> np.ndarray: ...

    @property
    @abstractmethod
    def is_used(self) -> np.ndarray:
        """For each player, whether the model reads it. The others are null."""

    @property
    def has_quick_tables(self) -> bool:
        """Whether it has `over_coalitions`, which is then quicker than finding the mixes that repeat."""
        return False

    def over_coalitions(
        self, row: int, background_rows: np.ndarray, players: np.ndarray, columns: list[int]
    ) -> np.ndarray:
        """Returns columns x background rows x every coalition of those players, by bitmask. The others are absent."""
        raise NotImplementedError

    @property
    def batch_rows(self) -> int:
        return min(_BATCH_ROWS, _BATCH_FLAGS // len(self.data.players.names) + 1)

    @cached_property
    def background_outputs(self) -> np.ndarray:
        """Of each distinct row."""
        numbers = self.data.distinct_background.numbers
        return self.in_batches(
            Mixes(np.zeros_like(numbers), numbers, np.zeros((numbers.size, self.is_used.size), bool))
        )

    def _mixture(self, row: int, columns: list[int], ask: Ask) -> Mixture:
        tokens = self._tokens(row) * self.is_used
        return StandInMixture(self, row, columns, tokens, self._evaluator(row, columns, ask))


class StandInMixture(Mixture):
    """Its permutations are worked out whole."""

    has_cheap_permutations = True
    calls_model = False

    def __init__(
        self, model: StandInModel, row: int, columns: list[int], tokens: np.ndarray, evaluator: Evaluator
    ) -> None:
        super().__init__(tokens, model.data.distinct_background.counts, evaluator, model._seed_of(row))
        self._model, self._row, self._columns = model, row, columns
        self._background_rows = model.data.distinct_background.numbers
        self.assume_full_value(model.row_outputs[row, columns])

    def tabulate_components(self, components: np.ndarray) -> list[TableSum]:
        if not self._model.has_quick_tables:
            return super().tabulate_components(components)
        layout, weights = self.table_layout(components), self.counts / self.counts.sum()
        by_family = []
        for players, family in zip(layout.table_players, layout.families, strict=True):
            tables, step = np.zeros((self.outputs, 1 << players.size)), max(1, _TABLE_CELLS_AT_ONCE >> players.size)
            for start in range(0, family.size, step):
                chosen = family[start : start + step]
                values = self._model.over_coalitions(self._row, self._background_rows[chosen], players, self._columns)
                tables += np.einsum("c,ocm->om", weights[chosen], values)
            by_family.append([SubTable(players, table) for table in tables])
        return [TableSum(self.players, list(parts)).compact() for parts in zip(*by_family, strict=True)]

    def empty_share(self, components: np.ndarray) -> np.ndarray:
        outputs = self._model.background_outputs[components][:, self._columns]
        return np.einsum("c,co->o", self.counts[components] / self.counts.sum(), outputs)

    def permutation_costs(self, components: np.ndarray, orders: np.ndarray) -> np.ndarray:
        return np.cumsum(2 * self.varying_counts[components])

    def along_permutations(self, components: np.ndarray, orders: np.ndarray) -> np.ndarray:
        return self._model.along_permutations(self._row, self._background_rows[components], orders, self._columns)

"""A model's trees and link function, standing in for the model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from esvbench.adapters.links import Link
from esvbench.data.base import Mixes
from esvbench.games.forest.games import ForestGames, without_rounding
from esvbench.games.forest.mixes import Trees, mixed_sums
from esvbench.games.forest.walks import walked_sums
from esvbench.games.mixture import Mixture, positions_in
from esvbench.games.tabular import Ask, TabularModel

_BATCH_ROWS = 1 << 18  # Large, so that many mixes share their background row.
_BATCH_FLAGS = 1 << 24


@dataclass(frozen=True)
class ForestModel(TabularModel):
    games: ForestGames
    link: Link

    calls_model = False

    def __call__(self, mixes: Mixes) -> np.ndarray:
        sums = mixed_sums(self.trees, self.rows, self.background, mixes)
        return self.outputs(dict(enumerate(sums.T)), self._all_columns).T

    @property
    def batch_rows(self) -> int:
        return min(_BATCH_ROWS, _BATCH_FLAGS // self.games.players + 1)

    def _mixture(self, row: int, columns: list[int], ask: Ask) -> Mixture:
        tokens = self._tokens(row) * np.isin(np.arange(self.games.players), self.games.owners)  # Others are null.
        counts, evaluator = self.data.distinct_background.counts, self._evaluator(row, columns, ask)
        return _ForestMixture(self, row, columns, tokens, counts, evaluator, self._seed_of(row))

    def scores_behind(self, columns: list[int]) -> set[int]:
        """Those of the forest's own scores that the columns depend on."""
        return {self.games.scores[column].number for column in self._columns_behind(columns)}

    def outputs(self, sums: dict[int, np.ndarray], columns: list[int]) -> np.ndarray:
        """From the sums of trees by score, to an array for each of the columns."""
        scores = [self.games.scores[column] for column in self._columns_behind(columns)]
        raw = np.empty((len(scores), *sums[scores[0].number].shape))
        for score, own in zip(scores, raw, strict=True):
            np.multiply(sums[score.number], score.sign, out=own)
            own += score.constant
        if self.link.curve == "identity":
            return without_rounding(raw, self._largest_score)
        return self.link(raw)[columns] if self.link.mixes_scores else self.link(raw)

    @cached_property
    def trees(self) -> Trees:
        return Trees.of(self.games.nodes, self.games.owners, self.games.rows.dtype)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.ascontiguousarray(self.games.rows.T)

    @cached_property
    def background(self) -> np.ndarray:
        return np.ascontiguousarray(self.games.background.T)

    @cached_property
    def background_outputs(self) -> np.ndarray:
        """Of each distinct row."""
        numbers = self.data.distinct_background.numbers
        return self(Mixes(np.zeros_like(numbers), numbers, np.zeros((numbers.size, self.games.players), bool)))

    @cached_property
    def _largest_score(self) -> float:
        nodes = self.games.nodes
        leaves = np.where(nodes.left < 0, np.abs(nodes.values).max(axis=1), 0)
        return np.maximum.reduceat(leaves, nodes.roots).sum() + max(abs(own.constant) for own in self.games.scores)

    @property
    def _all_columns(self) -> list[int]:
        return list(range(len(self.games.scores)))

    def _columns_behind(self, columns: list[int]) -> list[int]:
        return self._all_columns if self.link.mixes_scores else columns


class _ForestMixture(Mixture):
    """Its walks are read off the trees whole."""

    has_cheap_walks = True

    def __init__(self, model: ForestModel, row: int, columns: list[int], *mixture: Any) -> None:
        super().__init__(*mixture)
        self._model, self._row, self._columns = model, model.rows[row], columns
        self._background_rows = model.data.distinct_background.numbers

    def empty_share(self, components: np.ndarray) -> np.ndarray:
        outputs = self._model.background_outputs[components][:, self._columns]
        return np.einsum("c,co->o", self.counts[components] / self.counts.sum(), outputs)

    def walk_costs(self, components: np.ndarray, orders: np.ndarray) -> np.ndarray:
        return np.cumsum(2 * self.varying_counts[components])

    def walk(self, components: np.ndarray, orders: np.ndarray) -> np.ndarray:
        model, others, positions = self._model, self._background_rows[components], positions_in(orders)
        sums = {
            score: walked_sums(model.trees, score, self._row, model.background, others, positions)
            for score in model.scores_behind(self._columns)
        }
        return model.outputs(sums, self._columns)

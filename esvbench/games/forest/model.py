"""A model's trees and link function, standing in for the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from esvbench.adapters.links import Link
from esvbench.data.base import Mixes
from esvbench.games.forest.games import ForestGames, without_rounding
from esvbench.games.forest.mixes import Trees, mixed_sums
from esvbench.games.forest.pairs import PairPlan, pair_sums
from esvbench.games.forest.permutations import permutation_sums
from esvbench.games.mixture import positions_in
from esvbench.games.stand_in import StandInModel
from esvbench.games.tabular import RowNumbers


@dataclass(frozen=True)
class ForestModel(StandInModel):
    games: ForestGames
    link: Link

    @property
    def uses_threads(self) -> bool:
        return True

    def __call__(self, mixes: Mixes) -> np.ndarray:
        sums = mixed_sums(self.trees, self.rows, self.background, mixes)
        return self.outputs(dict(enumerate(sums.T)), self._all_columns).T

    def sums_of(self, cells: np.ndarray, mixes: Mixes) -> np.ndarray:
        """The scores before the link function, for other explained rows: used features x rows."""
        sums = mixed_sums(self.trees, np.ascontiguousarray(cells.T), self.background, mixes)
        return self._raw_scores(dict(enumerate(sums.T)), self._all_columns).T

    def along_permutations(
        self, rows: RowNumbers, background_rows: np.ndarray, orders: np.ndarray, columns: list[int]
    ) -> np.ndarray:
        positions, cells = positions_in(orders), self.rows[rows]

        def sums(score: int) -> np.ndarray:
            if cells.ndim == 1:
                return permutation_sums(self.trees, score, cells, self.background, background_rows, positions)
            return pair_sums(self._pair_plans[score], cells, self.background[background_rows], positions)

        return self.outputs({score: sums(score) for score in self.scores_behind(columns)}, columns)

    @cached_property
    def _pair_plans(self) -> dict[int, PairPlan]:
        paths = {score.number: score.paths for score in self.games.scores}
        return {number: PairPlan.of(of_score) for number, of_score in paths.items()}

    @cached_property
    def is_used(self) -> np.ndarray:
        return np.isin(np.arange(self.games.players), self.games.owners)

    def scores_behind(self, columns: list[int]) -> set[int]:
        """Those of the forest's own scores that the columns depend on."""
        return {self.games.scores[column].number for column in self._columns_behind(columns)}

    def outputs(self, sums: dict[int, np.ndarray], columns: list[int]) -> np.ndarray:
        """From the sums of trees by score, to an array for each of the columns."""
        raw = self._raw_scores(sums, self._columns_behind(columns))
        if self.link.curve == "identity":
            return without_rounding(raw, self.games.largest_score)
        return self.link(raw)[columns] if self.link.mixes_scores else self.link(raw)

    def _raw_scores(self, sums: dict[int, np.ndarray], columns: list[int]) -> np.ndarray:
        scores = [self.games.scores[column] for column in columns]
        raw = np.empty((len(scores), *sums[scores[0].number].shape))
        for score, values in zip(scores, raw, strict=True):
            np.multiply(sums[score.number], score.sign, out=values)
            values += score.constant
        return raw

    @cached_property
    def trees(self) -> Trees:
        return Trees.of(self.games.nodes, self.games.owners, self.games.rows.dtype)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.ascontiguousarray(self.games.rows.T)

    @cached_property
    def background(self) -> np.ndarray:
        assert self.games.background is not None
        return np.ascontiguousarray(self.games.background.T)

    @property
    def _all_columns(self) -> list[int]:
        return list(range(len(self.games.scores)))

    def _columns_behind(self, columns: list[int]) -> list[int]:
        return self._all_columns if self.link.mixes_scores else columns

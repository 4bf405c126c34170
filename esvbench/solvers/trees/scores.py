"""One score of a forest: a constant plus or minus a sum of trees, which TreeSHAP solves."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import comb

from esvbench.games.forest.games import ForestGames, Score
from esvbench.games.forest.paths import Paths
from esvbench.solvers.indices import Index
from esvbench.solvers.structured.base import Kept, OnProgress, RowGame, ScoreGames, Values
from esvbench.solvers.trees.base import TreeShap
from esvbench.solvers.trees.interventional.algorithm import InterventionalTreeShap
from esvbench.solvers.trees.path_dependent.algorithm import PathDependentTreeShap
from esvbench.system.simd import LONG_LANES

_MOST_PLAYERS_IN_BLOCKS = 150

# With no background, what an algorithm works out ahead serves every call for that score. The key is `is_small_job`.
_path_dependent: WeakKeyDictionary[Score, dict[bool, TreeShap]] = WeakKeyDictionary()


class _Prepared(NamedTuple):
    background: np.ndarray
    tree_shap: TreeShap


@dataclass
class TreeScore(ScoreGames):
    games: ForestGames
    score: Score

    def __post_init__(self) -> None:
        self.players, self.constant = self.games.players, self.score.constant

    def take(self, rows: slice | np.ndarray) -> TreeScore:
        return TreeScore(self.games.take(rows), self.score)

    def varies(self) -> np.ndarray:
        return self.games.varies()

    def shapley_values(self, on_progress: OnProgress, kept: Kept | None = None) -> Values:
        tree_shap = self._tree_shap() if kept is None or self.games.background is None else self._prepared(kept)
        values, mean = tree_shap.shapley_values(self.games.rows, on_progress)
        values *= self.score.sign
        return Values(values, self.constant + self.score.sign * mean)

    def set_terms(self, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
        terms = self._tree_shap().set_terms(self.games.rows, pool, size, index)
        terms *= self.score.sign
        return terms

    def with_joined(self, members: list[int]) -> TreeScore:
        games = self.games
        owners = np.where(np.isin(games.owners, members), members[0], games.owners)
        paths = Paths.of(games.nodes, self.score.number, owners)
        return TreeScore(replace(games, owners=owners), replace(self.score, paths=paths))

    def nested_values(self, order: list[int], shortest: int) -> np.ndarray:
        tree_shap = self._tree_shap()
        if not isinstance(tree_shap, InterventionalTreeShap):
            return super().nested_values(order, shortest)
        return self.score.sign * tree_shap.nested_values(self.games.rows, order)[:, shortest - 1 :]

    def row_game(self, row: int) -> RowGame:
        return self._tree_shap().row_game(self.games.rows[:, row], self.score.sign)

    def term_work(self, pool_size: int, largest: int) -> np.ndarray:
        """A leaf costs a term for each set of its players."""
        steps = self.score.paths.steps
        leaves = np.bincount(np.minimum(steps["slots"][steps["value"] != 0], pool_size))
        return comb(np.arange(leaves.size), np.arange(1, largest + 1)[:, None]) @ leaves

    @property
    def rows_at_once(self) -> int:
        """With no background the rows fill vectors. The terms of a wide game would take too much memory, though."""
        return LONG_LANES if self.games.background is None and self.players <= _MOST_PLAYERS_IN_BLOCKS else 1

    def _tree_shap(self) -> TreeShap:
        """The algorithm for the games' value function."""
        games, score = self.games, self.score
        if games.background is not None:
            return InterventionalTreeShap(score.paths, games.players, games.background, games.is_small_job)
        assert score.mean_by_cover is not None
        made = PathDependentTreeShap(score.paths, games.players, score.mean_by_cover, games.is_small_job)
        return _path_dependent.setdefault(score, {}).setdefault(games.is_small_job, made)

    def _prepared(self, kept: Kept) -> TreeShap:
        """With tables for one background, as the trees read it. The forest's scores share the memory."""
        background, number = self.games.background, self.score.number
        assert background is not None
        with kept.lock:
            earlier: _Prepared | None = kept.get(number)
            if earlier and earlier.background is background:
                return earlier.tree_shap
            if earlier and np.array_equal(earlier.background, background, equal_nan=True):
                prepared = earlier.tree_shap  # Rows of another form have their own copy of the background.
            else:
                prepared = self._tree_shap().for_single_rows(kept.most_bytes // self.games.nodes.scores)
            kept[number] = _Prepared(background, prepared)
            return prepared

"""Exact values of a sum of trees: for the whole background however large, or path-dependent ones for none."""

import threading
from typing import NamedTuple

import numpy as np

from esvbench.games.base import Games
from esvbench.games.forest.games import ForestGames, Score, without_rounding
from esvbench.solvers.answers import ShapleyAnswers, for_each_game
from esvbench.solvers.base import Solver, Task
from esvbench.solvers.trees.base import TreeShap
from esvbench.solvers.trees.groups import TreeGroups, tree_shap

MOST_TABLE_BYTES = 64 << 20


class TreeSolver(Solver):
    name = "trees"
    needs = (
        "an output that is a sum of trees, bare or behind per-column steps, "
        "which for a boosted classifier is model_output='raw'"
    )

    structure = ForestGames

    def cost(self, games: Games, task: Task) -> float:
        return 0

    def solve(self, games: Games, task: Task) -> list[ShapleyAnswers]:
        assert isinstance(games, ForestGames)
        by_output, rows_done, total_rows = [], 0, len(games) * len(task.outputs)
        for output in task.outputs:
            columns, by_score = games.columns[:, output], []
            distinct = sorted(set(columns.tolist()))  # Rows that explain different classes have different trees.
            for column in distinct:
                batch = games.take(np.flatnonzero(columns == column)) if len(distinct) > 1 else games

                def show(fraction: float, start: int = rows_done, size: int = len(batch)) -> None:
                    task.on_progress((start + fraction * size) / total_rows)

                by_score.append(self._solve_score(batch, games.scores[column], task._replace(on_progress=show)))
                rows_done += len(batch)
            answers = ShapleyAnswers.joined(by_score)
            if len(by_score) > 1:
                order_solved = np.argsort(columns, kind="stable")
                answers = answers.take(np.argsort(order_solved))
            by_output.append(answers)
        return by_output

    def for_single_rows(self) -> Solver:
        return _SingleRowSolver()

    def _tree_shap(self, games: ForestGames, score: Score) -> TreeShap:
        return tree_shap(games, score)

    def _solve_score(self, games: ForestGames, score: Score, task: Task) -> ShapleyAnswers:
        values, mean = self._tree_shap(games, score).shapley_values(games.rows, task.on_progress)
        varies, base_value = games.varies(), score.constant + score.sign * mean
        values *= score.sign
        values[~varies] = 0  # They are, but for rounding.
        return ShapleyAnswers.exact_without_calls(
            values,
            for_each_game(base_value, len(games)),
            without_rounding(base_value + values.sum(axis=1), abs(base_value) + np.abs(values).sum(axis=1)),
            self.name,
            varies=varies,
            groups=TreeGroups.for_each(games, score, task.max_group_size),
        )


class _Prepared(NamedTuple):
    background: np.ndarray | None
    tree_shap: TreeShap


class _SingleRowSolver(TreeSolver):
    """It keeps tables for one background, as the trees read it. The model's scores share `MOST_TABLE_BYTES`."""

    def __init__(self) -> None:
        self._by_score: dict[int, _Prepared] = {}
        self._lock = threading.Lock()

    def _tree_shap(self, games: ForestGames, score: Score) -> TreeShap:
        with self._lock:
            kept = self._by_score.get(score.number)
            if kept is not None and kept.background is games.background:
                return kept.tree_shap
            if kept is not None and np.array_equal(kept.background, games.background, equal_nan=True):  # type: ignore[arg-type]
                prepared = kept.tree_shap  # Rows of another form have their own copy of the background.
            else:
                prepared = tree_shap(games, score).for_single_rows(MOST_TABLE_BYTES // games.nodes.scores)
            self._by_score[score.number] = _Prepared(games.background, prepared)
            return prepared

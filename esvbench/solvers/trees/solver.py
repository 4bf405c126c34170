"""Interventional TreeSHAP: exact values of a sum of trees, for the whole background however large."""

import numpy as np

from esvbench.games.base import Games
from esvbench.games.forest.games import ForestGames, Score, without_rounding
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.base import Solver, Task
from esvbench.solvers.trees.batch import shapley_values
from esvbench.solvers.trees.groups import TreeGroups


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
            for column in np.unique(columns):  # Rows that explain different classes have different trees.
                explains_it = columns == column
                batch = games.take(slice(None) if explains_it.all() else np.flatnonzero(explains_it))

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

    def _solve_score(self, games: ForestGames, score: Score, task: Task) -> ShapleyAnswers:
        values, mean = shapley_values(score.paths, games.background, games.rows, games.players, task.on_progress)
        varies, base_value = games.varies(), score.constant + score.sign * mean
        values *= score.sign
        values[~varies] = 0  # They are, but for rounding.
        return ShapleyAnswers.exact_without_calls(
            values,
            np.broadcast_to(base_value, len(games)),
            without_rounding(base_value + values.sum(axis=1), abs(base_value) + np.abs(values).sum(axis=1)),
            self.name,
            varies=varies,
            groups=TreeGroups.for_each(games, score, task.max_group_size),
        )

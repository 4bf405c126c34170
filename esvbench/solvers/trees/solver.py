"""Exact values of a sum of trees, for the whole background however large."""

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

    def cost(self, games: Games, task: Task) -> float | None:
        return 0 if isinstance(games, ForestGames) else None

    def solve(self, games: Games, task: Task) -> list[ShapleyAnswers]:
        assert isinstance(games, ForestGames)
        answers, done, total = [], 0, len(games) * len(task.outputs)
        for output in task.outputs:
            columns, parts = games.columns[:, output], []
            for column in np.unique(columns):
                own = games.take(slice(None) if (columns == column).all() else np.flatnonzero(columns == column))

                def show(fraction: float, start: int = done, size: int = len(own)) -> None:
                    task.on_progress((start + fraction * size) / total)

                parts.append(self._solve_score(own, games.scores[column], task._replace(on_progress=show)))
                done += len(own)
            joined = ShapleyAnswers.joined(parts)
            answers.append(joined if len(parts) == 1 else joined.take(np.argsort(np.argsort(columns, kind="stable"))))
        return answers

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

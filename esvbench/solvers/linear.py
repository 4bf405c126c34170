"""Exact values of additive games, at any width: each player's value is its own contribution."""

import numpy as np

from esvbench.games.base import Additive, Games
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.base import Solver, Task


class LinearSolver(Solver):
    name = "linear"
    needs = (
        "one of scikit-learn's linear models, bare or behind per-column steps, and for a classifier model_output='raw'"
    )

    def cost(self, games: Games, task: Task) -> float | None:
        return None if games.additive() is None else 0

    def solve(self, games: Games, task: Task) -> list[ShapleyAnswers]:
        outputs = games.additive() or []
        return [self._answers(outputs[output]) for output in task.outputs]

    def _answers(self, game: Additive) -> ShapleyAnswers:
        count = len(game.contributions)
        return ShapleyAnswers(
            predictions=game.full_values,
            exact=np.broadcast_to(True, count),
            varies=np.broadcast_to(True, game.contributions.shape),
            model_rows=np.broadcast_to(0, count),
            values=game.contributions,
            errors=np.broadcast_to(0.0, game.contributions.shape),
            base_values=game.empty_values,
            base_errors=np.broadcast_to(0.0, count),
            groups=boxed(None, count),
            solvers=boxed(self.name, count),
        )

"""Exact values of additive games, at any width: each player's value is its own contribution."""

from esvbench.games.base import Games
from esvbench.solvers.answers import ShapleyAnswers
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
        chosen = [outputs[output] for output in task.outputs]
        return [
            ShapleyAnswers.exact_without_calls(own.contributions, own.empty_values, own.full_values, self.name)
            for own in chosen
        ]

"""Exact values of additive games, at any width: each player's value is its own contribution."""

from esvbench.games.base import Games
from esvbench.games.linear import LinearGames
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.base import Solver, Task


class LinearSolver(Solver):
    name = "linear"
    needs = (
        "one of scikit-learn's linear models, bare or behind per-column steps, and for a classifier model_output='raw'"
    )

    structure = LinearGames
    is_worth_spreading = False

    def cost(self, games: Games, task: Task) -> float:
        return 0

    def solve(self, games: Games, task: Task) -> list[ShapleyAnswers]:
        assert isinstance(games, LinearGames)
        outputs = [games.outputs[output] for output in task.outputs]
        return [
            ShapleyAnswers.exact_without_calls(output.contributions, output.empty_values, output.full_values, self.name)
            for output in outputs
        ]

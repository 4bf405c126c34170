"""Exact values of additive games, at any width: each player's value is its own contribution."""

import numpy as np

from esvbench.games.base import Games
from esvbench.games.linear import Additive, LinearGames
from esvbench.games.structured import StructuredGames
from esvbench.games.summed import SummedGames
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
        assert isinstance(games, StructuredGames)
        outputs = [_output(games, games.columns[:, output]) for output in task.outputs]
        return [
            ShapleyAnswers.exact_without_calls(output.contributions, output.empty_values, output.full_values, self.name)
            for output in outputs
        ]


def _output(games: StructuredGames, columns: np.ndarray) -> Additive:
    """`columns` has each row's score."""
    if columns.size == 1 or columns.min() == columns.max():
        return _score(games, columns[0])
    output = _zeros(games)
    for column in np.unique(columns):
        rows = np.flatnonzero(columns == column)
        for whole, part in zip(output, _score(games.take(rows), column), strict=True):
            whole[rows] = part
    return output


def _score(games: StructuredGames, column: int) -> Additive:
    if isinstance(games, LinearGames):
        return games.score(column)
    assert isinstance(games, SummedGames)
    total = _zeros(games)
    total.empty_values[:] = total.full_values[:] = games.combine.offset(column)
    for term in games.combine.terms(column):
        for whole, part in zip(total, _score(games.members[term.member], term.column), strict=True):
            whole += term.weight * part
    return total


def _zeros(games: StructuredGames) -> Additive:
    return Additive(np.zeros(len(games)), np.zeros(len(games)), np.zeros((len(games), games.players)))

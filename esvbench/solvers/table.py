"""Exact values of any game, from the value of every coalition."""

import numpy as np

from esvbench.games.base import Game
from esvbench.games.sums import TableSum
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.base import GameByGameSolver, Task
from esvbench.solvers.groups.tabulated import TabulatedGroups


class TableSolver(GameByGameSolver):
    name = "table"
    needs = "a larger budget, or fewer features"

    def game_cost(self, game: Game, task: Task) -> float:
        return game.table_cost(task.budget)

    def solve_game(self, game: Game, task: Task) -> list[ShapleyAnswers]:
        tables = game.tabulate()
        return [self._answers(game, tables[output], output, task) for output in task.outputs]

    def _answers(self, game: Game, tables: TableSum, output: int, task: Task) -> ShapleyAnswers:
        groups = TabulatedGroups(tables, task.max_group_size)
        return ShapleyAnswers.of_output(
            game,
            output,
            exact=True,
            values=groups.shapley_values(),
            errors=np.zeros(game.players),
            base_values=tables.empty_value,
            base_errors=0.0,
            groups=boxed(groups),
            solvers=boxed(self.name),
        )

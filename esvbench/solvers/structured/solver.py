"""The solvers that take all rows at once, and give any group's exact value later."""

import copy

import numpy as np

from esvbench.games.base import Games
from esvbench.games.forest.games import ForestGames, without_rounding
from esvbench.games.linear import LinearGames
from esvbench.games.products import ProductGames
from esvbench.games.structured import StructuredGames
from esvbench.games.summed import SummedGames
from esvbench.solvers.answers import ShapleyAnswers, for_each_game
from esvbench.solvers.base import Solver, Task
from esvbench.solvers.products.scores import product_score
from esvbench.solvers.structured.additive import AdditiveScore
from esvbench.solvers.structured.base import Kept, ScoreGames
from esvbench.solvers.structured.groups import StructuredGroups
from esvbench.solvers.structured.summed import Summand, SummedScore
from esvbench.solvers.trees.scores import TreeScore

MOST_TABLE_BYTES = 64 << 20


def score_games(games: StructuredGames, column: int) -> ScoreGames:
    """The games of that one of the model's scores."""
    match games:
        case ForestGames():
            return TreeScore(games, games.scores[column])
        case ProductGames():
            return product_score(games, column)
        case LinearGames():
            return AdditiveScore.of(games, column)
    assert isinstance(games, SummedGames)
    summands = [
        Summand(score_games(games.members[term.member], term.column), term.weight, term.member)
        for term in games.combine.terms(column)
    ]
    return SummedScore(summands, games.combine.offset(column), len(games.members), len(games), games.players)


class StructuredSolver(Solver):
    _kept: Kept | None = None

    def cost(self, games: Games, task: Task) -> float:
        return 0

    def solve(self, games: Games, task: Task) -> list[ShapleyAnswers]:
        assert isinstance(games, StructuredGames)
        by_output, rows_done, total_rows = [], 0, len(games) * len(task.outputs)
        for output in task.outputs:
            columns, by_score = games.columns[:, output], []
            distinct = sorted(set(columns.tolist()))  # Rows may explain different classes.
            for column in distinct:
                batch = games.take(np.flatnonzero(columns == column)) if len(distinct) > 1 else games

                def show(fraction: float, start: int = rows_done, size: int = len(batch)) -> None:
                    task.on_progress((start + fraction * size) / total_rows)

                by_score.append(self._solve_score(score_games(batch, column), task._replace(on_progress=show)))
                rows_done += len(batch)
            answers = ShapleyAnswers.joined(by_score)
            if len(by_score) > 1:
                order_solved = np.argsort(columns, kind="stable")
                answers = answers.take(np.argsort(order_solved))
            by_output.append(answers)
        return by_output

    def for_single_rows(self) -> Solver:
        solver = copy.copy(self)
        solver._kept = Kept(MOST_TABLE_BYTES)
        return solver

    def _solve_score(self, games: ScoreGames, task: Task) -> ShapleyAnswers:
        values, base_value = games.shapley_values(task.on_progress, self._kept)
        varies = games.varies()
        values[~varies] = 0  # They are, but for rounding.
        return ShapleyAnswers.exact_without_calls(
            values,
            for_each_game(base_value, len(values)),
            without_rounding(base_value + values.sum(axis=1), abs(base_value) + np.abs(values).sum(axis=1)),
            self.name,
            varies=varies,
            groups=StructuredGroups.for_each(games, len(values), task.max_group_size),
        )


class TreeSolver(StructuredSolver):
    """For the whole background however large, or path-dependent values for none."""

    name, structure = "trees", ForestGames
    needs = (
        "an output that is a sum of trees, bare or behind per-column steps, "
        "which for a boosted classifier is model_output='raw'"
    )


class ProductSolver(StructuredSolver):
    name, structure = "products", ProductGames
    needs = (
        "a kernel machine with an RBF or Laplacian kernel, or a linear model with a log link, "
        "bare or behind per-column steps"
    )


class SumSolver(StructuredSolver):
    name, structure = "sum", SummedGames
    needs = "a weighted sum of models of different kinds, each of which is linear, or made of trees or of products"

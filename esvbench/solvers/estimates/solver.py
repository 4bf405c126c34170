"""Estimating any game within a number of model rows."""

from typing import NamedTuple

import numpy as np

from esvbench.games.base import Game
from esvbench.games.mixture import Mixture, as_mixture
from esvbench.games.sums import TableSum
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.base import GameByGameSolver, Task
from esvbench.solvers.estimates.summary import Estimate, summarise
from esvbench.solvers.estimates.walks import take_walks
from esvbench.solvers.groups.base import GroupSum
from esvbench.solvers.groups.listing import check_group_count
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.solvers.table import TableSolver


class _Division(NamedTuple):
    """A mixture's components, by how they are solved."""

    tabulated: np.ndarray
    walked: np.ndarray


class EstimateSolver(GameByGameSolver):
    """Tabulates the components that their share of the rows covers, and walks through the rest."""

    name = "estimate"
    needs = "a larger budget"

    def game_cost(self, game: Game, task: Task) -> float:
        return task.sample_rows

    def solve_game(self, game: Game, task: Task) -> list[ShapleyAnswers]:
        if not game.varies.any():
            return TableSolver().solve_game(game, task)
        check_group_count(game.players, max(2, task.max_group_size))
        mixture = as_mixture(game)
        tabulated, walked = _divide(mixture, task.sample_rows)
        tables = mixture.tabulate_components(tabulated) if tabulated.size else None
        rows = task.sample_rows - int(mixture.component_costs[tabulated].sum())
        empty_values = _empty_values(mixture, walked, rows)
        rows -= 0 if empty_values is None else walked.size
        walks = take_walks(mixture, walked, rows, np.random.default_rng(task.seed))

        answers = []
        for output in task.outputs:
            empty_value = None if empty_values is None else float(empty_values[output])
            estimate = summarise(mixture, walked, walks[output], empty_value, task.max_group_size)
            known = tables[output] if tables else TableSum(game.players, [])
            answers.append(self._answers(mixture, output, estimate, TabulatedGroups(known, task.max_group_size)))
        return answers

    def _answers(self, game: Game, output: int, estimate: Estimate, known: TabulatedGroups) -> ShapleyAnswers:
        return ShapleyAnswers.of_one_game(
            predictions=game.full_value[output],
            exact=False,
            varies=game.varies,
            model_rows=0,
            values=estimate.singles.values + known.shapley_values(),
            errors=estimate.singles.errors,
            base_values=estimate.empty_value + known.tables.empty_value,
            base_errors=estimate.empty_error,
            groups=boxed(GroupSum(known, estimate.groups) if known.players.size else estimate.groups),
            solvers=boxed(self.name),
        )


def _divide(game: Mixture, rows: int) -> _Division:
    """Cheapest first. At least one component is walked."""
    weights, costs = game.counts / game.counts.sum(), game.component_costs
    order = np.argsort(costs / weights, kind="stable")
    rows_left = rows - (np.cumsum(costs[order]) - costs[order])
    shares = rows_left * weights[order] / np.cumsum(weights[order][::-1])[::-1]
    affordable = min(int(np.cumprod(costs[order] <= shares).sum()), len(order) - 1)
    return _Division(order[:affordable], order[affordable:])


def _empty_values(game: Mixture, components: np.ndarray, rows: int) -> np.ndarray | None:
    """The components' share of the empty coalition, where walks could not reach them all and so would miss it."""
    varying = np.count_nonzero(game.varies_in[components])
    if components.size == 1 or not 4 * components.size <= rows < 4 * varying:
        return None
    weights = game.counts[components] / game.counts.sum()
    return game.mean_over(components[None], np.zeros((1, game.players), bool), weights)[0]

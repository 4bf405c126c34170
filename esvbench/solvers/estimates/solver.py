"""Estimating any game within a number of model rows, or to a precision."""

from functools import partial
from typing import NamedTuple

import numpy as np

from esvbench.games.base import Game
from esvbench.games.mixture import Mixture, as_mixture
from esvbench.games.sums import TableSum
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.base import GameByGameSolver, Task
from esvbench.solvers.estimates.design import REPEATS_TO_TRUST, Design
from esvbench.solvers.estimates.summary import Estimate, summarise
from esvbench.solvers.estimates.walks import Walker, rows_per_walk
from esvbench.solvers.groups.base import Groups, GroupSum
from esvbench.solvers.groups.listed import UNLISTED
from esvbench.solvers.groups.listing import check_group_count
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.solvers.table import TableSolver

_FEWEST_FIRST_WALKS, _MOST_FIRST_WALKS = 512, 4096
_MOST_GROWTH = 3.0
_GROWTH_MARGIN = 1.1  # Errors are estimates too, and a further round has its own cost.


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
        rows = task.sample_rows if task.precision is None else min(task.sample_rows, _first_rows(mixture))
        tabulated, walked = _divide(mixture, rows)
        tables = mixture.tabulate_components(tabulated) if tabulated.size else None
        known = [
            TabulatedGroups(tables[output] if tables else TableSum(game.players, []), task.max_group_size)
            for output in task.outputs
        ]
        spent = int(mixture.component_costs[tabulated].sum())
        empty_values = _empty_values(mixture, walked, rows - spent)
        spent += 0 if empty_values is None else walked.size

        walker = Walker(mixture, walked, np.random.default_rng([task.seed, mixture.own_seed()]))
        moving, more = mixture.varies_in[walked].any(axis=0), rows - spent
        while more > 0 and walker.take(more):
            design = Design.of(walker.walks[0].components, mixture.counts, walked, walker.is_complete)
            estimates = [
                summarise(mixture, design, walker.walks[output], moving, empty_values[output] if empty_values else None)
                for output in task.outputs
            ]
            growth = _growth_needed(estimates, known, task.precision)
            more = min(int(walker.rows * growth), task.sample_rows - spent - walker.rows)
        return list(map(partial(self._answers, mixture, task), task.outputs, estimates, known))

    def _answers(
        self, game: Game, task: Task, output: int, estimate: Estimate, known: TabulatedGroups
    ) -> ShapleyAnswers:
        groups: Groups = UNLISTED
        if task.lists_groups:
            groups = estimate.list_groups(task.max_group_size)
            groups = GroupSum(known, groups) if known.players.size else groups
        return ShapleyAnswers.of_one_game(
            predictions=game.full_value[output],
            exact=False,
            varies=game.varies,
            model_rows=0,
            values=estimate.singles.values + known.shapley_values(),
            errors=estimate.singles.errors,
            base_values=estimate.empty_value + known.tables.empty_value,
            base_errors=estimate.empty_error,
            groups=boxed(groups),
            solvers=boxed(self.name),
        )


def _first_rows(game: Mixture) -> int:
    """Enough to meet rare gains and, if there are not too many, to meet every component and measure within them."""
    walks = np.clip(game.counts.sum() + 3 * REPEATS_TO_TRUST, _FEWEST_FIRST_WALKS, _MOST_FIRST_WALKS)
    return int(walks * np.average(rows_per_walk(game), weights=game.counts))


def _growth_needed(estimates: list[Estimate], known: list[TabulatedGroups], precision: float | None) -> float:
    """The further walks that the precision seems to need, as a multiple of those so far."""
    if precision is None:
        return 0
    growth = 0.0
    for estimate, tabulated in zip(estimates, known, strict=True):
        allowed = precision * np.abs(estimate.singles.values + tabulated.shapley_values()).max()
        if allowed == 0:  # No gain has been met yet.
            return _MOST_GROWTH
        if (excess := estimate.singles.errors.max() / allowed) > 1:
            growth = max(growth, _GROWTH_MARGIN * min(excess, _MOST_GROWTH) ** 2 - 1)
    return min(growth, _MOST_GROWTH)


def _divide(game: Mixture, rows: int) -> _Division:
    """Cheapest first. At least one component is walked."""
    weights, costs = game.counts / game.counts.sum(), game.component_costs
    order = np.argsort(costs / weights, kind="stable")
    rows_left = rows - (np.cumsum(costs[order]) - costs[order])
    shares = rows_left * weights[order] / np.cumsum(weights[order][::-1])[::-1]
    affordable = min(int(np.cumprod(costs[order] <= shares).sum()), len(order) - 1)
    return _Division(order[:affordable], order[affordable:])


def _empty_values(game: Mixture, components: np.ndarray, rows: int) -> list[float] | None:
    """The components' share of the empty coalition, where walks could not reach them all and so would miss it."""
    one_walk_each = rows_per_walk(game)[components] @ game.counts[components]
    if components.size == 1 or not 4 * components.size <= rows < one_walk_each:
        return None
    return game.empty_share(components).tolist()

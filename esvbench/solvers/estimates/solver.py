"""Estimating any game within a number of model rows, or to a precision."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from esvbench.games.base import Game
from esvbench.games.mixture import Mixture, as_mixture
from esvbench.games.sums import TableSum
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.base import GameByGameSolver, Task
from esvbench.solvers.estimates.paired.clusters import Splitter
from esvbench.solvers.estimates.permutations.design import REPEATS_TO_TRUST, Design
from esvbench.solvers.estimates.permutations.estimate import WalkEstimate
from esvbench.solvers.estimates.permutations.walker import Walker, rows_per_walk
from esvbench.solvers.groups.base import GroupSum, Measured
from esvbench.solvers.groups.listing import check_group_count
from esvbench.solvers.groups.sampled import SampledGroups
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.solvers.precision import growth_needed, next_rows
from esvbench.solvers.table import TableSolver

_FEWEST_FIRST_WALKS, _MOST_FIRST_WALKS = 512, 4096
_MOST_REPEATS = 16


class _Division(NamedTuple):
    """A mixture's components, by how they are solved."""

    tabulated: np.ndarray
    sampled: np.ndarray


class _Estimate(NamedTuple):
    """Of one output."""

    known: TabulatedGroups
    sampled: SampledGroups
    singles: Measured

    @classmethod
    def of(cls, known: TabulatedGroups, sampled: SampledGroups) -> "_Estimate":
        values, errors = sampled.singles(known.tables.players)
        return cls(known, sampled, Measured(values + known.shapley_values(), errors))


class EstimateSolver(GameByGameSolver):
    """Tabulates the components that their share of the rows covers, and samples the rest."""

    name = "estimate"
    needs = "a larger budget"

    def game_cost(self, game: Game, task: Task) -> float:
        return task.sample_rows

    def solve_game(self, game: Game, task: Task) -> list[ShapleyAnswers]:
        if not game.varies.any():
            return TableSolver().solve_game(game, task)
        check_group_count(game.players, max(2, task.max_group_size))
        sampling = _Sampling(as_mixture(game), task)
        estimates = sampling.by_splits() if sampling.starts_with_splits() else sampling.by_walks()
        return list(map(partial(self._answers, sampling.game), task.outputs, estimates))

    def _answers(self, game: Game, output: int, estimate: _Estimate) -> ShapleyAnswers:
        known, sampled, singles = estimate
        return ShapleyAnswers.of_one_game(
            predictions=game.full_value[output],
            exact=False,
            varies=game.varies,
            model_rows=0,
            values=singles.values,
            errors=singles.errors,
            base_values=sampled.empty_value + known.tables.empty_value,
            base_errors=sampled.empty_error,
            groups=boxed(GroupSum(known, sampled) if known.players.size else sampled),
            solvers=boxed(self.name),
        )


class _Sampling:
    """One game's, in rounds until the precision is met or the rows are spent."""

    def __init__(self, game: Mixture, task: Task) -> None:
        self.game, self._task = game, task
        first_rows = task.sample_rows if task.precision is None else min(task.sample_rows, _first_walk_rows(game))
        tabulated, self._components = _divide(game, first_rows)
        tables = game.tabulate_components(tabulated) if tabulated.size else None
        self._known = [
            TabulatedGroups(tables[output] if tables else TableSum(game.players, []), task.max_group_size)
            for output in task.outputs
        ]
        spent = int(game.component_costs[tabulated].sum())
        self._first_rows, self._rows_left = first_rows - spent, task.sample_rows - spent
        self._random = np.random.default_rng([task.seed, game.row_seed()])

    def starts_with_splits(self) -> bool:
        return self._task.has_expensive_rows and self._may_split(self._first_rows)

    def _may_split(self, rows: int) -> bool:
        return not self.game.has_cheap_permutations and Splitter.beats_walks(self.game, self._components, rows)

    def by_splits(self) -> list[_Estimate]:
        splitter, precision = Splitter(self.game, self._components, self._random), self._task.precision
        rows = self._rows_left if precision is None else min(self._rows_left, splitter.first_rows)
        while True:
            estimates = self._beside_known(splitter.estimates(rows, self._task.outputs, self._task.max_group_size))
            if not (more := min(next_rows(rows, self._growth(estimates)), self._rows_left - rows)):
                return estimates
            rows += max(more, min(rows // 2, self._rows_left - rows))  # Each round fits everything again.

    def by_walks(self) -> list[_Estimate]:
        game, components, outputs = self.game, self._components, self._task.outputs
        empty_values = _empty_values(game, components, self._first_rows)
        spent = 0 if empty_values is None else components.size
        walker, moving = Walker(game, components, self._random), game.varies_in[components].any(axis=0)
        more, rows = self._first_rows - spent, self._rows_left - spent
        while more > 0 and walker.take(more):
            design = Design.of(walker.walks[0].components, game.counts, components, walker.is_complete)
            walked = partial(WalkEstimate, design=design, moving=moving, max_size=self._task.max_group_size)
            estimates = self._beside_known(
                [walked(walker.walks[output], empty_values[output] if empty_values else None) for output in outputs]
            )
            growth, self._rows_left = self._growth(estimates), rows - walker.rows
            if growth == np.inf and walker.rows > _MOST_REPEATS * game.component_costs[components].sum():
                break  # Every coalition has been met many times, and all were worth the same.
            if growth * walker.rows > self._rows_left > walker.rows and self._may_split(self._rows_left):
                return self.by_splits()  # Walks alone would miss the precision.
            more = min(next_rows(walker.rows, growth), self._rows_left)
        return estimates

    def _beside_known(self, sampled: Sequence[SampledGroups]) -> list[_Estimate]:
        return list(map(_Estimate.of, self._known, sampled))

    def _growth(self, estimates: list[_Estimate]) -> float:
        return max(growth_needed(estimate.singles, self._task.precision) for estimate in estimates)


def _first_walk_rows(game: Mixture) -> int:
    """Enough to meet rare gains and, if there are not too many, to meet every component and measure within them."""
    walks = np.clip(game.counts.sum() + 3 * REPEATS_TO_TRUST, _FEWEST_FIRST_WALKS, _MOST_FIRST_WALKS)
    return int(walks * np.average(rows_per_walk(game), weights=game.counts))


def _divide(game: Mixture, rows: int) -> _Division:
    """Cheapest first. At least one component is sampled."""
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

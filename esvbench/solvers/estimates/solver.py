"""Estimating any game within a number of model rows, or to a precision."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from esvbench.games.base import Game
from esvbench.games.mixture import Mixture, as_mixture
from esvbench.games.sums import TableSum
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.base import GameByGameSolver, Task
from esvbench.solvers.estimates.paired.clusters import ClusterSampler, pairs_beat_permutations
from esvbench.solvers.estimates.permutations.design import REPEATS_TO_TRUST, StratifiedDesign
from esvbench.solvers.estimates.permutations.estimate import PermutationEstimate
from esvbench.solvers.estimates.permutations.sampler import PermutationSampler, rows_per_permutation
from esvbench.solvers.groups.base import GroupSum, Measured
from esvbench.solvers.groups.listing import check_group_count
from esvbench.solvers.groups.sampled import SampledGroups
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.solvers.precision import growth_needed, next_rows
from esvbench.solvers.table import TableSolver

_FEWEST_FIRST_PERMUTATIONS, _MOST_FIRST_PERMUTATIONS = 512, 4096
_MOST_REPEATS = 16


class _Division(NamedTuple):
    """A mixture's components, by how they are solved."""

    tabulated: np.ndarray
    sampled: np.ndarray


class _Estimate(NamedTuple):
    """The estimate of one output, which is the sum of its tabulated and its sampled components."""

    tabulated: TabulatedGroups
    sampled: SampledGroups
    singles: Measured  # The Shapley values of the two together.

    @classmethod
    def of(cls, tabulated: TabulatedGroups, sampled: SampledGroups) -> _Estimate:
        values, errors = sampled.singles(tabulated.tables.players)
        return cls(tabulated, sampled, Measured(values + tabulated.shapley_values(), errors))


class EstimateSolver(GameByGameSolver):
    """Tabulates the components that their share of the rows covers, and samples the rest."""

    name = "estimate"
    needs = "a larger budget"

    def game_cost(self, game: Game, task: Task) -> float:
        return task.sample_rows

    def solve_game(self, game: Game, task: Task) -> list[ShapleyAnswers]:
        if not game.varies.any():
            return TableSolver().solve_game(game, task)
        check_group_count(int(game.varies.sum()), max(2, task.max_group_size))
        sampling = _Sampling(as_mixture(game), task)
        estimates = sampling.by_pairs() if sampling.starts_with_pairs() else sampling.by_permutations()
        by_output = zip(task.outputs, estimates, strict=True)
        return [self._answers(sampling.game, output, estimate) for output, estimate in by_output]

    def _answers(self, game: Game, output: int, estimate: _Estimate) -> ShapleyAnswers:
        tabulated, sampled = estimate.tabulated, estimate.sampled
        return ShapleyAnswers.of_one_game(
            predictions=game.full_value[output],
            exact=False,
            varies=game.varies,
            model_rows=0,
            values=estimate.singles.values,
            errors=estimate.singles.errors,
            base_values=sampled.empty_value + tabulated.tables.empty_value,
            base_errors=sampled.empty_error,
            groups=boxed(GroupSum(tabulated, sampled) if tabulated.players.size else sampled),
            solvers=boxed(self.name),
        )


class _Sampling:
    """Samples one game in rounds, until the precision is met or the rows are spent."""

    def __init__(self, game: Mixture, task: Task) -> None:
        self.game, self._task = game, task
        first_rows = task.sample_rows if task.precision is None else min(task.sample_rows, _first_round_rows(game))
        division = _divide(game, first_rows)
        self._components = division.sampled
        tables = game.tabulate_components(division.tabulated) if division.tabulated.size else None
        self._tabulated = [
            TabulatedGroups(tables[output] if tables else TableSum(game.players, []), task.max_group_size)
            for output in task.outputs
        ]
        spent = int(game.component_costs[division.tabulated].sum())
        self._first_rows, self._rows_left = first_rows - spent, task.sample_rows - spent
        self._random = np.random.default_rng([task.seed, game.row_seed()])

    def starts_with_pairs(self) -> bool:
        return self._task.has_expensive_rows and self._suits_pairs(self._first_rows)

    def _suits_pairs(self, rows: int) -> bool:
        return not self.game.has_cheap_permutations and pairs_beat_permutations(self.game, self._components, rows)

    def by_pairs(self) -> list[_Estimate]:
        sampler = ClusterSampler(self.game, self._components, self._random)
        rows = self._rows_left if self._task.precision is None else min(self._rows_left, sampler.first_rows)
        while True:
            estimates = self._with_tabulated(sampler.estimates(rows, self._task.outputs, self._task.max_group_size))
            more = min(next_rows(rows, self._growth(estimates)), self._rows_left - rows)
            if not more:
                return estimates
            rows += max(more, min(rows // 2, self._rows_left - rows))  # Each round fits everything again.

    def by_permutations(self) -> list[_Estimate]:
        game, components = self.game, self._components
        empty_values = _empty_values(game, components, self._first_rows)
        spent = 0 if empty_values is None else components.size
        more, most_rows = self._first_rows - spent, self._rows_left - spent
        sampler = PermutationSampler(game, components, self._random)
        while more > 0 and sampler.take(more):
            estimates = self._from_permutations(sampler, empty_values)
            growth = self._growth(estimates)
            self._rows_left = most_rows - sampler.rows
            if growth == np.inf and sampler.rows > _MOST_REPEATS * game.component_costs[components].sum():
                break  # Every coalition has been met many times, and all were worth the same.
            if growth * sampler.rows > self._rows_left > sampler.rows and self._suits_pairs(self._rows_left):
                return self.by_pairs()  # Permutations alone would miss the precision.
            more = min(next_rows(sampler.rows, growth), self._rows_left)
        return estimates

    def _from_permutations(self, sampler: PermutationSampler, empty_values: list[float] | None) -> list[_Estimate]:
        samples, max_size = sampler.samples, self._task.max_group_size
        design = StratifiedDesign.of(samples[0].components, self.game.counts, self._components, sampler.is_complete)
        varies = self.game.varies_in[self._components].any(axis=0)
        sampled = []
        for output in self._task.outputs:
            empty_value = None if empty_values is None else empty_values[output]
            sampled.append(PermutationEstimate(samples[output], empty_value, design, varies, max_size))
        return self._with_tabulated(sampled)

    def _with_tabulated(self, sampled: Sequence[SampledGroups]) -> list[_Estimate]:
        return list(map(_Estimate.of, self._tabulated, sampled, strict=False))

    def _growth(self, estimates: list[_Estimate]) -> float:
        return max(growth_needed(estimate.singles, self._task.precision) for estimate in estimates)


def _first_round_rows(game: Mixture) -> int:
    """The first round should meet rare contributions and, if there are not too many components, meet them all."""
    count = np.clip(game.counts.sum() + 3 * REPEATS_TO_TRUST, _FEWEST_FIRST_PERMUTATIONS, _MOST_FIRST_PERMUTATIONS)
    return int(count * np.average(rows_per_permutation(game), weights=game.counts))


def _divide(game: Mixture, rows: int) -> _Division:
    """Tabulates the cheapest components while their share of the rows covers that. At least one is sampled."""
    weights = game.counts / game.counts.sum()
    order = np.argsort(game.component_costs / weights, kind="stable")
    weights, costs = weights[order], game.component_costs[order]
    rows_left = rows - (np.cumsum(costs) - costs)
    weight_left = np.cumsum(weights[::-1])[::-1]
    is_covered = np.logical_and.accumulate(costs <= rows_left * weights / weight_left)
    count = min(int(is_covered.sum()), len(order) - 1)
    return _Division(tabulated=order[:count], sampled=order[count:])


def _empty_values(game: Mixture, components: np.ndarray, rows: int) -> list[float] | None:
    """Evaluates the components' share of the empty coalition, if the permutations cannot reach them all."""
    one_permutation_each = rows_per_permutation(game)[components] @ game.counts[components]
    if components.size == 1 or not 4 * components.size <= rows < one_permutation_each:
        return None
    return game.empty_share(components).tolist()

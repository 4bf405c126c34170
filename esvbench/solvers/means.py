"""Solving a mean game: by its table if the budget covers that, and else by sampling pairs and permutations together."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from esvbench.errors import InputError
from esvbench.games.function import FunctionGame
from esvbench.games.means import Cells, MeanGame, Permutations, Steps
from esvbench.games.mixture import positions_in
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.base import Task
from esvbench.solvers.estimates.permutations.crossed import design_of_pairs
from esvbench.solvers.estimates.permutations.estimate import PermutationEstimate
from esvbench.solvers.estimates.permutations.sampler import PermutationSample, marginal_contributions, shuffled
from esvbench.solvers.estimates.solver import EstimateSolver
from esvbench.solvers.groups.base import Measured, without_null_members
from esvbench.solvers.groups.listing import check_group_count
from esvbench.solvers.precision import growth_needed, next_rows
from esvbench.solvers.table import TableSolver

_MIXES_AT_ONCE = 1 << 16
_FIRST_PERMUTATIONS = 4096
_MOST_ERRORS, _ROUNDING = 4, 1e-6

# Calls a function of the game and an item for each of the items, in order, perhaps on threads or workers.
Spread = Callable[[Callable[[MeanGame, Any], Any], Iterable[Any]], Iterator[Any]]


class MeanProblem(NamedTuple):
    """
    Attributes:
        full_value, empty_value: From the model's own scores. The second is None if it has to be sampled too.
        check: Is shown all the sampled permutations.
    """

    game: MeanGame
    varies: np.ndarray
    full_value: float
    empty_value: float | None
    spread: Spread
    check: Callable[[Permutations, Steps], None]

    @property
    def table_cost(self) -> int:
        return self.game.pairs << int(self.varies.sum())


def by_table(problem: MeanProblem, task: Task) -> ShapleyAnswers:
    pairs, done = problem.game.pairs, 0

    def values(coalitions: np.ndarray) -> np.ndarray:
        nonlocal done
        step, total = max(1, _MIXES_AT_ONCE // len(coalitions)), np.zeros(len(coalitions))
        runs = [Cells(coalitions, range(start, min(pairs, start + step))) for start in range(0, pairs, step)]
        for run, sums in zip(runs, problem.spread(MeanGame.total, runs), strict=True):
            total += sums
            done += len(coalitions) * len(run.pairs)
            task.on_progress(min(1.0, done / problem.table_cost))
        return total[:, None] / pairs

    game = FunctionGame(values, problem.varies, outputs=1)
    (answers,) = TableSolver().solve_game(game, task)
    return replace(answers, model_rows=np.array([done]))


class _AnyGroup(PermutationEstimate):
    """There is only one game, so its samples are kept, and answer for a group of any size."""

    def values(self, groups: np.ndarray) -> Measured:
        return without_null_members(self.players, groups, self.players.size, self._values)


def by_permutations(problem: MeanProblem, task: Task) -> ShapleyAnswers:
    """The rows and the background rows each come up in turn, in a random order."""
    players, data = problem.varies.size, problem.game.model.data
    check_group_count(int(problem.varies.sum()), max(2, task.max_group_size))
    rows_per_permutation = 2 * (players + 1)
    most = max(1, task.sample_rows // rows_per_permutation)
    random = np.random.default_rng(task.seed)
    chunks: list[PermutationSample] = []
    sampled_background = np.zeros(0, int)
    taken, more = 0, most if task.precision is None else min(most, _FIRST_PERMUTATIONS)
    rows, background_rows = _InTurn(data.row_count, random), _InTurn(data.background_size, random)
    expected = float(most)
    while more > 0:
        step = max(1, _MIXES_AT_ONCE // rows_per_permutation)
        sizes = [min(step, more - start) for start in range(0, more, step)]
        runs = [
            Permutations(rows.take(size), background_rows.take(size), shuffled(random.random((size, players))))
            for size in sizes
        ]
        for run, steps in zip(runs, problem.spread(MeanGame.along, runs), strict=True):
            problem.check(run, steps)
            chunks.append(_sample_of(run, steps.values, problem.full_value))
            taken += len(run.rows)
            task.on_progress(taken / expected)
        chunks = [PermutationSample._make(map(np.concatenate, zip(*chunks, strict=True)))]
        sampled_background = np.concatenate([sampled_background, *(run.background_rows for run in runs)])
        design = design_of_pairs(chunks[0].components, data.row_count, sampled_background, data.background_size)
        estimate = _AnyGroup(chunks[0], problem.empty_value, design, problem.varies, task.max_group_size)
        singles = estimate.singles(players)
        is_typical = _is_typical(chunks[0].empty_values, problem)
        growth = growth_needed(singles, task.precision) if is_typical else 1.0
        more, expected = min(next_rows(taken, growth), most - taken), min(most, taken * (1 + growth))

    if not is_typical:
        raise InputError(
            f"The budget covers {taken:,} pairs of rows, and those miss the rare ones on which the mean depends; "
            "raise the budget."
        )
    base_error = 0.0
    if problem.empty_value is None:
        base_error = design.mean_and_error(chunks[0].empty_values[:, None]).errors[0]
    return ShapleyAnswers.of_one_game(
        predictions=problem.full_value,
        exact=False,
        varies=problem.varies,
        model_rows=taken * rows_per_permutation,
        values=singles.values,
        errors=singles.errors,
        base_values=estimate.empty_value,
        base_errors=base_error,
        groups=boxed(estimate),
        solvers=boxed(EstimateSolver.name),
    )


def _is_typical(empty_values: np.ndarray, problem: MeanProblem) -> bool:
    """Whether the sample gives the mean that is known. If not, its spread says nothing of its errors either."""
    if problem.empty_value is None:
        return True
    rounding = _ROUNDING * (abs(problem.full_value) + abs(problem.empty_value))
    error = empty_values.std() / np.sqrt(empty_values.size)
    return bool(abs(empty_values.mean() - problem.empty_value) <= _MOST_ERRORS * error + rounding)


def _sample_of(run: Permutations, values: np.ndarray, full_value: float) -> PermutationSample:
    """Its empty values are counted back from the known full value, so that the Shapley values add up to that."""
    marginals, asymmetries = marginal_contributions(np.ascontiguousarray(values), run.orders)
    empty_values = full_value - (values[:, 0, -1] - values[:, 0, 0])
    return PermutationSample(run.rows, positions_in(run.orders), marginals, asymmetries, empty_values)


class _InTurn:
    """The numbers below a count, again and again, in a new order each time."""

    def __init__(self, count: int, random: np.random.Generator) -> None:
        self._count, self._random = count, random
        self._waiting = np.zeros(0, int)

    def take(self, size: int) -> np.ndarray:
        if (lacking := size - self._waiting.size) > 0:
            turns = np.tile(np.arange(self._count), (-(-lacking // self._count), 1))
            self._waiting = np.append(self._waiting, self._random.permuted(turns, axis=1))
        taken, self._waiting = np.split(self._waiting, [size])
        return taken

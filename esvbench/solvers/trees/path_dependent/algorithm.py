"""Running the path-dependent kernels over many rows and trees, on all cores and in flat memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise, product
from math import comb

import numpy as np

from esvbench.games.forest.paths import Paths
from esvbench.games.forest.splits import Splits
from esvbench.solvers import quadrature
from esvbench.solvers.indices import Index
from esvbench.solvers.quadrature import Choices, Quadrature
from esvbench.solvers.structured.base import RowGame, Values
from esvbench.solvers.structured.sets import ranks_in
from esvbench.solvers.trees.base import TreeShap
from esvbench.solvers.trees.path_dependent.gradients import extension
from esvbench.solvers.trees.path_dependent.symmetric import PatternTables
from esvbench.solvers.trees.path_dependent.tabulating import tabulate
from esvbench.solvers.trees.path_dependent.terms import set_terms
from esvbench.system.threads import available_cores, in_order

_MOST_ROWS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 128, 16
_TERMS_AT_ONCE = 1 << 17  # Rows times sets. These stay in the cache.
_STEPS_AT_ONCE = 1 << 15  # Ctrl-C waits for a call.


@dataclass(frozen=True)
class PathDependentTreeShap(TreeShap):
    paths: Paths
    players: int
    mean: float
    is_small_job: bool

    @cached_property
    def splits(self) -> Splits:
        return Splits.of(self.paths)

    @cached_property
    def pattern_tables(self) -> PatternTables | None:
        return PatternTables.of(self.paths, quadrature.for_shapley_values(self.paths.slots))

    def shapley_values(self, rows: np.ndarray, on_progress: Callable[[float], None]) -> Values:
        rule = quadrature.for_shapley_values(self.paths.slots)
        if not self.is_small_job:
            if self.pattern_tables:
                return Values(self.pattern_tables.shapley_values(rows, self.players, on_progress), self.mean)
            return Values(self._terms(rows, np.arange(self.players), 1, rule, on_progress), self.mean)
        splits, choices = self.splits, Choices.for_single_players(rule, self.players)

        def of_row(row: np.ndarray) -> np.ndarray:
            return extension(splits, row, choices).gradient

        return Values(np.array(list(in_order(of_row, rows.T, min(rows.shape[1], available_cores())))), self.mean)

    def set_terms(self, rows: np.ndarray, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
        slots = self.paths.slots
        if size > min(slots, pool.size):
            return np.zeros((rows.shape[1], comb(pool.size, size)))
        rule = quadrature.for_sets(index, size, slots)
        return self._terms(rows, pool, size, rule, on_progress=lambda fraction: None)

    def row_game(self, row: np.ndarray, sign: float) -> RowGame:
        return _PathDependentRow(self, row, sign)

    def _terms(
        self, rows: np.ndarray, pool: np.ndarray, size: int, rule: Quadrature, on_progress: Callable[[float], None]
    ) -> np.ndarray:
        paths, count, sets = self.paths, rows.shape[1], comb(pool.size, size)
        ranks = ranks_in(pool, paths)
        block = int(np.clip(_TERMS_AT_ONCE // sets, _FEWEST_ROWS_AT_ONCE, _MOST_ROWS_AT_ONCE))
        blocks = [slice(start, start + block) for start in range(0, count, block)]
        calls = list(product(blocks, _runs_of_trees(paths)))

        def solve(call: tuple[slice, range]) -> np.ndarray:
            chosen, trees = call
            return set_terms(paths, trees, rows[:, chosen], rule, ranks, size)

        terms = np.zeros((count, sets))
        solved = in_order(solve, calls, min(len(calls), available_cores()))
        for done, ((chosen, _), share) in enumerate(zip(calls, solved, strict=True), 1):
            terms[chosen] += share.T
            on_progress(done / len(calls))
        return terms


@dataclass(frozen=True)
class _PathDependentRow(RowGame):
    trees: PathDependentTreeShap
    row: np.ndarray
    sign: float

    def table(self, players: np.ndarray) -> np.ndarray:
        return tabulate(self.trees.paths, self.row, players, self.sign)

    def value_and_neighbours(self, is_member: np.ndarray) -> tuple[float, np.ndarray]:
        value, changes = quadrature.group_value_and_neighbours(
            partial(extension, self.trees.splits, self.row),
            quadrature.for_shapley_values(self.trees.paths.slots),
            is_member,
        )
        return self.sign * value, self.sign * changes

    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        rows, pool = self.row[:, None], np.arange(players)
        return [self.sign * self.trees.set_terms(rows, pool, size, None)[0] for size in range(1, largest + 1)]


def _runs_of_trees(paths: Paths) -> list[range]:
    """An even number of about equal runs, if there are enough trees. It does not depend on the number of cores."""
    count = 2 * (paths.steps.size // (2 * _STEPS_AT_ONCE) + 1)
    cuts = np.unique(paths.tree_starts.searchsorted(np.arange(count + 1) * paths.steps.size // count))
    return [range(first, stop) for first, stop in pairwise(cuts.tolist())]

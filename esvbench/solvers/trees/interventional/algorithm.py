"""Running the interventional kernels over many rows and trees, on all cores and in flat memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, comb
from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import Paths
from esvbench.solvers.indices import Index, cube_weights
from esvbench.solvers.structured.base import RowGame, Values
from esvbench.solvers.structured.sets import binomials, ranks_in
from esvbench.solvers.trees.base import TreeShap
from esvbench.solvers.trees.interventional.cubes import CubeGame, Cubes
from esvbench.solvers.trees.interventional.masks import WEIGHTS, DistinctMasks, empty_index
from esvbench.solvers.trees.interventional.scanning import by_scanning
from esvbench.solvers.trees.interventional.shapley import by_leaves
from esvbench.solvers.trees.interventional.tables import LeafTables, trees_that_fit
from esvbench.solvers.trees.interventional.terms import add_terms, joint_weights
from esvbench.system.reporting import reported
from esvbench.system.threads import available_cores, in_order, run_stages

_ROWS_AT_ONCE = 1 << 12  # More would spread a table's cost further, but leave the cache.
_VISITS_AT_ONCE = 1 << 26  # Rows times steps, in one call. Ctrl-C waits for a call.
_FEWEST_VISITS = 1 << 18
_WANTED_CALLS = 16  # Not the number of cores, so that the sums are the same on every machine.


class _Call(NamedTuple):
    """One call of the kernel takes some of the rows, on some of the leaves."""

    rows: slice
    cells: np.ndarray
    run: Paths


@dataclass(frozen=True)
class InterventionalTreeShap(TreeShap):
    paths: Paths
    players: int
    background: np.ndarray
    is_small_job: bool

    def shapley_values(self, rows: np.ndarray, on_progress: Callable[[float], None]) -> Values:
        row_count, background_size = rows.shape[1], self.background.shape[1]
        block = max(_ROWS_AT_ONCE, background_size)  # The background goes down the trees again for each block.
        starts = range(0, row_count, block)
        runs = _runs(self.paths, background_size + min(block, row_count), wanted=ceil(_WANTED_CALLS / len(starts)))
        kernel = by_scanning if self.is_small_job else by_leaves

        def calls() -> Iterator[_Call]:
            for start in starts:
                cells = self._after_background(rows[:, start : start + block])
                yield from (_Call(slice(start, start + block), cells, run) for run in runs)

        def solve(call: _Call) -> tuple[slice, Values]:
            return call.rows, kernel(call.run, call.cells, background_size, self.players)

        values, mean = np.zeros((row_count, self.players), order="F"), 0.0
        call_count = len(starts) * len(runs)
        for done, (chosen, share) in enumerate(in_order(solve, calls(), min(call_count, available_cores())), 1):
            values[chosen] += share.shapley
            if chosen.start == 0:
                mean += share.mean
            on_progress(done / call_count)
        return Values(values, mean)

    def set_terms(self, rows: np.ndarray, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
        slots = self.paths.slots
        if size > slots:
            return np.zeros((rows.shape[1], comb(pool.size, size)))
        weights = joint_weights(slots, size) if index is None else cube_weights(index, size, slots)
        return self._terms(rows, pool, size, weights, is_nested=False)

    def nested_values(self, rows: np.ndarray, order: list[int]) -> np.ndarray:
        """Returns rows x the groups of the first player of the order, of the first two, and so on."""
        return self._terms(rows, np.array(order), 1, WEIGHTS[None], is_nested=True).cumsum(axis=1)

    def _terms(self, rows: np.ndarray, pool: np.ndarray, size: int, weights: np.ndarray, is_nested: bool) -> np.ndarray:
        paths, row_count, background_size = self.paths, rows.shape[1], self.background.shape[1]
        terms = np.zeros((row_count, comb(pool.size, size)))
        ranks, choices = ranks_in(pool, paths), binomials(pool.size, size)
        block = min(_ROWS_AT_ONCE // 4, ceil(row_count / available_cores()))

        def add(run: Paths, start: int) -> None:
            cells = self._after_background(rows[:, start : start + block])
            distinct, masks = DistinctMasks.empty(background_size, paths.slots), paths.masks(cells.shape[1])
            clashing = empty_index(background_size, paths.slots)
            add_terms(
                run, cells, distinct, masks, weights, ranks, choices, clashing, is_nested, terms[start : start + block]
            )

        runs = _runs(paths, background_size + block)
        for run in reported(runs, len(runs)) if is_nested else runs:
            run_stages(partial(add, run), [range(0, row_count, block)], min(row_count, available_cores()))
        return terms

    def row_game(self, row: np.ndarray, sign: float) -> RowGame:
        cubes = Cubes.of(self.paths, self._after_background(row[:, None]))
        return CubeGame(cubes._replace(values=sign * cubes.values))

    def for_single_rows(self, most_bytes: int) -> TreeShap:
        fits = trees_that_fit(self.paths, most_bytes)
        if not fits.any():
            return self
        tables = LeafTables.of(self.paths.of_trees(fits), self.background)
        others = None if fits.all() else replace(self, paths=self.paths.of_trees(~fits))
        return _WithTables(self.paths, self.players, self.background, self.is_small_job, tables, others)

    def _after_background(self, rows: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.hstack([self.background, rows]))


@dataclass(frozen=True)
class _WithTables(InterventionalTreeShap):
    tables: LeafTables
    other_trees: InterventionalTreeShap | None

    def shapley_values(self, rows: np.ndarray, on_progress: Callable[[float], None]) -> Values:
        values = np.array([self.tables.shapley_values(row, self.players) for row in rows.T])
        if self.other_trees is None:
            return Values(values, self.tables.mean)
        others = self.other_trees.shapley_values(rows, on_progress)
        return Values(values + others.shapley, self.tables.mean + others.mean)


def _runs(paths: Paths, rows: int, wanted: int = 1) -> list[Paths]:
    """Cuts the paths into a power of two of runs, which most numbers of cores share evenly."""
    visits = rows * len(paths.steps)
    count = max(1, min(wanted, visits // _FEWEST_VISITS), visits // _VISITS_AT_ONCE)
    return paths.runs(1 << (count - 1).bit_length())

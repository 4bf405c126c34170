"""Running the leaves' kernels over many rows and trees, on all cores and in flat memory."""

from collections.abc import Callable, Iterator
from functools import partial
from math import ceil, comb
from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import Paths
from esvbench.solvers.trees.masks import WEIGHTS, DistinctMasks
from esvbench.solvers.trees.shapley import add_shapley_values
from esvbench.solvers.trees.terms import add_terms, binomials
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


class _Share(NamedTuple):
    """What a call adds to the answer."""

    rows: slice
    values: np.ndarray
    mean: float


def shapley_values(
    paths: Paths, background: np.ndarray, rows: np.ndarray, players: int, on_progress: Callable[[float], None]
) -> tuple[np.ndarray, float]:
    """Returns the interventional Shapley values as rows x players, and the trees' mean over the background."""
    row_count, background_size = rows.shape[1], background.shape[1]
    block = max(_ROWS_AT_ONCE, background_size)  # The background goes down the trees again for each block.
    starts = range(0, row_count, block)
    runs = _runs(paths, background_size + min(block, row_count), wanted=ceil(_WANTED_CALLS / len(starts)))

    def calls() -> Iterator[_Call]:
        for start in starts:
            cells = _side_by_side(background, rows[:, start : start + block])
            yield from (_Call(slice(start, start + block), cells, run) for run in runs)

    def solve(call: _Call) -> _Share:
        values = np.zeros((players, call.cells.shape[1] - background_size))
        distinct = DistinctMasks.empty(background_size, paths.slots)
        mean = add_shapley_values(call.run, call.cells, distinct, paths.masks(call.cells.shape[1]), WEIGHTS, values)
        return _Share(call.rows, values, mean)

    values, mean = np.zeros((players, row_count)), 0.0
    call_count = len(starts) * len(runs)
    for done, share in enumerate(in_order(solve, calls(), min(call_count, available_cores())), 1):
        values[:, share.rows] += share.values
        if share.rows.start == 0:
            mean += share.mean
        on_progress(done / call_count)
    return values.T, mean


def set_terms(
    paths: Paths, background: np.ndarray, rows: np.ndarray, pool: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Returns rows x sets of the pool's players, in the order of `groups_of_size`. The weights tell the sets' size."""
    row_count, background_size = rows.shape[1], background.shape[1]
    order = weights.shape[2] - 1
    terms = np.zeros((row_count, comb(pool.size, order)))
    if order > paths.slots:
        return terms
    ranks = np.full(max(pool.max(initial=0), paths.steps["player"].max(initial=0)) + 1, -1)
    ranks[pool] = np.arange(pool.size)
    choices = binomials(pool.size, order)
    block = min(_ROWS_AT_ONCE // 4, ceil(row_count / available_cores()))

    def add(run: Paths, start: int) -> None:
        cells = _side_by_side(background, rows[:, start : start + block])
        distinct, masks = DistinctMasks.empty(background_size, paths.slots), paths.masks(cells.shape[1])
        add_terms(run, cells, distinct, masks, weights, ranks, choices, terms[start : start + block])

    for run in _runs(paths, background_size + block):
        run_stages(partial(add, run), [range(0, row_count, block)], min(row_count, available_cores()))
    return terms


def _side_by_side(background: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.hstack([background, rows]))


def _runs(paths: Paths, rows: int, wanted: int = 1) -> list[Paths]:
    """Cuts the paths into a power of two of runs, which most numbers of cores share evenly."""
    visits = rows * len(paths.steps)
    count = max(1, min(wanted, visits // _FEWEST_VISITS), visits // _VISITS_AT_ONCE)
    return paths.runs(1 << (count - 1).bit_length())

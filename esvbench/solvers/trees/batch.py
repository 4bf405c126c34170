"""Running the leaves' kernels over many rows and trees, on all cores and in flat memory."""

from collections.abc import Callable, Iterator
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import Paths
from esvbench.solvers.trees.masks import WEIGHTS, Background
from esvbench.solvers.trees.shapley import add_shapley_values
from esvbench.solvers.trees.terms import add_terms, binomials
from esvbench.system.threads import available_cores, in_order, run_stages

_ROWS_AT_ONCE = 1 << 12  # More would spread a table's cost further, but leave the cache.
_VISITS_AT_ONCE = 1 << 26  # Rows times steps, in one call. Ctrl-C waits for a call.
_FEWEST_VISITS = 1 << 18
_WANTED_CALLS = 16  # Not the number of cores, so that the sums are the same on every machine.


class _Call(NamedTuple):
    """Some of the rows, on some of the leaves."""

    rows: slice
    cells: np.ndarray
    run: np.ndarray


class _Share(NamedTuple):
    """What a call adds to the answer."""

    rows: slice
    values: np.ndarray
    mean: float


def shapley_values(
    paths: Paths, background: np.ndarray, rows: np.ndarray, players: int, on_progress: Callable[[float], None]
) -> tuple[np.ndarray, float]:
    """rows x players, and the trees' mean over the background."""
    count, size = rows.shape[1], background.shape[1]
    step = max(_ROWS_AT_ONCE, size)  # The background is walked again for each block.
    starts = range(0, count, step)
    runs = _runs(paths, size + min(step, count), -(-_WANTED_CALLS // len(starts)))

    def calls() -> Iterator[_Call]:
        for start in starts:
            cells = _side_by_side(background, rows[:, start : start + step])
            yield from (_Call(slice(start, start + step), cells, run) for run in runs)

    def solve(call: _Call) -> _Share:
        own, masks = np.zeros((players, call.cells.shape[1] - size)), paths.masks(call.cells.shape[1])
        leaves, room = (call.run, paths.leaf_values, paths.is_member), Background.empty(size, paths.slots)
        return _Share(call.rows, own, add_shapley_values(*leaves, call.cells, room, paths.slots, masks, WEIGHTS, own))

    values, mean, total = np.zeros((players, count)), 0.0, len(starts) * len(runs)
    for done, share in enumerate(in_order(solve, calls(), min(total, available_cores())), 1):
        values[:, share.rows] += share.values
        if share.rows.start == 0:
            mean += share.mean
        on_progress(done / total)
    return values.T, mean


def set_terms(
    paths: Paths, background: np.ndarray, rows: np.ndarray, pool: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """rows x sets of the pool's players, in the order of `groups_of_size`. The weights tell the sets' size."""
    count, size, order = rows.shape[1], background.shape[1], weights.shape[2] - 1
    terms, places = np.zeros((count, comb(pool.size, order))), binomials(pool.size, order)
    ranks = np.full(max(pool.max(initial=0), paths.steps["player"].max(initial=0)) + 1, -1)
    ranks[pool] = np.arange(pool.size)
    step = min(_ROWS_AT_ONCE // 4, -(-count // available_cores()))

    def add(run: np.ndarray, start: int) -> None:
        cells = _side_by_side(background, rows[:, start : start + step])
        room, masks = Background.empty(size, paths.slots), paths.masks(cells.shape[1])
        leaves = (run, paths.leaf_values, paths.is_member)
        add_terms(*leaves, cells, room, paths.slots, masks, weights, ranks, places, terms[start : start + step])

    for run in _runs(paths, size + step) if order <= paths.slots else ():
        run_stages(partial(add, run), [range(0, count, step)], min(count, available_cores()))
    return terms


def _side_by_side(background: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.hstack([background, rows]))


def _runs(paths: Paths, rows: int, wanted: int = 1) -> list[np.ndarray]:
    """A power of two of them, which most numbers of cores share evenly."""
    visits = rows * len(paths.steps)
    count = max(1, min(wanted, visits // _FEWEST_VISITS), visits // _VISITS_AT_ONCE)
    return paths.runs(1 << (count - 1).bit_length())

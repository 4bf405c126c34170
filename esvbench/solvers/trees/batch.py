"""Running the leaves' kernels over many rows and trees, on all cores and in flat memory."""

from collections.abc import Callable
from math import comb

import numpy as np

from esvbench.games.forest.paths import Paths
from esvbench.solvers.trees.leaves import WEIGHTS, add_interactions, add_shapley_values
from esvbench.system.threads import available_cores, run_stages

_ROWS_AT_ONCE = 1 << 12  # More would spread a table's cost further, but leave the cache.
_VISITS_AT_ONCE = 1 << 26  # Rows times steps, in one call. Ctrl-C waits for a call.
_FEWEST_VISITS = 1 << 20
_FEWEST_CALLS = 4


def shapley_values(
    paths: Paths, background: np.ndarray, rows: np.ndarray, players: int, on_progress: Callable[[float], None]
) -> tuple[np.ndarray, float]:
    """rows x players, and the trees' mean over the background."""
    count, size = rows.shape[1], background.shape[1]
    values, mean = np.zeros((players, count)), 0.0
    step = max(_ROWS_AT_ONCE, size)  # The background is walked again for each block.
    for start in range(0, count, step):
        cells = _side_by_side(background, rows[:, start : start + step])
        runs = _runs(paths, cells.shape[1])

        def solve(run: int, cells: np.ndarray = cells, runs: list[np.ndarray] = runs) -> tuple[np.ndarray, float]:
            own, masks = np.zeros((players, cells.shape[1] - size)), paths.masks(cells.shape[1])
            return own, add_shapley_values(
                runs[run], paths.leaf_values, paths.is_member, cells, size, paths.slots, masks, WEIGHTS, own
            )

        # The runs are added in their own order, so the sums do not depend on the number of cores.
        mean, wave = 0.0, max(_FEWEST_CALLS, available_cores())
        for first in range(0, len(runs), wave):
            chosen = range(first, min(first + wave, len(runs)))
            for own, own_mean in run_stages(solve, [chosen], min(len(chosen), available_cores())):
                values[:, start : start + step] += own
                mean += own_mean
            on_progress((start + (cells.shape[1] - size) * chosen.stop / len(runs)) / count)
    return values.T, mean


def pair_interactions(paths: Paths, background: np.ndarray, rows: np.ndarray, players: int) -> np.ndarray:
    """rows x pairs, in the order of `groups_of_size`."""
    count, size = rows.shape[1], background.shape[1]
    interactions = np.zeros((count, comb(players, 2)))
    step = min(_ROWS_AT_ONCE // 4, -(-count // available_cores()))

    def add(start: int, run: np.ndarray) -> None:
        cells = _side_by_side(background, rows[:, start : start + step])
        masks, own = paths.masks(cells.shape[1]), interactions[start : start + step]
        add_interactions(run, paths.leaf_values, paths.is_member, cells, size, paths.slots, masks, WEIGHTS, own)

    for run in _runs(paths, size + step):
        run_stages(lambda start, run=run: add(start, run), [range(0, count, step)], min(count, available_cores()))  # type: ignore[misc]
    return interactions


def _side_by_side(background: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.hstack([background, rows]))


def _runs(paths: Paths, rows: int) -> list[np.ndarray]:
    visits = rows * len(paths.steps)
    return paths.runs(1 if visits < _FEWEST_VISITS else _FEWEST_CALLS * -(-visits // (_FEWEST_CALLS * _VISITS_AT_ONCE)))

"""Work on the GPU that goes by each group's size."""

from typing import Any

import cupy
import numpy as np

from esvbench.games.tables import player_count
from esvbench.system.cuda_jit import THREADS, first_place, over_table, place_step, popcount, rawkernel

_SEARCHING_THREADS = 1 << 16  # Each keeps a best group of every size.


def multiply_by_size(values: Any, factors: np.ndarray) -> None:
    over_table(_multiply_by_size, values, cupy.asarray(factors))


def best_by_size(values: Any, sign: int) -> np.ndarray:
    """The mask of each size whose value goes furthest in the direction of `sign`."""
    blocks = -(-min(values.size, _SEARCHING_THREADS) // THREADS)
    best = cupy.full((player_count(values) + 1, blocks * THREADS), -np.inf)
    winners = cupy.zeros(best.shape, np.int64)
    _keep_best[blocks, THREADS](values, sign, best, winners)
    return winners[cupy.arange(len(best)), best.argmax(axis=1)].get()


@rawkernel
def _multiply_by_size(values: Any, factors: Any) -> None:
    for group in range(first_place(), values.size, place_step()):
        values[group] *= factors[popcount(group)]


@rawkernel
def _keep_best(values: Any, sign: int, best: Any, winners: Any) -> None:
    thread = first_place()
    for group in range(thread, values.size, place_step()):
        size, score = popcount(group), sign * values[group]
        if score > best[size, thread]:
            best[size, thread] = score
            winners[size, thread] = group

"""Any interaction index of a table, through its Fourier transform.

The Möbius coefficients of a vote among 24 players reach millions, and their sums would lose half the digits.
No Fourier coefficient is larger than the game's values.
"""

import numpy as np

from esvbench.games.tables import player_count
from esvbench.solvers.groups.listing import groups_of_size
from esvbench.solvers.indices import Index, fourier_weights
from esvbench.solvers.tables.scales import multiply_by_size
from esvbench.system.jit import kernel
from esvbench.system.memory import empty_table
from esvbench.system.threads import BLOCK, available_cores, over_blocks

# [new value without or with a player, old value without or with it]
_TO_FOURIER = np.array([[0.5, 0.5], [-0.5, 0.5]])
_OVER_SUPERSETS = np.array([[1.0, 1.0], [0.0, 1.0]])


def index_values(table: np.ndarray, index: Index) -> list[np.ndarray]:
    """Returns an array for each size up to the index's order, each in the order of `groups_of_size`."""
    players = player_count(table)
    fourier, sums = empty_table(table.size), empty_table(table.size)
    np.subtract(table, table[0], out=fourier)  # A large offset would swamp the rest.
    _transform(fourier, _TO_FOURIER)
    by_size, summed_weights = [], np.zeros(players + 1)
    for size in range(1, min(index.order, players) + 1):
        weights = fourier_weights(index, size, players)
        # Weights that are a multiple of the last ones, as Möbius's all are, need no new sums.
        factor = weights[size] / summed_weights[size] if summed_weights[size] else 0
        if not np.array_equal(weights[size:], factor * summed_weights[size:]):
            summed_weights, factor = weights, 1
            sums[:] = fourier
            _transform(multiply_by_size(sums, weights, available_cores()), _OVER_SUPERSETS)
        masks = (1 << groups_of_size(players, size).astype(np.int64)).sum(axis=1)
        by_size.append(factor * sums[masks])
    return by_size


def _transform(table: np.ndarray, step: np.ndarray) -> None:
    """Applies the same 2 x 2 step for each player, in place."""
    over_blocks(_within_block, table.size, available_cores(), table, step)
    for player in range(BLOCK.bit_length() - 1, player_count(table)):
        over_blocks(_across_blocks, table.size, available_cores(), table, step, 1 << player)


@kernel
def _combine(table: np.ndarray, step: np.ndarray, start: int, count: int, distance: int) -> None:
    a, b, c, d = step[0, 0], step[0, 1], step[1, 0], step[1, 1]
    for without in range(np.uint64(start), np.uint64(start + count)):
        first, second = table[without], table[without + np.uint64(distance)]
        table[without], table[without + np.uint64(distance)] = a * first + b * second, c * first + d * second


@kernel
def _within_block(table: np.ndarray, step: np.ndarray, start: int, stop: int) -> None:
    bit = 1
    while bit < stop - start:
        for run in range(start, stop, 2 * bit):
            _combine(table, step, run, bit, bit)
        bit *= 2


@kernel
def _across_blocks(table: np.ndarray, step: np.ndarray, bit: int, start: int, stop: int) -> None:
    if not start & bit:
        _combine(table, step, start, stop - start, bit)

"""The network's table, made on the GPU."""

from typing import Any

import cupy
import numpy as np
from cupyx import jit
from numpy import float64, int32, int64

from esvbench.system.cuda_jit import rawkernel, rawkernel_helper
from esvbench.system.gpu import empty_on

_THREAD_BITS = 7  # With 100 units, the threads' terms stay in the first-level cache.
_THREADS = 1 << _THREAD_BITS
_BLOCK_BITS = _THREAD_BITS + 2


def tabulate(weights: np.ndarray, biases: np.ndarray, readout: np.ndarray) -> Any:
    """A unit's pre-activation is a sum of terms from four sets of players, so none is summed player by player.

    The lowest players tell a block's threads apart, and the next two a thread's four coalitions. The rest
    tell blocks apart, and are cut in two so that their lists of terms stay short.
    """
    players = len(weights)
    weights = np.pad(weights, ((0, max(0, _BLOCK_BITS - players)), (0, 0)))
    table = empty_on("cuda", 1 << len(weights))
    middle_bits = (len(weights) - _BLOCK_BITS) // 2
    low, own, middle, high = np.split(weights, [_THREAD_BITS, _BLOCK_BITS, _BLOCK_BITS + middle_bits])
    terms = (_sums_of_subsets(low).T, own, _sums_of_subsets(middle) + biases, _sums_of_subsets(high), readout)
    _tabulate[table.size >> _BLOCK_BITS, _THREADS](table, *(cupy.asarray(t, order="C") for t in terms), middle_bits)
    return table[: 1 << players]


def _sums_of_subsets(weights: np.ndarray) -> np.ndarray:
    sums = np.zeros((1, weights.shape[1]))
    for row in weights:
        sums = np.vstack([sums, sums + row])
    return sums


@rawkernel_helper
def _relu(value: float) -> Any:
    return value if value > 0 else float64(0)


@rawkernel
def _tabulate(table: Any, low: Any, own: Any, middle: Any, high: Any, readout: Any, middle_bits: int) -> None:
    block, thread = int32(jit.blockIdx.x), int32(jit.threadIdx.x)
    middle_row, high_row = block & ((1 << middle_bits) - 1), block >> middle_bits
    zero = float64(thread & 0)  # A literal would be taken for a constant.
    neither, first, second, both = zero, zero, zero, zero
    for unit in range(int32(readout.size)):
        base = low[unit, thread] + (middle[middle_row, unit] + high[high_row, unit])
        with_first = base + own[0, unit]
        neither += readout[unit] * _relu(base)
        first += readout[unit] * _relu(with_first)
        second += readout[unit] * _relu(base + own[1, unit])
        both += readout[unit] * _relu(with_first + own[1, unit])
    at = (int64(block) << _BLOCK_BITS) + thread
    table[at] = neither
    table[at + _THREADS] = first
    table[at + 2 * _THREADS] = second
    table[at + 3 * _THREADS] = both

"""Sizing the batches of a function whose cost is not known beforehand."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from esvbench.errors import EsvbenchError, ModelError, describe

_BATCH_SECONDS = 0.1  # Short enough for progress, for sharing and for a kill to lose little.
_WORK_PER_OVERHEAD = 3
_MOST_GROWTH = 4
_LARGEST_BATCH = 1 << 15


class TimedAnswer(NamedTuple):
    answer: Any
    seconds: float


def timed_call(function: Callable[[np.ndarray], Any], batch: np.ndarray) -> TimedAnswer:
    """Runs in a worker, so this module imports little. Both arrays are copied, since the function may reuse them."""
    start = time.perf_counter()
    try:
        answer = np.array(function(batch.copy()))
    except EsvbenchError:
        raise
    except Exception as error:
        raise ModelError(
            f"The game failed on a boolean array of {len(batch):,} coalitions x {batch.shape[1]} players "
            f"({describe(error)})."
        ) from error
    return TimedAnswer(answer, time.perf_counter() - start)


class BatchSizer:
    """Fits seconds = overhead + size * cost to the batches so far."""

    def __init__(self) -> None:
        self._moments = np.zeros((2, 3))  # Sums of (1, size) times (1, size, seconds).
        self._largest = 0

    def observe(self, size: int, seconds: float) -> None:
        self._moments += np.outer([1, size], [1, size, seconds])
        self._largest = max(self._largest, size)

    def slices(self, count: int, workers: int) -> Iterator[slice]:
        """Batches that cover `range(count)`. Each is sized when it is asked for."""
        share = count if workers == 1 else math.ceil(count / (2 * workers))
        start = 0
        while start < count:
            stop = min(count, start + min(share, self._size()))
            yield slice(start, stop)
            start = stop

    def _size(self) -> int:
        if self._largest < 2:  # It takes two sizes to tell overhead from cost.
            return self._largest + 1
        overhead, cost = np.linalg.lstsq(self._moments[:, :2], self._moments[:, 2])[0]
        most = min(_MOST_GROWTH * self._largest, _LARGEST_BATCH)
        seconds = max(_BATCH_SECONDS, _WORK_PER_OVERHEAD * overhead)
        return most if cost * most <= seconds else max(1, int(seconds / cost))

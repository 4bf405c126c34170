"""Timing calls: repeats for short ones, and a median with its spread."""

import statistics
import time
import tracemalloc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_SHORTEST_SAMPLE = 2e-3  # Shorter calls are looped, so the clock's own cost does not show.
_MOST_SAMPLES = 200


class Timing(NamedTuple):
    seconds: float  # The median.
    spread: float | None  # The interquartile range; None for a single run.
    repeats: int

    @classmethod
    def of(cls, samples: Sequence[float]) -> Timing:
        if len(samples) == 1:
            return cls(samples[0], None, 1)
        lower, median, upper = statistics.quantiles(samples, method="inclusive")
        return cls(median, upper - lower, len(samples))


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def with_peak_bytes(call: Callable[[], Any]) -> tuple[Any, int]:
    """The call's result, and the most memory that Python, NumPy and Numba held for it at once."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def least_repeats(seconds: float) -> int:
    """For a call that takes about that long. Over a second, one run already averages out a noisy moment."""
    return 3 if seconds < 1 else 1


def repeat(calls: Sequence[Callable[[], Any]], seconds: float, least: int = 3) -> list[Timing]:
    """Time warm calls in turn, so that a noisy moment hits all of them alike."""
    loops = [1] * len(calls)
    samples: list[list[float]] = [[] for _ in calls]
    end = time.perf_counter() + seconds
    while len(samples[0]) < least or (time.perf_counter() < end and len(samples[0]) < _MOST_SAMPLES):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            for _ in range(loops[index]):
                result = call()
            call_seconds = (time.perf_counter() - start) / loops[index]
            del result  # Handing a large result back to the system is not part of the work.
            samples[index].append(call_seconds)
            loops[index] = max(1, int(_SHORTEST_SAMPLE / max(call_seconds, 1e-7)))
    return list(map(Timing.of, samples))

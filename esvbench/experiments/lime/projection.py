"""How long a run would take if each worker had a core of its own."""

import heapq
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from esvbench.system.workers import Pool

_last_task = threading.local()


class _Clocked(NamedTuple):
    result: Any
    cpu_seconds: float


class ProjectingPool(Pool):
    """A pool that also adds up CPU time, which does not grow while a worker waits for a core."""

    _workers_seconds = 0.0

    def map(self, function: Callable[[Any, Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        if self.is_serial:
            yield from super().map(function, items)
            return
        busy_until = [0.0] * self.size
        for task in super().map(partial(_clocked, function), items):
            heapq.heapreplace(busy_until, busy_until[0] + task.cpu_seconds)  # The first free worker takes it.
            yield task.result
        self._workers_seconds += max(busy_until)

    def projected_clock(self) -> float:
        """This process's CPU time, plus that of the busiest worker in each batch of tasks."""
        return time.process_time() + self._workers_seconds


def _clocked(function: Callable[[Any, Any], Any], context: Any, item: Any) -> _Clocked:
    """The CPU time starts at the end of the worker's last task, so that receiving and answering count too."""
    start = getattr(_last_task, "end", time.thread_time())
    result = function(context, item)
    _last_task.end = time.thread_time()
    return _Clocked(result, _last_task.end - start)

"""Running a kernel over the blocks of a table on several threads."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

from esvbench.errors import whole_number

# Calls this short keep Ctrl-C prompt, and are long enough to hide the cost of a hand-over.
BLOCK = 1 << 19
_CELLS_PER_BLOCK = 1 << 21

_core_limit: ContextVar[int | None] = ContextVar("core_limit", default=None)


def available_cores() -> int:
    return _core_limit.get() or _machine_cores()


@cache
def _machine_cores() -> int:
    """Cores that this process may use, within its affinity mask and container quota."""
    import loky

    return int(loky.cpu_count())


@contextmanager
def core_limit(count: int) -> Iterator[None]:
    """Limit the threads that our own kernels take, when they are called from this thread."""
    token = _core_limit.set(count)
    try:
        yield
    finally:
        _core_limit.reset(token)


@contextmanager
def using_cores(count: int) -> Iterator[None]:
    """Limit our own threads and those of BLAS and OpenMP, for a benchmark."""
    from threadpoolctl import threadpool_limits

    with core_limit(count), threadpool_limits(count):
        yield


def thread_count(threads: int | None) -> int:
    return available_cores() if threads is None else whole_number("threads", threads, most=1024)


def run_stages[T](work: Callable[[int], T], stages: Iterable[Sequence[int]], threads: int) -> list[T]:
    """Call `work` on every item. Each stage ends before the next begins."""
    if threads == 1:
        return [work(item) for stage in stages for item in stage]
    with ThreadPoolExecutor(threads) as executor:
        return [result for stage in stages for result in executor.map(work, stage)]


def in_order[Item, T](work: Callable[[Item], T], items: Iterable[Item], threads: int) -> Iterator[T]:
    """The results of `work`, with only a few of them held at a time."""
    if threads <= 1:
        yield from map(work, items)
        return
    executor = ThreadPoolExecutor(threads)
    pending: deque[Future[T]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(work, item))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)


def over_blocks[T](kernel: Callable[..., T], size: int, threads: int, *arguments: Any) -> list[T]:
    """Call `kernel(*arguments, start, stop)` on independent blocks that cover `range(size)`."""
    if size <= BLOCK:
        return [kernel(*arguments, 0, size)]
    bound = partial(kernel, *arguments)
    return run_stages(lambda start: bound(start, min(start + BLOCK, size)), [range(0, size, BLOCK)], threads)


def over_rows[T](work: Callable[[int, int], T], rows: int, width: int) -> list[T]:
    """Call `work(start, stop)` on blocks of a matrix's rows. The blocks do not depend on the number of cores."""
    blocks = math.ceil(rows * width / _CELLS_PER_BLOCK)
    if blocks <= 1:
        return [work(0, rows)]
    step = math.ceil(rows / (blocks + blocks % 2))  # An even number, so that two cores end together.
    return run_stages(lambda start: work(start, min(start + step, rows)), [range(0, rows, step)], available_cores())


_blas_lock = threading.RLock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently with different thread counts; this gives the same bits here as in a worker."""
    with _blas_lock, _blas_controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _blas_controller() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy has its own BLAS, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

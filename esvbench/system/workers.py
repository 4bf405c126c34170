"""One way to spread calls over this process, local worker processes, any executor or a Dask cluster."""

import os
import pickle
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import partial
from itertools import cycle
from types import TracebackType
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

from esvbench.errors import EsvbenchError, WorkerError, describe, whole_number
from esvbench.system.processes import shared_workers, worker_environment
from esvbench.system.sending.parcel import ModulesDiffer, Parcel, Unpacked, pack, unpack, with_copies

MOST_WORKERS = 256
_KEPT_CONTEXTS = 4

Verify = Callable[[Any], None]

_contexts: dict[str, Unpacked | None] = {}  # In a worker: what it has loaded, oldest first. None awaits copies.
_contexts_lock = threading.Lock()
# By process and token. A worker that is a thread of this process needs no copy, which would alter the user's classes.
_pools: WeakValueDictionary[tuple[int, str], Pool] = WeakValueDictionary()


class _ContextMissing(Exception):
    """The worker has not been sent the context yet."""


class _Task(NamedTuple):
    future: Future
    item: Any


def workers_disagree(evidence: str) -> WorkerError:
    return WorkerError(
        f"The workers disagree with this process: {evidence}. They must see the same files, working folder, "
        "environment variables and libraries, and a worker opens its own connections. Mend that, or use one worker."
    )


def check_workers(workers: Any) -> None:
    """Refuse a bad number, also where no worker turns out to be needed."""
    if not isinstance(workers, Executor) and not hasattr(workers, "scheduler_info"):
        whole_number("workers", workers, most=MOST_WORKERS)


class Pool:
    """Calls `function(context, item)` on workers, each of which loads the context once.

    Args:
        workers: A number of local processes (1 means none), a `concurrent.futures` executor, or a
            Dask client.
        context: What every call needs, such as the model and the background.
        addresses: For Dask, the workers to prefer.
        verify: Each worker calls it with the context that it has loaded, before any other use. It should raise
            `workers_disagree(...)` unless the context answers as it did in this process.
    """

    def __init__(
        self, workers: Any, context: Any, addresses: list[str] | None = None, verify: Verify | None = None
    ) -> None:
        self._context, self._verify = context, verify
        self._token = uuid.uuid4().hex
        self._parcel: Parcel | None = None
        self._payload: Any = None
        self._unsent = 0  # How many more tasks carry the context without being asked for it.
        self._turns: Iterator[str] | None = None
        self._executor: Any = None
        self._owns_executor = False
        client = getattr(workers, "_client", workers)  # `client.get_executor()` wraps its client.
        self._client = client if hasattr(client, "scheduler_info") else None
        if self._client is not None:
            threads = self._client.nthreads()
            slots = addresses or [address for address, count in threads.items() for _ in range(count)]
            self.size = max(1, len(slots))
            self._turns = cycle(slots) if slots else None
        elif isinstance(workers, Executor):
            self._executor = workers
            self.size = getattr(workers, "_max_workers", 8)
        else:
            self.size = whole_number("workers", workers, most=MOST_WORKERS)
            self._owns_executor = self.size > 1

    @property
    def is_serial(self) -> bool:
        return self._client is None and self._executor is None and not self._owns_executor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        if error is not None and not isinstance(error, Exception):  # Ctrl-C, or a run that was cut short.
            self.stop_workers()

    def stop_workers(self) -> None:
        """Kill local workers. Otherwise they stay warm for the next call, for a few minutes."""
        if self._owns_executor and self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def pack_context(self) -> None:
        """Pickle the context now, before a call in this process can open something that cannot be sent."""
        if self._parcel is None and not self.is_serial and not isinstance(self._executor, ThreadPoolExecutor):
            environment = worker_environment() if self._owns_executor else None
            self._send(partial(pack, (self._context, self._verify), environment))
            _pools[os.getpid(), self._token] = self

    def map(self, function: Callable[[Any, Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Results in order. Only a few items are in flight, so memory stays flat."""
        if self.is_serial:
            yield from map(partial(function, self._context), items)
            return
        pending: deque[_Task] = deque()
        try:
            for item in items:
                pending.append(_Task(self._submit(function, item), item))
                if len(pending) > 4 * self.size:
                    yield self._oldest_result(function, pending)
            while pending:
                yield self._oldest_result(function, pending)
        except EsvbenchError:
            raise
        except Exception as error:
            if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
                raise WorkerError("A worker process died; it may have run out of memory.") from error
            raise WorkerError(f"The workers could not finish ({describe(error)}).") from error
        finally:
            if not self._owns_executor:  # loky cannot be killed cleanly while it holds cancelled work.
                for task in pending:
                    task.future.cancel()

    def _oldest_result(self, function: Callable[..., Any], pending: deque[_Task]) -> Any:
        while True:
            try:
                result = pending[0].future.result()
            except _ContextMissing:
                item = pending[0].item
                pending[0] = _Task(self._submit(function, item, with_context=True), item)
            except ModulesDiffer:
                self._send_copies(function, pending)
            else:
                pending.popleft()
                return result

    def _send_copies(self, function: Callable[..., Any], pending: deque[_Task]) -> None:
        """Send copies of the user's modules, and start again every task that was turned down for lack of them."""
        assert self._parcel is not None
        if self._parcel.copies is None:
            self._send(partial(with_copies, self._parcel))
        for index, task in enumerate(list(pending)):
            if isinstance(task.future.exception(), ModulesDiffer | _ContextMissing):
                pending[index] = _Task(self._submit(function, task.item, with_context=True), task.item)

    def _submit(self, function: Callable[..., Any], item: Any, with_context: bool = False) -> Future:
        if isinstance(self._executor, ThreadPoolExecutor):
            return self._executor.submit(function, self._context, item)
        self.pack_context()
        if self._client is not None:
            # Left to itself, Dask keeps short tasks on the first worker that has the context.
            placement = {"workers": next(self._turns), "allow_other_workers": True} if self._turns else {}
            call = partial(_run, self._token, function, item)
            return self._client.submit(call, self._payload, pure=False, **placement)
        if self._executor is None:
            self._executor = shared_workers(self.size)
        # An executor cannot address a worker. The first tasks carry the context, and later ones ask for it.
        with_context = with_context or self._unsent > 0
        self._unsent -= 1
        return self._executor.submit(_run, self._token, function, item, self._payload if with_context else None)

    def _send(self, make_parcel: Callable[[], Parcel]) -> None:
        try:
            self._parcel = make_parcel()
        except Exception as error:
            raise WorkerError(f"The model cannot be sent to workers ({describe(error)}).") from error
        self._payload = self._parcel
        self._unsent = self.size
        if self._client is not None:
            # Dask copies a task's result to each worker once and, unlike scattered data, can remake it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                key = f"context-{uuid.uuid4().hex}"
                self._payload = self._client.submit(pickle.loads, pickle.dumps(self._parcel), key=key)


def _run(token: str, function: Callable[[Any, Any], Any], item: Any, parcel: Parcel | None) -> Any:
    if (pool := _pools.get((os.getpid(), token))) is not None:
        return function(pool._context, item)
    with _contexts_lock:
        loaded = _contexts.get(token) or _load(token, parcel)
    result = function(loaded.context, item)
    return result if loaded.copies is None else loaded.copies.for_parent(result)


def _load(token: str, parcel: Parcel | None) -> Unpacked:
    if parcel is None:
        raise _ContextMissing
    if token in _contexts and parcel.copies is None:  # The modules have been compared already.
        raise ModulesDiffer
    try:
        (context, verify), copies = unpack(parcel)
    except ModulesDiffer:
        _keep(token, None)
        raise
    if verify is not None:
        verify(context)
    loaded = Unpacked(context, copies)
    _keep(token, loaded)
    return loaded


def _keep(token: str, loaded: Unpacked | None) -> None:
    _contexts[token] = loaded
    if len(_contexts) > _KEPT_CONTEXTS:
        del _contexts[next(iter(_contexts))]

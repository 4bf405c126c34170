"""Local worker processes that leave Ctrl-C to their parent, and never outlive it."""

import os
import signal
import threading
import time
from concurrent.futures import Executor
from multiprocessing import resource_tracker

import psutil

_IDLE_SECONDS = 300
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def shared_workers(count: int) -> Executor:
    """Processes with one BLAS thread each, which stay warm between calls."""
    import loky

    environment = dict.fromkeys(_THREAD_VARIABLES, "1")
    executor = loky.get_reusable_executor(
        count, timeout=_IDLE_SECONDS, initializer=_serve, initargs=(os.getpid(),), env=environment
    )
    return _started(executor)


def worker_environment() -> dict[str, str]:
    """The variables of this process as they are now, which a warm worker must take over."""
    return dict(os.environ) | dict.fromkeys(_THREAD_VARIABLES, "1")


def private_worker() -> Executor:
    import loky

    return _started(loky.ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),)))


def _started(executor: Executor) -> Executor:
    """Spawn with Ctrl-C blocked, or a child that is still importing would print a traceback for it."""
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()  # Starting it later would lift the block.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            try:
                executor.submit(int)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
        except BaseException:  # The caller never gets the executor, so it cannot stop it.
            executor.shutdown(kill_workers=True)  # type: ignore[call-arg]
            raise
    return executor


def _serve(parent_id: int) -> None:
    def watch() -> None:
        try:
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            os._exit(1)

    from loky import process_executor

    # loky replaces a worker that has grown by 300 MB, but ours hold a model or a table on purpose.
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()

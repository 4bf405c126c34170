"""Compile options for every kernel, and the time that compiling takes."""

import time
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event


class _CompileClock(event.Listener):
    """Compilations nest, and only one thread compiles at a time."""

    seconds = 0.0  # Of the compilations that have ended.
    depth = 0
    since = 0.0  # When the outermost one began.

    def on_start(self, _: Any) -> None:
        if not self.depth:
            self.since = time.monotonic()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if not self.depth:
            self.seconds += time.monotonic() - self.since


_compiling = _CompileClock()
event.register("numba:compile", _compiling)


def working_clock() -> float:
    """Seconds that stand still while kernels are compiled, which tells nothing of how long a job will take."""
    return (_compiling.since if _compiling.depth else time.monotonic()) - _compiling.seconds


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use and cache on disk.

    Kernels release the GIL and run on plain Python threads. Numba's own thread pools are avoided,
    because they can abort on concurrent calls and break after a fork.
    """
    options |= {"nogil": True, "error_model": "numpy"}
    # Numba unpickles an old cache before it sees that it is stale, and fails if a type has been renamed since.
    function.__qualname__ += f"_{_checksum(function.__code__.co_filename):08x}"
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return numba.njit(**options)(function)


@cache
def _checksum(source_file: str) -> int:
    return zlib.crc32(Path(source_file).read_bytes())


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that may reorder its sums, so that they use vectors. NaN and infinity keep their meaning."""
    return kernel(function, fastmath={"reassoc"})


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for kernels. Keep it in their file: Numba's cache misses edits to other files."""
    return numba.njit(inline="always")(function)

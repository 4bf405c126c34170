"""Compile options for every kernel, and the time that compiling takes."""

import time
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral

from esvbench.system.kernel_cache import KernelCache, source_checksum
from esvbench.system.memory import without_collections

_LONG_COMPILING_SECONDS = 1.5  # One more kernel then takes it past two.


class _CompileClock(event.Listener):
    """Compilations nest, and only one thread compiles at a time."""

    seconds = 0.0  # Of the compilations that have ended.
    depth = 0
    since = 0.0  # When the outermost one began.
    tell: Callable[[], None] | None = None
    has_told = False

    def on_start(self, _: Any) -> None:
        if self.tell and not self.has_told and self.total() >= _LONG_COMPILING_SECONDS:
            self.has_told = True
            self.tell()
        if not self.depth:
            self.since = time.monotonic()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if not self.depth:
            self.seconds += time.monotonic() - self.since

    def total(self) -> float:
        return self.seconds + (time.monotonic() - self.since if self.depth else 0.0)


_compiling = _CompileClock()
event.register("numba:compile", _compiling)


def working_clock() -> float:
    """Seconds that stand still while kernels are compiled, which tells nothing of how long a job will take."""
    return time.monotonic() - _compiling.total()


def on_long_compiling(tell: Callable[[], None] | None) -> None:
    """From now on, `tell` is called if compiling proves to take over two seconds. That happens once in a process.

    It outlasts a call, since results compile kernels when they are first asked about groups.
    """
    _compiling.tell = tell


class _Kernel(CPUDispatcher):
    """Numba has no options for these two, so its methods are extended. tests/test_compiling.py guards them."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba would compile another copy for each constant that another kernel passes."""
        return super().get_call_template(tuple(map(unliteral, arguments)), keywords)

    def compile(self, signature: Any) -> Any:
        with without_collections():  # They take a third of the time, once the model's libraries are loaded.
            return super().compile(signature)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use and cache on disk.

    Kernels release the GIL and run on plain Python threads. Numba's own thread pools are avoided,
    because they can abort on concurrent calls and break after a fork.
    """
    # Numba unpickles an old cache before it sees that it is stale, and fails if a type has been renamed since.
    function.__qualname__ += f"_{source_checksum()}"
    compiled = _dispatcher(function, options)
    compiled._cache = KernelCache(function)
    return compiled


def scratch_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that is handed all its arrays, and makes none. It compiles several times as fast."""
    return kernel(function, _nrt=False)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that may reorder its sums, so that they use vectors. NaN and infinity keep their meaning."""
    return kernel(function, fastmath={"reassoc"})


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of some kernels that makes no arrays. Python must never call it, and it is cached with its callers."""
    return _dispatcher(function, {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True})


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A small helper, which is copied into each kernel that calls it."""
    return numba.njit(inline="always")(function)


def _dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    usual = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return _Kernel(function, targetoptions=usual | options)

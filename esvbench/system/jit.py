"""Compile options for every kernel."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use and cache on disk.

    Kernels release the GIL and run on plain Python threads. Numba's own thread pools are avoided,
    because they can abort on concurrent calls and break after a fork.
    """
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return numba.njit(**options)(function)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that may reorder its sums, so that they use vectors. NaN and infinity keep their meaning."""
    return kernel(function, fastmath={"reassoc"})


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for kernels. Keep it in their file: Numba's cache misses edits to other files."""
    return numba.njit(inline="always")(function)

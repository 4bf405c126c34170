"""Compiling Python functions for the GPU. Importing this module imports CuPy.

In a kernel, a plain number has 32 bits, so places in a table are made `int64` and fractions `float64`.
A helper can return a tuple, but cannot take one.
"""

import warnings
from collections.abc import Callable
from typing import Any

from cupyx import jit
from numpy import int32, int64

THREADS = 256
_MOST_BLOCKS = 1 << 16


def rawkernel(function: Callable[..., Any], device: bool = False) -> Any:
    """Compile on first use and cache on disk. CuPy expects a kernel's decorator to have this word in its name."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental")
        return jit.rawkernel(device=device)(function)


def rawkernel_helper(function: Callable[..., Any]) -> Any:
    return rawkernel(function, device=True)


def over_table(kernel: Any, table: Any, *arguments: Any) -> None:
    """Launch a kernel whose threads each take the places `range(first_place(), table.size, place_step())`."""
    kernel[min(-(-table.size // THREADS), _MOST_BLOCKS), THREADS](table, *arguments)


@rawkernel_helper
def first_place() -> int64:
    return int64(jit.grid(1))


@rawkernel_helper
def place_step() -> int64:
    return int64(jit.gridsize(1))


@rawkernel_helper
def popcount(bits: int) -> int32:
    count = int32(bits & 0)
    while bits:
        bits &= bits - 1
        count += 1
    return count

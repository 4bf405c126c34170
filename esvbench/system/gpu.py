"""Tables on an NVIDIA GPU. CuPy is imported only once a GPU is asked for."""

from functools import cache
from typing import Any

import numpy as np

from esvbench.errors import InputError, TooLargeError, describe, listing
from esvbench.system.memory import empty_table

DEVICES = ("cpu", "cuda")
TILE_BITS = 12  # The most players whose groups fit in the 48 KiB of shared memory that every GPU offers.


def on_gpu(array: Any) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def device_of(array: Any) -> str:
    return "cuda" if on_gpu(array) else "cpu"


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise InputError(f"Unknown device {device!r}; choose from {listing(DEVICES)}.")
    if device == "cuda":
        working_cupy()


@cache
def working_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise InputError(
            'The cuda device needs an NVIDIA GPU and CuPy: run `pip install ".[cuda]"` in the esvbench source folder.'
        ) from error
    try:
        cupy.arange(1).get()  # Needs the driver, a GPU and the compiler.
    except Exception as error:
        raise InputError(
            f"The cuda device needs an NVIDIA GPU, and CuPy cannot use one ({describe(error)})."
        ) from error
    return cupy


def gpu_name() -> str:
    runtime = working_cupy().cuda.runtime
    return runtime.getDeviceProperties(runtime.getDevice())["name"].decode()


def empty_on(device: str, size: int) -> np.ndarray:
    """Uninitialised float64s, if they fit in the device's memory."""
    if device == "cpu":
        return empty_table(size)
    cupy = working_cupy()
    try:
        return cupy.empty(size)
    except MemoryError as error:
        free, _ = cupy.cuda.runtime.memGetInfo()
        raise TooLargeError(
            f"A table of {size:,} values needs {size / 2**27:.4g} GiB of GPU memory, "
            f"and {free / 2**30:.3g} GiB is free."
        ) from error


def copy_table(table: np.ndarray, device: str, out: np.ndarray | None = None) -> np.ndarray:
    """A copy on the device, in `out` if that is given."""
    copy: Any = empty_on(device, table.size) if out is None else out
    source: Any = table
    if device_of(table) == device:
        copy[:] = table
    elif device == "cuda":
        copy.set(table)
    else:
        source.get(out=copy)
    return copy


def to_host(array: Any) -> np.ndarray:
    return array.get() if on_gpu(array) else array


def finished(array: np.ndarray) -> np.ndarray:
    """For timing: a GPU's calls return before their work is done."""
    if on_gpu(array):
        working_cupy().cuda.get_current_stream().synchronize()
    return array

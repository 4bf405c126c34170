"""How much memory is free, and large allocations."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from esvbench.errors import TooLargeError

_UNCHECKED_BYTES = 1 << 26  # Asking the system costs more than a small solve.
_CACHE_LINE = 64
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# Mount, limit file, usage file and the statistic of reclaimable cache, for cgroup v2 and v1.
_CGROUP_LAYOUTS = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def available_bytes() -> int:
    """The least of free memory, container limits and the address-space limit."""
    headrooms = [psutil.virtual_memory().available, *_container_headrooms()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            headrooms.append(limit - process.memory_info().vms)
    return max(0, min(headrooms))


def _container_headrooms() -> list[int]:
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    joined = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    groups = {Path(), *joined, *(parent for group in joined for parent in group.parents)}
    headrooms = []
    for mount, limit_file, usage_file, cache in _CGROUP_LAYOUTS:
        for group in groups:
            folder = _CGROUP_ROOT / mount / group
            try:
                headroom = int((folder / limit_file).read_text()) - int((folder / usage_file).read_text())
                statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            except OSError, ValueError:  # No such group, or its limit is "max".
                continue
            headrooms.append(headroom + int(statistics.get(cache, 0)))
    return headrooms


def require_memory(needed_bytes: float, purpose: str) -> None:
    if needed_bytes > _UNCHECKED_BYTES and needed_bytes > (free := available_bytes()):
        raise TooLargeError(
            f"{purpose} needs {min(needed_bytes, 1e300) / 2**30:.4g} GiB of memory, and {free / 2**30:.3g} GiB is free."
        )


@contextmanager
def without_collections() -> Iterator[None]:
    """Pause the garbage collector, which would run again and again while many small, lasting objects are made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def empty_table(size: int) -> np.ndarray:
    """Uninitialised float64s, if they fit in memory."""
    if size < 1 << 13:  # Aligning a small table costs more than it saves.
        return np.empty(size)
    require_memory(8 * size, f"A table of {size:,} values")
    return aligned_empty(size)


def aligned_empty(size: int) -> np.ndarray:
    """Uninitialised float64s that start on a cache line, so that no vector load straddles two."""
    spare = np.empty(size + _CACHE_LINE // 8)
    start = -spare.ctypes.data % _CACHE_LINE // 8
    return spare[start : start + size]

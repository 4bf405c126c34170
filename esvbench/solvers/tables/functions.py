"""The public solvers for a table of 2^n coalition values."""

from math import isfinite
from typing import Any

import numpy as np

from esvbench.errors import InputError, listing
from esvbench.games.tables import as_table, check_finite, table_on
from esvbench.solvers.tables.naive import naive_on_table
from esvbench.solvers.tables.scales import to_extended_scale, to_group_scale
from esvbench.solvers.tables.singles import pair_interactions, single_values
from esvbench.solvers.tables.sweep import sweep
from esvbench.solvers.tables.zeta import zeta
from esvbench.system.gpu import copy_table, on_gpu, working_cupy
from esvbench.system.threads import thread_count

_PAPER_ALGORITHMS = {"zeta": zeta, "naive": naive_on_table, "naive-table": naive_on_table}


def group_values(
    table: Any,
    *,
    algorithm: str = "sweep",
    threads: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> np.ndarray:
    """The value of every group, by bitmask, in the game's own units and comparable across sizes.

    Args:
        table: 2^n values; bit i of an index means that player i is present.
        algorithm: "sweep", or the paper's single-threaded "zeta" or "naive".
        threads: Threads for "sweep"; all available cores by default.
        device: "cpu" or "cuda"; by default, where the table is. The result is always where the table is.
        overwrite: Allow "sweep" to reuse a writable float64 table for the result.
    """
    return _all_groups(table, algorithm, thread_count(threads), device, overwrite, extended=False)


def extended_shapley_values(
    table: Any,
    *,
    algorithm: str = "sweep",
    threads: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> np.ndarray:
    """The value of every group, by bitmask, on the paper's scale. Arguments are as for `group_values`."""
    return _all_groups(table, algorithm, thread_count(threads), device, overwrite, extended=True)


def shapley_values(table: Any, *, threads: int | None = None, device: str | None = None) -> np.ndarray:
    """The Shapley value of each of the n players, in one pass over the table."""
    placed = table_on(device, table)
    values = single_values(placed, thread_count(threads))
    if not (values.size and isfinite(values[-1])):
        check_finite(placed)
    return _beside(table, values)


def interaction_values(table: Any, *, threads: int | None = None, device: str | None = None) -> np.ndarray:
    """The Shapley interaction index of every pair, as a symmetric matrix with a zero diagonal."""
    placed, count = table_on(device, table), thread_count(threads)
    check_finite(placed, count)
    return _beside(table, pair_interactions(placed, count))


def _beside(table: Any, values: np.ndarray) -> np.ndarray:
    return working_cupy().asarray(values) if on_gpu(table) else values


def _all_groups(
    given: Any, algorithm: str, threads: int, device: str | None, overwrite: bool, extended: bool
) -> np.ndarray:
    if algorithm != "sweep" and algorithm not in _PAPER_ALGORITHMS:
        raise InputError(f"Unknown algorithm {algorithm!r}; choose from {listing(['sweep', *_PAPER_ALGORITHMS])}.")
    if algorithm != "sweep" and (device == "cuda" or on_gpu(given)):
        raise InputError(f"Only 'sweep' runs on the cuda device, and {algorithm!r} on the CPU alone.")
    table = as_table(given)
    placed = table if device is None else table_on(device, table)
    in_place = overwrite and (on_gpu(table) or table.flags.writeable)
    if algorithm == "sweep":
        values = _checked_sweep(placed, threads, in_place or placed is not table)
        values = to_extended_scale(values, threads) if extended else values
    else:
        check_finite(table)
        values = _PAPER_ALGORITHMS[algorithm](table)
        values = values if extended else to_group_scale(values, threads)
    values[0] = 0.0  # It is zero but for rounding.
    return values if placed is table else copy_table(values, "cpu", out=table if in_place else None)


def _checked_sweep(table: np.ndarray, threads: int, in_place: bool) -> np.ndarray:
    if in_place:  # A refused table must stay as it was.
        check_finite(table, threads)
    values = sweep(table, threads, in_place)
    if not isfinite(values[0]):
        check_finite(table)
    return values

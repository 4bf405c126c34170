"""The public solvers for a table of 2^n coalition values."""

from math import isfinite
from typing import Any

import numpy as np

from esvbench.errors import InputError, listing
from esvbench.games.tables import as_table, check_finite
from esvbench.solvers.tables.naive import naive_on_table
from esvbench.solvers.tables.scales import to_extended_scale, to_group_scale
from esvbench.solvers.tables.singles import pair_interactions, single_values
from esvbench.solvers.tables.sweep import sweep
from esvbench.solvers.tables.zeta import zeta
from esvbench.system.threads import thread_count

_PAPER_ALGORITHMS = {"zeta": zeta, "naive": naive_on_table, "naive-table": naive_on_table}


def group_values(
    table: Any,
    *,
    algorithm: str = "sweep",
    threads: int | None = None,
    device: str = "cpu",
    overwrite: bool = False,
) -> np.ndarray:
    """The value of every group, by bitmask, in the game's own units and comparable across sizes.

    Args:
        table: 2^n values; bit i of an index means that player i is present.
        algorithm: "sweep", or the paper's single-threaded "zeta" or "naive".
        threads: Threads for "sweep"; all available cores by default.
        device: Only "cpu" is supported.
        overwrite: Allow "sweep" to reuse a writable float64 table for the result.
    """
    count = thread_count(threads)
    values = _solve(table, algorithm, count, device, overwrite)
    return values if algorithm == "sweep" else to_group_scale(values, count)


def extended_shapley_values(
    table: Any,
    *,
    algorithm: str = "sweep",
    threads: int | None = None,
    device: str = "cpu",
    overwrite: bool = False,
) -> np.ndarray:
    """The value of every group, by bitmask, on the paper's scale. Arguments are as for `group_values`."""
    count = thread_count(threads)
    values = _solve(table, algorithm, count, device, overwrite)
    return to_extended_scale(values, count) if algorithm == "sweep" else values


def shapley_values(table: Any, *, threads: int | None = None) -> np.ndarray:
    """The Shapley value of each of the n players, in one pass over the table."""
    table = as_table(table)
    values = single_values(table, thread_count(threads))
    if not (values.size and isfinite(values[-1])):
        check_finite(table)
    return values


def interaction_values(table: Any, *, threads: int | None = None) -> np.ndarray:
    """The Shapley interaction index of every pair, as a symmetric matrix with a zero diagonal."""
    table, count = as_table(table), thread_count(threads)
    check_finite(table, count)
    return pair_interactions(table, count)


def _solve(given: Any, algorithm: str, threads: int, device: str, overwrite: bool) -> np.ndarray:
    """Values on the algorithm's own scale."""
    if device != "cpu":
        raise InputError(f"esvbench has no solver for device {device!r}; use device='cpu'.")
    table = as_table(given)
    if algorithm == "sweep":
        in_place = overwrite and table.flags.writeable
        if in_place:  # A refused table must stay as it was.
            check_finite(table, threads)
        values = sweep(table, threads, in_place)
        if not isfinite(values[0]):
            check_finite(table)
    elif algorithm in _PAPER_ALGORITHMS:
        check_finite(table)
        values = _PAPER_ALGORITHMS[algorithm](table)
    else:
        raise InputError(f"Unknown algorithm {algorithm!r}; choose from {listing(['sweep', *_PAPER_ALGORITHMS])}.")
    values[0] = 0.0  # It is zero but for rounding.
    return values

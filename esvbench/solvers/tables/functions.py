"""The public solvers for a table of 2^n coalition values."""

from math import isfinite

import numpy as np
from numpy.typing import ArrayLike, NDArray

from esvbench.errors import InputError, listing
from esvbench.games.tables import as_table, check_finite
from esvbench.solvers.tables.naive import naive_on_table
from esvbench.solvers.tables.scales import to_extended_scale, to_group_scale
from esvbench.solvers.tables.singles import pair_interactions, single_values
from esvbench.solvers.tables.sweep import sweep
from esvbench.solvers.tables.zeta import zeta
from esvbench.system.signatures import public
from esvbench.system.threads import thread_count

_PAPER_ALGORITHMS = {"zeta": zeta, "naive": naive_on_table, "naive-table": naive_on_table}
_ALGORITHMS = ["sweep", *_PAPER_ALGORITHMS]


@public
def group_values(
    table: ArrayLike, *, algorithm: str = "sweep", threads: int | None = None, overwrite: bool = False
) -> NDArray[np.float64]:
    """Compute the value of every group of players, in the game's units and comparable across sizes.

    Args:
        table: The values of all 2^n coalitions. Bit i of an index means that player i is present.
        algorithm: "sweep", or the paper's single-threaded "zeta" or "naive".
        threads: The number of threads for "sweep". The default is all available cores.
        overwrite: Whether "sweep" may write the result into the table, if that is a writable float64 array.

    Returns:
        2^n group values, indexed like the table. A group of one player has that player's Shapley value.

    Example:
        >>> import esvbench
        >>> esvbench.group_values([0, 1, 2, 5])
        array([0., 2., 3., 5.])
    """
    threads = thread_count(threads)
    values = _solve(table, algorithm, threads, overwrite)
    return values if algorithm == "sweep" else to_group_scale(values, threads)


@public
def extended_shapley_values(
    table: ArrayLike, *, algorithm: str = "sweep", threads: int | None = None, overwrite: bool = False
) -> NDArray[np.float64]:
    """Compute the value of every group of players on the paper's scale.

    Args:
        table, algorithm, threads, overwrite: These are as for `group_values`.

    Returns:
        2^n values, indexed like the table. For d players, each is the group value times (n - d + 1) / C(n, d).

    Example:
        >>> import esvbench
        >>> esvbench.extended_shapley_values([0, 0, 0, 0, 0, 0, 0, 9])
        array([0., 3., 3., 3., 3., 3., 3., 9.])
    """
    threads = thread_count(threads)
    values = _solve(table, algorithm, threads, overwrite)
    return to_extended_scale(values, threads) if algorithm == "sweep" else values


@public
def shapley_values(table: ArrayLike, *, threads: int | None = None) -> NDArray[np.float64]:
    """Compute each player's Shapley value, in one pass over the table.

    Args:
        table: The values of all 2^n coalitions. Bit i of an index means that player i is present.
        threads: The number of threads. The default is all available cores.

    Returns:
        n values, which add up to the full coalition's value less the empty one's.

    Example:
        >>> import esvbench
        >>> esvbench.shapley_values([0, 1, 2, 5])
        array([2., 3.])
    """
    table = as_table(table)
    values = single_values(table, thread_count(threads))
    if not (values.size and isfinite(values[-1])):  # A value that is not finite spreads to the last player.
        check_finite(table)
    return values


@public
def interaction_values(table: ArrayLike, *, threads: int | None = None) -> NDArray[np.float64]:
    """Compute the Shapley interaction index of every pair of players.

    Args:
        table: The values of all 2^n coalitions. Bit i of an index means that player i is present.
        threads: The number of threads. The default is all available cores.

    Returns:
        A symmetric n x n matrix with a zero diagonal.

    Example:
        >>> import esvbench
        >>> esvbench.interaction_values([0, 1, 2, 5])
        array([[0., 2.],
               [2., 0.]])
    """
    table = as_table(table)
    threads = thread_count(threads)
    check_finite(table, threads)
    return pair_interactions(table, threads)


def _solve(given: ArrayLike, algorithm: str, threads: int, overwrite: bool) -> np.ndarray:
    """Returns group values from "sweep", and extended Shapley values from the paper's algorithms."""
    if not isinstance(algorithm, str) or algorithm not in _ALGORITHMS:
        raise InputError(f"Unknown algorithm {algorithm!r}; choose from {listing(_ALGORITHMS)}.")
    if not isinstance(overwrite, int | np.bool_):
        raise InputError(f"overwrite must be True or False, not {overwrite!r}.")
    table = as_table(given)
    if algorithm == "sweep":
        in_place = bool(overwrite) and table.flags.writeable
        if in_place:  # A refused table must stay as it was.
            check_finite(table, threads)
        values = sweep(table, threads, in_place)
        if not isfinite(values[0]):
            check_finite(table)
    else:
        check_finite(table)
        values = _PAPER_ALGORITHMS[algorithm](table)
    values[0] = 0.0  # It is zero but for rounding.
    return values

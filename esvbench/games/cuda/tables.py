"""Looking through a table on the GPU."""

from typing import Any

import cupy
from cupyx import jit
from numpy import float64, uint64

from esvbench.system.cuda_jit import first_place, over_table, place_step, rawkernel


def first_beyond(table: Any, limit: float) -> int | None:
    """The place of the first value that is NaN, or not smaller than the limit."""
    first = cupy.full(1, table.size, uint64)
    over_table(_lower_first_beyond, table, float64(limit), first)
    return place if (place := int(first[0])) < table.size else None


def is_null(table: Any, bit: int) -> bool:
    """Whether the player of that bit changes no value."""
    changes = cupy.zeros(1, bool)
    over_table(_find_change, table, bit, changes)
    return not changes[0]


@rawkernel
def _lower_first_beyond(table: Any, limit: float, first: Any) -> None:
    for place in range(first_place(), table.size, place_step()):
        if not (table[place] < limit and table[place] > -limit):
            jit.atomic_min(first, 0, uint64(place))
            break


@rawkernel
def _find_change(table: Any, bit: int, changes: Any) -> None:
    for place in range(first_place(), table.size, place_step()):
        if table[place] != table[place | bit]:
            changes[0] = True
            break

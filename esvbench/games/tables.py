"""A table holds one value per coalition; bit i of the index means that player i is present."""

from typing import Any

import numpy as np

from esvbench.errors import InputError, describe
from esvbench.system.jit import kernel
from esvbench.system.memory import empty_table
from esvbench.system.threads import over_blocks

LARGEST_VALUE = 1e300  # Sums of larger values could overflow.


def player_count(table: np.ndarray) -> int:
    return table.size.bit_length() - 1


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 1:
        raise InputError(f"A table must be one-dimensional, and this one has shape {shape}.")
    if shape[0] < 1 or shape[0] & (shape[0] - 1):
        raise InputError(f"A table's length must be a power of two, and this one has {shape[0]:,} values.")


def as_table(values: Any) -> np.ndarray:
    """Returns the values as a contiguous float64 table, copied only if they are not one already."""
    if np.ma.is_masked(values):
        raise InputError("The table has masked entries, and every coalition needs a value.")
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except Exception as error:  # An object of another library, such as a tensor, fails in that library's way.
        raise InputError(f"A table must be a flat sequence of numbers ({describe(error)}).") from error
    check_shape(array.shape)
    if array.dtype == np.float64 and array.flags.c_contiguous and array.flags.aligned:
        return array
    if array.dtype.kind not in "biuf":
        raise InputError(f"A table must hold real numbers, not {array.dtype}.")
    table = empty_table(array.size)
    table[:] = array
    return table


def check_finite(table: np.ndarray, threads: int = 1) -> None:
    if any(over_blocks(_count_unusable, table.size, threads, table)):
        index = _first_unusable(table)
        raise InputError(
            f"The table holds {table[index]} at index {index}; "
            f"every value must be finite and smaller than {LARGEST_VALUE:g}."
        )


@kernel
def _count_unusable(table: np.ndarray, start: int, stop: int) -> int:
    block = table[start:stop]
    count = 0
    for index in range(block.size):
        count += not abs(block[index]) < LARGEST_VALUE
    return count


@kernel
def _first_unusable(table: np.ndarray) -> int:
    index = 0
    while abs(table[index]) < LARGEST_VALUE:
        index += 1
    return index


def with_null_players(table: np.ndarray, size: int) -> np.ndarray:
    """Grow a tiny table to the size that a vector kernel needs. No group value changes."""
    return table if table.size >= size else np.concatenate((table,) * (size // table.size))


def masks_to_coalitions(masks: Any, players: int) -> np.ndarray:
    """Returns one row of booleans for each bitmask, of any width."""
    if players < 64:
        packed = np.array(masks, dtype="<u8").view(np.uint8).reshape(-1, 8)
    else:
        width = (players + 7) // 8
        joined = b"".join(mask.to_bytes(width, "little") for mask in masks)
        packed = np.frombuffer(joined, np.uint8).reshape(-1, width)
    return np.unpackbits(packed, axis=1, count=players, bitorder="little").view(bool)


@kernel
def coalitions_to_masks(coalitions: np.ndarray) -> np.ndarray:
    """Returns the table index of each row of booleans, for up to 63 players."""
    masks = np.zeros(len(coalitions), np.int64)
    for row in range(len(coalitions)):
        for player in range(coalitions.shape[1]):
            masks[row] |= np.int64(coalitions[row, player] != 0) << player
    return masks


def members(mask: int) -> list[int]:
    return [player for player in range(mask.bit_length()) if mask >> player & 1]

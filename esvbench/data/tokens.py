"""Telling which values are equal, without comparing them pair by pair.

A cell's *code* is a whole number that equals another's, in its column, exactly when no model could tell the two
apart. A player's *token* hashes the codes of its columns into one well-mixed 64-bit number.
"""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError
from esvbench.system.jit import inline, kernel

_STORED_ZERO = np.iinfo(np.int64).min


def number_codes(numbers: np.ndarray) -> np.ndarray:
    """A float's bits identify it, once all NaNs and both zeros are made alike."""
    if numbers.dtype.kind != "f":
        return numbers.astype(np.int64)
    return np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype(np.float64).view(np.int64)


def stored_codes(entries: np.ndarray) -> np.ndarray:
    """The codes of a sparse matrix's entries. 0 is that of an absent entry, which XGBoost tells from a stored zero."""
    return np.where(entries == 0, _STORED_ZERO, number_codes(entries))


def column_codes(column: Any, name: Any) -> np.ndarray:
    try:
        codes = pd.factorize(column)[0]
    except (TypeError, NotImplementedError) as error:  # The second is Arrow's, for lists and the like.
        raise InputError(f"The column {name!r} holds values that cannot be compared ({error}).") from error
    if column.dtype != object:
        return codes
    # pandas merges None with NaN, and 1 with True, which an encoder keeps apart.
    types, distinct_types = pd.factorize(np.frompyfunc(type, 1, 1)(column))
    kinds = pd.factorize(np.array([_kind(cell_type) for cell_type in distinct_types], dtype=object))[0]
    return codes * len(distinct_types) + kinds[types]


def _kind(cell_type: type) -> type:
    """NumPy's scalars count as Python's, since taking a row out of a frame turns one into the other."""
    return type(cell_type().item()) if issubclass(cell_type, np.number | np.bool_ | np.str_) else cell_type


@inline
def _scramble(bits: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser, which maps different numbers to different, random-looking ones."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inline
def _cell_token(code: int, column: int) -> np.uint64:
    salt = np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
    return _scramble(_scramble(np.uint64(code)) + salt)


@kernel
def dense_tokens(codes: np.ndarray, owners: np.ndarray, players: int) -> np.ndarray:
    tokens = np.zeros((len(codes), players), np.uint64)
    for row in range(len(codes)):
        for column, owner in enumerate(owners):
            tokens[row, owner] += _cell_token(codes[row, column], column)
    return tokens


@kernel
def sparse_tokens(
    row_starts: np.ndarray, columns: np.ndarray, codes: np.ndarray, owners: np.ndarray, players: int
) -> np.ndarray:
    tokens = np.zeros((row_starts.size - 1, players), np.uint64)
    for row in range(len(tokens)):
        for entry in range(row_starts[row], row_starts[row + 1]):
            tokens[row, owners[columns[entry]]] += _cell_token(codes[entry], columns[entry])
    return tokens

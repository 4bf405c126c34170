"""Giving the explained rows the background's types, unless that would change a value."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.base import Data
from esvbench.data.columns import ColumnData
from esvbench.data.containers import Container, as_frame, is_polars, is_sparse
from esvbench.data.dense import DenseData
from esvbench.data.players import Players
from esvbench.data.sparse import SparseData
from esvbench.errors import InputError, describe


def stack(background: Container, rows: Container, players: Players, frame_columns: pd.Index | None) -> Data:
    """The background and the rows have the same columns. `frame_columns` is None if the model takes a matrix."""
    if is_polars(background):
        from esvbench.data.polars import PolarsData

        return PolarsData(background, rows.toarray() if is_sparse(rows) else rows, players)
    rows = rows.to_pandas() if is_polars(rows) else rows
    if is_sparse(background):
        return SparseData(background, rows if is_sparse(rows) else _as_numbers(rows), players)
    rows = rows.toarray() if is_sparse(rows) else rows

    dtype = _number_type(background)
    if dtype is not None and _number_type(rows) is not None:
        matrix = np.asarray(rows)
        with np.errstate(all="ignore"):
            cast = matrix.astype(dtype, copy=False)
        if cast is matrix or np.array_equal(cast.astype(matrix.dtype), matrix, equal_nan=True):
            return DenseData(np.asarray(background), cast, players, frame_columns)

    names = players.of_columns if frame_columns is None else frame_columns
    columns = list(map(_stack_column, _columns(background), _columns(rows), names, strict=True))
    size = len(background)
    if frame_columns is None:
        columns = list(as_frame(columns).to_numpy().T)
    if len({column.dtype for column in columns}) == 1 and _is_number(columns[0].dtype):
        matrix = np.column_stack(columns)
        return DenseData(matrix[:size], matrix[size:], players, frame_columns)
    return ColumnData(columns, size, players, frame_columns)


def _as_numbers(rows: Container) -> np.ndarray:
    try:
        return np.asarray(rows, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The background is sparse, so the row must hold numbers ({describe(error)}).") from error


def _is_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _number_type(data: Container) -> np.dtype | None:
    """The type of every column, if they share one and it is a plain number."""
    dtypes = {data.dtype} if isinstance(data, np.ndarray) else set(data.dtypes)
    dtype = dtypes.pop()
    return dtype if _is_number(dtype) and not dtypes else None


def _columns(data: Container) -> list[Any]:
    if isinstance(data, np.ndarray):
        return list(data.T)
    if _number_type(data) is not None:
        return list(data.to_numpy().T)
    return [column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array for _, column in data.items()]


def _stack_column(known: Any, added: Any, name: Any) -> Any:
    # Unordered categories compare equal in any order, so they are always recoded.
    if added.dtype != known.dtype or isinstance(known.dtype, pd.CategoricalDtype):
        added = _widened(added, known.dtype, name)
    if isinstance(added, np.ndarray):
        return np.concatenate([_objects(known) if added.dtype == object else known, added])
    known = known if known.dtype == added.dtype else pd.array(_objects(known), added.dtype)
    return type(added)._concat_same_type([known, added])  # Part of pandas' documented interface of its arrays.


def _objects(values: Any) -> np.ndarray:
    return np.asarray(pd.array(values) if values.dtype.kind in "mM" else values, dtype=object)


def _widened(values: Any, dtype: Any, name: Any) -> Any:
    """The values in the background's dtype or, if that would change one, in a dtype that holds both."""
    cells = _objects(values)
    missing = pd.isna(cells)
    known = cells[~missing].tolist()
    if isinstance(dtype, pd.CategoricalDtype):
        if unseen := [value for value in dict.fromkeys(known) if value not in dtype.categories]:
            dtype = pd.CategoricalDtype([*dtype.categories, *unseen], dtype.ordered)
        return pd.Categorical(cells, dtype=dtype)
    if dtype.kind in "iufM" and (text := [value for value in known if isinstance(value, str)]):
        kind = "dates" if dtype.kind == "M" else "numbers"
        raise InputError(f"The row has the text {text[0]!r} in {name!r}, where the background has {kind}.")
    for candidate in _wider_types(dtype, values.dtype):
        try:
            cast = _cast(cells, missing, candidate)
        except TypeError, ValueError, OverflowError, NotImplementedError:  # The last is Arrow's.
            continue
        if (pd.isna(cast) == missing).all() and _objects(cast)[~missing].tolist() == known:
            return np.asarray(cast) if isinstance(candidate, np.dtype) else cast
    return cells


def _wider_types(dtype: Any, added_dtype: Any) -> list[Any]:
    """What to try before objects, narrowest first."""
    if dtype == np.dtype(object):
        return []
    if dtype.kind in "iuf" or (dtype.kind == "b" and added_dtype.kind in "iuf"):
        return [dtype, np.dtype(float) if isinstance(dtype, np.dtype) else pd.Float64Dtype()]
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        return [dtype, np.dtype(f"{dtype.kind}8[ns]")]
    return [dtype]


def _cast(cells: np.ndarray, missing: np.ndarray, dtype: Any) -> Any:
    with np.errstate(all="ignore"):
        if isinstance(dtype, np.dtype) and dtype.kind not in "mM":
            return np.where(missing, np.nan, cells).astype(dtype)
        return pd.array([None if is_missing else cell for cell, is_missing in zip(cells, missing, strict=True)], dtype)

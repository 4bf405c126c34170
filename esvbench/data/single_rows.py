"""Reading a row that has the form of an earlier one, without aligning it anew."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.alignment import Aligned
from esvbench.data.containers import Container, form_of, independent_copy, is_frame, is_sparse, take_columns
from esvbench.data.values import FeatureValues

NO_LABEL = pd.Index([None], object)
_LARGEST_EXACT_INTEGER = 2.0**53


class SingleRow(NamedTuple):
    batch: Container  # For the model, which may write to it.
    values: FeatureValues


Reader = Callable[[Any], SingleRow | None]  # It gives None for a row that it cannot read in the same form.


def row_form(row: Any) -> Hashable:
    """A key that is equal for rows with the same container, shape, names and dtypes. None for any other object."""
    if type(row) is np.ndarray:
        return row.shape, row.dtype
    if type(row) is dict:
        return dict, *row
    if isinstance(row, pd.Series):
        return pd.Series, *row.index.tolist()
    if is_frame(row):
        return row.shape, form_of(row), *(_names(row) or ())
    if is_sparse(row):
        return row.shape, form_of(row)
    is_flat_list = type(row) is list and bool(row) and np.isscalar(row[0])
    return (list, len(row)) if is_flat_list else None


def label_of(row: Any) -> pd.Index:
    if isinstance(row, pd.Series):
        return pd.Index([row.name])
    return row.index if isinstance(row, pd.DataFrame) else NO_LABEL


def quick_readers(first_row: Any, aligned: Aligned, is_bare: bool, takes_matrix: bool) -> list[Reader]:
    """Those that may serve rows like the first, quickest first. `is_bare` tells that no steps come before the model."""
    shared, readers = aligned.data.rows(slice(1)), list[Reader]()
    if is_sparse(shared) or is_sparse(first_row) or (columns := _columns_of(first_row, aligned)) is None:
        return readers
    if isinstance(shared, np.ndarray | pd.DataFrame):
        dtypes = [shared.dtype] if isinstance(shared, np.ndarray) else shared.dtypes.tolist()
        is_numbers = has_plain_numbers(shared)
        # Some models round an array of whole numbers otherwise than one of floats.
        is_whole_array = isinstance(first_row, np.ndarray) and first_row.dtype.kind != "f"
        if is_numbers and (is_bare or len(set(dtypes)) == 1) and not (is_whole_array and first_row.dtype != dtypes[0]):
            frame_columns = None if isinstance(shared, np.ndarray) or (is_bare and takes_matrix) else shared.columns
            if isinstance(aligned.given_rows, pd.DataFrame):
                shown = aligned.given_rows.dtypes.tolist()
            elif aligned.has_background or not isinstance(first_row, dict | pd.Series):
                shown = dtypes
            else:  # Each cell has a type of its own, and the next row's may be another.
                shown, dtypes = None, [np.dtype(float)] if is_bare else dtypes
            readers.append(_Numbers(columns, dtypes, shown, frame_columns, aligned))
    if isinstance(first_row, pd.DataFrame) and form_of(take_columns(first_row, columns)) == form_of(shared):
        readers.append(_AsGiven(columns, aligned))
    return readers


def has_plain_numbers(rows: np.ndarray | pd.DataFrame) -> bool:
    dtypes = [rows.dtype] if isinstance(rows, np.ndarray) else rows.dtypes
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)


def by_aligning(align: Callable[[Any], Aligned], first: Aligned) -> Reader:
    """For any row, as long as it leaves the background in the same form."""
    form = form_of(first.data.rows(slice(1)))

    def read(row: Any) -> SingleRow | None:
        aligned = align(row)
        batch = aligned.data.rows(slice(None))
        fits = batch.shape[0] == 1 and form_of(batch) == form
        return SingleRow(batch, aligned.feature_values(slice(None))) if fits else None

    return read


class _Numbers:
    """For a row of plain numbers.

    Args:
        dtypes: Those of the background's columns, which the row's values must fit.
        shown: The dtypes in which results keep the values. None keeps each cell's own type.
    """

    def __init__(
        self,
        columns: list[int],
        dtypes: list[np.dtype],
        shown: list[np.dtype] | None,
        frame_columns: pd.Index | None,
        aligned: Aligned,
    ) -> None:
        self._columns, self._frame_columns, self._players = np.array(columns), frame_columns, aligned.data.players
        is_uniform = len(set(dtypes)) == 1
        self._dtype = dtypes[0] if is_uniform else np.dtype(float)
        self._columns_by_dtype = {
            dtype: np.flatnonzero([dtype == other for other in dtypes]) for dtype in ([] if is_uniform else set(dtypes))
        }
        self._shown = shown if shown is None or len(set(shown)) > 1 else shown[:1]

    def __call__(self, row: Any) -> SingleRow | None:
        given = _cells_of(row)[self._columns]
        numbers = np.array(given.tolist()) if given.dtype == object else given
        if numbers.ndim > 1 or numbers.dtype.kind not in "biuf" or (np.abs(numbers) >= _LARGEST_EXACT_INTEGER).any():
            return None
        cells = _exactly(numbers, self._dtype)
        if cells is None or any(_exactly(cells[at], dtype) is None for dtype, at in self._columns_by_dtype.items()):
            return None
        batch = cells[None].copy()
        if self._frame_columns is not None:
            batch = pd.DataFrame(batch, columns=self._frame_columns, copy=False)
        shown = self._shown or [np.dtype(type(cell)) for cell in given]
        if len(set(shown)) == 1:
            return SingleRow(batch, FeatureValues(cells[None].astype(shown[0]), self._players))
        return SingleRow(batch, FeatureValues(cells[None], self._players, shown))


class _AsGiven:
    """For a DataFrame that has the background's dtypes."""

    def __init__(self, columns: list[int], aligned: Aligned) -> None:
        self._columns, self._players = columns, aligned.data.players

    def __call__(self, row: pd.DataFrame) -> SingleRow:
        chosen = take_columns(row, self._columns)
        return SingleRow(independent_copy(chosen), FeatureValues(independent_copy(chosen), self._players))


def _cells_of(row: Any) -> np.ndarray:
    if isinstance(row, dict):
        return np.fromiter(row.values(), object, len(row))
    return (row.to_numpy() if hasattr(row, "to_numpy") else np.asarray(row)).ravel()


def _names(row: Any) -> list[Any] | None:
    if isinstance(row, pd.DataFrame):
        return row.columns.tolist()
    if isinstance(row, dict | pd.Series):
        return list(row.keys())
    return row.columns if is_frame(row) else None


def _columns_of(row: Any, aligned: Aligned) -> list[int] | None:
    """Where each of the model's columns stands in the row, if that is plain to see."""
    names = _names(row)
    if names is None:
        return list(range(len(aligned.column_names))) if aligned.takes_rows_in_order else None
    positions = {name: position for position, name in enumerate(names)}
    return [positions[name] for name in aligned.column_names] if set(aligned.column_names) <= set(names) else None


def _exactly(cells: np.ndarray, dtype: np.dtype) -> np.ndarray | None:
    """The cells in that dtype, unless it would change one."""
    if cells.dtype == dtype:
        return cells
    with np.errstate(all="ignore"):
        cast = cells.astype(dtype)
    return cast if np.array_equal(cast.astype(cells.dtype), cells, equal_nan=True) else None

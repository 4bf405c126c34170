"""Made-up rows on which a misreading of trees would show: with values on and next to thresholds, or missing."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.adapters.inputs import holds_numbers, numbers
from esvbench.data.containers import Container, as_frame, as_pandas, is_polars, is_sparse
from esvbench.games.forest.nodes import Nodes

_MISSING_SHARE = 0.15
_LARGEST_THRESHOLD = 1e30  # A larger one only parts the missing values from the rest.
_SMALLEST_THRESHOLD = 1e-30  # LightGBM puts two smaller ones around 0, and what is on them depends on the container.
_LARGEST_WHOLE_NUMBER = 2.0**62


class EdgeRows(NamedTuple):
    complete: Container
    with_missing: Container


def edge_rows(nodes: Nodes, feature_columns: np.ndarray, like: Container, random: np.random.Generator) -> EdgeRows:
    """The rows of `like`, with other numbers. `feature_columns` has the column of each used feature."""
    columns = np.unique(feature_columns)
    dtypes = _number_types(like, columns)
    columns = np.array(list(dtypes), int)
    cells = numbers(like, columns)

    has_threshold = (nodes.left >= 0) & (nodes.categories_size < 0) & (np.abs(nodes.thresholds) < _LARGEST_THRESHOLD)
    splits = np.flatnonzero(has_threshold)
    splits = splits[np.isin(feature_columns, columns)[nodes.features[splits]]]
    is_whole = np.array([dtype.kind in "iu" for dtype in dtypes.values()], bool)
    if splits.size:
        chosen = splits[random.integers(splits.size, size=(len(cells), 2 * columns.size))]
        changed = columns.searchsorted(feature_columns[nodes.features[chosen]])
        cells[np.arange(len(cells))[:, None], changed] = _near(nodes.thresholds[chosen], is_whole[changed], random)

    goes_missing = (random.random(cells.shape) < _MISSING_SHARE) & ~is_whole
    goes_missing[::2] = False
    return EdgeRows(_with_cells(like, dtypes, cells), _with_cells(like, dtypes, np.where(goes_missing, np.nan, cells)))


def _number_types(like: Container, columns: np.ndarray) -> dict[int, Any]:
    """The dtype of each of those columns that holds plain numbers, and no booleans or categories."""
    if is_sparse(like) or (isinstance(like, np.ndarray) and like.dtype != object):
        return dict.fromkeys(columns.tolist(), like.dtype) if like.dtype.kind in "iuf" else {}
    frame = as_pandas(like)
    dtypes = frame.dtypes.tolist()
    return {
        column: dtypes[column]
        for column in columns.tolist()
        if _is_number(dtypes[column]) or (dtypes[column] == np.dtype(object) and holds_numbers(frame.iloc[:, column]))
    }


def _is_number(dtype: Any) -> bool:
    """Of NumPy's, or one of pandas' nullable or Arrow types that stands for such a dtype."""
    return isinstance(getattr(dtype, "numpy_dtype", dtype), np.dtype) and dtype.kind in "iuf"


def _near(thresholds: np.ndarray, is_whole: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The last value that passes each test, or the first that does not: as a float64, float32 or whole number."""
    thresholds = np.where(np.abs(thresholds) < _SMALLEST_THRESHOLD, 0, thresholds)
    step = random.integers(3, size=thresholds.shape)
    next_float32 = np.nextafter(thresholds.astype(np.float32), np.float32(np.inf))
    floats = np.choose(step, [thresholds, np.nextafter(thresholds, np.inf), next_float32])
    return np.where(is_whole, np.floor(thresholds) + (step > 0), floats)


def _with_cells(like: Container, dtypes: dict[int, Any], cells: np.ndarray) -> Container:
    """A copy in which those columns hold the cells, in their own dtypes."""
    columns = list(dtypes)
    if not columns:
        return like
    if is_sparse(like):  # The trees test no other column.
        rows, indices = np.nonzero(cells)
        entries = _cast(cells[rows, indices], like.dtype)
        positions = np.array([rows, np.array(columns)[indices]], like.indices.dtype)
        return type(like)((entries, tuple(positions)), shape=like.shape)
    if isinstance(like, np.ndarray):
        matrix = like.copy()
        matrix[:, columns] = _cast(cells, like.dtype)
        return matrix
    if is_polars(like):
        changed = like.clone()
        for column, values in zip(columns, cells.T, strict=True):
            series = like.to_series(column)
            replacement = type(series)(series.name, _cast(values, dtypes[column]))
            changed.replace_column(column, replacement.cast(series.dtype, strict=False))  # Whole numbers get nulls.
        return changed
    if like.dtypes.nunique() == 1 and isinstance(like.dtypes.iloc[0], np.dtype):  # pandas is slow column by column.
        matrix = _with_cells(like.to_numpy(), dtypes, cells)
        return pd.DataFrame(matrix, columns=like.columns, dtype=matrix.dtype)
    by_column = [series.array for _, series in like.items()]
    for column, values in zip(columns, cells.T, strict=True):
        by_column[column] = _cast(values, dtypes[column])
    return as_frame(by_column, like.columns)


def _cast(values: np.ndarray, dtype: Any) -> Any:
    plain = getattr(dtype, "numpy_dtype", dtype)
    if plain.kind in "iu":
        limits = np.iinfo(plain)
        values = values.clip(max(limits.min, -_LARGEST_WHOLE_NUMBER), min(limits.max, _LARGEST_WHOLE_NUMBER))
    elif plain.kind == "f":
        values = values.clip(np.finfo(plain).min, np.finfo(plain).max)
    return values.astype(dtype) if plain is dtype else pd.array(values, "Float64").astype(dtype)

"""A batch as the numbers that a model's trees compare. Each library has its own rounding and its own codes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from esvbench.adapters.forest import require_known
from esvbench.data.containers import Container, is_polars, is_sparse

# As `pandas.api.types.infer_dtype` calls them. "mixed" and "mixed-integer" are booleans beside numbers.
_NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "boolean", "empty")
_MIXED_TYPES = ("mixed", "mixed-integer")
_NUMBERS = (int, float, np.number, np.bool_)


def numbers(
    batch: Container,
    columns: np.ndarray,
    dtype: type = np.float64,
    absent: float = 0.0,
    categories: Mapping[int, Sequence[Any]] | None = None,
) -> np.ndarray:
    """A new matrix of those columns, rounded to `dtype`.

    Args:
        absent: What a sparse matrix means by an entry that it does not store.
        categories: By column. Such a column gets their codes, and NaN for any other value.
    """
    if is_sparse(batch):
        entries = batch.tocsr()[:, columns].tocoo()
        matrix = np.full(entries.shape, absent, dtype)
        with np.errstate(over="ignore"):
            matrix[entries.row, entries.col] = entries.data
        return matrix
    batch = batch.to_pandas() if is_polars(batch) else batch
    if isinstance(batch, pd.DataFrame) and set(batch.dtypes) in ({np.dtype(float)}, {np.dtype(np.float32)}):
        batch = batch.to_numpy()
    with np.errstate(over="ignore"):
        if isinstance(batch, np.ndarray) and batch.dtype.kind in "biuf" and not categories:
            takes_all = columns.tolist() == list(range(batch.shape[1]))
            return (batch if takes_all else batch[:, columns]).astype(dtype)
        return _column_by_column(pd.DataFrame(batch), columns, dtype, categories or {})


def category_columns(batch: Container) -> dict[int, list[Any]]:
    """The columns of category dtype, each with the categories that the batch gives it."""
    frame = batch.head(1).to_pandas() if is_polars(batch) else batch
    dtypes = frame.dtypes if isinstance(frame, pd.DataFrame) else ()
    return {
        column: list(dtype.categories) for column, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)
    }


def holds_numbers(cells: pd.Series) -> bool:
    """Whether every cell is a number, a boolean or missing."""
    return _value_type(cells) in _NUMBER_TYPES


def _column_by_column(
    frame: pd.DataFrame, columns: np.ndarray, dtype: type, categories: Mapping[int, Sequence[Any]]
) -> np.ndarray:
    matrix: np.ndarray = np.empty((len(frame), columns.size), dtype, order="F")
    for index, column in enumerate(columns.tolist()):
        cells = frame.iloc[:, column]
        if column in categories:
            codes = pd.Index(categories[column]).get_indexer(cells)
            matrix[:, index] = np.where((codes < 0) | cells.isna(), np.nan, codes)
        else:
            require_known("the input type", [_value_type(cells)], _NUMBER_TYPES)
            matrix[:, index] = cells.to_numpy(dtype, na_value=np.nan) if cells.hasnans else cells.to_numpy(dtype)
    return matrix


def _value_type(cells: pd.Series) -> str:
    values = cells.cat.categories if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    if values.dtype.kind in "biuf":
        return "floating"
    value_type = pd.api.types.infer_dtype(values.dropna())
    if value_type in _MIXED_TYPES and all(isinstance(value, _NUMBERS) for value in values.dropna()):
        return "floating"
    return value_type

"""What differs between pandas, polars, NumPy and SciPy when rows are only counted, named or selected."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.arrow import with_takeable_types
from esvbench.errors import InputError, listing
from esvbench.system.threads import over_rows

Container = Any  # A pandas or polars DataFrame, a 2-D array, or a CSR matrix.
Selection = slice | np.ndarray


def is_sparse(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def is_polars(data: Any) -> bool:
    return "polars" in sys.modules and isinstance(data, sys.modules["polars"].DataFrame)


def is_frame(data: Any) -> bool:
    return isinstance(data, pd.DataFrame) or is_polars(data)


def as_container(data: Any, what: str) -> Container:
    """One row, or several, with two dimensions. `what` names them in an error."""
    if _is_table_of_plain_objects(data):
        raise InputError(f"The {what} is a list of records or a dict of columns; wrap it in `pandas.DataFrame(...)`.")
    if isinstance(data, dict):
        data = pd.Series(data, dtype=object)
    if isinstance(data, pd.Series):
        cells = data.to_numpy()[None]
        data = pd.DataFrame(cells, index=[data.name], columns=data.index, dtype=cells.dtype)
    elif is_sparse(data):
        data = (data if data.ndim == 2 else data.reshape(1, -1)).tocsr()
    elif hasattr(data, "column_names") and hasattr(data, "to_pandas"):  # An Arrow table.
        data = data.to_pandas()
    elif not is_frame(data):
        data = _as_matrix(without_tensor(data), what)
    if len(data.shape) > 2:
        raise InputError(f"The {what} must be a table of rows and columns; its shape is {data.shape}.")
    if len(data.shape) != 2 or 0 in data.shape:
        raise InputError(f"The {what} needs at least one row and one column; its shape is {data.shape}.")
    if isinstance(data, pd.DataFrame) and not data.columns.is_unique:
        raise InputError(f"The {what} repeats the column {listing(data.columns[data.columns.duplicated()])}.")
    return with_takeable_types(data) if isinstance(data, pd.DataFrame) else data


def without_tensor(data: Any) -> Any:
    """A PyTorch tensor on any device becomes an array. NumPy has no bfloat16, which float32 holds exactly."""
    if not hasattr(data, "requires_grad"):
        return data
    return (data.float() if str(data.dtype) == "torch.bfloat16" else data).numpy(force=True)


def row_count(data: Any) -> int:
    """It converts nothing where the type tells. A dict or a Series is one row."""
    if isinstance(data, dict | pd.Series) or getattr(data, "ndim", None) == 1:
        return 1
    return data.shape[0] if getattr(data, "ndim", None) == 2 else as_container(data, "row").shape[0]


def _is_table_of_plain_objects(data: Any) -> bool:
    if isinstance(data, dict):
        return bool(data) and all(isinstance(column, list | np.ndarray | pd.Series) for column in data.values())
    return isinstance(data, list) and bool(data) and isinstance(data[0], dict)


def _as_matrix(data: Any, what: str) -> np.ndarray:
    if np.ma.is_masked(data):
        raise InputError(f"The {what} has masked entries; fill them with the value that the model takes as missing.")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"The {what} has rows of different lengths.") from error
    if array.ndim == 0:
        raise InputError(f"The {what} must be a DataFrame, Series or array, not {type(data).__name__}.")
    if array.shape == (0,):
        raise InputError(f"The {what} needs at least one row and one column, and is empty.")
    if array.dtype.kind in "US":  # Keep the numbers in a mixed list, and never truncate text.
        array = np.array(data, dtype=object)
    return np.atleast_2d(array)


def column_names(data: Container) -> list[Any] | None:
    return list(data.columns) if is_frame(data) else None


def take_rows(data: Container, rows: Selection) -> Container:
    """A copy of those rows, which a model may change."""
    if isinstance(data, pd.DataFrame):
        return independent_copy(data.iloc[rows])
    if is_polars(data):
        return data[rows]
    return _copied(data[rows]) if isinstance(data, np.ndarray) and isinstance(rows, slice) else data[rows]


def _copied(matrix: np.ndarray) -> np.ndarray:
    """A copy made on all cores. For a linear model, keeping the rows' values is half the work."""
    copy = np.empty_like(matrix)
    over_rows(lambda start, stop: np.copyto(copy[start:stop], matrix[start:stop]), *matrix.shape)
    return copy


def form_of(data: Container) -> tuple[Any, ...]:
    """A key that is equal for two containers that a model could tell apart only by their values."""
    if not is_frame(data):
        return type(data), data.dtype
    given = data.dtypes if is_polars(data) else data.dtypes.tolist()
    # Unordered categories compare equal in any order, but their codes differ.
    dtypes = [(dtype, *dtype.categories) if isinstance(dtype, pd.CategoricalDtype) else dtype for dtype in given]
    return type(data), *dtypes


def take_columns(data: Container, indices: list[int]) -> Container:
    if indices == list(range(data.shape[1])):
        return data
    return data.iloc[:, indices] if isinstance(data, pd.DataFrame) else data[:, indices]


def independent_copy(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame whose changes stay its own, since pandas copies a shared column before it writes to it."""
    return frame.copy(deep=False)


def as_frame(columns: list[Any], names: pd.Index | None = None) -> pd.DataFrame:
    # Left to itself, pandas would turn an object column into text or dates.
    kept = [pd.Series(column, dtype=object, copy=False) if column.dtype == object else column for column in columns]
    frame = pd.DataFrame(dict(enumerate(kept)), copy=False)
    if names is not None:
        frame.columns = names
    return frame


def as_array(frame: pd.DataFrame) -> np.ndarray:
    """It does not turn the whole numbers of a mixed frame into floats."""
    return frame.to_numpy() if len(set(frame.dtypes.tolist())) == 1 else frame.to_numpy(object)


def missing_counts(data: Container) -> np.ndarray:
    """How many cells of each row are missing."""
    if is_sparse(data):
        missing_before = np.r_[0, np.cumsum(pd.isna(data.data))]
        return np.diff(missing_before[data.indptr])
    return np.asarray(pd.isna(data.to_pandas() if is_polars(data) else data)).sum(axis=1)


def as_pandas(cells: Container) -> pd.DataFrame:
    """An independent pandas frame, with the same types."""
    if isinstance(cells, pd.DataFrame):
        return independent_copy(cells)
    if is_polars(cells):
        return cells.to_pandas()
    matrix = cells.toarray() if is_sparse(cells) else cells
    return pd.DataFrame(matrix, dtype=matrix.dtype, copy=True)

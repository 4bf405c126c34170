"""Bringing the explained rows and the background to the columns and dtypes that the model expects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.errors import InputError, listing
from esvbench.models.predictor import Predictor


class Aligned(NamedTuple):
    """The background's rows, then the explained rows."""

    values: np.ndarray | list[Any]  # A matrix, or one array per column if their dtypes differ.
    frame_columns: pd.Index | None  # None if the model takes an array.
    names: list[Any]
    background_size: int
    row_labels: list[Any]


def align(predictor: Predictor, rows: Any, background: Any, feature_names: Sequence[Any] | None) -> Aligned:
    rows, background = as_rows(rows, "row"), as_rows(background, "background")
    frames = [data for data in (background, rows) if isinstance(data, pd.DataFrame)]
    positions: list[Any] = list(range(len(rows))) if len(rows) > 1 else [None]  # A lone array has no number.
    labels = rows.index.tolist() if isinstance(rows, pd.DataFrame) else positions
    trained_names = predictor.feature_names

    if trained_names:
        names = _find_columns(trained_names, frames[0]) if frames else trained_names
    elif frames:
        names = list(frames[0].columns)
    else:
        names = [f"x{column}" for column in range(background.shape[1])]
    background, rows = _select(background, names, "background"), _select(rows, names, "row")
    if not trained_names and predictor.feature_count not in (None, len(names)):
        raise InputError(f"The model takes {predictor.feature_count} features, and the data has {len(names)}.")

    if trained_names or not isinstance(background, pd.DataFrame):
        takes_frame = bool(trained_names)
    else:
        takes_frame = not (predictor.trained_on_array and all(isinstance(name, str) for name in names))
    values = _stack(background, rows, names)
    if not takes_frame and isinstance(values, list):
        values = as_frame(values).to_numpy()
    columns = (background.columns if isinstance(background, pd.DataFrame) else pd.Index(names)) if takes_frame else None
    if feature_names is not None:
        if len(feature_names) != len(names) or len(set(feature_names)) != len(names):
            raise InputError(f"feature_names must be {len(names)} different names.")
        names = list(feature_names)
    return Aligned(values, columns, names, len(background), labels)


def as_rows(data: Any, what: str) -> pd.DataFrame | np.ndarray:
    if isinstance(data, dict):
        data = pd.Series(data, dtype=object)
    if isinstance(data, pd.Series):
        cells = data.to_numpy()[None]
        data = pd.DataFrame(cells, index=[data.name], columns=data.index, dtype=cells.dtype)
    elif hasattr(data, "to_pandas"):
        data = data.to_pandas()
    elif not isinstance(data, pd.DataFrame):
        given = data.toarray() if hasattr(data, "toarray") else data
        try:
            data = np.atleast_2d(np.asarray(given))
        except ValueError as error:
            raise InputError(f"The {what} has rows of different lengths.") from error
        if data.dtype.kind in "US":  # Keep the numbers in a mixed list, and never truncate text.
            data = np.atleast_2d(np.array(given, dtype=object))
        if np.ndim(given) == 0:
            raise InputError(f"The {what} must be a DataFrame, Series or array, not {type(given).__name__}.")
    if data.ndim != 2 or 0 in data.shape:
        raise InputError(f"The {what} needs at least one row and one column; its shape is {data.shape}.")
    if isinstance(data, pd.DataFrame) and not data.columns.is_unique:
        raise InputError(f"The {what} repeats the column {listing(data.columns[data.columns.duplicated()])}.")
    return data


def _find_columns(trained_names: list[str], frame: pd.DataFrame) -> list[Any]:
    # Boosters keep names as text, and LightGBM replaces their spaces.
    spellings = {str(name).replace(" ", "_"): name for name in frame} | {str(name): name for name in frame}
    return [spellings.get(name, name) for name in trained_names]


def _select(data: pd.DataFrame | np.ndarray, names: list[Any], what: str) -> pd.DataFrame | np.ndarray:
    if isinstance(data, pd.DataFrame):
        columns = list(data.columns)
        if columns == names:
            return data
        if missing := [name for name in names if name not in data.columns]:
            raise InputError(f"The {what} lacks the feature {listing(missing)}; it has {listing(columns)}.")
        return data[names]
    if data.shape[1] != len(names):
        raise InputError(f"The {what} has {data.shape[1]} columns where {len(names)} are expected.")
    return data


def as_frame(columns: list[Any], names: pd.Index | None = None) -> pd.DataFrame:
    # Left to itself, pandas would turn an object column into text or dates.
    kept = [pd.Series(column, dtype=object, copy=False) if column.dtype == object else column for column in columns]
    frame = pd.DataFrame(dict(enumerate(kept)), copy=False)
    if names is not None:
        frame.columns = names
    return frame


def _columns(data: pd.DataFrame | np.ndarray) -> list[Any]:
    if isinstance(data, np.ndarray):
        return list(data.T)
    if _common_dtype(data) is not None:
        return list(data.to_numpy().T)
    return [column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array for _, column in data.items()]


def _common_dtype(data: pd.DataFrame | np.ndarray) -> np.dtype | None:
    dtypes = {data.dtype} if isinstance(data, np.ndarray) else set(data.dtypes)
    return dtype if isinstance(dtype := dtypes.pop(), np.dtype) and not dtypes else None


def _stack(background: Any, rows: Any, names: list[Any]) -> np.ndarray | list[Any]:
    dtype, row_dtype = _common_dtype(background), _common_dtype(rows)
    if dtype is not None and row_dtype is not None and dtype == row_dtype:
        return np.concatenate([np.asarray(background), np.asarray(rows)])
    stacked = []
    for name, known, added in zip(names, _columns(background), _columns(rows), strict=True):
        # Unordered categories compare equal in any order, so they are always recoded.
        if added.dtype != known.dtype or isinstance(known.dtype, pd.CategoricalDtype):
            added = _widened(added, known.dtype, name)
        if isinstance(added, np.ndarray):
            stacked.append(np.concatenate([_objects(known) if added.dtype == object else known, added]))
        else:
            known = known if known.dtype == added.dtype else pd.array(_objects(known), added.dtype)
            stacked.append(type(added)._concat_same_type([known, added]))
    return stacked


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
    candidates = [] if dtype == np.dtype(object) else [dtype]
    if dtype.kind in "iuf" or (dtype.kind == "b" and values.dtype.kind in "iuf"):
        candidates.append(np.dtype(float) if isinstance(dtype, np.dtype) else pd.Float64Dtype())
    elif isinstance(dtype, np.dtype) and dtype.kind in "mM":
        candidates.append(np.dtype(f"{dtype.kind}8[ns]"))
    for candidate in candidates:
        plain = isinstance(candidate, np.dtype)
        try:
            with np.errstate(all="ignore"):
                if plain and candidate.kind not in "mM":
                    cast = np.where(missing, np.nan, cells).astype(candidate)
                else:
                    cast = pd.array(
                        [None if gap else cell for cell, gap in zip(cells, missing, strict=True)], candidate
                    )
        except (TypeError, ValueError, OverflowError):
            continue
        if (pd.isna(cast) == missing).all() and _objects(cast)[~missing].tolist() == known:
            return np.asarray(cast) if plain else cast
    return cells

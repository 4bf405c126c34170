"""Bringing the explained rows and the background to the columns and dtypes that the model expects."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.errors import InputError, listing
from esvbench.models.predictor import Predictor


class Aligned(NamedTuple):
    data: pd.DataFrame | np.ndarray  # The background, then the rows, in the form that the model takes.
    names: list[Any]
    background_size: int
    row_labels: list[Any]


def align(predictor: Predictor, rows: Any, background: Any, feature_names: Sequence[Any] | None) -> Aligned:
    rows, background = as_rows(rows, "row"), as_rows(background, "background")
    frames = [data for data in (background, rows) if isinstance(data, pd.DataFrame)]
    labels = rows.index.tolist() if isinstance(rows, pd.DataFrame) else list(range(len(rows)))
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

    data: pd.DataFrame | np.ndarray
    if frames or trained_names:
        data = _stack_frames(pd.DataFrame(background, columns=names), pd.DataFrame(rows, columns=names))
        trained_on_array = predictor.feature_count is not None and all(isinstance(n, str) for n in names)
        # A pipeline that starts with a function keeps no names, yet may still need them.
        if not trained_names and (trained_on_array or not isinstance(background, pd.DataFrame)):
            data = data.to_numpy()
    else:
        data = _stack_arrays(background, rows)
    if feature_names is not None:
        if len(feature_names) != len(names) or len(set(feature_names)) != len(names):
            raise InputError(f"feature_names must be {len(names)} different names.")
        names = list(feature_names)
    return Aligned(data, names, len(background), labels)


def as_rows(data: Any, what: str) -> pd.DataFrame | np.ndarray:
    if isinstance(data, dict):
        data = pd.Series(data, dtype=object)
    if isinstance(data, pd.Series):
        data = pd.DataFrame(data.to_numpy()[None], index=[data.name], columns=data.index)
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


def _stack_arrays(background: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if rows.dtype != background.dtype and background.dtype != object:
        rows = _widened(pd.Series(rows.ravel()), background.dtype, "the array").to_numpy().reshape(rows.shape)
    return np.concatenate([background, rows])


def _stack_frames(background: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    if not background.dtypes.equals(rows.dtypes):
        columns = {name: _widened(rows[name], dtype, repr(name)) for name, dtype in background.dtypes.items()}
        rows = pd.DataFrame(columns)
        changed = {name: dtype for name, dtype in rows.dtypes.items() if dtype != background[name].dtype}
        background = background.astype(changed) if changed else background
    with warnings.catch_warnings():  # pandas 2 warns of all-missing columns, though the dtypes match.
        warnings.simplefilter("ignore", FutureWarning)
        return pd.concat([background, rows], ignore_index=True)


def _widened(values: pd.Series, dtype: Any, place: str) -> pd.Series:
    """The values in the background's dtype or, if that would change one, in a dtype that holds both."""
    if isinstance(dtype, pd.CategoricalDtype):
        values = values.astype(object)
        if unseen := [value for value in values.dropna().unique() if value not in dtype.categories]:
            dtype = pd.CategoricalDtype([*dtype.categories, *unseen], dtype.ordered)
        return values.astype(dtype)
    missing = values.isna().to_numpy()
    known = values.to_numpy(object)[~missing].tolist()
    wider: Any = object
    if dtype.kind in "iuf":
        if text := [value for value in known if isinstance(value, str)]:
            raise InputError(f"The row has the text {text[0]!r} in {place}, which is numeric in the background.")
        wider = np.float64 if isinstance(dtype, np.dtype) else "Float64"
    elif dtype.kind == "M" and known and isinstance(known[0], str):
        raise InputError(f"The row has the text {known[0]!r} in {place}, which holds dates in the background.")
    elif dtype.kind == "M" and values.infer_objects().dtype.kind == "M":
        wider = values.infer_objects().dtype
    elif dtype.kind == "b" and values.dtype.kind in "iuf":
        wider = values.dtype
    for candidate in (dtype, wider):
        try:
            with np.errstate(all="ignore"):
                cast = values.astype(candidate)
        except (TypeError, ValueError, OverflowError):
            continue
        if (cast.isna().to_numpy() == missing).all() and cast.to_numpy(object)[~missing].tolist() == known:
            return cast
    return values.astype(object)

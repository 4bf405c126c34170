"""Bringing the explained rows and the background to the columns that the model expects, in its order."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.base import Data
from esvbench.data.containers import (
    Container,
    as_container,
    column_names,
    is_frame,
    is_polars,
    is_sparse,
    take_columns,
    take_rows,
)
from esvbench.data.names import as_names
from esvbench.data.one_hot import players_with_one_hot
from esvbench.data.stacking import stack
from esvbench.data.values import FeatureValues
from esvbench.errors import InputError, listing

_STAND_IN_ROWS = 8


class ModelColumns(NamedTuple):
    """What a model knows of the columns that it was trained on."""

    names: list[str] | None = None
    width: int | None = None
    trained_on_array: bool = False


class Aligned(NamedTuple):
    data: Data
    labels: pd.Index  # Of the explained rows.
    # The user's own input, with only its columns chosen. None where the model could not take it as it is.
    given_rows: Container | None
    given_background: Container | None
    column_names: list[Any]  # By which the model's columns were found, in its order.
    takes_rows_in_order: bool  # Whether the rows came with just those columns, in that order.
    has_background: bool

    def feature_values(self, rows: slice) -> FeatureValues:
        """Those rows' values, as results keep them."""
        is_given = isinstance(self.given_rows, pd.DataFrame)
        return FeatureValues(take_rows(self.given_rows, rows) if is_given else self.data.rows(rows), self.data.players)


def align(
    model: ModelColumns,
    given_rows: Any,
    given_background: Any,
    feature_names: Sequence[Any] | None,
    groups: Any = None,
    one_hot: Any = None,
    with_types: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame.infer_objects,
) -> Aligned:
    """With no background, the rows stand in for one. `with_types` then gives dtypes to a row that has none."""
    rows = as_container(given_rows, "row")
    background = rows if given_background is None else as_container(given_background, "background")
    labels = _row_labels(rows)
    array_names = as_names("feature_names", feature_names)
    if array_names is not None and len(set(array_names)) != len(array_names):
        raise InputError(f"feature_names must be {len(array_names)} different names.")

    background_names = column_names(background) or _name_background(model, background, rows, array_names)
    names = _spelled_as(model.names, background_names) if model.names else background_names
    shown_names = _shown_names(names, array_names, background_names)
    background = _select(background, background_names, names, "row" if given_background is None else "background")
    selected = _select_row_columns(rows, names, shown_names, background_names, array_names, is_frame(background))
    rows, is_in_order = selected, selected is rows
    if not model.names and model.width not in (None, len(names)):
        raise InputError(f"The model takes {model.width} features, and the data has {len(names)}.")

    if given_background is None:
        background = _typed(
            background, names if model.names else None, isinstance(given_rows, dict | pd.Series), with_types
        )
    frame_columns = _frame_columns(model, background, names)
    if frame_columns is None and is_polars(background):
        background = background.to_pandas()
    if frame_columns is not None and isinstance(given_rows, pd.DataFrame):
        background = _keeping_none(background, rows)
    players = players_with_one_hot(shown_names, groups, one_hot, None if given_background is None else background)
    if given_background is None:
        background = background[:_STAND_IN_ROWS]
    data = stack(background, rows, players, frame_columns)
    has_dtypes = is_frame(given_rows) or is_sparse(given_rows) or isinstance(given_rows, np.ndarray)
    rows_as_given = _as_given(rows, frame_columns) if has_dtypes else None
    return Aligned(
        data,
        labels,
        rows_as_given,
        _as_given(background, frame_columns),
        names,
        is_in_order,
        given_background is not None,
    )


def check_background(model: ModelColumns, background: Container) -> None:
    """Refuses a background that lacks some of the model's features, before any rows are known."""
    names = column_names(background)
    if model.names and names:
        _select(background[:1], names, _spelled_as(model.names, names), "background")


def _typed(
    rows: Container, names: list[Any] | None, is_lone: bool, with_types: Callable[[pd.DataFrame], pd.DataFrame]
) -> Container:
    """The rows with a dtype for each column that came without one. `names` are those of a model that takes frames."""
    if is_polars(rows):
        return rows.cast({name: float for name, dtype in rows.schema.items() if str(dtype) == "Null"})
    if names and isinstance(rows, np.ndarray) and rows.dtype == object:
        frame = pd.DataFrame(rows, columns=names)
        return with_types(frame) if len(frame) == 1 else frame.infer_objects()
    return with_types(rows) if is_lone else rows


def _row_labels(rows: Container) -> pd.Index:
    if isinstance(rows, pd.DataFrame):
        return rows.index
    is_lone_row = rows.shape[0] == 1  # It has no number.
    return pd.Index([None], object) if is_lone_row else pd.RangeIndex(rows.shape[0])


def _name_background(
    model: ModelColumns, background: Container, rows: Container, array_names: list[Any] | None
) -> list[Any]:
    """Names for the columns of an array."""
    if model.names:
        named_like_model = array_names and set(_spelled_as(model.names, array_names)) <= set(array_names)
        return array_names if array_names and named_like_model else model.names
    if array_names:
        return array_names
    numbered = list(_numbered_names(background.shape[1]))
    row_names = column_names(rows)
    return numbered if row_names is None or set(row_names) == set(numbered) else row_names


@lru_cache(maxsize=1)
def _numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{column}" for column in range(count))


def _spelled_as(trained_names: list[str], names: list[Any]) -> list[Any]:
    # Boosters keep names as text. XGBoost joins a MultiIndex's levels with spaces, and LightGBM replaces spaces.
    spellings: dict[str, Any] = {" ".join(map(str, name)): name for name in names if isinstance(name, tuple)}
    spellings |= {str(name).replace(" ", "_"): name for name in names} | {str(name): name for name in names}
    return [spellings.get(name, name) for name in trained_names]


def _shown_names(names: list[Any], array_names: list[Any] | None, background_names: list[Any]) -> list[Any]:
    """`feature_names` that are not the columns' own stand in for them, by position."""
    if array_names is None or set(array_names) in (set(names), set(background_names)):
        return names
    if len(array_names) != len(names):
        raise InputError(f"feature_names must be {len(names)} different names.")
    return array_names


def _select(data: Container, given_names: list[Any], names: list[Any], what: str) -> Container:
    if data.shape[1] != len(given_names):
        raise InputError(f"The {what} has {data.shape[1]} columns where {len(given_names)} are expected.")
    if given_names == names:
        return data
    columns = {name: column for column, name in enumerate(given_names)}
    if missing := [name for name in names if name not in columns]:
        raise InputError(f"The {what} lacks the feature {listing(missing)}; it has {listing(given_names)}.")
    return take_columns(data, [columns[name] for name in names])


def _select_row_columns(
    rows: Container,
    names: list[Any],
    shown_names: list[Any],
    background_names: list[Any],
    array_names: list[Any] | None,
    background_has_names: bool,
) -> Container:
    given_names = column_names(rows)
    if given_names is not None:
        if set(shown_names) <= set(given_names) and not set(names) <= set(given_names):
            return _select(rows, given_names, shown_names, "row")
        if background_has_names or array_names is None or not set(given_names).isdisjoint([*names, *shown_names]):
            return _select(rows, given_names, _spelled_like(names, given_names), "row")
    if array_names is not None and set(names) <= set(array_names):
        return _select(rows, array_names, names, "row")
    if rows.shape[1] != len(names) or len(names) == len(background_names):
        return _select(rows, background_names, names, "row")
    # The background has spare columns, and the row has only the model's.
    wanted = set(names)
    if [name for name in background_names if name in wanted] != names:
        raise InputError(
            "The row has no column names, and the background's columns are in another order than the model's; "
            "pass the row as a Series or dict."
        )
    return rows


def _spelled_like(names: list[Any], given_names: list[Any]) -> list[Any]:
    return names if set(names) <= set(given_names) else _spelled_as([str(name) for name in names], given_names)


def _frame_columns(model: ModelColumns, background: Container, names: list[Any]) -> pd.Index | None:
    """The labels of the frame that the model is given, or None if it is given a matrix."""
    if not is_frame(background):
        return pd.Index(names) if model.names and not is_sparse(background) else None
    if model.trained_on_array and all(isinstance(name, str) for name in names):
        return None
    return background.columns if isinstance(background, pd.DataFrame) else pd.Index(names)


def _keeping_none(background: Container, rows: pd.DataFrame) -> Container:
    """pandas' text dtype would turn a row's None into NaN, which an encoder tells apart."""
    if not isinstance(background, pd.DataFrame):
        return background
    widened = []
    for column, (name, dtype) in enumerate(background.dtypes.items()):
        cells = rows.iloc[:, column] if isinstance(dtype, pd.StringDtype) else None
        if cells is not None and cells.dtype == object and None in cells.tolist():
            widened.append(name)
    return background.astype(dict.fromkeys(widened, object)) if widened else background


def _as_given(data: Container, frame_columns: pd.Index | None) -> Container | None:
    if frame_columns is not None:
        return data if is_frame(data) else None
    if not is_frame(data):
        return data
    matrix = data.to_numpy()
    return None if matrix.dtype == object else matrix

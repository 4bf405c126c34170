"""Giving a dict or a Series the dtypes that its model takes, where there is no background to tell them."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.adapters.base import Adapter
from esvbench.adapters.columns import ANY, Column, FileColumn
from esvbench.data.containers import as_frame
from esvbench.errors import InputError, naming_model_errors


def kinds_for(adapter: Adapter, row: pd.DataFrame) -> list[Column]:
    """What the model takes in each of the row's columns, which are in the model's order."""
    columns = [_as_column(str(name), cells.iloc[0]) for name, cells in row.items()]
    try:
        with naming_model_errors():
            kinds = adapter.column_kinds(columns)
    except InputError as error:
        raise InputError(
            "Neither the row nor the model tells which columns hold which categories. "
            "Pass a DataFrame of one row that has the dtypes of the training data, such as `data.iloc[[0]]`."
        ) from error
    return [kinds.get(column.name, ANY) for column in columns]


def with_types(row: pd.DataFrame, kinds: list[Column]) -> pd.DataFrame:
    columns = list(map(_typed, row.to_numpy(object)[0], kinds, strict=True))
    return as_frame(columns, row.columns).set_axis(row.index)


def _as_column(name: str, value: Any) -> FileColumn:
    return FileColumn(name, lambda known: pd.isna(value) or isinstance(value, str) or value in known)


def _typed(value: Any, kind: Column) -> Any:
    is_missing = pd.isna(value) is True
    if kind.as_categorical:
        unseen = [] if is_missing or value in kind.categories else [value]
        return pd.Categorical([value], [*kind.categories, *unseen])
    if kind.as_objects:
        return np.array([value], object)
    if is_missing and kind.kind == "number":
        return np.array([np.nan])
    if kind.is_hashed and isinstance(value, float) and value.is_integer():  # A Series makes floats of whole numbers.
        return np.array([int(value)])
    return np.array([value]) if isinstance(value, int | float | np.number | np.bool_) else pd.Series([value]).array

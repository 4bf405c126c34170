"""Rows that have another's container and dtypes, and none of its values."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.containers import Container, as_frame, is_polars, is_sparse


def blank_rows(like: Container, count: int) -> Container:
    """They hold zeros, empty text, and each of a categorical column's categories in turn."""
    shape = (count, like.shape[1])
    if is_sparse(like):
        return type(like)(shape, dtype=like.dtype)
    if isinstance(like, np.ndarray):
        return np.tile(np.array(list(map(_blank, like[0])), like.dtype), (count, 1))
    if is_polars(like):
        columns = blank_rows(like[:1].to_pandas(), count).to_dict("list")
        return type(like)(columns, schema=like.schema, strict=False)
    if like.dtypes.nunique() == 1 and like.dtypes.iloc[0] in (np.float64, np.float32):  # pandas is slow by column.
        return pd.DataFrame(np.zeros(shape, like.dtypes.iloc[0]), columns=like.columns)
    return as_frame([_blank_column(column, count) for _, column in like.items()], like.columns)


def _blank_column(like: pd.Series, count: int) -> Any:
    if isinstance(like.dtype, pd.CategoricalDtype):
        codes = np.resize(np.arange(len(like.dtype.categories)), count) if len(like.dtype.categories) else [-1] * count
        return pd.Categorical.from_codes(codes, dtype=like.dtype)
    if like.dtype.kind in "biufmM":
        return pd.Series(np.zeros(count, int)).astype(like.dtype)
    return pd.Series([_blank(like.iloc[0])] * count, dtype=like.dtype)


def _blank(cell: Any) -> Any:
    return type(cell)() if isinstance(cell, str | int | float | np.number | np.bool_) else None

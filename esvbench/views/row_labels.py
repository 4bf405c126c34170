"""The rows' labels as columns of a CSV or Parquet file."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa


def label_table(labels: pd.Index, suffix: str) -> pa.Table:
    """The column "row", and for a MultiIndex also "row_0", "row_1" and so on, with each level by itself."""
    columns = {"row": labels.to_flat_index()}
    if isinstance(labels, pd.MultiIndex):
        columns |= {f"row_{level}": labels.get_level_values(level) for level in range(labels.nlevels)}
    return pa.table({name: _column(index, suffix) for name, index in columns.items()})


def _column(labels: pd.Index, suffix: str) -> pa.Array:
    """In their own type where the format has it, and otherwise as text."""
    if isinstance(labels.dtype, pd.CategoricalDtype):  # Its other categories may be the background's labels.
        labels = labels.astype(object)
    if _have_one_type(labels):
        with suppress(pa.ArrowException, OverflowError):  # Arrow has no such type.
            typed = pa.array(labels, from_pandas=True)
            if _format_keeps(suffix, typed.type):
                return typed
    return pa.array([None if pd.isna(label) is True else str(label) for label in labels], pa.string())


def _have_one_type(labels: pd.Index) -> bool:
    """Arrow would turn the 1 of [1, 2.5], or of the tuple (1, 2.5), into a float."""
    if labels.dtype != object:
        return True
    types = set(map(type, labels.dropna()))
    return len(types) <= 1 and tuple not in types


def _format_keeps(suffix: str, arrow_type: pa.DataType) -> bool:
    if suffix == ".parquet":
        return not pa.types.is_string_view(arrow_type)  # Arrow cannot pick rows from it.
    is_number = pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type)
    return is_number or pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type)

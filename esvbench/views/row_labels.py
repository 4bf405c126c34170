"""The rows' labels, and any columns that the user keeps, as columns of a file."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

import pandas as pd
import pyarrow as pa

from esvbench.data.row_index import in_order_of
from esvbench.errors import InputError
from esvbench.results.rows import Rows

_BY_POSITION = 'to go by position, pass a dict such as {"id": ids}'


class RowColumns(NamedTuple):
    """They get their types before the rows are cut into parts, so that all parts have the same."""

    labels: pa.Table  # The column "row", and for a MultiIndex also "row_0", "row_1" and so on, with each level.
    kept: pa.Table | None

    @classmethod
    def of(cls, labels: pd.Index, kept: pa.Table | None, suffix: str) -> Self:
        columns = {"row": labels.to_flat_index()}
        if isinstance(labels, pd.MultiIndex):
            columns |= {f"row_{level}": labels.get_level_values(level) for level in range(labels.nlevels)}
        if kept is not None and suffix != ".json":
            kept = pa.table([_in_format(column, suffix) for column in kept.columns], kept.column_names)
        return cls(pa.table({name: _column(index, suffix) for name, index in columns.items()}), kept)

    def take(self, rows: slice) -> RowColumns:
        return RowColumns(self.labels[rows], None if self.kept is None else self.kept[rows])


def kept_table(keep: Any, rows: Rows) -> pa.Table:
    """`keep` is the argument of `save`."""
    if isinstance(keep, Mapping):
        columns = {name: pd.Index(cells, tupleize_cols=False) for name, cells in keep.items()}
        if not columns or any(len(cells) != len(rows.labels) for cells in columns.values()):
            raise InputError(f"Each column of keep needs one cell for each of the {len(rows.labels):,} rows.")
    elif isinstance(keep, pd.DataFrame) or (isinstance(keep, pd.Series) and keep.name is not None):
        frame = _by_index(pd.DataFrame(keep), rows.labels)
        columns = {name: pd.Index(cells, tupleize_cols=False) for name, cells in frame.items()}
        if len(set(map(str, columns))) < frame.shape[1]:
            raise InputError("Two of the columns to keep have the same name.")
    else:
        raise InputError(f'keep takes a pandas DataFrame, or a named Series such as data["id"]; {_BY_POSITION}.')
    return pa.table({str(name): _column(cells, ".parquet") for name, cells in columns.items()})


def _by_index(frame: pd.DataFrame, labels: pd.Index) -> pd.DataFrame:
    """An array's rows are numbered from 0 too, so such labels match only the very same index."""
    are_positions = labels.equals(pd.RangeIndex(len(labels)))
    if not frame.index.is_unique or (are_positions and not frame.index.equals(labels)):
        raise InputError(f"The index of keep does not tell which row each cell belongs to; {_BY_POSITION}.")
    return in_order_of(labels, frame, "keep", _BY_POSITION)


def _in_format(column: pa.ChunkedArray, suffix: str) -> Any:
    if pa.types.is_dictionary(column.type):  # Its other categories may be the background's, and differ among parts.
        column = column.cast(column.type.value_type)
    if _format_keeps(suffix, column.type):
        return column
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return column.cast(pa.string())
    return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())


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

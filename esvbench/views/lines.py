"""Results as CSV, Parquet or JSON, made a part at a time and then joined."""

import io
from collections.abc import Iterable, Sequence
from itertools import groupby
from numbers import Real
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from esvbench.files.writing import json_text, spreadsheet_text
from esvbench.results.base import POSITION, Result, Results, common_fields, long_frame, rows_of
from esvbench.views.labels import shown_value
from esvbench.views.methods.base import views_of
from esvbench.views.row_labels import label_table

AllResults = Sequence[Results[Any]]  # For each method in turn, the results for each target.


def as_bytes(all_results: AllResults, suffix: str, labels: pa.Table | None = None) -> bytes:
    """`labels` is this part's share of a `label_table`, so that all parts give their labels the same type."""
    if suffix == ".json":
        body = ",\n".join(json_text(fields, indent=None).rstrip() for fields in records(all_results))
        return f"[\n{body}\n]\n".encode()
    if labels is None:
        labels = label_table(rows_of(all_results[0]).labels, suffix)
    table = pa.concat_tables([_table(results, labels) for results in all_results], promote_options="default")
    stream = io.BytesIO()
    # Row by row, so that the order does not depend on where a part ends.
    table = (table.sort_by(POSITION) if len(all_results) > 1 else table).drop_columns(POSITION)
    if suffix == ".csv":
        stream.write(",".join(name for name in table.column_names if name != "number").encode() + b"\n")
        pyarrow.csv.write_csv(_for_spreadsheet(table), stream, pyarrow.csv.WriteOptions(include_header=False))
    else:
        from pyarrow import parquet

        parquet.write_table(table, stream)
    return stream.getvalue()


def join(stream: IO[bytes], suffix: str, parts: Iterable[bytes]) -> None:
    """Writes one file, from those that `as_bytes` made."""
    if suffix == ".parquet":
        _join_parquet(stream, parts)
        return
    for index, part in enumerate(parts):
        first_line, _, rest = part.partition(b"\n")  # The header, or the opening bracket.
        if suffix == ".csv":
            stream.write(rest if index else part)
        else:
            stream.write((b"," if index else first_line) + b"\n" + rest.removesuffix(b"\n]\n"))
    stream.write(b"\n]\n" if suffix == ".json" else b"")


def records(all_results: AllResults) -> list[dict[str, Any]]:
    """Returns one object for each row and target."""
    by_method = [list(by_target) for _, by_target in groupby(all_results, lambda results: results.method)]
    # A method that explains the predicted class has one set of results, which serves every target.
    by_target = [[found[target % len(found)] for found in by_method] for target in range(len(by_method[0]))]
    rows = range(len(all_results[0]))
    return [record([results[row] for results in same_target]) for row in rows for same_target in by_target]


def record(results: list[Result]) -> dict[str, Any]:
    fields = common_fields(results[0])
    for result in results:
        fields |= result.to_dict() if views_of(result.method).leads_json else {result.method: result.to_dict()}
    return fields


def _join_parquet(stream: IO[bytes], parts: Iterable[bytes]) -> None:
    from pyarrow import parquet

    tables = (parquet.ParquetFile(pa.BufferReader(part)).read() for part in parts)
    first = next(tables)
    with parquet.ParquetWriter(stream, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _table(results: Results[Any], labels: pa.Table) -> pa.Table:
    """Its types do not depend on the rows, so that parts can be joined."""
    lines = long_frame(results)
    columns: dict[str, pa.Array] = {}
    for name, cells in lines.items():
        if name == "row":
            labels_by_line = labels.take(lines[POSITION].to_numpy(np.intp))
            columns |= dict(zip(labels.column_names, labels_by_line.columns, strict=True))
        elif name == "value":
            columns |= _value_columns(cells)
        elif name in ("output", "feature"):
            codes, distinct = pd.factorize(cells)
            columns[name] = pa.array(list(map(str, distinct)), pa.string()).take(codes)
        elif cells.dtype == object:  # Tuples of features.
            columns[name] = pa.array([" + ".join(map(str, features)) for features in cells], pa.string())
        else:
            columns[name] = pa.array(cells)
    return pa.table({"method": pa.repeat(results.method, len(columns["row"]))} | columns)


def _value_columns(cells: pd.Series) -> dict[str, pa.Array]:
    """A column has one type, so each value stands as text, and a number also as itself."""
    if cells.dtype.kind in "iuf":
        numbers = pa.array(cells, from_pandas=True)
        return {"value": pc.cast(numbers, pa.string()), "number": pc.cast(numbers, pa.float64(), safe=False)}
    values = cells.to_numpy(object)
    type_codes, types = pd.factorize(np.frompyfunc(type, 1, 1)(values))
    texts, numbers = np.empty(values.size, object), np.full(values.size, np.nan)
    for code, cell_type in enumerate(types):
        alike = type_codes == code
        if issubclass(cell_type, Real) and cell_type is not bool:
            numbers[alike] = values[alike]
        texts[alike] = list(map(str if issubclass(cell_type, Real | str) else shown_value, values[alike]))
    return {"value": pa.array(texts, pa.string(), mask=pd.isna(values)), "number": pa.array(numbers, from_pandas=True)}


def _for_spreadsheet(table: pa.Table) -> pa.Table:
    """Every column of text has been made `pa.string()`, whichever type it came in."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_boolean(column.type):
            columns[name] = pc.if_else(column, "True", "False")
        elif name == "value":  # Most are numbers, which need no care.
            is_number = pc.is_valid(table["number"])
            columns[name] = pc.if_else(is_number, column, _as_spreadsheet_text(pc.if_else(is_number, None, column)))
        elif name != "number":
            columns[name] = _as_spreadsheet_text(column) if pa.types.is_string(column.type) else column
    return pa.table(columns)


def _as_spreadsheet_text(column: pa.ChunkedArray) -> pa.Array:
    encoded = column.combine_chunks().dictionary_encode()
    return pa.array(list(map(spreadsheet_text, encoded.dictionary.to_pylist())), pa.string()).take(encoded.indices)

"""Results as CSV, Parquet or JSON, made a part at a time and then joined."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from esvbench.errors import InputError
from esvbench.files.writing import json_text, spreadsheet_text
from esvbench.results.base import Result, Results, common_fields
from esvbench.results.registry import find_method
from esvbench.views.layouts import Layout, Lines, Value, lines_of
from esvbench.views.methods.base import views_of
from esvbench.views.row_labels import RowColumns

AllResults = Sequence[Results[Any]]  # For each method in turn, the results for each target.
_MAY_NEED_ESCAPING = r"^[^0-9A-Za-z]|[^ -~]"


def as_bytes(all_results: AllResults, suffix: str, layout: Layout, row_columns: RowColumns) -> bytes:
    if suffix == ".json":
        body = ",\n".join(json_text(fields, indent=None).rstrip() for fields in _records(all_results, row_columns.kept))
        return f"[\n{body}\n]\n".encode()
    table, stream = _table(all_results, suffix, layout, row_columns), io.BytesIO()
    if suffix == ".csv":
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(map(spreadsheet_text, table.column_names))
        stream.write(header.getvalue().encode())
        pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(include_header=False))
    else:
        _write_parquet(stream, [table])
    return stream.getvalue()


def join(stream: IO[bytes], suffix: str, parts: Iterable[bytes]) -> None:
    """Writes one file, from those that `as_bytes` made."""
    if suffix == ".parquet":
        from pyarrow import parquet

        _write_parquet(stream, (parquet.ParquetFile(pa.BufferReader(part)).read() for part in parts))
        return
    for index, part in enumerate(parts):
        first_line, _, rest = part.partition(b"\n")  # The header, or the opening bracket.
        if suffix == ".csv":
            stream.write(rest if index else part)
        else:
            stream.write((b"," if index else first_line) + b"\n" + rest.removesuffix(b"\n]\n"))
    stream.write(b"\n]\n" if suffix == ".json" else b"")


def record(results: list[Result]) -> dict[str, Any]:
    fields = common_fields(results[0])
    for result in results:
        fields |= result.to_dict() if views_of(result.method).leads_json else {result.method: result.to_dict()}
    return fields


def _records(all_results: AllResults, kept: pa.Table | None) -> list[dict[str, Any]]:
    """Returns one object for each row and target."""
    by_method = [list(by_target) for _, by_target in groupby(all_results, lambda results: results.method)]
    # A method that explains the predicted class has one set of results, which serves every target.
    by_target = [[found[target % len(found)] for found in by_method] for target in range(len(by_method[0]))]
    starts = [{}] * len(all_results[0]) if kept is None else [{"kept": cells} for cells in kept.to_pylist()]
    return [
        start | record([results[row] for results in same_target])
        for row, start in enumerate(starts)
        for same_target in by_target
    ]


def _write_parquet(stream: IO[bytes], tables: Iterable[pa.Table]) -> None:
    from pyarrow import parquet

    remaining = iter(tables)
    first = next(remaining)
    # Seeking repeats among the effects takes most of the time, and finds none. The long layout does repeat these.
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(stream, first.schema, use_dictionary=[*repeating, "prediction", "base_value"]) as writer:
        writer.write_table(first)
        for table in remaining:
            writer.write_table(table)


def _table(all_results: AllResults, suffix: str, layout: Layout, row_columns: RowColumns) -> pa.Table:
    by_results = [lines_of(results, layout) for results in all_results]
    tables = [
        _with_row_columns(results.method, lines, suffix, row_columns)
        for results, lines in zip(all_results, by_results, strict=True)
    ]
    if len(tables) == 1:
        return tables[0]
    # Row by row, so that the order does not depend on where a part ends.
    order = np.concatenate([lines.positions for lines in by_results]).argsort(kind="stable")
    return pa.concat_tables(tables, promote_options="default").take(order)


def _with_row_columns(method: str, lines: Lines, suffix: str, row_columns: RowColumns) -> pa.Table:
    cells: dict[str, Any] = {"method": pa.repeat(method, lines.positions.size)}
    cells |= _by_line(row_columns.labels, lines)
    kept = {} if row_columns.kept is None else _by_line(row_columns.kept, lines)
    numbers = [_number_name(name) for name, column in lines.columns.items() if isinstance(column, Value)]
    if clashes := kept.keys() & {*cells, *lines.columns, *numbers}:
        raise InputError(f"The output has its own column {min(clashes)!r}, so a kept column cannot have that name.")
    cells |= kept | lines.columns
    for name, effects in lines.by_feature.items():
        heading = name
        while heading in cells or heading in numbers or (heading != name and heading in lines.by_feature):
            heading = f"{find_method(method).effect_name}_{heading}"
        cells[heading] = effects
    if suffix == ".csv":
        return pa.table({name: _for_spreadsheet(column) for name, column in cells.items()})
    columns: dict[str, Any] = {}
    for name, column in cells.items():
        columns |= (
            {name: column.text, _number_name(name): column.number} if isinstance(column, Value) else {name: column}
        )
    return pa.table(columns)


def _by_line(table: pa.Table, lines: Lines) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.take(lines.positions).columns, strict=True))


def _number_name(value_name: str) -> str:
    return value_name.replace("value", "number")


def _for_spreadsheet(column: Any) -> Any:
    if isinstance(column, Value):  # Most are numbers, which need no care.
        is_number = pc.is_valid(column.number)
        return pc.if_else(is_number, column.text, _as_spreadsheet_text(pc.if_else(is_number, None, column.text)))
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    return _as_spreadsheet_text(column) if pa.types.is_string(column.type) else column


def _as_spreadsheet_text(column: Any) -> pa.Array:
    encoded = (column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column).dictionary_encode()
    is_doubtful = pc.match_substring_regex(encoded.dictionary, _MAY_NEED_ESCAPING)
    escaped = pa.array(list(map(spreadsheet_text, encoded.dictionary.filter(is_doubtful).to_pylist())), pa.string())
    return pc.replace_with_mask(encoded.dictionary, is_doubtful, escaped).take(encoded.indices)

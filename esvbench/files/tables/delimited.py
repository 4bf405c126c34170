"""CSV and its relatives. Arrow reads the body; Python's reader takes the first rows, and whatever Arrow cannot."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from esvbench.errors import InputError
from esvbench.files.sources import read_text
from esvbench.files.tables.header import HEADER_ROWS, Header, Row, find_header_row, read_header
from esvbench.files.tables.layout import data_rows, is_remark
from esvbench.files.tables.sheet import Hints, Sheet

_SEPARATORS = "\t;|,"  # In order of preference: a comma may also be a decimal mark.
_HEAD_BYTES, _TAIL_BYTES = 1 << 20, 1 << 12
_ROWS_AT_ONCE = 1 << 12
_LINE = re.compile(rb"[^\r\n]*(\r\n|\r|\n|$)")
_EMPTY_LINE = re.compile(rb"(\r\n|\r(?!\n)|\n)(?=[\s,;|]*?[\r\n])")


def read_delimited(path: Path, names: Sequence[str] | None, hints: Hints) -> Sheet:
    """`names` are columns to expect: they tell the header and the separator."""
    data, certain_encoding = read_text(path, hints.encoding)
    head = data[: _line_end(data, _HEAD_BYTES)]
    heads = {mark: list(islice(filter(_is_filled, _rows(path, head, mark)), HEADER_ROWS + 1)) for mark in _SEPARATORS}
    separator = max(heads, key=lambda mark: (find_header_row(heads[mark], names).matches, _regularity(heads[mark])))
    header = read_header(path, heads[separator], names, hints.header)
    start = 0
    for _ in range(header.first_line - 1):
        start = _line_end(data, start)
    columns, lines = _read_body(path, data, start, header, separator)
    return data_rows(Sheet(path, header.names, columns, None, lines, separator, certain_encoding))


def _read_body(
    path: Path, data: bytes, start: int, header: Header, separator: str
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    # Footnotes have too few cells for Arrow. They stand below an empty line near the end.
    gap = _EMPTY_LINE.search(data, max(start, len(data) - _TAIL_BYTES))
    stop, width = gap.end() if gap else len(data), len(header.names)
    table = _read_with_arrow(data, start, stop, width, separator)
    if table is None or (stop < len(data) and _has_line_breaks(table, data)):
        table, stop = pa.table([pa.array([], pa.string())] * width, list(map(str, range(width)))), start
    lines = np.arange(len(table)) + header.first_line
    # Arrow lets a stray quotation mark swallow the rows that follow it.
    if _has_line_breaks(table, data):
        lines = np.array([row.line for row in _rows(path, data[start:stop], separator, header.first_line)])

    tables, first_line = [table], header.first_line + len(table)
    rest = _padded(path, _rows(path, data[stop:], separator, first_line), width)
    while chunk := list(islice(rest, _ROWS_AT_ONCE)):
        tables.append(pa.table(list(zip(*(row.cells for row in chunk), strict=True)), schema=table.schema))
        lines = np.append(lines, [row.line for row in chunk])
    return pa.concat_tables(tables).columns, lines


def _read_with_arrow(data: bytes, start: int, stop: int, width: int, separator: str) -> pa.Table | None:
    has_quotes, head = b'"' in data, data[: start + _HEAD_BYTES]
    if has_quotes and re.search(re.escape(separator).encode() + b' +"[^' + separator.encode() + b"\r\n]", head):
        return None  # Arrow does not see a quotation mark behind a space.
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(data)[start:stop]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                null_values=["NA"],
                strings_can_be_null=has_quotes,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return pa.table([_fill_bare_na(column, head) for column in table.columns], names)


def _fill_bare_na(column: pa.ChunkedArray, head: bytes) -> pa.ChunkedArray:
    """R quotes every text, so there a bare NA is a gap, even beside the category "NA"."""
    if not column.null_count:
        return column
    words = [word for word in column[:HEADER_ROWS].drop_null().to_pylist() if word.isalnum()]  # These need no quotes.
    quotes_texts = bool(words) and all(f'"{word}"'.encode() in head for word in words)
    return column.fill_null("" if quotes_texts else "NA")


def _has_line_breaks(table: pa.Table, data: bytes) -> bool:
    def breaks(chunk: pa.Array) -> bool:
        cells = np.frombuffer(chunk.buffers()[2] or b"", np.uint8)
        return bool(cells.min(initial=255) <= ord("\r")) and pc.any(pc.match_substring_regex(chunk, "[\r\n]")).as_py()

    return b'"' in data and any(breaks(chunk) for column in table.columns for chunk in column.chunks)


def _rows(path: Path, data: bytes, separator: str, first_line: int | None = None) -> Iterator[Row]:
    """Quoting is checked only in the table itself, which starts at `first_line`."""
    lines, skipped = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), (first_line or 1) - 1
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=first_line is not None)
    line = skipped
    try:
        for cells in reader:
            line = skipped + reader.line_num
            yield Row(line, cells)
    except csv.Error as error:
        raise InputError(f"{path}, line {line + 1}: the quotation marks do not pair up ({error}).") from error


def _padded(path: Path, rows: Iterator[Row], width: int) -> Iterator[Row]:
    """Only empty rows, footnotes and empty cells at the end of a row may break the table's width."""
    follows_gap = in_footnotes = False
    for line, cells in rows:
        is_blank, is_lone = not "".join(cells).strip(), not "".join(cells[1:]).strip()
        in_footnotes = is_lone and (in_footnotes or (follows_gap and not is_blank and is_remark(cells)))
        follows_gap, is_short = is_blank, len(cells) < width and not (is_blank or in_footnotes)
        if is_short or "".join(cells[width:]).strip():
            raise InputError(f"{path}, line {line}: found {len(cells)} cells where the header has {width}.")
        yield Row(line, (cells + [""] * width)[:width])


def _line_end(data: bytes, start: int) -> int:
    match = _LINE.match(data, min(start, len(data)))
    return match.end() if match else len(data)


def _is_filled(row: Row) -> bool:
    return bool("".join(row.cells).strip())


def _regularity(rows: list[Row]) -> float:
    """How well a separator splits the rows into the same number of columns."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths.values(), default=0) / max(1, len(rows))

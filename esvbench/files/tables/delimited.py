"""CSV and its relatives. Arrow reads the body; Python's reader takes the first rows, and whatever Arrow cannot."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from esvbench.errors import InputError
from esvbench.files.sources import as_utf8, read_bytes
from esvbench.files.tables.arrow import HEAD_BYTES, Body, has_quote_behind_space
from esvbench.files.tables.header import HEADER_ROWS, Header, Row, find_header_row, read_header
from esvbench.files.tables.layout import data_rows, is_remark
from esvbench.files.tables.plain import read_plainly
from esvbench.files.tables.sheet import Hints, Sheet

_SEPARATORS = "\t;|,"  # In order of preference: a comma may also be a decimal mark.
_TAIL_BYTES = 1 << 12
_ROWS_AT_ONCE = 1 << 12
_LINE = re.compile(rb"[^\r\n]*(\r\n|\r|\n|$)")
_EMPTY_LINE = re.compile(rb"(\r\n|\r(?!\n)|\n)(?=[\s,;|]*?[\r\n])")


class _Start(NamedTuple):
    header: Header
    body: Body
    first_rows: list[list[str]]


def read_delimited(path: Path, names: Sequence[str] | None, hints: Hints) -> Sheet:
    """`names` are columns to expect: they tell the header and the separator."""
    data = read_bytes(path)
    # A small file gains nothing from the fast way, which takes only UTF-8.
    if len(data) > HEAD_BYTES and (sheet := _read_plain_file(path, data, names, hints)):
        return sheet
    data, certain_encoding = as_utf8(path, data, hints.encoding)
    header, body, _ = _read_start(path, data, names, hints)
    columns, lines = _read_texts(path, body, header.first_line)
    sheet = Sheet(path, header.names, columns.__getitem__, None, lines, body.separator, certain_encoding)
    return data_rows(replace(sheet, has_header=header.is_in_file, has_padded_header=header.is_padded))


def _read_plain_file(path: Path, data: Any, names: Sequence[str] | None, hints: Hints) -> Sheet | None:
    head = data[: _line_end(data, HEAD_BYTES)]
    if hints.encoding or b"\0" in head or not head.endswith(as_utf8(path, head).utf8):
        return None
    header, body, first_rows = _read_start(path, data, names, hints)
    tail = data[-_TAIL_BYTES:]
    stop = len(data) - len(tail) + len(tail.rstrip(b"\r\n"))
    dots_are_decimal = body.separator == "," and hints.decimal != ","
    if not (plain := read_plainly(replace(body, stop=stop), first_rows, dots_are_decimal)):
        return None
    lines = np.arange(plain.rows) + header.first_line
    sheet = Sheet(path, header.names, plain.texts, None, lines, body.separator, numbers=plain.numbers)
    return replace(sheet, has_header=header.is_in_file, has_padded_header=header.is_padded)


def _read_start(path: Path, data: Any, names: Sequence[str] | None, hints: Hints) -> _Start:
    head = data[: _line_end(data, HEAD_BYTES)]
    heads = {mark: list(islice(filter(_is_filled, _rows(path, head, mark)), HEADER_ROWS + 1)) for mark in _SEPARATORS}
    separator = max(heads, key=lambda mark: (find_header_row(heads[mark], names).matches, _regularity(heads[mark])))
    header = read_header(path, heads[separator], names, hints.header)
    start = 0
    for _ in range(header.first_line - 1):
        start = _line_end(data, start)
    first_rows = [[cell.lstrip(" ") for cell in row.cells] for row in heads[separator] if row.line >= header.first_line]
    return _Start(header, Body(data, start, len(data), len(header.names), separator), first_rows)


def _read_texts(path: Path, body: Body, first_line: int) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Every cell as text, and each row's line."""
    # Footnotes have too few cells for Arrow. They stand below an empty line near the end.
    gap = _EMPTY_LINE.search(body.data, max(body.start, body.stop - _TAIL_BYTES))
    main = replace(body, stop=gap.end()) if gap else body
    columns = main.read_texts(range(body.width))
    has_line_breaks = columns is not None and main.has_line_breaks(columns)
    if columns is None or (gap and has_line_breaks):
        columns, main = [pa.chunked_array([], pa.string())] * body.width, replace(body, stop=body.start)
    lines = [np.arange(len(columns[0])) + first_line]
    if has_line_breaks:
        lines = [
            np.array(
                [row.line for row in _rows(path, body.data[main.start : main.stop], body.separator, first_line)], int
            )
        ]

    chunks = [column.chunks for column in columns]
    rest = _padded(path, _rows(path, body.data[main.stop :], body.separator, first_line + len(columns[0])), body.width)
    while rows := list(islice(rest, _ROWS_AT_ONCE)):
        lines.append(np.array([row.line for row in rows]))
        for own, cells in zip(chunks, zip(*(row.cells for row in rows), strict=True), strict=True):
            own.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(own, pa.string()) for own in chunks], np.concatenate(lines)


def _rows(path: Path, data: bytes, separator: str, first_line: int | None = None) -> Iterator[Row]:
    """Quoting is checked only in the table itself, which starts at `first_line`."""
    lines, skipped = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""), (first_line or 1) - 1
    # Spaces belong to their cells, as for Arrow and pandas, unless they would hide a quotation mark.
    skips_spaces = has_quote_behind_space(data, separator)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=skips_spaces, strict=first_line is not None)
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


def _line_end(data: Any, start: int) -> int:
    match = _LINE.match(data, min(start, len(data)))
    return match.end() if match else len(data)


def _is_filled(row: Row) -> bool:
    return bool("".join(row.cells).strip())


def _regularity(rows: list[Row]) -> float:
    """How well a separator splits the rows into the same number of columns."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths.values(), default=0) / max(1, len(rows))

"""CSV and its relatives. The first rows tell the separator and the header, and Arrow reads the rest."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from esvbench.errors import InputError
from esvbench.files.sources import as_utf8, read_bytes
from esvbench.files.tables.arrow import Body, read_body, with_quotes_uncovered
from esvbench.files.tables.header import HEADER_ROWS, Row, find_header_row, read_header
from esvbench.files.tables.layout import data_rows
from esvbench.files.tables.sheet import Hints, Sheet

_SEPARATORS = "\t;|,"  # In order of preference: a comma may also be a decimal mark.
_HEAD_BYTES = 1 << 20

csv.field_size_limit(2**31 - 1)


def read_delimited(path: Path, names: Sequence[str] | None, hints: Hints) -> Sheet:
    return delimited_sheet(path, read_bytes(path), names, hints)


def delimited_sheet(path: Path, content: bytes, names: Sequence[str] | None, hints: Hints) -> Sheet:
    """`names` are columns to expect: they tell the header and the separator."""
    data, certain_encoding = as_utf8(path, content, hints.encoding)
    del content  # It may be large.
    head = b"".join(io.BytesIO(data).readlines(_HEAD_BYTES))
    first_rows = {separator: _first_rows(head, separator) for separator in _SEPARATORS}
    separator = max(first_rows, key=lambda separator: _fit(first_rows[separator], names))
    header = read_header(path, first_rows[separator], names, hints.header)

    lines_above = head.splitlines(keepends=True)[: header.first_line - 1]
    below_header = with_quotes_uncovered(data[sum(map(len, lines_above)) :], separator)
    width = len(header.names)
    body = read_body(path, below_header, separator, width, header.first_line)
    _refuse_wrong_width(path, body, body.widths > width)
    every_row = Sheet(
        path,
        header.names,
        texts=body.columns,
        typed=None,
        lines=body.lines,
        separator=separator,
        certain_encoding=certain_encoding,
        has_header=header.is_in_file,
        has_padded_header=header.is_padded,
    )
    sheet = data_rows(every_row)
    # Only what is no row of the table, such as a footnote, may be short.
    _refuse_wrong_width(path, body, (body.widths < width) & np.isin(body.lines, sheet.lines))
    return sheet


def _first_rows(head: bytes, separator: str) -> list[Row]:
    """The first rows that are not blank. Titles have any number of cells, which Arrow cannot read."""
    text = with_quotes_uncovered(head, separator).decode("utf-8-sig")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    filled = (Row(reader.line_num, cells) for cells in reader if "".join(cells).strip())
    return list(islice(filled, HEADER_ROWS + 1))


def _fit(rows: list[Row], names: Sequence[str] | None) -> tuple[int, float]:
    """How well a separator fits: by the names that it finds, and then by the share of rows with the same width."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    regularity = max(widths.values(), default=0) / max(1, len(rows))
    return find_header_row(rows, names).matches, regularity


def _refuse_wrong_width(path: Path, body: Body, is_wrong: np.ndarray) -> None:
    if is_wrong.any():
        row = is_wrong.argmax()
        raise InputError(
            f"{path}, line {body.lines[row]}: found {body.widths[row]} cells where the header has {len(body.columns)}."
        )

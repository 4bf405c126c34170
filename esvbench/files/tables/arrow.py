"""Reading the rows below a text file's header with Arrow, every cell as text."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from esvbench.errors import InputError

_SMALLEST_BLOCK_BYTES = 1 << 20
_LARGEST_BLOCK_BYTES = 2**31 - 1
_BLOCK_BYTES_PER_COLUMN = 1 << 14  # Arrow has a cost for each column of each block.
_SAMPLED_ROWS = 100
_SAMPLED_BYTES = 1 << 20
_LINE_BREAK = "\r\n|\r|\n"


class Body(NamedTuple):
    """
    Attributes:
        columns: As many as the header has. A short row is padded with empty cells, and a long one is cut.
        widths: How many cells each row has in the file. Empty cells beyond the header's width do not count.
        lines: The line on which each row ends.
    """

    columns: list[pa.ChunkedArray]
    widths: np.ndarray
    lines: np.ndarray


def read_body(path: Path, data: bytes, separator: str, width: int, first_line: int) -> Body:
    """`data` is the file from `first_line` on. An empty line is a row of empty cells."""
    try:
        table = _parse(data, separator, width)
        widths = np.full(len(table), width)
    except pa.ArrowInvalid:
        table, widths = _parse_ragged(data or b"\n", separator, width)
    columns = [_with_bare_na_filled(column, data) for column in table.columns]

    lines_per_row = np.ones(len(table), int)
    if b'"' in data and (data.count(b'"') % 2 or len(data.splitlines()) > len(table)):
        _refuse_stray_quote(path, data, separator, first_line)
        for column in columns:
            lines_per_row += pc.count_substring_regex(column, _LINE_BREAK).to_numpy()
    return Body(columns, widths, first_line - 1 + lines_per_row.cumsum())


def with_quotes_uncovered(data: bytes, separator: str) -> bytes:
    """Spaces belong to their cells, as for pandas, unless they would hide a quotation mark, as in `1, "a"`."""
    mark = re.escape(separator)
    if b'"' not in data or not re.search(rf'{mark} +"[^{mark}\r\n]'.encode(), data):
        return data
    spaces_before_cell = rf'(?<![^{mark}\r\n]) *("(?:[^"]++|"")*+")?'  # A quoted cell is passed over whole.
    return re.sub(spaces_before_cell.encode(), rb"\1", data)


def _parse(
    data: bytes, separator: str, width: int, on_misfit: Callable[[pyarrow.csv.InvalidRow], str] | None = None
) -> pa.Table:
    """A bare NA becomes null. `on_misfit` is called with each row of another width."""
    names = [str(index) for index in range(width)]
    block_size = max(_SMALLEST_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * width)
    if on_misfit:
        block_size = len(data) + 1  # No row may be longer than a block.
    has_quotes = b'"' in data
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            column_names=names,
            block_size=min(block_size, _LARGEST_BLOCK_BYTES),
            use_threads=on_misfit is None,  # On threads, Arrow does not know a row's number.
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False, invalid_row_handler=on_misfit
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            check_utf8=False,  # The file has been decoded already.
            null_values=["NA"],
            strings_can_be_null=has_quotes,
            quoted_strings_can_be_null=False,
        ),
    )


def _parse_ragged(data: bytes, separator: str, width: int) -> tuple[pa.Table, np.ndarray]:
    """The table, and each row's width. Arrow reads one width at a time, so the other rows are read afterwards."""
    misfits: dict[int, dict[int, str]] = defaultdict(dict)  # By their width, the text of the rows at each index.

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits[row.actual_columns][row.number - 1] = row.text
        return "skip"

    fitting = _parse(data, separator, width, set_aside)
    tables = [fitting]
    widths = np.full(len(fitting) + sum(map(len, misfits.values())), width)
    misfit_indices: list[int] = []
    for other_width, texts in misfits.items():
        table = _parse("\n".join(texts.values()).encode() + b"\n", separator, other_width, lambda row: "error")
        tables.append(_with_columns(table, fitting.column_names))
        misfit_indices += texts
        is_wrong = np.full(len(table), other_width < width)
        for surplus in table.columns[width:]:
            is_wrong |= pc.not_equal(pc.utf8_trim_whitespace(surplus.fill_null("NA")), "").to_numpy()
        widths[list(texts)] = np.where(is_wrong, other_width, width)
    fitting_indices = np.delete(np.arange(widths.size), misfit_indices)
    file_order = np.argsort(np.r_[fitting_indices, misfit_indices])
    return pa.concat_tables(tables).take(file_order), widths


def _with_columns(table: pa.Table, names: list[str]) -> pa.Table:
    padding = [pa.repeat("", len(table))] * len(names)
    return pa.table([*table.columns, *padding][: len(names)], names=names)


def _with_bare_na_filled(column: pa.ChunkedArray, data: bytes) -> pa.ChunkedArray:
    """R quotes every text, so in such a column a bare NA is a missing value, even beside the category "NA"."""
    if not column.null_count:
        return column
    cells = column[:_SAMPLED_ROWS].drop_null().to_pylist()
    words = [cell for cell in cells if cell.isalnum()]  # These need no quotes.
    head = data[:_SAMPLED_BYTES]
    is_quoted = bool(words) and all(f'"{word}"'.encode() in head for word in words)
    return column.fill_null("" if is_quoted else "NA")


def _refuse_stray_quote(path: Path, data: bytes, separator: str, first_line: int) -> None:
    """Arrow lets a stray quotation mark swallow the rows that follow it."""
    within_cell = rf"[^{re.escape(separator)}\r\n]"
    opening = rf'(?<!{within_cell})"'
    closed_on_its_line = r'(?:[^"\r\n]++|"")*+"'
    closed_at_end_of_cell = rf'(?:[^"]++|"")*+"(?!{within_cell})'
    for match in re.finditer(f"{opening}({closed_on_its_line}|{closed_at_end_of_cell})?".encode(), data):
        if match[1] is None:
            line = first_line - 1 + len(data[: match.end()].splitlines())
            raise InputError(f"{path}, line {line}: the quotation marks do not pair up.")

"""Finding a table's header among the first rows of a text file or a worksheet."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from esvbench.errors import InputError
from esvbench.files.tables.sheet import loose
from esvbench.files.tables.texts import MISSING_WORDS

HEADER_ROWS = 100  # How far down the header may stand.
_NUMBER = re.compile(r"[+-]?[\d.,]*\d[\d.,]*(e[+-]?\d+)?|[+-]?inf", re.IGNORECASE)
_FEWEST_IN_A_SCALE = 4


class Row(NamedTuple):
    line: int  # The one on which the row ends.
    cells: list[str]


class Header(NamedTuple):
    names: list[str]
    first_line: int  # Where the rows below the header start.
    is_in_file: bool = True  # False if the names are made up.
    is_padded: bool = False  # Whether a heading has spaces around it.


class HeaderRow(NamedTuple):
    position: int  # Among the rows that are not blank.
    matches: int  # How many of the expected names the row holds.


def find_header_row(rows: list[Row], names: Sequence[str] | None) -> HeaderRow:
    """The row that holds most of the names, or else the first that is no title. No row may be blank."""
    if names:
        wanted = set(map(loose, names))
        matches = [len(wanted.intersection(map(loose, row.cells))) for row in rows[:HEADER_ROWS]]
        if any(matches):
            index = matches.index(max(matches))
            # A title right above the header may hold the same names.
            while index + 1 < len(matches) and matches[index + 1] == matches[index]:
                index += 1
            return HeaderRow(index, matches[index])
    # Titles fill fewer cells than the table does. An index column may leave one heading empty.
    filled = [sum(map(bool, map(str.strip, row.cells))) for row in rows[:HEADER_ROWS]]
    widest = max(filled, default=0)
    for index, count in enumerate(filled):
        # Without a header, the first row may fill fewer cells because some values are missing.
        is_data = all(len(row.cells) == widest and all(map(_is_value, row.cells)) for row in rows[index : index + 2])
        has_index = widest > 1 and count == widest - 1 and not rows[index].cells[0].strip()
        if count == widest or has_index or is_data or count > max(2, widest / 2):
            return HeaderRow(index, 0)
    return HeaderRow(0, 0)


def read_header(path: Path, rows: list[Row], names: Sequence[str] | None, has_header: bool | None) -> Header:
    if not rows:
        raise InputError(f"{path} is empty.")
    index, matches = find_header_row(rows, names)
    if has_header is False and names:
        # One file may lack a header while the other has one. Short of all the names, a match is only a category.
        has_header = matches == len(set(map(loose, names))) and not any(map(_is_value, names))
        index = index if has_header else find_header_row(rows, None).position
    first = [cell.strip() for cell in rows[index].cells]
    if has_header is None:
        has_header = matches > 0 or _is_header(path, rows[index].line, first, [row.cells for row in rows[index + 1 :]])
    if not has_header:
        first_line = rows[index - 1].line + 1 if index else 1
        return Header([f"x{column}" for column in range(len(first))], first_line, is_in_file=False)
    return Header(first, rows[index].line + 1, is_padded=first != rows[index].cells)


def _is_value(cell: str) -> bool:
    return cell.strip().lower() in MISSING_WORDS or bool(_NUMBER.fullmatch(cell.strip()))


def _is_header(path: Path, line: int, first: list[str], below: list[list[str]]) -> bool:
    """Whether the first row names the columns, where no expected name tells."""
    columns = [[row[index].strip() for row in below if index < len(row)] for index in range(len(first))]
    words = [index for index, cell in enumerate(first) if not _is_value(cell)]
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    if any(all(map(_is_value, columns[index])) for index in words):
        return True  # A word above numbers.
    if words:
        is_clear = not numbers and not any(first[index] in columns[index] for index in words)
        if is_clear or first in ([cell.strip() for cell in row] for row in below):
            return True
    elif numbers == [str(index) for index in range(len(numbers))] and all(cell in ("", *numbers) for cell in first):
        # As pandas numbers an array's columns.
        if not first[0] or not all(cell.isdecimal() for column in columns for cell in column):
            return True
    elif not _could_be_names(first):
        return False
    raise InputError(
        f"{path}, line {line} could be the header or the first row; say which with --header or --no-header."
    )


def _could_be_names(cells: list[str]) -> bool:
    """Whether these numbers could name columns, as years or the wavelengths of a spectrum do."""
    named = cells if cells[0] else cells[1:]
    if len(set(named)) < len(named) or not all(map(_NUMBER.fullmatch, named)):
        return False
    if all(map(str.isdecimal, named)):
        return True
    scale = [float(cell) for cell in named if re.fullmatch(r"\d+\.?\d*", cell)]
    is_monotonic = len({before < after for before, after in pairwise(scale)}) == 1
    return len(scale) == len(named) >= _FEWEST_IN_A_SCALE and is_monotonic

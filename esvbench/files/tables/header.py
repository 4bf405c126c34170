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
    line: int  # Its last.
    cells: list[str]


class Header(NamedTuple):
    names: list[str]
    first_line: int  # Of the rows below it.
    is_in_file: bool = True  # False if the names are made up.
    is_padded: bool = False  # Whether a heading has spaces around it.


class _Found(NamedTuple):
    place: int
    matches: int  # How many of the expected names the row holds.


def find_header_row(rows: list[Row], names: Sequence[str] | None) -> _Found:
    """Among rows that are not blank."""
    if names:
        wanted = set(map(loose, names))
        matches = [len(wanted.intersection(map(loose, row.cells))) for row in rows[:HEADER_ROWS]]
        if any(matches):
            place = matches.index(max(matches))
            while matches[place + 1 : place + 2] == [matches[place]]:  # A heading right above the header.
                place += 1
            return _Found(place, matches[place])
    # Titles fill fewer cells than the table does. An index column may leave one heading empty.
    filled = [sum(map(bool, map(str.strip, row.cells))) for row in rows[:HEADER_ROWS]]
    widest = max(filled, default=0)
    for place, count in enumerate(filled):
        has_gaps = all(len(row.cells) == widest and all(map(_is_value, row.cells)) for row in rows[place : place + 2])
        has_index = count == widest - 1 > 0 and not rows[place].cells[0].strip()
        if count == widest or has_index or has_gaps or count > max(2, widest / 2):
            return _Found(place, 0)
    return _Found(0, 0)


def read_header(path: Path, rows: list[Row], names: Sequence[str] | None, has_header: bool | None) -> Header:
    if not rows:
        raise InputError(f"{path} is empty.")
    place, matches = find_header_row(rows, names)
    if has_header is False and names:
        # One file may lack a header while the other has one. Short of all the names, a match is only a category.
        has_header = matches == len(set(map(loose, names))) and not any(map(_is_value, names))
        place = place if has_header else find_header_row(rows, None).place
    first = [cell.strip() for cell in rows[place].cells]
    if has_header is None:
        has_header = matches > 0 or _is_header(path, rows[place].line, first, [row.cells for row in rows[place + 1 :]])
    if not has_header:
        first_line = rows[place - 1].line + 1 if place else 1
        return Header([f"x{column}" for column in range(len(first))], first_line, is_in_file=False)
    return Header(first, rows[place].line + 1, is_padded=first != rows[place].cells)


def _is_value(cell: str) -> bool:
    return cell.strip().lower() in MISSING_WORDS or bool(_NUMBER.fullmatch(cell.strip()))


def _is_header(path: Path, line: int, first: list[str], below: list[list[str]]) -> bool:
    """Whether the first row names the columns, where no expected name tells."""
    columns = [[row[place].strip() for row in below if place < len(row)] for place in range(len(first))]
    words = [place for place, cell in enumerate(first) if not _is_value(cell)]
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    if any(all(map(_is_value, columns[place])) for place in words):
        return True  # A word above numbers.
    if words:
        is_clear = not numbers and not any(first[place] in columns[place] for place in words)
        if is_clear or first in ([cell.strip() for cell in row] for row in below):
            return True
    elif numbers == [str(place) for place in range(len(numbers))] and all(cell in ("", *numbers) for cell in first):
        # As pandas numbers an array's columns.
        if not first[0] or not all(cell.isdecimal() for column in columns for cell in column):
            return True
    elif not _could_be_names(first):
        return False
    raise InputError(
        f"{path}, line {line} could be the header or the first row; say which with --header or --no-header."
    )


def _could_be_names(cells: list[str]) -> bool:
    """Such as years, or the wavelengths of a spectrum."""
    named = cells if cells[0] else cells[1:]
    if len(set(named)) < len(named) or not all(map(_NUMBER.fullmatch, named)):
        return False
    if all(map(str.isdecimal, named)):
        return True
    scale = [float(cell) for cell in named if re.fullmatch(r"\d+\.?\d*", cell)]
    return len(scale) == len(named) >= _FEWEST_IN_A_SCALE and len({a < b for a, b in pairwise(scale)}) == 1

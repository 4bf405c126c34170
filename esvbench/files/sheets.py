"""Finding the header and the rows in a CSV, TSV or xlsx file. Cells stay text."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from bs4 import UnicodeDammit

from esvbench.errors import InputError, listing
from esvbench.system.memory import require_memory

HEADER_ROWS = 100  # How far down the header may stand.
_SEPARATORS = "\t;|,"  # In order of preference: a comma may also be a decimal mark.
_MEMORY_PER_BYTE = 16
_MOST_COMPRESSION = 1100  # Deflate cannot do better.
_LAST_WORKBOOK_ROW = 1 << 20
_MOST_WORKBOOK_CELLS = 50_000_000
_WORKBOOKS = (".xlsx", ".xlsm")
_CELLS_AT_ONCE = 1 << 16
_WORDS = re.compile(r"\w\W*\s\w")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt:?|合計", re.IGNORECASE)

Row = tuple[int, list[str]]  # With its line number.


class Sheet(NamedTuple):
    header: list[str]
    columns: list[pa.Array]
    lines: np.ndarray
    separator: str
    certain_encoding: bool = True


def loose(name: object) -> str:
    """A name without its letter case, spacing and separators."""
    return re.sub(r"[\s_.\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def read_text(path: Path, encoding: str | None = None) -> tuple[str, bool]:
    """The text, and whether its encoding is certain: the given one, or a form of Unicode."""
    require_memory(_MEMORY_PER_BYTE * path.stat().st_size, f"Reading {path}")
    if encoding:
        return path.read_bytes().decode(encoding).removeprefix("\ufeff"), True
    decoded = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", "cp1252"])
    if "\0" in (text := decoded.unicode_markup or ""):
        raise InputError(f"{path} is not text, or is UTF-16 without a byte-order mark; save it as UTF-8.")
    return text, (decoded.original_encoding or "utf").startswith("utf")


def check_archive(archive: zipfile.ZipFile, path: Path, memory_per_byte: float) -> None:
    """Refuse a zip file by what its directory claims, before unpacking any of it."""
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > _MOST_COMPRESSION * path.stat().st_size:
        raise InputError(f"{path} claims to unpack to {unpacked:,} bytes, which its size cannot hold.")
    require_memory(memory_per_byte * unpacked, f"Unpacking {path}")


def read_sheet(path: Path, names: Sequence[str] | None, encoding: str | None = None, sheet: str | None = None) -> Sheet:
    """`names` are columns to expect: they tell the header, the separator and the worksheet."""
    if path.suffix.lower() in _WORKBOOKS:
        return _arrange(path, iter(_workbook_rows(path, names, sheet)), names, ",")
    text, certain = read_text(path, encoding)
    heads = {mark: list(islice(_text_rows(path, text[: 1 << 20], mark), 2 * HEADER_ROWS)) for mark in _SEPARATORS}
    separator = max(heads, key=lambda mark: (_find_header(heads[mark], names)[1], _regularity(heads[mark])))
    titles = heads[separator][: _find_header(heads[separator], names)[0]]
    rows = _text_rows(path, text, separator, after_line=titles[-1][0] if titles else 0)
    return _arrange(path, rows, names, separator)._replace(certain_encoding=certain)


def _text_rows(path: Path, text: str, separator: str, after_line: int | None = None) -> Iterator[Row]:
    """Rows that are not blank. Quoting is checked only when reading the table itself, `after_line`."""
    strict, skipped = after_line is not None, after_line or 0
    lines = islice(io.StringIO(text, newline=""), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = skipped
    try:
        for cells in reader:
            line = skipped + reader.line_num
            if cells and (cells[-1].strip() or any(map(str.strip, cells))):
                yield line, cells
    except csv.Error as error:
        if strict:
            raise InputError(f"{path}, line {line + 1}: the quotation marks do not pair up ({error}).") from error


def _workbook_rows(path: Path, names: Sequence[str] | None, wanted: str | None) -> list[Row]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_archive(archive, path, 4)
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which do not matter here.
        sheets = {sheet.title: sheet for sheet in openpyxl.load_workbook(stream, True, data_only=True).worksheets}

        def rows(title: str) -> Iterator[Row]:
            sheets[title].reset_dimensions()
            seen = 0
            for line, values in enumerate(sheets[title].iter_rows(values_only=True), 1):
                seen += len(values)
                if seen > _MOST_WORKBOOK_CELLS or line > _LAST_WORKBOOK_ROW:
                    raise InputError(f"{path} spans more rows or cells than esvbench reads from a workbook.")
                if values.count(None) < len(values):
                    cells = ["" if value is None else str(value) for value in values]
                    if any(map(str.strip, cells)):
                        yield line, cells

        if wanted is not None:
            if wanted not in sheets:
                raise InputError(f"{path} has no sheet {wanted!r}; it has {listing(sheets)}.")
            return list(rows(wanted))
        heads = {title: list(islice(rows(title), HEADER_ROWS)) for title in sheets}
        fits = {title: (_find_header(head, names)[1], len(head) > 1) for title, head in heads.items()}
        best = [title for title, fit in fits.items() if fit == max(fits.values())]
        if len(best) > 1:
            raise InputError(f"{path} has several sheets that may hold the data, {listing(best)}; use --sheet.")
        return list(rows(best[0]))


def _regularity(rows: list[Row]) -> float:
    """How well a separator splits the rows into the same number of columns."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(widths.values(), default=0) / max(1, len(rows))


def _find_header(rows: list[Row], names: Sequence[str] | None) -> tuple[int, int]:
    """The header's place, and how many of the names it holds."""
    if names:
        wanted = set(map(loose, names))
        matches = [len(wanted.intersection(map(loose, cells))) for _, cells in rows[:HEADER_ROWS]]
        if any(matches):
            place = matches.index(max(matches))
            while matches[place + 1 : place + 2] == [matches[place]]:  # A heading right above the header.
                place += 1
            return place, matches[place]
    # Titles fill fewer cells than the table does. An index column may leave one heading empty.
    filled = [sum(map(bool, map(str.strip, cells))) for _, cells in rows[:HEADER_ROWS]]
    widest = max(filled, default=0)
    for place, count in enumerate(filled):
        if count == widest or (count == widest - 1 > 0 and not rows[place][1][0].strip()) or count > max(2, widest / 2):
            return place, 0
    return 0, 0


def _arrange(path: Path, rows: Iterator[Row], names: Sequence[str] | None, separator: str) -> Sheet:
    head = list(islice(rows, HEADER_ROWS))
    if not head:
        raise InputError(f"{path} is empty.")
    place = _find_header(head, names)[0]
    header = head[place][1]
    if names is None and _is_unlabelled(header):
        header, place = [f"x{column}" for column in range(len(header))], place - 1
    width = max(column for column, name in enumerate(header) if name.strip()) + 1

    # Python strings are large, so they move to Arrow a chunk at a time.
    lines: list[int] = []
    flat: list[str] = []
    chunks = []
    for line, cells in _table_rows(path, chain(head[place + 1 :], rows), header, width):
        if len(flat) > _CELLS_AT_ONCE:
            require_memory(32 * width * len(lines), f"Reading {path}")
            chunks.append(pa.array(flat, pa.large_string()))
            flat = []
        lines.append(line)
        flat += cells
    if not lines:
        raise InputError(f"{path} has a header and no rows.")
    first = next((cell.strip() for cell in flat[-width:] if cell.strip()), "")
    if _TOTAL.fullmatch(first) and first not in flat[:-width]:
        raise InputError(f"{path}, line {lines[-1]}: {first!r} looks like a row of totals; delete it.")
    every = pa.concat_arrays([*chunks, pa.array(flat, pa.large_string())])
    columns = [every.take(np.arange(column, len(every), width)) for column in range(width)]
    return Sheet([name.strip() for name in header[:width]], columns, np.array(lines), separator)


def _table_rows(path: Path, rows: Iterator[Row], header: list[str], width: int) -> Iterator[Row]:
    """Rows of exactly `width` cells, without repeats of the header or the footnotes below a blank line."""
    footnote = previous = 0
    for line, cells in rows:
        if footnote or line > previous + 1 > 1:
            lone = width > 1 and not any(map(str.strip, cells[1:]))
            if footnote and not lone:
                raise InputError(f"{path}, line {footnote}: a remark stands between rows of the table; delete it.")
            footnote = footnote or line * bool(lone and _WORDS.search(cells[0]))
        is_ruler = not previous and not "".join(cells).strip("-=_ ")  # Under the header, in place of units.
        previous = line
        if footnote or is_ruler or cells == header:
            continue
        if len(cells) != width:
            shifted = len(cells) < width or any(map(str.strip, cells[len(header) :]))
            if shifted and path.suffix.lower() not in _WORKBOOKS:
                raise InputError(f"{path}, line {line}: found {len(cells)} cells where the header has {width}.")
            cells = cells[:width] + [""] * (width - len(cells))
        yield line, cells


def _is_unlabelled(first_row: list[str]) -> bool:
    """Whether the row is numbers, other than the 0, 1, 2 that pandas gives to an array's columns."""
    filled = [cell.strip() for cell in first_row if cell.strip()]
    numeric = all(re.fullmatch(r"[+-]?[\d.,]+(e[+-]?\d+)?|nan", cell, re.IGNORECASE) for cell in filled)
    return numeric and filled != [str(column) for column in range(len(filled))]

"""Excel workbooks, whose cells keep their types."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa

from esvbench.errors import InputError, listing
from esvbench.files.sources import check_archive
from esvbench.files.tables.cells import Uncalculated, as_text
from esvbench.files.tables.header import HEADER_ROWS, Row, find_header_row, read_header
from esvbench.files.tables.layout import data_rows
from esvbench.files.tables.sheet import Hints, Sheet

_LAST_ROW = 1 << 20
_MOST_CELLS = 50_000_000
_ZEROS = (0, datetime.time(0), datetime.timedelta(0))  # As each number format shows it.


def read_workbook(path: Path, names: Sequence[str] | None, hints: Hints) -> Sheet:
    """`names` are columns to expect: they tell the header and the worksheet."""
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, path, 4)
        awaits_calculation = _awaits_calculation(archive)
    with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions, which do not matter here.
        rows = _read_values(path, _choose_sheet(path, names, hints.sheet), awaits_calculation)
    header = read_header(path, _head(rows), names, hints.header)
    body = rows[header.first_line - 1 :]
    columns = [[row[index] if index < len(row) else None for row in body] for index in range(len(header.names))]
    texts = [pa.chunked_array([list(map(as_text, column))], pa.string()) for column in columns]
    typed = [pd.Series(column, dtype=object) for column in columns]
    lines = header.first_line + np.arange(len(body))
    return data_rows(Sheet(path, header.names, texts, typed, lines, has_header=header.is_in_file))


def _awaits_calculation(archive: zipfile.ZipFile) -> bool:
    """Whether the workbook asks to be calculated when it is opened. openpyxl says so even of one that does not."""
    settings = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    return bool(re.search(rb"""fullCalcOnLoad=["'](1|true)""", settings))


def _choose_sheet(path: Path, names: Sequence[str] | None, wanted: str | None) -> str:
    with path.open("rb") as stream:
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in workbook.worksheets}
        if wanted is not None:
            if wanted not in sheets:
                raise InputError(f"{path} has no sheet {wanted!r}; it has {listing(sheets)}.")
            return wanted
        heads = {
            title: _head([cell.value for cell in row] for row in _cells(path, sheet)) for title, sheet in sheets.items()
        }
    fits = {title: (find_header_row(head, names).matches, len(head) > 1) for title, head in heads.items()}
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise InputError(f"{path} has several sheets that may hold the data, {listing(best)}; use --sheet.")
    return best[0]


def _read_values(path: Path, title: str, awaits_calculation: bool) -> list[list[Any]]:
    """A formula's saved value stands in a second view of the sheet, which is read only if there is a formula."""
    with path.open("rb") as stream:
        rows, formulas = [], []
        for cells in _cells(path, openpyxl.load_workbook(stream, read_only=True)[title]):
            rows.append([cell.value for cell in cells])
            formulas.append([index for index, cell in enumerate(cells) if cell.data_type == "f"])
        if not any(formulas):
            return rows
        saved = _cells(path, openpyxl.load_workbook(stream, read_only=True, data_only=True)[title])
        for row, indices, cells in zip(rows, formulas, saved, strict=False):
            for index in indices:
                is_saved = _has_saved_value(cells[index], awaits_calculation)
                row[index] = cells[index].value if is_saved else Uncalculated(cells[index].coordinate)
    return rows


def _has_saved_value(formula: Any, awaits_calculation: bool) -> bool:
    if formula.value is None:
        return formula.data_type == "str"  # An empty text.
    # XlsxWriter calculates nothing, and saves 0 for each formula.
    is_placeholder = awaits_calculation and formula.data_type != "b" and formula.value in _ZEROS
    return not is_placeholder


def _cells(path: Path, sheet: Any) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()
    seen = 0
    for line, cells in enumerate(sheet.iter_rows(), 1):
        seen += len(cells)
        if seen > _MOST_CELLS or line > _LAST_ROW:
            raise InputError(f"{path} spans more rows or cells than esvbench reads from a workbook.")
        yield cells


def _head(rows: Any) -> list[Row]:
    """The first rows that are not blank, as text of one width."""
    texts = (Row(line, list(map(as_text, values))) for line, values in enumerate(rows, 1))
    head = list(islice((row for row in texts if "".join(row.cells).strip()), HEADER_ROWS + 1))
    width = max((index + 1 for row in head for index, cell in enumerate(row.cells) if cell.strip()), default=0)
    return [Row(line, (cells + [""] * width)[:width]) for line, cells in head]

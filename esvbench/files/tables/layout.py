"""Telling a table's rows from what people put between and below them."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esvbench.adapters.columns import Column
from esvbench.errors import InputError
from esvbench.files.tables.sheet import Sheet

_SEVERAL_WORDS = re.compile(r"\w\W*\s\w")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum(me)?|gesamt|合計", re.IGNORECASE)
_STATISTIC = re.compile(r"average|avg|mean|median|min(imum)?|max(imum)?|count|std|mittelwert|平均", re.IGNORECASE)
_SUMMARY_ROWS = 8  # How far from the end they are looked for.


def data_rows(sheet: Sheet) -> Sheet:
    """The sheet without blank rows, a ruler under the header, repeats of the header, and footnotes."""
    assert sheet.texts is not None
    texts = sheet.texts
    kept = np.ones(len(sheet.lines), bool)
    blank = _rows_like(texts, [""] * len(texts))
    kept[blank] = False
    if kept.any() and _is_ruler(_cells(texts, int(kept.argmax()))):
        kept[kept.argmax()] = False
    if not all(name.isdecimal() or not name for name in sheet.header):  # Numbers may well come again as data.
        kept[_rows_like(texts, sheet.header)] = False

    if footnotes := _footnotes(texts, blank):
        kept[footnotes] = False
        if kept[footnotes[0] :].any():
            raise InputError(
                f"{sheet.path}, {sheet.location(footnotes[0])}: a remark stands between rows of the table; delete it."
            )
    if not kept.any():
        raise InputError(f"{sheet.path} has a header and no rows.")
    rows = np.flatnonzero(kept)
    is_prefix = rows[-1] + 1 == rows.size  # Then no copy is needed.
    texts = [column[: rows.size] if is_prefix else column.take(rows) for column in texts]
    typed = None if sheet.typed is None else [column.iloc[rows].reset_index(drop=True) for column in sheet.typed]
    return replace(sheet, texts=texts, typed=typed, lines=sheet.lines[rows])


def refuse_summary_rows(sheet: Sheet, kinds: Mapping[int, Column]) -> None:
    """Refuse a label such as "Total" near the end, which no other row has and which is no category of the model's."""
    if sheet.texts is None:
        return
    for row in range(len(sheet.lines))[-_SUMMARY_ROWS:]:
        index, cell = _first_filled(sheet.texts, row)
        label = cell.rstrip(":")
        if _is_summary_label(label, kinds.get(index)) and _rows_like([sheet.texts[index]], [cell]).size == 1:
            raise InputError(f"{sheet.path}, {sheet.location(row)}: {label!r} looks like a row of totals; delete it.")


def _is_summary_label(label: str, column: Column | None) -> bool:
    if column is not None and any(label.casefold() == str(known).strip().casefold() for known in column.categories):
        return False
    is_free_text = column is not None and column.kind == "text"
    return bool(_TOTAL.fullmatch(label) or (_STATISTIC.fullmatch(label) and not is_free_text))


def _is_ruler(cells: list[str]) -> bool:
    return len(cells) > 1 and not "".join(cells).strip("-=_ ")


def _footnotes(texts: list[pa.ChunkedArray], blank: np.ndarray) -> list[int]:
    """The rows that fill only their first cell, from the first that has several words and follows a blank row."""
    if len(texts) == 1:
        return []
    lone = np.setdiff1d(_rows_like(texts[1:], [""] * (len(texts) - 1)), blank)
    for row in np.intersect1d(lone, blank + 1).tolist():
        if _SEVERAL_WORDS.search(texts[0][row].as_py()):
            return lone[lone >= row].tolist()
    return []


def _first_filled(texts: list[pa.ChunkedArray], row: int) -> tuple[int, str]:
    """The index and the text of the row's first cell that is not blank."""
    cells = (column[row].as_py().strip() for column in texts)
    return next(((index, cell) for index, cell in enumerate(cells) if cell), (0, ""))


def _cells(texts: list[pa.ChunkedArray], row: int) -> list[str]:
    return [column[row].as_py() for column in texts]


def _rows_like(texts: list[pa.ChunkedArray], cells: list[str]) -> np.ndarray:
    """The rows that hold just these cells. Each column is read only where those before it agree."""
    rows = np.flatnonzero(_equals(texts[0], cells[0]))
    for column, cell in zip(texts[1:], cells[1:], strict=True):
        if rows.size:
            rows = rows[_equals(column.take(rows), cell)]
    return rows


def _equals(column: pa.ChunkedArray, cell: str) -> np.ndarray:
    return pc.equal(pc.utf8_trim_whitespace(column), cell).to_numpy()

"""Telling a table's rows from what people put between and below them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esvbench.adapters.columns import Column
from esvbench.errors import InputError
from esvbench.files.tables.sheet import Sheet

_WORDS = re.compile(r"\w\W*\s\w")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum(me)?|gesamt|合計", re.IGNORECASE)
_STATISTIC = re.compile(r"average|avg|mean|median|min(imum)?|max(imum)?|count|std|mittelwert|平均", re.IGNORECASE)
_SUMMARY_ROWS = 8  # How far from the end they are looked for.


def is_remark(cells: Sequence[str]) -> bool:
    """Words in the first cell, and nothing else."""
    return bool(_WORDS.search(cells[0])) and not "".join(cells[1:]).strip()


def data_rows(sheet: Sheet) -> Sheet:
    """Without empty rows, a ruler under the header, repeats of the header, and footnotes below an empty row."""
    assert sheet.texts is not None
    texts, count = list(map(sheet.texts, range(len(sheet.header)))), len(sheet.lines)
    kept, blank = np.ones(count, bool), _rows_like(texts, [""] * len(texts))
    kept[blank] = False
    if kept.any() and not "".join(_cells(texts, int(kept.argmax()))).strip("-=_ ") and len(texts) > 1:
        kept[kept.argmax()] = False
    if not all(name.isdecimal() or not name for name in sheet.header):  # Numbers may well come again as data.
        kept[_rows_like(texts, sheet.header)] = False

    lone = np.setdiff1d(_rows_like(texts[1:], [""] * (len(texts) - 1)), blank) if len(texts) > 1 else blank[:0]
    remarks = [row for row in np.intersect1d(lone, blank + 1).tolist() if is_remark(_cells(texts, row))]
    if remarks:
        kept[lone[lone >= remarks[0]]] = False
        if kept[remarks[0] :].any():
            raise InputError(
                f"{sheet.path}, {sheet.place(remarks[0])}: a remark stands between rows of the table; delete it."
            )
    if not kept.any():
        raise InputError(f"{sheet.path} has a header and no rows.")
    rows = np.flatnonzero(kept)
    is_prefix = rows[-1] + 1 == rows.size  # Then no copy is needed.
    texts = [column[: rows.size] if is_prefix else column.take(rows) for column in texts]
    typed = sheet.typed and [column.iloc[rows].reset_index(drop=True) for column in sheet.typed]
    return replace(sheet, texts=texts.__getitem__, typed=typed, lines=sheet.lines[rows])


def refuse_summary_rows(sheet: Sheet, kinds: Mapping[int, Column]) -> None:
    """A label such as "Total" near the end, which no other row has and which is no category of the model's."""
    for row in range(max(0, len(sheet.lines) - _SUMMARY_ROWS), len(sheet.lines) if sheet.texts else 0):
        assert sheet.texts is not None
        place, cell = _first_filled(sheet, row)
        label, kind = cell.rstrip(":"), kinds.get(place)
        is_summary = _TOTAL.fullmatch(label) or (_STATISTIC.fullmatch(label) and (kind is None or kind.kind != "text"))
        is_known = kind is not None and label.casefold() in (str(known).strip().casefold() for known in kind.categories)
        if is_summary and not is_known and _rows_like([sheet.texts(place).cast(pa.string())], [cell]).size == 1:
            raise InputError(f"{sheet.path}, {sheet.place(row)}: {label!r} looks like a row of totals; delete it.")


def _first_filled(sheet: Sheet, row: int) -> tuple[int, str]:
    assert sheet.texts is not None
    for place in range(len(sheet.header)):
        numbers = sheet.numbers.by_place.get(place)
        cell = sheet.texts(place)[row].as_py().strip() if numbers is None else str(numbers[row]).removeprefix("nan")
        if cell:
            break
    return place, cell


def _cells(texts: list[pa.ChunkedArray], row: int) -> list[str]:
    return [column[row].as_py() for column in texts]


def _rows_like(texts: list[pa.ChunkedArray], cells: list[str]) -> np.ndarray:
    """The rows that hold just these cells. Each column is read only where those before it agree."""
    rows = None
    for column, cell in zip(texts, cells, strict=True):
        candidates = column if rows is None else column.take(rows)
        agreeing = np.flatnonzero(pc.equal(pc.utf8_trim_whitespace(candidates), cell).to_numpy())
        rows = agreeing if rows is None else rows[agreeing]
        if not rows.size:
            break
    assert rows is not None
    return rows

"""One column of a file, given the type that a model takes. A cell that has a type is never parsed again."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from esvbench.adapters.columns import Column
from esvbench.errors import InputError
from esvbench.files.tables.categories import match_numbers, match_texts
from esvbench.files.tables.sheet import Sheet
from esvbench.files.tables.texts import CODE, MISSING_WORDS, PANDAS_NA_VALUES, Spelling, Texts

_SAMPLED_ROWS = 2000
_DTYPE_KINDS = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date"}


class Uncalculated(NamedTuple):
    """A workbook's formula with no saved value."""

    cell: str


def as_text(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def kind_of(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "boolean"
    if isinstance(value, Real | Decimal):
        return "number"
    return "date" if isinstance(value, datetime.date | np.datetime64) else "text"


class Cells:
    """The column at one position of a sheet."""

    def __init__(self, sheet: Sheet, column: int, spelling: Spelling) -> None:
        self._sheet, self._column, self._spelling = sheet, column, spelling
        self._typed = None if sheet.typed is None else sheet.typed[column]
        if self._typed is not None and not sheet.is_parquet:
            self._refuse_uncalculated(self._typed)

    @cached_property
    def apparent_kind(self) -> str | None:
        """The kind that the content suggests, for a column that the model says nothing of. None if it is empty."""
        if self._typed is None:
            kind = self._texts.apparent_kind()
            return "text" if kind == "boolean" and self._texts.has_spaces else kind  # As pandas reads " True".
        if self._typed.dtype.kind in _DTYPE_KINDS:
            return _DTYPE_KINDS[self._typed.dtype.kind]
        kinds = set(self._typed_kinds.dropna()) - {"text"}
        kind_of_texts = self._texts.apparent_kind()
        if len(kinds) == 1 and kind_of_texts in (None, *kinds):
            return kinds.pop()
        if not kinds and kind_of_texts == "date" and not self._sheet.is_parquet:
            return "date"  # A spreadsheet leaves a date as text unless it is spelled as its own locale spells it.
        # Other text cells stay text, but a few of them among numbers are a mistake to report.
        counts = self._typed_kinds.value_counts()
        if kinds == {"number"} and counts["number"] > counts["text"] and not self._texts.matching(CODE).any():
            return "number"
        return "text" if len(counts) else None

    @property
    def has_words(self) -> bool:
        return self._texts.has_words

    @property
    def certain_encoding(self) -> bool:
        return self._sheet.certain_encoding

    def sample(self) -> set[str]:
        """Some of the distinct values, as text."""
        if self._typed is None:
            cells = self._text_cells[:_SAMPLED_ROWS].to_pylist()
        else:
            cells = map(as_text, self._typed[:_SAMPLED_ROWS])
        return {cell for cell in cells if cell.strip().lower() not in MISSING_WORDS}

    def decimal_marks(self) -> set[str]:
        """The marks that the first text cells can only be read with."""
        if self._typed is not None and self._typed.dtype.kind in _DTYPE_KINDS:
            return set()
        return Texts(self._text_cells[:_SAMPLED_ROWS], self._location, self._spelling).decimal_marks()

    def convert(self, column: Column) -> pd.Series:
        if column.as_pandas:
            return self._as_pandas_text()
        if column.date_format and self._typed is None:
            return pd.Series(self._texts.dates(column.date_format))
        if column.kind != "category":
            values = self._as_kind(column.kind)
            return values.astype(float) if column.as_float and values.dtype.kind != "f" else values
        return self._as_categories(column)

    def _as_categories(self, column: Column) -> pd.Series:
        known = [category for category in column.categories if not pd.isna(category)]
        kinds = set(map(kind_of, known))
        if kinds == {"number"}:
            values = match_numbers(self._as_kind("number"), known)
        elif kinds == {"boolean"}:
            values = self._as_kind("number" if self.apparent_kind == "number" else "boolean")
        elif kinds == {"date"}:
            values = self._as_kind("date")
            values = values.dt.date if type(known[0]) is datetime.date and values.dtype.kind == "M" else values
        else:
            values = match_texts(self.spelled_out, column.categories, self._sheet.certain_encoding)
            if self._sheet.is_parquet and self._typed is not None:  # Its text is never a missing value.
                values = values.mask(values.isna() & self._typed.notna(), self._typed.astype(object))
        if column.as_categorical:
            return values.astype(pd.CategoricalDtype(list(dict.fromkeys([*known, *values.dropna().unique()]))))
        return values.astype(object) if column.as_objects else values

    def _as_pandas_text(self) -> pd.Series:
        if self._typed is None:
            return self._texts.words(as_pandas=True)
        values = self._as_kind("text")
        return values if self._sheet.is_parquet else values.mask(values.isin(PANDAS_NA_VALUES))

    def _as_kind(self, kind: str) -> pd.Series:
        typed = self._typed
        if typed is None:
            return self._parsed(kind)
        if _DTYPE_KINDS.get(typed.dtype.kind) == kind:
            return typed
        kinds = self._typed_kinds
        fitting = (kinds == kind) | ((kinds == "boolean") & (kind == "number"))
        if (fitting | kinds.isna()).all():
            return typed if self._sheet.is_parquet and typed.dtype != object else _narrowed(typed, kind)
        if kind == "text":
            return self.spelled_out.words()
        if (wrong := ~fitting & kinds.notna() & (kinds != "text")).any():
            row = int(wrong.argmax())
            raise InputError(
                f"{self._location(row)}: {as_text(typed[row])!r} is a {kinds[row]}, where a {kind} is needed."
            )
        return _narrowed(typed.astype(object).where(fitting, self._parsed(kind).astype(object)), kind)

    def _parsed(self, kind: str) -> pd.Series:
        parsers: dict[str, Callable[[], Any]] = {
            "number": self._texts.numbers,
            "boolean": lambda: self._texts.booleans(object),
            "date": self._texts.dates,
            "text": self._texts.words,
        }
        return pd.Series(parsers[kind](), copy=False)

    @cached_property
    def _typed_kinds(self) -> pd.Series:
        """Each typed cell's kind, or NaN."""
        assert self._typed is not None
        if self._typed.dtype.kind in _DTYPE_KINDS:
            kinds = pd.Series(_DTYPE_KINDS[self._typed.dtype.kind], self._typed.index, dtype=object)
        else:
            codes = pd.factorize(self._typed.astype(object).map(type))[0]
            firsts = np.unique(codes, return_index=True)[1]
            kinds = pd.Series(np.array([kind_of(self._typed.iloc[first]) for first in firsts], dtype=object)[codes])
        return kinds.astype(object).where(self._typed.notna())

    @cached_property
    def _text_cells(self) -> pa.ChunkedArray:
        """The cells that are text, with those of other types left empty."""
        if self._typed is None:
            assert self._sheet.texts is not None
            return self._sheet.texts[self._column]
        is_text = (self._typed_kinds == "text").to_numpy()
        texts = np.full(is_text.size, "", object)
        texts[is_text] = list(map(str, self._typed[is_text]))
        return pa.chunked_array([pa.array(texts, pa.string())])

    @cached_property
    def _texts(self) -> Texts:
        return Texts(self._text_cells, self._location, self._spelling)

    @cached_property
    def spelled_out(self) -> Texts:
        """Every cell as text, whatever its type."""
        if self._typed is None or self._typed_kinds.dropna().eq("text").all():
            return self._texts
        return Texts(pa.chunked_array([list(map(as_text, self._typed))], pa.string()), self._location, self._spelling)

    def _refuse_uncalculated(self, values: pd.Series) -> None:
        for row, value in enumerate(values):
            if isinstance(value, Uncalculated):
                raise InputError(
                    f"{self._location(row)}: the formula in cell {value.cell} has no saved value; "
                    "open the workbook in a spreadsheet program, and save it again."
                )

    def _location(self, row: int) -> str:
        return self._sheet.cell_location(row, self._column)


def _narrowed(cells: pd.Series, kind: str) -> pd.Series:
    """Objects of one kind, in the dtype that pandas would read them into."""
    if kind == "number":
        return cells.astype(float) if cells.isna().any() else pd.to_numeric(cells)
    if kind == "date":
        return pd.to_datetime(cells).dt.as_unit("us")
    return cells.where(cells.notna(), np.nan).infer_objects()

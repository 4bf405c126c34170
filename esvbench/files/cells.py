"""Turning columns of text into numbers, booleans, dates and categories, without guessing."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from esvbench.adapters.base import Column
from esvbench.errors import InputError

_MISSING = pa.array(
    ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "\u2013", "\u2014", ".", "\\n"]
)
_TRUE, _FALSE = ("true", "wahr", "vrai"), ("false", "falsch", "faux")
_SPACING = "[ '\u2019\u00a0\u202f]"
_NUMBER = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}(([{group}]|{_SPACING})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?$"
    r"|^[+-]?inf(inity)?$"
    for mark, group in ((".", ","), (",", "."))
}
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_FIRST, _YEAR_LAST = r"\d{4}[-/.]\d\d?[-/.]\d\d?", r"\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
_DATE = rf"^({_YEAR_FIRST}|{_YEAR_LAST}|\d\d?\W+{_MONTH}\W+\d\d(\d\d)?|{_MONTH}\W+\d\d?\W+\d{{4}})([ t]\d.*)?$"


def _flags(array: Any) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Spelling:
    """How a file writes what could be read two ways; None where that is not known."""

    decimal: str | None = None
    dates: str | None = None  # "dmy" or "mdy"
    dots_are_decimal: bool = True  # False for semicolon files, where 1.234 often means 1234.
    certain_encoding: bool = True


class TextColumn:
    """A column's distinct texts, which are parsed once each."""

    def __init__(self, cells: pa.Array, place: Callable[[int], str]) -> None:
        encoded = pc.utf8_trim_whitespace(cells).dictionary_encode()
        self._codes, self._texts, self._place = _flags(encoded.indices), encoded.dictionary, place
        self._lower = pc.replace_substring(pc.utf8_lower(self._texts), "\u2212", "-")
        self._missing = _flags(pc.is_in(self._lower, _MISSING))

    @cached_property
    def _fits(self) -> dict[str, np.ndarray]:
        """For each decimal mark, which texts are numbers."""
        return {mark: self._matching(pattern) for mark, pattern in _NUMBER.items()}

    @property
    def has_commas(self) -> bool:
        return bool(pc.any(pc.match_substring(self._texts, ",")).as_py())

    def decimal_marks(self) -> set[str]:
        """The marks that some number here can only be read with."""
        return {mark for mark, other in (".,", ",.") if (self._fits[mark] & ~self._fits[other]).any()}

    def convert(self, column: Column | None, spelling: Spelling) -> pd.Series:
        if column is not None and column.kind == "category":
            return self._categories(column, spelling)
        known = ~self._missing
        if column is None or column.kind == "number":
            is_code = not column and self._matching(r"^0\d+$").any()  # A postal code's leading zero matters.
            if spelling.dots_are_decimal and not is_code and (column or known.any()):
                with suppress(pa.ArrowInvalid):  # Plain numbers need none of the slow patterns below.
                    return pd.Series(self._cast(self._lower)[self._codes])
            truths = _flags(pc.is_in(self._lower, pa.array(_TRUE)))
            if known.any() and (truths | _flags(pc.is_in(self._lower, pa.array(_FALSE))))[known].all():
                gappy = truths if known.all() else np.where(known, truths.astype(float if column else object), np.nan)
                return pd.Series(gappy[self._codes])
            numeric = self._fits["."] | self._fits[","]
            if column or (self._is_mostly(numeric) and not is_code) or not self._matching(r"\S").any():
                return pd.Series(self._numbers(spelling)[self._codes])
            if self._is_mostly(self._matching(_DATE)):
                return pd.Series(self._dates(spelling)[self._codes])
        texts = _flags(self._texts)
        return pd.Series(np.where(texts == "", np.nan, texts)[self._codes])

    def _matching(self, pattern: str) -> np.ndarray:
        return _flags(pc.match_substring_regex(self._lower, pattern))

    def _is_mostly(self, flags: np.ndarray) -> bool:
        return bool(flags.any() and 2 * flags[self._codes].sum() >= (~self._missing)[self._codes].sum())

    def _remark(self, wrong: np.ndarray, reason: str) -> str:
        row = int(wrong[self._codes].argmax())
        return f"{self._place(row)}: {self._texts[self._codes[row]].as_py()[:60]!r} {reason}."

    def _refuse(self, wrong: np.ndarray, reason: str) -> NoReturn:
        raise InputError(self._remark(wrong, reason))

    def _numbers(self, spelling: Spelling) -> np.ndarray:
        own = self.decimal_marks()
        mark = max(own, key=lambda mark: (self._fits[mark].sum(), mark)) if own else spelling.decimal
        if not own and spelling.dots_are_decimal and not self.has_commas:
            mark = "."
        if (wrong := ~self._fits[mark or "."] & ~self._missing).any():
            self._refuse(wrong, "is not a number like the rest of this numeric column")
        if mark is None and (unclear := self._matching("[.,]") & ~self._missing).any():
            self._refuse(unclear, "may have a decimal mark or a thousands separator; say which with --decimal")
        digits = pc.replace_substring_regex(self._lower, rf"{_SPACING}|[{'.' if mark == ',' else ','}]|^\+", "")
        return self._cast(pc.replace_substring(digits, ",", "."))

    def _cast(self, digits: pa.Array) -> np.ndarray:
        digits = pc.if_else(self._missing, "nan", digits)
        numbers = _flags(pc.cast(digits, pa.float64()))
        if (numbers == numbers.round()).all():
            with suppress(pa.ArrowInvalid):  # Such as 1.0, or too many digits.
                return _flags(pc.cast(digits, pa.int64()))
        return numbers

    def _dates(self, spelling: Spelling) -> pd.DatetimeIndex:
        texts = pd.Index(_flags(self._texts), dtype=object).where(~self._missing)
        numeric, dotted = self._matching(f"^{_YEAR_LAST}( |$)"), self._matching(r"^\d\d?\.")
        pairs = np.array([re.split("[-/.]", text)[:2] for text in texts[numeric]], dtype=int).reshape(-1, 2)
        orders = {order for order, month in (("dmy", 1), ("mdy", 0)) if (pairs[:, month] <= 12).all()}
        order = spelling.dates or ("dmy" if dotted.any() else min(orders, default="dmy"))
        if not spelling.dates and not dotted.any() and len(orders) == 2 and (pairs[:, 0] != pairs[:, 1]).any():
            self._refuse(numeric, "may have its day or its month first; say which with --dates")
        swapped = np.zeros(len(texts), bool)
        swapped[numeric] = pairs[:, int(order == "dmy")] > 12  # pandas would swap them silently.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            options = {
                "format": "mixed",
                "errors": "coerce",
                "utc": bool(self._matching(r":\d\d.*[z+-]").any()),
            }
            dates = pd.to_datetime(texts.where(~numeric), **options).as_unit("us")
            dates = dates.where(~numeric, pd.to_datetime(texts.where(numeric), dayfirst=order == "dmy", **options))
        if (wrong := swapped | (dates.isna() | ~self._matching(_DATE)) & ~self._missing).any():
            self._refuse(wrong, "is not a date like the rest of this column")
        return dates

    def _categories(self, column: Column, spelling: Spelling) -> pd.Series:
        known = [category for category in column.categories if not pd.isna(category)]
        texts = _flags(self._texts)
        if known and not any(isinstance(category, str) for category in known):
            if isinstance(known[0], np.datetime64 | pd.Timestamp):
                values = pd.Series(self._dates(spelling)[self._codes])
            else:
                values = self.convert(Column("number"), spelling)
        else:
            absent: Any = None if any(category is None for category in column.categories) else np.nan
            matched = np.where(self._missing, absent, texts)
            for spell in (_as_number, _folded, str.strip):  # The closer match comes last, and wins.
                spellings = pd.Series(known, [spell(str(category)) for category in known], dtype=object)
                lookup = spellings[~spellings.index.duplicated(keep=False)].to_dict()
                matched[:] = [lookup.get(spell(text), old) for text, old in zip(texts, matched, strict=True)]
            trained = set(known)
            unseen = np.array([isinstance(text, str) and text not in trained for text in matched], dtype=bool)
            if not spelling.certain_encoding and (garbled := unseen & self._matching("[^[:ascii:]]")).any():
                self._refuse(garbled, "is no category of the model; name the file's --encoding")
            if unseen.any():
                warnings.warn(self._remark(unseen, "is no category that the model was trained on"), stacklevel=1)
            values = pd.Series(matched[self._codes], dtype=object)
        if column.as_categorical:
            return values.astype(pd.CategoricalDtype(list(dict.fromkeys([*known, *values.dropna().unique()]))))
        return values


def _as_number(text: str) -> str:
    """A code as a spreadsheet leaves it: 007 and 7.0 are both 7."""
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", text.strip())


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())

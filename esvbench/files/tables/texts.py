"""Turning a column of text into numbers, booleans or dates, without guessing."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from esvbench.errors import InputError

_DASHES = ("-", "\u2013", "\u2014")
# What people write for a missing value, in lower case.
MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", ".", "\\n", *_DASHES)
_USUAL_MISSING_WORDS = ("", "NA", "N/A", "null", "NULL", "None", "?")
# What `pandas.read_csv` takes as missing, to the letter.
PANDAS_NA_VALUES = (
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)
TRUE_WORDS = ("true", "wahr", "vrai")
FALSE_WORDS = ("false", "falsch", "faux")
_SPACING = "[ '\u2019\u00a0\u202f]"
# By the decimal mark. The other mark may separate thousands.
_NUMBER = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}(([{group}]|{_SPACING})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?$"
    r"|^[+-]?inf(inity)?$"
    for mark, group in ((".", ","), (",", "."))
}
CODE = r"^\s*0\d+\s*$"  # Such as a postal code.
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
_DATE = rf"^({_YEAR_FIRST}|{_YEAR_LAST}|\d\d?\W+{_MONTH}\W+\d\d(\d\d)?|{_MONTH}\W+\d\d?\W+\d{{4}})([ t]\d.*)?$"
_TRIED_ROWS = 200


@dataclass(frozen=True)
class Spelling:
    """How a file writes what could be read two ways; None where that is not known."""

    decimal: str | None = None
    dates: str | None = None  # "dmy" or "mdy"
    dots_are_decimal: bool = True  # False for semicolon files, where 1.234 often means 1234.
    spaces_are_layout: bool = False  # Whether those around a cell only line the columns up.


class Texts:
    """A column of text. Unless it holds plain numbers, each distinct text is looked at only once.

    So `missing`, `matching` and the like give a flag for each distinct text, and `codes` spreads it over the rows.

    Args:
        location: Names a row's cell in a message.
    """

    def __init__(self, cells: pa.ChunkedArray, location: Callable[[int], str], spelling: Spelling) -> None:
        self._cells, self._location, self._spelling = cells, location, spelling

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self._cells.dictionary_encode().combine_chunks()

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's index among the distinct texts."""
        return _to_numpy(self._encoded.indices)

    @cached_property
    def distinct(self) -> np.ndarray:
        return _to_numpy(self._encoded.dictionary)

    @cached_property
    def missing(self) -> np.ndarray:
        return self._is_among([*MISSING_WORDS, *map(str.lower, PANDAS_NA_VALUES)])

    def decimal_marks(self) -> set[str]:
        """The marks that some number here can only be read with."""
        if not self.matching(r"\d[.,]|[.,]\d").any():
            return set()
        return {mark for mark, other in (".,", ",.") if (self._fits[mark] & ~self._fits[other]).any()}

    def apparent_kind(self) -> str | None:
        """The kind that the content suggests, or None if every cell could be a missing value."""
        if (numbers := self._plain_numbers) is not None and not np.isnan(numbers).all():
            return "number"
        if self.missing.all():
            return None
        if self.matching(f"^({'|'.join(TRUE_WORDS + FALSE_WORDS)})$")[~self.missing].all():
            return "boolean"
        is_number = self._fits["."] | self._fits[","]
        if self._is_mostly(is_number):
            # A few words among numbers are a mistake to report, but codes may well have letters.
            has_words = not is_number[~self.missing].all()
            return "text" if has_words and self.matching(CODE).any() else "number"
        return "date" if self._is_mostly(self.matching(_DATE)) else "text"

    @property
    def has_words(self) -> bool:
        """Whether any cell is neither blank nor missing to pandas."""
        return any(text.strip() not in PANDAS_NA_VALUES for text in self.distinct)

    @property
    def has_spaces(self) -> bool:
        """Whether any cell has spaces around it that belong to it."""
        return not self._spelling.spaces_are_layout and any(text != text.strip() for text in self.distinct)

    def words(self, as_pandas: bool = False) -> pd.Series:
        words = self._encoded.dictionary
        if self._spelling.spaces_are_layout or not as_pandas:
            words = pc.utf8_trim_whitespace(words)
        is_missing = pc.is_in(words, pa.array(PANDAS_NA_VALUES if as_pandas else [""]))
        words = pc.if_else(is_missing, None, words).cast(pa.large_string())
        return words.take(self._encoded.indices).to_pandas().fillna(np.nan)

    def booleans(self, nullable_type: type) -> np.ndarray:
        """If any value is missing, the result has the type `nullable_type`, which can hold NaN."""
        truths = self._is_among(TRUE_WORDS)
        if (wrong := ~truths & ~self.missing & ~self._is_among(FALSE_WORDS)).any():
            self.refuse(wrong, "is neither true nor false like the rest of this column")
        if self.missing.any():
            truths = np.where(self.missing, np.nan, truths.astype(nullable_type))
        return truths[self.codes]

    def numbers(self) -> np.ndarray:
        if self._plain_numbers is not None:
            return self._plain_numbers
        if self.apparent_kind() == "boolean":
            return self.booleans(float)
        mark = self._decimal_mark()
        if (wrong := ~self._fits[mark or "."] & ~self.missing).any():
            self.refuse(wrong, "is not a number like the rest of this numeric column")
        if mark is None and (unclear := self.matching("[.,]") & ~self.missing).any():
            self.refuse(unclear, "may have a decimal mark or a thousands separator; say which with --decimal")
        thousands = "." if mark == "," else ","
        digits = pc.replace_substring_regex(self._lower, rf"{_SPACING}|[{thousands}]|^\+", "")
        return _to_numbers(pc.if_else(self.missing, None, pc.replace_substring(digits, ",", ".")))[self.codes]

    def dates(self, model_format: str | None = None) -> pd.DatetimeIndex:
        texts = pd.Index(_to_numpy(pc.utf8_trim_whitespace(self._encoded.dictionary)), dtype=object).where(
            ~self.missing
        )
        if model_format and not self._spelling.dates:
            with suppress(ValueError):  # The file spells its dates in another way.
                return pd.to_datetime(texts, format=model_format, utc="%z" in model_format)[self.codes]
        year_last = self.matching(f"^{_YEAR_LAST}( |$)")
        pairs = np.array([re.split("[-/.]", text)[:2] for text in texts[year_last]], dtype=int).reshape(-1, 2)
        day_first = self._is_day_first(year_last, pairs)
        swapped = np.zeros(len(texts), bool)
        months = pairs[:, 1] if day_first else pairs[:, 0]
        swapped[year_last] = months > 12  # pandas would silently swap the day and the month.
        with warnings.catch_warnings(action="ignore"):
            options = {"format": "mixed", "errors": "coerce", "utc": bool(self.matching(r":\d\d.*[z+-]").any())}
            dates = pd.to_datetime(texts.where(~year_last), **options).as_unit("us")
            dates = dates.where(~year_last, pd.to_datetime(texts.where(year_last), dayfirst=day_first, **options))
        if (wrong := swapped | (dates.isna() | ~self.matching(_DATE)) & ~self.missing).any():
            self.refuse(wrong, "is not a date like the rest of this column")
        return dates[self.codes]

    def matching(self, pattern: str) -> np.ndarray:
        return _to_numpy(pc.match_substring_regex(self._lower, pattern))

    def remark(self, wrong: np.ndarray, reason: str) -> str:
        """A message about the first row that has one of the flagged distinct texts."""
        row = int(wrong[self.codes].argmax())
        return f"{self._location(row)}: {self._cells[row].as_py().strip()[:60]!r} {reason}."

    def refuse(self, wrong: np.ndarray, reason: str) -> NoReturn:
        raise InputError(self.remark(wrong, reason))

    @cached_property
    def _lower(self) -> pa.Array:
        return pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(self._encoded.dictionary)), "\u2212", "-")

    @cached_property
    def _fits(self) -> dict[str, np.ndarray]:
        """For each decimal mark, which texts are numbers."""
        return {mark: self.matching(pattern) for mark, pattern in _NUMBER.items()}

    @cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        """The numbers, if Arrow can read them all with at most their missing values and decimal commas replaced."""
        cells, spelling = self._cells, self._spelling
        if not spelling.dots_are_decimal and spelling.decimal != ".":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".") if spelling.decimal == "," else cells
        for tidy in (lambda cells: cells, _with_nulls):
            with suppress(pa.ArrowInvalid):
                pc.cast(tidy(cells[:_TRIED_ROWS]), pa.float64())  # Arrow is slow to fail on many cells.
                return _to_numbers(tidy(cells))
        return None

    def _decimal_mark(self) -> str | None:
        """The one that this column shows, or else the file's."""
        if shown := self.decimal_marks():
            return max(shown, key=lambda mark: (self._fits[mark].sum(), mark))
        if self._spelling.dots_are_decimal and not self.matching(",").any():
            return "."
        return self._spelling.decimal

    def _is_among(self, words: Sequence[str]) -> np.ndarray:
        return _to_numpy(pc.is_in(self._lower, pa.array(words)))

    def _is_mostly(self, flags: np.ndarray) -> bool:
        return bool(flags.any() and 2 * flags[self.codes].sum() >= (~self.missing)[self.codes].sum())

    def _is_day_first(self, year_last: np.ndarray, pairs: np.ndarray) -> bool:
        if self._spelling.dates or self.matching(r"^\d\d?\.").any():
            return self._spelling.dates != "mdy"
        first, second = pairs.T
        may_be_day_first = (second <= 12).all()
        may_be_month_first = (first <= 12).all()
        if may_be_day_first and may_be_month_first and (first != second).any():
            self.refuse(year_last, "may have its day or its month first; say which with --dates")
        return bool(may_be_day_first or not may_be_month_first)


def _to_numpy(array: Any) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def _with_nulls(cells: Any) -> Any:
    trimmed = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.is_in(trimmed, pa.array(_USUAL_MISSING_WORDS)), None, trimmed)


def _to_numbers(digits: Any) -> np.ndarray:
    """The numbers as floats, or as integers if every cell is written as one."""
    numbers = _to_numpy(pc.cast(digits, pa.float64()))
    if (numbers == numbers.round()).all():
        digits = pc.ascii_ltrim(digits, "+")  # Arrow takes this sign only in a float.
        with suppress(pa.ArrowInvalid):  # Such as 1.0, or too many digits.
            pc.cast(digits[:_TRIED_ROWS], pa.int64())
            return numbers.astype(np.int64) if np.abs(numbers).max() < 2**53 else _to_numpy(pc.cast(digits, pa.int64()))
    return numbers

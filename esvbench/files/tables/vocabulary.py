"""Spelling a column as a model knows it, where the model recognises its categories but does not list them."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from esvbench.adapters.columns import PANDAS_TEXT, Column, Vocabulary
from esvbench.errors import naming_model_errors
from esvbench.files.tables.categories import report_unseen
from esvbench.files.tables.cells import Cells
from esvbench.files.tables.texts import CODE, FALSE_WORDS, PANDAS_NA_VALUES, TRUE_WORDS

_WHOLE = r"^[+-]?\d{1,18}$"
_LONGEST_CODE = 10
_NO_MISSING_CATEGORY = (
    "is missing, and CatBoost takes no missing category; fill in the word that stood for one in training"
)

Spellings = dict[str, str]  # From a file's text to the model's.


def convert_directly(files: list[Cells], vocabulary: Vocabulary) -> list[pd.Series]:
    """A column in each file, for a model that takes every category as text, and True as "1"."""
    spellings = [_known_spellings(cells, vocabulary, _possible_spellings) for cells in files]
    typed = [_as_typed(cells, known) for cells, known in zip(files, spellings, strict=True)]
    converted = [values for values in typed if values is not None]
    if len(converted) < len(files):
        converted = [_respelled(cells, known) for cells, known in zip(files, spellings, strict=True)]
    for cells, values in zip(files, converted, strict=True):
        if values.hasnans and not vocabulary.takes_missing:
            texts = cells.spelled_out
            texts.refuse(np.isin(np.arange(texts.distinct.size), texts.codes[values.isna()]), _NO_MISSING_CATEGORY)
    if vocabulary.is_complete:
        for cells, known in zip(files, spellings, strict=True):
            texts = cells.spelled_out
            unseen = [text not in known and text not in PANDAS_NA_VALUES for text in texts.distinct]
            report_unseen(texts, np.array(unseen, dtype=bool), cells.certain_encoding)
    return converted


def convert_for_a_step(files: list[Cells], vocabulary: Vocabulary, by_content: Column) -> list[pd.Series]:
    """The step may do anything with the column, so a cell is only kept from changes that pandas would make."""
    if by_content.kind == "text" or any(cells.spelled_out.matching(CODE).any() for cells in files):
        spellings = [_known_spellings(cells, vocabulary, _written_spellings) for cells in files]
        knows_a_code = any(re.match(CODE, text) for known in spellings for text in known)
        if by_content.kind == "text" or knows_a_code:
            return [_respelled(cells, known) for cells, known in zip(files, spellings, strict=True)]
    return [cells.convert(by_content) for cells in files]


def _known_spellings(cells: Cells, vocabulary: Vocabulary, spell: Callable[[str], Iterator[str]]) -> Spellings:
    written = set(cells.spelled_out.distinct)
    with naming_model_errors():
        spellings = {text: text for text in vocabulary.known_among(written)}
        candidates = {text: list(spell(text)) for text in written - spellings.keys()}
        known = vocabulary.known_among({spelling for options in candidates.values() for spelling in options})
    if not vocabulary.is_complete and cells.apparent_kind != "number":
        known -= written  # pandas tells these texts apart, and so may the model have done.
    for text, options in candidates.items():
        if matches := [spelling for spelling in options if spelling in known]:
            spellings[text] = matches[0]
    return spellings


def _written_spellings(text: str) -> Iterator[str]:
    if text.strip():
        yield text.strip()


def _possible_spellings(text: str) -> Iterator[str]:
    """What training may have made of the cell, or had before the file was saved another way. The closest is first."""
    bare = unicodedata.normalize("NFKC", text.strip())
    yield from (text.strip(), bare, f" {bare}", f' "{bare}"')
    if bare in PANDAS_NA_VALUES:
        yield "nan"  # As `astype(str)` writes a missing value.
    elif bare.lower() in TRUE_WORDS:
        yield from ("1", "True", "TRUE", "true")
    elif bare.lower() in FALSE_WORDS:
        yield from ("0", "False", "FALSE", "false")
    else:
        yield from _number_spellings(bare)
        for cased in (bare.lower(), bare.upper(), bare.capitalize(), bare.title()):
            yield from (cased, f" {cased}")


def _number_spellings(text: str) -> Iterator[str]:
    digits = text.replace(",", ".")
    if whole := re.fullmatch(r"([+-]?\d{1,30})(\.0{1,2})?", digits):
        number = int(whole[1])
        yield from (str(number), f"{number}.0")
        # A spreadsheet drops a code's leading zeros.
        yield from (str(number).zfill(width) for width in range(len(str(number)) + 1, _LONGEST_CODE + 1))
    else:
        with suppress(ValueError):
            if math.isfinite(float(digits)):
                yield str(float(digits))


def _as_typed(cells: Cells, known: Spellings) -> pd.Series | None:
    """The whole numbers or booleans that pandas would read, unless the model knows them by another spelling."""
    texts = cells.spelled_out
    if cells.apparent_kind == "number" and texts.matching(_WHOLE).all():
        values = np.array([int(text.replace("\u2212", "-")) for text in texts.distinct])
    elif cells.apparent_kind == "boolean" and not texts.missing.any():
        values = np.array([text.strip().lower() in TRUE_WORDS for text in texts.distinct])
    else:
        return None
    as_the_model_spells = {text: str(int(value)) for text, value in zip(texts.distinct, values, strict=True)}
    return pd.Series(values[texts.codes]) if known.items() <= as_the_model_spells.items() else None


def _respelled(cells: Cells, known: Spellings) -> pd.Series:
    texts = cells.spelled_out
    spellings = np.array([known.get(text) for text in texts.distinct], dtype=object)[texts.codes]
    values = np.where(pd.isna(spellings), cells.convert(PANDAS_TEXT).to_numpy(object), spellings)
    return pd.Series(values, dtype=object, copy=False)

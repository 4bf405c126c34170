"""Spelling a column's values as the categories that a model was trained on."""

import re
import unicodedata
import warnings
from typing import Any

import numpy as np
import pandas as pd

from esvbench.files.tables.texts import Texts


def match_texts(texts: Texts, categories: tuple[Any, ...], certain_encoding: bool) -> pd.Series:
    """Each cell as the category that it matches. A word such as NA is a missing value unless it is a category."""
    known = [category for category in categories if not pd.isna(category)]
    missing_value: Any = None if any(category is None for category in categories) else np.nan
    matched = np.array([text.strip() for text in texts.distinct], dtype=object)
    matched[texts.missing] = missing_value
    for spell in (_as_number, _folded, str.strip, str):  # The closer match comes last, and wins.
        spellings = pd.Series(known, [spell(str(category)) for category in known], dtype=object)
        lookup = spellings[~spellings.index.duplicated(keep=False)].to_dict()
        matched[:] = [lookup.get(spell(text), old) for text, old in zip(texts.distinct, matched, strict=True)]
    trained = set(known)
    unseen = np.array([isinstance(text, str) and text not in trained for text in matched], dtype=bool)
    report_unseen(texts, unseen, certain_encoding)
    return pd.Series(matched.take(texts.codes), dtype=object, copy=False)


def report_unseen(texts: Texts, unseen: np.ndarray, certain_encoding: bool) -> None:
    """`unseen` flags the distinct texts that are no category of the model's."""
    if not certain_encoding and (garbled := unseen & texts.matching("[^[:ascii:]]")).any():
        texts.refuse(garbled, "is no category of the model; name the file's --encoding")
    if unseen.any():
        warnings.warn(texts.remark(unseen, "is no category that the model was trained on"), stacklevel=1)


def match_numbers(values: pd.Series, categories: list[Any]) -> pd.Series:
    """A file's 0.1 stands for the category that float32, or a spreadsheet's 15 digits, made of it."""
    if values.dtype.kind != "f":
        return values
    fractions = pd.Series([float(category) for category in categories if category % 1], dtype=float)
    by_rounding = fractions.set_axis(fractions.to_numpy(np.float32))
    matched = pd.Series(values.to_numpy(np.float32)).map(by_rounding[~by_rounding.index.duplicated(keep=False)])
    return values if matched.isna().all() else matched.fillna(values.astype(float))


def has_mostly(texts: set[str], categories: Any) -> bool:
    """Whether at least half of a column's distinct values are among these categories."""
    known = {_as_number(_folded(str(category))) for category in categories}
    return 2 * sum(_as_number(_folded(text)) in known for text in texts) >= len(texts)


def _as_number(text: str) -> str:
    """A code as a spreadsheet leaves it: 007 and 7.0 are both 7."""
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", text.strip())


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())

"""The names of the categories that XGBoost keeps with a model.

Before version 3.4 it counts a name's characters where it should count its bytes. "Genève" and "Zürich" are then
kept as "Genèv" and "eZüri", and the model takes only frames that have the very same categories as in training.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from esvbench.adapters.columns import NUMBER, Column, FileColumn
from esvbench.adapters.forest import Unreadable
from esvbench.adapters.xgboost.objectives import VERSION
from esvbench.errors import InputError, listing

_COUNTS_BYTES_SINCE = (3, 4)
_FIRST_PRIVATE_CHARACTER = 0xF0000  # No real name has these.


class CutNames(NamedTuple):
    """Names end to end in UTF-8, cut off after as many bytes as they have characters."""

    text: bytes
    lengths: tuple[int, ...]  # In characters.

    @classmethod
    def of(cls, names: Sequence[Any]) -> CutNames:
        lengths = tuple(len(str(name)) for name in names)
        return cls("".join(map(str, names)).encode()[: sum(lengths)], lengths)

    def completed(self, column: FileColumn) -> list[str]:
        """The whole names. The last ones have lost characters, which only the file's own values can supply."""
        text = self.text.decode(errors="ignore")
        beginnings = [text[start:stop] for start, stop in pairwise([0, *accumulate(self.lengths)])]
        names = [beginning.ljust(length, "?") for beginning, length in zip(beginnings, self.lengths, strict=True)]
        cut = [code for code, beginning in enumerate(beginnings) if beginning != names[code]]
        taken: dict[int, str] = {}
        for value in sorted(column.distinct_texts() - set(names)):
            codes = [code for code in cut if len(value) == self.lengths[code] and value.startswith(beginnings[code])]
            if codes and (len(codes) > 1 or not beginnings[codes[0]] or codes[0] in taken):
                raise self._too_little_is_left(column)
            taken |= dict.fromkeys(codes, value)
        # A name that the file does not have needs only its length, and the bytes that were kept of it.
        stray_bytes = self.text[len(text.encode()) :]
        names[cut[0]] = (beginnings[cut[0]] + _character_starting_with(stray_bytes)).ljust(self.lengths[cut[0]], "?")
        for code in cut[1:]:
            names[code] = chr(_FIRST_PRIVATE_CHARACTER + code) * self.lengths[code]
        return [taken.get(code, name) for code, name in enumerate(names)]

    @staticmethod
    def _too_little_is_left(column: FileColumn) -> InputError:
        return InputError(
            f"XGBoost before 3.4 cuts the names of categories that are not ASCII, and too little is left to tell those "
            f"of {column.name!r} apart. Train the model with XGBoost 3.4 or later, or explain it in Python."
        )


StoredCategories = dict[int, list[Any] | CutNames]


def stored_categories(booster: Any) -> StoredCategories:
    """By column. Empty if the model was trained on codes, or was saved without its categories."""
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):
        return {}
    stored = booster.get_categories(export_to_arrow=True)
    by_column = () if stored.empty() else stored.to_arrow()
    return {column: _names(array) for column, (_, array) in enumerate(by_column) if array is not None}


def coding_order(stored: list[Any] | CutNames | None, in_batch: list[Any]) -> list[Any]:
    """The categories by the codes that the trees test, for a batch whose column has those categories."""
    if isinstance(stored, list):
        return stored
    if stored is not None and stored != CutNames.of(in_batch):
        raise Unreadable("XGBoost before 3.4 cuts names that are not ASCII, and these are not the ones of its training")
    return in_batch


def column_kinds(booster: Any, columns: list[FileColumn]) -> dict[str, Column]:
    stored = stored_categories(booster)
    kinds = {column.name: NUMBER for column in columns}
    for index, names in stored.items():
        categories = names.completed(columns[index]) if isinstance(names, CutNames) else names
        kinds[columns[index].name] = Column("category", tuple(categories), as_categorical=True)
    # A model with no feature names was trained on an array, which holds the codes themselves.
    feature_types = booster.feature_types if booster.feature_names and booster.feature_types else ()
    unknown = [
        column.name
        for index, (column, feature_type) in enumerate(zip(columns, feature_types, strict=False))
        if feature_type == "c" and index not in stored and not column.is_plain_number
    ]
    if unknown:
        raise InputError(
            f"This XGBoost model does not keep the categories of {listing(unknown)}, as happens before version 3.1 "
            "and with `save_best`, so a file's values cannot be matched to them. Explain it in Python, with the "
            "dtypes of its training data; or, if the file holds the categories' codes, pass --number for each."
        )
    return kinds


def _character_starting_with(stray_bytes: bytes) -> str:
    """The first bytes of a character may be all that was kept of it."""
    endings = (bytes([byte]) * count for count in range(4) for byte in (0x80, 0xA0))
    return next(filter(None, ((stray_bytes + ending).decode(errors="ignore") for ending in endings)), "")


def _names(array: Any) -> list[Any] | CutNames:
    if VERSION < _COUNTS_BYTES_SINCE and array.type == "string":
        pieces = array.view("binary").to_pylist()
        if not all(piece.isascii() for piece in pieces):
            return CutNames(b"".join(pieces), tuple(map(len, pieces)))
    return array.to_pylist()

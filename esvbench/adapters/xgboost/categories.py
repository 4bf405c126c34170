"""The names of the categories that XGBoost keeps with a model.

Before version 3.4 it counts a name's characters where it should count its bytes. "Genève" and "Zürich" are then
kept as "Genèv" and "eZüri", and the model takes only frames that have the very same categories as in training.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from esvbench.adapters.forest import Unreadable
from esvbench.adapters.xgboost.objectives import VERSION

_COUNTS_BYTES_SINCE = (3, 4)


class CutNames(NamedTuple):
    """Names end to end in UTF-8, cut off after as many bytes as they have characters."""

    text: bytes
    lengths: tuple[int, ...]  # In characters.

    @classmethod
    def of(cls, names: Sequence[Any]) -> "CutNames":
        lengths = tuple(len(str(name)) for name in names)
        return cls("".join(map(str, names)).encode()[: sum(lengths)], lengths)

    def beginnings(self) -> list[str]:
        """What is left of each name. Only the last ones have lost characters."""
        text = self.text.decode(errors="ignore")
        return [text[start:stop] for start, stop in pairwise([0, *accumulate(self.lengths)])]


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


def _names(array: Any) -> list[Any] | CutNames:
    if VERSION < _COUNTS_BYTES_SINCE and array.type == "string":
        pieces = array.view("binary").to_pylist()
        if not all(piece.isascii() for piece in pieces):
            return CutNames(b"".join(pieces), tuple(map(len, pieces)))
    return array.to_pylist()

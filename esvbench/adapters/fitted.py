"""Noticing cheaply that a model was fitted again. Fitting gives it new arrays, trees or boosters."""

from itertools import compress
from operator import is_not
from typing import Any

import numpy as np

_DEEPEST_LEVEL = 8
_MOST_SEARCHED_ITEMS = 32  # A longer list is a forest's trees. Fitting replaces the list or makes it longer.
MOST_COPIED_BYTES = 1 << 18  # A larger array is most often training data, and copying it would slow every call.
_PLAIN_TYPES = (int, float, str, bytes)
_WITHOUT_CONTENTS = {*_PLAIN_TYPES, bool, type(None)}


def held_objects(holder: Any, levels: int = _DEEPEST_LEVEL) -> list[Any]:
    """A model's attributes, and those of the estimators inside it. Keeping them keeps their identities apart."""
    held: list[Any]
    if isinstance(holder, list | tuple):
        inner = list(holder) if len(holder) <= _MOST_SEARCHED_ITEMS else []
        held = [len(holder), *inner]
    else:
        inner = list(getattr(holder, "__dict__", {}).values())
        held = inner.copy()
    for item in [item for item in inner if type(item) not in _WITHOUT_CONTENTS]:
        if isinstance(item, np.ndarray) and item.nbytes <= MOST_COPIED_BYTES:
            held.append(item.tobytes())  # Coefficients can be changed in place.
        elif levels and (isinstance(item, list | tuple) or hasattr(type(item), "fit")):
            held += held_objects(item, levels - 1)
    return held


def is_same_state(before: list[Any], now: list[Any]) -> bool:
    if len(before) != len(now):
        return False
    replaced = compress(zip(before, now, strict=True), map(is_not, before, now, strict=True))
    return all(type(old) in _PLAIN_TYPES and type(new) is type(old) and old == new for old, new in replaced)

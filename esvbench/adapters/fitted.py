"""Noticing cheaply that a model was fitted again. Fitting gives it new arrays, trees or boosters."""

from typing import Any

import numpy as np

_DEEPEST_LEVEL = 8
_MOST_SEARCHED_ITEMS = 32  # A longer list is a forest's trees. Fitting replaces the list or makes it longer.
_MOST_COPIED_BYTES = 1 << 18  # A larger array is most often training data, and copying it would slow every call.
_PLAIN_TYPES = (int, float, str, bytes)


def held_objects(holder: Any, levels: int = _DEEPEST_LEVEL) -> list[Any]:
    """A model's attributes, and those of the estimators inside it. Keeping them keeps their identities apart."""
    held: list[Any]
    if isinstance(holder, list | tuple):
        held, inner = [len(holder)], holder if len(holder) <= _MOST_SEARCHED_ITEMS else ()
    else:
        held, inner = [], list(getattr(holder, "__dict__", {}).values())
    for item in inner:
        held.append(item)
        if isinstance(item, np.ndarray) and item.nbytes <= _MOST_COPIED_BYTES:
            held.append(item.tobytes())  # Coefficients can be changed in place.
        if levels and (isinstance(item, list | tuple) or hasattr(type(item), "fit")):
            held += held_objects(item, levels - 1)
    return held


def is_same_state(before: list[Any], now: list[Any]) -> bool:
    return len(before) == len(now) and all(map(_is_same, before, now))


def _is_same(before: Any, now: Any) -> bool:
    return before is now or (type(before) in _PLAIN_TYPES and type(now) is type(before) and before == now)

"""Whether the user has reloaded a module since a worker imported it."""

import sys
import uuid
from typing import Any, NamedTuple


class _Stamped(NamedTuple):
    value: Any
    stamp: str


_specs: dict[str, _Stamped] = {}  # In the parent: each module's last spec. A reload gives it a new one.
_first_stamps: dict[str, str] = {}  # In a worker: the stamp at which it met each module.


def reload_stamp(name: str) -> str:
    """A text that is empty until the module is reloaded, and then new with each reload."""
    spec = sys.modules[name].__spec__
    if _specs.setdefault(name, _Stamped(spec, "")).value is not spec:
        _specs[name] = _Stamped(spec, uuid.uuid4().hex)
    return _specs[name].stamp


def is_reloaded(name: str, stamp: str) -> bool:
    return _first_stamps.setdefault(name, stamp) != stamp

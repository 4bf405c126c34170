"""Whether the user has reloaded a module since a worker imported it."""

import sys
import uuid
from importlib import import_module
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any, NamedTuple


class _Stamped(NamedTuple):
    value: Any
    stamp: str


_specs: dict[str, _Stamped] = {}  # In the parent: each module's last spec. A reload gives it a new one.
_first_stamps: dict[str, str] = {}  # In a worker: the stamp at which it met each module.
_reruns: dict[str, _Stamped] = {}  # In a worker: modules that it has run again.


def reload_stamp(name: str) -> str:
    """A text that is empty until the module is reloaded, and then new with each reload."""
    spec = sys.modules[name].__spec__
    if _specs.setdefault(name, _Stamped(spec, "")).value is not spec:
        _specs[name] = _Stamped(spec, uuid.uuid4().hex)
    return _specs[name].stamp


def is_reloaded(name: str, stamp: str) -> bool:
    return _first_stamps.setdefault(name, stamp) != stamp


def current_import(name: str, stamp: str) -> ModuleType:
    """The worker's import. After a reload the file is run into a new module, since other jobs may use the old one."""
    module = import_module(name)
    if not is_reloaded(name, stamp) or module.__spec__ is None or module.__spec__.loader is None:
        return module
    if name not in _reruns or _reruns[name].stamp != stamp:
        rerun = module_from_spec(module.__spec__)
        module.__spec__.loader.exec_module(rerun)
        _reruns[name] = _Stamped(rerun, stamp)
    return _reruns[name].value

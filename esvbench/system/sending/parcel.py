"""A pickled context, with the means to see whether a worker's imports are those of the process that sent it.

Pickle only names the functions and classes of a module, and a worker imports its own. That is the fastest way,
and keeps whatever they have cached or compiled. But a worker's import misses a reload, an edit or a global that was
set. So a parcel holds a hash of all that those names reach, and a worker that finds another asks for copies.
"""

import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from types import FunctionType
from typing import Any, NamedTuple

import cloudpickle

from esvbench.system.captured.code import Global, GlobalName, globals_assigned, is_user_module, module_of
from esvbench.system.captured.fingerprint import Fingerprint, fingerprint, reach
from esvbench.system.sending.copies import ModuleCopies
from esvbench.system.sending.imports import is_reloaded, reload_stamp
from esvbench.system.sending.pickling import CACHED_FUNCTION, is_found_by_name, is_sendable, pickled_by_value


class ModulesDiffer(Exception):
    """The worker needs copies of the user's modules."""


class Parcel(NamedTuple):
    context: bytes
    references: list[GlobalName]  # What the context names in the user's modules. An empty name is a whole module.
    left_to_worker: set[GlobalName]  # Connections, sessions and random generators.
    reload_stamps: dict[str, str]
    hashes: Fingerprint
    environment: dict[str, str] | None  # Only for our own local workers.
    copies: bytes | None = None


class Unpacked(NamedTuple):
    context: Any
    copies: ModuleCopies | None


class _Survey(NamedTuple):
    sent: dict[GlobalName, Any]
    left_to_worker: set[GlobalName]
    reload_stamps: dict[str, str]


def pack(context: Any, environment: dict[str, str] | None = None) -> Parcel:
    stream = io.BytesIO()
    pickler = _ReferenceNoter(stream)
    pickler.dump(context)
    references = sorted(pickler.references)
    found = _survey(references)
    hashes = fingerprint(_roots(references), found.left_to_worker)
    return Parcel(stream.getvalue(), references, found.left_to_worker, found.reload_stamps, hashes, environment)


def with_copies(parcel: Parcel) -> Parcel:
    found = _survey(parcel.references)  # Again, since a call may have loaded something.
    copies = pickled_by_value(found.sent)
    return parcel._replace(left_to_worker=found.left_to_worker, reload_stamps=found.reload_stamps, copies=copies)


def unpack(parcel: Parcel) -> Unpacked:
    if parcel.environment is not None:
        for name in os.environ.keys() - parcel.environment.keys():
            del os.environ[name]
        os.environ.update(parcel.environment)
    if parcel.copies is not None:
        copies = ModuleCopies(parcel.copies, list(parcel.reload_stamps), parcel.left_to_worker)
        return Unpacked(copies.loads(parcel.context), copies)
    if not _has_same_modules(parcel):
        raise ModulesDiffer
    return Unpacked(cloudpickle.loads(parcel.context), None)


def _has_same_modules(parcel: Parcel) -> bool:
    with suppress(Exception):  # This worker lacks the file, or imported it before the function was written.
        for name in parcel.reload_stamps:
            import_module(name)
        reloaded = {name for name, stamp in parcel.reload_stamps.items() if is_reloaded(name, stamp)}
        if reloaded & {variable.module for variable in parcel.left_to_worker}:
            return False  # No hash covers those variables.
        return fingerprint(_roots(parcel.references), parcel.left_to_worker) == parcel.hashes
    return False


def _survey(references: list[GlobalName]) -> _Survey:
    """Which of the globals that the references reach can be sent, and which a worker must make for itself."""
    used = [Global(vars(sys.modules[module]), name) for module, name in references if name]
    assigned_together = []
    for reached in reach(_roots(references)):
        used += reached.contents.variables
        if type(reached.value) is FunctionType:
            assigned_together.append({variable.full_name for variable in globals_assigned(reached.value)})
    values = {variable.full_name: variable.value for variable in used if is_user_module(module_of(variable.namespace))}
    unsendable = {name for name, value in values.items() if not is_sendable(value)}
    # A flag that says "the session is open" must stay with that session.
    left_to_worker = unsendable.union(*(names for names in assigned_together if names & unsendable))
    sent = {name: value for name, value in values.items() if name not in left_to_worker}
    modules = sorted({name.module for name in (*references, *values)})
    return _Survey(sent, left_to_worker, {module: reload_stamp(module) for module in modules})


def _roots(references: list[GlobalName]) -> dict[str, Any]:
    return {
        f"{module}:{name}": getattr(sys.modules[module], name) if name else sys.modules[module]
        for module, name in references
    }


class _ReferenceNoter(cloudpickle.Pickler):
    """Notes what it pickles by name from the user's modules."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.references: set[GlobalName] = set()

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if is_user_module(value):
            self.references.add(GlobalName(value.__name__, ""))
            return import_module, (value.__name__,)
        reduced = super().reducer_override(value)
        is_named = kind is FunctionType or kind is CACHED_FUNCTION or issubclass(kind, type)
        if is_named and reduced is NotImplemented and is_found_by_name(value):
            self.references.add(GlobalName(value.__module__, value.__qualname__.partition(".")[0]))
        return reduced

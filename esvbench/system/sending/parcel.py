"""A pickled context, with the means to see whether a worker's imports are those of the process that sent it.

Pickle only names the functions and classes of a module, and a worker imports its own. That is the fastest way,
and keeps whatever they have cached or compiled. But a worker's import misses a reload, an edit or a global that was
set. So a parcel holds a hash of all that those names reach, and a worker that finds another asks for copies.
"""

import io
import sys
from contextlib import suppress
from importlib import import_module
from types import FunctionType
from typing import Any, NamedTuple

import cloudpickle

from esvbench.system.captured.code import Global, GlobalName, is_user_module
from esvbench.system.captured.fingerprint import Fingerprint, fingerprint
from esvbench.system.sending.copies import ModuleCopies
from esvbench.system.sending.imports import is_reloaded, reload_stamp
from esvbench.system.sending.pickling import CACHED_FUNCTION, is_found_by_name
from esvbench.system.sending.survey import Survey, survey


class ModulesDiffer(Exception):
    """The worker needs copies of the user's modules."""


class Parcel(NamedTuple):
    context: bytes
    references: list[GlobalName]  # What the context names in the user's modules. An empty name is a whole module.
    left_to_worker: set[GlobalName]
    reload_stamps: dict[str, str]
    hashes: Fingerprint
    copies: bytes | None = None


class Unpacked(NamedTuple):
    context: Any
    copies: ModuleCopies | None


def pack(context: Any) -> Parcel:
    stream = io.BytesIO()
    pickler = _ReferenceNoter(stream)
    pickler.dump(context)
    references = sorted(pickler.references)
    found = _survey(references)
    hashes = fingerprint(_roots(references), found.left_to_worker)
    return Parcel(stream.getvalue(), references, found.left_to_worker, _stamps(found), hashes)


def with_copies(parcel: Parcel) -> Parcel:
    found = _survey(parcel.references)  # Again, since a call may have loaded something.
    return parcel._replace(left_to_worker=found.left_to_worker, reload_stamps=_stamps(found), copies=found.pickled())


def unpack(parcel: Parcel) -> Unpacked:
    if parcel.copies is not None:
        copies = ModuleCopies(parcel.copies, parcel.reload_stamps, parcel.left_to_worker)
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


def _survey(references: list[GlobalName]) -> Survey:
    variables = [Global(vars(sys.modules[module]), name) for module, name in references if name]
    return survey(_roots(references), variables, {reference.module for reference in references})


def _stamps(found: Survey) -> dict[str, str]:
    return {name: reload_stamp(name) for name in sorted(found.modules)}


def _roots(references: list[GlobalName]) -> dict[str, Any]:
    return {
        f"{module}:{name}": getattr(sys.modules[module], name) if name else sys.modules[module]
        for module, name in references
    }


class _ReferenceNoter(cloudpickle.Pickler):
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

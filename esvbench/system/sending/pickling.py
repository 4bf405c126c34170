"""Pickling the functions and classes of the user's modules by value.

cloudpickle does that only for modules in its registry, which all threads share, and fails if one holds a connection.
"""

import io
import sys
import threading
from functools import lru_cache
from importlib import import_module
from operator import attrgetter
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

# cloudpickle has no public way to pickle one class by value. A test of workers fails if this name goes.
from cloudpickle.cloudpickle import _dynamic_class_reduce

from esvbench.system.captured.code import GlobalName, closure_of, globals_used, is_user_module, module_of
from esvbench.system.captured.contents import PER_PROCESS_TYPES, Reduced

CACHED_FUNCTION: Any = type(lru_cache(len))
_LOCK_MAKERS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_FUNCTION_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")
_UNSENT_CLASS_MEMBERS = {"__dict__", "__weakref__", "_abc_impl"}


def is_found_by_name(value: Any) -> bool:
    """Whether a function or class is what its name gives in a module of the user's."""
    module = sys.modules.get(getattr(value, "__module__", ""))
    try:
        return is_user_module(module) and attrgetter(value.__qualname__)(module) is value
    except AttributeError:
        return False


def is_sendable(value: Any) -> bool:
    if issubclass(type(value), PER_PROCESS_TYPES):
        return False
    try:
        _LockPickler(io.BytesIO(), buffer_callback=lambda array: None).dump(value)  # Arrays are not copied.
    except Exception:
        return False
    return True


class _LockPickler(cloudpickle.Pickler):
    """A worker gets new locks. The user's modules and cached functions count as sendable."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) in _LOCK_MAKERS:
            return _LOCK_MAKERS[type(value)], ()
        if is_user_module(value):
            return import_module, (value.__name__,)  # `ModuleCopies` gives its copy in place of the import.
        if type(value) is CACHED_FUNCTION and is_user_module(sys.modules.get(value.__module__)):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def pickled_by_value(variables: dict[GlobalName, Any]) -> bytes:
    stream = io.BytesIO()
    _ByValuePickler(stream, variables).dump(variables)
    return stream.getvalue()


class _ByValuePickler(_LockPickler):
    """A function or class that holds something unsendable is pickled by name, as usual.

    Args:
        sent: The globals that go along.
    """

    def __init__(self, stream: io.BytesIO, sent: dict[GlobalName, Any]) -> None:
        super().__init__(stream)
        self._sent = sent

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is CellType:
            return _reduce_cell(value)
        if kind is FunctionType and _is_copied_function(value):
            return self._reduce_function(value)
        if issubclass(kind, type) and is_found_by_name(value) and is_sendable(_members(value)):
            return _dynamic_class_reduce(value)
        return super().reducer_override(value)

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        # Its globals come with it, since it may be called or compiled while the rest is still being loaded.
        used = [variable for variable in globals_used(function) if variable.full_name in self._sent]
        variables = [(module_of(variable.namespace), variable.name, variable.value) for variable in used]
        attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES} | vars(function)
        arguments = (function.__code__, module_of(function.__globals__), function.__closure__)
        return Reduced(_new_function, arguments, state=(attributes, variables), state_setter=_fill_function)


def _is_copied_function(function: FunctionType) -> bool:
    """Whether it can be sent, and is the user's own or what a library's decorator has made of one."""
    module = module_of(function.__globals__)
    if module is None or not (is_user_module(module) or is_found_by_name(function)):
        return False
    return is_sendable((closure_of(function), function.__defaults__, function.__kwdefaults__, vars(function)))


def _members(cls: type) -> list[Any]:
    return [member for name, member in vars(cls).items() if name not in _UNSENT_CLASS_MEMBERS]


def _reduce_cell(cell: CellType) -> tuple[Any, ...]:
    """A closure's cell is made empty and filled later, since it may hold the function that holds it."""
    try:
        return Reduced(CellType, state=[cell.cell_contents], state_setter=_fill_cell)
    except ValueError:  # It is not assigned yet.
        return Reduced(CellType)


def _fill_cell(cell: CellType, contents: list[Any]) -> None:
    (cell.cell_contents,) = contents


def _new_function(code: CodeType, module: ModuleType, closure: tuple[CellType, ...] | None) -> FunctionType:
    return FunctionType(code, vars(module), closure=closure)


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], list[tuple[ModuleType, str, Any]]]) -> None:
    attributes, variables = state
    for name, value in attributes.items():
        setattr(function, name, value)
    for module, name, value in variables:
        setattr(module, name, value)


def _cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)

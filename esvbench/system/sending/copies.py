"""A worker's copies of the user's modules, for one context. Its own imports stay as they are for other jobs."""

import builtins
import io
import pickle
import pkgutil
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from operator import attrgetter
from types import ModuleType
from typing import Any

import cloudpickle

from esvbench.system.captured.code import GlobalName


class ModuleCopies:
    """Each copy starts as the worker's own import, if it has one, and then takes the parent's globals.

    Args:
        pickled: The parent's globals, by name.
        names: The modules to copy.
        left_to_worker: The globals that the parent cannot send.
    """

    def __init__(self, pickled: bytes, names: list[str], left_to_worker: set[GlobalName]) -> None:
        self._modules = {name: ModuleType(name) for name in names}
        needed = {variable.module for variable in left_to_worker}
        for name, module in self._modules.items():
            if name in needed:
                _run_file_in(module)
            else:
                with suppress(Exception):  # The worker can do without the file.
                    vars(module).update(vars(import_module(name)))
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import_statement}
        sent = self.loads(pickled)
        for variable, value in sent.items():
            setattr(self._modules[variable.module], variable.name, value)
        self._class_names = {value: variable for variable, value in sent.items() if isinstance(value, type)}

    def loads(self, pickled: bytes) -> Any:
        return _Unpickler(pickled, self._modules).load()

    def for_parent(self, result: Any) -> _Pickled:
        """An object that unpickles as the result, with the parent's own classes in place of their copies."""
        stream = io.BytesIO()
        _ResultPickler(stream, self._class_names).dump(result)
        return _Pickled(stream.getvalue())

    def _import_statement(self, name: str, *arguments: Any, **options: Any) -> ModuleType:
        if name in self._modules and "." not in name:
            return self._modules[name]
        module = __import__(name, *arguments, **options)
        return self._modules.get(module.__name__, module)


def _run_file_in(module: ModuleType) -> None:
    """What cannot be sent is made here. It may use the parent's globals, so it must belong to the copy."""
    spec = find_spec(module.__name__)
    assert spec is not None and spec.loader is not None
    vars(module).update(vars(module_from_spec(spec)))
    spec.loader.exec_module(module)


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, modules: dict[str, ModuleType]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._modules = modules

    def find_class(self, module: str, name: str) -> Any:
        if module in self._modules:
            return attrgetter(name)(self._modules[module])
        found = super().find_class(module, name)
        return self._import_module if found is import_module else found

    def _import_module(self, name: str) -> ModuleType:
        return self._modules.setdefault(name, ModuleType(name))


class _ResultPickler(cloudpickle.Pickler):
    def __init__(self, stream: io.BytesIO, class_names: dict[type, GlobalName]) -> None:
        super().__init__(stream)
        self._class_names = class_names

    def reducer_override(self, value: Any) -> Any:
        if issubclass(type(value), type) and (variable := self._class_names.get(value)):
            return pkgutil.resolve_name, (f"{variable.module}:{variable.name}",)
        return super().reducer_override(value)


class _Pickled:
    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._pickled,)

"""Telling the user's code from libraries, and reading from its bytecode what it does and which globals it uses."""

import dis
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_GLOBAL_OPERATIONS = {"LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL"}


class GlobalName(NamedTuple):
    module: str
    name: str


class Global(NamedTuple):
    """A variable of a module, a script or a notebook."""

    namespace: dict[str, Any]
    name: str

    @property
    def value(self) -> Any:
        return self.namespace[self.name]

    @property
    def full_name(self) -> GlobalName:
        return GlobalName(self.namespace.get("__name__", ""), self.name)


def is_user_module(module: Any) -> bool:
    """Whether it can be imported, and is neither the standard library's, an installed package's nor ours."""
    if not isinstance(module, ModuleType):
        return False
    namespace = vars(module)
    if namespace.get("__name__") == "__main__" or sys.modules.get(namespace.get("__name__", "")) is not module:
        return False
    file = namespace.get("__file__")
    if file is None:  # Built in, or a package that has no __init__.py.
        return any(_is_user_path(folder, module.__name__) for folder in namespace.get("__path__", ()))
    return file.endswith(".py") and _is_user_path(file, module.__name__)


def module_of(namespace: dict[str, Any]) -> ModuleType | None:
    module = sys.modules.get(namespace.get("__name__", ""))
    return module if getattr(module, "__dict__", None) is namespace else None


def is_user_function(function: FunctionType) -> bool:
    """Whether it is from a module of the user's, a script or a notebook."""
    module = module_of(function.__globals__)
    return module is None or module.__name__ == "__main__" or is_user_module(module)


def is_user_class(cls: type) -> bool:
    return cls.__module__ == "__main__" or is_user_module(sys.modules.get(cls.__module__))


@cache
def _is_user_path(location: str, module_name: str) -> bool:
    path = Path(location).resolve()
    package = module_name.partition(".")[0]
    if package == "esvbench" or _PACKAGE_FOLDERS & set(path.parts):
        return False
    if path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve()):
        return False
    # `pip install --target` puts packages anywhere, with their records beside them.
    return not any(folder.name == package and any(folder.parent.glob("*.dist-info")) for folder in path.parents)


def steps_of(code: CodeType) -> list[Any]:
    """What the code does, without its line numbers, its file or its docstring."""
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    steps: list[Any] = [parameters, code.co_exceptiontable]
    for instruction in dis.get_instructions(code):
        argument = instruction.argval
        if instruction.opcode in dis.hasconst and instruction.arg is not None:
            argument = code.co_consts[instruction.arg]
        if instruction.opname == "STORE_NAME" and argument in ("__firstlineno__", "__module__", "__doc__"):
            steps.pop()  # The value that a class notes about itself.
        steps.append((instruction.opname, steps_of(argument) if isinstance(argument, CodeType) else argument))
    return steps


def globals_used(function: FunctionType) -> list[Global]:
    """The globals of its own module that it uses, and those that it takes from the user's other modules."""
    namespace = function.__globals__
    names = _global_names(function.__code__)
    if {"globals", "eval"} & set(names) and is_user_module(module_of(namespace)):
        used = all_globals(namespace)
    else:
        used = [Global(namespace, name) for name in names if name in namespace]
    values = [*(variable.value for variable in used), *closure_of(function).values(), *_imported_modules(function)]
    modules: list[Any] = list(filter(is_user_module, values))
    attributes = {name for code in _nested_code(function.__code__) for name in code.co_names}
    for module in modules:  # The list grows by the submodules that are named.
        named = [Global(vars(module), name) for name in sorted(attributes & vars(module).keys())]
        taken = named if named and not {"getattr", "vars"} & set(names) else all_globals(vars(module))
        used += taken
        submodules = [variable.value for variable in taken if is_user_module(variable.value)]
        modules += [submodule for submodule in submodules if submodule not in modules]
    return used


def globals_assigned(function: FunctionType) -> list[Global]:
    names = [step.argval for step in _instructions(function.__code__) if step.opname == "STORE_GLOBAL"]
    return [Global(function.__globals__, name) for name in names]


def all_globals(namespace: dict[str, Any]) -> list[Global]:
    return [Global(namespace, name) for name in sorted(namespace) if not name.startswith("__")]


def closure_of(function: FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not assigned yet.
            variables[name] = cell.cell_contents
    return variables


def _global_names(code: CodeType) -> list[str]:
    names = {step.argval for step in _instructions(code) if step.opname in _GLOBAL_OPERATIONS}
    return sorted(name for name in names if not name.startswith("__"))


def _imported_modules(function: FunctionType) -> Iterator[ModuleType | None]:
    """The modules that `import` statements in its body name."""
    steps = list(_instructions(function.__code__))
    for level, statement in zip(steps, steps[2:], strict=False):  # The level and the names are loaded first.
        if statement.opname == "IMPORT_NAME":
            with suppress(ImportError):
                name = resolve_name("." * level.argval + statement.argval, function.__globals__.get("__package__"))
                yield sys.modules.get(name)
                yield sys.modules.get(name.partition(".")[0])


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for nested in _nested_code(code):
        yield from (step for step in dis.get_instructions(nested) if step.opname != "EXTENDED_ARG")


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)

"""What one object holds, described in the same way in every process."""

import copyreg
import io
import logging
import os
import random
import re
import sys
import threading
from collections.abc import Collection, Iterator, MappingView
from concurrent.futures import Executor
from functools import partial
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from esvbench.system.captured.code import (
    Global,
    all_globals,
    closure_of,
    globals_used,
    is_user_class,
    is_user_function,
    is_user_module,
    steps_of,
)

# Their state belongs to one process, and does not say what a function computes.
PER_PROCESS_TYPES = (
    np.random.Generator,
    np.random.RandomState,
    np.random.BitGenerator,
    random.Random,
    np.memmap,
    io.IOBase,
    Iterator,
    Executor,
    threading.Thread,
    logging.Logger,
    type(os.environ),
)
PLAIN_TYPES = frozenset({type(None), bool, int, float, complex, str, bytes})
MOST_NAMED_ITEMS = 64  # The items of a larger container are not told apart.

# scikit-learn's timings, addresses and unused seeds, which differ between two fits of the same model. It has no
# public list of them, so a test fits these models twice.
_INCIDENTAL_ATTRIBUTES = {"refit_time_", "cv_results_", "_stop_words_id", "_random_seed", "_bin_mapper"}
_CODE = f"<code in Python {sys.version_info.major}.{sys.version_info.minor}>"  # Each version has its own bytecode.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Contents(NamedTuple):
    """
    Attributes:
        summary: All that is not in the parts: plain values, or an array.
        parts: The objects that it holds, each by the suffix that leads to it, such as ".weights" or "[0]".
        is_bulk: Whether the parts are too many to name.
        variables: The globals that it uses.
    """

    summary: Any
    parts: dict[str, Any] = {}  # noqa: RUF012
    is_bulk: bool = False
    variables: Collection[Global] = ()


def contents_of(value: Any) -> Contents:
    kind = type(value)
    if kind in PLAIN_TYPES:
        return Contents(value)
    if issubclass(kind, PER_PROCESS_TYPES):
        return Contents(kind.__name__)
    if kind is list or kind is tuple:
        return _of_sequence(value)
    if issubclass(kind, MappingView | memoryview):
        return _of_sequence(list(value))
    if kind is dict or kind is MappingProxyType:
        return _of_dict(dict(value))
    if issubclass(kind, set | frozenset):
        return Contents(spelled(frozenset(value)))
    if issubclass(kind, np.generic | np.dtype):
        return Contents(repr(value))
    if issubclass(kind, np.ndarray) and not np.ma.isMaskedArray(value):
        return _of_array(np.asarray(value))
    if kind is FunctionType:
        return _of_function(value)
    if kind is MethodType:
        return Contents("method", {".__func__": value.__func__, ".__self__": value.__self__})
    if kind is partial:
        return Contents("partial", {".func": value.func, ".args": value.args, ".keywords": value.keywords})
    if kind is property:
        return Contents("property", {".fget": value.fget})
    if kind is staticmethod or kind is classmethod:
        return Contents(kind.__name__, {".__func__": value.__func__})
    if issubclass(kind, ModuleType) and is_user_module(value):
        return Contents("module", variables=all_globals(vars(value)))
    if issubclass(kind, type) and is_user_class(value):
        return _of_class(value)
    if issubclass(kind, ModuleType | type):  # A library's counts only by its name.
        return Contents(value.__name__)
    try:
        return _of_library_object(value) or _of_object(value)
    except Exception:  # It cannot be pickled, like a lock or a connection.
        return Contents(kind.__name__)


def spelled(value: Any) -> str:
    """Like `repr`, without the addresses and the order of sets, which differ between processes."""
    if type(value) in PLAIN_TYPES:
        return repr(value)
    if isinstance(value, frozenset):
        return f"{{{', '.join(sorted(map(spelled, value)))}}}"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(spelled, value))})"
    return _ADDRESS.sub("", repr(value))


def _of_sequence(items: list[Any] | tuple[Any, ...]) -> Contents:
    is_bulk = len(items) > MOST_NAMED_ITEMS
    if is_bulk and PLAIN_TYPES.issuperset(map(type, items)):
        return Contents(repr(items))
    # With the length in their names, the items of a list that grows are never compared.
    parts = {f"[{index} of {len(items)}]": item for index, item in enumerate(items)}
    return Contents((type(items).__name__, len(items)), parts, is_bulk)


def _of_dict(items: dict[Any, Any]) -> Contents:
    keys = list(map(spelled, items))
    if len(items) > MOST_NAMED_ITEMS or len(set(keys)) < len(keys):
        return Contents(keys, {".values()": list(items.values())}, is_bulk=True)
    return Contents(keys, {f"[{key}]": item for key, item in zip(keys, items.values(), strict=True)})


def _of_array(array: np.ndarray) -> Contents:
    if array.dtype.names:  # Field by field, since the bytes between them may hold anything.
        return Contents(array.dtype.names, {f"[{name!r}]": array[name] for name in array.dtype.names})
    if array.dtype.hasobject:
        return Contents(array.shape, {".flat": array.ravel().tolist()}, is_bulk=True)
    return Contents(array)


def _of_function(function: FunctionType) -> Contents:
    closure = closure_of(function)
    parts = _attributes(closure | vars(function))
    if not is_user_function(function):  # A library's decorator may hold a function of the user's.
        return Contents(function.__code__.co_qualname, parts)
    parts |= {
        f".{_CODE}": spelled(steps_of(function.__code__)),
        ".__defaults__": function.__defaults__,
        ".__kwdefaults__": function.__kwdefaults__,
    }
    # `globals_used` has picked what the function takes from a module.
    parts = {suffix: part for suffix, part in parts.items() if not is_user_module(part)}
    return Contents("function", parts, variables=globals_used(function))


def _of_class(cls: type) -> Contents:
    members = {name: member for name, member in vars(cls).items() if not _is_class_metadata(name, member)}
    return Contents(cls.__name__, {".__bases__": cls.__bases__} | _attributes(members))


def _is_class_metadata(name: str, member: Any) -> bool:
    return name.startswith("__annotate") or (name.startswith("__") and not isinstance(member, FunctionType))


def _of_library_object(value: Any) -> Contents | None:
    """The contents of an object whose pickle differs from one process to the next, or None for any other."""
    if _is_instance(value, "pandas", "DataFrame"):
        columns = [column for _, column in value.items()]
        return Contents("DataFrame", {".index": value.index, ".columns": columns})
    if _is_instance(value, "pandas", "Series"):
        return Contents(spelled(value.name), {".index": value.index, ".values": value.array})
    if _is_instance(value, "pandas", "RangeIndex"):
        return Contents((value.start, value.stop, value.step))
    if _is_instance(value, "pandas.arrays", "ArrowExtensionArray"):
        return Contents(str(value.dtype), {"": value.to_numpy()})
    if _is_instance(value, "torch", "Tensor"):
        return Contents("Tensor", {"": value.numpy(force=True)})
    if _is_instance(value, "catboost", "CatBoost"):
        leaves = value.get_leaf_values() if value.is_fitted() else None
        return Contents("CatBoost", {".params": sorted(value.get_params().items()), ".leaves": leaves})
    attributes = getattr(value, "__dict__", {})
    if "__wrapped__" in attributes and not is_user_class(type(value)):  # Such as lru_cache's or Numba's functions.
        return Contents(type(value).__name__, {".__wrapped__": attributes["__wrapped__"]})
    return None


def _is_instance(value: Any, module: str, class_name: str) -> bool:
    """`isinstance`, without importing the library."""
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


class Reduced(NamedTuple):
    """What `__reduce_ex__` returns."""

    constructor: Any
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: Any = None
    pairs: Any = None
    state_setter: Any = None


def _of_object(value: Any) -> Contents:
    """What pickle would save of it. An object of the user's also counts with what it hides from pickle."""
    kind = type(value)
    is_users = is_user_class(kind)
    try:
        recipe = copyreg.dispatch_table[kind](value) if kind in copyreg.dispatch_table else value.__reduce_ex__(4)
    except Exception:
        if not is_users:
            raise
        recipe = (kind,)
    if isinstance(recipe, str):  # The name of a built-in function, or of a constant.
        return Contents(recipe)
    reduced = Reduced(*recipe)
    has_attributes = isinstance(reduced.state, dict) and all(isinstance(name, str) for name in reduced.state)
    attributes = (reduced.state if has_attributes else {}) | (getattr(value, "__dict__", {}) if is_users else {})
    parts = {
        ".__class__": kind,
        ".<arguments>": reduced.arguments,
        ".<state>": None if has_attributes else reduced.state,
        ".<items>": list(reduced.items or ()),
        ".<pairs>": dict(reduced.pairs or ()),
    }
    # A library adds attributes to its objects as they are used, and in new versions.
    return Contents(sorted(attributes) if is_users else "object", parts | _attributes(attributes))


def _attributes(values: dict[str, Any]) -> dict[str, Any]:
    return {f".{name}": values[name] for name in sorted(values.keys() - _INCIDENTAL_ATTRIBUTES)}

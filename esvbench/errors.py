"""Errors that a user can cause, and the checks that raise them."""

import importlib
import math
import numbers
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


class EsvbenchError(Exception):
    """The base class of every error that you can cause."""


class InputError(EsvbenchError, ValueError):
    """An argument, table or file cannot be used."""


class OptionError(InputError, TypeError):
    """A function was given an option that it does not have."""


class RowIndexError(InputError, IndexError):
    """There is no row at that position. As an IndexError, it also ends a loop over the rows."""


class ModelError(EsvbenchError):
    """The model failed, or gave an answer that cannot be explained."""


class TooLargeError(EsvbenchError):
    """The work cannot fit in memory."""


class WorkerError(EsvbenchError):
    """A worker died or could not be reached."""


def whole_number(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}.")
    return int(value)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote items for a message, cutting a long list short."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def describe(error: BaseException) -> str:
    """Another library's error on one line."""
    text = " ".join(str(error).partition("Stack trace:")[0].split())[:300].rstrip(".")
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


@contextmanager
def naming_model_errors() -> Iterator[None]:
    """Turn whatever a library raises, when the attributes of a model that is not fitted are read, into a ModelError."""
    try:
        yield
    except EsvbenchError:
        raise
    except Exception as error:
        raise ModelError(f"The model cannot be read; is it fitted? ({describe(error)})") from error


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EsvbenchError(
            f'This needs {module}: run `pip install ".[{extra}]"` in the esvbench source folder, '
            f"or `pip install {module.partition('.')[0]}`."
        ) from error

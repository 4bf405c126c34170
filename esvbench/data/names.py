"""Checking the names that a user gives to features or players."""

from collections.abc import Hashable, Iterable
from typing import Any

from esvbench.errors import InputError


def as_names(option: str, given: Any) -> list[Any] | None:
    if given is None:
        return None
    names = list(given) if isinstance(given, Iterable) else None
    if names is None or not all(isinstance(name, Hashable) for name in names):
        raise InputError(f"{option} must be a list of names, not {given!r:.60}.")
    return names

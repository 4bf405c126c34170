"""Hashing all the code and data that an object reaches."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from esvbench.system.captured.code import GlobalName, is_user_module
from esvbench.system.captured.contents import PLAIN_TYPES, Contents, contents_of

_DEEPEST_NAMED_PART = 12

Fingerprint = dict[str, str]  # A hash for each path, such as "model.coef_".


class Reached(NamedTuple):
    path: str
    value: Any
    contents: Contents


class _Waiting(NamedTuple):
    path: str
    value: Any
    levels_left: int = _DEEPEST_NAMED_PART  # Parts below these share their owner's path.


def reach(roots: dict[str, Any], skipped: Collection[GlobalName] = ()) -> Iterator[Reached]:
    """Every object that the roots reach, each under its shortest path. A global starts a path of its own."""
    waiting = deque(_Waiting(path, value) for path, value in roots.items())
    met: dict[int, Reached] = {}  # It keeps the objects alive, so that no id comes twice.
    met_globals: set[tuple[int, str]] = set()
    while waiting:
        path, value, levels_left = waiting.popleft()
        if id(value) in met:
            first = met[id(value)]
            yield Reached(path, value, Contents(f"as {first.path}") if first.contents.parts else first.contents)
            continue
        reached = Reached(path, value, contents_of(value))
        yield reached
        if type(value) not in PLAIN_TYPES and type(value) is not tuple:  # Python shares these as it pleases.
            met[id(value)] = reached
        if reached.contents.is_bulk or not levels_left:
            waiting.extend(_Waiting(path, part, 0) for part in reached.contents.parts.values())
        else:
            parts = reached.contents.parts.items()
            waiting.extend(_Waiting(path + suffix, part, levels_left - 1) for suffix, part in parts)
        for variable in reached.contents.variables:
            key = (id(variable.namespace), variable.name)
            # What is taken from a module is among the variables, and the rest of that module does not count.
            if key not in met_globals and variable.full_name not in skipped and not is_user_module(variable.value):
                met_globals.add(key)
                waiting.append(_Waiting(variable.name, variable.value))


def fingerprint(roots: dict[str, Any], skipped: Collection[GlobalName] = ()) -> Fingerprint:
    """Hashes that are the same in every process, wherever the code stands. A library's code counts only by name."""
    import joblib

    digests: defaultdict[str, Any] = defaultdict(hashlib.sha256)
    for reached in reach(roots, skipped):
        summary = reached.contents.summary
        text = joblib.hash(summary, "sha1") if isinstance(summary, np.ndarray) else ascii(summary)
        digests[reached.path].update(f"{text}\n".encode())
    return {path: digest.hexdigest()[:32] for path, digest in digests.items()}


class Identity:
    """What tells one function from another, though calls may change their state. Make it before the first call.

    Attributes:
        hashes: The fingerprint of the function's code and of the data that it captures.
    """

    def __init__(self, name: str, function: Any) -> None:
        self._roots = {name: function}
        self.hashes = fingerprint(self._roots)

    def differences(self, other: Fingerprint) -> list[str]:
        """The paths whose hashes differ. One that only one side has is covered by its owner's hash, or was dropped."""
        return [path for path, digest in self.hashes.items() if other.get(path, digest) != digest]

    def drop_changed(self) -> list[str]:
        """Drop what the calls so far have changed, such as a counter or a memo, and give its paths."""
        now = fingerprint(self._roots)
        changed = [path for path in self.hashes | now if self.hashes.get(path) != now.get(path)]
        self.hashes = {path: digest for path, digest in self.hashes.items() if now.get(path) == digest}
        return changed

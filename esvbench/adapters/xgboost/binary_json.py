"""The part of Universal Binary JSON that XGBoost writes.

Its arrays of numbers are used where they lie. Parsing a model's text takes longer than explaining 2,000 rows.
"""

import re
import struct
from typing import Any

import numpy as np

_NUMBERS = {"i": ">b", "U": ">B", "I": ">h", "l": ">i", "L": ">q", "d": ">f", "D": ">d"}
_STRUCTS = {ord(marker): struct.Struct(form) for marker, form in _NUMBERS.items()}
_DTYPES = {ord(marker): np.dtype(form) for marker, form in _NUMBERS.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_TEXT, _LIST, _OBJECT, _OBJECT_END, _OF_ONE_TYPE, _COUNTED = b"S[{}$#"
_NAMED_ARRAY = re.compile(rb"L\0{7}.([a-z_]+)\[\$(.)#L(.{8})", re.DOTALL)


def decode(data: bytes) -> Any:
    return _value(data, 0)[0]


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """The value whose marker stands there, and where it ends."""
    marker, at = data[at], at + 1
    if marker in _STRUCTS:
        return _STRUCTS[marker].unpack_from(data, at)[0], at + _STRUCTS[marker].size
    if marker == _LIST:
        return _list(data, at)
    if marker == _TEXT:
        return _text(data, at)
    if marker != _OBJECT:
        return _CONSTANTS[marker], at
    fields = {}
    while data[at] != _OBJECT_END:
        # A tree is some twenty short names and arrays. Taking each of those in one step halves the time.
        if named := _NAMED_ARRAY.match(data, at):
            dtype, count = _DTYPES[named[2][0]], int.from_bytes(named[3])
            fields[named[1].decode()] = np.frombuffer(data, dtype, count, named.end())
            at = named.end() + count * dtype.itemsize
            continue
        name, at = _text(data, at)
        fields[name], at = _value(data, at)
    return fields, at + 1


def _text(data: bytes, at: int) -> tuple[str, int]:
    size, at = _count(data, at)
    return data[at : at + size].decode(), at + size


def _count(data: bytes, at: int) -> tuple[int, int]:
    number = _STRUCTS[data[at]]
    return number.unpack_from(data, at + 1)[0], at + 1 + number.size


def _list(data: bytes, at: int) -> tuple[Any, int]:
    if data[at] == _OF_ONE_TYPE:
        dtype = _DTYPES[data[at + 1]]
        count, at = _count(data, at + 3)
        return np.frombuffer(data, dtype, count, at), at + count * dtype.itemsize
    if data[at] != _COUNTED:
        raise ValueError("a list has no count")
    count, at = _count(data, at + 1)
    items = []
    for _ in range(count):
        item, at = _value(data, at)
        items.append(item)
    return items, at

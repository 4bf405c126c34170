"""Versioned JSON files, which hold arrays as base64 and never any code."""

import base64
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from esvbench.errors import EsvbenchError, InputError, describe
from esvbench.files.writing import write_text
from esvbench.system.memory import require_memory

_DTYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}


class Format(NamedTuple):
    name: str
    version: int  # The one that is written. Every earlier one is read too.


class Document(NamedTuple):
    version: int
    content: dict[str, Any]


@contextmanager
def reading(path: str | os.PathLike[str], what: str) -> Iterator[None]:
    """Turn whatever a damaged file makes a parser raise into one sentence."""
    try:
        yield
    except EsvbenchError:
        raise
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else describe(error)
        raise InputError(f"Cannot read {path} as {what} ({cause}).") from error


def write_document(path: str | os.PathLike[str], kind: Format, content: dict[str, Any]) -> None:
    document = {"format": kind.name, "format_version": kind.version, **content}
    write_text(path, json.dumps(document, indent=1, default=_encode) + "\n")


def read_document(path: str | os.PathLike[str], kind: Format) -> Document:
    with reading(path, f"a saved {kind.name} file"):
        require_memory(4 * Path(path).stat().st_size, f"Reading {path}")
        content = json.loads(Path(path).read_bytes(), object_hook=_decode)
        if not isinstance(content, dict) or content.pop("format", None) != kind.name:
            raise InputError(f"{path} is not a saved {kind.name} file.")
        if (version := content.pop("format_version")) > kind.version:
            raise InputError(
                f"{path} has format version {version}, and this esvbench reads up to {kind.version}; "
                "upgrade esvbench to open it."
            )
    return Document(version, content)


def _encode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        dtype = _DTYPES[value.dtype.kind]
        data = base64.b64encode(np.ascontiguousarray(value, dtype).tobytes()).decode()
        return {"dtype": dtype, "shape": value.shape, "base64": data}
    return value.item() if isinstance(value, np.generic) else str(value)


def _decode(fields: dict[str, Any]) -> Any:
    if fields.keys() != {"dtype", "shape", "base64"}:
        return fields
    if fields["dtype"] not in _DTYPES.values():
        raise ValueError(f"unknown dtype {fields['dtype']!r}")
    return np.frombuffer(base64.b64decode(fields["base64"]), fields["dtype"]).reshape(fields["shape"]).copy()

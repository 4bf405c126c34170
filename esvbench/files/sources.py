"""A file's bytes, whether it is plain, compressed or standard input."""

import bz2
import gzip
import lzma
import sys
import zipfile
from collections.abc import Callable
from compression import zstd
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from bs4 import UnicodeDammit

from esvbench.errors import InputError
from esvbench.system.memory import require_memory

STANDARD_INPUT = Path("-")
_MEMORY_PER_BYTE = 8
_MOST_COMPRESSION = 1100  # Deflate cannot do better.
_BYTES_AT_ONCE = 1 << 26


class Text(NamedTuple):
    utf8: bytes
    certain_encoding: bool  # Whether it was named by the user, or is a form of Unicode.


def _only_member(path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/") and not name.endswith("/")]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files; unpack the one that you mean.")
    return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zip": _only_member,
}


def content_suffix(path: Path) -> str:
    """The suffix that is left after unpacking, such as ".csv" for "data.CSV.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()


def opened(path: Path) -> IO[bytes]:
    """A stream of the file's unpacked bytes."""
    return _OPENERS.get(path.suffix.lower(), partial(open, mode="rb"))(path)


def read_bytes(path: Path) -> bytes:
    if path == STANDARD_INPUT:
        return _read_within_memory(sys.stdin.buffer, "standard input")
    if path.suffix.lower() in _OPENERS:
        with opened(path) as stream:
            return _read_within_memory(stream, path)
    require_memory(_MEMORY_PER_BYTE * path.stat().st_size, f"Reading {path}")
    return path.read_bytes()


def _read_within_memory(stream: IO[bytes], name: object) -> bytes:
    pieces = []
    while piece := stream.read(_BYTES_AT_ONCE):
        pieces.append(piece)
        require_memory(_MEMORY_PER_BYTE * sum(map(len, pieces)), f"Reading {name}")
    return b"".join(pieces)


def read_text(path: Path) -> str:
    return as_utf8(path, read_bytes(path)).utf8.decode()


def as_utf8(path: Path, data: bytes, encoding: str | None = None) -> Text:
    if encoding:
        return Text(str(data, encoding).removeprefix("\ufeff").encode(), certain_encoding=True)
    decoded = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    found = decoded.original_encoding or "utf-8"
    if "\0" in text:
        raise InputError(f"{path} is not text, or is UTF-16 without a byte-order mark; save it as UTF-8.")
    return Text(decoded.markup if found == "utf-8" else text.encode(), certain_encoding=found.startswith("utf"))


def check_archive(archive: zipfile.ZipFile, path: Path, memory_per_byte: float) -> None:
    """Refuse a zip file by what its directory claims, before unpacking any of it."""
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > _MOST_COMPRESSION * path.stat().st_size:
        raise InputError(f"{path} claims to unpack to {unpacked:,} bytes, which its size cannot hold.")
    require_memory(memory_per_byte * unpacked, f"Unpacking {path}")

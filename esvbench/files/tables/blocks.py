"""Cutting a large file into sheets that can be read one at a time.

Every sheet but the first starts with a copy of the file's first rows. They settle the header and the spelling in the
same way each time, and show whether they did.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from esvbench.errors import InputError
from esvbench.files.sources import opened
from esvbench.files.tables.delimited import delimited_sheet
from esvbench.files.tables.reading import PARQUET_SUFFIXES
from esvbench.files.tables.sheet import Hints, Sheet

_BLOCK_BYTES, _BLOCK_CELLS = 1 << 24, 1 << 21
_REPEATED_ROWS = 2100
_REPEATED_SHARE = 8  # They make up at most one part in so many of a block.
_MOST_LINES_IN_CELL = 1000


class Block(NamedTuple):
    sheet: Sheet
    repeated_rows: int


def blocks_of(path: Path, names: Sequence[str] | None, hints: Hints) -> Iterator[Block]:
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _parquet_blocks(path, [*(names or ()), *hints.keep])
    return _text_blocks(path, names, hints)


def _parquet_blocks(path: Path, names: Sequence[str]) -> Iterator[Block]:
    import pyarrow.parquet

    from esvbench.files.tables.parquet import parquet_sheet

    with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        size = max(_REPEATED_SHARE, _BLOCK_CELLS // max(1, file.metadata.num_columns))
        head, start = None, 0
        for batch in file.iter_batches(size):
            repeated = 0 if head is None else len(head)
            sheet = parquet_sheet(path, pa.Table.from_batches([batch] if head is None else [head, batch]), names)
            yield Block(replace(sheet, lines=np.r_[:repeated, start : start + len(batch)]), repeated)
            head = batch[: min(_REPEATED_ROWS, size // _REPEATED_SHARE)] if head is None else head
            start += len(batch)


def _text_blocks(path: Path, names: Sequence[str] | None, hints: Hints) -> Iterator[Block]:
    with opened(path) as stream:
        head = _to_end_of_row(stream, _first_lines(stream))
        if b"\0" in head:  # In UTF-16, the byte of a line break is also half of other characters.
            raise InputError(f"{path} is not UTF-8.")
        head_lines, skipped_lines = head.count(b"\n"), 0
        for number, piece in enumerate(_pieces(stream)):
            sheet = delimited_sheet(path, head + piece, names, hints)
            is_repeated = sheet.lines <= head_lines
            lines = np.where(is_repeated, sheet.lines, sheet.lines + skipped_lines)
            yield Block(replace(sheet, lines=lines), int(is_repeated.sum()) if number else 0)
            skipped_lines += piece.count(b"\n")


def _first_lines(stream: IO[bytes]) -> bytes:
    lines: list[bytes] = []
    room = _BLOCK_BYTES // _REPEATED_SHARE
    while room > 0 and len(lines) < _REPEATED_ROWS and (line := stream.readline()):
        lines.append(line)
        room -= len(line)
    return b"".join(lines)


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    """A short last piece joins the one before it, so that footnotes stay with the blank line above them."""

    def read(size: int) -> bytes:
        return _to_end_of_row(stream, stream.read(size) + stream.readline())

    piece = read(_BLOCK_BYTES)
    while len(start := read(_BLOCK_BYTES // _REPEATED_SHARE)) >= _BLOCK_BYTES // _REPEATED_SHARE:
        yield piece
        piece = start + read(_BLOCK_BYTES)
    yield piece + start


def _to_end_of_row(stream: IO[bytes], lines: bytes) -> bytes:
    """A quoted cell may go on in the next line."""
    pieces, quotes = [lines], lines.count(b'"')
    for line in islice(stream, _MOST_LINES_IN_CELL) if quotes % 2 else ():
        pieces.append(line)
        quotes += line.count(b'"')
        if not quotes % 2:
            break
    return b"".join(pieces)

"""Arrow's reading of a text file's body."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

HEAD_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 20
_BLOCK_BYTES_PER_COLUMN = 1 << 12  # Arrow has a cost for each column of each block.
_SAMPLED_ROWS = 100


@dataclass(frozen=True)
class Body:
    """The bytes of a file from `start` to `stop`, which are rows of `width` cells."""

    data: Any
    start: int
    stop: int
    width: int
    separator: str

    @cached_property
    def has_quotes(self) -> bool:
        return self.holds(b'"')

    def holds(self, text: bytes) -> bool:
        return self.data.find(text, self.start, self.stop) >= 0

    def read(
        self, types: dict[int, pa.DataType], threaded: bool = True, **options: Any
    ) -> list[pa.ChunkedArray] | None:
        """The columns at those places; None unless every row fits. An empty line is a row of empty cells."""
        if self.has_quotes and has_quote_behind_space(self._head, self.separator):
            return None  # Arrow does not see a quotation mark behind a space.
        block_size = max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * self.width)
        named = {str(place): own for place, own in types.items()}
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(memoryview(self.data)[self.start : self.stop]),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(self.width))), block_size=block_size, use_threads=threaded
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=self.has_quotes, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=named, include_columns=list(named), **options),
            ).columns
        except pa.ArrowInvalid:
            return None

    def read_texts(self, places: Sequence[int]) -> list[pa.ChunkedArray] | None:
        """R quotes every text, so there a bare NA is a gap, even beside the category "NA"."""
        options: dict[str, Any] = {
            "null_values": ["NA"],
            "strings_can_be_null": self.has_quotes,
            "quoted_strings_can_be_null": False,
        }
        columns = self.read(dict.fromkeys(places, pa.string()), **options)
        return columns and [
            column.fill_null("" if self._is_quoted(column) else "NA") if column.null_count else column
            for column in columns
        ]

    def has_line_breaks(self, columns: list[pa.ChunkedArray]) -> bool:
        """Within a cell. Arrow lets a stray quotation mark swallow the rows that follow it."""
        chunks = (getattr(chunk, "dictionary", chunk) for column in columns for chunk in column.chunks)
        return self.has_quotes and any(_has_line_break(chunk) for chunk in chunks if pa.types.is_string(chunk.type))

    @cached_property
    def _head(self) -> bytes:
        return self.data[self.start : self.start + HEAD_BYTES]

    def _is_quoted(self, column: pa.ChunkedArray) -> bool:
        cells = column[:_SAMPLED_ROWS].drop_null().to_pylist()
        words = [cell for cell in cells if cell.isalnum()]  # These need no quotes.
        return bool(words) and all(f'"{word}"'.encode() in self._head for word in words)


def has_quote_behind_space(data: bytes, separator: str) -> bool:
    """As in `1, "a"`."""
    mark = re.escape(separator).encode()
    return b' "' in data and bool(re.search(mark + b' +"[^' + mark + b"\r\n]", data))


def _has_line_break(cells: pa.Array) -> bool:
    characters = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return bool(characters.min(initial=255) <= ord("\r")) and pc.any(pc.match_substring_regex(cells, "[\r\n]")).as_py()

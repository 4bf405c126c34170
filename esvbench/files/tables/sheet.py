"""A table as its file holds it, before its cells are given types."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from esvbench.errors import InputError, listing

_INDEX_HEADING = re.compile(r"|unnamed:0|index")


@dataclass(frozen=True)
class Hints:
    """The user's answers to what a file leaves open."""

    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    header: bool | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()  # They go to the output, and are features only if they are named as such.


@dataclass(frozen=True)
class Sheet:
    """
    Attributes:
        texts: Each column's cells as text. None for Parquet.
        typed: Each column's cells with the types that the file gives them. None for a text file.
        lines: Each row's line in the file, or its number in Parquet.
        certain_encoding: False if the encoding of a text file is a guess.
        has_header: False if the names in `header` are made up.
        has_padded_header: Whether a text file has spaces around its headings.
        stored: A Parquet file's own columns. In pandas a whole number beside a missing one would be rounded.
    """

    path: Path
    header: list[str]
    texts: list[pa.ChunkedArray] | None
    typed: list[pd.Series] | None
    lines: np.ndarray
    separator: str = ","
    certain_encoding: bool = True
    has_header: bool = True
    has_padded_header: bool = False
    stored: pa.Table | None = None

    @property
    def is_parquet(self) -> bool:
        return self.texts is None

    def location(self, row: int) -> str:
        return f"{'row' if self.is_parquet else 'line'} {self.lines[row]}"

    def cell_location(self, row: int, column: int) -> str:
        return f"{self.path}, {self.location(row)}, column {self.header[column]!r}"

    def find_columns(self, names: Sequence[str] | None, drop: Sequence[str] = ()) -> dict[str, int]:
        """Each wanted name, with its position. With no names, every column but an index column and those to drop."""
        if names is None:
            dropped = set(self.find_columns(drop).values())
            kept = (name for index, name in enumerate(self.header) if index not in dropped)
            names = [name for name in kept if not _INDEX_HEADING.fullmatch(loose(name))]
        matches = match_columns(self.header, names)
        if missing := [name for name, found in matches.items() if not found]:
            if not self.has_header:
                raise InputError(
                    f"{self.path} lacks the column {listing(missing)}, and has no header, so its columns are called "
                    f"{listing(self.header, 3)}; with --no-header they are taken in the model's order."
                )
            raise InputError(
                f"{self.path} lacks the column {listing(missing)}; its header has {listing(self.header, 20)}."
            )
        if repeated := [name for name, found in matches.items() if len(found) > 1]:
            raise InputError(f"{self.path} has more than one column named {listing(repeated)}.")
        return {name: found[0] for name, found in matches.items()}

    def unchanged(self, names: Sequence[str]) -> pa.Table:
        """Those columns as the file has them. In a text file every cell is text, and an empty one is missing."""
        return pa.table({self.header[index]: self._unchanged(index) for index in self.find_columns(names).values()})

    def _unchanged(self, index: int) -> pa.Array | pa.ChunkedArray:
        if self.stored is not None and self.header[index] in self.stored.column_names:
            return self.stored[self.header[index]]
        if self.typed is not None and len(set(map(type, self.typed[index].dropna()))) == 1:
            return pa.array(self.typed[index], from_pandas=True)
        assert self.texts is not None
        return pc.if_else(pc.equal(self.texts[index], ""), None, self.texts[index])

    def columns_by_position(self, names: Sequence[str], drop: Sequence[str]) -> dict[str, int]:
        """Each name with its position, in a file without a header whose columns stand in the order of the names."""
        indices = list(self.find_columns(None, drop).values())
        if len(indices) != len(names):
            advice = "add a header, or leave columns out with --drop" if len(indices) > len(names) else "add the rest"
            raise InputError(
                f"{self.path} has no header and {len(indices)} columns, {listing(self.header, 3)}, "
                f"where {len(names)} are needed; {advice}."
            )
        return dict(zip(names, indices, strict=True))


def loose(name: object) -> str:
    """A name without its letter case, spacing and separators."""
    return re.sub(r"[\s_.\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def match_columns(header: list[str], names: Sequence[str]) -> dict[str, list[int]]:
    """Where each name stands, spelled exactly or else loosely."""
    wanted = set(names)
    seen: Counter[str] = Counter()
    exact: dict[str, list[int]] = {}
    similar: dict[str, list[int]] = {}
    for index, heading in enumerate(header):
        # A model may know the name that pandas makes up for an empty or a repeated heading.
        repeats = seen[heading]
        seen[heading] += 1
        made_up = f"{heading}.{repeats}" if heading else f"Unnamed: {index}"
        if made_up in wanted and made_up not in header and (repeats or not heading):
            heading = made_up
        exact.setdefault(heading, []).append(index)
        if heading not in wanted:
            similar.setdefault(loose(heading), []).append(index)
    return {name: exact.get(name) or similar.get(loose(name), []) for name in names}

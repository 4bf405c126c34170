"""A table as its file holds it, before its cells are given types."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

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


class Numbers(NamedTuple):
    """The columns of a text file that were parsed as it was read."""

    by_place: dict[int, np.ndarray]
    decimal_marks: set[str]  # Those that they can only be read with.


_NO_NUMBERS = Numbers({}, set())


@dataclass(frozen=True)
class Sheet:
    """
    Attributes:
        texts: Gives a column's cells as text. None for Parquet.
        typed: Each column's cells with the types that the file gives them. None for a text file.
        lines: Each row's line in the file, or its number in Parquet.
        has_header: False if the names in `header` are made up.
        has_padded_header: Whether a text file has spaces around its headings.
    """

    path: Path
    header: list[str]
    texts: Callable[[int], pa.ChunkedArray] | None
    typed: list[pd.Series] | None
    lines: np.ndarray
    separator: str = ","
    certain_encoding: bool = True
    numbers: Numbers = _NO_NUMBERS
    has_header: bool = True
    has_padded_header: bool = False

    def place(self, row: int) -> str:
        return f"{'row' if self.texts is None else 'line'} {self.lines[row]}"

    def find_columns(self, names: Sequence[str] | None, drop: Sequence[str] = ()) -> dict[str, int]:
        """Each wanted name, with its place. With no names, every column but an index and those to drop."""
        if names is None:
            dropped = set(self.find_columns(drop).values())
            kept = (name for place, name in enumerate(self.header) if place not in dropped)
            names = [name for name in kept if not _INDEX_HEADING.fullmatch(loose(name))]
        places = match_columns(self.header, names)
        if missing := [name for name, found in places.items() if not found]:
            if not self.has_header:
                raise InputError(
                    f"{self.path} lacks the column {listing(missing)}, and has no header, so its columns are called "
                    f"{listing(self.header, 3)}; with --no-header they are taken in the model's order."
                )
            raise InputError(
                f"{self.path} lacks the column {listing(missing)}; its header has {listing(self.header, 20)}."
            )
        if repeated := [name for name, found in places.items() if len(found) > 1]:
            raise InputError(f"{self.path} has more than one column named {listing(repeated)}.")
        return {name: found[0] for name, found in places.items()}

    def columns_by_position(self, names: Sequence[str], drop: Sequence[str]) -> dict[str, int]:
        """For a file without a header, whose columns stand in the order of these names."""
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
    wanted, seen = set(names), dict[str, int]()
    exact: dict[str, list[int]] = {}
    similar: dict[str, list[int]] = {}
    for place, heading in enumerate(header):
        # A model may know the name that pandas makes up for an empty or a repeated heading.
        seen[heading] = seen.get(heading, -1) + 1
        made_up = f"{heading}.{seen[heading]}" if heading else f"Unnamed: {place}"
        if made_up in wanted and made_up not in header and (seen[heading] or not heading):
            heading = made_up
        exact.setdefault(heading, []).append(place)
        if heading not in wanted:
            similar.setdefault(loose(heading), []).append(place)
    return {name: exact.get(name) or similar.get(loose(name), []) for name in names}

"""Reading a table of data from CSV, TSV, xlsx or Parquet."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from esvbench.adapters.base import Column
from esvbench.errors import InputError, listing
from esvbench.files.cells import Spelling, TextColumn
from esvbench.files.documents import reading
from esvbench.files.sheets import Sheet, loose, read_sheet
from esvbench.system.memory import require_memory

_INDEX_HEADING = re.compile(r"|unnamed:0|index")
_BYTES_PER_PARQUET_CELL = 32

Kinds = Callable[[list[str]], Mapping[str, Column]]


@dataclass(frozen=True)
class Hints:
    """The user's answers to what a file leaves open."""

    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    drop: Sequence[str] = ()


def read_table(
    path: Path,
    names: Sequence[str] | None = None,
    kinds: Kinds = lambda names: {},
    hints: Hints | None = None,
) -> pd.DataFrame:
    """The named columns, in that order and spelling, or else every column but an index.

    `kinds` tells what is known of the chosen columns; the rest are typed by their content.
    """
    hints = hints or Hints()
    with reading(path, "a table"):
        if path.suffix.lower() in (".parquet", ".pq"):
            return _read_parquet(path, names, kinds, hints)
        sheet = read_sheet(path, names, hints.encoding, hints.sheet)
        chosen = choose_columns(path, sheet.header, names, hints.drop)
        return convert_columns(path, sheet, chosen, kinds(list(chosen)), hints)


def choose_columns(
    path: Path, header: list[str], names: Sequence[str] | None, drop: Sequence[str] = ()
) -> dict[str, int]:
    """Each wanted name, with its place in the header."""
    if names is None:
        dropped = set(choose_columns(path, header, drop).values())
        names = [
            name
            for place, name in enumerate(header)
            if place not in dropped and not _INDEX_HEADING.fullmatch(loose(name))
        ]
    exact: dict[str, list[int]] = {}
    similar: dict[str, list[int]] = {}
    for place, heading in enumerate(header):
        exact.setdefault(heading, []).append(place)
        if heading not in names:
            similar.setdefault(loose(heading), []).append(place)
    places = {name: exact.get(name) or similar.get(loose(name), []) for name in names}
    if missing := [name for name, found in places.items() if not found]:
        raise InputError(f"{path} lacks the column {listing(missing)}; its header has {listing(header, 20)}.")
    if repeated := [name for name, found in places.items() if len(found) > 1]:
        raise InputError(f"{path} has more than one column named {listing(repeated)}.")
    return {name: found[0] for name, found in places.items()}


def convert_columns(
    path: Path, sheet: Sheet, chosen: dict[str, int], kinds: Mapping[str, Column], hints: Hints
) -> pd.DataFrame:
    def place(name: str, row: int) -> str:
        return f"{path}, line {sheet.lines[row]}, column {name!r}"

    columns = {name: TextColumn(sheet.columns[at], partial(place, name)) for name, at in chosen.items()}
    in_question = sheet.separator == ";" or any(column.has_commas for column in columns.values())
    marks = {mark for column in columns.values() if in_question for mark in column.decimal_marks()}
    decimal = hints.decimal or (next(iter(marks)) if len(marks) == 1 else None)
    doubtful = sheet.separator == ";" or hints.decimal == "," or (sheet.separator != "," and "," in marks)
    spelling = Spelling(decimal, hints.dates, not doubtful, sheet.certain_encoding)
    return pd.DataFrame({name: column.convert(kinds.get(name), spelling) for name, column in columns.items()})


def _read_parquet(path: Path, names: Sequence[str] | None, kinds: Kinds, hints: Hints) -> pd.DataFrame:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        cells = sum(group.num_rows * group.num_columns for group in groups)
        unpacked = sum(group.total_byte_size for group in groups)
        require_memory(_BYTES_PER_PARQUET_CELL * cells + unpacked, f"Reading {path}")
        frame = file.read().to_pandas()
    frame = frame.reset_index(drop=not (names and set(frame.index.names) & set(names) - set(frame.columns)))
    chosen = choose_columns(path, [str(name) for name in frame.columns], names, hints.drop)
    frame = frame.iloc[:, list(chosen.values())].set_axis(list(chosen), axis=1).dropna(how="all")
    for name, kind in kinds(list(chosen)).items():
        if kind.as_categorical or frame[name].dtype.kind == "O":
            cells = pa.array(np.where(frame[name].isna(), "", frame[name].astype(str).to_numpy(object)), pa.string())
            column = TextColumn(cells, partial("{}, column {!r}, row {}".format, path, name))
            frame[name] = column.convert(kind, Spelling(hints.decimal, hints.dates)).set_axis(frame.index)
    return frame.reset_index(drop=True)

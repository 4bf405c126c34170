"""The rows to explain, in memory or, for a large file, in a temporary file from which one block is loaded at a time."""

import gc
import pickle
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from esvbench.errors import InputError, TooLargeError
from esvbench.files.documents import reading
from esvbench.files.sources import STANDARD_INPUT
from esvbench.files.tables.blocks import blocks_of
from esvbench.files.tables.reading import WORKBOOK_SUFFIXES, Kinds, read_sheet, tables_with
from esvbench.files.tables.sheet import Hints

_SMALL_FILE_BYTES = 1 << 22  # Even unpacked, such a file takes little memory.


class Records(NamedTuple):
    features: pd.DataFrame  # Its index has the rows' numbers.
    kept: pa.Table | None


class Table:
    """Blocks of rows, each with a function that loads it."""

    def __init__(self, blocks: Sequence[Callable[[], Records]], sizes: Sequence[int]) -> None:
        self._load = lru_cache(maxsize=1)(lambda number: blocks[number]())
        self._starts = np.cumsum([0, *sizes])
        self.columns = self._load(0).features.columns

    @classmethod
    def in_memory(cls, features: pd.DataFrame, kept: pa.Table | None = None) -> Table:
        return cls([lambda: Records(features, kept)], [len(features)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __iter__(self) -> Iterator[Records]:
        return map(self._load, range(self._starts.size - 1))

    def whole(self) -> pd.DataFrame:
        return pd.concat([records.features for records in self])

    def take(self, rows: np.ndarray) -> Records:
        numbers = self._starts.searchsorted(rows, side="right") - 1
        changes = np.flatnonzero(np.diff(numbers)) + 1
        pieces = list(map(self._from_block, numbers[np.r_[0, changes]].tolist(), np.split(rows, changes), strict=True))
        kept = None if pieces[0].kept is None else pa.concat_tables(piece.kept for piece in pieces)
        return Records(pd.concat([piece.features for piece in pieces]), kept)

    def _from_block(self, number: int, rows: np.ndarray) -> Records:
        (features, kept), positions = self._load(number), rows - self._starts[number]
        return Records(features.iloc[positions], None if kept is None else kept.take(positions))


class Data(NamedTuple):
    table: Table
    background: pd.DataFrame | None


class _BlocksDiffer(Exception):
    """Only the whole file can tell how a column is to be read."""


def read_data(path: Path, background: Path | None, names: Sequence[str] | None, kinds: Kinds, hints: Hints) -> Data:
    """The background may be the data itself, which must then be in memory."""
    others = [background] if background and background != path else []
    whole = partial(_read_whole, path, others, background is not None, names, kinds, hints)
    is_stream = STANDARD_INPUT in (path, background) or not all(each.is_file() for each in (path, *others))
    if is_stream or background == path or path.suffix.lower() in WORKBOOK_SUFFIXES:
        return whole()
    if path.stat().st_size < _SMALL_FILE_BYTES:
        return whole()
    try:
        with reading(path, "a table"):
            return _read_in_blocks(path, others, names, kinds, hints)
    except (InputError, _BlocksDiffer) as in_a_block:
        try:  # A later row may settle it. If not, the error then names the right line.
            return whole()
        except TooLargeError as error:
            raise TooLargeError(
                f"{error} It could not be read in blocks either. In one of them: {in_a_block}"
            ) from None


def _read_whole(
    path: Path, others: list[Path], has_background: bool, names: Sequence[str] | None, kinds: Kinds, hints: Hints
) -> Data:
    sheet = read_sheet(path, names, hints)
    kept = sheet.unchanged(hints.keep) if hints.keep else None
    frames = tables_with(sheet, others, names, kinds, hints)
    return Data(Table.in_memory(frames[0], kept), frames[-1] if has_background else None)


def _read_in_blocks(path: Path, others: list[Path], names: Sequence[str] | None, kinds: Kinds, hints: Hints) -> Data:
    spool, background, head = _Spool(), None, pd.DataFrame()
    known: dict[str, Any] = {}
    remarks: list[warnings.WarningMessage] = []

    def remembered_kinds(columns: Any) -> Any:
        known.update({} if spool.sizes else kinds(columns))
        return known

    for sheet, repeated in blocks_of(path, names, hints):
        with warnings.catch_warnings(record=True) as caught:
            frame, *with_it = tables_with(sheet, [] if spool.sizes else others, names, remembered_kinds, hints)
        remarks = remarks or caught
        if not spool.sizes:
            head, background = frame, next(iter(with_it), None)
        _require_same_cells(head[:repeated], frame[:repeated])
        spool.add(Records(frame[repeated:], sheet.unchanged(hints.keep)[repeated:] if hints.keep else None))
        gc.collect()  # The parsed columns refer to themselves, and are too few for Python to collect them soon.
    if not spool.sizes:
        raise InputError(f"{path} has no rows.")
    data = spool.finished(background)
    for remark in remarks:
        warnings.warn(remark.message, stacklevel=1)
    return data


def _require_same_cells(first: pd.DataFrame, again: pd.DataFrame) -> None:
    if not first.columns.equals(again.columns) or len(first) != len(again):
        raise _BlocksDiffer("the header is read in another way.")
    for name in first:
        earlier, later = (frame[name].dropna() for frame in (first, again))
        if not earlier.index.equals(later.index) or earlier.tolist() != later.tolist():
            raise _BlocksDiffer(f"the column {name!r} is read in another way.")


@dataclass
class _Spool:
    """The file has no name, so nothing else can write to it, and it is gone when the process ends."""

    file: IO[bytes] = field(default_factory=tempfile.TemporaryFile)
    offsets: list[int] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    examples: list[pd.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        weakref.finalize(self, self.file.close)

    def add(self, records: Records) -> None:
        features, start = records.features, sum(self.sizes)
        self.offsets.append(self.file.tell())
        self.sizes.append(len(features))
        self.examples.append(_example(features))
        numbered = features.set_axis(pd.RangeIndex(start, start + len(features)))
        pickle.dump(records._replace(features=numbered), self.file, pickle.HIGHEST_PROTOCOL)

    def finished(self, background: pd.DataFrame | None) -> Data:
        """A missing value in one block makes the integers of all of them floats, as if they had been read together."""
        dtypes = {name: _common_dtype([each[name] for each in self.examples]) for name in self.examples[0]}
        for name, dtype in dtypes.items():
            if background is not None and dtype != self.examples[0][name].dtype and dtype.kind in "iuf":
                background[name] = background[name].astype(_common_dtype([background[name], pd.Series(dtype=dtype)]))
        return Data(Table([partial(self._load, offset, dtypes) for offset in self.offsets], self.sizes), background)

    def _load(self, offset: int, dtypes: dict[str, Any]) -> Records:
        self.file.seek(offset)
        features, kept = pickle.load(self.file)
        return Records(features.astype(dtypes), kept)


def _example(frame: pd.DataFrame) -> pd.DataFrame:
    """One row with each column's dtype, and a cell that is missing only if they all are."""
    cells = {name: column.iloc[[column.notna().argmax()]].array for name, column in frame.items()}
    return pd.DataFrame({name: pd.Series(cell, dtype=frame[name].dtype) for name, cell in cells.items()})


def _common_dtype(columns: list[pd.Series]) -> Any:
    dtypes = list(dict.fromkeys(column.dtype for column in columns))
    if all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        categories = dict.fromkeys(category for dtype in dtypes for category in dtype.categories)
        return dtypes[0] if len(dtypes) == 1 else pd.CategoricalDtype(list(categories), dtypes[0].ordered)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        return np.result_type(*dtypes)
    # A block in which a column is empty says nothing of its type.
    telling = {column.dtype for column in columns if column.empty or column.notna().any()} or {dtypes[0]}
    if len(dtypes) > 1 and telling <= {np.dtype(bool), np.dtype(object)}:
        return np.dtype(object)
    if len(telling) > 1:
        raise _BlocksDiffer(f"the column {columns[0].name!r} has another type.")
    return telling.pop()

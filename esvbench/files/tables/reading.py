"""Reading tables of data with the columns and types that a model takes."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.adapters.columns import ANY, NUMBER, PANDAS_TEXT, Column, FileColumn
from esvbench.errors import InputError
from esvbench.files.documents import reading
from esvbench.files.tables.categories import has_mostly
from esvbench.files.tables.cells import Cells
from esvbench.files.tables.delimited import read_delimited
from esvbench.files.tables.layout import refuse_summary_rows
from esvbench.files.tables.sheet import Hints, Sheet
from esvbench.files.tables.texts import Spelling
from esvbench.files.tables.vocabulary import convert_directly, convert_for_a_step
from esvbench.system.threads import available_cores, in_order

PARQUET_SUFFIXES, WORKBOOK_SUFFIXES = (".parquet", ".pq"), (".xlsx", ".xlsm")

Kinds = Callable[[list[FileColumn]], Mapping[str, Column]]


class Label(NamedTuple):
    name: str
    kind: Column


def read_sheet(path: Path, names: Sequence[str] | None, hints: Hints) -> Sheet:
    """`names` are columns to expect: they tell the header."""
    with reading(path, "a table"):
        if path.suffix.lower() in PARQUET_SUFFIXES:
            from esvbench.files.tables.parquet import read_parquet

            return read_parquet(path, [*(names or ()), *hints.keep])
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            from esvbench.files.tables.workbook import read_workbook

            return read_workbook(path, names, hints)
        return read_delimited(path, names, hints)


def read_tables(
    paths: Sequence[Path], names: Sequence[str] | None, kinds: Kinds, hints: Hints, label: Label | None = None
) -> list[pd.DataFrame]:
    """The named columns of each file, or else every column of the first but an index, with the same types in all.

    `kinds` tells what is known of those columns. The others are typed by their content. The first file's
    `label` comes last in its frame, and is no feature.
    """
    return tables_with(read_sheet(paths[0], names, hints), paths[1:], names, kinds, hints, label)


def tables_with(
    first: Sheet,
    others: Sequence[Path],
    names: Sequence[str] | None,
    kinds: Kinds,
    hints: Hints,
    label: Label | None = None,
) -> list[pd.DataFrame]:
    """As `read_tables`, where the first file's cells are at hand."""
    not_features = [*hints.drop, *hints.keep, *([label.name] if label else [])]
    sheets, positions = [first], [_wanted_columns(first, names, replace(hints, drop=not_features))]
    paths, names = [first.path, *others], list(positions[0])
    for path in others:
        sheets.append(read_sheet(path, names, hints))
        positions.append(_wanted_columns(sheets[-1], names, hints))
    files = list(zip(sheets, positions, strict=True))
    with reading(" and ".join(map(str, paths)), "a table"):
        unparsed = {name: [Cells(sheet, found[name], Spelling()) for sheet, found in files] for name in positions[0]}
        known = kinds([_file_column(name, cells) for name, cells in unparsed.items()])
        per_file = [typed_cells(sheet, found, known, hints) for sheet, found in files]
        per_column = {name: [columns[name] for columns in per_file] for name in positions[0]}
        converted = _convert_all(per_column, known, paths)
        frames = [
            pd.DataFrame({name: columns[index] for name, columns in converted.items()}, copy=False)
            for index in range(len(paths))
        ]
        if label:
            frames[0][label.name] = _read_label(sheets[0], positions[0], label, known, hints)
    return frames


def _read_label(
    sheet: Sheet, features: dict[str, int], label: Label, known: Mapping[str, Column], hints: Hints
) -> pd.Series:
    found = sheet.find_columns([label.name])
    if found[label.name] in features.values():
        raise InputError(f"{label.name!r} is one of the model's features, so it cannot be the label.")
    cells = typed_cells(sheet, features | found, {**known, label.name: label.kind}, hints)[label.name]
    with warnings.catch_warnings(action="ignore"):  # An unknown label is refused later, in its own words.
        return _converted(label.name, [cells], label.kind, [sheet.path])[0]


def typed_cells(sheet: Sheet, indices: dict[str, int], kinds: Mapping[str, Column], hints: Hints) -> dict[str, Cells]:
    """The columns, ready to be converted by the spelling that the file as a whole shows."""
    refuse_summary_rows(sheet, {indices[name]: kind for name, kind in kinds.items() if name in indices})
    numeric = [
        Cells(sheet, index, Spelling()) for name, index in indices.items() if _may_be_numeric(kinds.get(name, ANY))
    ]
    marks = set[str]().union(*in_order(Cells.decimal_marks, numeric, available_cores()))
    decimal = hints.decimal or (next(iter(marks)) if len(marks) == 1 else None)
    has_comma = "," in marks and (sheet.separator != "," or sheet.typed is not None)
    spelling = Spelling(
        decimal,
        hints.dates,
        dots_are_decimal=not (sheet.separator == ";" or hints.decimal == "," or has_comma),
        # Had training kept these spaces, as pandas does by default, the names would have them too.
        spaces_are_layout=sheet.has_padded_header and all(name == name.strip() for name in indices),
    )
    return {name: Cells(sheet, index, spelling) for name, index in indices.items()}


def _wanted_columns(sheet: Sheet, names: Sequence[str] | None, hints: Hints) -> dict[str, int]:
    if names and hints.header is False and not sheet.has_header and not set(names) <= set(sheet.header):
        return sheet.columns_by_position(names, hints.drop)
    return sheet.find_columns(names, hints.drop)


def _may_be_numeric(column: Column) -> bool:
    return column.kind in ("number", "any") and not column.is_hashed


def _convert_all(
    columns: dict[str, list[Cells]], known: Mapping[str, Column], paths: Sequence[Path]
) -> dict[str, list[pd.Series]]:
    """Arrow parses outside Python's lock, so threads take the columns that can neither warn nor call the model."""

    def convert(name: str) -> list[pd.Series]:
        return _in_one_dtype(_converted(name, columns[name], known.get(name, ANY), paths))

    def convert_if_simple(name: str) -> list[pd.Series] | None:
        return convert(name) if _is_simple(columns[name], known.get(name, ANY)) else None

    on_threads = list(in_order(convert_if_simple, columns, available_cores()))
    return {name: converted or convert(name) for name, converted in zip(columns, on_threads, strict=True)}


def _is_simple(files: list[Cells], column: Column) -> bool:
    """Whether it is only numbers or text."""
    if column == ANY:
        return all(cells.apparent_kind != "date" for cells in files)
    return column.kind in ("number", "text") and not column.vocabulary and not column.date_format


def _converted(name: str, files: list[Cells], column: Column, paths: Sequence[Path]) -> list[pd.Series]:
    """One column in each file."""
    vocabulary = column.vocabulary
    if vocabulary and vocabulary.is_direct:
        return convert_directly(files, vocabulary)
    if column.kind == "any":
        column = _shared_kind(name, files, paths)
    if vocabulary:
        return convert_for_a_step(files, vocabulary, column)
    return [cells.convert(column) for cells in files]


def _file_column(name: str, files: list[Cells]) -> FileColumn:
    def may_hold(categories: Sequence[Any]) -> bool:
        return has_mostly(set().union(*(cells.sample() for cells in files)), categories)

    def distinct_texts() -> set[str]:
        return {text for cells in files for text in cells.spelled_out.distinct}

    return FileColumn(name, may_hold, distinct_texts)


def _shared_kind(name: str, columns: list[Cells], paths: Sequence[Path]) -> Column:
    kinds = [column.apparent_kind for column in columns]
    found: set[Any] = set(kinds) - {None}
    if "text" in found or (not found and any(column.has_words for column in columns)):
        return PANDAS_TEXT
    if len(found) > 1 and found != {"number", "boolean"}:
        where = " and ".join(f"{kind}s in {path}" for kind, path in zip(kinds, paths, strict=True))
        raise InputError(f"The column {name!r} has {where}; pass --text to read it as text.")
    return Column(found.pop()) if len(found) == 1 else NUMBER


def _in_one_dtype(columns: list[pd.Series]) -> list[pd.Series]:
    """As if they had stood in one file: a missing value in one makes the other's integers floats too."""
    dtypes = [column.dtype for column in columns]
    if len(columns) > 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        return [column.astype(np.result_type(*dtypes)) for column in columns]
    return columns

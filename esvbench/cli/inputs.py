"""The model, data and background that `esvbench explain` is given."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from esvbench.adapters import adapt
from esvbench.adapters.base import Adapter
from esvbench.adapters.columns import ANY, NUMBER, TEXT, Column, FileColumn
from esvbench.data.correlated import CORRELATED
from esvbench.data.tokens import column_codes
from esvbench.errors import InputError, listing, naming_model_errors
from esvbench.files.models import load_model, model_file
from esvbench.files.tables.reading import Kinds, Label, read_tables
from esvbench.files.tables.sheet import Hints, loose, match_columns
from esvbench.files.tables.spooling import Table, read_data
from esvbench.results.rows import Sources


class Inputs(NamedTuple):
    model: Any
    model_file: Path | None
    table: Table
    background: pd.DataFrame | None
    names: Sources  # Of the files, without their folders.


def demo_inputs(with_background: bool, keep: tuple[str, ...]) -> Inputs:
    from esvbench.experiments.adult import demo_model

    model, frame, background = demo_model()
    kept = pa.Table.from_pandas(frame[_named(list(frame), keep)], preserve_index=False) if keep else None
    table = Table.in_memory(frame, kept)
    if not with_background:
        return Inputs(model, None, table, None, Sources(data="the Adult test data"))
    return Inputs(model, None, table, background, Sources("", "the Adult test data", "the Adult training data"))


def read_inputs(source: str, data: Path, background: Path | None, given: dict[str, Any]) -> Inputs:
    """The background may be the data itself."""
    model = load_model(source, given["trust"])
    table, background_frame = read_data(data, background, *_how_to_read(model, data, given))
    return _inputs(source, model, table, background_frame, data, background)


def read_labelled_inputs(
    source: str, data: Path, background: Path, given: dict[str, Any], label: str
) -> tuple[Inputs, pd.Series]:
    """`label` names a column of the data."""
    model = load_model(source, given["trust"])
    with naming_model_errors():
        wanted = Label(label, _label_kind(adapt(model)))
    frames = read_tables(list(dict.fromkeys([data, background])), *_how_to_read(model, data, given), wanted)
    labels = frames[0].pop(label)
    return _inputs(source, model, Table.in_memory(frames[0]), frames[-1], data, background), labels


def _inputs(
    source: str, model: Any, table: Table, frame: pd.DataFrame | None, data: Path, background: Path | None
) -> Inputs:
    """`frame` holds the background."""
    if background == data:
        _require_different_rows(frame, data)
    names = ["standard input" if path.name == "-" else path.name for path in (Path(source), data, background) if path]
    return Inputs(model, model_file(source), table, frame, Sources(*names))


def _how_to_read(model: Any, data: Path, given: dict[str, Any]) -> tuple[Sequence[str] | None, Kinds, Hints]:
    with naming_model_errors():
        adapter = adapt(model)
        trained = adapter.columns()

    def kinds(columns: list[FileColumn]) -> dict[str, Column]:
        if trained.width not in (None, len(columns)):
            raise InputError(
                f"The model takes {trained.width} features and knows no names for them, and {data} has "
                f"{len(columns)} columns; choose them with --features or --drop."
            )
        names = [column.name for column in columns]
        texts, numbers = _named(names, given["text"]), _named(names, given["number"])
        # A column of plain numbers holds no categories, whatever its values are.
        told = [
            FileColumn(column.name, lambda _: False, is_plain_number=True) if column.name in numbers else column
            for column in columns
        ]
        with naming_model_errors():
            known = adapter.column_kinds(told)
        return known | dict.fromkeys(texts, TEXT) | dict.fromkeys(numbers, NUMBER)

    hints = Hints(**{field.name: given[field.name] for field in fields(Hints) if field.name in given})
    return trained.names or given["features"], kinds, hints


def _label_kind(adapter: Adapter) -> Column:
    classes = adapter.output().classes
    return Column("category", classes) if classes and all(isinstance(label, str) for label in classes) else ANY


def _require_different_rows(table: pd.DataFrame, path: Path) -> None:
    """A row that is compared only with itself has Shapley values of 0, whatever the model does."""
    for name, column in table.items():
        codes = column_codes(column.to_numpy(), name)
        if (codes != codes[0]).any():
            return
    rows = "only one row" if len(table) == 1 else "the same features in every row"
    raise InputError(
        f"{path} has {rows}, so it cannot be its own background; "
        "pass typical rows, such as the training data, with --background."
    )


def _named(names: list[str], wanted: tuple[str, ...]) -> list[str]:
    indices = match_columns(names, wanted)
    if unknown := [name for name, found in indices.items() if not found]:
        raise InputError(f"There is no feature {listing(unknown)}; the features are {listing(names, 30)}.")
    return [names[place] for found in indices.values() for place in found]


def grouping_options(given: dict[str, Any], inputs: Inputs) -> dict[str, Any]:
    """`groups` and `one_hot`, as an `Explainer` takes them."""
    is_correlated = [text.lower() for text in given["groups"]] == [CORRELATED]
    groups = CORRELATED if is_correlated else _parse_groups(given["groups"], list(inputs.table.columns))
    return {"groups": groups, "one_hot": True if given["one_hot"] == ["all"] else given["one_hot"]}


def _parse_groups(texts: tuple[str, ...], columns: list[str]) -> dict[str, list[str]]:
    spellings = {loose(column): column for column in columns}
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, equals, listed = text.partition("=")
        if not (name and equals and listed):
            raise InputError(f"--group takes NAME=COLUMN,COLUMN, or the word correlated alone; got {text!r}.")
        found = [item if item in columns else spellings.get(loose(item), item) for item in listed.split(",")]
        groups.setdefault(name, []).extend(found)
    return groups

"""The model, data and background that `esvbench explain` is given."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from esvbench.adapters import adapt
from esvbench.adapters.base import Adapter
from esvbench.adapters.columns import ANY, NUMBER, TEXT, Column, FileColumn
from esvbench.data.correlated import CORRELATED
from esvbench.data.tokens import column_codes
from esvbench.errors import InputError, listing, naming_model_errors
from esvbench.files.models import load_model, model_file
from esvbench.files.tables.reading import Label, read_tables
from esvbench.files.tables.sheet import Hints, loose, match_columns
from esvbench.results.rows import Sources


class Inputs(NamedTuple):
    model: Any
    model_file: Path | None
    table: pd.DataFrame
    background: pd.DataFrame | None
    names: Sources  # Of the files, without their folders.
    labels: pd.Series | None = None


def demo_inputs(with_background: bool) -> Inputs:
    from esvbench.experiments.adult import demo_model

    model, table, background = demo_model()
    if not with_background:
        return Inputs(model, None, table, None, Sources(data="the Adult test data"))
    return Inputs(model, None, table, background, Sources("", "the Adult test data", "the Adult training data"))


def read_inputs(
    source: str, data: Path, background: Path | None, given: dict[str, Any], label: str | None = None
) -> Inputs:
    """The background may be the data itself. `label` names a column of the data."""
    model = load_model(source, given["trust"])
    with naming_model_errors():
        adapter = adapt(model)
        trained = adapter.columns()
        wanted_label = Label(label, _label_kind(adapter)) if label else None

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

    hints = Hints(**{name: given[name] for name in ("encoding", "decimal", "dates", "sheet", "header", "drop")})
    paths = [data] if background in (None, data) else [data, background]
    tables = read_tables(
        [path for path in paths if path], trained.names or given["features"], kinds, hints, wanted_label
    )
    labels = tables[0].pop(label) if label else None
    if background == data:
        _require_different_rows(tables[0], data)
    names = ["standard input" if path.name == "-" else path.name for path in (Path(source), data, background) if path]
    return Inputs(model, model_file(source), tables[0], tables[-1] if background else None, Sources(*names), labels)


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

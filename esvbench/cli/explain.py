"""esvbench explain"""

import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from esvbench.cli import options
from esvbench.errors import InputError, naming_model_errors

_METHODS = ("shapley", "lime", "patterns")
_PASSED_ON = ("model_output", "solver", "seed", "budget", "max_group_size", "samples", "max_features")
_ROWS_IN_FULL = 10


@click.command("explain")
@click.argument("model", required=False)
@click.argument("data", type=options.INPUT_FILE, required=False)
@click.option("--row", "--rows", "rows", default="0", show_default=True, help="From 0: 3, 0-9, 1,4-6 or all.")
@click.option("--background", type=options.INPUT_FILE, help="Rows that stand in for absent features.  [default: DATA]")
@click.option("--background-sample", type=int, help="Use only this many random background rows.")
@click.option(
    "--method",
    "--methods",
    "methods",
    multiple=True,
    help="shapley, lime, patterns, a list of them, or all.  [default: shapley]",
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    help="Class to explain; repeatable.  [default: the second of two, or else the predicted one]",
)
@click.option(
    "--model-output",
    type=click.Choice(["default", "raw"]),
    default="default",
    help="raw explains the library's raw score, such as log-odds.",
)
@click.option("--solver", default="auto", show_default=True, help="Or linear, table or estimate.")
@click.option("--group", "groups", metavar="NAME=A,B", multiple=True, help="Columns that act as one; repeatable.")
@click.option("--budget", type=int, help="Most model rows per row.  [default: exact to 4,000,000, else 250,000]")
@click.option("--max-group-size", default=2, show_default=True, help="Largest groups for a wide model.")
@click.option(
    "--samples", default="4000", show_default=True, callback=options.number_or_all, help="LIME masks, or all."
)
@click.option("--max-features", default=10, show_default=True, help="Features in LIME's fit.")
@click.option("--limit", default="4", show_default=True, callback=options.number_or_all, help="Patterns, or all.")
@click.option("--seed", default=0, show_default=True)
@click.option("--workers", default=1, show_default=True, help="Local worker processes.")
@options.scheduler
@click.option("--trust", is_flag=True, help="Allow a MODEL that can run code when it is loaded.")
@click.option("--features", callback=options.comma_list, help="The columns, for a model that knows no names.")
@click.option("--text", metavar="COLUMN", multiple=True, help="A column to keep as text; repeatable.")
@click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="Order of a date, where a file leaves it open.")
@options.spelling
@options.output_format
@click.option("--out", "outs", type=options.OUTPUT_FILE, multiple=True, help="A .csv, .json, .png or .html file.")
@click.option("--demo", is_flag=True, help="Explain a model of the Adult census data; needs no files.")
def command(
    model: str | None,
    data: Path | None,
    rows: str,
    background: Path | None,
    methods: tuple[str, ...],
    groups: tuple[str, ...],
    output_format: str,
    outs: tuple[Path, ...],
    demo: bool,
    **given: Any,
) -> None:
    """Explain MODEL's predictions for rows of DATA.

    MODEL is a .skops or .onnx file, module:name, or a joblib or pickle file. DATA is CSV, TSV, Parquet
    or xlsx.

    \b
    Examples:
      esvbench explain --demo
      esvbench explain model.skops people.csv --row 3
      esvbench explain model.joblib people.xlsx --trust --row 0-99 --out report.html
    """
    if (model or background) if demo else (data is None):
        raise click.UsageError("Give MODEL and DATA, or --demo alone.")
    from esvbench.explaining.engine import analyse
    from esvbench.explaining.request import Request
    from esvbench.files.writing import json_text, prepare_output
    from esvbench.system.cluster import dask_client
    from esvbench.views import export

    request = Request(
        _parse_methods(methods),
        target=list(given["targets"]) or None,
        limit=None if given["limit"] == "all" else given["limit"],
        **{name: given[name] for name in _PASSED_ON},
    )
    for out in outs:
        prepare_output(out, export.SUFFIXES, [Path(source) for source in (model, data, background) if source])

    # A model that prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), dask_client(given["scheduler"]) as client:
        if model is None or data is None:
            from esvbench.experiments.adult import demo_model

            loaded, table, background_table = demo_model()
        else:
            loaded, table, background_table = _read_inputs(model, data, background, given)
        results = analyse(
            loaded,
            table.iloc[_parse_rows(rows, len(table))],
            background_table,
            request,
            groups=_parse_groups(groups, list(table.columns)),
            workers=client or given["workers"],
            background_sample=given["background_sample"],
        )
    if output_format == "json":
        click.echo(json_text(export.records(results)), nl=False)
    else:
        options.show(export.sections(results, _ROWS_IN_FULL))
    for out in outs:
        export.write(out, results)
        options.tell(f"Wrote {out}")


def _read_inputs(model: str, data: Path, background: Path | None, given: dict[str, Any]) -> tuple[Any, Any, Any]:
    from esvbench.adapters import adapt
    from esvbench.adapters.base import TEXT
    from esvbench.files.data import Hints, choose_columns, read_table
    from esvbench.files.models import load_model

    loaded = load_model(model, given["trust"])
    with naming_model_errors():
        adapter = adapt(loaded)
        columns = adapter.columns()
    hints = Hints(**{name: given[name] for name in ("encoding", "decimal", "dates", "sheet", "drop")})

    def kinds(names: list[str]) -> dict[str, Any]:
        if columns.width not in (None, len(names)):
            raise InputError(
                f"The model takes {columns.width} features and knows no names for them, and {data} has "
                f"{len(names)} columns; choose them with --features or --drop."
            )
        as_text = [names[place] for place in choose_columns(data, names, given["text"]).values()]
        return adapter.column_kinds(names) | dict.fromkeys(as_text, TEXT)

    table = read_table(data, columns.names or given["features"], kinds, hints)
    if background is None:
        return loaded, table, table
    return loaded, table, read_table(background, list(table.columns), kinds, hints)


def _parse_methods(texts: tuple[str, ...]) -> tuple[str, ...]:
    names = [name.strip().lower() for text in texts or ["shapley"] for name in text.split(",")]
    if unknown := [name for name in names if name not in (*_METHODS, "all")]:
        raise InputError(f"Unknown method {unknown[0]!r}; choose from shapley, lime, patterns and all.")
    return tuple(method for method in _METHODS if method in names or "all" in names)


def _parse_rows(text: str, count: int) -> list[int]:
    if text.lower() == "all":
        return list(range(count))
    rows: list[int] = []
    for piece in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,18})(?:-(\d{1,18}))?\s*", piece)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise InputError(f"--row takes numbers from 0, rising ranges such as 0-9, or all; got {piece!r}.")
        first, last = int(match[1]), int(match[2] or match[1])
        if last >= count:
            raise InputError(f"There is no row {last}; the data has rows 0 to {count - 1}.")
        rows += range(first, last + 1)
    return rows


def _parse_groups(texts: tuple[str, ...], columns: list[str]) -> dict[str, list[str]]:
    from esvbench.files.sheets import loose

    spellings = {loose(column): column for column in columns}
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, equals, listed = text.partition("=")
        if not (name and equals and listed):
            raise InputError(f"--group takes NAME=COLUMN,COLUMN; got {text!r}.")
        found = [item if item in columns else spellings.get(loose(item), item) for item in listed.split(",")]
        groups.setdefault(name, []).extend(found)
    return groups

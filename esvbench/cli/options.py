"""Options and output that several commands share."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esvbench.errors import InputError

if TYPE_CHECKING:
    from esvbench.explaining.methods.base import Method
    from esvbench.views.report_options import ReportOptions
    from esvbench.views.sections import Section

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DATA_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
_PIPED_WIDTH = 160


def together(*options: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


def comma_list(_: Any, __: Any, text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def number_or_all(_: Any, __: Any, text: str) -> int | str:
    if text.lower() == "all":
        return "all"
    if not text.isdecimal():
        raise click.BadParameter(f"{text!r} is neither a whole number nor 'all'.")
    return int(text)


folder = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    show_default=True,
    help="Folder of the results.",
)
resume = click.option("--resume", is_flag=True, help="Continue the run in that folder, with its settings.")
run = together(folder, resume, click.option("--config", type=INPUT_FILE, help="TOML preset; options override it."))
seed = click.option("--seed", type=int, help="Seed of everything random.  [default: 0]")
n_max = click.option("--n-max", type=int, help="Most players.  [default: 23]")
lime_size = together(
    click.option("--workers", metavar="N|LIST", help="8 means 1, 2, 4 and 8; a list means itself.  [default: 8]"),
    click.option("--instances", type=int, help="Test rows to explain.  [default: 100; for reproduce, 24]"),
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
methods = together(
    click.option(
        "--method",
        "--methods",
        "methods",
        multiple=True,
        help="shapley, lime, patterns, a list of them, or all.  [default: shapley]",
    ),
    click.option(
        "--samples",
        default="4000",
        show_default=True,
        callback=number_or_all,
        help="LIME masks, or all. Its default precision is 0.02.",
    ),
    click.option("--max-features", default=10, show_default=True, help="Features in LIME's fit."),
    click.option("--limit", default="4", show_default=True, callback=number_or_all, help="Patterns, or all."),
)
sampling = together(
    click.option(
        "--precision",
        type=float,
        help="Stop once errors are this share of the largest value.  [default, if no budget: 0.01]",
    ),
    click.option("--max-group-size", default=2, show_default=True, help="Largest groups, where there are too many."),
    click.option("--seed", default=0, show_default=True),
    click.option("--workers", default=1, show_default=True, help="Local worker processes."),
    scheduler,
)
solving = together(
    click.option(
        "--solver", default="auto", show_default=True, help="Or linear, trees, products, sum, table or estimate."
    ),
    sampling,
)
output_format = click.option(
    "--format", "output_format", type=click.Choice(["table", "json"]), default="table", show_default=True
)
spelling = together(
    click.option("--decimal", type=click.Choice([".", ","]), help="Decimal mark, where a file leaves it open."),
    click.option("--encoding", help="Text encoding, where it is not UTF-8, UTF-16 or cp1252."),
    click.option("--sheet", help="Worksheet, where several could hold the data."),
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns, if that is open."
    ),
    click.option("--drop", metavar="COLUMN", multiple=True, help="A column to ignore; repeatable."),
)
model_output = click.option(
    "--model-output",
    type=click.Choice(["default", "raw"]),
    default="default",
    help="raw explains the library's raw score, such as log-odds.",
)
grouping = together(
    click.option(
        "--group",
        "--groups",
        "groups",
        metavar="NAME=A,B|correlated",
        multiple=True,
        help="Columns that act as one; repeatable. Or find the correlated ones.",
    ),
    click.option("--one-hot", metavar="LIST", callback=comma_list, help="Prefixes of one-hot columns to join, or all."),
)
model_and_data = together(
    click.option("--trust", is_flag=True, help="Allow a MODEL that can run code when it is loaded."),
    click.option("--features", callback=comma_list, help="The columns, for a model that knows no names."),
    click.option("--text", metavar="COLUMN", multiple=True, help="A column to keep as text; repeatable."),
    click.option("--number", metavar="COLUMN", multiple=True, help="A column to read as plain numbers; repeatable."),
    click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="Order of a date, where a file leaves it open."),
    spelling,
)
outputs = click.option(
    "--out", "outs", type=OUTPUT_FILE, multiple=True, help="A .csv, .parquet, .json, .png or .html file."
)
layout = together(
    click.option("--keep", metavar="COLUMN", multiple=True, help="A column to carry into the output; repeatable."),
    click.option(
        "--layout",
        type=click.Choice(["long", "wide"]),
        help="A line for each row and feature, or for each row.  [default: long]",
    ),
    click.option("--reasons", metavar="K", type=int, help="Write a line for each row, with its K largest effects."),
    click.option("--direction", type=click.Choice(["up", "down"]), help="Only reasons that raise or lower the output."),
)
report = together(
    click.option("--title", help="The report's heading."),
    click.option("--note", "--notes", "notes", multiple=True, help="A paragraph under the heading; repeatable."),
    click.option(
        "--class-names",
        metavar="LIST",
        callback=comma_list,
        help="For the report: 0=repaid,1=default or repaid,default.",
    ),
    click.option(
        "--sections",
        metavar="LIST",
        callback=comma_list,
        help="Of importance, effects, groups, hierarchy, interactions, dependence, examples and terms.  [default: all]",
    ),
)


def report_options(given: dict[str, Any]) -> ReportOptions:
    from esvbench.views.report_options import ReportOptions

    names = given["class_names"]
    if names and any("=" in name for name in names):
        if not all("=" in name for name in names):
            raise InputError("Give every class name with its label, as in 0=repaid,1=default, or none of them.")
        names = {label.strip(): name.strip() for label, _, name in (pair.rpartition("=") for pair in names)}
    return ReportOptions.of(given["title"], given["notes"], names, given["sections"])


def chosen_methods(given: dict[str, Any]) -> list[Method]:
    """From `--method`. Each method takes the options that have the names of its fields."""
    from esvbench.results.registry import METHODS, find_method

    names = {name.strip().lower() for text in given["methods"] or ["shapley"] for name in text.split(",")}
    if unknown := sorted(names - {*METHODS, "all"}):
        raise InputError(f"Unknown method {unknown[0]!r}; choose from {', '.join(METHODS)} and all.")
    values = given | {"limit": None if given["limit"] == "all" else given["limit"]}
    kinds = [find_method(name) for name in METHODS if name in names or "all" in names]
    return [
        kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values}) for kind in kinds
    ]


def show(sections: Iterable[Section]) -> None:
    from rich.console import Console

    from esvbench.views.sections import print_sections

    console = Console()
    print_sections(console if console.is_terminal else Console(width=_PIPED_WIDTH), sections)


def tell(message: str) -> None:
    """A line beside the results, which stays out of a pipe."""
    from esvbench.files.writing import printable

    click.echo(printable(message), err=True)

"""Titled tables, and their forms for a terminal, Markdown and a page."""

import base64
import io
import numbers
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from esvbench.files.writing import printable

if TYPE_CHECKING:
    from jinja2 import Environment

SHOWN_LINES = 20
_MARKDOWN_MARKS = re.compile(r"([\\|<>\[\]`*])")


class Section(NamedTuple):
    title: str
    notes: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: Any = None  # Shown on pages only.
    terms: Mapping[str, str] | None = None  # Names with a line each; also on pages only.
    tones: Sequence[str] = ()  # For each row of the table, on pages: good, bad, odd or open.


def leading_lines(title: str, notes: list[str], frame: pd.DataFrame, total: int | None = None) -> Section:
    """A section with the first lines of a table. `total` is its length, if the frame is already cut short."""
    total = len(frame) if total is None else total
    if total > SHOWN_LINES:
        notes = [*notes, f"The first {SHOWN_LINES} of {total:,} are shown."]
    return Section(title, notes, frame.head(SHOWN_LINES) if total else None)


def number(value: float, digits: int = 4) -> str:
    if value == float("inf"):
        return "unknown"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(printable, value))
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number(float(value)) if isinstance(value, numbers.Real) else printable(value)


def _columns(table: pd.DataFrame) -> list[tuple[str, bool]]:
    """Each heading, and whether its column is aligned to the right."""
    return [(printable(name), dtype.kind in "iuf") for name, dtype in table.dtypes.items()]


def _rows(table: pd.DataFrame) -> list[list[str]]:
    return [[_cell(value) for value in row] for row in table.itertuples(index=False)]


def print_sections(console: Console, sections: Iterable[Section]) -> None:
    for section in sections:
        console.print(Text(printable(section.title), style="bold"))
        for note in section.notes:
            console.print(Text(printable(note)))
        if section.table is not None:
            table = Table(box=box.SIMPLE_HEAD if console.is_terminal else None, show_edge=False)
            for heading, right in _columns(section.table):
                table.add_column(Text(heading), justify="right" if right else "left", overflow="fold")
            for row in _rows(section.table):
                table.add_row(*map(Text, row))
            console.print(table)
        console.print()


def plain_text(sections: Iterable[Section]) -> str:
    stream = io.StringIO()
    print_sections(Console(file=stream, width=110, force_terminal=False, force_jupyter=False), sections)
    return "\n".join(line.rstrip() for line in stream.getvalue().splitlines()).strip()


def markdown(section: Section) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(_MARKDOWN_MARKS.sub(r"\\\1", cell) for cell in cells) + " |"

    tables = []
    if section.table is not None:
        headings = [heading for heading, _ in _columns(section.table)]
        tables = ["\n".join([line(headings), line("---" for _ in headings), *map(line, _rows(section.table))])]
    notes = [_MARKDOWN_MARKS.sub(r"\\\1", printable(note)) for note in section.notes]
    return "\n\n".join([f"## {section.title}", *tables, *notes]) + "\n"


def html(sections: Iterable[Section], page_title: str | None = None) -> str:
    """A whole self-contained page if it has a title, and otherwise a fragment for a notebook."""
    return _templates().get_template("page.html").render(sections=sections, title=page_title)


def _image_address(figure: Any) -> str:
    import matplotlib

    stream = io.BytesIO()
    # Text stays text, so the browser's fonts cover every script.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "esvbench"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        if layout := figure.get_layout_engine():  # If left to `savefig`, the layout would cost a whole extra draw.
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(stream, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()


@cache
def _templates() -> Environment:
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader("esvbench.views", "."), autoescape=True, trim_blocks=True)
    environment.filters.update(printable=printable, columns=_columns, rows=_rows, address=_image_address)
    return environment

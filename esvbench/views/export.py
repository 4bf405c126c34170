"""A finished job as printed sections, and as the file that a suffix names."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from esvbench.files.unfinished import Parts
from esvbench.files.writing import replacing, write_text
from esvbench.results.base import Result
from esvbench.results.overview import ROWS_IN_FULL, Overview
from esvbench.views import lines as line_files
from esvbench.views.sections import Section, html
from esvbench.views.summaries import sections_of

_LINE_SUFFIXES = (".csv", ".parquet", ".json")
SUFFIXES = (*_LINE_SUFFIXES, ".png", ".html")


def lines(analysis: line_files.Analysis, suffixes: Iterable[str]) -> dict[str, bytes]:
    """For those of the suffixes whose files hold every row."""
    return {suffix: line_files.as_bytes(analysis, suffix) for suffix in suffixes if suffix in _LINE_SUFFIXES}


def write_lines(stream: IO[bytes], suffix: str, parts: Parts) -> None:
    line_files.join(stream, suffix, parts.lines(suffix))


def write(path: Path, parts: Parts) -> None:
    suffix = path.suffix.lower()
    if suffix in _LINE_SUFFIXES:
        with replacing(path) as stream:
            write_lines(stream, suffix, parts)
    elif suffix == ".html":
        write_text(path, html(_page_sections(parts.overviews), "esvbench explanation"))
    else:
        from esvbench.views.canvas import save_png, stacked_axes

        panels = stacked_axes(len(parts.overviews))
        for overview, axes in zip(parts.overviews, panels, strict=True):
            _draw(overview if overview.rows > 1 else overview.first_rows[0][0], axes)
        save_png(panels[0].figure, path)


def terminal_sections(overviews: list[Overview]) -> Iterator[Section]:
    """A summary if there are several rows, and each row in full if there are only a few."""
    count = overviews[0].rows
    shown = [*(overviews if count > 1 else ()), *(_first_rows(overviews) if count <= ROWS_IN_FULL else ())]
    for one in shown:
        yield from sections_of(one)
    if count > ROWS_IN_FULL:
        yield Section("For each row's own values, write a .csv, .parquet or .json file with --out.")


def _page_sections(overviews: list[Overview]) -> Iterator[Section]:
    count = overviews[0].rows
    for overview in overviews if count > 1 else ():
        yield sections_of(overview)[0]._replace(figure=_figure(overview))
    for result in _first_rows(overviews):
        own = sections_of(result)
        for place, kind in enumerate(result.plot_kinds):
            section = own[place] if place < len(own) else Section(kind.capitalize())
            yield section._replace(figure=_figure(result, kind))
    if count > ROWS_IN_FULL:
        yield Section(f"The first {ROWS_IN_FULL} of {count:,} rows are shown; CSV, Parquet and JSON hold them all.")


def _first_rows(overviews: list[Overview]) -> Iterator[Result]:
    """Row by row, each with all its methods and targets."""
    by_overview = ([result for part in overview.first_rows for result in part] for overview in overviews)
    return (result for row in zip(*by_overview, strict=True) for result in row)


def _figure(shown: Overview | Result, kind: str | None = None) -> Any:
    from esvbench.views.canvas import stacked_axes

    return _draw(shown, stacked_axes(1)[0], kind).figure


def _draw(shown: Overview | Result, axes: Any, kind: str | None = None) -> Any:
    from esvbench.views.figures import draw_overview

    return draw_overview(shown, axes) if isinstance(shown, Overview) else shown.plot(kind, ax=axes)

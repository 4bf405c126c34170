"""The results of several methods and targets on the same rows, as JSON records, printed sections and files."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from esvbench.files.writing import json_text, write_csv, write_text
from esvbench.results.base import Result, Results
from esvbench.views.labels import shown_value
from esvbench.views.sections import Section, html
from esvbench.views.summaries import sections_of

SUFFIXES = (".csv", ".json", ".png", ".html")
_ROWS_ON_A_PAGE = 10

Analysis = Sequence[Results[Any]]  # For each method in turn, the results for each target.


def records(analysis: Analysis) -> list[dict[str, Any]]:
    """One object per row and target: the Shapley fields at the top, and each other method under its own name."""
    by_method = [list(own) for _, own in groupby(analysis, lambda results: results.method)]
    # Patterns are for the predicted class, so every target has the same ones.
    by_target = [[own[target % len(own)] for own in by_method] for target in range(len(by_method[0]))]
    return [_record([results[row] for results in own]) for row in range(len(analysis[0])) for own in by_target]


def sections(analysis: Analysis, most_rows: int, with_figures: bool = False) -> Iterator[Section]:
    """A summary if there are several rows, then the first rows in full."""
    count = len(analysis[0])
    for results in analysis if count > 1 else ():
        yield sections_of(results)[0]._replace(figure=_figure(results) if with_figures else None)
    for result in (results[row] for row in range(min(count, most_rows)) for results in analysis):
        own = sections_of(result)
        if not with_figures:
            yield from own
            continue
        for place, kind in enumerate(result.plot_kinds):
            section = own[place] if place < len(own) else Section(kind.capitalize())
            yield section._replace(figure=_figure(result, kind))
    if count > most_rows:
        yield Section(f"The first {most_rows} of {count:,} rows are shown; CSV and JSON hold them all.")


def write(path: Path, analysis: Analysis) -> None:
    """Write the form that the suffix names."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        write_text(path, json_text(records(analysis)))
    elif suffix == ".html":
        write_text(path, html(sections(analysis, _ROWS_ON_A_PAGE, with_figures=True), "esvbench explanation"))
    elif suffix == ".csv":
        write_csv(path, pd.concat(map(_lines, analysis)))
    else:
        from esvbench.views.canvas import save_png, stacked_axes

        drawn = [results if len(results) > 1 else results[0] for results in analysis]
        for result, axes in zip(drawn, panels := stacked_axes(len(drawn)), strict=True):
            result.plot(ax=axes)
        save_png(panels[0].figure, path)


def _record(results: list[Result]) -> dict[str, Any]:
    record = Result.to_dict(results[0])
    for result in results:
        record |= result.to_dict() if result.method == "shapley" else {result.method: result.to_dict()}
    return record


def _lines(results: Results[Any]) -> pd.DataFrame:
    frame = results.to_frame()
    frame.insert(0, "method", results.method)
    if "pattern" in frame:
        frame["pattern"] = [" + ".join(map(str, pattern)) for pattern in frame["pattern"]]
    if "value" in frame and frame["value"].dtype == object:
        frame["value"] = frame["value"].map(lambda cell: shown_value(cell) if isinstance(cell, tuple) else cell)
    return frame


def _figure(result: Any, kind: str | None = None) -> Any:
    from esvbench.views.canvas import stacked_axes

    return result.plot(kind, ax=stacked_axes(1)[0]).figure

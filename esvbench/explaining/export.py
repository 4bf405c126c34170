"""The results of several methods on several rows, as JSON records, printed sections and files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from esvbench.explaining.collection import Results
from esvbench.explaining.result import Result
from esvbench.files.writing import json_text, write_csv, write_text
from esvbench.views.sections import Section, html

SUFFIXES = (".csv", ".json", ".png", ".html")
_ROWS_ON_A_PAGE = 10

Answers = list[list[Result]]  # For each row, one result per method.


def records(answers: Answers) -> list[dict[str, Any]]:
    """One object per row: the Shapley fields at the top, and each other method under its own name."""
    rows = []
    for results in answers:
        record = Result.to_dict(results[0])
        for result in results:
            record |= result.to_dict() if result.method == "shapley" else {result.method: result.to_dict()}
        rows.append(record)
    return rows


def sections(answers: Answers, most_rows: int, with_figures: bool = False) -> Iterator[Section]:
    """A summary if there are several rows, then the first rows in full."""
    for results in _by_method(answers) if len(answers) > 1 else ():
        yield results.sections()[0]._replace(figure=_figure(results) if with_figures else None)
    for result in (result for results in answers[:most_rows] for result in results):
        own = result.sections()
        for place, kind in enumerate(result.plot_kinds):
            if with_figures:
                section = own[place] if place < len(own) else Section(kind.capitalize())
                yield section._replace(figure=_figure(result, kind=kind))
            elif place < len(own):
                yield own[place]
    if len(answers) > most_rows:
        yield Section(f"The first {most_rows} of {len(answers):,} rows are shown; CSV and JSON hold them all.")


def write(path: Path, answers: Answers) -> None:
    """Write the form that the suffix names."""
    suffix, methods = path.suffix.lower(), _by_method(answers)
    if suffix == ".json":
        write_text(path, json_text(records(answers)))
    elif suffix == ".html":
        write_text(path, html(sections(answers, _ROWS_ON_A_PAGE, with_figures=True), "esvbench explanation"))
    elif suffix == ".csv":
        frame = pd.concat({one[0].method: one.to_frame() for one in methods}, names=["method"]).reset_index(0)
        write_csv(path, frame.map(lambda cell: " + ".join(map(str, cell)) if isinstance(cell, tuple) else cell))
    else:
        from esvbench.views.canvas import save_png, stacked_axes

        drawn = [one if len(one) > 1 else one[0] for one in methods]
        for result, axes in zip(drawn, panels := stacked_axes(len(drawn)), strict=True):
            result.plot(ax=axes)
        save_png(panels[0].figure, path)


def _by_method(answers: Answers) -> list[Results[Any]]:
    return [Results(results) for results in zip(*answers, strict=True)]


def _figure(result: Any, **options: Any) -> Any:
    from esvbench.views.canvas import stacked_axes

    return result.plot(ax=stacked_axes(1)[0], **options).figure

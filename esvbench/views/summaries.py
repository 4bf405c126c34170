"""Results as titled tables, for a terminal, a notebook or a page."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from esvbench.results.base import Result, as_results
from esvbench.results.compared import Compared
from esvbench.results.overview import ROWS_IN_FULL, Overview
from esvbench.solvers.groups.sizes import SizeSums
from esvbench.views import labels
from esvbench.views.methods.base import views_of
from esvbench.views.sections import Section, leading_lines
from esvbench.views.words import dropped_shortcut_notes, value_function_notes

_SHOWN_COLUMNS = 8


def sections_of(shown: Any) -> list[Section]:
    """Takes one row's result, many rows', or several side by side."""
    if isinstance(shown, Result):
        return views_of(shown.method).row_sections(shown)
    if not isinstance(shown, Compared):
        return [_summary(Overview.of(shown))]
    if all(isinstance(member, Result) for member in shown.values()):
        return [section for member in shown.values() for section in sections_of(member)]
    overviews = overviews_of(shown)
    return [_side_by_side(f"Importance by {shown.by or 'class'}", overviews[0], labels.series_of(overviews))]


def overviews_of(shown: Any) -> list[Overview]:
    """Results side by side have an overview each, and any others have one."""
    if not isinstance(shown, Compared):
        return [Overview.of(as_results(shown))]
    return [
        replace(Overview.of(as_results(member)), by=shown.by, cohort=labels.shown_value(label))
        for label, member in shown.items()
    ]


def terminal_sections(overviews: list[Overview], wrote_files: bool) -> Iterator[Section]:
    """A summary if there are several rows, and each row in full if there are only a few."""
    count = overviews[0].rows
    if count > 1:
        yield from map(_summary, overviews)
    if count > ROWS_IN_FULL:
        if not wrote_files:
            yield Section("For each row's own values, write a .csv, .parquet or .json file with --out.")
        return
    for result in first_rows(overviews, count):
        yield from sections_of(result)


def first_rows(overviews: list[Overview], count: int) -> Iterator[Result]:
    """Goes row by row, each with all its methods and targets."""
    by_overview = ([result for chunk in overview.first_rows for result in chunk][:count] for overview in overviews)
    return (result for row in zip(*by_overview, strict=True) for result in row)


def _summary(overview: Overview) -> Section:
    heading = labels.rows_heading(overview).replace("\n", "; ")
    if not overview.rows:
        return Section(heading)
    about = value_function_notes(overview.value_function, overview.sources.background)
    about += dropped_shortcut_notes(overview.dropped_shortcuts)
    if len(overview.by_class) > 1:
        section = _side_by_side(heading, overview, labels.with_row_counts(overview.by_class))
        return section._replace(notes=[*section.notes, *about])
    sums = overview.sums
    frame = pd.DataFrame({"feature": overview.features, "importance": sums.mean_sizes.values, "mean": sums.means})
    if sums.variances.any():
        frame["std_error"] = sums.mean_sizes.errors
    note = f"Importance is the mean absolute {labels.unit_of(overview.method)}, and mean the mean with its sign."
    return leading_lines(heading, [note, *about], frame.iloc[overview.ranking])


def _side_by_side(title: str, overview: Overview, series: dict[str, SizeSums]) -> Section:
    notes = [f"Each feature's mean absolute {labels.unit_of(overview.method)}."]
    if len(series) > _SHOWN_COLUMNS:
        notes.append(f"The first {_SHOWN_COLUMNS} of {len(series):,} columns are shown.")
    frame = pd.DataFrame({label: sums.mean_sizes.values for label, sums in series.items()})
    order = (-frame.sum(axis=1)).argsort(kind="stable")
    features = pd.Series(overview.features, name="feature", dtype=object)
    return leading_lines(title, notes, pd.concat([features, frame.iloc[:, :_SHOWN_COLUMNS]], axis=1).iloc[order])

"""Results as titled tables, for a terminal, a notebook or a page."""

from collections.abc import Iterator
from functools import singledispatch
from typing import Any

import pandas as pd

from esvbench.games.tables import members
from esvbench.results.base import Result, Results
from esvbench.results.compared import Compared
from esvbench.results.lime import LimeExplanation
from esvbench.results.overview import ROWS_IN_FULL, Overview
from esvbench.results.patterns import PatternExplanation
from esvbench.results.shapley import Explanation, groups_frame
from esvbench.solvers.groups.sizes import SizeSums
from esvbench.views import labels
from esvbench.views.sections import Section, number
from esvbench.views.words import counted, dropped_shortcut_notes

_SHOWN_LINES, _SHOWN_COLUMNS = 20, 8


@singledispatch
def sections_of(result: Any) -> list[Section]:
    raise NotImplementedError(type(result))


@sections_of.register(Results)
def _many_rows(results: Results[Any]) -> list[Section]:
    return sections_of(Overview.of(results))


@sections_of.register
def _compared(compared: Compared) -> list[Section]:
    if not compared or isinstance(next(iter(compared.values())), Result):
        return [section for own in compared.values() for section in sections_of(own)]
    overviews = overviews_of(compared)
    return [_side_by_side(f"Importance by {compared.by or 'class'}", overviews[0], labels.series_of(overviews))]


@sections_of.register
def _overview(overview: Overview) -> list[Section]:
    heading = labels.rows_heading(overview).replace("\n", "; ")
    if not overview.rows:
        return [Section(heading)]
    dropped = dropped_shortcut_notes(overview.dropped_shortcuts)
    if len(overview.by_class) > 1:
        section = _side_by_side(heading, overview, labels.with_row_counts(overview.by_class))
        return [section._replace(notes=[*section.notes, *dropped])]
    sums, unit = overview.sums, labels.UNITS[overview.method]
    columns = {"feature": overview.features, "importance": sums.mean_sizes.values, "mean": sums.means}
    errors = {"std_error": sums.mean_sizes.errors} if sums.variances.any() else {}
    note = f"Importance is the mean absolute {unit}, and mean the mean with its sign."
    return [_leading_lines(heading, [note, *dropped], pd.DataFrame(columns | errors).iloc[overview.ranking])]


def _side_by_side(title: str, overview: Overview, series: dict[str, SizeSums]) -> Section:
    frame = pd.DataFrame({label: sums.mean_sizes.values for label, sums in series.items()})
    order, notes = (
        (-frame.sum(axis=1)).argsort(kind="stable"),
        [f"Each feature's mean absolute {labels.UNITS[overview.method]}."],
    )
    if len(series) > _SHOWN_COLUMNS:
        notes.append(f"The first {_SHOWN_COLUMNS} of {len(series):,} columns are shown.")
    features = pd.Series(overview.features, name="feature", dtype=object)
    return _leading_lines(title, notes, pd.concat([features, frame.iloc[:, :_SHOWN_COLUMNS]], axis=1).iloc[order])


def overviews_of(shown: Any) -> list[Overview]:
    """Of one row, of many, or of each of several results side by side."""
    if not isinstance(shown, Compared):
        return [Overview.of(shown.as_results())]
    return [
        Overview.of(own.as_results(), cohort=f"{shown.by} = {labels.shown_value(label)}" if shown.by else "")
        for label, own in shown.items()
    ]


def terminal_sections(overviews: list[Overview]) -> Iterator[Section]:
    """A summary if there are several rows, and each row in full if there are only a few."""
    count = overviews[0].rows
    for shown in (*(overviews if count > 1 else ()), *first_rows(overviews, count if count <= ROWS_IN_FULL else 0)):
        yield from sections_of(shown)
    if count > ROWS_IN_FULL:
        yield Section("For each row's own values, write a .csv, .parquet or .json file with --out.")


def first_rows(overviews: list[Overview], count: int) -> Iterator[Result]:
    """Row by row, each with all its methods and targets."""
    by_overview = ([result for part in overview.first_rows for result in part][:count] for overview in overviews)
    return (result for row in zip(*by_overview, strict=True) for result in row)


def index_section(index: pd.Series) -> Section:
    largest = index.iloc[(-index.abs().to_numpy()).argsort(kind="stable")[:_SHOWN_LINES]]
    frame = pd.DataFrame({"players": largest.index.to_numpy(), "value": largest.to_numpy()})
    return _leading_lines(str(index.name), ["By falling size of value."], frame, len(index))


def groups_table(groups: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that would say nothing."""
    silent = {"std_error": not groups["std_error"].any(), "proven_best": groups["proven_best"].all()}
    return groups.drop(columns=[name for name, is_silent in silent.items() if is_silent])


@sections_of.register
def _shapley(result: Explanation) -> list[Section]:
    hidden = ["std_error"] if result.exact else []
    base = f"Base value {number(result.base_value)}"
    if result.base_std_error:
        base += f" (standard error {number(result.base_std_error)})"
    status = f"{'Exact' if result.exact else 'Estimate, not exact:'} Shapley values{labels.cost(result)}."
    ranked = result.ranked_groups(labels.SHOWN_GROUP_SIZE)
    groups = groups_table(groups_frame(labels.feature_labels(result, range(len(result.features))), ranked))
    way = "raise" if result.prediction >= result.base_value else "lower"
    note = f"The features that {way} the output most together{'' if result.exact else ' (estimate)'}."
    return [
        _row_section(result, [f"{base}. {status}"], _feature_lines(result).drop(columns=hidden)),
        _leading_lines("Top groups", [note if len(groups) else "No group moves the output."], groups),
    ]


@sections_of.register
def _lime(result: LimeExplanation) -> list[Section]:
    notes = [f"{labels.fit_quality(result)}; intercept {number(result.intercept)}{labels.cost(result)}."]
    if result.rows_per_sample:
        notes.append(f"Each mask met {counted(result.rows_per_sample, 'background row')}.")
    frame = _feature_lines(result).drop(columns=["std_error"] if result.exact else [])
    return [_row_section(result, notes, frame[frame["weight"] != 0])]


@sections_of.register
def _patterns(result: PatternExplanation) -> list[Section]:
    meaning = f"Minimal patterns: each keeps class {result.target}, and loses it without any one member."
    meaning = "Minimal winning coalitions: each loses without any one member." if result.target is None else meaning
    shown = [tuple(labels.feature_labels(result, members(mask))) for mask in result.masks[:_SHOWN_LINES]]
    columns = {
        "size": list(map(len, shown)),
        "pattern": [pattern or ("(no features)",) for pattern in shown],
        "score": result.scores[:_SHOWN_LINES],
    }
    frame = pd.DataFrame(columns if result.strict is None else columns | {"strict": result.strict[:_SHOWN_LINES]})
    notes = [meaning, *labels.pattern_notes(result)]
    return [_row_section(result, notes, frame, len(result.masks))]


def _row_section(result: Result, notes: list[str], frame: pd.DataFrame, total: int | None = None) -> Section:
    notes = [*notes, *dropped_shortcut_notes(result.dropped_shortcuts)]
    return _leading_lines(labels.row_heading(result), notes, frame, total)


def _feature_lines(result: Result) -> pd.DataFrame:
    frame = result.to_frame()
    return frame.assign(value=list(map(labels.shown_value, frame["value"].array))) if "value" in frame else frame


def _leading_lines(title: str, notes: list[str], frame: pd.DataFrame, total: int | None = None) -> Section:
    total = len(frame) if total is None else total
    if total > _SHOWN_LINES:
        notes = [*notes, f"The first {_SHOWN_LINES} of {total:,} are shown."]
    return Section(title, notes, frame.head(_SHOWN_LINES) if total else None)

"""Results as titled tables, for a terminal, a notebook or a page."""

from functools import singledispatch
from typing import Any

import pandas as pd

from esvbench.games.tables import members
from esvbench.results.base import Result, Results
from esvbench.results.lime import LimeExplanation
from esvbench.results.overview import Overview
from esvbench.results.patterns import PatternExplanation
from esvbench.results.shapley import Explanation
from esvbench.views import labels
from esvbench.views.sections import Section, number

_SHOWN_LINES = 20


@singledispatch
def sections_of(result: Any) -> list[Section]:
    raise NotImplementedError(type(result))


@sections_of.register(Results)
def _many_rows(results: Results[Any]) -> list[Section]:
    return sections_of(Overview.of(results))


@sections_of.register
def _overview(overview: Overview) -> list[Section]:
    heading = labels.rows_heading(overview).replace("\n", "; ")
    if not overview.rows:
        return [Section(heading)]
    means = {"mean size": overview.size_sums / overview.rows, "mean": overview.effect_sums / overview.rows}
    frame = pd.DataFrame({"feature": overview.features} | means).sort_values(
        "mean size", ascending=False, kind="stable"
    )
    return [
        _leading_lines(heading, [f"Each feature's {labels.UNITS[overview.method]}, averaged over the rows."], frame)
    ]


@sections_of.register
def _shapley(result: Explanation) -> list[Section]:
    hidden = ["std_error"] if result.exact else []
    base = f"Base value {number(result.base_value)}"
    if result.base_std_error:
        base += f" (standard error {number(result.base_std_error)})"
    cost = f" from {result.model_rows:,} model rows" if result.model_rows > 1 else ""
    status = f"Exact Shapley values{cost}." if result.exact else f"Estimate, not exact: Shapley values{cost}."
    groups = result.top_groups(labels.SHOWN_GROUP_SIZE).drop(columns=hidden)
    groups = groups.drop(columns="proven_best") if groups["proven_best"].all() else groups
    way = "raise" if result.prediction >= result.base_value else "lower"
    note = f"The features that {way} the output most together{'' if result.exact else ' (estimate)'}."
    return [
        _leading_lines(labels.row_heading(result), [f"{base}. {status}"], _feature_lines(result).drop(columns=hidden)),
        _leading_lines("Top groups", [note if len(groups) else "No group moves the output."], groups),
    ]


@sections_of.register
def _lime(result: LimeExplanation) -> list[Section]:
    notes = [f"{labels.fit_quality(result)}, intercept {number(result.intercept)}, {result.model_rows:,} model rows."]
    if result.rows_per_sample:
        notes.append(f"To fit the budget, each mask met {result.rows_per_sample:,} background rows.")
    frame = _feature_lines(result)
    return [_leading_lines(labels.row_heading(result), notes, frame[frame["weight"] != 0])]


@sections_of.register
def _patterns(result: PatternExplanation) -> list[Section]:
    meaning = f"Minimal patterns: each keeps class {result.target}, and loses it without any one member."
    shown = [tuple(labels.feature_labels(result, members(mask))) for mask in result.masks[:_SHOWN_LINES]]
    columns = {
        "size": list(map(len, shown)),
        "pattern": [pattern or ("(no features)",) for pattern in shown],
        "score": result.scores[:_SHOWN_LINES],
    }
    frame = pd.DataFrame(columns if result.strict is None else columns | {"strict": result.strict[:_SHOWN_LINES]})
    notes = [meaning, *labels.pattern_notes(result)]
    return [_leading_lines(labels.row_heading(result), notes, frame, len(result.masks))]


def _feature_lines(result: Result) -> pd.DataFrame:
    frame = result.to_frame()
    return frame.assign(value=list(map(labels.shown_value, frame["value"].array))) if "value" in frame else frame


def _leading_lines(title: str, notes: list[str], frame: pd.DataFrame, total: int | None = None) -> Section:
    total = len(frame) if total is None else total
    if total > _SHOWN_LINES:
        notes = [*notes, f"The first {_SHOWN_LINES} of {total:,} are shown."]
    return Section(title, notes, frame.head(_SHOWN_LINES) if total else None)

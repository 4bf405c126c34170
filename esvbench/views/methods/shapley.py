"""The views of Shapley values, with their groups and interactions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from esvbench.results.base import mean_of, ranking, rows_of
from esvbench.results.overview import Overview
from esvbench.results.shapley import Explanation, groups_frame, interactions_among, ranked_groups
from esvbench.solvers.groups.base import NEGLIGIBLE
from esvbench.views import charts, hierarchy, labels, means, model_charts, model_figures
from esvbench.views.canvas import drawn
from esvbench.views.labels import feature_labels
from esvbench.views.methods.base import Views, feature_lines, row_section
from esvbench.views.sections import Section, leading_lines, number
from esvbench.views.words import counted

_SHOWN_GROUP_SIZE = 6
_SHOWN_PAIRS = 5
_DEPENDENCE_FIGURES = 3


def _sections(result: Explanation) -> list[Section]:
    base = f"Base value {number(result.base_value)}"
    if result.base_std_error:
        base += f" (standard error {number(result.base_std_error)})"
    status = f"{labels.exactness(result)} Shapley values{labels.cost(result)}."
    names = feature_labels(result, range(len(result.features)))
    groups = _without_idle_columns(groups_frame(names, ranked_groups(result, _SHOWN_GROUP_SIZE)))
    way = "raise" if result.prediction >= result.base_value else "lower"
    note = f"The features that {way} the output most together{'' if result.exact else ' (estimate)'}."
    notes = [*means.findings(result, mean), status] if (mean := mean_of(result)) else [f"{base}. {status}"]
    return [
        row_section(result, notes, feature_lines(result)),
        leading_lines("Top groups", [note if len(groups) else "No group moves the output."], groups),
    ]


def _waterfall(result: Explanation, axes: Any, most: int) -> Any:
    values, errors = result.shapley.to_numpy(), result.std_error.to_numpy()
    shown, rest = np.split(ranking(values, result.varies), [most])
    names, steps, step_errors = feature_labels(result, shown), values[shown], errors[shown]
    if rest.size:
        names.append(feature_labels(result, rest)[0] if rest.size == 1 else f"{rest.size} other features")
        steps = np.r_[steps, values[rest].sum()]
        step_errors = np.r_[step_errors, np.hypot.reduce(errors[rest])]
    return charts.waterfall(
        axes, names, steps, step_errors, result.base_value, _title_with_intervals(result), means.ends_of(result)
    )


def _row_groups(result: Explanation, axes: Any, most: int) -> Any:
    groups = ranked_groups(result, min(most, _SHOWN_GROUP_SIZE))
    names = feature_labels(result, range(len(result.features)))
    return charts.top_groups(axes, names, groups, _title_with_intervals(result), is_signed=True)


def _row_interactions(result: Explanation, axes: Any, most: int) -> Any:
    values = result.shapley.to_numpy()
    shown = ranking(values, result.varies)[:most]
    matrix = interactions_among(result, shown).values
    floor = NEGLIGIBLE * np.abs(values).max(initial=0)
    return charts.interactions(axes, feature_labels(result, shown), matrix, floor, labels.row_title(result))


def _model_groups(overview: Overview, axes: Any, most: int) -> Any:
    groups = overview.study.top_groups(min(most, _SHOWN_GROUP_SIZE))
    title = labels.sample_title(overview, overview.study.row_count, "are used")
    return charts.top_groups(axes, list(map(str, overview.features)), groups, title, is_signed=False)


def _model_interactions(overview: Overview, axes: Any, most: int) -> Any:
    """Draws the interactions among the features of the strongest pairs."""
    pairs, strengths, _ = overview.study.strong_pairs
    title = labels.sample_title(overview, overview.study.row_count, "are used")
    if not pairs.size:
        return charts.remark(charts.rows_axes(axes, [], title), "No two features interact.")
    chosen = pd.unique(pairs.ravel())[: max(2, most)]
    shown = overview.ranking[np.isin(overview.ranking, chosen)]
    matrix = np.zeros((shown.size, shown.size))
    for (first, second), strength in zip(pairs, strengths.values, strict=True):
        indices = np.flatnonzero((shown == first) | (shown == second))
        if indices.size == 2:
            matrix[indices.max(), indices.min()] = strength
    if left_out := len(overview.features) - shown.size:
        title += f"\n{counted(left_out, 'feature')} with weaker interactions left out"
    return model_charts.strengths(axes, [str(overview.features[player]) for player in shown], matrix, title)


def _report_sections(overview: Overview) -> Iterator[Section]:
    note = "Of each size, the features that move the output most together. A size that adds nothing is left out."
    groups = _without_idle_columns(groups_frame(overview.features, overview.study.top_groups(_SHOWN_GROUP_SIZE)))
    groups = groups.rename(columns={"group_value": "mean size"})
    if overview.study.row_count < overview.rows:
        groups = groups.drop(columns="proven_best", errors="ignore")
    yield Section("Top groups", [note], groups, drawn(_model_groups, overview))

    if hierarchy.can_be_drawn(overview):
        note = "Features that carry the same information share their effect. Each branch shows what they do together."
        yield Section("Features that belong together", [note], figure=drawn(hierarchy.figure, overview))

    pairs = overview.study.pairs_frame(overview.features, _SHOWN_PAIRS).rename(columns={"strength": "mean size"})
    table = _without_idle_columns(pairs) if len(pairs) else None
    yield Section("Interactions", [], table, drawn(_model_interactions, overview))

    if rows_of(overview.sample).values is not None:
        for name in (overview.features[player] for player in overview.ranking[:_DEPENDENCE_FIGURES]):
            yield Section(f"The effect of {name}", figure=drawn(model_figures.dependence, overview, feature=name))


def _without_idle_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Drops the errors if all are 0, and the proofs if all hold."""
    if not table["std_error"].any():
        table = table.drop(columns="std_error")
    return table.drop(columns="proven_best") if "proven_best" in table and table["proven_best"].all() else table


def _title_with_intervals(result: Explanation) -> str:
    return labels.row_title(result) + ("" if result.exact else ", with 95% intervals")


SHAPLEY_VIEWS = Views(
    unit="Shapley value",
    terms={
        "Base value": "The model's mean output over the background or, where there is none, over its training data.",
        "Shapley value": "How far a feature moves one row's output. They add up to the output less the base value.",
        "Group value": "How far some features move the output together, when they are switched on as one.",
        "Interaction": "How much one feature's effect changes when another is present.",
        "Proven best": "Every group of that size was tried, on every row.",
    },
    row_sections=_sections,
    row_figures={"waterfall": _waterfall, "groups": _row_groups, "interactions": _row_interactions},
    model_figures={"groups": _model_groups, "interactions": _model_interactions, "hierarchy": hierarchy.figure},
    report_sections=_report_sections,
    leads_json=True,
)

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
_DEPENDENCE_FIGURES = 3


def _sections(result: Explanation) -> list[Section]:
    base = f"Base value {labels.output_number(result, result.base_value)}"
    if result.base_std_error:
        base += f" (standard error {number(result.base_std_error)})"
    status = f"{labels.exactness(result)} Shapley values{labels.cost(result)}."
    names = feature_labels(result, range(len(result.features)))
    groups = _without_idle_columns(groups_frame(names, ranked_groups(result, _SHOWN_GROUP_SIZE)))
    way = "raise" if result.prediction >= result.base_value else "lower"
    subject = result.output if mean_of(result) else "output"
    note = f"The features that {way} the {subject} most together{'' if result.exact else ' (estimate)'}."
    if "extended_value" in groups:
        note += " group_value is in the output's units, and extended_value is on the Shapley paper's scale."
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
    ends = means.ends_of(result)
    legend = [
        f"{ends.base} {labels.output_number(result, result.base_value)}",
        f"{ends.prediction} {labels.output_number(result, result.prediction)}",
    ]
    return charts.waterfall(axes, names, steps, step_errors, result.base_value, _title_with_intervals(result), legend)


def _row_groups(result: Explanation, axes: Any, most: int) -> Any:
    groups = ranked_groups(result, min(most, _SHOWN_GROUP_SIZE))
    names = feature_labels(result, range(len(result.features)))
    return charts.top_groups(axes, names, groups, _title_with_intervals(result), is_signed=True)


def _row_interactions(result: Explanation, axes: Any, most: int) -> Any:
    values = result.shapley.to_numpy()
    shown = ranking(values, result.varies)[:most]
    matrix, errors = interactions_among(result, shown)
    title = labels.row_title(result)
    if result.exact and errors.any():
        title += f"\ninteractions are estimated, to ± {number(1.96 * errors.max(), 1)} or better"
    floor = NEGLIGIBLE * np.abs(values).max(initial=0)
    return charts.interactions(axes, feature_labels(result, shown), matrix, floor, title)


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


def _groups_section(overview: Overview) -> Iterator[Section]:
    note = (
        "Each column is a set of features that move the output far together, and its bar tells how far in an average "
        "row. These are the strongest that we found of each size."
    )
    yield Section("Top groups", [note, *_sample_notes(overview)], figure=drawn(_model_groups, overview))


def _hierarchy_section(overview: Overview) -> Iterator[Section]:
    if hierarchy.can_be_drawn(overview):
        note = "Features that carry the same information share their effect. Each branch shows what they do together."
        yield Section("Features that belong together", [note], figure=drawn(hierarchy.figure, overview))


def _interactions_section(overview: Overview) -> Iterator[Section]:
    note = "A darker cell means that the effect of one of its two features depends more on the other."
    yield Section("Interactions", [note, *_sample_notes(overview)], figure=drawn(_model_interactions, overview))


def _dependence_sections(overview: Overview) -> Iterator[Section]:
    if rows_of(overview.sample).values is not None:
        for name in (overview.features[player] for player in overview.ranking[:_DEPENDENCE_FIGURES]):
            yield Section(f"The effect of {name}", figure=drawn(model_figures.dependence, overview, feature=name))


def _sample_notes(overview: Overview) -> list[str]:
    used = overview.study.row_count
    if used == overview.rows:
        return []
    return [f"A number for two or more features together is an estimate, from {used:,} of the {overview.rows:,} rows."]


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
        "Shapley value": "A feature's effect: how far it moves one row's output away from the base value.",
        "Group value": "How far some features move the output together, when they are switched on as one.",
        "Interaction": "How much one feature's effect changes when another is present.",
    },
    row_sections=_sections,
    row_figures={"waterfall": _waterfall, "groups": _row_groups, "interactions": _row_interactions},
    model_figures={"groups": _model_groups, "interactions": _model_interactions, "hierarchy": hierarchy.figure},
    report_sections={
        "groups": _groups_section,
        "hierarchy": _hierarchy_section,
        "interactions": _interactions_section,
        "dependence": _dependence_sections,
    },
    leads_json=True,
)

"""Which chart shows what of one row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from esvbench.games.tables import members
from esvbench.results.base import ranking
from esvbench.results.lime import LimeExplanation
from esvbench.results.patterns import PatternExplanation
from esvbench.results.shapley import Explanation
from esvbench.solvers.groups.base import Measured
from esvbench.views import charts, labels
from esvbench.views.labels import feature_labels


def _waterfall(result: Explanation, axes: Any, most: int) -> Any:
    values, errors = result.shapley.to_numpy(), result.std_error.to_numpy()
    shown, rest = np.split(ranking(values, result.varies), [most])
    names, steps, step_errors = feature_labels(result, shown), values[shown], errors[shown]
    if rest.size:
        names.append(feature_labels(result, rest)[0] if rest.size == 1 else f"{rest.size} other features")
        steps = np.r_[steps, values[rest].sum()]
        step_errors = np.r_[step_errors, np.hypot.reduce(errors[rest])]
    return charts.waterfall(axes, names, steps, step_errors, result.base_value, _title_with_intervals(result))


def _groups(result: Explanation, axes: Any, most: int) -> Any:
    groups = result.ranked_groups(min(most, labels.SHOWN_GROUP_SIZE))
    players, grid = charts.membership_grid([group.members for group in groups])
    values, errors = np.array([group.value for group in groups]), np.array([group.error for group in groups])
    return charts.top_groups(
        axes, feature_labels(result, players), grid, Measured(values, errors), _title_with_intervals(result)
    )


def _interactions(result: Explanation, axes: Any, most: int) -> Any:
    values = result.shapley.to_numpy()
    shown = ranking(values, result.varies)[:most]
    matrix, floor = result.interaction_matrices(shown).values, 1e-6 * np.abs(values).max(initial=0)
    return charts.interactions(axes, feature_labels(result, shown), matrix, floor, _title(result))


def _weights(result: LimeExplanation, axes: Any, most: int) -> Any:
    weights = result.weights.to_numpy()
    shown = ranking(weights, result.varies)[: min(most, max(1, np.count_nonzero(weights)))]
    title = f"{labels.row_heading(result)}\n{labels.fit_quality(result)}"
    return charts.weights(
        axes, feature_labels(result, shown), weights[shown], result.std_error.to_numpy()[shown], title
    )


def _patterns(result: PatternExplanation, axes: Any, most: int) -> Any:
    players, grid = charts.membership_grid([members(mask) for mask in result.masks[:most]])
    count = f"the first {most} of {len(result.masks):,} " if len(result.masks) > most else ""
    title = f"{labels.row_heading(result)}\n{count}minimal patterns{'' if result.exact else ' (estimate)'}"
    headings = [
        f"{score:.3g}" + ("" if row.any() else "\n(empty)") for score, row in zip(result.scores, grid, strict=False)
    ]
    axes = charts.membership(axes, feature_labels(result, players), grid, headings, title)
    axes.set_xlabel("score of the class with only the pattern present")
    return axes if players else charts.remark(axes, " ".join(labels.pattern_notes(result)))


def _title(result: Explanation) -> str:
    return labels.row_heading(result) + ("" if result.exact else f"\nestimate{labels.cost(result)}")


def _title_with_intervals(result: Explanation) -> str:
    return _title(result) + ("" if result.exact else ", with 95% intervals")


FIGURES: dict[str, Callable[[Any, Any, int], Any]] = {
    "waterfall": _waterfall,
    "groups": _groups,
    "interactions": _interactions,
    "weights": _weights,
    "patterns": _patterns,
}

"""Which chart shows what of a result."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError, listing, whole_number
from esvbench.games.tables import members
from esvbench.results.base import Results, ranking
from esvbench.results.lime import LimeExplanation
from esvbench.results.overview import Overview
from esvbench.results.patterns import PatternExplanation
from esvbench.results.shapley import Explanation
from esvbench.views import charts, labels
from esvbench.views.labels import feature_labels


def draw(result: Any, kind: str | None, axes: Any, max_features: int) -> Any:
    if kind is not None and kind not in result.plot_kinds:
        raise InputError(f"Unknown figure {kind!r}; choose from {listing(result.plot_kinds)}.")
    return _FIGURES[kind or result.plot_kinds[0]](result, axes, whole_number("max_features", max_features))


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
    players, grid = _membership([group.members for group in groups])
    values, errors = np.array([group.value for group in groups]), np.array([group.error for group in groups])
    return charts.top_groups(axes, feature_labels(result, players), grid, values, errors, _title_with_intervals(result))


def _interactions(result: Explanation, axes: Any, most: int) -> Any:
    values = result.shapley.to_numpy()
    shown = ranking(values, result.varies)[:most]
    matrix, floor = result.interaction_matrices(shown).values, 1e-6 * np.abs(values).max(initial=0)
    return charts.interactions(axes, feature_labels(result, shown), matrix, floor, _title(result))


def _weights(result: LimeExplanation, axes: Any, most: int) -> Any:
    weights = result.weights.to_numpy()
    shown = ranking(weights, result.varies)[: min(most, max(1, np.count_nonzero(weights)))]
    title = f"{labels.row_heading(result)}\n{labels.fit_quality(result)}"
    return charts.weights(axes, feature_labels(result, shown), weights[shown], title)


def _patterns(result: PatternExplanation, axes: Any, most: int) -> Any:
    players, grid = _membership([members(mask) for mask in result.masks[:most]])
    count = f"the first {most} of {len(result.masks):,} " if len(result.masks) > most else ""
    title = f"{labels.row_heading(result)}\n{count}minimal patterns{'' if result.exact else ' (estimate)'}"
    headings = [
        f"{score:.3g}" + ("" if row.any() else "\n(empty)") for score, row in zip(result.scores, grid, strict=False)
    ]
    axes = charts.membership(axes, feature_labels(result, players), grid, headings, title)
    axes.set_xlabel("score of the class with only the pattern present")
    return axes if players else charts.remark(axes, " ".join(labels.pattern_notes(result)))


def _summary(results: Results[Any], axes: Any, most: int) -> Any:
    return draw_overview(Overview.of(results), axes, most)


def draw_overview(overview: Overview, axes: Any, most: int = 12) -> Any:
    """One dot per row of its sample, for the most important features."""
    if not overview.rows:
        raise InputError("There are no rows to draw.")
    shown = np.argsort(-overview.size_sums, kind="stable")[:most]
    dots = np.concatenate([part.effects.iloc[:, shown] for part in overview.sample])
    shades = np.full(dots.shape, np.nan)
    if values := [frame.iloc[:, shown] for part in overview.sample if (frame := part.feature_values) is not None]:
        shades = np.column_stack([_shades(column) for _, column in pd.concat(values).items()])
    title = labels.rows_heading(overview) + (
        f"\n{len(dots):,} evenly spaced rows are drawn" if len(dots) < overview.rows else ""
    )
    names = [str(overview.features[place]) for place in shown]
    return charts.summary(axes, names, dots, shades, title, labels.UNITS[overview.method])


def _shades(values: pd.Series) -> np.ndarray:
    """Each number's rank, from 0 to 1. NaN for any other value."""
    if values.dtype.kind not in "biuf":
        values = values.astype(object).map(lambda value: value if isinstance(value, Real | str) else None)
    ranks = pd.to_numeric(values, errors="coerce").astype(float).rank()
    return (
        ((ranks - ranks.min()) / (ranks.max() - ranks.min()))
        .where(ranks.isna() | (ranks.nunique() > 1), 0.5)
        .to_numpy()
    )


def _title(result: Explanation) -> str:
    return labels.row_heading(result) + ("" if result.exact else f"\nestimate from {result.model_rows:,} model rows")


def _title_with_intervals(result: Explanation) -> str:
    return _title(result) + ("" if result.exact else ", with 95% intervals")


def _membership(groups: list[list[int]]) -> tuple[list[int], np.ndarray]:
    """The players in order of appearance, and groups x those players of booleans."""
    players = list(dict.fromkeys(player for group in groups for player in group))
    grid = [[player in group for player in players] for group in groups]
    return players, np.array(grid, dtype=bool).reshape(len(groups), len(players))


_FIGURES: dict[str, Callable[[Any, Any, int], Any]] = {
    "waterfall": _waterfall,
    "groups": _groups,
    "interactions": _interactions,
    "weights": _weights,
    "patterns": _patterns,
    "summary": _summary,
}

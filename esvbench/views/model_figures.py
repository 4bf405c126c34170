"""Which chart shows what of many rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.players import find_feature
from esvbench.results.overview import Overview, class_label
from esvbench.results.rows import Rows
from esvbench.solvers.groups.base import Measured, RankedGroup
from esvbench.solvers.groups.many import PairSizes
from esvbench.solvers.groups.sizes import SizeSums
from esvbench.views import charts, labels, model_charts
from esvbench.views.canvas import leading
from esvbench.views.shading import Shading, as_numbers, commonest, shades_of, shading_of
from esvbench.views.words import counted

_MOST_SWARMS = 36
_MOST_SERIES = 12


def summary(overview: Overview, axes: Any, most: int) -> Any:
    return (beeswarm if len(overview.by_class) == 1 else importance)(overview, axes, most)


def importance(overview: Overview, axes: Any, most: int) -> Any:
    series = labels.with_row_counts(overview.by_class)
    return _bars(overview, series, labels.rows_heading(overview), "", axes, most)


def compared(overviews: list[Overview], by: str | None, axes: Any, most: int) -> Any:
    """Cohorts if `by` names what they were split by, and otherwise classes."""
    first = overviews[0]
    output = labels.output_words(first) if by else first.outputs[0].partition(" of class ")[0] + " of each class"
    rows = sum(own.rows for own in overviews) if by else first.rows
    return _bars(first, labels.series_of(overviews), f"{counted(rows, 'row')}: {output}", by or "", axes, most)


def _bars(overview: Overview, series: dict[str, SizeSums], title: str, key: str, axes: Any, most: int) -> Any:
    if len(series) > _MOST_SERIES:
        title += f"\nthe {_MOST_SERIES} with the most rows, of {len(series):,}"
        kept = sorted(series, key=lambda label: -series[label].rows)[:_MOST_SERIES]
        series = {label: sums for label, sums in series.items() if label in kept}
    shown, rest = leading(np.argsort(-sum(sums.mean_sizes.values for sums in series.values()), kind="stable"), most)

    def bars(sums: SizeSums) -> Measured:
        return Measured(*(np.r_[own[shown], own[rest].mean() if rest.size else []] for own in sums.mean_sizes))

    unit = labels.UNITS[overview.method]
    names, by_label = _names(overview, shown, rest, "mean"), {label: bars(sums) for label, sums in series.items()}
    return model_charts.sizes(axes, names, by_label, title, f"mean |{unit}|", key)


def beeswarm(overview: Overview, axes: Any, most: int) -> Any:
    """With several classes, each feature has a swarm for each."""
    sample, classes = overview.joined_sample(), list(overview.by_class)
    shown, rest = leading(overview.ranking, min(most, max(1, _MOST_SWARMS // len(classes) - 1)))
    effects = sample.effects.to_numpy()
    values = np.column_stack([effects[:, shown], effects[:, rest].sum(axis=1)]) if rest.size else effects[:, shown]
    shades = np.full(values.shape, np.nan)
    for place, player in enumerate(shown.tolist() if sample.rows.values else ()):
        shades[:, place] = shades_of(sample.rows.column(player))

    names = _names(overview, shown, rest, "sum")
    own_classes = pd.Index(classes).get_indexer(list(map(class_label, sample.rows.outputs)))
    rows = len(classes) * np.arange(len(names)) + own_classes[:, None]
    names = names if len(classes) == 1 else [f"{name}, {label}" for name in names for label in classes]
    key = "feature value" + " (grey: not a number)" * bool(np.isnan(shades[:, : shown.size]).any())
    shading = Shading(shades.ravel(), key, end_labels=["low", "high"])
    title, unit = _sample_title(overview, len(sample), "are drawn"), labels.UNITS[overview.method]
    return model_charts.swarms(axes, names, rows.ravel(), values.ravel(), shading, title, unit)


def dependence(
    overview: Overview, axes: Any, most: int, feature: Any = None, color: Any = None, pairs: PairSizes | None = None
) -> Any:
    """`pairs` spares finding the interactions again."""
    sample, names = overview.joined_sample(), overview.features
    player = int(overview.ranking[0]) if feature is None else find_feature(names, feature)
    cells, effects = sample.rows.column(player), sample.effects.to_numpy()[:, player]
    shading = None if color is False else _partner_shading(overview, sample.rows, player, color, pairs)

    title, unit = _sample_title(overview, len(sample), "are drawn"), labels.UNITS[overview.method]
    if (numbers := as_numbers(cells)) is not None:
        return model_charts.dependence(axes, numbers, effects, shading, str(names[player]), title, unit)
    codes, categories = commonest(cells, most)
    counts = np.bincount(codes)
    order = np.argsort(-np.bincount(codes, effects) / counts, kind="stable")
    rows = [f"{categories[code]} ({counts[code]:,})" for code in order]
    return model_charts.swarms(
        axes, rows, order.argsort()[codes], effects, shading, title, f"{unit} of {names[player]}"
    )


def groups(overview: Overview, axes: Any, most: int, ranked: list[RankedGroup] | None = None) -> Any:
    studied = overview.joined_studied()
    ranked = ranked or studied.ranked_groups(min(most, labels.SHOWN_GROUP_SIZE), total_rows=overview.rows)
    players, grid = charts.membership_grid([group.members for group in ranked])
    sizes = Measured(np.array([group.value for group in ranked]), np.array([group.error for group in ranked]))
    names, title = [str(overview.features[player]) for player in players], _sample_title(overview, len(studied))
    return charts.top_groups(axes, names, grid, sizes, title, is_signed=False)


def interactions(overview: Overview, axes: Any, most: int, pairs: PairSizes | None = None) -> Any:
    """Of the features in the strongest pairs."""
    studied = overview.joined_studied()
    pairs, title = pairs or studied.strongest_pairs(), _sample_title(overview, len(studied))
    strong = pairs.pairs[pairs.sizes.values > studied.negligible]
    if not strong.size:
        return charts.remark(charts.rows_axes(axes, [], title), "No two features interact.")
    chosen = pd.unique(strong.ravel())[: max(2, most)]
    shown = overview.ranking[np.isin(overview.ranking, chosen)]
    matrix = np.zeros((shown.size, shown.size))
    for pair, strength in zip(pairs.pairs, pairs.sizes.values, strict=True):
        if (places := np.flatnonzero((shown == pair[0]) | (shown == pair[1]))).size == 2:
            matrix[places.max(), places.min()] = strength
    if left_out := len(overview.features) - shown.size:
        title += f"\n{counted(left_out, 'feature')} with weaker interactions left out"
    return model_charts.strengths(axes, [str(overview.features[player]) for player in shown], matrix, title)


def _names(overview: Overview, shown: np.ndarray, rest: np.ndarray, joined_by: str) -> list[str]:
    others = [f"{joined_by} of {rest.size:,} other features"] if rest.size else []
    return [str(overview.features[player]) for player in shown] + others


def _sample_title(overview: Overview, rows: int, use: str = "are used") -> str:
    return labels.rows_heading(overview) + (f"\n{rows:,} evenly spaced rows {use}" if rows < overview.rows else "")


def _partner_shading(
    overview: Overview, rows: Rows, player: int, color: Any, pairs: PairSizes | None
) -> Shading | None:
    if color is None and len(overview.by_class) > 1:
        return shading_of(pd.Series(map(class_label, rows.outputs)), "")
    partner = _strongest_partner(overview, player, pairs) if color is None else find_feature(rows.features, color)
    return None if partner is None else shading_of(rows.column(partner), str(rows.features[partner]))


def _strongest_partner(overview: Overview, player: int, pairs: PairSizes | None) -> int | None:
    if not overview.studied:
        return None
    studied = overview.joined_studied()
    pairs = pairs or studied.strongest_pairs()
    strong = pairs.pairs[pairs.sizes.values > studied.negligible].tolist()
    return next((other for pair in strong if player in pair for other in pair if other != player), None)


FIGURES: dict[str, Callable[..., Any]] = {
    "summary": summary,
    "importance": importance,
    "beeswarm": beeswarm,
    "dependence": dependence,
    "groups": groups,
    "interactions": interactions,
}

"""The figures of many rows that every method has."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.players import find_feature
from esvbench.results.base import rows_of
from esvbench.results.overview import Overview
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.groups.sizes import SizeSums
from esvbench.views import labels, model_charts
from esvbench.views.canvas import Draw, leading
from esvbench.views.shading import (
    LOW_TO_HIGH,
    Shading,
    as_numbers,
    commonest,
    grey_swarm,
    shading_of,
    shown_column,
    swarm_of,
)
from esvbench.views.words import counted

_MOST_SWARMS = 36
_MOST_SERIES = 12


def summary(overview: Overview, axes: Any, most: int) -> Any:
    return beeswarm(overview, axes, most) if len(overview.by_class) == 1 else importance(overview, axes, most)


def importance(overview: Overview, axes: Any, most: int) -> Any:
    return _bars(overview, labels.with_row_counts(overview.by_class), labels.rows_heading(overview), axes, most)


def compared(overviews: list[Overview], axes: Any, most: int, *, signed: bool = False) -> Any:
    """Draws the importance, or the mean effect, in each cohort or else for each target."""
    first = overviews[0]
    target = "class" if first.quantity.has_classes else "output"
    output = labels.output_words(first) if first.by else f"{first.quantity.words} of each {target}"
    title = f"{counted(labels.total_rows(overviews), 'row')}: {output}"
    title += "\nestimated" * any(overview.estimates for overview in overviews)
    return _bars(first, labels.series_of(overviews), title, axes, most, signed)


def beeswarm(overview: Overview, axes: Any, most: int) -> Any:
    """With several classes, each feature has a swarm for each."""
    rows, classes = rows_of(overview.sample), list(overview.by_class)
    shown, rest = leading(overview.ranking, min(most, max(1, _MOST_SWARMS // len(classes) - 1)))
    effects = overview.sample.effects.to_numpy()
    values = np.column_stack([effects[:, shown], effects[:, rest].sum(axis=1)]) if rest.size else effects[:, shown]
    colourings = [grey_swarm(len(values))] * values.shape[1]
    if rows.values is not None:
        for column, player in enumerate(shown.tolist()):
            colourings[column] = swarm_of(shown_column(rows, player, values[:, column]))

    names = _names(overview, shown, rest)
    swarms = len(classes) * np.arange(len(names)) + pd.Index(classes).get_indexer(rows.class_labels())[:, None]
    if len(classes) > 1:
        names = [f"{name}, {label}" for name in names for label in classes]
    colours = np.stack([colouring.colours for colouring in colourings], axis=1).reshape(values.size, -1)
    keys = {len(classes) * column: colouring.key for column, colouring in enumerate(colourings) if colouring.key}
    title, unit = labels.sample_title(overview, len(effects), "are drawn"), labels.unit_of(overview.method)
    axes = model_charts.swarms(axes, names, swarms.ravel(), values.ravel(), colours, title, unit, keys)
    if any(colouring.is_on_scale for colouring in colourings):
        LOW_TO_HIGH.add_key(axes)
    return axes


def dependence(overview: Overview, axes: Any, most: int, *, feature: Any = None, color: Any = None) -> Any:
    player = int(overview.ranking[0]) if feature is None else find_feature(overview.features, feature)
    name, cells = _named_column(overview, player)
    effects = overview.sample.effects.to_numpy()[:, player]
    shading = None if color is False else _partner_shading(overview, player, color)

    title, unit = labels.sample_title(overview, len(effects), "are drawn"), labels.unit_of(overview.method)
    colours = shading.colours() if shading else None
    if (numbers := as_numbers(cells)) is not None:
        axes = model_charts.dependence(axes, numbers, effects, colours, name, title, unit)
    else:
        codes, categories = commonest(cells, most)
        counts = np.bincount(codes)
        order = np.argsort(-np.bincount(codes, effects) / counts, kind="stable")
        names, swarms = [f"{categories[code]} ({counts[code]:,})" for code in order], order.argsort()[codes]
        axes = model_charts.swarms(
            axes, names, swarms, effects, colours, title, f"{unit} of {overview.features[player]}", keys={}
        )
    if shading:
        shading.add_key(axes)
    return axes


def _bars(
    overview: Overview, series: dict[str, SizeSums], title: str, axes: Any, most: int, signed: bool = False
) -> Any:
    if len(series) > _MOST_SERIES:
        title += f"\nthe {_MOST_SERIES} with the most rows, of {len(series):,}"
        kept = sorted(series, key=lambda label: -series[label].rows)[:_MOST_SERIES]
        series = {label: sums for label, sums in series.items() if label in kept}
    measured = {label: sums.signed_means if signed else sums.mean_sizes for label, sums in series.items()}
    values = np.array([each.values for each in measured.values()])
    # With signs, what matters is how far the series lie apart.
    interest = np.ptp(values, axis=0) if signed and len(values) > 1 else np.abs(values).sum(axis=0)
    shown, rest = leading(np.argsort(-interest, kind="stable"), most)

    def with_rest(of_series: Measured) -> Measured:
        others = Measured(
            of_series.values[rest].sum(keepdims=True), np.hypot.reduce(of_series.errors[rest], initial=0, keepdims=True)
        )
        return Measured.joined([of_series.take(shown), *[others] * (rest.size > 0)], np.concatenate)

    bars, unit = {label: with_rest(each) for label, each in measured.items()}, labels.unit_of(overview.method)
    unit = f"mean {unit}" if signed else f"mean |{unit}|"
    return model_charts.sizes(axes, _names(overview, shown, rest), bars, title, unit, key=overview.by or "")


def _names(overview: Overview, shown: np.ndarray, rest: np.ndarray) -> list[str]:
    others = [f"sum of {rest.size:,} other features"] if rest.size else []
    return [str(overview.features[player]) for player in shown] + others


def _named_column(overview: Overview, player: int) -> tuple[str, pd.Series]:
    effects = overview.sample.effects.to_numpy()[:, player]
    cells, member = shown_column(rows_of(overview.sample), player, effects)
    name = str(overview.features[player])
    return name if member is None else f"{member} (in {name})", cells


def _partner_shading(overview: Overview, player: int, color: Any) -> Shading | None:
    rows = rows_of(overview.sample)
    if color is None and len(overview.by_class) > 1:
        return shading_of(pd.Series(rows.class_labels()), "")
    partner = _strongest_partner(overview, player) if color is None else find_feature(rows.features, color)
    if partner is None:
        return None
    name, cells = _named_column(overview, partner)
    return shading_of(cells, name)


def _strongest_partner(overview: Overview, player: int) -> int | None:
    pairs = overview.glance.strong_pairs.pairs.tolist() if overview.studied else []
    return next((other for pair in pairs if player in pair for other in pair if other != player), None)


FIGURES: dict[str, Draw] = {
    "summary": summary,
    "importance": importance,
    "beeswarm": beeswarm,
    "dependence": dependence,
}

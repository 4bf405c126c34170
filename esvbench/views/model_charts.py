"""Figures of many rows. Each draws on the given axes, or on new ones, and returns them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from esvbench.solvers.groups.base import Measured
from esvbench.views.canvas import NEUTRAL, SERIES, SIZE, add_legend, as_text, set_title, short, sized
from esvbench.views.charts import interval_reach, rows_axes
from esvbench.views.sections import number

_SWARM_BINS = 110
_SWARM_HEIGHT = 0.42  # Of a row, to each side.
_HEIGHT_BESIDE_KEY, _KEY_OFFSET = 0.6, 0.38
_MOST_TALL_ROWS = 16
_MOST_VECTOR_DOTS = 1000
_MOST_LABELLED_SERIES = 4
_MOST_LABELLED_CELLS = 14


def sizes(axes: Any, labels: Sequence[str], series: dict[str, Measured], title: str, unit: str, key: str = "") -> Any:
    """A bar for each label, with its 95% interval; or one for each of several series."""
    count = len(series)
    width = 8 if count == 1 else 9.2
    axes = rows_axes(axes, labels, title, width, row_height=max(1, 0.3 + 0.42 * min(count, 12)))
    height = 0.66 if count == 1 else 0.82 / count
    palette = _palette(count)
    handles, is_signed = [], any((each.values < 0).any() for each in series.values())
    for index, (values, errors) in enumerate(series.values()):
        rows = np.arange(len(labels)) + (index - (count - 1) / 2) * height
        handles.append(axes.barh(rows, values, height, color=palette[index]))
        reach = interval_reach(errors)
        if reach.any():
            axes.errorbar(
                values,
                rows,
                xerr=reach if is_signed else [np.minimum(reach, values), reach],
                fmt="none",
                ecolor="black",
                lw=1,
            )
        if count > _MOST_LABELLED_SERIES:
            continue
        for row, value, side, extra in zip(rows, values, np.where(values < 0, -1, 1), reach, strict=True):
            position = {"xy": (value + side * extra, row), "xytext": (4 * side, 0), "textcoords": "offset points"}
            axes.annotate(number(value, 3), **position, ha="left" if side > 0 else "right", va="center", fontsize=8.5)
    left, right = axes.get_xlim()
    axes.set_xlim(left - 0.15 * (right - left) if is_signed else 0, right + 0.1 * (right - left))
    if is_signed:
        axes.axvline(0, color=NEUTRAL, lw=0.8)
    axes.set_xlabel(unit)
    if count > 1:
        add_legend(axes, handles, list(series), key)
    return axes


def _palette(count: int) -> Any:
    from matplotlib import colormaps

    if count == 1:
        return [SIZE]
    return SERIES if count <= len(SERIES) else colormaps["turbo"](np.linspace(0, 1, count))


def swarms(
    axes: Any,
    labels: Sequence[str],
    rows: np.ndarray,
    values: np.ndarray,
    colours: np.ndarray | None,
    title: str,
    unit: str,
    keys: dict[int, dict[str, str]],
) -> Any:
    """Each dot stands in its label's row, and dots of like value pile up. Some rows have a key to their colours."""
    axes = rows_axes(axes, labels, title, 8.6, row_height=1.7 if keys and len(labels) <= _MOST_TALL_ROWS else 1.25)
    axes.axvline(0, color=NEUTRAL, lw=0.8, zorder=0)
    axes.grid(axis="y", color="#e3e7eb", lw=0.6)
    axes.set_axisbelow(True)
    room = np.where(np.isin(rows, list(keys)), _HEIGHT_BESIDE_KEY, 1)
    _dots(axes, values, rows + room * _pile_offsets(rows, values), colours)
    for row, key in keys.items():
        _write_key(axes, row + _KEY_OFFSET, key)
    axes.set_xlabel(unit, **as_text())
    return axes


def _write_key(axes: Any, height: float, key: dict[str, str]) -> None:
    """From right to left, each word beside the one before."""
    position = {"xy": (1, height), "xycoords": axes.get_yaxis_transform()}
    for word, colour in reversed(key.items()):
        style = {"color": colour, "fontsize": 8, "ha": "right", "va": "center", **as_text()}
        text = axes.annotate(word, **position, xytext=(-7, 0), textcoords="offset points", **style)
        text.set_in_layout(False)
        position = {"xy": (0, 0.5), "xycoords": text}


def _pile_offsets(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Dots in one bin go to either side in turn. Each row's highest pile fills it, unless the dots are few."""
    bins = np.round((values - values.min()) / (np.ptp(values) or 1) * _SWARM_BINS).astype(int)
    piles = rows * (_SWARM_BINS + 1) + bins
    order = np.lexsort((np.random.default_rng(0).random(rows.size), piles))
    heights = np.empty(rows.size, int)
    heights[order] = np.arange(rows.size) - piles[order].searchsorted(piles[order])
    layers = (heights + 1) // 2
    highest = np.full(rows.max() + 1, 5)
    np.maximum.at(highest, rows, layers)
    return _SWARM_HEIGHT * np.where(heights % 2, layers, -layers) / highest[rows]


def _dots(axes: Any, x: np.ndarray, y: np.ndarray, colours: np.ndarray | None) -> None:
    order = np.random.default_rng(0).permutation(len(x))  # So that no kind of row is always on top.
    shuffled = SIZE if colours is None else colours[order]
    size = 24 if len(x) < 200 else 11
    axes.scatter(x[order], y[order], size, shuffled, linewidths=0, rasterized=len(x) > _MOST_VECTOR_DOTS, zorder=2)


def dependence(
    axes: Any, x: np.ndarray, y: np.ndarray, colours: np.ndarray | None, feature: str, title: str, unit: str
) -> Any:
    """For numbers or dates. The histogram shows where the rows are; those with no finite value stand at the left."""
    axes = sized(axes, 7.6, 4.6)
    is_known = np.isfinite(x)
    along_x = axes.xaxis.convert_units(x) if axes.xaxis.update_units(x) else x.astype(float)
    low, high = (along_x[is_known].min(), along_x[is_known].max()) if is_known.any() else (0, 1)
    span = (high - low) or 1
    distinct = np.unique(along_x[is_known])
    step = np.diff(distinct).min(initial=span) if distinct.size <= 40 else 0
    spread = np.random.default_rng(0).uniform(-0.5, 0.5, len(x))
    missing_at = low - 0.12 * span - 0.2 * step
    _dots(axes, np.where(is_known, along_x + 0.3 * step * spread, missing_at + 0.03 * span * spread), y, colours)
    axes.axhline(0, color=NEUTRAL, lw=0.8, zorder=1)

    counts, edges = np.histogram(along_x[is_known], 40, (low - span / 78, high + span / 78))
    heights = 0.14 * counts / max(1.0, float(counts.max()))
    axes.bar(edges[:-1], heights, np.diff(edges), align="edge", transform=axes.get_xaxis_transform(), color="#dfe3e8")
    margin = 0.05 * (np.ptp(np.r_[y, 0]) or 1)
    axes.set_ylim(min(0, y.min()) - 2 * margin, max(0, y.max()) + margin)
    if not is_known.all():
        axes.set_xticks([tick for tick in axes.get_xticks() if low - 0.03 * span <= tick <= high + 0.05 * span])
        axes.set_xticks([missing_at], ["missing"], minor=True)
    axes.set_xlabel(short([feature])[0], **as_text())
    axes.set_ylabel(unit)
    set_title(axes, title)
    return axes


def strengths(axes: Any, labels: Sequence[str], matrix: np.ndarray, title: str) -> Any:
    """The lower half of a symmetric matrix of sizes."""
    count = len(labels) - 1
    axes = sized(axes, max(6.5, 3.6 + 0.42 * count), 2.6 + 0.36 * count)
    half = np.ma.array(matrix[1:, :-1], mask=~np.tri(count, dtype=bool))
    image = axes.imshow(half, cmap="Purples", vmin=0, aspect="auto")
    digits = max(0, 1 - int(np.floor(np.log10(half.max()))))
    if count <= _MOST_LABELLED_CELLS and digits <= 4:
        for (row, column), value in np.ma.ndenumerate(half):
            text = f"{value:.{digits}f}" if value < 1e5 else ""
            text = text.removeprefix("0") if digits > 2 else text
            colour = "white" if value > 0.6 * half.max() else "black"
            axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=colour)
    axes.set_xticks(range(count), short(labels[:-1], 32), rotation=45, ha="right", rotation_mode="anchor", **as_text())
    axes.set_yticks(range(count), short(labels[1:], 32), **as_text())
    axes.spines[:].set_visible(False)
    axes.figure.colorbar(image, ax=axes, label="mean |interaction|", shrink=0.8).outline.set_visible(False)
    set_title(axes, title)
    return axes

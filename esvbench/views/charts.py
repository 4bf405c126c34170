"""Figures of one row. Each draws on the given axes, or on new ones, and returns them."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from esvbench.files.writing import printable
from esvbench.solvers.groups.base import Measured
from esvbench.views.canvas import LOWERS, NEUTRAL, RAISES, SIZE, as_text, set_title, short, sized
from esvbench.views.sections import number

_ROW_INCHES = 0.32
_BAR_ROWS = 5
_CLEARING = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}  # Keeps lines out of a number.
_REMARK_WIDTH = 80


def rows_axes(
    axes: Any, labels: Sequence[str], title: str, width: float = 8.0, spare_rows: float = 0, row_height: float = 1
) -> Any:
    axes = sized(axes, width, 1.7 + _ROW_INCHES * row_height * (len(labels) + spare_rows))
    axes.set_yticks(range(len(labels)), short(labels), **as_text())
    axes.set_ylim(max(1, len(labels)) - 0.4, -0.6 - spare_rows)
    axes.tick_params(axis="y", length=0)
    set_title(axes, title)
    return axes


def _bars(axes: Any, values: np.ndarray, errors: np.ndarray | None, starts: Any = 0.0) -> None:
    """Labelled horizontal bars, with 95% intervals where there are errors."""
    rows, ends = np.arange(len(values)), starts + values
    bars = axes.barh(rows, values, 0.66, starts, color=np.where(values >= 0, RAISES, LOWERS))
    for bar in bars:
        bar.sticky_edges.x.clear()
    reach = np.zeros(len(values)) if errors is None else np.where(np.isfinite(errors), 1.96 * errors, 0)
    if reach.any():
        axes.errorbar(ends, rows, xerr=reach, fmt="none", ecolor="black", elinewidth=1, capsize=2)
    for row, value, right in zip(rows, values, np.maximum(starts, ends + reach), strict=True):
        text = ("+" if value > 0 else "") + number(value)
        axes.annotate(text, (right, row), (4, 0), textcoords="offset points", va="center", fontsize=9, bbox=_CLEARING)
    left, right = axes.get_xlim()
    axes.set_xlim(left, right + 0.14 * (right - left))
    axes.locator_params(axis="x", nbins=6)


def waterfall(axes: Any, labels: Sequence[str], values: np.ndarray, errors: np.ndarray, base: float, title: str) -> Any:
    """From the base value at the bottom to the prediction at the top, with the largest step last."""
    prediction = base + values.sum()
    axes = rows_axes(axes, labels, title)
    for place, style, name in ((base, ":", "base value"), (prediction, "--", "prediction")):
        axes.axvline(place, color=NEUTRAL, ls=style, lw=0.8, zorder=0, label=f"{name} {number(place)}")
    starts = prediction - np.cumsum(values)
    _bars(axes, values, errors, starts)
    axes.vlines(starts[:-1], np.arange(len(values) - 1), np.arange(1, len(values)), NEUTRAL, lw=0.6, zorder=0)
    axes.set_xlabel(" ")  # Reserves the legend's line.
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=1.8, ncols=2, frameon=False)
    return axes


def weights(axes: Any, labels: Sequence[str], values: np.ndarray, errors: np.ndarray, title: str) -> Any:
    axes = rows_axes(axes, labels, title)
    axes.axvline(0, color=NEUTRAL, lw=0.8)
    _bars(axes, values, errors)
    axes.set_xlabel("LIME weight" + ", with 95% intervals" * bool(0 < errors.max(initial=0) < np.inf))
    return axes


def membership(
    axes: Any,
    labels: Sequence[str],
    groups: np.ndarray,
    headings: Sequence[str],
    title: str,
    spare_rows: float = 0,
) -> Any:
    """A dot for each member; `groups` is groups x labels of booleans."""
    axes = rows_axes(axes, labels, title, max(8.0, 4.2 + 0.75 * len(groups)), spare_rows)
    columns, rows = np.indices(groups.shape)
    axes.scatter(columns, rows, 90, np.where(groups.ravel(), "#1c2128", "#e3e7eb"), zorder=2)
    for column, group in enumerate(groups):
        axes.plot([column] * group.sum(), np.flatnonzero(group), color="#1c2128", zorder=3)
    axes.set_xticks(range(len(groups)), headings, fontsize=9)
    axes.set_xlim(-0.6, max(4, len(groups)) - 0.4)
    axes.spines["left"].set_visible(False)
    return axes


def top_groups(
    axes: Any, labels: Sequence[str], groups: np.ndarray, measured: Measured, title: str, is_signed: bool = True
) -> Any:
    """A membership grid under one bar per group."""
    values, errors = measured
    axes = membership(axes, labels, groups, [str(size) for size in groups.sum(axis=1)], title, _BAR_ROWS)
    axes.set_xlabel(f"features in the group (bars: {'group value' if is_signed else 'mean |group value|'})")
    if not len(values):
        return remark(axes, "No group moves the prediction from the base value.")
    # The bars share the grid's axes, in the space above its first row.
    heights = (_BAR_ROWS - 1.2) * np.abs(values) / np.abs(values).max()
    axes.bar(
        range(len(values)), -heights, 0.6, -0.7, color=np.where(values >= 0, RAISES, LOWERS) if is_signed else SIZE
    )
    for column, (value, error, height) in enumerate(zip(values, errors, heights, strict=True)):
        text = (
            "+" * bool(is_signed and value > 0)
            + number(value, 3)
            + (f" ± {number(1.96 * error, 1)}" if 0 < error < np.inf else "")
        )
        axes.text(column, -0.8 - height, text, ha="center", va="bottom", fontsize=9)
    return axes


def remark(axes: Any, text: str) -> Any:
    axes.set_axis_off()
    # Matplotlib's own wrapping reads `$` as mathematics, even when it is told not to.
    axes.text(
        0.5,
        0.5,
        textwrap.fill(printable(text), _REMARK_WIDTH),
        ha="center",
        va="center",
        transform=axes.transAxes,
        **as_text(),
    )
    return axes


def interactions(axes: Any, labels: Sequence[str], matrix: np.ndarray, floor: float, title: str) -> Any:
    """`floor` is the least end of the colour scale, so that rounding noise is not painted as structure."""
    axes = sized(axes, 5.4 + 0.3 * len(labels), 3.6 + 0.3 * len(labels))
    limit = max(np.abs(matrix).max(initial=0), floor) or 1.0
    image = axes.imshow(
        np.ma.array(matrix, mask=np.eye(len(labels), dtype=bool)), cmap="RdBu_r", vmin=-limit, vmax=limit
    )
    axes.set_facecolor("#c9d1d9")
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(labels)), short(labels, 32), **slanted, **as_text())
    axes.set_yticks(range(len(labels)), short(labels, 32), **as_text())
    axes.figure.colorbar(image, ax=axes, label="Shapley interaction index", shrink=0.8)
    set_title(axes, title)
    return axes


def membership_grid(groups: list[list[int]]) -> tuple[list[int], np.ndarray]:
    """The players in order of appearance, and groups x those players of booleans."""
    players = list(dict.fromkeys(player for group in groups for player in group))
    grid = [[player in group for player in players] for group in groups]
    return players, np.array(grid, dtype=bool).reshape(len(groups), len(players))

"""Figures of one row. Each draws on the given axes, or on new ones, and returns them."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from esvbench.files.writing import printable
from esvbench.solvers.groups.base import RankedGroup
from esvbench.views.canvas import LOWERS, NEUTRAL, RAISES, SIZE, as_text, set_title, short, sized
from esvbench.views.sections import number

_ROW_INCHES = 0.32
_BAR_ROWS = 5
_CLEARING = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}  # Keeps lines out of a number.
_REMARK_WIDTH = 80
_LABEL_SHARE, _HEAD_SHARE = 0.2, 0.02  # Of the width of the axes.
_ARROW_HEIGHT = 0.66
_INCHES_PER_LETTER = 0.085


def rows_axes(
    axes: Any, labels: Sequence[str], title: str, width: float = 8.0, spare_rows: float = 0, row_height: float = 1
) -> Any:
    axes = sized(axes, width, 1.7 + _ROW_INCHES * row_height * (len(labels) + spare_rows))
    axes.set_yticks(range(len(labels)), short(labels), **as_text())
    axes.set_ylim(max(1, len(labels)) - 0.4, -0.6 - spare_rows)
    axes.tick_params(axis="y", length=0)
    set_title(axes, title)
    return axes


def interval_reach(errors: np.ndarray) -> np.ndarray:
    """Half the width of each 95% interval, or 0 where there is none."""
    return np.where(np.isfinite(errors), 1.96 * errors, 0)


def signed_bars(
    axes: Any, values: np.ndarray, errors: np.ndarray, height: float = 0.66, room: float = _LABEL_SHARE
) -> None:
    axes.barh(range(len(values)), values, height, color=np.where(values >= 0, RAISES, LOWERS))
    _label_ends(axes, values, errors, ends=values, room=room)


def _label_ends(
    axes: Any, values: np.ndarray, errors: np.ndarray, ends: np.ndarray, room: float = _LABEL_SHARE
) -> None:
    """Each bar's number stands beyond its end, and beyond its 95% interval if it has one."""
    reach, sides = interval_reach(errors), np.where(values >= 0, 1, -1)
    if reach.any():
        axes.errorbar(ends, range(len(values)), xerr=reach, fmt="none", ecolor="black", elinewidth=1, capsize=2)
    anchors = ends + sides * reach
    for row, (value, anchor, side) in enumerate(zip(values, anchors, sides, strict=True)):
        text, alignment = ("+" if value > 0 else "") + number(value), "left" if side > 0 else "right"
        position = {"xy": (anchor, row), "xytext": (4 * side, 0), "textcoords": "offset points"}
        axes.annotate(text, **position, ha=alignment, va="center", fontsize=9, bbox=_CLEARING)
    left, right = axes.get_xlim()
    label_ends = anchors + sides * room * (right - left)
    axes.set_xlim(label_ends.min(initial=left), label_ends.max(initial=right))
    axes.locator_params(axis="x", nbins=6)


def waterfall(
    axes: Any,
    labels: Sequence[str],
    values: np.ndarray,
    errors: np.ndarray,
    base: float,
    title: str,
    legend: Sequence[str],
) -> Any:
    """From the base value at the bottom to the prediction at the top, which the legend names in that order."""
    prediction = base + values.sum()
    axes = rows_axes(axes, labels, title, width=max(8.0, 5 + _INCHES_PER_LETTER * max(map(len, short(labels)))))
    for value, style, name in zip((base, prediction), (":", "--"), legend, strict=True):
        axes.axvline(value, color=NEUTRAL, ls=style, lw=0.8, zorder=0, label=name)
    starts = prediction - np.cumsum(values)
    longest_head = _HEAD_SHARE * np.ptp(np.r_[starts, prediction])
    for row, (start, value) in enumerate(zip(starts, values, strict=True)):
        _arrow(axes, row, start, value, longest_head)
    _label_ends(axes, values, errors, ends=starts + values)
    axes.vlines(starts[:-1], np.arange(len(values) - 1), np.arange(1, len(values)), NEUTRAL, lw=0.6, zorder=0)
    axes.set_xlabel(" ")  # Reserves the legend's line.
    axes.legend(loc="upper right", bbox_to_anchor=(1, 0), borderaxespad=1.8, ncols=2, frameon=False, fontsize=9)
    return axes


def _arrow(axes: Any, row: int, start: float, length: float, longest_head: float) -> None:
    tip = start + length
    neck = tip - np.clip(length, -longest_head, longest_head)
    heights = row + _ARROW_HEIGHT / 2 * np.array([-1, -1, 0, 1, 1])
    axes.fill([start, neck, tip, neck, start], heights, color=RAISES if length >= 0 else LOWERS, lw=0.5)


def effects(axes: Any, labels: Sequence[str], values: np.ndarray, errors: np.ndarray, title: str, unit: str) -> Any:
    axes = rows_axes(axes, labels, title)
    axes.axvline(0, color=NEUTRAL, lw=0.8)
    signed_bars(axes, values, errors)
    axes.set_xlabel(f"{unit}, with 95% intervals" if 0 < errors.max(initial=0) < np.inf else unit)
    return axes


def membership(
    axes: Any, labels: Sequence[str], groups: np.ndarray, headings: Sequence[str], title: str, spare_rows: float = 0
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


def top_groups(axes: Any, names: Sequence[str], groups: list[RankedGroup], title: str, is_signed: bool) -> Any:
    """A membership grid under one bar per group. `names` has a label for every player."""
    players, grid = membership_grid([group.members for group in groups])
    sizes = [str(len(group.members)) for group in groups]
    axes = membership(axes, [names[player] for player in players], grid, sizes, title, _BAR_ROWS)
    axes.set_xlabel(f"features in the group (bars: {'group value' if is_signed else 'mean |group value|'})")
    if not groups:
        return remark(axes, "No group moves the prediction from the base value.")
    # The bars share the grid's axes, in the space above its first row.
    values = np.array([group.value for group in groups])
    heights = (_BAR_ROWS - 1.2) * np.abs(values) / np.abs(values).max()
    colours = np.where(values >= 0, RAISES, LOWERS) if is_signed else SIZE
    axes.bar(range(len(groups)), -heights, 0.6, -0.7, color=colours)
    for column, group in enumerate(groups):
        sign = "+" if is_signed and group.value > 0 else ""
        interval = f" ± {number(1.96 * group.error, 1)}" if 0 < group.error < np.inf else ""
        text = sign + number(group.value, 3) + interval
        axes.text(column, -0.8 - heights[column], text, ha="center", va="bottom", fontsize=9)
    return axes


def remark(axes: Any, text: str) -> Any:
    axes.set_axis_off()
    # Matplotlib's own wrapping reads `$` as mathematics, even when it is told not to.
    wrapped = textwrap.fill(printable(text), _REMARK_WIDTH)
    axes.text(0.5, 0.5, wrapped, ha="center", va="center", transform=axes.transAxes, **as_text())
    return axes


def interactions(axes: Any, labels: Sequence[str], matrix: np.ndarray, floor: float, title: str) -> Any:
    """`floor` is the least end of the colour scale, so that rounding noise is not painted as structure."""
    axes = sized(axes, 5.4 + 0.3 * len(labels), 3.6 + 0.3 * len(labels))
    limit = max(np.abs(matrix).max(initial=0), floor) or 1.0
    without_diagonal = np.ma.array(matrix, mask=np.eye(len(labels), dtype=bool))
    image = axes.imshow(without_diagonal, cmap="RdBu_r", vmin=-limit, vmax=limit)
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

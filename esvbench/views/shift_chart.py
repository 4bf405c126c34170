"""The figure of a shift: each feature's contribution, and beside it how its values moved."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from esvbench.data.distributions import Movement
from esvbench.views import charts
from esvbench.views.canvas import NEUTRAL, SIZE, as_text, short

_BEFORE = "#c3cad2"
_ROW_HEIGHT, _SCALE_TICKS = 2.7, 4
_LONGEST_CATEGORY = 9
_TOWERING = 5
_BARS_SHARE = 0.42  # Of the width. The distributions have the rest.


def draw(
    axes: Any, labels: Sequence[str], values: np.ndarray, errors: np.ndarray, movements: Sequence[Movement], title: str
) -> Any:
    axes = charts.rows_axes(axes, labels, title, width=11, row_height=_ROW_HEIGHT)
    axes.axvline(0, color=NEUTRAL, lw=0.8)
    charts.signed_bars(axes, values, errors, height=0.35, room=0.4)
    left, right = axes.get_xlim()
    axes.set_xticks([tick for tick in axes.get_xticks() if left <= tick <= right])
    axes.spines["bottom"].set_bounds(left, right)
    axes.set_xlim(left, left + (right - left) / _BARS_SHARE)
    axes.set_xlabel("part in the change" + (", with 95% intervals" if errors.any() else ""), x=_BARS_SHARE / 2)
    for row, movement in enumerate(movements):
        panel = axes.inset_axes(
            [_BARS_SHARE + 0.06, row - 0.36, 0.93 - _BARS_SHARE, 0.58], transform=axes.get_yaxis_transform()
        )
        _distributions(panel, movement)
    if movements:
        handles, names = panel.get_legend_handles_labels()
        axes.legend(
            handles,
            [f"share of the rows {name}" for name in names],
            loc="upper right",
            bbox_to_anchor=(1, 0),
            ncols=2,
            frameon=False,
        )
    return axes


def _cut_towering_bar(panel: Any, movement: Movement, positions: np.ndarray) -> None:
    """A value that nearly all rows have, such as 0, would flatten the rest. Its shares are written out instead."""
    heights = np.maximum(movement.before, movement.after)
    tallest = int(heights.argmax())
    second = np.delete(heights, tallest).max(initial=0)
    if movement.ordered_bins and 0 < _TOWERING * second < heights[tallest]:
        panel.set_ylim(0, 1.6 * second)
        side = 1 if tallest < heights.size / 2 else -1
        text = f"cut off: {movement.before[tallest]:.0%} before, {movement.after[tallest]:.0%} after"
        alignment = {"ha": "left" if side > 0 else "right", "va": "top"}
        panel.text(positions[tallest] + 0.6 * side, 1.6 * second, text, fontsize=7.5, **alignment)


def _distributions(panel: Any, movement: Movement) -> None:
    count, ordered = len(movement.bins), movement.ordered_bins
    gap = 1.5 if ordered else 0  # Missing values stand apart from a scale.
    positions = np.arange(count) + gap * (np.arange(count) >= ordered)
    panel.bar(positions - 0.2, movement.before, 0.4, color=_BEFORE, label="before")
    panel.bar(positions + 0.2, movement.after, 0.4, color=SIZE, label="after")
    _cut_towering_bar(panel, movement, positions)
    ticks = [*range(0, ordered, max(1, -(-ordered // _SCALE_TICKS))), *range(ordered, count)]
    names = short([movement.bins[tick] for tick in ticks], _LONGEST_CATEGORY + 3 * (ordered > 0 or count < 5))
    panel.set_xticks(positions[ticks], names, fontsize=7.5, **as_text())
    panel.tick_params(length=2, pad=1)
    panel.set_yticks([])
    panel.spines[["top", "right", "left"]].set_visible(False)
    if movement.column:
        panel.text(
            1, 1, short([movement.column])[0], transform=panel.transAxes, ha="right", va="top", fontsize=8, **as_text()
        )

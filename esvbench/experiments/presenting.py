"""What the experiments' tables and figures share."""

import math
from collections.abc import Callable
from typing import Any

TimeFormat = Callable[[float], str]

OUR_COLOUR = "#1a7f5a"
PUBLISHED_STYLE: dict[str, Any] = {"ls": ":", "marker": "x", "ms": 4, "lw": 1.2}
BUSY_MARK = "†"
_UNITS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6}


def duration(seconds: float) -> str:
    """A time to three digits, in the unit that suits it."""
    if math.isnan(seconds):
        return ""
    rounded = float(f"{seconds:.3g}")
    unit = next((name for name, size in _UNITS.items() if rounded >= size), "µs")
    return f"{rounded / _UNITS[unit]:,.6g} {unit}"


def plain_seconds(seconds: float) -> str:
    return f"{seconds:.7g}"


def shown(cell: dict[str, Any], time_format: TimeFormat) -> str:
    """The cell's time, or else why it has none."""
    if cell["status"] != "ok":
        return cell["status"]
    return time_format(cell["seconds"]) + (f" {BUSY_MARK}" if cell.get("busy") else "")


def panels(count: int, width: float, height: float, columns: int = 3) -> tuple[Any, list[Any]]:
    """A figure and its axes. The height is that of a row."""
    from matplotlib.figure import Figure

    rows = math.ceil(count / columns)
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    all_axes = [figure.add_subplot(rows, min(count, columns), index + 1) for index in range(count)]
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, all_axes

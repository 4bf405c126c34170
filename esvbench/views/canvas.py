"""What all figures share: colours, safe labels, and saving. Matplotlib is slow to import, so it waits until needed."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from esvbench.files.writing import printable, replacing

Draw = Callable[..., Any]  # Takes what to show, the axes or None, and the most features; returns the axes.
SHOWN_FEATURES = 12
RAISES, LOWERS, NEUTRAL = "#d1495b", "#2a77b8", "#57606a"
SIZE = "#6a51a3"  # For what has no sign.
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b6b6b")  # Okabe and Ito's.
_SELF_SIZING = "self-sizing"
_LONGEST_LABEL = 56
_WIDE_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "IPAexGothic", "IPAGothic", "Hiragino Sans", "Yu Gothic"),
    *("MS Gothic", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "Droid Sans Fallback"),
)


def stacked_axes(count: int) -> list[Any]:
    """Axes outside pyplot, for a figure that is only saved. Each drawing function sizes its own."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(1, 1), layout="constrained")
    panels = figure.subplots(count, squeeze=False)[:, 0].tolist()
    for axes in panels:
        axes.set_label(_SELF_SIZING)
    return panels


def drawn(draw: Draw, shown: Any, **options: Any) -> Any:
    """Draws a figure of its own, for a page."""
    return draw(shown, stacked_axes(1)[0], SHOWN_FEATURES, **options).figure


def sized(axes: Any, width: float, height: float) -> Any:
    """The caller's own axes as they are, or ours with this size in inches."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    elif axes.get_label() == _SELF_SIZING:
        grid = axes.get_gridspec()
        heights = grid.get_height_ratios()
        heights[axes.get_subplotspec().rowspan.start] = height
        grid.set_height_ratios(heights)
        axes.figure.set_size_inches(max(width, axes.figure.get_figwidth()), sum(heights))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


@cache
def as_text() -> dict[str, Any]:
    """Text properties that show `$x^$` as typed, and Japanese in any installed font that has it."""
    from matplotlib import font_manager

    installed = {font.name for font in font_manager.fontManager.ttflist}
    families = ["sans-serif", *(name for name in _WIDE_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def short(labels: Iterable[Any], longest: int = _LONGEST_LABEL) -> list[str]:
    texts = map(printable, labels)
    return [text if len(text) <= longest else text[: longest - 1] + "…" for text in texts]


def add_legend(axes: Any, handles: Sequence[Any], labels: Sequence[str], title: str) -> None:
    legend = axes.legend(handles, [" "] * len(labels), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    legend.set_title(short([title], 40)[0])
    for text, label in zip(legend.get_texts(), short(labels, 40), strict=True):
        text.set(text=label, fontsize=9)  # Given at first, a label that starts with "_" would be left out.
    for text in (*legend.get_texts(), legend.get_title()):
        text.set(**as_text())


def leading(ranking: np.ndarray, most: int) -> list[np.ndarray]:
    """Divides a ranking into those to show and the others. A single other would take a row too, so it is shown."""
    return np.split(ranking, [ranking.size if ranking.size == most + 1 else most])


def set_title(axes: Any, title: str) -> None:
    # With no `y`, every draw would measure all the tick labels to place the title.
    axes.set_title("\n".join(short(title.split("\n"), 70)), y=1, fontsize=11, **as_text())


def save_png(figure: Any, path: Path) -> None:
    with replacing(path) as stream:
        figure.savefig(stream, format="png", dpi=130)

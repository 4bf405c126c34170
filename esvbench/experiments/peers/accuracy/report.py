"""The table and figure of the estimators' accuracy."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.experiments.peers.accuracy.summary import LARGEST_GAIN, against_the_best, overall
from esvbench.experiments.presenting import OUR_COLOUR, TimeFormat, duration, panels
from esvbench.experiments.records import Run
from esvbench.views.canvas import RAISES, as_text, short
from esvbench.views.sections import Section

_BUDGET_RANKS = ("fewest calls", "more calls", "most calls")


def table(run: Run, _: TimeFormat) -> pd.DataFrame:
    summary = overall(against_the_best(run.frame))
    summary.insert(0, "games", summary.pop("held_out").map({False: "tuning", True: "held out"}))
    return summary


def sections(run: Run) -> list[Section]:
    notes = [
        "A gain is the best other library's mean squared error over ours, on one game at equal model rows. It counts "
        f"as at most {LARGEST_GAIN} either way, and its mean is geometric. Coverage is how often our 95% interval "
        "held the true value. No parameter was set on the held-out games.",
    ]
    if missing := dict.fromkeys(cell["library"] for cell in run.cells if cell["status"] == "not installed"):
        notes.append(f"Not installed: {'; '.join(missing)}.")
    return [Section("Accuracy of estimates", notes, table(run, duration))]


def figure(run: Run) -> Any:
    from matplotlib.ticker import NullLocator

    lines = against_the_best(run.frame)
    games = lines.drop_duplicates("game")
    heights = pd.Series(np.arange(len(games)), index=games["game"])
    compared = lines.dropna(subset="gain")
    quantities = compared["quantity"].unique()
    canvas, all_axes = panels(max(1, len(quantities)), width=10, height=2 + 0.3 * len(games))
    for axes, quantity in zip(all_axes, quantities, strict=False):
        in_panel = compared[compared["quantity"] == quantity]
        budget_ranks = in_panel.groupby("game")["budget"].rank().astype(int) - 1
        for rank, cells in in_panel.groupby(budget_ranks):
            style = {"color": OUR_COLOUR, "ms": 4 + 2.5 * rank, "mfc": "none" if rank else OUR_COLOUR}
            axes.plot(cells["gain"], heights[cells["game"]], "o", label=_BUDGET_RANKS[min(rank, 2)], **style)
        axes.axvspan(1 / (2 * LARGEST_GAIN), 1, color=RAISES, alpha=0.08, lw=0)
        axes.set(xscale="log", xlim=(min(0.3, in_panel["gain"].min() / 1.5), 1.5 * LARGEST_GAIN))
        axes.set_xlabel("best other library's squared error / ours")
        axes.set_title(short([quantity])[0], **as_text())
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.xaxis.set_minor_locator(NullLocator())
    names = short(games["game"] + games["held_out"].map({False: "", True: " (held out)"}), 60)
    for axes in all_axes:
        axes.set_yticks(heights, names if axes is all_axes[0] else [""] * len(names), fontsize=9, **as_text())
        axes.set_ylim(len(games) - 0.5, -0.5)
    canvas.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return canvas

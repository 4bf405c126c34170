"""Figures of the experiments' measured cells."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from esvbench.experiments.claims import measured_series
from esvbench.experiments.peers.accuracy.summary import LARGEST_GAIN, against_the_best
from esvbench.experiments.published import ESV_SECONDS, LIME_NAMES, LIME_SECONDS
from esvbench.experiments.records import Run, threads_text
from esvbench.views.canvas import LOWERS, NEUTRAL, RAISES, as_text, short

_COLOURS = {"naive": RAISES, "naive-table": "#e09f3e", "zeta": LOWERS, "sweep": "#1a7f5a"}
_OURS = _COLOURS["sweep"]
_BUDGET_RANKS = ("fewest calls", "more calls", "most calls")
_PUBLISHED: dict[str, Any] = {"ls": ":", "marker": "x", "ms": 4, "lw": 1.2}


def _panels(columns: int, width: float, height: float, rows: int = 1) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(width, height), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel().tolist()
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, panels


def _esv(run: Run) -> Figure:
    cells = run.frame
    figure, (axes,) = _panels(1, 8.5, 5)
    for algorithm, colour in _COLOURS.items():
        if algorithm in ESV_SECONDS:
            published = pd.Series(ESV_SECONDS[algorithm])
            axes.plot(published, color=colour, label=f"{algorithm}, published (other hardware)", **_PUBLISHED)
        counts = sorted(set(cells.query("algorithm == @algorithm")["threads"]))
        for rank, threads in enumerate(counts, 1):
            label = f"sweep (ours), {threads_text(threads)}" if algorithm == "sweep" else algorithm
            seconds = measured_series(cells, "n", algorithm=algorithm, threads=threads)
            axes.plot(seconds, "o-", ms=4, color=colour, alpha=0.3 + 0.7 * rank / len(counts), label=label)
    axes.set(yscale="log", xlabel="players n", ylabel="seconds, network evaluation included")
    axes.set_title("Extended Shapley values of all $2^n$ groups")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, fontsize=9)
    return figure


def _lime(run: Run) -> Figure:
    cells, cores = run.frame, run.about["facts"]["cores"]
    figure, panels = _panels(2, 9.5, 4.6)
    counts = sorted({*LIME_SECONDS["linear"], *cells["workers"]})
    for axes, (method, name) in zip(panels, LIME_NAMES.items(), strict=True):
        published = pd.Series(LIME_SECONDS[method])
        axes.plot(counts, counts, color="#c9d1d9", label="ideal")
        axes.plot(published[1] / published, color=NEUTRAL, label="published (other hardware)", **_PUBLISHED)
        for mode, colour in (("paper", RAISES), ("fast", _OURS)):
            seconds = measured_series(cells, "workers", method=method, mode=mode)
            gains = (seconds.get(1, np.nan) / seconds).dropna()
            axes.plot(gains, "o-", color=colour, label=f"{mode} mode")
            axes.plot(gains[gains.index > cores], "o", color=colour, markerfacecolor="white")
            projected = measured_series(cells, "workers", "projected_seconds", method=method, mode=mode)
            if not (gains := (seconds.get(1, np.nan) / projected[projected.index > cores]).dropna()).empty:
                axes.plot(gains, "^--", color=colour, lw=1, label=f"{mode} mode, projected")
        if counts[-1] > cores:
            label = f"more workers than the {cores} cores"
            axes.axvspan(cores * 1.15, counts[-1] * 1.15, color="#f0f2f4", zorder=0, label=label)
        axes.set(title=name, xlabel="workers", ylabel="speed-up over 1 worker")
        for axis, set_scale in ((axes.xaxis, axes.set_xscale), (axes.yaxis, axes.set_yscale)):
            set_scale("log", base=2)
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.set_xticks(counts)
    panels[1].sharey(panels[0])
    panels[0].autoscale(axis="y")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=9
    )
    return figure


def _peers(run: Run) -> Figure:
    cells = run.frame
    figure, (axes,) = _panels(1, 11, 1.6 + 0.3 * len(cells))
    rows, gains = np.arange(len(cells)), cells["speedup"].to_numpy()
    axes.barh(rows, gains - 1, 0.66, 1, color=np.where(gains < cells["target"], RAISES, _OURS))
    axes.plot(cells["target"], rows, "|", color="black", ms=12, label="target (a red bar misses it)")
    for row, cell in zip(rows, cells.to_dict("records"), strict=True):
        gain = cell["speedup"]
        text = (f"{gain:,.0f}x" if gain >= 10 else f"{gain:.2f}x") if cell["status"] == "ok" else cell["status"]
        place = (np.nanmax([1, gain, cell["target"]]), row)
        axes.annotate(text, place, (5, 0), textcoords="offset points", va="center", fontsize=9, **as_text())
    axes.set_yticks(rows, short(cells["work"] + "  vs  " + cells["peer"], 90), fontsize=9, **as_text())
    widest = np.nanmax([10, *gains, *cells["target"]])
    axes.set(
        xscale="log",
        xlim=(np.nanmin([0.2, *gains]) / 2, 15 * widest),
        ylim=(len(cells) - 0.4, -0.6),
        xlabel="its time / our time",
    )
    axes.axvline(1, color=NEUTRAL, lw=0.8)
    axes.legend(loc="lower right", frameon=False)
    return figure


def _accuracy(run: Run) -> Figure:
    lines = against_the_best(run.frame)
    games = lines.drop_duplicates("game")
    places, compared = pd.Series(np.arange(len(games)), games["game"]), lines.dropna(subset="gain")
    quantities = compared["quantity"].unique()
    figure, panels = _panels(max(1, len(quantities)), 11, 2 + 0.3 * len(games))
    for axes, quantity in zip(panels, quantities, strict=False):
        own = compared[compared["quantity"] == quantity]
        for rank, cells in own.groupby(own.groupby("game")["budget"].rank().astype(int) - 1):
            style = {"color": _OURS, "ms": 4 + 2.5 * rank, "mfc": "none" if rank else _OURS}
            axes.plot(cells["gain"], places[cells["game"]], "o", label=_BUDGET_RANKS[min(rank, 2)], **style)
        axes.axvspan(1 / (2 * LARGEST_GAIN), 1, color=RAISES, alpha=0.08, lw=0)
        axes.set(xscale="log", xlim=(min(0.3, own["gain"].min() / 1.5), 1.5 * LARGEST_GAIN))
        axes.set_xlabel(f"best other library's squared error / ours, up to {LARGEST_GAIN}")
        axes.set_title(short([quantity])[0], **as_text())
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}x"))
        axes.xaxis.set_minor_locator(NullLocator())
    names = short(games["game"] + games["held_out"].map({False: "", True: " (held out)"}), 60)
    for axes in panels:
        axes.set_yticks(places, names if axes is panels[0] else [""] * len(names), fontsize=9, **as_text())
        axes.set_ylim(len(games) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


FIGURES = {"esv": _esv, "lime": _lime, "peers": _peers, "accuracy": _accuracy}

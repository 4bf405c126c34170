"""The table and figure of the speed comparisons."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.experiments.presenting import OUR_COLOUR, TimeFormat, duration, panels, shown
from esvbench.experiments.records import Run
from esvbench.views.canvas import NEUTRAL, RAISES, as_text, short
from esvbench.views.sections import Section

_NOTE = "Medians of warm calls made in turn, on the same inputs and cores. A speed-up under 1 means we are slower."


def table(run: Run, _: TimeFormat) -> pd.DataFrame:
    cells = run.frame
    met = (cells["speedup"] >= cells["target"]).map({True: "met", False: "MISSED"}).where(cells["target"] > 0, "")
    return pd.DataFrame(
        {
            "work": cells["work"],
            "beside": cells["peer"],
            "our seconds": cells["seconds"],
            "its seconds": cells["peer_seconds"],
            "speed-up": cells["speedup"],
            "target": cells["target"],
            "outcome": met.where(cells["status"] == "ok", cells["status"]),
            "memory, ours / its": cells["peak_bytes"] / cells["peer_peak_bytes"],
            "largest difference": cells["max_difference"],
        }
    )


def sections(run: Run) -> list[Section]:
    cells = run.frame
    columns = {
        "work": cells["work"],
        "beside": cells["peer"],
        "our time": [shown(cell, duration) for cell in run.cells],
        "its time": cells["peer_seconds"].map(duration),
        "speed-up": cells["speedup"],
        "largest difference": cells["max_difference"],
    }
    return [Section("Speed beside other libraries", [_NOTE], pd.DataFrame(columns))]


def figure(run: Run) -> Any:
    cells = run.frame
    canvas, (axes,) = panels(1, width=10, height=1.6 + 0.24 * len(cells))
    rows = np.arange(len(cells))
    gains = cells["speedup"].to_numpy()
    axes.barh(rows, gains - 1, height=0.66, left=1, color=np.where(gains < 1, RAISES, OUR_COLOUR))
    for row, cell in zip(rows, cells.to_dict("records"), strict=True):
        gain = cell["speedup"]
        ratio = f"{gain:,.0f}x" if gain >= 10 else f"{gain:.2f}x"
        text = ratio if cell["status"] == "ok" else cell["status"]
        bar_end = (np.nanmax([1, gain]), row)
        axes.annotate(text, bar_end, (5, 0), textcoords="offset points", va="center", fontsize=9, **as_text())
    axes.set_yticks(rows, short(cells["work"] + "  vs  " + cells["peer"], 90), fontsize=9, **as_text())
    widest = np.nanmax([10, *gains])
    axes.set(
        xscale="log",
        xlim=(np.nanmin([0.2, *gains]) / 2, 40 * widest),
        ylim=(len(cells) - 0.4, -0.6),
        xlabel="its time / our time",
    )
    axes.axvline(1, color=NEUTRAL, lw=0.8)
    return canvas

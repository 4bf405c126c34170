"""The table and figure of the features' times."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.experiments.presenting import OUR_COLOUR, TimeFormat, duration, panels, shown
from esvbench.experiments.records import Run
from esvbench.views.canvas import NEUTRAL, as_text, short
from esvbench.views.sections import Section


def table(run: Run, time_format: TimeFormat) -> pd.DataFrame:
    cells = run.frame
    columns = {"workload": cells["workload"], "time": [shown(cell, time_format) for cell in run.cells]}
    if run.about["settings"]["against"]:
        columns["the other's time"] = cells["other_seconds"].map(time_format, na_action="ignore").fillna("")
        columns["speed-up"] = cells["speedup"].round(2)
        columns["lower quartile"] = cells["speedup_low"].round(2)
        columns["upper quartile"] = cells["speedup_high"].round(2)
    if cells["note"].notna().any():
        columns["note"] = cells["note"].fillna("")
    return pd.DataFrame(columns)


def sections(run: Run) -> list[Section]:
    notes = ["Medians of warm calls. `esvbench run-peers --only features --list` describes the workloads."]
    if against := run.about["settings"]["against"]:
        notes.append(
            f"The other checkout is {against}. A speed-up is the median, over the turns that the two took, of its "
            "time over ours; under 1 means that we are slower. Half of the turns lie between the quartiles."
        )
    return [Section("The time of each feature", notes, table(run, duration))]


def figure(run: Run) -> Any:
    cells = run.frame
    canvas, (axes,) = panels(1, width=10, height=1.6 + 0.24 * len(cells))
    rows = np.arange(len(cells))
    axes.plot(cells["seconds"], rows, "o", color=OUR_COLOUR, label="this checkout")
    if cells["other_seconds"].notna().any():
        axes.plot(cells["other_seconds"], rows, "x", color=NEUTRAL, label="the other checkout")
        axes.legend(frameon=False)
    axes.set_yticks(rows, short(cells["workload"]), fontsize=9, **as_text())
    axes.set(xlim=(1e-5, 100), ylim=(len(cells) - 0.4, -0.6), xscale="log", xlabel="seconds")
    return canvas

"""The table and figure of the experiment on small groups."""

from typing import Any

import pandas as pd

from esvbench.experiments.groups.run import BACKGROUND_ROWS, BLACK_BOX, DEPTH, TREES
from esvbench.experiments.presenting import OUR_COLOUR, TimeFormat, duration, panels, shown
from esvbench.experiments.records import Run, measured
from esvbench.solvers.groups.listing import MOST_GROUPS
from esvbench.views.canvas import RAISES
from esvbench.views.sections import Section

_TITLES = {"linear": "A linear model", "trees": "Boosted trees"}
_NOTES = (
    "The Shapley paper asks for faster algorithms for groups of at most k players, and for linear models. These are "
    f"the times for the exact value of every such group, for one row against {BACKGROUND_ROWS} background rows. "
    "Reading the model and checking it are included.",
    f"The trees are {TREES} of depth {DEPTH}. As a black box, they are called for each coalition, and the sweep "
    f"gives all 2^n groups. A skipped cell has more than {MOST_GROUPS:,} groups, too many to list; any one of them "
    "can still be asked for.",
)


def table(run: Run, time_format: TimeFormat) -> pd.DataFrame:
    columns: dict[str, dict[int, str]] = {}
    for cell in sorted(run.cells, key=lambda cell: (cell["model"] == BLACK_BOX, cell["model"], cell["k"])):
        name = f"{BLACK_BOX}, all" if cell["model"] == BLACK_BOX else f"{cell['model']}, k={cell['k']}"
        columns.setdefault(name, {})[cell["n"]] = shown(cell, time_format)
    return pd.DataFrame(columns).sort_index().rename_axis("n").reset_index()


def sections(run: Run) -> list[Section]:
    return [Section("The open problems: small groups of many players", _NOTES, table(run, duration))]


def figure(run: Run) -> Any:
    cells = run.frame
    canvas, (linear, trees) = panels(2, width=10, height=4.2)
    trees.sharey(linear)
    for axes, (model, title) in zip((linear, trees), _TITLES.items(), strict=True):
        sizes = sorted(set(cells["k"][cells["model"] == model]))
        for k, marker in zip(sizes, "os^", strict=False):
            style = {"marker": marker, "ms": 4, "color": OUR_COLOUR, "alpha": k / sizes[-1]}
            axes.plot(measured(cells, "n", model=model, k=k)["seconds"], label=f"groups of up to {k}", **style)
        axes.set(title=title, xscale="log", yscale="log", xlabel="features n")
        axes.xaxis.set_major_formatter("{x:,g}")
    black_box = measured(cells, "n", model=BLACK_BOX)["seconds"]
    trees.plot(black_box, "o-", ms=4, color=RAISES, label="all groups, as a black box")
    linear.set_ylabel("seconds")
    linear.autoscale(axis="y")
    canvas.legend(*trees.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return canvas

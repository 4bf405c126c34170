"""The Shapley experiment's tables and figure."""

from typing import Any

import pandas as pd

from esvbench.experiments import published
from esvbench.experiments.presenting import OUR_COLOUR, PUBLISHED_STYLE, TimeFormat, duration, panels, shown
from esvbench.experiments.records import Run, measured
from esvbench.views.canvas import LOWERS, RAISES
from esvbench.views.sections import Section
from esvbench.views.words import counted

_COLOURS = {"naive": RAISES, "naive-table": "#e09f3e", "zeta": LOWERS, "sweep": OUR_COLOUR}
_APART = (
    "Compare the solves: on one thread, they do the same job on the same table. The networks' times are not alike. "
    "naive makes a whole forward pass for each value that it uses, while the table is filled by a method that "
    "shares work between neighbouring coalitions. The solve of naive is the time of its sums over a table."
)


def _name(algorithm: str, threads: int) -> str:
    return f"sweep, {counted(threads, 'thread')}" if algorithm == "sweep" else algorithm


def _in_order(run: Run) -> list[dict[str, Any]]:
    return sorted(run.cells, key=lambda cell: (cell["algorithm"] == "sweep", cell["algorithm"], cell["threads"]))


def table(run: Run, time_format: TimeFormat) -> pd.DataFrame:
    columns: dict[str, dict[int, str]] = {}
    threads_vary = len(run.about["settings"]["threads"]) > 1
    for cell in _in_order(run):
        name = _name(cell["algorithm"], cell["threads"]) if threads_vary else cell["algorithm"]
        columns.setdefault(name, {})[cell["n"]] = shown(cell, time_format)
    frame = pd.DataFrame(columns).sort_index()
    largest_published = max(published.ESV_SECONDS["zeta"])
    for name, seconds in published.ESV_SECONDS.items():
        times = {n: time_format(seconds[n]) if n in seconds else "stopped" for n in range(1, largest_published + 1)}
        frame[f"{name}, published"] = [times.get(n, "") for n in frame.index]
    return frame.rename_axis("n").reset_index()


def sections(run: Run) -> list[Section]:
    settings = run.about["settings"]
    notes = [
        f"Median times, with the network of {settings['hidden']} units included and compilation excluded. "
        f"Threads for sweep: {', '.join(map(str, settings['threads']))}; for the others: 1. A skipped cell was not "
        f"run, because it could not fit in memory or finish in {settings['timeout']:g} s.",
        f"Published times are from other hardware: {published.ESV_SOURCE}.",
    ]
    times = Section("Extended Shapley values of all groups", notes, table(run, duration))
    apart = _network_and_solve(run)
    return [times] if apart.empty else [times, Section("Network and solve apart", [_APART], apart)]


def _network_and_solve(run: Run) -> pd.DataFrame:
    """The two times apart, at the largest n that naive reached and the largest that any algorithm did."""
    cells = [cell for cell in _in_order(run) if cell["status"] == "ok"]
    largest = max((cell["n"] for cell in cells), default=0)
    largest_naive = max((cell["n"] for cell in cells if cell["algorithm"] == "naive"), default=0)
    sweeps = {cell["n"]: cell for cell in cells if (cell["algorithm"], cell["threads"]) == ("sweep", 1)}
    return pd.DataFrame(
        {
            "n": cell["n"],
            "algorithm": _name(cell["algorithm"], cell["threads"]),
            "network": duration(cell["seconds"] - _solve_seconds(cell)),
            "solve": duration(_solve_seconds(cell)),
            "solve / sweep's on 1 thread": _solve_seconds(cell) / _solve_seconds(sweeps[n]) if n in sweeps else None,
            "peak MiB": cell["peak_bytes"] / 2**20,
        }
        for n in sorted({largest_naive, largest})
        for cell in cells
        if cell["n"] == n
    )


def _solve_seconds(cell: dict[str, Any]) -> float:
    seconds = cell["seconds"] * (1 - cell["network_share"])
    return seconds if seconds > 0 else float("nan")


def figure(run: Run) -> Any:
    from matplotlib.ticker import MaxNLocator

    cells = run.frame
    canvas, (whole, solve) = panels(2, width=10, height=4.8)
    for algorithm, colour in _COLOURS.items():
        if algorithm in published.ESV_SECONDS:
            label = f"{algorithm}, published (other hardware)"
            whole.plot(pd.Series(published.ESV_SECONDS[algorithm]), color=colour, label=label, **PUBLISHED_STYLE)
        counts = sorted(set(cells["threads"][cells["algorithm"] == algorithm]))
        for rank, threads in enumerate(counts, 1):
            series = measured(cells, "n", algorithm=algorithm, threads=threads)
            style = {"marker": "o", "ms": 3.5, "color": colour, "alpha": rank / len(counts)}
            whole.plot(series["seconds"], label=_name(algorithm, threads), **style)
            if algorithm != "naive":  # Its solve is naive-table's.
                solve.plot(series["seconds"] * (1 - series["network_share"]), **style)
    whole.set(title="With the network", yscale="log", ylabel="seconds")
    solve.set(title="The solve alone", yscale="log")
    solve.sharey(whole)
    for axes in (whole, solve):
        axes.set_xlabel("players n")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5]))
    whole.autoscale(axis="y")
    canvas.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return canvas

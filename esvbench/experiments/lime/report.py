"""The LIME experiment's tables and figure."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.experiments.presenting import OUR_COLOUR, PUBLISHED_STYLE, TimeFormat, duration, panels, shown
from esvbench.experiments.published import LIME_NAMES, LIME_SECONDS, LIME_SOURCE
from esvbench.experiments.records import Run, measured
from esvbench.experiments.settings import DATA_FEATURES, MODELS
from esvbench.views.canvas import NEUTRAL, RAISES
from esvbench.views.sections import Section
from esvbench.views.words import counted

_MODE_COLOURS = {"paper": RAISES, "fast": OUR_COLOUR}
_PROJECTION_TOLERANCE = 0.15
_PROJECTION = (
    "A projected time is not measured, and no verdict uses it. It is the parent's CPU time plus the busiest "
    "worker's, which is what a core for each worker would leave. It is given only where it comes within "
    f"{_PROJECTION_TOLERANCE:.0%} of the cells that did have their cores."
)


def _by_setting(run: Run) -> dict[tuple[str, str], pd.DataFrame]:
    """The cells of each data set and model."""
    found = dict(iter(run.frame.groupby(["data", "model"])))
    return {(data, model): found[data, model] for data in DATA_FEATURES for model in MODELS if (data, model) in found}


def projected_seconds(series: pd.DataFrame) -> pd.Series:
    """The projected times by workers. There are none unless some cells lacked cores, and the others bear them out."""
    lacked_cores = series["oversubscribed"].astype(bool)
    projected = series["projected_seconds"].dropna()
    errors = (projected / series["seconds"][~lacked_cores] - 1).abs().dropna()
    return projected if lacked_cores.any() and errors.max() <= _PROJECTION_TOLERANCE else projected[:0]


def table(run: Run, time_format: TimeFormat) -> pd.DataFrame:
    tables = [
        _table(cells, time_format).assign(data=data, model=model) for (data, model), cells in _by_setting(run).items()
    ]
    return pd.concat(tables, ignore_index=True)


def _marked_time(cell: dict[str, Any], time_format: TimeFormat) -> str:
    return shown(cell, time_format) + (" *" if cell["oversubscribed"] else "")


def _table(cells: pd.DataFrame, time_format: TimeFormat) -> pd.DataFrame:
    headings = {count: counted(count, "worker") for count in sorted(set(cells["workers"]))}
    rows = []

    def add_row(method: str, mode: str, times: dict[int, str], **counts: float) -> None:
        by_heading = {heading: times.get(count, "") for count, heading in headings.items()}
        rows.append({"method": LIME_NAMES[method], "mode": mode} | by_heading | counts)

    for method in LIME_NAMES:
        for mode in _MODE_COLOURS:
            if chosen := cells.query("method == @method and mode == @mode").to_dict("records"):
                times = {cell["workers"]: _marked_time(cell, time_format) for cell in chosen}
                series = measured(cells, "workers", method=method, mode=mode)
                counts = {"model rows": series["model_rows"].max(), "instances": series["instances"].max()}
                add_row(method, mode, times, **counts)
                if len(projected := projected_seconds(series)):
                    add_row(method, f"{mode}, projected", projected.map(time_format).to_dict())
        if (cells["data"] == "adult").all():
            add_row(method, "published", pd.Series(LIME_SECONDS[method]).map(time_format).to_dict())
    return pd.DataFrame(rows)


def sections(run: Run) -> list[Section]:
    settings, cores = run.about["settings"], run.about["facts"]["cores"]
    sizes = f"N = {settings['samples']} samples for Linear-LIME, and L = {settings['limit']} patterns for MP-LIME"
    notes = [f"Times per instance, with {sizes}."]
    if run.frame["oversubscribed"].any():
        notes += [f"* More workers than the {cores} cores available.", _PROJECTION]
    notes.append(f"Published times are from other hardware: {LIME_SOURCE}.")
    by_setting = [
        Section(_title(data, model).capitalize(), _setting_notes(cells), _table(cells, duration))
        for (data, model), cells in _by_setting(run).items()
    ]
    return [Section("Linear-LIME and MP-LIME on workers", notes), *by_setting]


def _title(data: str, model: str) -> str:
    return f"{model} on {data}, {DATA_FEATURES[data]} features"


def _setting_notes(cells: pd.DataFrame) -> list[str]:
    accuracy = cells["accuracy"].max()
    if pd.isna(accuracy):
        return []
    notes = [f"Its test accuracy is {accuracy:.1%}."]
    if call_time := duration(cells["call_seconds"].median()):
        notes[0] += f" A call for one row takes {call_time}."
    serial = measured(cells, "mode", method="linear", workers=1)
    if len(serial) == len(_MODE_COLOURS):
        gains = serial.loc["paper", ["seconds", "model_rows"]] / serial.loc["fast", ["seconds", "model_rows"]]
        whole, from_duplicates = gains["seconds"], gains["model_rows"]
        notes.append(
            f"On one worker, Linear-LIME's fast mode is {whole:,.0f}x as fast: {from_duplicates:.2f}x from removing "
            f"duplicate masks, and the other {whole / from_duplicates:,.0f}x from batching."
        )
    return notes


def figure(run: Run) -> Any:
    cores = run.about["facts"]["cores"]
    shown_cells = {
        (method, data, model): cells[cells["method"] == method]
        for (data, model), cells in _by_setting(run).items()
        for method in LIME_NAMES
        if (cells["method"] == method).any()
    }
    canvas, all_axes = panels(len(shown_cells), width=10, height=2.9 if len(shown_cells) > 4 else 3.8, columns=4)
    counts = sorted({*LIME_SECONDS["linear"], *run.frame["workers"]})
    for axes, ((method, data, model), cells) in zip(all_axes, shown_cells.items(), strict=True):
        axes.set_title(f"{LIME_NAMES[method]}\n{_title(data, model)}", fontsize=9)
        if axes is not all_axes[0]:
            axes.sharey(all_axes[0])
        _draw_frame(axes, counts, cores)
        if data == "adult":
            published = pd.Series(LIME_SECONDS[method])
            axes.plot(published[1] / published, color=NEUTRAL, label="published (other hardware)", **PUBLISHED_STYLE)
        for mode in _MODE_COLOURS:
            if len(series := measured(cells, "workers", mode=mode)):
                _draw_gains(axes, series, mode, cores)
    all_axes[0].autoscale(axis="y")
    canvas.supylabel("speed-up over 1 worker", fontsize=10)
    legend = {line.get_label(): line for axes in all_axes for line in axes.get_legend_handles_labels()[0]}
    canvas.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return canvas


def _draw_frame(axes: Any, counts: list[int], cores: int) -> None:
    axes.plot(counts, counts, color="#c9d1d9", label="ideal")
    if counts[-1] > cores:
        label = f"more workers than the {cores} cores"
        axes.axvspan(cores * 1.15, counts[-1] * 1.15, color="#f0f2f4", zorder=0, label=label)
    for axis, set_scale in ((axes.xaxis, axes.set_xscale), (axes.yaxis, axes.set_yscale)):
        set_scale("log", base=2)
        axis.set_major_formatter("{x:g}")
    axes.set(xlabel="workers", xticks=counts)


def _draw_gains(axes: Any, series: pd.DataFrame, mode: str, cores: int) -> None:
    colour = _MODE_COLOURS[mode]
    serial = series["seconds"].get(1, np.nan)
    gains = (serial / series["seconds"]).dropna()
    axes.plot(gains, "o-", ms=5, color=colour, label=f"{mode} mode")
    axes.plot(gains[gains.index > cores], "o", ms=5, color=colour, markerfacecolor="white")
    if len(projected := (serial / projected_seconds(series)).dropna()):
        axes.plot(projected, "^--", ms=5, color=colour, lw=1, label=f"{mode} mode, projected")

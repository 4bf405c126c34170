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

_MODE_COLOURS = {"paper": RAISES, "fast": OUR_COLOUR}
_PROJECTION_TOLERANCE = 0.15
TERMS = {
    "Linear-LIME": "Fits a sparse linear model to the outputs for N random masks of one row's features.",
    "MP-LIME": "Searches for L minimal sets of features that keep the row's class.",
    "paper mode": "One model call per mask, with one row's calls spread over the workers.",
    "fast mode": "Ours: each distinct mask once, in batches, with whole rows spread over the workers.",
    "perceptron": "The paper's kind of model. Its calls are so cheap here that handing them over dominates.",
    "forest": "A random forest whose calls cost about what the paper's did.",
}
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
    """Of cells indexed by workers. Empty unless some lacked cores, and the others bear the projection out."""
    lacked_cores, projected = series["oversubscribed"].astype(bool), series["projected_seconds"].dropna()
    misses = (projected / series["seconds"][~lacked_cores] - 1).abs().dropna()
    return projected if lacked_cores.any() and misses.max() <= _PROJECTION_TOLERANCE else projected[:0]


def table(run: Run, time_format: TimeFormat) -> pd.DataFrame:
    tables = [
        _table(cells, time_format).assign(data=data, model=model) for (data, model), cells in _by_setting(run).items()
    ]
    return pd.concat(tables, ignore_index=True)


def _table(cells: pd.DataFrame, time_format: TimeFormat) -> pd.DataFrame:
    headings = {count: f"{count} worker{'s' * (count > 1)}" for count in sorted(set(cells["workers"]))}
    rows = []

    def add_row(method: str, mode: str, times: dict[int, str], **counts: float) -> None:
        by_heading = {heading: times.get(count, "") for count, heading in headings.items()}
        rows.append({"method": LIME_NAMES[method], "mode": mode} | by_heading | counts)

    for method in LIME_NAMES:
        for mode in _MODE_COLOURS:
            if own := cells.query("method == @method and mode == @mode").to_dict("records"):
                times = {cell["workers"]: shown(cell, time_format) + " *" * cell["oversubscribed"] for cell in own}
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
    lacked_cores = bool(run.frame["oversubscribed"].any())
    notes = [
        f"Times per instance, with N = {settings['samples']} and L = {settings['limit']}.",
        *[f"* More workers than the {cores} cores available.", _PROJECTION] * lacked_cores,
        f"Published times are from other hardware: {LIME_SOURCE}.",
    ]
    by_setting = [
        Section(_title(*setting).capitalize(), _setting_notes(cells), _table(cells, duration))
        for setting, cells in _by_setting(run).items()
    ]
    return [Section("Linear-LIME and MP-LIME on workers", notes), *by_setting]


def _title(data: str, model: str) -> str:
    return f"{model} on {data}, {DATA_FEATURES[data]} features"


def _setting_notes(cells: pd.DataFrame) -> list[str]:
    accuracy, call = cells["accuracy"].max(), duration(cells["call_seconds"].median())
    notes = [f"Its test accuracy is {accuracy:.1%}." + f" A call for one row takes {call}." * bool(call)]
    serial = measured(cells, "mode", method="linear", workers=1)
    if len(serial) == len(_MODE_COLOURS):
        gains = serial[["seconds", "model_rows"]]
        whole, from_duplicates = gains.loc["paper"] / gains.loc["fast"]
        notes.append(
            f"On one worker, Linear-LIME's fast mode is {whole:,.0f}x as fast: {from_duplicates:.2f}x from removing "
            f"duplicate masks, and the other {whole / from_duplicates:,.0f}x from batching."
        )
    return notes * pd.notna(accuracy)


def figure(run: Run) -> Any:
    settings, cores = _by_setting(run), run.about["facts"]["cores"]
    shown_cells = {
        (method, setting): cells[cells["method"] == method]
        for setting, cells in settings.items()
        for method in LIME_NAMES
        if (cells["method"] == method).any()
    }
    canvas, all_axes = panels(len(shown_cells), 10, 2.9 if len(shown_cells) > 4 else 3.8, columns=4)
    counts = sorted({*LIME_SECONDS["linear"], *run.frame["workers"]})
    for axes, ((method, setting), cells) in zip(all_axes, shown_cells.items(), strict=True):
        axes.set_title(f"{LIME_NAMES[method]}\n{_title(*setting)}", fontsize=9)
        if axes is not all_axes[0]:
            axes.sharey(all_axes[0])
        _draw_frame(axes, counts, cores)
        if setting[0] == "adult":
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
    serial, colour = series["seconds"].get(1, np.nan), _MODE_COLOURS[mode]
    gains = (serial / series["seconds"]).dropna()
    axes.plot(gains, "o-", ms=5, color=colour, label=f"{mode} mode")
    axes.plot(gains[gains.index > cores], "o", ms=5, color=colour, markerfacecolor="white")
    if len(projected := (serial / projected_seconds(series)).dropna()):
        axes.plot(projected, "^--", ms=5, color=colour, lw=1, label=f"{mode} mode, projected")

"""Tables, figures and the HTML report, from saved results alone."""

from pathlib import Path
from typing import Any

import pandas as pd

from esvbench.errors import InputError
from esvbench.experiments import claims, published
from esvbench.experiments.peers.accuracy.summary import LARGEST_GAIN, against_the_best, overall
from esvbench.experiments.records import COLUMNS, Run, load_run, threads_text
from esvbench.files.documents import reading
from esvbench.files.writing import write_csv, write_text
from esvbench.views.sections import Section, html, markdown

_CHOICES = (
    "The Shapley paper does not give its network's width, activation or weights. Ours has ReLU units and "
    "seeded normal weights. naive and zeta run on one thread, and zeta reads layer j-1 where the paper misprints j.",
    "Adult: we drop fnlwgt and education-num, and cut numbers at their quartiles. Capital gain and loss get a bin "
    "for 0 and three for the rest. The perceptron has one hidden layer of 100. An absent feature's block is zeros.",
    "Linear-LIME follows Ribeiro et al.: a uniformly drawn number of features is dropped, the kernel's width is "
    "0.75 times the root of the feature count, and the Lasso path picks 10 features for a weighted refit.",
    "We read the LIME paper's times as one model call per sample; that is paper mode. fast mode evaluates each "
    "distinct mask once, in batches, and spreads whole instances over the workers.",
)
_PROJECTION = (
    "A projected time is not measured, and no verdict uses it. It is the parent's CPU time plus the busiest "
    "worker's, which is what a core for each worker would leave."
)


def write_report(folder: Path) -> list[Section]:
    """Write everything for the runs that the folder holds, and return the verdicts if there are any."""
    from esvbench.experiments import figures
    from esvbench.views.canvas import save_png

    runs = [run for name in COLUMNS if (run := load_run(folder, name)) and run.cells]
    if not runs:
        raise InputError(f"{folder} holds no results; run `esvbench reproduce` or one of the run commands first.")
    sections, verdicts = [], []
    for run in runs:
        with reading(folder / f"{run.name}.csv", "saved results"):
            section, cells = summarise(run), run.frame
            figure = figures.FIGURES[run.name](run)
            verdicts += {"esv": claims.esv_claims, "lime": claims.lime_claims}.get(run.name, lambda _: [])(cells)
            save_png(figure, folder / f"{run.name}.png")
        write_csv(folder / f"{run.name}_table.csv", section.table)
        write_text(folder / f"{run.name}_table.md", markdown(section))
        sections.append(section._replace(figure=figure))
    opening = []
    if verdicts:
        caveat = "The published times come from other hardware, so only ratios and trends are compared."
        opening = [Section("The papers' claims", [caveat], pd.DataFrame(verdicts))]
        sections.append(Section("What the papers leave open, and what we chose", _CHOICES))
    write_text(folder / "report.html", html(opening + sections, "esvbench report"))
    return opening


def summarise(run: Run) -> Section:
    """A run's table, with its method and machine."""
    section = {"esv": _esv, "lime": _lime, "peers": _peers, "accuracy": _accuracy}[run.name](run)
    machine, versions = (
        run.about["machine"],
        ", ".join(" ".join(pair) for pair in run.about["versions"].items()),
    )
    hardware = f"{machine['processor']}, {machine['cores']} cores, {machine['memory_gib']} GiB"
    where = f"Measured on {hardware}; {versions}."
    return section._replace(notes=[*section.notes, where])


def _shown(cell: dict[str, Any], measure: str = "seconds") -> str:
    return f"{cell[measure]:.4g}" if cell["status"] == "ok" else cell["status"]


def _esv(run: Run) -> Section:
    settings = run.about["settings"]
    columns: dict[str, dict[int, str]] = {}
    for cell in sorted(run.cells, key=lambda cell: cell["algorithm"].replace("sweep", "~")):
        several = cell["algorithm"] == "sweep" and len(settings["threads"]) > 1
        name = f"sweep, {threads_text(cell['threads'])}" if several else cell["algorithm"]
        columns.setdefault(name, {})[cell["n"]] = _shown(cell)
    table = pd.DataFrame(columns).sort_index()
    last = max(published.ESV_SECONDS["zeta"])
    for name, seconds in published.ESV_SECONDS.items():
        table[f"{name}, published"] = [str(seconds.get(n, "stopped" if n <= last else "")) for n in table.index]
    notes = [
        f"Median seconds, with the network of {settings['hidden']} units included and compilation excluded. "
        f"Threads for sweep: {', '.join(map(str, settings['threads']))}; for the others: 1. A skipped cell was not "
        f"run, because it could not fit in memory or finish in {settings['timeout']:g} s.",
        f"Published times are from other hardware: {published.ESV_SOURCE}.",
    ]
    return Section("Extended Shapley values of all groups", notes, table.rename_axis("n").reset_index())


def _projected(cell: dict[str, Any] | None) -> str:
    """Only where the machine could not measure it."""
    shown = cell and cell["oversubscribed"] and pd.notna(cell.get("projected_seconds"))
    return _shown(cell, "projected_seconds") if cell and shown else ""


def _lime(run: Run) -> Section:
    facts, settings = run.about["facts"], run.about["settings"]
    counts = sorted({cell["workers"] for cell in run.cells})
    rows = []
    for method, name in published.LIME_NAMES.items():
        for mode in ("paper", "fast"):
            cells = [run.find(method, mode, workers) for workers in counts]
            model_rows = next((cell["model_rows"] for cell in cells if cell and cell["status"] == "ok"), None)
            times = [_shown(cell) + " *" * bool(cell["oversubscribed"]) if cell else "" for cell in cells]
            rows += [[name, mode, *times, model_rows]] if any(cells) else []
            if any(projected := list(map(_projected, cells))):
                rows.append([name, f"{mode}, projected", *projected, None])
        rows.append([name, "published", *(str(published.LIME_SECONDS[method].get(n, "")) for n in counts), None])
    headings = ["method", "mode", *(f"{count} worker{'s' * (count > 1)}" for count in counts), "model rows"]
    notes = [
        f"Seconds per instance over {settings['instances']} Adult test rows, with N = {settings['samples']} and "
        f"L = {settings['limit']}. The perceptron's test accuracy is {facts['accuracy']:.1%}.",
        *[f"* More workers than the {facts['cores']} cores available."] * (counts[-1] > facts["cores"]),
        *[_PROJECTION] * any(map(_projected, run.cells)),
        f"Published times are from other hardware: {published.LIME_SOURCE}.",
    ]
    return Section("Linear-LIME and MP-LIME on workers", notes, pd.DataFrame(rows, columns=headings))


def _peers(run: Run) -> Section:
    cells = run.frame
    met = (cells["speedup"] >= cells["target"]).map({True: "met", False: "MISSED"}).where(cells["target"] > 0, "")
    table = pd.DataFrame(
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
    note = "Medians of warm calls made in turn, on the same inputs and cores. A speed-up under 1 means we are slower."
    return Section("Speed beside other libraries", [note], table)


def _accuracy(run: Run) -> Section:
    table = overall(against_the_best(run.frame))
    table.insert(0, "games", table.pop("held_out").map({False: "tuning", True: "held out"}))
    notes = [
        "A gain is the best other library's mean squared error over ours, on one game at equal model rows. It counts "
        f"as at most {LARGEST_GAIN} either way, and its mean is geometric. Coverage is how often our 95% interval "
        "held the true value. The held-out games took no part in tuning.",
    ]
    if missing := dict.fromkeys(cell["library"] for cell in run.cells if cell["status"] == "not installed"):
        notes.append(f"Not installed: {'; '.join(missing)}.")
    return Section("Accuracy of estimates", notes, table)

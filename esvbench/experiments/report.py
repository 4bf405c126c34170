"""Tables, figures and the HTML report, from saved results alone."""

from pathlib import Path
from typing import Any

from esvbench.errors import InputError
from esvbench.experiments.groups import report as groups
from esvbench.experiments.lime import claims as lime_claims
from esvbench.experiments.lime import report as lime
from esvbench.experiments.peers import report as peers
from esvbench.experiments.peers.accuracy import report as accuracy
from esvbench.experiments.peers.features import report as features
from esvbench.experiments.presenting import BUSY_MARK, plain_seconds
from esvbench.experiments.records import Run, load_run
from esvbench.experiments.shapley import claims as shapley_claims
from esvbench.experiments.shapley import report as shapley
from esvbench.experiments.verdicts import verdict_section
from esvbench.files.documents import reading
from esvbench.files.writing import write_csv, write_text
from esvbench.views.canvas import save_png
from esvbench.views.sections import Section, html, markdown
from esvbench.views.words import counted

# By a run's name, the module that has its `table`, `sections` and `figure`.
_REPORTS: dict[str, Any] = {
    "esv": shapley,
    "groups": groups,
    "lime": lime,
    "peers": peers,
    "accuracy": accuracy,
    "features": features,
}
# For the runs that test a paper, the module that has its `TITLE`, its `TERMS` and its `claims`.
_PAPERS: dict[str, Any] = {"esv": shapley_claims, "lime": lime_claims}
_CAVEAT = "Published times come from other hardware, so only ratios and trends are compared."
_BUSY = f"{BUSY_MARK} Other work kept the machine busy during this cell, and its repeats. No verdict uses it."
_CHOICES = (
    "The Shapley paper does not give its network's width, activation or weights. Ours has ReLU units and "
    "seeded normal weights. naive and zeta run on one thread, and zeta reads layer j-1 where the paper misprints j.",
    "Adult: we drop fnlwgt and education-num, and cut numbers at their quartiles. Capital gain and loss get a bin "
    "for 0 and three for the rest. The perceptron has one hidden layer of 100. An absent feature's block is zeros.",
    "The forest has the same inputs. scikit-learn's cancer and digits data are cut at their quartiles "
    "too, and digits are told apart as odd and even.",
    "Linear-LIME follows Ribeiro et al.: a uniformly drawn number of features is dropped, the kernel's width is "
    "0.75 times the root of the feature count, and the Lasso path picks 10 features for a weighted refit.",
    "We read the LIME paper's times as one model call per sample; that is paper mode. fast mode evaluates each "
    "distinct mask once, in batches, and spreads whole instances over the workers.",
)


def write_report(folder: Path) -> list[Section]:
    """Write everything for the runs that the folder holds, and return the verdicts if there are any."""
    runs = [run for name in _REPORTS if (run := load_run(folder, name)) and run.cells]
    if not runs:
        raise InputError(f"{folder} holds no results; run `esvbench reproduce` or one of the run commands first.")
    verdicts, details = [], []
    terms: dict[str, str] = {}
    for run in runs:
        with reading(folder / f"{run.name}.csv", "saved results"):
            sections = summarise(run)
            table = _REPORTS[run.name].table(run, plain_seconds)
            figure = _REPORTS[run.name].figure(run)
            if _was_disturbed(run):
                figure.suptitle("Other work disturbed some of these measurements; the table marks them.", fontsize=10)
            if paper := _PAPERS.get(run.name):
                verdicts.append(verdict_section(paper.TITLE, paper.claims(run.frame)))
                terms |= paper.TERMS
            save_png(figure, folder / f"{run.name}.png")
        write_csv(folder / f"{run.name}_table.csv", table)
        write_text(folder / f"{run.name}_table.md", "\n".join(map(markdown, sections)))
        details += [sections[0]._replace(figure=figure), *sections[1:]]
    if verdicts:
        choices = Section("What the papers leave open, and what we chose", _CHOICES)
        sections = [Section("", [_CAVEAT]), *verdicts, Section("Names", terms=terms), *details, choices]
        page = html(sections, "What was reproduced")
    else:
        page = html(details, "esvbench report")
    write_text(folder / "report.html", page)
    return verdicts


def summarise(run: Run) -> list[Section]:
    """A run's tables, with its method and machine."""
    first, *others = _REPORTS[run.name].sections(run)
    notes = list(first.notes)
    if _was_disturbed(run):
        notes.append(_BUSY)
    machine = run.about["machine"]
    versions = ", ".join(f"{library} {version}" for library, version in run.about["versions"].items())
    cores = counted(machine["cores"], "core")
    where = f"Measured on {machine['processor']}, {cores}, {machine['memory_gib']} GiB; {versions}."
    return [first._replace(notes=[*notes, where]), *others]


def _was_disturbed(run: Run) -> bool:
    return any(cell.get("busy") for cell in run.cells)

"""A run's files: a long CSV of cells, and beside it a JSON file with the machine and the settings."""

import math
import platform
import shutil
import tempfile
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import psutil

from esvbench.errors import InputError
from esvbench.files.documents import Format, read_document, reading, write_document
from esvbench.files.writing import prepare_folder, write_csv
from esvbench.system.threads import available_cores
from esvbench.version import __version__

FORMAT = Format("esvbench run", version=2)
OURS = "esvbench"  # Among the libraries.


class Columns(NamedTuple):
    keys: list[str]  # These name a cell.
    measures: list[str]

    @property
    def in_file(self) -> list[str]:
        return [*self.keys, "status", *self.measures, "note"]

    @property
    def texts(self) -> list[str]:
        return [name for name in self.keys if name not in _NUMBERED_KEYS] + ["status", "note"]

    @property
    def floats(self) -> list[str]:
        return [name for name in self.measures if name not in _FLAGS]


_TIMING = ["seconds", "spread", "repeats"]
_CHECKS = ["max_difference", "other_cores", "busy"]
_LIME = ["instances", "model_rows", "call_seconds", "accuracy", "oversubscribed", "projected_seconds"]
COLUMNS = {
    "esv": Columns(["algorithm", "n", "threads"], [*_TIMING, "network_share", "peak_bytes", *_CHECKS]),
    "groups": Columns(["model", "n", "k"], [*_TIMING, "groups", *_CHECKS]),
    "lime": Columns(["data", "model", "method", "mode", "workers"], [*_TIMING, *_LIME, *_CHECKS]),
    "peers": Columns(
        ["work", "peer"],
        ["seconds", "peer_seconds", "speedup", "target", "peak_bytes", "peer_peak_bytes", "max_difference"],
    ),
    "features": Columns(["workload"], [*_TIMING, "other_seconds", "speedup", "speedup_low", "speedup_high"]),
    "accuracy": Columns(
        ["game", "budget", "quantity", "library"],
        ["held_out", "seconds", "repeats", "model_rows", "squared_error", "coverage"],
    ),
}
_NUMBERED_KEYS = {"n", "k", "threads", "workers", "budget"}
_FLAGS = {"oversubscribed", "held_out", "busy"}
_WRITTEN_AS_INTEGERS = _NUMBERED_KEYS | {"repeats", "instances", "groups", "peak_bytes", "peer_peak_bytes"}
_DEPENDENCIES = ("numpy", "numba", "pandas", "scikit-learn", "loky")
_PEERS = (
    "shap",
    "shapiq",
    "lime",
    "shapley-numba",
    "lightgbm",
    "catboost",
    "xgboost",
    "xgboost-cpu",
    "woodelf_explainer",
)
_RETRIED_STATUSES = ("failed", "mismatch", "not installed")

# Before each cell, an experiment yields its name and the seconds that seem to be left in all.
Steps = Generator[tuple[str, float | None]]


def measured(cells: pd.DataFrame, index: str, **wanted: object) -> pd.DataFrame:
    """The cells that have a time and the wanted values, in the order of one of their columns."""
    chosen = cells[(cells[list(wanted)] == pd.Series(wanted)).all(axis=1) & (cells["status"] == "ok")]
    return chosen.set_index(index).sort_index()


def describe_machine() -> dict[str, Any]:
    from llvmlite.binding import get_host_cpu_name

    return {
        "processor": f"{platform.machine()} {get_host_cpu_name()}",
        "cores": available_cores(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "system": platform.system(),
    }


def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "esvbench": __version__}
    for name in _DEPENDENCIES + _PEERS:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@dataclass
class Run:
    folder: Path
    name: str
    about: dict[str, Any]  # started, machine, versions, settings and facts
    cells: list[dict[str, Any]] = field(default_factory=list)

    @property
    def frame(self) -> pd.DataFrame:
        columns = COLUMNS[self.name]
        return pd.DataFrame(self.cells, columns=columns.in_file).astype(dict.fromkeys(columns.floats, float))

    def has(self, *key: Any) -> bool:
        """Whether the cell with these values in its key columns has been saved."""
        return any(tuple(cell[name] for name in COLUMNS[self.name].keys) == key for cell in self.cells)

    def add(self, cell: dict[str, Any]) -> None:
        if cell["status"] != "ok":
            cell = cell | {"seconds": None}
        self.cells.append({"busy": False} | cell)
        self.save_cells()

    def save_cells(self) -> None:
        """The file is replaced whole, so a kill never leaves half a line."""
        frame = self.frame
        integers = _WRITTEN_AS_INTEGERS.intersection(frame.columns)
        write_csv(self.folder / f"{self.name}.csv", frame.astype(dict.fromkeys(integers, "Int64")))

    def record_facts(self, **facts: Any) -> None:
        self.about["facts"] |= facts
        write_document(self.folder / f"{self.name}.json", FORMAT, self.about)


def load_run(folder: Path, name: str) -> Run | None:
    """The saved run, which may have no cells yet; None if there is none."""
    table, description = folder / f"{name}.csv", folder / f"{name}.json"
    if not table.exists() and not description.exists():
        return None
    version, about = read_document(description, FORMAT)
    with reading(description, "a run's description"):
        run = Run(folder, name, {key: dict(about[key]) for key in ("machine", "versions", "settings", "facts")})
        run.about["started"] = about["started"]
    if table.exists():
        columns = COLUMNS[name]
        with reading(table, "a run's cells"):
            # Floats are read as text and then converted because, unlike pandas' parser, that keeps the last digit.
            frame = pd.read_csv(table, dtype=dict.fromkeys(columns.texts + columns.floats, str))
            if version == 1:
                frame = _from_version_1(frame, run)
            frame = frame[columns.in_file].astype(dict.fromkeys(columns.floats, float))
        unnamed = frame[[*columns.keys, "status"]].isna().any(axis=1)
        unmeasured = (frame["status"] == "ok") & ~(frame["seconds"] > 0)
        if (broken := unnamed | unmeasured | frame.duplicated(columns.keys)).any():
            raise InputError(f"{table}: cell {broken.argmax() + 1} is incomplete or repeats an earlier one.")
        run.cells = frame.to_dict("records")
    return run


def _from_version_1(cells: pd.DataFrame, run: Run) -> pd.DataFrame:
    """Add the columns that came with version 2. In version 1, LIME had one model on one data set."""
    unknown = dict.fromkeys(["repeats", "call_seconds", "projected_seconds", "other_cores"], math.nan)
    added = unknown | {"busy": False, "quantity": "Shapley values", "held_out": False}
    if run.name == "lime":
        run.about["settings"] |= {"data": ["adult"], "models": ["perceptron"]}
        added |= {"data": "adult", "model": "perceptron", "instances": run.about["settings"]["instances"]}
        added |= {"accuracy": run.about["facts"]["accuracy"]}
    return cells.assign(**{name: cells.get(name, value) for name, value in added.items()})


def saved_settings(folder: Path, name: str) -> dict[str, Any]:
    run = load_run(folder, name)
    return run.about["settings"] if run else {}


def start_run(folder: Path, name: str, settings: dict[str, Any], resume: bool) -> Run:
    """Continue the folder's run, or set it aside and begin another."""
    about = {"machine": describe_machine(), "versions": library_versions(), "settings": settings}
    if resume and (run := load_run(folder, name)):
        for part, now in about.items():
            for key, then in run.about[part].items():
                if now.get(key, then) != then:
                    raise InputError(
                        f"Cannot resume with other {'hardware' if part == 'machine' else part}: {key} was {then} "
                        f"and is now {now[key]}; drop --resume to start a new run."
                    )
        run.cells = [cell for cell in run.cells if cell["status"] not in _RETRIED_STATUSES and not cell.get("busy")]
        for part, now in about.items():
            run.about[part] |= now
        run.save_cells()
        run.record_facts()
        return run
    _set_aside(folder, name)
    run = Run(folder, name, {"started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), **about, "facts": {}})
    run.record_facts()
    return run


def _set_aside(folder: Path, name: str) -> None:
    if files := [path for suffix in ("csv", "json") if (path := folder / f"{name}.{suffix}").exists()]:
        prepare_folder(folder / "earlier")
        shelf = Path(tempfile.mkdtemp(prefix=time.strftime(f"%Y%m%d-%H%M%S-{name}-"), dir=folder / "earlier"))
        shutil.copymode(folder, shelf)
        # Copy both before removing either, so that a kill never parts a table from its description.
        for path in files:
            shutil.copy2(path, shelf)
        for path in files:
            path.unlink()

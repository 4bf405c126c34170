"""What the run commands share: choosing the settings, and following a run as it goes."""

from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from esvbench.cli import options
from esvbench.errors import EsvbenchError
from esvbench.experiments.presenting import duration
from esvbench.experiments.records import COLUMNS, Run, Steps, saved_settings
from esvbench.experiments.report import summarise
from esvbench.experiments.settings import SECTIONS, read_config


def choose_settings(
    name: str, out: Path, resume: bool, config: Path | None, given: dict[str, Any], **defaults: Any
) -> Any:
    """Options win over the preset, which wins over a resumed run's settings and the defaults."""
    known = asdict(SECTIONS[name]())
    saved = saved_settings(out, name) if resume else {}
    typed = {key: value for key, value in given.items() if value is not None}
    chosen = defaults | saved | read_config(config)[name] | typed
    return SECTIONS[name](**{key: value for key, value in chosen.items() if key in known})


def follow(run: Run, steps: Steps) -> None:
    """Drive the run with live progress, then print its table."""
    console = Console(stderr=True)
    told = len(run.cells)

    def tell_finished(time_left: str = "") -> None:
        nonlocal told
        for cell in run.cells[told:]:
            console.print(_progress_line(run, cell) + time_left, markup=False, highlight=False, soft_wrap=True)
        told = len(run.cells)

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    # Few refreshes, because each takes a moment from the measurement.
    live = Progress(*columns, console=console, transient=True, refresh_per_second=1, disable=not console.is_terminal)
    with live, closing(steps):
        task = live.add_task("starting")
        for name, seconds in steps:
            left = "" if seconds is None else f"  (about {int(seconds) // 60}:{int(seconds) % 60:02} left)"
            tell_finished(left)
            live.update(task, description=name + left)
        tell_finished()
    options.show(summarise(run))
    options.tell(f"Saved {run.folder / run.name}.csv")
    if failed := sum(cell["status"] in ("failed", "mismatch") for cell in run.cells):
        raise EsvbenchError(f"{failed} of the cells failed; their notes say why, and --resume tries them again.")


def _progress_line(run: Run, cell: dict[str, Any]) -> str:
    name = " ".join(f"{key}={cell[key]}" for key in COLUMNS[run.name].keys)
    if cell["status"] != "ok":
        return f"{name}: {cell['status']} {cell.get('note', '')}"
    return f"{name}: {duration(cell['seconds'])}" + (", but the machine was busy" if cell.get("busy") else "")

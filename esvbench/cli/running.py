"""What the run commands share: settling the settings, and following a run as it goes."""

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


def settle(name: str, out: Path, resume: bool, config: Path | None, given: dict[str, Any], **defaults: Any) -> Any:
    """Options win over the preset, which wins over a resumed run's settings and the defaults."""
    known = asdict(SECTIONS[name]())
    saved = saved_settings(out, name) if resume else {}
    chosen = {key: value for key, value in (saved | read_config(config)[name]).items() if key in known}
    return SECTIONS[name](**defaults | chosen | {k: v for k, v in given.items() if k in known and v is not None})


def follow(run: Run, steps: Steps) -> None:
    """Drive the run with live progress, then print its table."""
    console, told, left = Console(stderr=True), len(run.cells), ""

    def tell_finished() -> None:
        nonlocal told
        for cell in run.cells[told:]:
            name = " ".join(f"{key}={cell[key]}" for key in COLUMNS[run.name][0])
            outcome = (
                duration(cell["seconds"]) if cell["status"] == "ok" else f"{cell['status']} {cell.get('note', '')}"
            )
            outcome += ", but the machine was busy" * bool(cell.get("busy"))
            console.print(f"{name}: {outcome}{left}", markup=False, highlight=False, soft_wrap=True)
        told = len(run.cells)

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    # Few refreshes, because each takes a moment from the measurement.
    live = Progress(*columns, console=console, transient=True, refresh_per_second=1, disable=not console.is_terminal)
    with live, closing(steps):
        task = live.add_task("starting")
        for name, seconds in steps:
            left = "" if seconds is None else f"  (about {int(seconds) // 60}:{int(seconds) % 60:02} left)"
            tell_finished()
            live.update(task, description=name + left)
        left = ""
        tell_finished()
    options.show(summarise(run))
    options.tell(f"Saved {run.folder / run.name}.csv")
    if failed := sum(cell["status"] in ("failed", "mismatch") for cell in run.cells):
        raise EsvbenchError(f"{failed} of the cells failed; their notes say why, and --resume tries them again.")

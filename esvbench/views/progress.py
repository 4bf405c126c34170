"""A progress bar that stays hidden unless the work proves long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

_QUIET_SECONDS = 1.5


@contextmanager
def progress_bar(description: str, enabled: bool) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the finished fraction. Draws only on a terminal or in a notebook."""
    shown_from = time.monotonic() + _QUIET_SECONDS if enabled else float("inf")
    bar: Progress | None = None

    def update(fraction: float) -> None:
        nonlocal bar, shown_from
        if time.monotonic() >= shown_from:
            shown_from, console = float("inf"), Console(stderr=True)
            if console.is_terminal or console.is_jupyter:
                bar = Progress(console=console, transient=True, redirect_stdout=False)
                bar.add_task(description, total=1.0)
                bar.start()
        if bar:
            bar.update(bar.task_ids[0], completed=fraction)

    try:
        yield update
    finally:
        if bar:
            bar.stop()

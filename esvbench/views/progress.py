"""A progress bar that stays hidden unless the work proves long, and a word of warning if it will take minutes."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from esvbench.system.jit import on_long_compiling, working_clock

_QUIET_SECONDS = 1.5
_MEASURING_SECONDS = 2.0
_SILENT_SECONDS = 6.0  # Work that has reported nothing by now is slow.
_LONG_SECONDS = 100.0
_NOTEBOOK_REFRESH_SECONDS = 0.5


class Waiting:
    """Call it with the finished fraction.

    Attributes:
        advice: Says what would shorten the work.
    """

    def __init__(self, description: str, enabled: bool) -> None:
        self._description = description
        self._enabled = enabled
        self._shown_from = time.monotonic() + _QUIET_SECONDS
        self._bar: _TerminalBar | _NotebookBar | None = None
        self._first_time = self._first_fraction = self._fraction = 0.0
        self._has_warned = False
        self._closed = threading.Event()
        self.advice: Callable[[], str] = str

    def __call__(self, fraction: float) -> None:
        if not self._enabled:
            return
        self._forecast(fraction)
        if time.monotonic() >= self._shown_from:
            self._shown_from = float("inf")
            from rich.console import Console

            console = Console(stderr=True)
            if console.is_jupyter or console.is_terminal:
                self._bar = _NotebookBar(self._description) if console.is_jupyter else _TerminalBar(self._description)
        if self._bar:
            self._bar.show(fraction)

    def watch_first_step(self) -> None:
        """For work whose first step, such as one call of a slow model, can itself be long."""

        def watch(start: float) -> None:
            while not self._closed.wait(_SILENT_SECONDS / 6) and not self._fraction:
                if working_clock() - start >= _SILENT_SECONDS:
                    self._warn(f"This may take minutes: its first step is not done after {_SILENT_SECONDS:g} seconds.")
                    return

        if self._enabled and not self._fraction:
            threading.Thread(target=watch, args=[working_clock()], daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._bar:
            self._bar.close()

    def _forecast(self, fraction: float) -> None:
        """Forecasts from the pace since the first report, so that setting up does not count."""
        now = working_clock()
        if not self._fraction or fraction < self._fraction:  # Another method starts again from 0.
            self._first_time, self._first_fraction = now, fraction
        self._fraction = fraction
        elapsed, done = now - self._first_time, fraction - self._first_fraction
        if elapsed >= _MEASURING_SECONDS and done > 0 and (left := elapsed * (1 - fraction) / done) >= _LONG_SECONDS:
            self._warn(f"This will take about {_in_words(left)}.")

    def _warn(self, forecast: str) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        message = f"{forecast} {self.advice()}".rstrip()
        if self._bar:
            self._bar.tell(message)
        else:
            sys.stderr.write(message + "\n")


@contextmanager
def progress_bar(description: str, enabled: bool) -> Iterator[Waiting]:
    """The bar is drawn only on a terminal or in a notebook."""
    waiting = Waiting(description, enabled)
    on_long_compiling(_tell_of_compiling if enabled else None)
    try:
        yield waiting
    finally:
        waiting.close()


def _tell_of_compiling() -> None:
    sys.stderr.write("Compiling kernels for this processor, only this once. `esvbench compile` does all of it ahead.\n")


def _in_words(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{minutes} minutes" if minutes < 120 else f"{round(minutes / 60):,} hours"


class _TerminalBar:
    def __init__(self, description: str) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self._progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self._progress.add_task(description, total=1.0)
        self._progress.start()

    def show(self, fraction: float) -> None:
        self._progress.update(self._task, completed=fraction)

    def tell(self, message: str) -> None:
        self._progress.console.print(message, markup=False, highlight=False)

    def close(self) -> None:
        self._progress.stop()


class _NotebookBar:
    """Plain HTML, since rich's bar needs ipywidgets."""

    def __init__(self, description: str) -> None:
        from IPython.display import display

        self._description = description
        self._next_refresh = 0.0
        self._handle: Any = display({"text/plain": description}, raw=True, display_id=True)

    def show(self, fraction: float) -> None:
        if time.monotonic() >= self._next_refresh:
            self._next_refresh = time.monotonic() + _NOTEBOOK_REFRESH_SECONDS
            bar = f'{self._description} <progress value="{fraction:.3f}"></progress> {fraction:.0%}'
            self._handle.update({"text/html": bar, "text/plain": f"{self._description} {fraction:.0%}"}, raw=True)

    def tell(self, message: str) -> None:
        sys.stdout.write(message + "\n")

    def close(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)

"""A progress bar that stays hidden unless the work proves long, and a word of warning if it will take minutes."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from esvbench.system.jit import on_long_compiling, working_clock
from esvbench.views.pace import Pace

_QUIET_SECONDS = 1.5
_SILENT_SECONDS = 6.0  # Work that has reported nothing by now is slow.
_LONG_SECONDS = 100.0
_WRONG_FORECAST = 1.5
_NOTEBOOK_REFRESH_SECONDS = 0.5


class Waiting:
    """Call it with the finished fraction.

    Attributes:
        advice: Says what would shorten the work.
    """

    def __init__(self, description: str, enabled: bool, forecasts: bool) -> None:
        self._description = description
        self._enabled = enabled
        self._shown_from = time.monotonic() + _QUIET_SECONDS
        self._bar: _TerminalBar | _NotebookBar | None = None
        self._forecasts, self._pace, self._fraction = forecasts, Pace(), 0.0
        self._told_end: float | None = None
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
        self._fraction, now = fraction, working_clock()
        left = self._pace.seconds_left(now, fraction) if self._forecasts else None
        if left is None:
            return
        if self._told_end is None:
            if left >= _LONG_SECONDS:
                self._told_end = now + left
                self._warn(f"This will take about {_in_words(left)}.")
            return
        shorter, longer = sorted([left, max(0, self._told_end - now)])
        if longer > _WRONG_FORECAST * shorter and longer - shorter > _LONG_SECONDS:
            self._told_end = now + left
            self._warn(f"The pace has changed, and the rest will take about {_in_words(left)}.")

    def _warn(self, forecast: str) -> None:
        """The advice is given once."""
        message = forecast if self._has_warned else f"{forecast} {self.advice()}".rstrip()
        self._has_warned = True
        if self._bar:
            self._bar.tell(message)
        else:
            sys.stderr.write(message + "\n")


@contextmanager
def progress_bar(description: str, enabled: bool, forecasts: bool = True) -> Iterator[Waiting]:
    """The bar is drawn only on a terminal or in a notebook."""
    waiting = Waiting(description, enabled, forecasts)
    on_long_compiling(_tell_of_compiling if enabled else None)
    try:
        yield waiting
    finally:
        waiting.close()


def _tell_of_compiling() -> None:
    sys.stderr.write("Compiling kernels for this processor, only this once. `esvbench compile` does all of it ahead.\n")


def _in_words(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 2:
        return "a minute"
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

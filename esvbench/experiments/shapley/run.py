"""The Shapley paper's experiment: each algorithm's time for all groups, against the number of players."""

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any

from esvbench.errors import EsvbenchError, TooLargeError
from esvbench.experiments.load import LoadWatch
from esvbench.experiments.records import Run, Steps
from esvbench.experiments.settings import EsvSettings
from esvbench.experiments.shapley import cell as esv_cell
from esvbench.experiments.shapley.cell import CALIBRATION_PLAYERS, Cell
from esvbench.system.memory import available_bytes
from esvbench.system.processes import private_worker

TOLERANCE = 1e-9
_LEAST_GROWTH = {"sweep": 2, "zeta": 2, "naive-table": 3, "naive": 3}  # Per added player.
_LEAST_SECONDS = 0.02  # Shorter cells are mostly overhead, and predict nothing.
_HANDOVER_SECONDS = 0.2
_OVERHEAD_SECONDS = 0.2


class _Child:
    """A process for the cells, which is killed to stop one and started again when needed."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._warm: dict[str, float] = {}  # By algorithm, the time of a small case.

    def call(self, function: Callable[[Cell], Any], cell: Cell, timeout: float | None = None) -> Any:
        if self._executor is None:
            self._executor = private_worker()
        return self._executor.submit(function, cell).result(timeout)

    def warm_up(self, cell: Cell) -> float:
        if cell.algorithm not in self._warm:
            self._warm[cell.algorithm] = self.call(esv_cell.warm_up, cell)
        return self._warm[cell.algorithm]

    def stop(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
        self._executor, self._warm = None, {}


def run_esv(run: Run, settings: EsvSettings) -> Steps:
    """Measure and save the missing cells."""
    pending = [cell for cell in _cells(settings) if not run.has(*cell.key.values())]
    child = _Child()
    watch = LoadWatch()
    try:
        calibration = {cell: child.warm_up(cell) for cell in pending}
        for index, cell in enumerate(pending):
            guesses = (_guess_seconds(run, later, calibration[later]) for later in pending[index:])
            seconds_left = sum(guess + _OVERHEAD_SECONDS for guess in guesses if guess <= settings.timeout)
            yield f"{cell.algorithm} n={cell.n}", seconds_left
            outcome = _reason_to_skip(run, cell, settings.timeout)
            if outcome is None:
                outcome = _warm_and_measure(child, cell, settings.timeout, watch)
            run.add(cell.key | outcome)
            if outcome["status"] == "mismatch":
                raise EsvbenchError(
                    f"{cell.algorithm} disagrees with its check by {outcome['max_difference']:.3g} at n = {cell.n}."
                )
    except BrokenExecutor as error:
        raise EsvbenchError("The measuring process died while it was starting; try --resume.") from error
    finally:
        child.stop()


def _cells(settings: EsvSettings) -> Iterator[Cell]:
    for algorithm in settings.algorithms:
        for threads in settings.threads if algorithm == "sweep" else [1]:
            for n in range(settings.n_min, settings.n_max + 1):
                yield Cell(algorithm, n, threads, settings.hidden, settings.seed)


def _smaller_cells(run: Run, cell: Cell) -> list[dict[str, Any]]:
    series = [done for done in run.cells if (done["algorithm"], done["threads"]) == (cell.algorithm, cell.threads)]
    return sorted((done for done in series if done["n"] < cell.n), key=lambda done: done["n"])


def _extrapolate(run: Run, cell: Cell) -> float | None:
    """A low estimate of the cell's time, from the largest cell before it that took long enough to tell."""
    for done in reversed(_smaller_cells(run, cell)):
        if done["status"] == "ok" and done["seconds"] > _LEAST_SECONDS:
            return done["seconds"] * _LEAST_GROWTH[cell.algorithm] ** (cell.n - done["n"])
    return None


def _guess_seconds(run: Run, cell: Cell, calibration: float) -> float:
    return _extrapolate(run, cell) or calibration * _LEAST_GROWTH[cell.algorithm] ** (cell.n - CALIBRATION_PLAYERS)


def _reason_to_skip(run: Run, cell: Cell, timeout: float) -> dict[str, Any] | None:
    if cell.bytes_needed > available_bytes():
        return {"status": "skipped", "note": f"needs {cell.bytes_needed / 2**30:.3g} GiB, more than is free"}
    if stopped := [done["n"] for done in _smaller_cells(run, cell) if done["status"] == "timeout"]:
        return {"status": "skipped", "note": f"n = {stopped[0]} already ran past the timeout"}
    if (expected := _extrapolate(run, cell) or 0) > timeout:
        return {"status": "skipped", "note": f"estimated at {expected:.3g} s or more, past the timeout"}
    return None


def _warm_and_measure(child: _Child, cell: Cell, timeout: float, watch: LoadWatch) -> dict[str, Any]:
    try:
        child.warm_up(cell)
        return watch.measure(partial(_measure, child, cell, timeout), cell.threads)
    except TimeoutError:
        child.stop()
        return {"status": "timeout", "note": f"ran past {timeout:g} s"}
    except TooLargeError as error:
        return {"status": "skipped", "note": str(error)}
    except BrokenExecutor, MemoryError:
        child.stop()
        return {"status": "failed", "note": "the process died; it may have run out of memory"}


def _measure(child: _Child, cell: Cell, timeout: float) -> dict[str, Any]:
    if child.call(esv_cell.run_once, cell, timeout + _HANDOVER_SECONDS) > timeout:
        raise TimeoutError
    measures = child.call(esv_cell.finish, cell)
    return measures | {"status": "ok" if measures["max_difference"] <= TOLERANCE else "mismatch"}

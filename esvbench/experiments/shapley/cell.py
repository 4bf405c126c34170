"""One cell of the Shapley experiment. These functions run in a child process that can be killed."""

import statistics
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from esvbench import extended_shapley_values, group_values, shapley_values
from esvbench.experiments.timer import Timing, least_repeats, repeat, timed, with_peak_bytes
from esvbench.games.network import Network
from esvbench.solvers.tables.naive import naive_on_network, naive_on_table
from esvbench.solvers.tables.scales import to_group_scale
from esvbench.solvers.tables.zeta import zeta_bytes
from esvbench.system.threads import available_cores

_REPEAT_SECONDS = 0.15
_LONG_SECONDS = 5.0  # A cell that takes longer runs once. Below it, first touching fresh memory can double a time.
CALIBRATION_PLAYERS = 10
_COMPARED_AT_ONCE = 1 << 22

_first_run: dict[str, Any] = {}  # What `run_once` leaves for `finish`. Only the former runs under the timeout.


class Cell(NamedTuple):
    algorithm: str
    n: int
    threads: int
    hidden: int
    seed: int

    @property
    def key(self) -> dict[str, Any]:
        return {"algorithm": self.algorithm, "n": self.n, "threads": self.threads}

    @property
    def bytes_needed(self) -> int:
        """The cell's memory, including the sweep's result, which any other cell is checked against."""
        table_bytes = 8 * 2**self.n
        if self.algorithm == "zeta":
            return zeta_bytes(self.n) + table_bytes
        return {"sweep": 1, "naive": 3, "naive-table": 2}[self.algorithm] * table_bytes

    def network(self) -> Network:
        return Network.seeded(self.n, self.hidden, self.seed)


class _Solver:
    """The timed work: evaluating the network, and solving all groups."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._network = cell.network()
        self.network_shares: list[float] = []  # Of each call's time.

    def __call__(self) -> np.ndarray:
        algorithm, threads = self._cell.algorithm, self._cell.threads
        if algorithm == "naive":
            return naive_on_network(self._network)
        start = time.perf_counter()
        table = self._network.tabulate(threads)
        tabulated = time.perf_counter()
        values = extended_shapley_values(table, algorithm=algorithm, threads=threads, overwrite=True)
        self.network_shares.append((tabulated - start) / (time.perf_counter() - start))
        return values


def warm_up(cell: Cell) -> float:
    """Compile what the cell needs, and return a small case's time for the estimate of the time left."""
    small = cell._replace(n=CALIBRATION_PLAYERS)
    _Solver(small)()
    run_once(small)
    finish(small)
    _, seconds = timed(_Solver(small))
    return seconds


def run_once(cell: Cell) -> float:
    solver = _Solver(cell)
    (values, seconds), peak = with_peak_bytes(lambda: timed(solver))
    _first_run.update(solver=solver, values=values, seconds=seconds, peak_bytes=peak)
    return seconds


def finish(cell: Cell) -> dict[str, Any]:
    """Check the result of `run_once`, repeat the cell if it is short, and return its measures."""
    difference = _largest_difference(cell)
    solver, seconds = _first_run["solver"], _first_run["seconds"]
    timing = Timing.of([seconds])
    if seconds < _LONG_SECONDS:
        (timing,) = repeat([solver], _REPEAT_SECONDS, least_repeats(seconds))
    if cell.algorithm == "naive":  # It calls the network inside its sums.
        (sums,) = repeat([partial(naive_on_table, cell.network().tabulate())], seconds=0)
        share = max(0.0, 1 - sums.seconds / timing.seconds)
    else:
        share = statistics.median(solver.network_shares)
    measures = {"network_share": share, "peak_bytes": _first_run["peak_bytes"], "max_difference": difference}
    return timing._asdict() | measures


def _largest_difference(cell: Cell) -> float:
    """The largest difference from the sweep's values. The sweep is compared with the one-pass Shapley values.

    It is taken on the group scale, since most extended values are too small to show an error.
    """
    if cell.algorithm == "sweep":
        singles = _first_run.pop("values")[1 << np.arange(cell.n)]  # Frees the only table that may fit.
        return float(np.abs(singles - shapley_values(cell.network().tabulate(available_cores()))).max())
    values = to_group_scale(_first_run.pop("values"))
    expected = group_values(cell.network().tabulate(available_cores()), overwrite=True)
    pieces = [slice(start, start + _COMPARED_AT_ONCE) for start in range(0, values.size, _COMPARED_AT_ONCE)]
    return float(np.max([abs(values[piece] - expected[piece]).max() for piece in pieces]))

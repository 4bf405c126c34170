"""One cell of the Shapley experiment. These functions run in a child process that can be killed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from esvbench.experiments.timer import Timing, repeat, timed, with_peak_bytes
from esvbench.games.network import Network
from esvbench.solvers.tables.functions import extended_shapley_values, group_values, shapley_values
from esvbench.solvers.tables.naive import naive_on_network, naive_on_table
from esvbench.solvers.tables.scales import to_group_scale
from esvbench.solvers.tables.zeta import zeta_bytes
from esvbench.system.threads import available_cores

_REPEAT_SECONDS = 0.15
_LONG_SECONDS = 1.0  # A cell that takes longer runs once.
CALIBRATION_PLAYERS = 10
_COMPARED_AT_ONCE = 1 << 22

_first_run: dict[str, Any] = {}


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
        """Including the sweep's result, which any other cell is checked against."""
        tables = {"sweep": 1, "naive": 3, "naive-table": 2}
        return zeta_bytes(self.n) + (8 << self.n) if self.algorithm == "zeta" else tables[self.algorithm] * 8 << self.n

    def network(self) -> Network:
        return Network.seeded(self.n, self.hidden, self.seed)

    def solver(self) -> Callable[[], np.ndarray]:
        """The timed work: evaluating the network, and solving all groups."""
        network, threads = self.network(), self.threads
        if self.algorithm == "naive":
            return lambda: naive_on_network(network)
        options: dict[str, Any] = {"algorithm": self.algorithm, "threads": threads, "overwrite": True}
        return lambda: extended_shapley_values(network.tabulate(threads), **options)


def warm_up(cell: Cell) -> float:
    """Compile what the cell needs, and return a small case's time for the estimate of the time left."""
    small = cell._replace(n=CALIBRATION_PLAYERS)
    small.solver()()
    run_once(small)
    _largest_difference(small)
    return timed(small.solver())[1]


def run_once(cell: Cell) -> float:
    solver = cell.solver()
    (values, seconds), peak = with_peak_bytes(lambda: timed(solver))
    _first_run.update(values=values, seconds=seconds, peak_bytes=peak)
    return seconds


def finish(cell: Cell) -> dict[str, Any]:
    """Check the result of `run_once`, repeat the cell if it is short, and return its measures."""
    difference = _largest_difference(cell)
    network = cell.network()
    table = network.tabulate() if cell.algorithm == "naive" else np.empty(0)
    # naive calls the network inside its sums, so its share is what the same sums over a table leave over.
    part = (lambda: naive_on_table(table)) if table.size else (lambda: network.tabulate(cell.threads))
    if _first_run["seconds"] < _LONG_SECONDS:
        timing, part_timing = repeat([cell.solver(), part], _REPEAT_SECONDS)
    else:
        timing, part_timing = Timing.of([_first_run["seconds"]]), Timing.of([timed(part)[1]])
    share = min(1.0, part_timing.seconds / timing.seconds)
    measures = {"network_share": 1 - share if table.size else share, "peak_bytes": _first_run["peak_bytes"]}
    return timing._asdict() | measures | {"max_difference": difference}


def discard(_: Cell) -> None:
    _first_run.clear()


def _largest_difference(cell: Cell) -> float:
    """From the sweep, over all groups; for the sweep itself, from the one-pass Shapley values.

    It is taken on the group scale, since most extended values are too small to show an error.
    """
    if cell.algorithm == "sweep":
        singles = _first_run.pop("values")[1 << np.arange(cell.n)]  # Frees the only table that may fit.
        return float(np.abs(singles - shapley_values(cell.network().tabulate(available_cores()))).max())
    values = to_group_scale(_first_run.pop("values"))
    expected = group_values(cell.network().tabulate(available_cores()), overwrite=True)
    pieces = [slice(start, start + _COMPARED_AT_ONCE) for start in range(0, values.size, _COMPARED_AT_ONCE)]
    gaps = [float(abs(values[piece] - expected[piece]).max()) for piece in pieces]
    return float(np.max(gaps))

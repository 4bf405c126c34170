"""How much CPU other work takes during a measurement, and repeating one that it disturbed."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

_TOLERATED_SHARE = 0.1  # Of the cores that a cell uses.
_ROUNDING_SECONDS = 0.04  # The system counts CPU time in hundredths of a second.
_ATTEMPTS = 3
_PATIENCE_SECONDS = 60.0  # For all repeats of a run, so that a machine that stays busy still finishes.
_WORKING_STATES = ("user", "nice", "system", "irq", "softirq")


class Clocks(NamedTuple):
    """A reading, in seconds, of the processors that this process may use."""

    wall: float
    others: float  # CPU time outside this process and its children.
    stolen: float  # What a virtual machine's host withheld.
    processors: int


def read_clocks() -> Clocks:
    process = psutil.Process()
    processors = psutil.cpu_times(percpu=True)
    if hasattr(process, "cpu_affinity"):
        allowed = set(process.cpu_affinity())
        processors = [times for number, times in enumerate(processors) if number in allowed] or processors
    others = sum(getattr(times, state, 0) for times in processors for state in _WORKING_STATES)
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            used = member.cpu_times()
            others -= used.user + used.system + used.children_user + used.children_system
    stolen = sum(getattr(times, "steal", 0) for times in processors)
    return Clocks(time.monotonic(), others, stolen, len(processors))


def disturbance(before: Clocks, after: Clocks, cores: int) -> dict[str, Any]:
    """How far other work disturbed a cell that used so many cores. Work that fits on the spare ones does not."""
    wall = after.wall - before.wall
    others = after.others - before.others
    stolen = after.stolen - before.stolen
    spare_seconds = max(0, after.processors - cores) * wall
    lost_seconds = max(0, others - spare_seconds) + stolen
    tolerated_seconds = _TOLERATED_SHARE * min(cores, after.processors) * wall + _ROUNDING_SECONDS
    return {"other_cores": max(0, others + stolen) / wall, "busy": lost_seconds > tolerated_seconds}


class LoadWatch:
    """Repeats the disturbed cells of one run, until its patience is used up."""

    def __init__(self) -> None:
        self._seconds_left = _PATIENCE_SECONDS

    def measure(self, measure: Callable[[], dict[str, Any]], cores: int) -> dict[str, Any]:
        """The first calm attempt, or else the least disturbed."""
        attempts: list[dict[str, Any]] = []
        for _ in range(_ATTEMPTS):
            before = read_clocks()
            outcome = measure()
            after = read_clocks()
            if outcome["status"] != "ok":
                return outcome
            attempts.append(outcome | disturbance(before, after, cores))
            if not attempts[-1]["busy"]:
                return attempts[-1]
            if self._seconds_left <= 0:
                break
            self._seconds_left -= after.wall - before.wall
        return min(attempts, key=lambda attempt: attempt["other_cores"])

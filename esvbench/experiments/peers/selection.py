"""The workloads of `run-peers`, and choosing among them by part and by name."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import NamedTuple

from esvbench.errors import InputError
from esvbench.experiments.peers.accuracy.benchmark import GAMES
from esvbench.experiments.peers.entries import ENTRIES
from esvbench.experiments.peers.features.workloads import WORKLOADS
from esvbench.system.threads import available_cores


class Listed(NamedTuple):
    name: str
    part: str  # As `--only` names it.
    description: str


def select(parts: Collection[str], patterns: Collection[str], quick: bool) -> list[Listed]:
    """The workloads of those parts that match a shell-style pattern, or all of them if there is no pattern."""
    offered = [workload for workload in _runnable(quick) if workload.part in parts]
    if not offered:
        raise InputError("This machine has too few cores for that part.")
    for pattern in patterns:
        if not any(fnmatchcase(workload.name, pattern) for workload in offered):
            raise InputError(
                f"No workload matches {pattern!r}. Put --list in place of --workload to see those that can run here "
                "with your other options."
            )
    patterns = patterns or ["*"]
    return [workload for workload in offered if any(fnmatchcase(workload.name, pattern) for pattern in patterns)]


def _runnable(quick: bool) -> list[Listed]:
    """A quick run has only some of the comparisons, and one game."""
    listed = [Listed(name, "features", workload.description) for name, workload in WORKLOADS.items()]
    for entry in ENTRIES:
        size = entry.quick_size if quick else entry.size
        if size is not None and entry.least_cores <= available_cores():
            listed.append(Listed(entry.name, entry.part, f"{entry.work.format(size)}, beside {entry.peer}"))
    games = GAMES[:1] if quick else GAMES
    return listed + [Listed(game.name, "accuracy", game.description) for game in games]

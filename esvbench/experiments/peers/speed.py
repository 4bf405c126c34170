"""Timing our calls beside those of other libraries, and beside plain operations."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from functools import partial
from typing import Any

from esvbench.errors import TooLargeError, describe
from esvbench.experiments.peers.entries import ENTRIES, Entry
from esvbench.experiments.peers.libraries import NotInstalled, quietly
from esvbench.experiments.records import Run, Steps
from esvbench.experiments.timer import repeat, with_peak_bytes
from esvbench.system.threads import using_cores

_SECONDS_PER_COMPARISON = 6.0


def run_peers(run: Run, names: Collection[str], quick: bool) -> Steps:
    """Measure and save the missing cells."""
    for entry in ENTRIES:
        size = entry.quick_size if quick else entry.size
        if entry.name not in names or size is None:
            continue
        work = entry.work.format(size)
        if not run.has(work, entry.peer):
            yield f"{work} beside {entry.peer}", None
            outcome = guarded(partial(_measure, entry, size, quick))
            run.add({"work": work, "peer": entry.peer, "target": None if quick else entry.target} | outcome)


def guarded(measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """One library's absence or failure marks its row, and ends nothing else."""
    try:
        with quietly():
            return measure()
    except NotInstalled:
        return {"status": "not installed"}
    except TooLargeError as error:
        return {"status": "skipped", "note": str(error)}
    except Exception as error:
        return {"status": "failed", "note": describe(error)}


def _measure(entry: Entry, size: int, quick: bool) -> dict[str, Any]:
    comparison = entry.prepare(size)
    cell: dict[str, Any] = {"status": "ok"}
    with comparison.context, using_cores(1) if entry.on_one_core else nullcontext():
        # These first calls also compile and warm both sides. An answer is kept only to be compared.
        if comparison.difference:
            cell["max_difference"] = comparison.difference(comparison.ours(), comparison.theirs())
            if not cell["max_difference"] <= comparison.tolerance:
                cell["status"] = "mismatch"
        else:
            comparison.ours()
            if not entry.is_long:
                comparison.theirs()
        seconds = 0 if quick else _SECONDS_PER_COMPARISON
        ours, theirs = repeat([comparison.ours, comparison.theirs], seconds, least=1 if quick or entry.is_long else 3)
        if entry.with_memory:
            _, cell["peak_bytes"] = with_peak_bytes(comparison.ours)
            _, cell["peer_peak_bytes"] = with_peak_bytes(comparison.theirs)
    return cell | {"seconds": ours.seconds, "peer_seconds": theirs.seconds, "speedup": theirs.seconds / ours.seconds}

"""Timing each workload in this checkout, which takes turns with another checkout if one is given."""

import time
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from esvbench.experiments.peers.features.checkout import THIS_CHECKOUT, Checkout, WorkloadFailed
from esvbench.experiments.records import Run, Steps
from esvbench.experiments.timer import Timing

_SECONDS_PER_WORKLOAD = 4.0
_FEWEST_TURNS = 5


def run_features(run: Run, names: Iterable[str], quick: bool, against: Path | None) -> Steps:
    """Measure and save the missing cells. Each side has a child process, so that the two differ only in their code."""
    with Checkout(THIS_CHECKOUT) as ours, Checkout(against) if against else nullcontext() as theirs:
        for name in names:
            if not run.has(name):
                yield name, None
                try:
                    outcome = _measure(name, ours, theirs, quick)
                except WorkloadFailed as failure:
                    outcome = {"status": failure.status, "note": str(failure)}
                run.add({"workload": name} | outcome)


def _measure(name: str, ours: Checkout, theirs: Checkout | None, quick: bool) -> dict[str, Any]:
    """A failure of ours is raised. After one of theirs, ours is timed by itself."""
    ours.prepare(name)
    note = None
    if theirs is not None:
        try:
            theirs.prepare(name)
            return _in_turns(name, ours, theirs, quick)
        except WorkloadFailed as failure:
            note = f"Not compared: {failure}"
    (samples,) = _take_turns(name, [ours], quick)
    return Timing.of(samples)._asdict() | {"status": "ok", "note": note}


def _in_turns(name: str, ours: Checkout, theirs: Checkout, quick: bool) -> dict[str, Any]:
    our_samples, their_samples = _take_turns(name, [ours, theirs], quick)
    # Neighbouring turns meet the same load on the machine, so their ratio is steadier than either time.
    low, median, high = np.quantile(np.divide(their_samples, our_samples), [0.25, 0.5, 0.75])
    return Timing.of(our_samples)._asdict() | {
        "status": "ok",
        "other_seconds": np.median(their_samples),
        "speedup": median,
        "speedup_low": low,
        "speedup_high": high,
    }


def _take_turns(name: str, checkouts: list[Checkout], quick: bool) -> list[list[float]]:
    """Each checkout's seconds per call, in each of its turns."""
    samples: dict[Checkout, list[float]] = {checkout: [] for checkout in checkouts}
    fewest_turns = 1 if quick else _FEWEST_TURNS
    end = time.monotonic() + (0 if quick else _SECONDS_PER_WORKLOAD)
    while len(samples[checkouts[0]]) < fewest_turns or time.monotonic() < end:
        for checkout in checkouts:
            samples[checkout].append(checkout.take_turn(name))
    return list(samples.values())

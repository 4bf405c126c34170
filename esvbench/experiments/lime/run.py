"""The LIME paper's experiment: seconds per instance, against the number of workers."""

import os
import socket
import statistics
import time
from contextlib import ExitStack
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from esvbench.errors import EsvbenchError, WorkerError
from esvbench.experiments.lime.models import PaperModel, train_model
from esvbench.experiments.lime.modes import Outcome, in_fast_mode
from esvbench.experiments.lime.projection import ProjectingPool
from esvbench.experiments.lime.turns import TOLERANCE, Timed, explain_in_turns
from esvbench.experiments.load import LoadWatch
from esvbench.experiments.records import Run, Steps
from esvbench.experiments.settings import LimeSettings
from esvbench.experiments.timer import Timing, repeat, timed
from esvbench.system.threads import available_cores
from esvbench.system.workers import Pool

_REPEAT_SECONDS, _MOST_REPEATS = 1.0, 200
_CALL_TIMING_SECONDS = 0.1
_WARM_UP_SECONDS = 60


class Series(NamedTuple):
    """The cells that differ only in their workers."""

    data: str
    model: str
    method: str
    mode: str


class _Work(NamedTuple):
    model: PaperModel
    expected: list[Any]  # The serial fast run's explanation of each instance.
    serial_seconds: float  # A guess.
    call_seconds: float


def run_lime(run: Run, settings: LimeSettings, client: Any = None) -> Steps:
    """Measure and save the missing cells."""
    addresses = sorted(client.nthreads()) if client else None
    cores = len(addresses) if addresses else available_cores()
    pending = [(series, workers) for series, workers in lime_cells(settings, cores) if not run.has(*series, workers)]
    if not pending:
        return
    yield "training the models", None
    # A cluster's workers are not our children, so their time cannot be told from other work.
    watch = None if client else LoadWatch()
    # The serial baseline gets the same single BLAS thread as each worker.
    with threadpool_limits(1):
        kinds = product(settings.data, settings.models)
        models = {(data, model): train_model(data, model, settings.seed, settings.instances) for data, model in kinds}
        run.record_facts(cores=cores)
        unfinished = {series for series, _ in pending}
        work = {series: _prepare(series, models[series.data, series.model], settings) for series in unfinished}

        for index, (series, counts) in enumerate(steps := _in_steps(pending)):
            guesses = [
                work[later].serial_seconds / min(count, cores) for later, each in steps[index:] for count in each
            ]
            yield f"{' '.join(series)} on {counts[-1]} workers", sum(guesses) + len(guesses) * _REPEAT_SECONDS
            with ExitStack() as stack:
                pools = [
                    stack.enter_context(
                        ProjectingPool(client or count, work[series].model, addresses and addresses[:count])
                    )
                    for count in counts
                ]
                cells = _warm_and_measure(pools, settings, series, work[series], watch)
                if all(counts[-1] not in later for _, later in steps[index + 1 :]):
                    pools[-1].stop_workers()
            for workers, cell in zip(counts, cells, strict=True):
                run.add(series._asdict() | {"workers": workers, "oversubscribed": workers > cores} | cell)
                if cell["status"] == "mismatch":
                    raise EsvbenchError(
                        f"{series.method} explanations differ in {series.mode} mode on {workers} workers."
                    )


def _in_steps(cells: list[tuple[Series, int]]) -> list[tuple[Series, list[int]]]:
    """One worker takes turns with the next number of workers. Each larger number is timed by itself."""
    steps: list[tuple[Series, list[int]]] = []
    for series, workers in cells:
        if (series, [1]) in steps:
            steps.remove((series, [1]))
            steps.append((series, [1, workers]))
        else:
            steps.append((series, [workers]))
    return steps


def lime_cells(settings: LimeSettings, cores: int) -> list[tuple[Series, int]]:
    """Each series with each number of workers. Those with the same workers stand together, since starting is slow."""
    all_series = map(Series._make, product(settings.data, settings.models, settings.methods, settings.modes))
    return [
        (series, workers)
        for workers, series in product(settings.workers, all_series)
        if settings.all_cells or _is_essential(series, has_cores=workers <= cores)
    ]


def _is_essential(series: Series, has_cores: bool) -> bool:
    """The paper's own table is always filled in. The wider data sets serve only its conjecture about MP-LIME."""
    if series.data == "adult":
        return has_cores or series.model == "perceptron"
    return has_cores and (series.method, series.mode) == ("mp", "paper")


def _prepare(series: Series, model: PaperModel, settings: LimeSettings) -> _Work:
    fast = partial(in_fast_mode, Pool(1, model), settings, series.method)
    first = fast(np.arange(1))
    calls = settings.samples if series.method == "linear" else first.model_rows
    count = len(model.test_rows)
    most_calls = settings.forest_calls if series.model == "forest" else settings.perceptron_calls
    if series.mode == "paper" and most_calls is not None:
        count = int(np.clip(most_calls // calls, 1, count))
    outcome, seconds = timed(partial(fast, np.arange(count)))
    (call,) = repeat([partial(model.probabilities, 0, np.ones((1, model.players), bool))], _CALL_TIMING_SECONDS)
    guess = count * calls * call.seconds if series.mode == "paper" else seconds
    return _Work(model, outcome.explanations, guess, call.seconds)


def _warm_and_measure(
    pools: list[ProjectingPool], settings: LimeSettings, series: Series, work: _Work, watch: LoadWatch | None
) -> list[dict[str, Any]]:
    """Returns a cell for each pool."""

    def measure() -> dict[str, Any]:
        return {"status": "ok", "cells": _measure(pools, settings, series, work)}

    try:
        for pool in pools:
            warm_up(pool, settings, series.method)
        shared = watch.measure(measure, cores=pools[-1].size) if watch else measure()
    except WorkerError as error:
        pools[-1].stop_workers()
        return [{"status": "failed", "note": str(error)}] * len(pools)
    cells = shared.pop("cells")
    return [shared | cell for cell in cells]


def _measure(pools: list[ProjectingPool], settings: LimeSettings, series: Series, work: _Work) -> list[dict[str, Any]]:
    instances = np.arange(len(work.expected))
    explain = partial(
        explain_in_turns, pools, work.model.players, settings, series.method, series.mode, instances, work.call_seconds
    )
    first, seconds = timed(explain)
    rounds = [first]
    if seconds < _REPEAT_SECONDS * len(pools):
        rounds = [explain() for _ in range(int(np.clip(_REPEAT_SECONDS * len(pools) / seconds, 3, _MOST_REPEATS)))]
    return [_cell(pool, series, work, samples) for pool, *samples in zip(pools, *rounds, strict=True)]


def _cell(pool: Pool, series: Series, work: _Work, samples: list[Timed[Outcome]]) -> dict[str, Any]:
    count, (explanations, rows) = len(work.expected), samples[0].result
    timing = Timing.of([sample.seconds / count for sample in samples])
    projected = statistics.median(sample.projected_seconds / count for sample in samples)
    if series.method == "mp":
        difference = float(explanations != work.expected)
    else:
        difference = float(np.abs(np.subtract(explanations, work.expected)).max())
    return timing._asdict() | {
        "status": "ok" if difference <= TOLERANCE else "mismatch",
        "instances": count,
        "model_rows": rows / count,
        "call_seconds": work.call_seconds,
        "accuracy": work.model.accuracy,
        "projected_seconds": None if pool.is_serial else projected,
        "max_difference": difference,
    }


def warm_up(pool: Pool, settings: LimeSettings, method: str) -> None:
    """Keep handing out small jobs until every worker has done one."""
    seen: set[tuple[str, int]] = set()
    deadline = time.monotonic() + _WARM_UP_SECONDS
    while len(seen) < pool.size and time.monotonic() < deadline:
        seen.update(pool.map(partial(_warm_worker, settings, method), range(2 * pool.size)))


def _warm_worker(settings: LimeSettings, method: str, model: PaperModel, _: int) -> tuple[str, int]:
    threadpool_limits(1)
    in_fast_mode(Pool(1, model), settings, method, np.arange(1))
    return socket.gethostname(), os.getpid()

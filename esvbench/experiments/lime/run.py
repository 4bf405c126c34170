"""The LIME paper's experiment: seconds per instance, against the number of workers."""

import os
import socket
import statistics
import time
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from esvbench.errors import EsvbenchError, WorkerError
from esvbench.experiments.lime.models import PaperModel, train_model
from esvbench.experiments.lime.modes import Outcome, explain_instances
from esvbench.experiments.lime.projection import ProjectingPool
from esvbench.experiments.load import LoadWatch
from esvbench.experiments.records import Run, Steps
from esvbench.experiments.settings import LimeSettings
from esvbench.experiments.timer import Timing, repeat, timed
from esvbench.system.threads import available_cores
from esvbench.system.workers import Pool

TOLERANCE = 1e-9
_REPEAT_SECONDS = 1.0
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

        for index, (series, workers) in enumerate(pending):
            guesses = [work[later].serial_seconds / min(count, cores) for later, count in pending[index:]]
            yield f"{' '.join(series)} on {workers} workers", sum(guesses) + len(guesses) * _REPEAT_SECONDS
            chosen_addresses = addresses[:workers] if addresses else None
            with ProjectingPool(client or workers, work[series].model, chosen_addresses) as pool:
                outcome = _warm_and_measure(pool, settings, series, work[series], watch)
                if all(count != workers for _, count in pending[index + 1 :]):
                    pool.stop_workers()
            run.add(series._asdict() | {"workers": workers, "oversubscribed": workers > cores} | outcome)
            if outcome["status"] == "mismatch":
                raise EsvbenchError(f"{series.method} explanations differ in {series.mode} mode on {workers} workers.")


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
    fast = partial(explain_instances, Pool(1, model), model, settings, series.method, "fast")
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
    pool: ProjectingPool, settings: LimeSettings, series: Series, work: _Work, watch: LoadWatch | None
) -> dict[str, Any]:
    try:
        warm_up(pool, settings, series.method)
        measure = partial(_measure, pool, settings, series, work)
        return watch.measure(measure, cores=pool.size) if watch else measure()
    except WorkerError as error:
        pool.stop_workers()
        return {"status": "failed", "note": str(error)}


def _measure(pool: ProjectingPool, settings: LimeSettings, series: Series, work: _Work) -> dict[str, Any]:
    count = len(work.expected)
    projections = []

    def explain_all() -> Outcome:
        start = pool.projected_clock()
        outcome = explain_instances(pool, work.model, settings, series.method, series.mode, np.arange(count))
        projections.append(pool.projected_clock() - start)
        return outcome

    (explanations, rows), seconds = timed(explain_all)
    timing = repeat([explain_all], _REPEAT_SECONDS)[0] if seconds < _REPEAT_SECONDS else Timing.of([seconds])
    if series.method == "mp":
        difference = float(explanations != work.expected)
    else:
        difference = float(np.abs(np.subtract(explanations, work.expected)).max())
    return {
        "status": "ok" if difference <= TOLERANCE else "mismatch",
        "seconds": timing.seconds / count,
        "spread": None if timing.spread is None else timing.spread / count,
        "repeats": timing.repeats,
        "instances": count,
        "model_rows": rows / count,
        "call_seconds": work.call_seconds,
        "accuracy": work.model.accuracy,
        "projected_seconds": None if pool.is_serial else statistics.median(projections) / count,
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
    explain_instances(Pool(1, model), model, settings, method, "fast", np.arange(1))
    return socket.gethostname(), os.getpid()

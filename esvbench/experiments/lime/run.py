"""The LIME paper's experiment: seconds per instance, against the number of workers."""

import os
import socket
import statistics
import time
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from esvbench.errors import EsvbenchError, WorkerError
from esvbench.experiments.adult import PaperModel, train_paper_model
from esvbench.experiments.lime.modes import Outcome, explain_instances
from esvbench.experiments.lime.projection import ProjectingPool
from esvbench.experiments.records import Run, Steps
from esvbench.experiments.settings import LimeSettings
from esvbench.experiments.timer import Timing, repeat, timed
from esvbench.system.threads import available_cores
from esvbench.system.workers import Pool

TOLERANCE = 1e-9
_REPEAT_SECONDS = 1.0
_WARM_UP_SECONDS = 60


def run_lime(run: Run, settings: LimeSettings, client: Any = None) -> Steps:
    """Measure and save the missing cells."""
    pending = [
        (method, mode, workers)
        for workers in settings.workers
        for mode in settings.modes
        for method in settings.methods
        if not run.find(method, mode, workers)
    ]
    if not pending:
        return
    yield "training the model", None
    addresses = sorted(client.nthreads()) if client else None
    cores = len(addresses) if addresses else available_cores()
    instances = np.arange(settings.instances)
    # The serial baseline gets the same single BLAS thread as each worker.
    with threadpool_limits(1):
        model = train_paper_model(settings.seed)
        model = model._replace(test_rows=model.test_rows[: settings.instances].copy())
        run.record_facts(accuracy=model.accuracy, cores=cores)
        serial = partial(explain_instances, Pool(1, model), model, settings)
        expected = {method: serial(method, "fast", instances)[0] for method in settings.methods}
        kinds = {cell[:2] for cell in pending}
        costs = {kind: timed(partial(serial, *kind, instances[:1]))[1] * instances.size for kind in kinds}

        for workers in sorted({cell[2] for cell in pending}):
            with ProjectingPool(client or workers, model, addresses and addresses[:workers]) as pool:
                for method, mode, _ in [cell for cell in pending if cell[2] == workers]:
                    left = sum(costs[cell[:2]] / min(cell[2], cores) + _REPEAT_SECONDS for cell in pending)
                    yield f"{method} {mode} on {workers} workers", left
                    cell = {
                        "method": method,
                        "mode": mode,
                        "workers": workers,
                        "oversubscribed": workers > cores,
                    }
                    run.add(cell | _measure(pool, model, settings, method, mode, expected[method]))
                    pending.remove((method, mode, workers))
                    if run.cells[-1]["status"] == "mismatch":
                        raise EsvbenchError(f"{method} explanations differ in {mode} mode on {workers} workers.")
                pool.stop_workers()


def _measure(
    pool: ProjectingPool, model: PaperModel, settings: LimeSettings, method: str, mode: str, expected: list[Any]
) -> dict[str, Any]:
    count = settings.instances
    projections = []

    def work() -> Outcome:
        start = pool.projected_clock()
        outcome = explain_instances(pool, model, settings, method, mode, np.arange(count))
        projections.append(pool.projected_clock() - start)
        return outcome

    try:
        warm_up(pool, settings, method)
        (explanations, rows), seconds = timed(work)
        timing = repeat([work], _REPEAT_SECONDS)[0] if seconds < _REPEAT_SECONDS else Timing.of([seconds])
    except WorkerError as error:
        pool.stop_workers()
        return {"status": "failed", "note": str(error)}
    difference = float(
        explanations != expected if method == "mp" else np.abs(np.subtract(explanations, expected)).max()
    )
    return {
        "status": "ok" if difference <= TOLERANCE else "mismatch",
        "seconds": timing.seconds / count,
        "spread": timing.spread and timing.spread / count,
        "repeats": timing.repeats,
        "model_rows": rows / count,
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

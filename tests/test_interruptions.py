"""Real processes, really killed."""

import os
import random
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from typing import NamedTuple

import pandas as pd
import psutil
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")]
PATIENCE = 120


class Experiment(NamedTuple):
    arguments: list[str]
    cells: int
    cells_in_a_step: int


RUNS = {
    "esv": Experiment(["run-esv", "--n-max", "12", "--threads", "1"], cells=48, cells_in_a_step=1),
    "lime": Experiment(["run-lime", "--workers", "2", "--instances", "1"], cells=8, cells_in_a_step=2),
}


class Running:
    def __init__(self, folder, name, arguments):
        self.mark, self.table = uuid.uuid4().hex, folder / f"{name}.csv"
        command = [sys.executable, "-m", "esvbench", *arguments, "--out", folder, "--resume"]
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                env=os.environ | {"TEST_MARK": self.mark},
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def lines(self):
        return self.table.read_text().splitlines() if self.table.exists() else []

    def calm_lines(self):
        """A resumed run measures again the cells that other work disturbed. Their last flag, `busy`, is set."""
        return [line for line in self.lines() if not line.endswith(",True,")]

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += [process] * (process.environ().get("TEST_MARK") == self.mark)
        return found

    def workers(self):
        return [process for process in self.family() if "--process-name" in process.cmdline()]

    def kill_a_worker_unless_failed(self):
        """One that dies between two cells is replaced, and fails nothing."""
        workers = self.workers()  # Listed first, so that none of them belongs to a step after the failure.
        if any(",failed," in line for line in self.lines()):
            return True
        for worker in workers[:1]:
            with suppress(psutil.Error):
                worker.kill()
        return False

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.03)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()


def finished(folder, name):
    with Running(folder, name, RUNS[name].arguments) as run:
        assert run.process.wait(PATIENCE) == 0, run.log.read_text()
    return pd.read_csv(run.table)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_its_cells_and_leaves_no_process(tmp_path, stop):
    long_cell = ["run-esv", "--algorithms", "sweep,naive", "--threads", "2", "--n-min", "21", "--n-max", "21"]
    with Running(tmp_path, "esv", long_cell) as run:
        run.wait_for(run.lines)
        time.sleep(0.3)
        (os.killpg if stop == signal.SIGINT else os.kill)(run.process.pid, stop)
        run.wait_for(lambda: not run.family())
        assert run.process.wait() == (130 if stop == signal.SIGINT else -stop)
    assert pd.read_csv(run.table)["status"].tolist() == ["ok"] and "Traceback" not in run.log.read_text()


@pytest.mark.stress
@pytest.mark.parametrize("name", RUNS)
def test_a_killed_worker_fails_one_step_and_resume_repairs_it(tmp_path, name):
    arguments, cells, cells_in_a_step = RUNS[name]
    with Running(tmp_path, name, arguments) as run:
        run.wait_for(lambda: len(run.lines()) > 2)
        run.wait_for(run.kill_a_worker_unless_failed)
        assert run.process.wait(PATIENCE) == 1 and "Traceback" not in run.log.read_text()
    statuses = pd.read_csv(run.table)["status"].value_counts().to_dict()
    assert statuses == {"ok": cells - cells_in_a_step, "failed": cells_in_a_step}
    assert finished(tmp_path, name)["status"].tolist() == ["ok"] * cells


@pytest.mark.stress
@pytest.mark.parametrize("name", RUNS)
def test_25_kills_at_random_moments_lose_nothing(tmp_path, name):
    (arguments, cells, _), chance, kills = RUNS[name], random.Random(0), 0
    start = time.monotonic()
    finished(tmp_path, name)
    whole_run = time.monotonic() - start

    while kills < 25:
        folder, kept = tmp_path / uuid.uuid4().hex, []
        folder.mkdir()
        for _ in range(10):
            with Running(folder, name, arguments) as run:
                with suppress(subprocess.TimeoutExpired):
                    assert run.process.wait(chance.uniform(0.02, 0.6) * whole_run) == 0, run.log.read_text()
                    break
                seen, stop = run.calm_lines(), chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
                (os.killpg if stop == signal.SIGINT else os.kill)(run.process.pid, stop)
                kills += 1
                run.process.wait(2)
                run.wait_for(lambda run=run: not run.family())
            assert seen[: len(kept)] == kept and run.calm_lines()[: len(seen)] == seen
            assert stop != signal.SIGINT or "Traceback" not in run.log.read_text(), run.log.read_text()
            if kept := run.calm_lines():
                assert (pd.read_csv(run.table)["seconds"] > 0).all()
        assert finished(folder, name)["status"].tolist() == ["ok"] * cells
        assert run.calm_lines()[: len(kept)] == kept

"""Real processes, really killed."""

import os
import random
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import pandas as pd
import psutil
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")]
RUNS = {
    "esv": (["run-esv", "--n-max", "12"], 48),
    "lime": (["run-lime", "--workers", "2", "--instances", "3"], 8),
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

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += [process] * (process.environ().get("TEST_MARK") == self.mark)
        return found

    def workers(self):
        return [process for process in self.family() if "--process-name" in process.cmdline()]

    def wait_for(self, condition):
        deadline = time.monotonic() + 90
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
def test_a_killed_worker_fails_one_cell_and_resume_repairs_it(tmp_path, name):
    arguments, cells = RUNS[name]
    with Running(tmp_path, name, arguments) as run:
        run.wait_for(lambda: len(run.lines()) > 5)
        run.workers()[0].kill()
        assert run.process.wait(120) == 1 and "Traceback" not in run.log.read_text()
    assert pd.read_csv(run.table)["status"].value_counts().to_dict() == {"ok": cells - 1, "failed": 1}
    with Running(tmp_path, name, arguments) as run:
        assert run.process.wait(120) == 0
    assert pd.read_csv(run.table)["status"].tolist() == ["ok"] * cells


@pytest.mark.stress
@pytest.mark.parametrize("name", RUNS)
def test_25_kills_at_random_moments_lose_nothing(tmp_path, name):
    (arguments, cells), chance, kills = RUNS[name], random.Random(0), 0
    while kills < 25:
        folder, before = tmp_path / str(kills), []
        folder.mkdir()
        while True:
            with Running(folder, name, arguments) as run:
                with suppress(subprocess.TimeoutExpired):
                    assert run.process.wait(chance.uniform(0.2, 6 if name == "esv" else 13)) == 0, run.log.read_text()
                    break
                seen, stop = run.lines(), chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
                (os.killpg if stop == signal.SIGINT else os.kill)(run.process.pid, stop)
                kills += 1
                run.process.wait(2)
                run.wait_for(lambda run=run: not run.family())
            assert seen[: len(before)] == before and run.lines()[: len(seen)] == seen
            assert stop != signal.SIGINT or "Traceback" not in run.log.read_text(), run.log.read_text()
            if before := run.lines():
                assert (pd.read_csv(run.table)["seconds"] > 0).all()
        assert run.lines()[: len(before)] == before and pd.read_csv(run.table)["status"].tolist() == ["ok"] * cells

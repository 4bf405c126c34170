import json
import os
from typing import NamedTuple

import matplotlib
import pytest
from hypothesis import settings

# Tests run side by side, and OpenMP threads that spin for a core would make some take ten times as long.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
matplotlib.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, *causes):
        """Whether the command ended in one sentence that names the causes."""
        last = self.err.splitlines()[-1] if self.err else ""
        assert self.status != 0 and last.startswith("Error: ") and "Traceback" not in self.err, self
        assert all(cause in last for cause in causes), last
        return True


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder."""
    from esvbench.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # Also undoes what loading a model adds to the path.

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def adult():
    """An ordinary pipeline over text columns, and some rows."""
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    from esvbench.experiments.adult import NUMERIC, load_adult

    frame, labels = (part[:2000] for part in load_adult("data"))
    encode = make_column_transformer((StandardScaler(), NUMERIC), remainder=OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(encode, LogisticRegression(max_iter=300)).fit(frame, labels), frame


@pytest.fixture(autouse=True)
def compile_in_silence(monkeypatch):
    """Which test happens to compile a kernel first must not change what it prints."""
    from esvbench.system import jit

    monkeypatch.setattr(jit, "_LONG_COMPILING_SECONDS", float("inf"))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


def pytest_terminal_summary(terminalreporter):
    """How often the random models' shortcuts were dropped."""
    reports = [report for outcome in ("passed", "failed") for report in terminalreporter.stats.get(outcome, [])]
    counts = [count for report in reports for name, count in report.user_properties if name == "shortcuts"]
    if counts:
        calls, unreadable, surprises = map(sum, zip(*counts, strict=True))
        terminalreporter.write_line(
            f"{len(counts):,} random models, {calls:,} calls. Shortcuts dropped: {unreadable:,} for models that "
            f"are known to be unreadable, and {surprises:,} for any other reason."
        )

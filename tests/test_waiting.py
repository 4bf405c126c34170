"""A long job says so. The clock is a made-up one, which each call of the model moves on."""

import itertools
import re
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from esvbench import explain, explain_many
from esvbench.explaining.plans import OneByOne
from esvbench.views import progress

DATA = np.random.default_rng(0).normal(size=(300, 24))


def smooth(batch):
    return np.tanh(batch.sum(axis=1))


@pytest.fixture
def seconds_per_step(monkeypatch):
    return lambda seconds: monkeypatch.setattr(progress, "working_clock", itertools.count(step=seconds).__next__)


@pytest.mark.parametrize(
    ("make", "width", "wanted", "unwanted"),
    [
        (lambda: smooth, 3, 'solver="estimate" with precision=0.05', "raw"),
        (lambda: LogisticRegression().fit(DATA[:, :3], DATA[:, 0] > 0), 3, 'model_output="raw"', "background_sample"),
        (lambda: GradientBoostingClassifier(n_estimators=30).fit(DATA, smooth(DATA) > 0), 24, '"raw"', "workers"),
    ],
)
def test_minutes_are_announced_once_with_what_would_help(seconds_per_step, capsys, make, width, wanted, unwanted):
    seconds_per_step(10)
    explain_many(make(), DATA[:30, :width], DATA[-5:, :width])
    message = capsys.readouterr().err
    assert message.count("will take") == message.count("other answers") == 1
    assert wanted in message and unwanted not in message


@pytest.mark.parametrize(("seconds", "shown"), [(0.1, True), (10, False)])
def test_a_short_job_or_one_told_to_be_quiet_says_nothing(seconds_per_step, capsys, seconds, shown):
    seconds_per_step(seconds)
    explain_many(smooth, DATA[:30, :3], DATA[-5:, :3], progress=shown)
    assert capsys.readouterr().err == ""


def test_the_command_names_its_own_options(seconds_per_step, cli):
    seconds_per_step(10)
    np.savetxt("data.csv", DATA[:, :2], delimiter=",", header="a,b", comments="")
    Path("slow_model.py").write_text("def f(x):\n    return x.a * x.b\n")
    outcome = cli("explain", "slow_model:f", "data.csv", "--trust", "--row", "0-29")
    assert "--precision 0.05" in outcome.err and "--background-sample 100" in outcome.err


def test_a_first_call_that_does_not_end_is_announced_while_it_lasts(monkeypatch):
    told = threading.Event()
    monkeypatch.setattr(progress, "_SILENT_SECONDS", 0.01)
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=lambda text: "may take minutes" in text and told.set()))
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 1e9)
    explain(lambda batch: smooth(batch) * (len(batch) < 100 or told.wait(10)), DATA[0, :8], DATA[1, :8])
    assert told.is_set()


def notices(monkeypatch, capsys, step_seconds):
    """Of a job whose equal steps take these times."""
    waiting = progress.Waiting("", enabled=True, forecasts=True)
    for step, now in enumerate(np.cumsum(step_seconds), 1):
        monkeypatch.setattr(progress, "working_clock", lambda now=now: now)
        waiting(step / len(step_seconds))
    return capsys.readouterr().err.splitlines()


def test_slow_first_steps_do_not_make_hours_of_minutes(monkeypatch, capsys):
    assert notices(monkeypatch, capsys, [1, 3, 2] + [0.01] * 18_000) == ["This will take about 3 minutes."]


def test_a_forecast_is_corrected_when_the_pace_changes(monkeypatch, capsys):
    first, second = notices(monkeypatch, capsys, [0.1] * 300 + [1] * 1500)
    assert "3 minutes" in first and re.search("the rest will take about 2[2-5] minutes", second)


def test_workers_report_after_one_row_each():
    runs = OneByOne.runs(None, range(5, 100_000), 8)
    assert [len(run) for run in runs[:8]] == [1] * 8 and len(runs) < 400
    assert [row for run in runs for row in run] == list(range(5, 100_000))


@pytest.mark.filterwarnings("error")
def test_a_notebook_gets_a_bar_without_widgets(monkeypatch):
    shown = []
    display = lambda content, **_: SimpleNamespace(update=lambda content, **_: shown.append(content))  # noqa: E731
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    monkeypatch.setattr("rich.console.Console", lambda **_: SimpleNamespace(is_jupyter=True))
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    explain_many(smooth, DATA[:3, :3], DATA[-5:, :3])
    assert "<progress" in shown[0]["text/html"] and shown[-1] == {"text/plain": ""}

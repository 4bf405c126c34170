"""No finished work is lost: to a closed pipe, to a signal, or to the number of rows."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import esvbench

pytestmark = pytest.mark.slow

MODEL = """
import os, time, pathlib

def f(x):
    stop = os.environ.get("STOP_AT")
    if stop and len(x) < 20 and (x["a"] == int(stop)).sum() > 3:
        if os.environ.get("THEN") == "fail":
            raise ValueError("out of order")
        pathlib.Path("waiting").touch()
        time.sleep(60)
    return x.assign(low=x["b"] - x["a"] % 3, high=x["a"] % 7 * (x["c"] == "u"))[["low", "high"]]
"""
OUTS = ("--out", "out.csv", "--out", "out.json", "--out", "out.parquet")
JOB = ("explain", "job_model:f", "data.csv", "--trust", "--background", "few.csv", "--row", "all", *OUTS)


@pytest.fixture(autouse=True)
def files(cli):
    sys.modules.pop("job_model", None)
    Path("job_model.py").write_text(MODEL)
    pd.DataFrame({"a": range(100, 400), "b": np.linspace(0, 9, 300), "c": ["u", "v", "=w"] * 100}).to_csv("data.csv")
    Path("few.csv").write_text("a,b,c\n0,0.5,x\n1,2.5,y\n")


def outputs():
    return pd.read_csv("out.csv"), json.loads(Path("out.json").read_text()), pd.read_parquet("out.parquet")


def check_same(first, second):
    assert_frame_equal(first[0], second[0])
    assert_frame_equal(first[2], second[2])
    assert first[1] == second[1]


def test_parts_join_to_what_the_library_gives_at_once(cli):
    outcome = cli(*JOB, "--out", "out.png", "--out", "out.html")
    lines, records, table = outputs()
    from job_model import f

    expected = esvbench.explain_many(f, pd.read_csv("data.csv", index_col=0), pd.read_csv("few.csv"))
    assert [record["shapley"] for record in records] == expected.shapley.to_dict("records")
    for frame in (lines, table):
        assert frame.pivot(index="row", columns="feature", values="shapley").to_numpy() == pytest.approx(
            expected.shapley
        )
    assert table.query("feature == 'a'")["number"].tolist() == list(range(100, 400))
    assert "=w" in set(table["value"]) and "'=w" in set(lines["value"])
    assert (
        repr(expected).split() == re.sub(r", from\s+\S+\.csv", "", outcome.out).split() and "Row 0" not in outcome.out
    )
    assert Path("out.html").read_text("utf-8").count("<p>Its ") == 3
    assert not list(Path().glob("*.unfinished")) and not list(Path().glob(".*"))


def test_a_failed_job_resumes_without_redoing_its_rows(cli, monkeypatch):
    whole = cli(*JOB, "--method", "all").out, outputs()
    monkeypatch.setenv("STOP_AT", "300")
    monkeypatch.setenv("THEN", "fail")
    stopped = cli(*JOB, "--method", "all")
    assert stopped.refused("out of order") and "finished rows are kept in out.csv.unfinished" in stopped.err
    check_same(outputs(), whole[1])

    monkeypatch.setenv("STOP_AT", "110")  # Among the finished rows.
    assert cli(*JOB, "--method", "all").refused("--resume")
    assert cli(*JOB, "--method", "all", "--seed", 1, "--resume").refused("other options")
    Path("out.csv").unlink()
    assert cli(*JOB, "--method", "all", "--resume").out == whole[0]
    check_same(outputs(), whole[1])
    assert not Path("out.csv.unfinished").exists()


def test_a_resumed_job_writes_the_same_report(cli, monkeypatch):
    job = (*JOB[:-6], "--out", "out.html")
    assert cli(*job).status == 0
    whole = Path("out.html").read_text("utf-8")
    monkeypatch.setenv("STOP_AT", "300")
    monkeypatch.setenv("THEN", "fail")
    assert cli(*job).refused("out of order")
    monkeypatch.delenv("STOP_AT")
    assert cli(*job, "--resume").status == 0 and Path("out.html").read_text("utf-8") == whole


@pytest.mark.parametrize("changed", ["data.csv", "few.csv", "job_model.py"])
def test_a_job_is_not_resumed_with_other_inputs(cli, monkeypatch, changed):
    monkeypatch.setenv("STOP_AT", "300")
    monkeypatch.setenv("THEN", "fail")
    assert cli(*JOB).refused("out of order")
    path = Path(changed)
    path.write_text(path.read_text().replace("7", "8").replace("2.5", "3.5"))
    assert cli(*JOB, "--resume").refused("another model, other data")


def stop_job(cli, monkeypatch, *job):
    monkeypatch.setenv("STOP_AT", "300")
    monkeypatch.setenv("THEN", "fail")
    assert cli(*job).refused("out of order")
    monkeypatch.delenv("STOP_AT")
    return sorted(Path().glob("*.unfinished/*.done"))


WEIGHTED_MODEL = (
    MODEL.replace("def f(", "def scores(")
    + """
def f(x):
    everywhere, one_row, background, mixes = map(float, pathlib.Path("weights.txt").read_text().split())
    is_mix = (x["a"] >= 100) & (x["c"] == "x")
    return scores(x)["high"] * everywhere + one_row * (x["a"] == 107) + background * (x["a"] == 1) + mixes * is_mix
"""
)


@pytest.mark.parametrize("method", ["shapley", "lime"])
@pytest.mark.parametrize("weights", ["1.1 0 0 0", "1 0.1 0 0", "1 0 0.1 0", "1 0 0 0.1"])
def test_a_job_is_not_resumed_once_the_model_loads_other_weights(cli, monkeypatch, weights, method):
    def run_with(weights):
        sys.modules.pop("job_model", None)
        Path("weights.txt").write_text(weights)
        return cli(*job, "--resume")

    job = (*JOB[:-7], "0-19,200", "--out", "out.csv", "--method", method, "--budget", 19)
    Path("job_model.py").write_text(WEIGHTED_MODEL)
    Path("weights.txt").write_text("1 0 0 0")
    stop_job(cli, monkeypatch, *job)
    refusal = run_with(weights)
    assert refusal.refused("another model", "gets other values") and "--resume" not in refusal.err
    assert not Path("out.csv").exists() and run_with("1 0 0 0").status == 0


def test_a_job_is_not_resumed_if_weights_that_were_loaded_on_import_differ_in_any_way(cli, monkeypatch):
    loading = (
        "\nunused = pathlib.Path('weights.txt').read_text()\ndef f(x):\n    return scores(x)['high'] * bool(unused)"
    )
    Path("job_model.py").write_text(WEIGHTED_MODEL + loading)
    Path("weights.txt").write_text("1")
    job = (*JOB[:-7], "0-19,200", "--out", "out.csv")
    stop_job(cli, monkeypatch, *job)
    sys.modules.pop("job_model", None)
    Path("weights.txt").write_text("2")
    assert cli(*job, "--resume").refused("another model")


def flip_a_digit(path):
    content = path.read_bytes()
    path.write_bytes(content.replace(b"1", b"2", 1) if b"1" in content else b"")


@pytest.mark.parametrize(
    ("part", "suffix", "harm"),
    [
        (0, ".csv", Path.unlink),
        (0, ".done", Path.unlink),
        (1, ".parquet", Path.unlink),
        (1, ".done", lambda path: path.write_text('{".csv')),
        (1, ".json", flip_a_digit),
        (1, ".summary", flip_a_digit),
        (-1, ".summary", Path.unlink),
    ],
)
def test_the_rows_of_a_lost_or_damaged_part_are_done_again(cli, monkeypatch, part, suffix, harm):
    monkeypatch.setattr("esvbench.cli.parts._MOST_TABULATED_ROWS", 6)
    job = (*JOB[:-7], "0-19,200", *OUTS)
    whole = cli(*job).out, outputs()
    finished = stop_job(cli, monkeypatch, *job)
    assert len(finished) >= 4
    harm(finished[part].with_suffix(suffix))
    monkeypatch.setenv("STOP_AT", "110")  # In a part that is whole, so it is not explained again.
    assert cli(*job, "--resume").out == whole[0]
    check_same(outputs(), whole[1])


def test_a_report_is_the_same_after_a_part_was_lost(cli, monkeypatch):
    monkeypatch.setattr("esvbench.cli.parts._MOST_TABULATED_ROWS", 6)
    job = (*JOB[:-7], "0-19,200", "--out", "out.html")
    assert cli(*job).status == 0
    whole = Path("out.html").read_text("utf-8")
    stop_job(cli, monkeypatch, *job)[1].unlink()
    assert cli(*job, "--resume").status == 0 and Path("out.html").read_text("utf-8") == whole


def test_a_tree_models_job_resumes(cli, monkeypatch):
    data = pd.read_csv("data.csv")[["a", "b"]]
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=9).fit(data, data["a"] % 3)
    model.save_model("model.ubj")
    job = ("explain", "model.ubj", "data.csv", "--row", "all", "--model-output", "raw", "--out", "out.csv")
    assert cli(*job).status == 0
    whole = pd.read_csv("out.csv")
    with monkeypatch.context() as patch:
        patch.setattr("esvbench.views.export.write", lambda *_: sys.exit(1))
        with pytest.raises(SystemExit):
            cli(*job)
    assert list(Path().glob("*.unfinished/*.done")) and cli(*job, "--resume").status == 0
    assert_frame_equal(pd.read_csv("out.csv"), whole)


def start(*arguments, **options):
    command = [sys.executable, "-m", "esvbench", *arguments]
    return subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options)


def wait_for(path, process):
    deadline = time.monotonic() + 90
    while not Path(path).exists():
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.02)


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_killed_job_resumes(cli, stop):
    with start(*JOB, env=os.environ | {"STOP_AT": "300"}) as process:
        wait_for("waiting", process)
        process.send_signal(stop)
    kept = pd.concat(map(pd.read_csv, sorted(Path("out.csv.unfinished").glob("*.csv"))))
    assert kept["row"].nunique() >= 9 and not Path("out.csv").exists()
    assert cli(*JOB, "--resume").status == 0
    resumed = outputs()
    assert cli(*JOB).status == 0
    check_same(resumed, outputs())


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
def test_sigterm_while_writing_leaves_nothing():
    stalling = "import os, pathlib, time\nos.fsync = lambda _: (pathlib.Path('waiting').touch(), time.sleep(60))\n"
    Path("stalling.py").write_text(stalling + "def f(x):\n    return x['b']\n")
    before = set(Path().iterdir())
    with start(
        "explain",
        "stalling:f",
        "few.csv",
        "--trust",
        "--out",
        "out.csv",
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    ) as process:
        wait_for("waiting", process)
        process.terminate()
    assert process.returncode == 143 and set(Path().iterdir()) - before == {Path("waiting")}


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX pipes")
@pytest.mark.parametrize("command", [("solve", "game.csv"), ("explain", "job_model:f", "few.csv", "--trust")])
def test_files_are_written_before_anything_is_printed(command):
    Path("game.csv").write_text("coalition,value\n,0\nAnn,1\n")
    with start(*command, "--out", "kept.csv", stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert len(pd.read_csv("kept.csv")) > 1


def test_a_class_name_with_dollar_signs_is_drawn_as_text(cli):
    from sklearn.dummy import DummyClassifier

    result = esvbench.minimal_patterns(DummyClassifier().fit([[0], [1], [2]], ["$10_$20"] * 2 + ["b"]), [1], [[0]])
    axes = result.plot()
    axes.figure.canvas.draw()
    assert "$10_$20" in axes.texts[0].get_text()

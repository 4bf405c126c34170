import json
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from esvbench import explain
from esvbench.explaining.checks.probes import MOST_PROBES

FRAME = pd.DataFrame(
    {"size": np.random.default_rng(0).normal(size=60).round(4), "pool": ["None", "NA", "big"] * 20, "zone": [1, 2] * 30}
)
LABELS = np.where(FRAME["size"] + (FRAME["pool"] == "NA") + FRAME["zone"] > 1.8, "yes", "no")
MODEL = make_pipeline(
    make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["pool", "zone"])), LogisticRegression()
).fit(FRAME, LABELS)
JOBLIB = ("explain", "model.joblib", "data.csv", "--trust")


@pytest.fixture(autouse=True)
def files(cli):
    joblib.dump(MODEL, "model.joblib")
    FRAME.assign(label=LABELS).to_csv("data.csv")


def check(outcome, model=MODEL, frame=FRAME, row=0, tolerance=1e-12):
    (record,) = outcome.json
    expected = explain(model, frame.iloc[row] if hasattr(frame, "iloc") else frame[row], frame)
    assert list(record["shapley"].values()) == pytest.approx(expected.shapley.tolist(), abs=tolerance)
    assert record["target"] == expected.target


def test_the_command_equals_the_library(cli):
    check(cli(*JOBLIB, "--row", 4, "--format", "json"), row=4)


@pytest.mark.parametrize(("rows", "expected"), [("2-4", [2, 3, 4]), ("7,0-1", [7, 0, 1]), ("all", list(range(60)))])
def test_rows_count_from_zero(cli, rows, expected):
    assert [record["row"] for record in cli(*JOBLIB, "--row", rows, "--format", "json").json] == expected


@pytest.mark.slow
def test_methods_share_one_table(cli):
    (alone,) = cli(*JOBLIB, "--format", "json").json
    (every,) = cli(*JOBLIB, "--format", "json", "--method", "all", "--samples", "all", "--limit", "all").json
    assert every["lime"]["model_rows"] == every["patterns"]["model_rows"] == every["model_rows"]
    # Patterns also ask `predict` about the row, and compare it with the scores on the probes.
    assert every["model_rows"] <= alone["model_rows"] + 1 + 2 * MOST_PROBES
    assert every["shapley"] == alone["shapley"] and every["lime"]["exact"] and every["patterns"]["patterns"]


def test_options_reach_the_library(cli):
    FRAME[:7].to_excel("few.xlsx")
    options = ("--background", "few.xlsx", "--target", "no", "--group", "site=Pool,zone", "--format", "json")
    expected = explain(MODEL, FRAME.iloc[0], FRAME[:7], "no", {"site": ["pool", "zone"]})
    assert cli(*JOBLIB, *options).json[0]["shapley"] == pytest.approx(expected.shapley.to_dict())


@pytest.mark.slow
def test_raw_scores_a_solver_and_several_targets(cli):
    options = ("--model-output", "raw", "--target", "yes", "--target", "no", "--method", "all", "--format", "json")
    yes, no = cli(*JOBLIB, *options).json
    assert (yes["output"], yes["solver"], no["target"]) == ("raw score (log-odds) of class yes", "linear", "no")
    assert yes["prediction"] == pytest.approx(MODEL.decision_function(FRAME)[0]) == -no["prediction"]
    assert yes["lime"]["target"] == "yes" and yes["patterns"]["output"].startswith("probability")
    assert cli(*JOBLIB, *options, "--solver", "table").json[0]["shapley"] == pytest.approx(yes["shapley"])
    assert cli(*JOBLIB, "--solver", "linear").refused("does not apply")


def test_the_csv_holds_real_values(cli):
    assert cli(*JOBLIB, "--row", "0-1", "--group", "site=pool,zone", "--out", "out.csv").status == 0
    lines = pd.read_csv("out.csv").set_index(["row", "feature"])["value"]
    assert (float(lines[1, "size"]), lines[1, "site"]) == (FRAME["size"][1], "NA, 2")


@pytest.mark.slow
@pytest.mark.parametrize("rows", ["0", "0-1"])
def test_every_output_says_when_it_is_an_estimate(cli, rows):
    outs = [f"--out=out.{suffix}" for suffix in ("csv", "json", "png", "html")]
    assert "Estimate, not exact" in cli(*JOBLIB, "--row", rows, "--budget", 60, "--method", "all", *outs).out
    assert not pd.read_csv("out.csv").query("method == 'shapley'")["exact"].any()
    assert json.loads(Path("out.json").read_text())[0]["exact"] is False
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    page = Path("out.html").read_text(encoding="utf-8")
    assert (
        "Estimate, not exact" in page and 'src="data:image/svg' in page and "http" not in page.replace("http-equiv", "")
    )


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.slow
def test_nothing_runs_without_trust(cli):
    Path("evil.py").write_text("open('ran', 'w')")
    for name in ("evil.pkl", "evil.skops", "evil.onnx"):
        Path(name).write_bytes(pickle.dumps(Touches()))
    for source in ("evil.pkl", "evil:model", "evil.py:model"):
        assert cli("explain", source, "data.csv").refused("code", "--trust")
    assert cli("explain", "evil.skops", "data.csv").refused() and cli("explain", "evil.onnx", "data.csv").refused()
    assert not Path("ran").exists()


def test_a_function_that_prints_does_not_spoil_the_json(cli):
    Path("chatty.py").write_text("def f(x):\n    print('hello')\n    return x['size'] * 2\n")
    (record,) = cli("explain", "chatty:f", "data.csv", "--trust", "--drop", "label", "--format", "json").json
    assert record["shapley"] == pytest.approx(
        {"size": 2 * (FRAME["size"][0] - FRAME["size"].mean()), "pool": 0, "zone": 0}
    )


def test_skops_needs_trust_only_for_types_it_does_not_know(cli):
    skops = pytest.importorskip("skops.io")
    skops.dump(MODEL, "model.skops")
    check(cli("explain", "model.skops", "data.csv", "--format", "json"))
    skops.dump(Touches, "odd.skops")
    assert cli("explain", "odd.skops", "data.csv").refused("Touches", "--trust")


@pytest.mark.parametrize("zipmap", [True, False])
def test_onnx_with_named_inputs(cli, zipmap):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    converted = skl2onnx.to_onnx(MODEL, FRAME[:1].astype({"size": "f4", "pool": object}), options={"zipmap": zipmap})
    Path("model.onnx").write_bytes(converted.SerializeToString())
    check(cli("explain", "model.onnx", "data.csv", "--format", "json"), tolerance=1e-5)


def test_a_model_trained_on_an_array_needs_its_columns_chosen(cli):
    matrix = FRAME[["size", "zone"]].to_numpy("f4")
    model = RandomForestClassifier(3, random_state=0).fit(matrix, LABELS)
    joblib.dump(model, "model.joblib")
    assert cli(*JOBLIB).refused("takes 2 features", "--features")
    check(cli(*JOBLIB, "--features", "size,zone", "--format", "json"), model, matrix)


@pytest.mark.parametrize("library", ["sklearn", "xgboost", "lightgbm"])
def test_categories_keep_the_codes_of_training(cli, library):
    frame = FRAME.astype({"pool": pd.CategoricalDtype(["big", "unused", "None", "NA"]), "zone": "category"})
    if library == "xgboost":
        model = pytest.importorskip(library).XGBClassifier(n_estimators=9, enable_categorical=True, n_jobs=1)
    elif library == "lightgbm":
        model = pytest.importorskip(library).LGBMClassifier(n_estimators=9, min_child_samples=3, verbose=-1, n_jobs=1)
    else:
        model = HistGradientBoostingClassifier(max_iter=9, min_samples_leaf=3)
    joblib.dump(model.fit(frame, LABELS == "yes"), "model.joblib")
    check(cli(*JOBLIB, "--row", 1, "--format", "json"), model, frame, row=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--row", "60"], "rows 0 to 59"),
        (["--row", "5-2"], "rising ranges"),
        (["--method", "shap"], "Unknown method"),
        (["--target", "maybe"], "'no', 'yes'"),
        (["--group", "size"], "NAME=COLUMN"),
        (["--out", "data.csv"], "is an input"),
        (["--out", "x.docx"], "must end in"),
        (["--out", "data.csv/x.json"], "Cannot write"),
        (["--samples", "many"], "--samples"),
        (["--encoding", "klingon"], "klingon"),
        (["--demo"], "--demo alone"),
    ],
)
def test_bad_options_get_one_sentence(cli, options, cause):
    assert cli(*JOBLIB, *options).refused(cause)


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)
    Path("model.skops").touch()
    assert cli("explain", "model.skops", "data.csv").refused('pip install ".[skops]"')


@pytest.mark.parametrize(
    "command", ["", "explain", "solve", "reproduce", "run-esv", "run-groups", "run-lime", "run-peers", "plot"]
)
def test_help_has_examples_and_loads_no_heavy_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "esvbench", *command.split(), "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout
    assert not any(name in done.stderr for name in ("numba", "pandas", "numpy"))

"""Choosing the workloads of `run-peers`, and comparing two checkouts. No test here depends on a time."""

import ast
import shutil
from pathlib import Path

import pandas as pd
import pytest

from esvbench.experiments.peers.entries import ENTRIES
from esvbench.experiments.peers.features import run as features
from esvbench.experiments.peers.features import workloads

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def listed(cli, *options):
    outcome = cli("run-peers", "--list", *options)
    assert outcome.status == 0 and not Path("results").exists()
    return [line.split()[0] for line in outcome.out.splitlines()]


def test_every_workload_has_a_name_of_its_own(cli):
    names = listed(cli)
    assert len(names) == len(set(names)) and {"lime", "vs-woodelf-values", "accuracy-voting-30"} <= set(names)
    assert len({entry.name for entry in ENTRIES}) == len(ENTRIES)


def test_patterns_and_parts_select_workloads_once_each(cli):
    patterns = ("--workload", "lime", "--workload", "csv-*", "--workload", "csv-text")
    assert listed(cli, *patterns) == ["lime", "csv-numbers", "csv-text"]
    assert listed(cli, "--only", "features") == listed(cli, "--against", ROOT) == list(workloads.WORKLOADS)


def test_only_the_named_workloads_run(cli):
    assert cli("run-peers", "--quick", "--workload", "vs-copy-groups-24").status == 0
    assert pd.read_csv("results/peers.csv")["work"].tolist() == ["group_values, n = 20"]
    assert [path.name for path in Path("results").glob("*.csv")] == ["peers.csv"]


def test_the_other_side_imports_its_own_checkout_and_its_failures_end_nothing(cli):
    Path("other/esvbench/experiments").mkdir(parents=True)
    Path("other/esvbench/experiments/adult.py").write_text("demo_model = load_adult = None")
    Path("other/esvbench/__init__.py").write_text(
        "import os\ndef group_values(table): os._exit(1)\ndef shapley_values(table): print(table.sum())\n"
    )
    options = ("--quick", "--workload", "table-[gs]*", "--workload", "game-exact", "--against", "other")
    assert cli("run-peers", *options).status == 0
    cells = pd.read_csv("results/features.csv").set_index("workload")
    assert (cells["status"] == "ok").all() and cells["speedup"].dropna().index.tolist() == ["table-shapley"]
    assert "died" in cells["note"]["table-groups"] and "no attribute 'solve'" in cells["note"]["game-exact"]
    assert cli("plot").status == 0 and "Not compared" in Path("results/features_table.md").read_text("utf-8")
    assert cli("run-peers", "--quick", "--only", "features", "--resume").refused("against was")


def test_a_speed_up_is_the_other_checkouts_time_over_ours_in_the_same_turn(cli, monkeypatch):
    seconds = iter([1, 2, 10, 20, 1, 3, 5, 5, 2, 4])  # Ours and theirs, in turn.
    monkeypatch.setattr(features, "_SECONDS_PER_WORKLOAD", 0)
    monkeypatch.setattr(features.Checkout, "_ask", lambda _, request: "time" in request and {"seconds": next(seconds)})
    assert cli("run-peers", "--workload", "load", "--against", ROOT).status == 0
    cell = pd.read_csv("results/features.csv").iloc[0]
    assert cell[["seconds", "other_seconds", "speedup", "repeats"]].tolist() == [2, 4, 2, 5]


def test_a_failure_of_this_checkout_is_marked_and_fails_the_run_at_its_end(cli, monkeypatch):
    def ask(_, request):
        if request.endswith("save"):
            raise features.WorkloadFailed("failed", "no such function")
        return {"seconds": 1.0}

    monkeypatch.setattr(features.Checkout, "_ask", ask)
    assert cli("run-peers", "--quick", "--workload", "save", "--workload", "load").refused("1 of the cells failed")
    assert pd.read_csv("results/features.csv")["status"].tolist() == ["failed", "ok"]


def test_the_features_import_only_what_the_manual_documents():
    nodes = ast.walk(ast.parse(Path(workloads.__file__).read_text("utf-8")))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {module for module in modules if module.startswith("esvbench")} == {"esvbench.experiments.adult"}


def test_a_saved_run_of_the_features_opens_and_plots(cli):
    shutil.copytree(ROOT / "tests/formats/v2/features", "results")
    assert cli("plot").status == 0
    assert pd.read_csv("results/features_table.csv")["speed-up"].notna().tolist() == [True, False]


@pytest.mark.stress
def test_every_feature_runs(cli):
    outcome = cli("run-peers", "--only", "features", "--quick")
    assert outcome.status == 0, outcome.err
    assert pd.read_csv("results/features.csv")["workload"].tolist() == list(workloads.WORKLOADS)

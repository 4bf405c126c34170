import errno
import os
import shutil
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from esvbench.errors import EsvbenchError
from esvbench.experiments import timer
from esvbench.experiments.lime import projection, turns
from esvbench.experiments.lime.run import lime_cells
from esvbench.experiments.peers.accuracy.summary import against_the_best, overall
from esvbench.experiments.records import load_run
from esvbench.experiments.settings import SECTIONS, LimeSettings, read_config
from esvbench.experiments.shapley import cell as esv_cell
from esvbench.experiments.shapley import run as esv
from esvbench.files.writing import holding
from esvbench.solvers.groups.base import AdditiveGroups, Measured
from esvbench.system.processes import private_worker
from esvbench.system.threads import available_cores
from esvbench.system.workers import Pool

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
TINY = ("run-esv", "--algorithms", "sweep", "--n-max", 2, "--threads", 1)


@pytest.fixture
def saved(cli):
    """A copy of a run in format version 1, which each release must read as it is."""
    shutil.copytree(ROOT / "tests/formats/v1/run", "results")
    return Path("results")


def test_reproduce_measures_checks_and_reports(cli):
    Path("tiny.toml").write_text(
        "[esv]\nn-max = 3\nthreads = 2\n[groups]\nmost-features = 4\n"
        "[lime]\nmodels = 'perceptron'\nworkers = [1, 2]\nsamples = 200\ninstances = 9\n"
    )
    outcome = cli("reproduce", "--config", "tiny.toml", "--instances", 2)
    assert outcome.status == 0 and "not judged" in outcome.out and "left)" in outcome.err
    cells = pd.read_csv("results/esv.csv")
    assert cells["algorithm"].unique().tolist() == ["sweep", "zeta", "naive-table", "naive"] and len(cells) == 12
    assert (cells["status"] == "ok").all() and (cells["repeats"] > 1).all() and (cells["max_difference"] < 1e-13).all()
    assert cells["network_share"].between(0, 1).all() and (cells["peak_bytes"] > 0).all()
    by_data = dict(iter(pd.read_csv("results/lime.csv").set_index(["method", "mode", "workers"]).groupby("data")))
    assert by_data["digits"].index.tolist() == [("mp", "paper", count) for count in (1, 2)[: available_cores()]]
    cells = by_data["adult"]
    assert len(cells) == 8 and (cells["status"] == "ok").all()
    assert cells["model_rows"]["linear", "fast", 2] < cells["model_rows"]["linear", "paper", 2] == 200
    assert (cells["accuracy"] > 0.84).all() and (cells["instances"] == 2).all() and (cells["other_cores"] >= 0).all()
    cells = pd.read_csv("results/groups.csv")
    assert cells["groups"].tolist() == [4, 10, 14] * 2 and (cells["max_difference"] < 1e-12).all()
    page = Path("results/report.html").read_text("utf-8")
    assert page.index('<tr class="odd">') < page.index("<dt>zeta</dt>") < page.index("<img") and " µs<" in page


@pytest.mark.parametrize("cores", [1, 2, 8])
def test_reproduce_leaves_out_only_cells_that_no_claim_needs(cores):
    settings = LimeSettings(data="adult,digits", models="perceptron,forest", all_cells=False)
    cells = pd.DataFrame(series._asdict() | {"workers": count} for series, count in lime_cells(settings, cores))
    most_workers = cells.groupby(["data", "model"])["workers"].max()
    assert most_workers.pop(("adult", "perceptron")) == 8 and most_workers.tolist() == [cores] * 3
    assert cells.query("data == 'digits'")[["method", "mode"]].drop_duplicates().to_numpy().tolist() == [
        ["mp", "paper"]
    ]


def test_the_forest_explains_as_many_rows_as_its_calls_allow(cli):
    options = ("--data", "cancer", "--models", "forest", "--methods", "linear", "--workers", 1, "--samples", 4)
    assert cli("run-lime", *options, "--instances", 3, "--forest-calls", 9).status == 0
    cells = pd.read_csv("results/lime.csv").set_index("mode")
    assert cells["instances"].to_dict() == {"fast": 3, "paper": 2} and (cells["accuracy"] > 0.9).all()
    assert "needs 1 and 2 workers" in cli("plot").out
    assert "Forest on cancer, 30 features" in Path("results/lime_table.md").read_text("utf-8")


def test_wrong_values_of_small_groups_fail_the_run(cli, monkeypatch):
    monkeypatch.setattr(AdditiveGroups, "values", lambda self, groups: Measured.exactly(groups.sum(axis=1) * 1.0))
    assert cli("run-groups", "--most-features", 4).refused("disagree")


def test_a_cell_is_stopped_or_skipped_and_still_gets_a_row(cli):
    assert cli("run-esv", "--algorithms", "naive", "--n-min", 21, "--n-max", 40, "--timeout", 0.05).status == 0
    cells = pd.read_csv("results/esv.csv")
    assert cells["status"].tolist() == ["timeout"] + ["skipped"] * 19 and cells["seconds"].isna().all()
    assert "GiB" in cells["note"].iloc[-1]


def test_a_worker_that_grows_is_not_replaced_in_mid_cell():
    grow = partial(exec, "import sys, time; sys.held = b'1' * 400_000_000; time.sleep(1.1)")
    with private_worker() as worker:
        before = worker.submit(os.getpid).result()
        worker.submit(grow).result()
        assert worker.submit(os.getpid).result() == before


def test_resume_keeps_cells_and_a_new_run_sets_them_aside(cli):
    cli(*TINY)
    table = Path("results/esv.csv")
    first = "".join(table.read_text().splitlines(keepends=True)[:2])
    table.write_text(first)
    assert cli("run-esv", "--resume").status == 0
    resumed = table.read_text()
    assert resumed.startswith(first) and len(resumed.splitlines()) == 3

    assert cli(*TINY, "--resume", "--hidden", 7).refused("hidden was 100 and is now 7")
    about = Path("results/esv.json")
    about.write_text(about.read_text().replace('"processor": "', '"processor": "other '))
    assert cli(*TINY, "--resume").refused("other hardware")

    assert cli(*TINY).status == 0
    assert [path.read_text() for path in Path("results/earlier").glob("*/esv.csv")] == [resumed]


def test_resume_repeats_a_cell_from_a_busy_machine(cli):
    cli(*TINY)
    table = Path("results/esv.csv")
    pd.read_csv(table).assign(busy=[False, True], seconds=99.0).to_csv(table, index=False)
    assert cli("plot").status == 0 and "99 s †" in Path("results/esv_table.md").read_text("utf-8")
    assert cli("run-esv", "--resume").status == 0
    assert (pd.read_csv(table)["seconds"] == 99).tolist() == [True, False]


def test_a_wrong_algorithm_fails_the_run(cli, monkeypatch):
    real = esv_cell.naive_on_network
    monkeypatch.setattr(esv_cell, "naive_on_network", lambda network: real(network) * 1.001)
    monkeypatch.setattr(esv._Child, "call", lambda self, function, cell, timeout=None: function(cell))
    assert cli("run-esv", "--algorithms", "naive", "--n-max", 3).refused("naive disagrees")
    assert pd.read_csv("results/esv.csv")[["status", "seconds"]].fillna(0).to_numpy().tolist() == [["mismatch", 0]]


def test_differing_explanations_fail_the_run(cli, monkeypatch):
    monkeypatch.setattr(turns, "in_paper_mode", lambda *_: ([[0]], 1))
    command = ("run-lime", "--workers", 1, "--instances", 1, "--methods", "mp", "--modes", "paper")
    assert cli(*command, "--models", "perceptron").refused("explanations differ")


def test_pools_that_take_turns_meet_the_same_drift(monkeypatch):
    """Each call takes longer than the one before, and the second pool takes half as long as the first."""
    now, calls = [0.0], []

    def predict(pool, _, coalitions):
        calls.append(len(coalitions))
        now[0] += (100 + len(calls)) * len(coalitions) / pool.size
        return np.column_stack([coalitions.sum(axis=1)] * 2) * 1.0

    monkeypatch.setattr(turns, "predict_one_by_one", predict)
    monkeypatch.setattr(timer, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    pools = [projection.ProjectingPool(size, None) for size in (1, 2)]
    serial, shared = turns.explain_in_turns(pools, 12, LimeSettings(), "linear", "paper", np.arange(1), call_seconds=1)
    assert sum(calls) == 8000 and serial.result.model_rows == 4000 and serial.seconds + shared.seconds == now[0]
    assert serial.seconds / shared.seconds == pytest.approx(2, rel=0.01)


def test_pools_that_take_turns_must_give_the_same_answers(monkeypatch):
    monkeypatch.setattr(turns, "predict_one_by_one", lambda pool, _, masks: np.full((len(masks), 2), pool.size / 4))
    pools = [projection.ProjectingPool(size, None) for size in (1, 2)]
    with pytest.raises(EsvbenchError, match="answers differ between 1 and 2 workers"):
        turns.explain_in_turns(pools, 12, LimeSettings(), "linear", "paper", np.arange(1), call_seconds=1)


def test_a_full_disk_ends_the_run_and_keeps_its_cells(cli, monkeypatch):
    def sync(_):
        if Path("results/esv.csv").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", sync)
    assert cli(*TINY).refused("No space left")
    assert pd.read_csv("results/esv.csv")["n"].tolist() == [1]


def test_two_runs_cannot_share_a_folder(cli):
    with holding(Path("results")):
        assert cli(*TINY).refused("Another run")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run-esv", "--n-max", "0"], "n-max"),
        (["run-esv", "--n-max", "999"], "n-max"),
        (["run-esv", "--timeout", "nan"], "timeout"),
        (["run-esv", "--algorithms", "fast"], "algorithms must be among"),
        (["run-esv", "--out", "file/results"], "Cannot write"),
        (["run-lime", "--workers", "two"], "workers"),
        (["run-lime", "--instances", "99999"], "instances"),
        (["run-lime", "--data", "iris"], "data must be among"),
        (["run-groups", "--most-features", "2"], "most-features"),
        (["reproduce", "--config", "file"], "TOML"),
        (["run-peers", "--workload", "lime", "--workload", "tres-*"], "No workload matches 'tres-*'"),
        (["run-peers", "--workload", "lime", "--only", "speed"], "No workload matches 'lime'"),
        (["run-peers", "--against", "file"], "not a checkout"),
        (["run-peers", "--against", ROOT, "--only", "speed"], "only the part features"),
        (["plot"], "holds no results"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(cli, arguments, cause):
    Path("file").write_text("not a preset")
    assert cli(*arguments).refused(cause) and not Path("results").exists()


@pytest.mark.parametrize("text", ["n_max = 3", "[esv]\nnmax = 3", "[esv]\nn_max = 3.5", "[esv]\ntimeout = true"])
def test_a_bad_preset_is_named(cli, text):
    Path("bad.toml").write_text(text)
    assert cli("run-esv", "--config", "bad.toml").refused()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_preset_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes("[ESV]\r\nN-Max = 3\r\n".encode(encoding))
    assert read_config(tmp_path / "a.toml") == {"esv": {"n_max": 3}, "groups": {}, "lime": {}}


@pytest.mark.parametrize("name", ["quick", "paper", "large-n"])
def test_the_shipped_presets_are_valid(name):
    config = read_config(ROOT / "configs" / f"{name}.toml")
    assert config["esv"] and all(SECTIONS[section](**table) for section, table in config.items())


@pytest.mark.parametrize(("given", "meant"), [(8, [1, 2, 4, 8]), ("6", [1, 2, 4, 6]), ("2,8", [2, 8]), ([8], [8])])
def test_a_worker_count_means_its_powers_of_two(given, meant):
    assert LimeSettings(workers=given).workers == meant


def test_version_1_runs_open_and_plot(cli, saved):
    assert cli("plot").status == 0
    assert (saved / "report.html").read_text("utf-8").count("data:image/svg") == 4
    assert "| naive, published |" in (saved / "esv_table.md").read_text("utf-8")
    assert pd.read_csv(saved / "lime_table.csv")["4 workers"][0].endswith("*")


def test_a_version_1_run_keeps_every_cell_and_gains_what_version_2_added(saved):
    for name in ("esv", "lime", "peers", "accuracy"):
        written = pd.read_csv(saved / f"{name}.csv").drop(columns="note")
        pd.testing.assert_frame_equal(load_run(saved, name).frame[written.columns], written, check_dtype=False)
    first = load_run(saved, "lime").cells[0]
    assert (first["data"], first["model"], first["busy"]) == ("adult", "perceptron", False) and first["accuracy"] > 0.8


def test_version_2_runs_open_and_plot(cli):
    shutil.copytree(ROOT / "tests/formats/v2/run", "results")
    assert cli("plot").status == 0
    assert Path("results/report.html").read_text("utf-8").count("data:image/svg") == 5


def test_plot_needs_only_one_experiment_and_names_a_file_that_was_rewritten(cli, saved):
    for path in saved.iterdir():
        if path.stem != "lime":
            path.unlink()
    assert "MP-LIME" in cli("plot").out
    pd.read_csv(saved / "lime.csv").to_csv(saved / "lime.csv", sep=";", decimal=",")
    assert cli("plot").refused("lime.csv", "a run's cells")


def test_a_newer_run_is_refused(cli, saved):
    about = saved / "esv.json"
    about.write_text(about.read_text().replace('"format_version": 1', '"format_version": 9'))
    assert cli("plot").refused("upgrade esvbench")


def test_run_peers_checks_answers_and_marks_a_missing_library(cli, monkeypatch):
    pytest.importorskip("shap")
    monkeypatch.setitem(sys.modules, "shapley_numba", None)
    outcome = cli("run-peers", "--quick")
    assert outcome.status == 0, outcome.err
    cells = pd.read_csv("results/peers.csv").set_index("peer")
    assert cells["status"]["shapley-numba"] == "not installed" and cells["max_difference"]["shapiq SGV"] < 1e-12
    assert set(cells["status"]) <= {"ok", "not installed"}
    errors = pd.read_csv("results/accuracy.csv").set_index(["quantity", "library"])["squared_error"]["Shapley values"]
    assert errors["esvbench"] < errors["shap permutation"]


def test_a_projection_adds_the_busiest_workers_time_to_the_parents(monkeypatch):
    seconds = [3, 1, 1, 2, 1]  # The second worker takes 1, 1 and 2, while the first takes 3 and then 1.
    monkeypatch.setattr(Pool, "map", lambda *_: (projection._Clocked("done", cpu) for cpu in seconds))
    monkeypatch.setattr(projection.time, "process_time", lambda: 10.0)
    with projection.ProjectingPool(2, None) as pool:
        assert list(pool.map(print, seconds)) == ["done"] * 5 and pool.projected_clock() == 14


def test_a_gain_is_over_the_best_other_library_and_is_capped():
    errors = {"a": {"esvbench": 1.0, "x": 8.0, "y": 4.0}, "b": {"esvbench": 0.0, "x": 1.0}}
    cells = [(game, name, error) for game, by_library in errors.items() for name, error in by_library.items()]
    frame = pd.DataFrame(cells, columns=["game", "library", "squared_error"])
    lines = against_the_best(frame.assign(status="ok", held_out=False, quantity="q", budget=1, coverage=0.9))
    assert lines["gain"].tolist() == [4, 100] and overall(lines)["mean gain"].item() == pytest.approx(20)

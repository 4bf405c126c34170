import multiprocessing
import os
import socket
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingClassifier

from esvbench import EsvbenchError, explain, explain_many, linear_lime, linear_lime_many, minimal_patterns, solve

pytestmark = pytest.mark.slow

DATA = np.random.default_rng(0).normal(size=(12, 14))


def counting_model(folder, kill_once=False):
    """Leaves a file each time that it is loaded. Defined here, so it travels by value."""

    class Model:
        def __setstate__(self, state):
            (Path(folder) / f"loaded-{os.getpid()}-{time.monotonic_ns()}").touch()

        def __getstate__(self):
            return "state"

        def __call__(self, batch):
            if kill_once and len(batch) > 1000:
                try:
                    (Path(folder) / "killed").touch(exist_ok=False)
                except FileExistsError:
                    pass
                else:
                    os._exit(1)
            return np.sin(batch).sum(axis=1) ** 2

    return Model()


def loads_per_process(folder):
    return pd.Series([path.name.split("-")[1] for path in folder.glob("loaded-*")]).value_counts().tolist()


@pytest.mark.parametrize("budget", [None, 9000])
def test_results_are_identical_twice_alone_in_a_batch_and_on_workers(budget):
    model = lambda x: np.tanh(x[:, :7].sum(axis=1)) * x[:, 7:].max(axis=1)  # noqa: E731
    rows, background = DATA[:5], DATA[9:]
    alone = explain(model, rows[3], background, budget=budget)
    for other in (
        explain(model, rows[3], background, budget=budget),
        explain(model, rows[3], background, budget=budget, workers=2),
        explain_many(model, rows, background, budget=budget)[3],
        explain_many(model, rows, background, budget=budget, workers=2)[3],
    ):
        assert_array_equal([other.shapley, other.std_error], [alone.shapley, alone.std_error])
        assert other.model_rows == alone.model_rows
    weights = linear_lime(model, rows[3], background, budget=budget).weights
    assert_array_equal(linear_lime_many(model, rows, background, budget=budget, workers=2)[3].weights, weights)


def test_patterns_do_not_depend_on_workers(adult):
    model, frame = adult
    one, two = (minimal_patterns(model, frame.iloc[9], frame[:5], workers=count).patterns for count in (1, 2))
    assert one == two


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_any_executor_works_and_loads_the_model_once_per_worker(kind, tmp_path):
    model = counting_model(tmp_path)
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(2) if kind == "threads" else ProcessPoolExecutor(2, spawn) as executor:
        result = explain(model, DATA[0], DATA[1:], workers=executor)
    assert_array_equal(result.shapley, explain(model, DATA[0], DATA[1:]).shapley)
    assert set(loads_per_process(tmp_path)) == ({1} if kind == "processes" else set())


def test_a_failure_in_a_worker_names_its_cause():
    with pytest.raises(EsvbenchError, match="ZeroDivisionError"):
        explain(lambda x: x[:, 0] if len(x) < 100 else 1 / 0, DATA[0], DATA[1], workers=2)


def test_a_dead_worker_is_an_error_and_the_next_call_works(tmp_path):
    model = counting_model(tmp_path, kill_once=True)
    with pytest.raises(EsvbenchError, match="worker process died"):
        explain(model, DATA[0], DATA[1:], workers=2)
    assert explain(model, DATA[0], DATA[1:], workers=2).exact


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_local_answer_even_when_a_worker_is_killed(cluster, tmp_path):
    result = explain(counting_model(tmp_path, kill_once=True), DATA[0], DATA[1:], workers=cluster)
    assert (tmp_path / "killed").exists() and set(loads_per_process(tmp_path)) == {1}
    assert_array_equal(result.shapley, explain(counting_model(tmp_path), DATA[0], DATA[1:]).shapley)


@pytest.mark.parametrize("output", ["default", "raw"])
def test_a_cluster_solves_the_rows_of_a_tree_model(cluster, output):
    cluster.wait_for_workers(2, timeout=30)
    model = GradientBoostingClassifier(n_estimators=5, random_state=0).fit(DATA, DATA[:, 0] > DATA[:, 1])
    with pytest.importorskip("distributed").get_task_stream(cluster) as stream:
        spread = explain_many(model, DATA, DATA, model_output=output, workers=cluster)
    local = explain_many(model, DATA, DATA, model_output=output)
    assert len({task["worker"] for task in stream.data}) == 2 and spread[0].model_rows == 0
    assert_allclose(spread.shapley, local.shapley, atol=1e-14)
    assert_allclose(spread.interactions, local.interactions, atol=1e-14)


def test_a_cluster_gets_a_module_as_it_is_now_and_needs_no_file(cluster, cli):
    Path("cluster_game.py").write_text("WEIGHTS = [1, 2]\ndef game(coalitions):\n    return coalitions @ WEIGHTS\n")
    import cluster_game

    assert solve(cluster_game.game, players=2, workers=cluster).shapley.tolist() == [1, 2]
    cluster_game.WEIGHTS = [3, 4]
    assert solve(cluster_game.game, players=2, workers=cluster).shapley.tolist() == [3, 4]


def test_the_commands_use_a_scheduler(cluster, cli):
    cluster.wait_for_workers(2, timeout=30)
    Path("cluster_model.py").write_text("def f(x):\n    return x.a * x.b\n")
    Path("data.csv").write_text("a,b\n1,2\n3,4\n5,7\n2,2\n")
    command = ("explain", "cluster_model:f", "data.csv", "--trust", "--row", "all", "--format", "json")
    assert cli(*command, "--scheduler", cluster.scheduler.address).json == cli(*command).json
    small = ("--workers", "2,3", "--instances", 2, "--samples", 60, "--methods", "linear", "--modes", "paper")
    assert cli("run-lime", *small, "--scheduler", cluster.scheduler.address).status == 0
    cells = pd.read_csv("results/lime.csv")
    assert cells["status"].tolist() == ["ok", "ok"] and cells["oversubscribed"].tolist() == [False, True]


def test_an_unreachable_scheduler_is_named(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("esvbench.system.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert cli("explain", "--demo", "--scheduler", address).refused("No Dask scheduler answers", address)

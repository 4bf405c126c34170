"""The GPU's solvers, beside the CPU's and the definition. They run on a simulation everywhere, and on a GPU if any."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import literal
import numpy as np
import pandas as pd
import pytest
import simulated_gpu
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import esvbench
from esvbench import EsvbenchError, extended_shapley_values, group_values, interaction_values, shapley_values
from esvbench.games.network import Network
from esvbench.games.tables import masks_to_coalitions
from esvbench.system.gpu import working_cupy

SOLVERS = [group_values, extended_shapley_values, shapley_values, interaction_values]


def random_table(n):
    return np.random.default_rng(n).normal(size=2**n)


def assert_agree(ours, expected):
    assert_allclose(ours, expected, rtol=0, atol=1e-12)


@pytest.fixture
def with_modules(monkeypatch):
    """Stands other modules in for CuPy's. Our kernels are bound to those that they were imported with."""

    def kernel_modules():
        return [name for name in sys.modules if name.startswith("esvbench") and "cuda" in name]

    def stand_in(modules):
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)

    for name in kernel_modules():
        monkeypatch.delitem(sys.modules, name)
    working_cupy.cache_clear()
    yield stand_in
    working_cupy.cache_clear()
    for name in kernel_modules():
        del sys.modules[name]


@pytest.fixture
def gpu():
    try:
        return working_cupy()
    except EsvbenchError:
        pytest.skip("needs an NVIDIA GPU and CuPy")


@pytest.fixture(params=["simulated", "real"])
def cupy(request):
    if request.param == "real":
        return request.getfixturevalue("gpu")
    request.getfixturevalue("with_modules")(simulated_gpu.MODULES)
    return simulated_gpu.cupy


def test_a_small_table_equals_the_definition(cupy):
    table = random_table(5)
    expected = [float(literal.extended_value(table, group)) for group in range(32)]
    values = extended_shapley_values(table, device="cuda")
    assert type(values) is np.ndarray
    assert_agree(values, expected)
    assert_array_equal(table, random_table(5))


@pytest.mark.parametrize(("n", "overwrite"), [(14, True), (15, False)])
def test_a_table_on_the_gpu_stays_there(cupy, n, overwrite):
    table = cupy.asarray(random_table(n))
    values = group_values(table, overwrite=overwrite)
    assert_agree(values.get(), group_values(random_table(n)))
    assert values is table if overwrite else np.array_equal(table.get(), random_table(n))


def test_overwrite_reuses_a_table_on_the_host(cupy):
    table = random_table(3)
    assert group_values(table, device="cuda", overwrite=True) is table
    assert_agree(table, group_values(random_table(3)))


@pytest.mark.parametrize("solver", [shapley_values, interaction_values])
def test_singles_and_pairs_come_back_on_the_gpu(cupy, solver):
    table = np.round(random_table(3) * 10).astype(np.int32)
    assert_agree(solver(cupy.asarray(table)).get(), solver(table))


def test_a_game_is_explained_as_on_the_cpu_and_saved(cupy, tmp_path):
    table = np.repeat(random_table(2), 2)  # The first player is null.
    given = cupy.asarray(table)
    ours, expected = esvbench.solve(given, "abc"), esvbench.solve(table, "abc")
    given[:] = 0
    assert ours.shapley["a"] == 0 and (ours.base_value, ours.prediction) == (table[0], table[-1])
    assert ours.group_value(["b", "c"]) == pytest.approx(expected.group_value(["b", "c"]))
    for direction in ("up", "down"):
        pd.testing.assert_frame_equal(ours.top_groups(direction=direction), expected.top_groups(direction=direction))
    ours.save(tmp_path / "game.json")
    assert_agree(esvbench.load(tmp_path / "game.json").interactions, expected.interactions)


def test_the_command_solves_on_the_gpu(cupy, cli):
    Path("game.csv").write_text("coalition,value\n,0\nAnn,1\nBob,2\nAnn+Bob,5\n")
    (answer,) = cli("solve", "game.csv", "--device", "cuda", "--out", "groups.npy", "--format", "json").json
    assert answer["shapley"] == pytest.approx({"Ann": 2, "Bob": 3})
    assert_agree(np.load("groups.npy"), [0, 2, 3, 5])
    assert "esvbench.solvers.tables.cuda.sweep" in sys.modules


@pytest.mark.parametrize(("n", "hidden"), [(0, 1), (12, 7)])
def test_the_network_equals_its_forward_pass(cupy, n, hidden):
    network = Network.seeded(n, hidden)
    assert_agree(network.tabulate(device="cuda").get(), network(masks_to_coalitions(np.arange(2**n), n)))


@pytest.mark.parametrize(("bad", "overwrite"), [(np.nan, False), (np.inf, True), (-1e301, True)])
def test_a_bad_value_is_named_and_the_table_kept(cupy, bad, overwrite):
    table = random_table(10)
    table[[700, 900]] = bad
    given = cupy.asarray(table)
    with pytest.raises(EsvbenchError, match="index 700"):
        group_values(given, overwrite=overwrite)
    assert_array_equal(given.get(), table)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ([1, 2, 3], {}, "power of two"),
        ([1j, 2], {}, "real numbers"),
        ([1, 2], {"device": "cpu"}, "is on the GPU"),
        ([1, 2], {"algorithm": "zeta"}, "Only 'sweep'"),
    ],
)
def test_what_the_gpu_cannot_do_is_named(cupy, table, options, cause):
    with pytest.raises(EsvbenchError, match=cause):
        group_values(cupy.asarray(table), **options)


def test_too_little_gpu_memory_is_one_sentence(cupy):
    with pytest.raises(EsvbenchError, match=r"needs 512 GiB of GPU memory, and [\d.]+ GiB is free\.$"):
        Network.seeded(36).tabulate(device="cuda")


def no_driver(_):
    raise RuntimeError("cudaErrorInsufficientDriver")


@pytest.mark.parametrize(("module", "cause"), [(None, ".[cuda]"), (SimpleNamespace(arange=no_driver), "Driver")])
@pytest.mark.parametrize("command", [("solve", "game.npy"), ("run-esv",)])
def test_without_a_gpu_the_user_gets_one_sentence(cli, with_modules, module, cause, command):
    with_modules({"cupy": module})
    np.save("game.npy", [0.0, 1.0])
    assert cli(*command, "--device", "cuda").refused("NVIDIA GPU", cause) and not Path("results").exists()


def test_nothing_imports_cupy_unless_asked(tmp_path):
    (tmp_path / "cupy.py").write_text("raise SystemExit('CuPy was imported')")
    script = (
        "import esvbench, esvbench.cli.running, esvbench.experiments.peers.speed, esvbench.experiments.shapley.run\n"
        "print(esvbench.solve([0, 1, 2, 5]).top_groups(), esvbench.extended_shapley_values([0, 1]))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("n", [0, 1, 12, 13, 16, 21, 24])
@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_agrees_with_the_cpu(gpu, solver, n):
    assert_agree(solver(random_table(n), device="cuda"), solver(random_table(n)))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 9).flatmap(lambda n: arrays(float, 2**n, elements=st.floats(-100, 100))), st.integers(0, 8))
def test_any_table_agrees_with_the_cpu_wherever_its_players_are(gpu, table, null_players):
    table = np.repeat(table, 2**null_players)
    assert_agree(group_values(table, device="cuda"), group_values(table))


def test_results_are_the_same_to_the_bit_in_place_strided_and_shifted(gpu):
    table = gpu.asarray(np.round(random_table(22) * 100))
    expected = group_values(table).get()
    for same in (table.copy(), table.repeat(2)[::2], table.astype(np.float32), table + 2**50):
        assert_array_equal(group_values(same, overwrite=True).get(), expected)


def test_a_large_game_has_the_same_top_groups(gpu):
    ours, expected = esvbench.solve(random_table(20), device="cuda"), esvbench.solve(random_table(20))
    pd.testing.assert_frame_equal(ours.top_groups(), expected.top_groups())


def test_places_past_32_bits_are_reached(gpu):
    network = Network.seeded(33)
    try:
        table = network.tabulate(device="cuda")
    except EsvbenchError as error:
        pytest.skip(str(error))
    masks = np.random.default_rng(0).integers(2**33, size=1000)
    assert_agree(table[masks].get(), network(masks_to_coalitions(masks, 33)))
    kept, table[-5] = float(table[-5]), np.nan
    with pytest.raises(EsvbenchError, match=f"index {2**33 - 5}"):
        group_values(table, overwrite=True)
    table[-5] = kept
    total = float(table[-1] - table[0])
    values = extended_shapley_values(table, overwrite=True)
    assert_agree([float(values[1 << np.arange(33)].sum()), float(values[-1])], total)


def test_run_esv_times_the_gpu_and_checks_it_against_the_cpu(gpu, cli):
    assert cli("run-esv", "--algorithms", "sweep", "--n-min", 16, "--n-max", 16, "--device", "cuda").status == 0
    (cell,) = pd.read_csv("results/esv.csv").to_dict("records")
    assert (cell["device"], cell["status"]) == ("cuda", "ok") and 0 < cell["max_difference"] < 1e-12
    assert 8 << 16 <= cell["peak_bytes"] < 16 << 16
    assert cli("plot").status == 0 and "NVIDIA" in Path("results/esv_table.md").read_text()

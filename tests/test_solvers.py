from concurrent.futures import ThreadPoolExecutor
from itertools import product

import literal
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from esvbench import EsvbenchError, extended_shapley_values, group_values, interaction_values, shapley_values
from esvbench.games.network import Network
from esvbench.games.tables import masks_to_coalitions
from esvbench.solvers.tables import sweep
from esvbench.solvers.tables.naive import naive_on_network
from esvbench.system import memory

ALGORITHMS = ["sweep", "zeta", "naive"]
SOLVERS = [group_values, extended_shapley_values, shapley_values, interaction_values]
tables = st.integers(0, 8).flatmap(lambda n: arrays(float, 2**n, elements=st.floats(-100, 100)))


class TensorOnAnotherDevice:
    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("copy it to the host first")


def random_table(n):
    return np.random.default_rng(n).normal(size=2**n)


@pytest.mark.parametrize("n", range(8))
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_equals_the_definition_in_exact_fractions(algorithm, n):
    table = random_table(n)
    extended = [float(literal.extended_value(table, group)) for group in range(2**n)]
    assert_allclose(extended_shapley_values(table, algorithm=algorithm), extended, atol=1e-14)
    groups = [literal.group_value(table, group) for group in range(2**n)]
    assert_allclose(group_values(table, algorithm=algorithm), groups, atol=1e-14)
    assert_allclose(shapley_values(table), [groups[1 << i] for i in range(n)], atol=1e-14)


@pytest.mark.parametrize("n", [0, 1, 2, 3, 7])
def test_interactions_equal_the_definition(n):
    table = random_table(n)
    expected = [[literal.interaction(table, i, j) if i != j else 0 for j in range(n)] for i in range(n)]
    assert_allclose(interaction_values(table), np.reshape(expected, (n, n)), atol=1e-14)


@pytest.mark.slow
def test_blocked_sweep_equals_zeta(monkeypatch):
    monkeypatch.setattr(sweep, "_LARGEST_UNCUT", 0)
    table = random_table(19)
    assert_allclose(group_values(table, threads=2), group_values(table, algorithm="zeta"), atol=1e-12)


@given(st.integers(0, 8), st.integers(1, 40))
def test_a_block_waits_for_all_its_supersets(players, threads):
    stages = sweep._stages(1 << players, 1, threads)
    stage_of = {block: number for number, stage in enumerate(stages) for block in stage}
    assert sorted(stage_of) == list(range(1 << players)) and sum(map(len, stages)) == 1 << players
    for block, bit in product(stage_of, 1 << np.arange(players)):
        assert block & bit or stage_of[block | bit] < stage_of[block]


@pytest.mark.slow
def test_results_are_identical_for_any_thread_count_and_in_place():
    table = random_table(22)
    groups, singles = group_values(table, threads=1), shapley_values(table, threads=1)
    assert_allclose(singles, groups[1 << np.arange(22)], atol=1e-13)
    for threads in (2, 3, 16):
        assert_array_equal(group_values(table, threads=threads), groups)
        assert_array_equal(group_values(table.copy(), threads=threads, overwrite=True), groups)
        assert_array_equal(shapley_values(table, threads=threads), singles)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (lambda s: sum([4, 4, 4, 2, 2, 1][i] for i in s) >= 12, [7 / 30] * 3 + [3 / 20] * 2 + [0]),
        (lambda s: max(([8, 11, 13, 18][i] for i in s), default=0), [2, 3, 4, 9]),
        (lambda s: 0 in s and len(s) > 1, [9 / 10] + [1 / 90] * 9),
        (lambda s: {0, 1, 2} <= s, [1 / 3] * 3 + [0]),
    ],
    ids=["EEC council", "airport", "gloves", "third order"],
)
def test_known_games(value, expected):
    table = literal.table_of(value, len(expected))
    assert_allclose(shapley_values(table), expected, atol=1e-14)
    for algorithm in ALGORITHMS:
        values = extended_shapley_values(table, algorithm=algorithm)
        assert_allclose(values[1 << np.arange(len(expected))], expected, atol=1e-14)


def test_a_group_is_not_the_sum_of_its_members():
    table = literal.table_of(lambda s: 6 * ({1, 2, 3} <= s), 4)
    assert group_values(table)[0b0111] == pytest.approx(3)
    assert extended_shapley_values(table)[0b0111] == pytest.approx(1.5)
    assert shapley_values(table)[:3].sum() == pytest.approx(4)


def test_no_player_and_one_player():
    assert extended_shapley_values([5]).tolist() == [0]
    assert extended_shapley_values([5, 7]).tolist() == pytest.approx([0, 2])
    assert shapley_values([5]).size == 0


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_huge_constant_changes_nothing(algorithm):
    table = np.round(random_table(9) * 100)
    assert_array_equal(group_values(table + 2**50, algorithm=algorithm), group_values(table, algorithm=algorithm))
    assert_array_equal(shapley_values(table + 2**50), shapley_values(table))


@given(tables)
def test_efficiency(table):
    assert shapley_values(table).sum() == pytest.approx(table[-1] - table[0], abs=1e-10)
    assert group_values(table)[-1] == pytest.approx(table[-1] - table[0], abs=1e-10)


@given(tables, st.randoms(use_true_random=False))
def test_symmetry(table, random):
    n = literal.players_of(table)
    order = random.sample(range(n), n)

    def relabel(values):
        return values.reshape((2,) * n).transpose(order).ravel()

    assert_allclose(group_values(relabel(table)), relabel(group_values(table)), atol=1e-10)


@given(tables)
def test_null_players_change_no_group(table):
    assert_allclose(group_values(np.repeat(table, 2)), np.repeat(group_values(table), 2), atol=1e-10)


@given(tables, st.floats(-10, 10))
def test_linearity(table, factor):
    other = random_table(literal.players_of(table))
    expected = factor * group_values(table) + group_values(other)
    assert_allclose(group_values(factor * table + other), expected, atol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_any_array_layout_gives_the_same_answer_and_stays_untouched(solver, tmp_path):
    table = np.round(random_table(10) * 10) + 100
    np.save(tmp_path / "table.npy", table)
    frozen = table.copy()
    frozen.flags.writeable = False
    layouts = [
        *(table.astype(dtype) for dtype in ("i8", "u1", "f4", ">f8", object)),
        table.tolist(),
        np.repeat(table, 2)[::2],
        table[::-1].copy()[::-1],
        frozen,
        np.load(tmp_path / "table.npy", mmap_mode="r"),
    ]
    for layout in layouts:
        assert_array_equal(solver(layout), solver(table))
        assert_array_equal(layout, table)
    assert_array_equal(group_values(frozen, overwrite=True), group_values(table))


@pytest.mark.parametrize("n", [2, 10])
def test_overwrite_reuses_the_table(n):
    table = random_table(n)
    assert group_values(table, overwrite=True) is table
    assert_array_equal(table, group_values(random_table(n)))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([], "power of two"),
        ([1, 2, 3], "power of two"),
        ([[1, 2], [3, 4]], "one-dimensional"),
        (["a", "b"], "real numbers"),
        ([1j, 2], "real numbers"),
        ({(): 0, (0,): 1}, "flat sequence"),
        (TensorOnAnotherDevice(), "flat sequence"),
        ([np.nan], "nan at index 0"),
        ([0, 1, np.inf, 2], "inf at index 2"),
        ([0, None], "nan at index 1"),
        ([-1.7e308, 1.7e308], "smaller than"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), "masked"),
        (np.broadcast_to(1.0, 2**45), "GiB of memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tables_are_named(solver, table, cause):
    with pytest.raises(EsvbenchError, match=cause):
        solver(table)


def test_a_refused_table_is_not_overwritten():
    table = random_table(10)
    table[700] = np.nan
    before = table.copy()
    with pytest.raises(EsvbenchError, match="index 700"):
        group_values(table, overwrite=True)
    assert_array_equal(table, before)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "option",
    [
        {"algorithm": "fast"},
        {"algorithm": ["sweep"]},
        {"threads": 0},
        {"threads": 1.5},
        {"overwrite": "no"},
        {"device": "cpu"},
    ],
)
def test_bad_options_are_named(solver, option):
    with pytest.raises(EsvbenchError, match=next(iter(option))):
        solver([0, 1], **option)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("arguments", [(), ([0, 1], 2)])
def test_a_wrong_number_of_arguments_is_named(solver, arguments):
    with pytest.raises(EsvbenchError, match="It takes 'table'"):
        solver(*arguments)


@pytest.mark.slow
def test_concurrent_calls_are_safe():
    table = random_table(22)
    with ThreadPoolExecutor(4) as executor:
        for result in executor.map(group_values, [table] * 8):
            assert_array_equal(result, group_values(table))


def test_the_memory_check_respects_a_container_limit(tmp_path, monkeypatch):
    group = tmp_path / "pod"
    group.mkdir()
    files = {"memory.max": 2**27, "memory.current": 2**26, "memory.stat": "inactive_file 1000"}
    for name, content in files.items():
        (group / name).write_text(f"{content}\n")
    (tmp_path / "own").write_text("0::/pod/container\n")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.available_bytes() == 2**26 + 1000
    with pytest.raises(EsvbenchError, match="GiB is free"):
        group_values(np.zeros(2**24))


@pytest.mark.parametrize(("n", "hidden"), [(0, 3), (1, 1), (4, 100), (9, 7), (21, 100)])
def test_the_tabulated_network_equals_its_forward_pass(n, hidden):
    network = Network.seeded(n, hidden)
    masks = np.r_[0, 2**n - 1, np.random.default_rng(0).integers(2**n, size=3000)]
    assert_allclose(network.tabulate(threads=2)[masks], network(masks_to_coalitions(masks, n)), atol=1e-12)


def test_naive_on_the_network_equals_the_sweep_on_its_table():
    network = Network.seeded(9)
    assert_allclose(naive_on_network(network), extended_shapley_values(network.tabulate()), atol=1e-13)

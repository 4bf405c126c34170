from itertools import combinations
from pathlib import Path

import brute_force
import literal
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge

import esvbench
from esvbench import EsvbenchError, explain, explain_many, solve
from esvbench.games.tables import coalitions_to_masks

INDICES = ["Moebius", "Banzhaf", "SII", "k-SII", "FSII", "STII"]
DATA = np.random.default_rng(0).normal(size=(200, 5)).round()
TARGET = DATA[:, 0] * DATA[:, 1] * DATA[:, 2] + DATA[:, 3]


def assert_is_index(ours, table, index, order):
    n, expected = literal.players_of(table), literal.interaction_index(table, index, order)
    sets = [group for size in range(1, order + 1) for group in combinations(range(n), size)]
    assert_allclose(ours, [expected[sum(1 << player for player in group)] for group in sets], atol=1e-11)


@pytest.mark.parametrize("index", INDICES)
@given(st.integers(2, 6), st.integers(1, 6), st.integers(0, 99))
def test_a_tables_index_equals_its_definition(index, players, order, seed):
    table = np.random.default_rng(seed).normal(size=2**players)
    table = np.repeat(table[: table.size // 2], 2) if seed % 3 == 0 else table  # With a null player.
    assert_is_index(solve(table).interaction_index(index, order), table, index, min(order, players))


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.filterwarnings("ignore")
def test_it_matches_shapiq(index):
    table = np.random.default_rng(0).normal(size=256)
    computer = pytest.importorskip("shapiq").ExactComputer(
        n_players=8, game=lambda coalitions: table[coalitions_to_masks(coalitions)]
    )
    theirs = computer("BII" if index == "Banzhaf" else index, 3)
    ours = solve(table).interaction_index(index, 3)
    assert_allclose(ours, [theirs[group] for group in ours.index], atol=2e-9 if index == "FSII" else 1e-12)


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize(
    ("model", "solver"),
    [
        (RandomForestRegressor(3, random_state=0), "trees"),
        (RandomForestRegressor(3, random_state=0), "table"),
        (Ridge(), "linear"),
    ],
)
def test_every_exact_solver_gives_it(index, model, solver):
    results = explain_many(model.fit(DATA, TARGET), DATA[:3], DATA[3:9], solver=solver)
    table = model.predict(brute_force.every_mix(DATA, 2, range(3, 9))).reshape(-1, 6).mean(axis=1)
    for order in (1, 3, 5):
        assert_is_index(results[2].interaction_index(index, order), table, index, order)
        assert_allclose(
            results.interaction_index(index, order).iloc[2], results[2].interaction_index(index, order), atol=1e-13
        )


def test_a_wide_forest_and_a_row_whose_table_was_dropped_give_it():
    data = np.random.default_rng(0).normal(size=(60, 40))
    wide = explain(
        RandomForestClassifier(3, random_state=0).fit(data, data[:, 0] > data[:, 1]), data[0], data[1:], target=False
    )
    dropped = explain_many(lambda x: np.tanh(x.sum(axis=1)), data[:2, :13], data[2, :13])[1]
    for result in (wide, dropped):
        assert result.interaction_index("STII", 3).sum() == pytest.approx(result.prediction - result.base_value)
        assert result.interaction_index("SII")["x0", "x1"] == pytest.approx(result.interactions["x0"]["x1"])


@pytest.mark.slow
def test_a_large_vote_with_an_offset_loses_no_digits():
    index = solve(2.0**30 + (np.bitwise_count(np.arange(2**21)) > 10)).interaction_index("k-SII", 3)
    assert_allclose(index.iloc[21 : 21 + 210], 0, atol=1e-13)
    assert index.sum() == pytest.approx(1, abs=1e-11)


def test_sets_are_named_and_moebius_has_them_all():
    moebius = solve([0, 1, 2, 5, 0, 1, 2, 6], ["Ann", "Bob", "Cy"]).interaction_index("möbius")
    assert moebius[moebius != 0].to_dict() == {("Ann",): 1, ("Bob",): 2, ("Ann", "Bob"): 2, ("Ann", "Bob", "Cy"): 1}
    assert solve([5]).interaction_index().empty and solve([5, 7]).interaction_index("FSII").tolist() == [2]


def test_what_cannot_be_given_is_refused(tmp_path):
    wide = explain(lambda x: np.tanh(x.sum(axis=1)), np.ones(13), np.zeros(13))
    wide.save(tmp_path / "wide.json")
    for result, arguments, cause in (
        (wide, ["shap"], "Unknown index"),
        (wide, ["SII", 0], "order"),
        (solve(lambda coalitions: coalitions.sum(axis=1) ** 2, players=13, budget=200), [], "needs an exact"),
        (esvbench.load(tmp_path / "wide.json"), [], "explain it again"),
        (explain(Ridge().fit(np.eye(90), np.arange(90)), np.ones(90), np.zeros(90)), ["Moebius"], "GiB"),
    ):
        with pytest.raises(EsvbenchError, match=cause):
            result.interaction_index(*arguments)


def test_the_command_prints_and_saves_it(cli):
    Path("game.csv").write_text("coalition,value\n,0\n=Ann,1\nBob,2\n=Ann+Bob,5\n")
    assert "=Ann, Bob" in cli("solve", "game.csv", "--index", "k-sii", "--out", "index.csv").out.partition("k-SII")[2]
    assert pd.read_csv("index.csv").to_numpy().tolist() == [["'=Ann", 1, 1], ["Bob", 1, 2], ["'=Ann + Bob", 2, 2]]
    (answer,) = cli("solve", "game.csv", "--index", "SII", "--order", 1, "--format", "json").json
    assert answer["index_values"] == [
        {"group": ["=Ann"], "size": 1, "value": 2},
        {"group": ["Bob"], "size": 1, "value": 3},
    ]

"""Games that are given as a function, a dict or a path."""

import os
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import esvbench
from esvbench import EsvbenchError, linear_lime, minimal_patterns, shapley_values, solve
from esvbench.explaining.given_games.forms import given_game
from esvbench.explaining.given_games.solving import GameOptions, analyse_game
from esvbench.explaining.request import Request
from esvbench.games.tables import masks_to_coalitions
from esvbench.results.registry import METHODS, find_method
from esvbench.system.batches import BatchSizer

VOTES = np.array([4, 4, 4, 2, 2, 1])


def council(coalitions):
    return coalitions @ VOTES >= 12


def curved(coalitions):
    return np.tanh(coalitions @ np.linspace(-1, 1.5, coalitions.shape[1]))


def table_of(function, players):
    return function(masks_to_coalitions(range(2**players), players)) * 1.0


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, Counter()

    def __call__(self, coalitions):
        self.calls.update(map(bytes, coalitions))
        return self.function(coalitions)

    @property
    def repeats(self):
        return self.calls.total() - len(self.calls)


def test_every_form_gives_the_same_answer(tmp_path):
    table, names = table_of(curved, 3), ["p1", "p2", "p10"]
    coalitions = [tuple(np.array(names)[own].tolist()) for own in masks_to_coalitions(range(8), 3)]
    lines = [f"{'+'.join(own)},{value!r}" for own, value in zip(coalitions, table.tolist(), strict=True)]
    (tmp_path / "game.csv").write_text("\n".join(["coalition,value", *lines]))
    by_place = {
        tuple(np.flatnonzero(own).tolist()): table[mask] for mask, own in enumerate(masks_to_coalitions(range(8), 3))
    }
    for result in (
        solve(curved, names),
        solve(dict(zip(map(frozenset, coalitions[::-1]), table[::-1], strict=True))),
        solve(by_place, names),
        solve(tmp_path / "game.csv"),
        solve(str(tmp_path / "game.csv")),
    ):
        assert result.exact and result.features == names
        assert_allclose(result.shapley, shapley_values(table))


def test_a_shapiq_game_brings_its_players():
    class Council(pytest.importorskip("shapiq").Game):
        def value_function(self, coalitions):
            return 1.0 * council(coalitions)

    result = solve(Council(6, normalize=False, player_names=[*"uvwxyz"]))
    assert result.shapley["x"] == pytest.approx(3 / 20) and result.shapley["z"] == 0


@pytest.mark.slow
@given(st.integers(1, 30), st.integers(6, 1500))
def test_the_budget_holds_and_only_the_check_repeats_a_coalition(players, budget):
    game = Counted(lambda own: own.sum(axis=1) ** 2.0 + own[:, 0])
    methods = [find_method(name)() for name in METHODS]
    results = analyse_game(given_game(game, None, players), methods, Request(budget=budget), GameOptions(threshold=1))
    assert results[-1].model_rows == game.calls.total() <= budget and game.repeats <= 4
    assert results[0].exact == (budget >= 2**players) and results[0].shapley.sum() == pytest.approx(players**2 + 1)


def test_an_estimate_holds_the_true_values_and_stops_at_its_precision():
    truth, game = shapley_values(table_of(curved, 16)), Counted(curved)
    estimate = solve(game, players=16, solver="estimate", precision=0.05)
    assert not estimate.exact and (abs(estimate.shapley - truth) < 4 * estimate.std_error).all()
    assert game.calls.total() < 2**15 and game.repeats <= 4 and "calls" in repr(estimate)


def test_a_game_of_a_hundred_players_is_estimated(tmp_path):
    for _ in range(2):  # The second time, from the cache.
        result = solve(lambda own: own @ np.arange(100), players=100, budget=900, cache=tmp_path / "calls.db")
        assert_allclose(result.shapley, np.arange(100), atol=1e-3)


@pytest.mark.parametrize("game", [council, table_of(council, 6)], ids=["function", "table"])
def test_patterns_are_the_minimal_winning_coalitions(game):
    expected = [(0, 1, 2), *((*pair, 3, 4) for pair in combinations(range(3), 2))]
    for limit in (None, 4, 9):
        found = minimal_patterns(game, players=6, limit=limit)
        assert sorted(found.patterns) == sorted(expected) and found.finished and "winning" in repr(found)


@pytest.mark.parametrize("samples", ["all", 500])
@pytest.mark.parametrize("game", [curved, table_of(curved, 5)], ids=["function", "table"])
def test_lime_of_a_game_is_that_of_a_model_with_the_same_values(game, samples):
    ours = linear_lime(game, samples=samples, players=5)
    assert_allclose(ours.weights, linear_lime(curved, np.ones(5), np.zeros(5), samples).weights, atol=1e-12)
    assert linear_lime(council, samples="all", players=6).weights[5] == 0


def test_a_threshold_says_when_any_other_game_is_won():
    assert minimal_patterns(lambda own: own @ [3, 2, 1], players=3, threshold=3, limit=None).patterns == [(0,), (1, 2)]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: solve(curved), "needs `players`"),
        (lambda: solve(curved, "ab", players=3), "3 different names"),
        (lambda: solve([0, 1], players=3), "has 1 players"),
        (lambda: solve(lambda own: own.sum(), players=4), "one number for each"),
        (lambda: solve(lambda own: own[:, 9], players=4), "IndexError"),
        (
            lambda: solve(lambda own: np.where(own[:, 1] > own[:, 0], np.nan, 0), players=2),
            r"nan for the players \[1\]",
        ),
        (lambda: solve(lambda own: ["a"] * len(own), players=2), "real numbers"),
        (lambda: solve({("a",): 1, ("b",): 1}), "lacks the coalition {a, b}"),
        (lambda: solve({(): 0, "a": 1}), "tuple or frozenset"),
        (lambda: solve(dict.fromkeys([(), (0,), (1,), *permutations(range(2))], 1)), "repeats"),
        (lambda: solve({(0, 0): 0, (0, 1): 1, (1, 0): 1, (1, 1): 2}), "not a flag"),
        (lambda: solve([0, 1], noisy=True), "for a game that is a function"),
        (lambda: solve("absent.csv"), "absent.csv"),
        (lambda: minimal_patterns(curved, players=3), "threshold"),
        (lambda: minimal_patterns([0, 1, 1, 0]), "does not win"),
        (lambda: linear_lime(curved, np.ones(2), np.zeros(2), players=2), "no option 'players'"),
        (lambda: linear_lime(curved, players=2, groups={}), "no option 'groups'"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(EsvbenchError, match=cause):
        call()


def shaken(seed):
    random = np.random.default_rng(seed)
    return lambda own: curved(own) + random.normal(0, 0.05, len(own))


def test_a_random_game_is_refused_and_leaves_no_calls_behind(tmp_path):
    by_place_in_batch = lambda own: curved(own) + np.random.default_rng(0).normal(size=len(own))  # noqa: E731
    for game in (shaken(0), by_place_in_batch):
        with pytest.raises(EsvbenchError, match="noisy"):
            solve(game, players=6, cache=tmp_path / "calls.db")
    assert not solve(shaken(0), players=6, cache=tmp_path / "calls.db", noisy=True).exact


@pytest.mark.slow
@pytest.mark.parametrize("budget", [None, 200])
def test_a_noisy_games_intervals_hold(budget, tmp_path):
    def measures(result):
        pair, group = (result.interactions[0][1], result.interaction_std_error[0][1]), [2, 3]
        return [
            *zip(result.shapley, result.std_error, strict=True),
            pair,
            (result.group_value(group), result.group_std_error(group)),
        ]

    truth = np.array(measures(solve(curved, players=8)))[:, 0]
    runs = [solve(shaken(seed), players=8, budget=budget, noisy=True, seed=seed) for seed in range(30)]
    values, errors = np.array(list(map(measures, runs))).T
    scores = (values.T - truth) / errors.T
    assert (np.abs(scores) < 1.96).mean() > 0.9 and scores.std() > 0.5 and not any(run.exact for run in runs)
    runs[0].save(tmp_path / "noisy.json")
    assert_allclose(measures(esvbench.load(tmp_path / "noisy.json")), measures(runs[0]))


@pytest.mark.slow
def test_a_larger_budget_reuses_the_cache_and_gives_what_it_would_without(tmp_path):
    game, options = Counted(curved), {"players": 11, "cache": tmp_path / "calls.db"}
    for budget in (300, 900, None, None):
        cached, fresh = solve(game, budget=budget, **options), solve(curved, players=11, budget=budget)
        assert_allclose(cached.shapley, fresh.shapley, atol=1e-12)
        assert cached.model_rows == fresh.model_rows and len(game.calls) <= (budget or 2048) + 300 / 3
    assert game.repeats <= 4 + 3 * 6


@pytest.mark.parametrize(
    ("other", "options"),
    [
        (lambda own: own @ VOTES >= 13, {}),
        (lambda own: own @ VOTES >= 10, {}),
        (curved, {}),
        (council, {"noisy": True}),
        (curved, {"players": 7}),
    ],
)
def test_another_games_cache_is_refused_and_kept(tmp_path, other, options):
    solve(council, players=6, cache=tmp_path / "calls.db")
    before = (tmp_path / "calls.db").read_bytes()
    with pytest.raises(EsvbenchError, match="another game"):
        solve(other, **{"players": 6, "cache": tmp_path / "calls.db"} | options)
    assert (tmp_path / "calls.db").read_bytes() == before


def test_a_file_that_is_no_cache_is_refused_and_kept(tmp_path):
    (tmp_path / "notes.txt").write_text("precious " * 99)
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE calls (x)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in (*before, tmp_path / "absent" / "calls.db"):
        with pytest.raises(EsvbenchError, match=path.name):
            solve(council, players=6, cache=path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


KILLED = """
import os, signal
calls = 0
def game(coalitions):
    global calls
    if calls > 300 and os.environ.get("KILL"):
        print(calls, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    calls += len(coalitions)
    return coalitions.sum(axis=1) ** 2
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
def test_a_kill_loses_only_the_call_in_flight(cli):
    Path("killed.py").write_text(KILLED)
    command = ["solve", "killed:game", "--trust", "--players", "12", "--cache", "calls.db"]
    run = subprocess.run(
        [sys.executable, "-m", "esvbench", *command], env=os.environ | {"KILL": "1"}, capture_output=True, check=False
    )
    assert run.returncode == -signal.SIGKILL
    assert cli(*command, "--format", "json").json[0]["shapley"]["0"] == pytest.approx(12)
    assert sys.modules.pop("killed").calls <= 4096 - int(run.stderr) + 4 + 6


@pytest.mark.slow
def test_workers_share_the_calls_and_give_the_same_answer(tmp_path):
    parent = os.getpid()

    def game(coalitions):
        with (tmp_path / str(os.getpid())).open("a") as log:
            log.write("x" * len(coalitions))
        has_first_alone = (coalitions == (np.arange(9) == 0)).all(axis=1).any()  # It comes early, and is no probe.
        while has_first_alone and len(list(tmp_path.iterdir())) < 3:
            pass  # One worker alone cannot finish.
        return coalitions.sum(axis=1) ** 2.0

    assert_array_equal(
        solve(game, players=9, workers=2).shapley, solve(lambda own: own.sum(axis=1) ** 2.0, players=9).shapley
    )
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) == 512 + 4 and len(list(tmp_path.iterdir())) == 3
    assert (tmp_path / str(parent)).stat().st_size == 4


@pytest.mark.parametrize(
    ("overhead", "cost", "least", "most"),
    [(0, 0.01, 8, 12), (0, 60, 1, 1), (0.5, 1e-3, 1000, 2000), (1e-5, 1e-8, 10_000, 1e9)],
)
def test_batches_follow_the_measured_time(overhead, cost, least, most):
    sizer, sizes = BatchSizer(), []
    for chosen, _ in zip(sizer.slices(10**9, workers=2), range(20), strict=False):
        sizes.append(chosen.stop - chosen.start)
        sizer.observe(sizes[-1], overhead + cost * sizes[-1])
    assert sizes[0] == 1 and least <= sizes[-1] <= most
    assert len(list(sizer.slices(4096, workers=2))) >= 4


@pytest.mark.slow
def test_the_command_takes_a_function_with_trust(cli):
    Path("votes_game.py").write_text(
        "def wins(c):\n    print('called')\n    return c @ range(1, c.shape[1] + 1) >= 4\n"
    )
    assert cli("solve", "votes_game:wins", "--players", 3).refused("--trust")
    command = ("solve", "votes_game:wins", "--trust")
    assert cli(*command).refused("--players")
    (answer,) = cli(*command, "--players", "a,b,c", "--method", "all", "--format", "json", "--out", "game.html").json
    assert sorted(answer["patterns"]["patterns"]) == [["a", "c"], ["b", "c"]]
    assert answer["shapley"]["c"] == pytest.approx(2 / 3) and "lime" in answer and Path("game.html").exists()

    estimate = (*command, "--players", 30, "--budget", 500)
    assert cli(*estimate, "--index", "SII").refused("exact") and cli(*estimate, "--out", "x.npy").refused("exact")
    assert cli(*estimate, "--out", "groups.csv").status == 0
    groups = pd.read_csv("groups.csv")
    assert (
        len(groups) == 30 + 435 and groups["std_error"].any() and groups["group_value"][:30].sum() == pytest.approx(1)
    )

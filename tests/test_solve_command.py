import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from esvbench import extended_shapley_values, group_values, solve

LISTED = "coalition,value\n,0\nAnn,1\nBob,2\nAnn+Bob,5.5\n"
GAMES = {
    "plus signs": LISTED,
    "sets": 'Coalition,Value\n{},0\n{Ann},1\n{Bob},2\n"{Bob, ann}",5.5\n',
    "tuples": "S,v\n(),0\n\"('Ann',)\",1\n\"('Bob',)\",2\n\"('Ann', 'Bob')\",5.5\n",
    "spaces": "Our game\n\nmembers;worth\n∅;0\nAnn;1\nBob;2\nAnn Bob;5,5\n",
    "indicators": "Ann,Bob,value\n1,1,5.5\n0,0,0\n1,0,1\n0,1,2\n",
    "booleans and an index": ",value,Ann,Bob\n0,0,False,False\n1,1,TRUE,False\n2,2,False,True\n3,5.5,True,True\n",
}


@pytest.mark.parametrize("layout", GAMES)
def test_every_csv_layout_gives_the_same_values(cli, layout):
    Path("game.csv").write_text(GAMES[layout], encoding="utf-8")
    assert cli("solve", "game.csv", "--format", "json").json[0]["shapley"] == pytest.approx({"Ann": 2.25, "Bob": 3.25})


@pytest.mark.slow
def test_npy_and_shapiq_layouts_agree_and_save_all_groups(cli):
    table = np.random.default_rng(0).normal(size=2**17)
    order = np.argsort(np.bitwise_count(np.arange(table.size)), kind="stable")
    np.save("game.npy", table)
    np.savez("game.npz", values=table[order], coalitions=(order[:, None] >> np.arange(17) & 1).astype(bool))
    first, second = cli("solve", "game.npy", "--out", "groups.npy"), cli("solve", "game.npz", "--out", "groups.csv")
    assert first.out == second.out and "Top groups" in first.out and "\x1b" not in first.out
    saved = pd.read_csv("groups.csv", dtype={"group": str})
    assert_allclose(np.load("groups.npy"), group_values(table))
    assert_allclose(saved["extended_value"], extended_shapley_values(table))
    assert saved["group"][[5, 2**16, 2**16 + 2]].tolist() == ["0 + 2", "16", "1 + 16"]


@pytest.mark.parametrize("table", [[3.0], [3.0, 3.0]])
def test_trivial_games(cli, table):
    np.save("game.npy", table)
    assert "No group moves" in cli("solve", "game.npy", "--out", "groups.csv").out
    assert pd.read_csv("groups.csv")["group_value"].tolist() == [0] * len(table)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LISTED.replace("\nBob,2", ""), "lacks the coalition {Bob}"),
        (LISTED.replace("\n,0", "").replace("\nBob,2", ""), "lacks the coalition {Bob}."),
        (LISTED + "Bob+Ann,3\n", "repeats the coalition {Ann, Bob}: line 5 and line 6"),
        (LISTED.replace("5.5", ""), "line 5: the coalition {Ann, Bob} has no finite value"),
        (LISTED.replace("5.5", "lots"), "'lots' is not a number"),
        ("Ann,Bob,value\n2,0,1\n", "'2' is neither 0 nor 1"),
        ("coalition,value\n" + "+".join(f"p{i}" for i in range(39)) + ",1\n", "lacks the coalition {p0}, and"),
        ("coalition,value\n" + "+".join(f"p{i}" for i in range(99)) + ",1\n", "more than 40 players"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_game_is_named(cli, content, cause):
    Path("game.csv").write_text(content)
    assert cli("solve", "game.csv").refused(cause)


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_arrays_cannot_run_code(cli):
    np.save("game.npy", np.array([Touches()] * 2))
    np.savez("game.npz", values=np.array([Touches()] * 2), coalitions=[[False], [True]])
    assert cli("solve", "game.npy").refused("game.npy") and cli("solve", "game.npz").refused("game.npz")
    assert not Path("ran").exists()


def test_headers_that_claim_absurd_sizes_are_refused(cli):
    with Path("game.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": (2**44,)})
    with zipfile.ZipFile("game.npz", "w") as archive:
        archive.write("game.npy", "values.npy")
        archive.write("game.npy", "coalitions.npy")
    assert cli("solve", "game.npy").refused("Cannot read") and cli("solve", "game.npz").refused("Cannot read")


def test_out_never_replaces_the_input(cli):
    Path("game.csv").write_text(LISTED)
    assert cli("solve", "game.csv", "--out", Path.cwd() / "game.csv").refused("is an input")
    assert Path("game.csv").read_text() == LISTED


def shapley_of(cli, *arguments):
    return cli("solve", *arguments, "--format", "json").json[0]["shapley"]


@pytest.mark.parametrize(
    "content",
    [
        "coalition,profit,std_error\n,0,9\nAnn,1,8\nBob,2,7\nAnn+Bob,5.5,6\n",
        "profit,Ann,Bob,cost\n5.5,1,1,3\n0,0,0,4\n1,1,0,5\n2,0,1,6\n",
        "Ann,Bob,worth,profit,payoff\n1,1,7,5.5,3\n0,0,7,0,4\n1,0,7,1,5\n0,1,7,2,6\n",
    ],
)
def test_the_column_of_values_is_never_guessed(cli, content):
    Path("game.csv").write_text(content)
    assert cli("solve", "game.csv").refused("--value")
    spare = [f"--drop={name}" for name in ("cost", "worth", "payoff") if name in content]
    assert shapley_of(cli, "game.csv", "--value", "profit", *spare) == pytest.approx({"Ann": 2.25, "Bob": 3.25})


def test_the_only_column_that_can_hold_the_values_may_stand_anywhere(cli):
    Path("game.csv").write_text("profit,Ann,Bob\n5.5,1,1\n0,0,0\n1,1,0\n2,0,1\n")
    assert shapley_of(cli, "game.csv") == pytest.approx({"Ann": 2.25, "Bob": 3.25})


@pytest.mark.parametrize("names", [["0", "1", "2"], ["p1", "p2", "p10"]])
def test_the_players_order_does_not_depend_on_the_rows(cli, names):
    table = np.arange(8.0) ** 2
    members = ["+".join(names[player] for player in (2, 1, 0) if mask >> player & 1) for mask in range(8)]
    pd.DataFrame({"coalition": members, "value": table})[::-1].to_csv("game.csv", index=False)
    assert ", ".join(names) in cli("solve", "game.csv", "--out", "x.npy").err
    assert_allclose(np.load("x.npy"), group_values(table))


@pytest.mark.parametrize("name", ["game.json", "game.npz"])
def test_a_game_that_shapiq_saved_is_normalised_as_shapiq_does(cli, name):
    class Game(pytest.importorskip("shapiq").Game):
        def value_function(self, coalitions):
            return 10 + (coalitions @ [1, 2]) ** 2

    game = Game(2, normalize=True, normalization_value=10, player_names=["Ann", "Bob"])
    game.precompute()
    game.save_values(Path(name))
    (record,) = cli("solve", name, "--format", "json").json
    assert (record["base_value"], record["prediction"]) == (0, 9)
    assert record["shapley"] == pytest.approx({"Ann": 3, "Bob": 6} if name.endswith("json") else {"0": 3, "1": 6})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"metadata": {"n_players": 1}, "data": {"Empty": 0, "3": 1}}', "'3' is no coalition"),
        ('{"metadata": {"n_players": 1}, "data": {"Empty": 0, "0": 1, "0": 2}}', "stands twice"),
        ('{"metadata": {"n_players": 2}, "data": {"Empty": 0, "0": 1}}', "lacks the coalition {1}"),
        ('{"metadata": {"n_players": 0}, "data": {}}', "has no coalitions"),
        ("[1, 2]", "not a game that shapiq saved"),
    ],
)
def test_a_broken_json_game_is_named(cli, content, cause):
    Path("game.json").write_text(content)
    assert cli("solve", "game.json").refused(cause)


def test_typed_games_and_parquet_output(cli):
    frame = pd.DataFrame({"coalition": ["", "Ann", "Bob", "Ann+Bob"], "value": [0, 1.234, 2, 5.5]})
    frame.to_excel("game.xlsx")
    frame.to_parquet("game.parquet")
    for name in ("game.xlsx", "game.parquet"):
        assert shapley_of(cli, name, "--decimal", ",", "--out", "x.parquet")["Ann"] == pytest.approx(2.367)
    assert pd.read_parquet("x.parquet")["group"].tolist() == ["", "Ann", "Bob", "Ann + Bob"]


@pytest.mark.parametrize("name", ["members.csv", "flags.csv", "game.xlsx", "game.parquet", "game.npz", "game.json"])
def test_an_empty_coalition_that_is_left_out_is_worth_0_with_a_warning(cli, name):
    members = pd.DataFrame({"coalition": ["AB", "A", "B"], "value": [5.5, 1, 2]})
    flags = pd.DataFrame({"A": [1, 1, 0], "B": [1, 0, 1], "value": [5.5, 1, 2]})
    members.to_csv("members.csv", index=False)
    flags.to_csv("flags.csv", index=False)
    members.to_excel("game.xlsx")
    flags.to_parquet("game.parquet")
    np.savez("game.npz", values=flags["value"] + 10, coalitions=flags[["A", "B"]], normalization_value=10)
    Path("game.json").write_text(json.dumps({"metadata": {"n_players": 2}, "data": {"0": 1, "1": 2, "0,1": 5.5}}))

    outcome = cli("solve", name, "--format", "json")
    assert outcome.json[0]["base_value"] == 0
    assert list(outcome.json[0]["shapley"].values()) == pytest.approx([2.25, 3.25])
    assert outcome.err == f"Warning: {name} lacks the empty coalition, so its value is taken as 0.\n"


def test_a_dict_may_leave_out_the_empty_coalition():
    with pytest.warns(UserWarning, match="taken as 0"):
        result = solve({("Ann",): 1, ("Bob",): 2, ("Ann", "Bob"): 5.5})
    assert result.shapley.to_dict() == pytest.approx({"Ann": 2.25, "Bob": 3.25})


def test_an_empty_coalition_that_is_given_keeps_its_value(cli):
    Path("game.csv").write_text(LISTED.replace("\n,0", "\n,3"))
    outcome = cli("solve", "game.csv", "--format", "json")
    assert outcome.json[0]["base_value"] == 3 and not outcome.err


def test_an_empty_coalition_that_looks_like_a_title_is_not_taken_as_0(cli):
    Path("game.csv").write_text("3,\n1,Ann\n2,Bob\n5.5,Ann+Bob\n")
    assert cli("solve", "game.csv", "--no-header").refused("add a header")

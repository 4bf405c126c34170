"""What a saved result holds, and what it must not."""

import base64
import datetime
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal

import esvbench

FORMATS = Path(__file__).parent / "formats"


def reloaded(result, folder):
    result.save(folder / "saved.json")
    return esvbench.load(folder / "saved.json")


def arrays_in(path):
    found = []

    def collect(fields):
        if "base64" in fields:
            found.append(np.frombuffer(base64.b64decode(fields["base64"]), fields["dtype"]))
        return fields

    json.loads(path.read_text(), object_hook=collect)
    return found


@pytest.mark.parametrize("budget", [None, 1500])
@pytest.mark.parametrize("many", [False, True])
def test_a_file_does_not_tell_which_background_it_came_from(tmp_path, budget, many):
    background = 1.0 * (np.random.default_rng(0).random((100, 40)) < 0.1)
    results = esvbench.explain_many(lambda x: x.sum(axis=1) ** 2, np.zeros((2, 40)), background, budget=budget)
    result = results if many else results[0]
    loaded = reloaded(result, tmp_path)
    assert_frame_equal(loaded.to_frame(), result.to_frame())
    assert_frame_equal(loaded.interactions, result.interactions)
    # One entry per row, feature or pair, and nothing per background row.
    arrays = arrays_in(tmp_path / "saved.json")
    assert {array.size for array in arrays} <= {1, 2, 40, 80, 780} and len(arrays) < 100


def test_a_reloaded_wide_result_keeps_its_top_groups_and_names_what_it_lacks(tmp_path):
    arguments = lambda x: np.sin(x @ np.arange(14)), np.ones(14), np.zeros(14)
    result = esvbench.explain(*arguments)
    loaded = reloaded(result, tmp_path)
    assert (tmp_path / "saved.json").stat().st_size < 20_000
    for direction in ("up", "down"):
        assert_frame_equal(loaded.top_groups(direction=direction), result.top_groups(direction=direction))
    assert loaded.group_value([0, 3, 4]) == pytest.approx(result.group_value([3, 4]))  # x0 is null.
    with pytest.raises(esvbench.EsvbenchError, match="max_group_size=3"):
        loaded.group_value([1, 2, 3])
    larger = reloaded(esvbench.explain(*arguments, max_group_size=3), tmp_path)
    assert larger.group_value([1, 2, 3]) == pytest.approx(result.group_value([1, 2, 3]))


def test_a_reloaded_game_keeps_every_group(tmp_path):
    result = esvbench.solve(np.random.default_rng(0).random(2**14))
    assert reloaded(result, tmp_path).group_value(range(9)) == result.group_value(range(9))


@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["shop", "day"]),
        pd.Index([("a", (1, 2)), "b"], tupleize_cols=False),
        pd.DatetimeIndex(["2024-03-30", "2024-04-02"], name="day"),
        pd.DatetimeIndex(["2024-03-30 12:00:00.000000001", "2024-04-02"], tz="Europe/Berlin"),
        pd.period_range("2024-01", periods=2, freq="Q"),
        pd.to_timedelta([1, 2.5], "h"),
        pd.interval_range(0, 2),
        pd.Index([datetime.date(2024, 1, 1), Decimal("1.10")]),
        pd.Index([np.nan, 1.5]),
        pd.Index([2**63 + 1, 3], dtype="uint64"),
    ],
    ids=lambda index: str(index.dtype),
)
def test_labels_come_back_as_they_were(tmp_path, index):
    frame = pd.DataFrame([[1.0, 2], [3, 4]], index, [index.dropna().tolist()[0], "other"])
    results = esvbench.explain_many(lambda x: x.sum(axis=1), frame, frame)
    loaded = reloaded(results, tmp_path)
    assert_index_equal(loaded.shapley.index, index, exact=True)
    assert loaded.features == results.features and reloaded(results[1], tmp_path).row == index.tolist()[1]


def test_real_values_come_back_without_the_backgrounds_categories(tmp_path):
    frame = pd.DataFrame(
        {
            "name": pd.Categorical(["mine", "mine", "a stranger"]),
            "text": ["a", None, "another stranger"],
            "object": pd.Series([None, np.nan, 1], dtype=object),
            "small": np.float32([0.1, np.nan, 1]),
            "nullable": pd.array([None, 2, 3], "Int16"),
            "day": pd.to_datetime(["2020-01-01", None, "2021-05-06"]),
        }
    )
    loaded = reloaded(esvbench.explain_many(lambda x: x["small"].fillna(0), frame[:2], frame), tmp_path)
    assert "stranger" not in (tmp_path / "saved.json").read_text()
    assert_frame_equal(loaded.feature_values, frame[:2].assign(name=pd.Categorical(["mine"] * 2)))


@pytest.mark.slow
def test_a_wide_version_1_file_still_gives_any_group(tmp_path):
    wide = esvbench.load(FORMATS / "v1" / "wide.json")
    assert (wide.group_value(range(5)), wide.group_value([0, 1, 7, 8, 9])) == pytest.approx((-12.8, -19.8))
    assert wide.interactions.iloc[0, 1] == pytest.approx(2.4) and len(wide.top_groups()) == 24
    assert_frame_equal(reloaded(wide, tmp_path).top_groups(), wide.top_groups())


def test_a_version_1_estimate_keeps_its_tables_and_its_null_players():
    result = esvbench.load(FORMATS / "v1" / "part-estimate.json")
    group = [0, 3, 9, 10]
    assert (result.group_value(group), result.group_std_error(group)) == pytest.approx((-354.75437023, 24.25655211))
    assert (result.interactions.iloc[0, 1], result.shapley["x0"]) == pytest.approx((120.63849009, -193.19047619))
    assert result.base_value == pytest.approx(1538.66666667) and result.solver == "estimate"
    assert result.top_groups()["features"].tolist() == [("x1",), ("x1", "x2")]


def test_version_2_files_open():
    """These files are never regenerated: each release must read them as they are."""
    narrow, wide, estimate, linear, lime, patterns = (
        esvbench.load(FORMATS / "v2" / f"{name}.json")
        for name in ("narrow", "wide", "estimate", "linear", "lime", "patterns")
    )
    assert narrow.row == ("shop", pd.Timestamp("2024-02-01")) and narrow.group_value([0, 1, 2]) == pytest.approx(1)
    assert wide.group_value([0, 1]) == pytest.approx(1 / 12) and len(wide.top_groups()) == 13
    assert estimate.shapley.sum() == pytest.approx(1) and estimate.group_std_error([0, 1]) > 0
    assert linear.shapley.to_numpy() == pytest.approx(np.array([[1, 2], [2, 4]])) and linear.solver == "linear"
    assert lime.weights.tolist() == pytest.approx([1, 2])
    assert patterns.patterns == [("x0", "x1", "x2")] and patterns.strict.all()


def test_a_version_3_file_says_which_shortcut_was_dropped():
    result = esvbench.load(FORMATS / "v3" / "dropped.json")
    assert result.dropped_shortcuts == {"trees": "this gradient boosting starts from another model"}
    assert result.base_value + result.shapley.sum() == pytest.approx(result.prediction)


@pytest.mark.parametrize("name", ["narrow", "wide", "linear"])
def test_a_version_2_file_whose_parts_do_not_fit_is_refused(tmp_path, name):
    document = json.loads((FORMATS / "v2" / f"{name}.json").read_text())
    (document.get("result") or document["results"])["features"].pop()
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(esvbench.EsvbenchError, match="does not fit"):
        esvbench.load(tmp_path / "bad.json")

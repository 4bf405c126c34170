"""Finding the features that carry the same information, explaining with them, and drawing them."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from scipy.stats.contingency import association, crosstab
from sklearn.linear_model import LinearRegression

from esvbench import correlated_groups, explain_many
from esvbench.data.association import associations
from esvbench.errors import InputError

RANDOM = np.random.default_rng(0)
AGE, NOISE, OTHER = RANDOM.normal(size=(3, 2000))
TWINS = pd.DataFrame({"age": AGE, "other": OTHER, "born": -AGE + 0.1 * NOISE})
MODEL = LinearRegression().fit(TWINS, TWINS @ [1, 1.5, -1])


def test_twins_are_found_among_every_kind_of_column():
    city = RANDOM.choice(list("pqrst"), 2000)
    data = pd.DataFrame(
        {
            "id": [f"person {number}" for number in range(2000)],
            "age": np.where(RANDOM.random(2000) < 0.3, np.nan, AGE),
            "born": pd.Timestamp("1980") - pd.to_timedelta(np.exp(AGE) * 100, unit="D"),
            "band": pd.qcut(AGE, 5, labels=list("cadbe")).astype(str),
            "city": city,
            "code": pd.Categorical(np.char.upper(city)),
            "other": OTHER,
            "same": 1,
            "empty": np.nan,
        }
    )
    expected = {"age + born + band": ["age", "born", "band"], "city + code": ["city", "code"]}
    assert correlated_groups(data) == expected
    assert correlated_groups(pl.from_pandas(data)) == expected


def test_strengths_are_the_usual_statistics():
    near = AGE + NOISE
    first, second = (pd.qcut(numbers, 4, labels=list("bdac")).astype(str) for numbers in (AGE, near))
    strengths = associations(pd.DataFrame({"age": AGE, "near": -near, "first": first, "second": second}))
    ranks = pd.Series(near).rank()
    correlation_ratio = np.sqrt(ranks.groupby(first).transform("mean").var() / ranks.var())
    expected = [spearmanr(AGE, near).statistic, correlation_ratio, association(crosstab(first, second).count)]
    assert_allclose([strengths[0, 1], strengths[1, 2], strengths[2, 3]], expected, atol=0.01)


def test_a_chain_of_neighbours_is_not_one_group():
    data = np.c_[AGE, AGE + 0.7 * OTHER, AGE + 2 * OTHER, OTHER]
    assert list(correlated_groups(data).values()) == [[0, 1], [2, 3]]


def test_columns_that_share_few_rows_are_not_joined_by_chance():
    data = pd.DataFrame(RANDOM.normal(size=(200, 40))).mask(RANDOM.random((200, 40)) < 0.85)
    assert correlated_groups(data) == {}
    assert correlated_groups(RANDOM.normal(size=(20, 200))) == correlated_groups(RANDOM.random((100, 100)) < 0.02) == {}


@pytest.mark.parametrize(("rows", "threshold", "cause"), [(5, 0.7, "at least 20 rows"), (100, 70, "at most 1")])
def test_what_cannot_be_judged_is_refused(rows, threshold, cause):
    with pytest.raises(InputError, match=cause):
        correlated_groups(TWINS[:rows], threshold)


def test_explaining_with_the_correlated_groups(cli):
    results = explain_many(MODEL, TWINS[:3], TWINS[:100], groups="correlated")
    centred = TWINS[:3] - TWINS[:100].mean()
    assert_allclose(results.shapley["age + born"], centred.age - centred.born)

    joblib.dump(MODEL, "model.joblib")
    TWINS[:100].to_csv("data.csv", index=False)
    command = ("explain", "model.joblib", "data.csv", "--trust", "--row", 0, "--format", "json")
    [record] = cli(*command, "--group", "correlated").json
    assert record["shapley"] == pytest.approx(results.shapley.iloc[0].to_dict())


@pytest.mark.slow
def test_the_hierarchy_shows_that_modest_twins_are_the_strongest_signal(tmp_path):
    results = explain_many(MODEL, TWINS[:200], TWINS[:200])
    axes = results.plot("hierarchy")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["born + age", "born", "age", "other"]
    together = (results.shapley.age + results.shapley.born).abs().mean()
    sizes = results.shapley.abs().mean()
    assert_allclose([bar.get_width() for bar in axes.patches], [together, sizes.born, sizes.age, sizes.other])
    results.save(tmp_path / "report.html")
    assert "Features that belong together" in (tmp_path / "report.html").read_text()


def test_a_branch_counts_the_members_that_have_no_room():
    data = pd.DataFrame(AGE[:300, None] + 0.1 * RANDOM.normal(size=(300, 25))).add_prefix("s")
    results = explain_many(LinearRegression().fit(data, data.sum(axis=1)), data, data)
    axes = results.plot("hierarchy")
    assert axes.get_yticklabels()[0].get_text().endswith("+ 24 more")
    assert axes.patches[0].get_width() == pytest.approx(results.group_value(list(data)).abs().mean())


def test_signed_cohorts_show_the_mean_effects():
    results = explain_many(MODEL, TWINS[:200], TWINS[:200])
    is_old = (TWINS.age[:200] > 0).rename("old")
    axes = results.plot("cohorts", by=is_old, signed=True)
    expected = results.shapley.groupby(is_old).mean().to_numpy().ravel()
    assert_allclose(sorted(bar.get_width() for bar in axes.patches), sorted(expected))

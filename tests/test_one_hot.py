from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import esvbench
from esvbench import EsvbenchError, explain, explain_many

PEOPLE = pd.DataFrame(
    {
        "home_years": [3, 1, 0, 7],
        "sex": ["Male", "Female", "Male", "Female"],
        "home": ["rent", "own_outright", "own_mortgage", "rent"],
        "home_town": ["a", "b", "b", "a"],
    }
)
DUMMIES = pd.get_dummies(PEOPLE)


def model(batch):
    cells = batch.toarray() if scipy.sparse.issparse(batch) else np.asarray(batch, float)
    return np.sin(cells @ np.arange(1, cells.shape[1] + 1))


@pytest.mark.parametrize(
    "container", [pd.DataFrame, polars.from_pandas, lambda frame: scipy.sparse.csr_matrix(frame.to_numpy(float))]
)
def test_prefixes_join_their_columns_and_show_the_category(container):
    data, names = container(DUMMIES), list(DUMMIES)
    results = explain_many(model, data, data, one_hot=["sex", "home", "home_town"], feature_names=names)
    assert results.features == list(PEOPLE) and results.feature_values.to_numpy().tolist() == PEOPLE.to_numpy().tolist()
    groups = {"sex": names[1:3], "home": names[3:6], "home_town": names[6:]}
    assert_allclose(results.shapley, explain_many(model, DUMMIES, DUMMIES, groups=groups).shapley)


def test_true_finds_the_prefixes_that_the_background_bears_out():
    frame = pd.get_dummies(PEOPLE.drop(columns="home_town").rename(columns={"sex": "legal_sex"}))
    frame = frame.assign(has_car=[1, 1, 0, 0], has_dog=[1, 0, 1, 0], capital_gain=0, capital_loss=0)
    features = explain_many(model, frame, frame, one_hot=True).features
    assert features == ["home_years", "legal_sex", "home", "has_car", "has_dog", "capital_gain", "capital_loss"]


def test_an_ordinary_group_shows_its_category_and_top_groups_show_values(tmp_path):
    result = explain(model, DUMMIES.iloc[0], DUMMIES, groups={"sex": ["sex_Female", "sex_Male"]})
    result.save(tmp_path / "row.json")
    assert esvbench.load(tmp_path / "row.json").feature_values["sex"] == "Male"
    assert "sex = Male" in [label.get_text() for label in result.plot().get_yticklabels()]
    assert " = " in repr(result).partition("Top groups")[2]


def test_a_dropped_category_and_a_row_that_is_not_one_hot_are_shown_as_they_are():
    dropped = pd.get_dummies(PEOPLE[["sex", "home"]], drop_first=True)
    rows = dropped.copy()
    rows.iloc[3] = True
    values = explain_many(model, rows, dropped, one_hot=["sex", "home"]).feature_values
    assert values["sex"].tolist() == ["Male", "not Male", "Male", "Male"]
    assert values["home"].tolist() == ["rent", "own_outright", "(other)", (True, True)]


@pytest.mark.parametrize(
    ("one_hot", "cause"), [(["race"], "prefixes here: .*'sex'"), (["home"], "several columns"), (3, "list of prefixes")]
)
def test_bad_prefixes_are_named(one_hot, cause):
    with pytest.raises(EsvbenchError, match=cause):
        explain_many(model, DUMMIES, DUMMIES, one_hot=one_hot)


@pytest.mark.parametrize("prefixes", ["sex", "all"])
def test_the_command_joins_them(cli, prefixes):
    pd.get_dummies(PEOPLE[["home_years", "sex"]]).to_csv("people.csv", index=False)
    Path("dummy_model.py").write_text("def f(x):\n    return x.home_years * x.sex_Male\n")
    assert "sex = Male" in cli("explain", "dummy_model:f", "people.csv", "--trust", "--one-hot", prefixes).out

"""Any exact result gives the value of every group, however it was solved."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import esvbench
from esvbench import EsvbenchError, explain, explain_many

DATA = np.random.default_rng(0).normal(size=(60, 14))


def curved(data):
    return np.sin(data @ np.linspace(1, 2, data.shape[1]))


def expected_values(function, row, background):
    """From the model's own output for every coalition."""
    coalitions = (np.arange(2**row.size)[:, None] >> np.arange(row.size) & 1).astype(bool)
    table = np.mean([function(np.where(coalitions, row, other)) for other in background], axis=0)
    return esvbench.group_values(table)


@pytest.mark.parametrize(
    ("model", "solver"),
    [
        (Ridge(), "linear"),
        (GradientBoostingRegressor(n_estimators=9, random_state=0), "trees"),
        (DecisionTreeRegressor(max_depth=2, random_state=0), "trees"),  # Most features are null.
    ],
)
def test_values_read_off_a_models_structure_are_those_of_its_outputs(model, solver):
    model.fit(DATA, curved(DATA))
    result = explain_many(model, DATA[:2], DATA[2:6])[1]
    assert result.solver == solver
    assert_allclose(result.every_group_value(), expected_values(model.predict, DATA[1], DATA[2:6]), atol=1e-9)


def test_background_rows_that_differ_in_separate_features_all_count():
    background = np.repeat(np.eye(2), 7, axis=1)
    result = explain(curved, np.zeros(14), background)
    assert_allclose(result.every_group_value(), expected_values(curved, np.zeros(14), background), atol=1e-9)


def test_a_row_that_equals_the_background_has_only_zeros():
    assert explain(curved, np.ones(3), np.ones(3)).every_group_value().tolist() == [0] * 8


def test_a_row_that_dropped_its_table_asks_the_model_again_unless_it_was_saved(tmp_path):
    result = explain_many(curved, DATA[:2], DATA[2:3])[1]
    assert_allclose(result.every_group_value(), expected_values(curved, DATA[1], DATA[2:3]), atol=1e-9)
    result.save(tmp_path / "saved.json")
    with pytest.raises(EsvbenchError, match="saved result does not hold"):
        esvbench.load(tmp_path / "saved.json").every_group_value()


def test_the_values_cannot_be_changed_behind_the_results_back():
    with pytest.raises(ValueError, match="read-only"):
        esvbench.solve([0, 1, 2, 5]).every_group_value()[3] = 0


def test_an_estimate_is_refused():
    with pytest.raises(EsvbenchError, match="needs an exact result"):
        explain(curved, DATA[0], DATA[1], budget=200).every_group_value()


@pytest.mark.parametrize("features", [60, 2000])
def test_more_groups_than_fit_in_memory_are_refused(features):
    data = np.random.default_rng(0).normal(size=(9, features))
    with pytest.raises(EsvbenchError, match="GiB of memory"):
        explain(DecisionTreeRegressor().fit(data, data[:, 0]), data[0], data).every_group_value()

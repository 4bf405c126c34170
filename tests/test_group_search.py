"""The quick ways to top groups, against the plain ones."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor

import esvbench
from esvbench.solvers.structured import groups

DATA = np.random.default_rng(0).normal(size=(700, 70))
TARGET = (DATA[:, :19] * np.roll(DATA[:, :19], 1, axis=1) * np.sign(DATA[:, 1:20]) + DATA[:, :19]) @ 0.85 ** np.arange(
    19
)


@pytest.mark.slow
@pytest.mark.parametrize("has_background", [True, False])
@pytest.mark.parametrize(
    "model", [LGBMRegressor(n_estimators=20, verbose=-1), RandomForestRegressor(1, random_state=0)]
)
def test_screening_gives_exact_values_of_groups_that_are_as_good(model, has_background, monkeypatch):
    data = DATA[:, :16]
    results = esvbench.explain_many(model.fit(data, TARGET), data, data[:20] if has_background else None)
    monkeypatch.setattr(groups, "_MOST_WORK", 0)
    listed = results.top_groups(7)
    monkeypatch.setattr(groups, "_MOST_LISTING_WORK", 0)
    screened = results.top_groups(7)
    assert screened.proven_best.tolist() == [True] + [False] * 6 and listed.proven_best[:3].all()
    assert_allclose(screened.group_value, [results.group_value(group).abs().mean() for group in screened.features])
    assert_allclose(screened.group_value, listed.group_value, rtol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("width", [19, 70])
def test_the_searched_groups_of_a_saved_row_have_their_true_values(width, tmp_path):
    data = DATA[:, :width]
    results = esvbench.explain_many(LGBMRegressor(verbose=-1).fit(data, TARGET), data[:3], data[-20:])
    results.save(tmp_path / "rows.json")
    for result, loaded in zip(results, esvbench.load(tmp_path / "rows.json"), strict=True):
        top = loaded.top_groups()
        assert top["size"].max() > 5 and top.proven_best.tolist() == (top["size"] <= 3).tolist()
        assert_allclose(top.group_value, list(map(result.group_value, top.features)))
        assert_allclose(top.group_value[:3], result.top_groups().group_value[:3])
        assert_allclose(loaded.listed_groups().group_value, result.listed_groups().group_value, atol=1e-12)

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
@pytest.mark.parametrize("has_background", [True, False])
@pytest.mark.parametrize("width", [19, 70])
def test_the_searched_groups_of_a_saved_row_have_their_true_values(width, has_background, tmp_path):
    data = DATA[:, :width]
    model, background = LGBMRegressor(verbose=-1).fit(data, TARGET), data[-20:] if has_background else None
    results = esvbench.explain_many(model, data[:18], background)[[17, 0, 1, 15, 16]]  # From two blocks of rows.
    results.save(tmp_path / "rows.json")
    for result, loaded in zip(results, esvbench.load(tmp_path / "rows.json"), strict=True):
        top = loaded.top_groups()
        assert top["size"].max() > 5 and top.proven_best.tolist() == (top["size"] <= 3).tolist()
        assert_allclose(top.group_value, list(map(result.group_value, top.features)))
        assert_allclose(top.group_value[:3], result.top_groups().group_value[:3])
        assert_allclose(loaded.listed_groups().group_value, result.listed_groups().group_value, atol=1e-12)
    with pytest.warns(UserWarning, match="only groups of up to 2 features; explain again with max_group_size=4"):
        assert esvbench.load(tmp_path / "rows.json").top_groups(4)["size"].tolist() == [1, 2]


@pytest.mark.parametrize("has_background", [True, False])
def test_the_search_comes_close_to_the_best_groups(has_background):
    data = DATA[:, :18]
    model, background = LGBMRegressor(n_estimators=30, verbose=-1).fit(data, TARGET), data[-20:]
    for result in esvbench.explain_many(model, data[:4], background if has_background else None):
        searched, best = result.to_dict()["top_groups"], result.top_groups().set_index("size")["group_value"]
        shares = [group["group_value"] / best[group["size"]] for group in searched]
        assert len(shares) > 4 and min(shares) > 0.9 and max(shares) < 1 + 1e-9

"""Boosters keep their columns' labels as text, and still take the frame that they were trained on."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from esvbench import explain, explain_many

LABELS = {
    "levels": pd.MultiIndex.from_tuples([("a", "x"), ("a", "y z"), ("b", "")]),
    "levels with numbers": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    "tuples": pd.Index([("a", "x"), ("a", "y"), ("b", 1)], tupleize_cols=False),
    "numbers": pd.Index([2, 0, 1]),
    "fractions": pd.Index([0.5, 1.0, 2.25]),
    "dates": pd.date_range("2020-01-01", periods=3),
}
BOOSTERS = {
    "xgboost": lambda library: library.XGBRegressor(n_estimators=3, n_jobs=1),
    "lightgbm": lambda library: library.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1),
    "catboost": lambda library: library.CatBoostRegressor(3, verbose=0, allow_writing_files=False, thread_count=1),
}
# LightGBM refuses the commas and colons in the text of the others.
CASES = [(library, labels) for library in ("xgboost", "catboost") for labels in LABELS]
CASES += [("lightgbm", "numbers"), ("lightgbm", "fractions")]


@pytest.mark.parametrize(("library", "labels"), CASES)
def test_a_booster_takes_its_own_frame_whatever_the_labels(library, labels):
    matrix = np.random.default_rng(0).normal(size=(60, 3))
    frame = pd.DataFrame(matrix, columns=LABELS[labels])
    model = BOOSTERS[library](pytest.importorskip(library)).fit(frame, matrix @ [1, 2, 0])
    expected, reordered = model.predict(frame[:3]), frame.iloc[:, ::-1]
    assert_allclose(explain_many(model, frame[:3], frame).predictions, expected, atol=1e-5)
    assert_allclose(explain_many(model, reordered[:3], reordered).predictions, expected, atol=1e-5)
    assert_allclose(explain_many(model, frame[:3], matrix).predictions, expected, atol=1e-5)
    assert explain(model, frame.iloc[0], frame).prediction == pytest.approx(expected[0], abs=1e-5)

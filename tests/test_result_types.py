"""What the result types show to a user, and how they meet a user's mistakes."""

import inspect
import io
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import esvbench
from esvbench.explaining.methods.base import Method
from esvbench.results import registry
from esvbench.solvers.answers import EffectAnswers

FRAME = pd.DataFrame({"a": [3.0, 0, 1, 2], "b": [2, 0, 1, 3], "c": [1.0, 0, 2, 3]})
ZEROS = FRAME[1:2]

SHOWN = "plot plot_kinds save"
COMMON = f"{SHOWN} method features feature_values value_function dropped_shortcuts effects reasons to_frame"
ROW = f"{COMMON} row varies output target prediction exact model_rows to_dict"
ROWS = f"{COMMON} targets predictions importance importance_std_error cohorts"
SHAPLEY = (
    "shapley std_error solver to_shap interactions interaction_std_error interaction_index "
    "group_value group_std_error top_groups"
)


def classifier(batch):
    score = (2 * batch["a"] - batch["b"] + batch["c"]) / 20 + 0.4
    return np.c_[1 - score, score]


SHAPLEY_ROWS, LIME_ROWS, PATTERN_ROWS = (
    function(classifier, FRAME, ZEROS)
    for function in (esvbench.explain_many, esvbench.linear_lime_many, esvbench.minimal_patterns_many)
)
NAMES = [
    (
        SHAPLEY_ROWS[0],
        f"{ROW} {SHAPLEY} base_value base_std_error extended_value listed_groups groups_of_size every_group_value",
    ),
    (LIME_ROWS[0], f"{ROW} weights std_error intercept r_squared samples rows_per_sample"),
    (PATTERN_ROWS[0], f"{ROW} patterns masks scores strict finished"),
    (SHAPLEY_ROWS, f"{ROWS} {SHAPLEY} base_values top_interactions"),
    (LIME_ROWS, f"{ROWS} weights std_error"),
    (PATTERN_ROWS, ROWS),
    (SHAPLEY_ROWS.cohorts("b"), f"{SHOWN} by importance importance_std_error to_shap"),
]
EACH_TYPE = pytest.mark.parametrize(("result", "names"), NAMES, ids=[type(result).__name__ for result, _ in NAMES])


@EACH_TYPE
def test_a_result_shows_only_documented_names(result, names):
    shown = {name for name in dir(result) if not name.startswith("_")}
    assert shown - set(dir(dict) if isinstance(result, dict) else ()) == set(names.split())
    assert all(getattr(type(result), name).__doc__ for name in set(names.split()) - {"method", "by"})


@EACH_TYPE
def test_every_method_refuses_a_wrong_call_with_our_error(result, names):
    methods = [getattr(result, name) for name in names.split() if inspect.ismethod(getattr(result, name))]
    for method in methods:
        with pytest.raises(esvbench.EsvbenchError):
            method(no_such_option=1)
        with pytest.raises(esvbench.EsvbenchError):
            method(1, 2, 3)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: SHAPLEY_ROWS.reasons(direction=["up"]),
        lambda: SHAPLEY_ROWS[0].reasons(0),
        lambda: SHAPLEY_ROWS[0].top_groups(direction=np.array(["up", "down"])),
        lambda: SHAPLEY_ROWS.cohorts([[1], [1, 2], [3], [4]]),
        lambda: SHAPLEY_ROWS.cohorts("b")["no such cohort"],
        lambda: SHAPLEY_ROWS.plot(["beeswarm"]),
        lambda: SHAPLEY_ROWS.plot("dependence", by="a"),
        lambda: SHAPLEY_ROWS.plot(ax=Figure()),
        lambda: SHAPLEY_ROWS.save(io.BytesIO()),
        lambda: SHAPLEY_ROWS.save("a\0"),
        lambda: esvbench.load(None),
        lambda: esvbench.load(),
    ],
)
def test_a_wrong_argument_is_our_error(mistake):
    with pytest.raises(esvbench.EsvbenchError):
        mistake()


def test_one_rows_reasons_are_its_largest_effects():
    result = SHAPLEY_ROWS[0]
    expected = {"feature": ["a", "b"], "value": [3, 2], "shapley": pytest.approx([0.3, -0.1])}
    assert result.reasons(2).to_dict("list") == expected
    assert result.reasons(5, "up")["feature"].tolist() == ["a", "c"]
    assert result.reasons(direction="down")["feature"].tolist() == ["b"]
    assert SHAPLEY_ROWS[1].reasons().empty  # This row is the background.
    assert PATTERN_ROWS[0].reasons().to_dict("list") == {"feature": ["a"], "value": [3]}


@pytest.mark.slow
def test_words_in_a_class_label_do_not_change_the_report(tmp_path):
    model = LogisticRegression().fit(FRAME, ["raw score", "top of class 1", "raw score", "other"])
    results = esvbench.linear_lime_many(model, FRAME, FRAME, samples="all")
    results.save(tmp_path / "report.html")
    assert "class top of class 1 (1 row)" in repr(results)
    assert "Log-odds of -2, 0 and 2" not in (tmp_path / "report.html").read_text("utf-8")


def test_an_old_file_has_its_quantity_read_from_its_words(tmp_path):
    text = (Path(__file__).parent / "formats" / "v2" / "lime.json").read_text()
    (tmp_path / "old.json").write_text(text.replace('"prediction"', '"raw score of class 1"'))
    result = esvbench.load(tmp_path / "old.json")
    result.save(tmp_path / "report.html")
    assert result.output == "raw score of class 1"
    assert "<dt>Raw score" in (tmp_path / "report.html").read_text("utf-8")


@dataclass(frozen=True)
class Alone(Method):
    name = "alone"

    def answer(self, problem):
        values = problem.game(np.eye(problem.game.players, dtype=bool))
        return [EffectAnswers.exactly(problem.game, output, values[:, output]) for output in problem.outputs]


@pytest.mark.slow
def test_a_new_method_has_every_view_and_file_by_default(tmp_path, monkeypatch):
    monkeypatch.setitem(registry.METHODS, "alone", f"{__name__}:Alone")
    results = esvbench.Explainer(lambda batch: batch.sum(axis=1), ZEROS).run(Alone(), FRAME)
    assert results[0].to_dict()["effect"] == {"a": 3, "b": 2, "c": 1}
    for shown in (results, results[0]):
        assert "effect" in repr(shown)
        for kind in shown.plot_kinds:
            assert shown.plot(kind, ax=Figure().add_subplot(), **({"by": "b"} if kind == "cohorts" else {})).has_data()
        for suffix in ("csv", "parquet", "png", "html", "json"):
            shown.save(tmp_path / f"out.{suffix}")
        for restored in (esvbench.load(tmp_path / "out.json"), pickle.loads(pickle.dumps(shown))):
            assert_frame_equal(restored.to_frame(), shown.to_frame())

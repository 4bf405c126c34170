"""The report's options, words and numbers."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from scipy.special import expit

import esvbench
from esvbench.errors import InputError

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(RANDOM.normal(size=(900, 3)), columns=["pay", "debt", "age"])
DATA["job"] = pd.Categorical(RANDOM.choice([10, 20, 30, 40, 50], 900, p=[0.4, 0.3, 0.2, 0.05, 0.05]))
SIGNAL = DATA.debt * (2 + DATA.age) - DATA.pay + (DATA.job == 20)
MODEL = LGBMClassifier(n_estimators=15, verbose=-1).fit(DATA, (SIGNAL > 1).astype(int))
RESULTS = esvbench.explain_many(MODEL, DATA, DATA[:50], model_output="raw")


def words_of(path):
    """The page's text, and that of its figures."""
    page = path.read_text("utf-8")
    return " ".join([page, *(base64.b64decode(data).decode() for data in re.findall(r'svg\+xml;base64,([^"]+)', page))])


@pytest.mark.slow
def test_it_takes_a_title_notes_and_class_names_and_gives_probabilities(tmp_path):
    options = {"title": "<Loans>", "notes": "First.\nSecond.", "class_names": ["repaid", "default"]}
    RESULTS.save(tmp_path / "a.html", sections=["examples", "terms"], **options)
    words, highest = words_of(tmp_path / "a.html"), RESULTS.predictions.idxmax()
    assert "<h1>&lt;Loans&gt;</h1>" in words and "<p>Second.</p>" in words and "towards class default" in words
    assert f"a probability of {expit(RESULTS.base_values[0]):.1%}" in words
    assert f"Row {highest}:" in words and f"(probability {MODEL.predict_proba(DATA)[highest, 1]:.1%})" in words
    assert f"Row {RESULTS.predictions.idxmin()}:" in words
    assert not re.search("class 1|extended.value|proven.best|mean size", words, re.IGNORECASE)


@pytest.mark.slow
def test_no_figure_of_many_rows_names_a_single_persons_value(tmp_path):
    people = DATA[:60].assign(job=["Zebedee", *["clerk"] * 59], pay=1234.5 + np.arange(60))
    model = lambda rows: rows.pay * rows.debt * rows.age + 1e4 * rows.job.str.len()  # noqa: E731
    results = esvbench.explain_many(model, people, people[1:5], groups={"money": ["pay", "debt"]})
    results.save(tmp_path / "a.html", sections=["effects", "dependence"])
    words = words_of(tmp_path / "a.html")
    assert "clerk" in words and "(in money)" in words and not re.search(r"Zebedee|>12\d\d\.5", words)


@pytest.mark.slow
def test_examples_can_be_left_out(tmp_path):
    RESULTS.save(tmp_path / "a.html", sections=["importance", "groups"])
    assert not re.search(r"Row \d|pay = ", words_of(tmp_path / "a.html"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"sections": ["example"]}, "Unknown section"), ({"class_names": {"yes": "default"}}, "class '1' has no name")],
)
def test_mistyped_options_are_refused(options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        RESULTS.save(tmp_path / "a.html", **options)


def test_a_feature_has_the_same_value_in_every_figure():
    importance, groups = (RESULTS.plot(kind).texts[0].get_text() for kind in ("importance", "groups"))
    assert importance == groups == f"{RESULTS.importance().iloc[0]:.3g}"


@pytest.mark.slow
def test_the_command_takes_the_same_options(cli, tmp_path):
    MODEL.booster_.save_model("model.txt")
    DATA.to_parquet("data.parquet")
    options = ("--title", "Loans", "--note", "Checked.", "--class-names", "1=default", "--sections", "examples")
    outcome = cli(
        "explain", "model.txt", "data.parquet", "--row", "all", "--background", "none", *options, "--out", "a.html"
    )
    words = words_of(tmp_path / "a.html")
    assert not outcome.status and all(text in words for text in ("<h1>Loans", "Checked.", "class default"))
    assert f"Row {RESULTS.predictions.idxmax()}:" in words and "<h3>Importance" not in words


def test_a_beeswarm_tells_the_commonest_categories_and_groups_apart():
    results = esvbench.explain_many(MODEL, DATA, DATA[:50], model_output="raw", groups={"money": ["age", "debt"]})
    assert {text.get_text() for text in results.plot().texts} == {"colour: debt", "● 10", "● 20", "● 30", "● 2 others"}
    labels = [label.get_text() for label in results[0].plot().get_yticklabels()]
    assert f"money: debt = {DATA.debt[0]:.6g}, age = {DATA.age[0]:.6g}" in labels


@pytest.mark.slow
def test_shap_gets_all_classes_in_one_object():
    shap = pytest.importorskip("shap")
    model = LGBMClassifier(n_estimators=5, verbose=-1).fit(DATA, pd.qcut(SIGNAL, 3, labels=["low", "mid", "top"]))
    by_class = esvbench.explain_many(model, DATA[:60], target="all")
    explanation = by_class.to_shap()
    assert list(explanation.output_names) == ["low", "mid", "top"] and by_class["mid"].to_shap().output_names == "mid"
    assert_allclose(explanation.values, shap.TreeExplainer(model)(DATA[:60]).values, atol=1e-9)
    assert_allclose(explanation[:, :, "top"].values, by_class["top"].shapley)
    with pytest.raises(ValueError):  # This is how shap tells a category, which it then draws in grey.
        explanation.data[:, 3].astype(float)
    shap.plots.beeswarm(explanation[:, :, "top"], show=False)
    shap.plots.scatter(explanation[:, "job", "top"], color=explanation[:, "pay", "top"], show=False)
    shap.plots.scatter(by_class["top"].to_shap()[:, "pay"], color=by_class["top"].to_shap(), show=False)
    shap.plots.waterfall(esvbench.explain(model, DATA[:1], target="all").to_shap()[:, "low"], show=False)


def test_a_class_may_be_called_all():
    model = LGBMClassifier(n_estimators=2, verbose=-1).fit(DATA, np.where(SIGNAL > 0, "all", "none"))
    assert esvbench.explain(model, DATA[:1], target="all").target == "all"

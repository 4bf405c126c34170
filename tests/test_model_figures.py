"""Figures and files of many rows."""

import base64
import re
import sys
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

from esvbench import EsvbenchError, explain_many

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
LOANS = pd.DataFrame(
    {
        "amount": np.where(RANDOM.random(300) < 0.1, np.nan, RANDOM.normal(size=300)),
        "$x^$": RANDOM.choice(["_rent", "$a^$", "<script>"], 300),
        "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(RANDOM.integers(0, 900, 300), "D"),
        "insured": RANDOM.random(300) < 0.3,
        "constant": 1,
    }
)


def risk(frame):
    return (
        frame["amount"].fillna(3) * (1 + 2 * (frame["$x^$"] == "_rent"))
        + frame["opened"].dt.year * frame["insured"] / 4000
    )


@cache
def loans():
    return explain_many(risk, LOANS, LOANS[:4])


@cache
def classes():
    data = np.random.default_rng(1).normal(size=(90, 4))
    return RandomForestClassifier(3, random_state=0).fit(data, np.array([*"abc"])[data[:, :3].argmax(axis=1)]), data


def tick_labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


@pytest.mark.parametrize("rows", [1, 2, 300])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("importance", "beeswarm", "groups", "interactions")),
        *(("dependence", {"feature": name}) for name in LOANS),
        *(("dependence", {"color": name}) for name in ("opened", "insured", "constant", False)),
        *(("cohorts", {"by": name}) for name in ("amount", "$x^$", "opened")),
    ],
)
@pytest.mark.filterwarnings("error")
def test_each_figure_draws_on_the_given_axes(kind, options, rows):
    axes = pyplot.figure().add_subplot()
    assert loans()[:rows].plot(kind, ax=axes, **options) is axes and f"{rows} row" in axes.get_title()
    axes.figure.canvas.draw()  # `$x^$` fails here if it is read as mathematics.


def test_bars_are_the_importances_and_say_what_they_leave_out():
    axes, importance = loans().plot("importance", max_features=2), loans().importance()
    assert tick_labels(axes) == [*importance.index[:2], "sum of 3 other features"]
    assert_allclose([bar.get_width() for bar in axes.patches], [*importance[:2], importance[2:].sum()])


def test_a_swarm_is_widest_where_the_rows_are_densest():
    results = explain_many(lambda x: x[:, 0] + 1e-3 * x[:, 1:].sum(axis=1), RANDOM.normal(size=(1500, 4)), np.zeros(4))
    axes = results.plot("beeswarm", max_features=1)
    x, y = axes.collections[0].get_offsets().T
    first = y < 0.5
    assert tick_labels(axes) == ["x0", "sum of 3 other features"]
    assert_allclose(np.sort(x[first]), np.sort(results.shapley["x0"]))
    assert np.abs(y[first & (np.abs(x) < 0.3)]).max() > 3 * np.abs(y[first & (np.abs(x) > 2.3)]).max()


def test_dependence_is_coloured_by_the_strongest_partner_and_shows_gaps():
    axes = loans().plot("dependence", feature="amount")
    legend = axes.get_legend()
    assert legend.get_title().get_text() == "$x^$" and {text.get_text() for text in legend.get_texts()} == {
        *LOANS["$x^$"]
    }
    assert len(axes.collections[0].get_offsets()) == 300 and axes.get_xticklabels(minor=True)[0].get_text() == "missing"


def test_the_matrix_holds_each_pairs_strength():
    axes, pairs = loans().plot("interactions"), loans().top_interactions()
    rows, columns = tick_labels(axes), [label.get_text() for label in axes.get_xticklabels()]
    cells = {frozenset([rows[i], columns[j]]): value for (i, j), value in np.ma.ndenumerate(axes.images[0].get_array())}
    assert_allclose([cells[frozenset(pair)] for pair in pairs["features"]], pairs["strength"])
    assert len(pairs) == 2 and "1 feature with weaker" in axes.get_title()


def test_classes_are_shown_apart():
    model, data = classes()
    predicted, by_class = explain_many(model, data, data[:5]), explain_many(model, data, data[:5], [*"abc"])
    for shown in (predicted, by_class):
        assert [text.get_text()[:7] for text in shown.plot().get_legend().get_texts()] == [
            "class a",
            "class b",
            "class c",
        ]
        assert "class c" in repr(shown)
    assert sum("class b" in label for label in tick_labels(predicted.plot("beeswarm"))) == 4
    assert by_class.importance()["b"].to_dict() == by_class["b"].importance().to_dict()


@pytest.mark.parametrize(
    ("kind", "options", "cause"), [("cohorts", {}, "needs `by`"), ("beeswarm", {"by": 0}, "no option")]
)
def test_a_figures_options_are_checked(kind, options, cause):
    with pytest.raises(EsvbenchError, match=cause):
        loans().plot(kind, **options)


@pytest.mark.filterwarnings("ignore")
def test_shaps_plots_take_the_results():
    shap = pytest.importorskip("shap")
    explanation = loans().to_shap()
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, risk(LOANS))
    for plot in (shap.plots.bar, shap.plots.beeswarm, shap.plots.heatmap):
        plot(explanation[:40], show=False)
    shap.plots.scatter(explanation[:, "insured"], color=explanation[:, "amount"], show=False)
    pyplot.figure()
    assert any(
        "insured" in label and "False" in label
        for label in tick_labels(shap.plots.waterfall(loans()[1].to_shap(), show=False))
    )


def test_to_shap_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(EsvbenchError, match="pip install shap"):
        loans().to_shap()


def test_the_report_opens_with_what_the_model_relies_on_and_keeps_text_as_text(tmp_path):
    loans().save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    opening = page.partition("<img")[0]
    assert all(
        words in opening
        for words in (
            f"relies most on {loans().importance().index[0]}, ",
            "risk",
            "300 rows of 5 features",
            "4 rows",
            "<dt>Output",
        )
    )
    pictures = [base64.b64decode(data).decode() for data in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    assert (
        len(pictures) == 11 and not any("<script" in text for text in [page, *pictures]) and "<dt>Group value" in page
    )


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".png", ".html"])
@pytest.mark.parametrize("targets", [[], ["a", "c"]])
def test_save_writes_what_the_command_does(cli, suffix, targets):
    model, data = classes()
    frame = pd.DataFrame(data).add_prefix("x")
    frame.to_parquet("data.parquet")
    joblib.dump(model, "model.joblib")
    chosen = [word for target in targets for word in ("--target", target)]
    assert (
        cli("explain", "model.joblib", "data.parquet", "--trust", "--row", "0-2", *chosen, "--out", f"a{suffix}").status
        == 0
    )
    explain_many(model, frame[:3], frame, targets or None).save(f"b{suffix}")
    command, ours = (Path(f"{stem}{suffix}").read_bytes() for stem in "ab")
    assert re.sub(rb", from (model.joblib|data.parquet)", b"", command) == ours
    assert suffix != ".html" or b"RandomForestClassifier, from model.joblib" in command


def test_cohorts_are_saved_as_a_page_or_a_figure_and_other_names_are_refused(tmp_path):
    cohorts = loans()[:40].cohorts("insured")
    cohorts.save(tmp_path / "cohorts.html")
    assert "Importance by insured" in (tmp_path / "cohorts.html").read_text("utf-8")
    for shown, name in ((cohorts, "cohorts.csv"), (loans(), "report.pdf")):
        with pytest.raises(EsvbenchError, match="must end in"):
            shown.save(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["cohorts.html"]

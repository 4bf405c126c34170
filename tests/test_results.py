import base64
import csv
import errno
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import esvbench
from esvbench.results.base import as_results
from esvbench.results.overview import Overview
from esvbench.views import export
from esvbench.views.layouts import Layout
from esvbench.views.report_options import ReportOptions

FORMATS = Path(__file__).parent / "formats"
NAMES = ["<script>x</script>", "=1+1", "[red]a[/blue]", "$x^$", "\x1b[31mred", "年齢"]


def classifier(batch):
    score = np.asarray(batch == "@cmd").sum(axis=1) / 6
    return np.c_[1 - score**2, score**2]


ROWS, BACKGROUND = (pd.DataFrame([[text] * 6] * 2, columns=NAMES) for text in ("@cmd", "b"))
MAKERS = {
    "exact": lambda: esvbench.explain(classifier, ROWS.iloc[0], BACKGROUND),
    "estimate": lambda: esvbench.explain(classifier, ROWS.iloc[0], BACKGROUND, budget=40),
    "nothing differs": lambda: esvbench.explain(classifier, ROWS.iloc[0], ROWS),
    "game": lambda: esvbench.solve(np.arange(64.0) ** 2, NAMES),
    "lime": lambda: esvbench.linear_lime(classifier, ROWS.iloc[0], BACKGROUND),
    "patterns": lambda: esvbench.minimal_patterns(classifier, ROWS.iloc[0], BACKGROUND, limit=None),
    "many": lambda: esvbench.explain_many(classifier, ROWS, BACKGROUND),
    "many patterns": lambda: esvbench.minimal_patterns_many(classifier, ROWS, BACKGROUND),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_a_saved_result_comes_back_whole(kind, tmp_path):
    result = MAKERS[kind]()
    result.save(tmp_path / "saved.json")
    loaded = esvbench.load(tmp_path / "saved.json")
    assert type(loaded) is type(result) and repr(loaded) == repr(result)
    assert_frame_equal(loaded.to_frame(), result.to_frame(), check_exact=True)
    if isinstance(result, esvbench.Explanation):
        assert_frame_equal(loaded.interactions, result.interactions, check_exact=True)
        assert loaded.group_value(NAMES[:2]) == result.group_value(NAMES[:2])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", MAKERS)
def test_names_stay_text_when_shown_or_drawn(kind):
    result = MAKERS[kind]()
    assert "\x1b" not in repr(result) and all(name in repr(result) for name in [*NAMES[:4], "\\x1b[31m", "年齢"])
    assert "<script>" not in result._repr_html_() and "&lt;script&gt;" in result._repr_html_()
    for options in [{"kind": name} for name in result.plot_kinds if name not in ("cohorts", "hierarchy")]:
        axes = result.plot(**options)
        axes.figure.canvas.draw()  # `$x^$` fails here if it is read as mathematics.
        assert not any("\x1b" in label.get_text() for label in axes.get_yticklabels())


@pytest.mark.slow
def test_names_stay_text_in_files(tmp_path):
    results = [as_results(MAKERS[kind]()) for kind in ("exact", "lime", "patterns")]
    answers = list(map(Overview.of, results)), lambda suffix: export.lines(results, [suffix], Layout(), None).values()
    export.write(tmp_path / "out.csv", *answers, ReportOptions())
    cells = [cell for row in csv.reader((tmp_path / "out.csv").read_text("utf-8").splitlines()) for cell in row]
    assert {"'=1+1", "'@cmd", "年齢"} <= set(cells) and not any(cell.startswith(("=", "@")) for cell in cells)
    export.write(tmp_path / "out.html", *answers, ReportOptions())
    page = (tmp_path / "out.html").read_text("utf-8")
    pictures = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)', page)]
    assert len(pictures) == 5 and not any("<script" in text for text in [page, *pictures]) and "年齢" in pictures[0]


@pytest.mark.slow
def test_a_waterfall_shows_real_values_and_runs_from_base_to_prediction(adult):
    model, frame = adult
    result = esvbench.explain(model, frame.iloc[5], frame[:20])
    axes = result.plot(max_features=5)
    top, bottom = axes.patches[0], axes.patches[-1]
    (tail, _), (tip, _) = bottom.get_xy()[0], top.get_xy()[2]
    assert (tail, tip) == pytest.approx((result.base_value, result.prediction))
    labels = [label.get_text() for label in axes.get_yticklabels()]
    assert "relationship = Wife" in labels and labels[-1] == "7 other features"
    assert "estimate" in MAKERS["estimate"]().plot().get_title()


def test_version_1_explanations_open():
    """These files are never regenerated: each release must read them as they are."""
    exact, estimate, linear, lime, patterns, many = (
        esvbench.load(FORMATS / "v1" / f"{name}.json")
        for name in ("exact", "estimate", "linear", "lime", "patterns", "many")
    )
    assert exact.shapley.tolist() == pytest.approx([1 / 3] * 3 + [0]) and exact.group_value([0, 1]) == pytest.approx(
        0.5
    )
    assert not estimate.exact and estimate.shapley.sum() == pytest.approx(1) and estimate.group_std_error([0, 1]) > 0
    assert estimate.interactions.shape == (6, 6)
    assert linear.shapley.tolist() == pytest.approx([1, 2]) and linear.base_value == pytest.approx(3)
    assert lime.weights.tolist() == pytest.approx([1, 2])
    assert patterns.patterns == [("x0", "x1", "x2")] and patterns.strict.all()
    assert many.shapley.to_numpy().tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "upgrade esvbench"),
        (lambda text: text[:200], "Cannot read"),
        (lambda text: "[1]", "not a saved"),
        (lambda text: "[" * 100_000, "Cannot read"),
        (lambda text: text.replace('"<f8"', '"|O"'), "unknown dtype"),
        (lambda text: text.replace('"x0",', "").replace('"x1",', ""), "does not fit"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, change, cause):
    (tmp_path / "bad.json").write_text(change((FORMATS / "v1" / "exact.json").read_text()))
    with pytest.raises(esvbench.EsvbenchError, match=cause):
        esvbench.load(tmp_path / "bad.json")


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "saved.json").write_text('"old"')
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(esvbench.EsvbenchError, match="No space left"):
        MAKERS["game"]().save(tmp_path / "saved.json")
    assert [json.loads(path.read_text()) for path in tmp_path.iterdir()] == ["old"]

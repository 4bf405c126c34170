"""Users' text stays text in a spreadsheet, a terminal, a page and a figure."""

import csv
import io
import pickle

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from esvbench import explain_many, linear_lime_many, minimal_patterns_many

TEXTS = ["=1+1", "\x1b[31mred"]
ESCAPED = {"'=1+1", "\\x1b[31mred"}
LABELS = {
    "object": pd.Index(TEXTS, dtype=object),
    "default": pd.Index(TEXTS, name="=name"),
    "string": pd.Index(TEXTS, dtype="string"),
    "large string": pd.Index(TEXTS, dtype=pd.ArrowDtype(pa.large_string())),
    "dictionary": pd.Index(TEXTS, dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
    "categorical": pd.CategoricalIndex(TEXTS),
    "levels": pd.MultiIndex.from_arrays([[1, 2], pd.Categorical(TEXTS)], names=["@shop", "=name"]),
}


def classifier(batch):
    score = (batch["=feature"] == "@value").to_numpy(float)
    return np.c_[1 - score, score]


def explained(labels, method=explain_many):
    rows = pd.DataFrame({"=feature": "@value", "number": -2.5}, labels)
    return method(classifier, rows, pd.DataFrame({"=feature": ["other"], "number": 0.0}))


def cells_of(text):
    """All of them, once none is found to be a formula or to hold an escape character."""
    cells = {cell for line in csv.reader(io.StringIO(text)) for cell in line}
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+")) or "\x1b" in cell]
    return cells


@pytest.mark.parametrize("kind", LABELS)
def test_row_labels_are_escaped_in_csv_whatever_their_type(tmp_path, kind):
    results = explained(LABELS[kind])
    results.save(tmp_path / "saved.csv")
    for text in ((tmp_path / "saved.csv").read_text(), results.reasons().to_csv()):
        assert ESCAPED | {"'=feature", "'@value"} <= cells_of(text)
    assert "-2.5" in cells_of(results.to_frame().to_csv())


def test_labels_of_bytes_are_not_written_raw(tmp_path):
    explained(pd.Index([text.encode() for text in TEXTS])).save(tmp_path / "saved.csv")
    assert "b'=1+1'" in cells_of((tmp_path / "saved.csv").read_text())


@pytest.mark.parametrize("method", [explain_many, linear_lime_many, minimal_patterns_many])
def test_frames_hold_real_values_and_escape_them_in_csv(method):
    results = explained(LABELS["default"], method)
    reasons = results.reasons()
    for frame in (reasons, reasons.head().reset_index(), reasons.T, pickle.loads(pickle.dumps(reasons))):
        assert ESCAPED | {"'=feature", "'@value"} <= cells_of(frame.to_csv())
    assert cells_of(results.to_frame().to_csv()) >= ESCAPED
    assert any("=feature" in cell for cell in cells_of(results[0].to_frame().to_csv()))
    assert reasons.loc["=1+1", ["feature_1", "value_1"]].tolist() == ["=feature", "@value"]


def test_a_frame_without_dangerous_text_is_written_as_pandas_writes_it():
    rows = pd.DataFrame(
        {"count": [-3, 1], "size": [0.5, -np.inf], "name": ["a,b", None], "day": pd.to_datetime(["2024-02-01", None])}
    )
    for labels in (pd.Index([7, 7]), pd.date_range("2024", periods=2), pd.MultiIndex.from_arrays([["a", "b"], [1, 2]])):
        results = explain_many(lambda batch: batch["count"], rows.set_axis(labels), rows)
        for frame in (results.reasons(), results.to_frame(), results[:0].reasons()):
            assert frame.to_csv(sep=";", na_rep="?") == pd.DataFrame(frame).to_csv(sep=";", na_rep="?")


def test_a_workbook_of_reasons_holds_no_formula(tmp_path):
    explained(LABELS["default"]).reasons().to_excel(tmp_path / "reasons.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "reasons.xlsx").active for cell in row]
    assert {cell.value for cell in cells} >= ESCAPED and "f" not in {cell.data_type for cell in cells}


@pytest.mark.slow
@pytest.mark.parametrize("others", [0, 15])
def test_harmless_names_do_not_join_into_a_formula(cli, tmp_path, others):
    names = ["-1", *(f"p{number}" for number in range(others)), "A1"]
    np.save("game.npy", np.arange(2.0 ** len(names)))
    assert cli("solve", "game.npy", f"--players={','.join(names)}", "--out", "groups.csv").status == 0
    groups, last_bit = pd.read_csv("groups.csv")["group"], 2 ** (len(names) - 1)
    assert groups[[1, last_bit, last_bit + 1]].tolist() == ["-1", "A1", "'-1 + A1"]


@pytest.mark.slow
def test_row_labels_stay_text_when_shown_or_drawn(tmp_path):
    result = explained(pd.Index(["<b>$x^$\x1b[31m\n[red]"]))[0]
    spelled = "$x^$\\x1b[31m\\n[red]"
    result.save(tmp_path / "page.html")
    for page in (result._repr_html_(), (tmp_path / "page.html").read_text("utf-8")):
        assert f"&lt;b&gt;{spelled}" in page and "<b>" not in page
    axes = result.plot()
    axes.figure.canvas.draw()  # `$x^$` fails here if it is read as mathematics.
    assert spelled in axes.get_title() and spelled in repr(result)

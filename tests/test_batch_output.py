"""The nightly file: kept columns, the wide layout, reasons, and data that is read a block at a time."""

import gzip
import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression, LogisticRegression

from esvbench import explain_many
from esvbench.errors import InputError
from esvbench.files.tables import blocks, spooling
from esvbench.files.tables.sheet import Hints

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(RANDOM.normal(size=(300, 3)).round(3), columns=["age", "=debt, old", "prediction"])
MODEL = LinearRegression().fit(DATA, DATA @ [1, -2, 3])
IDS = pd.Series([f"{number:05}" for number in range(298)] + ["=1+1", "NA"], name="id")
RESULTS = explain_many(MODEL, DATA, DATA)
COMMAND = ("explain", "model.joblib", "data.csv", "--trust", "--row", "all")


@pytest.fixture
def files(cli):
    joblib.dump(MODEL, "model.joblib")
    DATA.assign(id=IDS).to_csv("data.csv", index=False)
    DATA.to_csv("background.csv", index=False)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(spooling, "_SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(spooling.gc, "collect", lambda: 0)  # After each tiny block, it would take all the time.
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 200)


@pytest.mark.slow
def test_the_wide_layout_has_a_line_for_each_row_with_its_id(cli, files):
    outcome = cli(*COMMAND, "--keep", "id", "--layout", "wide", "--out", "a.parquet", "--out", "a.csv")
    assert "300 rows, from data.csv" in " ".join(outcome.out.split()) and "--out" not in outcome.out
    table = pd.read_parquet("a.parquet")
    assert table["id"].tolist() == IDS.tolist()
    assert_allclose(table[["age", "=debt, old", "shapley_prediction"]], RESULTS.shapley, atol=1e-12)
    assert_allclose(table["prediction"], MODEL.predict(DATA), atol=1e-12)
    text = pd.read_csv("a.csv", dtype=str, keep_default_na=False)
    assert text["id"].tolist() == [*IDS[:-2], "'=1+1", "NA"] and "'=debt, old" in text

    RESULTS.save("b.parquet", layout="wide", keep=IDS)
    assert_frame_equal(pd.read_parquet("b.parquet"), table)


@pytest.mark.parametrize("direction", [None, "up"])
def test_reasons_are_those_of_the_results(cli, files, direction):
    assert not cli(
        *COMMAND, "--reasons", 2, *(["--direction", direction] if direction else []), "--out", "a.parquet"
    ).status
    table, expected = pd.read_parquet("a.parquet"), RESULTS.reasons(2, direction)
    for rank in (1, 2):
        assert table[f"feature_{rank}"].fillna("").tolist() == expected[f"feature_{rank}"].fillna("").tolist()
        assert_allclose(table[f"number_{rank}"], expected[f"value_{rank}"].astype(float))
        assert_allclose(table[f"shapley_{rank}"], expected[f"shapley_{rank}"], atol=1e-12)


def test_kept_columns_follow_their_rows_in_every_format(cli, files):
    assert not cli(*COMMAND[:-1], "7,2-3", "--keep", "ID", "--keep", "age", "--out", "a.csv", "--out", "a.json").status
    assert pd.read_csv("a.csv", dtype=str)["id"].tolist() == IDS[[7, 2, 3]].repeat(3).tolist()
    assert [record["kept"]["id"] for record in json.loads(Path("a.json").read_text())] == ["00007", "00002", "00003"]


def test_parquet_keeps_a_large_id_beside_a_missing_one(cli, files):
    ids = pa.array([None, *range(2**60, 2**60 + 299)])
    pyarrow.parquet.write_table(pa.table(DATA).append_column("id", ids), "data.parquet")
    command = ("explain", "model.joblib", "data.parquet", "--trust", "--row", "all", "--keep", "id", "--reasons", 1)
    assert not cli(*command, "--out", "a.parquet").status
    assert pyarrow.parquet.read_table("a.parquet")["id"].to_pylist() == ids.to_pylist()


def test_every_class_gets_its_own_line(cli, files):
    model = LogisticRegression().fit(DATA, pd.qcut(DATA.age, 3, labels=list("xyz")))
    joblib.dump(model, "model.joblib")
    assert not cli(*COMMAND, "--target", "all", "--model-output", "raw", "--layout", "wide", "--out", "a.csv").status
    assert_allclose(pd.read_csv("a.csv")["prediction"], model.decision_function(DATA).ravel(), atol=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--keep", "ide", "--out", "a.csv"), "lacks the column 'ide'"),
        (("--keep", "prediction", "--out", "a.csv"), "its own column 'prediction'"),
        (("--layout", "wide"), ".csv or .parquet"),
        (("--reasons", 0, "--out", "a.csv"), "reasons"),
        (("--title", "Loans", "--out", "a.csv"), ".html"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(cli, files, options, cause):
    assert cli(*COMMAND, *options).refused(cause)


def test_columns_of_other_rows_are_refused(tmp_path):
    repeating = DATA.set_axis(DATA.index % 2)
    for results, ids in [
        (RESULTS, IDS[5:]),
        (RESULTS, IDS[::-1]),
        (explain_many(MODEL, repeating, DATA), repeating.age),
    ]:
        with pytest.raises(InputError, match="index of keep"):
            results.save(tmp_path / "a.csv", keep=ids)


@pytest.mark.parametrize("keep", [IDS[::-1], {"id": IDS[[9, 4]].to_numpy()}], ids=["by index", "by position"])
def test_kept_columns_follow_a_selection(keep, tmp_path):
    RESULTS[[9, 4]].save(tmp_path / "a.parquet", reasons=1, keep=keep)
    assert pd.read_parquet(tmp_path / "a.parquet")["id"].tolist() == ["00009", "00004"]


def test_a_file_of_only_the_first_row_says_so(cli, files):
    command = ("explain", *COMMAND[1:3], "--trust", "--out", "a.csv")
    assert "only the first of the 300 rows" in cli(*command).err and "first" not in cli(*command, "--row", 0).err


def test_a_groups_values_are_written_in_full(tmp_path):
    row = DATA[:1].assign(age=250000.75, prediction=2.0)
    explain_many(MODEL, row, DATA, groups=[["age", "prediction"]]).save(tmp_path / "a.csv", reasons=1)
    assert pd.read_csv(tmp_path / "a.csv")["value_1"][0] == "250000.75, 2"


def test_a_job_in_blocks_writes_the_same_file(cli, files, request):
    options = ("--background", "background.csv", "--keep", "id", "--layout", "wide", "--reasons", 2)
    assert not cli(*COMMAND, *options, "--out", "whole.csv").status
    request.getfixturevalue("small_blocks")
    assert not cli(*COMMAND, *options, "--out", "blocks.csv").status
    assert_frame_equal(pd.read_csv("blocks.csv"), pd.read_csv("whole.csv"))


def random_table(random, rows):
    """Some columns show what they are only late in the file."""
    late = np.arange(rows) > random.integers(rows)
    columns = {
        "count": pd.Series(random.integers(9, size=rows), dtype="Int64").mask(late & (random.random(rows) < 0.1)),
        "flag": pd.Series(random.random(rows) < 0.5, dtype=object).mask(late & (random.random(rows) < 0.1)),
        "sparse": pd.Series(random.choice(["p", "q"], rows)).where(late),
        "code": np.where(late, "x7", "007"),
        "note": random.choice(['a "b"', "two\nlines", "c; d"], rows),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows), "D"),
        "kind": pd.Categorical(np.where(late, "new", "old")),
    }
    chosen = random.choice(list(columns), 3, replace=False)
    return pd.DataFrame({"number": random.normal(size=rows).round(3)} | {str(name): columns[name] for name in chosen})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_blocks_read_as_the_whole_file_does(seed, tmp_path, request):
    random = np.random.default_rng(seed)
    frame, path = random_table(random, 400), tmp_path / random.choice(["a.csv", "a.csv.gz", "a.parquet"])
    if path.suffix == ".parquet":
        frame.to_parquet(path, row_group_size=90)
    else:
        style = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y"} if seed % 2 else {}
        text = f"A title\n\n{frame.to_csv(index=False, **style)}\nMade by hand\n".encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    frame[:30].to_parquet(tmp_path / "background.parquet")
    arguments = (path, tmp_path / "background.parquet" if seed % 3 else None, list(frame), lambda _: {}, Hints())
    whole = spooling.read_data(*arguments)
    request.getfixturevalue("small_blocks")
    in_blocks = spooling.read_data(*arguments)
    rows = random.integers(400, size=50)
    assert_frame_equal(in_blocks.table.whole(), whole.table.whole())
    assert_frame_equal(in_blocks.table.take(rows).features, whole.table.take(rows).features)
    if whole.background is not None:
        assert_frame_equal(in_blocks.background, whole.background)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_missing_value_far_down_does_not_need_the_whole_file(name, tmp_path, small_blocks, monkeypatch):
    table = pa.table({"count": [*range(999), None], "note": ["two\nlines"] * 1000})
    (pa.csv.write_csv if name == "a.csv" else pyarrow.parquet.write_table)(table, tmp_path / name)
    monkeypatch.setattr(spooling, "_read_whole", lambda *_: pytest.fail("The whole file was read."))
    read = spooling.read_data(tmp_path / name, None, None, lambda _: {}, Hints()).table
    assert len(list(read)) > 5 and read.whole()["count"].equals(table.to_pandas()["count"])


@pytest.mark.slow
def test_an_error_far_down_names_its_line(cli, files, small_blocks):
    DATA.astype(object).mask(np.outer(DATA.index == 250, [True, False, False]), "old").to_csv("data.csv", index=False)
    assert cli(*COMMAND, "--background", "background.csv").refused("line 252", "'old'")

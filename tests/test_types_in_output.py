"""Any type of row label can be saved, and any type of column can be shown, drawn and saved."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib import dates

from esvbench import explain_many, load

DAYS = [datetime.date(2024, 1, day) for day in range(1, 13)]
MOMENTS = pd.to_datetime(DAYS).tolist()


def saved_labels(labels, path):
    """The file's lines, of which there is one for each row."""
    rows = pd.DataFrame({"x": np.arange(len(labels))}, labels)
    explain_many(lambda batch: batch["x"], rows, rows).save(path)
    return pd.read_csv(path, dtype={"row": str}) if path.suffix == ".csv" else pd.read_parquet(path)


@pytest.fixture(autouse=True)
def one_row_in_each_part(monkeypatch):
    """A file's types must not depend on which rows share a part."""
    monkeypatch.setattr("esvbench.views.layouts.Layout.cells_at_once", 1)


@pytest.mark.parametrize("name", ["saved.csv", "saved.parquet"])
def test_a_multiindex_has_a_column_for_each_level(tmp_path, name):
    lines = saved_labels(pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]), tmp_path / name)
    assert lines[["row", "row_0", "row_1"]].to_numpy().tolist() == [["('a', 1)", "a", 1], ["('b', 2)", "b", 2]]


@pytest.mark.parametrize("name", ["saved.csv", "saved.parquet"])
@pytest.mark.parametrize(
    "labels", [[1, "a"], [1, 2.5], [(1, 2.5), (3, 4.5)], [1, 10**30], [1j, 2j], [DAYS[0], MOMENTS[1]]], ids=str
)
def test_labels_that_no_column_type_holds_become_text(tmp_path, name, labels):
    lines = saved_labels(pd.Index(labels, dtype=object, tupleize_cols=False), tmp_path / name)
    assert lines["row"].tolist() == list(map(str, labels))


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index([7, -3]),
        pd.Index([True, False]),
        pd.Index(DAYS[:2]),
        pd.Index([Decimal("1.5"), Decimal("100.5")]),
        pd.period_range("2024-01", periods=2, freq="Q"),
        pd.interval_range(0, 2),
        pd.to_timedelta([1, 2], "h"),
        pd.CategoricalIndex([10, 20]),
        pd.Index(pd.arrays.ArrowExtensionArray(pa.array(["a", "b"], pa.string_view()))),
    ],
    ids=lambda labels: str(labels[0]),
)
def test_labels_keep_their_type_in_parquet_and_their_spelling_in_csv(tmp_path, labels):
    assert saved_labels(labels, tmp_path / "saved.parquet")["row"].tolist() == labels.tolist()
    assert saved_labels(labels, tmp_path / "saved.csv")["row"].tolist() == list(map(str, labels))


@pytest.mark.parametrize("name", ["saved.csv", "saved.parquet"])
def test_a_missing_label_stays_missing(tmp_path, name):
    assert saved_labels(pd.Index([None, "a"], dtype=object), tmp_path / name)["row"].isna().tolist() == [True, False]


def arrow(values, kind):
    return pd.arrays.ArrowExtensionArray(pa.array([None, *values[1:]], kind))


DATE_COLUMNS = {
    "date32": arrow(DAYS, pa.date32()),
    "date64": arrow(DAYS, pa.date64()),
    "Arrow timestamp": arrow(MOMENTS, pa.timestamp("s")),
    "Arrow time zone": arrow([day.tz_localize("Asia/Tokyo") for day in MOMENTS], pa.timestamp("s", "Asia/Tokyo")),
    "time zone": pd.to_datetime([None, *MOMENTS[1:]]).tz_localize("Asia/Tokyo"),
}
COLUMNS = DATE_COLUMNS | {
    "decimal": arrow(list(map(Decimal, range(12))), pa.decimal128(6, 2)),
    "half float": arrow(np.arange(12, dtype=np.float16), pa.float16()),
    "Arrow duration": arrow([day - DAYS[0] for day in DAYS], pa.duration("s")),
    "Arrow boolean": arrow([True, False] * 6, pa.bool_()),
    "nullable": pd.array([None, *range(11)], "Int16"),
    "period": pd.array([None, *MOMENTS[1:]], "period[D]"),
    "bins": pd.cut([np.nan, *range(11)], 3),
}


def explained(column):
    rows = pd.DataFrame({"column": column, "x": np.arange(12.0)})
    return explain_many(lambda batch: batch["x"] * (1 + batch["column"].isna()), rows, rows)


@pytest.mark.parametrize("kind", DATE_COLUMNS)
def test_dates_are_drawn_at_their_own_wall_clock_time(kind):
    dots = explained(COLUMNS[kind]).plot("dependence", feature="column").collections[0].get_offsets()
    assert np.sort(dots[:, 0])[1:].tolist() == pytest.approx(dates.date2num(DAYS[1:]), abs=0.16)  # Dots are jittered.


@pytest.mark.slow
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_of_any_type_is_shown_drawn_and_saved(tmp_path, kind):
    results = explained(COLUMNS[kind])
    assert "missing" in repr(results[0]) and results.reasons(1)["feature_1"].notna().all()
    cohorts = results.cohorts("column")
    assert sum(map(len, cohorts.values())) == 12 and len(cohorts["missing"]) == 1
    for options in ({}, {"kind": "dependence", "feature": "x", "color": "column"}):
        assert len(results.plot(**options).collections[0].get_offsets()) >= 12
    results.save(tmp_path / "saved.json")
    assert repr(load(tmp_path / "saved.json")[1]) == repr(results[1])
    results[:2].save(tmp_path / "saved.csv")
    assert pd.read_csv(tmp_path / "saved.csv")["value"].isna().sum() == 1

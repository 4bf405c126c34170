"""The command on a saved frame gives what the library gives on the frame itself."""

import csv
import datetime
import gzip
import io
import re
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from esvbench import explain_many

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def run(cli, model, data, *options):
    if not isinstance(model, str):
        joblib.dump(model, "model.joblib")
    source = model if isinstance(model, str) else "model.joblib"
    return cli("explain", source, data, "--trust", "--row", "all", "--format", "json", *options)


def check_same(outcome, model, frame, background=None, tolerance=1e-9):
    expected = explain_many(model, frame, frame if background is None else background)
    records = outcome.json
    assert [record["prediction"] for record in records] == pytest.approx(expected.predictions.tolist(), abs=tolerance)
    values = np.array([list(record["shapley"].values()) for record in records])
    assert values == pytest.approx(expected.shapley.to_numpy(), abs=tolerance)


def as_r_writes(frame, separator, decimal):
    def cell(value):
        if pd.isna(value):
            return "NA"
        if isinstance(value, str):
            return '"' + value.replace('"', '""') + '"'
        if isinstance(value, pd.Timestamp):
            return str(value.date())
        return str(value).upper() if isinstance(value, bool) else f"{value:.15g}".replace(".", decimal)

    rows = [["", *frame.columns], *([str(number + 1), *row] for number, *row in frame.astype(object).itertuples())]
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows).encode()


def as_excel_writes(frame, **options):
    shown = frame.assign(flag=frame["flag"].map({True: "TRUE", False: "FALSE"}))
    return shown.to_csv(index=False, lineterminator="\r\n", float_format="%.15g", **options)


def as_workbook(frame):
    stream = io.BytesIO()
    frame.to_excel(stream, index=False)
    return stream.getvalue()


WRITERS = {
    "pandas.csv": lambda frame: frame.to_csv().encode(),
    "pandas-quoted.csv": lambda frame: frame.to_csv(quoting=csv.QUOTE_NONNUMERIC).encode(),
    "pandas.tsv.gz": lambda frame: gzip.compress(frame.to_csv(sep="\t", index=False).encode()),
    "pandas.parquet": lambda frame: frame.to_parquet(),
    "pandas.xlsx": as_workbook,
    "r.csv": lambda frame: as_r_writes(frame, ",", "."),
    "r2.csv": lambda frame: as_r_writes(frame, ";", ","),
    "excel.csv": lambda frame: as_excel_writes(frame, date_format="%m/%d/%Y").encode("utf-8-sig"),
    "excel-de.csv": lambda frame: as_excel_writes(frame, sep=";", decimal=",", date_format="%d.%m.%Y").encode("cp1252"),
    "excel.txt": lambda frame: as_excel_writes(frame, sep="\t").encode("utf-16"),
}
WRAPPERS = [
    lambda model: model,
    lambda model: VotingRegressor([("a", model)]),
    lambda model: StackingRegressor([("a", model)], cv="prefit"),
    lambda model: GridSearchCV(model, {}, cv=2),
    lambda model: TransformedTargetRegressor(FrozenEstimator(model)),
]
WORDS = [
    "NA",
    "None",
    "null",
    "?",
    "-",
    "1",
    "1.0",
    "a,b",
    'say "x"',
    "two\nlines",
    "Größe",
    "TRUE",
    "x;y",
    "2020-01-02",
]


def day_of_year(frame):
    return frame["day"].dt.dayofyear.fillna(0).to_frame()


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(WORDS), min_size=2, max_size=4, unique=True), st.integers(0, 10**6))
def test_a_saved_frame_gives_the_librarys_values(cli, name, words, seed):
    random, rows = np.random.default_rng(seed), 8
    frame = pd.DataFrame(
        {
            "text": pd.Series(np.resize([*words, "plain"], rows), dtype=object).mask(np.arange(rows) == 6),
            "kind": pd.Categorical(random.choice([10, 20, 30], rows)),
            "size": np.r_[1200.25, np.nan, random.normal(size=rows - 2) * 10.0 ** random.integers(-3, 5)],
            "day": pd.to_datetime(["2021-01-31", None]).append(pd.to_datetime(random.integers(0, 9000, 6), unit="D")),
            "code": random.choice(["01067", "10115", "007"], rows),
            "flag": random.random(rows) < 0.5,
        }
    )
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["text", "kind", "code"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["size"]),
        (FunctionTransformer(day_of_year), ["day"]),
        remainder="passthrough",
    )
    target = random.normal(size=rows)
    model = WRAPPERS[seed % len(WRAPPERS)](make_pipeline(encode, Ridge()).fit(frame, target)).fit(frame, target)
    Path(name).write_bytes(WRITERS[name](frame))
    check_same(run(cli, model, name), model, frame)


def one_hot_model(frame, target, *front, last=None):
    return make_pipeline(*front, OneHotEncoder(handle_unknown="ignore"), last or LinearRegression()).fit(frame, target)


ALLEYS = pd.DataFrame({"alley": ["Pave", "Grvl", "NA"] * 2})


def test_a_category_named_na_inside_a_wrapper(cli):
    ALLEYS.to_csv("data.csv", index=False)
    voting = VotingRegressor([("a", one_hot_model(ALLEYS, [10, 20, 90] * 2))]).fit(ALLEYS, [10, 20, 90] * 2)
    assert run(cli, voting, "data.csv").json[2]["prediction"] == pytest.approx(90)
    labels = [0, 0, 1] * 2
    calibrated = CalibratedClassifierCV(one_hot_model(ALLEYS, labels, last=LogisticRegression()), cv=2)
    check_same(run(cli, calibrated.fit(ALLEYS, labels), "data.csv"), calibrated, ALLEYS)


def test_an_encoder_behind_a_step_that_hands_the_column_on(cli):
    frame = ALLEYS.assign(size=[1.5, np.nan, 2, 3, 4, 5])
    fill = make_column_transformer((SimpleImputer(), ["size"]), remainder="passthrough").set_output(transform="pandas")
    encode = make_column_transformer((OneHotEncoder(), ["remainder__alley"]), remainder="passthrough")
    model = make_pipeline(fill, encode, Ridge()).fit(frame, range(6))
    frame.assign(alley=frame["alley"].str.upper()).to_csv("data.csv")
    check_same(run(cli, model, "data.csv"), model, frame)


def test_an_imputers_own_word_for_a_missing_value_reaches_it(cli):
    frame = pd.DataFrame({"job": ["a", "?", "b", "a"]})
    model = one_hot_model(frame, [1, 1, 5, 1], SimpleImputer(missing_values="?", strategy="most_frequent"))
    frame.to_csv("data.csv")
    check_same(outcome := run(cli, model, "data.csv"), model, frame)
    assert "Warning" not in outcome.err


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
def test_a_float32_category(cli, name):
    frame = pd.DataFrame({"dose": np.float32([0.1, 0.2, 0.7])})
    saved = pd.DataFrame({"dose": [0.1, 0.2, 0.7]})
    saved.to_csv(name) if name.endswith("csv") else saved.to_excel(name)
    check_same(run(cli, model := one_hot_model(frame, [1, 2, 9]), name), model, frame)


def test_names_that_pandas_made_up(cli):
    Path("data.csv").write_text(",a,a\n0,1,7\n1,4,2\n2,2,2\n3,0,1\n")
    frame = pd.read_csv("data.csv")
    check_same(run(cli, model := Ridge().fit(frame, [1, 5, 2, 0]), "data.csv"), model, frame)


@pytest.mark.parametrize("data", ["data.csv", "data.parquet"])
def test_data_and_background_get_the_same_types(cli, data):
    Path("codes.py").write_text("def f(x):\n    return (x['zip'] == '10115') + (x['n'].astype(str) == '2.0') * 10\n")
    frame = pd.DataFrame({"zip": [10115], "n": [2]})
    frame.to_csv(data) if data.endswith("csv") else frame.to_parquet(data)
    Path("others.csv").write_text("zip,n\n01067,\nA1067,\n10115,2\n10115,2\n")
    (record,) = run(cli, "codes:f", data, "--background", "others.csv").json
    assert (record["prediction"], record["base_value"]) == (11, 5.5)


def test_dates_in_one_file_and_numbers_in_the_other_are_refused(cli):
    Path("zero.py").write_text("def f(x):\n    return [0] * len(x)\n")
    Path("data.csv").write_text("day,n\n45000,1\n")
    Path("others.csv").write_text("day,n\n2024-01-31,1\n")
    assert run(cli, "zero:f", "data.csv", "--background", "others.csv").refused("numbers in data.csv", "--text")


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("data.xlsx")


IDENTITY = LinearRegression().fit(pd.DataFrame({"a": [0.0, 1]}), [0, 1])


@pytest.mark.parametrize(("below", "options"), [("2,5", ()), (2.5, ("--decimal", ",")), ("2,5", ("--decimal", ","))])
def test_a_typed_cell_is_never_parsed_again(cli, below, options):
    workbook(["a"], [1.234], [below])
    assert [one["prediction"] for one in run(cli, IDENTITY, "data.xlsx", *options).json] == pytest.approx([1.234, 2.5])


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet"])
def test_typed_text_stays_text_but_for_a_workbooks_dates(cli, name):
    Path("kinds.py").write_text("def f(x):\n    return x.map(lambda cell: isinstance(cell, str)) @ [1, 10]\n")
    frame = pd.DataFrame({"code": ["12", "34"], "day": ["2020-01-02", "2020-01-03"]})
    frame.to_excel(name) if name.endswith("xlsx") else frame.to_parquet(name)
    assert run(cli, "kinds:f", name).json[0]["prediction"] == (1 if name.endswith("xlsx") else 11)
    assert run(cli, "kinds:f", name, "--number", "code", "--text", "day").json[0]["prediction"] == 10


@pytest.mark.parametrize(
    ("cell", "causes"),
    [
        ("=A2*2", ("cell A3", "no saved value")),
        (datetime.date(2020, 1, 2), ("line 3", "is a date")),
        ("#DIV/0!", ("line 3",)),
    ],
)
def test_a_cell_that_is_no_number_is_named(cli, cell, causes):
    workbook(["a", "note"], [1, "=1+1"], [cell, None])
    assert run(cli, IDENTITY, "data.xlsx").refused(*causes)


@pytest.mark.parametrize(("value", "settings"), [(2, b'fullCalcOnLoad="1"'), (0, b""), (0, b'fullCalcOnLoad="0"')])
def test_a_formula_is_read_as_its_saved_value(cli, value, settings):
    workbook(["a"], [1], ["=A2*2"])
    with zipfile.ZipFile("data.xlsx") as source, zipfile.ZipFile("saved.xlsx", "w") as saved:
        for name in source.namelist():
            content = re.sub(rb"<v></v>|<v ?/>", b"<v>%d</v>" % value, source.read(name))
            saved.writestr(name, content.replace(b'fullCalcOnLoad="1"', settings))
    assert run(cli, IDENTITY, "saved.xlsx").json[1]["prediction"] == pytest.approx(value)


@pytest.mark.parametrize("number_format", ["General", "yyyy-mm-dd", "[h]:mm"])
def test_the_zero_that_xlsxwriter_saves_for_a_formula_is_no_value(cli, number_format):
    with pytest.importorskip("xlsxwriter").Workbook("data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["a", 0])
        sheet.write_formula("A3", "=A2*2", book.add_format({"num_format": number_format}))
    assert run(cli, IDENTITY, "data.xlsx").refused("cell A3", "no saved value")


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_a_row_with_only_an_id_keeps_its_place(cli, name):
    frame = pd.DataFrame({"id": [1, 2, 3], "a": [1.0, np.nan, 3]})
    frame.to_csv(name, index=False) if name.endswith("csv") else frame.to_parquet(name)
    model = make_pipeline(SimpleImputer(), LinearRegression()).fit(frame[["a"]], [1, 2, 3])
    check_same(run(cli, model, name), model, frame)


@pytest.mark.parametrize(
    ("content", "option", "first"),
    [
        ("2021,2022,2023\n5,6,1\n2,2,2\n", "--header", 12),
        ("3,2,1\n5,6,1\n2,2,2\n", "--no-header", 6),
        ("0,1,2\n5,6,1\n2,2,2\n", "--no-header", 3),
        ("5,NA,1\n5,6,1\n2,2,2\n", None, 6),
        (",,7\n5,6,1\n2,2,2\n", None, 7),
        ("0,1,2\n5.5,6,1\n2,2,2\n", None, 12.5),
        ("id,2022,2023\n5,6,1\n2,2,2\n", None, 12),
    ],
)
def test_whether_the_first_row_is_a_header_is_never_guessed(cli, content, option, first):
    Path("data.csv").write_text(content)
    model = make_pipeline(SimpleImputer(strategy="constant"), LinearRegression()).fit(np.eye(4, 3), [1, 1, 1, 0])
    if option:
        assert run(cli, model, "data.csv").refused("line 1", option)
    assert run(cli, model, "data.csv", *filter(None, [option])).json[0]["prediction"] == pytest.approx(first)


@pytest.mark.parametrize("ending", ["Total,3\nAverage,1.5\n", "Average,1.5\n", "\nSum:,3\nn,2\n"])
def test_summary_rows_are_refused(cli, ending):
    Path("data.csv").write_text("name,a\nx,1\ny,2\n" + ending)
    assert run(cli, IDENTITY, "data.csv").refused("row of totals")


def test_a_category_is_no_summary_row(cli):
    frame = pd.DataFrame({"quality": ["Good", "Poor", "Average"]})
    frame.to_csv("data.csv", index=False)
    check_same(run(cli, model := one_hot_model(frame, [3, 1, 2]), "data.csv"), model, frame)


@pytest.mark.parametrize("name", ["data.csv.gz", "data.csv.bz2", "data.csv.xz", "data.csv.zip", "-"])
def test_compressed_text_standard_input_and_a_long_field(cli, name, monkeypatch):
    frame = pd.DataFrame({"note": ["x" * 200_000, "y"], "a": [4, 5]})
    if name == "-":
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(frame.to_csv().encode())))
    else:
        frame.to_csv(name)
    check_same(run(cli, IDENTITY, name), IDENTITY, frame)


@pytest.mark.parametrize("name", ["DATA.CSV.ZST", "data.csv.Zst", "DATA.CSV.GZ", "DATA.CSV.BZ2", "DATA.PARQUET"])
def test_a_suffix_may_have_any_letter_case(cli, name):
    frame = pd.DataFrame({"a": [4, 5]})
    with pa.output_stream(name.lower()) as stream:
        stream.write(frame.to_parquet() if name.endswith("PARQUET") else frame.to_csv().encode())
    Path(name.lower()).rename(name)
    check_same(run(cli, IDENTITY, name), IDENTITY, frame)


PEOPLE = pd.DataFrame({"role": ["cook", "age", "cook", "clerk"], "age": [30, 40, 50, 60]})


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
def test_columns_without_a_header_go_by_position(cli, name):
    model = one_hot_model(PEOPLE, [1, 2, 4, 8])
    save = pd.DataFrame.to_csv if name.endswith("csv") else pd.DataFrame.to_excel
    save(PEOPLE, name, header=False, index=False)
    check_same(run(cli, model, name, "--no-header"), model, PEOPLE)
    PEOPLE.iloc[1:, ::-1].to_csv("named.csv")
    check_same(run(cli, model, name, "--no-header", "--background", "named.csv"), model, PEOPLE, PEOPLE[1:])
    save(PEOPLE.assign(label=1), name, header=False, index=False)
    assert run(cli, model, name, "--no-header").refused("3 columns", "--drop")
    check_same(run(cli, model, name, "--no-header", "--drop", "x2"), model, PEOPLE)


def test_columns_go_by_position_only_when_the_user_says_so(cli):
    Path("data.csv").write_text("1.5\n2.5\n")
    assert run(cli, IDENTITY, "data.csv").refused("lacks the column 'a'", "--no-header")


@pytest.mark.parametrize("content", ["a\n3\n", "a\n3\n3.0\n", "id,a\n1,3\n2,3\n"])
def test_rows_that_are_all_alike_need_a_background(cli, content):
    Path("data.csv").write_text(content)
    Path("others.csv").write_text("a\n1\n")
    assert run(cli, IDENTITY, "data.csv").refused("data.csv", "--background")
    assert run(cli, IDENTITY, "data.csv", "--background", "others.csv").json[0]["shapley"] == {"a": pytest.approx(2)}


SHOPS = pd.DataFrame(
    {
        "k": np.resize([0, 1, 2, 2], 120),
        "grade": pd.Categorical(np.resize(["low", "high", "mid"], 120), ["low", "mid", "high"], ordered=True),
        "store": pd.Categorical(np.resize([30, 10, 20, 20, 10], 120)),
    }
)
SALES = SHOPS["k"] + 2 * SHOPS["grade"].cat.codes + 5 * (SHOPS["store"] == 20)


@pytest.mark.parametrize("columns", [["k", "store"], ["k", "grade", "store"], ["store", "grade", "k"]])
@pytest.mark.parametrize("declared", ["auto", ["k", "store"], ["k"]])
def test_lightgbms_categories_go_to_the_columns_that_had_them(cli, columns, declared):
    model = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=9, min_child_samples=2, verbose=-1, n_jobs=1)
    model.fit(SHOPS[columns], SALES, categorical_feature=declared)
    SHOPS[:15].to_csv("data.csv")
    check_same(run(cli, model, "data.csv"), model, SHOPS[:15])


def test_lightgbm_asks_which_of_two_alike_columns_had_categories(cli):
    frame = pd.DataFrame({"a": SHOPS["k"], "b": pd.Categorical(np.resize([2, 0, 1], 120), [2, 1, 0])})
    model = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=9, min_child_samples=2, verbose=-1, n_jobs=1)
    model.fit(frame, SALES, categorical_feature=["a", "b"])
    frame[:12].to_csv("data.csv")
    assert run(cli, model, "data.csv").refused("'a' or 'b'", "--number")
    check_same(run(cli, model, "data.csv", "--number", "a"), model, frame[:12])


@pytest.mark.parametrize("name", ["xgboost.json", "xgboost.ubj", "lightgbm.txt", "catboost.cbm", "catboost.json"])
@pytest.mark.parametrize("classifies", [False, True])
def test_a_librarys_own_file_needs_no_trust(cli, name, classifies):
    library, frame = (
        pytest.importorskip(name.partition(".")[0]),
        SHOPS.astype({"store": str}).astype({"store": "category"}),
    )
    target, kind = (SALES > 5, "Classifier") if classifies else (SALES, "Regressor")
    target = 1 * target
    if name.startswith("xgboost"):  # It stops early, which only the estimator remembers.
        model = getattr(library, f"XGB{kind}")(enable_categorical=True, early_stopping_rounds=3, n_jobs=1)
        model.fit(frame, target, eval_set=[(frame, target[::-1])], verbose=False).save_model(name)
    elif name.startswith("lightgbm"):
        model = getattr(library, f"LGBM{kind}")(n_estimators=5, verbose=-1, n_jobs=1).fit(frame, target)
        model.booster_.save_model(name)
    else:
        frame = frame if name.endswith("cbm") else frame[["k"]]
        options = {"iterations": 5, "verbose": 0, "allow_writing_files": False, "cat_features": list(frame)[1:]}
        model = getattr(library, f"CatBoost{kind}")(**options).fit(frame, target)
        model.save_model(name, format=name.partition(".")[2])
    frame[:9].to_csv("data.csv")
    check_same(cli("explain", name, "data.csv", "--row", "all", "--format", "json"), model, frame[:9], tolerance=1e-6)


def test_a_file_that_is_no_model_is_named(cli):
    Path("data.csv").write_text("a\n1\n")
    Path("model.json").write_text('{"hello": 1}')
    Path("cut.json").write_text('{"learner": {"attri')
    assert cli("explain", "model.json", "data.csv").refused("not a model that XGBoost")
    assert cli("explain", "cut.json", "data.csv").refused("Cannot read cut.json")

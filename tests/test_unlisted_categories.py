"""Where a model does not list its categories, a cell means what pandas makes of it, or what the model recognises."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from test_reading_data import read_table
from test_round_trip import check_same, run

from esvbench.files.tables.texts import PANDAS_NA_VALUES

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore", "always:.*is no category")]

CELLS = {
    "codes": ["01234", "10115", "00007"],
    "codes with letters": ["01234", "10115", "A1"],
    "booleans": ["TRUE", "FALSE"],
    "booleans and a word": ["TRUE", "FALSE", "maybe"],
    "spaces": [" Paris", " Rome", " São Paulo"],
    "spaced booleans": [" TRUE", " FALSE"],
    "spaced numbers": [" 1", " 2", " +3"],
    "missing": ["NA", "EU", "US"],
    "other missing words": ["None", "null", "n/a", "#NA", "", "na", "?", "-", "x"],
    "codes and missing": ["01234", "10115", "NA"],
    "booleans and missing": ["TRUE", "false", ""],
    "all missing": ["NA", "null"],
}
AS_TEXT = {"dtype": {"kind": str}, "keep_default_na": False}
ROWS = 36


def write(cells, name="data.csv", ending=""):
    lines = [f"{row % 5},{cells[row % len(cells)]}\n" for row in range(ROWS)]
    Path(name).write_text("size,kind\n" + "".join(lines) + ending, encoding="utf-8")
    return np.array([row % 5 + 7 * (row % len(cells)) for row in range(ROWS)])


@pytest.mark.parametrize("ending", ["", "\n\n"])
@pytest.mark.parametrize("case", CELLS)
def test_a_column_that_the_model_says_nothing_of_is_read_as_pandas_reads_it(tmp_path, case, ending):
    write(CELLS[case], tmp_path / "data.csv", ending)
    assert_frame_equal(read_table(tmp_path / "data.csv"), pd.read_csv(tmp_path / "data.csv"))


def test_spaces_are_kept_in_rows_below_an_empty_line(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1, x\n\n2, x\n")
    assert read_table(tmp_path / "data.csv")["b"].tolist() == [" x", " x"]


def test_the_missing_words_are_those_of_pandas():
    from pandas._libs.parsers import STR_NA_VALUES

    assert set(PANDAS_NA_VALUES) == STR_NA_VALUES


def test_spaces_in_the_header_too_are_layout_unless_the_models_names_have_them(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("size, kind, new\n1, Paris, TRUE\n2, NA, FALSE\n")
    assert_frame_equal(read_table(path), pd.read_csv(path, skipinitialspace=True))
    assert_frame_equal(read_table(path, ["size", " kind", " new"]), pd.read_csv(path))


def test_typed_text_keeps_its_zeros_and_only_a_workbooks_na_is_missing(tmp_path):
    frame = pd.DataFrame({"zip": ["01234", "10115"], "region": ["NA", " EU"]})
    frame.to_parquet(tmp_path / "data.parquet")
    frame.to_excel(tmp_path / "data.xlsx", index=False)
    assert_frame_equal(read_table(tmp_path / "data.parquet"), frame)
    assert_frame_equal(read_table(tmp_path / "data.xlsx"), frame.replace("NA", np.nan))


def test_the_text_option_keeps_codes_and_missing_words(cli):
    Path("asks.py").write_text("def f(x):\n    return (x['zip'] == '01234') + (x['region'] == 'NA') * 10\n")
    Path("data.csv").write_text("zip,region\n01234,NA\n10115,EU\n")
    assert run(cli, "asks:f", "data.csv").json[0]["prediction"] == 0
    assert run(cli, "asks:f", "data.csv", "--text", "zip", "--text", "region").json[0]["prediction"] == 11


def catboost(cat_features=("kind",), **options):
    options = {"iterations": 12, "learning_rate": 0.5, "depth": 3, "thread_count": 1} | options
    library = pytest.importorskip("catboost")
    return library.CatBoostRegressor(cat_features=list(cat_features), verbose=0, allow_writing_files=False, **options)


def copied(frame):
    return frame.copy()


def passing_on():
    return make_column_transformer(("passthrough", ["kind", "size"]), verbose_feature_names_out=False)


CATBOOSTS = {
    "bare": catboost,
    "one-hot": lambda: catboost(one_hot_max_size=10),
    "handed on": lambda: make_pipeline(passing_on().set_output(transform="pandas"), catboost()),
    "imputed": lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), catboost([1])),
}


@pytest.mark.parametrize("build", CATBOOSTS)
@pytest.mark.parametrize("options", [{}, AS_TEXT], ids=["default", "as text"])
@pytest.mark.parametrize("case", ["codes", "codes with letters", "booleans", "spaces", "spaced numbers"])
def test_catboost_gets_the_spelling_that_it_was_trained_on(cli, case, options, build):
    target, frame = write(CELLS[case]), pd.read_csv("data.csv", **options)
    if build == "imputed" and frame["kind"].dtype == bool:
        frame = frame.astype({"kind": int})
    model = CATBOOSTS[build]().fit(frame, target)
    check_same(outcome := run(cli, model, "data.csv"), model, frame, tolerance=1e-6)
    assert "no category" not in outcome.err


@pytest.mark.parametrize(
    "read",
    [
        lambda: pd.read_csv("data.csv", **AS_TEXT),
        lambda: pd.read_csv("data.csv").assign(kind=lambda frame: frame["kind"].map(str)),
    ],
    ids=["as text", "numbers made text"],
)
@pytest.mark.parametrize("case", ["missing", "codes and missing", "booleans and missing"])
def test_catboost_gets_a_missing_value_as_training_spelled_it(cli, case, read):
    target, frame = write(CELLS[case]), read()
    check_same(run(cli, model := catboost().fit(frame, target), "data.csv"), model, frame, tolerance=1e-6)


def test_a_missing_category_reaches_the_imputer_before_catboost_or_is_refused(cli):
    target, frame = write(CELLS["missing"]), pd.read_csv("data.csv")
    model = make_pipeline(SimpleImputer(strategy="constant"), catboost([1])).fit(frame, target)
    check_same(run(cli, model, "data.csv"), model, frame, tolerance=1e-6)
    assert run(cli, catboost().fit(frame.fillna("other"), target), "data.csv").refused("no missing category")


@pytest.mark.parametrize("options", [{}, AS_TEXT], ids=["default", "as text"])
@pytest.mark.parametrize("case", ["codes", "booleans", "spaces"])
def test_catboost_reads_a_file_saved_another_way_as_the_clean_one(cli, case, options):
    target, frame = write(CELLS[case]), pd.read_csv("data.csv", **options)
    model, text = catboost().fit(frame, target), Path("data.csv").read_text(encoding="utf-8")
    resaved = pd.read_csv(io.StringIO(text), skipinitialspace=True)
    resaved.to_csv("resaved.csv", sep=";")
    resaved.to_excel("resaved.xlsx")
    resaved.to_parquet("resaved.parquet")
    Path("lower.csv").write_text(text.lower().replace(",", ", "), encoding="utf-8")
    for name in ("resaved.csv", "resaved.xlsx", "resaved.parquet", "lower.csv"):
        check_same(run(cli, model, name), model, frame, tolerance=1e-6)


def test_a_category_that_catboost_has_not_seen_gets_a_warning(cli):
    target = write(CELLS["codes"])
    model = catboost().fit(pd.read_csv("data.csv"), target)
    write(CELLS["codes"], ending="1,00099\n")
    assert "line 38, column 'kind': '00099' is no category" in run(cli, model, "data.csv").err


def test_catboost_recognises_the_categories_of_a_feature_that_it_uses_only_in_combinations():
    pytest.importorskip("catboost")
    from esvbench.adapters.catboost.hashes import _as_json, _tables, hash_texts, trained_hashes

    random = np.random.default_rng(0)
    first, second = random.integers(3, size=(2, 600))
    frame = pd.DataFrame({"a": [f"a{code}" for code in first], "b": [f"0{code}" for code in second]})
    model = catboost("ab", iterations=1, depth=2, random_strength=0, max_ctr_complexity=2)
    model.fit(frame, 3 * first + 4 * ((first + second) % 3))
    assert [table.features for table in _tables(_as_json(model)) if 1 in table.features] == [[0, 1]]
    assert trained_hashes(model)[1] == (set(hash_texts(["00", "01", "02"]).values()), True)


@pytest.mark.parametrize("last", [catboost, lambda: make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge())])
@pytest.mark.parametrize(
    ("case", "options"),
    [("codes", {}), ("codes", AS_TEXT), ("missing", AS_TEXT), ("spaces", {}), ("spaces", {"skipinitialspace": True})],
)
def test_a_model_behind_a_users_step_still_tells_which_spelling_it_knows(cli, case, options, last):
    target, frame = write(CELLS[case]), pd.read_csv("data.csv", **options)
    model = make_pipeline(FunctionTransformer(copied), last()).fit(frame, target)
    check_same(run(cli, model, "data.csv"), model, frame, tolerance=1e-6)


@pytest.mark.parametrize("options", [{}, AS_TEXT], ids=["default", "as text"])
@pytest.mark.parametrize("case", ["codes", "booleans"])
def test_catboost_with_a_text_feature_gets_the_spelling_that_it_was_trained_on(cli, case, options):
    target = write(CELLS[case])
    pd.read_csv("data.csv", **AS_TEXT).assign(note=["very good", "bad", "bad", "fair"] * 9).to_csv("data.csv")
    frame = pd.read_csv("data.csv", index_col=0, **options)
    words = {"dictionaries": [{"dictionary_id": "W", "occurrence_lower_bound": "1"}], "feature_calcers": ["BoW"]}
    model = catboost(text_features=["note"], **words).fit(frame, target)
    check_same(run(cli, model, "data.csv"), model, frame, tolerance=1e-6)

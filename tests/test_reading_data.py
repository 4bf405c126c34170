import io
import warnings
import zipfile
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from esvbench import EsvbenchError
from esvbench.adapters.columns import NUMBER, TEXT, Column
from esvbench.experiments.settings import read_config
from esvbench.files.games import read_game
from esvbench.files.tables import delimited, plain
from esvbench.files.tables.reading import read_tables
from esvbench.files.tables.sheet import Hints

CLEAN = pd.DataFrame(
    {
        "Size m2": [1.5, 1200.25, np.nan],
        "rooms": [1, 2, 3000],
        "pool": pd.Series(["None", "Größer", "NA"], dtype=object),
        "sold": [True, False, True],
        "day": pd.to_datetime(["2020-01-31", "2021-02-01", "2022-03-04"]).as_unit("us"),
    }
)
KINDS = {"Size m2": NUMBER, "rooms": NUMBER, "pool": Column("category", ("None", "Größer", "NA"))}
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
GERMAN = CLEAN.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n")


def read_table(path, names=None, kinds=lambda _: {}, hints=None):
    return read_tables([path], names, kinds, hints or Hints())[0]


@pytest.fixture
def read(tmp_path):
    def read(content, names=tuple(CLEAN), suffix=".csv", **hints):
        path = tmp_path / f"data{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, names, lambda _: KINDS, Hints(**hints))

    return read


def workbook(**sheets):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream) as writer:
        for title, frame in sheets.items():
            frame.to_excel(writer, sheet_name=title, startrow=2, startcol=1)
    return stream.getvalue()


SAVED = {
    "clean": CSV,
    "semicolons and decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace("1200,25", "1.200,25").replace("3000", "3.000"),
    "quoted thousands": CSV.replace("1200.25", '"1,200.25"').replace("3000", '"3,000"'),
    "tabs": CSV.replace(",", "\t"),
    "spaces after commas": CSV.replace(",", ", "),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.replace(",", "\t").encode("utf-16"),
    "Windows": GERMAN.encode("cp1252"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "titles": 'Houses, 2020; all\n"Best" of the year\n\n' + CSV,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": CSV.replace("\n", "\n,,,,\n\n"),
    "ruler": CSV.replace("\n", "\n-,-,,,\n", 1),
    "footnote": CSV + "\nSource: the land registry\n",
    "trailing separators": CSV.replace("\n", ",,\n"),
    "index and label": CLEAN.assign(label="x").to_csv(),
    "other order": CLEAN.iloc[:, ::-1].to_csv(index=False),
    "upper case": CSV.upper().replace("GRÖSSER", "GRÖßER"),
    "US dates": CLEAN.to_csv(index=False, date_format="%m/%d/%Y"),
    "named months": CLEAN.to_csv(index=False, date_format="%d %b %Y"),
    "missing as words": CLEAN.to_csv(index=False, na_rep="N/A"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, way):
    assert_frame_equal(read(SAVED[way]), CLEAN)


def test_workbooks_and_parquet_read_as_the_clean_file(read):
    assert_frame_equal(read(workbook(notes=pd.DataFrame({"a": [1]}), data=CLEAN), suffix=".xlsx"), CLEAN)
    assert_frame_equal(read(CLEAN.iloc[:, ::-1].rename(columns=str.upper).to_parquet(), suffix=".parquet"), CLEAN)


def test_two_fitting_sheets_need_a_choice(read):
    content = workbook(train=CLEAN[:2], test=CLEAN)
    with pytest.raises(EsvbenchError, match="--sheet"):
        read(content, suffix=".xlsx")
    assert_frame_equal(read(content, suffix=".xlsx", sheet="test"), CLEAN)


@pytest.mark.parametrize(
    "content", ["a,b\n1.5,x\n2,y\n", "Title\n\na;b\n1,5;x\n2;y\n", ",a,b\n0,1.5,x\n1,2,y\n", "T,\n,\na,b\n1.5,x\n2,y"]
)
def test_the_header_is_found_without_names(read, content):
    assert read(content, None).to_dict("list") == {"a": [1.5, 2], "b": ["x", "y"]}


def test_codes_that_a_spreadsheet_made_numbers_still_match_and_strangers_are_reported(tmp_path):
    (tmp_path / "a.csv").write_text("zip,b\n1234,1\n7.0,2\n99,3\n")
    with pytest.warns(UserWarning, match="line 4, column 'zip': '99' is no category"):
        frame = read_table(tmp_path / "a.csv", ["zip"], lambda _: {"zip": Column("category", ("01234", "7"))})
    assert frame["zip"].tolist() == ["01234", "7", "99"]


def test_a_matrix_without_a_header_keeps_its_first_row(read):
    assert read("1.5,2\n3,4\n", None).to_numpy().tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["Zürich", "São José", "GRÖßER", "5 €"])
def test_even_a_short_file_is_decoded_right(read, text, encoding):
    assert read(f"a,b\n1,{text}\n".encode(encoding), None)["b"][0] == text


def test_another_code_page_is_asked_for_and_never_garbles_a_category(read):
    content = CSV.encode("cp850")
    with pytest.raises(EsvbenchError, match=r"line 3.*--encoding"):
        read(content)
    assert_frame_equal(read(content, encoding="cp850"), CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CSV.replace("1200.25", "big"), "line 3, column 'Size m2': 'big' is not a number"),
        (CSV.replace("rooms", "beds"), "lacks the column 'rooms'"),
        (CSV.replace("1200.25", "1200,25"), "line 3: found 6 cells"),
        (CSV[:-18], "line 4: found 3 cells"),
        (CSV.replace("None", '"None'), "quotation marks"),
        (CSV + "Total,3003,,,\n", "row of totals"),
        (CSV.replace("2021-02-01", "2021-02-30"), "is not a date"),
        (CLEAN.assign(Rooms=1).rename(columns={"rooms": "ROOMS"}).to_csv(), "more than one column"),
        (CSV.splitlines()[0], "no rows"),
        ("", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_the_place(read, content, cause):
    with pytest.raises(EsvbenchError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("content", "hint", "expected"),
    [
        ("a;b\n1.234;1\n", {"decimal": ","}, 1234),
        ("a;b\n1.234;1\n", {"decimal": "."}, 1.234),
        ('a,b\n"1,234",1\n', {"decimal": "."}, 1234),
        ("a,b\n01/02/2024,1\n", {"dates": "dmy"}, pd.Timestamp("2024-02-01")),
        ("a,b\n01/02/2024,1\n", {"dates": "mdy"}, pd.Timestamp("2024-01-02")),
    ],
)
def test_ambiguity_is_never_guessed(read, content, hint, expected):
    with pytest.raises(EsvbenchError, match=f"line 2.*--{next(iter(hint))}"):
        read(content, None)
    assert read(content, None, **hint)["a"][0] == expected


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from([(",", "."), (";", ","), ("\t", ",")]))
def test_floats_come_back_to_the_last_bit(tmp_path_factory, values, marks):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    pd.DataFrame({"a": values, "b": 0.5}).to_csv(path, sep=marks[0], decimal=marks[1])
    assert read_table(path, ["a", "b"])["a"].astype(float).tolist() == values


def test_a_workbook_that_claims_an_absurd_size_is_refused(read):
    stream = io.BytesIO(workbook(data=CLEAN))
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("padding", b"0")
        archive.getinfo("padding").file_size = 1 << 50
    with pytest.raises(EsvbenchError, match="claims to unpack"):
        read(stream.getvalue(), suffix=".xlsx")


@pytest.mark.parametrize(
    ("content", "suffix"), [(workbook(data=CLEAN), ".xlsx"), (CLEAN.to_parquet(), ".parquet")], ids=["xlsx", "parquet"]
)
def test_a_truncated_file_is_refused(read, content, suffix):
    with pytest.raises(EsvbenchError, match="Cannot read"):
        read(content[: len(content) // 2], suffix=suffix)


PIECES = [
    *'ab01.,;\t"\n\r -+e/{}=[]\x00é',
    "value",
    "coalition",
    "NA",
    "true",
    "2020-01-02",
    "3/4/21",
    "1.234",
    "[esv]",
]


def check_parsers_raise_only_their_own_errors(path, pieces):
    path.write_bytes("".join(pieces).encode())
    for reader in (read_table, lambda path: read_table(path, ["a", "b"]), read_game):
        try:
            reader(path)
        except EsvbenchError as error:
            # "Cannot read" is the net under our parsing; nothing should fall that far.
            assert "Cannot read" not in str(error)
    try:
        assert set(read_config(path)) == {"esv", "groups", "lime"}
    except EsvbenchError as error:
        assert path.name in str(error)


texts = st.tuples(st.sampled_from(["", "a,b\n", "coalition;value\n"]), st.lists(st.sampled_from(PIECES), max_size=25))


@settings(max_examples=200)
@given(texts)
def test_fuzzed_text(tmp_path_factory, text):
    check_parsers_raise_only_their_own_errors(tmp_path_factory.getbasetemp() / "fuzz.csv", [text[0], *text[1]])


@pytest.mark.stress
@settings(max_examples=10_000)
@given(texts)
def test_fuzzed_text_at_length(tmp_path_factory, text):
    check_parsers_raise_only_their_own_errors(tmp_path_factory.getbasetemp() / "fuzz.csv", [text[0], *text[1]])


ODD_CELLS = [
    "",
    "NA",
    "nan",
    " 7",
    "007",
    "0x1F",
    "1,5",
    "1.234",
    "1e3",
    "2.5",
    "big",
    '"a',
    '"NA"',
    '"a\nb"',
    "-",
    "é",
]
ODD_LINES = ["", ",,,", "a,b,c,d", "Total,1,1,1", "1,2", "Source: the registry"]


@settings(max_examples=150)
@given(
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ".")]),
    st.lists(st.tuples(st.integers(150, 299), st.integers(0, 3), st.sampled_from(ODD_CELLS)), max_size=2),
    st.lists(st.tuples(st.integers(150, 300), st.sampled_from(ODD_LINES)), max_size=1),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([{}, {"b": TEXT}, {"b": NUMBER, "a": Column("category", ("x0", "x1", "NA"))}]),
    st.booleans(),
)
def test_the_fast_way_reads_what_the_careful_way_does(tmp_path_factory, marks, cells, lines, end, kinds, quoted):
    separator, mark = marks
    rows = [
        [f'"x{row % 2}"' if quoted else f"x{row % 2}", str(row), f"{row}{mark}25", f"{row}{mark}125"]
        for row in range(300)
    ]
    for row, column, cell in cells:
        rows[row][column] = cell
    text = [separator.join(row) for row in rows]
    for place, line in lines:
        text.insert(place, line.replace(",", separator))
    path = tmp_path_factory.getbasetemp() / "both.csv"
    path.write_bytes(end.join([separator.join("abcd"), *text, ""]).encode())

    def outcome(head_bytes):
        with patch.object(delimited, "HEAD_BYTES", head_bytes), patch.object(plain, "_SEGMENT_BYTES_PER_COLUMN", 1):
            try:
                with patch.object(plain, "_SEGMENT_BYTES", 900), warnings.catch_warnings(action="ignore"):
                    return read_table(path, list("abcd"), lambda _: kinds)
            except EsvbenchError as error:
                return str(error)

    fast, careful = outcome(2000), outcome(1 << 20)
    if isinstance(careful, str):
        assert isinstance(fast, str) and fast == careful
    else:
        assert_frame_equal(fast, careful, check_exact=True)


def test_a_large_regular_file_takes_the_fast_way(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(70_000, 4))).add_prefix("c").assign(n=7, kind="a")
    frame.to_csv(tmp_path / "large.csv", index=False)
    assert len(delimited.read_delimited(tmp_path / "large.csv", None, Hints()).numbers.by_place) == 5
    assert_frame_equal(read_table(tmp_path / "large.csv"), frame, check_exact=True)

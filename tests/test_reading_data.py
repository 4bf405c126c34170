import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from esvbench import EsvbenchError
from esvbench.adapters.columns import NUMBER, Column
from esvbench.experiments.settings import read_config
from esvbench.files.games import read_game
from esvbench.files.tables.reading import read_sheet, read_tables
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
def test_a_broken_file_is_refused_with_its_line(read, content, cause):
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


@pytest.mark.slow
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


@pytest.mark.slow
@settings(max_examples=200)
@given(texts)
def test_fuzzed_text(tmp_path_factory, text):
    check_parsers_raise_only_their_own_errors(tmp_path_factory.getbasetemp() / "fuzz.csv", [text[0], *text[1]])


@pytest.mark.stress
@settings(max_examples=10_000)
@given(texts)
def test_fuzzed_text_at_length(tmp_path_factory, text):
    check_parsers_raise_only_their_own_errors(tmp_path_factory.getbasetemp() / "fuzz.csv", [text[0], *text[1]])


ODD_CELLS = ["", "x", " 7", "007", "a,b", "a;b", 'say "x"', "two\nlines", "two\r\nlines", "é"]


@pytest.mark.slow
@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.sampled_from(ODD_CELLS), st.integers(0, 2), st.booleans()), min_size=1, max_size=8),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\nSource: the registry\nSee there"]),
)
def test_ragged_rows_keep_their_cells_their_order_and_their_lines(tmp_path_factory, rows, line_end, footnotes):
    text, lines = "Title\nn,note,end\n", []
    for number, (cell, spare_separators, has_blank_line) in enumerate(rows):
        quoted = '"' + cell.replace('"', '""') + '"'
        text += f"{number},{quoted},z" + "," * spare_separators + line_end
        lines.append(len(text.splitlines()))
        text += f" {line_end}" if has_blank_line else ""
    path = tmp_path_factory.getbasetemp() / "ragged.csv"
    path.write_bytes((text + footnotes.replace("\n", line_end)).encode())

    sheet = read_sheet(path, ["n", "note"], Hints())
    assert sheet.texts[0].to_pylist() == [str(number) for number in range(len(rows))]
    assert sheet.texts[1].to_pylist() == [cell for cell, _, _ in rows]
    assert sheet.lines.tolist() == lines


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("2\n3,c\n", "line 4: found 1 cells"),
        ("2,b,,x\n", "line 4: found 4 cells"),
        ('2,"b\n3,"c"\n', "line 4: the quotation marks"),
        ('2,"b\n', "line 4: the quotation marks"),
        ("\nSee the notes\n3,c\n", "line 5: a remark"),
    ],
)
def test_an_error_below_a_cell_of_two_lines_names_its_own_line(read, ending, cause):
    with pytest.raises(EsvbenchError, match=cause):
        read('a,b\n1,"two\nlines"\n' + ending, ["a", "b"])


def test_a_quoted_cell_behind_a_space_is_one_cell(read):
    assert read('a, b\n1, "x, y"\n2, z\n', None).to_dict("list") == {"a": [1, 2], "b": ["x, y", "z"]}


@pytest.mark.slow
def test_a_row_may_be_longer_than_arrows_blocks(read):
    assert read(f"a,b\n1,y\n2,{'x' * 3_000_000}\n", ["a", "b"])["b"].str.len().tolist() == [1, 3_000_000]


@pytest.mark.slow
@pytest.mark.parametrize("footnote", ["", "\nSource: the registry\n"])
def test_a_file_of_several_blocks_comes_back_to_the_last_bit(read, footnote):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 4))).add_prefix("c").assign(n=7, kind="a")
    assert_frame_equal(read(frame.to_csv(index=False) + footnote, None), frame, check_exact=True)

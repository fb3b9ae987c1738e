import datetime

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

import tetherfit as tt

CLEAN = "run,Temp °C,yield\n1,-1.5,1300.25\n2,0.125,980\n3,2,1144\n"
NAMES = ["run", "Temp °C", "yield"]
ROWS = [[1, -1.5, 1300.25], [2, 0.125, 980], [3, 2, 1144]]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", name="runs.csv", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tt.read_table(tmp_path / name, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "runs.xlsx")
        return tmp_path / "runs.xlsx"

    return save


def assert_clean(table):
    assert list(table.columns) == NAMES
    assert_array_equal(table.to_numpy(), ROWS)


SAVED = {
    "clean": CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "run;Temp °C;yield\n1;-1,5;1.300,25\n2;0,125;980\n3;2;1.144\n",
    "thousands commas": CLEAN.replace("1300.25", '"1,300.25"').replace("1144", '"1,144"'),
    "spaces": 'run  "Temp °C"  yield\n 1  -1.5 1300.25\n 2 0.125 980\n 3 2 1144 \n',
    "stray spaces": CLEAN.replace(",", " , "),
    "Unicode minus": CLEAN.replace("-", "−"),
    "title": "Trial 7\nOperator,AB\nBatch,12\n\n" + CLEAN,
    "keys and values": "Operator:,AB,Date:,2024-03-01\n" + CLEAN,
    "titles of factors": "Factor 1,Factor 2,Response 1\n" + CLEAN,
    "units below a gap": CLEAN.replace("yield\n", "yield\n\n(no.),(C),(%)\n"),
    "grouped header": ",Factors,Responses\n" + CLEAN,
    "units": CLEAN.replace("yield\n", "yield\n#,°C,g\n"),
    "blank rows and columns": ",,,,\n" + "".join(f",{line},\n\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("\n3,", "\nrun,Temp °C,yield\n3,"),
    "statistics": CLEAN + "\nMean,0.2,1141\nSEM,1,92\nCV (%),841,14\n",
    "subtotals": CLEAN.replace("\n3,", "\nDay 1 mean,-0.7,1140\n3,") + "Overall mean,0.2,1141\n",
    "units in words": CLEAN.replace("yield\n", "yield\nno.,Celsius,grams\n"),
    "totals and notes": CLEAN + "Mean,0.2,1141\n\nChecked twice\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_encoding_is_found(read, encoding):
    assert_clean(read(CLEAN, encoding))


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "#N/A", "-", "NaN"])
def test_missing_values_are_nan(read, mark):
    assert_array_equal(read(CLEAN.replace("980", mark))["yield"], [1300.25, np.nan, 1144])


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ('x,y\n1,7\n2,"1,234"\n', ".", 1234),
        ("x;y\n1;7\n2;1.234\n", ".", 1.234),
        ("x\ty\n1\t7\n2\t1,234\n", ",", 1.234),
    ],
)
def test_an_ambiguous_number_is_refused_until_the_mark_is_given(read, text, decimal, value):
    with pytest.raises(tt.InputError, match=r'Column "y", row 3 .*1.234.*--decimal'):
        read(text)
    assert read(text, decimal=decimal)["y"][1] == value


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("0.125", "0,125"), {}, "Row 3 .* more cells than the header"),
        ('x,y,note\n1,2,"lumpy\n3,4,\n', {}, "Row 2 .* opens a quote"),
        ('x,y,note\n1,2,fine\n3,4,"\n5,6,"\n', {}, "Row 3 .* opens a quote"),
        ("x y z\n1 2 3\n4   6\n7 8 9\n", {}, "Row 3 .* fewer cells"),
        ('x,y\n0.5,1.602\n1,"1,583"\n2,1.611\n', {}, "could be 1583 or 1.583"),
        (CLEAN, {"header_row": "2"}, "a row's number"),
        ("", {}, "holds no table"),
        ("x,y\n", {}, "holds no table"),
        ("1,2\n3,4\n", {}, "a row of column names"),
        (CLEAN, {"sheet": "Runs"}, "not a workbook"),
        (CLEAN, {"name": "runs.xlsx"}, "cannot be read as a workbook"),
    ],
)
def test_a_file_that_is_no_table_is_refused(read, text, options, message):
    with pytest.raises(tt.InputError, match=message):
        read(text, **options)


def test_a_file_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(tt.InputError, match="Cannot open"):
        tt.read_table(tmp_path / "absent.csv")


def test_errors_and_notes_use_the_files_own_row_numbers(read):
    table = read("Title\n\nx;y\ncm;g\n1;1,5\n\n2;<0,1\n3;2\n4;1\n")
    with pytest.raises(tt.InputError, match=r'Column "y", row 7 of "runs.csv", holds "<0,1"'):
        tt.fit_surfaces(table, "x", "y")
    notes = " ".join(
        tt.fit_surfaces(table.map(lambda cell: 0.1 if cell == "<0,1" else cell), "x", "y").notes
    )
    assert "semicolons, with decimal commas, with the header in row 3" in notes
    assert "totals: row 4." in notes


def test_a_header_of_numbers_can_be_named(read):
    assert list(read("450,520\n1,2\n3,4\n", header_row=1).columns) == ["450", "520"]


def test_a_workbooks_table_is_found_among_notes(workbook):
    rows = [["Trial 7"], [], [None, *NAMES], *([None, *row] for row in ROWS)]
    assert_clean(tt.read_table(workbook(Notes=[["Read me"]], Runs=rows)))


def test_one_of_several_sheets_must_be_named(workbook):
    path = workbook(Old=[["x", "y"], [1, 2]], Runs=[NAMES, *ROWS])
    assert_clean(tt.read_table(path, sheet="runs"))
    with pytest.raises(tt.InputError, match=r'sheet "Old" and sheet "Runs".*--sheet'):
        tt.read_table(path)
    with pytest.raises(tt.InputError, match='no sheet "New"'):
        tt.read_table(path, sheet="New")


def test_dates_and_error_cells_are_never_numbers(workbook):
    rows = [["x", "y", "z"], [1, datetime.date(2027, 1, 2), "#DIV/0!"], [2, "1.5", 3.0]]
    table = tt.read_table(workbook(Runs=rows))
    assert list(table["y"]) == ["2027-01-02", 1.5]
    assert list(table["z"]) == ["#DIV/0!", 3]


def test_a_cell_merged_down_holds_for_each_of_its_rows(workbook):
    path = workbook(Runs=[["day", "y"], ["Mon", 1], [None, 2], ["Tue", 3]])
    book = openpyxl.load_workbook(path)
    book["Runs"].merge_cells("A2:A3")
    book.save(path)
    assert list(tt.read_table(path)["day"]) == ["Mon", "Mon", "Tue"]

    book["Runs"].merge_cells("B3:B4")
    book.save(path)
    with pytest.raises(tt.InputError, match=r'Column "y", row 3 of "runs.xlsx", is merged'):
        tt.fit_surfaces(tt.read_table(path).assign(x=[1, 2, 3]), "x", "y")


def test_empty_cells_far_to_the_right_cost_nothing_and_a_stray_one_is_refused(tmp_path):
    text = "x,y\n" + "1,2\n" * 20_000 + "," * 16_000
    (tmp_path / "wide.csv").write_text(text)
    assert tt.read_table(tmp_path / "wide.csv").shape == (20_000, 2)
    (tmp_path / "wide.csv").write_text(text + "7")
    with pytest.raises(tt.InputError, match="over the limit of 100,000,000 cells"):
        tt.read_table(tmp_path / "wide.csv")


def test_the_hash_before_a_header_from_savetxt_is_no_column(tmp_path, read):
    np.savetxt(tmp_path / "runs.txt", ROWS, header="run temp yield")
    table = tt.read_table(tmp_path / "runs.txt")
    assert list(table.columns) == ["run", "temp", "yield"]
    assert_array_equal(table, ROWS)
    assert list(read("# x y\n1 2 3\n2 4 5\n").columns) == ["#", "x", "y"]


@pytest.mark.parametrize("cell", [">100", "< 0.5", "#DIV/0!"])
def test_a_row_of_failed_measurements_is_a_run(read, cell):
    assert read(f"id,y\na,1\nb,{cell}\nc,3\nd,4\n")["y"].tolist() == [1, cell, 3, 4]


def test_a_second_table_is_not_taken_for_more_runs(read):
    with pytest.raises(tt.InputError, match=r"Row 6 .* second table"):
        read(CLEAN + "\nrun,yield,Temp °C\n4,1000,3\n")
    assert len(read(CLEAN + "\nRun,Temp °C,Yield\n4,3,1000\n")) == 4


def test_a_date_does_not_settle_the_decimal_mark_between_semicolons(read):
    with pytest.raises(tt.InputError, match=r"could be 1234 or 1\.234"):
        read("day;y\n01.02;1,234\n02.02;1,310\n")


def test_a_total_in_another_language_is_skipped(read):
    assert_clean(read(CLEAN + "Mittelwert,0.2,1141\n"))


def test_a_name_that_was_written_inert_is_read_as_it_was(read):
    assert list(read("'+a,b\n1,2\n3,4\n").columns) == ["+a", "b"]


@pytest.mark.parametrize("separator", " \t,")
def test_the_row_names_that_r_writes_are_a_column(read, separator):
    table = read('"x" "y"\n"1" 2.5 7\n"2" 3.5 9\n'.replace(" ", separator))
    assert table.to_dict("list") == {"column 1": [1, 2], "x": [2.5, 3.5], "y": [7, 9]}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('"id","x","y"\n"a",1,2,\n"b",3,4,\n', {"id": ["a", "b"], "x": [1, 3], "y": [2, 4]}),
        ("# made by hand\n# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Speed,200\n\nnm,Abs\n1,2\n3,4\n", {"nm": [1, 3], "Abs": [2, 4]}),
        ("cafe\u0301,y\n1,2\n", {"caf\u00e9": [1], "y": [2]}),
        ("% x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n1,2\n# 2,60\n# gain set to 10, then 20\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("id,y\n#1,2\n#2,4\n", {"id": ["#1", "#2"], "y": [2, 4]}),
        ("# a, b\n" * 400 + "x;y\n1;2\n3;4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x y\n1.0D+00 2.5D-01\n3.0D+00 4.0D+02\n", {"x": [1, 3], "y": [0.25, 400]}),
        ("c,y\n+,1.5\n-,2\n", {"c": ["+", "-"], "y": [1.5, 2]}),
        ("id,y\n123456789012345678,1\n", {"id": ["123456789012345678"], "y": [1]}),
        ("id,y\nab\0\0,1\n\0\0", {"id": ["ab"], "y": [1]}),
        ("x,y\n5,n.d.\n1,2\n2,3\n", {"x": [5, 1, 2], "y": ["n.d.", 2, 3]}),
        ("d,s,o\nfathoms,ppt,sat\n1,2,3\n", {"d": [1], "s": [2], "o": [3]}),
        (
            "TOA5,site,CR1000,7\nTS,t,rh\nTS,Deg C,%\n,Avg,Smp\na,2,3\nb,4,5\n",
            {"TS": ["a", "b"], "t": [2, 4], "rh": [3, 5]},
        ),
    ],
    ids=lambda case: str(case)[:20].replace("\0", ""),
)
def test_files_of_instruments_and_other_programs(read, text, columns):
    assert read(text).to_dict("list") == columns


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Run  Reaction time  Yield\n1 80 76\n2 90 78\n", "quotes round each name"),
        ("x,y,note\n1,2.5,\n2,3,5,\n3,4.5,ok\n", "Row 3 .* more cells"),
        ("Sample,A,B\nRange,200,800\nnm,blank,signal\n1,2,3\n", "--header-row 3"),
        ("x,y\n1,2\n".encode("utf-16-le").decode(), "byte-order mark"),
    ],
    ids=["spaces", "slip", "preamble", "no mark"],
)
def test_a_file_whose_columns_are_in_doubt_is_refused(read, text, message):
    with pytest.raises(tt.InputError, match=message):
        read(text)


def test_levels_that_are_one_number_are_not_merged(read):
    table = read("plot,y\n1.1,1\n1.10,2\n1.2,3\n1.1,4\n")
    assert tt.fit_formula("y ~ plot", table).nobs == 4
    with pytest.raises(tt.InputError, match=r'both "1.1" and "1.10"'):
        tt.fit_formula("y ~ C(plot)", table)

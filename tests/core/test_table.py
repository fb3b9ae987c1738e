import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import tetherfit as tt
from tetherfit.core.table import Table


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("<0.01", "censored"),
        ("#DIV/0!", "formula"),
        ("12 mg", "the number alone"),
        ("(0.11)", "leading minus"),
        ("0.11-", "leading minus"),
        ("1,5", "decimal mark"),
        ("1_000", "not a number"),
        ("lost", "leave the cell empty"),
        (pd.Timestamp("2027-01-02"), "not a number"),
        (np.inf, "too large"),
    ],
)
def test_a_cell_that_is_no_measurement_is_named(cell, message):
    table = Table(pd.DataFrame({"y": [1.0, cell]}, index=["first", "second"]))
    with pytest.raises(tt.InputError, match=f'Column "y", row index second, holds .*{message}'):
        table.numbers(["y"])


def test_numerals_and_blanks_in_a_text_column_are_read():
    assert_array_equal(
        Table({"y": [" 1.5", "", None, 2]}).numbers(["y"])[:, 0], [1.5, np.nan, np.nan, 2]
    )


def test_a_name_matches_in_another_case_unless_an_exact_one_exists():
    table = Table({"Temp ": [1], "t": [2], "T": [3]})
    assert_array_equal(table.numbers(["temp", "T", "t"]), [[1, 3, 2]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), 'Columns 1 and 2 are all named "y"'),
        ({"x": [1, 2], "y": [1]}, '"x" has 2 and "y" has 1'),
        ("runs.csv", "read_table"),
    ],
)
def test_a_malformed_table_is_refused(table, message):
    with pytest.raises(tt.InputError, match=message):
        Table(table).numbers(["y"])


def test_categories_are_sorted_and_the_same_however_they_are_typed():
    codes, levels = Table({"day": [10, "2", 2.0, None, " 10", "b", ""]}).categories("day")
    assert (list(codes), levels) == ([1, 0, 0, -1, 1, 2, -1], ("2", "10", "b"))
    with pytest.raises(tt.InputError, match='both "Mon" and "mon"'):
        Table({"day": ["Mon", "mon"]}).categories("day")


def test_rows_have_their_numbers_in_the_file_only_while_the_frame_is_the_files(tire):
    assert Table(tire.assign(extra=1)).rows.listed([0, 5]) == "rows 2 and 7"
    assert Table(tire.iloc[5:]).rows.listed([0]) == "row index 5"
    assert Table(tire.sort_values("hardness", ignore_index=True)).rows.listed([0]) == "row index 0"


def test_a_spreadsheets_error_is_no_category():
    with pytest.raises(tt.InputError, match="#REF!"):
        Table({"flour": ["rye", "#REF!", "wheat"]}).categories("flour")


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["1", "2"])])
def test_polars_categories_of_digits_stay_categories(kind):
    table = Table(pl.DataFrame({"batch": pl.Series(["2", None, "1"], dtype=kind)}))
    assert table.holds_words("batch")
    assert_array_equal(table.categories("batch")[0], [1, -1, 0])


@pytest.mark.parametrize(
    "cell", ["<1.0", "< 0,5", "≥100", "<=2", "<LOQ", "＜0.1", "<0.1 mg/L", "n.d.", "BDL", "TNTC"]
)
def test_numbers_censored_cell_error_advises_no_substitution(cell):
    with pytest.raises(tt.InputError, match=r"row index 2.* censored.* 2 censored cells") as error:
        Table({"y": [1.5, "lost", cell, cell]}).numbers(["y"])
    assert not any(word in str(error.value) for word in ("empty", "enter", "delete", "--missing"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Ｂ２", "B2"),
        ("caf\u00e9", "cafe\u0301"),
        ("5 \u00b5M", "5 \u03bcM"),
        ("lot\u200b7", "lot7"),
        ("A\u20131", "A-1"),
        ("site\u00a0A", "site A"),
        ("ｶﾅ", "カナ"),
    ],
)
def test_categories_unicode_variants_of_one_level_raise(first, second):
    with pytest.raises(tt.InputError, match="holds both"):
        Table({"level": [first, "other", second]}).categories("level")

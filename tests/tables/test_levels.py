import openpyxl
import pytest

import tetherfit as tt


def read_levels(directory, labels, separator=","):
    lines = [f"{label}{separator}{index % 7}\n" for index, label in enumerate(labels)]
    (directory / "plots.csv").write_text(f"plot{separator}y\n" + "".join(lines))
    return tt.read_table(directory / "plots.csv")


@pytest.mark.parametrize("row_count", [10, 200, 30_000])
@pytest.mark.parametrize(
    ("first", "second"), [("2.1", "2.10"), ("7", "007"), ("07", "007"), ("1E2", "100")]
)
def test_categories_two_spellings_of_one_number_raise(tmp_path, first, second, row_count):
    table = read_levels(tmp_path, [first, "3"] * (row_count // 2) + [second, "3"])
    assert tt.fit_formula("y ~ plot", table).nobs == row_count + 2
    with pytest.raises(tt.InputError, match=f'both "{first}" and "{second}"'):
        tt.fit_formula("y ~ C(plot)", table)


def test_categories_first_repeated_far_below_top_raise(tmp_path):
    table = read_levels(tmp_path, [str(plot) for plot in range(1000)] * 12 + ["0999", "5"])
    with pytest.raises(tt.InputError, match='both "999" and "0999"'):
        tt.fit_formula("y ~ C(plot)", table)


def test_categories_decimal_comma_spellings_raise(tmp_path):
    table = read_levels(tmp_path, ["1,1", "1,10", "1,2"] * 3, separator=";")
    with pytest.raises(tt.InputError, match='both "1,1" and "1,10"'):
        tt.fit_formula("y ~ C(plot)", table)


def test_categories_edited_frame_raises_while_merged_level_remains(tmp_path):
    table = read_levels(tmp_path, ["1.1", "1.10", "1.2", "1.3"] * 3)
    with pytest.raises(tt.InputError, match="one number"):
        tt.fit_formula("y ~ C(plot)", table.sort_values("y").iloc[1:])
    assert len(tt.fit_formula("y ~ C(plot)", table[table["plot"] > 1.15]).params) == 2


def test_categories_workbook_text_and_number_raise(tmp_path):
    book = openpyxl.Workbook()
    for row in [["plot", "y"], [1.1, 4], ["1.10", 2], [1.2, 7], [1.1, 5]]:
        book.active.append(row)
    book.save(tmp_path / "plots.xlsx")
    with pytest.raises(tt.InputError, match=r'both "1\.1" and "1\.10"'):
        tt.fit_formula("y ~ C(plot)", tt.read_table(tmp_path / "plots.xlsx"))


@pytest.mark.parametrize(
    "labels", [["2", "2.0", "+2", "3"], ["0.5", ".5", "1", "1.00"], ["007", "008", "007", "008"]]
)
def test_categories_equivalent_spellings_are_one_level(tmp_path, labels):
    assert len(tt.fit_formula("y ~ C(plot)", read_levels(tmp_path, labels * 3)).params) == 2


def unmix_with_sources(directory, text, **options):
    (directory / "sources.csv").write_text(text, encoding="utf-8")
    sources = tt.read_table(directory / "sources.csv")
    return tt.unmix({"t": [9.0], "s": [34.7]}, sources, **options)


@pytest.mark.parametrize(("first", "second"), [("1.1", "1.10"), ("AAIW", "aaiw")])
def test_unmix_groups_with_two_spellings_raise(tmp_path, first, second):
    text = f"source,mass,t,s\nA,{first},2,34.7\nB,{second},10,34.2\nC,{first},18,35.5\n"
    with pytest.raises(tt.InputError, match=f'both "{first}" and "{second}"'):
        unmix_with_sources(tmp_path, text, groups="mass")


def test_unmix_source_names_that_are_one_number_raise(tmp_path):
    with pytest.raises(tt.InputError, match=r'both "1\.1" and "1\.10"'):
        unmix_with_sources(tmp_path, "source,t,s\n1.1,2,34.7\n1.10,10,34.2\n2,18,35.5\n")


def test_unmix_numeric_group_column_is_no_tracer(tmp_path):
    text = "source,mass,t,s\nA,1,2,34.7\nB,1,10,34.2\nC,2,18,35.5\n"
    mix = unmix_with_sources(tmp_path, text, groups="mass")
    assert mix.groups["1"][0] == pytest.approx(mix.fractions["A"][0] + mix.fractions["B"][0])

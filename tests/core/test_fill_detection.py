import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import tetherfit as tt
from tetherfit.cli.main import main
from tetherfit.core.fill_detection import find_fill_value

X = np.arange(8.0)
Y = np.array([5.1, 7.0, -999, 11.2, 12.9, 15.1, 17.0, 18.8])
FITS = {
    "line": lambda table: tt.fit_line("x", "y", table=table, method="ols"),
    "formula": lambda table: tt.fit_formula("y ~ x", table),
    "curve": lambda table: tt.fit_curve("y ~ a + b * x", table, start={"a": 0, "b": 1}),
}


@pytest.mark.parametrize(
    ("others", "fill_value"),
    [
        ([3.1, 20, 31], -999),
        ([700, 1400, 2300], -999),
        ([0, 1000, 5000], -999),
        ([-200, 10, 300], -999),
        ([700, 1400, 2300], 9999),
        ([2.5, 14, 25], 99.9),
        ([0, 60, 150, 210], -99),
        ([34.1, 34.9, 35.2], -9),
        ([-1.5, 3, 28], float(np.float32(-999.9))),
        ([1, 2, 3], -999.25),
        ([1, 2, 3], -32768),
        ([1, 2, 3], -8888),
        ([1, 2, 3], 9.96921e36),
        ([1, 2, 3], -1e34),
        ([99, 99.9, 99.99], -999),
        ([-999, 1, 2, 3, np.nan], 9999),
        ([4, 4, 4], -9999),
    ],
)
def test_find_fill_value_far_code_is_found(others, fill_value):
    assert find_fill_value(np.array([*others, fill_value, fill_value], float)) == fill_value


@pytest.mark.parametrize(
    "values",
    [
        [-999, -950, -870, -400],
        [-999, -500, 0, 500, 1000],
        [-1200, -999, 3],
        [9000, 9100, 9999],
        [9990, 9991, 9999],
        [999, 1005, 1020],
        [0, 333, 666, 999],
        [50, 70, 99],
        [20, 99],
        [-9, -3, 3, 9],
        [0.1, 0.2, 9],
        [1e2, 1e6, 1e10],
        [1e17, 1e18, 6e23, 1e24],
        [1, 2, 3, 1234],
        [-999, -999],
        [np.nan],
        [],
    ],
)
def test_find_fill_value_plausible_values_return_none(values):
    assert find_fill_value(np.array(values, float)) is None


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_fit_frame_with_fill_value_raises_and_both_remedies_work(fit):
    table = pd.DataFrame({"x": X, "y": Y})
    with pytest.raises(tt.InputError, match=r'"y" holds -999 in row index 2.*replace.*attrs'):
        fit(table)
    expected_slope = np.polyfit(np.delete(X, 2), np.delete(Y, 2), 1)[0]
    assert list(fit(table.replace(-999, np.nan)).params)[1] == pytest.approx(expected_slope)
    table.attrs["fill_values"] = []
    assert list(fit(table).params)[1] == pytest.approx(np.polyfit(X, Y, 1)[0])


def test_fit_fill_value_in_predictor_or_sigma_raises():
    with pytest.raises(tt.InputError, match='"y" holds -999'):
        tt.fit_formula("x ~ y", {"x": X, "y": Y})
    with pytest.raises(tt.InputError, match='"error" holds 999'):
        tt.fit_formula("y ~ x", {"x": X, "y": X**2, "error": np.abs(Y)}, sigma="error")


def test_fit_code_in_unused_column_level_or_prediction_is_accepted():
    table = {"x": X, "y": X**2, "unused": Y, "site": [1, 2, 9999, 1, 2, 9999, 1, 2]}
    fit = tt.fit_formula("y ~ x + C(site)", table)
    assert len(fit.predict({"x": [1, 2, 999], "site": [1, 1, 1]})) == 3


def test_linear_command_fill_value_error_names_options_that_settle_it(tmp_path):
    pd.DataFrame({"x": X, "y": Y}).to_csv(tmp_path / "runs.csv", index=False)

    def run_command(*options):
        return CliRunner().invoke(main, ["linear", str(tmp_path / "runs.csv"), "y ~ x", *options])

    error = run_command().stderr
    assert 'holds -999 in row 4 of "runs.csv"' in error
    assert "--missing -999" in error
    assert "--no-fill-values" in error
    assert '"nobs": 7' in run_command("--missing", "-999", "--json").stdout
    assert '"nobs": 8' in run_command("--no-fill-values", "--json").stdout


def test_fit_surfaces_with_fill_value_raises():
    with pytest.raises(tt.InputError, match="holds -999"):
        tt.fit_surfaces({"x": X, "y": Y}, "x", "y")


ARRAY_FITS = {
    "line": lambda x, y: tt.fit_line(x, y, method="ols"),
    "linear": lambda x, y: tt.fit_linear(np.column_stack([np.ones(len(x)), x]), y),
    "curve": lambda x, y: tt.fit_curve(lambda x, a, b: a + b * x, x, y, start=[0, 1]),
}


@pytest.mark.parametrize("fit", ARRAY_FITS.values(), ids=ARRAY_FITS)
def test_fit_series_with_fill_value_raises_and_both_remedies_work(fit):
    table = pd.DataFrame({"x": X, "y": Y})
    with pytest.raises(tt.InputError, match=r"holds -999 in row index 2,.*dropna.*attrs"):
        fit(table.x, table.y)
    complete = table.replace(-999, np.nan).dropna(subset=["x", "y"])
    expected_slope = np.polyfit(np.delete(X, 2), np.delete(Y, 2), 1)[0]
    assert list(fit(complete.x, complete.y).params)[1] == pytest.approx(expected_slope)
    table.attrs["fill_values"] = []
    assert list(fit(table.x, table.y).params)[1] == pytest.approx(np.polyfit(X, Y, 1)[0])


@pytest.mark.parametrize("fit", ARRAY_FITS.values(), ids=ARRAY_FITS)
@pytest.mark.parametrize("convert", [np.array, list, np.int32])
def test_fit_plain_array_with_fill_value_warns(fit, convert):
    with pytest.warns(tt.FitWarning, match=r"\[2\] is -999, which looks like a fill value"):
        fit(X, convert(Y))


def test_fit_predictor_frame_or_series_with_fill_value_raises():
    table = pd.DataFrame({"one": 1, "x": pd.array(Y, "Float64"), "y": X})
    with pytest.raises(tt.InputError, match='Column "x" of G holds -999'):
        tt.fit_linear(table[["one", "x"]], table.y)
    with pytest.raises(tt.InputError, match="x holds -999"):
        ARRAY_FITS["curve"](table.x, table.y)

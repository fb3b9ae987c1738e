import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import tetherfit as tt

LINES = Path(__file__).parents[3] / "shared" / "data" / "lines"


def published(name):
    if not LINES.exists():
        pytest.skip("the reference data are not beside this checkout")
    return pd.read_csv(LINES / f"{name}.csv"), json.loads((LINES / "reference.json").read_text())[
        name
    ]


@pytest.mark.filterwarnings("ignore:The correlation is too weak")
@pytest.mark.parametrize("name", ["mod2ex2", "mod2ex4", "mod2ex5"])
@pytest.mark.parametrize("method", ["OLS", "MA", "SMA", "RMA"])
def test_lines_match_lmodel2(name, method):
    table, reference = published(name)
    options = (
        {"method": "ranged", "ranges": reference["range_x"]}
        if method == "RMA"
        else {"method": method}
    )
    fit, expected = (
        tt.fit_line(reference["x"], reference["y"], table=table, **options),
        reference["methods"][method],
    )
    limits = np.array([expected["intercept_ci95"], expected["slope_ci95"]], float)
    assert_allclose(fit.params, [expected["intercept"], expected["slope"]], rtol=1e-8)
    assert_allclose(fit.conf_int(lmodel2=True), limits, rtol=1e-8)
    if reference["p_two_sided"] < 0.05 or method == "OLS":
        assert_allclose(fit.conf_int()[1], limits[1], rtol=1e-8)
    else:
        assert fit.conf_int()[1, 0] < 0 < fit.conf_int()[1, 1]
    assert_allclose([fit.r, fit.pvalue], [reference["r"], reference["p_two_sided"]], rtol=1e-8)


def test_york_matches_the_published_fit():
    table, expected = published("pearson_york")
    fit = tt.fit_line(
        table.x, table.y, method="york", sigma_x=table.w_x**-0.5, sigma_y=table.w_y**-0.5
    )
    found = [*fit.params, *fit.bse, fit.cov_params()[0, 1], fit.test_fit().statistic, fit.mswd]
    assert_allclose(found, list(expected.values()), rtol=1e-8)


@pytest.fixture
def points(rng):
    x = rng.uniform(0, 10, 12)
    return x + rng.normal(size=12) / 2, 3 - 2 * x + rng.normal(size=12)


def test_methods_agree_where_their_assumptions_do(points):
    x, y = points
    ols, theirs = tt.fit_line(x, y), stats.linregress(x, y)
    assert_allclose(
        [*ols.params, *ols.bse],
        [theirs.intercept, theirs.slope, theirs.intercept_stderr, theirs.stderr],
    )
    general = tt.fit_formula("y ~ x", {"x": x, "y": y})
    assert_allclose(
        ols.predict([1, 20], interval="prediction"),
        general.predict({"x": [1, 20]}, interval="prediction"),
    )
    assert ols.derive(lambda p: -p["intercept"] / p[1]).se == pytest.approx(
        general.derive(lambda p: -p[0] / p[1]).se
    )

    errors = np.linspace(1, 3, 12)
    york = tt.fit_line(x, y, method="york", sigma_x=0, sigma_y=errors)
    weighted = tt.fit_linear(np.vander(x, 2, True), y, sigma=errors)
    assert_allclose(york.conf_int(), weighted.conf_int())
    deming = tt.fit_line(x, y, method="deming", ratio=4)
    assert_allclose(deming.params, tt.fit_line(x, y, method="york", sigma_x=1, sigma_y=2).params)
    assert_allclose(deming.params, 2 * tt.fit_line(x, y / 2, method="ma").params)


def test_york_finds_the_least_chi2_in_any_units_and_with_the_axes_swapped(rng):
    slopes = np.outer([-1, 1], np.geomspace(1e-5, 1e5, 3000)).reshape(-1, 1)
    for _ in range(60):
        x, y = rng.normal(size=(2, 6))
        sx, sy = 10 ** rng.uniform(-2, 2, (2, 6))
        r = rng.uniform(-0.9, 0.9, 6)
        fit = tt.fit_line(x, y, method="york", sigma_x=sx, sigma_y=sy, correlation=r)
        weights, gaps = 1 / (sy**2 - 2 * slopes * r * sx * sy + (slopes * sx) ** 2), y - slopes * x
        gaps -= np.average(gaps, 1, weights, keepdims=True)
        assert fit.test_fit().statistic <= (weights * gaps**2).sum(axis=1).min() + 1e-9
        swapped = tt.fit_line(
            1e8 * y, x, method="york", sigma_x=1e8 * sy, sigma_y=sx, correlation=r
        )
        assert swapped.slope * fit.slope == pytest.approx(1e-8)


@pytest.mark.parametrize("vague", ["sigma_x", "sigma_y"])
def test_one_vague_point_does_not_move_yorks_line(vague):
    x, y, errors = [1, 2, 3, 4, 5], [1.1, 1.9, 3.1, 3.9, 5], {"sigma_x": 0.1, "sigma_y": 0.1}
    without = tt.fit_line(x[:4], y[:4], method="york", **errors)
    fit = tt.fit_line(x, y, method="york", **errors | {vague: [0.1] * 4 + [1e5]})
    assert_allclose(fit.params, without.params)


def test_the_comparison_holds_each_method_that_the_arguments_allow():
    table = tt.load_example("sensors")
    table.loc[3, "sensor_error"] = np.nan
    errors = {"sigma_x": "bottle_error", "sigma_y": "sensor_error", "table": table}
    lines = tt.compare_lines("bottle", "sensor", ratio=2, **errors)
    assert list(lines.table.index) == ["ols", "ma", "sma", "ranged", "deming", "york"]
    assert lines["york"].slope == tt.fit_line("bottle", "sensor", method="york", **errors).slope
    for page in (lines.summary(), lines["york"].summary()):
        assert "Left out 1 row" in page
        assert max(map(len, page.splitlines())) <= 80


X, Y = [1, 2, 3, 4], [1, 5, 3, 7]


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, Y, {"method": "RMA"}, 'choose "sma".*choose "ranged"'),
        (X, Y, {"method": "tls"}, 'Choose "ols"'),
        (X, Y, {"sigma_y": 1}, 'would ignore sigma_y. Choose "deming" or "york"'),
        (X, Y, {"method": "york", "sigma_y": 1}, "needs sigma_x and sigma_y"),
        (X, Y, {"method": "york", "sigma_x": [0, 1, -1, 1], "sigma_y": 1}, r"sigma_x\[2\] is -1"),
        (
            X,
            Y,
            {"method": "york", "sigma_x": 1, "sigma_y": 1, "correlation": 1},
            "between -1 and 1",
        ),
        (X, Y, {"method": "deming", "sigma_x": X, "sigma_y": 1}, 'choose "york"'),
        (X, [1, 5, np.nan, 7], {}, r"y\[2\] is NaN"),
        (X, Y[:3], {}, "same length"),
        ([2, 2, 2, 2], Y, {}, "2 at every point"),
        (X, [1, 9, 9, 1], {"method": "sma"}, "exactly uncorrelated"),
        (X, [1, 9, 9, 1], {"method": "ma"}, "exactly uncorrelated"),
        (X, [-1, 5, 3, 7], {"method": "ranged", "ranges": "relative"}, "negative values"),
    ],
)
def test_bad_input_is_named(x, y, options, message):
    with pytest.raises(tt.InputError, match=message):
        tt.fit_line(x, y, **options)

"""Cases that other tools get wrong without a word."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint

import tetherfit as tt


def test_a_repeated_constraint_changes_nothing():
    repeated = LinearConstraint([[1, 1, 1], [2, 2, 2]], [1, 2], [1, 2])
    fit = tt.fit_linear(np.eye(3), [0.5, 0.3, 0.4], constraints=repeated)
    assert_allclose(fit.params, np.array([13, 7, 10]) / 30)
    assert fit.df_resid == 1
    assert_allclose(fit.multipliers, [1 / 15, 1 / 30])


@pytest.mark.parametrize(
    ("constraints", "bounds", "named"),
    [
        (
            ["a + b + c = 1", "a = b", "3a + 3b + 3c = 3.5"],
            None,
            '"a + b + c = 1" and "3a + 3b + 3c = 3.5"',
        ),
        (["a + b <= -1", "c <= 5"], (0, None), '"a >= 0", "b >= 0" and "a + b <= -1" cannot'),
        (["a - b = 1"], {"a": (2, 2), "b": (0, 0)}, '"a = 2", "b = 0" and "a - b = 1"'),
        (["1 <= a <= 0.999999999"], None, '"1 <= a" and "a <= 0.999999999"'),
        (["a - a = 1"], None, '"a - a = 1" can never'),
        (None, {"b": (1, 0)}, '"1 <= b <= 0" can never'),
    ],
)
def test_constraints_that_conflict_are_named(constraints, bounds, named):
    with pytest.raises(tt.InfeasibleError) as caught:
        tt.fit_linear(
            np.eye(3), [1, 2, 3], constraints=constraints, bounds=bounds, names=list("abc")
        )
    assert named in str(caught.value)


def test_a_bound_is_not_a_clip():
    fit = tt.fit_linear([[1, 0.5], [1, 1]], [0.5, 2], bounds=(0, np.inf), sigma=1)
    assert_allclose(fit.params, [0, 1.8])


@pytest.mark.parametrize(
    "options",
    [{"method": m} for m in ("ols", "ma", "sma", "ranged")]
    + [{"method": "deming", "ratio": 3}, {"method": "york", "sigma_x": 1, "sigma_y": 2}],
)
def test_a_large_offset_does_not_bend_a_line(options):
    steps = np.arange(10.0)
    assert tt.fit_line(1.7e9 + steps, 2 * steps + 1, **options).slope == pytest.approx(2, rel=1e-14)


def test_a_large_offset_does_not_cost_a_column():
    steps = np.arange(10.0)
    fit = tt.fit_formula("y ~ x", {"x": 1.7e9 + steps, "y": 2 * steps + 1})
    assert_allclose(fit.params, [1 - 3.4e9, 2], rtol=1e-11)  # the condition number is 1e9


def test_columns_of_very_different_sizes():
    first, second = np.arange(6.0), np.array([1, 0, 0, 1, 0, 1])
    fit = tt.fit_linear(np.column_stack([1e7 * first, second]), first + 5 * second)
    assert_allclose(fit.params, [1e-7, 5], rtol=1e-14)


def test_identical_columns_share_the_effect_and_have_no_standard_error():
    table = {"a": [1, 2, 3, 5], "b": [1, 2, 3, 5], "y": [12.1, 13.9, 16.2, 19.9]}
    with pytest.warns(tt.FitWarning, match='cannot determine "a" and "b"'):
        fit = tt.fit_formula("y ~ a + b", table)
    alone = tt.fit_formula("y ~ a", table)
    assert_allclose(fit.params, [alone.params.iloc[0], *[alone.params["a"] / 2] * 2])
    assert_allclose(fit.bse, [alone.bse.iloc[0], np.nan, np.nan])
    assert fit.derive(lambda p: p["a"] + p["b"]).se == pytest.approx(alone.bse["a"])
    assert np.isnan(fit.predict({"a": 1, "b": 2}, interval="confidence").se[0])


def test_the_standard_error_of_a_mean():
    values = [1, 1.1, 0.9, 1]
    assert tt.fit_linear(np.ones(4), values).bse == pytest.approx([0.041], abs=5e-4)
    assert tt.fit_linear(np.ones(4), values, sigma=1).bse == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a = -1", [-1, 1, -2]),
        ("a = 1e-3", [1e-3, 1, -2]),
        ("a = b = c", [4 / 3] * 3),
        ("0 <= a <= b", [3, 3, -2]),
        ("-(a - 2*b)/2 == 2^2 − 1.5", [3.4, 4.2, -2]),
        ("2(c + 1) ≥ -2c", [5, 1, -0.5]),
    ],
)
def test_text_means_what_it_says(text, expected):
    fit = tt.fit_linear(np.eye(3), [5, 1, -2], constraints=text, names=["a", "b", "c"], sigma=1)
    assert_allclose(fit.params, expected)


def test_an_estimate_on_its_bound_is_marked_and_has_an_interval():
    fit = tt.fit_linear(np.ones(4), [-1, 0, -0.5, -0.5], sigma=1, bounds=(0, None))
    assert fit.params == 0
    assert fit.active.tolist() == [True]
    assert fit.bse == 0.5
    # (m + 0.5)² − 0.5² = (1.96 × 0.5)²
    assert_allclose(fit.conf_int(), [[0, np.hypot(0.5, 1.959963985 * 0.5) - 0.5]])
    assert "on a limit" in fit.summary()

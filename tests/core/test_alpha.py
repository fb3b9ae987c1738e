import numpy as np
import pytest

import tetherfit as tt

X = np.arange(1.0, 9.0)
Y = np.array([1.2, 1.9, 3.3, 3.8, 5.1, 6.3, 6.8, 8.1])


def get_interval_functions():
    linear = tt.fit_linear(X, Y)
    line = tt.fit_line(X, Y, method="sma")
    curve = tt.fit_curve(lambda x, a: a * x, X, Y, [1.0])
    functions = []
    for fit in (linear, line, curve):
        functions.append(fit.conf_int)
        functions.append(fit.derive(lambda p: 2 * p[0]).conf_int)
        functions.append(lambda alpha, fit=fit: fit.predict(interval="confidence", alpha=alpha))
    return functions


@pytest.mark.parametrize(
    ("alpha", "remedy"),
    [(0.95, "alpha=0.05"), (0.9, "alpha=0.1"), (0.68, "alpha=0.32"), (99, "alpha=0.01")],
)
def test_intervals_with_confidence_level_as_alpha_raise_with_remedy(alpha, remedy):
    for function in get_interval_functions():
        with pytest.raises(tt.InputError, match=remedy):
            function(alpha)


@pytest.mark.parametrize("alpha", [0, 1, -0.1, np.nan, True, "0.05", None])
def test_conf_int_with_invalid_alpha_raises(alpha):
    with pytest.raises(tt.InputError, match="significance level"):
        tt.fit_linear(X, Y).conf_int(alpha)


def test_surface_methods_with_confidence_level_as_alpha_raise(tire, columns):
    fit = tt.fit_surfaces(tire, **columns)
    functions = [
        fit.conf_int,
        fit.eigenvalue_intervals,
        fit.axis_intervals,
        fit.verdict,
        fit.box_cox,
        lambda alpha: fit.stationary_region("modulus", alpha),
        lambda alpha: fit.predict(tire, interval="confidence", alpha=alpha),
        lambda alpha: fit.ridge_path("modulus", alpha=alpha),
        lambda alpha: fit.steepest_path("modulus", alpha=alpha),
        lambda alpha: fit.canonical_path("modulus", alpha=alpha),
        lambda alpha: fit.optimize({"modulus": tt.Maximize(1000, 1300)}, alpha=alpha),
    ]
    for function in functions:
        with pytest.raises(tt.InputError, match=r"alpha=0\.05"):
            function(0.95)

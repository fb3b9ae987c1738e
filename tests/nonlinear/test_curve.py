import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import brentq, curve_fit

import tetherfit as tt
from benchmarks import nist

X = np.linspace(0, 10, 15)
Y = 5 * np.exp(-0.4 * X) + 1 + 0.2 * np.random.default_rng(1).normal(size=15)
PEER = {"xtol": 1e-15, "ftol": 1e-15}


def decay(x, a, k, floor=0.0):
    return a * np.exp(-k * x) + floor


@pytest.mark.skipif(not nist.FOLDER.exists(), reason="the reference data are not beside this")
@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("name", nist.MODELS)
def test_nists_certified_values_are_reached(name, which):
    problem = nist.load(name)
    fit = tt.fit_curve(problem.model, problem.x, problem.y, problem.starts[which])
    assert nist.digits(fit.params, problem.params) >= 8
    assert name == "Lanczos1" or nist.digits(fit.bse, problem.bse) >= 6


@pytest.mark.parametrize("kind", [None, "sigma", "weights", "cov"])
def test_each_kind_of_noise_matches_curve_fit(kind):
    sigma = 0.1 + X / 50
    cov = np.outer(sigma, sigma) * 0.6 ** np.abs(X - X[:, None])
    ours = {None: None, "sigma": sigma, "weights": 7 / sigma**2, "cov": cov}[kind]
    theirs = {"sigma": {None: None, "cov": cov}.get(kind, sigma), **PEER}
    fit = tt.fit_curve(decay, X, Y, [1, 1, 0], **({kind: ours} if kind else {}))
    params, covariance = curve_fit(
        decay, X, Y, [1, 1, 0], absolute_sigma=kind in ("sigma", "cov"), **theirs
    )
    assert_allclose(fit.params, params, rtol=1e-6)
    assert_allclose((fit.cov_params() - covariance) / np.outer(fit.bse, fit.bse), 0, atol=1e-6)
    assert_allclose(fit.resid, Y - decay(X, *fit.params))
    if kind == "cov":
        assert fit.llf == pytest.approx(stats.multivariate_normal(cov=cov).logpdf(fit.resid))


def test_answers_do_not_depend_on_units_or_order():
    fit = tt.fit_curve(decay, X, Y, [1, 1, 0.1])
    units = np.array([1e-9, 1e-7, 1e-9])
    other = tt.fit_curve(decay, 1e7 * X[::-1], 1e-9 * Y[::-1], [1, 1, 0.1] * units)
    assert_allclose(other.params / units, fit.params, rtol=1e-10)
    assert_allclose(other.conf_int() / units[:, None], fit.conf_int(), rtol=1e-6)


def test_a_line_far_from_the_origin_keeps_its_digits():
    x = 1.7e9 + np.arange(10)
    fit = tt.fit_curve(
        lambda x, a, b: a + b * x, x, 2 * (x - 1.7e9) + (-1) ** np.arange(10), [0, 1]
    )
    assert fit.params[1] == pytest.approx(2 - 5 / 82.5, rel=1e-6)


def test_profile_limits_are_where_the_f_test_turns():
    fit = tt.fit_curve(decay, X, Y, {"a": 1, "k": 1, "floor": 0})
    for name, limits in fit.conf_int(0.1).iterrows():
        for limit in limits:
            held = tt.fit_curve(decay, X, Y, fit.params, fixed={name: limit})
            ratio = (held.misfit - fit.misfit) / fit.scale
            assert ratio == pytest.approx(stats.f.ppf(0.9, 1, 12), rel=1e-6)
            assert held.test(fit).pvalue == pytest.approx(0.1, rel=1e-5)
    half_life = fit.derive(lambda p: np.log(2) / p["k"])
    assert_allclose(
        half_life.conf_int(0.1)[::-1], np.log(2) / fit.conf_int(0.1).loc["k"], rtol=1e-6
    )
    assert half_life.se == pytest.approx(half_life.value * fit.bse["k"] / fit.params["k"])


def test_a_limit_that_the_data_do_not_set_is_infinite():
    x = np.arange(1.0, 7)
    y = x / (1 + x / 30) + [0.2, -0.3, 0.1, 0.3, -0.2, 0]
    fit = tt.fit_curve(lambda x, top, half: top * x / (half + x), x, y, [30, 30])
    assert (fit.conf_int()[:, 1] == np.inf).all()
    assert (fit.conf_int()[:, 0] > 0).all()


def test_an_estimate_on_its_bound_is_marked_and_has_an_interval_inside():
    fit = tt.fit_curve(decay, X, Y, [1, 1, 2], bounds={"floor": (1.2, None)})
    assert (fit.params[2], fit.conf_int()[2, 0], fit.active.tolist()) == (1.2, 1.2, [True])
    assert fit.conf_int()[2, 1] > 1.2
    assert fit.bse[2] > 0
    assert "on a limit" in fit.summary()


def test_pvalues_and_bands_of_a_straight_line_are_the_usual_ones():
    fit = tt.fit_curve(lambda x, a, b: a + b * x, X, Y, [0, 0])
    exact = tt.fit_linear(np.c_[np.ones(15), X], Y)
    assert_allclose(fit.pvalues, exact.pvalues, rtol=1e-8)
    for interval in ("confidence", "prediction"):
        wanted = exact.predict([[1, 3], [1, 20]], interval=interval)
        assert_allclose(fit.predict([3, 20], interval=interval), wanted)


def test_names_decide_which_start_is_which():
    fit = tt.fit_curve(decay, X, Y, {"k": 1, "a": 3}, fixed={"floor": 1})
    plain = tt.fit_curve(decay, X, Y - 1, [3, 1])
    assert_allclose(fit.params[["a", "k"]], plain.params)
    assert_allclose(fit.bse, [*plain.bse[::-1], 0])
    assert (fit.fixed, fit.df_resid, fit.constraints) == (["floor"], 13, [])


def test_a_fixed_parameter_needs_no_derivative():
    def model(x, a, order):
        return a * sum(x**i for i in range(round(float(order))))

    assert tt.fit_curve(model, X, 2 + 2 * X, [1, 2], fixed=["order"]).params[0] == pytest.approx(2)


def test_an_image_and_a_frame_of_inputs_work():
    u, v = np.meshgrid(X, X[:4])
    fit = tt.fit_curve(
        lambda x, a, b: x[0] ** 2 * a + x[1] * b, (u, v), u**2 - 3 * v, [0, 0], sigma=1 + u
    )
    assert_allclose(fit.params, [1, -3])
    assert fit.resid.shape == (4, 15)
    table = pd.DataFrame({"t": X, "y": Y}, index=range(5, 20))
    fit = tt.fit_curve(lambda x, a, k, c: decay(x["t"], a, k, c), table, table["y"], [1, 1, 0])
    assert fit.fittedvalues.index.equals(table.index)


def test_an_equation_is_the_same_as_its_function():
    table = pd.DataFrame({"Time (h)": X, "y": np.exp(Y), "error": 0.1 + X / 50})
    table.loc[3, "y"] = table.loc[5, "error"] = np.nan
    text = "log(y) ~ a * exp(-k * Time (h)) + max(floor, -pi)"
    fit = tt.fit_curve(text, table, start={"a": 1, "k": 1, "floor": 0}, sigma="error")
    kept = table.dropna()
    plain = tt.fit_curve(decay, X[kept.index], Y[kept.index], [1, 1, 0], sigma=kept["error"])
    assert_allclose(fit.params, plain.params, rtol=1e-9)
    assert fit.left_out == [3, 5]
    assert_allclose(fit.predict({"Time (h)": [2, 3]}), plain.predict([2, 3]))
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["nobs"] == 13
    assert max(map(len, fit.summary().splitlines())) <= 80


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": [1]}, 'takes "a", "k" and "floor"'),
        ({"start": {"a": 1, "kk": 1}}, 'Did you mean "k"'),
        ({"start": {"K": 1, "A": 4}}, 'Did you mean "k"'),
        ({"start": {"a": 1}}, 'no start for "k"'),
        ({"start": [1, np.nan]}, 'start of "k" is nan'),
        ({"y": Y[:5]}, r"shape \(15,\), but y has the shape \(5,\)"),
        ({"x": X[:, None]}, r"shape \(15, 1\)"),
        ({"y": np.append(Y[1:], np.nan)}, r"y\[14\] is NaN"),
        ({"fixed": ["q"]}, 'no parameter "q"'),
        ({"constraints": lambda p: p[0]}, "NonlinearConstraint"),
        ({"model": lambda x, a, k: None}, "returned None"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(tt.InputError, match=message):
        tt.fit_curve(**{"model": decay, "x": X, "y": Y, "start": [1, 1]} | change)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ A * x", '"A" is not a column, and has no starting value'),
        ("a * x", "one equation"),
        ("y / a ~ x", "left side"),
        ("y ~ x", 'does not use "a"'),
        ("y ~ a * np.exp(x)", 'without "np."'),
        ("y ~ a * __import__('os')", "no function"),
        ("y ~ max(a * x)", "takes 2 values"),
        ("log(x) ~ a * y", r'"log\(x\)" is undefined'),
    ],
)
def test_a_bad_equation_is_explained(text, message):
    with pytest.raises(tt.InputError, match=message):
        tt.fit_curve(text, {"x": X, "y": Y}, start={"a": 1})


def test_fits_that_are_not_nested_are_refused():
    narrow, wide = (tt.fit_curve(decay, X, Y, start) for start in ([1, 1], [1, 1, 0]))
    with pytest.raises(tt.InputError, match=r"narrow.test\(wide\)"):
        wide.test(narrow)
    with pytest.raises(tt.InputError, match="same observations"):
        narrow.test(tt.fit_curve(decay, X, Y + 1, [1, 1, 0]))
    with pytest.raises(tt.InputError, match="fits worse"):
        narrow.test(tt.fit_curve(decay, X, Y, [1, 1, 9], bounds={"floor": (2, None)}))


def test_a_saddle_that_gauss_newton_cannot_see_is_left():
    x = np.linspace(-5, 5, 41)
    y = np.exp(-((x - 1.5) ** 2)) + np.exp(-((x + 1.5) ** 2))
    fit = tt.fit_curve(lambda x, a, middle: a * np.exp(-((x - middle) ** 2)), x, y, [1, 0])
    assert abs(fit.params[1]) > 1


def test_a_break_point_may_fall_on_a_data_point():
    x, kinked = np.linspace(0, 10, 21), 0
    for seed in range(25):
        y = 1 + x / 2 + np.maximum(x - 5, 0) + 0.5 * np.random.default_rng(seed).normal(size=21)
        fit = tt.fit_curve(
            lambda x, a, b, c, k: a + b * x + c * np.maximum(x - k, 0), x, y, [0, 1, 1, 4.2]
        )
        kinked += np.abs(x - fit.params[3]).min() < 1e-8
        for k in fit.params[3] + np.array([-1e-4, 1e-4]):
            assert tt.fit_linear(np.c_[x**0, x, np.maximum(x - k, 0)], y).misfit > fit.misfit
        assert fit.df_resid == 17
    assert kinked


def test_a_power_law_may_start_at_zero():
    fit = tt.fit_curve(lambda x, a, b: a * x**b, X, 2 * X**1.5, [0, 0])
    assert_allclose(fit.params, [2, 1.5])


def test_two_inequalities_that_meet_cover_the_limits_of_an_equality():
    pair, one = (
        tt.fit_curve(decay, X, Y, [1, 1, 0], constraints=given, sigma=0.2)
        for given in (["a * k >= 2", "a * k <= 2"], "a * k = 2")
    )
    assert_allclose(pair.params, one.params)
    assert ((pair.conf_int() - one.conf_int()) * [-1, 1] > -1e-6).all()


def test_a_root_found_by_compiled_code_falls_back_on_differences():
    fit = tt.fit_curve(decay, X, Y, [1, 1, 0])
    with pytest.warns(tt.FitWarning, match="central differences"):
        found = fit.derive(lambda p: brentq(lambda t: decay(t, *p) - 2, 0, 10))
    assert found.se == pytest.approx(fit.derive(lambda p: np.log(p[0] / (2 - p[2])) / p[1]).se)


def test_a_model_may_return_the_same_array_each_time(rng):
    x, buffer = np.arange(9.0), np.empty(9)
    y = 2 * x + 1 + rng.normal(size=9)

    def line(x, a, b):
        buffer[:] = a * x + b
        return buffer

    with pytest.warns(tt.FitWarning, match="central differences"):
        fit = tt.fit_curve(line, x, y, [1, 0])
    assert_allclose(fit.params, np.polyfit(x, y, 1), rtol=1e-6)
    fitted = fit.fittedvalues
    fit.predict(x + 1)
    assert_allclose(fit.fittedvalues, fitted)
    assert_allclose(fitted, np.polyval(fit.params, x))

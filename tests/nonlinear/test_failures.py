import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import tetherfit as tt

X = np.linspace(1, 10, 20)
NOISE = np.random.default_rng(0).normal(size=20)
Y = 5 * np.exp(-0.3 * X) + 0.05 * NOISE


def decay(x, a, k):
    return a * np.exp(-k * x)


def normal(data, mean, sd):
    return -np.log(sd) - ((data - mean) / sd) ** 2 / 2


UNBOUNDED = {
    "a slope": (lambda p: p[0] - p[1] ** 2, [0, 1]),
    "a logarithm": (lambda p: np.log(p[0]), [1]),
    "the wrong sign": (lambda p: -normal(Y, *p).sum(), [0, 1]),
    "equal data": (lambda p: normal(np.full(5, 0.3), *p).sum(), [0, 1]),
    "equal data, by the log of the SD": (lambda p: normal(np.ones(5), p[0], np.exp(p[1])), [0, 0]),
    "an exact line": (lambda p: normal(0.1 * X + 0.7, p[0] + p[1] * X, p[2]), [0, 0, 1]),
    "a collapsing mixture": (
        lambda p: np.logaddexp(normal(np.append(NOISE, 9), 0, 1), normal(np.append(NOISE, 9), *p)),
        [8.9, 0.5],
    ),
    "separated classes": (lambda p: -np.logaddexp(0, np.sign(5 - X) * (p[0] + p[1] * X)), [0, 0]),
}


@pytest.mark.parametrize("name", UNBOUNDED)
def test_an_unbounded_likelihood_is_called_that(name):
    with pytest.raises(tt.FitError, match="unbounded"):
        tt.fit_likelihood(*UNBOUNDED[name])


def test_a_curve_whose_best_fit_is_at_infinity_names_the_parameters():
    with pytest.raises(tt.FitError, match=r'no finite optimum.*"top" and "half"'):
        tt.fit_curve(lambda x, top, half: top * x / (half + x), X, X + X**2 / 100, [10, 5])


@pytest.mark.parametrize(
    ("loglike", "options", "message"),
    [
        (lambda p: np.log(p[0] - 2), {}, r"log-likelihood is NaN at the start \(p0 = 1\)"),
        (lambda p: np.log(p[0] - 1), {}, "infinite at the start"),
        (lambda p: np.sqrt(p[0] - 1) - p[0], {}, 'infinite derivative in "p0" at the start'),
        (lambda p: np.log(p[0]), {"bounds": (None, -1)}, "once it is moved inside"),
        (
            lambda p: -p @ p,
            {"constraints": "log(p0 - 2) = 1"},
            r'"log\(p0 - 2\) = 1", or its slope',
        ),
    ],
)
def test_a_start_with_no_value_is_called_that(loglike, options, message):
    with pytest.raises(tt.InputError, match=message):
        tt.fit_likelihood(loglike, [1], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": ["a + k = 1", "a + k >= 2"]}, '"a . k = 1" and "a . k >= 2" cannot all'),
        ({"constraints": ["a^2 + k^2 <= 1", "a + k >= 2"]}, "infeasible.*a . k >= 2.*a.2 . k.2"),
        ({"constraints": "a^2 = -1"}, "infeasible"),
        ({"constraints": "a * k = 5", "bounds": (0, 2)}, "infeasible.*0 <= a <= 2"),
        ({"constraints": "a = k + 9", "bounds": (0, 9), "fixed": ["k"]}, '"k" fixed at 1'),
        ({"bounds": (2, 3), "fixed": {"k": 1}}, '"k" is fixed at 1, which breaks'),
    ],
)
def test_infeasible_constraints_are_named(options, message):
    with pytest.raises(tt.InfeasibleError, match=message):
        tt.fit_curve(decay, X, Y, [1, 1], **options)


@pytest.mark.parametrize(
    "loglike",
    [lambda p: -np.abs(Y[1:] - p[0]).sum(), lambda p: np.where(p[0] > 0.5, -np.log(p[0]), np.nan)],
    ids=["a kink", "a cliff"],
)
def test_a_stalled_search_is_called_that(loglike):
    with pytest.raises(tt.FitError, match="stalled at p0 = "):
        tt.fit_likelihood(loglike, [3])


@pytest.mark.parametrize("raises", [False, True])
def test_a_trial_step_into_nan_does_not_end_a_fit(raises):
    outside = []

    def loglike(p):
        if p[0] <= 0:
            outside.append(1)
            if raises:
                math.log(-1)
        return np.log(p[0]) - 1000 * p[0]

    assert tt.fit_likelihood(loglike, [5]).params[0] == pytest.approx(1e-3, rel=1e-12)
    assert outside


def test_a_curve_steps_back_from_nan():
    fit = tt.fit_curve(lambda x, a, b: a * np.log(x - b), X, 2 * np.log(X - 0.999), [1, -5])
    assert_allclose(fit.params, [2, 0.999], rtol=1e-12)


def test_an_optimum_on_a_bound_where_the_function_is_nan_is_approached():
    counts = np.array([0, 3, 7])
    fit = tt.fit_likelihood(
        lambda p: counts @ np.log(p), [0.3, 0.3, 0.4], constraints="p0 + p1 + p2 = 1", bounds=(0, 1)
    )
    assert_allclose(fit.params, [0, 0.3, 0.7], atol=1e-9)
    assert fit.conf_int()[0] == pytest.approx([0, 1 - np.exp(-3.841459 / 20)], abs=1e-6)


@pytest.mark.parametrize("start", [[1, 7, 0.1], [30, 0.2, 1]])
def test_inseparable_parameters_are_named_and_do_not_depend_on_the_start(start):
    plain = tt.fit_curve(decay, X, Y, [1, 1])
    with pytest.warns(tt.FitWarning, match='cannot separate "a" and "b"'):
        fit = tt.fit_curve(lambda x, a, b, k: decay(x, a * b, k), X, Y, start)
    assert_allclose(fit.params[:2], np.sqrt(plain.params[0]), rtol=1e-6)
    assert_allclose(fit.bse, [np.nan, np.nan, plain.bse[1]], rtol=1e-8)
    assert_allclose(fit.conf_int()[1:], [[np.nan, np.nan], plain.conf_int()[1]], rtol=1e-6)
    assert fit.derive(lambda p: p["a"] * p["b"]).se == pytest.approx(plain.bse[0])
    assert fit.df_resid == plain.df_resid


@pytest.mark.parametrize("mean", [lambda p: p[0] * p[1], lambda p: p[0] + 3 * p[1]])
def test_a_likelihood_names_them_too(mean):
    with pytest.warns(tt.FitWarning, match='separate "p0" and "p1"'):
        fit = tt.fit_likelihood(lambda p: normal(Y, mean(p), p[2]), [1, 2, 1])
    assert fit.bse[2] == pytest.approx(Y.std() / np.sqrt(40))
    assert mean(fit.params) == pytest.approx(Y.mean())


def test_a_parameter_with_no_effect_is_named():
    with pytest.warns(tt.FitWarning, match='cannot determine "idle"'):
        fit = tt.fit_curve(lambda x, a, k, idle: decay(x, a, k), X, Y, [1, 1, 1])
    assert fit.params[2] == 0


def test_a_function_without_derivatives_gets_differences_and_the_line_to_change():
    data = 1e6 + 1e-2 * NOISE

    def loglike(p):
        return stats.norm.logpdf(data, p["mean"], p["sd"]).sum()

    with pytest.warns(tt.FitWarning, match=r"(?s)central diff.*`return stats.norm.*ad\.stats"):
        fit = tt.fit_likelihood(loglike, {"mean": 1e6 + 1, "sd": 1}, bounds={"sd": (0, None)})
    assert not fit.exact_derivatives
    assert_allclose((fit.params - [data.mean(), data.std()]) / fit.bse, 0, atol=1e-6)
    assert_allclose(fit.bse, data.std() / np.sqrt([20, 40]), rtol=1e-5)


def test_differences_stay_inside_the_bounds():
    def model(x, a, k):
        assert float(k) >= 0.4
        return np.array([a * math.exp(-k * each) for each in x])

    options = {"bounds": {"k": (0.4, 9)}, "constraints": "a * k <= 2"}
    with pytest.warns(tt.FitWarning, match="central differences"):
        fit = tt.fit_curve(model, X, Y, [1, 1], **options)
    exact = tt.fit_curve(decay, X, Y, [1, 1], **options)
    for part in ("params", "bse", "multipliers"):
        assert_allclose(getattr(fit, part), getattr(exact, part), rtol=1e-7)


def test_data_that_change_after_the_fit_are_noticed():
    data = Y.copy()
    fit = tt.fit_likelihood(lambda p: normal(data, *p), [0, 1])
    data += 1
    with pytest.raises(tt.InputError, match="have changed"):
        fit.conf_int()


def test_a_mask_is_not_taken_for_positions():
    with pytest.raises(tt.InputError, match="not as True or False"):
        tt.fit_likelihood(lambda p: -(p @ p), [1, 2, 3], fixed=[False, False, True])

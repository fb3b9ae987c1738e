import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize

import tetherfit as tt

CRITICAL_RISE = stats.chi2.ppf(0.95, 1)


@pytest.fixture
def problem(rng):
    design = rng.uniform(size=(15, 4))
    return design, design @ [0.6, 0.4, 0.02, -0.05] + rng.normal(0, 0.05, 15)


def maximize_over_region(function, fit, design, values, bounds):
    def compute_slack(params):
        return fit.misfit + CRITICAL_RISE - np.sum(((design @ params - values) / 0.05) ** 2)

    constraint = {"type": "ineq", "fun": compute_slack}
    result = minimize(
        lambda params: -function(params),
        fit.params,
        bounds=bounds,
        constraints=constraint,
        tol=1e-12,
    )
    return -result.fun


@pytest.mark.parametrize(
    "function",
    [
        lambda p: p[2] + 3 * p[3] + 1,
        lambda p: p[3] / p[0],
        lambda p: p[0] * p[1] + p[3],
        lambda p: np.exp(5 * p[3]) - p[1] ** 2,
    ],
)
def test_derive_with_one_bound_matches_constrained_optimizer(problem, function):
    fit = tt.fit_linear(*problem, sigma=0.05, bounds={"m3": (0, None)})
    bounds = [(None, None)] * 3 + [(0, None)]
    lower = -maximize_over_region(lambda p: -function(p), fit, *problem, bounds)
    upper = maximize_over_region(function, fit, *problem, bounds)
    assert_allclose(fit.derive(function).conf_int(), [lower, upper], atol=1e-5)


@pytest.mark.parametrize("damping", [0, 0.01, "reml"])
def test_predict_and_derive_with_constraints_match_conf_int(problem, damping):
    fit = tt.fit_linear(*problem, bounds=(0, 1), constraints="m0+m1+m2+m3 = 1", damping=damping)
    band = fit.predict(np.eye(4), interval="confidence")
    assert_allclose(band[["lower", "upper"]], fit.conf_int(), atol=1e-12)
    assert_allclose(fit.derive(lambda p: p).conf_int(), fit.conf_int().T, atol=1e-12)
    assert fit.conf_int().min() == 0
    assert fit.derive(lambda p: p[0] + p[1]).conf_int()[1] <= 1 + 1e-12


def test_predict_with_many_rows_matches_one_row_at_a_time(problem, rng):
    fit = tt.fit_linear(*problem, bounds=(0, None), constraints="m2 <= m3")
    rows = rng.normal(size=(60, 4))
    expected = [fit.predict(row, interval="prediction").iloc[0] for row in rows]
    assert_allclose(fit.predict(rows, interval="prediction"), expected, atol=1e-9)


@pytest.mark.parametrize("transform", [np.square, np.sqrt, np.log])
def test_derive_with_singular_gradient_on_bound_transforms_the_limits(problem, transform):
    fit = tt.fit_linear(*problem, sigma=0.05, bounds=(0, None))
    assert fit.params[3] == 0
    with np.errstate(divide="ignore"):
        expected = transform(fit.conf_int()[3])
    assert_allclose(fit.derive(lambda p: transform(p[3])).conf_int(), expected, rtol=1e-6)


@pytest.mark.parametrize("denominator", [0.25, 1.0])
def test_derive_of_ratio_matches_fieller(denominator):
    fit = tt.fit_linear(np.eye(2), [2.0, denominator], sigma=0.1)
    rise = 0.01 * CRITICAL_RISE
    expected = np.sort(np.roots([denominator**2 - rise, -4 * denominator, 4 - rise]))
    assert_allclose(fit.derive(lambda p: p[0] / p[1]).conf_int(), expected, rtol=1e-7)


def test_derive_of_ratio_with_insignificant_denominator_is_unbounded():
    fit = tt.fit_linear(np.eye(2), [2.0, 0.1], sigma=0.1)
    assert fit.derive(lambda p: p[0] / p[1]).conf_int() == (-np.inf, np.inf)


def test_derive_in_a_loop_keeps_each_loop_value_and_pickles(problem):
    fit = tt.fit_linear(*problem)
    results = [fit.derive(lambda p: np.exp(p[index])) for index in range(4)]  # noqa: B023
    limits = [result.conf_int() for result in pickle.loads(pickle.dumps(results))]
    assert_allclose(limits, np.exp(fit.conf_int()))


def test_derive_with_mutated_data_raises(problem):
    weights = np.ones(4)
    result = tt.fit_linear(*problem).derive(lambda p: weights @ p**2)
    weights[0] = 2
    with pytest.raises(tt.InputError, match="have changed"):
        result.conf_int()


@pytest.mark.filterwarnings("ignore:The correlation is too weak")
@pytest.mark.parametrize("method", ["ma", "sma", "ranged", "york"])
def test_line_interval_with_weak_correlation_covers_slope(rng, method):
    options = {"sigma_x": 3, "sigma_y": 3} if method == "york" else {}
    covered = []
    for true_x, x_error, y_error in rng.normal(size=(300, 3, 15)):
        fit = tt.fit_line(true_x + 3 * x_error, -true_x + 3 * y_error, method=method, **options)
        lower, upper = fit.conf_int()[1]
        covered.append(lower <= -1 <= upper)
    assert np.mean(covered) > 0.9


def test_major_axis_limits_are_where_the_scores_become_correlated(rng):
    true_x, x_error, y_error = rng.normal(size=(3, 12))
    x = true_x + 0.5 * x_error
    y = true_x + 0.5 * y_error
    for slope in tt.fit_line(x, y, method="ma").conf_int()[1]:
        assert stats.pearsonr(y - slope * x, x + slope * y).pvalue == pytest.approx(0.05)


@pytest.mark.parametrize("method", ["ols", "sma", "ma"])
def test_line_derive_matches_conf_int(rng, method):
    x = np.arange(10.0)
    fit = tt.fit_line(x, 1 + x + rng.normal(size=10), method=method)
    assert_allclose(fit.derive(lambda p: p).conf_int(), fit.conf_int().T)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("offset", [0.0, 3.0])
def test_derive_of_logarithm_whose_argument_may_be_zero_is_unbounded_below(unit, offset):
    fit = tt.fit_linear(np.eye(2), unit * np.array([offset + 1, 5]), sigma=unit)
    upper = unit * (1 + np.sqrt(CRITICAL_RISE))
    logarithm = fit.derive(lambda p: np.log(p[0] - unit * offset))
    assert_allclose(logarithm.conf_int(), [-np.inf, np.log(upper)])
    root = fit.derive(lambda p: np.sqrt(p[0] / unit - offset))
    assert_allclose(root.conf_int(), [0, np.sqrt(upper / unit)], atol=1e-6)


def test_derive_of_logarithm_whose_argument_is_barely_positive_is_finite():
    radius = np.sqrt(CRITICAL_RISE)
    fit = tt.fit_linear(np.eye(2), [radius + 1e-6, 5], sigma=1)
    lower, _ = fit.derive(lambda p: np.log(p[0])).conf_int()
    assert lower == pytest.approx(np.log(1e-6))

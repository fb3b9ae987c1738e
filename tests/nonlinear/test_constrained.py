"""Problems whose optima are known, most from Hock and Schittkowski's (1981) collection."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, NonlinearConstraint

import tetherfit as tt
from tetherfit import ad

ROOT2, ROOT3, ROOT7 = np.sqrt([2, 3, 7])


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


# objective, start, constraints, bounds, least value
PROBLEMS = {
    "1": (rosenbrock, [-2, 1], None, {"p1": (-1.5, None)}, 0),
    "4": (lambda x: (x[0] + 1) ** 3 / 3 + x[1], [1.125, 0.125], None, ([1, 0], None), 8 / 3),
    "6": (lambda x: (1 - x[0]) ** 2, [-1.2, 1], "10 * (p1 - p0^2) = 0", None, 0),
    "7": (
        lambda x: np.log1p(x[0] ** 2) - x[1],
        [2, 2],
        "(1 + p0^2)^2 + p1^2 = 4",
        None,
        -ROOT3,
    ),
    "10": (lambda x: x[0] - x[1], [-10, 10], "3p0^2 - 2p0 * p1 + p1^2 <= 1", None, -1),
    "12": (
        lambda x: x[0] ** 2 / 2 + x[1] ** 2 - x[0] * x[1] - 7 * x[0] - 7 * x[1],
        [0, 0],
        "4p0^2 + p1^2 <= 25",
        None,
        -30,
    ),
    "14": (
        lambda x: (x[0] - 2) ** 2 + (x[1] - 1) ** 2,
        [2, 2],
        ["p0^2 / 4 + p1^2 <= 1", "p0 = 2p1 - 1"],
        None,
        9 - 2.875 * ROOT7,
    ),
    "15": (rosenbrock, [0.4, 3], ["p0 * p1 >= 1", "p0 + p1^2 >= 0"], (None, [0.5, None]), 306.5),
    "18": (
        lambda x: x[0] ** 2 / 100 + x[1] ** 2,
        [2, 2],
        ["p0 * p1 >= 25", "p0^2 + p1^2 >= 25"],
        ([2, 0], 50),
        5,
    ),
    "23": (
        lambda x: x @ x,
        [3, 1],
        ["p0 + p1 >= 1", "p0^2 + p1^2 >= 1", "9p0^2 + p1^2 >= 9", "p0^2 >= p1", "p1^2 >= p0"],
        (-50, 50),
        2,
    ),
    "26": (
        lambda x: (x[0] - x[1]) ** 2 + (x[1] - x[2]) ** 4,
        [-2.6, 2, 2],
        "(1 + p1^2) * p0 + p2^4 = 3",
        None,
        0,
    ),
    "29": (lambda x: -np.prod(x), [1, 1, 1], "p0^2 + 2p1^2 + 4p2^2 <= 48", None, -16 * ROOT2),
    "33": (
        lambda x: (x[0] - 1) * (x[0] - 2) * (x[0] - 3) + x[2],
        [0, 0, 3],
        ["p2^2 >= p0^2 + p1^2", "p0^2 + p1^2 + p2^2 >= 4"],
        (0, [None, None, 5]),
        ROOT2 - 6,
    ),
    "34": (
        lambda x: -x[0],
        [0, 1.05, 2.9],
        ["p1 >= exp(p0)", "p2 >= exp(p1)"],
        (0, [100, 100, 10]),
        -np.log(np.log(10)),
    ),
    "37": (lambda x: -np.prod(x), [10, 10, 10], "0 <= p0 + 2p1 + 2p2 <= 72", (0, 42), -3456),
    "39": (lambda x: -x[0], [2, 2, 2, 2], ["p1 = p0^3 + p2^2", "p0^2 = p1 + p3^2"], None, -1),
    "40": (
        lambda x: -np.prod(x),
        [0.8] * 4,
        ["p0^3 + p1^2 = 1", "p0^2 * p3 = p2", "p3^2 = p1"],
        None,
        -0.25,
    ),
    "43": (
        lambda x: x**2 @ [1, 1, 2, 1] + x @ [-5, -5, -21, 7],
        [0, 0, 0, 0],
        [
            "p0^2 + p1^2 + p2^2 + p3^2 + p0 - p1 + p2 - p3 <= 8",
            "p0^2 + 2p1^2 + p2^2 + 2p3^2 - p0 - p3 <= 10",
            "2p0^2 + p1^2 + p2^2 + 2p0 - p1 - p3 <= 5",
        ],
        None,
        -44,
    ),
    "45": (lambda x: 2 - np.prod(x) / 120, [2] * 5, None, (0, [1, 2, 3, 4, 5]), 1),
    "71": (
        lambda x: x[0] * x[3] * x[:3].sum() + x[2],
        [1, 5, 5, 1],
        [NonlinearConstraint(np.prod, 25, np.inf), {"type": "eq", "fun": lambda x: x @ x - 40}],
        (1, 5),
        17.0140173,
    ),
    "78": (
        np.prod,
        [-2, 1.5, 2, -1, -1],
        [NonlinearConstraint(lambda x: x @ x, 10, 10), "p1 * p2 = 5p3 * p4", "p0^3 + p1^3 = -1"],
        None,
        -2.91970041,
    ),
    "a circle, from its centre": (np.sum, [0, 0], "p0^2 + p1^2 = 2", None, -2),
    "a circle, from its top": (np.sum, [1, 1], "p0^2 + p1^2 = 2", None, -2),
    "a repeated circle": (np.sum, [3, 1], ["p0^2 + p1^2 = 2", "2p0^2 = 4 - 2p1^2"], None, -2),
    "a corner of three": (lambda x: -x.sum(), [0, 0], "p0 + p1 <= 2", (None, 1), -2),
    "a saddle": (lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2, [1, 0], None, None, 0),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_known_optimum_is_reached_and_meets_the_conditions(name):
    objective, start, constraints, bounds, least = PROBLEMS[name]
    with warnings.catch_warnings(action="ignore", category=tt.FitWarning):
        fit = tt.fit_likelihood(
            lambda x: -objective(x), start, constraints=constraints, bounds=bounds
        )
    assert -fit.llf == pytest.approx(least, rel=1e-8, abs=1e-12)
    assert fit.optimality < 1e-8

    region, x, stated = fit._best.region, fit.params, fit._constraints.stated
    normals = np.vstack([np.eye(len(x)), region.normals(x)])[stated]
    assert_allclose(ad.gradient(objective)(x) + fit.multipliers @ normals, 0, atol=1e-8)
    levels, lower, upper = (a[stated] for a in (region.levels(x), region.lower, region.upper))
    assert (fit.multipliers[levels < upper - 1e-9] <= 0).all()
    assert (fit.multipliers[levels > lower + 1e-9] >= 0).all()


def test_multipliers_are_the_price_of_each_limit_in_the_order_given():
    def fit(product, total):
        constraints = [f"a * b >= {product}", LinearConstraint([1, 1, 1], total, total)]
        return tt.fit_likelihood(
            lambda p: -np.sum((p - [1, 2, 3]) ** 2),
            dict.fromkeys("abc", 3),
            constraints=constraints,
        )

    h = 1e-5
    prices = [fit(4 + h, 5).llf - fit(4 - h, 5).llf, fit(4, 5 + h).llf - fit(4, 5 - h).llf]
    assert_allclose(fit(4, 5).multipliers, np.divide(prices, 2 * h), rtol=1e-7)
    assert fit(4, 5).constraints == ["a * b >= 4", "constraints[1]"]


def test_the_covariance_on_a_curved_surface_is_that_of_its_own_coordinate(rng):
    points = rng.normal([3, 1], 1, size=(6, 2))

    def loglike(p):
        return -np.sum((points - p) ** 2) / 2

    tied = tt.fit_likelihood(loglike, [1, 1], constraints="p0^2 + p1^2 = 4")
    angle = tt.fit_likelihood(lambda t: loglike(2 * np.append(np.cos(t), np.sin(t))), [0.1])
    along = np.array([-tied.params[1], tied.params[0]])
    assert_allclose(tied.cov_params(), np.outer(along, along) * angle.bse**2, rtol=1e-8)
    assert_allclose(
        tied.derive(lambda p: np.arctan2(p[1], p[0])).conf_int(), angle.conf_int()[0], rtol=1e-6
    )
    assert tied.effective_df == 1


@pytest.mark.parametrize("seed", range(25))
def test_a_linear_model_gives_what_fit_linear_does(seed):
    rng = np.random.default_rng(seed)
    design, data = rng.normal(size=(12, 5)) * 10.0 ** rng.integers(-4, 5, 5), rng.normal(size=12)
    rows = rng.normal(size=(3, 5)) * np.abs(design).max(axis=0)
    options = {
        "constraints": LinearConstraint(rows, [0.5, -np.inf, -0.1], [0.5, 0.2, 0.1]),
        "bounds": ([0, 0, None, None, None], None),
        "sigma": rng.uniform(1, 2, 12) if seed % 2 else None,
    }
    exact = tt.fit_linear(design, data, **options)
    fit = tt.fit_curve(lambda x, *p: x @ np.stack(p), design, data, np.ones(5), **options)
    assert_allclose((fit.params - exact.params) / exact.bse, 0, atol=1e-9)
    assert_allclose(fit.cov_params(), exact.cov_params(), rtol=1e-7)
    assert_allclose(fit.multipliers, exact.multipliers, rtol=1e-7)
    assert (fit.active == exact.active).all()
    assert fit.llf == pytest.approx(exact.llf)
    if seed < 6:
        assert_allclose((fit.conf_int() - exact.conf_int()) / exact.bse[:, None], 0, atol=1e-4)

import numpy as np
import pytest
import scipy.linalg
from scipy import optimize, special
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from tests.ad.oracle import check_every_mode
from tetherfit import ad
from tetherfit.ad.dual import RULES


def test_an_elementwise_rule_serves_every_mode_and_order():
    def anomaly(mean, eccentricity):
        equation = lambda e: e - eccentricity * np.sin(e) - mean  # noqa: E731
        return optimize.brentq(equation, 0, 7, xtol=1e-15)

    kepler = ad.elementwise_rule(
        np.vectorize(anomaly),
        lambda y, m, e: 1 / (1 - e * np.cos(y)),
        lambda y, m, e: np.sin(y) / (1 - e * np.cos(y)),
    )
    check_every_mode(lambda x: kepler(x[:2], x[2]), np.array([1.0, 2.0, 0.3]))


def test_an_array_rule_serves_every_mode_and_order():
    solve = ad.array_rule(
        scipy.linalg.solve_triangular,
        lambda da, y, a, b, lower: -solve(a, np.tril(da) @ y, lower=lower),
        lambda db, y, a, b, lower: np.linalg.solve(np.tril(a), db),
    )
    check_every_mode(lambda x: solve(x[:4].reshape(2, 2), x[4:], lower=True), np.linspace(1, 2, 6))


def test_a_rule_for_a_ufunc_applies_to_the_ufunc_itself(monkeypatch):
    monkeypatch.setitem(RULES, special.sindg, None)
    ad.elementwise_rule(special.sindg, lambda y, x: np.radians(special.cosdg(x)))
    assert ad.gradient(special.sindg)(60) == pytest.approx(np.pi / 360)


def test_a_function_that_reuses_its_output_or_spoils_its_input_is_safe():
    buffer = np.empty(2)

    def square(x):
        np.square(x, out=buffer)
        x[:] = 0
        return buffer

    square = ad.elementwise_rule(square, lambda y, x: 2 * y / x)
    assert ad.gradient(lambda x: np.sum(square(x) + square(2 * x)))([1, 2]).tolist() == [10, 20]


def test_a_variable_that_the_rule_cannot_see_is_refused():
    def function(x):
        return ad.elementwise_rule(lambda t: t * x, lambda y, t: x)(x)

    with pytest.raises(ad.DerivativeError, match="outside its arguments"):
        ad.gradient(function)(2.0)


def test_a_linear_rule_serves_every_mode_and_order():
    factors = splu(csc_array([[2.0, 1, 0], [0, 3, 1], [1, 0, 4]]))
    solve = ad.linear_rule(factors.solve, lambda v: factors.solve(v, "T"))
    check_every_mode(lambda x: [solve(x**2), solve(np.exp(1j * x))], np.array([1.0, 2.0, 0.3]))

import numpy as np
import pytest
from scipy import optimize

from tetherfit import ad


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: np.sin(1e3 * x) * x[0], [1.0, 0.0]),
        (lambda x: np.log(x), [1e-12, 1e12]),
        (lambda x: 1e9 + x**2, 0.1),
        (lambda x: np.exp(-((x - 1e4) ** 2)), 1e4 + 0.5),
        (lambda x: np.cumprod(x) * 1j, np.linspace(0.9, 1.1, 50)),
    ],
)
def test_right_derivatives_pass_at_any_scale(function, x):
    assert ad.check(function, x, order=2) < 1e-3


@pytest.mark.parametrize("n", [3, 50])
def test_an_error_of_one_part_in_ten_thousand_is_found(n):
    x = np.linspace(0.5, 2, n)
    assert ad.check(optimize.rosen, x, derivative=optimize.rosen_der) < 1e-8
    with pytest.raises(AssertionError, match="finite differences give"):
        ad.check(optimize.rosen, x, derivative=lambda x: optimize.rosen_der(x) * 1.0001)


def test_a_wrong_rule_is_found_and_its_entry_named():
    wrong = ad.elementwise_rule(lambda x: x**3, lambda y, x: 3 * x)
    with pytest.raises(AssertionError, match=r"output 1 in x\[1\] is 6, but .* give 12"):
        ad.check(wrong, [1, 2])


def test_a_rule_that_is_right_only_to_first_order_is_found():
    shallow = ad.elementwise_rule(lambda x: x**3, lambda y, x: 3 * ad.constant(x) ** 2)
    assert ad.check(shallow, 2) < 1e-9
    with pytest.raises(AssertionError, match="second derivative"):
        ad.check(shallow, 2, order=2)


def test_a_function_with_no_finite_neighbours_does_not_pass():
    with pytest.raises(AssertionError):
        ad.check(np.sqrt, 0.0, derivative=lambda x: 1.0)


@pytest.mark.parametrize(
    ("function", "x", "wrong"),
    [
        (lambda x: np.exp(x).sum(), [1e-17, 2], lambda x: np.exp(x) * [1.01, 1]),
        (lambda x: x @ x + 1e12, [1, 2], lambda x: 3 * x),
    ],
)
def test_an_error_is_found_where_short_steps_change_nothing(function, x, wrong):
    with pytest.raises(AssertionError):
        ad.check(function, x, derivative=wrong)

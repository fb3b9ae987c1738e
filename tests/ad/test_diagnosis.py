"""What cannot be differentiated is an error that names the operation and the remedy."""

import functools

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from scipy import integrate, interpolate, sparse, special, stats

from tetherfit import ad


def add_in_place(x):
    total = np.zeros(2)
    total += x
    return total


def assign_slice(x):
    np.zeros(3)[:2] = x


def swallow(x):
    try:
        return float(x[0])
    except TypeError:
        return 0.0


def bisect(x):
    low, high = 0.0, 9.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if middle**2 < x[1] else (low, middle)
    return low


def write_complex(x):
    x[0] = 1j


REFUSED = [
    (add_in_place, r"np.add, in place.*like=x"),
    (assign_slice, r"np.zeros\(n, like=x\)"),
    (lambda x: np.asarray(x, dtype=float), "Drop the dtype or add like=x"),
    (lambda x: np.linalg.inv(np.array([[x[0]]])), r"np.linalg.inv.*ad\.array"),
    (lambda x: np.exp(np.array([x[0], 1.0])), r"np.exp.*ad\.array"),
    (lambda x: stats.norm.logpdf(x), r"scipy.stats.logpdf.*tetherfit.ad.stats"),
    (lambda x: special.logsumexp(x), r"ad\.logsumexp"),
    (lambda x: scipy.linalg.solve(np.eye(2), x), r"scipy.linalg.*Use np.linalg"),
    (lambda x: sparse.eye_array(2) @ x, r"ad\.sparse_product"),
    (
        lambda x: integrate.quad(lambda t: t * x[0], 0, 1)[0],
        r"scipy.integrate.quad.*ad\.array_rule",
    ),
    (lambda x: special.struve(0, x), r"struve has no derivative rule.*ad\.elementwise_rule"),
    (lambda x: special.jv(x, 1.0), "jv has no derivative in its argument 1"),
    (np.unique, "np.unique has no derivative rule"),
    (lambda x: np.max(x, where=[True, False], initial=0), "np.max.*where"),
    (lambda x: np.subtract.reduce(x), r"np.subtract.reduce has no"),
    (lambda x: np.linalg.svd(x[0] * np.eye(3, 1) + 1)[0], "full_matrices=False"),
    (lambda x: np.linalg.slogdet(np.diag(x - 1))[1], "singular matrix"),
    (lambda x: functools.cache(abs)(x[0]), "Bypass the cache"),
    (lambda x: x * np.ma.array([1, 2], mask=[0, 1]), "masked array"),
    (lambda x: x.view(float), r"`.*x.view\(float\).*` works on plain numbers"),
    (lambda x: ad.Dual(x, [1, 0]), r"ad\.jvp"),
    (lambda x: ad.jacobian(np.sin, sparse=True)(x), "sparse=False"),
    (lambda x: None, "returned None"),
    (write_complex, "dtype=complex"),
    (lambda x: np.piecewise(np.ones(2), [[True, False]], [x[0], 1]), "NumPy's piecewise"),
    (lambda x: interpolate.interp1d([0, 1], x)(0.5), "scipy.interpolate.interp1d"),
    # These raise nothing by themselves, and are caught by their values.
    (lambda x: x[1] ** 2 if np.isscalar(x[1]) else x[1], "test of type"),
    (lambda x: x[0] ** 2 if isinstance(x, np.ndarray) else x[0], "test of type"),
    (bisect, "bisection"),
    (
        lambda x: ((pd.Series([1, 5], index=[1, 0]) - (x[0] - 1) * pd.Series([1, 2])) ** 2).sum(),
        "label",
    ),
    (swallow, "catches the error"),
    (lambda x: (pd.Series([1, 2]) * x).std(), "pandas column"),
    (lambda x: (pd.Series([1, np.nan]) * x).sum(), "pandas column"),
    (lambda x: x * pd.Series([1, 2]) + pd.Series([3, 4], index=[1, 0]), "aligned by label"),
]


@pytest.mark.parametrize(("function", "message"), REFUSED, ids=[m for _, m in REFUSED])
def test_the_error_names_the_operation_and_the_remedy(function, message):
    with pytest.raises(ad.DerivativeError, match=message):
        ad.jacobian(function)([1.0, 2.0])


@pytest.mark.parametrize(
    ("function", "slopes"),
    [
        (lambda x: np.array([1 + 1j * (x[0] - 1)]).imag, [[1, 0]]),
        (lambda x: np.exp(1j * np.asarray(x)).imag, np.diag(np.cos([1, 2]))),
    ],
)
def test_the_imaginary_part_of_an_array_of_objects_is_right_or_refused(function, slopes):
    if np.array([1j], object).imag[0]:  # older versions of NumPy give zeros
        np.testing.assert_allclose(ad.jacobian(function)([1.0, 2.0]), slopes)
    else:
        with pytest.raises(ad.DerivativeError, match=r"ad\.array"):
            ad.jacobian(function)([1.0, 2.0])


@pytest.mark.parametrize(
    ("function", "x", "message"),
    [
        (np.sin, [1, 2], "ad.jacobian"),
        (lambda x: 1j * x, 1, "real part"),
        (abs, 1j, "real numbers"),
        (abs, {"a": 1}, "dict"),
    ],
)
def test_a_gradient_is_of_one_real_number_in_real_numbers(function, x, message):
    with pytest.raises(ad.DerivativeError, match=message):
        ad.gradient(function)(x)


def test_a_functions_own_error_comes_through():
    with pytest.raises(ValueError, match="broadcast") as caught:
        ad.gradient(lambda x: x + np.ones(3))([1, 2])
    assert not isinstance(caught.value, ad.DerivativeError)


@pytest.mark.parametrize("use", [lambda kept, x: kept, lambda kept, x: kept * x])
def test_a_number_kept_from_an_earlier_run_is_refused(use):
    kept = []
    ad.gradient(lambda x: kept.append(x) or x)(2.0)
    with pytest.raises(ad.DerivativeError, match="earlier differentiation"):
        ad.gradient(lambda x: use(kept[0], x))(2.0)


def test_rounding_and_randomness_are_not_taken_for_another_value(rng):
    def orthogonality(t):
        turn = np.array([[np.cos(t), -np.sin(t)], [np.sin(t), np.cos(t)]])
        return turn.T @ turn - np.eye(2)

    for t in rng.normal(size=200):
        assert abs(ad.jacobian(orthogonality)(t)).max() < 1e-15
        assert ad.gradient(lambda t: np.array([t]).sum() + rng.normal())(t) == 1


@pytest.mark.parametrize("transform", [ad.gradient, ad.jacobian, ad.hessian])
@pytest.mark.parametrize(
    "same",
    [
        np.allclose,
        np.array_equal,
        lambda a, b: (a == b).all(),
        lambda a, b: np.all(b == a),
        lambda a, b: not (a - b).any(),
    ],
)
def test_a_result_cached_from_a_plain_call_is_refused(transform, same):
    last = [np.zeros(2), 0.0]

    def function(x):
        if not same(x, last[0]):
            last[:] = x.copy(), x @ x
        return last[1] + x[0]

    if same is not np.allclose and transform is not ad.hessian:  # which fail at the first audit
        transform(function)(np.full(2, 3.0))
    function(np.ones(2))
    with pytest.raises(ad.DerivativeError, match="cache"):
        transform(function)(np.ones(2))


def test_a_special_case_is_refused_at_the_order_at_which_it_is_wrong():
    def box_cox(power):
        return (3**power - 1) / power if power else np.log(3)

    def sinc(x):
        return 1.0 if x == 0 else np.sin(x) / x

    assert ad.gradient(sinc)(0.0) == 0
    for derivative in (ad.gradient(box_cox), ad.hessian(sinc)):
        with pytest.raises(ad.DerivativeError, match="special case"):
            derivative(0.0)


def test_an_equality_that_does_no_harm_is_let_through():
    def energy(x):
        gaps = abs(x[:, None] - x)
        return np.sum(1 / np.where(gaps == 0, np.inf, gaps)) + np.clip(x[0], 1, 2)

    assert ad.gradient(energy)([1, 2]).tolist() == [3, -2]
    assert ad.hessian(energy)([1, 2]).tolist() == [[4, -4], [-4, 4]]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sin(1e9 * x),
        lambda x: np.exp(-((x * 1e9 - 1e9 - 0.5) ** 2)) + x,
        lambda x: (1e12 + x) - 1e12,
        lambda x: x.astype(np.float32) / 3,
        lambda x: np.floor(x) + abs(x - 1) + np.maximum(x, 1) + np.where(x >= 1, x, 5),
        lambda x: x[x >= 1],
        lambda x: np.linalg.cholesky(np.diag(x - 1 + 1e-9)),
        lambda x: x * ad.constant(x),
    ],
)
def test_the_audit_lets_awkward_but_right_derivatives_through(function):
    x = np.array([1.0, 2.0])
    exact = function(ad.Dual(x, np.eye(2))).derivs
    np.testing.assert_allclose(ad.jacobian(function)(x), exact)

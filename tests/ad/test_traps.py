"""Cases in which other tools give a wrong derivative, or NaN for a right one."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.ad.oracle import JACOBIANS, NESTINGS
from tetherfit import ad


@pytest.fixture(params=[*JACOBIANS, "by hand"])
def slopes(request):
    def by_hand(f, x):
        y = ad.array(f(ad.Dual(x, np.eye(x.size).reshape(*x.shape, -1))))
        return y.value, y.derivs.reshape(-1, x.size)

    mode = JACOBIANS.get(request.param, by_hand)
    return lambda f, x: mode(f, np.array(x, float)[()])[1].squeeze()


@pytest.fixture(params=NESTINGS, ids=" over ".join)
def curvatures(request):
    outer, inner = (JACOBIANS[name] for name in request.param)
    return lambda f, x: outer(lambda x: inner(f, x)[1], np.array(x, float)[()])[1].squeeze()


@pytest.fixture(params=[False, True], ids=["dense", "sparse"])
def hessian(request):
    if request.param:
        return lambda f, x: ad.hessian(f, sparse=True)(x).toarray()
    return lambda f, x: ad.hessian(f)(x)


def test_powers_at_zero(slopes, curvatures):
    assert slopes(lambda x: x ** np.arange(3.0), 0).tolist() == [0, 1, 0]
    assert curvatures(lambda x: x ** np.arange(4.0), 0).tolist() == [0, 0, 2, 0]
    assert curvatures(lambda x: x**2, 0) == 2
    assert slopes(lambda b: 0.0**b, 1.5) == 0
    assert curvatures(lambda p: p[0] ** p[1], [0, 2]).tolist() == [[2, 0], [0, 0]]


def test_a_squared_norm_at_zero(slopes):
    assert slopes(lambda x: np.linalg.norm(x) ** 2, [0, 0]).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: np.linalg.norm(x) ** 2, 2 * np.eye(2)),
        (lambda x: np.linalg.norm(np.exp(x) - 1) ** 2, 2 * np.eye(2)),
        (lambda x: np.sum(abs(x) ** 2), 2 * np.eye(2)),
        (lambda x: abs(x[0] + 1j * x[1]) ** 2, 2 * np.eye(2)),
        (lambda x: np.exp(-((np.hypot(*x) / 2) ** 2)), -np.eye(2) / 2),
        (lambda x: np.sum(np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))), np.eye(2) / 4),
        (lambda x: np.std(x) ** 2, [[0.5, -0.5], [-0.5, 0.5]]),
        (lambda x: x.max() ** 2 + x.min() ** 2, 2 * np.eye(2)),
        (lambda x: np.sum(abs(x) + x**2), 2 * np.eye(2)),
    ],
)
def test_a_smooth_function_of_kinked_ones_keeps_its_curvature(hessian, function, expected):
    assert_allclose(hessian(function, [0, 0]), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (lambda x: np.sign(x) * np.log1p(abs(x)), 1),
        (lambda x: np.clip(x, 0, None) + np.log1p(np.exp(-abs(x))), 0.5),
        (lambda x: np.sqrt(x) ** 2, 1),
        (lambda x: np.cbrt(x) ** 3, 1),
        (lambda x: ad.stats.poisson.pmf(1, x), 1),
        (abs, 0),
        (lambda x: np.maximum(x, 0), 0.5),
        (lambda x: np.clip(x, 0, 1), 1),
    ],
)
def test_a_kink_has_the_true_slope_if_there_is_one_and_otherwise_the_convention(function, slope):
    assert ad.gradient(function)(0.0) == pytest.approx(slope, rel=1e-9)
    assert ad.jvp(function)(0.0, 1.0)[1] == pytest.approx(slope, rel=1e-9)


def test_kinks_are_mended_however_the_derivatives_are_nested():
    slopes = ad.gradient(lambda x: np.sum(abs(x - [0, 1]) ** 2))
    assert_allclose(ad.jvp(slopes)([0, 0], [1, 1])[1], [2, 2])
    assert_allclose(ad.jacobian(slopes)([0, 0]), 2 * np.eye(2))


def test_an_entry_that_does_not_vary_has_no_slope_even_at_a_pole(slopes, curvatures):
    assert slopes(lambda a: np.sqrt(a * np.array([0.0, 1.0])), 4).tolist() == [0, 0.25]
    assert curvatures(lambda a: np.sqrt(a * np.array([0.0, 1.0])), 4).tolist() == [0, -1 / 32]
    assert slopes(lambda x: np.sqrt(np.diag([0.0, 1.0]) @ x).sum(), [1, 4]).tolist() == [0, 0.25]


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_discarded_branch_does_not_count(slopes, curvatures):
    def function(x):
        return np.where(x > 0, np.sqrt(x), x).sum()

    assert slopes(function, [-1, 0, 4]).tolist() == [1, 1, 0.25]
    assert curvatures(function, [-1, 0, 4]).tolist() == np.diag([0, 0, -1 / 32]).tolist()
    rows = np.array([[1, 2], [np.nan, 3]])
    assert slopes(lambda x: np.nansum((rows @ x) ** 2), [1, 1]).tolist() == [6, 12]


def test_a_quotient_far_in_a_tail_does_not_underflow(slopes):
    assert slopes(lambda z: np.log(1 / (1 + np.exp(-z))), -500) == pytest.approx(1)


def test_repeated_indices(slopes):
    def function(x):
        y = np.zeros_like(x)
        y[[0, 0]] = x
        return y

    assert slopes(lambda x: x[[0, 0]].sum(), [1, 2]).tolist() == [2, 0]
    assert slopes(function, [1, 2]).tolist() == [[0, 1], [0, 0]]


def test_a_write_through_a_view_changes_the_array(slopes):
    def function(x):
        z = x * 1
        v = z[:2]
        v *= x[2]
        return z

    assert slopes(function, [1, 2, 3]).tolist() == [[3, 0, 1], [0, 3, 2], [0, 0, 1]]


@pytest.mark.parametrize("n", [2, 5000])
def test_a_work_array_may_be_overwritten_between_uses(slopes, n):
    def function(x):
        work, mask, picks, total = np.empty((n, 2)), np.empty(2, bool), np.empty(1, int), 0
        for k in (1, 2):
            work[:], mask[:], picks[:] = k, [True, k == 1], k - 1
            total += (
                (work * x).mean() + (work @ x).mean() + np.where(mask, x, 0).sum() + x[picks][0]
            )
        work[:], mask[:], picks[:] = 99, False, 0
        return total

    assert_allclose(slopes(function, [1, 1]), [7.5, 6.5])


def test_nested_derivatives_keep_their_own_variables(slopes):
    for inner in (ad.gradient, ad.jacobian):
        assert slopes(lambda x, inner=inner: x * inner(lambda y: x + y)(1.0), 1) == 1
        assert slopes(lambda x, inner=inner: x * inner(lambda y: x * y)(x), 3) == 6


def test_integers_are_taken_as_floats():
    assert ad.gradient(lambda x: np.sum(x**-1))(np.array([1, 2])).tolist() == [-1, -0.25]
    assert (ad.Dual([1, 2], [1, 1]) / 2).derivs.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("corner", [9, 9 + 1e-13])
def test_the_determinant_of_a_singular_matrix_has_the_adjugate(slopes, hessian, corner):
    a = np.array([[1, 2, 3], [4, 5, 6], [7, 8, corner]])
    assert_allclose(slopes(np.linalg.det, a), [-3, 6, -3, 6, -12, 6, -3, 6, -3], atol=1e-9)
    assert_allclose(slopes(np.linalg.det, [[1, 2], [2, 4]]), [4, -2, -2, 1])
    assert_allclose(
        hessian(np.linalg.det, a).reshape(9, 9)[0], [0, 0, 0, 0, 9, -8, 0, -6, 5], atol=1e-9
    )
    assert_allclose(hessian(np.linalg.det, np.zeros((2, 2))).reshape(4, 4)[0], [0, 0, 0, 1])


def eigenpairs(x):
    return np.linalg.eigh(np.diag([1.0, 1.0, 3.0]) + x * np.ones((3, 3)))


def test_a_simple_eigenpair_beside_a_repeated_one(slopes, curvatures):
    assert_allclose(
        slopes(lambda x: eigenpairs(x)[1][:, 2] * eigenpairs(x)[1][2, 2], 0), [0.5, 0.5, 0]
    )
    assert_allclose(slopes(lambda x: eigenpairs(x)[0][2], 0), 1)
    assert_allclose(curvatures(lambda x: eigenpairs(x)[0][2], 0), 2)


@pytest.mark.parametrize("transform", [ad.gradient, ad.jacobian, ad.hessian])
def test_the_vectors_of_a_repeated_eigenvalue_are_refused(transform):
    with pytest.raises(ad.DerivativeError, match="repeated value"):
        transform(lambda x: eigenpairs(x)[1][0, 0])(0.0)


def test_eigenvalues_that_differ_only_by_rounding_count_as_repeated(rng):
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    a = np.linalg.inv(turn @ np.diag([1, 1, 1e3]) @ turn.T)
    with pytest.raises(ad.DerivativeError, match="repeated value"):
        ad.hessian(lambda s: np.sum(np.linalg.eigvalsh(a + s * np.ones((3, 3))) ** 2))(0.0)


def assign(x):
    np.zeros(3)[0] = x


@pytest.mark.parametrize("mode", JACOBIANS.values(), ids=JACOBIANS)
@pytest.mark.parametrize("function", [float, math.exp, assign])
def test_a_conversion_to_float_is_an_error_with_the_remedy(mode, function):
    with pytest.raises(ad.DerivativeError, match=r"use np.exp\(x\).*np.zeros\(n, like=x\)"):
        mode(function, np.float64(1))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("transform", [ad.gradient, ad.jacobian, ad.hessian])
def test_where_there_is_no_value_there_is_no_slope(transform):
    assert np.isnan(transform(np.log)(-1.0))

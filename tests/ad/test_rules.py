import re
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy import special as sp
from scipy.sparse import csr_array

from tests.ad.oracle import JACOBIANS, check_every_mode
from tetherfit import ad
from tetherfit.ad import catalogue
from tetherfit.ad.rules import elementwise, special, steps

TEXT = Path(__file__).with_name("cases.txt").read_text()
CASES = [line for line in TEXT.splitlines() if line and not line.startswith("#")]
SHAPES = {"s": (), "t": (), "u": (3,), "v": (3,), "a": (3, 3), "b": (3, 3), "r": (4, 3)}
SHAPES["k"] = (2, 3, 3)
# No two entries are close, so that no difference straddles a tie.
POINT = np.random.default_rng(3).permutation(np.linspace(0.213, 0.983, 56))
M = np.array([[1.3, -0.4, 0.0], [0.2, 2.1, 0.9], [-0.7, 0.0, -1.6]])
CONSTANTS = {"c": np.array([0.6, 1.7, 2.5]), "m": M, "sm": csr_array(np.vstack([M, M[0] ** 2]))}


def as_function(case):
    """The case as a function of only the entries that it uses, and the point to check it at."""
    words = set(re.findall(r"\b[a-z]\b", case))
    words |= {"u", "v"} if "z" in words else set(SHAPES) if "x" in words else set()
    code = compile(f"({case},)", "case", "eval")
    owners = np.repeat(list(SHAPES), [np.prod(shape, dtype=int) for shape in SHAPES.values()])
    used = np.isin(owners, list(words))

    def function(x):
        names = {"np": np, "sp": sp, "ad": ad, "x": x, **CONSTANTS}
        for name in words & set(SHAPES):
            names[name] = x[owners[used] == name].reshape(SHAPES[name])[()]
        if "z" in words:
            names["z"] = names["u"] + 1j * names["v"]
        return eval(code, names)

    return function, POINT[used]


@pytest.mark.parametrize("case", CASES)
def test_a_rule_is_right_in_every_mode(case):
    check_every_mode(*as_function(case), step=3e-4)


@pytest.mark.parametrize("ufunc", elementwise.PARTIALS | special.PARTIALS, ids=lambda f: f.__name__)
def test_a_partial_derivative_is_right_in_every_mode(ufunc):
    partials = (elementwise.PARTIALS | special.PARTIALS)[ufunc]
    shift = 1 if ufunc is np.arccosh else 0
    fixed = [0, 0, 1e-12] if ufunc.__name__ == "_lambertw" else [2, 3, 4, None]

    def function(x):
        arrays = iter([x[:2] + shift, x[2:, None], x[0] * x[3]])
        return ufunc(*(next(arrays) if p else k for p, k in zip(partials, fixed, strict=False)))

    check_every_mode(function, np.array([0.31, 0.74, 0.52, 0.87]))


def test_every_rule_has_a_check():
    tables = {*elementwise.PARTIALS, *special.PARTIALS, *steps.STEPS, *steps.LAYOUTS}
    text = TEXT + Path(__file__).with_name("test_views.py").read_text()
    names = [name for f, name in catalogue.names().items() if f not in tables]
    missing = [name for name in names if f"{name.replace('special.', 'sp.')}(" not in text]
    assert not missing


def test_every_real_ufunc_of_numpy_has_a_rule():
    ufuncs = {f for f in vars(np).values() if isinstance(f, np.ufunc)}
    real = {f for f in ufuncs if any(types.startswith("d") for types in f.types)}
    assert real - set(catalogue.names()) == set()


@pytest.mark.parametrize("mode", JACOBIANS.values(), ids=JACOBIANS)
def test_steps_give_plain_results(mode):
    def function(x):
        assert type(np.floor(x)) is type(x > 1) is type(np.argsort(x)) is np.ndarray
        return x * np.round(x) + x[np.argmax(x)] * np.count_nonzero(x > 1) + int(x[1]) * round(x[0])

    assert mode(function, np.array([0.8, 2.2]))[1].tolist() == [[1, 1], [0, 3]]


def voigt_in_sigma(sigma):
    return sp.voigt_profile(2, sigma, 1)


def exact_voigt(sigma):
    z = (1 - 2j) / (sigma * mpmath.sqrt(2))
    return (mpmath.exp(z * z) * mpmath.erfc(z)).real / (sigma * mpmath.sqrt(2 * mpmath.pi))


def choose_three(n):
    return sp.binom(n, 3)


EXACT = {
    np.tanh: (mpmath.tanh, [-30, 1e-9, 20]),
    np.expm1: (mpmath.expm1, [-50, 1e-9]),
    np.arcsin: (mpmath.asin, [1 - 1e-10]),
    np.arcsinh: (mpmath.asinh, [-1e5, 1e-3]),
    np.sinc: (mpmath.sincpi, [1e-9, 0.1, 0.17]),
    sp.expit: (lambda x: 1 / (1 + mpmath.exp(-x)), [-60, 60]),
    sp.log_ndtr: (lambda x: mpmath.log(mpmath.ncdf(x)), [-1e6, -40, -7, 9]),
    sp.erfcx: (lambda x: mpmath.exp(x * x) * mpmath.erfc(x), [5.9, 6.1, 1e5]),
    sp.dawsn: (
        lambda x: mpmath.sqrt(mpmath.pi) / 2 * mpmath.exp(-x * x) * mpmath.erfi(x),
        [13, 1e5],
    ),
    voigt_in_sigma: (exact_voigt, [1e-5, 1e-3, 0.12, 1]),
    choose_three: (lambda n: n * (n - 1) * (n - 2) / 6, [0, 2, 7]),
    sp.rgamma: (mpmath.rgamma, [-2, 0, 0.6]),
    sp.exprel: (lambda x: mpmath.expm1(x) / x, [-40, 1e-9, 30]),
    sp.ellipk: (mpmath.ellipk, [1e-9, 0.999]),
    sp.gammaln: (mpmath.loggamma, [1e-8, 1e8]),
}


SHAPE_SLOPES = {
    sp.gammainc: (
        lambda a, x: mpmath.gammainc(a, 0, x, regularized=True),
        [(0.02, 1e-9), (0.02, 3), (0.5, 0.5), (3, 1e-4), (3, 60), (900, 880), (900, 1100)],
    ),
    sp.betainc: (
        lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True),
        [(0.05, 0.1, 0.3), (0.05, 40, 0.2), (2, 3, 1e-6), (300, 0.5, 0.99), (200, 300, 0.41)],
    ),
    sp.stdtr: (
        lambda df, t: mpmath.betainc(df / 2, 0.5, 0, df / (df + t * t), regularized=True) / 2,
        [(0.3, -0.1), (1, -1e5), (4, -2), (300, -9)],
    ),
}


@pytest.mark.parametrize("function", SHAPE_SLOPES, ids=lambda f: f.__name__)
def test_slopes_in_a_shape_keep_their_digits(function):
    exact, points = SHAPE_SLOPES[function]
    with mpmath.workdps(60):
        for shape, *rest in points:
            of_shape = lambda a, rest=rest: exact(a, *rest)  # noqa: E731
            first, second = (float(mpmath.diff(of_shape, mpmath.mpf(shape), n)) for n in (1, 2))
            assert ad.gradient(function)(shape, *rest) == pytest.approx(first, rel=1e-10, abs=0)
            assert ad.hessian(function)(shape, *rest) == pytest.approx(second, rel=1e-9, abs=0)


@pytest.mark.parametrize("function", EXACT, ids=lambda f: f.__name__)
def test_derivatives_keep_their_digits_in_the_tails(function):
    exact, points = EXACT[function]
    with mpmath.workdps(80):
        for x in points:
            first, second = (float(mpmath.diff(exact, mpmath.mpf(x), n)) for n in (1, 2))
            assert ad.gradient(function)(x) == pytest.approx(first, rel=1e-12, abs=0)
            assert ad.hessian(function)(x) == pytest.approx(second, rel=1e-10, abs=0)

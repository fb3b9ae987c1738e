import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, nnls

import tetherfit as tt
from tests.linear import exact

pytestmark = pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")
NIST = Path(__file__).parents[3] / "shared" / "data" / "nist-linear"


def fit(G, d, F, h, A, b, lower, **options):
    constraints = [LinearConstraint(F, h, h), LinearConstraint(A, b, np.inf)]
    return tt.fit_linear(G, d, constraints=constraints, bounds=(lower, None), **options)


def check_against_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    G, d, F, h, A, b, lower = exact.random_problem(rng)
    damping, bounded = rng.choice([0, 0, 0.5]), np.isfinite(lower)
    every, limits = np.vstack([A, np.eye(len(lower))[bounded]]), np.append(b, lower[bounded])
    expected = exact.constrained(G, d, F, h, every, limits, Fraction(damping) or exact.TINY)
    twice = np.vstack([F, 3 * F]), np.append(h, 3 * h)
    if expected is None:
        with pytest.raises(tt.InfeasibleError):
            fit(G, d, *twice, A, b, lower, damping=damping)
        return
    found = fit(G, d, *twice, A, b, lower, damping=damping, sigma=1)
    m, pulls = found.params, found.multipliers
    assert_allclose(m, expected, atol=1e-11)
    rows = np.vstack([twice[0], every])
    assert_allclose(2 * G.T @ (G @ m - d) + 2 * damping * m + pulls @ rows, 0, atol=1e-9)
    assert np.all(pulls[len(twice[1]) :] <= 0)
    assert not pulls[~found.active].any()

    if not damping and np.isfinite(found.bse).all():
        columns, data = 10 ** rng.uniform(-8, 8, len(m)), 10 ** rng.uniform(-8, 8)
        f, a = (10 ** rng.uniform(-8, 8, len(limits)) for limits in (h, b))
        rescaled = fit(
            *(data * G * columns, data * d, f[:, None] * F * columns, f * h),
            *(a[:, None] * A * columns, a * b, lower / columns),
            sigma=data,
        )
        assert_allclose(rescaled.params * columns, expected, atol=1e-10)
        assert_allclose(rescaled.bse * columns, found.bse, atol=1e-10)


@pytest.mark.parametrize("first", range(0, 300, 30))
def test_answers_match_exact_arithmetic_in_any_units(first):
    for seed in range(first, first + 30):
        check_against_exact_arithmetic(seed)


@pytest.mark.parametrize("seed", [1058, 3490, 5498, 9501, 10270])
def test_columns_of_zeros_among_ties_and_tight_corners(seed):
    check_against_exact_arithmetic(seed)


def test_profile_limits_do_not_depend_on_units_even_with_too_few_rows(rng):
    for _ in range(20):
        G, d = rng.integers(-2, 3, (rng.integers(2, 7), 5)), rng.integers(-3, 4, 6)
        units, options = 10.0 ** rng.integers(-6, 7, 5), {"sigma": 1, "bounds": (0, None)}
        plain, scaled = (tt.fit_linear(a, d[: len(G)], **options) for a in (G, G * units))
        assert_allclose(scaled.conf_int() * units[:, None], plain.conf_int(), rtol=1e-5, atol=1e-5)


def test_constraints_in_plain_units_hold_beside_columns_in_wild_ones(rng):
    for _ in range(30):
        G, d = rng.normal(size=(9, 4)) * 10 ** rng.uniform(-8, 8, 4), rng.normal(size=9)
        F, h = [[1, 1, 1, 1], [1, 1, -1, 0]], [1, 0.25]
        expected = exact.constrained(G, d, F, h, np.zeros((0, 4)), [], damping=0)
        found = tt.fit_linear(G, d, constraints=LinearConstraint(F, h, h)).params
        assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("shape", "condition"), [((300, 60), 1e6), ((20, 50), 10), ((3000, 40), 3)]
)
def test_non_negative_fits_match_nnls(rng, shape, condition):
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    G = left * np.geomspace(1, 1 / condition, min(shape)) @ right
    d = G @ rng.normal(size=shape[1]) + rng.normal(size=shape[0]) / 100
    found, (expected, misfit) = tt.fit_linear(G, d, bounds=(0, None)), nnls(G, d)
    assert found.params.min() == 0
    assert np.linalg.norm(found.resid) == pytest.approx(misfit, rel=1e-9, abs=1e-12)
    if shape[0] > shape[1]:
        assert_allclose(found.params, expected, atol=1e-9 * expected.max())


@pytest.mark.parametrize("shape", [(3, 40), (6, 8), (9, 5)])
def test_the_smallest_answer_is_in_the_users_units_and_near_the_prior(rng, shape):
    G = (
        rng.normal(size=(shape[0], 3))
        @ rng.normal(size=(3, shape[1]))
        * np.geomspace(1, 1e3, shape[1])
    )
    d, prior = rng.normal(size=shape[0]), rng.normal(size=shape[1])
    inverse, found = np.linalg.pinv(G, 1e-12), tt.fit_linear(G, d, prior=prior)
    assert_allclose(found.params, prior + inverse @ (d - G @ prior), atol=1e-10)
    assert_allclose(found.resolution, inverse @ G, atol=1e-9)
    assert found.rank == 3


@pytest.mark.parametrize(
    "name",
    [
        "Norris",
        "Pontius",
        "NoInt1",
        "NoInt2",
        "Filip",
        "Longley",
        *(f"Wampler{i}" for i in range(1, 6)),
    ],
)
def test_nist(name):
    if not NIST.exists():
        pytest.skip("the reference data are not beside this checkout")
    certified = json.loads((NIST / "certified.json").read_text())[name]
    y, *x = np.loadtxt(NIST / f"{name}.dat", skiprows=60).T
    G = np.column_stack(
        [np.ones(len(y)), *x] if len(x) > 1 else [x[0] ** k for k in certified["terms"]]
    )
    found, digits = tt.fit_linear(G, y), 7 if name == "Filip" else 12
    for values, key in (found.params, "estimate"), (found.bse, "sd"):
        expected = np.array(certified[key], float)
        errors = abs(values - expected) / np.where(expected == 0, 1, abs(expected))
        print(name, key, -np.log10(errors.max() + 1e-16))
        assert errors.max() < 10.0**-digits


@pytest.mark.parametrize(("offset", "noise"), [(0, 1), (0, 1e-7), (30, 1), (1e7, 1)])
def test_many_rows_keep_their_digits_by_every_route(rng, offset, noise):
    G = np.column_stack([np.ones(40_000), offset + rng.integers(-9, 9, (40_000, 5))])
    d = G @ np.arange(1.0, 7) + noise * rng.normal(size=len(G))
    whole = np.array(G.astype(int), object)
    gram, values = exact.exactly(whole.T @ whole), exact.exactly(d)
    cross = whole.T @ values
    expected = exact.solve(gram, np.column_stack([cross, exact.exactly(np.eye(6))]))
    variance = (values @ values - cross @ expected[:, 0]) / (len(G) - 6)
    found = tt.fit_linear(G, d)
    assert_allclose(found.params, expected[:, 0].astype(float), rtol=1e-10)
    assert_allclose(
        found.cov_params(),
        (variance * expected[:, 1:]).astype(float),
        rtol=1e-9,
        atol=1e-12 * float(variance) / len(G),
    )


@pytest.mark.parametrize("unit", [2.0**-23, 2.0**40])
@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_a_polynomial_in_extreme_units_is_the_same_fit(unit, bounds):
    t = np.linspace(4, 7, 30)
    usual, extreme = (
        tt.fit_linear(np.vander(x, 7), np.sin(t), bounds=bounds) for x in (t, t * unit)
    )
    powers = unit ** np.arange(6, -1, -1)
    assert_allclose(extreme.params * powers, usual.params, rtol=1e-12)
    assert_allclose(extreme.bse * powers, usual.bse, rtol=1e-9)
    assert extreme.misfit == pytest.approx(usual.misfit, rel=1e-9)


def test_a_bounded_fit_without_noise_has_intervals(rng):
    for G in rng.random((20, 20, 3)):
        limits = tt.fit_linear(G, G @ [1, 0, 2.0], bounds=(0, None)).conf_int()
        assert_allclose(limits, [[1, 1], [0, 0], [2, 2]], atol=1e-13)

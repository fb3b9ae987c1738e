import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import tetherfit as tt
from benchmarks.draws import Case, simulate_case
from benchmarks.oceans import SIGMA, WATER_MASSES, mixtures

ENDS = pd.DataFrame({"salt": [0.0, 10]}, ["river", "sea"])


@pytest.mark.parametrize(
    "case",
    [
        Case(),
        Case(4, 2, 0.01, amount=0.02),
        Case(4, 3),
        Case(7, 5),
        Case(9, 6),
        Case(4, 3, source_sigma=3, is_source_sigma_uneven=True),
    ],
)
def test_uncertainty_simulated_fractions_are_covered(case):
    outcome = simulate_case(case, seed=1, sample_count=400, draw_count=39)
    assert outcome.coverage.min() >= 0.92
    assert outcome.squared_errors.sum() <= 1.1**2 * outcome.variances.sum()
    assert outcome.false_alarm_rate <= 0.02


@pytest.mark.parametrize("salt", [-3.0, -0.5, 0.0])
@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_uncertainty_on_bound_matches_closed_form(salt, alpha):
    def compute_upper_limit(alpha):
        return (salt + np.hypot(salt, 0.5 * stats.norm.isf(alpha / 2))) / 10

    row = tt.unmix({"salt": [salt]}, ENDS, sigma=0.5).uncertainty(9999, alpha=alpha).iloc[0]
    assert row["sea_lower"] == 0
    assert row["sea_upper"] == pytest.approx(compute_upper_limit(alpha), rel=0.03)
    assert row["sea_se"] == pytest.approx(compute_upper_limit(0.05) / 1.96, rel=0.002)


def test_uncertainty_disallowed_source_has_zero_limits():
    sources = pd.DataFrame({"x": [0.0, 1, 0], "y": [0.0, 0, 1]}, list("abc"))
    mix = tt.unmix({"x": [0.5], "y": [0]}, sources, sigma=0.1, allowed={"c": False})
    row = mix.uncertainty().iloc[0]
    assert_allclose(row[["c_se", "c_lower", "c_upper"]], 0, atol=1e-12)
    assert row["b_se"] == pytest.approx(0.1, rel=0.05)


def test_uncertainty_default_source_sigma_is_that_of_unmix(rng):
    samples = mixtures(rng, WATER_MASSES, 5)[0]
    expected = tt.unmix(samples, WATER_MASSES, sigma=SIGMA).uncertainty(39, source_sigma=SIGMA)
    mix = tt.unmix(samples, WATER_MASSES, sigma=SIGMA, source_sigma=SIGMA)
    assert_allclose(mix.uncertainty(39), expected)


def test_outside_with_source_sigma_matches_direct_minimization(rng):
    sigma = np.array([*SIGMA.values()])
    deviations = sigma * 10 ** rng.uniform(-0.5, 1.3, WATER_MASSES.shape)
    samples = mixtures(rng, WATER_MASSES, 60)[0] + 12 * sigma * rng.normal(size=(60, 6))

    def compute_statistic(fractions, sample):
        residuals = sample - fractions @ WATER_MASSES.to_numpy()
        return (residuals**2 / (sigma**2 + fractions**2 @ deviations**2)).sum()

    constraints = {"bounds": [(0, 1)] * 4, "constraints": optimize.LinearConstraint([1] * 4, 1, 1)}
    minima = [
        min(
            optimize.minimize(compute_statistic, start, (sample,), **constraints).fun
            for start in [np.full(4, 0.25), *np.eye(4)]
        )
        for sample in samples.to_numpy()
    ]
    expected = np.array(minima) > stats.chi2.isf(0.01, 6)
    assert 10 < expected.sum() < 50
    source_sigma = pd.DataFrame(deviations, WATER_MASSES.index, WATER_MASSES.columns)
    mix = tt.unmix(samples, WATER_MASSES, sigma=SIGMA, source_sigma=source_sigma)
    assert_array_equal(mix.outside, expected)
    assert mix.totals["outside"] == expected.sum()


def test_outside_without_sigma_allows_for_source_sigma():
    samples = {"salt": [5, 12, 20]}
    assert tt.unmix(samples, ENDS).outside.tolist() == [False, True, True]
    assert tt.unmix(samples, ENDS, source_sigma={"salt": 1}).outside.tolist() == [
        False,
        False,
        True,
    ]

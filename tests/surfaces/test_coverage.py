"""Intervals and probabilities after selection, in a new block, and in degenerate cases."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import tetherfit as tt
from benchmarks import acting, surface_intervals
from benchmarks.experiments import blocked_composite, composite, simulate
from benchmarks.simulation import run_quietly


def average(trial_count, trial, *case):
    outcomes = [run_quietly(trial, *case, index) for index in range(trial_count)]
    return np.mean([outcome for outcome in outcomes if outcome is not None], axis=0)


def test_optimum_probability_flat_surface_matches_truth():
    truth, stated, uncorrected, coverage = average(60, acting.run_optimum_trial, 2, "flat", 0.3)
    assert stated == pytest.approx(truth, abs=0.08)
    assert uncorrected > truth + 0.25
    assert coverage > 0.92


def test_optimum_probability_clear_surface_is_not_corrected(rng):
    fit = simulate(rng, composite(3, 6), 2, None, 0.01).fit()
    highest = fit.optimize({"y1": tt.Maximize(-99, 99)}).predicted["y1"]
    goals = {"y1": tt.Maximize(highest - 0.02, 99)}
    best = fit.optimize(goals)
    assert best.probability == pytest.approx(fit.probability(best.settings, goals).item(), abs=0.01)


@pytest.mark.parametrize("share", [None, "axes"])
def test_selection_correction_does_not_depend_on_order_or_units(rng, share):
    experiment = simulate(rng, composite(3, 6), 2, "axes", 0.2 if share else 3)
    fit = experiment.fit(share)
    runs = experiment.runs.sample(frac=1, random_state=0)
    runs = runs.assign(x2=7 + 3 * runs["x2"], y2=1000 * runs["y2"])
    other = tt.fit_surfaces(runs, ["x3", "x1", "x2"], ["y2", "y1"], share=share)
    best = fit.optimize({"y1": tt.Maximize(0, 50), "y2": tt.Minimize(-50, 2)})
    other_best = other.optimize({"y1": tt.Maximize(0, 50), "y2": tt.Minimize(-50_000, 2000)})
    assert_allclose(other_best.intervals.loc["y1"], best.intervals.loc["y1"], rtol=1e-5)
    limits = ["lower", "upper"]
    assert_allclose(other.ridge_path("y1")[limits], fit.ridge_path("y1")[limits], rtol=1e-6)


@pytest.mark.parametrize("spectrum", [(0, 0, 0), (-2, -2, -2, -2)])
def test_eigenvalue_and_path_intervals_tied_eigenvalues_cover(spectrum):
    _, *coverages = average(120, surface_intervals.run_spectrum_trial, spectrum)
    assert min(coverages) > 0.9


def test_eigenvalue_intervals_distinct_eigenvalues_are_t_intervals(rng):
    intervals = simulate(rng, composite(3, 6), 1, None, 0.1).fit().eigenvalue_intervals()
    half_width = stats.t.ppf(0.975, 10) * intervals["se"]
    assert_allclose(intervals["eigenvalue"] - intervals["lower"], half_width)
    assert_allclose(intervals["upper"] - intervals["eigenvalue"], half_width)


@pytest.mark.parametrize("model", [None, "axes"])
def test_eigenvalue_pvalue_is_level_at_which_limit_is_zero(rng, model):
    fit = simulate(rng, composite(3, 6), 2, "axes", 4).fit(model)
    for label, pvalue in fit.eigenvalue_intervals()["pvalue"].items():
        if pvalue < 0.4:
            limits = fit.eigenvalue_intervals(pvalue).loc[label, ["lower", "upper"]]
            assert limits.abs().min() == pytest.approx(0, abs=1e-6)


def test_intervals_weak_ridge_cover():
    coverages = average(150, surface_intervals.run_structure_trial, 0, "stationary", 3.0)
    assert min(coverages) > 0.9


@pytest.mark.parametrize(("noise", "is_weak"), [(0.1, False), (5, True)])
def test_conf_int_shared_fit_widens_only_when_weak(rng, noise, is_weak):
    fit = simulate(rng, composite(3, 6), 3, "shape", noise).fit("shape")
    shared = fit.conf_int()
    separate = fit.separate.conf_int()
    covers_separate = (shared["lower"] <= separate["lower"]) & (
        separate["upper"] <= shared["upper"]
    )
    assert covers_separate.all() == is_weak
    assert ("only weakly" in fit.summary()) == is_weak


@pytest.mark.parametrize("block_sd", [0, 3])
@pytest.mark.parametrize("design", [surface_intervals.THREE_BLOCKS, blocked_composite()])
def test_prediction_interval_new_block_covers(design, block_sd):
    assert 0.92 < average(150, surface_intervals.run_block_trial, design, block_sd) < 0.995


def test_prediction_variance_balanced_blocks_matches_anova_estimate(rng):
    runs = pd.DataFrame({"x": np.tile([-1, 0, 0, 1], 5), "day": np.repeat(range(5), 4)})
    runs["y"] = 3 * rng.normal(size=5)[runs["day"]] + rng.normal(size=20)
    fit = tt.fit_surfaces(runs, "x", "y", block="day")
    mean_squares = fit.anova["y"]["mean_sq"]
    block_variance = (mean_squares["Blocks"] - mean_squares["Residual"]) / 4
    mean = fit.predict({"x": 0.5}, interval="confidence")["y"].iloc[0]
    new_run = fit.predict({"x": 0.5}, interval="prediction")["y"].iloc[0]
    expected = mean["se"] ** 2 + mean_squares["Residual"] + block_variance * (1 + 1 / 5)
    assert new_run["se"] ** 2 == pytest.approx(expected)
    probability = fit.probability({"x": 0.5}, limits={"y": new_run[["lower", "upper"]]})
    assert probability.item() == pytest.approx(0.95, abs=5e-4)


def test_probability_new_block_uses_correlation_of_block_effects(rng):
    runs = pd.DataFrame({"x": np.tile([-1, 0, 1], 30), "day": np.repeat(range(30), 3)})
    shifts = 100 * rng.normal(size=30)[runs["day"]]
    runs = runs.assign(u=shifts + rng.normal(size=90), v=shifts + rng.normal(size=90))
    fit = tt.fit_surfaces(runs, "x", ["u", "v"], block="day")
    limits = {name: (value, None) for name, value in fit.predict({"x": 0}).iloc[0].items()}
    assert fit.probability({"x": 0}, limits=limits).item() == pytest.approx(0.5, abs=0.01)

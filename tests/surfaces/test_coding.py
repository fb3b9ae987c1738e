"""The default coding of settings that were recorded as measured."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tetherfit as tt
from benchmarks import surface_intervals
from benchmarks.experiments import Design, box_behnken, composite, simulate

CENTERS = np.array([175, 2.5, 40])
STEPS = np.array([25, 0.5, 10])
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 4)] * 3), axis=-1).reshape(-1, 3)


def simulate_measured_runs(rng, planned, centers=CENTERS, steps=STEPS, scatter=0.02, noise=0.1):
    settings = planned + rng.normal(0, scatter, planned.shape)
    design = Design("measured", settings, np.zeros(len(settings), dtype=int))
    experiment = simulate(rng, design, 2, "axes", noise)
    experiment.runs[experiment.columns["factors"]] = centers + steps * settings
    return experiment


@pytest.mark.parametrize("planned", [composite(3, 6).settings, box_behnken().settings, GRID])
def test_coding_measured_settings_recovers_planned_levels(rng, planned):
    fit = simulate_measured_runs(rng, planned).fit("axes")
    assert_allclose(list(fit.coding.values()), np.column_stack([CENTERS, STEPS]))
    assert "150 and 200 as the planned levels" in " ".join(fit.summary().split())


def test_coding_measured_settings_ignores_confirmation_run(rng):
    planned = np.vstack([composite(3, 6).settings, [0.55, -0.4, 1.3]])
    fit = simulate_measured_runs(rng, planned).fit()
    assert_allclose(list(fit.coding.values()), np.column_stack([CENTERS, STEPS]))


def test_coding_offset_units_recovers_step(rng):
    centers = CENTERS + np.array([273.15, 0, 0])
    fit = simulate_measured_runs(rng, composite(3, 6).settings, centers).fit()
    assert fit.coding["x1"] == pytest.approx((448.15, 25), abs=0.4)
    assert fit.coding["x1"][1] == pytest.approx(25)


def test_shared_axes_measured_settings_has_nominal_size():
    outcomes = [surface_intervals.run_coding_trial((85, 5), index) for index in range(150)]
    asked_fraction, rejected_fraction = np.mean(outcomes, axis=0)
    assert asked_fraction < 0.02
    assert rejected_fraction < 0.1


@pytest.fixture
def scattered(rng):
    return simulate_measured_runs(rng, rng.uniform(-1, 1, (25, 3)), scatter=0, noise=0.02)


def test_shared_axes_unknown_levels_asks_for_coding(scattered):
    with pytest.raises(tt.InputError, match=r"depends on the coding.*--coding x\d=CENTER,STEP"):
        scattered.fit("axes")
    with pytest.raises(tt.InputError, match="depends on the coding"):
        tt.compare_surfaces(scattered.runs, **scattered.columns)
    coding = dict(zip(scattered.columns["factors"], zip(CENTERS, STEPS, strict=True), strict=True))
    assert scattered.fit("axes", coding=coding).coding == coding


@pytest.mark.parametrize("model", [None, "center", "shape", "rising"])
def test_scale_invariant_model_unknown_levels_needs_no_coding(scattered, model):
    default = scattered.fit(model)
    recoded = scattered.fit(model, coding={"x1": (175, 40)})
    assert default.deviance == pytest.approx(recoded.deviance, rel=1e-6)


def test_shared_axes_unknown_levels_with_large_noise_needs_no_coding(rng):
    experiment = simulate_measured_runs(rng, rng.uniform(-1, 1, (60, 3)), scatter=0, noise=5)
    assert isinstance(experiment.fit("axes"), tt.SharedFit)


def test_coding_measured_settings_does_not_depend_on_run_order(rng):
    experiment = simulate_measured_runs(rng, composite(3, 6).settings, steps=STEPS * 1.137)
    shuffled = experiment.runs.sample(frac=1, random_state=1)
    codings = [
        pd.DataFrame(tt.fit_surfaces(runs, **experiment.columns).coding)
        for runs in (experiment.runs, shuffled)
    ]
    assert_allclose(*codings)

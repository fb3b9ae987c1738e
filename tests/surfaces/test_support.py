"""Mixtures, split plots, and runs that fill only part of their box."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import tetherfit as tt
from benchmarks.experiments import box_behnken, composite

COMPONENTS = ["oil", "water", "egg yolk", "acid"]


def build_lattice(component_count, degree):
    counts = itertools.product(range(degree + 1), repeat=component_count)
    return np.array([row for row in counts if sum(row) == degree]) / degree


def fit_plane(rng, settings, slopes, **options):
    runs = pd.DataFrame(settings).add_prefix("x")
    response = settings @ slopes + rng.normal(0, 1e-3, len(runs))
    return tt.fit_surfaces(runs.assign(y=response), runs.columns, "y", **options)


@pytest.mark.parametrize(("total", "decimals"), [(1, 2), (1, 12), (100, 0), (100, 1), (250, 0)])
@pytest.mark.parametrize("order", ["first", "second"])
def test_fit_surfaces_rounded_mixture_raises_with_working_formula(rng, total, decimals, order):
    blends = np.tile(build_lattice(4, 3), (2, 1))
    runs = pd.DataFrame((total * blends).round(decimals), columns=COMPONENTS)
    runs["temp"] = np.repeat([20, 30], len(runs) // 2)
    runs["y"] = blends @ [1, 2, 3, 4] + rng.normal(0, 0.01, len(runs))
    with pytest.raises(tt.InputError, match="components of a mixture") as error:
        tt.fit_surfaces(runs, ["temp", *COMPONENTS], "y", order=order)
    assert "temp" not in str(error.value).partition("add up")[0]
    formula = re.search(r'fit_formula: "(.*)"', str(error.value))[1]
    assert np.std(tt.fit_formula(formula, runs).resid) < 0.03


def test_fit_surfaces_weighed_mixture_raises(rng):
    blends = 100 * build_lattice(3, 4) + rng.normal(0, 0.2, (15, 3))
    with pytest.raises(tt.InputError, match="components of a mixture"):
        fit_plane(rng, blends, [1, 2, 3])


@pytest.mark.parametrize("component_count", [3, 4, 7])
@pytest.mark.parametrize("total", [1, 100, 40])
@pytest.mark.parametrize("objective", ["desirability", "probability"])
def test_optimize_mixture_without_one_component_keeps_total(rng, component_count, total, objective):
    settings = total * build_lattice(component_count, 3)[:, 1:]
    slopes = np.arange(1, component_count) / total
    fit = fit_plane(rng, settings, slopes, order="first")
    goal = tt.Maximize(component_count - 1.001, 100)
    best = fit.optimize({"y": goal}, objective=objective)
    assert_allclose(best.settings / total, np.eye(component_count - 1)[-1], atol=1e-5)


@pytest.mark.parametrize("region", [{"radius": 3}, {"bounds": {"x0": (0, 1), "x1": (0, 1)}}])
def test_optimize_mixture_with_given_region_keeps_total(rng, region):
    fit = fit_plane(rng, build_lattice(3, 4)[:, 1:], [1, 2])
    assert fit.optimize({"y": tt.Maximize(0, 9)}, **region).settings.sum() <= 1 + 1e-9


def test_optimize_mixture_with_fixed_component_uses_remainder(rng):
    fit = fit_plane(rng, build_lattice(4, 3)[:, 1:], [1, 2, 3], order="first")
    best = fit.optimize({"y": tt.Maximize(0, 9)}, fixed={"x0": 0.25})
    assert_allclose(best.settings, [0.25, 0, 0.75], atol=1e-6)
    with pytest.raises(tt.InputError, match="lie beyond the runs"):
        fit.optimize({"y": tt.Maximize(0, 9)}, fixed={"x0": 0.8, "x1": 0.8})


def test_optimize_constrained_design_matches_linear_program(rng):
    grid = np.array(list(itertools.product(np.linspace(-1, 1, 5), repeat=3)))
    constraint = np.array([2, 1, 1])
    settings = grid[grid @ constraint <= 1]
    slopes = np.array([1.5, 1, 1.2])
    best = fit_plane(rng, settings, slopes, order="first").optimize({"y": tt.Maximize(-9, 9)})
    expected = optimize.linprog(-slopes, [constraint], [1], bounds=(-1, 1)).x
    assert_allclose(best.settings, expected, atol=1e-6)
    assert "only part of this box" in " ".join(best.summary().split())


@pytest.mark.parametrize(
    "settings",
    [composite(3, 6).settings, composite(3, 6).settings[:-7], box_behnken().settings],
)
def test_optimize_standard_design_searches_whole_sphere(rng, settings):
    fit = fit_plane(rng, settings, [3, 2, 1], order="first")
    best = fit.optimize({"y": tt.Maximize(0, 99)})
    assert np.linalg.norm(best.settings) == pytest.approx(np.linalg.norm(settings, axis=1).max())


def test_optimize_uncorrelated_triangle_stays_inside(rng):
    triangle = [[-1, -1], [1, -1], [0, 1], [0, -1], [-0.5, 0], [0.5, 0], [0, -1 / 3]]
    best = fit_plane(rng, np.tile(triangle, (2, 1)), [1, 1]).optimize({"y": tt.Maximize(-9, 9)})
    assert_allclose(best.settings, [0, 1], atol=1e-6)


def test_optimize_fraction_without_one_run_searches_whole_box(rng):
    cube = np.array(list(itertools.product([-1.0, 1.0], repeat=3)))
    settings = 200 + 10 * np.column_stack([cube, cube.prod(axis=1)])[:-1]
    best = fit_plane(rng, settings, np.ones(4), order="first").optimize({"y": tt.Maximize(0, 1e4)})
    assert_allclose(best.settings, 210)
    assert not any("just as desirable" in note for note in best.notes)


@pytest.mark.parametrize("bounds", [None, {"x0": (0, 300), "x1": (0, 300)}])
def test_optimize_extreme_vertices_in_grams_keeps_total(rng, bounds):
    vertices = np.array([[0, 0], [300, 0], [300, 200], [200, 300], [0, 300]])
    midpoints = (vertices + np.roll(vertices, 1, axis=0)) / 2
    fit = fit_plane(rng, np.vstack([vertices, midpoints, [[160, 160]]]), [1, 1.1])
    best = fit.optimize({"y": tt.Maximize(0, 1e4)}, bounds=bounds)
    assert_allclose(best.settings, [200, 300], atol=1e-4)


def test_optimize_process_factors_that_sum_to_100_are_not_a_mixture(rng):
    settings = np.delete([50, 30, 300] + [10, 10, 50] * composite(3, 6).settings, 7, axis=0)
    fit = fit_plane(rng, settings, [1, 1, 0.01], order="first")
    bounds = {"x0": (35, 65), "x1": (15, 45), "x2": (250, 350)}
    assert_allclose(fit.optimize({"y": tt.Maximize(0, 1e3)}, bounds=bounds).settings, [65, 45, 350])


def test_fit_surfaces_mixture_in_whole_plots_advises_no_formula(rng):
    runs = pd.DataFrame(build_lattice(3, 3).repeat(2, axis=0), columns=["a", "b", "c"])
    runs = runs.assign(z=[0, 1] * 10, batch=np.arange(20) // 2, y=rng.normal(size=20))
    with pytest.raises(tt.InputError, match=r"mixture.*split plot") as error:
        tt.fit_surfaces(runs, ["a", "b", "c", "z"], "y", block="batch")
    assert "fit_formula" not in str(error.value)


def test_fit_surfaces_blocked_mixture_formula_removes_block_shifts(rng):
    runs = pd.DataFrame(np.tile(build_lattice(3, 3), (2, 1)), columns=["a", "b", "c"])
    runs["day"] = np.arange(20) // 10
    runs["y"] = runs.eval("a + 9 * day") + rng.normal(0, 0.01, 20)
    with pytest.raises(tt.InputError) as error:
        tt.fit_surfaces(runs, ["a", "b", "c"], "y", block="day")
    formula = re.search(r'fit_formula: "(.*)"', str(error.value))[1]
    assert np.std(tt.fit_formula(formula, runs).resid) < 0.02


def test_fit_surfaces_measured_whole_plot_factor_warns(rng):
    runs = pd.DataFrame(itertools.product([-1, 0, 1], repeat=3), columns=["a", "b", "c"])
    runs = runs.assign(oven=runs["a"], a=runs["a"] + rng.normal(0, 0.02, 27), y=rng.normal(size=27))
    with pytest.warns(tt.FitWarning, match='"a" changes only between blocks'):
        tt.fit_surfaces(runs, ["a", "b", "c"], "y", block="oven", order="first")


def test_ridge_path_beyond_mixture_total_warns(rng):
    fit = fit_plane(rng, build_lattice(3, 4)[:, 1:], [1, 2])
    with pytest.warns(tt.FitWarning, match="exceed its total"):
        fit.ridge_path("y", [1.0])


def test_predict_far_outside_runs_warns_with_row(tire, columns):
    fit = tt.fit_surfaces(tire, **columns)
    settings = {"silica": [0, 1.6, 50], "silane": [0, 1.6, 0], "sulfur": [0, 0, 0]}
    with pytest.warns(tt.FitWarning, match=r"row index 2 are far outside the runs \(silica = 50"):
        fit.predict(settings)
    with pytest.warns(tt.FitWarning, match="far outside the runs"):
        fit.probability(settings, limits={"abrasion": (120, None)})


def test_predict_impossible_blend_warns(rng):
    fit = fit_plane(rng, build_lattice(3, 4)[:, 1:], [1, 2])
    with pytest.warns(tt.FitWarning, match="far outside the runs"):
        fit.predict({"x0": 0.6, "x1": 0.6})


@pytest.mark.parametrize("whole_plot_factor_count", [1, 2])
def test_fit_surfaces_split_plot_error_keeps_blocks(rng, whole_plot_factor_count):
    runs = pd.DataFrame(itertools.product([-1, 0, 1], repeat=3), columns=["a", "b", "c"])
    runs["oven"] = runs.groupby(["a", "b"][:whole_plot_factor_count]).ngroup()
    runs["y"] = rng.normal(size=len(runs))
    with pytest.raises(tt.InputError, match=r"split plot.*Keep the blocks") as error:
        tt.fit_surfaces(runs, ["a", "b", "c"], "y", block="oven")
    assert str(error.value).startswith(['"a" cannot', '"a" and "b"'][whole_plot_factor_count - 1])

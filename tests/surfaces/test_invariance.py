"""Answers depend neither on order nor on units."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import tetherfit as tt
from benchmarks.experiments import MODELS, blocked_composite, box_behnken, composite, simulate


def assert_same_shape(fit, other):
    factors = list(fit.factors)
    assert_allclose(other.deviance, fit.deviance, rtol=1e-7)
    assert_allclose(
        other.stationary_point.loc[list(fit.responses), factors], fit.stationary_point, rtol=1e-6
    )
    for name, axes in fit.axes.items():
        assert_allclose(other.axes[name].loc[factors], axes, atol=1e-7)
    if fit.share:
        assert other.test().pvalue == pytest.approx(fit.test().pvalue, rel=1e-6)
        assert other.test(draws=200).pvalue == fit.test(draws=200).pvalue


@pytest.mark.parametrize("model", [None, *MODELS])
def test_the_responses_units_do_not_matter(tire, columns, model):
    rescaled = tire.eval(
        "abrasion = abrasion * 1e-5\nmodulus = modulus * 1e9\nhardness = hardness + 1e6"
    )
    assert_same_shape(*(tt.fit_surfaces(runs, share=model, **columns) for runs in (tire, rescaled)))


@pytest.mark.parametrize("model", [None, *MODELS])
def test_the_order_of_runs_factors_and_responses_does_not_matter(rng, model):
    experiment = simulate(rng, blocked_composite(), 3, model, 1.0)
    fit, shuffled = experiment.fit(model), experiment.runs.sample(frac=1, random_state=0)
    other = tt.fit_surfaces(
        shuffled, ["x3", "x1", "x2"], ["y2", "y3", "y1"], block="day", share=model
    )
    assert_same_shape(fit, other)
    kept = [name for name in fit.params.index if ":" not in name]
    assert_allclose(other.bse.loc[kept, fit.params.columns], fit.bse.loc[kept], rtol=1e-6)


def test_the_factors_units_do_not_matter(tire, columns):
    natural = tire.eval("silica = 1.7e9 + 1000 * silica\nsulfur = 2.3e-7 + 5e-8 * sulfur")
    fit, other = (tt.fit_surfaces(runs, share="axes", **columns) for runs in (tire, natural))
    assert_allclose(other.params, fit.params, rtol=1e-7)
    assert_allclose(
        other.stationary_point["sulfur"], 2.3e-7 + 5e-8 * fit.stationary_point["sulfur"]
    )


def test_pandas_polars_and_dicts_give_the_same_fit(rng):
    experiment = simulate(rng, blocked_composite(), 2, "axes", 0.3)
    runs = experiment.runs.assign(day=lambda t: "day " + (t["day"] + 5).astype(str))
    runs.loc[4, "y1"] = np.nan
    lists = runs.astype(object).where(runs.notna(), None).to_dict("list")
    tables = [
        runs,
        runs.convert_dtypes(),
        runs.astype({"day": "category"}),
        lists,
        pl.DataFrame(lists),
    ]
    fits = [tt.fit_surfaces(table, share="axes", **experiment.columns) for table in tables]
    assert all(fit.to_dict() == fits[0].to_dict() for fit in fits)
    assert list(fits[0].params.index[3:5]) == ["day[day 9]", "day[day 10]"]


def coding_of(settings):
    runs = pd.DataFrame(50 + 10 * settings).add_prefix("x")
    fit = tt.fit_surfaces(runs.assign(y=np.sin(np.arange(len(runs)) ** 2)), runs.columns, "y")
    return list(fit.coding.values())


@pytest.mark.parametrize("q", [2, 3, 4])
def test_a_composite_design_keeps_its_coding_when_any_run_is_lost(q):
    settings = composite(q, 4).settings
    for lost in range(len(settings)):
        assert coding_of(np.delete(settings, lost, axis=0)) == [(50, 10)] * q


def test_designs_without_a_cube_are_coded_by_their_range():
    assert coding_of(box_behnken().settings) == [(50, 10)] * 3
    assert coding_of(np.array([[-1], [-0.2], [0], [0.5], [1]])) == [(50, 10)]
    grid = [(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1)]
    assert coding_of(np.array(grid + [(-1, -1)] * 6)) == [(50, 10)] * 2


@pytest.mark.parametrize("q", [2, 3, 4])
def test_confirmation_runs_do_not_change_the_coding(q):
    confirmation = np.resize([1.5, -1.4, 0.2], q)
    assert coding_of(np.vstack([composite(q, 4).settings, *[confirmation] * 3])) == [(50, 10)] * q


@pytest.mark.parametrize(("run", "factor", "setting"), [(0, 0, -1.3), (8, 1, 0.4)])
def test_one_run_set_wrongly_does_not_change_the_coding(run, factor, setting):
    settings = composite(3, 6).settings
    settings[run, factor] = setting
    assert coding_of(settings) == [(50, 10)] * 3


def test_a_grid_keeps_its_outer_levels_when_a_corner_is_lost():
    grid = np.array([(a, b) for a in range(-2, 3) for b in range(-2, 3)]) / 2
    assert coding_of(grid[1:]) == [(50, 10)] * 2


def test_the_coding_is_found_before_runs_are_left_out():
    runs = {"x": [0, 1, 2, 3, 4, 5, 6], "y": [np.nan, 1, 5, 6, 4, 2, 0], "z": [1, 2, 4, 7, 6, 3, 2]}
    assert tt.fit_surfaces(runs, "x", ["y", "z"], share="center").coding == {"x": (3, 3)}

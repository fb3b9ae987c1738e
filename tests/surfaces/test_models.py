"""The models beyond the first five, and tests of one model against another."""

import json
import shlex
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.multivariate.multivariate_ols import _MultivariateOLS

import tetherfit as tt
from benchmarks import calibration
from benchmarks.experiments import (
    MODELS,
    MORE_MODELS,
    blocked_composite,
    composite,
    given_axes,
    options,
    quadratic_terms,
    simulate,
    true_coefficients,
)
from benchmarks.optimum import shortfall
from tetherfit.cli.main import main
from tetherfit.surfaces.bootstrap import Bootstrap


def tangent_space(model, q, p, seed):
    """An orthonormal basis for the changes that the simulator's own true surfaces can make."""

    class Nudged:
        def __init__(self, size):
            self.rng, self.noise, self.size = np.random.default_rng(seed), nudges, size

        def __getattr__(self, name):
            def draw(*args, **kwargs):
                found = getattr(self.rng, name)(*args, **kwargs)
                moves = name in ("normal", "uniform")
                return found + moves * self.size * self.noise.normal(size=np.shape(found))

            return draw

    nudges = np.random.default_rng(0)
    here, *near = (true_coefficients(Nudged(size), q, p, model) for size in [0] + [1e-8] * 60)
    _, sizes, directions = np.linalg.svd((np.array(near) - here).mT.reshape(60, -1))
    return directions[: np.count_nonzero(sizes > 1e-12)].T


@pytest.mark.parametrize("model", MORE_MODELS)
def test_a_model_has_the_rank_truth_and_covariance_of_an_independent_parameterization(model):
    q = 3 if "eigenvalue" in model and "axes" not in model else 4  # those searches are slow
    experiment = simulate(np.random.default_rng(1), composite(q, 4), 3, model, 1e-7)
    fit, basis = experiment.fit(model), tangent_space(model, q, 3, seed=1)
    terms = quadratic_terms(experiment.design.settings)
    n, k = terms.shape
    assert fit._fit.model.df == 3 * k - basis.shape[1]
    assert_allclose(fit.params.iloc[1:], experiment.coefficients, atol=1e-6)

    weight = np.kron(np.linalg.inv(fit.resid_cov), (n - 1) * np.cov(terms.T))
    ours = fit.cov_params().to_numpy().reshape(3, k + 1, 3, -1)[:, 1:, :, 1:].reshape(3 * k, -1)
    ratios = np.linalg.eigvals(basis.T @ weight @ basis @ basis.T @ ours @ basis).real
    df = n - k - 1
    assert np.abs(ratios[:, None] - [1, df * (df - 1) / (df - 2) / (df - 3)]).min(1).max() < 1e-4

    for j, axes in enumerate(fit.axes.values()):
        curvature = axes.to_numpy() * fit.eigenvalues.iloc[j].to_numpy() @ axes.to_numpy().T
        assert_allclose(np.diag(curvature), fit.params.iloc[-q:, j], atol=1e-9)
        if "rising" not in model:
            slopes = -2 * curvature @ fit.stationary_point.iloc[j]
            assert_allclose(slopes, fit.params.iloc[1 : q + 1, j], atol=1e-9)


@pytest.mark.parametrize("model", [None, *MODELS, *MORE_MODELS])
def test_the_direct_method_gives_the_same_fit(rng, model):
    experiment = simulate(rng, blocked_composite(), 2, model, 0.3)
    fast, direct = experiment.fit(model), experiment.fit(model, method="direct")
    assert direct.deviance == pytest.approx(fast.deviance, abs=1e-8)
    for part in ("params", "bse", "eigenvalues", "stationary_point"):
        assert_allclose(getattr(direct, part), getattr(fast, part), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["tire_tread", "olive_pomace", "lipid_nanoparticles"])
def test_it_does_so_on_published_data(published, name):
    runs, named, reference = published(name)
    fit = tt.fit_surfaces(runs, share="axes", method="direct", **named)
    assert fit.deviance == pytest.approx(reference["shared"]["axes"]["statistic"], abs=1e-4)
    assert fit.deviance == pytest.approx(tt.fit_surfaces(runs, share="axes", **named).deviance)


@pytest.mark.parametrize("model", ["one axis", "rising", "stationary+center", "eigenvalue_ratios"])
def test_the_default_fit_is_as_good_as_a_long_search(model):
    with warnings.catch_warnings(action="ignore", category=tt.FitWarning):
        assert max(shortfall(model, 2, 3, index) for index in range(3)) < 1e-6


def test_fixed_axes_are_the_linear_hypothesis_of_no_interactions(tire, columns):
    fit = tt.fit_surfaces(tire, fixed_axes=np.eye(3), **columns)
    design = sm.add_constant(quadratic_terms(tire[columns["factors"]].to_numpy()))
    peer = _MultivariateOLS(tire[columns["responses"]].to_numpy(), design).fit()
    wilks = peer.mv_test([("", np.eye(10)[4:7])]).results[""]["stat"].loc["Wilks' lambda"]
    assert fit.deviance == pytest.approx(-20 * np.log(wilks["Value"]))
    assert (fit.test().method, fit.test().pvalue) == ("rao", pytest.approx(wilks["Pr > F"]))


def test_a_ridge_in_one_response_is_the_best_of_all_directions(published):
    runs, named, _ = published("codata")
    fit = tt.fit_surfaces(runs, ridge="rising", **named)
    x, y = runs[named["factors"]].to_numpy(), runs[named["responses"][0]].to_numpy()
    x = (x - [pair[0] for pair in fit.coding.values()]) / [pair[1] for pair in fit.coding.values()]
    misfits = [
        np.linalg.lstsq(np.c_[np.ones(18), x, (x @ [np.cos(t), np.sin(t)]) ** 2], y)[1][0]
        for t in np.linspace(0, np.pi, 3000)
    ]
    assert (fit.resid**2).sum().item() == pytest.approx(min(misfits), rel=1e-4)
    assert fit.stationary_point.isna().all(axis=None)
    assert "The ridge runs along" in fit.summary()


@pytest.mark.parametrize("model", ["eigenvalue_ratios", "one axis", "stationary", "fixed axis"])
def test_units_and_order_change_neither_the_fit_nor_the_bootstrap(rng, model):
    experiment = simulate(rng, composite(3, 6), 2, model, 0.3)
    runs = experiment.runs.assign(y1=lambda table: 1e6 * table["y1"] + 3)[::-1]
    fit = experiment.fit(model)
    other = tt.fit_surfaces(runs, ["x1", "x2", "x3"], ["y2", "y1"], **options(model, 3))
    assert other.deviance == pytest.approx(fit.deviance, abs=1e-7)
    assert_allclose(other.axes["y2"], fit.axes["y2"], atol=1e-6)
    assert other.test(draws=40).pvalue == fit.test(draws=40).pvalue


def test_a_maximum_and_a_minimum_share_ratios_only_along_shared_axes(rng):
    experiment = simulate(rng, composite(2, 5), 2, "axes+eigenvalue_ratios", 0.05)
    x = experiment.design.settings
    bowl = x[:, 0] ** 2 + 3 * x[:, 1] ** 2
    noise = rng.normal(scale=0.05, size=(2, 13))
    runs = experiment.runs.assign(y1=bowl + noise[0], y2=noise[1] - 2 * bowl)
    tied = tt.fit_surfaces(runs, share="axes+eigenvalue_ratios", **experiment.columns)
    with pytest.warns(tt.FitWarning, match="makes a plane of"):
        alone = tt.fit_surfaces(runs, share="eigenvalue_ratios", **experiment.columns)
    assert tied.deviance < 15 < 60 < alone.deviance
    with pytest.raises(tt.InputError, match="negative multiples"):
        tied.test(against=alone)
    models = [tied.model, alone.model]
    assert "doubt" not in str(
        tt.compare_surfaces(runs, **experiment.columns, models=models, draws=99)
    )
    with pytest.warns(tt.FitWarning, match="makes a plane of"):
        direct = tt.fit_surfaces(runs, share=alone.model, method="direct", **experiment.columns)
    assert direct.deviance == pytest.approx(alone.deviance)


def test_a_nested_bootstrap_agrees_with_the_exact_test_of_a_linear_hypothesis(rng):
    experiment = simulate(rng, composite(3, 6), 1, "fixed axes", 0.3)
    narrow, wide = experiment.fit("fixed axes+fixed center"), experiment.fit("fixed axes")
    runs = experiment.runs.assign(y1=narrow.fittedvalues["y1"] + rng.normal(0, 0.3, 20))
    narrow, wide = (
        tt.fit_surfaces(runs, **experiment.columns, **options(model, 3))
        for model in ("fixed axes+fixed center", "fixed axes")
    )
    test = narrow.test(against=wide, draws=20_000)
    ratio = (np.sum(narrow.resid.values**2) / np.sum(wide.resid.values**2) - 1) * 13 / 3
    assert (test.df, test.against) == (3, "the given axes")
    assert test.statistic == pytest.approx(narrow.deviance - wide.deviance)
    assert test.pvalue == pytest.approx(stats.f.sf(ratio, 3, 13), abs=4 * test.pvalue_se)


def test_a_model_is_within_another_only_if_it_fits_no_better(rng):
    experiment = simulate(rng, composite(3, 6), 2, None, 1.0)
    with warnings.catch_warnings(action="ignore", category=tt.FitWarning):
        fits = [experiment.fit(model) for model in (*MODELS, *MORE_MODELS)]
    pairs = [(a, b) for a, b in product(fits, fits) if a._fit.model.within(b._fit.model)]
    assert len(pairs) > 3 * len(fits)
    for narrow, wide in pairs:
        assert narrow._fit.model.df >= wide._fit.model.df
        if "eigenvalue_ratios" not in wide.share:
            assert narrow.deviance >= wide.deviance - 1e-6, (narrow.model, wide.model)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"share": ["eigenvalues", "shape"]}, "but not both"),
        ({"n_axes": 4}, "from 1 to 3"),
        ({"ridge": "rising", "ridge_dim": 3}, "from 1 to 2"),
        ({"ridge_dim": 1}, "needs its kind"),
        ({"ridge": "rising", "share": "center"}, "no stationary point"),
        ({"ridge": "rising", "share": "eigenvalues"}, "not with a ridge"),
        ({"fixed_axes": [[1, 0, 0], [1, 1, 0]]}, "45° apart"),
        ({"share": "shape", "fixed_axes": [1, 0, 0]}, "Fix all the axes"),
        ({"fixed_axes": given_axes(3)}, "rows or its columns"),
        ({"fixed_axes": [0, 0, 0]}, "all zeros"),
        ({"fixed_center": {"silica": 0}}, "one number for each"),
        ({"fixed_center": {"silicon": 0}}, 'Did you mean "silica"'),
        ({"method": "slow"}, 'Choose "fast" or "direct"'),
    ],
)
def test_a_model_that_makes_no_sense_is_refused(tire, columns, given, message):
    with pytest.raises(tt.InputError, match=message):
        tt.fit_surfaces(tire, **columns, **given)


def test_only_nested_fits_of_the_same_runs_are_compared(tire, columns):
    fit = tt.fit_surfaces(tire, share="axes", **columns)
    with pytest.raises(tt.InputError, match='"axes" is not a special case of "center"'):
        fit.test(against="center")
    with pytest.raises(tt.InputError, match="differ in their runs"):
        fit.test(against=tt.fit_surfaces(tire[1:], n_axes=1, **columns))
    assert fit.test(against=fit.separate) == fit.test()


def test_a_models_name_reads_back_and_implied_axes_count(tire, columns):
    for options_ in ({"n_axes": 1}, {"ridge": "rising", "ridge_dim": 2}):
        fit = tt.fit_surfaces(tire, **columns, **options_)
        assert tt.fit_surfaces(tire, share=fit.model, **columns).deviance == fit.deviance
    axes = given_axes(3).round(2)
    narrow, wide = (tt.fit_surfaces(tire, fixed_axes=axes[:, :k], **columns) for k in (2, 1))
    assert narrow.test(against=wide, draws=19).df == 4


def test_a_term_that_the_model_rules_out_is_exactly_zero(tire, columns):
    fit = tt.fit_surfaces(tire, columns["factors"], "abrasion", fixed_axes=[1, 0, 0])
    terms = ["silica:silane", "silica:sulfur"]
    assert not fit.params.loc[terms].any(axis=None)
    assert fit.pvalues.loc[terms].isna().all(axis=None)


def test_a_ridge_is_inside_if_it_crosses_the_runs_whatever_the_coding(rng):
    runs = pd.DataFrame([*product([-1, 0, 1], repeat=2)] * 2, columns=["a", "b"])
    runs["y"] = -((runs["a"] + 0.4 * runs["b"] - 1.25) ** 2) + 0.001 * rng.normal(size=18)
    fit = tt.fit_surfaces(runs, ["a", "b"], "y", ridge="stationary", coding={"b": (50, 1)})
    assert fit.inside["y"]
    assert_allclose(fit.stationary_point.loc["y"], np.array([1, 0.4]) * 1.25 / 1.16, atol=0.01)


def test_the_command_takes_the_new_models(tire, columns):
    command = "surface example:tire_tread -x silica -x silane -x sulfur -y abrasion -y modulus "
    command += "--share axes --ridge stationary --fixed-axis 1,-1,0 --against axes --draws 50"
    found = json.loads(CliRunner().invoke(main, [*shlex.split(command), "--json"]).stdout)
    axis = pd.Series({"silane": -1, "silica": 1})
    options = {"share": "axes", "ridge": "stationary", "fixed_axes": axis}
    fit = tt.fit_surfaces(tire, columns["factors"], columns["responses"][:2], **options)
    assert found == fit.to_dict(fit.test(against="axes", draws=50))
    assert "given the same axes" in " ".join(
        CliRunner().invoke(main, shlex.split(command)).stdout.split()
    )


def test_a_nested_test_holds_its_size_when_curvature_is_weak():
    """A bootstrap from the effects as fitted rejects one true model in seven here."""
    model = "axes+eigenvalues in axes+eigenvalue_ratios"
    assert np.mean([calibration.trial(1, model, "weak", i)[1][0] for i in range(200)]) < 0.1


def test_an_evened_bootstrap_keeps_the_surfaces_and_changes_only_the_noise(rng):
    experiment = simulate(rng, blocked_composite(), 3, "axes+center", 0.1)
    world = Bootstrap.of(experiment.fit("axes+center")._fit, experiment.fit("axes")._fit)
    even, strengths = world.evened(), np.linalg.svd(world.mean, compute_uv=False)
    assert_allclose(np.linalg.svd(even.mean, compute_uv=False), strengths.prod() ** (1 / 3))
    surfaces = [each.mean @ np.linalg.inv(each.whiten) for each in (world, even)]
    assert_allclose(*surfaces, atol=1e-9)

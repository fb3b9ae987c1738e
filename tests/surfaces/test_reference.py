"""Published data sets, against R's rsm and a brute-force fit of each shared model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tetherfit as tt
from benchmarks.experiments import MODELS

SEVERAL = ["tire_tread", "olive_pomace", "pastry_goos_jones", "lipid_nanoparticles"]
SINGLE = ["pastry_colour", "chemreact", "codata", "trebuchet_bbd"]


def close(ours, theirs):
    assert_allclose(np.array(ours, float), np.array(theirs, float), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", SEVERAL + SINGLE)
def test_separate_fits_match_rsm(published, name):
    runs, columns, reference = published(name)
    fit = tt.fit_surfaces(runs, **columns)
    close(list(fit.coding.values()), list(reference["coding"].values()))
    for response, rsm in reference["unconstrained"].items():
        close(np.c_[fit.params[response], fit.bse[response]], list(rsm["coefficients"].values()))
        close(
            [
                fit.resid_cov.loc[response, response] ** 0.5,
                fit.rsquared[response],
                fit.press[response],
            ],
            [rsm["sigma"], rsm["r2"], rsm["press"]],
        )
        assert fit.df_resid == rsm["df_resid"]
        close(fit.anova[response], [list(row.values())[1:] for row in rsm["anova"]])
        close(fit.eigenvalues.loc[response], rsm["eigenvalues"])
        close(fit.stationary_point.loc[response], rsm["stationary_point"])
        axes, theirs = fit.axes[response].to_numpy(), np.transpose(rsm["eigenvectors"])
        close(axes, theirs * np.sign((axes * theirs).sum(axis=0)))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", SEVERAL)
def test_shared_deviances_match_brute_force(published, name, model):
    runs, columns, reference = published(name)
    test = tt.fit_surfaces(runs, share=model, **columns).test(draws=19)
    assert test.statistic == pytest.approx(reference["shared"][model]["statistic"], abs=1e-4)
    assert test.df == reference["shared"][model]["df"]


def test_a_numeric_block_column_is_a_category(published):
    runs, columns, _ = published("pastry_colour")
    fit = tt.fit_surfaces(runs, **columns)
    assert list(fit.params.index[1:7]) == [f"day[{day}]" for day in range(2, 8)]
    assert fit.resid_cov.iloc[0, 0] ** 0.5 == pytest.approx(0.31, abs=0.005)


def test_a_small_eigenvalue_gives_the_true_point_and_is_called_a_distant_ridge(published):
    runs, columns, _ = published("codata")
    fit = tt.fit_surfaces(runs, **columns)
    assert_allclose(fit.stationary_point.loc["y"], [-14.8, 15.4], atol=0.05)
    assert not fit.inside["y"]
    assert "y is a distant ridge" in fit.summary()


@pytest.mark.parametrize("name", SEVERAL[1:])
def test_a_distant_centre_of_coding_changes_no_deviance(published, name):
    runs, columns, reference = published(name)
    coding = {factor: (0, step / 100) for factor, (_, step) in reference["coding"].items()}
    for model in MODELS:
        fit = tt.fit_surfaces(runs, share=model, coding=coding, **columns)
        assert fit.deviance == pytest.approx(reference["shared"][model]["statistic"], abs=1e-4)

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial import Delaunay

import tetherfit as tt
from benchmarks.experiments import (
    Design,
    blocked_composite,
    box_behnken,
    composite,
    quadratic_terms,
    simulate,
)
from tetherfit.surfaces.canonical import is_inside


@pytest.fixture
def blocked(rng):
    return simulate(rng, blocked_composite(), 3, None, 0.5)


def matrix(design):
    dummies = np.eye(design.blocks.max() + 1)[design.blocks, 1:]
    return np.column_stack([np.ones(len(dummies)), dummies, quadratic_terms(design.settings)])


def ols(experiment, response):
    return sm.OLS(experiment.runs[response], matrix(experiment.design), missing="drop").fit()


@pytest.mark.parametrize("missing", [[], [3, 9]])
def test_each_response_matches_statsmodels_on_the_runs_that_measured_it(blocked, missing):
    blocked.runs.loc[missing, "y2"] = np.nan
    fit = blocked.fit()
    for name in fit.responses:
        peer = ols(blocked, name)
        assert_allclose(fit.params[name], peer.params, rtol=1e-10)
        assert_allclose(fit.pvalues[name], peer.pvalues, rtol=1e-8)
        assert_allclose(fit.conf_int(0.1).loc[name], peer.conf_int(0.1), rtol=1e-9)
        assert_allclose(fit.cov_params().loc[name, name], peer.cov_params(), atol=1e-12)
        assert_allclose(fit.resid[name].dropna(), peer.resid, atol=1e-11)
        assert_allclose(fit.fittedvalues[name].dropna(), peer.fittedvalues, atol=1e-11)
        assert_allclose(fit.rsquared_adj[name], peer.rsquared_adj)
        press = (peer.get_influence().resid_press ** 2).sum()
        assert_allclose(fit.rsquared_pred[name], 1 - press / peer.centered_tss)
    assert list(np.broadcast_to(fit.nobs, 3)) == [28, 28 - len(missing), 28]
    assert fit.left_out == {row: ["y2"] for row in missing}


def test_the_covariance_between_responses_counts_only_the_runs_they_share(blocked):
    blocked.runs.loc[[3, 17], "y1"] = blocked.runs.loc[[5], "y2"] = np.nan
    fit = blocked.fit()
    one, other = (
        np.linalg.pinv(matrix(blocked.design) * blocked.runs[[name]].notna().to_numpy())
        for name in ("y1", "y2")
    )
    expected = fit.resid_cov.loc["y1", "y2"] * one @ other.T
    assert_allclose(fit.cov_params().loc["y1", "y2"], expected, atol=1e-12)
    assert np.linalg.eigvalsh(fit.cov_params()).min() > 0


def test_the_likelihood_is_the_multivariate_normal_one(blocked):
    fit = blocked.fit()
    cross = fit.resid.T @ fit.resid
    assert_allclose(fit.resid_cov, cross / 12)
    assert_allclose(fit.llf, stats.multivariate_normal(cov=cross / 28).logpdf(fit.resid).sum())
    single = tt.fit_surfaces(blocked.runs, fit.factors, "y1", block="day")
    assert_allclose([single.llf, single.aic], [ols(blocked, "y1").llf, ols(blocked, "y1").aic])


@pytest.mark.parametrize(
    ("block", "dummies", "interval", "prefix"),
    [
        (None, np.full(6, 1 / 7), "confidence", "mean"),
        (3, np.eye(6)[1], "confidence", "mean"),
        (3, np.eye(6)[1], "prediction", "obs"),
    ],
)
def test_predictions_average_the_blocks_unless_one_is_named(
    blocked, block, dummies, interval, prefix
):
    natural = blocked.runs.assign(x1=100 + 20 * blocked.runs["x1"])
    fit = tt.fit_surfaces(natural, **blocked.columns)
    ours = fit.predict({"x1": 110, "x2": -0.2, "x3": 1}, interval=interval, block=block)["y2"]
    row = [1, *dummies, *quadratic_terms(np.array([[0.5, -0.2, 1]]))[0]]
    theirs = ols(blocked, "y2").get_prediction(row).summary_frame()
    wanted = ["mean", f"{prefix}_ci_lower", f"{prefix}_ci_upper"]
    assert_allclose(ours[["fit", "lower", "upper"]], theirs[wanted])


def test_predicting_the_runs_gives_the_fitted_values(blocked):
    fit = blocked.fit()
    assert_allclose(fit.predict(), fit.fittedvalues)
    assert_allclose(fit.predict(blocked.runs), fit.fittedvalues)
    with pytest.raises(tt.InputError, match=r'no block "9".*"1", "2"'):
        fit.predict(blocked.runs, block=9)


def test_a_response_missing_from_a_whole_block_is_fitted_from_the_others(blocked):
    blocked.runs.loc[blocked.runs["day"] == 1, "y2"] = np.nan
    with pytest.warns(tt.FitWarning, match='no value of "y2" in block "1"'):
        fit = blocked.fit()
    alone = tt.fit_surfaces(blocked.runs.dropna(), fit.factors, "y2", block="day")
    assert fit.params["y2"].iloc[:7].isna().all()
    assert_allclose(fit.params["y2"].iloc[7:], alone.params["y2"].iloc[6:])
    assert_allclose(fit.anova["y2"], alone.anova["y2"])
    center = dict.fromkeys(fit.factors, 0)
    assert_allclose(fit.predict(center)["y2"], alone.predict(center)["y2"])


def test_a_run_with_no_setting_or_block_is_left_out_and_listed(blocked):
    runs = blocked.runs.astype(float)
    runs.loc[2, "x1"] = runs.loc[9, "day"] = np.nan
    fit = tt.fit_surfaces(runs, **blocked.columns)
    assert fit.left_out == {2: ["x1"], 9: ["day"]}
    assert_allclose(fit.params, tt.fit_surfaces(runs.dropna(), **blocked.columns).params)


def test_more_runs_than_one_chunk_give_the_same_answer(rng):
    design = Design("", rng.uniform(-1, 1, (9000, 2)), rng.integers(0, 3, 9000))
    experiment = simulate(rng, design, 2, None, 1.0)
    fit = tt.fit_surfaces(
        experiment.runs, **experiment.columns, coding={"x1": (0, 1), "x2": (0, 1)}
    )
    peer = ols(experiment, "y2")
    assert_allclose(np.c_[fit.params["y2"], fit.bse["y2"]], np.c_[peer.params, peer.bse])
    assert_allclose(fit.predict()["y2"], peer.fittedvalues, atol=1e-11)


def test_a_saturated_design_has_coefficients_but_no_standard_errors():
    with pytest.warns(tt.FitWarning, match="as many runs as coefficients"):
        fit = tt.fit_surfaces({"x": [1, 2, 3], "y": [1, 4, 3]}, "x", "y")
    assert_allclose(fit.params["y"], [4, 1, -2])
    assert fit.bse["y"].isna().all()
    assert "no standard errors" in " ".join(fit.summary().split())


@pytest.mark.parametrize(
    ("formula", "warning", "kind", "point"),
    [
        ("a - b**2", "no stationary point", "ridge", [np.nan, np.nan]),
        ("1e6 + (a + b - 1)**2", "level along a ridge", "ridge", [0.5, 0.5]),
        ("a + 2 * b", "no stationary point|not unique", "plane", [np.nan, np.nan]),
        ("7 + 0 * a", "level along|not unique", "plane", [0, 0]),
        ("(a - 0.5)**2 + b**2", "not unique", "minimum", [0.5, 0]),
    ],
)
def test_what_exact_data_leave_undetermined_is_named(formula, warning, kind, point):
    runs = pd.DataFrame(composite(2, 3).settings, columns=["a", "b"]).eval(f"y = {formula}")
    with pytest.warns(tt.FitWarning, match=warning):
        fit = tt.fit_surfaces(runs, ["a", "b"], "y")
    assert fit.kind["y"] == kind
    assert_allclose(fit.stationary_point.loc["y"], point, atol=1e-8)
    assert kind in fit.summary()


def test_inside_means_within_the_convex_hull(rng):
    settings, points = box_behnken().settings, rng.uniform(-1.1, 1.1, (200, 3))
    expected = Delaunay(settings).find_simplex(points) >= 0
    assert [is_inside(point, settings) for point in points] == list(expected)


def test_changing_a_table_does_not_change_the_fit(tire, columns):
    fit = tt.fit_surfaces(tire, **columns)
    before = fit.to_dict()
    for table in (
        fit.params,
        fit.resid,
        fit.eigenvalues,
        fit.axes["modulus"],
        fit.anova["modulus"],
        tire,
    ):
        table.iloc[:, :] = 0
    assert fit.to_dict() == before

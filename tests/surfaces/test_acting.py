import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import tetherfit as tt
from benchmarks import acting
from benchmarks.experiments import blocked_composite, composite, quadratic_terms, simulate

SETS = (
    *("tire_tread", "olive_pomace", "pastry_goos_jones", "pastry_colour"),
    *("lipid_nanoparticles", "chemreact", "codata", "trebuchet_bbd"),
)


def surface(function, noise=0.05, q=2, **options):
    x = composite(q, 5).settings
    y = function(*x.T) + noise * np.random.default_rng(3).normal(size=len(x))
    return tt.fit_surfaces(
        dict(zip("abc", x.T, strict=False)) | {"y": y}, list("abc"[:q]), "y", **options
    )


@pytest.mark.parametrize("name", SETS)
def test_ridge_paths_match_rsm_and_go_on_where_it_fails(published, name):
    runs, named, reference = published(name)
    fit = tt.fit_surfaces(runs, coding=reference["coding"], **named)
    center, step = np.transpose(list(fit.coding.values()))
    for response, known in reference["unconstrained"].items():
        for way in ("ascent", "descent"):
            path = fit.ridge_path(response, np.arange(9) / 4, way == "ascent")
            coded = (path[list(fit.factors)].to_numpy() - center) / step
            if known[f"ridge_{way}"]:
                assert_allclose(coded, [row["coded"] for row in known[f"ridge_{way}"]], atol=1e-6)
                continue
            angles = np.linspace(0, 2 * np.pi, 20_001)
            ring = center + step * 2 * np.column_stack([np.cos(angles), np.sin(angles)])
            with pytest.warns(tt.FitWarning, match="far outside the runs"):
                least = fit.predict(dict(zip(fit.factors, ring.T, strict=True)))[response].min()
            assert path["fit"].iloc[-1] == pytest.approx(least, abs=1e-7)


def test_a_path_with_no_slope_along_the_leading_axis_forks():
    fit = surface(lambda a, b: a * a - b * b + 2 * b, noise=0)
    with pytest.warns(tt.FitWarning, match="from radius 1 the path forks"):
        path = fit.ridge_path("y", [0, 0.25, 1])
    assert_allclose(
        path[["a", "b", "fit"]], [[0, 0, 0], [0, 0.25, 0.4375], [0.75**0.5, 0.5, 1.5]], atol=1e-9
    )


@pytest.mark.parametrize(("scale", "shift"), [(1e-5, 0), (1e9, 0), (1, 1e6)])
def test_paths_verdicts_and_optima_do_not_depend_on_units(tire, columns, scale, shift):
    fits = [
        tt.fit_surfaces(runs, **columns)
        for runs in (tire, tire.assign(abrasion=tire["abrasion"] * scale + shift))
    ]
    assert_allclose(*(fit.ridge_path("abrasion")[columns["factors"]] for fit in fits), atol=1e-8)
    assert fits[0].verdict().equals(fits[1].verdict())
    ends = (120, 200), (120 * scale + shift, 200 * scale + shift)
    found = [
        fit.optimize({"abrasion": tt.Maximize(*pair), "hardness": tt.Target(60, 67, 75)})
        for fit, pair in zip(fits, ends, strict=True)
    ]
    assert_allclose(*([*best.settings, best.probability] for best in found), atol=1e-5)


def test_the_straight_paths_follow_the_slope_and_the_axis():
    fit = surface(lambda a, b: 3 * a + 4 * b - a * a - 4 * b * b, noise=0)
    assert_allclose(fit.steepest_path("y", [5], maximize=False)[["a", "b"]], [[-3, -4]])
    assert_allclose(
        fit.canonical_path("y", [-1, 1])[["a", "b", "fit"]], [[0.5, 0.5, 2.25], [2.5, 0.5, 2.25]]
    )


def test_eigenvalue_intervals_are_those_of_a_regression_on_the_axes(rng):
    experiment = simulate(rng, blocked_composite(), 1, None, 0.5)
    fit = experiment.fit()
    turned = quadratic_terms(experiment.design.settings @ fit.axes["y1"].to_numpy())
    peer = sm.OLS(
        experiment.runs["y1"].to_numpy(), np.hstack([np.eye(7)[experiment.design.blocks], turned])
    ).fit()
    intervals = fit.eigenvalue_intervals()
    assert_allclose(intervals["se"], peer.bse[-3:])
    # The last two eigenvalues may be equal, so only their outer limits are those of the regression.
    is_unchanged = np.array([[True, True], [False, True], [True, False]])
    limits = intervals[["lower", "upper"]].to_numpy()
    assert_allclose(limits[is_unchanged], peer.conf_int()[-3:][is_unchanged])


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        (lambda a, b: -a * a - 2 * b * b, "maximum"),
        (lambda a, b: a * a + b * b, "minimum"),
        (lambda a, b: a * b, "saddle"),
        (lambda a, b: a - (a - b) ** 2, "ridge"),
        (lambda a, b: a + b, "cannot tell"),
    ],
)
def test_the_verdict_claims_only_what_the_data_show(function, verdict):
    fit = surface(function)
    assert fit.verdict().item() == verdict
    assert fit.stationary_region().bounded == (verdict not in ("ridge", "cannot tell"))


def test_the_region_is_where_an_f_test_allows_no_slope_and_fills_its_limits():
    fit = surface(lambda a, b: a - a * a - 2 * b * b + a * b, noise=0.5)
    region, x = fit.stationary_region(), fit._runs.settings
    peer = sm.OLS(fit._runs.values[:, 0], sm.add_constant(quadratic_terms(x - [1, 0.3]))).fit()
    assert region.pvalue({"a": 1, "b": 0.3}).item() == pytest.approx(
        peer.f_test(np.eye(6)[1:3]).pvalue
    )

    lower, upper = region.limits[["lower", "upper"]].to_numpy().T
    grid = np.reshape(np.meshgrid(*np.linspace(lower - 0.2, upper + 0.2, 300).T), (2, -1))
    within = grid[:, region.contains(dict(zip("ab", grid, strict=True)))]
    assert_allclose(
        [within.min(axis=1), within.max(axis=1)], [lower, upper], atol=(upper - lower).max() / 100
    )


def test_codata_is_a_ridge_whose_region_has_no_end(published):
    runs, named, _ = published("codata")
    fit = tt.fit_surfaces(runs, **named)
    assert (fit.verdict().item(), fit.stationary_region().bounded) == ("ridge", False)


@pytest.mark.parametrize("case", [2, 5])
def test_stated_chances_and_intervals_hold(case):
    stated, met, _, *covered = np.mean([acting.trial(case, i) for i in range(60)], axis=0)
    assert stated == pytest.approx(met, abs=0.05)
    assert min(covered) > 0.86


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"order": "first"}, [0, 1, 2]),
        ({"order": "interactions", "drop": "x3*x1"}, [0, 1, 2, 3, 5]),
        ({"drop": {"y2": ["x1²", "X2", "x3:x3"]}}, [0, 2, 3, 4, 5, 7]),
    ],
)
def test_a_smaller_model_and_its_diagnostics_match_statsmodels(rng, options, kept):
    experiment = simulate(rng, blocked_composite(), 2, None, 0.5)
    fit, terms = experiment.fit(**options), quadratic_terms(experiment.design.settings)
    design = np.hstack([np.eye(7)[experiment.design.blocks], terms[:, kept]])
    peer, names = (
        sm.OLS(experiment.runs["y2"].to_numpy(), design).fit(),
        fit._runs.terms.names(fit.factors),
    )
    assert_allclose(fit.conf_int().loc["y2"].loc[[names[i] for i in kept]], peer.conf_int()[7:])
    assert_allclose(fit.anova["y2"].loc["Residual", ["df", "sum_sq"]], [peer.df_resid, peer.ssr])
    assert_allclose(np.diag(fit.cov_params()), fit.bse.T.to_numpy().ravel() ** 2, atol=1e-15)

    ours, theirs = fit.diagnostics()["y2"], peer.get_influence()
    parts = theirs.hat_matrix_diag, theirs.resid_studentized_external, theirs.cooks_distance[0]
    assert_allclose(ours.T, [*parts, peer.outlier_test()[:, 2]])
    assert "y2" in fit.summary()
    assert fit.optimize({"y2": tt.Maximize(-50, 50)}).probability > 0.99


def test_a_smaller_model_does_not_go_with_sharing(tire, columns):
    with pytest.raises(tt.InputError, match="order and drop do not go"):
        tt.fit_surfaces(tire, share="axes", order="first", **columns)
    with pytest.raises(tt.InputError, match='Did you mean "silica:silane"'):
        tt.fit_surfaces(tire, drop="silica:silan", **columns)


def test_centre_runs_test_the_curvature():
    runs = {"a": [-1, 1, -1, 1, 0, 0, 0], "b": [-1, -1, 1, 1, 0, 0, 0], "y": [1, 2, 3, 6, 7, 8, 9]}
    fit = tt.fit_surfaces(runs, ["a", "b"], "y", order="first")
    ratio = 25 / (1 / 4 + 1 / 3)
    assert_allclose(
        fit.curvature_test().iloc[0, [0, 2, 3, 4]], [-5, ratio, 2, stats.f.sf(ratio, 1, 2)]
    )
    assert "The centre runs show curvature in y" in fit.summary()


def test_a_slip_of_the_pen_is_named(rng):
    experiment = simulate(rng, composite(3, 6), 2, "axes", 0.1)
    experiment.runs.loc[11, "y2"] += 3
    fit = experiment.fit("axes")
    assert fit.outliers["y2"] == [11]
    assert "The y2 of row index 11 is out of line" in fit.summary()


def test_box_cox_finds_the_likeliest_power(rng):
    experiment = simulate(rng, blocked_composite(), 1, None, 0.2)
    y = experiment.runs["y1"] = np.exp(experiment.runs["y1"] / 2)
    design = np.hstack(
        [np.eye(7)[experiment.design.blocks], quadratic_terms(experiment.design.settings)]
    )

    def squares(power):
        return sm.OLS(stats.boxcox(y / stats.gmean(y), power), design).fit().ssr

    found, best = experiment.fit().box_cox().iloc[0], optimize.minimize_scalar(squares, (-0.5, 0.4))
    assert (found["power"], found["advice"]) == (pytest.approx(best.x, abs=1e-3), "log")
    assert squares(found["upper"]) / best.fun == pytest.approx(
        1 + stats.f.isf(0.05, 1, 11) / 11, rel=0.01
    )

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import LinearConstraint, minimize_scalar

import tetherfit as tt


@pytest.fixture
def data(rng):
    G = np.column_stack([np.ones(14), rng.normal(size=(14, 3))])
    return G, G @ [0.4, 0.5, 0.1, 0] + rng.normal(size=14) / 3


@pytest.fixture
def cov():
    return 0.6 ** abs(np.subtract.outer(np.arange(14), np.arange(14))) * np.outer(
        *[np.linspace(0.2, 0.5, 14)] * 2
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_estimated_noise_matches_statsmodels(data, rng, weighted):
    G, d = data
    weights = rng.uniform(1, 5, 14) if weighted else np.ones(14)
    ours, theirs = (
        tt.fit_linear(G, d, weights=weights if weighted else None),
        sm.WLS(d, G, weights).fit(),
    )
    for name in (
        "params",
        "bse",
        "pvalues",
        "resid",
        "fittedvalues",
        "df_resid",
        "llf",
        "aic",
        "scale",
    ):
        assert_allclose(getattr(ours, name), getattr(theirs, name), err_msg=name)
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1))
    whitened = sm.OLS(d * weights**0.5, G * weights[:, None] ** 0.5).fit()
    assert_allclose(ours.leverage, whitened.get_influence().hat_matrix_diag)
    expected = theirs.get_prediction(G[:2] * 2, weights=np.array([1.0, 4])).summary_frame()
    for interval, prefix in ("confidence", "mean"), ("prediction", "obs"):
        found = ours.predict(G[:2] * 2, interval=interval, weights=[1, 4])
        assert_allclose(
            found[["lower", "upper"]], expected[[f"{prefix}_ci_lower", f"{prefix}_ci_upper"]]
        )
    assert ours.test_fit() is ours.test_constraints() is None


def test_a_full_covariance_is_not_rescaled_and_does_not_care_for_order(data, cov, rng):
    G, d = data
    ours, theirs = tt.fit_linear(G, d, cov=cov), sm.GLS(d, G, cov).fit()
    assert_allclose(ours.params, theirs.params)
    assert_allclose(ours.cov_params(), theirs.normalized_cov_params)
    assert (ours.test_fit().statistic, ours.test_fit().df) == (pytest.approx(theirs.ssr), 10)
    order = rng.permutation(14)
    assert_allclose(
        tt.fit_linear(G[order], d[order], cov=cov[order][:, order]).leverage, ours.leverage[order]
    )


def test_equalities_follow_the_lectures_equations(data):
    G, d = data
    F, h = np.array([[1.0, 1, 1, 1], [0, 0, 1, -2]]), np.array([1, 0.1])
    C = np.linalg.inv(G.T @ G)
    halves = np.linalg.solve(F @ C @ F.T, F @ C @ G.T @ d - h)
    fit = tt.fit_linear(G, d, constraints=LinearConstraint(F, h, h))
    assert_allclose(fit.multipliers, 2 * halves)
    assert_allclose(fit.params, C @ (G.T @ d - F.T @ halves))
    assert fit.df_resid == 14 - 4 + 2
    assert_allclose(
        fit.cov_params(), fit.scale * (C - C @ F.T @ np.linalg.solve(F @ C @ F.T, F @ C))
    )
    theirs, ours = sm.OLS(d, G).fit().f_test((F, h)), fit.test_constraints()
    assert_allclose([ours.statistic, ours.pvalue], [theirs.fvalue, theirs.pvalue])


def test_a_constraint_can_determine_what_the_data_never_see():
    G, d = [[1, 0], [1, 0], [1, 0]], [1.3, 1.1, 1.2]
    fit = tt.fit_linear(G, d, sigma=0.3, constraints="m0 + m1 = 1")
    assert_allclose([fit.params, fit.bse], [[1.2, -0.2], [0.3 / 3**0.5] * 2])
    assert np.isnan(fit.test_constraints().pvalue)
    assert_allclose(tt.fit_linear(G, d, constraints="m0 + m1 = 1", bounds=(0, 1e3)).params, [1, 0])


def test_profile_limits_are_where_the_misfit_has_risen_by_the_threshold(data):
    options = {"sigma": 0.4, "bounds": {"m3": (0, None)}}
    given = ["m0 + m1 + m2 + m3 = 1"]
    fit = tt.fit_linear(*data, constraints=given, **options)
    for i, limits in enumerate(fit.conf_int()):
        for limit in limits:
            held = tt.fit_linear(*data, constraints=[*given, f"m{i} = {float(limit)!r}"], **options)
            rise = held.misfit - fit.misfit
            assert rise == pytest.approx(3.841458821) or (limit == 0 and rise < 3.85)


def test_intervals_cover_when_many_parameters_lie_on_their_bounds(rng):
    G = np.column_stack([np.ones(13), np.eye(13)[:, 1:]])
    fits = tt.fit_linear(G, rng.normal(size=(13, 150)), sigma=1, bounds=([None] + [0] * 12, None))
    covered = [np.prod(fit.conf_int(which=0)) <= 0 for fit in fits]
    assert np.mean(covered) > 0.9  # the profile alone covers about half the time


def test_a_bound_on_an_unrelated_parameter_changes_nothing():
    G, d = np.repeat(np.eye(2), 2, axis=0), [5, 6, -1, -2]
    free, bounded = (tt.fit_linear(G, d, sigma=1, constraints=c) for c in (None, "m1 >= 0"))
    assert bounded.pvalues[0] == pytest.approx(free.pvalues[0])


def test_labelled_values_go_by_name(data):
    G, d = pd.DataFrame(data[0][:, :2], columns=["a", "b"]), data[1]
    given = pd.Series({"b": 5.0, "a": 1.0})
    assert_allclose(tt.fit_linear(G, d, damping=1e12, prior=given).params, [1, 5])
    fit = tt.fit_linear(G, d, bounds=(given, None))
    assert fit.params["b"] == 5
    assert fit.predict(given) == pytest.approx(fit.params @ given)


def test_bounds_can_limit_what_the_data_leave_open():
    with pytest.warns(tt.FitWarning):
        fit = tt.fit_linear([[1, 1, 0]], [5], sigma=1, bounds=(0, None))
    assert_allclose(fit.conf_int(), [[0, 6.959963985], [0, 6.959963985], [0, np.inf]])


def test_a_distant_bound_changes_nothing(data):
    free, bounded = tt.fit_linear(*data), tt.fit_linear(*data, bounds=(-50, 50))
    assert_allclose(bounded.conf_int(), free.conf_int())
    assert_allclose(bounded.pvalues, free.pvalues)


def damped(G, d, damping, L, prior):
    gain = np.linalg.solve(G.T @ G + damping * L.T @ L, G.T)
    return prior + gain @ (d - G @ prior), gain


def test_damping_has_a_sandwich_for_its_covariance(data):
    G, d = data
    L, prior = np.diff(np.eye(4), axis=0), np.array([1, 0, 0, 0.5])
    expected, gain = damped(G * 2, d * 2, 3, L, prior)
    for roughness in (L, 1, sparse.csr_array(L)):
        fit = tt.fit_linear(G, d, sigma=0.5, damping=3, roughness=roughness, prior=prior)
        assert_allclose(fit.params, expected)
        assert_allclose(fit.cov_params(), gain @ gain.T)
        assert_allclose(fit.resolution, gain @ G * 2)
        assert fit.effective_df == pytest.approx(np.trace(gain @ G * 2)) == fit.leverage.sum()


@pytest.mark.parametrize("constraints", [None, "m0 + m1 = 1", ["m0 + m1 = 1", "m3 >= 2"]])
def test_the_damping_curve_is_that_of_separate_fits(data, cov, constraints):
    G, d = data
    options = {"constraints": constraints, "roughness": 1, "prior": [1, 0, 0, 0.5]}
    curve = tt.fit_linear(G, d, cov=cov, dampings=[0.1, 30], **options).damping_curve()
    precision = np.linalg.inv(cov)
    for damping, row in curve.iterrows():
        fit = tt.fit_linear(G, d, cov=cov, damping=damping, **options)
        size = np.sum(np.diff(fit.params - options["prior"]) ** 2)
        errors = []
        for i, rest in enumerate(~np.eye(14, dtype=bool)):
            m = tt.fit_linear(
                G[rest], d[rest], cov=cov[rest][:, rest], damping=damping, **options
            ).params
            errors.append((precision[i] @ (d - G @ m)) ** 2 / precision[i, i])
        gcv = 14 * fit.misfit / fit.df_resid**2
        assert_allclose(row, [fit.misfit, size, fit.effective_df, gcv, np.mean(errors)])


@pytest.fixture
def blur(rng):
    t = np.linspace(0, 1, 40)
    G, truth = np.exp(-((np.linspace(0, 1, 30)[:, None] - t) ** 2) / 0.01), np.sin(np.pi * t) ** 2
    return G, G @ truth + rng.normal(size=30) / 20, truth


@pytest.mark.parametrize("bounds", [None, (0, None)])
@pytest.mark.parametrize("criterion", ["gcv", "loo", "lcurve", "discrepancy"])
def test_every_criterion_recovers_a_blurred_signal(blur, criterion, bounds):
    G, d, truth = blur
    fit = tt.fit_linear(G, d, sigma=0.05, damping=criterion, bounds=bounds)
    assert abs(fit.params - truth).max() < 0.2
    if criterion == "discrepancy":
        assert fit.misfit == pytest.approx(30)


def test_the_criteria_find_their_optima(blur):
    G, d, _ = blur

    def point(log):
        m, gain = damped(G, d, np.exp(log), np.eye(40), np.zeros(40))
        return np.sum((G @ m - d) ** 2), m @ m, np.trace(G @ gain)

    def gcv(log):
        misfit, _, freedom = point(log)
        return misfit / (30 - freedom) ** 2

    def straightness(log):
        x, y = np.log([point(log + step)[:2] for step in (-0.01, 0, 0.01)]).T
        dx, dy = (x[2] - x[0]) / 2, (y[2] - y[0]) / 2
        return (dy * np.diff(x, 2)[0] - dx * np.diff(y, 2)[0]) / np.hypot(dx, dy) ** 3

    for criterion, score in ("gcv", gcv), ("lcurve", straightness):
        grid = np.linspace(-12, 4, 100)
        start = grid[np.argmin([score(log) for log in grid])]
        best = minimize_scalar(score, bounds=(start - 0.2, start + 0.2)).x
        assert tt.fit_linear(G, d, damping=criterion).damping == pytest.approx(
            np.exp(best), rel=5e-3
        )
        assert tt.fit_linear(1e6 * G, 1e6 * d, damping=criterion).damping == pytest.approx(
            1e12 * np.exp(best), rel=5e-3
        )


def test_a_criterion_with_no_clear_answer_says_so(data):
    with pytest.warns(tt.FitWarning, match="more misfit than the stated noise"):
        tt.fit_linear(*data, sigma=0.01, damping="discrepancy")
    with pytest.warns(tt.FitWarning, match="least that was tried"):
        assert tt.fit_linear(*data, damping="loo", dampings=[1e3, 1e4]).damping == 1e3


def test_many_right_hand_sides_are_so_many_fits(data, rng):
    G, values = data[0], pd.DataFrame(rng.normal(size=(14, 3)), columns=list("xyz"))
    fits = tt.fit_linear(G, values, bounds=(0, None))
    assert fits.params.shape == fits.bse.shape == (4, 3)
    for j, name in enumerate("xyz"):
        alone = tt.fit_linear(G, values[name], bounds=(0, None))
        assert_allclose(fits.params[:, j], alone.params)
        assert_allclose(fits.resid[name], alone.resid)
        assert_allclose(fits[name].conf_int(), alone.conf_int())
    assert list(fits.to_dict()) == list("xyz")


def test_derive_takes_names_and_numpy(data):
    fit = tt.fit_linear(*data, names=list("abcd"))
    a, b = fit.params[:2]
    slopes = np.array([1 / b, -a / b**2, 0, 0])
    ratio = fit.derive(lambda p: p["a"] / p[1])
    assert_allclose([ratio.value, ratio.se], [a / b, np.sqrt(slopes @ fit.cov_params() @ slopes)])
    assert_allclose(fit.derive(lambda p: p).conf_int(), fit.conf_int().T)
    assert_allclose(
        fit.derive(lambda p: np.sum(2 * np.exp(p)) - p.sum()).value,
        (2 * np.exp(fit.params) - fit.params).sum(),
    )


def test_a_tall_memory_map_is_fitted_in_flat_memory(tmp_path, rng):
    G = np.lib.format.open_memmap(tmp_path / "G.npy", "w+", np.float32, (200_000, 20))
    G[:] = rng.normal(size=G.shape)
    d = G @ np.arange(20.0) + rng.normal(size=len(G))
    tt.fit_linear(G[:50], d[:50])
    tracemalloc.start()
    fit = tt.fit_linear(G, d, sigma=1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < G.nbytes / 2
    assert_allclose(fit.params, np.linalg.lstsq(np.array(G, float), d)[0], atol=1e-10)


def test_a_fit_outlives_changes_to_its_inputs_or_says_so(data, rng):
    G, d = data
    fit, expected = tt.fit_linear(G, d), tt.fit_linear(G, d).resid
    G[:] = d[:] = fit.params[:] = 0
    assert_allclose(pickle.loads(pickle.dumps(fit)).resid, expected)
    G = rng.normal(size=(60_000, 2))
    fit = tt.fit_linear(G, G.sum(axis=1))
    G[0] += 1
    with pytest.raises(tt.InputError, match="G has been changed"):
        _ = fit.resid


def test_the_summary_fits_a_page_and_the_dict_fits_json(data):
    fit = tt.fit_linear(*data, sigma=0.01, constraints="m0 + m1 = 5", bounds=(0, 9), damping=2.0)
    assert max(map(len, fit.summary().splitlines())) <= 80
    for finding in (
        "larger than the stated errors",
        "conflict with the equalities",
        "damping is 2",
    ):
        assert finding in " ".join(fit.summary().split())
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["test_fit"]["method"] == "chi2"


EYE, D = np.eye(3), [1.0, 2, 3]


@pytest.mark.parametrize(
    ("G", "d", "options", "message"),
    [
        ([[1, 2], [3, np.nan], [1, 1]], D, {}, r"G\[1, 1\] is NaN"),
        (
            np.where(np.arange(2e6).reshape(-1, 4) == 1e6 + 1, np.inf, 1),
            np.ones(500_000),
            {},
            r"G\[250000, 1\] is inf",
        ),
        (sparse.csr_array([[0, 1], [np.nan, 0]]), [1, 2], {}, r"G\[1, 0\] is nan"),
        (EYE, [1, np.nan, 3], {}, r"d\[1\] is NaN"),
        (EYE, np.ma.array(D, mask=[0, 0, 1]), {}, r"d\[2\] is NaN"),
        (EYE, [1, 2], {}, r"3 rows, but d has the shape \(2,\)"),
        (EYE * 1j, D, {}, "real numbers"),
        (np.ones((3, 0)), D, {}, "a column for each parameter"),
        (np.ones((3, 5001)), D, {}, "5,000 at most"),
        (EYE, D, {"sigma": [1, -1, 1]}, r"sigma\[1\] is -1"),
        (EYE, D, {"weights": [1, 1]}, "weights has the shape"),
        (EYE, D, {"sigma": 1, "cov": EYE}, "sigma and cov were given together"),
        (EYE, D, {"cov": [[1, 2, 0], [2, 1, 0], [0, 0, 1]]}, "not positive definite: row 1"),
        (EYE, D, {"cov": np.triu(np.ones(3))}, r"cov\[0, 1\] is 1, but"),
        (EYE, D, {"bounds": [(0, 1), (0, 1)]}, r"must be \(lower, upper\)"),
        (EYE, D, {"bounds": {"m": (0, 1)}}, 'no parameter "m"'),
        (EYE, D, {"constraints": LinearConstraint([1, 1], 0, 1)}, "has 2 columns"),
        (EYE, D, {"constraints": {"type": "eq"}}, "LinearConstraint"),
        (EYE[:, :2], D, {"bounds": ((0, None), (0, None))}, r"must be \(lower, upper\)"),
        (EYE[:, :2], D, {"bounds": [[0, 1], [0, 5]]}, r"must be \(lower, upper\)"),
        (EYE, D, {"names": [412, 443, 490], "constraints": "412 >= 0"}, "backticks"),
        (EYE, D, {"damping": -1}, "zero or positive"),
        (EYE, D, {"damping": "aic"}, 'Choose "gcv"'),
        (EYE, D, {"damping": "discrepancy"}, "needs sigma or cov"),
        (EYE, D, {"damping": 1, "roughness": 3}, "from 0 to 2"),
        (EYE, D, {"names": ["a", "b", "a"]}, 'named "a"'),
        (pd.DataFrame(EYE), pd.Series(D, [2, 1, 0]), {}, "label their rows differently"),
    ],
)
def test_bad_input_is_named(G, d, options, message):
    with pytest.raises(tt.InputError, match=message):
        tt.fit_linear(G, d, **options)

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import tetherfit as tt
from tetherfit.ad.stats import norm, poisson


def test_a_poisson_regression_on_uncentred_columns_matches_statsmodels(rng):
    x = np.c_[np.ones(80), rng.normal([50, 170, 2000], [10, 8, 5], (80, 3))]
    y = rng.poisson(np.exp(x @ [-20, 0.02, 0.01, 0.009]))
    fit = tt.fit_likelihood(lambda p: poisson.logpmf(y, np.exp(x @ p)).sum(), np.zeros(4))
    peer = sm.GLM(y, x, sm.families.Poisson()).fit(tol=1e-13)
    assert_allclose(fit.params, peer.params, rtol=1e-8)
    assert_allclose(fit.cov_params(), peer.cov_params(), rtol=1e-6)
    assert (fit.llf, fit.aic) == pytest.approx((peer.llf, peer.aic))


def test_with_the_sample_size_a_normal_mean_gets_students_interval_and_test(rng):
    y = rng.normal(1, 2, 6)

    def terms(p):
        return norm.logpdf(y, p["mean"], p["sd"])

    fit, peer = tt.fit_likelihood(terms, {"mean": 0, "sd": 1}, nobs=6), stats.ttest_1samp(y, 0)
    assert_allclose(fit.conf_int().loc["mean"], peer.confidence_interval(), rtol=1e-6)
    assert fit.pvalues["mean"] == pytest.approx(peer.pvalue)
    narrow = tt.fit_likelihood(terms, {"mean": 1, "sd": 1}, fixed={"mean": 0}, nobs=6)
    assert narrow.test(fit).pvalue == pytest.approx(peer.pvalue)
    assert (fit.nobs, narrow.test(fit).statistic) == pytest.approx((6, 2 * (fit.llf - narrow.llf)))


def test_without_it_the_ratio_is_chi_squared():
    counts = np.array([30, 55, 15])
    options = {"start": np.full(3, 0.3), "bounds": (0, 1)}
    total, equilibrium = "p0 + p1 + p2 = 1", "p1^2 = 4 * p0 * p2"
    wide, narrow = (
        tt.fit_likelihood(lambda p: counts @ np.log(p), constraints=given, **options)
        for given in (total, [total, equilibrium])
    )
    allele = (30 + 55 / 2) / 100
    expected = stats.binom.pmf([2, 1, 0], 2, allele)
    assert_allclose(narrow.params, expected, rtol=1e-10)
    assert narrow.derive(lambda p: p[0] + p[1] / 2).se == pytest.approx(
        (allele * (1 - allele) / 200) ** 0.5
    )
    peer = stats.power_divergence(counts, 100 * expected, ddof=1, lambda_="log-likelihood")
    test = narrow.test(wide)
    assert (test.statistic, test.df, test.pvalue) == pytest.approx((peer.statistic, 1, peer.pvalue))
    assert_allclose(wide.cov_params(), stats.multinomial.cov(100, counts / 100) / 100**2, rtol=1e-8)
    for share in wide.conf_int()[0]:
        drop = np.subtract(*stats.binom.logpmf(30, 100, [0.3, share]))
        assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-6)
    assert "large sample" in wide.summary()


def test_a_mixture_started_with_equal_parts_separates_them(rng):
    y = np.append(rng.normal(-2, 1, 40), rng.normal(2, 1, 40))
    equal, apart = (
        tt.fit_likelihood(lambda p: np.logaddexp(*norm.logpdf(y, p[:, None])).sum(), start)
        for start in ([0, 0], [-2, 2])
    )
    assert_allclose(np.sort(equal.params), apart.params, rtol=1e-9)


def test_a_profile_that_finds_a_better_fit_says_so():
    fit = tt.fit_likelihood(lambda p: -((p[0] ** 2 - 1) ** 2) / 4 + p[0] / 5, [-1])
    with pytest.warns(tt.FitWarning, match="only a local optimum"):
        fit.conf_int()


@pytest.mark.parametrize("distribution", [norm, stats.norm], ids=["exact", "differences"])
@pytest.mark.parametrize(("first", "span"), [(100, 1), (2020, 3), (1.7e9, 600)])
def test_a_trend_far_from_the_origin_is_not_taken_for_inseparable(rng, distribution, first, span):
    x = first + np.linspace(0, span, 40)
    y = 10 + (x - first) / span + 0.3 * rng.normal(size=40)
    with warnings.catch_warnings(action="ignore", category=tt.FitWarning):
        fit = tt.fit_likelihood(lambda p: distribution.logpdf(y, p[0] + p[1] * x, p[2]), [10, 0, 1])
    peer = stats.linregress(x, y)
    assert fit.params[1] == pytest.approx(peer.slope, rel=1e-4)
    assert fit.bse[1] == pytest.approx(peer.stderr * np.sqrt(38 / 40), rel=1e-3)


def test_no_events_give_an_interval_from_zero_by_differences_too():
    with pytest.warns(tt.FitWarning, match="differences"):
        fit = tt.fit_likelihood(lambda p: stats.poisson.logpmf([0] * 10, p[0]), 0.5, bounds=(0, 9))
    assert_allclose(fit.conf_int(), [[0, stats.chi2.ppf(0.95, 1) / 20]], rtol=1e-4)


def test_mistakes_in_the_call_are_named():
    with pytest.raises(tt.InputError, match='Did you mean "sigma"'):
        tt.fit_likelihood(lambda p: -p @ p, {"mu": 1, "sigma": 1}, fixed={"sigam": 2})
    with pytest.raises(tt.InputError, match="one vector"):
        tt.fit_likelihood(lambda mu, sigma: 0, [1, 1])
    with pytest.raises(tt.InputError, match=r"fails at the start.*LinAlgError"):
        tt.fit_likelihood(lambda p: np.linalg.cholesky(np.diag(p)), [1, -1])

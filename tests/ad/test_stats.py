import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose

from tests.ad.oracle import check_every_mode
from tetherfit import ad
from tetherfit.ad import stats

CONTINUOUS = {name: d for name, d in vars(stats).items() if isinstance(d, stats.Continuous)}
DISCRETE = {"poisson": [2.5], "binom": [6, 0.3], "bernoulli": [0.3], "nbinom": [2.5, 0.3]}
POINTS = np.array([-np.inf, -30, -1, 0.2, 0.21, 0.9, 1.6, 4, 30, np.inf, np.nan])


@pytest.mark.parametrize("name", CONTINUOUS)
@pytest.mark.parametrize("method", ["logpdf", "pdf", "logcdf", "cdf", "logsf", "sf"])
def test_a_continuous_distribution_matches_scipy(name, method):
    ours, theirs = CONTINUOUS[name], getattr(scipy.stats, name)
    shapes = dict(zip(ours.shapes, [1.7, 2.4], strict=False))
    points = POINTS[1:-2] if "pdf" in method else POINTS
    for scale in (1.5, -1):
        with np.errstate(all="ignore"):
            expected = getattr(theirs, method)(points, **shapes, loc=0.2, scale=scale)
        got = getattr(ours, method)(points, *shapes.values(), 0.2, scale)
        assert_allclose(got, expected, rtol=1e-9, atol=1e-15)
        assert_allclose(getattr(ours(**shapes, loc=0.2, scale=scale), method)(points), got)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_continuous_distribution_has_derivatives(name):
    d, data = CONTINUOUS[name], np.array([0.5, 1.1])
    shapes = [1.7, 2.4][: len(d.shapes)]

    def function(p):
        tails = [tail(data, *p[2:], *p[:2]) for tail in (d.logcdf, d.logsf)]
        return [d.logpdf(data, *p[2:], *p[:2]), *tails]

    check_every_mode(function, np.array([0.2, 1.5, *shapes]))


@pytest.mark.parametrize("name", DISCRETE)
def test_a_discrete_distribution_matches_scipy_and_has_derivatives(name):
    ours, theirs, given = getattr(stats, name), getattr(scipy.stats, name), DISCRETE[name]
    counts = np.array([-1, 0, 0.5, 1, 6, 7])
    for last in (given[-1], 0, 1, -1):
        assert_allclose(
            ours.pmf(counts, *given[:-1], last), theirs.pmf(counts, *given[:-1], last), 1e-12
        )
    assert_allclose(ours(*given).pmf(counts), theirs(*given).pmf(counts))
    check_every_mode(lambda p: ours.logpmf([0, 1], *p), np.array(given, float))


def test_the_multivariate_normal_matches_scipy_and_has_derivatives(rng):
    data, cov = rng.normal(size=(5, 2)), np.array([[2, 0.6], [0.6, 1]])
    logpdf = stats.multivariate_normal.logpdf
    assert_allclose(
        logpdf(data, [1, 2], cov), scipy.stats.multivariate_normal.logpdf(data, [1, 2], cov)
    )
    frozen = (
        stats.multivariate_normal([1, 2], [2, 3]),
        scipy.stats.multivariate_normal([1, 2], [2, 3]),
    )
    assert_allclose(*(distribution.pdf(data) for distribution in frozen))
    check_every_mode(lambda p: logpdf(data, p[:2], p[2:].reshape(2, 2)), np.append([1, 2], cov))


def test_a_censored_time_of_zero_spoils_nothing():
    times = np.array([0.0, 1.0])
    gradient = ad.gradient(lambda p: stats.weibull_min.logsf(times, p[0], scale=p[1]).sum())
    assert_allclose(gradient([0.5, 1.0]), [0, 0.5])


@pytest.mark.parametrize(
    "options", [{}, {"axis": 1}, {"axis": 0, "b": [[0], [2]], "keepdims": True}]
)
def test_logsumexp_matches_scipy_at_extremes(options):
    a = np.array([[1000, 999, -np.inf], [-1000, -1001, -np.inf]])
    assert_allclose(ad.logsumexp(a, **options), scipy.special.logsumexp(a, **options))
    assert_allclose(ad.softmax(a, 1), scipy.special.softmax(a, 1))

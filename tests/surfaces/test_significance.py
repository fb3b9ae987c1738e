import numpy as np
import pytest
from scipy import stats
from statsmodels.multivariate.multivariate_ols import multivariate_stats

import tetherfit as tt
from benchmarks.experiments import box_behnken, composite, simulate
from tetherfit.surfaces import significance


@pytest.fixture
def axes(tire, columns):
    return tt.fit_surfaces(tire, share=["axes"], **columns)


def test_the_tire_data_allow_shared_axes_though_chi_square_rejects_them(axes):
    test = axes.test()
    assert (round(test.statistic, 3), test.df, test.method) == (19.308, 9, "rao")
    assert (round(test.pvalue, 2), round(test.pvalue_chi2, 3)) == (0.43, 0.023)


@pytest.mark.parametrize(
    ("a", "b", "nu"), [(1, 1, 7), (1, 2, 9), (2, 1, 6), (3, 3, 10), (5, 15, 54)]
)
def test_raos_f_matches_statsmodels(a, b, nu):
    peer = multivariate_stats(np.array([0.6]), a, b, nu).loc["Wilks' lambda", "Pr > F"]
    assert significance._rao(-np.log(0.4), a, b, nu) == pytest.approx(peer)


@pytest.mark.parametrize("model", ["axes", "center", "shape"])
def test_the_bootstrap_agrees_with_raos_f_when_curvature_is_clear(rng, model):
    fit = simulate(rng, composite(3, 10), 3, model, 0.05).fit(model)
    assert fit.test("bootstrap", draws=4000).pvalue == pytest.approx(fit.test().pvalue, abs=0.025)


def test_default_p_values_of_a_true_model_are_uniform(rng):
    fits = (simulate(rng, composite(2, 5), 2, "axes", 0.1).fit("axes") for _ in range(400))
    assert stats.kstest([fit.test().pvalue for fit in fits], "uniform").pvalue > 0.01


def test_the_bootstrap_is_the_default_where_raos_f_fails(rng, tire, columns):
    assert tt.fit_surfaces(tire, share=["center", "axes"], **columns).test().method == "bootstrap"
    assert simulate(rng, box_behnken(), 3, "axes", 0.1).fit("axes").test().method == "bootstrap"


def test_with_five_factors_in_few_runs_raos_f_is_too_eager_and_is_not_used(rng):
    design = composite(5, 2, half=True)
    fits = [simulate(rng, design, 2, "axes", 0.1).fit("axes") for _ in range(600)]
    rao = [significance._rao(fit.deviance / 28, 1, 10, 7) for fit in fits]
    assert np.mean(np.less(rao, 0.05)) > 0.075
    assert fits[0].test().method == "bootstrap"


def test_the_bootstrap_depends_on_its_seed_and_not_on_the_cores(axes):
    one = axes.test("bootstrap", draws=700, rng=5)
    assert one.draws == 700
    assert axes.test("bootstrap", draws=700, rng=5, n_jobs=2) == one
    assert axes.test("bootstrap", draws=700, rng=np.random.default_rng(5)) == one
    assert axes.test("bootstrap", draws=700, rng=6) != one


def test_a_default_bootstrap_stops_early_only_when_p_is_large(axes, tire, columns):
    assert axes.test("bootstrap").draws <= 200
    shape = tt.fit_surfaces(tire, share="shape", **columns).test("bootstrap")
    assert shape.draws == 1999
    assert 0 < shape.pvalue < 0.005


def test_the_progress_bar_goes_to_standard_error(axes, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    axes.test(draws=300, progress=True)
    shown = capsys.readouterr()
    assert "Testing axes" in shown.err
    assert not shown.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "chi2"}, "pvalue_chi2"),
        ({"draws": 0}, "draws is 0"),
        ({"draws": 10**9}, "10,000,000"),
        ({"draws": 50, "n_jobs": 0}, "n_jobs"),
        ({"draws": 50, "rng": -1}, "seed"),
    ],
)
def test_bad_options_are_refused(axes, options, message):
    with pytest.raises(tt.InputError, match=message):
        axes.test(**options)


def test_separate_fits_have_nothing_to_test(tire, columns):
    with pytest.raises(tt.InputError, match="compare_surfaces"):
        tt.fit_surfaces(tire, **columns).test()

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

import tetherfit as tt


def spectra(seed, width, mixing):
    """Columns that are alike, in very different units, and 40 noisy blends of them."""
    rng = np.random.default_rng(seed)
    G = rng.normal(size=(30, 1)) + mixing * rng.normal(size=(30, width))
    d = G @ rng.normal(0.3, 1, size=(width, 40)) + rng.normal(size=(30, 40))
    return G, d, 10.0 ** rng.integers(-8, 8, width)


@pytest.mark.parametrize("bounds", [(0, np.inf), (-np.inf, 0.5), (0, 1)])
@pytest.mark.parametrize(("width", "mixing"), [(1, 1), (4, 1), (12, 0.3), (20, 0.02), (6, 1e-5)])
def test_many_bounded_fits_match_scipy_and_the_general_solver(bounds, width, mixing):
    G, d, units = spectra(width, width, mixing)
    fits = tt.fit_linear(G * units, d, bounds=[limit / units for limit in bounds])
    exact = [lsq_linear(G, each, bounds, method="bvls", tol=1e-15).x for each in d.T]
    assert_allclose(fits.params.T * units, exact, atol=1e-9 / mixing)
    for i in (0, 17, -1):
        fit = fits[i]
        assert_array_equal(fit.params, fits.params[:, i])
        assert fit.effective_df == width - fit.active.sum() == pytest.approx(fit.leverage.sum())
        assert fit.misfit == pytest.approx(np.sum(fit.resid**2), rel=1e-10)


def test_a_blank_or_exact_column_among_many_is_fitted_too():
    G, d, _ = spectra(0, 3, 1)
    d[:, 0], d[:, 1] = 0, G @ [2, 0, 1]
    fits = tt.fit_linear(G, d, bounds=(0, None))
    assert_allclose(fits.params[:, :2].T, [[0, 0, 0], [2, 0, 1]], atol=1e-14)


def test_fits_that_are_made_late_keep_their_names_and_outlive_the_callers_arrays():
    G, d, _ = spectra(0, 2, 1)
    G, d = pd.DataFrame(G, columns=["a", "b"]), pd.DataFrame(d[:, :3], columns=["x", "y", "z"])
    fits, alone = (tt.fit_linear(G, each, bounds=(0, None)) for each in (d, d["y"].copy()))
    G[:], d[:] = 0, 0
    fits = pickle.loads(pickle.dumps(fits))
    assert_allclose(fits.params.loc[["a", "b"], "y"], alone.params)
    assert_allclose(fits["y"].conf_int(), alone.conf_int())
    assert len(fits) == len(list(fits)) == len(fits[1:]) + 1 == 3


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_thousands_of_exact_blends_are_recovered(rng, bounds):
    G, shares = rng.random((100, 8)), np.maximum(rng.normal(size=(8, 3000)), 0)
    fits = tt.fit_linear(G, G @ shares, bounds=bounds)
    assert_allclose(fits.params, shares, atol=1e-13)
    assert fits[5].effective_df == pytest.approx(fits[5].leverage.sum())


def test_columns_of_one_name_are_refused():
    with pytest.raises(tt.InputError, match='Two columns of d are named "a"'):
        tt.fit_linear(np.eye(3, 2), pd.DataFrame(np.ones((3, 2)), columns=["a", "a"]))


def test_pivoting_that_is_cut_short_vouches_for_no_wrong_answer(monkeypatch):
    G, d, _ = spectra(0, 4, 0.3)
    exact = [lsq_linear(G, each, (0, 1), method="bvls").x for each in d.T]
    monkeypatch.setattr("tetherfit.solvers.box._BOLD_TURNS", 1 - 5 * 4)
    assert_allclose(tt.fit_linear(G, d, bounds=(0, 1)).params.T, exact, atol=1e-10)

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import LinearConstraint

import tetherfit as tt
from tetherfit.linear import fit as entry


@pytest.fixture(autouse=True)
def iterate_early(monkeypatch):
    monkeypatch.setattr(entry, "_ITERATE_FROM", 50)


@pytest.fixture
def data(rng):
    G = sparse.random_array((600, 80), density=0.08, rng=rng) @ sparse.diags_array(
        np.geomspace(0.1, 10, 80)
    )
    return G.tocsr(), G @ rng.normal(size=80) + rng.normal(size=600)


SUM = LinearConstraint(sparse.csr_array(np.ones((2, 80)) * [[1], [2]]), [1, 2], [1, 2])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"damping": 2.0, "prior": 1, "constraints": [SUM, "m3 = 2*m4"], "bounds": {"m9": (1, 1)}},
        {"damping": 0.5, "roughness": 2, "constraints": SUM},
    ],
)
def test_iteration_agrees_with_factorization(data, options):
    G, d = data
    sigma = np.linspace(0.5, 2, 600)
    large, small = (tt.fit_linear(a, d, sigma=sigma, **options) for a in (G, G.toarray()))
    assert isinstance(large, tt.IterativeFit)
    assert_allclose(large.params, small.params, atol=1e-8)
    assert_allclose(large.standard_errors([0, "m9", -1]), small.bse[[0, 9, -1]], atol=1e-8)
    assert_allclose(large.conf_int(which=3), small.conf_int(which=3), atol=1e-7)
    assert_allclose(large.multipliers, small.multipliers, rtol=1e-6)
    assert_allclose(large.resid, small.resid, atol=1e-7)
    assert_allclose(
        *(fit.predict(G[:2], interval="confidence") for fit in (large, small)), atol=1e-7
    )
    assert large.effective_df == pytest.approx(small.effective_df, rel=0.15)
    assert "iterative" in large.summary()


def test_what_the_data_miss_is_named_and_made_smallest(data):
    G, d = data
    G = sparse.hstack([G, 3 * G[:, [0]], sparse.csr_array((600, 1))])
    with pytest.warns(tt.FitWarning, match='determine "m0", "m80" and "m81"'):
        fit = tt.fit_linear(G, d, sigma=1)
    assert_allclose(fit.params, np.linalg.lstsq(G.toarray(), d)[0], atol=1e-7)
    assert np.isnan(fit.standard_errors([0, 1, 81])).tolist() == [True, False, True]


def test_heavy_smoothing_is_not_taken_for_a_lack_of_data(rng):
    y, options = rng.normal(size=400), {"sigma": 0.1, "roughness": 2, "damping": 1e8}
    found, expected = (tt.fit_linear(eye(400), y, **options) for eye in (sparse.eye_array, np.eye))
    assert_allclose(found.params, expected.params, atol=1e-8)


def test_too_many_intervals_are_refused_before_the_rows_are_made_dense():
    fit = tt.fit_linear(sparse.eye_array(300_000), np.ones(300_000), sigma=1, damping=1.0)
    with pytest.raises(tt.InputError, match="300,000 were asked for"):
        fit.predict(interval="confidence")


def test_a_narrow_sparse_matrix_has_every_feature(rng):
    G = sparse.random_array((30_000, 20), density=0.2, rng=rng)
    d, options = (
        rng.normal(size=30_000),
        {"bounds": (0, None), "weights": rng.uniform(1, 2, 30_000)},
    )
    assert_allclose(
        tt.fit_linear(G, d, **options).params, tt.fit_linear(G.toarray(), d, **options).params
    )


def test_what_iteration_cannot_do_is_factorized_or_else_refused(data, monkeypatch):
    assert isinstance(tt.fit_linear(*data, bounds=(0, None)), tt.LinearFit)
    monkeypatch.setattr(entry, "MOST_COLUMNS", 60)
    with pytest.raises(tt.InputError, match="inequalities or bounds"):
        tt.fit_linear(*data, bounds=(0, None))
    with pytest.raises(tt.InfeasibleError, match='"m0 = 1" and "2m0 = 3"'):
        tt.fit_linear(*data, constraints=["m0 = 1", "m1 = 1", "2m0 = 3"])

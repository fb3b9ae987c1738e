import numpy as np
import pytest
from numpy.testing import assert_allclose

import tetherfit as tt
from benchmarks.oceans import REMINERALIZATION, SIGMA, WATER_MASSES, mixtures
from tetherfit.solvers.blends.problem import Blends

FAILING_THETA = 7.25


@pytest.fixture
def reject_marked_samples(monkeypatch):
    """Make the optimality check reject every sample whose theta is FAILING_THETA."""
    find_failing = Blends.failing
    target = (FAILING_THETA - WATER_MASSES["theta"].mean()) / SIGMA["theta"]

    def find_failing_or_marked(blends, z, leeway=1.0):
        marked = np.flatnonzero((blends.targets == target).any(axis=1))
        return np.union1d(find_failing(blends, z, leeway), marked)

    monkeypatch.setattr(Blends, "failing", find_failing_or_marked)


@pytest.mark.usefixtures("reject_marked_samples")
@pytest.mark.parametrize(
    "options",
    [{}, {"penalties": {"deep": 2}}, {"processes": {"p": REMINERALIZATION}, "signs": "either"}],
)
def test_unmix_one_failed_sample_leaves_others_solved(rng, options):
    samples = mixtures(rng, WATER_MASSES, 6)[0]
    samples.loc[2, "theta"] = FAILING_THETA
    with pytest.warns(tt.FitWarning, match="No answer for 1 sample: the solver did not converge"):
        mix = tt.unmix(samples, WATER_MASSES, sigma=SIGMA, **options)
    expected = tt.unmix(samples.drop(2), WATER_MASSES, sigma=SIGMA, **options)

    for get_table in (
        lambda result: result.fractions.join(result.cost),
        lambda result: result.ranges(),
        lambda result: result.uncertainty(39),
    ):
        table = get_table(mix)
        assert table.loc[2].isna().all()
        assert_allclose(table.drop(2), get_table(expected), atol=1e-9)
    assert mix.nobs == 5
    assert not mix.unique[2]
    assert "(row index 2): the solver did not converge" in " ".join(mix.summary().split())


@pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")
def test_unmix_nnls_iteration_limit_gives_reason(rng, monkeypatch):
    def raise_iteration_limit(*args, **kwargs):
        raise RuntimeError("Maximum number of iterations reached.")

    samples = mixtures(rng, WATER_MASSES, 3)[0]
    monkeypatch.setattr("scipy.optimize.nnls", raise_iteration_limit)
    mix = tt.unmix(samples, WATER_MASSES, sigma=SIGMA, penalties={"deep": 2})
    assert set(mix.reason) == {"the solver did not converge"}


def test_unmix_penalties_below_rounding_error_are_reported_as_tie():
    sources = {"name": ["a", "b", "c"], "x": [0, 1, 1], "y": [0, 0, 0]}
    with pytest.warns(tt.FitWarning, match="In 1 of 2 samples other fractions fit"):
        mix = tt.unmix(
            {"x": [0.3, 0.3], "y": [0, 50]}, sources, sigma=1, penalties={"b": 2e-6, "c": 4e-6}
        )
    assert_allclose(mix.fractions, [[0.7, 0.24, 0.06], [0.7, 0.15, 0.15]], atol=1e-8)
    assert_allclose(mix.ranges("b").iloc[1], [0, 0.3], atol=1e-12)

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tetherfit as tt
from benchmarks import gp15

pytestmark = pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")


def falkor(folder, **options):
    weights = pd.read_csv(folder / "falkor_weights.csv", index_col=0).drop("mass")
    return tt.unmix(
        tt.read_table(folder / "falkor_obs.csv"),
        tt.read_table(folder / "falkor_endmembers.csv"),
        omp_weights=weights["weight"],
        processes={"remineralization": weights["redfield"]},
        **options,
    )


def test_falkor_matches_matlab_omp2(cruises):
    mix, matlab = falkor(cruises, mass_weight=24), pd.read_csv(cruises / "falkor_matlab_omp2.csv")
    assert_allclose(mix.fractions, matlab.iloc[:, :3], atol=1e-9, rtol=0)
    assert_allclose(170 * mix.amounts["remineralization"], matlab["biogeo"], atol=1e-9, rtol=0)
    assert mix.cost.sum() == pytest.approx(11163.5927338, abs=1e-6)


def test_falkor_with_exact_mass(cruises):
    mix, exact = falkor(cruises), pd.read_csv(cruises / "falkor_hard_exact.csv")
    assert_allclose(mix.fractions.join(mix.amounts), exact, atol=1e-9, rtol=0)
    assert mix.cost.sum() == pytest.approx(11739.9650328, abs=1e-6)
    assert np.abs(mix.fractions.sum(axis=1) - 1).max() < 1e-15


@pytest.mark.parametrize("kind", ["plain", "full"])
def test_gp15_has_the_least_costs_in_any_order(cruises, rng, kind):
    samples, sources, options = gp15.load(kind == "full")
    mix = tt.unmix(samples, sources, **options)
    assert_allclose(mix.cost, pd.read_csv(cruises / "gp15_cost.csv")[kind], rtol=1e-9, atol=1e-9)

    rows = rng.permutation(len(samples))[:200]
    options |= {"penalties": options["penalties"].iloc[rows]} if kind == "full" else {}
    other = tt.unmix(samples.iloc[rows], sources.iloc[rng.permutation(22), ::-1], **options)
    assert_allclose(other.fractions[sources.index], mix.fractions.iloc[rows], atol=1e-9)
    assert (other.unique == mix.unique.iloc[rows]).all()


def test_gp15_has_the_published_ranges(cruises):
    samples, sources, options = gp15.load(full=False)
    expected = pd.read_csv(cruises / "gp15_plain_ranges.csv", index_col=0)
    found = tt.unmix(samples, sources, **options).ranges()
    assert_allclose(found.loc[expected.index, expected.columns], expected, atol=1e-8)

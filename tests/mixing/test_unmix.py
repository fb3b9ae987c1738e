import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import tetherfit as tt
from benchmarks.oceans import REMINERALIZATION, SIGMA, WATER_MASSES, mixtures

LINE = pd.DataFrame({"salt": [0.0, 10, 20]}, ["river", "bay", "sea"])
SQUARE = pd.DataFrame({"x": [0.0, 1, 0], "y": [0.0, 0, 1]}, ["a", "b", "c"])
quiet = pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")


@pytest.fixture
def samples(rng):
    return mixtures(rng, WATER_MASSES, 30)[0].set_axis(range(130, 100, -1))


@pytest.mark.parametrize("fill", [-999, -9999, 1e20, np.float32(-999.9), np.nan])
def test_a_fill_value_is_missing_and_the_other_tracers_are_used(samples, fill):
    expected = tt.unmix(samples, WATER_MASSES.drop(columns="oxygen"))
    mix = tt.unmix(samples.assign(oxygen=fill), WATER_MASSES)
    assert_allclose(mix.fractions, expected.fractions, atol=1e-12)
    assert mix.resid["oxygen"].isna().all()
    assert mix.totals["tracers"]["oxygen"]["empty" if np.isnan(fill) else "filled"] == 30


def test_fill_values_can_be_real():
    fossil = {"name": ["old", "new"], "c14": [-999, 1]}
    assert tt.unmix({"c14": [-999]}, fossil, fill_values=[]).fractions["old"][0] == pytest.approx(1)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, dict])
def test_tracers_are_matched_by_name_in_any_kind_of_table(samples, kind):
    turned = samples.iloc[:, ::-1].rename(columns={"theta": "T", "oxygen": "OXYGEN [umol/kg]"})
    tables = [kind(each.to_dict("list")) for each in (turned, WATER_MASSES.reset_index())]
    mix, expected = tt.unmix(*tables, columns={"theta": "T"}), tt.unmix(samples, WATER_MASSES)
    assert_allclose(mix.fractions, expected.fractions, atol=1e-13)
    assert expected.fractions.index.equals(samples.index)
    assert list(mix.fractions) == list(WATER_MASSES.index)


@pytest.mark.parametrize("options", [{}, {"omp_weights": 3, "mass_weight": 5}])
def test_units_do_not_matter(samples, options):
    scale, offset = np.array([1.8, 1e9, 1e-9, 1, 1e3, 1]), [32, 0, 0, 1e4, 0, -50]
    ratios = {
        name: REMINERALIZATION.get(name, 0) * 7 * by for name, by in zip(SIGMA, scale, strict=True)
    }
    mix = tt.unmix(samples, WATER_MASSES, processes={"r": REMINERALIZATION}, **options)
    other = tt.unmix(
        samples * scale + offset, WATER_MASSES * scale + offset, processes={"r": ratios}, **options
    )
    assert_allclose(other.fractions, mix.fractions, atol=1e-10)
    assert_allclose(7 * other.amounts, mix.amounts, atol=1e-10)
    assert_allclose(other.resid / scale, mix.resid, atol=1e-8)


def test_a_far_sample_is_solved_and_flagged_with_its_distance():
    mix = tt.unmix({"x": [0.25, 4, 0.5], "y": [0.25, -4, -0.1]}, SQUARE, sigma=0.1)
    assert_allclose(mix.fractions, [[0.5, 0.25, 0.25], [0, 1, 0], [0.5, 0.5, 0]], atol=1e-14)
    assert_allclose(mix.distance, [0, 50, 1], atol=1e-12)
    assert_allclose(mix.resid.iloc[1], [3, -4])
    assert mix.outside.tolist() == [False, True, False]
    assert "1 of 3 samples (row index 1) lies outside" in mix.summary()


def test_a_tie_is_named_broken_evenly_and_given_its_range():
    with pytest.warns(tt.FitWarning, match="In 1 of 2 samples other fractions fit"):
        mix = tt.unmix({"salt": [10, 20]}, LINE, groups={"ends": ["river", "sea"]})
    assert_allclose(mix.fractions, [[1 / 3] * 3, [0, 0, 1]], atol=1e-14)
    assert mix.unique.tolist() == [False, True]
    assert_allclose(mix.ranges(["sea", "ends"]), [[0, 0.5, 0, 1], [1, 1, 1, 1]], atol=1e-14)
    assert_allclose(mix.groups["ends"], [2 / 3, 1])


def test_a_sample_without_an_answer_has_nan_and_a_reason():
    table = {"salt": [np.nan, 5, 5, 5], "depth": [1, 1, 9, np.nan]}
    allowed = {"river": "depth < 5", "salty": ["depth > 0", "depth < 5"], "sea": False}
    with pytest.warns(tt.FitWarning, match="No answer for 1 sample"):
        mix = tt.unmix(table, LINE, allowed=allowed, groups={"salty": ["bay", "sea"]})
    assert mix.reason.tolist() == [
        "no usable tracer",
        "",
        "no source allowed",
        "a rule lacks its value",
    ]
    assert_allclose(mix.fractions.iloc[1], [0.5, 0.5, 0])
    for part in (mix.fractions, mix.cost, mix.ranges(), mix.uncertainty(sigma=1), mix.fittedvalues):
        assert part.drop(1).isna().all(axis=None)
    assert (mix.nobs, mix.unique.sum(), mix.outside.sum()) == (1, 1, 0)


@quiet
def test_no_sample_need_have_an_answer():
    mix = tt.unmix({"salt": [np.nan]}, LINE, sigma=1, processes={"p": {"salt": 1}}, signs="either")
    assert mix.ranges().join(mix.uncertainty()).isna().all(axis=None)
    assert "No answer for 1 sample" in mix.summary()


def test_the_sign_of_a_process_is_chosen_on_the_whole_cost():
    """Alone, the tracers favour "high" and a negative amount. Its penalty turns that round."""
    sources = pd.DataFrame({"x": [0.0, 1], "o": [0.0, 10]}, ["low", "high"])
    options = {"sigma": 1, "processes": {"p": {"o": 1}}, "signs": "either"}
    free = tt.unmix({"x": [0.8], "o": [5]}, sources, **options)
    assert_allclose(free.fractions.join(free.amounts), [[0.2, 0.8, -3]])
    mix = tt.unmix({"x": [0.8], "o": [5]}, sources, penalties={"high": 3}, **options)
    assert_allclose(mix.fractions.join(mix.amounts), [[0.92, 0.08, 4.2]])
    assert (mix.cost[0], mix.distance[0]) == pytest.approx((0.72**2 + 0.24**2, 0.72))


def test_the_ratios_of_one_process_share_a_sign():
    sources = pd.DataFrame({"s": [0.0, 1], "x": 0.0, "y": 0.0}, ["a", "b"])
    samples, extremes = {"s": [0.5] * 3, "x": [1, -1, 2], "y": [2, -2, -1]}, [{"x": 1}, {"y": 1}]
    mix = tt.unmix(samples, sources, sigma=1, processes={"p": extremes}, signs="either")
    assert_allclose(mix.amounts["p"], [3, -3, 2])
    apart = dict(zip("pq", extremes, strict=True))
    mix = tt.unmix(
        samples, sources, sigma=1, processes=apart, signs={"p": "either", "q": "negative"}
    )
    assert_allclose(mix.amounts, [[1, 0], [-1, -2], [2, -1]], atol=1e-14)


@quiet
def test_ties_reach_across_both_signs():
    mix = tt.unmix({"salt": [5]}, LINE.iloc[:2], processes={"p": {"salt": 1}}, signs="either")
    assert_allclose(mix.ranges(), [[0, 1, 0, 1, -5, 5]], atol=1e-13)
    assert_allclose(mix.fractions, 0.5)


def test_amounts_that_the_tracers_cannot_fix_are_named_or_nan(samples):
    twice = {
        "once": REMINERALIZATION,
        "twice": {name: 2 * r for name, r in REMINERALIZATION.items()},
    }
    with pytest.warns(tt.FitWarning, match='amounts of "once" and "twice"'):
        mix = tt.unmix(samples, WATER_MASSES, processes=twice)
    alone = tt.unmix(samples, WATER_MASSES, processes={"once": REMINERALIZATION})
    assert_allclose(mix.ranges("once"), alone.amounts.to_numpy() * [0, 1], atol=1e-12)

    blind = samples.assign(oxygen=np.nan, nitrate=np.nan, phosphate=np.nan)
    mix = tt.unmix(blind, WATER_MASSES, processes={"once": REMINERALIZATION})
    assert mix.amounts.isna().all(axis=None)
    assert (mix.ranges("once") == [0, np.inf]).all(axis=None)


@pytest.mark.parametrize("penalty", [np.inf, 1e9, 1e20])
def test_a_huge_penalty_bans_a_source(samples, penalty):
    mix = tt.unmix(samples, WATER_MASSES, sigma=SIGMA, penalties={"deep": penalty})
    without = tt.unmix(samples, WATER_MASSES.drop("deep"), sigma=SIGMA)
    assert_allclose(mix.fractions.drop(columns="deep"), without.fractions, atol=1e-7)


@pytest.mark.parametrize("power", range(-8, 16, 2))
def test_penalties_of_any_size_are_solved(power):
    penalty = 10.0**power
    mix = tt.unmix({"salt": [-5]}, LINE, sigma=1, penalties={"river": penalty, "sea": 1})
    assert mix.fractions["river"][0] == pytest.approx(
        min(150 / (100 + penalty**2), 1), rel=1e-9, abs=1e-15
    )


def test_conditions_combine():
    table = {"salt": [0] * 4, "x": [0, 0, 1, 1], "y": [0, 1, 0, 1]}
    mix = tt.unmix(table, LINE, allowed={"river": "x > 0 and y > 0 or x + y = 0"})
    assert_allclose(mix.fractions["river"], [1, 0, 0, 1], atol=1e-13)


def test_the_names_are_found_and_positions_are_not_tracers():
    sources = {
        "ID": [1, 2],
        "region": ["N", "S"],
        "Water mass": ["a", "b"],
        "salt": [0, 4],
        "lat": [9, 0],
    }
    mix = tt.unmix({"salt": [1], "lat": [0]}, sources)
    assert dict(mix.fractions.iloc[0]) == pytest.approx({"a": 0.75, "b": 0.25})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"sources": WATER_MASSES.replace(270, np.nan)},
            'Source "intermediate" has no value of "oxygen"',
        ),
        (
            {"sources": WATER_MASSES.replace(270, -999)},
            'Source "intermediate" has no value of "oxygen"',
        ),
        ({"sources": WATER_MASSES.T}, "transpose them"),
        ({"sources": WATER_MASSES.assign(age=[1, 2, 3, 4])}, 'no "age".*list those that are'),
        ({"sources": WATER_MASSES.assign(theta=2)}, 'Every source has the same "theta"'),
        ({"sources": WATER_MASSES.iloc[[0, 0, 1]]}, 'Several sources are named "central"'),
        ({"sources": pd.concat([WATER_MASSES] * 11)}, "2 to 40 sources"),
        ({"sigma": {"theta": 1}}, 'no value for "salinity"'),
        ({"sigma": SIGMA | {"theta": 0}}, "must be a positive number"),
        ({"sigma": SIGMA | {"theta": 1e-12}}, "100 million times"),
        ({"sources": WATER_MASSES.assign(nitrate=["<1", "<1", "<1", 4])}, "A limit is not a meas"),
        ({"sigma": [1] * 6}, "by name"),
        ({"sigma": 1, "omp_weights": 1}, "only one"),
        ({"processes": REMINERALIZATION}, "a name and its ratios"),
        ({"processes": {"p": {"oxigen": 1}}}, 'Did you mean "oxygen"'),
        ({"processes": {"p": {"oxygen": 1}}, "signs": "both"}, '"either"'),
        ({"groups": {"deep": ["deep", "bottom"]}}, "both a group and a source"),
        ({"allowed": {"deep": [True]}}, "1 values, for 30 samples"),
        ({"allowed": {"deep": "theta"}}, "true or false"),
        ({"allowed": {"deep": pd.Series(True, range(30))}}, "label their rows differently"),
        ({"penalties": {"deep": "theta - 100"}}, "zero or more"),
        ({"penalties": {"abyss": 1}}, 'no source or group "abyss"'),
    ],
)
def test_bad_input_is_explained(samples, change, message):
    with pytest.raises(tt.InputError, match=message):
        tt.unmix(**{"samples": samples, "sources": WATER_MASSES} | change)


def test_a_result_travels_and_shares_no_memory_with_its_input(samples):
    mix, before = tt.unmix(samples, WATER_MASSES), samples.to_numpy().copy()
    expected = tt.unmix(samples, WATER_MASSES).to_dict()
    assert (samples == before).all(axis=None)
    samples.iloc[:] = 0
    assert json.loads(json.dumps(pickle.loads(pickle.dumps(mix)).to_dict())) == expected
    assert_allclose(mix.to_frame()[list(SIGMA)], before)
    with pytest.raises(tt.InputError, match="label their rows differently"):
        mix.to_frame(mix.ranges().sort_index())


def test_inside_the_sources_the_draws_give_the_linear_standard_errors():
    sample = {"x": [0.3], "y": [0.3]}
    mix = tt.unmix(sample, SQUARE, sigma={"x": 0.01, "y": 0.02})
    found = mix.uncertainty(9999).iloc[0]
    assert_allclose(found[["b_se", "c_se", "a_se"]], [0.01, 0.02, 0.05**0.5 / 10], rtol=0.03)
    assert_allclose(found[["c_lower", "c_upper"]], [0.3 - 0.0392, 0.3 + 0.0392], atol=0.002)
    for spread in ({"x": 0.05}, SQUARE * 0 + [0.05, 0]):
        wider = mix.uncertainty(9999, source_sigma=spread)["b_se"][0]
        assert wider == pytest.approx(np.sqrt(0.01**2 + 0.05**2 * 0.34), rel=0.03)


def test_a_seed_gives_the_same_intervals_in_any_order_and_on_any_cores(rng):
    samples, options = (
        mixtures(rng, WATER_MASSES, 430, 0.003)[0],
        {"draws": 49, "source_sigma": SIGMA},
    )
    whole = tt.unmix(samples, WATER_MASSES, sigma=SIGMA).uncertainty(**options)
    mix = tt.unmix(samples[::-2], WATER_MASSES.iloc[::-1, ::-1], sigma=SIGMA)
    assert_allclose(mix.uncertainty(n_jobs=2, **options)[whole.columns], whole[::-2], atol=1e-10)


@quiet
def test_an_interval_takes_in_the_ties_and_a_tie_has_no_standard_error():
    found = tt.unmix({"salt": [10]}, LINE, sigma=0.01).uncertainty().iloc[0]
    assert_allclose(found[["bay_se", "bay_lower", "bay_upper"]], [np.nan, 0, 1], atol=1e-9)
    with pytest.raises(tt.InputError, match="State each tracer's sigma"):
        tt.unmix({"salt": [10]}, LINE).uncertainty()


@pytest.mark.parametrize("cells", [["#REF!"] * 3, ["0 uM", "0 uM", "1 uM"]])
def test_a_tracer_that_is_all_text_is_not_dropped(cells):
    with pytest.raises(tt.InputError, match=cells[0]):
        tt.unmix({"x": [0.2], "y": [0.3]}, SQUARE.assign(y=cells), sigma=1)


def test_saved_row_numbers_are_not_a_tracer(tmp_path):
    SQUARE.reset_index(names="source").to_csv(path := tmp_path / "sources.csv")
    for sources in tt.read_table(path), pd.read_csv(path):
        fit = tt.unmix({"x": [0.2], "y": [0.3]}, sources, sigma=1)
        assert_allclose(fit.fractions, [[0.5, 0.2, 0.3]])

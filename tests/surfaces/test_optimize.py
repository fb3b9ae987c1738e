import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import tetherfit as tt
from benchmarks.experiments import blocked_composite, simulate
from benchmarks.speed_optimize import TIRE, evolve, ours, random_goals

X = np.linspace(-2, 2, 9)
WOBBLE = 0.01 * np.array([1, -1, 0, 1, -2, 1, 0, -1, 1])


@pytest.fixture
def fit(tire, columns):
    return tt.fit_surfaces(tire, **columns)


def test_the_tire_goals_give_the_published_optimum_and_a_sober_chance(fit):
    best = fit.optimize(TIRE, radius=1.633)
    assert best.desirability == pytest.approx(0.58327, abs=5e-6)
    assert_allclose(best.settings, [-0.0525, 0.1480, -0.8684], atol=1e-4)
    expected = fit.predict(best.settings, interval="prediction").to_numpy().reshape(4, 4)
    assert_allclose(best.intervals.iloc[:, :2], expected[:, :2])
    assert (best.intervals["lower"] <= expected[:, 2] + 1e-9).all()
    assert (best.intervals["upper"] >= expected[:, 3] - 1e-9).all()

    scale = fit.resid_cov * (expected[0, 1] ** 2 / fit.resid_cov.iloc[0, 0])
    runs = stats.multivariate_t(best.predicted, scale, df=10, seed=1).rvs(400_000)
    met = (runs >= [120, 1000, 400, 60]) & (runs <= [np.inf, np.inf, 600, 75])
    as_given = fit.probability(best.settings, TIRE).item()
    assert as_given == pytest.approx(met.all(axis=1).mean(), abs=0.003)
    assert as_given - 0.1 < best.probability < as_given
    assert f"{best.probability:.0%} chance" in best.summary()
    assert json.loads(json.dumps(best.to_dict()))["inside"] is True


def test_the_safest_settings_beat_their_neighbours_and_the_most_desirable(fit, rng):
    best = fit.optimize(TIRE, objective="probability")
    near = best.settings.to_numpy() + rng.normal(0, 0.1, (40, 3))
    others = fit.probability(dict(zip(fit.factors, near.T, strict=True)), TIRE)
    at_best = fit.probability(best.settings, TIRE).item()
    at_most_desirable = fit.probability(fit.optimize(TIRE).settings, TIRE).item()
    assert at_best > max(others.max() - 2e-4, at_most_desirable + 0.05)


@pytest.mark.parametrize(
    ("q", "p", "index"), [(q, p, i) for q, p in ((2, 3), (4, 4)) for i in range(5)]
)
def test_the_optimum_is_as_good_as_differential_evolution_finds(q, p, index):
    problem = random_goals(q, p, index)
    assert ours(*problem) >= evolve(*problem) - 1e-6


def test_a_tiny_acceptable_region_is_found(fit):
    values = fit.predict({"silica": 0.9, "silane": -0.7, "sulfur": 0.4}).iloc[0]
    goals = {name: tt.Target(y * (1 - 1e-4), y, y * (1 + 1e-4)) for name, y in values.items()}
    assert_allclose(fit.optimize(goals).settings, [0.9, -0.7, 0.4], atol=1e-5)


def test_only_the_goals_in_conflict_are_named(fit):
    goals = TIRE | {"abrasion": tt.Maximize(170, 200), "elongation": tt.Maximize(500, 600)}
    with pytest.raises(
        tt.InfeasibleError, match=r"abrasion \(≥ 170\) and elongation \(≥ 500\) together"
    ):
        fit.optimize(goals)


def test_limits_bounds_and_fixed_factors_are_kept(fit):
    options = {
        "limits": {"hardness": (None, 72)},
        "fixed": {"silane": 0.5},
        "bounds": {"sulfur": (-0.5, 1)},
    }
    best = fit.optimize({"abrasion": tt.Maximize(100, 250)}, **options)
    grid = np.reshape(
        np.meshgrid(np.linspace(-1.633, 1.633, 400), np.linspace(-0.5, 1, 400)), (2, -1)
    )
    found = fit.predict({"silica": grid[0], "silane": 0.5 + 0 * grid[0], "sulfur": grid[1]})
    assert best.predicted["abrasion"] == pytest.approx(
        found["abrasion"][found["hardness"] <= 72].max(), abs=0.1
    )
    assert (best.settings["silane"], best.predicted["hardness"]) == pytest.approx((0.5, 72))


def test_importance_and_power_weigh_the_goals():
    fit = tt.fit_surfaces(
        {"x": X, "up": X + WOBBLE, "down": -X + WOBBLE[::-1] * X},
        "x",
        ["up", "down"],
        order="first",
    )
    for weight in ({"importance": 3}, {"power": 3}):
        best = fit.optimize({"up": tt.Maximize(-2, 2, **weight), "down": tt.Maximize(-2, 2)})
        assert best.settings["x"] == pytest.approx(1, abs=0.02)
    assert best.desirability == pytest.approx((0.75**3 * 0.25) ** 0.5, abs=0.01)


def test_the_other_local_optimum_is_the_runner_up():
    best = tt.fit_surfaces({"x": X, "y": X**2 + X / 4 + WOBBLE}, "x", "y").optimize(
        {"y": tt.Maximize(0, 9)}
    )
    assert (best.settings["x"], best.runners_up["x"].tolist()) == (2, [-2])


def test_of_perfect_settings_the_nearest_to_the_centre_is_taken():
    best = tt.fit_surfaces({"x": X, "y": X + WOBBLE}, "x", "y").optimize({"y": tt.Maximize(0, 1)})
    assert best.settings["x"] == pytest.approx(1, abs=0.01)
    assert "nearest to the centre" in best.notes[0]


def test_a_tie_along_a_ridge_does_not_depend_on_the_factors_order(tire, columns):
    orders = (columns["factors"], columns["factors"][::-1])
    one, other = (
        tt.fit_surfaces(tire, each, columns["responses"], ridge="stationary").optimize(TIRE)
        for each in orders
    )
    assert_allclose(one.settings, other.settings[::-1], atol=1e-4)
    assert "nearest to the centre" in one.notes[0]


def test_one_bound_does_not_widen_the_search_and_no_amount_goes_negative(fit):
    best = fit.optimize({"abrasion": tt.Maximize(120, 400)}, bounds={"silica": (-0.5, 0.5)})
    assert np.linalg.norm(best.settings) == pytest.approx(3**0.5)
    line = tt.fit_surfaces({"x": X + 2, "y": X + WOBBLE}, "x", "y")
    assert line.optimize({"y": tt.Minimize(-9, 0)}, radius=3).settings["x"] == 0


def test_the_best_settings_carry_the_doubts_about_their_responses(fit):
    assert [note[:19] for note in fit.optimize(TIRE).notes] == [
        "A quadratic shows l",
        "The modulus of row ",
    ]


def test_an_optimum_outside_the_runs_or_worse_than_one_of_them_is_said_to_be(fit):
    best = fit.optimize({"abrasion": tt.Maximize(100, 500)}, radius=3)
    assert not best.inside
    assert "outside the runs" in best.notes[0]
    assert best.best_run["abrasion"] == 198

    best = fit.optimize({"modulus": tt.Maximize(1000, 3000)}, radius=1)
    assert best.notes[0].startswith("A run already made did better: row 5")


@pytest.mark.parametrize("model", [None, "axes", "shape"])
def test_blocks_shift_the_prediction_and_one_limit_has_its_intervals_chance(rng, model):
    fit = simulate(rng, blocked_composite(), 3, model, 0.3).fit(model)
    best = fit.optimize({"y1": tt.Maximize(-30, 30)}, block=3)
    assert_allclose(best.predicted, fit.predict(best.settings, block=3).iloc[0])
    prediction = fit.predict(best.settings, interval="prediction", block=3)["y1"]
    limits = {"y1": prediction[["lower", "upper"]].iloc[0]}
    assert fit.probability(best.settings, limits=limits, block=3).item() == pytest.approx(
        0.95, abs=2e-4
    )


def test_responses_that_add_up_still_have_a_joint_chance():
    fit = tt.fit_surfaces(
        {"x": X, "a": X + 30 * WOBBLE, "b": 100 - X - 30 * WOBBLE}, "x", ["a", "b"]
    )
    alone = fit.probability({"x": 0}, limits={"a": (-0.2, 0.5)}).item()
    both = fit.probability({"x": 0}, limits={"a": (-0.2, None), "b": (99.5, None)}).item()
    assert both == pytest.approx(alone, abs=2e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: tt.Minimize(5, 1), "rising order"),
        (lambda fit: tt.Target(1, np.nan, 3), "finite numbers"),
        (lambda fit: fit.optimize({}), "Give goals by response"),
        (lambda fit: fit.optimize({"hardnes": tt.Maximize(1, 2)}), 'Did you mean "hardness"'),
        (lambda fit: fit.optimize({"hardness": (1, 2)}), "use limits="),
        (lambda fit: fit.optimize(TIRE, fixed={"silica": 85}), "Check their units"),
        (lambda fit: fit.optimize(TIRE, radius=-1), "positive distance"),
        (lambda fit: fit.optimize(limits={"abrasion": (900, None)}), "No settings"),
        (
            lambda fit: fit.optimize({"abrasion": tt.Maximize(900, 999)}, objective="probability"),
            "No settings",
        ),
        (lambda fit: fit.ridge_path("hardness", [1], "min"), "False to minimize"),
        (lambda fit: fit.ridge_path(), "Name a response"),
    ],
)
def test_bad_input_is_explained(fit, call, message):
    with pytest.raises(tt.InputError, match=message):
        call(fit)

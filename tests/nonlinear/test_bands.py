import numpy as np
import pytest
from numpy.testing import assert_allclose

import tetherfit as tt

TIME = np.linspace(0, 6, 14)


def evaluate_decay(time, size, rate, floor):
    return size * np.exp(-rate * time) + floor


def fit_decay(rng, floor, **options):
    values = evaluate_decay(TIME, 5, 1, floor) + rng.normal(0, 0.2, len(TIME))
    return tt.fit_curve(evaluate_decay, TIME, values, [5, 1, 0.1], **options)


@pytest.mark.parametrize("floor", [-0.2, 0, 0.1])
@pytest.mark.parametrize(
    "options", [{"bounds": (0, None)}, {"constraints": ["floor >= 0", "size * rate <= 5.2"]}]
)
def test_predict_with_nonnegative_floor_has_nonnegative_band(rng, floor, options):
    band = fit_decay(rng, floor, **options).predict(np.linspace(0, 60, 80), interval="confidence")
    assert band["lower"].min() >= -1e-12
    assert (band["lower"] <= band["fit"]).all()
    assert (band["fit"] < band["upper"]).all()


def test_predict_with_bounded_linear_model_matches_linear_fit(rng):
    design = np.vander(TIME, 3)
    values = design @ [-0.02, 1, 0] + rng.normal(0, 0.3, len(TIME))
    curve = tt.fit_curve(lambda x, a, b, c: x @ [a, b, c], design, values, [1, 1, 1], bounds=(0, 9))
    linear = tt.fit_linear(design, values, bounds=(0, 9))
    for interval in ("confidence", "prediction"):
        expected = linear.predict(interval=interval)
        assert_allclose(curve.predict(interval=interval), expected, atol=2e-3)


def test_predict_in_tail_of_decay_is_near_profile_limits(rng):
    fit = fit_decay(rng, 0, fixed={"floor": 0}, bounds=(0, None))
    band = fit.predict([25.0], interval="confidence").iloc[0]
    _, upper = fit.derive(lambda p: 1e10 * evaluate_decay(25.0, *p)).conf_int()
    assert band["lower"] >= 0
    assert 1e10 * band["upper"] == pytest.approx(upper, rel=0.15)


@pytest.mark.parametrize("transform", [np.square, np.sqrt])
def test_derive_with_singular_gradient_on_bound_has_positive_width(rng, transform):
    fit = fit_decay(rng, -0.2, bounds=(0, None))
    assert fit.params[2] == 0
    limits = fit.derive(lambda p: transform(p["floor"])).conf_int()
    assert_allclose(limits, transform(fit.conf_int()[2]), rtol=0.05)


@pytest.mark.parametrize("transform", [np.square, np.sqrt])
def test_derive_with_singular_gradient_near_bound_reaches_it(rng, transform):
    for _ in range(12):
        fit = fit_decay(rng, 0.03, bounds=(0, None))
        lower, _ = fit.derive(lambda p: transform(p["floor"])).conf_int()
        assert (lower == 0) == (fit.conf_int(which="floor")[0, 0] == 0)


def test_band_on_fine_grid_shares_evaluations_and_matches_single_points(rng):
    call_count = 0

    def evaluate_peak(x, height, center, width):
        nonlocal call_count
        call_count += 1
        return height * np.exp(-(((x - center) / width) ** 2) / 2)

    x = np.linspace(-5, 5, 30)
    values = evaluate_peak(x, 1, 0, 1) + rng.normal(0, 0.15, len(x))
    fit = tt.fit_curve(evaluate_peak, x, values, [1, 0, 1], bounds={"height": (0, None)})
    grid = np.linspace(-8, 8, 20_000)
    call_count = 0
    band = fit.predict(grid, interval="confidence")
    assert call_count < len(grid) / 10
    assert band["lower"].min() >= 0
    for index in range(0, len(grid), 3000):
        expected = fit.predict(grid[[index]], interval="confidence")
        assert_allclose(band.iloc[[index]], expected)

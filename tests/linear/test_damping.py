import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar

import tetherfit as tt
from tetherfit.linear import fit as fit_module

pytestmark = pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")

GRID = np.linspace(0, 1, 25)
BLUR = 1 / (1 + ((GRID[:, None] - GRID) / 0.25) ** 2)
TRUTH = np.exp(-(((GRID - 0.4) / 0.2) ** 2))
SIGMA = 0.02


def simulate_blurred(rng, draw_count):
    return (BLUR @ TRUTH)[:, None] + rng.normal(0, SIGMA, (len(GRID), draw_count))


@pytest.mark.parametrize("sigma", [None, SIGMA])
@pytest.mark.parametrize("order", [0, 1, 2])
def test_reml_matches_likelihood_of_error_contrasts(rng, order, sigma):
    values = simulate_blurred(rng, 1)[:, 0]
    roughness = np.diff(np.eye(len(GRID)), order, axis=0)
    contrasts = null_space((BLUR @ null_space(roughness)).T) if order else np.eye(len(GRID))
    loadings = contrasts.T @ BLUR @ np.linalg.pinv(roughness) / (sigma or 1)
    data = contrasts.T @ values / (sigma or 1)

    def compute_deviance(log_damping):
        covariance = np.eye(len(data)) + loadings @ loadings.T / np.exp(log_damping)
        squares = data @ np.linalg.solve(covariance, data)
        misfit = squares if sigma else len(data) * np.log(squares)
        return misfit + np.linalg.slogdet(covariance)[1]

    expected = np.exp(minimize_scalar(compute_deviance, bounds=(-12, 15)).x)
    fit = tt.fit_linear(BLUR, values, sigma=sigma, damping="reml", roughness=order)
    assert fit.damping == pytest.approx(expected, rel=1e-3)
    assert "restricted maximum likelihood" in " ".join(fit.summary().split())


def test_reml_with_equality_and_prior_matches_eliminated_problem(rng):
    values = simulate_blurred(rng, 1)[:, 0]
    fit = tt.fit_linear(BLUR, values, damping="reml", prior=0.3, constraints="m0 = 2")
    shifted = values - 2 * BLUR[:, 0] - 0.3 * BLUR[:, 1:].sum(axis=1)
    expected = tt.fit_linear(BLUR[:, 1:], shifted, damping="reml")
    assert fit.damping == pytest.approx(expected.damping, rel=1e-4)


@pytest.mark.parametrize("sigma", [None, SIGMA, SIGMA / 20])
@pytest.mark.parametrize("criterion", ["reml", "gcv", "loo", "lcurve", "discrepancy"])
def test_criterion_on_ill_posed_problem_never_amplifies_noise(rng, criterion, sigma):
    if criterion == "discrepancy" and sigma is None:
        sigma = SIGMA / 2
    values = simulate_blurred(rng, 40)
    fits = tt.fit_linear(BLUR, values, sigma=sigma, damping=criterion, roughness=2)
    assert np.abs(fits.params.T - TRUTH).max() < 0.5


def test_criterion_with_tiny_candidates_skips_them(rng):
    candidates = np.logspace(-24, 2, 27)
    fits = tt.fit_linear(BLUR, simulate_blurred(rng, 40), damping="gcv", dampings=candidates)
    assert all(fit.damping in candidates for fit in fits)
    assert np.abs(fits.params.T - TRUTH).max() < 1


def test_criterion_with_only_interpolating_candidates_raises(rng):
    with pytest.raises(tt.InputError, match="Add larger values"):
        tt.fit_linear(BLUR, simulate_blurred(rng, 1), damping="gcv", dampings=[1e-20, 1e-18])


@pytest.mark.parametrize("criterion", ["reml", "gcv", "loo", "lcurve"])
def test_criterion_with_more_parameters_than_rows_leaves_residual_df(rng, criterion):
    design = rng.normal(size=(20, 40))
    values = design @ rng.normal(0, 0.3, (40, 30)) + rng.normal(size=(20, 30))
    assert min(fit.df_resid for fit in tt.fit_linear(design, values, damping=criterion)) > 1


@pytest.mark.parametrize("criterion", ["reml", "gcv", "loo", "lcurve"])
def test_criterion_with_precise_data_adds_no_bias(rng, criterion):
    design = rng.normal(size=(30, 4))
    values = design @ [1, 2, 3, 4] + rng.normal(0, 1e-8, 30)
    assert_allclose(tt.fit_linear(design, values, damping=criterion).params, [1, 2, 3, 4], 1e-7)


def test_regressor_with_criterion_matches_formula_with_intercept(rng):
    features = rng.normal(size=(12, 15))
    values = 5 + features[:, 0] + rng.normal(size=12)
    table = {f"x{index}": column for index, column in enumerate(features.T)}
    options = {"damping": "reml", "constraints": "x1 + x2 = 1", "bounds": {"x3": (0.5, None)}}
    expected = tt.fit_formula("y ~ " + " + ".join(table), table | {"y": values}, **options)
    model = tt.ConstrainedRegressor(**options).fit(features, values)
    assert_allclose([model.intercept_, *model.coef_], expected.params, atol=1e-4)


@pytest.mark.parametrize("sigma", [None, 0.1])
@pytest.mark.parametrize("damping", ["reml", "gcv", 1e7])
def test_damped_intervals_cover_a_peak(rng, damping, sigma):
    truth = np.exp(-(((GRID - 0.5) / 0.1) ** 2))
    values = truth[:, None] + rng.normal(0, 0.1, (len(GRID), 150))
    fits = tt.fit_linear(np.eye(len(GRID)), values, sigma=sigma, damping=damping, roughness=2)
    lower, upper = np.array([fit.conf_int(which=12)[0] for fit in fits]).T
    assert np.mean((lower <= 1) & (upper >= 1)) > 0.9
    assert np.median(upper) < 1.3


def test_damped_intervals_with_small_damping_match_posterior(rng):
    fit = tt.fit_linear(BLUR, simulate_blurred(rng, 1)[:, 0], sigma=SIGMA, damping=0.01)
    posterior = np.linalg.inv(BLUR.T @ BLUR / SIGMA**2 + 0.01 * np.eye(len(GRID)))
    half_widths = 1.959963985 * np.sqrt(posterior.diagonal())
    assert_allclose(fit.conf_int().T, [fit.params - half_widths, fit.params + half_widths])
    assert_allclose(fit.derive(lambda p: p).conf_int(), fit.conf_int().T)


def test_iterative_intervals_with_heavy_damping_are_near_direct_ones(rng, monkeypatch):
    monkeypatch.setattr(fit_module, "_ITERATE_FROM", 50)
    truth = np.exp(-(np.linspace(-8, 8, 301) ** 2))
    values = truth + rng.normal(0, 0.1, len(truth))
    options = {"damping": 1e4, "roughness": 1}
    iterative = tt.fit_linear(sparse.eye_array(len(truth)), values, **options)
    direct = tt.fit_linear(np.eye(len(truth)), values, **options)
    assert isinstance(iterative, tt.IterativeFit)
    assert iterative.params[150] < 0.3
    assert_allclose(
        iterative.conf_int(which=[10, 150]), direct.conf_int(which=[10, 150]), atol=0.03
    )


@pytest.mark.parametrize("criterion", ["gcv", "loo"])
def test_criterion_with_stated_noise_and_no_residual_df_never_interpolates(rng, criterion):
    depths = np.linspace(0, 1, 32)
    path_lengths = 50 * np.tri(32)[1::2]
    travel_times = path_lengths @ (1 / (1500 + 2000 * depths))
    values = travel_times[:, None] + rng.normal(0, 0.002, (len(travel_times), 40))
    fits = tt.fit_linear(path_lengths, values, sigma=0.002, damping=criterion, roughness=1)
    assert min(fit.df_resid for fit in fits) > 1

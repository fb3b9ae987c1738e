import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import expm
from scipy.optimize import approx_fprime, minimize

import tetherfit as tt
from benchmarks.experiments import MODELS, blocked_composite, composite, quadratic_terms, simulate
from benchmarks.optimum import shortfall

UPPER = np.triu_indices(3, 1)


def direct_form(fit, model):
    """A three-factor model's coefficients from free parameters, and the fit's own parameters."""
    parts = ("axes+center+eigenvalue_ratios" if model == "shape" else model).split("+")
    p = len(fit.responses)
    eigenvalues, centers = fit.eigenvalues.to_numpy(), fit.stationary_point.to_numpy()
    start = [
        np.zeros(3 if "axes" in parts else 3 * p),
        centers[0] if "center" in parts else centers.ravel(),
        np.r_[eigenvalues[0], eigenvalues[1:, 0] / eigenvalues[0, 0]]
        if "eigenvalue_ratios" in parts
        else eigenvalues.ravel(),
    ]
    frames = [axes.to_numpy() for axes in fit.axes.values()]

    def coefficients(theta):
        angles, points, values = np.split(theta, np.cumsum([len(part) for part in start[:2]]))
        if "eigenvalue_ratios" in parts:
            values = np.outer(np.r_[1, values[3:]], values[:3])
        columns = []
        for frame, *own in zip(
            frames, *(np.resize(a, (p, 3)) for a in (angles, points, values)), strict=True
        ):
            skew = np.zeros((3, 3))
            skew[UPPER] = own[0]
            axes = frame @ expm(skew - skew.T)
            curvature = axes * own[2] @ axes.T
            columns.append(
                [*(-2 * curvature @ own[1]), *(2 * curvature[UPPER]), *np.diag(curvature)]
            )
        return np.transpose(columns)

    return coefficients, np.concatenate(start)


@pytest.mark.parametrize("model", MODELS)
def test_the_canonical_form_rebuilds_the_coefficients_and_cannot_be_improved(tire, columns, model):
    fit = tt.fit_surfaces(tire, share=model, **columns)
    coefficients, start = direct_form(fit, model)
    assert_allclose(coefficients(start), fit.params.iloc[1:], rtol=1e-7)
    assert fit.test(draws=19).df == 4 * 9 - len(start)

    terms = quadratic_terms(tire[columns["factors"]].to_numpy())

    def deviance(theta):
        resid = tire[columns["responses"]].to_numpy() - terms @ coefficients(theta)
        return (
            20 * np.linalg.slogdet(np.cov(resid.T))[1]
            - 20 * np.linalg.slogdet(fit.separate.resid.cov())[1]
        )

    assert deviance(start) == pytest.approx(fit.deviance, abs=1e-7)
    assert minimize(deviance, start, options={"maxiter": 5}).fun > fit.deviance - 1e-7
    normal = stats.multivariate_normal(cov=fit.resid.T @ fit.resid / 20)
    assert fit.llf == pytest.approx(normal.logpdf(fit.resid).sum())


@pytest.mark.parametrize("model", MODELS)
def test_the_covariance_is_the_inverse_information_with_its_moving_part_widened(rng, model):
    experiment = simulate(rng, blocked_composite(), 3, model, 0.3)
    fit = experiment.fit(model)
    coefficients, start = direct_form(fit, model)
    jacobian = approx_fprime(start, lambda theta: coefficients(theta).T.ravel(), 1e-7)
    terms = pd.DataFrame(quadratic_terms(experiment.design.settings))
    terms = (terms - terms.groupby(experiment.design.blocks).transform("mean")).to_numpy()
    weight = np.kron(np.linalg.inv(fit.resid_cov), terms.T @ terms)
    plain = jacobian @ np.linalg.solve(jacobian.T @ weight @ jacobian, jacobian.T)

    covariance = fit.cov_params()
    assert_allclose(np.diag(covariance), fit.bse.T.to_numpy().ravel() ** 2)
    ours = covariance.to_numpy().reshape(3, 16, 3, 16)[:, 7:, :, 7:].reshape(27, 27)
    ratios = np.sort(np.linalg.eigvals(np.linalg.pinv(plain, 1e-9) @ ours).real)[-len(start) :]
    moving = {"axes": 3, "center": 3, "axes+center": 6, "axes+eigenvalue_ratios": 5, "shape": 8}[
        model
    ]
    widening = 12 * 11 / (10 * 9)
    assert_allclose(ratios, [1] * (len(start) - moving) + [widening] * moving, rtol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_precise_data_give_back_the_true_surfaces(rng, model):
    experiment = simulate(rng, composite(4, 4), 3, model, 1e-9)
    fit = experiment.fit(model)
    assert_allclose(fit.params.iloc[1:], experiment.coefficients, atol=1e-8)
    assert fit.test().pvalue > 0.01


def test_the_deviance_of_precise_data_that_do_not_fit_keeps_its_digits(rng):
    experiment = simulate(rng, composite(3, 6), 3, None, 1e-5)
    fit = experiment.fit("axes")

    def logdet(resid):
        with mpmath.workdps(40):
            exact = mpmath.matrix(resid.to_numpy().tolist())
            return float(mpmath.log(mpmath.det(exact.T * exact)))

    assert fit.deviance == pytest.approx(
        20 * (logdet(fit.resid) - logdet(fit.separate.resid)), abs=1e-6
    )


@pytest.mark.parametrize("model", MODELS[:3])
def test_the_default_fit_is_as_good_as_a_long_search(model):
    assert max(shortfall(model, 3, 3, index) for index in range(12)) < 1e-6


@pytest.mark.parametrize("model", ["center", "axes+center", "shape"])
def test_a_centre_at_infinity_is_called_a_ridge(rng, model):
    x = composite(2, 5).settings
    terms = np.c_[np.ones(13), quadratic_terms(x)]
    noise = rng.normal(scale=0.1, size=(13, 2))
    noise -= terms @ np.linalg.lstsq(terms, noise)[0]
    ridge = x @ [0.6, 0.8] - (x @ [0.8, -0.6]) ** 2
    runs = pd.DataFrame(np.c_[x, np.outer(ridge, [1, 3]) + noise], columns=list("abyz"))
    with pytest.warns(tt.FitWarning, match="ridge"):
        fit = tt.fit_surfaces(runs, ["a", "b"], ["y", "z"], share=model)
    assert fit.deviance < 1e-9
    assert fit.stationary_point.isna().all(axis=None)
    assert list(fit.kind) == ["ridge", "ridge"]


def test_a_shared_fit_uses_complete_runs_and_lists_the_rest(tire, columns):
    runs = tire.astype(float)
    runs.loc[8, "modulus"] = runs.loc[15, "hardness"] = np.nan
    fit = tt.fit_surfaces(runs, share="axes", **columns)
    assert (fit.nobs, fit.left_out) == (18, {8: ["modulus"], 15: ["hardness"]})
    assert fit.deviance == pytest.approx(
        tt.fit_surfaces(runs.dropna(), share="axes", **columns).deviance
    )
    assert fit.resid.loc[8].isna().all()
    assert "Left out, having no modulus: row index 8." in fit.summary()


def test_as_many_responses_as_degrees_of_freedom_give_no_standard_errors(rng):
    with pytest.warns(tt.FitWarning, match="no standard errors"):
        fit = simulate(rng, composite(2, 1), 3, "axes", 0.1).fit("axes")
    assert fit.bse.isna().all(axis=None)
    assert 0 < fit.test().pvalue <= 1


def test_with_one_factor_every_shared_centre_is_the_same_model(rng):
    experiment = simulate(rng, composite(1, 5), 3, "center", 0.1)
    fits = [experiment.fit(model) for model in ("center", "axes+center", "shape")]
    for fit in fits[:2]:
        assert_allclose(fit.params, fits[2].params)
    assert experiment.fit("axes").test().df == 0


@pytest.mark.parametrize("model", MODELS)
def test_with_one_response_sharing_constrains_nothing(tire, columns, model):
    fit = tt.fit_surfaces(tire, columns["factors"], "modulus", share=model)
    assert_allclose(fit.params, tt.fit_surfaces(tire, **columns).params[["modulus"]])
    assert (fit.deviance, fit.test().df, fit.test().pvalue) == (0, 0, 1)


def test_the_largest_problem_allowed_is_solved(rng):
    experiment = simulate(rng, composite(12, 6), 30, "axes", 0.1)
    fit = experiment.fit("axes")
    errors = (fit.params.iloc[1:] - experiment.coefficients) / fit.bse.iloc[1:]
    assert 0.8 < errors.to_numpy().std() < 1.2


def test_a_search_that_does_not_converge_is_an_error(tire, columns, monkeypatch):
    monkeypatch.setattr("tetherfit.solvers.newton._MAX_STEPS", 1)
    with pytest.raises(tt.FitError, match="did not settle"):
        tt.fit_surfaces(tire, share="axes", **columns)


def test_a_fit_can_be_sent_to_another_process(tire, columns):
    fit = tt.fit_surfaces(tire, share="axes", **columns)
    assert pickle.loads(pickle.dumps(fit)).to_dict() == fit.to_dict()

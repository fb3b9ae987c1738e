"""Findings about the model, in the summary of a fit and with the best settings."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tetherfit as tt
from benchmarks.experiments import composite, simulate
from tetherfit.surfaces import optimum

FACTORS = ["a", "b", "c"]


def build_factorial(factors, center_count=0):
    cube = list(itertools.product([-1.0, 1.0], repeat=len(factors)))
    return pd.DataFrame(cube + [[0] * len(factors)] * center_count, columns=factors)


def get_text(result):
    return " ".join(result.summary().split())


def test_verdict_dropped_square_uses_full_model(rng):
    runs = tt.make_design(dict.fromkeys("ab", (-1, 1)))
    runs["y"] = runs.eval("-3 * a**2 - b**2 + 2 * a * b") + rng.normal(0, 0.05, len(runs))
    fit = tt.fit_surfaces(runs, ["a", "b"], "y", drop="b^2")
    assert (fit.kind.item(), fit.verdict().item()) == ("saddle", "maximum")
    assert "the full quadratic shows a maximum" in get_text(fit)


def test_verdict_full_model_not_estimable_cannot_tell(rng):
    runs = build_factorial(["a", "b"], center_count=5)
    runs["y"] = runs.eval("-3 * a**2 + 2 * a * b") + rng.normal(0, 0.05, len(runs))
    fit = tt.fit_surfaces(runs, ["a", "b"], "y", drop="b^2")
    assert fit.verdict().item() == "cannot tell"
    assert "a^2 with b^2" in fit.notes[-1]


def test_aliases_half_fraction_match_defining_relation(rng):
    runs = build_factorial(FACTORS).query("a * b * c > 0")
    runs = pd.concat([runs, runs]).assign(y=rng.normal(size=8))
    fit = tt.fit_surfaces(runs, FACTORS, "y", order="first")
    expected = "a with b:c; b with a:c; c with a:b"
    assert expected in get_text(fit)
    assert expected in get_text(fit.optimize({"y": tt.Maximize(-9, 9)}))


def test_aliases_full_factorial_are_not_reported(rng):
    runs = build_factorial(FACTORS, center_count=3).assign(y=rng.normal(size=11))
    assert not tt.fit_surfaces(runs, FACTORS, "y", order="first").notes


def test_optimum_notes_report_curvature(rng):
    runs = build_factorial(FACTORS, center_count=4)
    runs["y"] = runs.eval("a + b - 3 * a**2") + rng.normal(0, 0.1, len(runs))
    best = tt.fit_surfaces(runs, FACTORS, "y", order="first").optimize({"y": tt.Maximize(-9, 9)})
    assert "show curvature in y" in get_text(best)


def test_optimum_notes_report_transform_and_negative_count(rng):
    runs = build_factorial([*FACTORS, "d"])
    runs["defects"] = np.exp(runs.eval("4 + a + b + 0.7 * c") + rng.normal(0, 0.1, 16)).round()
    fit = tt.fit_surfaces(runs, runs.columns[:4], "defects", order="first")
    text = get_text(fit.optimize({"defects": tt.Minimize(-500, 100)}))
    assert "the log of defects would fit better" in text
    assert "The predicted defects is negative" in text


def test_optimum_notes_report_rejected_structure(tire, columns):
    fit = tt.fit_surfaces(tire, **columns, share="shape")
    assert "The data reject" in get_text(fit.optimize({"abrasion": tt.Maximize(120, 170)}))


def test_box_cox_advice_does_not_rest_on_one_outlier(rng):
    runs = build_factorial([*FACTORS, "d"])
    runs["y"] = runs.eval("40 + 3 * a + 2 * b") + rng.normal(0, 0.5, 16)
    runs.loc[15, "y"] += 20
    fit = tt.fit_surfaces(runs, runs.columns[:4], "y", order="first")
    assert fit.outliers == {"y": [15]}
    assert fit.box_cox().loc["y", "upper"] < 1
    assert fit.box_cox().loc["y", "advice"] == "none"


def test_box_cox_advice_stands_when_other_runs_need_it():
    runs = pd.DataFrame(itertools.product([-1, 0, 1], repeat=3), columns=FACTORS)
    noise = 0.1 * stats.norm.ppf((np.arange(27) * 10 % 27 + 0.5) / 27)
    runs["y"] = np.exp(runs.eval("0.9 * a + 0.7 * b + 0.6 * c") + noise)
    fit = tt.fit_surfaces(runs, FACTORS, "y", order="first")
    assert fit.outliers
    assert fit.box_cox().loc["y", "advice"] == "log"


@pytest.mark.parametrize("column", ["run", "Run", "RunOrder", "run_no"])
def test_findings_cite_run_column(rng, column):
    runs = build_factorial([*FACTORS, "d"]).assign(y=rng.normal(size=16))
    runs[column] = np.arange(116, 100, -1)
    runs.loc[3, "y"] = 30
    runs.loc[5, "y"] = np.nan
    text = get_text(tt.fit_surfaces(runs, FACTORS, "y", order="first"))
    assert "The y of run 113 (row index 3)" in text
    assert "run 111 (row index 5)" in text


def test_shared_search_without_agreement_is_not_converged(rng, monkeypatch):
    experiment = simulate(rng, composite(4, 6), 4, None, 0.1)
    assert experiment.fit("axes").converged
    monkeypatch.setattr(optimum, "_FIT_ROUNDS", (10, 1))
    with pytest.warns(tt.FitWarning, match="did not converge"):
        fit = experiment.fit("axes")
    assert not fit.converged
    assert "did not converge" in get_text(fit)

"""Whether stated probabilities hold, at given settings and at the optimum; and the model checks."""

from dataclasses import replace

import numpy as np
import pandas as pd

import tetherfit as tt
from benchmarks.experiments import (
    blocked_composite,
    box_behnken,
    composite,
    quadratic_terms,
    simulate,
)
from benchmarks.simulation import is_covered, print_header, print_row, print_tables
from benchmarks.surface_intervals import check_shape_coverage

CASES = (  # a design, the number of responses, and their true model
    (composite(2, 5), 2, None),
    (box_behnken(), 3, None),
    (blocked_composite(), 3, None),
    (composite(5, 6, half=True), 2, None),
    (composite(2, 5), 2, "axes"),
    (composite(3, 6), 4, "axes"),
    (blocked_composite(), 3, "center"),
    (composite(3, 6), 3, "axes+center"),
    (composite(3, 6), 3, "shape"),
)
NEW_RUN_COUNT = 400

OPTIMUM_CASES = (  # a design, the number of responses, and the model that is fitted
    (composite(2, 5), 1, None),
    (box_behnken(), 1, None),
    (composite(4, 6), 1, None),
    (composite(6, 6, half=True), 1, None),
    (composite(3, 6), 3, None),
    (composite(3, 6), 3, "axes"),
)
# In units of the noise. Every response has this surface.
SURFACES = {
    "flat": lambda x: 0 * x[..., 0],
    "weak dome": lambda x: 0.3 * compute_dome(x),
    "dome": lambda x: compute_dome(x),
    "clear dome": lambda x: 3 * compute_dome(x),
    "bowl": lambda x: (x**2).sum(axis=-1),
    "plane": lambda x: 1.5 * x[..., 0],
    "ridge": lambda x: -3 * x[..., 0] ** 2,
    "saddle": lambda x: 0.5 * (x[..., 0] ** 2 - x[..., 1] ** 2) + 0.3 * x[..., 1],
}
# How far the lower limit is under the best true mean of any run, in units of the noise.
MARGINS = (0.3, 1.0)


def compute_dome(x):
    return x[..., 0] - 0.5 * (x**2).sum(axis=-1)


def trial(case, index):
    """At random settings: the stated probability, the fraction of new runs within the limits,
    whether an outlier is flagged, and then `check_shape_coverage`."""
    design, response_count, model = CASES[case]
    rng = np.random.default_rng([case, index])
    experiment = simulate(rng, design, response_count, model, 0.3)
    fit = experiment.fit(model)
    point = rng.uniform(-1, 1, (1, len(fit.factors)))
    settings = dict(zip(fit.factors, point[0], strict=True))
    mean, se = fit.predict(settings, interval="prediction").to_numpy().reshape(-1, 4).T[:2]
    limits = np.array([mean - 2.2 * se, mean + 2.2 * se])
    stated = fit.probability(settings, limits=dict(zip(fit.responses, limits.T, strict=True)))

    new_runs = rng.normal(size=(NEW_RUN_COUNT, response_count)) @ experiment.mixing
    new_runs += quadratic_terms(point) @ experiment.coefficients
    if fit.block is not None:
        new_runs += rng.normal(size=new_runs.shape)
    return [
        stated.item(),
        is_covered(new_runs, *limits).all(axis=1).mean(),
        fit.responses[0] in fit.outliers,
        *check_shape_coverage(fit, experiment.coefficients[:, 0]),
    ]


def run_optimum_trial(case, surface, margin, index):
    """At the optimum: the true probability, the stated one, the one that takes the settings as
    given, and the coverage of a new run's interval. One in five maximizes the probability."""
    design, response_count, model = OPTIMUM_CASES[case]
    rng = np.random.default_rng([case, list(SURFACES).index(surface), index])
    mixing = np.linalg.cholesky(0.5 + 0.5 * np.eye(response_count)).T
    means = SURFACES[surface](design.settings)
    factors = pd.DataFrame(design.settings).add_prefix("x")
    values = means[:, None] + rng.normal(size=(len(means), response_count)) @ mixing
    responses = pd.DataFrame(values).add_prefix("y")
    fit = tt.fit_surfaces(factors.join(responses), factors.columns, responses.columns, share=model)

    limit = means.max() - margin
    goals = dict.fromkeys(fit.responses, tt.Maximize(limit, limit + 20))
    try:
        best = fit.optimize(goals, objective="desirability" if index % 5 else "probability")
    except tt.InfeasibleError:
        return None
    new_runs = rng.normal(size=(NEW_RUN_COUNT, response_count)) @ mixing
    new_runs += SURFACES[surface](best.settings.to_numpy())
    intervals = best.intervals
    return [
        (new_runs >= limit).all(axis=1).mean(),
        best.probability,
        fit.probability(best.settings, goals).item(),
        is_covered(new_runs, intervals["lower"], intervals["upper"]).mean(),
    ]


def run_checks_trial(index):
    """Whether a plane is called curved, and whether the limits of a true power of zero hold it."""
    rng = np.random.default_rng([98, index])
    design = tt.make_design({"a": (-1, 1), "b": (-1, 1)}, centers=3)
    cube = design.query("abs(a) < 1.1 and abs(b) < 1.1")
    runs = cube.assign(y=cube["a"] + rng.normal(size=len(cube)))
    plane = tt.fit_surfaces(runs, ["a", "b"], "y", order="first")
    experiment = simulate(rng, composite(2, 5), 1, None, 0.3)
    skewed = replace(experiment, runs=experiment.runs.assign(y1=np.exp(experiment.runs["y1"] / 3)))
    power = skewed.fit().box_cox().iloc[0]
    return [plane.curvature_test()["pvalue"].item() <= 0.05, power["lower"] <= 0 <= power["upper"]]


def describe_case(design, response_count, model):
    return [design.name, f"{design.settings.shape[1]}, {response_count}", model or ""]


def print_given_settings(average):
    print_header("Design", "Factors, responses", "Shared", "Stated", "Met", "Outlier")
    for case, description in enumerate(CASES):
        print_row(*describe_case(*description), *average(trial, case)[:3])


def print_optima(average):
    """Each cell is the true probability, the stated one, and in brackets the uncorrected one."""
    print_header("Design", "Factors, responses", "Shared", "Margin", *SURFACES, "Covered")
    for case, description in enumerate(OPTIMUM_CASES):
        for margin in MARGINS:
            rows = np.array([average(run_optimum_trial, case, name, margin) for name in SURFACES])
            cells = ["{:.0f}, {:.0f} ({:.0f})".format(*row[:3]) for row in rows]
            print_row(*describe_case(*description), margin, *cells, rows[:, 3].min())


def print_checks(average):
    print_header("Curvature test rejects", "Box-Cox limits cover")
    print_row(*average(run_checks_trial))


if __name__ == "__main__":
    print_tables(
        __doc__, {"given": print_given_settings, "optima": print_optima, "checks": print_checks}
    )

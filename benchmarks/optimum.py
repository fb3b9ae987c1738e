"""How often the default fit is worse than a search from 200 random starts.

The simulated responses share nothing, which is when local optima abound.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
from joblib import Parallel, delayed

import tetherfit as tt
from benchmarks.experiments import composite, quadratic_terms, simulate
from tetherfit.solvers.newton import descend
from tetherfit.surfaces.optimum import SharedBasis

SIZES = ((2, 2), (3, 3), (2, 5), (6, 3), (4, 4), (6, 6))  # responses, factors
STARTS = 200
SEARCHED = (
    *("axes", "center", "axes+center", "one axis", "one axis+center", "rising", "stationary"),
    *("rising+plane", "rising+axes", "stationary+center", "fixed axes+center", "fixed center+axes"),
    *("eigenvalues", "eigenvalue_ratios", "center+eigenvalues", "center+eigenvalue_ratios"),
)


def shortfall(model, p, q, index):
    """The default fit's deviance less the search's. The noise is anywhere from 0.03 to 3."""
    rng = np.random.default_rng([p, q, index])
    noise = 10 ** rng.uniform(-1.5, 0.5)
    experiment = simulate(rng, composite(q, 6), p, None, noise)
    if index % 2:  # half of the surfaces have independent normal coefficients instead
        runs, change = experiment.runs.copy(), rng.normal(size=experiment.coefficients.shape)
        terms = quadratic_terms(experiment.design.settings)
        runs[experiment.columns["responses"]] += terms @ (change - experiment.coefficients)
        experiment = replace(experiment, runs=runs)
    fit = experiment.fit(model)

    return fit.deviance - fit.nobs * long_search(fit, rng, STARTS)


def long_search(fit, rng, count):
    """The least deviance over n from random starts, which owe nothing to the data."""
    solver, data = fit._fit.space.solver, fit._fit.data
    size, p = data.effects.shape[1:]
    if isinstance(solver, SharedBasis):
        point = solver.geometry.point_of(rng.normal(size=(count, size)))
    else:
        weights = rng.dirichlet(np.ones(p), (2, count))
        point = solver.spectra.point_near(rng.normal(size=(count, p, size)) / size**0.5, *weights)
    for stage in solver.landscapes(data)[0]:
        value, point, _ = descend(stage, np.zeros(count, dtype=int), point, 1e-9)
    return value.min()


def trial(*case):
    try:
        with warnings.catch_warnings(action="ignore", category=tt.FitWarning):
            return shortfall(*case)
    except tt.FitError:
        return np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000, help="data sets for each cell")
    parser.add_argument("--models", nargs="+", default=SEARCHED, metavar="MODEL")
    parser.add_argument("--most-factors", type=int, default=6)
    parser.add_argument("--most-responses", type=int, default=6)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print("| Model | Responses | Factors | Default worse | Default better | No fit |")
    print("|---" * 6 + "|")
    with Parallel(options.jobs) as pool:
        for (p, q), model in product(SIZES, options.models):
            large = q > options.most_factors or p > options.most_responses
            if large or (q < 3 and ("plane" in model or "axis" in model)):
                continue
            gaps = np.array(pool(delayed(trial)(model, p, q, i) for i in range(options.sets)))
            worse, better, failed = (gaps > 1e-4).sum(), (gaps < -1e-4).sum(), np.isnan(gaps).sum()
            print(
                f"| {model} | {p} | {q} | {worse} of {len(gaps)} | {better} | {failed} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

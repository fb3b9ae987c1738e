"""The experiment of Ringrose and Forth: exact derivatives against finite differences.

The unconstrained model is fitted in canonical form, where least squares gives the right answer to
compare with. Data are simulated on central composite designs. Every method starts with the factors
as axes, and the least-squares slopes and squares.
"""

import argparse
import time
from itertools import product

import numpy as np
from joblib import Parallel, delayed

from benchmarks.canonical import fit_by_slsqp
from benchmarks.experiments import composite, simulate

NOISE = 0.3
METHODS = {
    "tetherfit": '`method="direct"`',
    "exact": "SLSQP, exact derivatives",
    "differences": "SLSQP, finite differences",
}


def experiment(p, q, truth, index):
    rng = np.random.default_rng([p, q, truth == "axes", index])
    return simulate(rng, composite(q, 6), p, truth, NOISE)


def canonical_form(fit):
    """Coefficients (without the intercept), eigenvalues and axes, a response at a time."""
    axes = np.array([each.to_numpy() for each in fit.axes.values()])
    return fit.params.to_numpy()[1:].T, fit.eigenvalues.to_numpy(), axes


def trial(method, *case):
    """The mean absolute errors of the three parts, and the seconds that the fit took."""
    simulated = experiment(*case)
    start = time.perf_counter()
    if method == "tetherfit":
        found = canonical_form(simulated.fit(method="direct"))
    else:
        values = simulated.runs[simulated.columns["responses"]].to_numpy()
        found = fit_by_slsqp(simulated.design.settings, values, method)
    taken, right = time.perf_counter() - start, canonical_form(simulated.fit())
    signs = np.sign((found[2] * right[2]).sum(axis=1, keepdims=True))
    errors = (found[0] - right[0], found[1] - right[1], found[2] * signs - right[2])
    return [*(np.abs(error).mean() for error in errors), taken]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=500, help="data sets for each cell")
    parser.add_argument("--slow-sets", type=int, help="fewer for SLSQP with six factors")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print("| p | q | Data | Method | Sets | Coefficients | Eigenvalues | Eigenvectors | Time |")
    print("|---" * 9 + "|")
    with Parallel(options.jobs) as pool:
        for q, p, truth, method in product((2, 6), (2, 6), (None, "axes"), options.methods):
            slow = q == 6 and method != "tetherfit"
            sets = (slow and options.slow_sets) or options.sets
            found = np.array(pool(delayed(trial)(method, p, q, truth, i) for i in range(sets)))
            errors = " | ".join(f"{error:.0e}" for error in found[:, :3].mean(axis=0))
            print(
                f"| {p} | {q} | {'common axes' if truth else 'unconstrained'} | {METHODS[method]} "
                f"| {sets} | {errors} | {1e3 * np.median(found[:, 3]):,.0f} ms |",
                flush=True,
            )


if __name__ == "__main__":
    main()

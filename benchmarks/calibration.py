"""The size of the default test when a shared model is true.

Every simulated data set has surfaces of its own, and goes through the public interface.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed

import tetherfit as tt
from benchmarks.experiments import (
    MODELS,
    MORE_MODELS,
    blocked_composite,
    box_behnken,
    composite,
    simulate,
)

CASES = (  # a design and the number of responses
    (composite(2, 5), 2),
    (box_behnken(), 3),
    (composite(3, 6), 4),
    (blocked_composite(), 3),
    (composite(4, 6), 2),
    (composite(5, 6, half=True), 3),
    (composite(6, 6), 6),
    (box_behnken(), 1),
)
# A true model, and the wider one that it is tested against.
NESTED = (
    *("axes+center in axes", "shape in center", "axes in one axis", "stationary in rising"),
    *("axes+eigenvalues in axes+eigenvalue_ratios", "fixed axes in axes"),
)
EVERY = (*MODELS, *MORE_MODELS, *NESTED)
GROUPS = {"first": MODELS, "more": MORE_MODELS, "nested": NESTED}
NOISES = {"clear": 0.1, "weak": 3.0}


def trial(case, model, curvature, index):
    """Whether each test rejects."""
    design, p = CASES[case]
    rng = np.random.default_rng([case, EVERY.index(model), curvature == "weak", index])
    model, _, wide = model.partition(" in ")
    experiment = simulate(rng, design, p, model, NOISES[curvature])
    with warnings.catch_warnings(action="ignore", category=tt.FitWarning):
        fit = experiment.fit(model)
        test = fit.test(against=experiment.fit(wide) if wide else None)
    return test.method, [test.pvalue <= 0.05, test.pvalue_chi2 <= 0.05]


def applies(p, q, model):
    """Whether a model, at this size, is not just another under a new name."""
    parts = set(model.replace(" in ", "+").split("+"))
    alone = parts <= {"rising", "stationary", "plane", "fixed axes", "fixed axis", "fixed center"}
    roomy = parts & {"plane", "one axis"} or model in ("fixed axis", "rising+axes")
    return (p > 1 or alone) and (q > 2 or not roomy)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=2000, help="data sets for each cell")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--models", nargs="+", default=["first"], help=f"names, or {list(GROUPS)}")
    parser.add_argument("--cases", nargs="+", type=int, default=range(7), help="places in CASES")
    parser.add_argument("--curvature", nargs="+", choices=NOISES, default=list(NOISES))
    options = parser.parse_args()
    models = [model for name in options.models for model in GROUPS.get(name, [name])]
    with Parallel(options.jobs) as pool:
        for curvature in options.curvature:
            noise = NOISES[curvature]
            print(f"\nCurvature {curvature}: noise {noise}. Percent of {options.sets} sets.\n")
            print("| Design | Factors, responses | Model | Test | Rejects | χ² rejects |")
            print("|---" * 6 + "|")
            for case in options.cases:
                design, p = CASES[case]
                for model in filter(partial(applies, p, design.settings.shape[1]), models):
                    jobs = (delayed(trial)(case, model, curvature, i) for i in range(options.sets))
                    methods, outcomes = zip(*pool(jobs), strict=True)
                    ours, chi2 = 100 * np.mean(outcomes, axis=0)
                    print(
                        f"| {design.name} | {design.settings.shape[1]}, {p} | {model} "
                        f"| {methods[0]} | {ours:.1f} | {chi2:.0f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()

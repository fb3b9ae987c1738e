"""The error and the interval coverage of damped fits, on simulated problems with a known truth."""

import argparse
import warnings
from typing import NamedTuple

import numpy as np

import tetherfit as tt

CRITERIA = ("reml", "gcv", "loo", "lcurve", "discrepancy")
HEAVY_DAMPING_RATIO = 1000  # a given damping, as a multiple of the one that REML chooses


class Problem(NamedTuple):
    design: np.ndarray
    truth: np.ndarray
    sigma: float
    options: dict


def build_problems():
    grid = np.linspace(0, 1, 40)
    blur = np.exp(-((grid[:, None] - grid) ** 2) / 0.01)
    smooth = np.sin(np.pi * grid) ** 2
    peaks = np.exp(-(((grid - 0.3) / 0.06) ** 2)) + 0.6 * np.exp(-(((grid - 0.7) / 0.12) ** 2))
    step = np.where(grid > 0.5, 1.0, 0.0)
    integral = np.tri(40) / 40
    decay = np.exp(-np.outer(np.geomspace(0.1, 30, 60), 0.1 + grid)) / 40
    rng = np.random.default_rng(0)
    collinear = rng.normal(size=(50, 1)) + 0.2 * rng.normal(size=(50, 10))
    tall = rng.normal(size=(60, 20))
    wide = rng.normal(size=(30, 50))
    return {
        "Blur, smooth truth": Problem(blur, smooth, 0.05, {"roughness": 2}),
        "Blur, ridge": Problem(blur, smooth, 0.05, {}),
        "Blur, two peaks": Problem(blur, peaks, 0.05, {"roughness": 2}),
        "Blur, weak signal": Problem(blur, 0.02 * smooth, 0.05, {"roughness": 1}),
        "Blur, a step": Problem(blur, step, 0.05, {"roughness": 1}),
        "Smoothing, two peaks": Problem(np.eye(40), peaks, 0.1, {"roughness": 2}),
        "Differentiation": Problem(integral, smooth, 0.01, {"roughness": 2}),
        "Laplace inversion": Problem(decay, smooth, 0.001, {"roughness": 1}),
        "Collinear ridge": Problem(collinear, np.linspace(-1, 2, 10), 1.0, {}),
        "Ridge, one effect of 20": Problem(tall, 0.7 * np.eye(20)[0], 1.0, {}),
        "Ridge, 30 rows by 50": Problem(wide, 0.3 * rng.normal(size=50), 1.0, {}),
        "Blur, non-negative": Problem(
            blur[::2, ::2], peaks[::2], 0.05, {"roughness": 2, "bounds": (0, None)}
        ),
    }


def simulate(problem, damping, is_stated, draw_count):
    """The parameters' mean and least coverage, the means' coverage, the width and the error."""
    rng = np.random.default_rng(2027)
    means = problem.design @ problem.truth
    options = {"sigma": problem.sigma if is_stated else None, **problem.options}
    covered = []
    covered_means = []
    widths = []
    errors = []
    for _ in range(draw_count):
        values = means + rng.normal(0, problem.sigma, len(means))
        if damping == "heavy":
            chosen = tt.fit_linear(problem.design, values, damping="reml", **options).damping
            fit = tt.fit_linear(
                problem.design, values, damping=HEAVY_DAMPING_RATIO * chosen, **options
            )
        else:
            fit = tt.fit_linear(problem.design, values, damping=damping, **options)
        lower, upper = fit.conf_int().T
        covered.append((lower <= problem.truth) & (problem.truth <= upper))
        band = fit.predict(interval="confidence")
        covered_means.append((band["lower"] <= means) & (means <= band["upper"]))
        widths.append(np.median(upper - lower))
        errors.append(np.abs(fit.params - problem.truth).max())
    coverage = 100 * np.mean(covered, axis=0)
    mean_coverage = 100 * np.mean(covered_means, axis=0)
    return [
        f"{coverage.mean():.1f}",
        f"{coverage.min():.1f}",
        f"{mean_coverage.min():.1f}",
        f"{np.median(widths):.2g}",
        f"{np.median(errors):.2g}",
        f"{max(errors):.2g}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--damping", nargs="+", default=[*CRITERIA, "heavy"])
    parser.add_argument("--problem", default="", help="only problems whose name has this text")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tt.FitWarning)
    print(
        "| Problem | Damping | Noise | Mean coverage | Worst parameter | Worst fitted value "
        "| Median width | Median error | Largest error |"
    )
    print("|---" * 9 + "|")
    for name, problem in build_problems().items():
        if arguments.problem not in name:
            continue
        for damping in arguments.damping:
            for noise in ("stated", "estimated"):
                if damping == "discrepancy" and noise == "estimated":
                    continue
                cells = simulate(problem, damping, noise == "stated", arguments.draws)
                print("|", " | ".join([name, damping, noise, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()

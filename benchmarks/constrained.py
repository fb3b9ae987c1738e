"""The coverage of `derive` and `predict` with the truth inside, near and on a bound, by simulation.

It also counts the limits that fall outside the range that the constraints allow.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np

import tetherfit as tt

POSITIONS = {"inside": 5.0, "near": 1.0, "on": 0.0}  # about how many standard errors from the bound
RANGE_TOL = 1e-12
NON_NEGATIVE = (0, np.inf)
UNIT_RANGE = (0, 1)
ANY_VALUE = (-np.inf, np.inf)


def derive_limits(fit, function, truth, allowed):
    return fit.derive(function).conf_int(), function(truth), allowed


def predict_limits(fit, x, expected, allowed, interval="confidence"):
    return fit.predict(x, interval=interval)[["lower", "upper"]].to_numpy()[0], expected, allowed


def simulate_fractions(rng, distance):
    design = np.random.default_rng(0).uniform(size=(12, 3))
    truth = np.array([0.6 - 0.04 * distance, 0.4, 0.04 * distance])
    values = design @ truth + rng.normal(0, 0.05, 12)
    fit = tt.fit_linear(design, values, bounds=(0, 1), constraints="m0 + m1 + m2 = 1")
    row = np.array([0, 0.1, 1])
    new_value = truth[2] + rng.normal(0, 0.05)
    return {
        "m0 + m1": derive_limits(fit, lambda p: p[0] + p[1], truth, UNIT_RANGE),
        "m2 / m0": derive_limits(fit, lambda p: p[2] / p[0], truth, NON_NEGATIVE),
        "m2²": derive_limits(fit, lambda p: p[2] ** 2, truth, UNIT_RANGE),
        "mean": predict_limits(fit, row, row @ truth, UNIT_RANGE),
        "new value": predict_limits(fit, [0, 0, 1], new_value, ANY_VALUE, "prediction"),
    }


def simulate_spectrum(rng, distance):
    design = np.random.default_rng(0).uniform(size=(20, 8))
    truth = np.append([1, 0.5], np.full(6, 0.08 * distance))
    values = design @ truth + rng.normal(0, 0.1, 20)
    fit = tt.fit_linear(design, values, sigma=0.1, bounds=(0, None))
    return {
        "sum of six": derive_limits(fit, lambda p: p[2:].sum(), truth, NON_NEGATIVE),
        "their share": derive_limits(fit, lambda p: p[2:].sum() / p.sum(), truth, UNIT_RANGE),
        "m0 · m1": derive_limits(fit, lambda p: p[0] * p[1], truth, NON_NEGATIVE),
        "mean": predict_limits(fit, design[0], design[0] @ truth, NON_NEGATIVE),
    }


def simulate_order(rng, distance):
    design = np.repeat(np.eye(4), 2, axis=0)
    truth = 0.1 * distance * np.arange(4)
    values = design @ truth + rng.normal(0, 0.1, 8)
    fit = tt.fit_linear(design, values, constraints="m0 <= m1 <= m2 <= m3")
    return {
        "m2 − m1": derive_limits(fit, lambda p: p[2] - p[1], truth, NON_NEGATIVE),
        "m3 − m0": derive_limits(fit, lambda p: p[3] - p[0], truth, NON_NEGATIVE),
        "mean": predict_limits(fit, design[0], truth[0], ANY_VALUE),
    }


def evaluate_decay(time, size, rate, floor):
    return size * np.exp(-rate * time) + floor


def simulate_decay(rng, distance):
    time = np.arange(12.0)
    truth = np.array([10, 0.6, 0.13 * distance])
    values = evaluate_decay(time, *truth) + rng.normal(0, 0.3, 12)
    fit = tt.fit_curve(evaluate_decay, time, values, [10, 0.5, 0.1], bounds=(0, None))
    results = {
        "floor / size": derive_limits(fit, lambda p: p[2] / p[0], truth, NON_NEGATIVE),
        "floor²": derive_limits(fit, lambda p: p[2] ** 2, truth, NON_NEGATIVE),
        "√floor": derive_limits(fit, lambda p: np.sqrt(p[2]), truth, NON_NEGATIVE),
    }
    for new_time in (2.0, 8.0, 20.0, 100.0):
        expected = evaluate_decay(new_time, *truth)
        results[f"mean at {new_time:g}"] = predict_limits(fit, [new_time], expected, NON_NEGATIVE)
    return results


def evaluate_saturation(concentration, maximum, half):
    return maximum * concentration / (half + concentration)


def simulate_tails(rng, distance):
    """Curves that are far from linear in their parameters. The noise grows as `distance` falls."""
    sigma = 0.6 / (1 + distance)
    x = np.arange(12.0)
    results = {}
    for name, model, truth, new_x in (
        ("decay", lambda x, size, rate: evaluate_decay(x, size, rate, 0), [10, 0.6], 20.0),
        ("saturation", evaluate_saturation, [10, 2], 60.0),
    ):
        values = model(x, *truth) + rng.normal(0, sigma, len(x))
        fit = tt.fit_curve(model, x, values, truth, bounds=(0, None))
        for point in (3.0, new_x):
            expected = model(point, *truth)
            results[f"{name} at {point:g}"] = predict_limits(fit, [point], expected, NON_NEGATIVE)
    return results


CASES = {
    "Three fractions": simulate_fractions,
    "Eight amounts": simulate_spectrum,
    "Four ordered means": simulate_order,
    "Decay curve": simulate_decay,
    "Extrapolated curves": simulate_tails,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--case", default="", help="only cases whose name has this text")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tt.FitWarning)
    print("| Fit | Quantity | Truth inside | Near the bound | On it | Limits out of range |")
    print("|---" * 6 + "|")
    for name, simulate in CASES.items():
        if arguments.case not in name:
            continue
        rng = np.random.default_rng(2027)
        covered_counts = defaultdict(lambda: dict.fromkeys(POSITIONS, 0))
        violation_counts = defaultdict(int)
        for position, distance in POSITIONS.items():
            for _ in range(arguments.draws):
                for quantity, (limits, expected, allowed) in simulate(rng, distance).items():
                    if limits[0] <= expected <= limits[1]:
                        covered_counts[quantity][position] += 1
                    if (
                        not allowed[0] - RANGE_TOL
                        <= limits[0]
                        <= limits[1]
                        <= allowed[1] + RANGE_TOL
                    ):
                        violation_counts[quantity] += 1
        for quantity, counts in covered_counts.items():
            cells = (f"{100 * count / arguments.draws:.1f} |" for count in counts.values())
            print(f"| {name} | {quantity} |", *cells, f"{violation_counts[quantity]} |", flush=True)


if __name__ == "__main__":
    main()

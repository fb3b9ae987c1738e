"""How often the intervals of linear fits and lines cover the truth, and their tests reject it."""

import argparse
import warnings

import numpy as np

import tetherfit as tt

ROWS = 8
SPREADS = np.geomspace(0.03, 0.2, ROWS)
COV = np.outer(SPREADS, SPREADS) * 0.7 ** abs(np.subtract.outer(range(ROWS), range(ROWS)))
EVEN, UNEVEN, SUM = 0.01 * np.eye(ROWS), np.diag(SPREADS**2), "m0 + m1 + m2 = 1"
POSITIVE = {"bounds": (0, None)}
LINEAR = {
    "An equality": ([0.5, 0.3, 0.2], EVEN, {"constraints": SUM}),
    "Weights": ([0.5, 0.3, 0.2], UNEVEN, {"weights": 7 / SPREADS**2}),
    "A full `cov` and an equality": ([0.5, 0.3, 0.2], COV, {"cov": COV, "constraints": SUM}),
    "One parameter on its bound": ([1, 1, 0], EVEN, POSITIVE),
    "One parameter near its bound": ([1, 1, 0.1], EVEN, POSITIVE),
    "The same, with `sigma`": ([1, 1, 0.1], EVEN, {"sigma": 0.1, **POSITIVE}),
    "All near their bounds": ([0.1, 0, 0.05], EVEN, POSITIVE),
    "Fractions near a corner": (
        [0.9, 0.1, 0],
        EVEN,
        {"sigma": 0.1, "constraints": SUM, **POSITIVE},
    ),
    "17 of 20 on their bounds": ([0.3, 0.3, 0.4] + [0] * 17, 0.01 * np.eye(40), POSITIVE),
    "An order, with a tie": ([0.3, 0.3, 0.4], EVEN, {"constraints": "m0 <= m1 <= m2"}),
}


def covers(limits, truth):
    return (limits[:, 0] <= truth) & (truth <= limits[:, 1])


def rejects(test):
    return np.nan if test is None else test.pvalue < 0.05


def linear(rng, sets, truth, cov, options):
    root, outcomes = np.linalg.cholesky(cov), []
    design = np.random.default_rng(0).uniform(size=(len(cov), len(truth)))
    values = (design @ truth)[:, None] + root @ rng.normal(size=(len(cov), sets))
    for fit in tt.fit_linear(design, values, **options):
        tests = rejects(fit.test_fit()), rejects(fit.test_constraints())
        outcomes.append([*covers(fit.conf_int(which=[0, 1, 2]), truth[:3]), *tests])
    return np.mean(outcomes, axis=0)


def line(rng, sets, method, count):
    """Data that meet the method's own assumption about the errors."""
    slope, outcomes = 2.0, []
    x_error, y_error = {"ols": (0, 0.6), "ma": (0.4, 0.4), "deming": (0.2, 0.6)}.get(
        method, (0.3, 0.6)
    )
    options = {"ratio": 9} if method == "deming" else {}
    if method == "york":
        x_error, y_error = np.geomspace(0.1, 0.3, count), np.geomspace(0.6, 0.2, count)
        options = {"sigma_x": x_error, "sigma_y": y_error}
    for _ in range(sets):
        true, x_noise, y_noise = rng.normal(size=(3, count)) + np.array([[0.5], [0], [0]])
        x, y = true + x_error * x_noise, 1 + slope * true + y_error * y_noise
        fit = tt.fit_line(x, y, method=method, **options)
        published = covers(fit.conf_int(lmodel2=True), [1, slope])[0]
        outcomes.append(
            [*covers(fit.conf_int(), [1, slope])[::-1], published, rejects(fit.test_fit())]
        )
    return np.mean(outcomes, axis=0)


def row(name, shares):
    print(
        f"| {name} |",
        *(f"{100 * share:.1f} |" if share == share else "|" for share in shares),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=4000)
    sets, rng = parser.parse_args().sets, np.random.default_rng(2027)
    warnings.simplefilter("ignore", tt.FitWarning)
    print("| Fit | Covers m0 | m1 | m2 | `test_fit` rejects | `test_constraints` rejects |")
    print("|---" * 6 + "|")
    for name, case in LINEAR.items():
        row(name, linear(rng, sets, *case))
    print(
        "\n| Line | Covers the slope | The intercept | The intercept, with `lmodel2` | `test_fit` "
        "rejects |"
    )
    print("|---" * 5 + "|")
    for method in ("ols", "ma", "sma", "ranged", "deming", "york"):
        for count in (6, 30):
            row(f"`{method}`, {count} points", line(rng, sets, method, count))


if __name__ == "__main__":
    main()

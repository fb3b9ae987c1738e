"""The coverage of intervals, and the size of tests, of nonlinear fits to small samples."""

import argparse
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit, gammaln

import tetherfit as tt


def saturation(x, top, half):
    return top * x / (half + x)


def decay(x, size, rate, floor):
    return size * np.exp(-rate * x) + floor


def curve(model, x, truth, noise, **options):
    def fit(rng):
        y = model(x, *truth) + noise * rng.normal(size=len(x))
        return lambda **more: tt.fit_curve(model, x, y, truth, **options, **more)

    return fit, truth, lambda fit: (fit.predict(x[2], interval="confidence"), model(x[2], *truth))


def likelihood(draw, terms, truth, sized):
    def fit(rng):
        y = draw(rng)

        return partial(tt.fit_likelihood, partial(terms, y), truth, nobs=len(y) if sized else None)

    return fit, truth, None


DOSES, TIMES, LINE = 2.0 ** np.arange(-2, 5), np.arange(8.0), np.linspace(-1, 1, 20)
LIKELIHOODS = {
    "normal, 10 values": (
        lambda rng: rng.normal(1, 2, 10),
        lambda y, p: -np.log(p[1]) - ((y - p[0]) / p[1]) ** 2 / 2,
        [1, 2],
    ),
    "gamma, 10 values": (
        lambda rng: rng.gamma(3, 0.5, 10),
        lambda y, p: p[0] * np.log(y / p[1]) - y / p[1] - gammaln(p[0]),
        [3, 0.5],
    ),
    "Poisson line, 20 counts": (
        lambda rng: rng.poisson(np.exp(1 + LINE)),
        lambda y, p: y * (p[0] + p[1] * LINE) - np.exp(p[0] + p[1] * LINE),
        [1, 1],
    ),
    "logistic line, 20 outcomes": (
        lambda rng: rng.random(20) < expit(0.3 + LINE),
        lambda y, p: -np.logaddexp(0, (1 - 2 * y) * (p[0] + p[1] * LINE)),
        [0.3, 1],
    ),
}
CASES = {
    "saturation, 7 points": curve(saturation, DOSES, [10, 2], 1.0),
    "saturation, stated errors": curve(saturation, DOSES, [10, 2], 1.0, sigma=1.0),
    "decay, 8 points": curve(decay, TIMES, [10, 0.5, 1], 0.5),
    "decay, near a bound": curve(decay, TIMES, [10, 0.5, 0.2], 0.5, bounds=(0, None)),
    "decay, on a curved equality": curve(
        decay, TIMES, [10, 0.5, 1], 0.5, constraints="size * rate = 5"
    ),
    **{name: likelihood(*case, True) for name, case in LIKELIHOODS.items()},
    **{f"{name}; no `nobs`": likelihood(*case, False) for name, case in LIKELIHOODS.items()},
}


def trial(name, index):
    """Whether each interval covers, and whether a test of the true second parameter rejects."""
    simulate, truth, predicted = CASES[name]
    make = simulate(np.random.default_rng(index))
    with warnings.catch_warnings(action="ignore", category=tt.FitWarning):
        try:
            fit = make()
            rejects = make(fixed=[1]).test(fit).pvalue <= 0.05
        except tt.FitError:
            return None
        limits = np.array([*fit.conf_int(), fit.derive(lambda p: p[0] / p[1]).conf_int()])
    truth = np.append(truth, truth[0] / truth[1])
    covered, band = (limits[:, 0] <= truth) & (truth <= limits[:, 1]), np.nan
    if predicted:
        table, mean = predicted(fit)
        band = table["lower"].item() <= mean <= table["upper"].item()
    return [rejects, band, *covered]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000, help="data sets for each case")
    parser.add_argument("--first", type=int, default=0, help="how many cases to skip")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print("| Case | Parameters covered | A ratio | The curve | Test rejects | No optimum |")
    print("|---" * 6 + "|")
    with Parallel(options.jobs) as pool:
        for name in list(CASES)[options.first :]:
            found = pool(delayed(trial)(name, i) for i in range(options.sets))
            rejects, band, *own, ratio = 100 * np.mean([each for each in found if each], axis=0)
            cells = f"{min(own):.1f} to {max(own):.1f} | {ratio:.1f} | {band:.1f} | {rejects:.1f}"
            print(f"| {name} | {cells.replace('nan', '')} | {found.count(None)} |", flush=True)


if __name__ == "__main__":
    main()

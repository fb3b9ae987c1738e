"""`fit_curve` beside `curve_fit` and lmfit, and `fit_likelihood` beside iminuit;
and the direct form of surfaces beside SLSQP.

Every tool gets the same plain NumPy function, simulated data and start, and gives estimates and
their covariance. A peer's error is its distance from our answer, in standard errors.
"""

from functools import partial

import lmfit
import numpy as np
from iminuit import Minuit
from scipy.optimize import curve_fit
from scipy.special import expit, gammaln

import tetherfit as tt
from benchmarks.canonical import fit_by_slsqp
from benchmarks.nist import two_peaks
from benchmarks.paper import experiment
from benchmarks.timing import medians, ratio, show

SIZES = (100, 100_000)


def dose_response(x, low, high, middle, slope, skew):
    return low + (high - low) / (1 + (x / middle) ** slope) ** skew


def ringing(x, size, damping, frequency, phase, level, drift):
    return size * np.exp(-damping * x) * np.sin(frequency * x + phase) + level + drift * x


def saturation(x, top, half):
    return top * x / (half + x)


# model, range of x, true parameters, start, noise
CURVES = {
    "saturation": (saturation, (0.1, 10), [20, 2], [15, 1], 0.5),
    "dose response": (dose_response, (0.1, 20), [1, 10, 3, 2, 0.8], [0, 12, 4, 1.5, 1], 0.1),
    "ringing": (ringing, (0, 10), [5, 0.3, 2, 0.5, 1, 0.1], [4, 0.2, 2.1, 0.2, 0, 0], 0.2),
    "two peaks": (
        two_peaks,
        (1, 250),
        [99, 0.0105, 100, 67, 23, 72, 179, 18],
        [97, 0.009, 100, 65, 20, 70, 178, 16.5],
        2.5,
    ),
}


def normal(rng, n):
    y = rng.normal(3, 2, n)
    return lambda p: -n * np.log(p[1]) - np.sum((y - p[0]) ** 2) / (2 * p[1] ** 2), [0, 1], [1]


def mixture(rng, n):
    y = np.where(rng.random(n) < 0.3, rng.normal(0, 1, n), rng.normal(4, 1.5, n))

    def loglike(p):
        first, second = (np.exp(-(((y - p[i]) / p[i + 1]) ** 2) / 2) / p[i + 1] for i in (1, 3))
        return np.sum(np.log(expit(p[0]) * first + expit(-p[0]) * second))

    return loglike, [0, -0.5, 1.5, 5, 1], [2, 4]


def weibull(rng, n):
    """Survival times with five covariates, a fifth of them censored."""
    x = np.column_stack([np.ones(n), rng.normal(size=(n, 5))])
    times = np.exp(x @ [1, 0.5, -0.3, 0.2, 0, 0.1]) * rng.weibull(1.5, n)
    died = 1.0 * (times < np.quantile(times, 0.8))
    logs = np.log(np.minimum(times, np.quantile(times, 0.8)))

    def loglike(p):
        z = p[6] * (logs - x @ p[:6])
        return np.sum(died * (np.log(p[6]) + z) - np.exp(z))

    return loglike, [0] * 6 + [1], [6]


def logistic(rng, n):
    x = np.column_stack([np.ones(n), rng.normal(size=(n, 19))])
    sign = np.where(rng.random(n) < expit(x @ rng.normal(0, 0.2, 20)), 1.0, -1.0)
    return lambda p: -np.sum(np.logaddexp(0, -sign * (x @ p))), [0] * 20, []


def student(rng, n):
    x = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    y = x @ [1, 2, -1] + 0.5 * rng.standard_t(3, n)

    def loglike(p):
        scale, df = p[3], p[4]
        constant = gammaln((df + 1) / 2) - gammaln(df / 2) - np.log(df * scale**2) / 2
        return n * constant - (df + 1) / 2 * np.sum(np.log1p(((y - x @ p[:3]) / scale) ** 2 / df))

    return loglike, [0, 1, 0, 1, 5], [3, 4]


LIKELIHOODS = (normal, mixture, student, weibull, logistic)


def race(name, n, ours, *peers):
    fit = ours()
    times = medians(lambda: ours().cov_params(), *peers, turns=7)
    errors = [np.max(np.abs(peer() - fit.params) / fit.bse) for peer in peers]
    cells = [
        f"{show(taken)}, {ratio(taken / times[0])} | {error:.0e}"
        for taken, error in zip(times[1:], errors, strict=True)
    ]
    print(
        f"| {name} | {len(fit.params)} | {n:,} | {show(times[0])} | {' | '.join(cells)} |",
        flush=True,
    )


def race_curve(name, n):
    model, span, truth, start, noise = CURVES[name]
    x = np.linspace(*span, n)
    y = model(x, *truth) + np.random.default_rng(n).normal(0, noise, n)
    wrapped = lmfit.Model(model)
    named = wrapped.make_params(**dict(zip(wrapped.param_names, start, strict=True)))
    race(
        name,
        n,
        lambda: tt.fit_curve(model, x, y, start),
        lambda: curve_fit(model, x, y, start)[0],
        lambda: np.array(list(wrapped.fit(y, named, x=x).best_values.values())),
    )


def race_likelihood(make, n):
    loglike, start, positive = make(np.random.default_rng(n), n)
    lower = np.where(np.isin(np.arange(len(start)), positive), 0, -np.inf)

    def minuit():
        search = Minuit(lambda p: -loglike(p), np.array(start, float))
        search.errordef, search.strategy = Minuit.LIKELIHOOD, 0  # the fastest, since hesse follows
        search.limits = [(low, None) for low in lower]
        with np.errstate(all="ignore"):
            return np.array(search.migrad().hesse().values)

    race(make.__name__, n, lambda: tt.fit_likelihood(loglike, start, bounds=(lower, None)), minuit)


def race_direct(size, count):
    """The unconstrained surfaces in canonical form, on the data sets of the paper's experiment."""
    times = []
    for index in range(count + 1):
        simulated = experiment(size, size, None, index)
        values = simulated.runs[simulated.columns["responses"]].to_numpy()
        peer = partial(fit_by_slsqp, simulated.design.settings, values)
        jobs = (
            partial(simulated.fit, method="direct"),
            partial(peer, "jax"),
            partial(peer, "differences"),
        )
        times.append(medians(*jobs, turns=1))
    ours, *peers = np.median(times[1:], axis=0)  # the first compiles
    print(f"| {size} | {show(ours)} |", *(f"{show(each)}, {each / ours:.1f}× |" for each in peers))


def main():
    print("| Curve | Parameters | Points | `fit_curve` | `curve_fit` | Error | lmfit | Error |")
    print("|---" * 8 + "|")
    for n in SIZES:
        for name in CURVES:
            race_curve(name, n)
    print("\n| Likelihood | Parameters | Points | `fit_likelihood` | iminuit | Error |")
    print("|---" * 6 + "|")
    for n in SIZES:
        for make in LIKELIHOODS:
            race_likelihood(make, n)
    print('\n| p = q | `method="direct"` | SLSQP, JAX | SLSQP, differences |\n' + "|---" * 4 + "|")
    race_direct(2, 15)
    race_direct(6, 7)


if __name__ == "__main__":
    main()

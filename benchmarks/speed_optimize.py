"""`optimize` beside SciPy's differential evolution, on the same desirability.

The peer's objective is vectorized NumPy on the fitted coefficients. It has a slope where the
desirability is zero, and takes the sphere by projection, which is faster than as a constraint.
"""

import argparse
import time

import numpy as np
from scipy.optimize import differential_evolution

import tetherfit as tt
from benchmarks.experiments import composite, simulate
from benchmarks.timing import medians, show

TIRE = {
    "abrasion": tt.Maximize(120, 170),
    "modulus": tt.Maximize(1000, 1300),
    "elongation": tt.Target(400, 500, 600),
    "hardness": tt.Target(60, 67.5, 75),
}


def evolve(fit, goals, radius, seed=0, vectorized=True, tol=1e-6):
    """The best desirability that it finds."""
    params, q = fit.params.to_numpy(), len(fit.factors)
    (i, j), ramps = np.triu_indices(q, 1), [goal.ramps() for goal in goals.values()]
    sides = np.array([[each[0], each[-1]] for each in ramps]).transpose(2, 1, 0)[..., None]

    def loss(x):
        x = x.reshape(q, -1)
        x = x / np.maximum(np.sqrt((x * x).sum(axis=0)) / radius, 1)
        y = params[0, :, None] + params[1:].T @ np.concatenate([x, x[i] * x[j], x * x])
        lowest = ((y - sides[0]) / (sides[1] - sides[0])).min(axis=0)
        found = -np.minimum(lowest.min(axis=0), 0) - lowest.clip(0, 1).prod(axis=0) ** (1 / len(y))
        return found if vectorized else found[0]

    style = {"vectorized": vectorized, "updating": "deferred" if vectorized else "immediate"}
    return -differential_evolution(
        loss, [(-radius, radius)] * q, tol=tol, polish=False, rng=seed, **style
    ).fun


def random_goals(q, p, index):
    """A simulated fit, and goals that about one setting in fifty meets."""
    rng = np.random.default_rng([q, p, index])
    fit = simulate(rng, composite(q, 6), p, None, 0.3).fit()
    goals = {}
    for name, values in fit.fittedvalues.items():
        low, middle, high = values.mean() + values.std() * (
            np.array([-1, 0, 1]) * p / 6 + rng.normal(0, 0.5)
        )
        far = 4 * values.std()
        choices = [
            tt.Maximize(middle, high + far),
            tt.Minimize(low - far, middle),
            tt.Target(low, middle, high),
        ]
        goals[name] = choices[rng.integers(3 if goals else 2)]
    return fit, goals, (2**q) ** 0.25


def ours(fit, goals, radius):
    try:
        return fit.optimize(goals, radius=radius).desirability
    except tt.InfeasibleError:
        return 0.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=40, help="simulated problems of each size")
    sets = parser.parse_args().sets
    runs = tt.load_example("tire_tread")
    tire = tt.fit_surfaces(runs, runs.columns[:3], runs.columns[3:]), TIRE, 1.633
    print("| On the tire data | Time | Desirability |\n|---|---|---|")
    jobs = {
        "`optimize`": lambda: ours(*tire),
        "`optimize`, and its probability": lambda: (
            (best := tire[0].optimize(TIRE, radius=1.633)).desirability + 0 * best.probability
        ),
        "Evolution, vectorized": lambda: evolve(*tire),
        "Evolution, vectorized, SciPy's tolerance": lambda: evolve(*tire, tol=0.01),
        "Evolution, a point at a time": lambda: evolve(*tire, vectorized=False),
    }
    times = medians(*jobs.values(), turns=7)
    for (name, job), taken in zip(jobs.items(), times, strict=True):
        print(f"| {name} | {show(taken)}, {taken / times[0]:.1f}× | {job():.7f} |")

    print(
        "\n| Factors, responses | `optimize` | Evolution | Ours worse | Its worse |\n"
        + "|---" * 5
        + "|"
    )
    for q, p in ((2, 2), (3, 4), (4, 3), (6, 4)):
        found = []
        for index in range(sets):
            problem, row = random_goals(q, p, index), []
            for job in (ours, evolve):
                start = time.perf_counter()
                row += [max(job(*problem), 0), time.perf_counter() - start]
            found.append(row)
        mine, taken, theirs, spent = np.transpose(found)
        taken, spent = np.median(taken), np.median(spent)
        print(
            f"| {q}, {p} | {show(taken)} | {show(spent)}, {spent / taken:.1f}× "
            f"| {(mine < theirs - 1e-4).sum()} of {sets} | {(theirs < mine - 1e-4).sum()} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

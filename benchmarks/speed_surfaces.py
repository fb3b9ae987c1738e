"""Our fits beside the paper's method, and the command beside Python's own start-up.

Each ratio is of median times over the same simulated data sets, taken in turn on one thread.
"""

import subprocess
import sys
import time
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import tetherfit as tt
from benchmarks.experiments import Design, blocked_composite, composite, simulate
from benchmarks.peer import fit_common_axes

NOISE = 0.3
DRAWS = 2000


def seconds(job, repeats=1):
    """The median time of a job, and its last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return np.median(times), result


def race(design, p, share, count):
    rng = np.random.default_rng(2027)
    times, short = [], 0
    for _ in range(count + 1):
        experiment = simulate(rng, design, p, share, NOISE)
        values = experiment.runs[experiment.columns["responses"]].to_numpy()
        peer = partial(fit_common_axes, design.settings, values, design.blocks)
        ours, fit = seconds(partial(experiment.fit, "axes"), 3)
        jax, deviance = seconds(partial(peer, "jax"), 3)
        differences, _ = seconds(partial(peer, "differences"))
        errors, _ = seconds(lambda fit=fit: fit.bse)
        bootstrap, _ = seconds(partial(fit.test, "bootstrap", draws=DRAWS))
        assert fit.deviance < deviance + 1e-5, "the peer found a better fit"
        short += bool(times) and deviance > fit.deviance + 1e-2
        times.append((ours, jax, differences, errors, bootstrap / DRAWS))
    ours, jax, differences, errors, refit = np.median(times[1:], axis=0)  # the first compiles
    print(
        f"| {p} | {design.name} | {'yes' if share else 'no'} | {ours * 1e3:.2f} ms "
        f"| {jax * 1e3:.1f} ms, {jax / ours:.1f}× | {differences * 1e3:.0f} ms, "
        f"{differences / ours:.1f}× | {short} of {count} | {errors * 1e3:.2f} ms "
        f"| {refit * 1e6:.0f} µs, {jax / refit:.0f}× |"
    )


def commands():
    tire = str(files("tetherfit") / "examples" / "tire_tread.csv")
    surface = [str(Path(sys.executable).with_name("tetherfit")), "surface", tire]
    surface += [f"-x{name}" for name in ("silica", "silane", "sulfur")]
    surface += [f"-y{name}" for name in ("abrasion", "modulus", "elongation", "hardness")]
    jobs = {
        "import numpy, scipy.linalg, pandas": [
            sys.executable,
            "-c",
            "import numpy, scipy.linalg, pandas",
        ],
        "tetherfit surface --share axes": [*surface, "--share", "axes"],
        "tetherfit surface": surface,
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    rounds = [[seconds(partial(run, job))[0] for job in jobs.values()] for _ in range(11)]
    times = np.median(rounds, axis=0)
    print("\n| Command, on the tire data | Time | Ratio |\n|---|---|---|")
    for name, taken in zip(jobs, times, strict=True):
        print(f"| `{name}` | {taken:.2f} s | {taken / times[0]:.2f} |")


def growth():
    print(
        "\n| Runs | Shared fit | Separate fit and summary | `read_table` | `pandas.read_csv` |\n"
        + "|---" * 5
        + "|"
    )
    rng, small = np.random.default_rng(0), blocked_composite()
    for n in (10**3, 10**4, 10**5, 10**6):
        rows = np.arange(n) % len(small.settings)
        design = Design("", small.settings[rows], small.blocks[rows])
        experiment = simulate(rng, design, 3, "axes", NOISE)
        shared, _ = seconds(partial(experiment.fit, "axes"), 5)
        described, _ = seconds(lambda experiment=experiment: experiment.fit().summary(), 3)
        with TemporaryDirectory() as folder:
            path = Path(folder) / "runs.csv"
            experiment.runs.round(4).to_csv(path, index=False)
            reads = [seconds(partial(read, path), 3)[0] for read in (tt.read_table, pd.read_csv)]
        print(f"| {n:,} |", *(f"{taken * 1e3:,.1f} ms |" for taken in (shared, described, *reads)))


def main():
    print(
        "| p = q | Design | Axes shared | `fit_surfaces` | SLSQP, JAX | SLSQP, differences "
        "| Peer short of the optimum | Then `bse` | Bootstrap draw, against JAX |"
    )
    print("|---" * 9 + "|")
    for share in ("axes", None):
        race(blocked_composite(), 3, share, 40)
        race(composite(3, 14), 3, share, 40)
        race(composite(6, 6), 6, share, 20)
    commands()
    growth()


if __name__ == "__main__":
    main()

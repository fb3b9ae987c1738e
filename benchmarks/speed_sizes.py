"""Each command's time and peak memory, on simulated files of a usual size and ten times that."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import oceans
from benchmarks.experiments import Design, composite, simulate


def each(option, values):
    return [word for value in values for word in (option, value)]


def surfaces(rng, runs, q, p, *words):
    design = composite(q, 4)
    design = Design("", np.resize(design.settings, (runs, q)), np.zeros(runs, int))
    experiment = simulate(rng, design, p, "axes", 0.3)
    named = [
        *each("-x", experiment.columns["factors"]),
        *each("-y", experiment.columns["responses"]),
    ]
    return f"{runs:,} runs, {q} factors, {p} responses", experiment.runs, [*named, *words]


def linear(rng, rows, columns):
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    formula = f"y ~ {' + '.join(table)}"
    table["y"] = table @ rng.uniform(size=columns) + rng.normal(size=rows)
    return f"{rows:,} rows, {columns} terms", table, [formula, "-c", "x0 <= x1"]


def points(rng, rows, *words):
    x = rng.uniform(0, 5, rows)
    table = pd.DataFrame({"x": x, "y": rng.normal(1 + 4 * np.exp(-x / 2), 0.1), "s": 0.1})
    return f"{rows:,} points", table, list(words)


def mix(rng, rows, *words):
    table = oceans.mixtures(rng, oceans.WATER_MASSES, rows, 0.02)[0]
    sigma = each("--sigma", (f"{name}={value}" for name, value in oceans.SIGMA.items()))
    return f"{rows:,} samples", table, ["example:water_masses", *sigma, "-o", "out.csv", *words]


def cases(rng, n):
    """At n times the usual size."""
    york = ["-x", "x", "-y", "y", "--sigma-x", "s", "--sigma-y", "s"]
    curve = ["y ~ c + a * exp(-k * x)", *each("-s", ["a=3", "k=1", "c=0"])]
    yield "surface", *surfaces(rng, 30 * n, 3, 3)
    yield "surface", *surfaces(rng, 300 if n > 1 else 60, 4, 3 * n)
    yield "surface --report", *surfaces(rng, 30 * n, 3, 3, "--report", "out.html")
    yield "linear", *linear(rng, 100_000 * n, 10)
    yield "linear", *linear(rng, 10_000, 20 * n)
    yield "line", *points(rng, 10_000 * n, *york)
    yield "curve", *points(rng, 100_000 * n, *curve)
    yield "mix -o", *mix(rng, 100_000 * n)
    yield "mix --draws 199", *mix(rng, 2000 * n, "--draws", "199")


def measure(name, size, table, words):
    with TemporaryDirectory() as folder:
        table.round(4).to_csv(Path(folder) / "in.csv", index=False)
        command = [sys.executable, "-m", "tetherfit", name.split()[0], "in.csv", *words]
        # A child's peak counts the memory that it was forked with, so a small process forks it.
        watch = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3);"
        watch += "from resource import *; print(getrusage(RUSAGE_CHILDREN).ru_maxrss)"
        start = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-c", watch, *command], cwd=folder)
        return f"{size} | {time.perf_counter() - start:.1f} s, {int(peak) / 1e6:.2f} GB"


def main():
    print("| Command | Usual | Takes | Ten times | Takes |\n" + "|---" * 5 + "|")
    rng = np.random.default_rng(10)
    for usual, large in zip(cases(rng, 1), cases(rng, 10), strict=True):
        print(f"| `{usual[0]}` | {measure(*usual)} | {measure(*large)} |", flush=True)


if __name__ == "__main__":
    main()

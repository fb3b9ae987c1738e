"""`unmix` beside a daqp loop and pyompa; and with `grid`, a netCDF file of 10⁸ cells.

daqp is the fastest peer. It gets weighted arrays, keeps its workspace and its active set from one
sample to the next, and breaks no ties. We are given the data frame, and return the fractions.
"""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import daqp
import numpy as np

import tetherfit as tt
from benchmarks import gp15, oceans
from benchmarks.timing import medians, show


def daqp_loop(samples, sources):
    """One workspace for each pattern of missing tracers."""
    sigma, center, n = np.array([*oceans.SIGMA.values()]), sources.mean().to_numpy(), len(sources)
    matrix = ((sources.to_numpy() - center) / sigma).T
    scale = np.linalg.norm(matrix)
    matrix, targets = matrix / scale, (samples.to_numpy() - center) / (sigma * scale)
    patterns = ~np.isnan(targets) @ 2 ** np.arange(6)
    order, found = np.argsort(patterns.astype(np.uint8), kind="stable"), np.empty((len(targets), n))
    for rows in np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1):
        has = ~np.isnan(targets[rows[0]])
        # The mass is fixed, so its square may be added to keep the Hessian regular.
        hessian, slopes = matrix[has].T @ matrix[has] + 1, -targets[rows][:, has] @ matrix[has]
        hessian += 1e-10 * np.eye(n) * (n > has.sum() + 1)
        upper, lower = np.append(np.full(n, 1e30), 1), np.append(np.zeros(n), 1)
        model = daqp.Model()
        model.setup(
            hessian, slopes[0], np.ones((1, n)), upper, lower, np.array([0] * n + [5], np.intc)
        )
        update, solve, answers = model.update, model.solve, []
        for slope in slopes:
            update(f=slope)
            answers.append(solve()[0])
        found[rows] = answers
    return found


def race(kind, sources, count, missing):
    rng = np.random.default_rng([sources, count])
    table = getattr(oceans, kind)(rng, sources)
    samples = oceans.mixtures(rng, table, count, missing)[0]
    times = medians(
        lambda: tt.unmix(samples, table, sigma=oceans.SIGMA).fractions,
        lambda: daqp_loop(samples, table),
        turns=3,
    )
    mix = tt.unmix(samples[:20_000], table, sigma=oceans.SIGMA)
    gap = np.abs(daqp_loop(samples[:20_000], table) - mix.fractions)[mix.unique].max(axis=None)
    print(
        f"| {sources} | {count:,} | {missing:.0%} | {kind.replace('_', ' ')} "
        f"| {(~mix.unique).mean():.0%} | {show(times[0])} "
        f"| {show(times[1])}, {times[1] / times[0]:.1f}× | {gap:.0e} |",
        flush=True,
    )


def race_pyompa(batch=4):
    """pyompa is much faster in small batches than in its default of one."""
    import pyompa

    samples, sources, options = gp15.load(full=True)
    ratios = options["processes"]["remineralization"]

    def peer():
        with contextlib.redirect_stdout(io.StringIO()):
            problem = pyompa.OMPAProblem(
                obs_df=samples,
                param_names=list(options["sigma"].index),
                convertedparam_groups=[
                    pyompa.ConvertedParamGroup("remineralization", ratios, False)
                ],
                param_weightings=dict(1 / options["sigma"]),
                endmembername_to_usagepenaltyfunc={
                    name: lambda _, values=values: values.to_numpy()
                    for name, values in options["penalties"].items()
                },
            )
            return problem.solve(sources.reset_index(), sources.index.name, batch_size=batch)

    ours = medians(lambda: tt.unmix(samples, sources, **options).fractions, turns=5)[0]
    theirs = medians(peer, turns=1)[0]
    print(f"\nFull GP15: {show(ours)}; pyompa {show(theirs)}, {theirs / ours:.0f}×")


def write_ocean(path, months):
    """Months × 50 depths × 360 × 720, in single precision, with land and a sea floor."""
    import netCDF4

    rng, sizes = np.random.default_rng(0), {"time": months, "depth": 50, "lat": 360, "lon": 720}
    axes = {"time": (0, months - 1), "depth": (5, 5000), "lat": (-50, 10), "lon": (0, 359.5)}
    with netCDF4.Dataset(path, "w") as file:
        for name, size in sizes.items():
            file.createDimension(name, size)
            axes[name] = np.linspace(*axes[name], size)
            file.createVariable(name, "f8", name)[:] = axes[name]
        for name in oceans.SIGMA:
            file.createVariable(name, "f4", list(sizes), fill_value=1e20)
        floor = 9000 * np.abs(np.sin(np.radians(axes["lon"]))) - 500
        for month, level in np.ndindex(months, 50):
            depth = np.full(720, axes["depth"][level])
            for name, values in oceans.section(rng, axes["lat"][:, None], depth)[0].items():
                file[name][month, level] = np.where(depth < floor, values, 1e20)
    return months * 50 * 360 * 720, np.mean(axes["depth"][:, None] < floor)


def time_grid(months):
    with tempfile.TemporaryDirectory() as folder:
        cells, wet = write_ocean(Path(folder) / "ocean.nc", months)
        ratios = ", ".join(f"{name}={ratio}" for name, ratio in oceans.REMINERALIZATION.items())
        command = [sys.executable, "-m", "tetherfit", "mix", "ocean.nc", "example:water_masses"]
        command += [f"--sigma={name}={error}" for name, error in oceans.SIGMA.items()]
        command += [f"--process=remineralization: {ratios}", "-o", "out.nc"]
        print(f"{cells:,} cells, {wet:.0%} of them sea\n")
        print("| Workers | Time | Peak memory |\n|---|---|---|")
        for jobs in (1, 2):
            start = time.perf_counter()
            child = subprocess.Popen(
                [*command, f"--jobs={jobs}"], cwd=folder, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0
            taken = time.perf_counter() - start
            print(f"| {jobs} | {taken:.0f} s | {usage.ru_maxrss * 1024 / 1e9:.2f} GB |", flush=True)
            (Path(folder) / "out.nc").unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["samples", "grid"], default="samples")
    parser.add_argument(
        "--months", type=int, default=8, help="the grid's size, 13 million cells each"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part == "grid":
        return time_grid(options.months)
    print("| Sources | Samples | Missing | Tracers | Tied | `unmix` | daqp | Largest difference |")
    print("|---" * 8 + "|")
    cases = [(n, 10**6, missing) for missing in (0, 0.1) for n in (4, 5, 6, 7)]
    for case in [*cases, (8, 10**6, 0), (12, 10**6, 0), (22, 10**6, 0), (5, 10**4, 0), (5, 300, 0)]:
        for kind in ("unrelated", "like_seawater"):
            race(kind, *case)
    return race_pyompa() if gp15.FOLDER.exists() and find_spec("pyompa") else None


if __name__ == "__main__":
    main()

"""Every public function and command, small and large, beside its fastest peer.

No other benchmark uses these shapes. Each case is (name, size, ours, peer's name, peer).
"""

import subprocess
import sys
import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import autograd
import autograd.numpy as anp
import numpy as np
import pandas as pd
import pydoe
import statsmodels.formula.api as smf
from iminuit import Minuit
from scipy import optimize, stats
from sklearn.linear_model import LinearRegression

import tetherfit as tt
from benchmarks import oceans
from benchmarks.experiments import composite, quadratic_terms, simulate
from benchmarks.peer import fit_common_axes
from benchmarks.speed_linear import by_lstsq, problem
from benchmarks.speed_mixing import daqp_loop
from benchmarks.speed_optimize import evolve, ours, random_goals
from benchmarks.timing import medians, ratio, show
from tetherfit import ad
from tetherfit.surfaces.terms import terms_of


def files(large, rng, folder):
    rows = 200_000 if large else 150
    table = pd.DataFrame(rng.normal(50, 9, (rows, 7)).round(3), columns=list("abcdefg"))
    table.insert(0, "site", rng.choice(["north", "south"], rows))
    table.to_csv(text := folder / "table.csv", index=False)
    table[:10_000].to_excel(book := folder / "table.xlsx", index=False)
    yield (
        "read_table, CSV",
        f"{rows:,} × 8",
        partial(tt.read_table, text),
        "pandas",
        partial(pd.read_csv, text),
    )
    peer = partial(pd.read_excel, book, engine="calamine")
    yield (
        "read_table, Excel",
        f"{min(rows, 10_000):,} × 8",
        partial(tt.read_table, book),
        "pandas",
        peer,
    )


def surfaces(large, rng, folder):
    q, p = (7, 5) if large else (4, 2)
    experiment, size = simulate(rng, composite(q, 5), p, "axes", 0.3), f"{q} factors, {p} responses"
    x, runs, named = experiment.design.settings, experiment.runs, experiment.columns
    y, fit = runs[named["responses"]].to_numpy(), experiment.fit()

    def by_hand():
        design = np.column_stack(
            [np.ones(len(x)), quadratic_terms(runs[named["factors"]].to_numpy())]
        )
        params, squares, *_ = np.linalg.lstsq(design, runs[named["responses"]].to_numpy())
        errors = np.outer(np.linalg.inv(design.T @ design).diagonal(), squares)
        return errors, np.linalg.eigh(terms_of(q).curvature(params.T))

    def by_root():
        slopes, (values, axes) = (
            fit.params["y1"].to_numpy(),
            np.linalg.eigh(terms_of(q).curvature(fit.params["y1"].to_numpy())),
        )
        pull = slopes[1 : q + 1] @ axes / 2
        roots = [
            optimize.brentq(
                lambda m, r=r: np.linalg.norm(pull / (m - values)) - r, values[-1] + 1e-9, 1e4
            )
            for r in radii
        ]
        return fit.predict(
            dict(zip(fit.factors, axes @ (pull / (np.c_[roots] - values)).T, strict=True)),
            interval="confidence",
        )

    radii, limits = np.arange(1, 21) / 10, dict.fromkeys(fit.responses, (-0.5, 0.5))
    at, goals = dict.fromkeys(fit.factors, 0.0), random_goals(q, p, 0)
    box = partial(
        stats.multivariate_t(
            fit.predict(at).iloc[0], np.ascontiguousarray(fit.resid_cov), df=fit.df_resid
        ).cdf,
        [0.5] * p,
        lower_limit=[-0.5] * p,
    )
    yield "fit_surfaces", size, lambda: experiment.fit().bse, "NumPy by hand", by_hand
    yield (
        "fit_surfaces, shared axes",
        size,
        partial(experiment.fit, "axes"),
        "SLSQP, JAX",
        partial(fit_common_axes, x, y, experiment.design.blocks, "jax"),
    )
    yield "compare_surfaces", size, partial(tt.compare_surfaces, runs, **named), None, None
    yield "ridge_path", size, partial(fit.ridge_path, "y1", radii), "brentq", by_root
    yield "optimize", size, partial(ours, *goals), "evolution", partial(evolve, *goals)
    yield "probability", size, partial(fit.probability, at, limits=limits), "SciPy", box
    yield (
        "make_design",
        f"{q} factors",
        partial(tt.make_design, dict.fromkeys(fit.factors, (1, 2))),
        "pydoe",
        lambda: pd.DataFrame(rng.permutation(pydoe.ccdesign(q))),
    )
    yield (
        "plot",
        size,
        lambda: tt.plot(fit, responses="y1").savefig(folder / "plot.png"),
        None,
        None,
    )
    yield "write_report", size, partial(tt.write_report, fit, folder / "report.html"), None, None


def linear(large, rng, folder):
    rows, columns = (300_000, 12) if large else (60, 4)
    (G, d), size = problem(rows, columns), f"{rows:,} × {columns}"
    table = pd.DataFrame(
        {"y": d, "a": G[:, 0], "b": G[:, 1], "site": rng.choice(list("pqr"), rows)}
    )
    formula, (x, y) = "y ~ a * b + C(site)", (G[:, 0].copy(), G[:, 0] + G[:, 1])
    positive = tt.ConstrainedRegressor(bounds=(0, None))
    yield (
        "fit_linear",
        size,
        lambda: tt.fit_linear(G, d).cov_params(),
        "lstsq",
        partial(by_lstsq, G, d),
    )
    yield (
        "fit_linear, m ≥ 0",
        size,
        partial(tt.fit_linear, G, d, bounds=(0, None)),
        "nnls",
        partial(optimize.nnls, G, d),
    )
    count = 20_000 if large else 200
    blends = np.maximum(rng.normal(size=(count, 7)), 0) @ (parts := rng.random((80, 7))).T
    blends += rng.normal(0, 0.05, blends.shape)
    yield (
        "fit_linear, m ≥ 0, many d",
        f"80 × 7, {count:,} of them",
        lambda: tt.fit_linear(parts, blends.T, bounds=(0, None)).params,
        "nnls",
        lambda: [optimize.nnls(parts, blend) for blend in blends],
    )
    yield (
        "fit_formula",
        f"{rows:,} rows",
        lambda: tt.fit_formula(formula, table).bse,
        "statsmodels",
        lambda: smf.ols(formula, table).fit().bse,
    )
    yield (
        "ConstrainedRegressor",
        size,
        partial(positive.fit, G, d),
        "scikit-learn",
        partial(LinearRegression(positive=True).fit, G, d),
    )
    yield (
        "fit_line",
        f"{rows:,} points",
        lambda: tt.fit_line(x, y, method="ols").bse,
        "linregress",
        partial(stats.linregress, x, y),
    )
    yield "compare_lines", f"{rows:,} points", lambda: tt.compare_lines(x, y).table, None, None


def growth(t, low, high, middle, rate):
    return low + (high - low) / (1 + np.exp(-rate * (t - middle)))


def nonlinear(large, rng, folder):
    count = 300_000 if large else 40
    t, x = np.linspace(0, 10, count), rng.normal(size=(count, 4))
    y, counts, start = (
        rng.normal(growth(t, 1, 9, 4, 1.2), 0.3),
        rng.poisson(np.exp(x @ [0.5, 0, -0.3, 0.1])),
        [0, 8, 5, 1],
    )

    def loglike(p, xp=np):
        return xp.sum(counts * (eta := x @ p) - xp.exp(eta))

    def minuit():
        search = Minuit(lambda p: -loglike(p), np.zeros(4))
        search.errordef, search.strategy = Minuit.LIKELIHOOD, 0
        return search.migrad().hesse()

    def links(z, xp=np):
        return xp.sqrt(1 + (z[1:] - z[:-1]) ** 2) * xp.cosh(z[1:])

    def chain(z, xp=np):
        return xp.sum(links(z, xp))

    size, z = f"{count:,} points", rng.normal(size=400 if large else 12)
    yield (
        "fit_curve",
        size,
        lambda: tt.fit_curve(growth, t, y, start).bse,
        "curve_fit",
        partial(optimize.curve_fit, growth, t, y, start),
    )
    yield (
        "fit_likelihood",
        size,
        lambda: tt.fit_likelihood(loglike, np.zeros(4)).bse,
        "iminuit",
        minuit,
    )
    derivatives = {
        "gradient": (chain, autograd.grad, ()),
        "value_and_gradient": (chain, autograd.value_and_grad, ()),
        "hessian": (chain, autograd.hessian, ()),
        "jacobian": (links, autograd.jacobian, ()),
        "jvp": (links, lambda f: lambda z, v: autograd.make_jvp(f)(z)(v), (z[::-1].copy(),)),
    }
    for name, (function, peer, more) in derivatives.items():
        mine, other = getattr(ad, name)(function), peer(partial(function, xp=anp))
        yield (
            f"ad.{name}",
            f"{len(z)} inputs",
            partial(mine, z, *more),
            "autograd",
            partial(other, z, *more),
        )


def mixing(large, rng, folder):
    count, sources = (400_000, 9) if large else (120, 3)
    table = oceans.like_seawater(rng, sources)
    samples, size = (
        oceans.mixtures(rng, table, count, 0.02)[0],
        f"{count:,} samples, {sources} sources",
    )
    yield (
        "unmix",
        size,
        lambda: tt.unmix(samples, table, sigma=oceans.SIGMA).fractions,
        "daqp",
        partial(daqp_loop, samples, table),
    )


def commands(large, rng, folder):
    """The peer is a bare script that imports the usual libraries, reads the file and fits."""
    rows = 100_000 if large else 80
    table = oceans.mixtures(rng, oceans.WATER_MASSES, rows)[0].round(3)
    table.to_csv(folder / "samples.csv", index=False)
    run = partial(subprocess.run, check=True, capture_output=True, cwd=folder)
    script = "import numpy, pandas, scipy.optimize; t = pandas.read_csv('samples.csv').to_numpy()"
    script += "; numpy.linalg.lstsq(t[:, 1:], t[:, 0])"
    given = {
        "surface": ["-x", "theta", "-x", "oxygen", "-y", "nitrate"],
        "linear": ["nitrate ~ theta + oxygen"],
        "line": ["-x", "phosphate", "-y", "nitrate"],
        "curve": ["nitrate ~ a * exp(k * theta)", "-s", "a=30", "-s", "k=-0.1"],
        "mix": ["example:water_masses"],
    }
    ours = [sys.executable, "-m", "tetherfit"]
    for name, words in given.items():
        yield (
            f"tetherfit {name}",
            f"{rows:,} rows",
            partial(run, [*ours, name, "samples.csv", *words]),
            "a script",
            partial(run, [sys.executable, "-c", script]),
        )
    if not large:
        yield (
            "tetherfit design",
            "2 factors",
            partial(run, [*ours, "design", "-x", "a=1:2", "-x", "b=1:2"]),
            None,
            None,
        )
        yield "tetherfit demo", "", partial(run, [*ours, "demo"]), None, None


def race(size, mine, peer):
    taken, *other = medians(mine, *filter(None, [peer]), turns=3)
    return [size, show(taken), "".join(ratio(each / taken) for each in other)]


def memory(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return f"{peak:.0f} MB" if peak >= 0.5 else "< 1 MB"


def main():
    warnings.simplefilter("ignore")
    print("| Work | Peer | Small | Time | Ratio | Large | Time | Ratio | Memory |")
    print("|---" * 9 + "|")
    for family in (files, surfaces, linear, nonlinear, mixing, commands):
        rows = {}
        for large in (False, True):
            with TemporaryDirectory() as folder:
                cases = family(large, np.random.default_rng(8), Path(folder))
                for name, size, mine, rival, peer in cases:
                    if any(word in name for word in sys.argv[1:] or [""]):
                        rows.setdefault(name, [rival or ""]).extend(race(size, mine, peer))
                        rows[name] += [memory(mine)] if large and family is not commands else []
        for name, cells in rows.items():
            function, comma, variant = name.partition(", ")
            cells = [f"`{function}`{comma}{variant}", *cells, *[""] * (8 - len(cells))]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

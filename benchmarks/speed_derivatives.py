"""`tetherfit.ad` beside autograd, SciPy's differences and compiled JAX, on one thread.

Rivals take turns, and each time is the median of those turns. Arguments pick rows by a word.
"""

import subprocess
import sys
import time
from functools import partial

import autograd
import autograd.numpy as anp
import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse
from scipy.optimize._numdiff import approx_derivative, group_columns

from benchmarks import functions
from benchmarks.timing import medians, show
from tetherfit import ad

jax.config.update("jax_enable_x64", True)


def compiled(transform):
    def prepare(make):
        derivative = jax.jit(transform(make(jnp)[0]))
        return lambda x: np.asarray(derivative(x))

    return prepare


def coloured_jax(pattern):
    """JAX has no sparse Jacobian, so give it the pattern and colours that SciPy gets."""
    colours, entries = group_columns(pattern), pattern.tocsr().tocoo()
    seeds, starts = np.eye(colours.max() + 1)[colours].T, pattern.tocsr().indptr

    def prepare(make):
        f = make(jnp)[0]
        pushed = jax.vmap(lambda x, seed: jax.jvp(f, (x,), (seed,))[1], (None, 0))
        values = jax.jit(lambda x, seeds, colours, rows: pushed(x, seeds)[colours, rows])
        held = [jnp.asarray(a) for a in (seeds, colours[entries.col], entries.row)]
        return lambda x: sparse.csr_array((np.asarray(values(x, *held)), entries.col, starts))

    return prepare


def race(name, make, ours, peer_name, peer, prepare_jax):
    if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
        return
    (f, x), with_jax = make(np), prepare_jax(make)
    ours(make(np)[0])(x)  # to load modules; the function below is still a new one
    start = time.perf_counter()
    ours(f)(x)
    middle = time.perf_counter()
    exact = with_jax(x)
    my_first, first = middle - start, time.perf_counter() - middle
    jobs = [partial(derivative, x) for derivative in (ours(f), peer(make), with_jax)]
    for job, tolerance in zip(jobs, (1e-10, 1e-5), strict=False):
        assert abs(job() - exact).max() < tolerance * abs(exact).max()
    mine, theirs, later = medians(*jobs)
    print(
        f"| {name} | {show(mine)} | {show(my_first)} | {peer_name} "
        f"| {show(theirs)}, {theirs / mine:.1f}× "
        f"| {show(first)}, {first / my_first:,.0f}× | {show(later)}, {later / mine:.2g}× |",
        flush=True,
    )


def against_autograd(kind, name, function, *sizes):
    ours, theirs, jaxs = {
        "Gradient": (ad.gradient, autograd.grad, jax.grad),
        "Hessian": (ad.hessian, autograd.hessian, jax.hessian),
    }[kind]
    make = lambda xp: function(xp, *sizes)  # noqa: E731
    race(
        f"{kind}, {name}", make, ours, "autograd", lambda make: theirs(make(anp)[0]), compiled(jaxs)
    )


def differences(**options):
    return lambda make: partial(approx_derivative, make(np)[0], method="2-point", **options)


def fresh_process():
    body = "print(np.asarray(grad(lambda x: xp.sum(xp.sin(x) ** 2))(np.arange(9.0))))"
    heads = [
        "from tetherfit.ad import gradient as grad; xp = np",
        "from autograd import grad, numpy as xp",
        "import jax, jax.numpy as xp; grad = lambda f: jax.jit(jax.grad(f))",
    ]
    commands = [[sys.executable, "-c", f"import numpy as np; {head}; {body}"] for head in heads]
    run = partial(subprocess.run, check=True, capture_output=True)
    mine, theirs, jaxs = medians(*(partial(run, command) for command in commands))
    print(
        f"| A fresh process to its first gradient | | {show(mine)} | autograd "
        f"| {show(theirs)}, {theirs / mine:.1f}× | {show(jaxs)}, {jaxs / mine:.1f}× | |"
    )


def assignment():
    def fill(x, n):
        y = np.zeros(n, like=x)
        y[0] = x[0]
        start = time.perf_counter()
        for i in range(1, 1000):
            y[i] = y[i - 1] * x[1]
        times.append((time.perf_counter() - start) / 999)
        return y[999]

    print("\n| Entries | One step of `y[i] = y[i - 1] * a` |\n|---|---|")
    for n in (10**3, 10**5, 10**7):
        times = []
        for _ in range(11):
            ad.gradient(fill)(np.ones(2), n)
        print(f"| {n:,} | {np.median(times) * 1e6:.1f} µs |")


def main():
    print(
        "| Work | tetherfit | Its first call | Peer | The peer's time "
        "| JAX, first call | JAX, later calls |"
    )
    print("|---" * 7 + "|")
    for kind in ("Gradient", "Hessian"):
        for p, n in (3, 28), (6, 82):
            for form in ("looped", "stacked"):
                name = f"canonical form, {p * (1 + 2 * p + p * p)} parameters, {form}"
                against_autograd(kind, name, functions.canonical, p, n, form == "looped")
        against_autograd(kind, "Rosenbrock, 1,000 parameters", functions.rosenbrock, 1000)
        against_autograd(kind, "GARCH, 500 steps", functions.garch, 500)
        against_autograd(kind, "logistic, 100,000 × 20", functions.logistic, 100_000, 20)
        against_autograd(kind, "kriging, 300 points", functions.kriging, 300)
    for n in (100_000, 250):
        gauss1 = partial(functions.gauss1, n=n)
        name = f"Jacobian, Gauss1, {n:,} × 8"
        race(name, gauss1, ad.jacobian, "differences", differences(), compiled(jax.jacfwd))
    for grid in ((250, 400), (25, 40)):
        pattern = functions.brusselator_pattern(*grid)
        race(
            f"Sparse Jacobian, Brusselator, {pattern.shape[0]:,} unknowns",
            lambda xp, grid=grid: functions.brusselator(xp, *grid),
            partial(ad.jacobian, sparse=True),
            "coloured differences",
            differences(sparsity=(pattern, group_columns(pattern))),
            coloured_jax(pattern),
        )
    if not sys.argv[1:] or "fresh" in sys.argv:
        fresh_process()
        assignment()


if __name__ == "__main__":
    main()

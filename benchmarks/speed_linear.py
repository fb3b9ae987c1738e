"""Least squares and lines beside their peers, on one thread: the estimate and its covariance."""

import tracemalloc
import warnings

import numpy as np
import statsmodels.api as sm
from scipy import sparse, stats
from scipy.linalg import lapack, solve_triangular
from scipy.optimize import LinearConstraint, nnls
from scipy.sparse.linalg import lsmr
from sklearn.linear_model import RidgeCV

import tetherfit as tt
from benchmarks.timing import medians, ratio, show


def problem(rows, columns, offset=0.0):
    rng = np.random.default_rng(rows + columns)
    G = offset + rng.normal(size=(rows, columns))
    return G, G @ rng.normal(size=columns) + rng.normal(size=rows)


def ours(G, d, **options):
    fit = tt.fit_linear(G, d, **options)
    return fit.params, fit.cov_params()


def by_lstsq(G, d):
    m, (misfit,), *_ = np.linalg.lstsq(G, d)
    return m, np.linalg.inv(G.T @ G) * misfit / (len(d) - len(m))


def by_dgglse(G, d, F, h):
    work = int(lapack.dgglse_lwork(*G.shape, len(h))[0])
    _, _, turned, m, _ = lapack.dgglse(G, F, d, h, lwork=work)
    left, C = turned[len(m) - len(h) :], np.linalg.inv(G.T @ G)
    return m, (C - C @ F.T @ np.linalg.solve(F @ C @ F.T, F @ C)) * (left @ left) / len(left)


def by_statsmodels(G, d, F=None, h=None):
    """It has no constrained OLS, so eliminate the equalities first, as a careful user would."""
    if F is None:
        fit = sm.OLS(d, G).fit()
        return fit.params, fit.cov_params()
    frame, triangle = np.linalg.qr(F.T, "complete")
    start = frame[:, : len(h)] @ solve_triangular(triangle[: len(h)], h, trans="T")
    free = frame[:, len(h) :]
    m, cov = by_statsmodels(G @ free, d - G @ start)
    return start + free @ m, free @ cov @ free.T


def race(name, mine, peers, turns=7, tolerance=1e-6):
    for peer in peers.values():
        for found, expected in zip(mine(), peer(), strict=False):
            assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max(), name
    taken, *others = medians(mine, *peers.values(), turns=turns)
    cells = [f"{key} {show(t)}, {ratio(t / taken)}" for key, t in zip(peers, others, strict=True)]
    print(f"| {name} | {show(taken)} | {'; '.join(cells)} |", flush=True)


def plain(rows, columns, offset=0.0, equalities=True):
    G, d = problem(rows, columns, offset)
    name = f"{rows:,} × {columns}" + f", columns offset by {offset:g}" * bool(offset)
    peers = {"`lstsq`": lambda: by_lstsq(G, d), "statsmodels": lambda: by_statsmodels(G, d)}
    race(name, lambda: ours(G, d), peers, tolerance=1e-6 * (1 + offset))
    if equalities:
        F, h = np.random.default_rng(0).normal(size=(3, columns)), np.ones(3)
        peers = {"`dgglse`": lambda: by_dgglse(G, d, F, h)}
        peers["statsmodels"] = lambda: by_statsmodels(G, d, F, h)
        tied = LinearConstraint(F, h, h)
        race(f"{name}, 3 equalities", lambda: ours(G, d, constraints=tied), peers)


def non_negative(rows, columns):
    G, d = problem(rows, columns)
    peers = {"`nnls`": lambda: nnls(G, d)[:1]}
    race(f"{rows:,} × {columns}, m ≥ 0", lambda: ours(G, d, bounds=(0, None)), peers)


def leave_one_out(rows, columns):
    (G, d), dampings = problem(rows, columns), np.geomspace(1e-3, 1e3, 100)
    peers = {"`RidgeCV`": lambda: [RidgeCV(dampings, fit_intercept=False).fit(G, d).coef_]}
    name = f"{rows:,} × {columns}, leave-one-out over 100 λ"
    race(name, lambda: ours(G, d, damping="loo", dampings=dampings), peers)


def line(count):
    x, y = problem(count, 1)
    x = x[:, 0]
    peers = {"`linregress`": lambda: [stats.linregress(x, y).slope]}
    race(f"A line through {count:,} points", lambda: [tt.fit_line(x, y).slope], peers)


def large(rows=10**6, columns=10**5):
    rng = np.random.default_rng(0)
    places = rng.integers(columns, size=5 * rows)
    G = sparse.csr_array(
        (rng.normal(size=5 * rows), places, 5 * np.arange(rows + 1)), (rows, columns)
    )
    d = G @ rng.normal(size=columns) + rng.normal(size=rows)
    peers = {"`lsmr`": lambda: lsmr(G, d, 1.0, 1e-13, 1e-13)[:1]}
    name = f"Sparse, {rows:,} × {columns:,}, damped"
    race(name, lambda: [tt.fit_linear(G, d, damping=1.0).params], peers, turns=3)
    tied = LinearConstraint(sparse.random_array((10, columns), density=0.01, rng=rng), 1, 1)

    def constrained():
        return tt.fit_linear(G, d, sigma=1, damping=1.0, constraints=tied)

    fit = constrained()
    times = medians(constrained, lambda: fit.standard_errors([7]), turns=3)
    print(f"| The same with 10 equalities | {show(times[0])} | |")
    print(f"| Each standard error of that | {show(times[1])} | |")


def memory():
    G, d = problem(10**6, 20)
    tracemalloc.start()
    ours(G, d)
    print(
        f"\nExtra memory at 1,000,000 × 20: {tracemalloc.get_traced_memory()[1] / G.nbytes:.2f} of "
        "G"
    )


def main():
    warnings.simplefilter("ignore", tt.FitWarning)
    print("| Work | tetherfit | Peers |\n|---|---|---|")
    plain(10**4, 50)
    plain(10**6, 20)
    plain(100, 5, equalities=False)
    plain(10**5, 20, offset=100, equalities=False)
    non_negative(5000, 200)
    non_negative(100, 10)
    leave_one_out(10**4, 50)
    leave_one_out(500, 100)
    line(30)
    line(10**6)
    large()
    memory()


if __name__ == "__main__":
    main()

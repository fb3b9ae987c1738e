"""Constrained least squares in exact fractions, by trying every set of active constraints."""

from fractions import Fraction
from itertools import combinations

import numpy as np

TINY = Fraction(1, 10**80)  # a damping that only breaks ties

exactly = np.vectorize(Fraction, otypes=[object])


def solve(a, b):
    """The solution of a square system, or None if it is singular."""
    work = np.column_stack([a, b])
    for i in range(len(work)):
        pivot = next((j for j in range(i, len(work)) if work[j, i]), None)
        if pivot is None:
            return None
        work[[i, pivot]] = work[[pivot, i]]
        work[i] = work[i] / work[i, i]
        others = np.arange(len(work)) != i
        work[others] -= np.outer(work[others, i], work[i])
    return work[:, len(work) :]


def constrained(G, d, F, h, A, b, damping=TINY):
    """The m of least misfit with Fm = h and Am ≥ b, for independent F; None if there is none."""
    G, d, F, h, A, b = (exactly(np.array(a, float)) for a in (G, d, F, h, A, b))
    width = G.shape[1]
    curvature = G.T @ G + exactly(np.eye(width)) * damping
    for count in range(width - len(F) + 1):
        for held in map(list, combinations(range(len(A)), count)):
            rows, limits = np.vstack([F, A[held]]), np.concatenate([h, b[held]])
            system = np.block([[curvature, rows.T], [rows, exactly(np.zeros((len(rows),) * 2))]])
            found = solve(system, np.concatenate([G.T @ d, limits]))
            if found is not None:
                m, pulls = found[:width, 0], found[width + len(F) :, 0]
                if all(A @ m >= b) and all(pulls <= 0):
                    return m.astype(float)
    return None


def random_problem(rng):
    """Small whole numbers, so that ties, repeated rows and degenerate corners are common."""
    width = rng.integers(1, 5)
    G = rng.integers(-2, 3, (rng.integers(1, 8), width))
    if width > 1 and rng.random() < 0.3:
        G[:, 0] = G[:, -1] * rng.integers(0, 3)
    F = rng.integers(-2, 3, (rng.integers(0, min(width, 2) + 1), width))
    F = F if np.linalg.matrix_rank(np.vstack([F, np.zeros(width)])) == len(F) else F[:0]
    A = rng.integers(-1, 2, (rng.integers(0, 4), width))
    inside = rng.integers(-2, 3, width)
    b = A @ inside - rng.integers(-1 if rng.random() < 0.2 else 0, 2, len(A))
    lower = np.where(rng.random(width) < 0.5, inside - rng.integers(0, 2, width), -np.inf)
    return G, rng.integers(-5, 6, len(G)), F, F @ inside, A, b, lower

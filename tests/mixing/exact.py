"""An oracle for ties: the fit with a vanishing penalty on size, in rational arithmetic."""

from fractions import Fraction

import numpy as np

EPSILON = Fraction(1, 10**40)


def _solve(matrix, right):
    rows = np.column_stack([matrix, right])
    for i in range(len(rows)):
        pivot = i + next(j for j, entry in enumerate(rows[i:, i]) if entry)
        rows[[i, pivot]] = rows[[pivot, i]]
        rows[i] /= rows[i, i]
        others = np.arange(len(rows)) != i
        rows[others] -= np.outer(rows[others, i], rows[i])
    return rows[:, -1]


def least_norm(matrix, target, sources, closed=True):
    """Minimize ‖Mz − b‖² + ε‖fractions‖² + ε²‖amounts‖² over z ≥ 0, by Murty's method."""
    matrix, target = (np.vectorize(Fraction, [object])(a) for a in (matrix, target))
    n = matrix.shape[1]
    mass = np.array([Fraction(closed and j < sources) for j in range(n)])
    hessian = matrix.T @ matrix + np.diag([EPSILON ** (1 + (j >= sources)) for j in range(n)])
    system = np.block([[hessian, mass[:, None]], [mass, np.array([Fraction(not closed)])]])
    right, used = np.append(matrix.T @ target, Fraction(closed)), np.ones(n + 1, bool)
    while True:
        z = np.full(n + 1, Fraction(0))
        z[used] = _solve(system[np.ix_(used, used)], right[used])
        wrong = np.flatnonzero(np.where(used, z, system @ z - right)[:n] < 0)
        if not len(wrong):
            return z[:n].astype(float)
        used[wrong[0]] ^= True

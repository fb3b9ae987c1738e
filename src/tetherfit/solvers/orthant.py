"""The chance that a multivariate t vector lies in a box, by Genz's separation of variables."""

from functools import cache

import numpy as np
from scipy import special

from tetherfit.solvers.arrays import Floats


@cache
def lattice(count: int, dimensions: int) -> Floats:
    """Points spread evenly through the unit cube: multiples of the roots of primes."""
    primes = [n for n in range(2, 200) if all(n % divisor for divisor in range(2, n))]
    return np.outer(np.arange(count) + 0.5, np.sqrt(primes[:dimensions])) % 1


@cache
def _scales(count: int, df: float) -> Floats:
    return np.sqrt(special.chdtri(df, (np.arange(count) + 0.5) / count) / df)


def box_probability(
    lower: Floats, upper: Floats, correlation: Floats, df: float, count: int
) -> Floats:
    """For each row of standardized limits and its matrix, from `count` fixed points.

    Each variable is drawn within its limits given those before, so the result is smooth in them.
    It is most accurate with the tightest limits first.
    """
    size = lower.shape[1]
    root = np.linalg.cholesky(correlation + 1e-10 * np.eye(size))
    scales, uniform = _scales(count, df), 1 - np.abs(2 * lattice(count, size - 1).T - 1)
    chance, draws = np.ones((len(lower), count)), np.zeros((len(lower), size, count))
    for i in range(size):
        mean, spread = (root[:, i, None, :i] @ draws[:, :i])[:, 0], root[:, i, i, None]
        low, high = ((limit[:, i, None] * scales - mean) / spread for limit in (lower, upper))
        # The upper tail is mirrored into the lower, where small chances keep their digits.
        sign = np.where(lower[:, i, None] > 0, -1, 1)
        start, end = special.ndtr(sign * low), special.ndtr(sign * high)
        chance *= np.maximum(sign * (end - start), 0)
        if i < size - 1:
            share = np.clip(start + uniform[i] * (end - start), 1e-300, 1 - 1e-16)
            draws[:, i] = sign * special.ndtri(share)
    return chance.mean(axis=1)

"""QR factorization of a tall matrix in flat memory, with an intercept for each group of rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tetherfit.solvers.arrays import Floats, Ints

_CHUNK = 4096


def chunks(count: int) -> Iterator[slice]:
    """Slices that cover `count` rows in pieces that fit a processor's cache."""
    return (slice(first, first + _CHUNK) for first in range(0, max(count, 1), _CHUNK))


def factor_within_groups(
    rows: Callable[[slice], Floats], width: int, group: Ints, sizes: Ints
) -> tuple[Floats, Floats]:
    """Each group's mean row, and the square triangular factor of the rows less their group's mean.

    Centring stands in for a column of ones for each group, and keeps the digits of a column that
    has a large offset. An empty group's mean is zero.
    """
    sums = np.zeros(len(sizes) * width)
    for chunk in chunks(len(group)):
        cell = group[chunk, None] * width + np.arange(width)
        sums += np.bincount(cell.ravel(), rows(chunk).ravel(), len(sums))
    means = sums.reshape(-1, width) / np.maximum(sizes, 1)[:, None]

    triangle: Any = np.zeros((width, width))
    for chunk in chunks(len(group)):
        centred = rows(chunk) - means[group[chunk]]
        triangle = np.linalg.qr(np.concatenate([triangle, centred]), mode="r")
    return means, triangle

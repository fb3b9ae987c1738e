"""Well-conditioned least squares within bounds, for many targets at once.

This is block principal pivoting. Each turn holds every entry that is out of bounds, and frees
every one that pulls inwards. It is quick but not sure, so it says which answers it can vouch for.
"""

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints, powers_of_two

MOST_ENTRIES, WORST_CONDITION = 300, 1e4  # it factors a matrix a turn, and squares the condition
_CHUNK = 2**18  # numbers in the matrices of one batch
_BOLD_TURNS = 8  # after these it changes one entry a turn, which cannot go round in circles
_CLEAR, _LEVEL = 1e-9, 1e-13  # shares of the problem's size that are, and are not, more than zero


def in_box(
    matrix: Floats, sizes: Floats, targets: Floats, best: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, Ints, Bools]:
    """For each row of `targets`: the answer, how many of its entries are free, and if it is sure.

    The count is −1 if an entry is on a bound that does not push it, and so could be either.
    `best` has the answers without the bounds, and `sizes` the lengths of the matrix's columns.
    """
    scales = powers_of_two(sizes)
    matrix, points, lower, upper = matrix / scales, best * scales, lower * scales, upper * scales
    sides = np.sign(points - np.minimum(np.maximum(points, lower), upper))
    step = 1 + _CHUNK // matrix.size
    for first in range(0, len(points), step):
        some = slice(first, first + step)
        _pivot(matrix, targets[some], points[some], sides[some], lower, upper)

    points = np.minimum(np.maximum(points, lower), upper)
    slopes, free = (points @ matrix.T - targets) @ matrix, sides == 0
    size = np.sqrt(np.vecdot(points, points) + np.vecdot(targets, targets))[:, None]
    margins = np.where(free, np.minimum(points - lower, upper - points), -sides * slopes)
    sure = (margins >= -_LEVEL * size) & (np.abs(slopes * free) <= _LEVEL * size)
    counts = np.where((margins >= _CLEAR * size).all(axis=1), free.sum(axis=1), -1)
    return points / scales, counts, sure.all(axis=1)


def _pivot(
    matrix: Floats, targets: Floats, points: Floats, sides: Floats, lower: Floats, upper: Floats
) -> None:
    """Bring `points` and `sides` (−1 at a lower bound, +1 at an upper) to the optimum, in place."""
    gram, identity = matrix.T @ matrix, np.eye(len(lower))
    open_ = np.flatnonzero(sides.any(axis=1))
    for turn in range(_BOLD_TURNS + 5 * len(lower)):
        if not len(open_):
            return
        side, target = sides[open_], targets[open_]
        free = side == 0
        x = np.where(free, points[open_], np.where(side > 0, upper, lower))
        system = np.where(free[:, None] & free[..., None], gram, identity)
        slopes = (x @ matrix.T - target) @ matrix
        x -= np.linalg.solve(system, (slopes * free)[..., None])[..., 0]
        slopes = (x @ matrix.T - target) @ matrix

        noise = _LEVEL / 10 * np.sqrt(np.vecdot(target, target))[:, None]
        beyond = np.sign(x - np.minimum(np.maximum(x, lower), upper))
        wanted = beyond + side * (side * slopes < noise)
        wrong = wanted != side
        going = wrong.any(axis=1)
        if turn >= _BOLD_TURNS:
            wanted = np.where(wrong.cumsum(axis=1) == 1, wanted, side)
        if (done := np.flatnonzero(~going)).size:  # a second step mends what squaring has lost
            x[done] -= np.linalg.solve(system[done], (slopes * free)[done, :, None])[..., 0]
        points[open_], sides[open_] = x, wanted
        open_ = open_[going]

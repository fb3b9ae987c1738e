"""How far sums of z can move among the answers that fit equally well: a batched simplex method."""

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.blends.problem import RANK, Blends

_PIVOT = 1e-9


def extremes(blends: Blends, z: Floats, sums: Floats) -> Floats:
    """The least and greatest of each of the `sums` of z, as 2 × samples × sums.

    A limit is NaN if the simplex method reaches its iteration limit.
    """
    slopes, terms = blends.slopes(z)
    movable = blends.usable & ((z > 0) | (slopes <= 1e-9 * terms))
    tableau = _Tableau(blends, movable, z)
    found = [[sign * tableau.maximize(sign * row) for row in sums] for sign in (-1, 1)]
    return np.array(found).mT


class _Tableau:
    """The moves that keep the fit: row i fixes entry `basis[i]`, given those outside the basis.

    A last, idle entry is the basis of rows that fix nothing.
    """

    def __init__(self, blends: Blends, movable: Bools, z: Floats) -> None:
        sizes, each = blends.unit, np.arange(len(z))
        columns = blends.columns[blends.which] * movable[:, None]
        columns[:, -1] *= sizes
        _, values, rows = np.linalg.svd(columns, full_matrices=False)
        kept = values > RANK * np.maximum(sizes, values[:, :1])
        rows = (rows * kept[..., None])[:, : kept.sum(axis=1).max(initial=0)]
        self._rows = np.pad(rows * movable[:, None], ((0, 0), (0, 0), (0, 1)))
        self._z, self._movable = np.pad(z, ((0, 0), (0, 1))), np.pad(movable, ((0, 0), (0, 1)))
        self._basis = np.full(rows.shape[:2], blends.width)
        for row in range(rows.shape[1]):
            some = each[kept[:, row]]
            self._pivot(some, np.full(len(some), row), np.abs(self._rows[some, row]).argmax(axis=1))

    def _pivot(self, samples: Ints, row: Ints, entry: Ints) -> None:
        rows, each = self._rows[samples], np.arange(len(samples))
        chosen = rows[each, row] / rows[each, row, entry, None]
        rows -= rows[each, :, entry, None] * chosen[:, None]
        rows[each, row] = chosen
        self._rows[samples], self._basis[samples, row] = rows, entry

    def maximize(self, weights: Floats) -> Floats:
        """Each search starts where the last one ended. The first need not start at a corner."""
        weights, open_ = np.append(weights, 0), np.arange(len(self._z))
        unbounded = np.zeros(len(open_), bool)
        for turn in range(100 * len(weights)):
            gains = weights - (weights[self._basis[open_]][:, None] @ self._rows[open_])[:, 0]
            merit = np.where(self._z[open_] > 0, np.abs(gains), gains) * self._movable[open_]
            # After many turns, take the first entry that gains: Bland's rule against cycles.
            entry = (merit > _PIVOT if turn > 2 * len(weights) else merit).argmax(axis=1)
            going = np.flatnonzero(merit[np.arange(len(open_)), entry] > _PIVOT)
            if not len(going):
                return np.where(unbounded, np.inf, self._z @ weights)
            open_, entry, each = open_[going], entry[going], np.arange(len(going))
            z, basis, sign = self._z[open_], self._basis[open_], np.sign(gains[going, entry])

            move = np.zeros(z.shape)
            move[each[:, None], basis] = -sign[:, None] * self._rows[open_, :, entry]
            move[each, entry] = sign
            # Of the entries that reach zero together, the fastest gives the safest pivot.
            room = np.divide(z + 1e-14, -move, out=np.full(z.shape, np.inf), where=move < -_PIVOT)
            leaving = room.argmin(axis=1)
            stops = np.isfinite(room[each, leaving])
            step = np.divide(z[each, leaving], -move[each, leaving], out=0.0 * each, where=stops)
            z = np.maximum(z + step[:, None] * move, 0)
            z[each[stops], leaving[stops]] = 0
            self._z[open_], unbounded[open_] = z, ~stops

            some, row = np.nonzero((basis == leaving[:, None]) & stops[:, None])
            self._pivot(open_[some], row, entry[some])
            open_ = open_[stops]
        maxima = np.where(unbounded, np.inf, self._z @ weights)
        maxima[open_] = np.nan
        return maxima

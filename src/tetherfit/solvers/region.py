"""The set that bounds, linear rows and nonlinear functions allow, and how to stay in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.polyhedron import Polyhedron
from tetherfit.solvers.smooth import Smooth

_TOUCHING = 1e-11  # of the terms in a constraint
_ROUNDING = 4e-16


@dataclass(frozen=True)
class Region:
    """lower ≤ (x, matrix·x, curved(x)) ≤ upper, numbered in that order."""

    matrix: Floats
    lower: Floats
    upper: Floats
    curved: tuple[Smooth, ...] = ()

    @cached_property
    def equalities(self) -> Bools:
        return self.lower == self.upper

    @cached_property
    def unlimited(self) -> bool:
        return not (np.isfinite(self.lower) | np.isfinite(self.upper)).any()

    @property
    def flat(self) -> Region:
        """The bounds and the linear rows."""
        count = sum(self.matrix.shape)
        return Region(self.matrix, self.lower[:count], self.upper[:count])

    def only(self, kept: Bools) -> Region:
        lower, upper = np.where(kept, self.lower, -np.inf), np.where(kept, self.upper, np.inf)
        return Region(self.matrix, lower, upper, self.curved)

    def holding(self, place: int, value: float) -> Region:
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[place] = upper[place] = value
        return Region(self.matrix, lower, upper, self.curved)

    def levels(self, x: Floats) -> Floats:
        return np.concatenate([x, self.matrix @ x, *(part.value(x) for part in self.curved)])

    def normals(self, x: Floats) -> Floats:
        """The slopes of all but the bounds, a row each."""
        if not self.curved:
            return self.matrix
        return np.vstack([self.matrix, *(part.jacobian(x)[1] for part in self.curved)])

    def steps_from(self, x: Floats) -> Polyhedron:
        """The steps that keep inside the region, to first order."""
        levels = self.levels(x)
        return Polyhedron(self.normals(x), self.lower - levels, self.upper - levels)

    def bend(self, x: Floats, multipliers: Floats) -> Floats:
        """The constraints' part of the Lagrangian's Hessian."""
        total, first = np.zeros((len(x), len(x))), sum(self.matrix.shape)
        for part in self.curved:
            if (weights := multipliers[first : first + part.count]).any():
                total += part.hessian(x, weights)
            first += part.count
        return total

    def bent(self, x: Floats, other: Floats) -> Floats:
        """How far each level at another point is from what its slopes at x foretell."""
        if not self.curved:
            return np.zeros(len(self.lower))
        change = np.append(other - x, self.normals(x) @ (other - x))
        return self.levels(other) - self.levels(x) - change

    def touching(self, x: Floats, steps: Polyhedron, spreads: Floats) -> Ints:
        """−1 for each constraint at its lower limit, and +1 for each at its upper or at both."""
        margin = _TOUCHING * np.concatenate([spreads, np.abs(steps.matrix) @ (np.abs(x) + spreads)])
        return np.where(self.equalities | (steps.upper <= margin), 1, -1 * (steps.lower >= -margin))

    def restored(
        self, x: Floats, sides: Ints, tangent: Tangent, snap: bool = True
    ) -> Floats | None:
        """A point near x that is inside, and on the limits in `sides`. None if none is near.

        It is Broyden's method, from the slopes of `tangent` for as long as they serve. Without
        `snap`, a parameter that is held at a bound stays as near to it as it is.
        """
        width, normals, sides = len(x), tangent.normals, sides.copy()
        lower, upper = self.lower[:width], self.upper[:width]
        if snap:
            x = np.where(sides[:width], np.where(sides[:width] > 0, upper, lower), x)
        inverse, before, fresh, latest = tangent.inverse, np.inf, False, None
        for _ in range(60):
            sides[:width] += (sides[:width] == 0) * _beyond(x, lower, upper)
            x = np.clip(x, lower, upper)
            if not len(normals):
                return x
            levels = self.levels(x)
            sides += (sides == 0) * _beyond(levels, self.lower, self.upper)
            gaps = np.where(sides, np.where(sides > 0, self.upper, self.lower) - levels, 0)[width:]
            terms = np.abs(normals) @ (np.abs(x) + 1e-3 * tangent.spreads) + np.abs(levels[width:])
            terms += 1e-300
            worst = float(np.max(np.abs(gaps) / terms))
            if worst <= _ROUNDING or before / 2 < worst <= _TOUCHING / 10:
                return x
            same = np.array_equal(sides != 0, tangent.held)
            if not np.isfinite(worst + levels.sum()) or (same and fresh and worst > before):
                return None
            fresh = worst > 0.8 * before and bool(self.curved)
            if fresh and not np.isfinite(normals := self.normals(x)).all():
                return None
            if fresh or not same:
                tangent = Tangent(normals, sides != 0, tangent.spreads)
                inverse = tangent.inverse
            elif latest is not None and (closed := (latest - gaps) / terms).any():
                inverse = inverse + np.outer(inverse @ gaps, closed / terms / (closed @ closed))
            x, before, latest = x + inverse @ gaps, worst, gaps
        return None


def _beyond(levels: Floats, lower: Floats, upper: Floats) -> Ints:
    return 1 * (levels > upper) - (levels < lower)


class Tangent:
    """The steps that keep the `held` constraints as they are. Length is measured in `spreads`.

    `basis` spans those steps, and `inverse` gives the shortest step that changes the held rows by
    given amounts.
    """

    def __init__(self, normals: Floats, held: Bools, spreads: Floats) -> None:
        width = len(spreads)
        self.normals, self.held, self.spreads = normals, held, spreads
        free, rows = np.flatnonzero(~held[:width]), np.flatnonzero(held[width:])
        self.inverse = np.zeros((width, len(normals)))
        self.basis = np.diag(spreads)[:, free]
        if rows.size and free.size:
            scaled = normals[rows] @ self.basis
            lengths = np.linalg.norm(scaled, axis=1) + 1e-300
            left, values, right = np.linalg.svd(scaled / lengths[:, None])
            rank = np.count_nonzero(values > 1e-10)
            across = right.T * spreads[free, None]
            self.inverse[np.ix_(free, rows)] = (
                across[:, :rank] / values[:rank] @ (left[:, :rank].T / lengths)
            )
            self.basis = np.zeros((width, len(free) - rank))
            # What the constraints fix between them is fixed exactly.
            moves = np.abs(right[rank:]).max(axis=0, initial=0) > 1e-14
            self.basis[free] = across[:, rank:] * moves[:, None]

    def multipliers(self, gradient: Floats) -> Floats:
        """For every constraint, the multiplier that best cancels a gradient."""
        of_rows = -gradient @ self.inverse
        of_bounds = -(gradient + of_rows @ self.normals) * self.held[: len(gradient)]
        return np.concatenate([of_bounds, of_rows]) + 0.0


def pressed(
    gradient: Floats, normals: Floats, sides: Ints, equalities: Bools, spreads: Floats
) -> tuple[Tangent, Floats]:
    """Of the constraints that a point touches, those that a gradient presses it against."""
    tangent = Tangent(normals, sides != 0, spreads)
    multipliers = tangent.multipliers(gradient)
    optional = (sides != 0) & ~equalities
    if (sides * multipliers > 0)[optional].all():
        return tangent, multipliers
    from scipy.optimize import nnls

    basis = Tangent(normals, equalities, spreads).basis
    pushes = (sides[:, None] * np.vstack([basis, normals @ basis]))[optional]
    held = equalities.copy()
    if basis.size:
        pushes /= np.linalg.norm(pushes, axis=1, keepdims=True) + 1e-300
        held[optional] = nnls(pushes.T, -gradient @ basis, maxiter=30 * len(pushes))[0] > 0
    tangent = Tangent(normals, held, spreads)
    return tangent, tangent.multipliers(gradient)

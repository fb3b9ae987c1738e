"""The set that linear constraints allow, and its faces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints

# What is left of a number after this much cancellation is rounding error.
_CANCELLED, _CONSISTENT = 1e-13, 1e-10


class Conflict(ArithmeticError):
    """Some constraints cannot all hold. `which` numbers them as `Polyhedron` does."""

    def __init__(self, which: Ints) -> None:
        self.which = which


@dataclass(frozen=True)
class Polyhedron:
    """lower ≤ (x, matrix·x) ≤ upper. So the bounds are numbered first, and then the rows."""

    matrix: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def everywhere(cls, width: int) -> Polyhedron:
        return cls(np.zeros((0, width)), np.full(width, -np.inf), np.full(width, np.inf))

    @cached_property
    def equalities(self) -> Bools:
        return self.lower == self.upper

    @cached_property
    def inequalities(self) -> Bools:
        return ~self.equalities & (np.isfinite(self.lower) | np.isfinite(self.upper))

    def levels(self, x: Floats) -> Floats:
        """What each constraint limits, at a point or at each column of points."""
        return np.concatenate([x, self.matrix @ x])

    def room(self, x: Floats) -> Floats:
        """How far a point is inside each constraint's nearer limit."""
        levels = self.levels(x)
        return np.minimum(levels - self.lower, self.upper - levels)

    def only(self, kept: Bools) -> Polyhedron:
        lower, upper = np.where(kept, self.lower, -np.inf), np.where(kept, self.upper, np.inf)
        return Polyhedron(self.matrix, lower, upper)

    def scaled(self, scales: Floats) -> Polyhedron:
        """The same set, for x times the scales."""
        factors = np.concatenate([scales, np.ones(len(self.matrix))])
        return Polyhedron(self.matrix / scales, self.lower * factors, self.upper * factors)

    def some_point(self) -> Floats:
        """A point inside, or a `Conflict` among as few constraints as a linear program finds."""
        from scipy.optimize import linprog

        width = self.matrix.shape[1]
        if not len(self.matrix):
            return np.clip(0, self.lower, self.upper)
        normals = np.vstack([np.eye(width), self.matrix])
        which = np.concatenate([np.flatnonzero(np.isfinite(b)) for b in (self.upper, self.lower)])
        signs = np.where(np.arange(len(which)) < np.isfinite(self.upper).sum(), 1.0, -1.0)
        limits = np.where(signs > 0, self.upper[which], -self.lower[which])
        # Balance the units: first the columns by the rows proper, and then every row.
        columns = _largest(self.matrix / _largest(self.matrix, 1)[:, None], 0)
        rows = signs[:, None] * normals[which] / columns
        sizes = _largest(rows, 1)
        unit = float(np.median(np.abs(limits / sizes)[limits != 0])) if limits.any() else 1.0
        # Minimize the worst violation, t.
        result: Any = linprog(
            np.append(np.zeros(width), 1),
            np.column_stack([rows / sizes[:, None], -np.ones(len(rows))]),
            limits / sizes / unit,
            bounds=[(None, None)] * width + [(0, None)],
        )
        if result.fun > 1e-9:
            raise Conflict(np.unique(which[result.ineqlin.marginals < -1e-12]))
        return result.x[:-1] * unit / columns


def _largest(a: Floats, axis: int) -> Floats:
    sizes = np.abs(a).max(axis=axis)
    return np.where(sizes > 0, sizes, 1.0)


class Face:
    """The points at which some constraints hold as equalities, as `origin` plus `lift` of anything.

    `sides` is −1 for a constraint at its lower limit, +1 at its upper, and 0 if it is not held.
    Each independent row is solved for one pivot. Elimination, unlike a rotation, judges redundancy
    in no particular units, and leaves a parameter that the constraints fix exactly fixed.
    """

    def __init__(self, polyhedron: Polyhedron, sides: Ints, first: Bools) -> None:
        """The entries marked `first` are the pivots wherever they can be."""
        width = polyhedron.matrix.shape[1]
        limits = np.where(sides > 0, polyhedron.upper, polyhedron.lower)
        self.sides, self.fixed = sides, sides[:width] != 0
        self.origin = np.where(self.fixed, limits[:width], 0.0)
        self._held = np.flatnonzero(sides[width:])
        self._rows = polyhedron.matrix[self._held]
        self.pivots: Ints = np.zeros(0, np.intp)
        self.free = np.flatnonzero(~self.fixed)
        self.links = np.zeros((0, len(self.free)))  # x[pivots] = origin[pivots] − links·x[free]
        self.terms = np.zeros(0)  # the size of what was added up to make origin[pivots]
        if len(self._held):
            self._eliminate(limits[width + self._held], first)

    def _eliminate(self, limits: Floats, first: Bools) -> None:
        count, width = self._rows.shape
        work = np.column_stack(
            [self._rows * ~self.fixed, limits - self._rows @ self.origin, np.eye(count)]
        )
        sizes = np.abs(work)  # the largest term that has gone into each entry
        sizes[:, width] = np.abs(limits) + np.abs(self._rows) @ np.abs(self.origin)
        pivots = np.full(count, -1)
        for i, row in enumerate(work):
            entries = np.abs(row[:width])
            pivot = (entries * first if entries[first].any() else entries).argmax()
            if not row[pivot]:
                if abs(row[width]) > _CONSISTENT * sizes[i, width]:
                    raise Conflict(self._involved(row[width + 1 :]))
                continue
            pivots[i] = pivot
            sizes[i] /= abs(row[pivot])
            row /= row[pivot]
            others = np.flatnonzero((work[:, pivot] != 0) & (np.arange(count) != i))
            terms = np.outer(work[others, pivot], row)
            sizes[others] = np.maximum(sizes[others], np.abs(terms))
            carried = np.abs(work[others, pivot]) * sizes[i, width]
            sizes[others, width] = np.maximum(sizes[others, width], carried)
            changed = work[others] - terms
            noise = np.abs(changed) <= _CANCELLED * sizes[others]
            noise[:, width] = False
            work[others] = np.where(noise, 0.0, changed)
        solved = pivots >= 0
        self.pivots = pivots[solved]
        free = ~self.fixed
        free[self.pivots] = False
        self.free = np.flatnonzero(free)
        self.origin[self.pivots], self.terms = work[solved, width], sizes[solved, width]
        self.links = work[solved][:, self.free]
        self._mixing, self._redundancies = work[solved, width + 1 :], work[~solved, width + 1 :]

    def _involved(self, mixture: Floats) -> Ints:
        left, terms = mixture @ self._rows, np.abs(mixture) @ np.abs(self._rows)
        bounds = np.flatnonzero(self.fixed & (np.abs(left) > _CONSISTENT * terms))
        return np.concatenate([bounds, len(self.fixed) + self._held[mixture != 0]])

    def lift(self, moves: Floats) -> Floats:
        """Moves of the free entries, a column each, as moves of all."""
        lifted = np.zeros((len(self.fixed), *moves.shape[1:]))
        lifted[self.free], lifted[self.pivots] = moves, -self.links @ moves
        return lifted

    def restrict(self, rows: Floats) -> Floats:
        """Linear functions of all the entries, a row each, as functions of the free ones."""
        free = rows[..., self.free]
        return free - rows[..., self.pivots] @ self.links if len(self.pivots) else free

    def multipliers(self, gradient: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The multipliers that cancel a gradient, and how far its noise could move them.

        For several gradients, each argument and result has a row for each.
        """
        width = gradient.shape[-1]
        values, doubts = np.zeros((2, *gradient.shape[:-1], len(self.sides)))
        if len(self._held):
            of_rows = -gradient[..., self.pivots] @ self._mixing
            doubt = noise[..., self.pivots] @ np.abs(self._mixing)
            values[..., width + self._held] = of_rows
            doubts[..., width + self._held] = doubt
            gradient = gradient + of_rows @ self._rows
            noise = noise + doubt @ np.abs(self._rows)
        values[..., :width] = np.where(self.fixed, -gradient, 0.0)
        doubts[..., :width] = np.where(self.fixed, noise, 0.0)
        return values, doubts

    def shared_evenly(self, multipliers: Floats, among: Bools) -> Floats:
        """Let rows that repeat each other share a multiplier, whatever their order."""
        width = len(self.fixed)
        if len(self._held) and len(self._redundancies):
            own = [m for m in self._redundancies if among[self._involved(m)].all()]
            own = [m for m in own if self._involved(m).min(initial=width) >= width]
            if own:
                sizes, held = np.linalg.norm(self._rows, axis=1), width + self._held
                weights = np.linalg.lstsq((own * sizes).T, multipliers[held] * sizes)[0]
                multipliers[held] -= weights @ own
        return multipliers

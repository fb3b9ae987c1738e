"""Least squares over a polyhedron. Of equally good answers it gives the one nearest a prior."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from tetherfit.solvers.arrays import Bools, Floats, Ints, powers_of_two
from tetherfit.solvers.polyhedron import Conflict, Face, Polyhedron

_RANK = 1e-13  # a singular value of unit columns below this is rounding error
_NOISE = 1e-13  # and so is this share of the terms in a sum
_CACHED_FACES = 16


class NotOptimal(ArithmeticError):
    """The search ended at a point that fails the optimality conditions."""


class Given(NamedTuple):
    """A `Quadratic`'s arguments, in the caller's units."""

    matrix: Floats
    allowed: Polyhedron
    prior: Floats
    measured: Bools


class Quadratic:
    """‖matrix·m − target‖² for any target, over a polyhedron.

    Ties go to the m nearest `prior`, in the entries that are `measured`. Inside, m is multiplied by
    powers of two that give the columns about unit length, so that nothing else depends on units.
    """

    def __init__(self, matrix: Floats, allowed: Polyhedron, prior: Floats, measured: Bools) -> None:
        self.given = Given(matrix, allowed, prior, measured)
        largest = np.abs(matrix).max(axis=0, initial=0)
        self.seen = largest > 0
        largest = np.where(self.seen, largest, 1.0)
        sizes = largest * np.linalg.norm(matrix / largest, axis=0)
        if not self.seen.all():
            sizes[~self.seen] = np.median(sizes[self.seen]) if self.seen.any() else 1.0
        self.scales = powers_of_two(sizes)
        self.matrix, self.allowed = matrix / self.scales, allowed.scaled(self.scales)
        self.prior, self.metric = prior * self.scales, measured / self.scales
        self._faces: dict[bytes, FaceFit] = {}
        self.base = self.on(allowed.equalities.astype(np.intp))  # with no inequality held

    def with_rows(self, rows: Floats) -> Quadratic:
        return Quadratic(*self.given._replace(matrix=np.vstack([self.given.matrix, rows])))

    def on(self, sides: Ints) -> FaceFit:
        if (key := sides.tobytes()) not in self._faces:
            if len(self._faces) == _CACHED_FACES:
                del self._faces[next(iter(self._faces))]
            self._faces[key] = FaceFit(self, Face(self.allowed, sides, first=~self.seen))
        return self._faces[key]

    def minimize(self, target: Floats, start: Minimum | None = None) -> Minimum:
        """`start` is any other minimum over the same polyhedron. It raises `Conflict` if empty."""
        if start is not None:
            return self._descend(target, start.params * self.scales, start.fit.face.sides)
        point = self.base.solve(target)
        if not self.allowed.inequalities.any() or not self._outside(self.base, point).any():
            return self._checked(self.base, point, target)
        try:
            return self._descend(target, *self._guess(target))
        except Conflict, NotOptimal, RuntimeError:
            point = self.given.allowed.some_point() * self.scales
            return self._descend(target, point, self.base.face.sides)

    def _guess(self, target: Floats) -> tuple[Floats, Ints]:
        """The answer and its face, as the nearest allowed point once the objective is round."""
        from scipy.optimize import nnls

        sphere = self
        if self.base.rank < len(self.base.face.free):
            sphere = self.with_rows(1e-5 * np.diag(self.scales))
            target = np.concatenate([target, 1e-5 * self.prior])
        allowed, centre = sphere.allowed, sphere.base.solve(target)
        levels, normals = allowed.levels(centre), allowed.levels(sphere.base.root)
        lengths = np.linalg.norm(normals, axis=1)
        movable = allowed.inequalities & (lengths > 0)
        lows, highs = (
            np.flatnonzero(movable & np.isfinite(b)) for b in (allowed.lower, allowed.upper)
        )
        which, signs = np.concatenate([lows, highs]), np.repeat([1, -1], [len(lows), len(highs)])
        limits = np.concatenate([allowed.lower[lows], allowed.upper[highs]])
        gaps = signs * (limits - levels[which]) / lengths[which]
        sides, reach = sphere.base.face.sides.copy(), gaps.max(initial=0)
        if reach > 0:
            # Lawson and Hanson's least-distance form, as non-negative least squares.
            system = np.vstack([normals[which].T * (signs / lengths[which]), gaps / reach])
            unit = np.eye(1, len(system), len(system) - 1)[0]
            weights = nnls(system, unit, maxiter=30 * len(which))[0]
            left = system @ weights - unit
            sides[which[weights > 0]] = -signs[weights > 0]
            if left[-1] < 0:
                centre = centre - reach * (sphere.base.root @ left[:-1]) / left[-1]
        return centre / sphere.scales * self.scales, sides

    def _outside(self, fit: FaceFit, point: Floats) -> Ints:
        """−1 for each constraint whose lower limit is broken, and +1 for each upper limit."""
        levels, face = self.allowed.levels(point), fit.face
        noise = _NOISE * (np.abs(point) + self.seen * ~face.fixed * np.abs(point * self.seen).max())
        noise[face.pivots] += np.abs(face.links) @ noise[face.free]
        noise[face.pivots] += _NOISE * face.terms
        slack = np.concatenate([noise, np.abs(self.allowed.matrix) @ noise])
        broken = 1 * (levels - slack > self.allowed.upper) - (levels + slack < self.allowed.lower)
        return np.where(face.sides == 0, broken, 0)

    def _descend(self, target: Floats, point: Floats, sides: Ints) -> Minimum:
        """The primal active-set method. From a good guess, it has only to check it."""
        for _ in range(20 * len(sides) + 50):
            fit, sides = self.on(sides), sides.copy()
            best = fit.solve(target)
            broken = self._outside(fit, best)
            if (blocking := np.flatnonzero(broken)).size:
                here, there = (self.allowed.levels(x)[blocking] for x in (point, best))
                limits = np.where(broken > 0, self.allowed.upper, self.allowed.lower)[blocking]
                inside = np.maximum(broken[blocking] * (limits - here), 0)
                shares = inside / (inside + np.abs(there - limits))
                first = blocking[shares.argmin()]
                point, sides[first] = point + shares.min() * (best - point), broken[first]
            elif (worst := self._worth_releasing(fit, best, target)) is not None:
                point, sides[worst] = best, 0
            else:
                return self._checked(fit, best, target)
        raise NotOptimal

    def _worth_releasing(self, fit: FaceFit, point: Floats, target: Floats) -> int | None:
        held = (fit.face.sides != 0) & self.allowed.inequalities
        pulls, doubts = fit.face.multipliers(*self.gradient(point, target))
        if self.base.rank < len(self.base.face.free) and not np.any(
            held & (fit.face.sides * pulls < -doubts)
        ):
            # Where a constraint costs the fit nothing, ask what it costs the tie-break. That is
            # the next term of its multiplier as a damping towards the prior goes to zero.
            held &= np.abs(pulls) <= doubts
            slope = self.metric**2 * (point - self.prior)
            size = self.metric**2 * (np.abs(point) + np.abs(self.prior))
            back = self.matrix.T @ (fit.frame @ (fit.root.T @ slope))
            reach = np.abs(self.matrix).T @ (np.abs(fit.frame) @ (np.abs(fit.root).T @ size))
            pulls, doubts = fit.face.multipliers(slope - back, 1e3 * _NOISE * (size + reach))
        wrong = np.where(held, fit.face.sides * pulls / (doubts + 1e-300), 0)
        return int(wrong.argmin()) if wrong.min(initial=0) < -1 else None

    def gradient(self, point: Floats, target: Floats) -> tuple[Floats, Floats]:
        """The objective's gradient, and the most that rounding could have added to it."""
        size = np.linalg.norm(point * self.seen) + np.linalg.norm(target)
        return 2 * (self.matrix @ point - target) @ self.matrix, _NOISE / 8 * size * self.seen

    def _checked(self, fit: FaceFit, point: Floats, target: Floats) -> Minimum:
        gradient, noise = self.gradient(point, target)
        if np.any(np.abs(fit.face.restrict(gradient)) > 1e5 * noise.max(initial=0)):
            raise NotOptimal
        width = len(point)
        point = np.clip(point, self.allowed.lower[:width], self.allowed.upper[:width])
        return Minimum(self, fit, point / self.scales, target)


class FaceFit:
    """Least squares on one face, in the scaled units of its `Quadratic`.

    The answer is ``start + root @ frame.T @ (target − matrix @ start)``, and ``matrix @ root`` is
    the orthonormal `frame`.
    """

    def __init__(self, problem: Quadratic, face: Face) -> None:
        self._matrix, self.face, self._start = problem.matrix, face, face.origin
        restricted = face.restrict(problem.matrix)
        count, width = restricted.shape
        self.frame: Floats
        self._seen: Floats | None = None  # the free directions that the data see, if not all
        if count >= width > 0:
            ready = count == width and not np.tril(restricted, -1).any()
            self.frame, triangle = (
                (np.eye(width), restricted) if ready else np.linalg.qr(restricted)
            )
            inverse, singular = lapack.dtrtri(triangle)
            if not singular and np.abs(inverse).max() * width < 1 / _RANK:
                self.root, self.rank = face.lift(inverse), width
                return
        left, values, right = np.linalg.svd(restricted, full_matrices=False)
        self.rank = rank = int(np.sum(values > _RANK * values.max(initial=1)))
        self.frame, seen = left[:, :rank], right[:rank].T
        self.root = face.lift(seen / values[:rank])
        if rank < width:
            self._seen = seen
            self._break_ties(problem, seen, values[:rank])

    def _break_ties(self, problem: Quadratic, seen: Floats, values: Floats) -> None:
        face, metric = self.face, problem.metric
        if 2 * self.rank < len(face.free) and not len(face.pivots) and metric.all():
            # With few data, work in the directions that they see and not the many that they miss.
            scales = problem.scales[face.free, None]
            frame, triangle, order = _graded_qr(seen * scales)
            self.root = np.zeros_like(self.root)
            self.root[np.ix_(face.free, order)] = scales * solve_triangular(triangle, frame.T).T
            self.root /= values
            self._start = np.where(face.fixed, face.origin, problem.prior)
            return
        blind = face.lift(np.linalg.qr(seen, "complete").Q[:, self.rank :])
        blind[~self.undetermined()] = 0
        frame, triangle, order = _graded_qr(blind * metric[:, None])

        def excess(x: Floats) -> Floats:
            return blind[:, order] @ solve_triangular(triangle, (frame.T * metric) @ x)

        self.root = self.root - excess(self.root)
        self._start = face.origin - excess(face.origin - problem.prior)

    def undetermined(self, rows: Floats | None = None) -> Bools:
        """Which linear functions, by default the entries themselves, the face leaves open."""
        if self._seen is None:
            return np.zeros(len(self.face.fixed) if rows is None else len(rows), bool)
        face, seen = self.face, self._seen
        if rows is None:
            # An entry is open if it is far from the span. Only the near ones need a closer look.
            open_ = ~face.fixed
            near = np.append(face.free[(seen**2).sum(axis=1) > 0.5], face.pivots)
            open_[near] = self.undetermined(1.0 * (near[:, None] == np.arange(len(open_))))
            return open_
        size = np.abs(rows[:, face.free]) + np.abs(rows[:, face.pivots]) @ np.abs(face.links)
        rows = face.restrict(rows)
        return np.abs(rows - rows @ seen @ seen.T).max(axis=1) > 1e-8 * size.max(axis=1)

    def solve(self, target: Floats) -> Floats:
        point = self._start
        for _ in range(2):  # the second step mends what an explicit inverse loses
            point = point + self.root @ (self.frame.T @ (target - self._matrix @ point))
        return point


def _graded_qr(a: Floats) -> tuple[Any, Any, Ints]:
    """With the rows sorted and the columns pivoted, QR is accurate however the rows are scaled."""
    rows = np.argsort(-np.abs(a).max(axis=1, initial=0), stable=True)
    frame, triangle, order = qr(a[rows], mode="economic", pivoting=True)
    return frame[np.argsort(rows)], triangle, order.astype(np.intp)


@dataclass(frozen=True)
class Minimum:
    problem: Quadratic
    fit: FaceFit
    params: Floats  # in the caller's units
    target: Floats

    @property
    def misfits(self) -> Floats:
        return self.problem.given.matrix @ self.params - self.target

    @cached_property
    def multipliers(self) -> Floats:
        """Each constraint's λ in the objective plus λ·(level − limit)."""
        problem, face = self.problem, self.fit.face
        values, doubts = face.multipliers(
            *problem.gradient(self.params * problem.scales, self.target)
        )
        values = face.shared_evenly(
            np.where(np.abs(values) > doubts, values, 0), problem.allowed.equalities
        )
        values[: len(self.params)] *= problem.scales
        return values + 0.0

    @property
    def active(self) -> Bools:
        """The constraints that are at a limit, whether or not they push."""
        allowed = self.problem.allowed
        point = self.params * self.problem.scales
        sizes = np.append(0 * point, np.abs(allowed.matrix) @ np.abs(point))
        return (self.fit.face.sides != 0) | (allowed.room(point) <= 100 * _NOISE * sizes)

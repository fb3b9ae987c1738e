"""The local maxima of a function of a few variables, in a box within a ball and a polytope."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.solvers.orthant import lattice

Sloped = Callable[[Floats], tuple[Any, Floats]]  # values, and their slopes
FEASIBILITY_TOL = 1e-12
# A constraint this near is active. Moving SLSQP's answer back into a polytope also moves it off the
# other constraints, so there the distance is greater.
ACTIVE_TOL = 1e-6
POLYTOPE_ACTIVE_TOL = 1e-4


class Polytope(NamedTuple):
    """normals·x ≤ offsets. `interior` is a point well inside it and the rest of its `Room`, and
    `seeds` are points near its vertices, which points scattered through the box rarely reach."""

    normals: Floats
    offsets: Floats
    interior: Floats
    seeds: Floats


@dataclass(frozen=True)
class Room:
    """lower ≤ x ≤ upper, all finite; ‖x‖ ≤ radius, which may be infinite; and any polytope."""

    lower: Floats
    upper: Floats
    radius: float
    polytope: Polytope | None = None

    @property
    def middle(self) -> Floats:
        """The point of the box that is nearest the origin."""
        return np.clip(0, self.lower, self.upper)

    def compute_slacks(self, point: Floats) -> tuple[Floats, Floats]:
        """The polytope's constraint values, nonnegative inside it, and their Jacobian."""
        if self.polytope is None:
            return np.empty(0), np.empty((0, len(point)))
        return self.polytope.offsets - self.polytope.normals @ point, -self.polytope.normals

    def pulled_in(self, points: Floats) -> Floats:
        """Each point clipped to the box, and then moved straight toward an inside point."""
        anchor = self.middle if self.polytope is None else self.polytope.interior
        moves = np.clip(points, self.lower, self.upper) - anchor
        if self.radius < np.inf:
            squares, along = np.vecdot(moves, moves) + 1e-300, moves @ anchor
            spare = max(self.radius**2 - anchor @ anchor, 0)
            reach = (np.sqrt(along**2 + squares * spare) - along) / squares
            moves *= np.minimum(reach, 1)[..., None]
        if self.polytope is not None:
            slacks = np.maximum(self.compute_slacks(anchor)[0], 0) + FEASIBILITY_TOL
            moves /= (moves @ self.polytope.normals.T / slacks).max(-1, keepdims=True, initial=1)
        return anchor + moves

    def scatter(self, count: int, order: Ints | None = None) -> Floats:
        """Points spread through it, with plenty on its edge. The variables take their coordinates
        of the lattice in `order`."""
        half = (self.upper - self.lower) / 2
        columns = slice(None) if order is None else np.argsort(order)
        if self.radius <= half.max():
            points = self.radius * _ball(count, len(half))[:, columns]
        else:
            points = self.lower + half * (2.3 * lattice(count, len(half))[:, columns] - 0.15)
        if self.polytope is not None:
            points = np.vstack([points, self.polytope.seeds[:count]])
        return self.pulled_in(points)


@cache
def _ball(count: int, size: int) -> Floats:
    uniform = lattice(count, size + 1)
    normal = special.ndtri(uniform[:, 1:])
    return 1.15 * uniform[:, :1] ** (1 / size) * normal / np.linalg.norm(normal, axis=1)[:, None]


def peaks(points: Floats, heights: Floats, among: int, most: int) -> Ints:
    """Of the highest points, those that are unusually far from any higher one, highest first."""
    top = np.argsort(-heights, kind="stable")[:among]
    best, squares = points[top], np.vecdot(points[top], points[top])
    apart = squares[:, None] + squares - best @ (2 * best.T)
    apart[~np.tri(len(top), k=-1, dtype=bool)] = np.inf
    nearest = np.sqrt(np.maximum(apart.min(axis=1), 0))
    usual = np.median(nearest[nearest > 1e-6][1:]) if (nearest > 1e-6).sum() > 1 else 0
    lone = np.argsort(-nearest, kind="stable")[:most]
    return top[np.sort(lone[nearest[lone] > (1 + 5 / points.shape[1] ** 1.5) * usual])]


@dataclass(frozen=True)
class Climb:
    """Maximize `goal` where `rows` ≥ 0. The variables are a point of the room, and then any others,
    which may rise to `ceiling`."""

    room: Room
    goal: Sloped
    rows: Sloped
    ceiling: float = np.inf

    def _constraints(self, z: Floats) -> tuple[Floats, Floats]:
        values, slopes = self.rows(z)
        x = z[: len(self.room.lower)]
        slacks, jacobian = self.room.compute_slacks(x)
        if self.room.radius < np.inf:
            slacks = np.append(slacks, self.room.radius**2 - x @ x)
            jacobian = np.vstack([jacobian, -2 * x])
        padded = np.zeros((len(slacks), len(z)))
        padded[:, : len(x)] = jacobian
        return np.append(values, slacks), np.concatenate([slopes, padded])

    def _bounds(self, count: int) -> tuple[Floats, Floats]:
        more = np.ones(count - len(self.room.lower))
        return np.append(self.room.lower, -np.inf * more), np.append(
            self.room.upper, self.ceiling * more
        )

    def run(self, start: Floats) -> Floats:
        from scipy.optimize import Bounds, minimize

        def downhill(z: Floats) -> tuple[float, Floats]:
            value, slope = self.goal(z)
            return -value, -slope

        latest: dict[bytes, tuple[Floats, Floats]] = {}

        def constraints(z: Floats, part: int) -> Floats:
            if (key := z.tobytes()) not in latest:
                latest[key] = self._constraints(z)
            return latest[key][part]

        def part(which: int) -> Callable[[Floats], Floats]:
            return lambda z: constraints(z, which)

        rules: Any = [{"type": "ineq", "fun": part(0), "jac": part(1)}] * bool(
            len(constraints(start, 0))
        )
        options: Any = {"ftol": 1e-13, "maxiter": 200}
        bounds = Bounds(*self._bounds(len(start)))
        z = minimize(
            downhill,
            start,
            jac=True,
            method="SLSQP",
            bounds=bounds,
            constraints=rules,
            options=options,
        ).x
        z = np.where(np.isfinite(z).all(), z, start)
        z[: len(self.room.lower)] = self.room.pulled_in(z[: len(self.room.lower)])
        return z

    def flaw(self, z: Floats) -> float:
        """The share of the goal's slope that the active constraints cannot account for."""
        from scipy.optimize import nnls

        (values, slopes), (lower, upper) = self._constraints(z), self._bounds(len(z))
        unit, slope = np.eye(len(z)), self.goal(z)[1]
        tolerance = ACTIVE_TOL if self.room.polytope is None else POLYTOPE_ACTIVE_TOL
        is_active = values <= tolerance * np.linalg.norm(slopes, axis=1)
        at_lower = z <= lower + tolerance
        at_upper = z >= upper - tolerance
        normals = np.vstack([slopes[is_active], unit[at_lower], -unit[at_upper], 0 * z])
        return float(nnls(normals.T, -slope)[1] / np.maximum(np.linalg.norm(slope), 1))

"""Profile-likelihood limits for least squares under inequalities."""

import numpy as np
from scipy.optimize import brentq

from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.quadratic import Minimum

_ENDLESS = 1e7  # times the size of the solution
_MIN_RELATIVE_RADIUS = 1e-12  # smaller noise is rounding error, which would swamp the profile
_FIRST_OFFSET = 2.5  # radii; without inequalities the root is at 2
_OFFSET_GROWTH = 8
_UNBOUNDED_SLOPE = 0.01  # a value that still follows this fraction of the offset has no limit
_ROOT_TOL = 1e-11
_KKT_RTOL = 1e-11  # of the terms in an optimality condition


def maximize_rows(best: Minimum, rows: Floats, rise: float) -> tuple[Floats, Floats]:
    """The greatest value of each row·m with an objective within `rise` of the best, and that m.

    On a given face of the constraints, the answer has a closed form. So only one row on each face
    needs a search, and the face that it finds is tried for all the remaining rows at once.
    """
    values = np.empty(len(rows))
    points = np.empty(rows.shape)
    pending = np.arange(len(rows))
    sides = best.fit.face.sides
    while pending.size:
        candidates, is_optimal = _maximize_on_face(best, rows[pending], rise, sides)
        solved = pending[is_optimal]
        points[solved] = candidates[is_optimal]
        values[solved] = np.vecdot(rows[solved], points[solved])
        pending = pending[~is_optimal]
        if pending.size:
            index = pending[0]
            values[index], minimum = Profile(best, rows[index]).maximize(rise)
            points[index] = minimum.params
            sides = minimum.fit.face.sides
            pending = pending[1:]
    return values, points


def _maximize_on_face(
    best: Minimum, rows: Floats, rise: float, sides: Ints
) -> tuple[Floats, Bools]:
    """Each row's maximum on one face, and whether it meets the KKT conditions of the whole set."""
    problem = best.problem
    allowed = problem.allowed
    fit = problem.on(sides)
    center = fit.solve(best.target)
    change = problem.matrix @ (center - best.params * problem.scales)
    remaining_rise = rise - change @ (change + 2 * best.misfits)
    if not remaining_rise > 0:
        return np.empty(rows.shape), np.zeros(len(rows), bool)
    radius = np.sqrt(remaining_rise)
    rows = rows / problem.scales
    directions = rows @ fit.root
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    term_sizes = np.linalg.norm(np.abs(rows) @ np.abs(fit.root), axis=1, keepdims=True)
    lengths[lengths <= _KKT_RTOL * term_sizes] = 0  # the row is constant on the face
    points = center + radius * (directions / np.where(lengths > 0, lengths, np.inf)) @ fit.root.T

    levels = allowed.levels(points.T).T
    sizes = np.hstack([np.abs(points), np.abs(points) @ np.abs(allowed.matrix.T)])
    violations = np.maximum(allowed.lower - levels, levels - allowed.upper)
    is_feasible = (violations <= _KKT_RTOL * sizes)[:, sides == 0].all(axis=1)

    # The gradient of the Lagrangian, in which the limit on the rise has multiplier length/radius.
    weighted = (lengths / radius) * (points @ problem.matrix.T - best.target)
    gradients = weighted @ problem.matrix - rows
    rounding = _KKT_RTOL * (np.abs(weighted) @ np.abs(problem.matrix) + np.abs(rows))
    multipliers, tolerances = fit.face.multipliers(gradients, rounding)
    has_right_signs = (sides * multipliers >= -tolerances)[:, allowed.inequalities].all(axis=1)

    count = len(center)
    points = np.clip(points, allowed.lower[:count], allowed.upper[:count]) / problem.scales
    return points, is_feasible & has_right_signs & ~fit.undetermined(rows)


class Profile:
    """The least objective at each value of row·m.

    One more observation, of row·m itself, pulls the fit along the profile. Unlike a constraint, it
    can never be out of reach.
    """

    def __init__(self, best: Minimum, row: Floats) -> None:
        problem = best.problem
        self._best, self._row, self._estimate = best, row, float(row @ best.params)
        self._spread = float(np.linalg.norm(row / problem.scales @ problem.base.root))
        if problem.base.undetermined(row[None] / problem.scales)[0]:
            self._spread = float(np.linalg.norm(row / problem.scales))
        self._pulled = problem.with_rows(row[None] / (self._spread or 1))

    def maximize(self, rise: float) -> tuple[float, Minimum]:
        """The greatest row·m with an objective within `rise` of the best, and the fit there."""
        best = self._best
        row = self._row
        given = best.problem.given
        used = np.flatnonzero(row)
        bounds = np.where(row[used] > 0, given.allowed.upper[used], given.allowed.lower[used])
        bound = float(row[used] @ bounds)
        if not self._spread or not rise or self._estimate == bound:
            return self._estimate, best
        radius = np.sqrt(rise)
        best_misfits = best.misfits
        origin = self._estimate / self._spread
        latest = best

        def compute_excess(offset: float) -> float:
            nonlocal latest
            latest = self._pulled.minimize(np.append(best.target, origin + offset), latest)
            change = given.matrix @ (latest.params - best.params)
            return float(np.sqrt(max(float(change @ (change + 2 * best_misfits)), 0)) - radius)

        size = radius + np.linalg.norm(best.params * best.problem.scales) + abs(origin)
        if radius < _MIN_RELATIVE_RADIUS * size:
            return min(self._estimate + radius * self._spread, bound), best
        near = 0.0
        far = _FIRST_OFFSET * radius
        while compute_excess(far) < 0:
            value = float(row @ latest.params)
            if value == bound:
                return bound, latest
            if far > _ENDLESS * size:
                is_unbounded = value - self._estimate > _UNBOUNDED_SLOPE * far * self._spread
                return (np.inf if is_unbounded else value), latest
            near = far
            far *= _OFFSET_GROWTH
        compute_excess(brentq(compute_excess, near, far, xtol=_ROOT_TOL * radius, rtol=_ROOT_TOL))
        return float(row @ latest.params), latest

"""The confidence region of a nonlinear fit, with its model and its constraints linearized."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tetherfit.core.confidence_region import ConfidenceRegion
from tetherfit.core.inference import critical
from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.solvers.polyhedron import Polyhedron
from tetherfit.solvers.quadratic import Quadratic
from tetherfit.solvers.search import Search

_BOUND_RTOL = 1e-10  # of a step: a point that is this near a bound is on it
_NORMAL_RTOL = 1e-12
_WITNESS_VARIANCE_RATIO = 4  # so witnesses lie twice as far out as the limits
_SHORTFALL_RTOL = 1e-3  # of an interval's width
_CURVATURE_RTOL = 0.05  # of an interval's width: less curvature leaves a linearized limit as it is
_BISECTION_COUNT = 8
_MAX_WITNESS_FACES = 8
_DIRECTION_RESOLUTION = 128  # steps from zero to a direction's largest component
_FACE_WEIGHT = 1e3  # of an inequality's normal against a direction along its face


class LinearizedRegion:
    """The parameters are the estimates plus root·z, and the objective is spherical in z."""

    def __init__(self, best: Search, root: Floats, variance: float, df: float) -> None:
        self._best = best
        self._root = root
        count = root.shape[1]
        steps = best.region.steps_from(best.x)
        normals = steps.levels(root)
        term_sizes = np.vstack([np.abs(root), np.abs(steps.matrix) @ np.abs(root)])
        can_move = (np.abs(normals) > _NORMAL_RTOL * term_sizes).any(axis=1)
        is_used = steps.inequalities & can_move
        allowed = Polyhedron(
            normals[is_used],
            np.append(np.full(count, -np.inf), np.minimum(steps.lower[is_used], 0)),
            np.append(np.full(count, np.inf), np.maximum(steps.upper[is_used], 0)),
        )
        problem = Quadratic(np.eye(count), allowed, np.zeros(count), np.ones(count, bool))
        minimum = problem.minimize(-best.here.gradient @ root)
        self._region = ConfidenceRegion(minimum, minimum.params, variance, df)
        self._wider = replace(self._region, scale=_WITNESS_VARIANCE_RATIO * variance)
        self._has_inequalities = bool(steps.inequalities.any())

    def find_extreme_points(self, rows: Floats, alpha: float) -> Floats:
        """For each linear function of the parameters, feasible parameters at its upper limit."""
        return self._to_params(self._region.find_extreme_points(rows @ self._root, alpha))

    def _to_params(self, coordinates: Floats) -> Floats:
        best = self._best
        feasible_set = best.region
        points = best.x + coordinates @ self._root.T
        tolerances = _BOUND_RTOL * np.abs(coordinates) @ np.abs(self._root.T)
        for bounds in (feasible_set.lower[: len(best.x)], feasible_set.upper[: len(best.x)]):
            points = np.where(np.abs(points - bounds) <= tolerances, bounds, points)
        sides = feasible_set.equalities.astype(np.intp)
        for index, point in enumerate(points):
            restored = feasible_set.restored(point, sides, best.model.tangent, snap=False)
            points[index] = best.x if restored is None else restored
        return points

    def compute_band(
        self, evaluate: Callable[[Floats], Floats], values: Floats, jacobian: Floats, alpha: float
    ) -> Floats:
        """Lower and upper limits for each of a curve's `values`, which `evaluate` computes."""
        rows = jacobian @ self._root
        limits = values[:, None] + self._region.compute_limits(rows, alpha)
        tolerances = _CURVATURE_RTOL * (limits[:, 1] - limits[:, 0])
        if self._has_inequalities:
            limits = self._clip_band(evaluate, values, rows, limits, alpha)
        # The linearized curve misses values that the data allow, as in the tail of a decay.
        for point in self._find_boundary_points(alpha):
            curve = evaluate(point)
            limits[:, 0] = np.fmin(limits[:, 0], curve + tolerances)
            limits[:, 1] = np.fmax(limits[:, 1], curve - tolerances)
        return limits

    def _find_boundary_points(self, alpha: float) -> Iterator[Floats]:
        """Points just inside the exact confidence region, toward each parameter's limits."""
        best = self._best
        max_rise = critical(alpha, self._region.df) ** 2 * self._region.scale
        rows = self._root[self._root.any(axis=1)]
        for end in self._wider.find_extreme_points(np.vstack([rows, -rows]), alpha):
            inside = best.x
            fraction = 0.0
            for width in 0.5 ** np.arange(1, _BISECTION_COUNT + 1):
                (point,) = self._to_params((fraction + width) * end[None])
                if 2 * (best.objective.value(point) - best.here.value) <= max_rise:
                    inside = point
                    fraction += width
            yield inside

    def _clip_band(
        self,
        evaluate: Callable[[Floats], Floats],
        values: Floats,
        rows: Floats,
        limits: Floats,
        alpha: float,
    ) -> Floats:
        """The limits, as far as the curve reaches them at a witness: a feasible point nearby.

        The linearized curve can take values that the constraints rule out, as when a decay turns
        negative.
        """
        limits = limits.copy()
        directions = self._build_witness_directions(alpha)
        witnesses = self._to_params(self._wider.find_extreme_points(directions, alpha))
        attained = np.array([values, values])
        for point in witnesses:
            curve = evaluate(point)
            attained = np.array([np.fmin(attained[0], curve), np.fmax(attained[1], curve)])
        tolerances = _SHORTFALL_RTOL * (limits[:, 1] - limits[:, 0])
        for column, sign in enumerate((-1, 1)):
            signed_limits = sign * limits[:, column]
            extremes = sign * attained[column]
            short = np.flatnonzero(signed_limits - extremes > tolerances)
            for region in (self._region, self._wider):
                directions, group_indices = _group_directions(sign * rows[short])
                points = self._to_params(region.find_extreme_points(directions, alpha))
                for group_index, point in enumerate(points):
                    group = short[group_indices == group_index]
                    extremes[group] = np.fmax(extremes[group], sign * evaluate(point)[group])
                short = short[signed_limits[short] - extremes[short] > tolerances[short]]
            is_at_extreme = extremes <= signed_limits + tolerances
            limits[:, column] = sign * np.where(is_at_extreme, extremes, signed_limits)
        return limits

    def _build_witness_directions(self, alpha: float) -> Floats:
        """Each axis of z in both directions, alone and along the face of each near inequality."""
        count = self._root.shape[1]
        axes = np.vstack([np.eye(count), -np.eye(count)])
        allowed = self._region.minimum.problem.given.allowed
        normals = np.vstack([-allowed.matrix, allowed.matrix])
        lengths = np.linalg.norm(normals, axis=1)
        distances = np.append(-allowed.lower[count:], allowed.upper[count:]) / lengths
        radius = critical(alpha, self._wider.df) * np.sqrt(self._wider.scale)
        directions = [axes]
        for index in np.argsort(distances)[:_MAX_WITNESS_FACES]:
            if distances[index] < radius:
                directions.append(axes + _FACE_WEIGHT * normals[index] / lengths[index])
        return np.vstack(directions)


def _group_directions(rows: Floats) -> tuple[Floats, Ints]:
    """The rows' distinct directions after rounding, and the index of each row's direction.

    Each witness costs an evaluation of the whole curve, so the points of a fine grid must share
    them. Rounding to a fixed lattice keeps a point's limits independent of the other points.
    """
    scaled = rows / np.abs(rows).max(axis=1, keepdims=True)
    return np.unique(np.round(_DIRECTION_RESOLUTION * scaled), axis=0, return_inverse=True)

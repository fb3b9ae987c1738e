"""The range of a smooth function over a convex set, by the conditional gradient method.

The set is known only by the point at which a linear function is greatest. Each step goes toward
that point for the current gradient, so the function is evaluated only inside the set, and its range
is never overstated. Frank and Wolfe (1956), Naval Research Logistics Quarterly 3, 95.
"""

from collections.abc import Callable

import numpy as np

from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.smooth import Smooth

_START_DIRECTION_COUNT = 4
_MAX_ITERATIONS = 60
_MAX_HALVINGS = 45
_GAIN_RTOL = 1e-9  # of the function's variation over the set
_INTERIOR_OFFSET = 1e-6  # of the way to the center, where the gradient is singular on the boundary
_END_OFFSET = 1e-3  # of a step, at which to check that the function still rises at its end
_POLE_RATIO = 1e6  # times the variation: a maximum inside a step that is this high is a pole
_DIVERGENCE_OFFSETS = (1e-4, 1e-7, 1e-10)  # of the way from a maximum to the center
_MIN_DIVERGENT_GAIN = 1e-3  # of the variation, between the first two offsets
_MIN_DIVERGENT_RATIO = 0.9  # of the second gain to the first; a logarithm has 1, a root 0.03


@np.errstate(all="ignore")
def find_ranges(
    functions: list[Smooth], find_vertices: Callable[[Floats], Floats], center: Floats, root: Floats
) -> Floats:
    """A row with the least and greatest value of each scalar function.

    `find_vertices` maximizes linear functions, a row each, over the set. The set contains
    `center`, and the length of each row of `root` is the scale of that coordinate.
    """
    scales = np.linalg.norm(root, axis=1)
    rows = np.random.default_rng(0).normal(size=(_START_DIRECTION_COUNT, len(center)))
    rows /= np.where(scales > 0, scales, np.inf)
    starts = np.vstack([center, find_vertices(np.vstack([rows, -rows]))])
    if not np.isfinite(starts).all():
        return np.full((len(functions), 2), np.nan)
    searches = (_RangeSearch(function, find_vertices, starts) for function in functions)
    return np.array([_find_range(search) for search in searches])


def _find_range(search: _RangeSearch) -> tuple[float, float]:
    if not np.isfinite(search.variation):
        return np.nan, np.nan
    negated_lower = search.maximize(-1)
    upper = search.maximize(1)
    if -np.nanmin(search.values) > negated_lower:  # the second search crossed a pole or a ridge
        negated_lower = search.maximize(-1)
    return 0.0 - negated_lower, upper


class _RangeSearch:
    """Searches in both directions, which share the points that they visit."""

    def __init__(
        self, function: Smooth, find_vertices: Callable[[Floats], Floats], starts: Floats
    ) -> None:
        self._function = function
        self._find_vertices = find_vertices
        self._center = starts.mean(axis=0)
        self._points = [*starts, self._center]
        self.values = [float(function.value(point)[0]) for point in self._points]
        finite = np.array([value for value in self.values if np.isfinite(value)])
        self._typical_value = float(np.median(finite)) if finite.size else np.nan
        self.variation = float(np.ptp(finite)) if finite.size else np.nan

    def _evaluate(self, point: Floats, sign: int) -> float:
        value = sign * float(self._function.value(point)[0])
        return -np.inf if np.isnan(value) else value

    def maximize(self, sign: int) -> float:
        """The greatest value of the function times `sign`."""
        point = self._points[int(np.nanargmax(sign * np.array(self.values)))]
        value = self._evaluate(point, sign)
        is_pole = False
        for _ in range(_MAX_ITERATIONS):
            gradient = self._compute_gradient(point)
            if value == np.inf or gradient is None:
                break
            (vertex,) = self._find_vertices(sign * gradient[None])
            self._points.append(vertex)
            self.values.append(float(self._function.value(vertex)[0]))
            if is_pole:  # the last vertex lies beyond it, as a start for the other direction
                return np.inf
            next_point, is_interior = self._search_line(point, vertex, sign)
            gain = self._evaluate(next_point, sign) - value
            if gain > 0:
                point = next_point
                value = self._evaluate(point, sign)
            height = value - sign * self._typical_value
            is_pole = is_interior and height > _POLE_RATIO * self.variation > 0
            if not gain > _GAIN_RTOL * self.variation:
                break
        return np.inf if self._is_divergent(point, sign) else value

    def _is_divergent(self, point: Floats, sign: int) -> bool:
        """Whether the function rises without limit toward a point, as -log does toward zero."""
        step = self._points[0] - point
        far, middle, near = (
            self._evaluate(point + offset * step, sign) for offset in _DIVERGENCE_OFFSETS
        )
        gain = middle - far
        is_rising = gain > _MIN_DIVERGENT_GAIN * self.variation > 0
        return is_rising and near - middle > _MIN_DIVERGENT_RATIO * gain

    def _compute_gradient(self, point: Floats) -> Floats | None:
        """The gradient's direction at a point or just inside it. None if it has none."""
        for offset in (0.0, _INTERIOR_OFFSET):
            _, (gradient,) = self._function.jacobian(point + offset * (self._center - point))
            if np.isfinite(gradient).all() and gradient.any():
                return gradient / np.abs(gradient).max()
        return None

    def _search_line(self, start: Floats, end: Floats, sign: int) -> tuple[Floats, bool]:
        """The best point on a segment, and whether it lies strictly inside."""
        for _ in range(_MAX_HALVINGS):
            if self._evaluate(end, sign) > -np.inf:
                break
            end = (start + end) / 2
        step = end - start
        rivals = [self._evaluate(point, sign) for point in (start, end - _END_OFFSET * step)]
        if self._evaluate(end, sign) >= max(rivals):
            return end, False
        # A pattern search, since interpolation would step over a pole.
        best = start
        best_value = rivals[0]
        fraction = 0.0
        for width in 0.5 ** np.arange(1, _MAX_HALVINGS):
            for trial in np.clip([fraction - width, fraction + width], 0, 1):
                value = self._evaluate(start + trial * step, sign)
                if value > best_value:
                    best = start + trial * step
                    best_value = value
                    fraction = trial
        return best, True

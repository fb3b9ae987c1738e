"""Central differences whose steps follow the function's own scales, and stay inside bounds."""

from collections.abc import Callable

import numpy as np

from tetherfit.solvers.arrays import Floats

Function = Callable[[Floats], Floats]

# Offsets and weights for a slope: two-sided, and one-sided for use beside a bound.
_COARSE = (((-1, 1), (-1 / 2, 1 / 2)), ((0, 1, 2), (-3 / 2, 2, -1 / 2)))
_FINE = (
    ((-2, -1, 1, 2), (1 / 12, -2 / 3, 2 / 3, -1 / 12)),
    ((0, 1, 2, 3, 4), (-25 / 12, 4, -3, 4 / 3, -1 / 4)),
)
# A step should change the function, and bend it, by about these shares of its size.
_CHANGE, _BEND = 1e-2, 1e-7


class Differences:
    """`size` is the least size of the function's values, which sets their rounding error."""

    def __init__(self, function: Function, lower: Floats, upper: Floats, size: float) -> None:
        self._function, self._lower, self._upper, self._size = function, lower, upper, size
        self._steps = np.zeros(len(lower))

    def jacobian(self, x: Floats) -> tuple[Floats, Floats]:
        y = self._function(x)
        for i in np.flatnonzero(self._lower < self._upper).tolist():
            self._tune(x, y, i)
        return y, self._slopes(self._function, x, y.size, _FINE)

    def hessian(self, x: Floats, weights: Floats) -> Floats:
        """Of a weighted sum of the values, with the steps of the latest Jacobian."""

        def gradient(x: Floats) -> Floats:
            return self._slopes(lambda x: self._function(x) @ weights, x, 1, _COARSE)[0]

        hessian, size = (
            self._slopes(gradient, x, len(x), _COARSE),
            np.abs(self._function(x)) + self._size,
        )
        rounding = 4e-15 * np.linalg.norm(size * weights) / np.sqrt(len(size))
        return np.where(
            np.abs(hessian) * np.outer(self._steps, self._steps) <= rounding, 0, hessian
        )

    def _side(self, x: Floats, i: int) -> int:
        """The side of x to keep to, or 0 if there is room on both."""
        reach = 2 * self._steps[i]
        return int(x[i] - reach < self._lower[i]) - int(x[i] + reach > self._upper[i])

    def _tune(self, x: Floats, y: Floats, i: int) -> None:
        size, natural = max(float(np.linalg.norm(y)), self._size) or 1.0, abs(x[i]) or 1.0
        step = self._steps[i] or 1e-4 * natural
        for _ in range(10):
            step = np.clip(step, 1e-13 * abs(x[i]), (self._upper[i] - self._lower[i]) / 8)
            self._steps[i] = step = (x[i] + step) - x[i]
            move, side = step * np.eye(1, len(x), i)[0], self._side(x, i)
            low, middle, high = (
                self._function(x + k * move) if k else y for k in (side - 1, side, side + 1)
            )
            change, bend = np.linalg.norm([high - low, high - 2 * middle + low], axis=1) / size
            if not change and not bend and step >= natural / 10 and x[i]:
                return
            factor = np.minimum(_CHANGE / change, np.sqrt(_BEND / bend))
            if 1 / 4 < factor < 4:
                return
            step *= np.clip(np.nan_to_num(factor), 1e-2, 1e2)

    def _slopes(
        self,
        function: Function,
        x: Floats,
        count: int,
        rules: tuple[tuple[tuple[float, ...], ...], ...],
    ) -> Floats:
        slopes = np.zeros((len(x), count))
        for i in np.flatnonzero(self._steps).tolist():
            side = self._side(x, i)
            (offsets, weights), step = rules[abs(side)], self._steps[i] * (side or 1)
            values = np.array([function(x + k * step * np.eye(1, len(x), i)[0]) for k in offsets])
            slopes[i] = weights @ (values - values[0]) / step
        return slopes.T

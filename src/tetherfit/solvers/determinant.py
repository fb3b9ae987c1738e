"""Minus the log-likelihood of several normal responses, with their covariance profiled out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.objectives import Local
from tetherfit.solvers.smooth import Smooth


class Determinant:
    """count/2 · logdet(I + DᵀD), for a matrix D = misfit(x) of the given shape.

    Weighted by the covariance at the current point, it is a sum of squares that touches it from
    above. So a search can take Gauss-Newton steps, as in iterated generalized least squares.
    """

    exact = True

    def __init__(
        self, misfit: Callable[[Any], Any], shape: tuple[int, ...], count: int, width: int
    ) -> None:
        self._shape, self._count, anywhere = shape, count, np.full(width, np.inf)
        self._misfit = Smooth(lambda x: misfit(x).ravel(), shape[0] * shape[1], -anywhere, anywhere)

    def _weighed(self, values: Floats) -> tuple[float, Floats, Floats]:
        """The objective, D, and the L for which LLᵀ = count·(I + DᵀD)⁻¹."""
        misfit, width = values.reshape(self._shape), self._shape[1]
        frame, triangle = np.linalg.qr(np.vstack([np.eye(width), misfit]))
        value = self._count * float(np.log(np.abs(triangle.diagonal())).sum())
        return value, misfit, np.sqrt(self._count) * frame[:width]

    def value(self, x: Floats) -> float:
        return self._weighed(self._misfit.value(x))[0]

    def expand(self, x: Floats) -> Local | None:
        values, slopes = self._misfit.jacobian(x)
        if not np.isfinite(values @ slopes).all():
            return None
        value, misfit, weights = self._weighed(values)
        moves, weighted = weights.T @ slopes.reshape(*self._shape, -1), misfit @ weights
        root, target = moves.reshape(slopes.shape), -weighted.ravel()

        def bend() -> Floats:
            # The weights change with x too.
            inner = np.tensordot(weighted, moves, (0, 0))
            both = (inner + inner.swapaxes(0, 1)).reshape(-1, len(x))
            own = self._misfit.hessian(x, (weighted @ weights.T).ravel())
            return own - both.T @ both / (2 * self._count)

        def chord(x: Floats) -> tuple[float, Floats]:
            value, misfit, _ = self._weighed(self._misfit.value(x))
            return value, (misfit @ weights).ravel() @ root

        return Local(value, -target @ root, root, target, 1.0, bend, chord)

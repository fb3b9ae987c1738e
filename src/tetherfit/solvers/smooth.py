"""A user's function of a vector, with exact derivatives if it can have them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tetherfit.ad import DerivativeError, modes
from tetherfit.ad.audit import Mode, audited
from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.differences import Differences

# What a function may raise outside its domain. NumPy's LinAlgError is a ValueError.
_UNDEFINED = (ArithmeticError, ValueError)


class Smooth:
    """A function from a vector to `count` numbers, which are NaN wherever it is undefined.

    Once automatic differentiation refuses it, `refusal` says why, and central differences inside
    the bounds take over. `size` is the least size of the values.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        count: int,
        lower: Floats,
        upper: Floats,
        size: float = 1.0,
    ) -> None:
        self._function, self.count = function, count
        self._differences = Differences(self.value, lower, upper, size)
        self._first: Mode = modes.reverse if count == 1 else modes.Fastest()
        self._second, self._audited = modes.Fastest(of_gradient=True), False
        self.refusal: str | None = None

    def value(self, x: Floats) -> Floats:
        try:
            y = np.asarray(self._function(x.copy()))
        except _UNDEFINED:
            return np.full(self.count, np.nan)
        y = np.where(y.imag == 0, y.real, np.nan) if y.dtype.kind == "c" else y
        return np.array(y, float).reshape(self.count)  # the function may reuse its own array

    def jacobian(self, x: Floats) -> tuple[Floats, Floats]:
        """The values, and a row of slopes for each."""
        found = self._exactly(self._first, self._function, x, self.count)
        if found is None:
            return self._differences.jacobian(x)
        return found[0].reshape(self.count), found[1]

    def hessian(self, x: Floats, weights: Floats) -> Floats:
        """The second derivatives of a weighted sum of the values."""

        def total(x: Any) -> Any:
            y = self._function(x)
            return y @ weights if np.ndim(y) else y * weights[0]

        exact = self.refusal is None
        found = self._exactly(self._second, lambda x: modes.reverse(total, x)[1][0], x, len(x))
        if found is None and exact:
            self._differences.jacobian(x)
        matrix = self._differences.hessian(x, weights) if found is None else found[1]
        return (matrix + matrix.T) / 2

    def _exactly(
        self, mode: Mode, function: Callable[[Any], Any], x: Floats, rows: int
    ) -> tuple[Floats, Floats] | None:
        if self.refusal is not None:
            return None
        try:
            y, matrix = audited(mode, function, x.copy(), first=not self._audited)
        except (DerivativeError, *_UNDEFINED) as error:
            if isinstance(error, DerivativeError) and np.isfinite(self.value(x)).all():
                self.refusal = str(error)
                return None
            return np.full(rows, np.nan), np.full((rows, len(x)), np.nan)
        self._audited = True
        return y.real, (matrix.toarray() if hasattr(matrix, "toarray") else matrix).real

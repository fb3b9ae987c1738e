"""What every store offers."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Rule, Shape
from tetherfit.ad.maps import Map, positions

type Tangent = Any  # the derivative of one array, in its store's own form


def one(*_: Array) -> float:
    """The partial derivative of a sum, which the stores know not to multiply by."""
    return 1.0


_LEVELS = count(1)

# The C library on Linux hands freed memory back to the system until it has seen one large block
# freed. Faulting the pages in again made derivatives of large arrays up to four times as slow.
np.empty(4_000_000)


class Store:
    """The derivatives of one differentiation, and its tag.

    A later store has a higher `level`. When duals of two stores meet, the higher store
    differentiates the operation and takes the other dual as a constant.
    """

    def __init__(self) -> None:
        self.level = next(_LEVELS)
        self.finished = False
        self.singularity: str | None = None  # why a rule put NaN in a derivative
        self._places: Array = positions((0,))

    def constant(self) -> Tangent:
        """The derivative of an array that does not vary."""
        raise NotImplementedError

    def chain(
        self, partials: Sequence[Rule], y: Array, a: Array, b: Array, da: Tangent, db: Tangent
    ) -> Tangent:
        """The derivative of the elementwise result `y` of `a` and `b`, or of `a` if `b` is None.

        Each partial takes the result and the operands. A constant's derivative is None.
        """
        raise NotImplementedError

    def apply(self, linear: Map, tangent: Tangent) -> Tangent:
        raise NotImplementedError

    def join(self, tangents: Sequence[Tangent | None], shapes: Sequence[Shape]) -> Tangent:
        """The derivative of arrays that are flattened and laid end to end."""
        raise NotImplementedError

    def keep(self, constant: Array) -> Array:
        """A constant in a form that lasts as long as this store needs it."""
        return constant

    def positions(self, like: Array) -> Array:
        """`maps.positions` for an array, without counting through it again on each use."""
        if like.size > self._places.size:
            self._places = positions((like.size,))
        return self._places[: like.size].reshape(like.shape)


class Forward(Store):
    """A store that carries `count` directional derivatives along with the values."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def constant(self) -> Tangent:
        return {}

    @np.errstate(all="ignore")
    def chain(
        self, partials: Sequence[Rule], y: Array, a: Array, b: Array, da: Tangent, db: Tangent
    ) -> Tangent:
        summands, operands = [], (y, a) if b is None else (y, a, b)
        for i, tangent, other, its_tangent in (0, da, b, db), (1, db, a, da):
            if tangent:
                slope = None if partials[i] is one else partials[i](*operands)
                if type(slope) is tuple:
                    tangent, slope = self._combine([(slope[0], tangent)], y.shape), slope[1]
                if slope is other and its_tangent is None and slope is not None:
                    # A copy, since the function may overwrite a constant.
                    slope = float(slope) if isinstance(slope, int | float) else slope.copy("K")
                summands.append((slope, tangent))
        return self._combine(summands, y.shape)

    def seed(self, directions: Any, shape: Shape) -> Tangent:
        """The derivative with these directions: a column for each, or None for the identity."""
        raise NotImplementedError

    def extract(self, tangent: Tangent, shape: Shape) -> Any:
        """A new matrix with a row for each entry and a column for each direction."""
        raise NotImplementedError

    def _combine(self, summands: list[tuple[Array | None, Tangent]], shape: Shape) -> Tangent:
        """The sum of coefficients times tangents, with None for a coefficient of one."""
        raise NotImplementedError

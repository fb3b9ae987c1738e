"""Reverse mode: record the linear operations, then run their transposes backwards."""

import operator
from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from tetherfit.ad.arrays import (
    PLAIN,
    Array,
    Rule,
    Shape,
    has_nan,
    reshaped,
    times,
    unspread,
    zeros_for,
)
from tetherfit.ad.maps import Map, Pick, positions
from tetherfit.ad.stores.store import Store, one

# A larger constant is compared with the copy from its last use, so that a loop keeps one copy.
_SMALL = 4096
_FIELDS = 6


class Tape(Store):
    """A derivative is the number of the step that made it. Step 0 is the variable.

    A step is the arguments of `chain`. For a map or a join there are no partials, and the map or
    the shapes stand in place of the result. The steps lie end to end in one list, because a tuple
    for each would keep the garbage collector busy.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self._steps: list[Any] = []
        self._copies: dict[tuple[int, Shape, Shape], Array] = {}

    def constant(self) -> int:
        return self.chain((), None, None, None, None, None)

    def chain(self, partials: Any, y: Array, a: Array, b: Array, da: Any, db: Any) -> int:
        steps = self._steps
        steps += partials, y, a, b, da, db
        return len(steps) // _FIELDS

    def apply(self, linear: Map, tangent: int) -> int:
        return self._record(linear, tangent)

    def join(self, tangents: Sequence[int | None], shapes: Sequence[Shape]) -> int:
        return self._record(shapes, tangents)

    def _record(self, operation: Any, sources: Any) -> int:
        """Add a step that is not elementwise."""
        self._steps += None, operation, None, None, sources, None
        return len(self._steps) // _FIELDS

    def keep(self, constant: Array) -> Array:
        """A copy, because the function may overwrite the constant before the sweep."""
        if type(constant) is not np.ndarray or constant.size < _SMALL:
            return constant.copy()
        owner = constant if constant.base is None else constant.base
        if type(owner) is np.ndarray and owner.flags.owndata and not owner.flags.writeable:
            return constant
        key = constant.ctypes.data, constant.shape, constant.strides
        if key not in self._copies or not np.array_equal(self._copies[key], constant):
            self._copies[key] = constant.copy("K")
        return self._copies[key]

    @np.errstate(all="ignore")
    def pull(self, last: int, adjoint: Array) -> Array:
        """The gradient of the sum of `adjoint` times the array that step `last` made."""
        gradient = self._sweep(last, adjoint, operator.mul)
        # The slower product differs only where the plain one gives NaN.
        return (self._sweep(last, adjoint, times) if has_nan(gradient) else gradient).real

    def sizes(self) -> list[int]:
        """How many numbers each step makes."""
        made = self._steps[1::_FIELDS]
        return [prod(y.target) if isinstance(y, Map) else getattr(y, "size", 1) for y in made]

    def has_dense_maps(self) -> bool:
        """Whether any step is of a kind that tends to fill in a sparse derivative."""
        return any(isinstance(y, Map) and y.dense for y in self._steps[1::_FIELDS])

    def _sweep(self, last: int, adjoint: Array, multiply: Rule) -> Array:
        scalar = np.float64
        adjoints: list[Array] = [None] * (len(self._steps) // _FIELDS + 1)
        adjoints[last] = adjoint
        # Picks wait until their source is reached, and are then added into a single array.
        picks: dict[int, list[tuple[Pick, Array]]] = {}
        for db, da, b, a, y, partials in zip(*[reversed(self._steps)] * _FIELDS, strict=True):
            adjoint = adjoints.pop()
            if len(adjoints) in picks:
                adjoint = _add_picks(adjoint, picks.pop(len(adjoints)))
            if adjoint is None:
                continue
            if partials is not None:
                # The two operands are spelt out, since a loop here doubles a scalar step's time.
                if da is not None:
                    share, partial = adjoint, partials[0]
                    if partial is not one:
                        slope = partial(y, a) if b is None else partial(y, a, b)
                        if type(share) is not scalar and not a.shape:
                            share = _total(share, slope, multiply)
                        elif type(slope) is tuple:
                            share = multiply(multiply(share, slope[0]), slope[1])
                        else:
                            share = multiply(share, slope)
                    if type(share) is not scalar:
                        share = unspread(share, a.shape)
                    known = adjoints[da]
                    adjoints[da] = share if known is None else known + share
                if db is not None:
                    share, partial = adjoint, partials[1]
                    if partial is not one:
                        slope = partial(y, a, b)
                        if type(share) is not scalar and not b.shape:
                            share = _total(share, slope, multiply)
                        elif type(slope) is tuple:
                            share = multiply(multiply(share, slope[0]), slope[1])
                        else:
                            share = multiply(share, slope)
                    if type(share) is not scalar:
                        share = unspread(share, b.shape)
                    known = adjoints[db]
                    adjoints[db] = share if known is None else known + share
            elif isinstance(y, Pick):
                picks.setdefault(da, []).append((y, adjoint))
            else:
                shares = [(da, y.pull(adjoint))] if isinstance(y, Map) else _cut(adjoint, y, da)
                for source, share in shares:
                    known = adjoints[source]
                    adjoints[source] = share if known is None else known + share
        adjoint = _add_picks(adjoints[0], picks[0]) if picks else adjoints[0]
        return np.zeros(self.shape) if adjoint is None else adjoint


def _total(adjoint: Array, slope: Array, multiply: Rule) -> Array:
    """A single number's share of an adjoint, with as few passes over the array as may be."""
    factors = slope if type(slope) is tuple else (slope,)
    if multiply is times or not adjoint.shape:
        return reduce(multiply, factors, adjoint)
    numbers = [factor for factor in factors if not getattr(factor, "shape", ())]
    arrays = [factor for factor in factors if getattr(factor, "shape", ())]
    plain = all(type(a) is np.ndarray and a.shape == (adjoint.size,) for a in (adjoint, *arrays))
    if plain and len(arrays) == 1:
        return reduce(multiply, numbers, np.dot(adjoint, arrays[0]))
    return reduce(multiply, numbers, reduce(multiply, arrays, adjoint).sum())


def _add_picks(adjoint: Array | None, picks: list[tuple[Pick, Array]]) -> Array:
    shares, shape = [share for _, share in picks], picks[0][0].source
    if all(isinstance(share, PLAIN) for share in shares):
        total = zeros_for(shares, shape)
        for pick, share in picks:
            pick.add_to(total, share)
    else:  # on duals, one operation costs less than a write for each
        every = positions(shape)[None]
        places = np.concatenate([pick.push(every) for pick, _ in picks], axis=None)
        total = reshaped(np.bincount(places, np.concatenate(shares, axis=None), every.size), shape)
    return total if adjoint is None else total + adjoint


def _cut(
    adjoint: Array, shapes: Sequence[Shape], sources: Sequence[int | None]
) -> list[tuple[int, Array]]:
    """Undo a join."""
    shares, end = [], 0
    for shape, source in zip(shapes, sources, strict=True):
        start, end = end, end + prod(shape)
        if source is not None:
            share = reshaped(adjoint[start:end], shape) if shape else adjoint[start]
            shares.append((source, share))
    return shares

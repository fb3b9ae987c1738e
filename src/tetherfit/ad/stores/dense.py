"""Forward mode with dense directions, of which an array keeps only those that it depends on.

A derivative is a sum of terms. A term is a number, times a scale that broadcasts to the array's
shape, times a block that has a range of directions on its first axis. Elementwise work touches only
numbers and scales, however many directions there are. Terms are multiplied out when a map needs it.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from tetherfit.ad.arrays import PLAIN, Array, Shape, may_cancel, reshaped, spread, times, zeros_for
from tetherfit.ad.maps import Index, Map, Move, Pick, positions
from tetherfit.ad.stores.store import Forward

# (first direction, one past the last, id of the block) -> (number, scale or None, block)
type Terms = dict[tuple[int, int, int], tuple[Array, Array | None, Array]]

_OVERHEAD = 50_000  # handling a block costs about as much as arithmetic on this many numbers
_CACHED = 30_000  # so many numbers stay in the processor's cache
_MOST_TERMS = 12
_UNIT = np.ones(1)


class Dense(Forward):
    _identity: Terms | None = None

    def seed(self, directions: Array, shape: Shape) -> Terms:
        if directions is None:
            self._directions = positions(shape)
            self._identity = self.seed(np.eye(self.count).T, shape)
            return self._identity
        return _term(0, directions.T.reshape((self.count, *shape)))

    @np.errstate(all="ignore")
    def extract(self, tangent: Terms, shape: Shape) -> Array:
        return _merge(tangent, shape, 0, self.count).reshape((self.count, prod(shape))).T

    def apply(self, linear: Map, tangent: Terms) -> Terms:
        if tangent is self._identity and type(linear) is Index and not linear.target:
            return _term(int(self._directions[linear.key]), _UNIT)
        if isinstance(linear, Move) and _is_settled(tangent, linear.source):
            return self._pushed(linear, tangent)  # with no arithmetic to warn of
        with np.errstate(all="ignore"):
            return self._pushed(linear, _settle(tangent, linear.source))

    def _pushed(self, linear: Map, tangent: Terms) -> Terms:
        source = linear.source
        pushed: Terms = {}
        for (start, stop, _), (number, _, block) in tangent.items():
            block = linear.push(spread(block, (stop - start, *source)))
            narrower = isinstance(linear, Pick) and prod(linear.target) < prod(source)
            if narrower and len(block) > 1 and type(block) is np.ndarray:
                (used,) = np.logical_or.reduce(block.reshape(len(block), -1), 1).nonzero()
                if not used.size:
                    continue
                start, block = start + int(used[0]), block[used[0] : used[-1] + 1]
            pushed[start, start + len(block), id(block)] = number, None, block
        return pushed

    @np.errstate(all="ignore")
    def join(self, tangents: Sequence[Terms | None], shapes: Sequence[Shape]) -> Terms:
        parts, end = [], 0
        for tangent, shape in zip(tangents, shapes, strict=True):
            size = prod(shape)
            end += size
            if tangent:
                start, stop = _hull(tangent)
                block = _merge(tangent, shape, start, stop).reshape((stop - start, size))
                parts.append((start, stop, slice(end - size, end), block))
        if not parts:
            return {}
        starts, stops, _, blocks = zip(*parts, strict=True)
        first = min(starts)
        joined = zeros_for(blocks, (max(stops) - first, end))
        for start, stop, entries, block in parts:
            joined[start - first : stop - first, entries] = block
        return _term(first, joined)

    def _combine(self, summands: list[tuple[Array | None, Terms]], shape: Shape) -> Terms:
        terms: Terms = {}
        for coefficient, tangent in summands:
            scalar = type(coefficient) is float or not getattr(coefficient, "ndim", 1)
            for key, (number, scale, block) in tangent.items():
                if scalar:
                    number = times(coefficient, number)
                elif coefficient is not None:
                    scale = coefficient if scale is None else times(coefficient, scale)
                if scale is not None and not _ordinary(number):
                    number, scale = 1.0, times(number, scale)
                if key in terms:
                    other, its_scale, _ = terms[key]
                    if its_scale is scale:
                        number = number + other
                    else:
                        number, scale = 1.0, _scaled(number, scale) + _scaled(other, its_scale)
                terms[key] = number, scale, block
        if len(summands) > 1 and len(terms) > 1:
            start, stop = _hull(terms)
            # Terms are kept apart only while that saves work.
            most = 1 if all(scale is None for _, scale, _ in terms.values()) else 3
            overlapping = sum([key[1] - key[0] for key in terms]) > (most + 0.5) * (stop - start)
            if overlapping or (len(terms) > _MOST_TERMS and _is_small(terms, shape)):
                return _term(start, _merge(terms, shape, start, stop))
        return terms


def _term(start: int, block: Array) -> Terms:
    return {(start, start + len(block), id(block)): (1.0, None, block)}


def _hull(terms: Terms) -> tuple[int, int]:
    starts, stops, _ = zip(*terms, strict=True)
    return min(starts), max(stops)


def _is_small(terms: Terms, shape: Shape) -> bool:
    start, stop = _hull(terms)
    return (stop - start) * prod(shape) <= _OVERHEAD * len(terms)


def _scaled(number: Array, a: Array | None) -> Array:
    if a is None:
        return number
    if type(number) is float and number == 1:
        return a
    return number * a if _ordinary(number) else times(number, a)


def _ordinary(a: Array) -> bool:
    """Whether it is one real number of modest size.

    It cannot make a product of zero and infinity. Nor, if it is kept apart through a long loop, can
    it underflow while its partner overflows.
    """
    if type(a) is np.ndarray and a.size == 1:
        a = a.item()
    return isinstance(a, float) and 1e-30 < abs(a) < 1e30


def _is_settled(terms: Terms, shape: Shape) -> bool:
    if len(terms) != 1:
        return False
    ((number, scale, block),) = terms.values()
    return scale is None and block.ndim > len(shape) and _ordinary(number)  # which any map passes


def _settle(terms: Terms, shape: Shape) -> Terms:
    """Leave no scale and no overlap. It is done in place, so that it is done only once."""
    if _is_settled(terms, shape):
        return terms
    groups: list[Terms] = []
    end, small = -1, bool(terms) and _is_small(terms, shape)
    for key in sorted(terms):
        if key[0] >= end and not (groups and small):
            groups.append({})
        groups[-1][key], end = terms[key], max(end, key[1])
    settled: Terms = {}
    for group in groups:
        start, stop = _hull(group)
        ((number, scale, block), *others) = group.values()
        ready = not others and scale is None and type(number) is float and number == 1
        if not ready or block.ndim <= len(shape):
            block = _merge(group, shape, start, stop)
        settled |= _term(start, block)
    terms.clear()
    terms.update(settled)
    return terms


def _merge(terms: Terms, shape: Shape, start: int, stop: int) -> Array:
    """The sum of the terms, as one new block."""
    products = []
    for (first, last, _), (number, scale, block) in terms.items():
        if missing := len(shape) + 1 - block.ndim:
            block = reshaped(block, (last - first, *(1,) * missing, *block.shape[1:]))
        if scale is not None and block.size < scale.size:
            products.append((first - start, scale, _scaled(number, block)))
        else:
            products.append((first - start, _scaled(number, scale), block))
    whole = (stop - start, *shape)
    parts = [part for _, *factors in products for part in factors if type(part) is not float]
    if prod(whole) > _CACHED and all(isinstance(a, PLAIN) and a.dtype.kind == "f" for a in parts):
        merged = _merge_large(products, whole)
        if not may_cancel(merged, [min(factors, key=np.size) for _, *factors in products]):
            return merged
    merged = zeros_for(parts, whole)
    for first, weight, block in products:
        merged[first : first + len(block)] += _scaled(weight, block)
    return merged


def _merge_large(products: list[tuple[int, Array, Array]], shape: Shape) -> Array:
    """Take a few directions at a time, which stay in the cache, and write blank ones directly."""
    merged, blank = np.empty(shape), np.ones(shape[0], bool)
    step = max(1, _CACHED // max(prod(shape[1:]), 1))
    for first, weight, block in sorted(products, key=lambda product: -len(product[2])):
        rows, empty = merged[first : first + len(block)], blank[first : first + len(block)]
        fresh = np.count_nonzero(empty)
        if 0 < fresh < len(block):
            rows[empty] = 0
        empty[:] = False
        weight = np.asarray(weight, order="C" if len(block) > 1 else "K")
        for i in range(0, len(block), step):
            part, out = block[i : i + step], rows[i : i + step]
            # NumPy broadcasts slowly along a short last axis.
            if part.size > shape[-1] > part.shape[-1]:
                part = part.repeat(shape[-1], -1)
            if fresh == len(block):
                np.multiply(weight, part, out=out)
            else:
                out += part if weight.ndim == 0 and weight == 1 else weight * part
    merged[blank] = 0
    return merged

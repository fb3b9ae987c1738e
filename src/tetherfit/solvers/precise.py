"""Matrix products in twice double precision, at the speed of a few ordinary ones."""

from math import ceil, log2
from typing import NamedTuple

import numpy as np

from tetherfit.solvers.arrays import Floats


class Pair(NamedTuple):
    """An array as the sum of a rounded value and what the rounding left out."""

    high: Floats
    low: Floats

    def plus(self, other: Floats) -> Pair:
        total = self.high + other
        taken = total - self.high
        return Pair(total, self.low + ((self.high - (total - taken)) + (other - taken)))

    def transposed_times(self, b: Floats) -> Pair:
        return precise_product(self.high, b).plus(self.low.T @ b)

    def rounded(self) -> Floats:
        return self.high + self.low


def precise_product(a: Floats, b: Floats) -> Pair:
    """aᵀb. Each column is cut into slices with so few bits that BLAS multiplies them exactly."""
    bits = (53 - ceil(log2(len(a) + 1))) // 2
    count = ceil(104 / bits)
    left = _slices(a, bits, count)
    right = left if b is a else _slices(b, bits, count)
    total = Pair(*np.zeros((2, a.shape[1], b.shape[1])))
    for i in range(count):
        for product in left[i].T @ right[: count - i]:
            total = total.plus(product)
    return total


def _slices(a: Floats, bits: int, count: int) -> Floats:
    slices = np.empty((count, *a.shape))
    # Adding this and taking it away again rounds to the bits that are wanted.
    shift = np.ldexp(1.5, np.frexp(np.abs(a).max(axis=0, initial=0))[1] + 52 - bits)
    for part in slices:
        np.subtract(a + shift, shift, out=part)
        a, shift = a - part, shift / 2**bits
    return slices

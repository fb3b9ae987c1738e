"""The terms of a full quadratic: linear ones, then interactions, then squares."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from tetherfit.solvers.arrays import Floats, Ints


class Terms:
    """Where each term of a quadratic in `q` factors sits. The constant is not among them.

    Second-order term t is the product of factors `left[t]` and `right[t]`; `position[i, j]` gives
    t back.
    """

    def __init__(self, q: int) -> None:
        left, right = np.triu_indices(q, 1)
        self.q = q
        self.pairs = len(left)
        self.left: Ints = np.concatenate([left, np.arange(q)])
        self.right: Ints = np.concatenate([right, np.arange(q)])
        self.count = q + len(self.left)
        self.position: Ints = np.empty((q, q), dtype=np.intp)
        order = np.arange(len(self.left))
        self.position[self.left, self.right] = self.position[self.right, self.left] = order
        self._halves = (1 + np.eye(q)) / 2

    def names(self, factors: Sequence[str]) -> list[str]:
        products = [
            f"{factors[i]}^2" if i == j else f"{factors[i]}:{factors[j]}"
            for i, j in zip(self.left, self.right, strict=True)
        ]
        return [*factors, *products]

    def at(self, settings: Floats) -> Floats:
        """The terms' values, a row for each row of settings."""
        products = settings[:, self.left] * settings[:, self.right]
        return np.concatenate([settings, products], axis=1)

    def slopes(self, settings: Floats) -> Floats:
        """The terms' derivatives, as settings × factors × terms."""
        unit = np.eye(self.q)
        products = unit[:, self.left] * settings[:, None, self.right]
        products += unit[:, self.right] * settings[:, None, self.left]
        return np.concatenate([np.broadcast_to(unit, (len(settings), *unit.shape)), products], 2)

    def curvature(self, coefficients: Floats) -> Floats:
        """The symmetric B of xᵀBx. The last axis ends with the second-order coefficients."""
        return coefficients[..., self.position - len(self.left)] * self._halves

    def pack(self, slopes: Floats, curvature: Floats) -> Floats:
        """The coefficients of bᵀx + xᵀBx, from b and the symmetric B."""
        return np.concatenate([slopes, (curvature / self._halves)[self.left, self.right]])

    def recoded(self, origin: Floats, scale: float) -> Floats:
        """The A that turns the terms of x into those of (x − origin) / scale, up to constants."""
        change = np.eye(self.count) / scale**2
        change[: self.q, : self.q] *= scale
        change[: self.q, self.q :] = -2 * (self.curvature(change[self.q :]) @ origin).T
        return change

    def reordered(self, factors: Ints) -> Ints:
        """The positions of the terms that a quadratic in these factors, in this order, lists."""
        products = self.position[factors[self.left], factors[self.right]]
        return np.concatenate([factors, self.q + products])


@cache
def terms_of(q: int) -> Terms:
    return Terms(q)

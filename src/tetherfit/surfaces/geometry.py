"""The subspaces of polynomials that shared axes and a shared stationary point allow.

Each class is a `Subspaces` family whose columns are coefficient vectors. Axes are an orthogonal
matrix M, and z = Mᵀx. Stationary points are in homogeneous coordinates, so that a search can pass
through a ridge, whose stationary point is at infinity, like any other place.
"""

from typing import Protocol

import numpy as np

from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.solvers.subspace import Subspaces
from tetherfit.surfaces.terms import Terms


class Geometry(Subspaces, Protocol):
    """`dual` says that the basis spans the constraints on a surface, not the surfaces."""

    dual: bool

    def point_of(self, surface: Floats) -> Floats:
        """The point at which the model holds exactly for one surface."""

    def axes(self, point: Floats) -> Floats | None:
        """The shared axes, as columns."""

    def center(self, point: Floats) -> Floats | None:
        """The shared stationary point, in coded units; NaN if it is at infinity."""


class Rotation:
    """Turning an orthogonal frame by an angle in each of the planes (first[a], second[a])."""

    def __init__(self, size: int, first: Ints, second: Ints) -> None:
        angles = np.arange(len(first))
        # lean[h, j, a]: how fast column h leans towards column j as angle a grows.
        self.lean = np.zeros((size, size, len(angles)))
        self.lean[first, second, angles], self.lean[second, first, angles] = 1, -1
        self.flat = self.lean.reshape(size * size, len(angles))
        self._half = self.flat.T / 2
        self._identity = np.eye(size)

    def turn(self, frame: Floats, angles: Floats) -> Floats:
        """Cayley's rotation, which is the exponential to second order and exactly orthogonal."""
        half = (angles @ self._half).reshape(frame.shape)
        return frame @ np.linalg.solve(self._identity + half, self._identity - half)

    def bend(self, first: Floats, second: Floats) -> Floats:
        """The Hessian in the angles of a sum of one function of each column, from its derivatives.

        Those are first[h, j] and second[h, j, l], as column h leans towards columns j and l.
        """
        blocks = second - ((first + first.mT) / 2)[:, None]
        return self.flat.T @ (blocks @ self.lean).reshape(len(first), *self.flat.shape)


class Products:
    """The coefficients of the products z[first]·z[second], a column each."""

    def __init__(self, terms: Terms, first: Ints, second: Ints) -> None:
        self._size = terms.q**2
        left, right = terms.left[:, None] * terms.q, terms.right[:, None] * terms.q
        self._loadings = np.array([[left + first, right + first], [right + second, left + second]])
        self._weight = np.where(left == right, 0.5, 1.0).repeat(len(first), axis=1)

    def __call__(self, axes: Floats) -> Floats:
        loadings = axes.reshape(len(axes), self._size).take(self._loadings, axis=1)
        products = loadings[:, 0] * loadings[:, 1]
        return (products[:, 0] + products[:, 1]) * self._weight


def position(top: Floats, bottom: Floats) -> Floats:
    """A position from homogeneous coordinates, or NaN beyond what the search can resolve."""
    return top / np.where(np.abs(bottom) > 1e-7, bottom, np.nan)


class CommonAxes:
    """The squares z². A point is M. Linear terms are free, so the columns leave them out."""

    dual = False

    def __init__(self, terms: Terms) -> None:
        q, pairs = terms.q, terms.pairs
        first, second = terms.left[:pairs], terms.right[:pairs]
        self._terms = terms
        self._rotation = Rotation(q, first, second)
        self._products = Products(terms, np.roll(terms.left, q), np.roll(terms.right, q))
        self._column = (terms.position + q) % len(terms.left)
        self.spread: Floats = 2 * (np.eye(q)[first] - np.eye(q)[second])
        self.drive: Floats = np.eye(pairs)

    def columns(self, point: Floats) -> Floats:
        return self._products(point)

    def bend(self, point: Floats, pull: Floats) -> Floats:
        second = 2 * pull.take(self._column, axis=2)
        return self._rotation.bend(second.diagonal(0, 1, 2), second)

    def move(self, point: Floats, step: Floats) -> Floats:
        return self._rotation.turn(point, step)

    def point_of(self, surface: Floats) -> Floats:
        return np.linalg.eigh(self._terms.curvature(surface))[1]

    def axes(self, point: Floats) -> Floats:
        return point

    def center(self, point: Floats) -> None:
        return None


class CommonCenter:
    """The q constraints w·b + 2Bu = 0, which make u/w a stationary point of bᵀx + xᵀBx.

    A point is an orthogonal frame whose first column is (w, u).
    """

    dual = True

    def __init__(self, terms: Terms) -> None:
        q = terms.q
        unit = np.eye(terms.count)
        # _slope[term, a, h]: the term's slope along factor h, per unit of coordinate a of (w, u).
        self._slope = np.concatenate([unit[:, None, :q], 2 * terms.curvature(unit)], axis=1)
        self._rotation = Rotation(q + 1, np.zeros(q, dtype=np.intp), np.arange(1, q + 1))
        self.spread: Floats = np.tile(np.eye(q), (q, 1))
        self.drive: Floats = np.eye(q).repeat(q, axis=0)

    def columns(self, point: Floats) -> Floats:
        return (point.mT[:, None] @ self._slope).reshape(len(point), len(self._slope), -1)

    def bend(self, point: Floats, pull: Floats) -> float:
        return 0.0  # to second order a turn only rescales the constraints

    def move(self, point: Floats, step: Floats) -> Floats:
        return self._rotation.turn(point, step)

    def point_of(self, surface: Floats) -> Floats:
        slopes = np.tensordot(surface, self._slope, axes=1)
        return np.linalg.qr(slopes, mode="complete")[0][..., ::-1]

    def axes(self, point: Floats) -> None:
        return None

    def center(self, point: Floats) -> Floats:
        return position(point[1:, 0], point[0, 0])

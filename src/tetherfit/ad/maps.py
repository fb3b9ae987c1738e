"""Linear maps: apart from scaling, adding and joining, all that is ever done to a derivative.

A map has a face for each store. `push` maps a stack of directions. `pull` applies the transpose to
one array, except that a `Pick` adds it into a total. `matrix` spells the map out as a sparse matrix
on flattened arrays, except that the sparse store needs none for a `Move` or for `Real`.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from tetherfit.ad.arrays import (
    Array,
    Shape,
    matrix_times,
    need_plain,
    reshaped,
    spread,
    times,
    unspread,
)


def positions(shape: Shape) -> Array:
    """Each entry's place in the flattened array."""
    return np.arange(prod(shape)).reshape(shape)


class Map:
    """A linear map from arrays of the shape `source` to arrays of the shape `target`."""

    source: Shape
    target: Shape
    dense = True  # whether it tends to fill in a sparse derivative

    def push(self, stack: Array) -> Array:
        raise NotImplementedError

    def pull(self, adjoint: Array) -> Array:
        raise NotImplementedError

    def matrix(self) -> Any:
        raise NotImplementedError

    def _sparse(self, rows: Array, columns: Array, weights: Array) -> Any:
        from scipy.sparse import csr_array

        entries = np.broadcast_arrays(rows, columns, need_plain(weights))
        rows, columns, weights = (a.ravel() for a in entries)
        return csr_array((weights, (rows, columns)), shape=(prod(self.target), prod(self.source)))


class Move(Map):
    """A map that only rearranges entries, so that it can push arrays of labels too."""

    dense = False


class Pick(Move):
    """A move whose transpose adds into a total, at a cost that follows the entries picked."""

    def add_to(self, total: Array, adjoint: Array) -> None:
        raise NotImplementedError


class Index(Pick):
    """Indexing by integers and slices."""

    def __init__(self, source: Shape, target: Shape, key: tuple[Any, ...]) -> None:
        self.source, self.target, self.key = source, target, key

    def push(self, stack: Array) -> Array:
        return stack[:, *self.key]

    def add_to(self, total: Array, adjoint: Array) -> None:
        total[self.key] += adjoint


class Take(Pick):
    """Entries of the flattened array, in any order and with repeats."""

    def __init__(self, source: Shape, places: Array) -> None:
        self.source, self.target, self.places = source, places.shape, places

    def push(self, stack: Array) -> Array:
        return stack.reshape(len(stack), prod(self.source)).take(self.places, axis=1)

    def add_to(self, total: Array, adjoint: Array) -> None:
        np.add.at(total.reshape(-1), self.places.ravel(), adjoint.ravel())


class Reshape(Move):
    def __init__(self, source: Shape, target: Shape) -> None:
        self.source, self.target = source, target

    def push(self, stack: Array) -> Array:
        return stack.reshape((len(stack), *self.target))

    def pull(self, adjoint: Array) -> Array:
        return adjoint.reshape(self.source)


class Transpose(Move):
    def __init__(self, source: Shape, target: Shape, axes: list[int]) -> None:
        self.source, self.target, self.axes = source, target, axes

    def push(self, stack: Array) -> Array:
        return stack.transpose([0] + [axis + 1 for axis in self.axes])

    def pull(self, adjoint: Array) -> Array:
        return adjoint.transpose([self.axes.index(axis) for axis in range(len(self.axes))])


class Broadcast(Move):
    def __init__(self, source: Shape, target: Shape) -> None:
        self.source, self.target = source, target

    def push(self, stack: Array) -> Array:
        padding = (1,) * (len(self.target) - len(self.source))
        stack = reshaped(stack, (len(stack), *padding, *self.source))
        return spread(stack, (len(stack), *self.target))

    def pull(self, adjoint: Array) -> Array:
        return unspread(adjoint, self.source)


class Real(Map):
    """The real part. An adjoint g stands for Re(g·dz), so this map is its own transpose."""

    dense = False

    def __init__(self, shape: Shape) -> None:
        self.source = self.target = shape

    def push(self, stack: Array) -> Array:
        return stack.real

    def pull(self, adjoint: Array) -> Array:
        return adjoint.real


class Sum(Map):
    dense = False

    def __init__(self, source: Shape, target: Shape, axes: list[int]) -> None:
        self.source, self.target, self.axes = source, target, axes
        self.kept = tuple([1 if axis in axes else length for axis, length in enumerate(source)])

    def push(self, stack: Array) -> Array:
        summed = [axis + 1 for axis in self.axes]
        if type(stack) is np.ndarray:  # einsum is several times as fast over short axes
            every = range(stack.ndim)
            total = np.einsum(stack, every, [axis for axis in every if axis not in summed])
        else:
            total = stack.sum(tuple(summed))
        return reshaped(total, (len(stack), *self.target))

    def pull(self, adjoint: Array) -> Array:
        return spread(reshaped(adjoint, self.kept), self.source)

    def matrix(self) -> Any:
        return self._sparse(positions(self.kept), positions(self.source), 1.0)


class Weighted(Sum):
    """The sum of entries times weights, over the last two axes."""

    def __init__(self, target: Shape, weights: Array) -> None:
        super().__init__(weights.shape, target, [len(target), len(target) + 1])
        self.weights = weights

    def push(self, stack: Array) -> Array:
        return times(self.weights, stack).sum((-2, -1))

    def pull(self, adjoint: Array) -> Array:
        return times(reshaped(adjoint, self.kept) if self.target else adjoint, self.weights)

    def matrix(self) -> Any:
        return self._sparse(positions(self.kept), positions(self.source), self.weights)


class Product(Map):
    """The matrix product with a fixed factor, which stands on the left if `left` is true."""

    def __init__(self, source: Shape, target: Shape, factor: Array, left: bool) -> None:
        self.source, self.target, self.left = source, target, left
        self.factor, self.operand, self.result = factor, source, target
        if len(source) == 1 or factor.ndim == 1:  # vectors become matrices, as inside matmul
            if factor.ndim == 1:
                self.factor = factor[None] if left else factor[:, None]
            if len(source) == 1:
                self.operand = (*source, 1) if left else (1, *source)
            a, b = (self.factor.shape, self.operand)[:: 1 if left else -1]
            self.result = (*target[: max(len(a), len(b)) - 2], a[-2], b[-1])

    def push(self, stack: Array) -> Array:
        count, factor = len(stack), self.factor
        if factor.ndim == 2 and (not self.left or self.operand[-1] == 1):
            # One large product is faster than a stack of small ones.
            factor = factor.T if self.left else factor
            rows = count * prod(self.operand[:-2]) * self.operand[-1 if self.left else -2]
            product = matrix_times(reshaped(stack, (rows, len(factor))), factor)
        else:
            padding = (1,) * (len(self.result) - len(self.operand))
            product = self._multiply(factor, reshaped(stack, (count, *padding, *self.operand)))
        return reshaped(product, (count, *self.target))

    def pull(self, adjoint: Array) -> Array:
        product = self._multiply(self.factor.mT, reshaped(adjoint, self.result))
        return reshaped(unspread(product, self.operand), self.source)

    def matrix(self) -> Any:
        stack = self.result[:-2]
        factor = spread(self.factor, (*stack, *self.factor.shape[-2:]))
        columns = spread(positions(self.operand), (*stack, *self.operand[-2:]))
        rows = positions(self.result)
        if not self.left:
            factor, columns, rows = factor.mT, columns.mT, rows.mT
        *which, i, j = used = np.nonzero(factor)
        return self._sparse(rows[*which, i], columns[*which, j], factor[used][:, None])

    def _multiply(self, factor: Array, a: Array) -> Array:
        return matrix_times(factor, a) if self.left else matrix_times(a, factor)


class Along(Map):
    """A map of the last axis, given as functions that accept any leading axes."""

    def __init__(
        self,
        source: Shape,
        target: Shape,
        forward: Callable[[Array], Array],
        transpose: Callable[[Array], Array],
        matrix: Callable[[], Any] | None = None,
    ) -> None:
        self.source, self.target = source, target
        self._forward, self._transpose, self._matrix = forward, transpose, matrix
        self.dense = matrix is None

    def push(self, stack: Array) -> Array:
        return self._forward(stack)

    def pull(self, adjoint: Array) -> Array:
        return self._transpose(adjoint)

    def matrix(self) -> Any:
        from scipy.sparse import csr_array, eye_array, kron

        one = self._matrix() if self._matrix else self._forward(np.eye(self.source[-1])).T
        return kron(eye_array(prod(self.source[:-1])), csr_array(one), format="csr")

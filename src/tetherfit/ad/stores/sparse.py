"""Forward mode with sparse directions, which needs no pattern in advance.

A derivative is a sum of a few layers. A layer gives each entry of the array a weight times one row
of a basis, so elementwise work and indexing are plain array operations. The basis is the identity
at first. A sum, a product or too many layers are multiplied out into a new basis.
"""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from tetherfit.ad.arrays import Array, Shape, need_plain, times
from tetherfit.ad.maps import Map, Move, Real, positions
from tetherfit.ad.stores.store import Forward

_MOST_LAYERS = 24


class Layer(NamedTuple):
    basis: Any  # a CSR matrix, or None for the identity
    rows: Array  # like the weights, a number or an array that broadcasts to the array's shape
    weights: Array


type Layers = dict[tuple[int, int], Layer]


class Sparse(Forward):
    def seed(self, directions: Any, shape: Shape) -> Layers:
        if directions is not None:
            directions = csr_array(
                directions, dtype=np.result_type(directions.dtype, float), copy=True
            )
        return _on_basis(directions, shape)

    @np.errstate(all="ignore")
    def extract(self, tangent: Layers, shape: Shape, left: Any = None) -> Any:
        """With `left`, the product of that matrix and this one, which may be far the smaller."""
        size, total = prod(shape), None
        for basis, layers in _by_basis(tangent).items():
            matrix = layers[0].basis
            rows, weights = _tabulate([layers], [shape])
            picks = csr_array(
                (weights.T.ravel(), rows.T.ravel(), np.arange(size + 1) * len(layers)),
                shape=(size, self.count if matrix is None else matrix.shape[0]),
            )
            picks.sum_duplicates()
            picks.eliminate_zeros()
            picks = picks if left is None else left @ picks
            picks = picks if basis == id(None) else picks @ matrix
            total = picks if total is None else total + picks
        return csr_array((size, self.count)) if total is None else total

    def apply(self, linear: Map, tangent: Layers) -> Layers:
        if not tangent:
            return tangent
        if isinstance(linear, Move):

            def moved(a: Array) -> Array:
                if type(a) is not np.ndarray:
                    return a
                whole = a if a.shape == linear.source else np.broadcast_to(a, linear.source)
                return linear.push(whole[None])[0]

            return _gather(Layer(b, moved(r), moved(w)) for b, r, w in tangent.values())
        if isinstance(linear, Real) and all(layer.basis is None for layer in tangent.values()):
            return _gather(Layer(None, r, w.real) for _, r, w in tangent.values())
        if isinstance(linear, Real):
            return _on_basis(self.extract(tangent, linear.source).real, linear.target)
        return _on_basis(self.extract(tangent, linear.source, linear.matrix()), linear.target)

    def join(self, tangents: Sequence[Layers | None], shapes: Sequence[Shape]) -> Layers:
        parts = [list(tangent.values()) if tangent else [] for tangent in tangents]
        direct = [[layer for layer in part if layer.basis is None] for part in parts]
        layers = [Layer(None, *pair) for pair in zip(*_tabulate(direct, shapes), strict=True)]

        bases = {id(b): b for part in parts for b, _, _ in part if b is not None}
        if bases:
            matrices = list(bases.values())
            heights = [matrix.shape[0] for matrix in matrices]
            offsets = dict(zip(bases, np.cumsum(heights) - heights, strict=True))
            basis = vstack(matrices, format="csr") if len(bases) > 1 else matrices[0]
            shifted = [
                [Layer(basis, r + offsets[id(b)], w) for b, r, w in part if b is not None]
                for part in parts
            ]
            layers += [Layer(basis, *p) for p in zip(*_tabulate(shifted, shapes), strict=True)]
        return self._bounded(_gather(layers), (sum(map(prod, shapes)),))

    def _combine(self, summands: list[tuple[Array | None, Layers]], shape: Shape) -> Layers:
        layers: list[Layer] = []
        for coefficient, tangent in summands:
            if coefficient is None:
                layers += tangent.values()
            else:
                need_plain(coefficient)
                layers += [Layer(b, r, times(coefficient, w)) for b, r, w in tangent.values()]
        return self._bounded(_gather(layers), shape)

    def _bounded(self, tangent: Layers, shape: Shape) -> Layers:
        if len(tangent) > _MOST_LAYERS:
            return _on_basis(self.extract(tangent, shape), shape)
        return tangent


def _on_basis(basis: Any, shape: Shape) -> Layers:
    return _gather([Layer(basis, positions(shape)[()], 1.0)])


def _gather(layers: Iterable[Layer]) -> Layers:
    """Add up the layers that are known to pick the same rows."""
    gathered: Layers = {}
    for layer in layers:
        basis, rows, weights = layer
        key = id(basis), -id(rows) if type(rows) is np.ndarray else int(rows)
        known = gathered.get(key)
        gathered[key] = layer if known is None else Layer(basis, rows, known.weights + weights)
    return gathered


def _by_basis(tangent: Layers) -> dict[int, list[Layer]]:
    groups: dict[int, list[Layer]] = {}
    for (basis, _), layer in tangent.items():
        groups.setdefault(basis, []).append(layer)
    return groups


def _tabulate(parts: list[list[Layer]], shapes: Sequence[Shape]) -> tuple[Array, Array]:
    """The rows and weights of arrays laid end to end, a line a layer, padded with zeros."""
    table = max(map(len, parts)), sum(map(prod, shapes))
    imaginary = any(np.iscomplexobj(layer.weights) for part in parts for layer in part)
    rows, weights = np.zeros(table, np.intp), np.zeros(table, complex if imaginary else float)
    end = 0
    for part, shape in zip(parts, shapes, strict=True):
        start, end = end, end + prod(shape)
        for line, layer in enumerate(part):
            rows[line, start:end].reshape(shape)[...] = layer.rows
            weights[line, start:end].reshape(shape)[...] = layer.weights
    return rows, weights

"""The ways of taking a Jacobian, and the choice between them. Here it is always a matrix."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Function, has_nan
from tetherfit.ad.audit import Mode
from tetherfit.ad.dual import Dual, primal
from tetherfit.ad.errors import DerivativeError
from tetherfit.ad.stores.dense import Dense
from tetherfit.ad.stores.store import Store
from tetherfit.ad.stores.tape import Tape
from tetherfit.ad.tracing import trace

_FEW_INPUTS = 8  # up to here forward mode is never much the slower, so nothing is measured
_SPARSE_FROM = 256
_STEP_COST = 1000  # a step's overhead in Python, in units of arithmetic on one number
# Directions are taken in batches, to keep to about so many numbers.
_MOST_IN_ARRAY, _MOST_ON_TAPE = 2**22, 2**28


def directional(function: Function, x: Array, directions: Array | None) -> tuple[Array, Array]:
    store = Dense(x.size if directions is None else directions.shape[1])
    y, tangent = trace(function, x, store, store.seed(directions, x.shape))
    return y, _checked(store.extract(tangent, y.shape), y, store)


def forward(function: Function, x: Array, at_once: int | None = None) -> tuple[Array, Array]:
    n = x.size
    if at_once is None or at_once >= n:
        return directional(function, x, None)
    parts = [
        directional(function, x, np.eye(n, min(at_once, n - i), -i)) for i in range(0, n, at_once)
    ]
    return parts[0][0], np.concatenate([part for _, part in parts], axis=1)


def sparse(function: Function, x: Array) -> tuple[Array, Any]:
    from tetherfit.ad.stores.sparse import Sparse

    store = Sparse(x.size)
    y, tangent = trace(function, x, store, store.seed(None, x.shape))
    matrix = store.extract(tangent, y.shape)
    matrix.sort_indices()
    _explain_nan(matrix.data, store)
    if has_nan(y):
        matrix.data[np.repeat(np.isnan(y).ravel(), np.diff(matrix.indptr))] = np.nan
    return y, matrix


def record(function: Function, x: Array) -> tuple[Array, Tape, int]:
    tape = Tape(x.shape)
    y, last = trace(function, x, tape, 0)
    return y, tape, last


def pull(y: Array, tape: Tape, last: int) -> Array:
    """The Jacobian from a tape, a row at a time."""
    rows, shape = [], (y.size, prod(tape.shape))
    for place in range(y.size):
        adjoint = np.zeros(y.shape)
        adjoint.flat[place] = 1
        row = tape.pull(last, adjoint[()])
        rows.append(row + 1j * tape.pull(last, -1j * adjoint) if y.dtype.kind == "c" else row)
    matrix = rows[0].copy() if len(rows) == 1 else np.concatenate([*rows, []], axis=None)
    return _checked(matrix.reshape(shape), y, tape)


def reverse(function: Function, x: Array) -> tuple[Array, Array]:
    y, tape, last = record(function, x)
    return y, pull(y, tape, last)


class Fastest:
    """A mode that settles on the fastest of the others, from a first run on a tape.

    `of_gradient` says that the function keeps a tape of its own, with all the directions on it.
    """

    def __init__(self, of_gradient: bool = False) -> None:
        self._of_gradient = of_gradient
        self._mode: Mode | None = None

    def __call__(self, function: Function, x: Array) -> tuple[Array, Any]:
        if self._mode is None and x.size > _FEW_INPUTS:
            y, tape, last = record(function, x)
            self._mode = self._choose(y, tape, x.size)
            if self._mode is reverse:
                return y, pull(y, tape, last)
            del tape
        return (self._mode or forward)(function, x)

    def _choose(self, y: Array, tape: Tape, inputs: int) -> Mode:
        sizes = [inputs, *tape.sizes()]
        overhead, work = len(sizes) * _STEP_COST, sum(sizes)
        if y.size * (overhead + 2 * work) < 4 * overhead + inputs * work:
            return reverse
        if inputs >= _SPARSE_FROM and type(y) is not Dual and not tape.has_dense_maps():
            return sparse
        at_once = max(_MOST_IN_ARRAY, 2 * inputs * y.size) // max(sizes)
        if self._of_gradient:
            at_once = min(at_once, _MOST_ON_TAPE // work)
        return partial(forward, at_once=max(1, at_once))


def _explain_nan(derivatives: Array, store: Store) -> None:
    if store.singularity is not None and has_nan(derivatives):
        raise DerivativeError(store.singularity)


def _checked(matrix: Array, y: Array, store: Store) -> Array:
    _explain_nan(matrix, store)
    # The logarithm of a negative number, say, has no slope, though its formula gives one.
    return np.where(np.isnan(y).reshape(-1, 1), np.nan, matrix) if has_nan(primal(y)) else matrix

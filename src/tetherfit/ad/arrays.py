"""Arithmetic on derivatives.

When differentiations nest, the arrays of the inner one are duals of the outer one. So everything
here, and in the stores and rules, keeps to operations that duals support.
"""

from collections.abc import Callable, Sequence
from math import isnan, prod
from typing import Any

import numpy as np

from tetherfit.ad.errors import DerivativeError
from tetherfit.ad.notes import Note, note

type Array = Any  # a NumPy array or scalar, or a dual
type KeepDims = Any  # a bool; the stubs of NumPy's reductions accept only its two literals
type Shape = tuple[int, ...]
type Rule = Callable[..., Any]
type Function = Callable[[Array], Any]  # a user's, with its other arguments bound

PLAIN: Any = (np.ndarray, np.generic, float, int, complex)


def innermost(a: Array) -> Array:
    """The plain array under a dual. Unlike `primal`, it may be behind the latest writes."""
    while not isinstance(a, PLAIN):
        a = a._value
    return a


def has_nan(a: Array) -> bool:
    """For a dual, which must be up to date, only the values count."""
    a = a if type(a) is np.ndarray else innermost(a)
    if type(a) is np.ndarray:
        flat = a.ravel("K")
        # The sum of squares is NaN only if an entry is, and is several times as fast as isnan.
        return bool(np.isnan(flat).any()) if a.dtype.kind == "c" else isnan(np.vdot(flat, flat))
    return a != a


def may_cancel(product: Array, factors: Sequence[Array]) -> bool:
    """Whether zero may have met infinity or NaN in making a sum of products.

    `factors` has one side of each. If they are small, finite and nowhere zero, it has not.
    """
    if product.size > 20_000 and all(
        isinstance(a, PLAIN)
        and 8 * np.size(a) <= product.size
        and np.all(np.isfinite(a) & (a != 0))
        for a in factors
    ):
        return False
    return has_nan(product)


def need_plain(weights: Array) -> Array:
    """The weights of a sparse derivative, unless they carry derivatives themselves."""
    if not isinstance(weights, PLAIN):
        raise DerivativeError(
            "A sparse derivative cannot itself be differentiated, because SciPy's matrices hold "
            "only numbers. Use sparse=False for the inner derivative."
        )
    return weights


def times(a: Array, b: Array) -> Array:
    """The product, in which zero times anything is zero, even infinity or NaN.

    That keeps a branch that `where` discards, or an entry that does not vary, from spoiling the
    derivatives of the rest.
    """
    product = a * b
    if product == product if isinstance(product, float) else not has_nan(product):
        return product
    cancelled = np.isnan(product) & ((a == 0) | (b == 0))
    note(Note.KINK, cancelled & (np.isinf(a) | np.isinf(b)))
    return np.where(cancelled, 0.0, product)[()]


def matrix_times(a: Array, b: Array) -> Array:
    """The matrix product, with zeros as in `times`."""
    if a.shape[-1] == 1:  # matmul has no fast way to take outer products
        return times(a, b)
    product = a @ b
    if not may_cancel(product, [a if a.size < b.size else b]):
        return product
    bad_a, bad_b = ~np.isfinite(a), ~np.isfinite(b)
    spoilt = (1.0 * bad_a) @ (b != 0) + (a != 0) @ (1.0 * bad_b) > 0
    return np.where(spoilt, product, np.where(bad_a, 0.0, a) @ np.where(bad_b, 0.0, b))


def reshaped(a: Array, shape: Shape) -> Array:
    return a if a.shape == shape else a.reshape(shape)


def spread(a: Array, shape: Shape) -> Array:
    if a.shape == shape:
        return a
    if not isinstance(a, PLAIN) or prod(shape) > 4096:
        return np.broadcast_to(a, shape)
    filled = np.empty(shape, a.dtype)  # quicker, while it is small
    filled[...] = a
    return filled


def unspread(a: Array, shape: Shape) -> Array:
    """Sum over the axes along which an array of this shape was broadcast."""
    if a.shape == shape:
        return a
    extra = a.ndim - len(shape)
    axes = (*range(extra), *[extra + i for i, length in enumerate(shape) if length == 1])
    return reshaped(a.sum(axes), shape)


def zeros_for(parts: Sequence[Array], shape: Shape) -> Array:
    """Zeros into which all the parts can be written."""
    dtype = complex if any(part.dtype.kind == "c" for part in parts) else float
    for part in parts:
        if not isinstance(part, PLAIN):
            return np.zeros(shape, dtype, like=part)
    return np.zeros(shape, dtype)

"""Reductions and running reductions by any associative ufunc, in a logarithmic number of steps."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tetherfit.ad.arrays import Array, KeepDims
from tetherfit.ad.dual import primal
from tetherfit.ad.primitives import operand


def last_axes(a: Array, axis: Any) -> tuple[Array, tuple[int, ...]]:
    """The array with some axes merged into a last one, and its shape if they had length one."""
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    rest = [i for i in range(a.ndim) if i not in axes]
    length = int(np.prod([a.shape[i] for i in axes]))
    merged = a.transpose([*rest, *axes]).reshape([*(a.shape[i] for i in rest), length])
    return merged, tuple(1 if i in axes else n for i, n in enumerate(a.shape))


def reduce(
    ufunc: np.ufunc, a: Any, axis: Any = 0, keepdims: KeepDims = False, initial: Any = None
) -> Array:
    """Combine halves. With no division, a product's derivatives are exact at zeros too."""
    if ufunc is np.add:
        result = np.sum(a, axis, keepdims=keepdims)
    elif not a.size:
        return ufunc.reduce(
            primal(a), axis, keepdims=keepdims, **({} if initial is None else {"initial": initial})
        )
    else:
        rows, kept = last_axes(operand(a), axis)
        while (length := rows.shape[-1]) > 1:
            half = length // 2
            pairs = ufunc(rows[..., :half], rows[..., half : 2 * half])
            rows = np.concatenate([pairs, rows[..., -1:]], axis=-1) if length % 2 else pairs
        result = (rows.reshape(kept) if keepdims else rows[..., 0][()]).copy()
    return result if initial is None else ufunc(result, initial)


def accumulate(ufunc: np.ufunc, a: Any, axis: int = 0) -> Array:
    """Double the reach of each entry until it covers all those before it."""
    if ufunc is np.add:
        return np.cumsum(a, axis)
    rows, reach = np.moveaxis(operand(a), axis, 0), 1
    while reach < len(rows):
        rows = np.concatenate([rows[:reach], ufunc(rows[:-reach], rows[reach:])])
        reach *= 2
    return np.moveaxis(rows, 0, axis).copy()

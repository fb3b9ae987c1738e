"""Sums, extremes and statistics."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tetherfit.ad.arrays import Array, KeepDims, Rule
from tetherfit.ad.dual import RULES, Dual, primal
from tetherfit.ad.maps import Along, Sum
from tetherfit.ad.notes import Note, note
from tetherfit.ad.primitives import linearized, mapped, operand, rule
from tetherfit.ad.rules.creation import cast
from tetherfit.ad.rules.folds import accumulate, last_axes, reduce


@rule(np.sum)
def _sum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: KeepDims = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    a = operand(a if where is True else np.where(where, a, 0.0))
    if dtype is not None and type(a := cast(a, dtype)) is not Dual:
        return a.sum(axis, keepdims=keepdims, initial=initial or 0)
    total, shape, ndim = a._value.sum(axis, keepdims=keepdims), a.shape, a.ndim
    axes = range(ndim) if axis is None else axis if type(axis) is tuple else [axis]
    result = mapped(a, total, Sum(shape, total.shape, [i % ndim for i in axes] if ndim else []))
    return result if initial is None else result + initial


def _count(a: Array, total: Array, axis: Any, keepdims: KeepDims, where: Any) -> Any:
    if where is True:
        return a.size // max(total.size, 1)
    return np.broadcast_to(where, a.shape).sum(axis, keepdims=keepdims)


@rule(np.mean)
def _mean(
    a: Array, axis: Any = None, dtype: Any = None, *, keepdims: KeepDims = False, where: Any = True
) -> Array:
    total = _sum(a, axis, dtype, keepdims=keepdims, where=where)
    return total / _count(a, total, axis, keepdims, where)


def squared(a: Array) -> Array:
    """The squared magnitudes."""
    return a.real**2 + a.imag**2 if a.dtype.kind == "c" else a**2


@rule(np.var)
def _var(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: KeepDims = False,
    where: Any = True,
) -> Array:
    squares = squared(a - _mean(a, axis, dtype, keepdims=True, where=where))
    total = _sum(squares, axis, keepdims=keepdims, where=where)
    return total / np.maximum(_count(a, total, axis, keepdims, where) - ddof, 0)


@rule(np.std)
def _std(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: KeepDims = False,
    where: Any = True,
) -> Array:
    return np.sqrt(_var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=where))


@rule(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: KeepDims = False) -> Array:
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    a, weights = operand(a), operand(weights)
    if weights.shape != a.shape:
        (axis,) = normalize_axis_tuple(axis, a.ndim)
        weights = weights.reshape([a.shape[axis] if i == axis else 1 for i in range(a.ndim)])
    return np.sum(a * weights, axis, keepdims=keepdims) / np.sum(weights, axis, keepdims=keepdims)


@rule(np.prod)
def _prod(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: KeepDims = False,
    initial: Any = None,
) -> Array:
    return reduce(np.multiply, cast(a, dtype), axis, keepdims, initial)


def _extreme(function: Rule, pair: Rule) -> Rule:
    def change(da: Array, y: Array, a: Array, axis: Any, keepdims: KeepDims) -> Array:
        ties = primal(a) == function(primal(a), axis, keepdims=True)
        count = ties.sum(axis, keepdims=True)
        note(Note.KINK, count > 1)
        return np.sum(da * (ties / count), axis, keepdims=keepdims)

    extreme = linearized(lambda a, axis, keepdims: function(a, axis, keepdims=keepdims), change)

    def apply(
        a: Array, axis: Any = None, *, keepdims: KeepDims = False, initial: Any = None
    ) -> Array:
        result = extreme(a, axis, keepdims)
        return result if initial is None else pair(result, initial)

    return apply


RULES[np.max] = RULES[np.amax] = _extreme(np.max, np.maximum)
RULES[np.min] = RULES[np.amin] = _extreme(np.min, np.minimum)
RULES[np.nanmax] = _extreme(np.nanmax, np.fmax)
RULES[np.nanmin] = _extreme(np.nanmin, np.fmin)


@rule(np.ptp)
def _ptp(a: Array, axis: Any = None, *, keepdims: KeepDims = False) -> Array:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@rule(np.cumsum)
def _cumsum(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    a = cast(a, dtype)
    rows = operand(a.ravel() if axis is None else a.swapaxes(axis, -1))
    running = Along(
        rows.shape, rows.shape, lambda a: a.cumsum(-1), lambda a: a[..., ::-1].cumsum(-1)[..., ::-1]
    )
    result = mapped(rows, rows._value.cumsum(-1), running)
    return result if axis is None or result.ndim == 1 else result.swapaxes(axis, -1).copy()


@rule(np.cumprod)
def _cumprod(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    return accumulate(np.multiply, cast(a.ravel() if axis is None else a, dtype), axis or 0)


def _skipping_nan(function: Rule) -> Rule:
    return lambda a, *args, **options: function(a, *args, **options, where=~np.isnan(a))


def _replacing_nan(function: Rule, by: float) -> Rule:
    return lambda a, *args, **options: function(np.where(np.isnan(a), by, a), *args, **options)


RULES[np.nansum] = _skipping_nan(_sum)
RULES[np.nanmean] = _skipping_nan(_mean)
RULES[np.nanvar] = _skipping_nan(_var)
RULES[np.nanstd] = _skipping_nan(_std)
RULES[np.nanprod] = _replacing_nan(_prod, 1.0)
RULES[np.nancumsum] = _replacing_nan(_cumsum, 0.0)
RULES[np.nancumprod] = _replacing_nan(_cumprod, 1.0)


@rule(np.quantile)
def _quantile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: KeepDims = False
) -> Array:
    rows, kept = last_axes(operand(a), axis)
    rows, last = np.moveaxis(np.sort(rows), -1, 0), rows.shape[-1] - 1
    # Every method is a straight line between two neighbours in the sorted data.
    place = (
        operand(q) * last
        if method == "linear"
        else np.quantile(np.arange(last + 1.0), q, method=method)
    )
    below = np.minimum(primal(place).astype(int), max(last - 1, 0))
    share = (place - below).reshape(place.shape + (1,) * (rows.ndim - 1))
    result = np.where(primal(share) == 1, 0.0, rows[below]) * (1 - share)
    result = result + np.where(primal(share) == 0, 0.0, rows[np.minimum(below + 1, last)]) * share
    result = np.where(np.isnan(rows[-1]), np.nan, result)[()]
    return result.reshape(place.shape + kept) if keepdims else result


@rule(np.percentile)
def _percentile(a: Any, q: Any, axis: Any = None, **options: Any) -> Array:
    return _quantile(a, operand(q) / 100, axis, **options)


@rule(np.median)
def _median(a: Array, axis: Any = None, *, keepdims: KeepDims = False) -> Array:
    return _quantile(a, 0.5, axis, keepdims=keepdims)


@rule(np.trace)
def _trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return np.diagonal(a, offset, axis1, axis2).sum(-1)


@rule(np.linalg.trace)
def _trace_of_each(x: Array, *, offset: int = 0) -> Array:
    return _trace(x, offset, -2, -1)


@rule(np.cov)
def _cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Array:
    tables = [operand(a) for a in (m, y) if a is not None]
    rows = np.vstack([a if rowvar else a.T for a in tables])
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.squeeze(rows @ rows.conj().T / (rows.shape[1] - (1 - bias if ddof is None else ddof)))


@rule(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Array:
    cov = _cov(x, y, rowvar)
    scale = np.sqrt(np.diagonal(np.atleast_2d(cov)).real)
    return (cov / scale / scale[:, None]).reshape(cov.shape)

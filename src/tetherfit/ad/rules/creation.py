"""New arrays that can hold derivatives."""

from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Rule, innermost
from tetherfit.ad.dual import CREATORS, RULES, Dual, make, primal
from tetherfit.ad.primitives import lift, operand, rule, top


def _holds_derivatives(dtype: Any) -> bool:
    return dtype is None or np.dtype(dtype).kind in "fcO"


@rule(np.copy)
def _copy(a: Array, order: Any = "K", subok: bool = False) -> Array:
    a = operand(a)
    return make(a._value.copy(order), a._tangent, a._store)


def cast(a: Array, dtype: Any) -> Array:
    """Change the type, if need be. Floats stay doubles, and integers have no derivative."""
    if type(a) is not Dual or not _holds_derivatives(dtype):
        return primal(a).astype(dtype or a.dtype, copy=type(a) is Dual)
    kind = "O" if dtype is None else np.dtype(dtype).kind
    return a if kind in ("O", a.dtype.kind) else a + 0j if kind == "c" else a.real.copy()


@rule(np.astype)
def _astype(x: Array, dtype: Any, *, copy: bool = True, casting: Any = None) -> Array:
    result = cast(x, dtype)
    return _copy(x) if copy and result is x else result


def _array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = None,
    ndmin: int = 0,
    subok: bool = False,
    like: Any,
) -> Array:
    a = operand(object)
    if type(a) is not Dual and _holds_derivatives(dtype):
        a, copy = lift(a, like._store), False
    a = cast(a, dtype)
    flags = primal(a).flags
    if (copy and a is object) or not {"C": flags.c_contiguous, "F": flags.f_contiguous}.get(
        order, True
    ):
        a = a.copy(order or "K")
    return a[(None,) * (ndmin - a.ndim)] if ndmin > a.ndim else a


def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None, like: Any) -> Array:
    return _array(a, dtype, copy=copy, order=order, like=like)


def _filled(function: Rule) -> Rule:
    def create(*args: Any, like: Any, **options: Any) -> Array:
        plain = function(*args, **options)
        if not _holds_derivatives(plain.dtype):
            return plain
        plain = plain.astype(complex if plain.dtype.kind == "c" else float, copy=False)
        return make(plain, like._store.constant(), like._store)

    return create


def _filled_like(function: Rule) -> Rule:
    create = _filled(function)
    return lambda a, *args, **options: create(innermost(a), *args, like=a, **options)


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, like: Any) -> Array:
    return _array(np.broadcast_to(operand(fill_value), shape), dtype, like=like).copy(order)


@rule(np.full_like)
def _full_like(a: Array, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Array:
    result = np.zeros_like(a, dtype, shape=shape)
    result[...] = fill_value
    return result


_CREATORS: dict[Any, Rule] = {
    np.array: _array,
    np.asarray: _asarray,
    np.asanyarray: _asarray,
    np.ascontiguousarray: lambda a, dtype=None, *, like: _asarray(a, dtype, "C", like=like),
    np.full: _full,
    np.empty: _filled(np.zeros),
    **{function: _filled(function) for function in (np.zeros, np.ones, np.eye, np.identity)},
}
CREATORS.update(_CREATORS)
RULES.update(_CREATORS)
RULES[np.zeros_like] = RULES[np.empty_like] = _filled_like(np.zeros_like)
RULES[np.ones_like] = _filled_like(np.ones_like)


@rule(np.linspace)
def _linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = False
) -> Any:
    start, stop = operand(start), operand(stop)
    share, step = np.linspace(0, 1, num, endpoint, retstep=True)
    share = share.reshape(-1, *(1,) * max(start.ndim, stop.ndim))
    points = (1 - share) * start + share * stop
    return (points, step * (stop - start)) if retstep else points


@rule(np.logspace)
def _logspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0
) -> Array:
    start, stop, base = np.broadcast_arrays(operand(start), operand(stop), operand(base))
    return base ** _linspace(start, stop, num, endpoint)


@rule(np.geomspace)
def _geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Array:
    ratio = np.log(operand(stop) / start)
    return start * np.exp(_linspace(0.0, ratio, num, endpoint))


def array(items: Any) -> Any:
    """One array from nested lists of numbers and arrays, with or without derivatives.

    ``np.array([a, b])`` works too, but gives an array of objects, which is slow and which
    `np.linalg` and `scipy.special` refuse.

    Examples
    --------
    >>> from tetherfit import ad
    >>> ad.gradient(lambda p: np.linalg.det(ad.array([[p[0], 1], [1, p[1]]])))([2, 3]).round(9)
    array([3., 2.])
    """
    a = operand(items)
    return a.copy() if a is items or top([a]) is None else a

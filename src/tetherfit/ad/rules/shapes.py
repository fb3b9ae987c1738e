"""Functions that move entries about. NumPy's own function says where each one goes."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import sliding_window_view

from tetherfit.ad.arrays import Array, Rule
from tetherfit.ad.dual import RULES, Dual, primal
from tetherfit.ad.errors import no_rule
from tetherfit.ad.maps import Broadcast, Reshape, Take, Transpose, positions
from tetherfit.ad.primitives import join, mapped, operand, rule
from tetherfit.ad.views import move


def _need_index_order(order: Any) -> None:
    if order not in ("C", "F", None):
        raise no_rule(f"order={order!r}, which depends on the layout in memory,")


@rule(np.reshape)
def reshape(a: Array, shape: Any, order: Any = "C") -> Array:
    _need_index_order(order)
    shape = tuple(shape) if type(shape) is list else shape
    return move(a, lambda a: a.reshape(shape, order=order), None if order == "F" else Reshape)


@rule(np.ravel)
def _ravel(a: Array, order: Any = "C") -> Array:
    _need_index_order(order)
    return move(a, lambda a: a.ravel(order), None if order == "F" else Reshape)


@rule(np.transpose)
def transpose(a: Array, axes: Any = None) -> Array:
    ndim = a.ndim
    order = [normalize_axis_index(i, ndim) for i in (range(ndim)[::-1] if axes is None else axes)]
    return move(a, lambda a: a.transpose(order), lambda old, new: Transpose(old, new, order))


def _permuting(function: Rule) -> Rule:
    def apply(a: Array, *args: Any, **options: Any) -> Array:
        # Each axis of this empty stand-in is as long as its own number.
        return transpose(a, function(np.empty(range(a.ndim)), *args, **options).shape)

    return apply


def _moving(function: Rule, linear: Any = None) -> Rule:
    def apply(a: Any, *args: Any, **options: Any) -> Array:
        if type(a) is not Dual or any(type(arg) is Dual for arg in args):
            raise no_rule(f"np.{function.__name__} with positions that carry derivatives")
        return move(a, lambda a: function(a, *args, **options), linear)

    return apply


def _each(function: Rule) -> Rule:
    def apply(*arrays: Any) -> Any:
        each = [move(a, function, Reshape) if type(a) is Dual else function(a) for a in arrays]
        return tuple(each) if len(each) > 1 else each[0]

    return apply


def _splitting(function: Rule, default: Rule) -> Rule:
    def apply(ary: Array, indices_or_sections: Any, axis: int | None = None) -> list[Array]:
        axis = normalize_axis_index(default(ary) if axis is None else axis, ary.ndim)
        runs = function(np.arange(ary.shape[axis]), indices_or_sections)
        cuts = [slice(run[0], run[-1] + 1) if run.size else slice(0) for run in runs]
        return [ary[(slice(None),) * axis + (cut,)] for cut in cuts]

    return apply


def relabelled(function: Rule, *data: Any) -> Array:
    """Run a function that copies entries from its arguments, or zeros, on labels for them."""
    parts: list[Array] = [np.float64(0)]
    count = 1

    def label(item: Any) -> Any:
        nonlocal count
        if isinstance(item, list | tuple):
            return type(item)(map(label, item))
        parts.append(part := operand(item))
        count += part.size
        return positions(part.shape) + (count - part.size)

    labels = function(*map(label, data))
    whole = join(parts)
    if type(whole) is not Dual:
        return whole[labels]
    return mapped(whole, whole._value.take(labels), Take(whole.shape, labels))


def _copying(function: Rule) -> Rule:
    def apply(data: Any, *args: Any, **options: Any) -> Array:
        return relabelled(lambda labels: function(labels, *args, **options), data)

    return apply


for _function in (np.swapaxes, np.moveaxis, np.rollaxis, np.matrix_transpose):
    RULES[_function] = _permuting(_function)
RULES[np.linalg.matrix_transpose] = RULES[np.matrix_transpose]
RULES.update({f: _moving(f, Reshape) for f in (np.squeeze, np.expand_dims)})
RULES[np.broadcast_to] = _moving(np.broadcast_to, Broadcast)
RULES.update({f: _each(f) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d)})
_MOVES: list[Any] = [np.flip, np.fliplr, np.flipud, np.rot90, np.roll, np.diagonal, np.take]
_MOVES += [np.take_along_axis, np.repeat, np.tile, np.delete, np.resize, sliding_window_view]
_MOVES += [np.linalg.diagonal, np.fft.fftshift, np.fft.ifftshift]
RULES.update({function: _moving(function) for function in _MOVES})
_COPIES: list[Any] = [np.tril, np.triu, np.diagflat, np.block, np.dstack]
RULES.update({function: _copying(function) for function in _COPIES})
RULES[np.split] = _splitting(np.split, lambda a: 0)
RULES[np.array_split] = _splitting(np.array_split, lambda a: 0)
RULES[np.vsplit] = RULES[np.split]
RULES[np.hsplit] = _splitting(np.split, lambda a: min(a.ndim - 1, 1))
RULES[np.dsplit] = _splitting(np.split, lambda a: 2)


@rule(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Array:
    parts = [operand(a) for a in arrays]
    if axis is None:
        return join(parts)
    first = parts[0].shape
    axis = normalize_axis_index(axis, len(first))
    if (
        prod(first[:axis]) == 1
        and len({(p.ndim, p.shape[:axis], p.shape[axis + 1 :]) for p in parts}) == 1
    ):
        length = sum(part.shape[axis] for part in parts)
        return join(parts, (*first[:axis], length, *first[axis + 1 :]))
    return relabelled(lambda labels: np.concatenate(labels, axis), parts)


@rule(np.stack)
def _stack(arrays: Sequence[Any], axis: int = 0) -> Array:
    return np.moveaxis(operand(list(arrays)), 0, axis).copy() if axis else operand(list(arrays))


@rule(np.vstack)
def _vstack(tup: Sequence[Any]) -> Array:
    return concatenate([np.atleast_2d(operand(a)) for a in tup])


@rule(np.hstack)
def _hstack(tup: Sequence[Any]) -> Array:
    parts = [operand(a) for a in tup]
    return concatenate(parts, 1 if any(part.ndim > 1 for part in parts) else None)


@rule(np.column_stack)
def _column_stack(tup: Sequence[Any]) -> Array:
    return relabelled(np.column_stack, [operand(a) for a in tup])


@rule(np.append)
def _append(arr: Any, values: Any, axis: int | None = None) -> Array:
    return concatenate([arr, values], axis)


@rule(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Array:
    return relabelled(lambda arr, values: np.insert(arr, obj, values, axis), arr, values)


@rule(np.choose)
def _choose(a: Any, choices: Any, *, mode: Any = "raise") -> Array:
    return relabelled(lambda choices: np.choose(a, choices, mode=mode), choices)


@rule(np.compress)
def _compress(condition: Any, a: Array, axis: int | None = None) -> Array:
    return relabelled(lambda a: np.compress(primal(condition), a, axis), a)


@rule(np.extract)
def _extract(condition: Any, arr: Array) -> Array:
    return relabelled(lambda arr: np.extract(primal(condition), arr), arr)


@rule(np.diag)
def _diag(v: Array, k: int = 0) -> Array:
    return np.diagonal(v, k) if v.ndim == 2 else relabelled(lambda v: np.diag(v, k), v)


@rule(np.pad)
def _pad(
    array: Array, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Array:
    if mode == "constant":
        return relabelled(
            lambda a, c: np.pad(a, pad_width, constant_values=c), array, constant_values
        )
    if mode not in ("edge", "reflect", "symmetric", "wrap"):
        raise no_rule(f"np.pad with mode={mode!r}")
    return move(array, lambda a: np.pad(a, pad_width, mode))


@rule(np.broadcast_arrays)
def _broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Array, ...]:
    shape = np.broadcast_shapes(*map(np.shape, args))
    return tuple(
        a if type(a) is Dual and a.shape == shape else np.broadcast_to(a, shape) for a in args
    )


@rule(np.meshgrid)
def _meshgrid(*xi: Any, **options: Any) -> tuple[Array, ...]:
    grids = np.meshgrid(*(np.arange(np.size(x)) for x in xi), **options)
    return tuple(np.take(x, grid) for x, grid in zip(xi, grids, strict=True))


@rule(np.sort)
def _sort(a: Array, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Array:
    return np.take_along_axis(a, np.argsort(a, axis, stable=True), axis)


@rule(np.partition)
def _partition(a: Array, kth: Any, axis: int | None = -1) -> Array:
    return np.take_along_axis(a, np.argpartition(a, kth, axis), axis)


@rule(np.apply_along_axis)
def _apply_along_axis(func1d: Rule, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    axis = normalize_axis_index(axis, arr.ndim)
    rows = np.moveaxis(arr, axis, -1)
    outer = rows.shape[:-1]
    results = operand([func1d(rows[i], *args, **kwargs) for i in np.ndindex(outer)])
    made = range(results.ndim - 1)
    results = results.reshape(outer + results.shape[1:])
    return np.moveaxis(results, [len(outer) + i for i in made], [axis + i for i in made])

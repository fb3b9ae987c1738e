"""Indexing, views and assignment of duals, with the sharing that NumPy's arrays have."""

from collections.abc import Callable
from math import prod
from operator import itemgetter
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Rule, Shape
from tetherfit.ad.dual import Dual, make, primal
from tetherfit.ad.errors import DerivativeError, refuse
from tetherfit.ad.maps import Index, Map, Reshape, Take
from tetherfit.ad.memory import Memory, Window
from tetherfit.ad.notes import Note, note
from tetherfit.ad.primitives import lift, operand

_BASIC = (int, type(None), type(...), np.integer)


def _is_scalar(x: Array) -> bool:
    """Whether it stands for one of NumPy's numbers, which, unlike an array of no axes, is fixed."""
    return (type(x) is not Dual or x._window is None) and not isinstance(primal(x), np.ndarray)


def window_of(x: Array) -> Window:
    if x._window is None:
        x._window = Window(Memory(make(x._value, x._tangent, x._store), primal(x)))
    return x._window


def move(x: Array, function: Rule, linear: Callable[[Shape, Shape], Map] | None = None) -> Array:
    """Rearrange a dual as `function` rearranges an array: as a view if NumPy makes one.

    `linear(source, target)` is the same rearrangement as a map. The default finds it by moving
    the entries' positions.
    """
    window = x._window
    if window is not None and window.memory.cells is not None:
        return _move_written(x, function, linear)
    old = x._value
    new = function(old)
    result = _moved(x, new, function, linear)
    while type(old) is Dual:
        old, new = old._value, new._value
    if _is_view(new, old):
        window = window or window_of(x)
        result._window = Window(window.memory, window, function)
    return result


def _moved(x: Array, value: Array, function: Rule, linear: Any) -> Array:
    store, shape = x._store, x._value.shape
    how = linear(shape, value.shape) if linear else Take(shape, function(store.positions(x)))
    return make(value, store.apply(how, x._tangent), store)


def _is_view(new: Any, old: Any) -> bool:
    if type(new) is not np.ndarray or type(old) is not np.ndarray:
        return False
    return new.base is old or np.may_share_memory(new, old)


def _move_written(x: Array, function: Rule, linear: Any) -> Array:
    """Of an array that is behind its memory, only the part that is used is brought up to date."""
    window = x._window
    whole = window.cells()
    cells, current = function(whole), window.seen == window.memory.version
    if not _is_view(cells, whole) and not current:
        entries = window.read(cells, x)
        return entries.copy() if type(cells) is np.ndarray else entries
    if current:
        result = _moved(x, function(x._value), function, linear)
    else:
        result = make(np.empty(cells.shape, x.dtype), None, x._store)
    if _is_view(cells, whole):
        result._window = Window(window.memory, window, function)
        result._window.seen = window.seen if current else None
    return result


def read(x: Array, key: Any) -> Array:
    parts = key if type(key) is tuple else (key,)
    in_order = True
    for part in parts:
        if type(part) is slice:
            in_order = in_order and part.step is None
        elif type(part) is bool or not isinstance(part, _BASIC):
            return move(x, itemgetter(key))

    def linear(source: Shape, target: Shape) -> Map:
        whole = in_order and prod(source) == prod(target)
        return Reshape(source, target) if whole else Index(source, target, parts)

    return move(x, itemgetter(key), linear)


def write(x: Array, key: Any, value: Any) -> None:
    piece = operand(value)  # first, so that it is read before an overlapping write changes it
    if _is_scalar(x):
        raise TypeError("A scalar does not support item assignment.")
    window = window_of(x)
    memory = window.memory
    if window.part is not None:
        raise DerivativeError(
            "The real or imaginary part of an array with derivatives cannot be written to. "
            "Assign whole complex numbers, or copy the part first."
        )
    if piece.dtype is not memory.layout.dtype:
        if memory.layout.dtype.kind == "c":
            piece = piece + 0j
        elif piece.dtype.kind == "c":
            raise DerivativeError(
                "Complex numbers cannot be written into a real array. Write their real part, or "
                "make the array with dtype=complex."
            )
    piece = lift(piece if piece.ndim or _is_scalar(piece) else piece[()], x._store)
    if memory.shared:
        window.cells()[key] = _split(piece)[()]
    else:
        memory.open()
        memory.write(window.cells(), key, piece)


def overwrite(x: Array, result: Array) -> Array:
    """Finish an in-place operation on `x`."""
    if type(x._value) is np.float64 or _is_scalar(x):
        return result
    if x._window is None and type(result) is Dual and result._window is None:
        old, new = primal(x), primal(result)
        if (old.shape, old.strides, old.dtype) == (new.shape, new.strides, new.dtype) and old.ndim:
            x._value, x._tangent, x._store = result._value, result._tangent, result._store
            return x
    write(x, ..., result)
    return x


def writable(target: Any, operation: str) -> Any:
    """The array itself, if it can hold derivatives."""
    if type(target) is not Dual and np.asarray(target).dtype.kind != "O":
        raise refuse(
            f"{operation} would write derivatives into a plain array, which cannot hold them. "
            "Make that array with like=x, as in np.zeros(n, like=x), or write a = a + b for a += b."
        )
    return target


def as_ndarray(x: Array, dtype: Any = None, copy: bool | None = None) -> Any:
    """`__array__`: an array of objects, each a number with its derivative."""
    if dtype is not None and np.dtype(dtype).kind in "biu":
        return primal(x).astype(dtype)
    if dtype is not None and np.dtype(dtype).kind != "O":
        raise refuse(
            f"An array that carries derivatives cannot become a plain array of {dtype}, as it "
            "would in np.asarray(x, dtype=float) or an assignment into np.zeros(n). Drop the "
            "dtype or add like=x, and make a work array with np.zeros(n, like=x)."
        )
    note(Note.OBJECTS)
    if copy or _is_scalar(x) or (x._window is not None and x._window.part is not None):
        return _split(operand(x))
    window = window_of(x)
    window.memory.share(_split)
    return window.cells()


def _split(x: Array) -> Any:
    entries = np.empty(x.size, object)
    flat = x.reshape(-1) if x.ndim > 1 else x
    for i in range(x.size):
        entries[i] = flat[i] if x.ndim else x if _is_scalar(x) else x[()]
    return entries.reshape(x.shape)

"""Functions that write into an array."""

from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Rule, spread
from tetherfit.ad.dual import Dual
from tetherfit.ad.maps import positions
from tetherfit.ad.primitives import operand, rule
from tetherfit.ad.rules.products import sparse_product
from tetherfit.ad.views import writable


def _writing(function: Rule, target: Any, values: Any, name: str) -> None:
    """Let NumPy write the values' positions into a blank, to learn where each one goes."""
    values = operand(values)
    places = np.full(writable(target, name).shape, -1)
    function(places, positions(values.shape))
    written = places >= 0
    target[written] = np.take(values, places[written])


@rule(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = None, where: Any = True) -> None:
    src = operand(src)
    if type(src) is Dual:
        writable(dst, "np.copyto or out=")
    dst[...] = src if where is True else np.where(where, src, dst)


@rule(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    _writing(lambda a, val: np.fill_diagonal(a, val, wrap), a, val, "np.fill_diagonal")


@rule(np.put)
def _put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    _writing(lambda a, v: np.put(a, ind, v, mode), a, v, "np.put")


@rule(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    _writing(lambda a, v: np.put_along_axis(a, indices, v, axis), arr, values, "np.put_along_axis")


@rule(np.putmask)
def _putmask(a: Any, mask: Any, values: Any) -> None:
    _writing(lambda a, values: np.putmask(a, mask, values), a, values, "np.putmask")


@rule(np.place)
def _place(arr: Any, mask: Any, vals: Any) -> None:
    _writing(lambda arr, vals: np.place(arr, mask, vals), arr, vals, "np.place")


@rule(np.bincount)
def _bincount(x: Any, weights: Array, minlength: int = 0) -> Array:
    counts = np.bincount(x, minlength=minlength)
    if counts.max(initial=0) <= 1:  # nothing to add up, only to move
        sources = np.full(len(counts), len(x))
        sources[x] = np.arange(len(x))
        return np.take(weights if counts.all() else np.append(weights, 0.0), sources)

    from scipy.sparse import csc_array

    ones = np.ones(len(x)), x, np.arange(len(x) + 1)
    return sparse_product(csc_array(ones, (len(counts), len(x))), weights)


def add_at(target: Array, key: Any, values: Array) -> None:
    """`np.add.at`, in which every repeat of an index counts."""
    places = (target._store.positions(target) if type(target) is Dual else positions(target.shape))[
        key
    ]
    distinct, which = np.unique(places.ravel(), return_inverse=True)
    if len(distinct) == places.size:
        target[key] += values
    else:
        totals = np.bincount(which, spread(values, places.shape).ravel())
        target[np.unravel_index(distinct, target.shape)] += totals

"""Functions that choose between arrays, entry by entry."""

import operator
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array
from tetherfit.ad.dual import primal
from tetherfit.ad.notes import Note, note
from tetherfit.ad.primitives import elementwise, operand, rule
from tetherfit.ad.views import overwrite


@rule(np.where)
def where(condition: Any, a: Any = None, b: Any = None) -> Any:
    mask = np.array(primal(condition), bool)
    if a is None and b is None:
        return np.nonzero(mask)
    partials = (lambda y, a, b: 1.0 * mask), (lambda y, a, b: 1.0 - mask)
    return elementwise(lambda a, b: np.where(mask, a, b), partials, a, b)


@rule(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


@rule(np.piecewise)
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
    x = operand(x)
    masks = list(np.array(condlist, bool).reshape(-1, *x.shape))
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(masks, axis=0))
    result = np.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if mask.any():
            result[mask] = piece(x[mask], *args, **kw) if callable(piece) else piece
    return result


@rule(np.clip)
def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Array:
    """On a bound, this has the derivative from inside."""
    a = operand(a)
    bounds = (a_min if min is None else min), (a_max if max is None else max)
    if all(bound is None for bound in bounds):
        return a.copy()
    for bound, beyond in zip(bounds, (operator.lt, operator.gt), strict=True):
        if bound is not None:
            bound = operand(bound)
            note(Note.KINK, primal(a) == primal(bound))
            a = where(beyond(a, bound) | np.isnan(bound), bound, a)
    return a[()]


@rule(np.nan_to_num)
def _nan_to_num(
    x: Array, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    filled = np.nan_to_num(primal(x), nan=nan, posinf=posinf, neginf=neginf)
    result = where(np.isfinite(x), x, filled)[()]
    return result if copy else overwrite(x, result)

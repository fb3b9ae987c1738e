"""The few ways in which a dual is made from others. Every rule is built on these."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Rule, Shape
from tetherfit.ad.dual import RULES, Dual, make, primal
from tetherfit.ad.errors import DerivativeError
from tetherfit.ad.maps import Map
from tetherfit.ad.notes import Note, note
from tetherfit.ad.stores.store import Store, Tangent, one

STALE = (
    "A number from an earlier differentiation is still in use: the function has kept it in a "
    "cache, a global or an attribute. Keep ad.constant(x) there instead, or bypass the cache."
)
_FLOAT = np.dtype(float)
_NUMBERS = frozenset({float, int, np.float64})


def rule(*functions: Any) -> Callable[[Rule], Rule]:
    """Register what to run when these NumPy functions are given a dual."""

    def register(implementation: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def operand(a: Any) -> Array:
    """Anything that acts as an array, as an up-to-date dual or a plain array of doubles."""
    kind = type(a)
    if kind is Dual:
        if a._window is not None:
            a._refresh()
        return a
    if kind is np.ndarray and a.dtype is _FLOAT:
        return a
    if kind in _NUMBERS:
        return np.float64(a)
    if isinstance(a, list | tuple):
        return _assemble(a, (len(a),))
    if kind is not np.ndarray and not isinstance(a, np.generic | complex | bool | range):
        _admit_foreign(a)
    array = np.asarray(a)
    if array.dtype == object:
        return _assemble(array.ravel().tolist(), array.shape)
    return array.astype(complex if array.dtype.kind == "c" else float, copy=False)[()]


def _admit_foreign(a: Any) -> None:
    if isinstance(a, np.ma.MaskedArray):
        raise DerivativeError(
            "A masked array cannot be combined with derivatives. Select the unmasked entries, or "
            "use np.where with its .filled() values."
        )
    if hasattr(a, "tocsr"):
        raise DerivativeError("Multiply by a SciPy sparse matrix with ad.sparse_product(A, x).")
    if not (hasattr(a, "__array__") or hasattr(a, "__float__") or isinstance(a, Sequence)):
        raise DerivativeError(f"Expected numbers, but got {type(a).__name__}.")
    if isinstance(a, str):
        raise DerivativeError("Expected numbers, but got text.")
    note(Note.FOREIGN)


def _assemble(items: Sequence[Any], shape: Shape) -> Array:
    parts = [
        np.float64(item)
        if not hasattr(item, "__array__") and hasattr(item, "__float__")
        else operand(item)
        for item in items
    ]
    if not any(type(part) is Dual for part in parts):
        array = np.array(parts)
        return array.reshape(shape + array.shape[1:])[()]
    if not shape:
        return parts[0]
    if len(shapes := {part.shape for part in parts}) > 1:
        raise ValueError(f"Arrays of the shapes {sorted(shapes)} cannot be put into one array.")
    return join(parts, shape + parts[0].shape)


def top(operands: Sequence[Array]) -> Store | None:
    """The store that differentiates an operation on these operands, if any of them varies."""
    best = None
    for a in operands:
        if type(a) is Dual and (store := a._store) is not best:
            if best is not None and (best.finished or store.finished):
                raise DerivativeError(STALE)
            if best is not None and best.level == store.level:
                raise DerivativeError(
                    "These Duals were made with different directions. Give them all the same "
                    "number of directions, and all dense or all sparse."
                )
            if best is None or store.level > best.level:
                best = store
    return best


def _peel_one(a: Array, store: Store) -> tuple[Array, Tangent | None]:
    return (a._value, a._tangent) if type(a) is Dual and a._store is store else (a, None)


def peel(
    operands: Sequence[Array], store: Store
) -> tuple[Sequence[Array], Sequence[Tangent | None]]:
    """The operands' values, and their derivatives with None for the store's constants."""
    values, tangents = zip(*[_peel_one(a, store) for a in operands], strict=True)
    return values, tangents


def lift(a: Array, store: Store) -> Array:
    """A copy that belongs to the store or a higher one, so that it can hold its derivatives."""
    if type(a) is Dual and a._store.level >= store.level:
        return make(a._value, a._tangent, a._store)
    return make(a.copy("K"), store.constant(), store)


def elementwise(function: Rule, partials: Sequence[Rule], *args: Any) -> Array:
    """Apply a function of numbers. Each partial takes the result and then the arguments."""
    operands = [operand(a) for a in args]
    if (store := top(operands)) is None:
        return function(*operands)
    values, tangents = peel(operands, store)
    result = function(*values)
    if partials[0] is not one:  # the partials of a sum or difference look at nothing
        values = [store.keep(v) if t is None else v for v, t in zip(values, tangents, strict=True)]
    if len(values) == 2:
        (a, b), (da, db) = values, tangents
        return make(result, store.chain(partials, result, a, b, da, db), store)
    total = None
    for partial, value, tangent in zip(partials, values, tangents, strict=True):
        if tangent is not None:
            slopes = lambda y, a, b, partial=partial: partial(y, *values), one
            total = store.chain(slopes, result, value, result, tangent, total)
    return make(result, total, store)


def unary(function: Rule, partials: Sequence[Rule]) -> Rule:
    """`elementwise` for one argument, without its overhead."""

    def apply(a: Any) -> Array:
        if type(a) is not Dual:
            return elementwise(function, partials, a)
        if a._window is not None:
            a._refresh()
        y, store = function(a._value), a._store
        return make(y, store.chain(partials, y, a._value, None, a._tangent, None), store)

    return apply


def binary(function: Rule, partials: Sequence[Rule]) -> Rule:
    """`elementwise` for two arguments, with short cuts for the cases that scalar loops meet."""
    new = object.__new__
    # Only arithmetic's partials are safe with Python's numbers, which raise on a division by zero.
    numbers = {np.float64} if isinstance(function, np.ufunc) else _NUMBERS

    def apply(a: Any, b: Any) -> Array:
        if type(a) is Dual:
            if a._window is not None:
                a._refresh()
            store, u, du = a._store, a._value, a._tangent
            if type(b) is Dual:
                if b._window is not None:
                    b._refresh()
                if b._store is not store:
                    return elementwise(function, partials, a, b)
                v, dv = b._value, b._tangent
            elif type(b) in numbers:
                v, dv = b, None
            else:
                return elementwise(function, partials, a, b)
        elif type(b) is Dual and type(a) in numbers and b._window is None:
            store, u, du, v, dv = b._store, a, None, b._value, b._tangent
        else:
            return elementwise(function, partials, a, b)
        x = new(Dual)
        x._value = result = function(u, v)
        x._tangent = store.chain(partials, result, u, v, du, dv)
        x._store, x._window = store, None
        return x

    return apply


def mapped(x: Array, result: Array, linear: Map) -> Array:
    """The dual for `result`, which is a linear map of the value of the up-to-date dual `x`."""
    return make(result, x._store.apply(linear, x._tangent), x._store)


def bilinear(function: Rule, a: Array, b: Array, linear: Callable[..., Map]) -> Array:
    """A product of two operands.

    `linear(source, target, factor, left)` is the map with the factor on the left, or right, fixed.
    """
    if (store := top((a, b))) is None:
        return function(a, b)
    (u, du), (v, dv) = _peel_one(a, store), _peel_one(b, store)
    result = function(u, v)
    if du is not None:
        du = store.apply(
            linear(u.shape, result.shape, store.keep(v) if dv is None else v, False), du
        )
    if dv is not None:
        dv = store.apply(
            linear(v.shape, result.shape, store.keep(u) if du is None else u, True), dv
        )
    if du is None or dv is None:
        return make(result, dv if du is None else du, store)
    return make(result, store.chain((one, one), result, result, result, du, dv), store)


def join(operands: Sequence[Array], shape: Shape = (-1,)) -> Array:
    """Flatten the operands, lay them end to end, and give the whole a shape."""
    if (store := top(operands)) is None:
        return np.concatenate(operands, axis=None).reshape(shape)
    values, tangents = peel(operands, store)
    shapes = [value.shape for value in values]
    scalars = all(type(value) is np.float64 for value in values)
    flat = np.array(values) if scalars else np.concatenate(values, axis=None)
    whole = make(flat, store.join(tangents, shapes), store)
    return whole if shape in (flat.shape, (-1,)) else whole.reshape(shape)


def each_row(function: Rule, a: Array) -> Array:
    """Apply a function of a vector along the last axis."""
    rows = operand([function(row) for row in a.reshape(-1, a.shape[-1])])
    return rows.reshape(*a.shape[:-1], -1)


def linearized(function: Rule, *changes: Rule) -> Rule:
    """Differentiate a function of arrays, given the change that each argument's change makes.

    The i-th of `changes` takes the change in argument i, the result and the arguments, and is
    linear in the first. It is run on a dual with a value of zero, whose derivative is the change,
    so one formula serves every mode. A function with several results has a tuple of changes.
    """

    @wraps(function)
    def apply(*args: Any, **options: Any) -> Any:
        if len(args) < len(changes):
            bound = signature(function).bind(*args, **options)
            args, options = bound.args, bound.kwargs
        operands, rest = [operand(a) for a in args[: len(changes)]], args[len(changes) :]
        if (store := top(operands)) is None:
            return function(*operands, *rest, **options)
        values, tangents = peel(operands, store)
        result = function(*values, *rest, **options)
        several = isinstance(result, tuple)
        results = result if several else (result,)
        totals: list[Any] = [0.0] * len(results)
        with np.errstate(all="ignore"):
            for change, value, tangent in zip(changes, values, tangents, strict=True):
                if tangent is not None:
                    step = make(np.zeros(value.shape, value.dtype)[()], tangent, store)
                    terms = change(step, result, *values, *rest, **options)
                    totals = [
                        term if type(total) is float else total + term
                        for total, term in zip(totals, terms if several else (terms,), strict=True)
                    ]
        duals = [_with_change(y, operand(dy), store) for y, dy in zip(results, totals, strict=True)]
        return getattr(type(result), "_make", tuple)(duals) if several else duals[0]

    return apply


def _with_change(result: Array, change: Array, store: Store) -> Array:
    if type(change) is not Dual or change._store is not store:
        return make(result, store.constant(), store)
    if change.shape != result.shape:
        raise DerivativeError(
            f"A rule gave a change of the shape {change.shape} for a result of the shape "
            f"{result.shape}. Make them the same."
        )
    return make(result, change._tangent, store)


def constant(x: Any) -> Any:
    """The plain numbers of `x`, without their derivatives.

    Use it for what should count as fixed, such as a shift that only guards against overflow, or a
    number to log. It takes plain arrays too.

    Examples
    --------
    >>> from tetherfit import ad
    >>> ad.gradient(lambda x: x * ad.constant(x))(3.0)
    np.float64(3.0)
    """
    x = operand(x)
    note(Note.CONSTANT, type(x) is Dual)
    return primal(x).copy()

"""Run a user's function on a dual."""

from collections.abc import Mapping
from typing import Any

from tetherfit.ad.arrays import Array, Function
from tetherfit.ad.diagnosis import explain
from tetherfit.ad.dual import Dual, make
from tetherfit.ad.errors import DerivativeError
from tetherfit.ad.primitives import STALE, operand
from tetherfit.ad.stores.store import Store, Tangent


def variable(x: Any) -> Array:
    """A private copy of the point at which to differentiate."""
    if isinstance(x, Mapping):
        raise DerivativeError(
            "Derivatives are taken in a number or an array, not a dict. Pass its values as a list."
        )
    x = operand(x)
    if x.dtype.kind == "c":
        raise DerivativeError(
            "Derivatives are taken in real numbers. Pass the real and imaginary parts separately."
        )
    return x.copy("K")


def trace(function: Function, x: Array, store: Store, seed: Tangent) -> tuple[Array, Tangent]:
    """The function's value at `x`, and its derivative in the store."""
    try:
        result = function(make(x, seed, store))
        if result is None:
            raise DerivativeError("The function returned None. Make it return a number or array.")
        y = operand(result)
    except Exception as error:  # compiled code may turn a refusal into an error of any kind
        resource = isinstance(error, MemoryError | RecursionError | ArithmeticError | Warning)
        if resource or (explained := explain(error, function, x)) is None:
            raise
        raise explained.with_traceback(error.__traceback__) from None
    finally:
        store.finished = True
    if type(y) is Dual and y._store is store:
        return y._value, y._tangent
    if type(y) is Dual and y._store.finished:
        raise DerivativeError(STALE)
    return y.copy(), store.constant()

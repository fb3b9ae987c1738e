"""Rules that users write, for functions that NumPy's protocols cannot see into."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Rule
from tetherfit.ad.dual import RULES, Dual
from tetherfit.ad.errors import DerivativeError, public_name
from tetherfit.ad.maps import Along
from tetherfit.ad.primitives import each_row, elementwise, linearized, mapped, operand, top


def elementwise_rule(function: Callable[..., Any], *partials: Callable[..., Any] | None) -> Any:
    """A version of a function of numbers that can be differentiated.

    Parameters
    ----------
    function : callable
        It works entry by entry, and is only ever given plain arrays. If it is a ufunc, calls to
        the ufunc itself follow the rule too.
    *partials : callable or None
        For each leading argument, the partial derivative as a NumPy function of the result and
        then all the arguments. None marks an argument that must be a constant.

    Examples
    --------
    >>> import math
    >>> from tetherfit import ad
    >>> sinh = ad.elementwise_rule(np.vectorize(math.sinh), lambda y, x: np.sqrt(1 + y**2))
    >>> ad.gradient(sinh)(0.0)
    np.float64(1.0)
    """
    return _with_rules(function, partials, lambda f, rules, args: elementwise(f, rules, *args))


def array_rule(function: Callable[..., Any], *changes: Callable[..., Any] | None) -> Any:
    """A version of a function of arrays that can be differentiated.

    Parameters
    ----------
    function : callable
        It is only ever given plain arrays, and returns an array or a tuple of them. If it is one of
        NumPy's, calls to that function itself follow the rule too.
    *changes : callable or None
        For each leading argument, the change in the result that a small change in that argument
        makes. It is a NumPy function of that small change, the result and then all the arguments,
        and must be linear in the first. None marks an argument that must be a constant.

    Examples
    --------
    >>> import scipy.linalg
    >>> from tetherfit import ad
    >>> inverse = ad.array_rule(scipy.linalg.inv, lambda da, y, a: -y @ da @ y)
    >>> ad.gradient(lambda a: inverse(a).sum())([[2.0]])
    array([[-0.25]])
    """
    return _with_rules(function, changes, lambda f, rules, args: linearized(f, *rules)(*args))


def linear_rule(function: Callable[[Any], Any], transpose: Callable[[Any], Any]) -> Any:
    """A version of a linear function of a vector, such as a filter, that can be differentiated.

    `transpose` applies the transposed matrix. Both are only ever given plain, real vectors.

    Examples
    --------
    >>> from scipy.signal import lfilter
    >>> from tetherfit import ad
    >>> def smooth(u):
    ...     return lfilter([1], [1, -0.5], u)
    >>> smoothed = ad.linear_rule(smooth, lambda v: smooth(v[::-1])[::-1])
    >>> ad.gradient(lambda u: smoothed(u)[-1])([1, 2, 3])
    array([0.25, 0.5 , 1.  ])
    """

    def apply(x: Any, forward: Rule = function, backward: Rule = transpose) -> Array:
        x = operand(x)
        if x.ndim != 1:
            raise ValueError(f"A linear rule takes a vector, not an array of the shape {x.shape}.")
        if x.dtype.kind == "c":
            return apply(x.real, forward, backward) + 1j * apply(x.imag, forward, backward)
        if type(x) is not Dual:
            return _plain_result(forward(x.copy()), public_name(function))
        y = apply(x._value, forward, backward)
        push = partial(each_row, lambda row: apply(row, forward, backward))
        pull = partial(each_row, lambda row: apply(row, backward, forward))
        return mapped(x, y, Along(x.shape, y.shape, push, pull))

    return wraps(function)(lambda x: apply(x))


def _with_rules(function: Rule, rules: Sequence[Rule | None], differentiate: Rule) -> Rule:
    """`differentiate(function, rules, args)` is given only the arguments that have rules."""
    name = public_name(function)
    places = [i for i, given in enumerate(rules) if given is not None]

    @wraps(function)
    def apply(*args: Any, **options: Any) -> Any:
        if len(args) < len(rules):
            raise DerivativeError(f"Pass the first {len(rules)} arguments of {name} by position.")
        for place, a in [*enumerate(args, 1), *options.items()]:
            if type(a) is Dual and place not in [i + 1 for i in places]:
                raise DerivativeError(
                    f"{name} has no derivative in its argument {place}. Make that a constant, or "
                    "give the function a rule that covers it."
                )
        varying = [operand(args[i]) for i in places]
        if top(varying) is None:
            # Copies, since the function may spoil its input or reuse its output.
            result = function(*_merged(args, places, [a.copy() for a in varying]), **options)
            return _plain_result(result, name)
        # Its caller may overwrite an array that a rule is still to read.
        fixed = [a.copy() if isinstance(a, np.ndarray) else a for a in args]

        def inner(*values: Array) -> Any:
            return apply(*_merged(args, places, values), **options)

        def bound(given: Rule) -> Rule:
            def call(*all_args: Array) -> Any:
                leading, values = all_args[: -len(places)], all_args[-len(places) :]
                result = given(*leading, *_merged(fixed, places, values), **options)
                return result if isinstance(result, tuple) else _own(result)

            return call

        return differentiate(inner, [bound(given) for given in rules if given], varying)

    if isinstance(function, np.ufunc | type(np.sum)):  # the functions that hand themselves over
        RULES[function] = apply
    return apply


def _merged(args: Sequence[Any], places: list[int], values: Sequence[Array]) -> list[Any]:
    replaced = dict(zip(places, values, strict=True))
    return [replaced.get(i, a) for i, a in enumerate(args)]


def _own(result: Any) -> Array:
    return operand(result).copy()


def _plain_result(result: Any, name: str) -> Any:
    if any(type(part) is Dual for part in (result if isinstance(result, tuple) else [result])):
        raise DerivativeError(
            f"{name} reads a number that carries a derivative from outside its arguments, where "
            "its rule cannot see it. Pass that number as an argument."
        )
    return tuple(map(_own, result)) if isinstance(result, tuple) else _own(result)

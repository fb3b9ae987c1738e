"""Functions that turn a function into its derivative.

Each derivative is in the first argument, and passes any others through.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tetherfit.ad import modes
from tetherfit.ad.arrays import Array, Function, Shape
from tetherfit.ad.audit import Mode, audited
from tetherfit.ad.dual import Dual, primal
from tetherfit.ad.errors import DerivativeError
from tetherfit.ad.notes import NOTES
from tetherfit.ad.primitives import operand
from tetherfit.ad.tracing import variable

AnyFunction = Callable[..., Any]

_KNOWN: WeakKeyDictionary[AnyFunction, dict[Any, Mode]] = WeakKeyDictionary()


def jvp(function: AnyFunction) -> AnyFunction:
    """The value and the derivative along one direction, as ``f(x, direction, *args)``.

    Examples
    --------
    >>> jvp(lambda x: x**2)([1, 3], [1, 0])
    (array([1., 9.]), array([2., 0.]))
    """
    known = _known(function)

    def along(x: Any, direction: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        x, direction = variable(x), operand(direction).copy()
        if direction.shape != x.shape:
            raise ValueError(f"The direction has the shape {direction.shape}, but x has {x.shape}.")
        mode = partial(modes.directional, directions=direction.reshape(-1, 1))
        key = _key("jvp", x)
        y, slopes = audited(
            mode, lambda x: function(x, *args, **kwargs), x, key not in known, direction
        )
        known[key] = modes.forward
        return y.copy(), _shaped(slopes, y.shape)

    return along


def value_and_gradient(function: AnyFunction) -> AnyFunction:
    """The value and gradient of a scalar function, as SciPy's ``minimize(..., jac=True)`` takes.

    Examples
    --------
    >>> value_and_gradient(lambda x, k: np.sum(x**k))([1, 2], 3)
    (np.float64(9.0), array([ 3., 12.]))
    """
    run = _runner(function, "gradient", lambda: _reverse_of_scalar)

    def both(x: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        x = variable(x)
        y, row = run(lambda x: function(x, *args, **kwargs), x)
        value = y.reshape(())[()] if isinstance(primal(y), np.ndarray) else y
        return value, _shaped(row, x.shape)

    return both


def gradient(function: AnyFunction) -> AnyFunction:
    """The gradient of a scalar function, in the shape of its first argument.

    It costs a few evaluations of the function, however many parameters there are.

    Examples
    --------
    >>> gradient(lambda x: x[0] * np.exp(x[1]))([2, 0])
    array([1., 2.])
    """
    both = value_and_gradient(function)
    return lambda x, /, *args, **kwargs: both(x, *args, **kwargs)[1]


def jacobian(function: AnyFunction, *, sparse: bool = False) -> AnyFunction:
    """The Jacobian: an array with the result's axes and then the argument's.

    With `sparse`, it is a SciPy CSR array with a row for each entry of the result and a column for
    each entry of the argument. The pattern is found as it goes.

    Examples
    --------
    >>> jacobian(lambda x: x * x[0])([2, 3])
    array([[4., 0.],
           [3., 2.]])
    """
    run = _runner(
        function, ("jacobian", sparse), lambda: modes.sparse if sparse else modes.Fastest()
    )

    def derivative(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        x = variable(x)
        y, matrix = run(lambda x: function(x, *args, **kwargs), x)
        return matrix if sparse else _shaped(matrix, y.shape + x.shape)

    return derivative


def hessian(function: AnyFunction, *, sparse: bool = False) -> AnyFunction:
    """The second derivatives of a scalar function: an array with the argument's axes twice over.

    With `sparse`, it is a square SciPy CSR array. The pattern is found as it goes.

    Examples
    --------
    >>> hessian(lambda x: x[0] ** 2 * x[1])([1, 3])
    array([[6., 2.],
           [2., 0.]])
    """
    slopes = gradient(function)
    run = _runner(
        function, ("hessian", sparse), lambda: modes.sparse if sparse else modes.Fastest(True)
    )

    def derivative(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        x = variable(x)
        matrix = run(lambda x: slopes(x, *args, **kwargs), x)[1]
        with np.errstate(invalid="ignore"):
            matrix = (matrix + matrix.T) / 2
        return matrix if sparse else _shaped(matrix, x.shape + x.shape)

    return derivative


def _known(function: AnyFunction) -> dict[Any, Mode]:
    """The derivatives of a function that have passed an audit, and the mode that each one uses."""
    with suppress(TypeError):  # which a function that has no hash or weak reference gives
        return _KNOWN.setdefault(function, {})
    return {}


def _key(kind: Any, x: Array) -> tuple[Any, Shape, bool]:
    nested = type(x) is Dual or NOTES.get() is not None
    return kind, x.shape, nested


def _runner(function: AnyFunction, kind: Any, new_mode: Callable[[], Mode]) -> Mode:
    known = _known(function)

    def run(bound: Function, x: Array) -> tuple[Array, Any]:
        key = _key(kind, x)
        mode = known.get(key) or new_mode()
        result = audited(mode, bound, x, first=key not in known)
        known[key] = mode
        return result

    return run


def _shaped(matrix: Array, shape: Shape) -> Array:
    matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    return matrix.reshape(shape) if shape else matrix[0, 0]


def _reverse_of_scalar(function: Function, x: Array) -> tuple[Array, Array]:
    y, tape, last = modes.record(function, x)
    if y.size != 1:
        raise DerivativeError(
            f"The function returns an array of the shape {y.shape}, but a gradient or Hessian is "
            "of one number. Sum the array, or use ad.jacobian."
        )
    if y.dtype.kind == "c":
        raise DerivativeError(
            "The function returns a complex number, but a gradient or Hessian is of a real one. "
            "Return its real part or magnitude, or use ad.jacobian."
        )
    return y, modes.pull(y, tape, last)

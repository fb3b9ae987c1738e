"""Functions of the parameters, with standard errors by the delta method."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import CellType, FunctionType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tetherfit.core.errors import InputError, warn
from tetherfit.core.inputs import check_alpha, place_of
from tetherfit.solvers.arrays import Bools, Floats, Ints

_VALUE_RTOL = 1e-9
_LINEARITY_RTOL = 1e-12  # of the terms in a linear function


class Named(NDArrayOperatorsMixin):
    """A vector that works as an array, and takes names as indices too."""

    def __init__(self, vector: Any, names: Sequence[str]) -> None:
        self._vector, self._names = vector, names

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, list):
            return self._vector[[self._place(item) for item in key]]
        return self._vector[self._place(key)]

    def _place(self, key: Any) -> Any:
        return place_of(key, self._names) if isinstance(key, str) else key

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._vector)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._vector, name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._vector, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*unnamed(args), **{k: unnamed(v) for k, v in options.items()})

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        like = {"like": self._vector} if function in (np.zeros, np.ones, np.empty, np.array) else {}
        return function(*unnamed(args), **{k: unnamed(v) for k, v in kwargs.items()}, **like)


def unnamed(a: Any) -> Any:
    if type(a) in (list, tuple):
        return type(a)(map(unnamed, a))
    return a._vector if isinstance(a, Named) else a


def of_vector(function: Callable[[Any], Any], names: Sequence[str]) -> Callable[[Any], Any]:
    """A user's function of a `Named` vector, as one from a plain vector to an array."""

    def plain(vector: Any) -> Any:
        return as_result(unnamed(function(Named(vector, names))))

    return plain


def as_result(result: Any) -> Any:
    """What a user's function returned, as an array or a dual."""
    from tetherfit.ad.primitives import operand

    if result is None:
        raise InputError("The function returned None. Make it return a number or an array.")
    return operand(
        np.ma.filled(result, np.nan) if isinstance(result, np.ma.MaskedArray) else result
    )


def inexact(what: str, refusal: str) -> str:
    return (
        f"{what} has no exact derivatives, so central differences stand in, which are slower and "
        f"less precise. {refusal}"
    )


@dataclass(frozen=True)
class Derived:
    """A function of the parameters: its `value`, and its standard error `se`."""

    value: Any
    se: Any
    df: float  # of the t distribution; infinite if the noise was stated
    _compute_limits: Callable[[float], Floats] = field(repr=False, compare=False)

    def conf_int(self, alpha: float = 0.05) -> tuple[Any, Any]:
        """Lower and upper profile-likelihood limits, which keep inside the constraints."""
        check_alpha(alpha)
        lower, upper = self._compute_limits(alpha).T.reshape(2, *np.shape(self.value))
        return lower, upper

    def __getstate__(self) -> bytes:
        """The limits need the user's function, which pickle alone cannot serialize."""
        import cloudpickle

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


class ParameterFunction:
    """A user's function of the parameters, with its `value` and `jacobian` at the estimates."""

    def __init__(
        self, function: Callable[[Any], Any], params: Floats, names: Sequence[str]
    ) -> None:
        from tetherfit.solvers.smooth import Smooth

        if not callable(function):
            raise InputError('derive takes a function, such as lambda p: p["a"] / p["b"].')
        self._params = params
        self._function = of_vector(_bind_variables(function), names)
        infinity = np.full(len(params), np.inf)
        with np.errstate(all="ignore"):
            self.value = self._function(params.copy())
            self._smooth = Smooth(self._function, self.value.size, -infinity, infinity, 0.0)
            self.jacobian = self._smooth.jacobian(params)[1]
        self.values = np.array(self.value, float).ravel()
        if self._smooth.refusal is not None:
            warn(inexact("The function", self._smooth.refusal))

    def get_entry(self, index: int) -> Callable[[Any], Any]:
        """One entry of the flattened result, as a function of a plain vector."""

        def evaluate_entry(params: Any) -> Any:
            values = self._function(params)
            if values.ndim > 1:
                values = values.ravel()
            return values[index] if values.ndim else values

        return evaluate_entry

    def build_entries(self, indices: Ints, lower: Any = -np.inf, upper: Any = np.inf) -> list[Any]:
        """Some entries as `Smooth` functions, which are evaluated only inside the bounds."""
        from tetherfit.solvers.smooth import Smooth

        bounds = [np.full(len(self._params), bound) for bound in (lower, upper)]
        return [Smooth(self.get_entry(index), 1, bounds[0], bounds[1], 0.0) for index in indices]

    @np.errstate(all="ignore")
    def find_linear_entries(self, points: Floats) -> Bools:
        """Which entries equal their linearization at all of some points."""
        steps = points - self._params
        changes = np.array([self._smooth.value(point) for point in points]) - self.values
        sizes = (np.abs(points) + np.abs(self._params)) @ np.abs(self.jacobian.T)
        tolerances = _LINEARITY_RTOL * (sizes + np.abs(self.values))
        is_close = np.abs(changes - steps @ self.jacobian.T) <= tolerances
        return (is_close & np.isfinite(tolerances)).all(axis=0)

    @np.errstate(all="ignore")
    def check_unchanged(self) -> None:
        values = self._smooth.value(self._params)
        if not np.allclose(values, self.values, rtol=_VALUE_RTOL, atol=0, equal_nan=True):
            raise InputError(
                "The function no longer returns the value that it did in derive(), so data that it "
                "reads have changed. Call conf_int() before you change them."
            )

    def build_result(
        self, errors: Floats, df: float, compute_limits: Callable[[float], Floats]
    ) -> Derived:
        return Derived(self.value, errors.reshape(self.value.shape)[()], df, compute_limits)


def _bind_variables(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A copy of a function that keeps the present values of the outer variables that it reads.

    `conf_int` calls it later, when a loop variable such as i in ``lambda p: p[i]`` has moved on.
    """
    if not isinstance(function, FunctionType):
        return function
    cells = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable is not assigned yet
            cell = CellType(cell.cell_contents)
        cells.append(cell)
    return FunctionType(
        function.__code__,
        dict(function.__globals__),
        function.__name__,
        function.__defaults__,
        tuple(cells),
        function.__kwdefaults__,
    )

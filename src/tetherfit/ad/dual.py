"""The array that carries its derivatives: what it holds, and how NumPy hands operations to it."""

import sys
from inspect import signature
from typing import TYPE_CHECKING, Any, NoReturn, final
from weakref import WeakValueDictionary

import numpy as np

from tetherfit.ad.arrays import Array, Rule, Shape
from tetherfit.ad.errors import DerivativeError, NoAttribute, no_rule, public_name, refuse
from tetherfit.ad.memory import Window
from tetherfit.ad.notes import Note, note
from tetherfit.ad.stores.dense import Dense
from tetherfit.ad.stores.store import Forward, Store, Tangent

# What to run in place of each NumPy function and ufunc. The modules in `rules` fill it.
RULES: dict[Any, Rule] = {}
# The functions that take `like=`. NumPy drops that argument, and their rules need it back.
CREATORS: set[Any] = set()
_ALWAYS_DOUBLE = {np.concatenate, np.stack, np.hstack, np.vstack, np.linspace, np.logspace}


@final
class Dual:
    """An array of values, with their derivatives in one or more directions.

    It stands in for a NumPy array, and whatever is computed from it is a `Dual` too.

    Parameters
    ----------
    value : array_like
    derivs : array_like or SciPy sparse matrix
        One direction, in the shape of `value`; or many, on one more axis at the end; or a dense
        or sparse matrix with a row for each entry of `value` and a column for each direction.
        Duals that are made with the same number of directions share those directions.

    Examples
    --------
    >>> y = np.sum(Dual([1, 2, 3], np.eye(3)) ** 2)
    >>> y.value, y.derivs
    (np.float64(14.0), array([2., 4., 6.]))
    """

    __slots__ = ("_store", "_tangent", "_value", "_window")
    _store: Store
    _tangent: Tangent
    _value: Array  # never changed in place; a dual of a lower store when differentiations nest
    _window: Window | None  # set once the array has a view, is one, or is written to

    __pandas_priority__ = 10_000  # so that `column * dual` comes here

    def __init__(self, value: Any, derivs: Any) -> None:
        self._value = _numbers(value, "value")[()]
        shape, size = self._value.shape, self._value.size
        sparse = hasattr(derivs, "tocsr")
        derivs = derivs if sparse else _numbers(derivs, "derivs")
        single = not sparse and derivs.shape == shape
        matrix = derivs.ndim == 2 and derivs.shape[0] == size
        if not (single or matrix or (not sparse and derivs.shape[:-1] == shape)):
            raise ValueError(
                f"derivs has the shape {derivs.shape}, which does not fit a value of the shape "
                f"{shape}. Give it that shape for one direction, or put many on a last axis."
            )
        count = 1 if single else derivs.shape[-1]
        store = self._store = _shared_store(count, sparse, single)
        self._tangent = store.seed(derivs if sparse else derivs.reshape(size, count), shape)
        self._window = None

    @property
    def value(self) -> Any:
        """The values, as a NumPy array or number."""
        self._need_shared_store("value")
        return primal(self).copy()

    @property
    def derivs(self) -> Any:
        """The derivatives, in the form that the directions were given in.

        Many dense directions are on the last axis. Sparse ones are the columns of a CSR array.
        """
        store = self._need_shared_store("derivs")
        matrix = store.extract(self._tangent, self.shape)
        if not isinstance(store, Dense):
            return matrix
        single = store is _SHARED.get((1, False, True))
        return matrix.reshape(self.shape if single else (*self.shape, store.count))[()]

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def ndim(self) -> int:
        return self._value.ndim

    @property
    def size(self) -> int:
        return self._value.size

    @property
    def dtype(self) -> np.dtype[Any]:
        if (
            not self._value.ndim
            and sys._getframe(1).f_globals.get("__name__") == "numpy._core._methods"
        ):
            # The mean or variance of an array of objects is cast to a float if it has a dtype.
            raise AttributeError("dtype")
        return self._value.dtype

    def __len__(self) -> int:
        return len(self._value)

    def __repr__(self) -> str:
        return f"Dual({np.array2string(np.asarray(primal(self)), separator=', ', prefix='Dual(')})"

    def __format__(self, spec: str) -> str:
        return format(primal(self), spec) if spec else repr(self)

    def __bool__(self) -> bool:
        truth = bool(primal(self))
        note(Note.EQUALITY, not truth)
        return truth

    def __int__(self) -> int:
        return int(primal(self))

    def __float__(self) -> NoReturn:
        raise refuse(
            "A number that carries a derivative cannot become a plain float, as it would in "
            "float(x), math.exp(x), dtype=float or an assignment into np.zeros(n). Drop the "
            "conversion, use np.exp(x) for math.exp(x), and make a work array with "
            "np.zeros(n, like=x). If the derivative is not wanted, use ad.constant(x)."
        )

    __complex__ = __float__

    def __hash__(self) -> NoReturn:
        raise DerivativeError(
            "A number that carries a derivative cannot be a key of a dict, set or cache, which "
            "would give back an answer without that derivative. Bypass the cache, or look up "
            "ad.constant(x)."
        )

    def __reduce__(self) -> NoReturn:
        raise DerivativeError(
            "A Dual cannot be pickled or sent to another process. Run the function in one "
            "process, and save the finished derivative."
        )

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in CREATORS:
            kwargs = {**kwargs, "like": self}
        return call(function, *args, **kwargs)

    def _refresh(self) -> None:
        """Catch up with what has been written to this array, or to another view of its memory."""
        window: Any = self._window
        if window.seen != window.memory.version and (now := window.catch_up(self)) is not None:
            if now.ndim > 1:
                now = _ordered_like(now, window.cells())
            self._value, self._tangent, self._store = now._value, now._tangent, now._store

    def _need_shared_store(self, name: str) -> Forward:
        if self._window is not None:
            self._refresh()
        if self._store.level or not isinstance(self._store, Forward):
            raise NoAttribute(
                f"There is no .{name} inside a function that is being differentiated. For the "
                "plain numbers use ad.constant(x), and for an inner derivative use ad.jvp."
            )
        return self._store

    if TYPE_CHECKING:  # `methods` adds the other protocols, the operators and ndarray's methods

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: Any) -> Dual: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...
        def __neg__(self) -> Dual: ...
        def __add__(self, other: Any) -> Dual: ...

        __sub__ = __mul__ = __truediv__ = __pow__ = __matmul__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rpow__ = __rmatmul__ = __add__


def make(value: Array, tangent: Tangent, store: Store) -> Array:
    x = object.__new__(Dual)
    x._value, x._tangent, x._store, x._window = value, tangent, store, None
    return x


def primal(x: Any) -> Any:
    """The plain numbers under every level of derivative. They must not be changed."""
    if type(x) is Dual and x._window is not None:
        x._refresh()
    while type(x) is Dual:
        x = x._value
    return x


def _ordered_like(x: Array, cells: Array) -> Array:
    """The same order in memory, which results inherit and which decides what `reshape` shares."""
    axes = sorted(range(x.ndim), key=lambda axis: -abs(cells.strides[axis]))
    if primal(x).transpose(axes).flags.c_contiguous:
        return x
    return x.transpose(axes).copy().transpose(np.argsort(axes))


def call(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Run the rule for a NumPy function."""
    if (rule := RULES.get(function)) is None:
        raise no_rule(public_name(function))
    out = None
    if kwargs:
        out, _ = kwargs.pop("out", None), kwargs.pop("device", None)
        if function in _ALWAYS_DOUBLE and np.dtype(kwargs.get("dtype")) == float:
            kwargs.pop("dtype", None)
    try:
        result = rule(*args, **kwargs)
    except TypeError:
        try:
            signature(rule).bind(*args, **kwargs)
        except TypeError as misfit:
            raise no_rule(f"This use of {public_name(function)} ({misfit})") from None
        raise
    if out is None:
        return result
    RULES[np.copyto](out, result)
    return out


_SHARED: WeakValueDictionary[tuple[int, bool, bool], Forward] = WeakValueDictionary()


def _shared_store(count: int, sparse: bool, single: bool) -> Forward:
    """The store of all the duals that users make with directions of one form."""
    store = _SHARED.get((count, sparse, single))
    if store is None:
        if sparse:
            from tetherfit.ad.stores.sparse import Sparse
        store = _SHARED[count, sparse, single] = Sparse(count) if sparse else Dense(count)
        store.level = 0
    return store


def _numbers(given: Any, name: str) -> Any:
    array = np.array(given)
    if array.dtype.kind not in "biufc":
        raise DerivativeError(
            f"The {name} of a Dual must be plain numbers. To take a derivative inside a function "
            "that is being differentiated, use ad.jvp."
        )
    return array.astype(np.result_type(array, float), copy=False)

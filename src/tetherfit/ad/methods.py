"""The protocols, operators and methods that a dual shares with NumPy's arrays."""

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Rule
from tetherfit.ad.dual import RULES, Dual, call, primal
from tetherfit.ad.rules.elementwise import PARTIALS
from tetherfit.ad.rules.shapes import reshape, transpose
from tetherfit.ad.rules.steps import equality
from tetherfit.ad.rules.ufuncs import run_ufunc
from tetherfit.ad.views import as_ndarray, overwrite, read, write


class _Flat:
    """`ndarray.flat`."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def _key(self, key: Any) -> Any:
        places = self._array._store.positions(self._array).ravel()[key]
        return np.unravel_index(places, self._array.shape)

    def __getitem__(self, key: Any) -> Array:
        return self._array[self._key(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        key = self._key(key)
        self._array[key] = np.resize(value, key[0].shape) if np.ndim(value) else value

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Iterator[Array]:
        return (self._array[key] for key in np.ndindex(self._array.shape))


def _operators(name: str, rule: Rule) -> dict[str, Rule]:
    return {
        f"__{name}__": rule,
        f"__r{name}__": lambda x, other: rule(other, x),
        f"__i{name}__": lambda x, other: overwrite(x, rule(x, other)),
    }


def _ordering(compare: Rule) -> Rule:
    return lambda x, other: compare(primal(x), primal(other))


def _method(function: Any) -> Rule:
    return lambda x, *args, **options: call(function, x, *args, **options)


def _packed(args: tuple[Any, ...]) -> Any:
    return args[0] if len(args) == 1 else args


_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
}
_FUNCTIONS = """
    all any argmax argmin argpartition argsort astype clip cumprod cumsum diagonal dot max mean min
    nonzero prod put ravel repeat round searchsorted squeeze std sum swapaxes take trace var
"""
_ATTRIBUTES: dict[str, Any] = {
    **{k: v for name, f in _ARITHMETIC.items() for k, v in _operators(name, RULES[f]).items()},
    **{f"__{name}__": _ordering(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
    "__eq__": equality(operator.eq, True),
    "__ne__": equality(operator.ne, False),
    "__array__": as_ndarray,
    "__array_ufunc__": run_ufunc,
    # A ufunc on an array of objects calls the method that has its name.
    **{ufunc.__name__: RULES[ufunc] for ufunc in [*PARTIALS, np.rint]},
    **{name: _method(getattr(np, name)) for name in _FUNCTIONS.split()},
    "__getitem__": read,
    "__setitem__": write,
    "__iter__": lambda x: (x[i] for i in range(len(x))),
    "__contains__": lambda x, item: primal(item) in primal(x),
    "__neg__": RULES[np.negative],
    "__pos__": RULES[np.positive],
    "__abs__": RULES[np.absolute],
    "__divmod__": RULES[np.divmod],
    "__rdivmod__": lambda x, other: np.divmod(other, x),
    "__round__": lambda x, digits=None: round(primal(x), digits),
    "__floor__": lambda x: math.floor(primal(x)),
    "__ceil__": lambda x: math.ceil(primal(x)),
    "__trunc__": lambda x: math.trunc(primal(x)),
    "__copy__": lambda x: x.copy("K"),
    "__deepcopy__": lambda x, memo: x.copy("K"),
    "T": property(transpose),
    "mT": property(lambda x: transpose(x, (*range(x.ndim - 2), -1, -2))),
    "real": property(RULES[np.real]),
    "imag": property(RULES[np.imag]),
    "flat": property(_Flat),
    "conj": lambda x: np.conjugate(x) if x.dtype.kind == "c" else x,
    "copy": lambda x, order="C": RULES[np.copy](x, order),
    "fill": lambda x, value: write(x, ..., value),
    "flatten": lambda x, order="C": x.ravel(order).copy(),
    "item": lambda x, *key: (
        x.reshape(())[()] if not key else (x.flat if len(key) == 1 else x)[_packed(key)]
    ),
    "reshape": lambda x, *shape, order="C": reshape(x, _packed(shape), order),
    "sort": lambda x, axis=-1, **options: write(x, ..., np.sort(x, axis, **options)),
    "tolist": lambda x: [row.tolist() for row in x] if x.ndim else x[()],
    "transpose": lambda x, *axes: transpose(
        x, axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or None
    ),
}
_ATTRIBUTES["conjugate"] = _ATTRIBUTES["conj"]

for _name, _attribute in _ATTRIBUTES.items():
    setattr(Dual, _name, _attribute)

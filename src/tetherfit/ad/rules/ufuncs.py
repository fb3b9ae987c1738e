"""Any call of a ufunc: plain, with `out` or `where`, or through one of its methods."""

import sys
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Rule
from tetherfit.ad.dual import RULES, Dual
from tetherfit.ad.errors import no_rule, public_name
from tetherfit.ad.primitives import operand
from tetherfit.ad.rules.creation import cast
from tetherfit.ad.rules.folds import accumulate, reduce
from tetherfit.ad.rules.writes import add_at
from tetherfit.ad.views import writable

# These may combine their operands in any grouping.
_ASSOCIATIVE: set[np.ufunc] = {np.add, np.multiply, np.hypot, np.logaddexp, np.logaddexp2}
_ASSOCIATIVE |= {np.maximum, np.minimum, np.fmax, np.fmin}


def run_ufunc(_: Array, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """`__array_ufunc__`."""
    if method == "__call__" and not options and ufunc in RULES:
        return RULES[ufunc](*inputs)
    if ufunc not in RULES and "scipy.special" in sys.modules:
        import tetherfit.ad.rules.special  # noqa: F401  # late, because SciPy is slow to import
    name = public_name(ufunc) + ("" if method == "__call__" else f".{method}")
    if ufunc not in RULES:
        raise no_rule(name)
    outs = options.pop("out", None)
    dtype = options.pop("dtype", None)
    mask = options.pop("where", True) if method == "__call__" else True
    run = _method(ufunc, method)
    known = {"axis", "keepdims", "initial"} if run in (reduce, accumulate) else {"axis"}
    if run is None or set(options) - known - {"casting", "order", "subok"}:
        raise no_rule(f"{name} with {', '.join(options)}" if run else name)
    options = {key: value for key, value in options.items() if key in known}
    if not any(type(a) is Dual for a in inputs):  # only `out` is
        run = lambda ufunc, *args, **options: getattr(ufunc, method)(*args, **options)  # noqa: E731

    # NumPy does not evaluate, and so does not warn of, the entries that `where` leaves out.
    with np.errstate(all=None if mask is True else "ignore"):
        result = run(ufunc, *inputs, **options)
    result = result if dtype is None else cast(result, dtype)
    if outs is None:
        return result if mask is True else np.where(mask, result, 0.0)
    results = list(result) if ufunc.nout > 1 else [result]
    for i, out in enumerate(outs):
        if out is not None:
            if type(results[i]) is Dual:
                writable(out, f"{name}, in place or with out=,")
            out[...] = results[i] if mask is True else np.where(mask, results[i], out)
            results[i] = out
    return tuple(results) if ufunc.nout > 1 else results[0]


def _method(ufunc: np.ufunc, method: str) -> Rule | None:
    if method == "__call__":
        return lambda ufunc, *args, **options: RULES[ufunc](*args, **options)
    if method == "outer":
        return _all_pairs
    if method == "at":
        return _add_at if ufunc in (np.add, np.subtract) else None
    return (
        {"reduce": reduce, "accumulate": accumulate}.get(method) if ufunc in _ASSOCIATIVE else None
    )


def _all_pairs(ufunc: np.ufunc, a: Any, b: Any) -> Array:
    a, b = operand(a), operand(b)
    return ufunc(a.reshape(a.shape + (1,) * b.ndim), b)


def _add_at(ufunc: np.ufunc, target: Any, key: Any, values: Any) -> None:
    values = operand(values)
    add_at(writable(target, "np.add.at"), key, values if ufunc is np.add else -values)

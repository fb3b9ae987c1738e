"""Sums of exponentials that do not overflow. SciPy's own cannot carry derivatives."""

from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array
from tetherfit.ad.dual import primal
from tetherfit.ad.primitives import operand


def _largest(a: Array, axis: Any) -> Array:
    """A shift that cancels in the result, and so needs no derivative."""
    largest = np.max(primal(a), axis, keepdims=True, initial=-np.inf)
    return np.where(np.isfinite(largest), largest, 0.0)


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    """``log(sum(b * exp(a)))``, as in `scipy.special`.

    Examples
    --------
    >>> from tetherfit import ad
    >>> ad.gradient(ad.logsumexp)([1000, 1000])
    array([0.5, 0.5])
    """
    a = operand(a)
    b = None if b is None else operand(b)
    shift = _largest(a if b is None else np.where(b == 0, -np.inf, primal(a)), axis)
    # The cap acts only on a term whose weight is zero.
    terms = np.exp(a - shift) if b is None else b * np.exp(np.clip(a - shift, None, 700))
    with np.errstate(divide="ignore"):
        total = np.log(terms.sum(axis, keepdims=keepdims))
    return total + shift.reshape(total.shape)


def log_softmax(x: Any, axis: Any = None) -> Any:
    """The logarithm of `softmax`, as in `scipy.special`."""
    x = operand(x)
    shifted = x - _largest(x, axis)
    return shifted - logsumexp(shifted, axis, keepdims=True)


def softmax(x: Any, axis: Any = None) -> Any:
    """``exp(x) / sum(exp(x))``, as in `scipy.special`."""
    return np.exp(log_softmax(x, axis))

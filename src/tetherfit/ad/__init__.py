"""Exact derivatives of plain NumPy code.

>>> import numpy as np
>>> from tetherfit import ad
>>> ad.gradient(lambda x: np.sum(x**2))([1, 2, 3])
array([2., 4., 6.])
"""

from importlib import import_module
from types import ModuleType

from tetherfit.ad import methods, rules  # noqa: F401  # importing them completes Dual
from tetherfit.ad.checking import check
from tetherfit.ad.custom import array_rule, elementwise_rule, linear_rule
from tetherfit.ad.dual import Dual
from tetherfit.ad.errors import DerivativeError
from tetherfit.ad.exponentials import log_softmax, logsumexp, softmax
from tetherfit.ad.primitives import constant
from tetherfit.ad.rules.creation import array
from tetherfit.ad.rules.products import sparse_product
from tetherfit.ad.transforms import gradient, hessian, jacobian, jvp, value_and_gradient

__all__ = [
    "DerivativeError",
    "Dual",
    "array",
    "array_rule",
    "check",
    "constant",
    "elementwise_rule",
    "gradient",
    "hessian",
    "jacobian",
    "jvp",
    "linear_rule",
    "log_softmax",
    "logsumexp",
    "softmax",
    "sparse_product",
    "value_and_gradient",
]


def __getattr__(name: str) -> ModuleType:
    if name != "stats":  # which waits until it is used, because SciPy is slow to import
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.stats")

"""Functions of numbers. A partial derivative takes the result, y, and then the arguments.

It may give a pair of factors, to be applied in turn. That keeps their product from underflowing,
and spares the stores a pass over an array when one factor is a number.
"""

import operator
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Rule, times
from tetherfit.ad.dual import RULES, primal
from tetherfit.ad.notes import Note, note
from tetherfit.ad.primitives import binary, elementwise, rule, unary
from tetherfit.ad.rules.selection import where
from tetherfit.ad.stores.store import one

LOG2, LOG10, UNIT = np.log(2), np.log(10), np.float64(1)


def _by_base(y: Array, x: Array, p: Array) -> Array:
    if isinstance(p, int | float):
        return (2.0, x) if p == 2 else p * x ** (p - 1) if p else 0.0
    if np.all(primal(p)):
        return p * x ** (p - 1)
    return p * x ** np.where((primal(p) == 0) & (primal(x) == 0), 0.0, p - 1)


def _by_exponent(y: Array, x: Array, p: Array) -> Array:
    return y * np.log(x if np.all(primal(y)) else np.where(primal(y) == 0, 1.0, x))


def _sign(x: Array) -> Array:
    note(Note.KINK, primal(x) == 0)
    return np.sign(x)


def _chosen(y: Array, a: Array, b: Array) -> Array:
    """The share of `a` in a maximum or minimum, which a tie splits evenly."""
    tie = primal(a) == primal(b)
    note(Note.KINK, tie)
    return (primal(y) == primal(a)) / (1.0 + tie)


def _per_length(a: Array, length: Array) -> Array:
    return times(a, 1 / length)


_CHOICE = _chosen, lambda y, a, b: _chosen(y, b, a)

PARTIALS: dict[np.ufunc, tuple[Rule, ...]] = {
    np.add: (one, one),
    np.subtract: (one, lambda y, a, b: -1.0),
    np.multiply: (lambda y, a, b: b, lambda y, a, b: a),
    np.divide: (lambda y, a, b: UNIT / b, lambda y, a, b: (-UNIT / b, y)),
    np.power: (_by_base, _by_exponent),
    np.float_power: (_by_base, _by_exponent),
    np.positive: (one,),
    np.negative: (lambda y, x: -1.0,),
    np.reciprocal: (lambda y, x: (-y, y),),
    np.square: (lambda y, x: (2.0, x),),
    np.sqrt: (lambda y, x: 0.5 / y,),
    np.cbrt: (lambda y, x: 1 / (3 * y * y),),
    np.exp: (lambda y, x: y,),
    np.exp2: (lambda y, x: LOG2 * y,),
    np.expm1: (lambda y, x: np.exp(x),),
    np.log: (lambda y, x: 1 / x,),
    np.log2: (lambda y, x: 1 / (LOG2 * x),),
    np.log10: (lambda y, x: 1 / (LOG10 * x),),
    np.log1p: (lambda y, x: 1 / (1 + x),),
    np.logaddexp: (lambda y, a, b: np.exp(a - y), lambda y, a, b: np.exp(b - y)),
    np.logaddexp2: (lambda y, a, b: np.exp2(a - y), lambda y, a, b: np.exp2(b - y)),
    np.sin: (lambda y, x: np.cos(x),),
    np.cos: (lambda y, x: -np.sin(x),),
    np.tan: (lambda y, x: 1 + y * y,),
    np.arcsin: (lambda y, x: 1 / np.sqrt((1 - x) * (1 + x)),),
    np.arccos: (lambda y, x: -1 / np.sqrt((1 - x) * (1 + x)),),
    np.arctan: (lambda y, x: 1 / (1 + x * x),),
    np.arctan2: (
        lambda y, a, b: _per_length(_per_length(b, r := np.hypot(a, b)), r),
        lambda y, a, b: _per_length(_per_length(-a, r := np.hypot(a, b)), r),
    ),
    np.hypot: (lambda y, a, b: _per_length(a, y), lambda y, a, b: _per_length(b, y)),
    np.sinh: (lambda y, x: np.cosh(x),),
    np.cosh: (lambda y, x: np.sinh(x),),
    # Not 1 − y², which is all rounding error in the tails. The cap keeps cosh finite.
    np.tanh: (lambda y, x: np.cosh(np.where(abs(primal(x).real) > 700, 700.0, x)) ** -2,),
    np.arcsinh: (lambda y, x: 1 / np.cosh(y),),
    np.arccosh: (lambda y, x: 1 / (np.sqrt(x - 1) * np.sqrt(x + 1)),),
    np.arctanh: (lambda y, x: 1 / ((1 - x) * (1 + x)),),
    np.deg2rad: (lambda y, x: np.pi / 180,),
    np.radians: (lambda y, x: np.pi / 180,),
    np.rad2deg: (lambda y, x: 180 / np.pi,),
    np.degrees: (lambda y, x: 180 / np.pi,),
    np.fabs: (lambda y, x: _sign(x),),
    np.copysign: (lambda y, a, b: _sign(a) * np.sign(y), lambda y, a, b: 0.0),
    np.maximum: _CHOICE,
    np.minimum: _CHOICE,
    np.fmax: _CHOICE,
    np.fmin: _CHOICE,
    np.remainder: (lambda y, a, b: 1.0, lambda y, a, b: -(a // b)),
    np.fmod: (lambda y, a, b: 1.0, lambda y, a, b: -np.rint((a - y) / b)),
    np.heaviside: (lambda y, a, b: 0.0, lambda y, a, b: 1.0 * (a == 0)),
    np.nextafter: (one, lambda y, a, b: 0.0),
}

# On scalars, an operator is ten times as fast as its ufunc.
_OPERATORS: dict[np.ufunc, Rule] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.negative: operator.neg,
}


def from_partials(function: Rule, partials: tuple[Rule, ...]) -> Rule:
    if len(partials) > 2:
        return lambda *args: elementwise(function, partials, *args)
    return (unary if len(partials) == 1 else binary)(function, partials)


for _ufunc, _partials in PARTIALS.items():
    RULES[_ufunc] = from_partials(_OPERATORS.get(_ufunc, _ufunc), _partials)


@rule(np.sinc)
def _sinc(x: Array) -> Array:
    t = np.pi * x
    near = abs(primal(t)) < 0.5  # where the quotient's derivatives lose digits
    small, series = where(near, t, 0.0) ** 2, 1.0
    for k in range(18, 0, -2):
        series = 1 - series * small / (k * (k + 1))
    large = where(near, 1.0, t)
    return where(near, series, np.sin(large) / large)[()]


@rule(np.i0)
def _i0(x: Array) -> Array:
    from scipy.special import i0

    return i0(x)


@rule(np.ldexp)
def _ldexp(x: Array, exponent: Any) -> Array:
    return x * np.ldexp(1.0, exponent)


@rule(np.frexp)
def _frexp(x: Array) -> tuple[Array, Array]:
    exponent = np.frexp(primal(x))[1]
    return _ldexp(x, -exponent), exponent


@rule(np.modf)
def _modf(x: Array) -> tuple[Array, Array]:
    return np.fmod(x, 1.0), np.trunc(x)


@rule(np.divmod)
def _divmod(a: Any, b: Any) -> tuple[Array, Array]:
    return np.floor_divide(a, b), np.remainder(a, b)

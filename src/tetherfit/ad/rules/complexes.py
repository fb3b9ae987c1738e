"""The parts of complex numbers, and the functions that are not analytic."""

import numpy as np

from tetherfit.ad.arrays import Array, Rule
from tetherfit.ad.dual import RULES, primal
from tetherfit.ad.maps import Real
from tetherfit.ad.memory import Window
from tetherfit.ad.primitives import mapped, operand, rule
from tetherfit.ad.rules.selection import where
from tetherfit.ad.views import window_of


def _part(z: Array, result: Array, part: Rule) -> Array:
    """Tie a part of a complex array to it, so that it follows later writes as NumPy's does."""
    if z.ndim:
        window = window_of(z)
        result._window = Window(window.memory, window, lambda cells: cells)
        result._window.part = part
    return result


def _real_part(z: Array) -> Array:
    return mapped(z, z._value.real, Real(z.shape))


@rule(np.real)
def _real(val: Array) -> Array:
    z = operand(val)
    return _part(z, _real_part(z), np.real) if z.dtype.kind == "c" else z


@rule(np.imag)
def _imag(val: Array) -> Array:
    z = operand(val)
    if z.dtype.kind != "c":
        return np.zeros(z.shape)[()]
    with np.errstate(invalid="ignore"):
        result = _real_part(z * -1j)
    result._value = z._value.imag  # which, unlike that product, is right at infinity
    return _part(z, result, np.imag)


@rule(np.conjugate)
def _conjugate(z: Array) -> Array:
    return z.real - 1j * z.imag if z.dtype.kind == "c" else +z


@rule(np.absolute)
def _absolute(z: Array) -> Array:
    return np.hypot(z.real, z.imag) if z.dtype.kind == "c" else RULES[np.fabs](z)


@rule(np.sign)
def _unit(z: Array) -> Array:
    return (
        z / where(primal(z) == 0, 1.0, _absolute(z)) if z.dtype.kind == "c" else np.sign(primal(z))
    )


@rule(np.angle)
def _angle(z: Array, deg: bool = False) -> Array:
    angle = np.arctan2(z.imag, z.real)
    return np.degrees(angle) if deg else angle


@rule(np.real_if_close)
def _real_if_close(a: Array, tol: float = 100) -> Array:
    return a if np.real_if_close(primal(a), tol).dtype.kind == "c" else a.real

"""Hold a derivative against the function's own behaviour on plain numbers.

Code can run on a dual without an error, and yet compute something else. So a function's first
derivative is audited, and so is any later one that leaves a note.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Function
from tetherfit.ad.diagnosis import mismatch, plainly
from tetherfit.ad.differences import differences, natural_sizes
from tetherfit.ad.dual import primal
from tetherfit.ad.errors import DerivativeError
from tetherfit.ad.notes import NOTES, Note

# A mode takes the function and the point, and gives the value and a matrix of derivatives.
Mode = Callable[[Function, Array], tuple[Array, Any]]

_STEP, _SIDESTEP = 1e-6, 1e-10
_UNDERFLOW = 1e-100  # a slope below this may have had a factor underflow on the way


def audited(
    mode: Mode, function: Function, x: Array, first: bool, along: Array | None = None
) -> tuple[Array, Any]:
    """Run a mode. `along` is the direction of its one column, if that is not a whole Jacobian."""
    if NOTES.get() is not None:  # the outermost differentiation audits the whole
        return mode(function, x)
    notes: set[Note] = set()
    y, matrix = _noting(notes, mode, function, x)
    if not (first or (notes and np.isfinite(primal(y)).any())) or not x.size:
        return y, matrix

    point = primal(x)
    sizes = natural_sizes(point)
    probe = sizes * (1 + np.arange(1, x.size + 1) * 0.618034 % 1).reshape(x.shape)  # of no pattern
    with np.errstate(all="ignore"):
        if along is None:
            direction, weights = probe, probe.ravel()
        else:
            weights = np.array([1 / (np.max(abs(primal(along)) / sizes) or 1)])
            direction = weights[0] * primal(along)
        try:
            audit = _Audit(function, point, direction, notes)
        except DerivativeError:
            raise
        except Exception:  # it does not run on plain numbers here, so there is nothing to compare
            return y, matrix
        if Note.KINK in notes and not audit.agrees(primal(matrix) @ weights):
            y, matrix = _across_kink(mode, function, x, probe, y, matrix)
        audit.check_value(primal(y))
        audit.check_slope(primal(matrix) @ weights)
    return y, matrix


def _noting(notes: set[Note], mode: Mode, function: Function, x: Array) -> tuple[Array, Any]:
    token = NOTES.set(notes)
    try:
        return mode(function, x)
    finally:
        NOTES.reset(token)


class _Audit:
    """The function's plain value at `x`, and its plain slope along one direction."""

    def __init__(self, function: Function, x: Array, direction: Array, notes: set[Note]) -> None:
        self._function, self._x, self._direction, self._notes = function, x, direction, notes
        self._value = self._plain(x)
        ahead, behind = (self._or_nan(x + step * direction).ravel() for step in (_STEP, -_STEP))
        self._slope = (ahead - behind) / (2 * _STEP)
        self._bend = abs(ahead - 2 * self._value.ravel() + behind) / _STEP

    def _plain(self, x: Array) -> Array:
        if Note.EQUALITY in self._notes:  # empty a cache that has a tolerance
            with suppress(ArithmeticError, ValueError):
                plainly(self._function, x + self._direction / 100)
        return plainly(self._function, x)

    def _or_nan(self, x: Array) -> Array:
        """NaN where the function fails or changes shape, as it may off the edge of its domain."""
        try:
            return self._plain(x).reshape(self._value.shape)
        except DerivativeError:
            raise
        except Exception:
            return np.full(self._value.shape, np.nan)

    def agrees(self, slope: Array) -> bool:
        gap = abs(slope - self._slope)
        return bool(np.all(gap <= 1e-6 * abs(slope) + 1e-3 * self._bend))

    def check_value(self, traced: Array) -> None:
        plain = self._value
        if plain.shape == traced.shape:
            close = (abs(traced - plain) <= 1e-5 * abs(plain)) | (traced == plain)
            if np.all(close := close | (np.isnan(traced) & np.isnan(plain))):
                return
            # What is near zero, or random, moves as much when x barely does.
            nudged = [self._or_nan(self._x + k * 1e-10 * self._direction) for k in range(-4, 5)]
            noise = np.fmax.reduce(abs(np.array(nudged) - plain), axis=None, initial=0)
            if np.all(close | (abs(traced - plain) <= 100 * noise)):
                return
        raise mismatch("gives another value when its input carries derivatives", self._notes)

    def check_slope(self, slope: Array) -> None:
        """It is wrong only where the function is smooth, and two kinds of difference agree."""
        if Note.CONSTANT in self._notes:
            return
        gap = abs(slope - self._slope)
        suspect = gap > 1e-4 * abs(self._slope) + 10 * self._bend + _UNDERFLOW
        if not suspect.any():
            return
        estimate, doubt = differences(self._or_nan, self._x, self._direction)
        sure = (gap > 100 * doubt) & (gap > 10 * abs(estimate - self._slope)) & (estimate != 0)
        if np.any(suspect & sure):
            raise mismatch("has a slope on plain numbers that its derivative lacks", self._notes)


def _across_kink(
    mode: Mode, function: Function, x: Array, probe: Array, y: Array, matrix: Any
) -> tuple[Array, Any]:
    """Mend the derivatives of a smooth function that is built from kinked ones.

    At 0 the chain rule gives ``abs(x) ** 2`` no curvature. So look just to either side, or twice to
    one side at the edge of the domain, and take the entries on which the two looks agree.
    """
    looks = {}
    for k in (1, -2, -1, 3, -3):
        with suppress(ArithmeticError, ValueError, DerivativeError):
            look = _noting(set(), mode, function, x + k * _SIDESTEP * probe)
            if np.all(np.isfinite(look[0]) | ~np.isfinite(y)):
                looks[k] = look
        if len(looks) == 2:
            (j, near), (k, far) = looks.items()
            return tuple(
                _mended(*three, j / k) for three in zip((y, matrix), near, far, strict=True)
            )
    return y, matrix


def _mended(here: Any, near: Any, far: Any, ratio: float) -> Any:
    limit = (near - ratio * far) / (1 - ratio)  # at no distance at all
    jump = limit - here
    agreed = abs(jump) > 1e4 * abs(near - far)
    if not hasattr(here, "tocsr"):
        return np.where(agreed, limit, here)[()]
    jump.data = np.nan_to_num(jump.data)
    return here + jump * agreed

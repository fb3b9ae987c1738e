"""The principal curvatures of a likelihood, including those that its Hessian is too coarse for."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.solvers.differences import Differences


def resolution(exact: bool) -> tuple[float, float]:
    """The least singular value of a Jacobian, and eigenvalue of a Hessian, that is not noise."""
    return (1e-12, 2e-13) if exact else (1e-9, 1e-6)


class Principal(NamedTuple):
    """Curvatures and slopes along orthonormal axes, and which curvatures are more than noise."""

    curvature: Floats
    axes: Floats
    slopes: Floats
    known: Bools


def principal(
    hessian: Floats, gradient: Floats, rise: Callable[[Floats], float], unit: float, exact: bool
) -> Principal:
    """`rise` gives the function's change over a step, and a step of one changes it by about `unit`.

    A Hessian squares the condition of its problem, so a trend in calendar years can look like no
    curvature at all. Weak directions are therefore measured again from the function's own values.
    That is believed if it foretells the rise over half a standard error, or finds a fall there,
    which a flat or a bent valley would not.
    """
    curvature, axes = np.linalg.eigh(hessian)
    least_root, least = resolution(exact)
    weak = np.flatnonzero(np.abs(curvature) < (1e-9 if exact else 0.1) * unit)
    if weak.size and not exact:
        weak = np.arange(len(axes))  # the noise in differences also tilts the weak axes
    found = _measured(axes[:, weak], curvature[weak], rise, unit) if weak.size else None
    if found is None:
        return Principal(curvature, axes, gradient @ axes, np.abs(curvature) > least * unit)

    values, frame, measured = found
    coarse, axes[:, weak] = np.vecdot(frame.T, frame.T @ hessian), frame
    curvature[weak] = np.where(np.abs(values) < np.abs(coarse), values, coarse)
    slopes, known = gradient @ axes, np.abs(curvature) > least * unit
    for i, value, slope in zip(weak, values, slopes[weak] if exact else measured, strict=True):
        if abs(value) > least_root**2 * unit and _foretells(rise, axes[:, i], value, slope, unit):
            curvature[i], slopes[i], known[i] = value, slope, True
    return Principal(curvature, axes, slopes, known)


def _measured(
    frame: Floats, values: Floats, rise: Callable[[Floats], float], unit: float
) -> tuple[Floats, Floats, Floats] | None:
    """Curvatures, axes and slopes in a frame, again while that lowers the least of them."""
    here, anywhere, found = 0 * values, np.full(len(values), np.inf), None
    for _ in range(4):
        along = Differences(partial(_along, rise, frame), -anywhere, anywhere, 1e3 * unit)
        (slopes,), block = along.jacobian(here)[1], along.hessian(here, np.ones(1))
        if not np.isfinite(block).all():
            break
        before, (values, turn) = np.abs(values).min(), np.linalg.eigh((block + block.T) / 2)
        frame = frame @ turn
        found = values, frame, slopes @ turn
        if len(values) == 1 or not 0 < np.abs(values).min() < before / 2:
            break
    return found


def _along(rise: Callable[[Floats], float], frame: Floats, step: Floats) -> Floats:
    return np.array([rise(frame @ step)])


def _foretells(
    rise: Callable[[Floats], float], axis: Floats, curvature: float, slope: float, unit: float
) -> bool:
    steps = np.sqrt(unit / abs(curvature)) * np.array([-0.5, 0.5])
    rises = np.array([rise(step * axis) for step in steps])
    bends = ((rises - steps * slope) / (unit / 8))[~np.isnan(rises)]
    foretold = bends.size and ((bends > 1 / 2) & (bends < 2)).all()
    return bool(foretold or (rises < -unit / 100).any())

"""The way to the neighbourhood of a minimum on first derivatives, by SciPy's solvers."""

import math
from typing import Any

import numpy as np

from tetherfit.ad.differences import natural_sizes
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.solvers.objectives import Local, Objective, Squares
from tetherfit.solvers.region import Region

_FEW = 20_000  # slopes, up to which differences cost less than exact derivatives do


class _Strayed(Exception):
    pass


def approach_curve(objective: Squares, region: Region, x: Floats) -> Floats | None:
    """Where MINPACK converges on a small curve; None if it does not, or if it meets a limit."""
    count, width = objective.model.count, len(x)
    if len(region.lower) > width or region.equalities.any() or not width < count <= _FEW / width:
        return None
    from scipy.optimize import leastsq

    def misfits(x: Floats) -> Floats:
        if not region.unlimited and ((x < region.lower) | (x > region.upper)).any():
            raise _Strayed
        found = objective.misfits(x)
        if not math.isfinite(found @ found):
            raise _Strayed
        return found

    try:
        reached, *_, code = leastsq(
            misfits, x, full_output=True, ftol=1e-15, xtol=1e-10, maxfev=50 * width + 50, factor=1
        )
    except _Strayed:
        return None
    return None if code == 5 else reached  # 5: it ran out of evaluations


def first_spreads(objective: Objective, region: Region, x: Floats, here: Local) -> Floats:
    """Each parameter's standard error with the rest held, roughly, from one more value each."""
    sizes, width = natural_sizes(x), len(x)
    above, below = region.upper[:width] - x, x - region.lower[:width]
    steps = np.where(above >= below, 1, -1) * np.minimum(1e-3 * sizes, np.maximum(above, below) / 2)
    rises = np.array(
        [objective.value(x + step) if step.any() else here.value for step in np.diag(steps)]
    )
    rises -= here.value + here.gradient * steps
    curvature = np.where(np.abs(rises) > 1e-14 * abs(here.value), 2 * np.abs(rises) / steps**2, 0)
    # A first step, of the gradient over the curvature, should not dwarf the parameter.
    curvature = np.fmax(np.nan_to_num(curvature, posinf=0), np.abs(here.gradient) / (3 * sizes))
    return np.where(curvature > 0, curvature**-0.5, sizes)


def approach(
    objective: Objective, region: Region, x: Floats, here: Local, spreads: Floats
) -> Floats:
    """Where SLSQP ends, in units of `spreads`. It may be outside the region, or no better."""
    from scipy import optimize

    width = len(x)
    lower, upper = region.lower[:width], region.upper[:width]

    def point(z: Floats) -> Floats:
        moved, rounding = x + spreads * z, 1e-13 * np.abs(spreads * z)
        return np.where(
            moved - rounding < lower, lower, np.where(moved + rounding > upper, upper, moved)
        )

    def both(z: Floats) -> tuple[float, Floats]:
        there = objective.expand(point(z)) if z.any() else here
        return (np.inf, 0 * z) if there is None else (there.value, there.gradient * spreads)

    lengths = np.linalg.norm(region.normals(x) * spreads, axis=1)

    def rows(kind: str, which: Bools, sign: int) -> dict[str, Any]:
        scale = sign / np.where(lengths, lengths, 1)[which]
        limit = (region.lower if sign > 0 else region.upper)[width:][which]
        return {
            "type": kind,
            "fun": lambda z: scale * (region.levels(point(z))[width:][which] - limit),
            "jac": lambda z: scale[:, None] * region.normals(point(z))[which] * spreads,
        }

    equal = region.equalities[width:]
    kinds = [
        ("eq", equal, 1),
        ("ineq", ~equal & np.isfinite(region.lower[width:]), 1),
        ("ineq", ~equal & np.isfinite(region.upper[width:]), -1),
    ]
    settings: dict[str, Any] = {
        "bounds": optimize.Bounds((lower - x) / spreads, (upper - x) / spreads),
        "constraints": [rows(*kind) for kind in kinds if kind[1].any()],
        # Past this, Newton's method is the quicker.
        "options": {"maxiter": 20 + 2 * width, "ftol": 1e-12 * (1 + abs(here.value))},
    }
    return point(optimize.minimize(both, np.zeros(width), jac=True, method="SLSQP", **settings).x)

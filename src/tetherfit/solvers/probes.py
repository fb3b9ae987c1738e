"""Looks around the end of a search, for what its derivatives at one point cannot show."""

from typing import TYPE_CHECKING

import numpy as np

from tetherfit.solvers.arrays import Floats

if TYPE_CHECKING:
    from tetherfit.solvers.search import Search


def bends_little(search: Search) -> bool:
    """Whether Gauss-Newton foretells the gradient at a point off in every direction at once.

    If so, the rest of the Hessian is far too small to make this a saddle.
    """
    here, root = search.here, search.model.root
    if search.region.curved or root.shape != search.model.tangent.basis.shape:
        return False
    probe = np.sqrt(here.unit) / 100 * (1 + np.arange(root.shape[1]) * 0.618034 % 1)
    if (x := search.reach(root @ probe)) is None or (there := search.objective.expand(x)) is None:
        return False
    foretold = here.root @ (x - search.x) @ here.root
    surprise = (there.gradient - here.gradient - foretold) @ root
    whole = np.allclose(foretold @ root, probe, rtol=0.1, atol=0)
    return whole and bool(np.abs(surprise).max(initial=0) < np.sqrt(here.unit) / 5000)


def below_saddle(search: Search) -> Floats | None:
    """A lower point along a direction that curves downward, if there is one."""
    here, (curvature, axes) = search.here, search.model.curvature
    least = (1e-8 if search.objective.exact else 1e-5) * here.unit
    for i in np.flatnonzero(curvature < -least):
        direction = search.model.tangent.basis @ axes[:, i] * np.sqrt(here.unit / -curvature[i])
        for length in np.outer(4.0 ** -np.arange(7), [1, -1]).ravel():
            x = search.reach(length * direction)
            if x is not None and -np.inf < search.objective.value(x) < here.value - search.noise:
                return x
    return None


def find_kink(search: Search) -> int | None:
    """A parameter of a curve whose slope alone jumps here, as a break point's does at a datum."""
    if len(search.here.root) and search.objective.exact and not len(search.model.tangent.normals):
        for i in np.flatnonzero(~search.kinks & (search.sides == 0)).tolist():
            jump = np.diff(_beside(search, i)[1], axis=0)[0]
            if jump[i] > 1e-4 and np.abs(np.delete(jump, i)).max(initial=0) < 1e-2 * jump[i]:
                return i
    return None


def off_kink(search: Search, i: int) -> Floats | None:
    """A point beside a kink from which the objective falls, unless it rises on both sides."""
    points, (behind, ahead) = _beside(search, i)
    return points[1] if ahead[i] < 0 else points[0] if behind[i] > 0 else None


def _beside(search: Search, i: int) -> tuple[list[Floats], Floats]:
    """Points just to either side in one parameter, and the scaled gradients there."""
    spreads, nudge = search.model.tangent.spreads, np.eye(1, len(search.x), i)[0]
    nudge *= 1e-7 * spreads[i] + 1e-14 * abs(search.x[i])
    points = [search.x - nudge, search.x + nudge]
    found = (search.objective.expand(x) for x in points)
    slopes = [np.nan * nudge if each is None else each.gradient for each in found]
    return points, np.array(slopes) * spreads / search.here.unit

"""Damped Newton descent of many small problems at once, and a search from many starts.

Every array leads with a batch axis. A point is whatever array the landscape understands, such as
a rotation; derivatives and steps are in local coordinates about it, on the scale of radians.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints

_MAX_STEPS = 300
_LONGEST_STEP = 0.4
_ROUGH = 1e-4  # a Newton decrement at which the value is known well enough to rank starts
_EXACT = 1e-11
_SAME = 1e-5  # starts whose values are this close have found the same minimum


class Landscape(Protocol):
    """Several objective functions over one kind of point."""

    @property
    def noise(self) -> float:
        """The rounding error of a value."""

    @property
    def batch(self) -> int:
        """How many points to expand at once."""

    def expand(self, problem: Ints, point: Floats) -> tuple[Floats, Floats, Floats]:
        """The value, gradient and Hessian of each point's own problem."""

    def move(self, point: Floats, step: Floats) -> Floats:
        """The point that a step leads to."""


class Minima(NamedTuple):
    """Where descents ended.

    The Newton decrement is twice the fall that was still to come before the last step. It is small
    only where there is no slope and no downward curvature.
    """

    value: Floats
    point: Floats
    decrement: Floats


def descend(
    landscape: Landscape, problem: Ints, point: Floats, tolerance: float, enough: float = -np.inf
) -> Minima:
    """Go downhill until the decrement is under `tolerance`, or the value is under `enough`."""
    count = len(point)
    ends = Minima(np.empty(count), np.empty_like(point), np.full(count, np.inf))
    tolerance += landscape.noise
    for first in range(0, count, landscape.batch):
        live = np.arange(first, min(first + landscape.batch, count))
        here = trial = point[live]
        value, step = np.full(len(live), np.inf), np.zeros((len(live), 1))
        for _ in range(_MAX_STEPS):
            reached, gradient, hessian = landscape.expand(problem[live], trial)
            onward, decrement = _newton_step(gradient, hessian)
            uphill = reached > value + landscape.noise
            if uphill.any():
                trial[uphill], reached[uphill] = here[uphill], value[uphill]
                onward[uphill], decrement[uphill] = step[uphill] / 3, np.inf
            here, value, step = trial, reached, onward
            trial = landscape.move(here, step)

            level = decrement <= tolerance
            done = level | (value < enough)
            # In a small batch, carrying finished points along costs less than removing them.
            if np.count_nonzero(done) >= min(len(done), 1 + landscape.batch // 100):
                # The last step is taken on trust: the quadratic model is exact that close in.
                finished, going = live[done], ~done
                ends.value[finished] = np.where(level, value - decrement / 2, value)[done]
                ends.point[finished], ends.decrement[finished] = trial[done], decrement[done]
                if not going.any():
                    break
                live, here, trial = live[going], here[going], trial[going]
                value, step = value[going], step[going]
        else:
            ends.value[live], ends.point[live] = value, here
    return ends


def _newton_step(gradient: Floats, hessian: Floats) -> tuple[Floats, Floats]:
    """A downhill step for the logarithm of something smooth, and its decrement.

    Along each eigenvector it takes the shorter of two steps: Newton's for exp(value), which is
    exact for log(1 + x²), and Newton's with the curvature turned upward. Along a downward curvature
    it has a least length, which leaves saddles quickly and keeps them from counting as converged.
    """
    curvature, directions = np.linalg.eigh(hessian)
    slope = np.matmul(gradient[:, None], directions)[:, 0]
    flat = 1e-9 + 1e-13 * curvature[:, -1:]  # a curvature that rounding error could give
    root = np.sqrt(np.maximum(np.maximum(curvature + slope * slope, -curvature), flat))
    slope /= root
    slope = np.copysign(np.maximum(np.abs(slope), 0.3 * (curvature < -100 * flat)), slope)
    along = slope / root
    along *= -_LONGEST_STEP / np.maximum(np.abs(along), _LONGEST_STEP)
    return np.matmul(directions, along[..., None])[..., 0], np.vecdot(slope, slope)


def search(
    stages: Sequence[Landscape],
    count: int,
    rounds: Iterable[Callable[[Ints, Floats | None], Floats]],
    settled: Callable[[int, Ints, Floats], Bools],
    enough: float = -np.inf,
) -> Minima:
    """The lowest minimum found for each of `count` problems.

    Each round maps the problems still open, and their best points so far, to their next starts:
    (problem, start, ...). A start
    descends the `stages` in turn: smoothed landscapes, if any, and then the real one. Given
    `enough`, the first round is taken to be near already, and skips them. A problem
    closes when a value under `enough` turns up, or when `settled` says so, given the number of
    starts tried, how many of them reached the lowest value, and that value.
    """
    agreeing, unsettled, tried = np.zeros(count, dtype=int), np.arange(count), 0
    leading = None
    for propose in rounds:
        starts = propose(unsettled, leading)
        width = starts.shape[1]
        problem, point = unsettled.repeat(width), starts.reshape(-1, *starts.shape[2:])
        for smoothed in stages[:-1] if tried or enough == -np.inf else ():
            point = descend(smoothed, problem, point, _ROUGH**2).point
        ends = descend(stages[-1], problem, point, _ROUGH, enough)

        # Of starts that tie, this ranking takes the one that came closest.
        rank = (ends.value + np.minimum(ends.decrement, _SAME)).reshape(-1, width)
        winner = np.arange(0, rank.size, width) + rank.argmin(axis=1)
        if not tried:
            best = Minima(*(field[winner] for field in ends))
        before = best.value[unsettled]
        improved = ends.value[winner] < before
        for kept, field in zip(best, ends, strict=True):
            kept[unsettled[improved]] = field[winner[improved]]

        lowest = best.value[unsettled]
        near = lowest + _SAME + 10 * stages[-1].noise
        agreed = (ends.value.reshape(-1, width) <= near[:, None]).sum(axis=1)
        agreeing[unsettled] = agreed = agreed + agreeing[unsettled] * (before <= near)
        tried += width
        unsettled = unsettled[~settled(tried, agreed, lowest) & (lowest >= enough)]
        if not len(unsettled):
            break
        leading = best.point[unsettled]
    return best


def polish(landscape: Landscape, rough: Minima) -> Minima | None:
    """Each problem's minimum to full precision, or None if one of them cannot be confirmed."""
    tolerance = _EXACT + landscape.noise
    if (rough.decrement <= tolerance).all():
        return rough
    exact = descend(landscape, np.arange(len(rough.point)), rough.point, _EXACT)
    return exact if (exact.decrement <= tolerance).all() else None

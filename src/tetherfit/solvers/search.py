"""A trust-region search that stays inside its constraints, and ends with Newton's method.

Each step solves a quadratic model on the constraints' tangents, and is then carried back onto
them. So the objective alone judges a step, and is never asked for its value outside the region.
Lengths are in standard errors, as the curvature gives them, so nothing depends on units.
"""

from enum import Enum, auto
from typing import Any

import numpy as np

from tetherfit.ad.differences import natural_sizes
from tetherfit.solvers import probes
from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.curvature import Principal, principal
from tetherfit.solvers.objectives import Local, Objective
from tetherfit.solvers.region import Region, pressed
from tetherfit.solvers.step import Model, Step

# Distances from the optimum, in standard errors.
_TIGHT = 1e-11  # where to stop
_ENOUGH = 1e-5  # what will do, once rounding error stops all progress
_CLOSE = 1e-3  # where rounding error may begin to hide a step's gain


class Ending(Enum):
    CONVERGED = auto()
    STALLED = auto()
    UNFINISHED = auto()


class Undefined(ArithmeticError):
    """The objective or a constraint, or one of their derivatives, is not finite at `x`."""

    def __init__(self, x: Floats) -> None:
        self.x = x


class Search:
    """The state of a search, from a point that is inside the region.

    `bend`, the costly part of the Lagrangian's Hessian, is kept for as long as it gives fast
    convergence. A sum of squares does without it until the optimum is near. The first step is at
    most `boldness` times the length of x. `sizes` stand in for scales that the curvature lacks.
    """

    x: Floats
    model: Model

    def __init__(
        self,
        objective: Objective,
        region: Region,
        x: Floats,
        here: Local | None = None,
        *,
        bend: Floats | None = None,
        sizes: Floats | None = None,
        boldness: float = 1.0,
    ) -> None:
        self.objective, self.region, self._boldness = objective, region, boldness
        self.sizes = natural_sizes(x) if sizes is None else sizes
        self.bend: Any = bend
        self._drift = np.inf  # how far the search has come since `bend`
        self._scales, self._radius, self._held_back = np.zeros(len(x)), 0.0, False
        self._confident, self.steps = True, 0  # whether the latest step did as the model said
        self.kinks = np.zeros(len(x), bool)  # the parameters that are held on a kink
        here = here or objective.expand(x)
        if here is None or not self._settle(x, here, bend is None and not len(here.root)):
            raise Undefined(x)

    @property
    def distance(self) -> float:
        """The length of the step to the model's optimum, in standard errors."""
        return float(np.sqrt(2 * max(self.model.full.gain, 0) / self.here.unit))

    @property
    def noise(self) -> float:
        """A change in the objective that is too small to mean anything."""
        return 1e-12 * abs(self.here.value) + 1e-9 * self.here.unit

    def run(self, most: int, rough: float = 0.0) -> Ending:
        """Go downhill, to a checked minimum or else until the distance is under `rough`."""
        enough = max(_ENOUGH if self.objective.exact else 10 * _ENOUGH, rough)
        before = np.inf
        for _ in range(most):
            if self._needs_bend(before):
                before = np.inf if self._drift > 10 * self.distance < _ENOUGH else before
                self._refresh()
            distance = self.distance
            stuck = 0.8 * before < distance < enough
            if distance > (rough or self._goal()) and not stuck and self._advance():
                before = distance
            elif (distance > enough or (not rough and not self._vouched())) and self._refresh():
                before, self._radius = np.inf, 0.0
            elif distance > enough:
                if (kink := probes.find_kink(self)) is None:
                    return Ending.STALLED
                self.kinks[kink], before = True, np.inf
                self.jump(self.x)
            elif (x := self._way_down(rough)) is not None and self.jump(x):
                before = np.inf
            else:
                if not rough and self.objective.exact and 1e2 * _TIGHT < distance <= self._goal():
                    last = self.reach(self.model.full.change, self.model.full._replace(snap=False))
                    self.x = self.x if last is None else last
                return Ending.CONVERGED
        return Ending.UNFINISHED

    def reach(self, change: Floats, step: Step | None = None) -> Floats | None:
        """Where a change leads, once it is carried back into the region."""
        if self.region.unlimited:
            return self.x + change
        sides, snap = (step.sides, step.snap) if step else (self.model.sides, False)
        return self.region.restored(self.x + change, sides, self.model.tangent, snap)

    def curvature_on(self, basis: Floats) -> Principal:
        """The Lagrangian's, in multiples of `basis`, if `bend` is all of its Hessian."""
        region, here, width = self.region, self.here, len(self.x)

        def rise(step: Floats) -> float:
            x = self.x + basis @ step
            if (x < region.lower[:width]).any() or (x > region.upper[:width]).any():
                return np.nan
            bent = float(self.multipliers @ region.bent(self.x, x))
            return self.objective.value(x) - here.value + bent

        hessian = basis.T @ self.bend @ basis
        return principal(hessian, here.gradient @ basis, rise, here.unit, self.objective.exact)

    def jump(self, x: Floats) -> bool:
        """Go on from another point of the region, unless the derivatives are not finite there."""
        there, self._radius = self.objective.expand(x), 0.0
        return there is not None and self._settle(x, there, True)

    def _settle(self, x: Floats, here: Local, refresh: bool, moved: float = 0.0) -> bool:
        allowed = self.region.steps_from(x)
        bend: Any = here.bend() if refresh else self.bend
        if not np.isfinite(allowed.matrix).all() or (refresh and not np.isfinite(bend).all()):
            return False
        squares = np.vecdot(here.root.T, here.root.T) if len(here.root) else bend.diagonal()
        # A parameter whose effect fades keeps its scale, or it would take ever longer steps.
        self._scales = np.maximum(np.sqrt(np.abs(squares)), 0 if refresh else self._scales)
        spreads, natural = np.sqrt(here.unit) / self._scales, np.abs(x) + self.sizes
        spreads = np.where(spreads < 1e100 * natural, spreads, natural)
        sides = self.region.touching(x, allowed, np.minimum(spreads, natural))
        kinks = np.append(self.kinks, np.zeros(len(allowed.matrix), bool))
        tangent, multipliers = pressed(
            here.gradient, allowed.matrix, sides + kinks, self.region.equalities | kinks, spreads
        )
        multipliers[kinks] = 0
        if refresh and self.region.curved:
            bend = bend + self.region.bend(x, multipliers)
            if not np.isfinite(bend).all():
                return False
        self.x, self.here, self.sides, self.multipliers = x, here, sides, multipliers
        self.bend, self._drift = bend, 0.0 if refresh else self._drift + moved
        self.model = Model(
            here, bend, tangent, allowed, sides, self.objective.exact, self.curvature_on
        )
        return True

    def _refresh(self) -> bool:
        return self._drift > 0 and self._settle(self.x, self.here, True)

    def _needs_bend(self, before: float) -> bool:
        if self.bend is not None:
            return self.distance > before / 5
        if self._held_back:  # in a curved valley, Gauss-Newton does better
            return bool(self.region.curved) and before / 5 < self.distance < 3
        return before / 30 < self.distance < (1 if self.distance > before / 5 else 1e-2)

    def _least_curvature(self) -> float:
        return float(self.model.curvature[0].min(initial=np.inf)) / self.here.unit

    def _goal(self) -> float:
        if not self.objective.exact:
            return 1e4 * _TIGHT
        # Many observations make a standard error small, and so the digits of a parameter many. With
        # very many, Gauss-Newton is so good that its last step needs no check.
        size = 1 + abs(self.here.value) / self.here.unit
        vast = size > 1e4 and len(self.here.root) and not self.region.curved
        goal = _ENOUGH / 2 if vast else _TIGHT * min(np.sqrt(size), 100)
        # Telling a flat direction from a nearly flat one takes every digit.
        return 1e-16 if self.distance <= goal and self._least_curvature() < 1e-8 else goal

    def _vouched(self) -> bool:
        """Whether the curvature is known well enough to vouch for a minimum and its covariance."""
        if self.bend is None:
            return probes.bends_little(self)
        here = self.here
        patience = 2e-2 if len(here.root) else min(1e-8 * (10 + abs(here.value)), 1e-3)
        return bool(self._drift <= min(patience, max(self._least_curvature(), 0)))

    def _advance(self) -> bool:
        """Take a step, or fail to find one that is any better."""
        here, close, scale = self.here, self.distance < _CLOSE, np.sqrt(self.here.unit)
        if not self._radius:
            size = np.linalg.norm(self.x / self.model.tangent.spreads)
            self._radius = scale * (self._boldness * size if size > 1e-3 and not close else np.inf)
        for _ in range(60):
            step = self.model.within(self._radius / scale)
            x, gain, there = self._try(step)
            if np.array_equal(x, self.x):
                return False
            whole, length = step is self.model.full, step.length * scale
            if not np.isfinite(gain) and step.sides[: len(x)].any():  # as 0·log(0) is, on a bound
                x, gain, there = self._try(self.model.short_of_limits(step))
            ratio = (
                1.0
                if whole and close and gain > -self.noise - 1e-7 * here.unit
                else gain / step.gain
            )
            self._confident = 3 / 4 < ratio < np.inf
            if not 1 / 4 < ratio < np.inf:
                self._radius = length / (2 if ratio > -1 else 4)
            elif self._confident:
                self._radius = max(self._radius, length * (4 if abs(ratio - 1) < 0.05 else 2))
            if 1e-4 < ratio < np.inf:
                there, self._held_back = there or self.objective.expand(x), not whole
                if there is not None and len(here.root) and not (whole or self.region.curved):
                    self.bend, self._drift = None, np.inf
                moved = np.sqrt(2 * max(step.gain, 0) / here.unit) + 1e-300
                if there is not None and self._settle(x, there, False, moved):
                    self.steps += 1
                    return True
                self._radius = length / 4
            if step.gain < 1e-14 * abs(here.value):
                return False
        return False

    def _try(self, step: Step) -> tuple[Floats, float, Local | None]:
        """Where a step ends, its gain, and perhaps the expansion there."""
        here, x = self.here, self.reach(step.change, step)
        if x is None:
            return self.x + step.change, np.nan, None
        if (
            here.chord is not None
            and self.bend is None
            and not (self._confident and self.distance < 3)
        ):
            return *self._bent(step, x), None
        if not self._confident:
            return x, here.value - self.objective.value(x), None
        there = self.objective.expand(x)
        return x, np.nan if there is None else here.value - there.value, there

    def _bent(self, step: Step, x: Floats) -> tuple[Floats, float]:
        """A Gauss-Newton step that ends at x, bent to follow a curved valley; and its gain."""
        here = self.here
        assert here.chord is not None
        (value, gradient), longest = here.chord(x), step.length / 2
        for _ in range(3):
            extra, promise = self.model.correction(step, x - self.x, gradient)
            length = float(np.linalg.norm(extra / self.model.tangent.spreads))
            if not (length < longest and promise > min(step.gain / 10, here.unit)):
                break
            if (bent := self.reach(x - self.x + extra, step)) is None:
                break
            lower, gradient = here.chord(bent)
            if not lower < value:
                break
            x, value, longest = bent, lower, length
        return x, here.value - value

    def _way_down(self, rough: float) -> Floats | None:
        """Where there is no slope: a better point off a kink that is held, or below a saddle."""
        for i in np.flatnonzero(self.kinks).tolist():
            if (x := probes.off_kink(self, i)) is not None:
                self.kinks[i] = False
                return x
        return None if rough else probes.below_saddle(self)

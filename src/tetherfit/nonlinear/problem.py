"""A nonlinear problem with names: solving it, and saying why that failed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tetherfit.core.constraints import Constraints, read_constraints
from tetherfit.core.derived import inexact
from tetherfit.core.errors import FitError, InfeasibleError, InputError
from tetherfit.core.text import listed, number, quoted
from tetherfit.nonlinear.start import Start
from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.solvers.feasible import OutOfReach
from tetherfit.solvers.minimize import NoMinimum, minimize, smallest
from tetherfit.solvers.objectives import Objective
from tetherfit.solvers.polyhedron import Conflict
from tetherfit.solvers.quadratic import NotOptimal
from tetherfit.solvers.region import Region
from tetherfit.solvers.search import Search, Undefined
from tetherfit.solvers.smooth import Smooth


@dataclass(frozen=True)
class Parameters:
    """The parameters and what limits them."""

    start: Start
    constraints: Constraints

    @classmethod
    def read(cls, start: Start, constraints: Any, bounds: Any) -> Parameters:
        given, values = (
            read_constraints(constraints, bounds, start.names, start.values),
            start.values,
        )
        outside = (values < given.lower[: len(values)]) | (values > given.upper[: len(values)])
        for i in np.flatnonzero(start.fixed & outside).tolist():
            raise InfeasibleError(
                f"{quoted(start.names[i])} is fixed at {values[i]:g}, which breaks its bound "
                f"{quoted(given.label(i))}. Change one of them."
            )
        return cls(start, given)

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """The constraints' limits, with both bounds of a fixed parameter at its value."""
        lower, upper = self.constraints.lower.copy(), self.constraints.upper.copy()
        fixed = np.flatnonzero(self.start.fixed)
        lower[fixed] = upper[fixed] = self.start.values[fixed]
        return lower, upper

    @property
    def inside(self) -> Floats:
        """The start, moved inside the bounds."""
        return np.clip(self.start.values, *self._bounds)

    @property
    def _bounds(self) -> tuple[Floats, Floats]:
        return self.limits[0][: len(self.start.names)], self.limits[1][: len(self.start.names)]

    def first_value(self, function: Callable[[Floats], Any], subject: str) -> Any:
        """A function's value at the start, where an error cannot be stepped back from."""
        try:
            with np.errstate(all="ignore"):
                return function(self.inside)
        except InputError:
            raise
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{subject} fails at the start ({self.start.at(self.inside)}), with "
                f"{type(error).__name__}: {error}. Start elsewhere, or correct it."
            ) from error

    def smooth(self, function: Any, count: int, size: float = 1.0) -> Smooth:
        return Smooth(function, count, *self._bounds, size)

    @cached_property
    def region(self) -> Region:
        curves = (self.smooth(part.body, len(part.labels)) for part in self.constraints.curves)
        return Region(self.constraints.polyhedron().matrix, *self.limits, tuple(curves))


@dataclass(frozen=True)
class Problem:
    parameters: Parameters
    objective: Objective
    function: Smooth  # the user's own
    subject: str  # what that is, as the subject of a sentence

    def solve(self) -> Search:
        start = self.parameters.start
        try:
            return smallest(minimize(self.objective, self.parameters.region, start.values))
        except Conflict as conflict:
            raise self._infeasible(conflict.which, isinstance(conflict, OutOfReach)) from None
        except Undefined as undefined:
            raise InputError(self._undefined(undefined.x)) from None
        except NoMinimum as failure:
            raise FitError(" ".join([self._failed(failure), *self.doubts()])) from None
        except NotOptimal:
            raise FitError(
                "The constraints are too nearly dependent to solve. Remove one."
            ) from None

    def doubts(self) -> list[str]:
        """The functions that could not be differentiated."""
        labels = [quoted(part.labels[0]) for part in self.parameters.constraints.curves]
        functions = zip(
            [self.subject, *labels], [self.function, *self.parameters.region.curved], strict=True
        )
        return [inexact(what, f.refusal) for what, f in functions if f.refusal is not None]

    def _infeasible(self, which: Ints, nonlinear: bool) -> InfeasibleError:
        start, given = self.parameters.start, self.parameters.constraints
        fixed = np.flatnonzero(start.fixed)
        labels = listed(
            f"{quoted(start.names[i])} fixed at {start.values[i]:g}"
            if i in fixed
            else quoted(given.label(i))
            for i in which.tolist()
        )
        if not nonlinear:
            return given.infeasible(which, labels)
        return InfeasibleError(
            "The constraints are infeasible, as far as a search from this start can tell: it found "
            f"no point that meets {labels}. Loosen or remove one, or start at such a point."
        )

    @np.errstate(all="ignore")
    def _undefined(self, x: Floats) -> str:
        start, region = self.parameters.start, self.parameters.region
        moved = ", once it is moved inside the constraints" * (
            not np.allclose(x, start.values, 1e-9, 0)
        )
        ending = f"at the start{moved} ({start.at(x)}). Start elsewhere."
        broken = ~np.isfinite(region.levels(x) + np.append(x, region.normals(x).sum(axis=1)))
        if broken.any():
            label = quoted(self.parameters.constraints.label(int(broken.argmax())))
            return f"{label}, or its slope, is NaN or infinite {ending}"
        values = self.function.value(x)
        if (wrong := ~np.isfinite(values)).any():
            extent = ""
            if wrong.size > 1:
                extent = f" for {wrong.sum():,} of {wrong.size:,} points"
                extent += f" (the first is number {wrong.argmax() + 1:,})"
                ending = ending.removesuffix(".") + ", or correct those data."
            state = "NaN" if np.isnan(values).any() else "infinite"
            return f"{self.subject} is {state}{extent} {ending}"
        if not np.isfinite(self.objective.value(x)):
            return f"The misfit overflows {ending}"
        steep = np.array(start.names)[~np.isfinite(self.function.jacobian(x)[1]).all(axis=0)]
        which = f" in {listed(map(quoted, steep))}" * bool(steep.size)
        return f"{self.subject} has a NaN or infinite derivative{which} {ending}"

    def _failed(self, failure: NoMinimum) -> str:
        search, start = failure.search, self.parameters.start
        names, where = listed(map(quoted, np.array(start.names)[failure.which])), start.at(search.x)
        if failure.kind == "unbounded":
            return (
                f"The likelihood is unbounded: its logarithm had reached "
                f"{number(-search.here.value)} at {where}, and was still rising. Check that the "
                "function is a log-likelihood and not its negative, or bound "
                f"{names or 'the parameters'}."
            )
        if failure.kind == "levels off":
            return (
                f"There is no finite optimum from this start: the fit is no worse however far "
                f"{names} may run, so the estimate is unbounded "
                f"(the search had reached {where}). Start nearer the answer, bound or fix "
                "a parameter, or use a simpler model."
            )
        cause = (
            "It was still creeping on when it ran out of steps. Start nearer the answer, or use "
            "fewer parameters."
            if failure.kind == "unfinished"
            else "No step from there is any better, though the slope is not zero. The function may "
            "have a kink or a jump there, be NaN just beyond (give that limit as a bound), or be "
            "noisy. Smooth it, or start elsewhere."
        )
        if names:
            cause = (
                f"There may be no finite optimum, since {names} had grown over a thousandfold. "
                "Start nearer the answer, bound or fix a parameter, or use a simpler model."
            )
        return f"The search stalled at {where}, and could not confirm an optimum. {cause}"

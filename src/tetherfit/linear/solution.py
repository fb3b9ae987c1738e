"""From a checked model to its estimates, through the solvers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tetherfit.core.constraints import Constraints
from tetherfit.core.errors import FitError, InputError
from tetherfit.core.inputs import LARGEST, bad_entry
from tetherfit.linear.model import Model
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.box import MOST_ENTRIES, WORST_CONDITION, in_box
from tetherfit.solvers.polyhedron import Conflict, Polyhedron
from tetherfit.solvers.quadratic import Minimum, NotOptimal, Quadratic
from tetherfit.solvers.reduction import NotFinite, Rows, lacks_digits, reduce, refine


@contextmanager
def explaining(constraints: Constraints) -> Iterator[None]:
    """Turn the solvers' failures into errors in the user's terms."""
    try:
        yield
    except Conflict as conflict:
        raise constraints.infeasible(conflict.which) from None
    except NotOptimal:
        raise FitError(
            "The solver could not confirm its answer, because the problem is too nearly singular. "
            "Remove columns or constraints that nearly repeat others, or use a moderate damping."
        ) from None


@dataclass(frozen=True)
class Solution:
    """One right-hand side at one damping."""

    minimize: Callable[[], Minimum]  # called only if more than the plainest results are wanted
    damping: float
    params: Floats
    misfit: float  # the weighted sum of squared residuals
    data_rows: int  # how many of the objective's rows stand for the data, before the penalty's
    known_root: Floats | None = None  # these two are given only for a fit that is unique
    known_freedom: int | None = None

    @cached_property
    def minimum(self) -> Minimum:
        return self.minimize()

    @cached_property
    def root(self) -> Floats:
        """The covariance is root·rootᵀ times the noise variance. Inequalities do not shrink it."""
        if self.known_root is not None:
            return self.known_root
        problem = self.minimum.problem
        root = problem.base.root / problem.scales[:, None]
        return root @ problem.base.frame[: self.data_rows].T if self.damping else root

    @property
    def held_root(self) -> Floats:
        """The root of the inverse curvature, with constraints that are at a limit held there."""
        return self.minimum.fit.root / self.minimum.problem.scales[:, None]

    @property
    def freedom(self) -> float:
        """The trace of the hat matrix."""
        if self.known_freedom is not None:
            return self.known_freedom
        fit = self.minimum.fit
        return float(np.sum(fit.frame[: self.data_rows] ** 2)) if self.damping else fit.rank

    def undetermined(self) -> Bools:
        if self.known_root is not None:
            return np.zeros(len(self.params), bool)
        return self.minimum.problem.base.undetermined()


class Plain(NamedTuple):
    """Undamped fits, a row each. Those that are not `final` need more digits, or a full search."""

    params: Floats
    misfits: Floats
    free: Ints | None  # as `in_box` counts them, if there are bounds
    final: Bools
    root: Floats


class Solver:
    """A model, reduced once and then solved for any right-hand side and damping."""

    def __init__(self, model: Model) -> None:
        self.model = model
        try:
            self.reduced = reduce(model.rows)
        except NotFinite:
            for rows, design, _ in Rows(model.design, model.values).chunks():
                if not np.abs(design).max() <= LARGEST:
                    raise bad_entry(design, "G", rows.start) from None
            raise InputError("G over its errors is too large. Use larger units.") from None
        self._latest: tuple[float, Quadratic] | None = None

    @cached_property
    def allowed(self) -> Polyhedron:
        return self.model.constraints.polyhedron()

    @cached_property
    def roughness(self) -> Floats:
        return self.model.penalty.operator().toarray()

    def _objective(self, damping: float, allowed: Polyhedron | None) -> Quadratic:
        if allowed is None and self._latest is not None and self._latest[0] == damping:
            return self._latest[1]
        matrix, penalty = self.reduced.matrix, self.model.penalty
        if damping:
            matrix = np.vstack([matrix, np.sqrt(damping) * self.roughness])
        problem = Quadratic(matrix, allowed or self.allowed, penalty.prior, penalty.measured)
        self._latest = (damping, problem) if allowed is None else self._latest
        return problem

    def _minimize(
        self, column: int, damping: float, allowed: Polyhedron | None, start: Minimum | None
    ) -> Minimum:
        target = self.reduced.targets[:, column]
        if damping:
            target = np.append(target, np.sqrt(damping) * self.roughness @ self.model.penalty.prior)
        with explaining(self.model.constraints):
            return self._objective(damping, allowed).minimize(target, start)

    @cached_property
    def plain(self) -> Plain | None:
        """Every right-hand side at once, if G has full rank and there are bounds at most."""
        reduced, constraints = self.reduced, self.model.constraints
        if constraints.blocks or (root := reduced.inverse()) is None:
            return None
        targets, misfits, count = reduced.targets.T, reduced.rest, len(root)
        params, free, sure = targets @ root.T, None, None
        if constraints.present:
            if count > MOST_ENTRIES or np.abs(root.T * reduced.sizes).max() > WORST_CONDITION:
                return None
            limits = constraints.lower, constraints.upper
            if (limits[0] == limits[1]).any():
                return None
            params, free, sure = in_box(reduced.matrix, reduced.sizes, targets, params, *limits)
            gaps = params @ reduced.matrix.T - targets
            misfits = misfits + np.vecdot(gaps, gaps)
        final = ~lacks_digits(self.model.rows, reduced, params, root, misfits)
        return Plain(params, misfits, free, final if sure is None else final & sure, root)

    def solve(
        self,
        column: int,
        damping: float,
        allowed: Polyhedron | None = None,
        start: Minimum | None = None,
    ) -> Solution:
        """Under the model's constraints, or else those of `allowed`."""
        reduced, rows, data = self.reduced, self.model.rows, len(self.reduced.targets)
        minimize = partial(self._minimize, column, damping, allowed, start)
        constrained = self.model.constraints.present
        if not damping and not (allowed and constrained) and (plain := self.plain):
            params, root, misfit = plain.params[column], plain.root, float(plain.misfits[column])
            if plain.final[column] or not constrained:
                if not plain.final[column]:
                    params, root, misfit = refine(rows, column, params, root)
                free = len(root) if plain.free is None else int(plain.free[column])
                return Solution(
                    minimize, 0.0, params, misfit, data, root, None if free < 0 else free
                )

        minimum = minimize()
        minimize, params, fit = partial(_same, minimum), minimum.params, minimum.fit
        misfit = float(reduced.rest[column] + np.sum(minimum.misfits[:data] ** 2))
        if damping or not 0 < fit.rank == len(fit.face.free):
            return Solution(minimize, damping, params, misfit, data)
        root, unheld = fit.root / minimum.problem.scales[:, None], fit is minimum.problem.base
        if lacks_digits(rows, reduced, params, root, misfit):
            params, root, misfit = refine(rows, column, params, root)
            if (limits := allowed or self.allowed).inequalities.any():
                params = np.clip(params, limits.lower[: len(params)], limits.upper[: len(params)])
        return Solution(minimize, damping, params, misfit, data, root if unheld else None, fit.rank)


def _same(minimum: Minimum) -> Minimum:
    return minimum

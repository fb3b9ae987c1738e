"""A least-squares fit by factorization, with all its diagnostics."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.confidence_region import ConfidenceRegion
from tetherfit.core.derived import ParameterFunction
from tetherfit.core.inference import Test, compute_symmetric_limits, include_values, two_sided
from tetherfit.core.result import plain
from tetherfit.linear.damping import DampingCurve
from tetherfit.linear.intervals import build_damped_region, build_undamped_region
from tetherfit.linear.result import LeastSquaresFit
from tetherfit.linear.solution import Solution, Solver, explaining
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.polyhedron import Polyhedron
from tetherfit.solvers.quadratic import Quadratic

_MOST_PROFILES = 40
_LINEARITY_RADII = (1, 1, 2, 2, 4, 4, 8, 8)  # in standard errors, along random directions


class LinearFit(LeastSquaresFit):
    """A linear least-squares fit of one right-hand side."""

    _exported = (
        *LeastSquaresFit._exported,
        *("bse", "pvalues", "cov_params", "rank", "condition", "test_constraints"),
    )

    def __init__(self, solver: Solver, column: int) -> None:
        damping, caution = solver.model.penalty.damping, None
        if isinstance(damping, str):
            damping, caution = DampingCurve(solver, column).choose(damping)
        self._solver, self._solution = solver, solver.solve(column, damping)
        super().__init__(
            solver.model, column, self._solution.params, self._solution.misfit, damping
        )
        self._open = self._solution.undetermined()
        self._doubts += [caution] if caution else []
        if self._open.any():
            self._doubts.append(self._undetermined(self._open))
        if math.isnan(self.scale):
            self._doubts.append(
                "No residual degrees of freedom are left to estimate the noise from, so there are "
                "no standard errors. Give sigma, or more rows."
            )

    @property
    def _problem(self) -> Quadratic:
        return self._solution.minimum.problem

    @property
    def effective_df(self) -> float:
        return self._solution.freedom

    @property
    def _multipliers(self) -> Floats:
        return self._solution.minimum.multipliers

    @property
    def _active(self) -> Bools:
        return self._solution.minimum.active

    def _spreads(self, rows: Floats) -> Floats:
        unknown = self._problem.base.undetermined(rows / self._problem.scales)
        return np.where(unknown, np.nan, np.linalg.norm(rows @ self._solution.root, axis=1))

    @cached_property
    def _bse(self) -> Floats:
        spreads = np.linalg.norm(self._solution.root, axis=1)
        return np.where(self._open, np.nan, spreads * np.sqrt(self.scale))

    def _errors_of(self, places: Ints) -> Floats:
        return self._bse[places]

    @property
    def bse(self) -> Any:
        """Standard errors: the roots of the diagonal of `cov_params`."""
        return self._labels.by_param(self._bse)

    def cov_params(self) -> Any:
        """The covariance of the estimates, with NaN for parameters that the data cannot determine.

        It allows for equalities. With damping it is that of the noise alone, and `conf_int` adds
        the bias. It gives no credit for an inequality, since other data might have left the fit off
        it.
        """
        cov = self._solution.root @ self._solution.root.T * self.scale
        cov[self._open] = cov[:, self._open] = np.nan
        return self._labels.by_params(cov)

    @cached_property
    def _region(self) -> ConfidenceRegion:
        if self._damping:
            return build_damped_region(self._solver, self._column, self._damping)
        return build_undamped_region(self._solver, self._solution)

    @property
    def _has_ordinary_intervals(self) -> bool:
        return not self._damping and not self._solver.allowed.inequalities.any()

    @property
    def _noise_estimate(self) -> tuple[float, float]:
        if self._damping:
            return self._region.scale, self._region.df
        return super()._noise_estimate

    def _find_constrained(self, indices: Ints) -> Bools:
        """Whether an inequality affects the 95% interval of each of some parameters."""
        if not self._solver.allowed.inequalities.any():
            return np.zeros(len(indices), bool)
        return self._region.find_near_constraints(self._build_unit_rows(indices), 0.05)[0]

    def _limits(self, places: Ints, alpha: float) -> Floats:
        if self._has_ordinary_intervals:
            values = self._params[places]
            return compute_symmetric_limits(values, self._bse[places], self._df, alpha)
        return super()._limits(places, alpha)

    def _compute_row_limits(self, rows: Floats, alpha: float) -> Floats:
        values = rows @ self._params
        if self._has_ordinary_intervals:
            return compute_symmetric_limits(values, self._errors(rows), self._df, alpha)
        with explaining(self._model.constraints):
            return include_values(self._region.compute_limits(rows, alpha), values)

    def _compute_function_limits(self, function: ParameterFunction, alpha: float) -> Floats:
        from tetherfit.solvers.function_range import find_ranges

        function.check_unchanged()
        region = self._region
        count = len(self._params)
        lower = self._solver.allowed.lower[:count]
        upper = self._solver.allowed.upper[:count]
        directions = np.random.default_rng(0).normal(
            size=(len(_LINEARITY_RADII), region.root.shape[1])
        )
        steps = np.sqrt(region.scale) * (directions.T * _LINEARITY_RADII).T @ region.root.T
        points = np.clip(region.params + np.vstack([steps, -steps]), lower, upper)
        is_linear = function.find_linear_entries(points)

        limits = np.full((len(is_linear), 2), np.nan)
        limits[is_linear] = self._compute_linearized_limits(
            function, np.flatnonzero(is_linear), alpha
        )
        with np.errstate(all="ignore"):
            is_open = self._problem.base.undetermined(function.jacobian / self._problem.scales)
        entries = np.flatnonzero(~is_linear & ~is_open)
        if entries.size:
            functions = function.build_entries(entries, lower, upper)
            find_vertices = partial(region.find_extreme_points, alpha=alpha)
            with explaining(self._model.constraints):
                limits[entries] = find_ranges(functions, find_vertices, region.params, region.root)
        return include_values(limits, function.values)

    def to_dict(self) -> dict[str, Any]:
        """The result as data that JSON can hold, keyed by the attributes' names.

        "conf_int" is None if it would take over 40 profiles, which are slow. Call it if need be.
        """
        slow = self._find_constrained(np.arange(len(self._params))).sum() > _MOST_PROFILES
        return super().to_dict() | {"conf_int": None if slow else plain(self.conf_int())}

    @property
    def pvalues(self) -> Any:
        """Two-sided tests of zero. NaN where damping or a nearby inequality would distort them."""
        with np.errstate(all="ignore"):
            values = two_sided(self._params / self._bse, self._df)
        doubtful = self._find_constrained(np.arange(len(values))) | (self._bse == 0)
        return self._labels.by_param(np.where(doubtful | (self._damping > 0), np.nan, values))

    @cached_property
    def _unconstrained(self) -> Solution:
        return self._solver.solve(self._column, 0.0, Polyhedron.everywhere(len(self._params)))

    @property
    def rank(self) -> int:
        """The rank of G."""
        return int(self._unconstrained.freedom)

    @property
    def condition(self) -> float:
        """The condition number of the weighted G, once its columns have unit length."""
        if self.rank < len(self._params):
            return np.inf
        reduced = self._solver.reduced
        return float(np.linalg.cond(reduced.matrix / reduced.sizes))

    @property
    def resolution(self) -> Any:
        """How each estimate (a row) follows each true parameter. The identity is perfect."""
        solution = self._solution
        frame = solution.minimum.fit.frame[: solution.data_rows]
        return self._labels.by_params(solution.held_root @ (frame.T @ self._solver.reduced.matrix))

    @property
    def leverage(self) -> Any:
        """How far each fitted value follows its own observation, from 0 to 1."""
        self._check_unchanged()
        root = self._solution.held_root
        chunks = self._model.rows_singly.chunks()
        return self._labels.by_row(
            np.concatenate([((g @ root) ** 2).sum(axis=1) for _, g, _ in chunks])
        )

    def test_fit(self) -> Test | None:
        """The χ² test of whether the misfit is that of the stated noise; None if none was stated.

        It is of the fit without damping, whose misfit has a known distribution.
        """
        if not self._model.noise.stated:
            return None
        fit = (
            self._solver.solve(self._column, 0.0, self._solver.allowed)
            if self._damping
            else self._solution
        )
        return Test.of(fit.misfit, self.nobs - fit.freedom)

    def test_constraints(self) -> Test | None:
        """Whether the data agree with the equalities; None if there are none.

        It compares fits with and without them, both without damping or inequalities: by χ² if the
        noise was stated, and otherwise by F.
        """
        allowed = self._solver.allowed
        if not allowed.equalities.any():
            return None
        free, tied = (
            self._unconstrained,
            self._solver.solve(self._column, 0.0, allowed.only(allowed.equalities)),
        )
        gap = self._solver.reduced.matrix @ (tied.params - free.params)
        squares, df, left = float(gap @ gap), free.freedom - tied.freedom, self.nobs - free.freedom
        if self._model.noise.stated:
            return Test.of(squares, df)
        return Test.of(squares, df, free.misfit / left if left else np.nan, left)

    def damping_curve(self) -> pd.DataFrame:
        """A row for each damping, with its "misfit", "size", "effective_df", "gcv" and "loo"."""
        self._check_unchanged()
        curve = DampingCurve(self._solver, self._column)
        dampings = curve.dampings
        columns = *curve.at(dampings), curve.gcv(dampings), curve.loo(dampings)
        names = ["misfit", "size", "effective_df", "gcv", "loo"]
        return pd.DataFrame(np.column_stack(columns), pd.Index(dampings, name="damping"), names)

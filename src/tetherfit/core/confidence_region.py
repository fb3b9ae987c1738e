"""Intervals of a least-squares fit under linear constraints, from its confidence region.

The region is the feasible set, cut off where the objective has risen by its critical value. An
interval is a quantity's range over the region, so it is the profile-likelihood interval and keeps
inside the constraints. Where no inequality interferes, it is the ordinary interval.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tetherfit.core.inference import critical, crowding, joint_critical
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.quadratic import Minimum

_MIN_NEAR_COUNT = 2  # from this many other inequalities nearby, the profile alone undercovers


@dataclass(frozen=True)
class ConfidenceRegion:
    """The region around a `minimum`. A linear function of the parameters is given as a row."""

    minimum: Minimum
    params: Floats  # those of the minimum, perhaps refined
    scale: float  # the error variance
    df: float  # of `scale`

    @cached_property
    def root(self) -> Floats:
        """The covariance without inequalities is root·rootᵀ times `scale`."""
        problem = self.minimum.problem
        return problem.base.root / problem.scales[:, None]

    def compute_errors(self, rows: Floats) -> Floats:
        """Standard errors, with NaN for a row that is not identifiable."""
        problem = self.minimum.problem
        errors = np.linalg.norm(rows @ self.root, axis=1) * np.sqrt(self.scale)
        return np.where(problem.base.undetermined(rows / problem.scales), np.nan, errors)

    def find_near_constraints(self, rows: Floats, alpha: float) -> tuple[Bools, Ints]:
        """Whether an inequality affects each row's interval, and how many others are near."""
        problem = self.minimum.problem
        allowed = problem.given.allowed
        inequalities = allowed.inequalities
        if not inequalities.any():
            return np.zeros(len(rows), bool), np.zeros(len(rows), np.intp)
        if problem.base.rank < len(problem.base.face.free):
            # What is near then depends on the tie-break, so all are taken to be.
            return self.compute_errors(rows) != 0, np.full(len(rows), inequalities.sum() - 1)
        return crowding(
            rows @ self.root,
            allowed.levels(self.root)[inequalities],
            allowed.room(self.params)[inequalities],
            self.minimum.active[inequalities],
            critical(alpha, self.df) * np.sqrt(self.scale),
        )

    def compute_limits(self, rows: Floats, alpha: float) -> Floats:
        """The lower and upper limit of each row."""
        lower, _ = self.find_maxima(-rows, alpha)
        upper, _ = self.find_maxima(rows, alpha)
        return np.column_stack([0.0 - lower, upper])

    def find_maxima(self, rows: Floats, alpha: float) -> tuple[Floats, Floats]:
        """The upper limit of each row, and feasible parameters at which the row has that value."""
        radius = critical(alpha, self.df) * np.sqrt(self.scale)
        half_widths = critical(alpha, self.df) * self.compute_errors(rows)
        directions = rows @ self.root
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        directions /= np.where(lengths > 0, lengths, 1.0)
        values = rows @ self.params + half_widths
        points = self.params + radius * directions @ self.root.T
        is_affected, near_counts = self.find_near_constraints(rows, alpha)
        if not is_affected.any() or not np.isfinite(radius):
            return values, points
        from tetherfit.solvers.profile import maximize_rows

        values[is_affected], points[is_affected] = maximize_rows(
            self.minimum, rows[is_affected], radius**2
        )

        # Each inequality nearby biases the estimate. Two wider limits hold regardless: the
        # ordinary one, and the profile with a df for each inequality. The nearer is taken.
        problem = self.minimum.problem
        unconstrained = problem.base.solve(self.minimum.target) / problem.scales
        ordinary = np.where(np.isnan(half_widths), np.inf, rows @ unconstrained + half_widths)
        needs_widening = is_affected & (near_counts >= _MIN_NEAR_COUNT) & (ordinary > values)
        joint_dfs = np.clip(1 + near_counts, 1, max(problem.base.rank, 1))
        for joint_df in np.unique(joint_dfs[needs_widening]).tolist():
            group = np.flatnonzero(needs_widening & (joint_dfs == joint_df))
            rise = joint_critical(alpha, joint_df, self.df) * self.scale
            joint_values, joint_points = maximize_rows(self.minimum, rows[group], rise)
            widened = np.minimum(ordinary[group], joint_values)
            with np.errstate(all="ignore"):
                fractions = (widened - values[group]) / (joint_values - values[group])
            fractions = np.clip(np.nan_to_num(fractions, nan=1.0), 0, 1)
            points[group] += fractions[:, None] * (joint_points - points[group])
            values[group] = widened
        return values, points

    def find_extreme_points(self, rows: Floats, alpha: float) -> Floats:
        """For each row, the parameters at its upper limit."""
        allowed = self.minimum.problem.given.allowed
        count = len(self.params)
        _, points = self.find_maxima(rows, alpha)
        return np.clip(points, allowed.lower[:count], allowed.upper[:count])

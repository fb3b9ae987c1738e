"""Critical values and tests, for noise that is either stated or estimated from the residuals.

Stated noise is the case of infinite degrees of freedom.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tetherfit.core.inputs import check_alpha
from tetherfit.solvers.arrays import Bools, Floats, Ints


def critical(alpha: float, df: float) -> float:
    """The half-width of an interval, in standard errors."""
    check_alpha(alpha)
    return float(-special.ndtri(alpha / 2) if df == np.inf else -special.stdtrit(df, alpha / 2))


def joint_critical(alpha: float, count: int, df: float) -> float:
    """The rise in a sum of squares, in variances, that holds `count` parameters at once."""
    return float(
        special.chdtri(count, alpha)
        if df == np.inf
        else count * special.fdtri(count, df, 1 - alpha)
    )


def crowding(
    own: Floats, normals: Floats, room: Floats, active: Bools, reach: float
) -> tuple[Bools, Ints]:
    """Whether an inequality upsets each quantity's ordinary interval, and how many are near that
    limit something else with which the quantity is correlated.

    `own` and `normals` have a row for each quantity and each inequality, times a square root of the
    covariance. An ordinary interval reaches `reach` times a row's length.
    """
    theirs, room = np.linalg.norm(normals, axis=1, keepdims=True), room[:, None]
    with np.errstate(all="ignore"):
        correlations = np.abs(normals @ own.T) / (theirs * np.linalg.norm(own, axis=1))
    related = correlations > 1e-9
    upsets = (reach * theirs * correlations > room) | (related & active[:, None])
    others = related & (reach * theirs >= room) & ~(correlations > 1 - 1e-9)
    return upsets.any(axis=0), others.sum(axis=0)


def widened(limits: list[float], ordinary: Floats, joint: Callable[[int], float]) -> list[float]:
    """Profile limits, made safe where many inequalities at once could bias the estimate.

    Two wider intervals hold whatever the inequalities do: the `ordinary` one that ignores them, and
    the profile with a degree of freedom for each, whose limit on side ±1 `joint` gives. The limits
    stretch to the nearer.
    """
    return [
        side * min(side * plain, side * joint(side)) if side * plain > side * limit else limit
        for side, limit, plain in zip((-1, 1), limits, ordinary, strict=True)
    ]


def two_sided(ratios: Any, df: float) -> Any:
    """The p-values of estimates over their standard errors."""
    return 2 * (
        special.ndtr(-np.abs(ratios)) if df == np.inf else special.stdtr(df, -np.abs(ratios))
    )


def compute_symmetric_limits(values: Floats, errors: Floats, df: float, alpha: float) -> Floats:
    """A row of lower and upper limits for each value."""
    return values[:, None] + np.outer(critical(alpha, df) * errors, [-1, 1])


def include_values(limits: Floats, values: Floats) -> Floats:
    """Limits that reach the estimates. A heavily damped estimate can lie outside its interval."""
    values = np.where(np.isnan(values), limits[:, 0], values)
    return np.column_stack([np.minimum(limits[:, 0], values), np.maximum(limits[:, 1], values)])


def build_interval_table(
    values: Floats, errors: Floats, limits: Floats, noise: Any, noise_factor: float, index: Any
) -> pd.DataFrame:
    """The result of `predict`, from the standard errors and the limits of the mean.

    `noise` is the standard deviation of a new observation, or zero for the mean itself. Its own
    half-width, `noise_factor` times as large, is added in quadrature on each side.
    """
    lower, upper = limits.T
    if np.any(noise):
        lower = values - np.hypot(values - lower, noise_factor * noise)
        upper = values + np.hypot(upper - values, noise_factor * noise)
    columns = {"fit": values, "se": np.hypot(errors, noise), "lower": lower, "upper": upper}
    return pd.DataFrame(columns, index)


@dataclass(frozen=True)
class Test:
    """A `statistic` on `df` degrees of freedom, and its `pvalue`.

    `method` is "chi2", "F", or "adjusted chi2" for a likelihood whose sample size was given.
    """

    __test__ = False

    statistic: float
    df: float
    pvalue: float
    method: str

    @classmethod
    def of(
        cls, squares: float, df: float, variance: float = 1, variance_df: float = np.inf
    ) -> Test:
        """Whether a sum of squares is larger than noise of this variance would make it."""
        with np.errstate(all="ignore"):
            ratio = np.float64(squares) / variance if df > 0 else np.nan
        if variance_df == np.inf:
            return cls(float(ratio), df, float(special.chdtrc(df, ratio)), "chi2")
        ratio = ratio / max(df, 1)
        return cls(float(ratio), df, float(special.fdtrc(df, variance_df, ratio)), "F")

"""Checks of a least-squares fit: outlying runs, curvature from centre runs, and Box-Cox powers."""

from collections.abc import Callable

import numpy as np
from scipy import special

from tetherfit.core.inference import joint_critical, two_sided
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.solvers.least_squares import factor_within_groups
from tetherfit.surfaces.anova import pure_error
from tetherfit.surfaces.estimates import Estimates
from tetherfit.surfaces.regression import Regression

type Residualizer = Callable[[Floats], Floats]

OUTLIER_ALPHA = 0.05
# In coded units. The partial aliases of a 12-run Plackett-Burman design are 1/3.
MIN_ALIAS_COEFFICIENT = 0.3
ALIAS_DECIMALS = 9
INFLUENCE = ("leverage", "studentized", "cooks_distance", "pvalue")
CURVATURE = ("difference", "se", "F", "df", "pvalue")
_POWERS = np.linspace(-3, 3, 25)
_TRANSFORMS = {1: "none", 0: "log", 0.5: "square root", -1: "reciprocal", 2: "square"}
_TRANSFORMS[-0.5] = "reciprocal square root"


def influence(fit: Estimates) -> Floats:
    """`INFLUENCE` × runs × responses. A residual is studentized by the other runs' noise, and its
    p-value allows for the number of runs, by Bonferroni's rule."""
    regression, leverage = fit.regression, fit.leverage()[:, None]
    nu, slack = regression.df_resid, np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
    resid = fit.residuals()
    with np.errstate(all="ignore"):
        squares = resid**2 / (slack * np.where(regression.exact, np.nan, regression.variance))
        others = np.maximum(nu - squares, 0) / (nu - 1 if nu > 1 else np.nan)
        studentized = np.sign(resid) * np.sqrt(squares / others)
    cooks = squares * leverage / (slack * (len(leverage) - nu))
    pvalues, count = np.ones(studentized.shape), int(np.isfinite(slack).sum())
    doubtful = ~(
        np.abs(studentized) < max(-special.ndtri(0.5 / max(count, 1)), 0)
    )  # the rest have p ≥ 1
    pvalues[doubtful] = count * two_sided(studentized[doubtful], nu - 1)
    return np.stack(np.broadcast_arrays(leverage, studentized, cooks, np.minimum(pvalues, 1)))


def curvature(fit: Estimates) -> Floats:
    """`CURVATURE` × responses: the corners of the cube less its centre, within blocks.

    The noise is that of repeated runs or, if there are none, what interactions leave of those runs.
    """
    runs = fit.regression.runs
    central = np.abs(runs.settings).max(axis=1) < 0.05
    used = central | (np.abs(np.abs(runs.settings) - 1) < 0.05).all(axis=1)
    crossed = runs.terms.at(runs.settings[used])[:, : -runs.terms.q]
    others = np.hstack([runs.blocks[used, None] == np.unique(runs.blocks), crossed])
    both = np.column_stack([~central[used], runs.values[used] - runs.values.mean(axis=0)])
    solution, _, rank, _ = np.linalg.lstsq(others, both)
    left = both - others @ solution
    contrast, values = left[:, 0], left[:, 1:]
    if (size := contrast @ contrast) < 1e-2:
        return np.full((len(CURVATURE), values.shape[1]), np.nan)
    difference, (df, squares) = contrast @ values / size, pure_error(fit.regression)
    if not df:
        df, squares = (
            len(left) - int(rank) - 1,
            ((values - np.outer(contrast, difference)) ** 2).sum(0),
        )
    se = np.sqrt(
        np.where(squares > fit.regression.rounding**2, squares, np.nan) / (size * df or np.nan)
    )
    ratio = (difference / se) ** 2
    return np.stack(np.broadcast_arrays(difference, se, ratio, df, special.fdtrc(1, df, ratio)))


def find_aliases(regression: Regression) -> dict[str, list[str]]:
    """For each fitted term that has any: the omitted terms that would bias it, strongest first."""
    runs = regression.runs
    _, r_factor = factor_within_groups(
        lambda rows: runs.terms.at(runs.settings[rows]),
        runs.terms.count,
        runs.blocks,
        regression.sizes,
    )
    omitted = list(runs.dropped)
    alias_matrix = np.abs(np.linalg.lstsq(r_factor[:, runs.kept], r_factor[:, omitted])[0])
    names = np.array(runs.terms.names(runs.factors))
    aliases = {}
    for name, row in zip(names[runs.kept].tolist(), alias_matrix, strict=True):
        order = np.argsort(-row.round(ALIAS_DECIMALS), kind="stable")
        significant = order[row[order] >= MIN_ALIAS_COEFFICIENT]
        if len(significant):
            aliases[name] = names[omitted][significant].tolist()
    return aliases


def box_cox(fit: Estimates, alpha: float) -> Floats:
    """As 4 × responses: the best power from −3 to 3, its limits, and 1 if the data allow no
    transform without the worst flagged outlier. They are NaN unless all values are positive.

    With the power as one more parameter, the limits are those of an F test on the profile.
    """
    regression = fit.regression
    residualize = fit.residualizer()
    outlier_pvalues = influence(fit)[-1]
    results = np.full((4, len(regression.runs.responses)), np.nan)
    for j, values in enumerate(regression.runs.values.T):
        if (values <= 0).any() or regression.df_resid <= 1 or regression.exact[j]:
            continue
        logs = np.log(values)
        results[:3, j] = _profile(logs - logs.mean(), residualize, regression.df_resid - 1, alpha)
        if (outlier_pvalues[:, j] <= OUTLIER_ALPHA).any() and regression.df_resid > 2:
            is_outlier = np.arange(len(values)) == np.nanargmin(outlier_pvalues[:, j])
            _, lower, upper = _profile(
                np.where(is_outlier, 0, logs - logs[~is_outlier].mean()),
                _exclude_run(residualize, is_outlier),
                regression.df_resid - 2,
                alpha,
            )
            results[3, j] = lower <= 1 <= upper
    return results


def _exclude_run(residualize: Residualizer, is_excluded: Bools) -> Residualizer:
    """The residuals when one run has a parameter of its own."""
    direction = residualize(is_excluded[:, None].astype(float))
    direction /= np.linalg.norm(direction)
    return lambda values: residualize(values) - direction @ (direction.T @ values)


def _profile(logs: Floats, residualize: Residualizer, df: int, alpha: float) -> list[float]:
    rise = 1 + joint_critical(alpha, 1, df) / df

    def squares(powers: Floats) -> Floats:
        return (residualize(logs[:, None] * special.exprel(np.outer(logs, powers))) ** 2).sum(
            axis=0
        )

    powers, heights = _POWERS, squares(_POWERS)
    limits = [-np.inf, np.inf]
    for step in 0.25 / 8.0 ** np.arange(4):
        inside = powers[heights <= rise * heights.min()]
        marks = np.array([inside.min(), powers[heights.argmin()], inside.max()])
        more = np.clip(marks[:, None] + step * np.linspace(-1, 1, 17), -3, 3).ravel()
        powers, heights = np.append(powers, more), np.append(heights, squares(more))
    inside = powers[heights <= rise * heights.min()]
    lower, upper = np.where(np.abs(ends := [inside.min(), inside.max()]) < 3, ends, limits)
    return [powers[heights.argmin()], lower, upper]


def advice(power: float, lower: float, upper: float, rests_on_outlier: float) -> str:
    """No change if the data allow that; and otherwise the usual transform nearest the best."""
    if np.isnan(power):
        return ""
    if rests_on_outlier == 1:
        return _TRANSFORMS[1]
    usual = [each for each in _TRANSFORMS if lower <= each <= upper]
    if not usual:
        return f"power {power:.2g}"
    return _TRANSFORMS[1 if 1 in usual else min(usual, key=lambda each: abs(each - power))]

"""The confidence region of a direct fit, which allows for the bias of any damping."""

import numpy as np

from tetherfit.core.confidence_region import ConfidenceRegion
from tetherfit.linear.damping import DampingCurve
from tetherfit.linear.solution import Solution, Solver

# A damped fit has the exact intervals of the undamped one, if they are not much wider.
MAX_VARIANCE_RATIO = 10
_MIN_DF_RATIO = 0.5


def build_undamped_region(solver: Solver, solution: Solution) -> ConfidenceRegion:
    noise = solver.model.noise
    residual_df = len(solver.model.values) - solution.freedom
    scale = noise.scale(solution.misfit, residual_df)
    df = np.inf if noise.stated else residual_df
    return ConfidenceRegion(solution.minimum, solution.params, scale, df)


def build_damped_region(solver: Solver, column: int, fit_damping: float) -> ConfidenceRegion:
    """The posterior region, of covariance σ²(GᵀWG + λLᵀL)⁻¹, at a λ that the data support."""
    likelihood = DampingCurve(solver, column).likelihood
    damping = likelihood.choose_interval_damping(fit_damping)
    scale = 1.0
    df = np.inf
    if not solver.model.noise.stated:
        best_damping = np.array([likelihood.best_damping])
        scale = float(likelihood.estimate_variance(best_damping)[0])
        df = float(likelihood.compute_residual_df(best_damping)[0])
        if not likelihood.contrast_count:
            scale = np.nan
    has_enough_df = df == np.inf or likelihood.undamped_df >= _MIN_DF_RATIO * df
    variance_ratio = 1 + damping / likelihood.cutoffs.min(initial=np.inf)
    if has_enough_df and variance_ratio <= MAX_VARIANCE_RATIO:
        undamped = solver.solve(column, 0.0, solver.allowed)
        if not undamped.undetermined().any():
            return build_undamped_region(solver, undamped)
    solution = solver.solve(column, damping, solver.allowed)
    return ConfidenceRegion(solution.minimum, solution.params, scale, df)

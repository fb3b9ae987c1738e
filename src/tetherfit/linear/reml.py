"""The restricted likelihood (REML) of the damping, and the dampings that the data support.

The penalty λ‖L(m − prior)‖² is read as a normal prior with precision λLᵀL/σ², flat in the null
space of L. In the generalized singular vectors of G and L, the data then have independent
components z with variance σ²(1 + κ/λ). Here κ, the cutoff, is the damping that halves a component.
Minus twice the log-likelihood is, up to a constant,

    ν·log σ² + (r + Σ z²·λ/(λ + κ))/σ² + Σ log(1 + κ/λ),

where r is the misfit that no model can remove, and ν is the row count minus the dimension of the
null space. Inequalities are ignored.

Wahba (1985), Annals of Statistics 13, 1378; Reiss and Ogden (2009), JRSS B 71, 505.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tetherfit.solvers.arrays import Floats

# The search range, relative to the extreme cutoffs. Precise data need a very small damping.
_MIN_RELATIVE_DAMPING = 1e-20
_MAX_RELATIVE_DAMPING = 1e4
_MIN_RELATIVE_VARIANCE = 1e-20  # of the data's mean square, so exact data keep some damping
_POINTS_PER_DECADE = 8
_LOG_DAMPING_TOL = 1e-8
_MAX_DEVIANCE_RISE = 6.63  # the 99% quantile of χ² on 1 df
MIN_RESIDUAL_FRACTION = 0.25  # of ν. With fewer residual df, a fit nearly interpolates
_CRITERION_RANGE_RATIO = 10  # another criterion may always go this far below the optimum
INTERVAL_RATIO = 10  # intervals use at most the optimum divided by this


@dataclass(frozen=True)
class RestrictedLikelihood:
    """The likelihood of the damping for one right-hand side. The module defines the symbols."""

    cutoffs: Floats  # κ, all positive
    squares: Floats  # z²
    min_misfit: float  # r
    contrast_count: int  # ν
    is_variance_known: bool

    def compute_residual_df(self, dampings: Floats) -> Floats:
        passed = self.cutoffs / (dampings[:, None] + self.cutoffs)
        return self.contrast_count - passed.sum(axis=1)

    def estimate_variance(self, dampings: Floats) -> Floats:
        """The σ² of greatest likelihood at each damping."""
        removed = dampings[:, None] / (dampings[:, None] + self.cutoffs)
        squares = self.min_misfit + (removed + _MIN_RELATIVE_VARIANCE) @ self.squares
        return squares / max(self.contrast_count, 1)

    def compute_deviance(self, dampings: Floats) -> Floats:
        """Minus twice the log-likelihood, with σ² as stated or else estimated."""
        return self._compute_deviance(dampings, max_stated_variance=1.0)

    def _compute_robust_deviance(self, dampings: Floats) -> Floats:
        """The deviance if stated errors may be too small, so that noise cannot pass for signal."""
        return self._compute_deviance(dampings, max_stated_variance=np.inf)

    def _compute_deviance(self, dampings: Floats, max_stated_variance: float) -> Floats:
        estimate = self.estimate_variance(dampings)
        if self.is_variance_known:
            variance = np.clip(estimate, 1.0, max_stated_variance)
        else:
            variance = np.maximum(estimate, np.finfo(float).tiny)
        log_determinant = np.log1p(self.cutoffs / dampings[:, None]).sum(axis=1)
        return self.contrast_count * (np.log(variance) + estimate / variance) + log_determinant

    @cached_property
    def _grid(self) -> Floats:
        """Increasing dampings over the whole range, with the exact optimum among them."""
        from scipy.optimize import minimize_scalar

        cutoffs = self.cutoffs if self.cutoffs.size else np.ones(1)
        lower = np.log10(cutoffs.min() * _MIN_RELATIVE_DAMPING)
        upper = np.log10(cutoffs.max() * _MAX_RELATIVE_DAMPING)
        logs = np.linspace(lower, upper, round((upper - lower) * _POINTS_PER_DECADE))
        index = int(self._compute_robust_deviance(10**logs).argmin())
        if index in (0, len(logs) - 1):
            return 10**logs
        refined = minimize_scalar(
            lambda offset: self._compute_robust_deviance(10 ** (logs[[index]] + offset))[0],
            bounds=(logs[0] - logs[1], logs[1] - logs[0]),
            options={"xatol": _LOG_DAMPING_TOL},
        )
        return 10 ** np.sort(np.append(logs, logs[index] + refined.x))

    @cached_property
    def _deviances(self) -> Floats:
        return self._compute_robust_deviance(self._grid)

    @cached_property
    def _plausible_dampings(self) -> Floats:
        return self._grid[self._deviances <= self._deviances.min() + _MAX_DEVIANCE_RISE]

    @property
    def undamped_df(self) -> int:
        """The residual df of the fit without damping."""
        return self.contrast_count - len(self.cutoffs)

    @property
    def _can_interpolate(self) -> bool:
        return self.undamped_df < MIN_RESIDUAL_FRACTION * self.contrast_count

    @cached_property
    def _interpolation_limit(self) -> float:
        """The least damping that leaves enough residuals to estimate σ² from; zero if none is set.

        With few residual df, the likelihood can favor σ² = 0 by chance. Only data that reject
        every larger damping may have a smaller one.
        """
        if self.is_variance_known or not self._can_interpolate:
            return 0.0
        min_df = MIN_RESIDUAL_FRACTION * self.contrast_count
        plausible = self._plausible_dampings
        sufficient = self._grid[self.compute_residual_df(self._grid) >= min_df]
        if sufficient.size and sufficient[0] <= plausible[-1]:
            return float(sufficient[0])
        if plausible[0] == self._grid[0] and not self.undamped_df:
            return float(plausible[-1])
        return 0.0

    @cached_property
    def best_damping(self) -> float:
        """The most likely damping that does not interpolate, allowing for understated errors."""
        is_allowed = self._grid >= self._interpolation_limit
        return float(self._grid[is_allowed][self._deviances[is_allowed].argmin()])

    def _get_lower_limit(self, ratio: float) -> float:
        """The least plausible damping, or the best divided by `ratio` if that is less."""
        return min(float(self._plausible_dampings[0]), self.best_damping / ratio)

    @cached_property
    def search_limit(self) -> float:
        """The damping down to which a criterion must search."""
        return max(self._get_lower_limit(_CRITERION_RANGE_RATIO), self._interpolation_limit)

    @property
    def min_damping(self) -> float:
        """The least damping that a criterion may choose.

        It is zero if `search_limit` is below every cutoff, since less then adds little noise,
        unless the fit without damping nearly interpolates.
        """
        if self._can_interpolate or self.search_limit > self.cutoffs.min(initial=np.inf):
            return self.search_limit
        return 0.0

    def choose_interval_damping(self, fit_damping: float) -> float:
        """The damping whose posterior gives the intervals of a fit at `fit_damping`.

        The best damping balances bias against noise on average, so its posterior undercovers at
        peaks. Less damping removes that bias.
        """
        lower_limit = self._get_lower_limit(INTERVAL_RATIO)
        return min(fit_damping, max(lower_limit, self._interpolation_limit / INTERVAL_RATIO))

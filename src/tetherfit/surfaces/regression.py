"""Ordinary least squares of responses that were measured on the same runs."""

from functools import cached_property

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.text import listed, quoted
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.solvers.least_squares import factor_within_groups
from tetherfit.surfaces.estimability import (
    describe_split_plot,
    find_whole_plot_factors,
    inestimable,
    nearly_confounded,
)
from tetherfit.surfaces.runs import Runs


class Regression:
    """One QR of [terms | responses] within blocks. What follows from it does not grow with n.

    The triangular factor is [[R, Rβ], [0, T]], where TᵀT = S is the residual cross-product.
    """

    def __init__(self, runs: Runs, given: Runs) -> None:
        """`given` is the whole table, to explain why these runs may not carry the model."""
        count = runs.terms.count - len(runs.dropped)
        self.runs = runs
        self.sizes = np.bincount(runs.blocks, minlength=len(runs.levels))
        self.df_resid = len(runs) - count - int(np.count_nonzero(self.sizes))
        means, self.triangle = factor_within_groups(
            lambda rows: np.concatenate(
                [runs.columns(runs.settings[rows]), runs.values[rows]], axis=1
            ),
            count + len(runs.responses),
            runs.blocks,
            self.sizes,
        )
        self.term_means, self.response_means = self._spread(means[:, :count].T).T, means[:, count:]
        self.design = self.triangle[:count, :count]
        self.effects = self.triangle[:count, count:]
        self.scatter = self.triangle[count:, count:]

        lengths = np.sqrt((self.triangle**2).sum(axis=0) + self.sizes @ means**2)
        if (np.abs(self.design.diagonal()) <= 1e-9 * lengths[:count]).any():
            raise InputError(inestimable(runs, given))
        # The length, for each response, of residuals that are nothing but rounding error.
        self.rounding: Floats = 1e-14 * lengths[count:]

    def _spread(self, rows: Floats) -> Floats:
        """From a row for each term of the model to one for every term."""
        if not self.runs.dropped:
            return rows
        every = np.zeros((self.runs.terms.count, rows.shape[1]))
        every[self.runs.kept] = rows
        return every

    def doubts(self) -> list[str]:
        """What these runs leave undetermined, or nearly so."""
        runs, doubts = self.runs, nearly_confounded(self.runs, self.inverse)
        whole_plot_factors = find_whole_plot_factors(runs)
        if whole_plot_factors:
            doubts.append(
                f"{describe_split_plot(runs, whole_plot_factors)} Until then, the fitted effect "
                f"of {listed(map(quoted, whole_plot_factors))} cannot be relied on."
            )
        if not self.df_resid:
            doubts.append(
                "There are only as many runs as coefficients for "
                f"{listed(map(quoted, runs.responses))}, so there are no standard errors or tests. "
                "Repeat some runs to get them."
            )
        if not self.sizes.all():
            absent = np.array(runs.levels)[self.sizes == 0]
            doubts.append(
                f"There is no value of {listed(map(quoted, runs.responses), 'or')} in block "
                f"{listed(map(quoted, absent), 'or')}, so the block terms that need it are "
                "unknown, and predictions average the other blocks."
            )
        return doubts

    @cached_property
    def inverse(self) -> Floats:
        """R⁻¹, a square root of (XᵀX)⁻¹, with a row of zeros for each dropped term."""
        return self._spread(np.asarray(np.linalg.inv(self.design), float))

    @cached_property
    def resid_norms(self) -> Floats:
        return np.sqrt((self.scatter**2).sum(axis=0))

    @property
    def exact(self) -> Bools:
        """Which responses the quadratic fits with no error."""
        return self.resid_norms <= self.rounding

    @cached_property
    def variance(self) -> Floats:
        """Each response's residual mean square."""
        return np.where(self.exact, 0, self.resid_norms**2) / (self.df_resid or np.nan)

    @cached_property
    def correlation(self) -> Floats:
        """The correlation of the responses' residuals."""
        unit = self.scatter / np.where(self.exact, np.inf, self.resid_norms)
        return unit.T @ unit

    @cached_property
    def least_varying(self) -> tuple[float, Floats]:
        """The length and weights of the unit mix of standardized residuals that varies least."""
        _, spread, weights = np.linalg.svd(self.scatter / self.resid_norms)
        return spread[-1], weights[-1]

    def dependence(self) -> Floats | None:
        """Weights on the standardized responses that cancel their residuals, if there are any."""
        if self.exact.any():
            return self.exact.astype(float)
        spread, weights = self.least_varying
        floor = 1e-7 + np.abs(weights) @ (self.rounding / self.resid_norms)
        return weights if spread <= floor else None

    @cached_property
    def llf(self) -> float:
        """The multivariate normal log-likelihood, or NaN if it has no maximum."""
        count, responses = self.runs.values.shape
        if self.df_resid < responses or self.dependence() is not None:
            return np.nan
        logdet = 2 * np.log(np.abs(self.scatter.diagonal())).sum()
        return float(-count / 2 * (logdet + responses * (np.log(2 * np.pi / count) + 1)))

    @property
    def aic(self) -> float:
        return 2 * (len(self.runs) - self.df_resid) * len(self.runs.responses) - 2 * self.llf

"""A model fitted to a regression: its coefficients and their covariance."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.closed import Equal, Whole
from tetherfit.surfaces.estimates import Estimates
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.optimum import Data, Optimum
from tetherfit.surfaces.regression import Regression
from tetherfit.surfaces.space import Space

TANGENT_RANK_RTOL = 1e-13
REDUNDANT_TANGENT_RTOL = 1e-9
# The structure's parameters are angles, or on the scale of angles. In simulation, linearized
# intervals undercover once the largest of their standard errors exceeds this many radians.
MAX_STRUCTURE_SE = 0.075


class Constrained:
    """The optimum of a model, in the whitened terms of `optimum`, and the way back from them.

    `found` is coefficients that meet the model, to be described in place of a search of the data.
    """

    def __init__(self, regression: Regression, model: Model, found: Floats | None = None) -> None:
        self.regression, self.model, self.space = regression, model, Space(regression, model)
        self.free, self.whiten = (
            self.space.free,
            np.asarray(np.linalg.inv(regression.scatter), float),
        )
        self.effects = regression.effects[self.free :] @ self.whiten
        if found is None:
            self.optimum = self._fit(self.effects)
            effects = [regression.effects[: self.free], self.fitted @ regression.scatter]
            found = regression.inverse @ np.concatenate(effects)
        else:
            fitted = regression.design @ found @ self.whiten
            misfit = np.linalg.svd(regression.effects @ self.whiten - fitted, compute_uv=False)
            value = float(np.log1p(misfit**2).sum())
            self.optimum = replace(self._fit(fitted[self.free :]), value=value)
        self.coefficients, self.deviance = found, len(regression.runs) * self.optimum.value

    def _fit(self, effects: Floats) -> Optimum:
        model, space, nu = self.model, self.space, self.regression.df_resid
        # Data that plausibly share their axes, by Bartlett's approximation at four standard
        # deviations, need few starts. For other models the first starts can all miss even then.
        plausible = -np.inf
        if model.shares_only("axes"):
            plausible = (model.df + 4 * np.sqrt(2 * model.df)) / (
                nu + (model.df / (model.p - 1) - model.p) / 2
            )
        self.data, self._undo = space.narrowed(Data(effects[None], self.whiten[None], np.zeros(1)))
        return space.solver.fit(self.data, plausible)

    @property
    def fitted(self) -> Floats:
        """The fitted effects of all the terms that are not free."""
        return self.space.widened(self.optimum.fitted) @ self._undo

    def list_warnings(self) -> list[str]:
        if self.optimum.converged:
            return []
        return [
            f"The search for {self.model.words} did not converge: too few of its starts agreed on "
            "the best fit, so a better one may exist. The deviance is an upper bound, the p-value "
            "a lower bound, and the estimates may be wrong. Share among fewer responses or factors."
        ]

    def within(self, wide: Model) -> bool:
        """Whether this fit meets another model. Ratios alone rule out negative multiples."""
        if wide.values and wide.rest and not self.model.rest:
            curvature = self.coefficients[self.model.q :]
            return self.model.within(wide) and bool((curvature.T @ curvature >= 0).all())
        return self.model.within(wide)

    def axes(self) -> Floats | None:
        """The frame that the responses have in common, if there is one."""
        model = self.model
        if self.space.frame is not None or self.optimum.axes is not None or model.rest:
            return self.optimum.axes if self.space.frame is None else self.space.frame
        # The surfaces are multiples of one another, so the clearest of them has everyone's axes.
        curvature = self.regression.runs.terms.curvature(self.coefficients.T)
        clearest = (np.linalg.norm(curvature, axis=(1, 2)) / self.regression.resid_norms).argmax()
        return np.linalg.eigh(curvature[clearest])[1]

    def center(self) -> Floats | None:
        """A fixed or searched stationary point, in coded units; NaN at infinity."""
        if self.model.fixed_center is not None:
            return np.array(self.model.fixed_center)
        center = self.optimum.center
        return None if center is None else self.space.origin + self.space.scale * center

    @cached_property
    def _tangents(self) -> Floats:
        """How the whitened effects move with the structure's parameters: a row for each."""
        tangents = self.space.solver.tangents(self.data, self.optimum)
        return (self.space.widened(tangents) @ self._undo).reshape(-1, self.effects.size)

    @cached_property
    def _tangent_basis(self) -> Floats:
        """Orthonormal directions × terms × responses that span the tangents."""
        _, lengths, directions = np.linalg.svd(self._tangents, full_matrices=False)
        independent = lengths > TANGENT_RANK_RTOL * lengths.max(initial=0)
        return directions[independent].reshape(-1, *self.effects.shape)

    @cached_property
    def is_weakly_determined(self) -> bool:
        """Whether the axes, ridge, center or ratios are too uncertain to be linearized."""
        if isinstance(self.space.solver, Whole | Equal):
            return False
        lengths = np.linalg.svd(self._tangents, compute_uv=False)
        lengths = lengths[lengths > REDUNDANT_TANGENT_RTOL * lengths.max(initial=0)]
        excess_df = max(self.regression.df_resid - self.model.p, 1)
        return bool(lengths.min(initial=np.inf) * np.sqrt(excess_df) < 1 / MAX_STRUCTURE_SE)

    def compute_noncentrality(self, change: Floats) -> float:
        """The deviance that a small change in the true coefficients would add, on average."""
        effects = (self.regression.design @ change)[self.free :] @ self.whiten
        basis = self.space.widened(self.optimum.basis)
        effects -= basis @ (basis.T @ effects)
        absorbed = np.tensordot(self._tangent_basis, effects)
        effects -= np.tensordot(absorbed, self._tangent_basis, axes=1)
        return float(self.regression.df_resid * (effects**2).sum())

    def estimates(self) -> Estimates:
        """The coefficients, with their covariance split into two parts.

        One holds the subspace fixed. The other is due to the subspace's own error, and is widened
        because the responses were weighted by an estimate of Σ on few degrees of freedom.
        """
        regression, free, best = self.regression, self.free, self.optimum
        nu, spare = regression.df_resid, regression.df_resid - self.model.p
        inverse = regression.inverse[:, free:]
        root = np.concatenate(
            [regression.inverse[:, :free], inverse @ self.space.widened(best.basis)], axis=1
        )

        moves = self._tangent_basis
        widening = nu * (nu - 1) / ((spare + 1) * spare) if spare else np.nan
        drift = inverse @ moves @ regression.scatter * np.sqrt(widening / nu)
        # What the model holds at zero is zero exactly, with no error.
        plain = 1e-10 * np.linalg.norm(regression.inverse, axis=1)
        root[np.linalg.norm(root, axis=1) < plain] = 0
        moving = np.linalg.norm(inverse @ moves @ regression.scatter, axis=0)
        held = ~root.any(axis=1, keepdims=True) & (moving < np.outer(plain, regression.resid_norms))
        return Estimates(regression, np.where(held, 0, self.coefficients), root, drift * ~held)

"""The chance that a new run meets every limit, given the noise and the fit's own error."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.solvers.orthant import box_probability
from tetherfit.surfaces.groups import Groups

_FINE = 8192


@dataclass(frozen=True)
class Chance:
    """A new run's responses are multivariate t, with the margins of their prediction intervals."""

    groups: Groups
    sigma: Floats
    limits: Floats
    bias: Floats | float = 0.0  # subtracted from the predictions

    def _standardized(self, coded: Floats, blocks: Ints) -> tuple[Floats, Floats, Floats]:
        found = self.groups.predict(coded, blocks, True)
        offsets = self.limits[:, None] - (found.value - self.bias)
        return offsets / np.maximum(found.se, 1e-150), found.se, found.df

    def each(self, coded: Floats, blocks: Ints) -> Floats:
        """Settings × responses: the chance of meeting its own limits."""
        (lower, upper), _, df = self._standardized(coded, blocks)
        sign = np.where(lower > 0, -1, 1)
        return np.abs(special.stdtr(df, sign * upper) - special.stdtr(df, sign * lower))

    def order(self, coded: Floats, block: int) -> Ints:
        """The responses that have limits, with the least likely to meet them at a setting first."""
        limited = np.flatnonzero(np.isfinite(self.limits).any(axis=0))
        return limited[np.argsort(self.each(coded[None], np.array([block]))[0, limited])]

    def joint(self, coded: Floats, blocks: Ints, order: Ints, count: int = _FINE) -> Floats:
        """NaN if the noise is unknown."""
        limits, se, df = (part[..., order] for part in self._standardized(coded, blocks))
        spreads = np.sqrt(self.sigma.diagonal()[order])
        correlation = self.sigma[np.ix_(order, order)] / np.outer(
            *[np.where(spreads, spreads, 1)] * 2
        )
        if np.isnan(limits).any() or np.isnan(correlation).any():
            return np.full(len(coded), np.nan)

        other_errors = self._compute_other_errors(coded, blocks)
        if other_errors.size:
            scaled = other_errors[..., order] / np.where(se, se, 1)[:, None]
            rest = np.sqrt(np.maximum(1 - (scaled**2).sum(axis=1), 0))
            correlation = correlation * rest[:, None] * rest[..., None] + scaled.mT @ scaled
        correlation = np.where(np.eye(len(order)), 1, correlation) + np.zeros((len(coded), 1, 1))
        # One t serves all, so each limit moves to where it has the same tail in that one.
        common = np.array(self.groups.each(lambda group: group.regression.df_resid))[order].min()
        if (df != common).any():
            tails = np.maximum(special.stdtr(df, -np.abs(limits)), 1e-100)
            moved = -np.sign(limits) * special.stdtrit(common, tails)
            limits = np.where(np.isfinite(limits), moved, limits)
        return box_probability(limits[0], limits[1], correlation, float(common), count)

    def _compute_other_errors(self, coded: Floats, blocks: Ints) -> Floats:
        """Settings × sources × responses: a factor of the covariance that is not proportional to
        Σ, which is due to the shared structure and to a new block."""
        structure = self.groups.members[0].drifts(coded, blocks).transpose(1, 0, 2)
        between_blocks = self.groups.joined(lambda group: group.block_variation.factor)
        factors = [structure] if structure.size else []
        if between_blocks.any():
            factors.append((blocks < 0)[:, None, None] * between_blocks)
        return np.hstack(factors) if factors else structure

    def at(self, coded: Floats, blocks: Ints) -> Floats:
        """The joint chance at each setting, in that setting's own best order."""
        pairs = zip(coded, blocks, strict=True)
        return np.array([self.joint(x[None], np.array([b]), self.order(x, b))[0] for x, b in pairs])

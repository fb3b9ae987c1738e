"""Inference on a surface's canonical form: its eigenvalues, its axes, and what kind it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from tetherfit.core.inference import joint_critical
from tetherfit.core.inputs import check_alpha
from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.surfaces.estimates import Surface, Uncertain, unite_limits
from tetherfit.surfaces.sampling import compute_symmetric_factor, draw_antithetic_normals

UNKNOWN = "cannot tell"
_FLAT = 1 / 3  # an eigenvalue surely under this share of the strongest makes a ridge
# Adjacent eigenvalues may be equal if their gap is under this many of its standard errors.
TIE_THRESHOLD = 3.2
TIE_DRAW_COUNT = 1000
SLOPE_SHRINKAGE_ALPHA = 0.1
ZERO_GAP_RTOL = 1e-14
TINY = 1e-150  # a divisor in place of zero, whose square is still a normal float
FIXED_AXIS_TOL = 1e-7  # in radians: a cone this narrow belongs to an axis that was given


@dataclass(frozen=True)
class Shape:
    """A surface with its eigenvalues and axes. The first `common_count` axes are shared or fixed;
    the others are the response's own, in descending order of their eigenvalues.

    `unconstrained` is the response's separate fit, given if the constrained structure is weakly
    determined. Each interval then also covers that of its eigenvalue of the same rank.
    """

    surface: Surface
    values: Floats
    axes: Floats
    common_count: int = 0
    unconstrained: Shape | None = None

    @property
    def _ranks(self) -> Ints:
        return np.argsort(np.argsort(-self.values))

    @cached_property
    def _rows(self) -> Floats:
        """Axes × axes × terms: what gives each entry of B in the frame of the axes."""
        terms = self.surface.terms
        return (self.axes.T @ terms.curvature(np.eye(terms.count)) @ self.axes).transpose(1, 2, 0)

    @cached_property
    def eigenvalues(self) -> Uncertain:
        """To first order, an eigenvalue is the curvature along its axis, held fixed."""
        se, df = self.surface.errors(self._rows.diagonal().T)
        held = se <= 1e-9 * np.nanmax(se, initial=0)
        return Uncertain(self.values, np.where(held, 0, se), df)

    def _find_clusters(self, indices: Ints) -> list[Ints]:
        """Split indices, in descending order of their eigenvalues, where those clearly differ."""
        se = self.eigenvalues.se[indices]
        is_distinct = -np.diff(self.values[indices]) > TIE_THRESHOLD * np.hypot(se[:-1], se[1:])
        return np.split(indices, 1 + np.flatnonzero(is_distinct))

    def compute_flattest_coefficients(self) -> Floats:
        """The surface, of those that the data allow, on which noise most decides a best direction.

        Eigenvalues that may be equal are pooled. The slopes along their axes are scaled by 1 − c/F,
        if that is positive, where F is their F ratio and c its critical value.
        """
        terms = self.surface.terms
        eigenvalues = self.values.copy()
        slope_rows = self.axes.T @ np.eye(terms.q, terms.count)
        slopes = slope_rows @ self.surface.coefficients
        se, df = self.surface.errors(slope_rows)
        for cluster in self._find_clusters(np.argsort(-self.values)):
            eigenvalues[cluster] = eigenvalues[cluster].mean()
            critical = special.fdtri(len(cluster), df[cluster].min(), 1 - SLOPE_SHRINKAGE_ALPHA)
            threshold = np.nan_to_num(critical * (se[cluster] ** 2).sum())
            squares = (slopes[cluster] ** 2).sum()
            slopes[cluster] *= 1 - threshold / squares if squares > threshold else 0
        return terms.pack(self.axes @ slopes, self.axes * eigenvalues @ self.axes.T)

    @cached_property
    def _ties(self) -> list[tuple[Ints, Floats, Floats]]:
        """For each cluster of eigenvalues that may be equal: its indices, and the mean and standard
        deviation that the errors of its sorted estimates would then have."""
        is_estimated = self.eigenvalues.se[self.common_count :] > 0
        ties = []
        for cluster in self._find_clusters(self.common_count + np.flatnonzero(is_estimated)):
            if len(cluster) < 2:
                continue
            row, column = np.triu_indices(len(cluster))
            factor = self._rows[cluster[row], cluster[column]] @ self.surface.root
            normals = draw_antithetic_normals(TIE_DRAW_COUNT, len(row))
            noise = np.zeros((TIE_DRAW_COUNT, len(cluster), len(cluster)))
            noise[:, row, column] = normals @ compute_symmetric_factor(factor)
            errors = np.linalg.eigvalsh(noise, UPLO="U")[:, ::-1]
            ties.append((cluster, errors.mean(axis=0), errors.std(axis=0)))
        return ties

    def compute_limits(self, alpha: float) -> tuple[Floats, Floats]:
        """Limits of the eigenvalues that hold whether or not nearby ones are equal.

        Noise spreads equal eigenvalues apart. An error that is normal with a nonzero mean, over an
        estimated standard error, has a noncentral t distribution.
        """
        check_alpha(alpha)
        lower, upper = self.eigenvalues.interval(alpha)
        for cluster, bias, sd in self._ties:
            values = self.values[cluster]
            df = self.eigenvalues.df[cluster]
            tied_lower = values + sd * special.nctdtrit(df, -bias / sd, alpha / 2)
            tied_upper = values - sd * special.nctdtrit(df, bias / sd, alpha / 2)
            # No eigenvalue is above the cluster's first, or below its last.
            tied_lower = np.fmax(tied_lower, lower[cluster[-1]])
            tied_upper = np.fmin(tied_upper, upper[cluster[0]])
            lower[cluster] = np.minimum(lower[cluster], tied_lower)
            upper[cluster] = np.maximum(upper[cluster], tied_upper)
        if self.unconstrained is not None:
            other_lower, other_upper = self.unconstrained.compute_limits(alpha)
            return unite_limits(
                (lower, upper), (other_lower[self._ranks], other_upper[self._ranks])
            )
        return lower, upper

    def compute_pvalues(self) -> Floats:
        """The smallest alpha at which `compute_limits` excludes zero."""
        values, _, df = self.eigenvalues
        pvalues = self.eigenvalues.pvalues()
        for cluster, bias, sd in self._ties:
            signs = np.sign(values[cluster])
            ratios = np.abs(values[cluster]) / sd
            tied = 2 * np.nan_to_num(special.nctdtr(df[cluster], -signs * bias / sd, -ratios))
            innermost = np.where(signs > 0, cluster[-1], cluster[0])
            ceiling = np.where(np.sign(values[innermost]) == signs, pvalues[innermost], 1)
            pvalues[cluster] = np.maximum(pvalues[cluster], np.minimum(tied, ceiling))
        if self.unconstrained is not None:
            pvalues = np.maximum(pvalues, self.unconstrained.compute_pvalues()[self._ranks])
        return pvalues

    def _compute_relative_gap_se(self, h: int) -> float:
        """The largest standard error of a gap between own axis h and another, over that gap."""
        others = [k for k in range(self.common_count, len(self.values)) if k != h]
        if h < self.common_count or not others:
            return 0.0
        se, _ = self.surface.errors(self._rows[h, h] - self._rows[others, others])
        gaps = np.abs(self.values[h] - self.values[others])
        return float(np.nan_to_num(se / np.maximum(gaps, TINY**0.5)).max())

    def angles(self, alpha: float) -> Floats:
        """For each axis, the half-angle of a cone that holds the true one, in radians.

        Axis h turns toward axis k by θ, where sin 2θ is twice their cross term over the gap between
        their eigenvalues. So past 45° they cannot be told apart, and the cone is 90°. Noise alone
        opens a gap, so telling them apart takes one more degree of freedom than the cone does.
        """
        count = len(self.values)
        angles = np.zeros(count)
        for h in range(count if count > 1 else 0):
            others = np.arange(count) != h
            gaps = np.abs(self.values[h] - self.values[others])[:, None]
            rotations = self._rows[h, others] / np.maximum(gaps, ZERO_GAP_RTOL * gaps.max() + TINY)
            se = 2 * np.linalg.norm(np.nan_to_num(rotations @ self.surface.root), 2)
            df = self.surface.df(rotations)
            separation_se = max(se, self._compute_relative_gap_se(h))
            if separation_se**2 * joint_critical(alpha, count, df) >= 1 or not gaps.all():
                angles[h] = np.pi / 2
            else:
                angles[h] = np.arcsin(se * np.sqrt(joint_critical(alpha, count - 1, df))) / 2
        if self.unconstrained is None:
            return angles
        cosines = np.abs((self.axes * self.unconstrained.axes[:, self._ranks]).sum(axis=0))
        covering = np.arccos(np.minimum(cosines, 1)) + self.unconstrained.angles(alpha)[self._ranks]
        return np.where(angles > FIXED_AXIS_TOL, np.clip(covering, angles, np.pi / 2), angles)

    def verdict(self, alpha: float) -> str:
        """A maximum or minimum needs every interval on one side of zero.

        Noise alone spreads m eigenvalues of zero apart, as it would a sum of about 2m − 1 squares.
        So for a saddle or a ridge, the strongest must pass that wider limit, and so on down.
        """
        if self.unconstrained is not None and self.values.all():
            return self.unconstrained.verdict(alpha)
        found = self.eigenvalues
        lower, upper = found.interval(alpha)
        if np.isnan(lower).any() or not self.surface.squared:
            return UNKNOWN
        if (upper < 0).all() or (lower > 0).all():
            return "maximum" if upper[0] < 0 else "minimum"
        ratios = np.abs(self.values) / np.maximum(found.se, TINY)
        order, sure = np.argsort(-ratios), np.zeros(len(ratios), bool)
        for left, h in zip(range(np.count_nonzero(self.values), 0, -1), order, strict=False):
            if ratios[h] ** 2 <= joint_critical(alpha, 2 * left - 1, found.df[h]):
                break
            sure[h] = True
        if len(set(np.sign(self.values[sure]))) == 2:
            return "saddle"
        flat = np.maximum(upper, -lower) <= _FLAT * np.abs(self.values[sure]).max(initial=0)
        return "ridge" if sure.any() and (flat & (lower <= 0) & (upper >= 0)).any() else UNKNOWN


def compute_loading_limits(axes: Floats, angles: Floats) -> Floats:
    """The least and greatest loadings within cones about the axes, as 2 × factors × axes."""
    directions = np.arccos(np.clip(axes, -1, 1))
    limits = np.cos(np.clip([directions + angles, directions - angles], 0, np.pi))
    return np.where(angles == np.pi / 2, np.array([-1, 1])[:, None, None], limits)

"""Misfit against size as the damping varies, and the ways of choosing a point on that curve."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.linear.reml import RestrictedLikelihood
from tetherfit.linear.solution import Solution, Solver
from tetherfit.solvers.arrays import Floats

_POINTS = 100
_BEYOND = 1e4  # how far past the extreme singular values the default range goes
_NULL_TOL = 1e-12  # a smaller c or s is rounding error
_CORNER_RTOL = 1e-6
_REFINEMENT_POINTS = 21
_REFINEMENT_COUNT = 5
_LOO_REFINEMENT_COUNT = 2  # each one reads all the rows again


class Tradeoff(NamedTuple):
    misfit: Floats
    size: Floats  # ‖roughness·(m − prior)‖²
    freedom: Floats


class DampingCurve:
    """One right-hand side's fits at every damping.

    Without inequalities, one fit and one SVD give them all. About the fit at a reference damping,
    in coordinates y, the objective is Σ(c·y − α)² + ρ·Σ(s·y − β)² plus constants, where c² + s² = 1
    and ρ is the damping over the reference.
    """

    def __init__(self, solver: Solver, column: int) -> None:
        self._solver, self._column = solver, column
        self._count = solver.model.design.shape[0]
        data, penalty = (float(np.vdot(a, a)) for a in (solver.reduced.matrix, solver.roughness))
        self._reference = reference = 1e-3 * data / penalty if data and penalty else 1.0
        fit = solver.solve(column, reference, solver.allowed.only(solver.allowed.equalities))
        frame, left = fit.minimum.fit.frame, -fit.minimum.misfits
        axes, self._c, turn = _decompose_basis(frame[: fit.data_rows], frame[fit.data_rows :])
        rough = frame[fit.data_rows :] @ turn.T
        self._s = np.linalg.norm(rough, axis=0)
        self._s[self._s < _NULL_TOL] = 0
        rough = rough / np.where(self._s > 0, self._s, np.inf)
        self._alpha, self._beta = left[: fit.data_rows] @ axes, left[fit.data_rows :] @ rough
        outside = (
            left[: fit.data_rows] - axes @ self._alpha,
            left[fit.data_rows :] - rough @ self._beta,
        )
        self._floors = (
            outside[0] @ outside[0] + solver.reduced.rest[column],
            outside[1] @ outside[1],
        )
        self._centre, self._moves = fit.params, fit.held_root @ turn.T

    @cached_property
    def likelihood(self) -> RestrictedLikelihood:
        is_penalized = self._s > 0
        c = self._c[is_penalized]
        s = self._s[is_penalized]
        squares = (self._alpha[is_penalized] - c / s * self._beta[is_penalized]) ** 2
        is_seen = c > _NULL_TOL
        return RestrictedLikelihood(
            cutoffs=self._reference * (c / s)[is_seen] ** 2,
            squares=squares[is_seen],
            min_misfit=float(self._floors[0] + squares[~is_seen].sum()),
            contrast_count=self._count - int(np.sum(~is_penalized)),
            is_variance_known=self._solver.model.noise.stated,
        )

    @cached_property
    def dampings(self) -> Floats:
        if (given := self._solver.model.penalty.candidates) is not None:
            return given
        both = (self._c > 1e-10) & (self._s > 0)
        turns = self._reference * (self._c[both] / self._s[both]) ** 2 if both.any() else np.ones(1)
        return np.geomspace(turns.min() / _BEYOND, turns.max() * _BEYOND, _POINTS)

    def _spectral(self, dampings: Floats) -> tuple[Floats, Floats]:
        """y and 1 / (c² + ρs²), with a row for each damping."""
        ratios = dampings[:, None] / self._reference
        inverse = 1 / (self._c**2 + ratios * self._s**2)
        return (self._c * self._alpha + ratios * self._s * self._beta) * inverse, inverse

    def _solved(self, dampings: Floats) -> list[Solution]:
        """With inequalities there is no short cut, but each fit starts from the last."""
        fits: list[Solution] = []
        for damping in dampings:
            fits.append(
                self._solver.solve(self._column, damping, start=fits[-1].minimum if fits else None)
            )
        return fits

    def at(self, dampings: Floats) -> Tradeoff:
        solver = self._solver
        if solver.allowed.inequalities.any():
            fits = self._solved(dampings)
            rough = (
                np.array([fit.params for fit in fits]) - solver.model.penalty.prior
            ) @ solver.roughness.T
            misfit, freedom = np.array([(fit.misfit, fit.freedom) for fit in fits]).T
            return Tradeoff(misfit, (rough**2).sum(axis=1), freedom)
        y, inverse = self._spectral(dampings)
        misfit = ((self._c * y - self._alpha) ** 2).sum(axis=1) + self._floors[0]
        size = ((self._s * y - self._beta) ** 2).sum(axis=1) + self._floors[1]
        return Tradeoff(misfit, size / self._reference, inverse @ self._c**2)

    def gcv(self, dampings: Floats) -> Floats:
        misfit, _, freedom = self.at(dampings)
        left = self._count - freedom
        return self._count * misfit / np.where(left > 1e-9, left, np.nan) ** 2

    def loo(self, dampings: Floats) -> Floats:
        """The mean squared error in predicting each row from the others."""
        total = np.zeros(len(dampings))
        fits = self._solved(dampings) if self._solver.allowed.inequalities.any() else None
        y, inverse = self._spectral(dampings)
        for _, design, values in self._solver.model.rows_singly.chunks():
            if fits is None:
                moved = design @ self._moves
                errors = (values[:, self._column] - design @ self._centre) - y @ moved.T
                left = 1 - inverse @ (moved * moved).T
            else:
                errors = values[:, self._column] - np.array([fit.params for fit in fits]) @ design.T
                left = 1 - np.array([((design @ fit.held_root) ** 2).sum(axis=1) for fit in fits])
            errors /= np.maximum(left, 1e-12, out=left)
            total += np.einsum("ij,ij->i", errors, errors)
        return total / self._count

    def _straightness(self, dampings: Floats) -> Floats:
        """Minus the curvature of log size against log misfit, using d(misfit) = −λ·d(size)."""
        misfit, size, _ = self.at(dampings)
        fall = (self.at(dampings / 1.01).size - self.at(dampings * 1.01).size) / (2 * np.log(1.01))
        slope = misfit / (dampings * size)
        bend = 2 * slope * (misfit / (dampings * fall) - 1 - slope) / (1 + slope**2) ** 1.5
        return np.where(fall > 1e-9 * size, -bend, np.nan)

    @np.errstate(all="ignore")
    def choose(self, criterion: str) -> tuple[float, str | None]:
        """The damping, and a warning if the criterion has no clear answer.

        Each criterion can have a spurious optimum where the fit reproduces the noise. So it chooses
        only among dampings that the restricted likelihood does not rule out as too small.
        """
        dampings = self._select_candidates()
        if criterion == "discrepancy":
            return self._match_discrepancy(dampings)
        compute_scores = {
            "gcv": self.gcv,
            "loo": self.loo,
            "lcurve": self._straightness,
            "reml": self.likelihood.compute_deviance,
        }[criterion]
        scores = np.nan_to_num(compute_scores(dampings), nan=np.inf)
        if criterion == "lcurve":
            index = _find_corner(scores)
            if index is None:
                return self._fall_back(dampings, "The L-curve has no corner")
        else:
            index = int(scores.argmin())
        if index == 0 and self._is_truncated(dampings):
            index = _find_interior_minimum(scores)
            if index is None:
                cause = f'"{criterion}" has no minimum except where the fit reproduces the noise'
                return self._fall_back(dampings, cause)
        if index in (0, len(dampings) - 1) and len(dampings) > 1:
            end = "most" if index else "least"
            warning = f'The damping that "{criterion}" prefers is the {end} that was tried.'
            return float(dampings[index]), warning
        if self._solver.model.penalty.candidates is None:
            for _ in range(_LOO_REFINEMENT_COUNT if criterion == "loo" else _REFINEMENT_COUNT):
                lower = dampings[max(index - 1, 0)]
                upper = dampings[min(index + 1, len(dampings) - 1)]
                dampings = np.geomspace(lower, upper, _REFINEMENT_POINTS)
                index = int(np.nan_to_num(compute_scores(dampings), nan=np.inf).argmin())
        return float(dampings[index]), None

    def _select_candidates(self) -> Floats:
        """The increasing dampings among which a criterion chooses."""
        likelihood = self.likelihood
        if self._solver.model.penalty.candidates is None:
            lower = likelihood.min_damping or min(self.dampings[0], likelihood.search_limit)
            return np.geomspace(lower, max(self.dampings[-1], _BEYOND * lower), _POINTS)
        candidates = self.dampings[self.dampings >= likelihood.min_damping]
        if not candidates.size:
            raise InputError(
                f"The largest value in dampings is {self.dampings[-1]:.3g}, and below "
                f"{likelihood.min_damping:.3g} the fit reproduces the noise. Add larger values, or "
                "omit dampings."
            )
        return candidates

    def _is_truncated(self, dampings: Floats) -> bool:
        """Whether smaller dampings were excluded because they reproduce the noise."""
        if self._solver.model.penalty.candidates is None:
            return self.likelihood.min_damping > 0
        return len(dampings) < len(self.dampings)

    def _fall_back(self, dampings: Floats, cause: str) -> tuple[float, str]:
        damping = self.likelihood.best_damping
        if self._solver.model.penalty.candidates is not None:
            damping = float(dampings[np.abs(np.log(dampings / damping)).argmin()])
        return damping, f"{cause}, so the admissible damping of greatest likelihood is used."

    def _match_discrepancy(self, dampings: Floats) -> tuple[float, str | None]:
        """The damping at which the misfit is what the stated noise leads one to expect."""
        from scipy.optimize import brentq

        if not self._solver.model.noise.stated:
            raise InputError(
                'damping="discrepancy" matches the misfit to the noise, so it needs sigma or cov. '
                'Give one of them, or use "reml".'
            )
        excess = self.at(dampings).misfit - self._count
        if excess[0] > 0:
            cause = "Every admissible damping leaves more misfit than the stated noise explains"
            damping, warning = self._fall_back(dampings, cause)
            return damping, f"{warning} The errors may be larger than stated."
        if excess[-1] <= 0:
            warning = "The prior already fits within the stated noise, so the most damping is used."
            return float(dampings[-1]), warning
        last = int(np.flatnonzero(excess <= 0)[-1])
        if self._solver.model.penalty.candidates is not None:
            return float(dampings[last]), None
        log = brentq(
            lambda log: self.at(np.exp([log])).misfit[0] - self._count,
            *np.log(dampings[last : last + 2]),
        )
        return float(np.exp(log)), None


def _decompose_basis(data_part: Floats, penalty_part: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD of the data rows of an orthonormal basis, in which the penalty rows are orthogonal.

    Singular values near 1 are too close to separate their vectors, so the penalty rows do that.
    """
    left, cosines, right = np.linalg.svd(data_part, full_matrices=False)
    is_large = cosines**2 > 0.5
    if is_large.any():
        block = penalty_part @ right[is_large].T
        rotation = np.linalg.svd(block, full_matrices=len(block) < block.shape[1]).Vh
        right[is_large] = rotation @ right[is_large]
        images = data_part @ right[is_large].T
        cosines[is_large] = np.linalg.norm(images, axis=0)
        left[:, is_large] = images / cosines[is_large]
    return left, cosines, right


def _find_corner(scores: Floats) -> int | None:
    """The index of the sharpest corner. The curve can also bend at its ends, which do not count."""
    before = scores[:-2]
    middle = scores[1:-1]
    after = scores[2:]
    is_minimum = (middle < before - _CORNER_RTOL * abs(before)) & (middle <= after)
    indices = 1 + np.flatnonzero(is_minimum & (middle < 0) & np.isfinite(before + after))
    return int(indices[scores[indices].argmin()]) if indices.size else None


def _find_interior_minimum(scores: Floats) -> int | None:
    """The index of the least score beyond the first local maximum; None if there is none."""
    falls = np.flatnonzero(scores[1:] < scores[:-1])
    return int(falls[0] + scores[falls[0] :].argmin()) if falls.size else None

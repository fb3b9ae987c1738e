"""The covariance of a nonlinear fit on its constraints, and the directions that data cannot see."""

from dataclasses import dataclass

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.solvers.curvature import resolution
from tetherfit.solvers.region import Tangent
from tetherfit.solvers.search import Search


@dataclass(frozen=True)
class Uncertainty:
    """root·rootᵀ inverts the curvature, and the columns of `blind` are directions that have none.

    It is taken on the equalities alone, since other data might have left the fit off an
    inequality. Where that gives no covariance, the inequalities that push are held too, and
    `lost` spans the directions that this gives up.
    """

    root: Floats
    blind: Floats
    lost: Floats
    spreads: Floats
    precision: float
    effective: int  # `freedom`, less the inequalities that push

    @property
    def freedom(self) -> int:
        """How many parameters the data could set, given the equalities."""
        return self.root.shape[1] + self.lost.shape[1]

    def unseen(self, rows: Floats) -> Bools:
        """Which linear functions, a row each, the data leave open."""
        return self._lengths(rows, self.blind) > self.precision

    def errors(self, rows: Floats) -> Floats:
        """Their standard errors, or NaN for those that have none."""
        errors = np.linalg.norm(rows @ self.root, axis=1)
        if not self.blind.size and not self.lost.size:
            return errors
        pinned = (self._lengths(rows, self.root) < 1e-9) & (self._lengths(rows, self.lost) > 1e-9)
        return np.where(self.unseen(rows) | pinned, np.nan, errors)

    def _lengths(self, rows: Floats, directions: Floats) -> Floats:
        sizes = np.linalg.norm(rows * self.spreads, axis=1) + 1e-300
        lengths = np.linalg.norm(directions / self.spreads[:, None], axis=0)
        return np.linalg.norm(rows @ (directions / lengths), axis=1) / sizes


@np.errstate(all="ignore")
def uncertainty_at(best: Search) -> Uncertainty:
    """A sum of squares uses its Gauss-Newton curvature, and anything else its whole Hessian."""
    face, exact = best.model.tangent, best.objective.exact
    pushed = (face.held != best.region.equalities).any()
    wide = Tangent(face.normals, best.region.equalities, face.spreads) if pushed else face
    root, blind = _inverted(best, wide.basis)
    held, lost = _inverted(best, face.basis) if pushed else (root, blind), blind[:, :0]
    if pushed and blind.size:
        root, blind = held
        inside = (wide.basis.T / face.spreads**2) @ face.basis
        lost = wide.basis @ np.linalg.qr(inside, "complete").Q[:, inside.shape[1] :]
    return Uncertainty(
        root,
        blind,
        lost,
        face.spreads,
        1e-6 if exact else 1e-4,
        held[0].shape[1] + int(best.kinks.sum()),
    )


def _inverted(best: Search, basis: Floats) -> tuple[Floats, Floats]:
    here, least_root = best.here, resolution(best.objective.exact)[0]
    if len(here.root):
        _, values, right = np.linalg.svd(here.root @ basis)
        values, axes = np.append(values, np.zeros(len(right) - len(values))), right.T
        seen = values > least_root * np.sqrt(here.unit)
    else:
        curvature, axes, _, known = best.curvature_on(basis)
        values, seen = np.sqrt(np.abs(curvature)), known & (curvature > 0)
    return basis @ axes[:, seen] / values[seen], basis @ axes[:, ~seen]

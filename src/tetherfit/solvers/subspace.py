"""The log-ratio of two volumes of a moving subspace, with its exact gradient and Hessian.

For a basis Z and two metrics UᵀU the objective is

    logdet(ZᵀU₁ᵀU₁Z) − logdet(ZᵀU₀ᵀU₀Z),

which depends only on the span of Z. It is what remains of a multivariate normal likelihood once
the coefficients on Z and the error covariance are profiled out.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tetherfit.solvers.arrays import Floats, Ints


class Subspaces(Protocol):
    """A smooth family of subspaces.

    A step θ changes the basis by Y·diag(drive·θ)·spread to first order: each tangent column of Y
    is added to the basis columns in the proportions of its row of `spread`.
    """

    spread: Floats  # tangent × basis column
    drive: Floats  # tangent × coordinate

    def columns(self, point: Floats) -> Floats:
        """The basis, then the tangents, then any other columns that `bend` needs."""

    def bend(self, point: Floats, pull: Floats) -> Floats | float:
        """Half of the Hessian's part that comes from the second derivatives of the basis.

        `pull[h, c]` is half the rate at which the objective rises as column c is added to basis
        column h.
        """

    def move(self, point: Floats, step: Floats) -> Floats:
        """The point that a step leads to."""


@dataclass(frozen=True)
class VolumeRatio:
    """The objective as a landscape. `roots` holds (U₁, U₀) for each problem."""

    family: Subspaces
    roots: Floats
    offset: Floats
    noise: float

    @property
    def batch(self) -> int:
        """As many points as keep the working arrays near the size of a processor's cache."""
        return 16 + 100_000 // (len(self.family.spread) + self.roots.shape[-1]) ** 2

    def move(self, point: Floats, step: Floats) -> Floats:
        return self.family.move(point, step)

    def expand(self, problem: Ints, point: Floats) -> tuple[Floats, Floats, Floats]:
        """With UZ = QR, K = R⁻¹QᵀUY and Y⊥ the part of UY outside Q, a change YE of the basis adds

            2 tr(KE) + ‖Y⊥ER⁻¹‖² − tr(KEKE)

        to either logdet. Factoring UZ, not its square, keeps precise data's digits.
        """
        spread, drive = self.family.spread, self.family.drive
        count, rank = spread.shape
        tangents = slice(rank, rank + count)
        columns = self.roots.take(problem, axis=0) @ self.family.columns(point)[:, None]

        basis, triangle = np.linalg.qr(columns[..., :rank])
        volume = np.log(np.abs(triangle.diagonal(0, -2, -1))).sum(axis=-1)
        inverse = np.linalg.inv(triangle)
        inside = basis.mT @ columns
        outside = columns[..., tangents] - basis @ inside[..., tangents]
        pull = inverse @ inside
        scaled, crossed = spread @ inverse, spread @ pull[..., tangents]

        # NumPy's shortcut for a matrix times its own transpose is slow on small ones: copy.
        second = (outside.mT @ outside.copy()) * (scaled @ scaled.mT.copy()) - crossed * crossed.mT
        slopes = crossed.diagonal(0, -2, -1)
        hessian = drive.T @ (second[:, 0] - second[:, 1]) @ drive
        hessian += self.family.bend(point, pull[:, 0] - pull[:, 1])
        return (
            2 * (volume[:, 0] - volume[:, 1]) + self.offset[problem],
            2 * (slopes[:, 0] - slopes[:, 1]) @ drive,
            2 * hessian,
        )

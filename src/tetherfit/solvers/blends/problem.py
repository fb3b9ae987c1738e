"""Many small problems: minimize ‖Mz − b‖ over z ≥ 0, and then the norm of z among any ties."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import bsr_array

from tetherfit.solvers.arrays import Bools, Floats, Ints

RANK = 1e-12  # a change of the fit this much smaller than the columns is none
_OPTIMAL, _TINY = 3e-13, 1e-300


class Answer(NamedTuple):
    """For each sample: z, the size of its set of columns, and whether the set leaves the fractions
    room to move. They then tie, unless an entry that is zero all the same is in the way."""

    z: Floats
    used: Ints
    loose: Bools

    @classmethod
    def blank(cls, count: int, width: int) -> Answer:
        return cls(np.empty((count, width)), np.empty(count, np.intp), np.empty(count, bool))

    def put(self, samples: Ints | slice, other: Answer) -> None:
        self.z[samples], self.used[samples], self.loose[samples] = other


@dataclass(frozen=True)
class Blends:
    """Sample i has the matrix `columns[which[i]]`, and may use only its `allowed` columns.

    The first `sources` entries of z are fractions, whose sum is fixed if the problem is `closed`.
    The rest are amounts. Ties go to the least norm of the fractions, and then of the amounts.
    A target ends in that sum, so that an affine function of it is a matrix product, and a matrix
    ends in the row `mass`. Rounding error is judged against `sizes`, a row for each matrix: the
    length of its longest column or, with penalties, a number for each column.
    """

    columns: Floats
    sizes: Floats
    sources: int
    closed: bool
    which: Ints
    targets: Floats
    allowed: Bools | None = None

    @classmethod
    def of(
        cls,
        matrices: Floats,
        sources: int,
        closed: bool,
        which: Ints,
        targets: Floats,
        allowed: Bools | None = None,
    ) -> Blends:
        columns = np.pad(matrices, ((0, 0), (0, 1), (0, 0)))
        columns[:, -1, :sources] = closed
        sizes = np.linalg.norm(matrices, axis=1).max(axis=1, keepdims=True)
        return cls(columns, np.where(sizes > 0, sizes, 1), sources, closed, which, targets, allowed)

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, samples: Ints | slice) -> Blends:
        allowed = None if self.allowed is None else self.allowed[samples]
        return replace(
            self, which=self.which[samples], targets=self.targets[samples], allowed=allowed
        )

    @property
    def width(self) -> int:
        return self.columns.shape[2]

    @property
    def usable(self) -> Bools:
        return np.ones((len(self), self.width), bool) if self.allowed is None else self.allowed

    @property
    def mass(self) -> Floats:
        """The row whose product with z is fixed, or zeros."""
        return self.columns[0, -1]

    @property
    def unit(self) -> Floats:
        """The size of each sample's matrix, as a column."""
        return self.sizes[self.which]

    def penalized(self, penalties: Floats) -> Blends:
        """The problems with Σ(penalty·fraction)² added, which gives each sample its own matrix."""
        some = np.flatnonzero(penalties.any(axis=0))
        rows = penalties[:, some, None] * np.eye(self.width)[some]
        return replace(
            self,
            columns=np.concatenate([rows, self.columns[self.which]], axis=1),
            sizes=self.sizes[self.which] + rows.sum(axis=1),
            which=np.arange(len(self)),
            targets=np.pad(self.targets, ((0, 0), (len(some), 0))),
        )

    def holding(self, z: Floats, penalties: Floats) -> tuple[Blends, Floats]:
        """What is left to choose once the penalized fractions, which cannot tie, are as in z; and
        z with only those."""
        held = np.pad(penalties > 0, ((0, 0), (0, self.width - self.sources)))
        targets = self.targets - products(z * held, self.columns.mT, self.which)
        if self.closed:
            targets[:, -1] = (z * ~held) @ self.mass
            held |= np.outer(targets[:, -1] == 0, self.mass > 0)
        return replace(self, targets=targets, allowed=self.usable & ~held), z * held

    def resid(self, z: Floats) -> Floats:
        """Each target less its blend, with a zero at the end."""
        resid = self.targets - products(z, self.columns.mT, self.which)
        resid[:, -1] = 0
        return resid

    def slopes(self, z: Floats) -> tuple[Floats, Floats]:
        """The multipliers of z ≥ 0, and the size of the terms that they sum."""
        pull = products(self.resid(z), self.columns, self.which)
        # At an optimum, this is the multiplier of the mass.
        level = (pull * z) @ self.mass / np.maximum(self.targets[:, -1], _TINY)
        sizes, tracers = self.sizes.take(self.which, axis=0), self.targets[:, :-1]
        reach = np.einsum("ij,ij->i", sizes, z) + np.sqrt(np.einsum("ij,ij->i", tracers, tracers))
        if sizes.shape[1] > 1:  # penalized fractions are found with the target in every column
            sizes = np.maximum(sizes, reach[:, None])
        return np.multiply.outer(level, self.mass) - pull, sizes * reach[:, None]

    def failing(self, z: Floats, leeway: float = 1.0) -> Ints:
        """The samples at which a feasible z does not meet the conditions for an optimum."""
        slopes, terms = self.slopes(z)
        limit = leeway * _OPTIMAL * terms
        wrong = ~(np.abs(slopes) <= limit) & ~((slopes > 0) & (z == 0))
        if self.allowed is not None:
            wrong &= self.allowed
        return np.unique(np.flatnonzero(wrong) // self.width)

    def feasible(self, z: Floats) -> Floats:
        """Mend rounding error in place: nothing negative, and the mass exact."""
        np.maximum(z, 0, out=z)
        if self.closed:
            z[:, : self.sources] /= ((z @ self.mass + _TINY) / (self.targets[:, -1] + _TINY))[
                :, None
            ]
        return z


def products(rows: Floats, matrices: Floats, which: Ints) -> Floats:
    """Each row times its own matrix. As blocks of a sparse matrix, the rows need no gathering."""
    if len(matrices) == 1:
        return rows @ matrices[0]
    stack = matrices.reshape(-1, matrices.shape[2])
    blocks = (rows[:, None], which, np.arange(len(rows) + 1))
    return np.asarray(bsr_array(blocks, shape=(len(rows), len(stack))) @ stack)

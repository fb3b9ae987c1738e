"""The best blend of a given set of columns, and whether any other column would improve on it.

Both are affine in the target, so the answers for unit targets make a map that serves every sample.
"""

from typing import NamedTuple

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.blends.problem import RANK, Blends

ZERO = 2e-14  # a level this far below zero is rounding error
_MOVES = 1e-9  # the least change in the fractions that counts as one


class Faces(NamedTuple):
    """For each set, `levels` has a row a column. The set is the right one if none is negative.

    A column in the set has z = level × `scales`, and any other has a multiplier. If it is `spanned`
    by the set it cannot change the fit, and the multiplier is that of the tie-break. Every level is
    scaled to be the target's distance from where it changes sign. That gives all one rounding
    error, and makes the lowest a good guide to the right set.

    The fractions are `slack` if they can move within the set at no cost. A column `swaps` if they
    can by bringing it in.
    """

    levels: Floats
    scales: Floats
    spanned: Bools
    slack: Bools
    swaps: Bools


def solve_faces(blends: Blends, which: Ints, support: Bools, own: Floats | None = None) -> Faces:
    """The levels as maps of the target; or, less rounded, at each set's `own` target."""
    k, columns = blends.sources, blends.columns[which]
    sets, rows, _ = columns.shape
    size = blends.sizes[which]

    # Every column is a target too: the answer for it is what it would replace.
    units = np.broadcast_to(np.eye(rows), (sets, rows, rows))
    both = np.concatenate([units, *([] if own is None else [own[..., None]]), columns], axis=2)
    count = rows + (own is not None)
    even = support * blends.mass
    even /= np.maximum(even.sum(axis=1, keepdims=True), 1)
    z = even[..., None] * both[:, -1:]
    centred = rest = both[:, :-1] - columns[:, :-1] @ z
    if processes := k < blends.width:
        drifts = _Inverse(centred[..., count + k :] * support[:, None, k:], size)
        rest = drifts.split(centred)[1]
    mixes = _Inverse(rest[..., count : count + k] * support[:, None, :k], size)
    moves, rest = mixes.split(rest)
    z[:, :k] += moves - even[:, :k, None] * moves.sum(axis=1, keepdims=True)
    if processes:
        z[:, k:] = drifts.split(centred - centred[..., count : count + k] @ moves)[0]
    z *= support[..., None]

    z, replaced = z[..., :count], z[..., count:]
    of_sources, of_amounts = ((part**2).sum(axis=1) for part in np.split(replaced, [k], axis=1))
    stride = 1 + of_sources + of_amounts
    gaps = np.einsum("sij,sij->sj", rest[..., count:], rest[..., count:])
    spanned = gaps <= (RANK * size) ** 2 * stride
    swaps = spanned & ((of_sources > _MOVES**2) | (np.arange(blends.width) < k))
    gaps[spanned] = np.inf

    tie = (
        np.where(swaps[..., None], replaced[:, :k].mT @ z[:, :k], replaced[:, k:].mT @ z[:, k:])
        * (spanned / stride)[..., None]
    )
    fit = rest[..., count:].mT @ rest[..., :count] / gaps[..., None]
    levels = np.where(support[..., None], z, -tie - fit)

    steepness = np.sqrt(np.einsum("sij,sij->si", *[levels[..., : rows - 1]] * 2))
    scales = np.hypot(size * steepness, 1)
    if own is not None:
        levels = levels[..., -1:]
        scales *= np.maximum(np.linalg.norm(own[:, :-1], axis=1, keepdims=True) / size, 1)
    levels /= scales[..., None]
    # A column that is on the verge of helping is brought in, lest it hide a tie.
    levels[..., -1] -= 1.5 * ZERO * ~spanned
    slack = mixes.rank + blends.closed < support[:, :k].sum(axis=1)
    return Faces(levels, scales * support, spanned, slack, swaps & ~support)


class _Inverse:
    """Pseudo-inverses, kept as factors so that what they are applied to has a small residual."""

    def __init__(self, matrices: Floats, size: Floats) -> None:
        left, values, right = np.linalg.svd(matrices, full_matrices=False)
        kept = values > RANK * size
        values[~kept] = np.inf
        self._left, self._right = left * kept[:, None], right.mT / values[:, None]
        self._right *= matrices.any(axis=1, keepdims=True).mT
        self.rank = kept.sum(axis=1)

    def split(self, targets: Floats) -> tuple[Floats, Floats]:
        """The shortest least-squares solutions, and their residuals."""
        coordinates = self._left.mT @ targets
        return self._right @ coordinates, targets - self._left @ coordinates

"""The sure way: a finite method for each sample's fit, and a descent to the best of its ties."""

from contextlib import suppress

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.blends.faces import ZERO, solve_faces
from tetherfit.solvers.blends.problem import Answer, Blends


def descend(blends: Blends, penalties: Floats | None) -> tuple[Answer, Ints]:
    """An answer, and the samples for which it is none."""
    whole = blends if penalties is None else blends.penalized(penalties)
    z = _best_fits(whole)
    free, held = (blends, 0 * z) if penalties is None else blends.holding(z, penalties)
    z -= held
    answer = Answer(z, (z > 0).sum(axis=1), np.zeros(len(z), bool))
    doubtful = np.union1d(np.flatnonzero(~_plainly_alone(free, z)), free.failing(z))
    better, unfinished = _least_norm(free[doubtful], z[doubtful])
    answer.put(doubtful, better)
    answer.used[:] += (held > 0).sum(axis=1)
    z += held
    return answer, np.union1d(doubtful[unfinished], whole.failing(z, leeway=20))


def _best_fits(blends: Blends) -> Floats:
    """With s the mass of u, the minimum of ‖Mu − bs‖² + (s − 1)² over u ≥ 0 has z = u/s."""
    from scipy.optimize import nnls

    columns, targets = blends.columns[blends.which], blends.targets.copy()
    if blends.closed:
        columns[:, :-1] -= targets[:, :-1, None] * blends.mass
        # The rows are scaled so that the misfit is under one, and s is not small.
        misfits = np.where(blends.usable, np.linalg.norm(columns[:, :-1], axis=1), np.inf)
        least = misfits[:, : blends.sources].min(axis=1) + blends.unit.min(axis=1)
        columns[:, :-1] /= least[:, None, None]
        targets[:, :-1] = 0
    lengths = np.maximum(np.linalg.norm(columns, axis=1), 1e-100)
    columns *= (blends.usable / lengths)[:, None]
    # A sample that reaches the iteration limit keeps a feasible point, which the caller verifies.
    found = blends.usable.astype(float)
    for index, (matrix, target) in enumerate(zip(columns, targets, strict=True)):
        with suppress(RuntimeError):
            found[index] = nnls(matrix, target, maxiter=50 * blends.width)[0]
    found /= lengths
    return found / (found @ blends.mass)[:, None] if blends.closed else found


def _plainly_alone(blends: Blends, z: Floats) -> Bools:
    """Whether every other column would clearly cost more, and those in use are independent."""
    slopes, terms = blends.slopes(z)
    costly = (z > 0) | ~blends.usable | (slopes > 1e-9 * terms)
    used = blends.columns[blends.which] * (z > 0)[:, None]
    used[:, -1] *= blends.unit
    used /= np.maximum(np.linalg.norm(used, axis=1), blends.unit)[:, None]
    gram = used.mT @ used + (z == 0)[:, None] * np.eye(blends.width)
    return costly.all(axis=1) & (np.linalg.det(gram) > 1e-13)


def _least_norm(blends: Blends, z: Floats) -> tuple[Answer, Ints]:
    """The method of Lawson and Hanson, for the fit and then the norm.

    z moves towards the best point of its set until an entry reaches zero and leaves. If it arrives,
    columns with negative multipliers come in.
    """
    support, usable, open_ = z > 0, blends.usable, np.arange(len(z))
    loose, rounded = np.zeros((2, len(z)), bool)
    for turn in range(100 * blends.width):
        if not len(open_):
            break
        inside, here, each = support[open_], z[open_], np.arange(len(open_))
        faces = solve_faces(blends, blends.which[open_], inside, blends.targets[open_])
        levels = faces.levels[..., 0] * usable[open_]
        # A column that keeps coming and going is within rounding error of either place.
        goal, wrong = levels * faces.scales, levels < -ZERO * (1 + turn // (3 * blends.width)) ** 2

        blocked = np.asarray((wrong & inside).any(axis=1))
        room = np.divide(here, here - goal, out=np.full(here.shape, 2.0), where=wrong & inside)
        moved = here + room.min(axis=1, keepdims=True) * (goal - here)
        z[open_] = np.maximum(np.where(blocked[:, None], moved, goal), 0)

        # Only the tie-break can take several columns at once, and it comes after the fit.
        helping = wrong & ~faces.spanned
        alone, merit = blocked | helping.any(axis=1), levels * helping
        if turn > 3 * blends.width:  # steps of no length can cycle, unless they are chosen by lot
            lots = 1 + np.random.default_rng(turn).random(blends.width)
            alone |= wrong.any(axis=1)
            merit, room = -lots * wrong - helping, room + 1e-9 * lots
        single = np.where(blocked, room.argmin(axis=1), merit.argmin(axis=1))
        wrong[alone] = False
        wrong[each[alone], single[alone]] = True
        support[open_] ^= wrong
        loose[open_] = faces.slack | (faces.swaps & usable[open_]).any(axis=1)
        rounded[open_] = (goal < 0).any(axis=1)
        open_ = open_[wrong.any(axis=1)]

    # To raise an entry to zero spoils the fit, unless the others make up for it.
    again = np.flatnonzero(rounded)
    while len(again):
        faces = solve_faces(blends, blends.which[again], z[again] > 0, blends.targets[again])
        z[again] = faces.levels[..., 0] * faces.scales
        again = again[(z[again] < 0).any(axis=1)]
    return Answer(blends.feasible(z), support.sum(axis=1), loose), open_

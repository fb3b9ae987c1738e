"""The best of several problems for each sample, such as those with an amount of either sign."""

from collections.abc import Sequence

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.blends.problem import Blends
from tetherfit.solvers.blends.solve import APART, ranges, solve

# The gradient of a penalty below this is 1e-12 of the terms of the lightest tracer's gradient.
_PENALTY_RTOL = 1e-6


class Branches:
    """Each branch's z is multiplied by its `units`, and `z` is the winner's.

    Branches that fit a sample equally well are ties like any other. If any branch fails, the best
    one is unknown, and the sample's z is NaN.
    """

    def __init__(
        self, problems: Sequence[Blends], penalties: Floats | None, units: Sequence[Floats]
    ) -> None:
        self._problems, self._penalties, self._units = problems, penalties, units
        solutions = [solve(problem, penalties) for problem in problems]
        if penalties is not None:
            self._penalties = _drop_unresolved_penalties(problems, penalties, solutions)
        self._found, tied = zip(*solutions, strict=True)
        self._level: Bools = np.ones((1, len(problems[0])), bool)
        self.z: Floats = self._found[0] if (units[0] == 1).all() else self._found[0] * units[0]
        self.tied: Bools = tied[0]
        if len(problems) > 1:
            self._choose(np.array(self._found), np.array(tied))

    def _choose(self, z: Floats, tied: Bools) -> None:
        first, k = self._problems[0], self._problems[0].sources
        costs = _squares(np.array([each.resid(z[i]) for i, each in enumerate(self._problems)]))
        if self._penalties is not None:
            costs += _squares(self._penalties * z[..., :k])
        misfits = np.sqrt(costs)
        rounding = 1e-13 * (first.unit[:, 0] + np.sqrt(_squares(first.targets[:, :-1])))
        self._level = misfits <= misfits.min(axis=0) * (1 + 1e-14) + rounding

        norms = np.where(self._level, _squares(z[..., :k]), np.inf)
        least = norms <= norms.min(axis=0) + 1e-13
        winner = np.where(least, _squares(z[..., k:]), np.inf).argmin(axis=0)
        best = z[winner, np.arange(len(first))]
        differs = _squares(z[..., :k] - best[:, :k]) > APART**2
        self.z = best * np.array(self._units)[winner]
        self.z[np.isnan(costs).any(axis=0)] = np.nan
        self.tied = (self._level & (tied | differs)).any(axis=0)

    def ranges(self, samples: Ints, sums: Floats) -> Floats:
        """The least and greatest of each of the `sums` of z, as 2 × all samples × sums. Only the
        given `samples` have room to move."""
        found = np.array([self.z @ sums.T] * 2)
        samples = samples[~np.isnan(self.z[samples, 0])]
        for i, problem in enumerate(self._problems):
            some = samples[self._level[i, samples]]
            held = None if self._penalties is None else self._penalties[some]
            low, high = ranges(problem, some, held, self._found[i][some], sums * self._units[i])
            found[0, some] = np.minimum(found[0, some], low)
            found[1, some] = np.maximum(found[1, some], high)
        return found


def _drop_unresolved_penalties(
    problems: Sequence[Blends], penalties: Floats, solutions: Sequence[tuple[Floats, Bools]]
) -> Floats:
    """Return `penalties` without those lost in rounding error. Update `solutions`.

    Rounding would decide between sources that only such penalties tell apart. Without them, that
    choice is reported as a tie.
    """
    pairs = list(zip(problems, solutions, strict=True))
    misfits = np.sqrt(np.min([_squares(problem.resid(z)) for problem, (z, _) in pairs], axis=0))
    row_norms = np.linalg.norm(problems[0].columns[:, :-1, : problems[0].sources], axis=2)
    min_row_norms = row_norms.min(axis=1, where=row_norms > 0, initial=np.inf)
    min_row_norms = np.nan_to_num(min_row_norms, posinf=0)[problems[0].which]
    scales = np.sqrt(min_row_norms * np.fmax(misfits, min_row_norms))
    is_unresolved = (penalties > 0) & (penalties < _PENALTY_RTOL * scales[:, None])
    samples = np.flatnonzero(is_unresolved.any(axis=1))
    if not len(samples):
        return penalties
    penalties = np.where(is_unresolved, 0, penalties)
    for problem, (z, tied) in pairs:
        z[samples], tied[samples] = solve(problem[samples], penalties[samples])
    return penalties


def _squares(rows: Floats) -> Floats:
    return np.einsum("...i,...i->...", rows, rows)

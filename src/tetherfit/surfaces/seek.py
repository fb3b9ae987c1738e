"""The search for the settings that best meet some goals.

A desirability has kinks, and is zero over most of the region. So each goal's logarithm is a
variable of its own, held under its ramps; and a start that is unacceptable first raises its worst
margin. Every climb is then smooth.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tetherfit.core.errors import FitError, InfeasibleError
from tetherfit.core.text import listed
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.ascent import ACTIVE_TOL, FEASIBILITY_TOL, Climb, Room, peaks
from tetherfit.solvers.interior import maximize_logs
from tetherfit.surfaces.chance import Chance
from tetherfit.surfaces.goals import Goals
from tetherfit.surfaces.terms import terms_of

_DISTINCT = 0.1  # in coded units
SAME_POINT_TOL = 1e-3  # in coded units
_TIE = 1e-7  # in desirability
_MOST_OPTIMA, _COARSE = 6, 512


@dataclass(frozen=True)
class Seeker:
    """Each row of the goals is a quadratic in the coded settings: its constant and coefficients."""

    goals: Goals
    room: Room
    constants: Floats
    coefficients: Floats

    @cached_property
    def _curvature(self) -> Floats:
        return terms_of(len(self.room.lower)).curvature(self.coefficients.T)

    def rows(self, points: Floats) -> Floats:
        return self.constants + terms_of(points.shape[1]).at(points) @ self.coefficients

    def _expand(self, x: Floats) -> tuple[Floats, Floats]:
        bend = self._curvature @ x
        half = self.coefficients[: len(x)].T + bend
        return self.constants + half @ x, half + bend

    @cached_property
    def _points(self) -> Floats:
        return self.room.scatter(600 * int((self.room.lower < self.room.upper).sum()) + 1)

    def _starts(self, heights: Floats) -> Floats:
        size = self._points.shape[1]
        return self._points[peaks(self._points, heights, min(80 * size, 600), 4 + 6 * size)]

    def _safest(self, x: Floats, rows: Ints, enough: float) -> tuple[Floats, float]:
        """Raise the least of some rows, as far as `enough`."""
        lift, slope = -np.ones((len(rows), 1)), np.eye(len(x) + 1)[-1]

        def margins(z: Floats) -> tuple[Floats, Floats]:
            values, slopes = self._expand(z[:-1])
            return values[rows] - z[-1], np.concatenate([slopes[rows], lift], axis=1)

        climb = Climb(self.room, lambda z: (z[-1], slope), margins, enough)
        x = climb.run(np.append(x, min(self._expand(x)[0][rows].min(), enough)))[:-1]
        return x, self._expand(x)[0][rows].min()

    def _acceptable(self, starts: Floats, rows: Ints) -> list[Floats]:
        """The starts, moved where need be to meet these rows. Those that cannot are dropped."""
        if not len(rows):
            return list(starts)
        margins = self.rows(starts)[:, rows].min(axis=1)
        moved = [
            (x, m) if m > 1e-3 else self._safest(x, rows, 0.05)
            for x, m in zip(starts, margins, strict=True)
        ]
        found = [x for x, margin in moved if margin > 1e-9]
        if not found:
            raise InfeasibleError(self._conflict(rows))
        return found

    def _best_margin(self, rows: Ints) -> tuple[Floats, float]:
        starts = self._starts(self.rows(self._points)[:, rows].min(axis=1))
        return max((self._safest(x, rows, 1) for x in starts), key=lambda found: found[1])

    def _conflict(self, rows: Ints) -> str:
        """Name as few responses as still cannot meet their limits together."""
        goals = self.goals
        for j in sorted(set(goals.of[rows]), key=lambda j: goals.responses[j]):
            rest = rows[goals.of[rows] != j]
            rows = rest if len(rest) and self._best_margin(rest)[1] <= 1e-9 else rows
        values = self._expand(self._best_margin(rows)[0])[0] * goals.units + goals.zeros
        nearest = {
            goals.responses[goals.of[i]]: (goals.words(goals.of[i]), values[i]) for i in rows
        }
        wanted = listed(f"{name} ({words})" for name, (words, _) in nearest.items())
        reached = listed(f"{name} = {value:.4g}" for name, (_, value) in nearest.items())
        return (
            f"No settings in this region are predicted to meet the limits of {wanted}"
            f"{' together' * (len(nearest) > 1)}. The nearest give {reached}. Relax a limit, or "
            "widen the region."
        )

    def _quickly(self, starts: Floats) -> tuple[Floats, Bools]:
        """Climb from all the starts at once. The variables are the free settings' moves from the
        middle, and a level for each goal, between zero and one and under its ramps."""
        goals, room, middle = self.goals, self.room, self.room.middle
        free, count = np.flatnonzero(room.lower < room.upper), len(goals.goals)
        (values, slopes), size, unit = self._expand(middle), len(free), np.eye(len(free) + count)
        owned = goals.owners[:, None] == np.arange(count)
        reach = min(room.radius, 2 * np.linalg.norm(room.upper - room.lower) + middle @ middle + 1)
        slacks, slack_jacobian = room.compute_slacks(middle)
        constants: list[Any] = [
            values,
            [reach**2 - middle @ middle + 1e-12],
            slacks + FEASIBILITY_TOL,
            (room.upper - middle)[free],
            np.ones(count),
            (middle - room.lower)[free],
            np.zeros(count),
        ]
        ball = -2 * middle[free] @ unit[:size]
        cuts = slack_jacobian[:, free] @ unit[:size]
        slopes = np.vstack([np.hstack([slopes[:, free], -1.0 * owned]), ball, cuts, -unit, unit])
        bends = np.zeros((len(slopes), *unit.shape))
        bends[: len(values), :size, :size] = self._curvature[:, free][..., free]
        bends[len(values), :size, :size] = -unit[:size, :size]
        weights = np.append(np.zeros(len(slopes) - count), goals.weights / goals.weights.sum())

        levels = np.clip(0.9 * goals.ramps(self.rows(starts)), 0.03, 1)
        first = np.hstack([(starts - middle)[:, free], levels])
        found, settled = maximize_logs(np.concatenate(constants), slopes, bends, weights, first)
        ends = starts.copy()
        ends[:, free] = middle[free] + found[:, :size]
        for edge in (room.lower, room.upper):
            ends = np.where(np.abs(ends - edge) < 1e-8, edge, ends)
        return room.pulled_in(ends), settled

    def most_desirable(self) -> tuple[Floats, bool]:
        """The distinct local optima, best first; and whether the best is one of many that tie."""
        goals, size = self.goals, len(self.room.lower)
        owned = (goals.owners[:, None] == np.arange(len(goals.goals))).astype(float)
        slope = np.append(np.zeros(size), goals.weights / goals.weights.sum())

        def under_ramps(z: Floats) -> tuple[Floats, Floats]:
            (values, slopes), levels = self._expand(z[:size]), owned * np.exp(z[size:])
            return values - levels.sum(axis=1), np.concatenate([slopes, -levels], axis=1)

        def lifted(x: Floats) -> Floats:
            return np.append(x, np.log(np.maximum(goals.ramps(self._expand(x)[0]), 1e-12)))

        rows = self.rows(self._points)
        worst = rows.min(axis=1)
        starts = self._starts(np.where(worst > 0, goals.desirability(rows), worst))
        climb = Climb(self.room, lambda z: (slope @ z, slope), under_ramps, 0)
        ends, settled = self._quickly(starts)
        found = list(ends[settled])
        # The sure way takes the rest: those that are acceptable or, if none settled, all.
        rest = ends[~settled & (self.rows(ends).min(axis=1) > 0)] if found else starts
        if len(rest):
            found += [
                climb.run(lifted(x))[:size] for x in self._acceptable(rest, np.arange(len(owned)))
            ]

        optima = _distinct(np.array(found), self._scores(np.array(found)))
        scores = self._scores(optima)
        if scores[0] < 1 - _TIE:
            optima = self._checked(optima[scores > 0], climb, lifted)
        level = self._scores(optima) > scores[0] - _TIE
        ramps = self.coefficients[:, goals.owners >= 0]
        # Along a ridge, no goal's slope has any part, wherever it is taken.
        slopes = np.vstack([ramps[:size].T, *self._curvature[goals.owners >= 0]])
        free = self.room.lower < self.room.upper
        is_single = scores[0] < 1 - _TIE and level.sum() == 1
        if is_single and not _has_idle_direction(slopes[:, free]):
            return optima, False
        nearest = self._inward(optima[level])
        is_nearest = np.linalg.norm(nearest[0] - optima[0]) < SAME_POINT_TOL
        if is_single and is_nearest and not self._can_move_along_boundary(optima[0], slopes):
            return optima, False
        return np.vstack([nearest, optima[~level]])[:_MOST_OPTIMA], True

    def _can_move_along_boundary(self, point: Floats, gradients: Floats) -> bool:
        """Whether a direction is orthogonal to `gradients`, and along every active constraint."""
        room = self.room
        if np.linalg.norm(point) > room.radius - ACTIVE_TOL:
            return False
        slacks, jacobian = room.compute_slacks(point)
        is_free = np.minimum(point - room.lower, room.upper - point) > ACTIVE_TOL
        normals = jacobian[slacks < ACTIVE_TOL] * np.abs(gradients).max()
        return _has_idle_direction(np.vstack([gradients, normals])[:, is_free])

    def _scores(self, points: Floats) -> Floats:
        return self.goals.desirability(self.rows(points))

    def _inward(self, ties: Floats) -> Floats:
        """Move equally desirable settings towards the centre, as far as no goal suffers."""
        goals = self.goals
        floors = np.append(goals.ramps(self.rows(ties[:1]))[0] - 1e-12, 0)[goals.owners]

        def no_worse(x: Floats) -> tuple[Floats, Floats]:
            values, slopes = self._expand(x)
            return values - floors, slopes

        climb = Climb(self.room, lambda x: (-(x @ x), -2 * x), no_worse)
        moved = np.array([climb.run(x) for x in [self.room.pulled_in(self.room.middle), *ties]])
        moved = moved[self._scores(moved) > self._scores(ties[:1]) - _TIE]
        moved = moved if len(moved) else ties
        return _distinct(moved, -np.vecdot(moved, moved))

    def most_likely(self, chance: Chance, block: int) -> Floats:
        """The distinct local optima of the chance of meeting every limit, best first. Only hard
        limits bind the predictions."""
        hard, size = np.flatnonzero(self.goals.owners < 0), len(self.room.lower)
        alone = chance.each(self._points, np.full(len(self._points), block))
        worst = self.rows(self._points)[:, hard].min(axis=1, initial=0)
        starts = self._starts(np.log(alone + 1e-300).sum(axis=1) + 1e3 * worst)
        steps = 1e-5 * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])

        def limited(x: Floats) -> tuple[Floats, Floats]:
            values, slopes = self._expand(x)
            return values[hard], slopes[hard]

        def climb(order: Ints) -> Climb:
            def log_odds(x: Floats) -> tuple[float, Floats]:
                found = chance.joint(x + steps, np.full(len(steps), block), order, _COARSE)
                odds = np.log(found + 1e-300) - np.log(1 + 1e-6 - found)
                return odds[0], (odds[1 : size + 1] - odds[size + 1 :]) / 2e-5

            return Climb(self.room, log_odds, limited)

        found = np.array(
            [climb(chance.order(x, block)).run(x) for x in self._acceptable(starts, hard)]
        )
        found = found[self.rows(found)[:, hard].min(axis=1, initial=0) > -1e-8]
        chances = chance.at(found, np.full(len(found), block))
        if not chances.max(initial=0) > 1e-3:  # hopeless goals are named, as for desirability
            self._acceptable(starts, np.arange(len(self.constants)))
        worth = chances >= min(0.005, chances.max(initial=0))
        found = _distinct(found[worth], chances[worth])
        last = climb(chance.order(found[0], block))
        found[0] = last.run(found[0])
        return self._checked(found, last, lambda x: x)

    def _checked(self, found: Floats, climb: Climb, lifted: Callable[[Floats], Floats]) -> Floats:
        """The best must meet the conditions for an optimum, if need be after climbing again."""
        for _ in range(3 * bool(len(found))):
            if climb.flaw(lifted(found[0])) < 1e-3:
                return found
            found[0] = climb.run(lifted(found[0]))[: found.shape[1]]
        raise FitError(
            "The search for the best settings did not settle on an optimum. Check that the goals' "
            "values are in the responses' units, and are not extremely close together."
        )


def _has_idle_direction(slopes: Floats) -> bool:
    return bool(slopes.size and np.linalg.matrix_rank(slopes, rtol=1e-10) < slopes.shape[1])


def _distinct(points: Floats, heights: Floats) -> Floats:
    kept: list[Floats] = []
    for x in points[np.argsort(-heights, kind="stable")]:
        if all(np.linalg.norm(x - other) > _DISTINCT for other in kept):
            kept.append(x)
    return np.reshape(kept[:_MOST_OPTIMA], (-1, points.shape[1]))

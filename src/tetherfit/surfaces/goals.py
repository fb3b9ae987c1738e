"""What a user wants of each response: the desirability functions of Derringer and Suich."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import limits_of
from tetherfit.core.names import place_among
from tetherfit.core.text import quoted
from tetherfit.solvers.arrays import Floats, Ints

_EXTRAS = ("importance", "power")


@dataclass(frozen=True)
class _Goal:
    """`power` bends the ramp: over 1, only values near the best are desirable. `importance` is the
    goal's weight in the geometric mean of the desirabilities."""

    _: KW_ONLY
    importance: float = 1
    power: float = 1

    def __post_init__(self) -> None:
        numbers = vars(self).values()
        if not all(isinstance(each, Real) and np.isfinite(float(each)) for each in numbers):
            raise InputError(f"A goal takes finite numbers, unlike {self}.")
        if min(self.importance, self.power) <= 0:
            raise InputError("A goal's importance and power must be positive.")
        if (np.diff(self._values()) <= 0).any():
            given = ", ".join(f"{each:g}" for each in self._values())
            raise InputError(f"{type(self).__name__}({given}) needs its values in rising order.")

    def _values(self) -> list[float]:
        return [getattr(self, each.name) for each in fields(self) if each.name not in _EXTRAS]

    def ramps(self) -> list[tuple[float, float]]:
        """For each side, where the desirability is zero and where it is one."""
        raise NotImplementedError


@dataclass(frozen=True)
class Maximize(_Goal):
    """Unacceptable below `low`, and as good as can be from `high` up."""

    low: float
    high: float

    def ramps(self) -> list[tuple[float, float]]:
        return [(self.low, self.high)]


@dataclass(frozen=True)
class Minimize(_Goal):
    """As good as can be up to `low`, and unacceptable above `high`."""

    low: float
    high: float

    def ramps(self) -> list[tuple[float, float]]:
        return [(self.high, self.low)]


@dataclass(frozen=True)
class Target(_Goal):
    """Best at `target`, and unacceptable outside `low` to `high`."""

    low: float
    target: float
    high: float

    def ramps(self) -> list[tuple[float, float]]:
        return [(self.low, self.target), (self.high, self.target)]


Goal = Maximize | Minimize | Target


@dataclass(frozen=True)
class Goals:
    """Each row is a response's (y − zero)/unit, which must not be negative. The rows of goals are
    ramps, and those of hard limits have no `owner` among the goals: −1."""

    responses: tuple[str, ...]
    goals: dict[int, Goal]
    of: Ints
    zeros: Floats
    units: Floats
    owners: Ints

    @cached_property
    def weights(self) -> Floats:
        """What multiplies the logarithm of each goal's lowest ramp."""
        shares = np.array([goal.importance for goal in self.goals.values()], float)
        return shares / shares.sum() * [goal.power for goal in self.goals.values()]

    @property
    def limits(self) -> Floats:
        """The least and the greatest acceptable value of each response."""
        own = self.of == np.arange(len(self.responses))[:, None]
        lower = np.where(own & (self.units > 0), self.zeros, -np.inf).max(axis=1)
        return np.array([lower, np.where(own & (self.units < 0), self.zeros, np.inf).min(axis=1)])

    def rows(self, values: Floats) -> Floats:
        return (values[..., self.of] - self.zeros) / self.units

    def ramps(self, rows: Floats) -> Floats:
        """Each goal's lowest ramp, from zero to one."""
        return np.minimum(rows[..., self._sides[0]], rows[..., self._sides[1]]).clip(0, 1)

    @cached_property
    def _sides(self) -> list[Ints]:
        """Each goal's first row, and its last."""
        owners, each = self.owners[self.owners >= 0], np.arange(len(self.goals))
        return [owners.searchsorted(each), owners.searchsorted(each, "right") - 1]

    def desirability(self, rows: Floats) -> Floats:
        if not self.goals:
            return np.full(rows.shape[:-1], np.nan)
        return (self.ramps(rows) ** self.weights).prod(axis=-1) * (rows >= -1e-8).all(axis=-1)

    def asked(self) -> dict[str, str]:
        found: dict[str, list[str]] = {}
        for j, goal in self.goals.items():
            extras = [f"{key}={value:g}" for key in _EXTRAS if (value := getattr(goal, key)) != 1]
            numbers = ", ".join([*(f"{value:.12g}" for value in goal._values()), *extras])
            found[self.responses[j]] = [f"{type(goal).__name__}({numbers})"]
        for i in np.flatnonzero(self.owners < 0):
            side = "at least" if self.units[i] > 0 else "at most"
            found.setdefault(self.responses[self.of[i]], []).append(f"{side} {self.zeros[i]:.12g}")
        return {name: ", ".join(parts) for name, parts in found.items()}

    def words(self, j: int) -> str:
        lower, upper = self.limits[:, j]
        if np.isfinite(lower) and np.isfinite(upper):
            return f"{lower:g} to {upper:g}"
        return f"≥ {lower:g}" if np.isfinite(lower) else f"≤ {upper:g}" if upper < np.inf else ""


def read_goals(
    goals: Any, limits: Any, responses: tuple[str, ...], spreads: Sequence[float]
) -> Goals:
    """A hard limit is measured in its response's `spreads`."""
    given: list[Any] = [{} if each is None else each for each in (goals, limits)]
    if not all(isinstance(each, Mapping) for each in given) or not any(given):
        raise InputError(
            f'Give goals by response, as in {{"{responses[0]}": tt.Maximize(70, 80)}}.'
        )
    chosen: dict[int, Goal] = {}
    rows = []
    for name, goal in given[0].items():
        j = place_among(name, responses, "response")
        if not isinstance(goal, Goal) or j in chosen:
            raise InputError(
                f"{quoted(name)} needs one goal: a Maximize, Minimize or Target. For a plain "
                "(lower, upper), use limits=."
            )
        rows += [(j, zero, one - zero, len(chosen)) for zero, one in goal.ramps()]
        chosen[j] = goal
    for name, pair in given[1].items():
        j = place_among(name, responses, "response")
        sides = zip(limits_of(pair, name), (spreads[j], -spreads[j]), strict=True)
        rows += [(j, limit, unit, -1) for limit, unit in sides if np.isfinite(limit)]
    if not rows:
        raise InputError("The limits hold no number. Give a lower or an upper limit, or a goal.")
    of, zeros, units, owners = map(np.array, zip(*rows, strict=True))
    return Goals(responses, chosen, of, zeros.astype(float), units.astype(float), owners)

"""The ways in which the canonical form of surfaces can be constrained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tetherfit.core.text import counted, listed
from tetherfit.solvers.arrays import Floats, Ints

PARTS = ("axes", "center", "eigenvalues", "eigenvalue_ratios")
SHAPE = frozenset({"axes", "center", "eigenvalue_ratios"})
_WORDS = {"center": "stationary point", "eigenvalue_ratios": "eigenvalue ratios"}


@dataclass(frozen=True)
class Model:
    """Constraints on p surfaces in q factors. The fields are as asked for, in coded units.

    All responses have one frame of axes: `flat` along a ridge, then `single` that are axes of each,
    and then the `rest`, which each response turns in its own way. Fixed axes lead the frame.
    """

    q: int
    p: int
    parts: frozenset[str] = frozenset()
    n_axes: int | None = None
    ridge: str | None = None
    flat: int = 0
    fixed_axes: tuple[tuple[float, ...], ...] = ()
    fixed_center: tuple[float, ...] | None = None

    @cached_property
    def single(self) -> int:
        shared = (self.n_axes or self.q) if "axes" in self.parts and self.p > 1 else 0
        count, curved = max(shared, len(self.fixed_axes) - self.flat), self.q - self.flat
        return curved if count >= curved - 1 else count

    @property
    def rest(self) -> int:
        return self.q - self.flat - self.single

    @property
    def center(self) -> bool:
        """Whether a shared stationary point has to be found."""
        return "center" in self.parts and self.p > 1 and self.fixed_center is None

    @cached_property
    def values(self) -> str | None:
        """What the eigenvalues share, if anything."""
        return next(iter(self.parts & set(PARTS[2:])), None) if self.p > 1 else None

    @property
    def free_slopes(self) -> bool:
        """Whether the linear terms are unconstrained."""
        return not self.center and self.fixed_center is None and self.ridge != "stationary"

    @property
    def given_axes(self) -> Floats:
        """The fixed axes, as columns."""
        return np.reshape(self.fixed_axes, (-1, self.q)).T

    @cached_property
    def planes(self) -> tuple[Ints, Ints]:
        """The pairs of the frame's axes that can turn into each other, and so change the model."""
        group = np.clip(np.arange(self.q), self.flat - 1, self.flat + self.single)
        first, second = np.triu_indices(self.q, 1)
        turning = (group[first] != group[second]) & (first >= len(self.fixed_axes))
        return first[turning], second[turning]

    @cached_property
    def df(self) -> int:
        """The number of constraints: the coefficients, less the canonical form's free numbers."""
        q, p, curved = self.q, self.p, self.q - self.flat
        angles = len(self.planes[0]) + p * self.rest * (self.rest - 1) // 2
        eigenvalues = {None: p * curved, "eigenvalues": q, "eigenvalue_ratios": q + p - 1}
        slopes = curved if self.center else p * (q if self.free_slopes else curved)
        free = angles + eigenvalues[self.values] + slopes * (self.fixed_center is None)
        return p * q * (q + 3) // 2 - free

    def shares_only(self, part: str) -> bool:
        return self == Model(self.q, self.p, frozenset({part}))

    @property
    def share(self) -> tuple[str, ...]:
        return ("shape",) if self.parts == SHAPE else tuple(x for x in PARTS if x in self.parts)

    @property
    def name(self) -> str:
        some = f"{self.n_axes} of {self.q - self.flat} axes"
        names = [some if part == "axes" and self.n_axes else part for part in self.share]
        names += [f"{self.ridge} ridge" + f" of dimension {self.flat}" * (self.flat > 1)] * bool(
            self.ridge
        )
        names += ["fixed axes"] * bool(self.fixed_axes) + ["fixed center"] * bool(self.fixed_center)
        return "+".join(names)

    @property
    def words(self) -> str:
        """What the surfaces have."""
        same = [_WORDS.get(part, part) for part in self.share if part != "axes" or not self.n_axes]
        phrases = [f"the same {listed(same)}"] * bool(same)
        if self.n_axes:
            phrases.append(f"{self.n_axes} {'axis' if self.n_axes == 1 else 'axes'} in common")
        if self.ridge:
            extent = f" in {counted(self.flat, 'dimension')}" * (self.flat > 1)
            phrases.append(f"a {'common ' * (self.p > 1)}{self.ridge} ridge{extent}")
        if self.fixed_axes:
            phrases.append(f"the given {'axis' if len(self.fixed_axes) == 1 else 'axes'}")
        return listed(phrases + ["the given stationary point"] * bool(self.fixed_center))

    def within(self, wide: Model) -> bool:
        """Whether these constraints imply all of another model's."""
        values = (None, self.values, self.values and "eigenvalue_ratios")
        point = wide.fixed_center is None or (
            self.fixed_center is not None and np.allclose(self.fixed_center, wide.fixed_center)
        )
        frame = np.linalg.qr(self.given_axes, "complete").Q  # all but one axis fix the last
        known = frame if len(self.fixed_axes) == self.q - 1 else self.given_axes
        same = np.abs(known.T @ wide.given_axes) > 1 - 1e-12
        return bool(
            wide.values in values
            and point
            and (not wide.center or self.center or self.fixed_center is not None)
            and (wide.ridge != "stationary" or self.ridge == "stationary")
            and wide.flat <= self.flat
            and wide.flat + wide.single <= self.flat + self.single
            and same.any(axis=0).all()
            and same[: self.flat, : wide.flat].any(axis=0).all()
        )

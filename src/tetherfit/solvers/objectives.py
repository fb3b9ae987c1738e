"""What a nonlinear fit minimizes: half a sum of squares, or minus a log-likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.least_squares import chunks
from tetherfit.solvers.reduction import NotFinite, Rows, gram_root, reduce
from tetherfit.solvers.smooth import Smooth


class Local(NamedTuple):
    """An objective near a point.

    A step d changes it by about (‖root·d − target‖² − ‖target‖²)/2 if it is a sum of squares, and
    otherwise `root` has no rows. `bend` gives the rest of the Hessian, which costs far more.
    """

    value: float
    gradient: Floats
    root: Floats
    target: Floats
    unit: float  # twice the change that a step of one standard error makes
    bend: Callable[[], Floats]
    # For a sum of squares: at another point, the value, and the gradient with these same slopes.
    chord: Callable[[Floats], tuple[float, Floats]] | None = None


class Objective(Protocol):
    @property
    def exact(self) -> bool:
        """Whether the derivatives are exact, and not differences."""

    def value(self, x: Floats) -> float:
        """NaN where it is undefined."""

    def expand(self, x: Floats) -> Local | None:
        """None where it, or a slope, is not finite."""


class Scalar:
    """A function on the scale of minus a log-likelihood. It remembers its latest expansion."""

    def __init__(self, function: Smooth) -> None:
        self.function = function
        self._latest: tuple[bytes, Local] | None = None

    @property
    def exact(self) -> bool:
        return self.function.refusal is None

    def value(self, x: Floats) -> float:
        return float(self.function.value(x)[0])

    def expand(self, x: Floats) -> Local | None:
        if self._latest and self._latest[0] == x.tobytes():
            return self._latest[1]
        (value,), (gradient,) = self.function.jacobian(x)
        if not np.isfinite(value + gradient @ gradient):
            return None
        rows = np.zeros((0, len(x)))
        unit = max(1.0, 1e-7 * abs(value))  # so that rounding error stays far below it
        bend = partial(self.function.hessian, x, np.ones(1))
        self._latest = x.tobytes(), Local(value, gradient, rows, rows[:, 0], unit, bend)
        return self._latest[1]


class Squares:
    """Half the sum of squares of a model's values less the data, each times its factor."""

    def __init__(self, model: Smooth, data: Floats, factors: Floats | None = None) -> None:
        self.model, self._data, self._factors = model, data, factors
        self._size = float(np.linalg.norm(self._weighted(data)))

    @property
    def exact(self) -> bool:
        return self.model.refusal is None

    def _weighted(self, values: Floats) -> Floats:
        return values if self._factors is None else values * self._factors

    def misfits(self, x: Floats) -> Floats:
        return self._weighted(self._data - self.model.value(x))

    def value(self, x: Floats) -> float:
        misfits = self.misfits(x)
        return float(misfits @ misfits) / 2

    def expand(self, x: Floats) -> Local | None:
        values, slopes = self.model.jacobian(x)
        misfits = self._weighted(self._data - values)
        slopes = slopes if self._factors is None else slopes * self._factors[:, None]
        if not np.isfinite(squares := float(misfits @ misfits)):
            return None
        try:
            root, target = _reduced(slopes, misfits)
        except NotFinite:
            return None
        # Residuals that are mostly rounding error say nothing about how close is close enough.
        floor = 1e-18 * (self._size**2 + np.vdot(root * x, root * x)) + 1e-300

        def bend() -> Floats:
            return self.model.hessian(x, -self._weighted(misfits))

        def chord(x: Floats) -> tuple[float, Floats]:
            misfits = self.misfits(x)
            return float(misfits @ misfits) / 2, -(misfits @ slopes)

        unit = max(squares, floor) / len(misfits)
        return Local(squares / 2, -target @ root, root, target, unit, bend, chord)


def _gram(slopes: Floats) -> Floats:
    """BLAS's own routine for this product is several times as slow on a tall, narrow matrix."""
    count, width = slopes.shape
    if width > 16 or count < 1000:
        return slopes.T @ slopes
    gram = np.zeros((width, width))
    for rows in chunks(count):
        gram[:, 1:] += slopes[rows].T @ slopes[rows, 1:]
    gram[:, 0] = slopes[:, 0] @ slopes[:, 0], *gram[0, 1:]
    return gram


def _reduced(slopes: Floats, misfits: Floats) -> tuple[Floats, Floats]:
    """A small least-squares problem with the same answer. Cholesky's errors only slow a search."""
    if (root := gram_root(_gram(slopes), 1e-9)) is not None:
        return root, lapack.dtrtrs(root, misfits @ slopes, trans=1)[0]
    reduced = reduce(Rows(slopes, misfits[:, None]))
    return reduced.matrix, reduced.targets[:, 0]


@dataclass(frozen=True)
class Pulled:
    """An objective plus half of ((quantity − goal) / slack)², like one more observation."""

    objective: Objective
    quantity: Smooth
    goal: float
    slack: float

    @property
    def exact(self) -> bool:
        return self.objective.exact

    def value(self, x: Floats) -> float:
        gap = (self.goal - self.quantity.value(x)[0]) / self.slack
        return self.objective.value(x) + gap * gap / 2

    def expand(self, x: Floats) -> Local | None:
        here, ((level,), (slopes,)) = self.objective.expand(x), self.quantity.jacobian(x)
        gap, row = (self.goal - level) / self.slack, slopes / self.slack
        if here is None or not np.isfinite(gap + row.sum()):
            return None
        root, target, rest = here.root, here.target, np.outer(row, row)
        if len(root):
            root, target, rest = np.vstack([root, row]), np.append(target, gap), 0 * rest

        def bend() -> Floats:
            return here.bend() + rest + self.quantity.hessian(x, np.array([-gap / self.slack]))

        def chord(x: Floats) -> tuple[float, Floats]:
            assert here.chord is not None
            value, gradient = here.chord(x)
            gap = (self.goal - self.quantity.value(x)[0]) / self.slack
            return value + gap * gap / 2, gradient - gap * row

        value, gradient = here.value + gap * gap / 2, here.gradient - gap * row
        return Local(value, gradient, root, target, here.unit, bend, here.chord and chord)

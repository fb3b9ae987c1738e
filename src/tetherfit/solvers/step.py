"""One step of a constrained search: Gauss-Newton's or Newton's, within a trust radius."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.solvers.curvature import Principal, resolution
from tetherfit.solvers.objectives import Local
from tetherfit.solvers.polyhedron import Conflict, Polyhedron
from tetherfit.solvers.quadratic import NotOptimal, Quadratic
from tetherfit.solvers.region import Tangent


class Step(NamedTuple):
    change: Floats
    length: float  # in the tangent's spreads
    gain: float  # the fall that the model predicts
    sides: Ints  # the limits that it ends on
    damping: float
    snap: bool = True  # whether to land exactly on those that are bounds


class Model:
    """An objective on a tangent space, as the convex (‖values·(axesᵀu) − target‖² − ‖target‖²)/2.

    With `bend` it is Newton's model, with any downward curvature turned upward. A sum of squares
    is never squared up into a Hessian, which would lose an ill-conditioned problem's digits.
    """

    def __init__(
        self,
        here: Local,
        bend: Floats | None,
        tangent: Tangent,
        allowed: Polyhedron,
        sides: Ints,
        exact: bool,
        curvature_on: Callable[[Floats], Principal],
    ) -> None:
        self.tangent, self._allowed, self.sides = tangent, allowed, sides * tangent.held
        basis, (least_root, least) = tangent.basis, resolution(exact)
        self._root = here.root @ basis
        self._bend = None if bend is None else basis.T @ bend @ basis
        if len(here.root):
            left, values, right = np.linalg.svd(self._root, full_matrices=False)
            seen = values > least_root * np.sqrt(here.unit)
            values, axes, target = values[seen], right[seen].T, (here.target @ left)[seen]
            if self._bend is not None and seen.any():
                values, axes, target = _bent(values, axes, target, self._bend, least)
        else:
            curvature, axes, slopes, known = curvature_on(basis)
            seen = known | (np.abs(slopes) > np.sqrt(least) / 5 * here.unit)
            values = np.sqrt(np.where(known, np.abs(curvature), least * here.unit))[seen]
            axes, target = axes[:, seen], -slopes[seen] / values
        self._values, self._axes, self._target = values, axes, target
        self.full = self._solve(0.0)

    @cached_property
    def curvature(self) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors of the Hessian itself."""
        hessian = self._root.T @ self._root
        if self._bend is not None:
            hessian = hessian + self._bend
        eigenvalues, eigenvectors = np.linalg.eigh(hessian)
        return eigenvalues, eigenvectors

    @property
    def root(self) -> Floats:
        """Steps, a column each, along which the model is round."""
        return self.tangent.basis @ self._axes / self._values

    def within(self, radius: float) -> Step:
        if self.full.length <= 1.1 * radius:
            return self.full
        # Hebden's iteration for the damping that gives this length. It rises to its root.
        squares, pulls, damping = self._values**2, self._values * self._target, 0.0
        for _ in range(50):
            along = pulls / (squares + damping)
            length = np.sqrt(along @ along)
            if length <= 1.1 * radius:
                break
            along /= length
            damping += (length / radius - 1) / (along @ (along / (squares + damping)))
        return self._solve(damping)

    def _solve(self, damping: float) -> Step:
        basis, allowed, sides = self.tangent.basis, self._allowed, self.sides
        move = self._axes @ (self._values * self._target / (self._values**2 + damping))
        limiting = allowed.inequalities & ~self.tangent.held
        if limiting.any() and (allowed.room(basis @ move) < 0)[limiting].any():
            move, sides = self._limited(damping, np.flatnonzero(limiting), move)
        fitted = self._values * (move @ self._axes)
        gain = float(fitted @ (self._target - fitted / 2))
        return Step(basis @ move, float(np.sqrt(move @ move)), gain, sides, damping)

    def short_of_limits(self, step: Step) -> Step:
        share = 1.0 if np.array_equal(step.sides, self.sides) else 0.999
        return step._replace(change=share * step.change, sides=self.sides, snap=False)

    def correction(self, step: Step, change: Floats, gradient: Floats) -> tuple[Floats, float]:
        """What to add to a change, given the gradient at its end, and the gain from that."""
        basis, spreads = self.tangent.basis, self.tangent.spreads
        slopes = (gradient + step.damping * change / spreads**2) @ basis @ self._axes
        along = -slopes / (self._values**2 + step.damping)
        return basis @ (self._axes @ along), float(-along @ slopes / 2)

    def _limited(self, damping: float, which: Ints, move: Floats) -> tuple[Floats, Ints]:
        """The best step that the inequalities allow."""
        width, allowed, sides = len(move), self._allowed, self.sides.copy()
        rows = allowed.levels(self.tangent.basis)[which]
        # One that the held constraints already settle has a row of rounding errors.
        whole = np.linalg.norm(allowed.levels(np.diag(self.tangent.spreads))[which], axis=1)
        rows[np.linalg.norm(rows, axis=1) < 1e-10 * whole] = 0
        lower, upper = np.minimum(allowed.lower[which], 0), np.maximum(allowed.upper[which], 0)
        anywhere = np.full(width, np.inf)
        steps = Polyhedron(rows, np.append(-anywhere, lower), np.append(anywhere, upper))
        matrix = np.vstack([(self._axes * self._values).T, np.sqrt(damping) * np.eye(width)])
        try:
            problem = Quadratic(matrix, steps, np.zeros(width), np.ones(width, bool))
            best = problem.minimize(np.append(self._target, np.zeros(width)))
        except Conflict, NotOptimal:  # rounding error among degenerate limits
            return move, sides
        sides[which] = best.fit.face.sides[width:]
        return best.params, sides


def _bent(
    values: Floats, axes: Floats, target: Floats, bend: Floats, least: float
) -> tuple[Floats, Floats, Floats]:
    """A Gauss-Newton model with the rest of the Hessian added, in units that make both modest."""
    bend = axes.T @ bend @ axes
    bend[np.abs(bend) < least * np.abs(bend).max()] = 0
    sizes = np.sqrt(values**2 + np.abs(bend.diagonal()))
    hessian = (np.diag(values**2) + bend) / sizes / sizes[:, None]
    curvature, turn = np.linalg.eigh(hessian)
    roots = np.sqrt(np.maximum(np.abs(curvature), least))
    left, new_values, right = np.linalg.svd(roots[:, None] * turn.T * sizes)
    return new_values, axes @ right.T, (values * target / sizes) @ turn / roots @ left

"""The method of Ringrose and Forth: the likelihood is maximized in the canonical form itself.

The parameters are slopes or a centre, eigenvalues, and axes that constraints hold orthonormal. It
shares no formula with the fast search, and so checks it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from tetherfit.core.errors import FitError, InputError
from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.determinant import Determinant
from tetherfit.solvers.feasible import enter
from tetherfit.solvers.region import Region
from tetherfit.solvers.search import Ending, Search, Undefined
from tetherfit.solvers.smooth import Smooth
from tetherfit.surfaces.canonical import shared_form
from tetherfit.surfaces.constrained import Constrained
from tetherfit.surfaces.frames import leading_frame
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.regression import Regression
from tetherfit.surfaces.sharability import check_noise

_STARTS, _STEPS = 16, 60


@dataclass(frozen=True)
class CanonicalForm:
    """A model's coefficients as a function of one vector, in plain NumPy."""

    model: Model
    regression: Regression

    @property
    def _lead(self) -> int:
        """How many axes the responses have in common."""
        return self.model.q - self.model.rest

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        """Shared axes, each response's own, eigenvalues, their factors, and slopes or a centre."""
        model = self.model
        q, p, curved = model.q, model.p, model.q - model.flat
        slopes = (1, q) if model.center else (p, q if model.free_slopes else curved)
        return [
            (1, q, self._lead - len(model.fixed_axes)),
            (p, q, model.rest),
            (1 if model.values else p, curved),
            (p * (model.values == "eigenvalue_ratios"), 1),
            slopes if model.fixed_center is None else (0, q),
        ]

    def _split(self, x: Any, count: int = 5) -> list[Any]:
        parts, end = [], 0
        for shape in self._shapes[:count]:
            start, end = end, end + prod(shape)
            parts.append(x[start:end].reshape(shape) if end > start else np.zeros(shape))
        return parts

    def _axes(self, shared: Any, own: Any) -> Any:
        given = (self.model.given_axes[None], shared, own)
        parts = [np.broadcast_to(a, (self.model.p, *a.shape[1:])) for a in given if a.size]
        return np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]

    def coefficients(self, x: Any) -> Any:
        """Terms × responses."""
        model, terms = self.model, self.regression.runs.terms
        shared, own, eigenvalues, factors, slopes = self._split(x)
        axes = self._axes(shared, own)[..., model.flat :]
        eigenvalues = eigenvalues * factors if factors.size else eigenvalues
        curvature = (axes * eigenvalues[:, None]) @ axes.mT
        if model.center or model.fixed_center is not None:
            center = slopes[0] if model.center else np.array(model.fixed_center)
            slopes = -2 * curvature @ center
        elif not model.free_slopes:
            slopes = (axes @ slopes[..., None])[..., 0]
        products = curvature[:, terms.left, terms.right] * np.where(terms.left == terms.right, 1, 2)
        return np.concatenate(
            [slopes, np.broadcast_to(products, (model.p, products.shape[1]))], axis=1
        ).T

    def skew(self, x: Any) -> Any:
        """The entries of MᵀM − I that are not constant, once each."""
        axes, (i, j) = self._axes(*self._split(x, 2)), np.triu_indices(self.model.q)
        needed = (j >= self._lead) | (np.arange(self.model.p)[:, None] == 0) & (
            j >= len(self.model.fixed_axes)
        )
        response, pair = np.argwhere(needed).T
        return (axes.mT @ axes)[response, i[pair], j[pair]] - (i == j)[pair]

    def start(self, axes: Floats, surfaces: Floats, center: Floats, leader: int) -> Floats:
        """The vector with these axes, a matrix a response, that comes near some surfaces."""
        model = self.model
        curved, curvature = axes[..., model.flat :], self.regression.runs.terms.curvature(surfaces)
        eigenvalues = (curved.mT @ curvature @ curved).diagonal(0, 1, 2)
        factors, slopes, lead = np.zeros(0), surfaces[:, : model.q], eigenvalues[leader]
        if model.values == "eigenvalue_ratios":
            factors = eigenvalues @ lead / (lead @ lead)
        if model.center or model.fixed_center is not None:
            slopes = center[: model.q * model.center]
        elif not model.free_slopes:
            slopes = slopes[:, None] @ curved
        shared, own = axes[0, :, len(model.fixed_axes) : self._lead], axes[..., self._lead :]
        parts = shared, own, lead if model.values else eigenvalues, factors, slopes
        return np.concatenate(parts, axis=None)

    @np.errstate(all="ignore")
    def maximize(self, start: Floats, most: int) -> tuple[float, Floats]:
        """The deviance and coefficients that a start leads to: infinite if `most` steps do not."""
        regression, anywhere = self.regression, np.full(len(start), np.inf)
        whiten = np.linalg.inv(regression.scatter)

        def misfit(x: Any) -> Any:
            return (regression.effects - regression.design @ self.coefficients(x)) @ whiten

        count = self.skew(start).size
        skew = (Smooth(self.skew, count, -anywhere, anywhere),) * bool(count)
        lower, upper = (np.append(side * anywhere, np.zeros(count)) for side in (-1, 1))
        if self.model.rest:  # the factors may be negative only if the axes are shared
            lower[self._split(np.arange(len(start)))[3].astype(int)] = 0
        objective = Determinant(misfit, regression.effects.shape, len(regression.runs), len(start))
        region = Region(np.zeros((0, len(start))), lower, upper, skew)
        search = Search(objective, region, enter(region, start))
        ended = search.run(most) is Ending.CONVERGED
        return 2 * search.here.value if ended else np.inf, self.coefficients(search.x)


def plain_start(form: CanonicalForm) -> Floats:
    """The factors as axes, with the least-squares slopes and squares, and no interactions."""
    q, regression = form.model.q, form.regression
    axes = np.broadcast_to(np.eye(q), (form.model.p, q, q))
    return form.start(axes, (regression.inverse @ regression.effects).T, np.zeros(q), 0)


def fit_unconstrained(regression: Regression) -> Floats:
    """The coefficients of least squares, found the long way round."""
    try:
        check_noise(regression)
    except InputError as error:
        raise InputError(
            f'The direct method fits the responses together. {error} Or use "fast".'
        ) from None
    form = CanonicalForm(
        Model(len(regression.runs.factors), len(regression.runs.responses)), regression
    )
    deviance, coefficients = form.maximize(plain_start(form), 1000)
    if deviance > 1e-9:
        raise _unsettled()
    return coefficients


def fit_constrained(fast: Constrained) -> Constrained:
    """The direct fit from starts of its own, until one is as good as the fast search's."""
    form = CanonicalForm(fast.model, fast.regression)
    for start in filter(lambda x: np.isfinite(x).all(), _starts(form, fast)):
        with suppress(Undefined):
            deviance, coefficients = form.maximize(start, _STEPS)
            if deviance <= fast.deviance * (1 + 1e-9) + 1e-7:
                return Constrained(fast.regression, fast.model, coefficients)
    raise _unsettled()


def _starts(form: CanonicalForm, fast: Constrained) -> Iterator[Floats]:
    """The canonical forms of mixtures of the responses; and last of all, the fast search's fit."""
    model, regression, terms = form.model, form.regression, form.regression.runs.terms
    surfaces = (regression.inverse @ regression.effects).T
    rng, astray = np.random.default_rng(0), np.arange(_STARTS)[:, None] % 2
    mixed = rng.normal(size=(_STARTS, model.p)) / regression.resid_norms @ surfaces
    mixed += astray * mixed.std(axis=1, keepdims=True) * rng.normal(size=mixed.shape)
    curvature, lead = terms.curvature(mixed), model.q - model.rest
    centers = (np.linalg.pinv(curvature) @ mixed[:, : model.q, None])[..., 0] / -2
    centers *= 1 + astray * rng.normal(scale=5, size=(_STARTS, 1))
    for i, frame in enumerate(leading_frame(model, curvature)):
        rest = frame[:, lead:]
        own = rest @ np.linalg.eigh(rest.T @ terms.curvature(surfaces) @ rest)[1]
        axes = np.concatenate([np.tile(frame[:, :lead], (model.p, 1, 1)), own], axis=2)
        yield form.start(axes, surfaces, centers[i], i % model.p)
    found = shared_form(fast)
    clearest = int((np.abs(found.eigenvalues).sum(axis=1) / regression.resid_norms).argmax())
    yield form.start(found.axes, fast.coefficients.T, found.stationary[clearest], clearest)


def _unsettled() -> FitError:
    return FitError(
        "The direct method did not settle on the optimum, as when a stationary point is at "
        'infinity. Use the default method, "fast".'
    )

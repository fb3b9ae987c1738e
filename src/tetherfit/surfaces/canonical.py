"""Eigenvalues, axes and stationary points of fitted quadratics."""

from typing import NamedTuple

import numpy as np

from tetherfit.core.text import listed, quoted
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.constrained import Constrained
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.regression import Regression

# How many times farther out than the farthest run a stationary point is when it stops describing
# the surface, and the runs see only a ridge.
_DISTANT = 3.0


class Canonical(NamedTuple):
    """A row for each response, in coded units. `doubts` names what is undetermined."""

    eigenvalues: Floats
    axes: Floats
    stationary: Floats
    doubts: list[str]


def own_form(regression: Regression, coefficients: Floats) -> Canonical:
    """Each surface on its own axes, with eigenvalues falling."""
    eigenvalues, axes = np.linalg.eigh(regression.runs.terms.curvature(coefficients.T))
    form = _complete(regression, coefficients, eigenvalues[:, ::-1], axes[..., ::-1])
    tied = (np.diff(eigenvalues) <= _resolution(regression)).any(axis=1)
    if regression.runs.dropped:  # a plane or a ridge is then what was asked for
        form.doubts.clear()
    elif tied.any():
        names = listed(map(quoted, np.array(regression.runs.responses)[tied]))
        form.doubts.append(
            f"The axes of {names} are not unique, because some eigenvalues are equal: any "
            "rotation of those axes among themselves serves as well."
        )
    return form


def shared_form(fit: Constrained) -> Canonical:
    """The surfaces of a constrained fit: a ridge's axes, then those in common, then their own.

    Fixed axes keep their order. Other shared ones come in falling order of λᵀS⁻¹λ, which measures
    an axis's eigenvalues λ against the noise, whatever the responses' order or units.
    """
    model, regression, center = fit.model, fit.regression, fit.center()
    curvature = regression.runs.terms.curvature(fit.coefficients.T)
    frame = np.eye(model.q) if (common := fit.axes()) is None else common.copy()
    given, lead = len(model.fixed_axes), model.q - model.rest
    if model.flat - given > 1:
        frame[:, given : model.flat] = _nearest_factors(frame[:, given : model.flat])
    shared = frame[:, max(model.flat, given) : lead]
    strength = (((shared.T @ curvature @ shared).diagonal(0, 1, 2).T @ fit.whiten) ** 2).sum(axis=1)
    shared[:] = shared[:, np.argsort(-strength)]
    axes = frame[None].repeat(model.p, 0)
    if model.rest:
        rest = frame[:, lead:]
        axes[..., lead:] = rest @ np.linalg.eigh(rest.T @ curvature @ rest)[1][..., ::-1]
    eigenvalues = (axes.mT @ curvature @ axes).diagonal(0, 1, 2).copy()
    eigenvalues[:, : model.flat] = 0
    if center is None:
        form = _complete(regression, fit.coefficients, eigenvalues, axes, model)
    else:
        lost = np.isnan(center).any()
        point = np.tile(np.where(lost, np.nan, center), (len(axes), 1))
        doubts = ["The surfaces share a rising ridge: their stationary point is at infinity."]
        form = Canonical(eigenvalues, orient_axes(axes), point, doubts if lost else [])
    if model.flat and model.fixed_center is None:  # of a ridge's points, the one nearest the runs
        ridge = frame[:, : model.flat]
        form.stationary[:] += (
            (regression.runs.settings.mean(axis=0) - form.stationary) @ ridge @ ridge.T
        )
    if model.values == "eigenvalue_ratios" and model.rest:
        _name_flattened(form, regression)
    return form


def _name_flattened(form: Canonical, regression: Regression) -> None:
    """Say which responses have their factor at its limit of zero."""
    flattened = np.abs(form.eigenvalues).max(axis=1) <= 1e4 * _resolution(regression)[:, 0]
    if flattened.any():
        names = listed(map(quoted, np.array(regression.runs.responses)[flattened]))
        form.eigenvalues[flattened] = 0
        form.doubts[:] = [doubt for doubt in form.doubts if doubt.startswith("The surfaces")]
        form.doubts.append(
            f"The fit makes a plane of {names}, whose curvature is no positive multiple of the "
            "others'. To compare a maximum with a minimum, change the sign of one, or share the "
            "axes too."
        )


def _nearest_factors(axes: Floats) -> Floats:
    """Of the many frames for a ridge of several dimensions, the one that follows the factors."""
    from scipy.linalg import qr

    return axes @ qr(axes.T, pivoting=True)[0]


def _resolution(regression: Regression) -> Floats:
    """For each response, the size of a second-order coefficient that rounding error could give."""
    inverse = regression.inverse[regression.runs.terms.q :]
    return regression.rounding[:, None] * np.sqrt((inverse * inverse).sum())


def orient_axes(axes: Floats) -> Floats:
    """Axes with their largest loading positive."""
    return axes * np.where(axes.max(axis=1) >= -axes.min(axis=1), 1.0, -1.0)[:, None]


def _complete(
    regression: Regression,
    coefficients: Floats,
    eigenvalues: Floats,
    axes: Floats,
    model: Model | None = None,
) -> Canonical:
    """Add the stationary points. An eigenvalue is zero only if it is within rounding error."""
    axes, resolution = orient_axes(axes), _resolution(regression)
    slopes = (coefficients.T[:, None, : axes.shape[1]] @ axes)[:, 0]
    flat = np.abs(eigenvalues) <= resolution
    along = slopes / np.where(flat, np.inf, -2 * eigenvalues)
    stationary = (axes @ along[..., None])[..., 0]
    doubts = []
    if model and model.ridge == "rising":
        stationary[:] = np.nan
    for j in np.flatnonzero(flat[:, model.flat if model else 0 :].any(axis=1)):
        name = quoted(regression.runs.responses[j])
        if (np.abs(slopes[j, flat[j]]) > 100 * resolution[j]).any():
            stationary[j] = np.nan
            doubts.append(f"{name} has no stationary point: it is a rising ridge or a plane.")
        else:
            doubts.append(
                f"{name} is level along a ridge of stationary points. The one given is the "
                "nearest to the centre of the coding."
            )
    return Canonical(np.where(flat, 0, eigenvalues), axes, stationary, doubts)


def kind_of(eigenvalues: Floats, point: Floats, settings: Floats) -> str:
    """What the fitted surface is, as far as runs at these settings are concerned."""
    if np.isnan(point).any() or not eigenvalues.all():
        return "ridge" if eigenvalues.any() else "plane"
    middle = settings.mean(axis=0)
    if np.linalg.norm(point - middle) > _DISTANT * np.linalg.norm(settings - middle, axis=1).max():
        return "distant ridge"
    return point_kind(eigenvalues)


def point_kind(eigenvalues: Floats) -> str:
    if (eigenvalues < 0).all():
        return "maximum"
    return "minimum" if (eigenvalues > 0).all() else "saddle"


def is_inside(point: Floats, settings: Floats) -> bool:
    """Whether a point lies in the convex hull of the settings: is a weighted mean of them."""
    offsets = (settings - point) / np.ptp(settings, axis=0)
    if not ((offsets.min(axis=0) <= 1e-9) & (offsets.max(axis=0) >= -1e-9)).all():
        return False
    from scipy.optimize import nnls

    system = np.vstack([offsets.T, np.ones(len(offsets))])
    return bool(nnls(system, np.eye(len(system))[-1])[1] < 1e-9)

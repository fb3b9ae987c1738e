"""The subspaces of polynomials for any mix of a ridge, shared or fixed axes, and a centre."""

import numpy as np

from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.geometry import Products, Rotation, position
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.terms import terms_of


class Frames:
    """The terms in z = Mᵀx that a model leaves. A point is M above a row of tilts φ.

    A shared centre ties each parabola to its slope, as cos φ·z² + sin φ·z, which reaches a centre
    at infinity. The model's `rest` has one tilt, along its first axis e: there each z·zₑ gains
    sin φ·z/2, and that axis turns to face the centre. So a basis column, and each tangent, is
    ``cosine·cos φ + sine·sin φ`` in the plain terms of z, for one of the tilts or none.

    Unless `linear`, the columns leave the linear terms out.
    """

    dual = False

    def __init__(self, model: Model, linear: bool) -> None:
        q, self._model, self._terms = model.q, model, terms_of(model.q)
        self._rows = slice(0 if linear else q, None)
        self._products = Products(self._terms, self._terms.left, self._terms.right)
        self._lead = lead = model.flat + model.single
        self._tilted = np.arange(model.flat, min(lead + 1, q) if model.center else 0)
        facing = np.arange(lead + 1, q if model.center else 0)
        first, second = model.planes
        self._rotation = Rotation(q, np.append(first, 0 * facing + lead), np.append(second, facing))
        turns = -self._rotation.lean.transpose(2, 0, 1)
        self._generators = (self.plain(np.eye(q) + turns) - self.plain(np.eye(q) - turns)) / 2

        cosine, sine, tilts = self._basis(linear)
        rank, angles = cosine.shape[1], len(turns)
        turned = self._generators @ np.stack([cosine, sine])[:, None]
        angle, moved = np.nonzero(np.abs(turned).sum(axis=(0, 2)))
        leaning, tilt = np.nonzero(tilts[self._tilted].T)
        self._owner = np.append(moved, leaning)  # the basis column of each tangent
        self._cosine = np.hstack([cosine, turned[0, angle, :, moved].T, sine[:, leaning]])
        self._sine = np.hstack([sine, turned[1, angle, :, moved].T, -cosine[:, leaning]])
        self._tilts = tilts[:, np.append(np.arange(rank), self._owner)]
        self.spread: Floats = np.eye(rank)[self._owner]
        self.drive: Floats = np.eye(angles + len(self._tilted))[np.append(angle, angles + tilt)]

    def _basis(self, linear: bool) -> tuple[Floats, Floats, Floats]:
        """The columns' two parts, and which tilt each follows."""
        model, terms, lead = self._model, self._terms, self._lead
        left, right, unit = terms.left, terms.right, np.eye(terms.count)
        kept = np.flatnonzero(((left == right) & (left >= model.flat)) | (left >= lead))
        cosine, left, right = unit[:, model.q + kept], left[kept], right[kept]
        if linear and not model.center:
            cosine = np.hstack(
                [unit[:, model.flat * (model.ridge == "stationary") : model.q], cosine]
            )
        sine, tilts = np.zeros_like(cosine), np.zeros((model.q, cosine.shape[1]))
        tilted = np.flatnonzero(np.isin(left, self._tilted))
        sine[right[tilted], tilted] = np.where(left == right, 1, 0.5)[tilted]
        tilts[left[tilted], tilted] = 1
        return cosine[self._rows], sine[self._rows], tilts

    def plain(self, axes: Floats) -> Floats:
        """The coefficients of each term in z, a column each."""
        q, count = self._terms.q, self._terms.count
        if self._rows.start:
            return self._products(axes)
        plain = np.zeros((len(axes), count, count))
        plain[:, :q, :q], plain[:, q:, q:] = axes, self._products(axes)
        return plain

    def _local(self, point: Floats) -> Floats:
        if not self._tilted.size:
            return self._cosine[None]
        tilts = point[:, -1:] @ self._tilts
        return self._cosine * np.cos(tilts) + self._sine * np.sin(tilts)

    def columns(self, point: Floats) -> Floats:
        plain = self.plain(point[:, :-1])
        return np.concatenate([plain @ self._local(point), plain], axis=2)

    def bend(self, point: Floats, pull: Floats) -> Floats:
        """A second derivative of the basis is a generator of turns applied to a tangent."""
        (angles, size, _), rank = self._generators.shape, self.spread.shape[1]
        pulls = pull[:, self._owner, -size:]
        pairs = (pulls[..., None] * self._local(point).mT[:, rank:, None]).reshape(
            *pulls.shape[:2], -1
        )
        bend = np.zeros((len(point), *2 * self.drive.shape[1:]))
        bend[..., :angles] = self.drive.T @ pairs @ self._generators.reshape(angles, size**2).T
        bend[:, :angles] /= 2
        return bend + bend.mT

    def move(self, point: Floats, step: Floats) -> Floats:
        angles, moved = len(self._generators), point.copy()
        moved[:, :-1] = self._rotation.turn(point[:, :-1], step[:, :angles])
        moved[:, -1, self._tilted] += step[:, angles:]
        return moved

    def point_of(self, surface: Floats) -> Floats:
        """Where the model nearly holds for one surface. Each start picks its own axes to lead."""
        model, q, lead = self._model, self._terms.q, self._lead
        curvature = self._terms.curvature(surface)
        axes = leading_frame(model, curvature)
        point = np.concatenate([axes, 0 * axes[..., :1, :]], axis=-2)
        if model.center:
            eigenvalues = np.vecdot(axes.mT, (curvature @ axes).mT)
            slopes = (surface[..., None, :q] @ axes)[..., 0, :]
            point[..., q, model.flat : lead] = np.arctan2(slopes, eigenvalues)[
                ..., model.flat : lead
            ]
            if model.rest:
                ratios = (slopes / np.where(eigenvalues, eigenvalues, 1e-300))[..., lead:, None]
                turn, length = np.linalg.qr(np.clip(ratios, -1e100, 1e100), "complete")
                point[..., :q, lead:] = axes[..., lead:] @ turn
                point[..., q, lead] = np.arctan(length[..., 0, 0])
        return point

    def axes(self, point: Floats) -> Floats:
        return point[:-1]

    def center(self, point: Floats) -> Floats | None:
        axes, tilts = point[:-1, self._tilted], point[-1, self._tilted]
        return axes @ position(-np.sin(tilts) / 2, np.cos(tilts)) if self._model.center else None


def leading_frame(model: Model, curvature: Floats) -> Floats:
    """The fixed axes and then each curvature's own, shuffled differently along the last batch axis.

    Those of least curvature tend to come where the model has a ridge.
    """
    given, count = model.given_axes, len(model.fixed_axes)
    others = np.linalg.qr(given, "complete").Q[:, count:]
    eigenvalues, axes = np.linalg.eigh(others.T @ curvature @ others)
    if model.flat or model.rest:
        luck = np.random.default_rng(curvature.shape[-3]).normal(size=(2, *eigenvalues.shape[-2:]))
        ranks = (np.abs(eigenvalues) * np.exp(1.5 * luck[0])).argsort().argsort()
        order = np.where(ranks < model.flat - count, -np.inf, luck[1]).argsort()
        axes = np.take_along_axis(axes, order[..., None, :], axis=-1)
    return np.concatenate(
        [np.broadcast_to(given, (*axes.shape[:-2], *given.shape)), others @ axes], axis=-1
    )

"""Surfaces that share their eigenvalues, or the ratios of them, but not their axes.

They have no basis in common, so their canonical forms are searched directly. Response j has the
curvature tⱼ²·MⱼΛMⱼᵀ, in units of its own size, and with a shared centre x₀ its slopes are −2Bⱼx₀.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.surfaces.geometry import Products, Rotation
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.terms import terms_of

_FENCE = 1e-3
_DAMPING = 0.1


class Spectra:
    """A point is one vector: every Mⱼ, then Λ, every tⱼ, and x₀.

    A step has each response's angles, then changes to Λ, and to the tⱼ and x₀ if they are free.
    Derivatives are first taken as if each response had eigenvalues and a centre of its own.
    """

    def __init__(self, model: Model) -> None:
        q, p, self._terms = model.q, model.p, terms_of(model.q)
        self._q, self.responses, self.centred = q, p, model.center
        self.ratios = model.values == "eigenvalue_ratios"
        left, right, pairs = self._terms.left, self._terms.right, self._terms.pairs
        self._rotation = Rotation(q, left[:pairs], right[:pairs])
        self._products = Products(self._terms, left, right)
        self._gaps = 2 * (np.eye(q)[:, left] - np.eye(q)[:, right])
        self._cuts = np.cumsum([p * pairs, q, p * self.ratios, q * model.center])
        self.size = len(left) + q * model.center  # of each response's own coordinates

    def unpack(self, point: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        q, p = self._q, self.responses
        axes, values, factors, center = np.split(point, np.cumsum([p * q * q, q, p]), axis=-1)
        return axes.reshape(*point.shape[:-1], p, q, q), values, factors, center

    def _pack(self, axes: Floats, *rest: Floats) -> Floats:
        return np.concatenate([axes.reshape(*axes.shape[:-3], -1), *rest], axis=-1)

    def _strides(self, values: Floats, center: Floats) -> tuple[Floats, Floats]:
        """What a unit step does to Λ, and to x₀. With ratios, the tⱼ carry the size of Λ."""
        squares = np.vecdot(values, values)[:, None, None]
        stride = np.eye(self._q) * np.sqrt(squares + (1e-300 if self.ratios else 0.01))
        if self.ratios:
            stride -= values[:, None] * values[..., None] / stride[:, :1, :1]
        return stride, np.sqrt(1 + np.vecdot(center, center))[:, None]

    def move(self, point: Floats, step: Floats) -> Floats:
        """A distant centre makes the slopes bend sharply, so such a step is straightened."""
        moved = self._moved(point, step)
        if not self.centred:
            return moved
        before, slopes, chain = self.surfaces(point)
        goal = before + (slopes @ (chain @ step[:, None, :, None]))[..., 0]
        reached, slopes, chain = self.surfaces(moved)
        return self._moved(moved, _towards(slopes @ chain, goal - reached))

    def _moved(self, point: Floats, step: Floats) -> Floats:
        axes, values, factors, center = self.unpack(point)
        angles, of_values, of_factors, of_center, _ = np.split(step, self._cuts, axis=1)
        stride, reach = self._strides(values, center)
        turned = self._rotation.turn(
            axes.reshape(-1, *axes.shape[2:]), angles.reshape(-1, self._terms.pairs)
        )
        return self._pack(
            turned.reshape(axes.shape),
            values + np.matmul(stride, of_values[..., None])[..., 0],
            factors + of_factors if self.ratios else factors,
            center + reach * of_center if self.centred else center,
        )

    def surfaces(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Each response's coefficients; their slopes in its own coordinates, a column each; and
        the slopes of those coordinates in a step."""
        axes, values, factors, center = self.unpack(point)
        count, q, p, pairs = len(point), self._q, self.responses, self._terms.pairs
        own = factors[..., None] ** 2 * values[:, None]
        slopes = self._products(axes.reshape(-1, q, q)).reshape(count, p, pairs + q, -1)
        slopes[..., :pairs] *= (own @ self._gaps)[:, :, None, :pairs]
        coefficients = np.matmul(slopes[..., pairs:], own[..., None])[..., 0]
        if self.centred:
            linear = -2 * (
                center[:, None]
                @ self._terms.curvature(np.eye(pairs + q)).transpose(1, 2, 0).reshape(q, -1)
            ).reshape(count, 1, q, -1)
            shifts = -2 * self._terms.curvature(coefficients)
            coefficients = np.concatenate(
                [(linear @ coefficients[..., None])[..., 0], coefficients], -1
            )
            slopes = np.block(
                [[linear @ slopes, shifts], [slopes, np.zeros((count, p, pairs + q, q))]]
            )

        (stride, reach), (first, second, third, width) = self._strides(values, center), self._cuts
        chain, each = np.zeros((count, p, self.size, width)), np.arange(p)
        chain[:, :, :pairs, :first] = np.eye(first).reshape(p, pairs, first)
        chain[:, :, pairs : pairs + q, first:second] = (
            factors[..., None, None] ** 2 * stride[:, None]
        )
        if self.ratios:
            chain[:, each, pairs : pairs + q, second + each] = 2 * factors.T[..., None] * values
        if self.centred:
            chain[:, :, -q:, third:] = reach[..., None, None] * np.eye(q)
        return coefficients, slopes, chain

    def bend(self, point: Floats, pull: Floats, slopes: Floats) -> Floats:
        """Each response's Hessian of pull·coefficients, in its own coordinates."""
        axes, values, factors, center = self.unpack(point)
        q, pairs, lean = self._q, self._terms.pairs, self._rotation.lean
        own = (factors[..., None] ** 2 * values[:, None]).reshape(-1, q, 1)
        form, bend = pull[..., self._terms.position - pairs - q], np.zeros(slopes.shape)
        if self.centred:
            outer = pull[..., :q, None] * center[:, None, None]
            form = form - outer - outer.mT
            turned = self._terms.curvature(slopes[..., :-q].mT) @ pull[:, :, None, :q, None]
            bend[..., :-q, -q:] = -2 * turned[..., 0]
        form = 2 * (axes.mT @ form @ axes).reshape(-1, q, q)
        flat = bend.reshape(-1, self.size, self.size)
        flat[:, pairs : pairs + q, :pairs] = (form[:, :, None] @ lean)[:, :, 0]
        flat[:, :pairs, :pairs] = (
            self._rotation.bend(own * form, own[..., None] * form[:, None]) / 2
        )
        return bend + bend.mT

    def add_factors_bend(self, point: Floats, gradient: Floats, hessian: Floats) -> None:
        """What the product tⱼ²Λ adds to a Hessian, given the gradient in their own coordinates."""
        _, values, factors, center = self.unpack(point)
        first, second, third, _ = self._cuts
        pull, each = gradient[..., self._terms.pairs :][..., : self._q], np.arange(second, third)
        cross = 2 * factors[..., None] * pull @ self._strides(values, center)[0]
        hessian[:, second:third, first:second] += cross
        hessian[:, first:second, second:third] += cross.mT
        hessian[:, each, each] += 2 * np.vecdot(pull, values[:, None])

    def add_fence(
        self, point: Floats, farthest: Floats, value: Floats, gradient: Floats, hessian: Floats
    ) -> None:
        """Add a cost that is zero as far as `farthest`, and stops a centre bound for infinity."""
        q, center = self._q, self.unpack(point)[3] / farthest
        squares = np.vecdot(center, center)[:, None]
        excess, reach = np.maximum(squares - 1, 0), np.sqrt(farthest**-2 + squares)
        outward = center * reach
        value += _FENCE * excess[:, 0] ** 2
        gradient[:, -q:] += 4 * _FENCE * excess * outward
        across = 2 * (excess > 0)[..., None] * outward[:, None] * outward[..., None]
        hessian[:, -q:, -q:] += 4 * _FENCE * (across + (excess * reach**2)[..., None] * np.eye(q))

    def sizes(self, surfaces: Floats) -> Floats:
        """The unit of each response's eigenvalues. Equal eigenvalues take the smallest."""
        sizes = np.linalg.norm(self._terms.curvature(surfaces), axis=(-2, -1)) + 1e-300
        return sizes if self.ratios else np.broadcast_to(sizes.min(-1, keepdims=True), sizes.shape)

    def farthest(self, surfaces: Floats) -> Floats:
        """How far a centre may be before it counts as at infinity, given the standardized surfaces.

        It is a thousand times the runs' spread, or the distance that the steepest surface needs.
        """
        return 1000 * np.maximum(
            np.linalg.norm(surfaces[..., : self._q], axis=-1).max(-1, keepdims=True), 1
        )

    def point_near(self, surfaces: Floats, weights: Floats, mixing: Floats) -> Floats:
        """Each surface's own axes, with a mean of their eigenvalues and a mixture's centre."""
        curvature = self._terms.curvature(surfaces)
        own, axes = np.linalg.eigh(curvature)
        values = (weights[..., None, :] @ own)[..., 0, :]
        factors, center = np.ones(own.shape[:-1]), np.zeros(values.shape)
        if self.ratios:
            values /= np.linalg.norm(values, axis=-1, keepdims=True) + 1e-300
            factors = np.sqrt(np.maximum(np.vecdot(own, values[..., None, :]), 0.02))
        if self.centred:
            # The point at which the slopes are least, with the responses weighted by `mixing`.
            weighted = curvature * mixing[..., None, None]
            normal = (weighted @ curvature).sum(axis=-3)
            normal += 1e-9 * normal.max(axis=(-2, -1), keepdims=True) * np.eye(self._q)
            pulls = (weighted @ surfaces[..., : self._q, None]).sum(axis=-3)
            center = np.linalg.solve(normal + 1e-300 * np.eye(self._q), pulls)[..., 0] / -2
        return self._pack(axes, values, factors, center)

    def starts(self, surfaces: Floats, index: int, width: int, best: Floats | None) -> Floats:
        """A round's starts from the standardized surfaces, and from others astray.

        Each response's axes have local optima of their own. So every other start is the `best`
        point so far, if there is one, with just one or two responses' axes taken from the new.
        """
        weights, mixing, jitter, changed = _luck(index, width, *surfaces.shape[1:])
        sizes = np.linalg.norm(surfaces[:, None], axis=-1, keepdims=True)
        fresh = self.point_near(surfaces[:, None] + sizes * jitter, weights, mixing)
        if best is not None:
            (axes, *rest), new = self.unpack(best[:, None].repeat(width, 1)), self.unpack(fresh)[0]
            rest[1] = np.where(changed & self.ratios, np.hypot(rest[1], 0.3), rest[1])
            kept = self._pack(np.where(changed[..., None, None], new, axes), *rest)
            fresh[:, 1::2] = kept[:, 1::2]
        return fresh


def _towards(jacobian: Floats, change: Floats) -> Floats:
    """The step that makes most of a change to the coefficients, unless it would be a long one."""
    rows = jacobian.reshape(len(jacobian), -1, jacobian.shape[-1])
    normal = rows.mT @ rows.copy()
    normal += (_DAMPING + 1e-12 * normal) * np.eye(rows.shape[-1])
    step = np.linalg.solve(normal, rows.mT @ change.reshape(len(rows), -1, 1))
    return np.asarray(step[..., 0], float)


@cache
def _luck(
    index: int, width: int, responses: int, terms: int
) -> tuple[Floats, Floats, Floats, Bools]:
    rng = np.random.default_rng(index)
    weights, mixing = rng.dirichlet(np.full(responses, 0.4), (2, width))
    stray = np.array([0, 3, 0.7, 3, 3, 3])[np.arange(width) % 6] / np.sqrt(terms)
    jitter = stray[:, None, None] * rng.normal(size=(width, responses, terms))
    chosen = np.arange(width) // 2 % responses, rng.integers(2 * responses, size=width)
    return weights, mixing, jitter, (np.array(chosen)[..., None] == np.arange(responses)).any(0)


@dataclass(frozen=True)
class Misfit:
    """logdet(I + DᵀD) as a landscape, where D = effects − design·coefficientsᵀ·whiten."""

    spectra: Spectra
    design: Floats
    effects: Floats
    whiten: Floats
    offset: Floats
    farthest: Floats
    noise: float

    @property
    def batch(self) -> int:
        return 4 + 200_000 // self.effects[0].size ** 2

    def move(self, point: Floats, step: Floats) -> Floats:
        return self.spectra.move(point, step)

    def expand(self, problem: Ints, point: Floats) -> tuple[Floats, Floats, Floats]:
        """With K = (I + DᵀD)⁻¹, a change E of D adds

        2 tr(KDᵀE) + tr(KEᵀ(I − DKDᵀ)E) − tr(KDᵀE·KDᵀE).
        """
        coefficients, slopes, chain = self.spectra.surfaces(point)
        (count, p, size), whiten = coefficients.shape, self.whiten[problem]
        misfit = self.effects[problem] - self.design @ coefficients.mT @ whiten
        stack = np.concatenate([misfit, np.broadcast_to(np.eye(p), (count, p, p))], axis=1)
        frame, triangle = np.linalg.qr(stack)
        inside, weights = (
            frame[:, :size],
            whiten @ frame[:, size:],
        )  # DKDᵀ and UKUᵀ are their squares

        moves = (self.design @ slopes).mT.reshape(count, p * size, size)
        along = moves @ inside
        crossed = (along @ weights.mT).reshape(count, p, size, p)
        gradient = -2 * crossed.diagonal(0, 1, 3).mT
        hessian = (moves @ moves.mT.copy() - along @ along.mT.copy()).reshape(
            count, p, size, p, size
        )
        hessian *= (weights @ weights.mT)[:, :, None, :, None]
        hessian -= crossed[..., None] * crossed.transpose(0, 3, 1, 2)[:, :, None]
        pull, each = -weights @ inside.mT @ self.design, np.arange(p)
        if self.spectra.centred:  # a straightened step does not bend along the model
            jacobian = slopes @ chain
            pull -= (jacobian @ _towards(jacobian, pull)[:, None, :, None])[..., 0]
        hessian[:, each, :, each] += self.spectra.bend(point, pull, slopes).swapaxes(0, 1)

        chain = chain.reshape(count, p * size, -1)
        hessian = 2 * chain.mT @ hessian.reshape(count, p * size, -1) @ chain
        if self.spectra.ratios:
            self.spectra.add_factors_bend(point, 2 * (pull[:, :, None] @ slopes)[:, :, 0], hessian)
        value = 2 * np.log(np.abs(triangle.diagonal(0, 1, 2))).sum(axis=1) + self.offset[problem]
        gradient = (gradient.reshape(count, 1, -1) @ chain)[:, 0]
        if self.spectra.centred:
            self.spectra.add_fence(point, self.farthest[problem], value, gradient, hessian)
        return value, gradient, hessian

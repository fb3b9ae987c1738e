"""Models whose best fit has a closed form. Everything is whitened, as `optimum` describes."""

import numpy as np

from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.optimum import Data, Optimum

_NO_POINT = np.zeros(0)


class Whole:
    """Each response may use every term that is left."""

    def fit(self, data: Data, plausible: float) -> Optimum:
        (effects,) = data.effects
        return Optimum(float(data.offset[0]), effects, np.eye(len(effects)), _NO_POINT)

    def tangents(self, data: Data, best: Optimum) -> Floats:
        return data.effects[:0]

    def refit(self, data: Data, truth: Floats, enough: float) -> Floats:
        return data.offset


class Multiples:
    """Surfaces that are multiples of one another: a rank-one regression."""

    def fit(self, data: Data, plausible: float) -> Optimum:
        directions, strength, _ = np.linalg.svd(data.effects[0], full_matrices=False)
        basis, value = directions[:, :1], data.offset[0] + np.log1p(strength[1:] ** 2).sum()
        return Optimum(float(value), basis @ (basis.T @ data.effects[0]), basis, _NO_POINT)

    def tangents(self, data: Data, best: Optimum) -> Floats:
        outside = np.linalg.qr(best.basis, mode="complete")[0][:, 1:]
        return outside.T[:, :, None] * (best.basis.T @ best.fitted)

    def refit(self, data: Data, truth: Floats, enough: float) -> Floats:
        strength = np.linalg.svd(data.effects, compute_uv=False)
        return data.offset + np.log1p(strength[:, 1:] ** 2).sum(axis=1)


class Equal:
    """Surfaces that are the same in the responses' own units: rank one, with the factors known."""

    def fit(self, data: Data, plausible: float) -> Optimum:
        (effects,), (sizes,) = data.effects, self._sizes(data)
        value = float(self.refit(data, _NO_POINT, 0)[0])
        return Optimum(value, effects @ sizes.T @ sizes, effects[:, :0], _NO_POINT)

    def tangents(self, data: Data, best: Optimum) -> Floats:
        return np.eye(len(best.fitted))[..., None] * self._sizes(data)

    def refit(self, data: Data, truth: Floats, enough: float) -> Floats:
        sizes = self._sizes(data)
        strength = np.linalg.svd(data.effects - data.effects @ sizes.mT @ sizes, compute_uv=False)
        return data.offset + np.log1p(strength**2).sum(axis=1)

    def _sizes(self, data: Data) -> Floats:
        """A row of ones, whitened and of unit length."""
        sizes = data.whiten.sum(axis=1, keepdims=True)
        return sizes / np.linalg.norm(sizes, axis=2, keepdims=True)

"""The search for a model's maximum-likelihood fit, to the data or to many simulated data sets.

Everything here is whitened. With the design's factor R and the residuals' factor T, the effects
are C = RβT⁻¹, and a fit Ĉ has deviance n·logdet(I + DᵀD), with D = C − Ĉ. Where the responses
share a basis, the fit is C's projection on a subspace, and only that subspace has to be found.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple, Protocol

import numpy as np

from tetherfit.core.errors import FitError
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.newton import Landscape, polish, search
from tetherfit.solvers.subspace import VolumeRatio
from tetherfit.surfaces.geometry import Geometry
from tetherfit.surfaces.spectra import Misfit, Spectra

_FIT_ROUNDS = (10, 54, *[64] * 15)
# If this many of all the starts reach the best value, a better optimum with a basin as large would
# have been missed with probability e⁻¹².
MIN_FINAL_AGREEING_STARTS = 12
_DRAW_ROUNDS = (3, 4, 8, 16)
_SMOOTH = 45.0  # the strongest effects whose landscape Newton's method crosses in a few steps

# From a round's number and width, the data sets still open, and their best points: its starts.
Starts = Callable[[int, int, Ints, Floats | None], Floats]


class Data(NamedTuple):
    """For each of some data sets: C, T⁻¹, and a number to add to its deviance over n."""

    effects: Floats
    whiten: Floats
    offset: Floats


@dataclass(frozen=True)
class Optimum:
    """A fit, and the deviance over n.

    `basis` is orthonormal, and spans what every response may use freely. The shared `axes` and
    `center` are None unless searched for. It is not `converged` if the search ran out of starts
    before enough of them agreed.
    """

    value: float
    fitted: Floats
    basis: Floats
    point: Floats
    axes: Floats | None = None
    center: Floats | None = None
    converged: bool = True


class Solver(Protocol):
    def fit(self, data: Data, plausible: float) -> Optimum:
        """The global optimum for one data set. A true model could give a `plausible` value."""

    def tangents(self, data: Data, best: Optimum) -> Floats:
        """The ways in which a fit can move, other than within its basis."""

    def refit(self, data: Data, truth: Floats, enough: float) -> Floats:
        """Each simulated data set's least value, or else any of its values under `enough`."""


class Searched(ABC):
    """A model whose fit must be searched for, until `votes` starts agree on the best."""

    votes = 24

    @abstractmethod
    def landscapes(self, data: Data) -> tuple[Sequence[Landscape], Starts]:
        """The objective after any smoothed versions of it, and where to start.

        Precise data that do not fit the model give narrow, curved valleys. Weakening the effects
        widens them, and each stage starts the next inside its valley.
        """

    @abstractmethod
    def _optimum(self, data: Data, value: float, point: Floats) -> Optimum: ...

    def _from_truth(self, data: Data, truth: Floats) -> Floats:
        return np.broadcast_to(truth, (len(data.effects), *truth.shape))

    def fit(self, data: Data, plausible: float) -> Optimum:
        """If the first few starts all reach one value under `plausible`, they are believed.
        Otherwise the best fit may hide in a small basin, and many more are tried.
        """
        converged = False

        def settled(tried: int, agreed: Ints, value: Floats) -> Bools:
            nonlocal converged
            if tried == _FIT_ROUNDS[0]:
                is_settled = (agreed == tried) & (value <= plausible)
            elif tried == sum(_FIT_ROUNDS):
                is_settled = agreed >= MIN_FINAL_AGREEING_STARTS
            else:
                is_settled = agreed >= self.votes
            converged = bool(is_settled.all())
            return is_settled

        stages, starts = self.landscapes(data)
        rounds = (partial(starts, *each) for each in enumerate(_FIT_ROUNDS))
        if (found := polish(stages[-1], search(stages, 1, rounds, settled))) is None:
            raise FitError(
                "The search for the shared model did not settle on an optimum. That can happen "
                "when a response has almost no noise, or the coding is far from the design's own."
            )
        optimum = self._optimum(data, max(float(found.value[0]), 0.0), found.point[0])
        return replace(optimum, converged=converged)

    def refit(self, data: Data, truth: Floats, enough: float) -> Floats:
        """The first start is the truth."""
        (stages, starts), first = self.landscapes(data), self._from_truth(data, truth)
        rounds = [lambda draws, _: first[draws, None]]
        rounds += [partial(starts, *each) for each in enumerate(_DRAW_ROUNDS)]
        return search(stages, len(first), rounds, lambda _, agreed, __: agreed >= 4, enough).value


def _weakenings(strongest: float) -> list[int]:
    return [
        4**level for level in range(int(np.ceil(np.log2(max(strongest / _SMOOTH, 1)) / 2)), -1, -1)
    ]


class SharedBasis(Searched):
    """A model whose responses lie in one subspace, of those that a geometry allows."""

    def __init__(self, geometry: Geometry, design: Floats) -> None:
        self.geometry, self._inverse = geometry, np.linalg.inv(design)
        self._root = self._inverse.T if geometry.dual else design

    def _optimum(self, data: Data, value: float, point: Floats) -> Optimum:
        geometry, rank = self.geometry, self.geometry.spread.shape[1]
        columns = self._root @ geometry.columns(point[None])[0]
        frame = np.linalg.qr(columns[:, :rank], mode="complete")[0]
        basis = frame[:, rank:] if geometry.dual else frame[:, :rank]
        fitted = basis @ (basis.T @ data.effects[0])
        return Optimum(value, fitted, basis, point, geometry.axes(point), geometry.center(point))

    def tangents(self, data: Data, best: Optimum) -> Floats:
        geometry, (count, rank) = self.geometry, self.geometry.spread.shape
        columns = self._root @ geometry.columns(best.point[None])[0]
        recover = np.linalg.pinv(columns[:, :rank])
        change = (columns[:, rank : rank + count] * geometry.drive.T[:, None]) @ geometry.spread
        if geometry.dual:
            return recover.T @ change.mT @ best.fitted
        moved = change @ (recover @ best.fitted)
        return moved - best.basis @ (best.basis.T @ moved)

    def landscapes(self, data: Data) -> tuple[Sequence[Landscape], Starts]:
        directions, found, _ = np.linalg.svd(data.effects)
        strength = np.zeros(data.effects.shape[:2])
        strength[:, : found.shape[1]] = found
        surfaces = (self._inverse @ directions[..., : found.shape[1]]).mT * found[..., None]
        # With their signs fixed, the starts do not depend on the responses' order or units.
        surfaces *= np.sign(np.vecdot(surfaces, np.abs(surfaces)))[..., None]

        roots = directions.mT @ self._root
        strongest, dual = found[:, 0].max(), self.geometry.dual
        stages = []
        for weakening in _weakenings(strongest):
            stretch = np.hypot(1, strength / weakening)
            stretched = roots * (stretch if dual else 1 / stretch)[..., None]
            offset = data.offset + np.log(stretch).sum(axis=1) * (0 if dual else 2)
            both = np.concatenate([stretched[:, None], roots[:, None]], axis=1)
            stages.append(VolumeRatio(self.geometry, both, offset, 1e-14 * (10 + strongest)))

        def starts(index: int, width: int, open_: Ints, best: Floats | None) -> Floats:
            """Points at which the model holds for some mixture of the responses' surfaces."""
            mixing, jitter = _mixtures(index, width, *surfaces.shape[1:])
            mixed = mixing @ surfaces[open_]
            size = np.sqrt(np.vecdot(mixed, mixed))[..., None]
            return self.geometry.point_of(mixed + size * jitter)

        return stages, starts


@cache
def _mixtures(index: int, width: int, responses: int, terms: int) -> tuple[Floats, Floats]:
    """Fixed weights for a round's starts, and for every other start a surface to stray towards."""
    rng = np.random.default_rng(index)
    stray = (np.arange(width) % 2 * (index > 0))[:, None]
    return rng.normal(size=(width, responses)), stray * rng.normal(size=(width, terms))


class SharedSpectrum(Searched):
    """A model whose responses have their own axes, and eigenvalues in common."""

    def __init__(self, spectra: Spectra, design: Floats) -> None:
        self.spectra, self._design = spectra, design
        self.votes = 96 + 8 * spectra.responses  # since it is easy to return to the best point

    def standardized(self, data: Data) -> tuple[Floats, Floats]:
        """The separate surfaces, a row each, in units of their sizes; and T⁻¹ for those units."""
        surfaces = np.linalg.solve(data.whiten.mT, np.linalg.solve(self._design, data.effects).mT)
        sizes = self.spectra.sizes(surfaces)[..., None]
        return surfaces / sizes, sizes * data.whiten

    def landscapes(self, data: Data) -> tuple[Sequence[Landscape], Starts]:
        surfaces, whiten = self.standardized(data)
        strongest = np.linalg.norm(data.effects, axis=(1, 2)).max()
        # Smoothing also hides small basins, of which these landscapes have many: so use less.
        stages = [
            Misfit(
                self.spectra,
                self._design,
                data.effects / by,
                whiten / by,
                data.offset,
                self.spectra.farthest(surfaces),
                1e-14 * (10 + strongest),
            )
            for by in _weakenings(strongest / 16)
        ]

        def starts(index: int, width: int, open_: Ints, best: Floats | None) -> Floats:
            return self.spectra.starts(surfaces[open_], index, width, best)

        return stages, starts

    def _from_truth(self, data: Data, truth: Floats) -> Floats:
        """A draw's own axes are a better start than the true ones."""
        surfaces = self.standardized(data)[0]
        even = np.full(surfaces.shape[:2], 1 / surfaces.shape[1])
        return self.spectra.point_near(surfaces, even, even)

    def _optimum(self, data: Data, value: float, point: Floats) -> Optimum:
        surfaces, (whiten,) = self.standardized(data)
        (coefficients,) = self.spectra.surfaces(point[None])[0]
        fitted = self._design @ coefficients.T @ whiten
        center = self.spectra.unpack(point)[3] if self.spectra.centred else None
        if center is not None and np.linalg.norm(center) > self.spectra.farthest(surfaces)[0]:
            misfit = np.linalg.svd(data.effects[0] - fitted, compute_uv=False)
            value, center = float(data.offset[0] + np.log1p(misfit**2).sum()), np.nan * center
        return Optimum(value, fitted, fitted[:, :0], point, None, center)

    def tangents(self, data: Data, best: Optimum) -> Floats:
        _, (slopes,), (chain,) = self.spectra.surfaces(best.point[None])
        return self._design @ (slopes @ chain).T @ self.standardized(data)[1]

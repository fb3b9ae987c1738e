"""Data sets simulated from a fitted model, and how badly that model fits each of them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.constrained import Constrained
from tetherfit.surfaces.optimum import Data
from tetherfit.surfaces.space import Space


class Refit(NamedTuple):
    """A model on the design, and the point to start its search from."""

    space: Space
    truth: Floats

    def values(self, data: Data, enough: float) -> Floats:
        """`data` may hold more terms than the model constrains."""
        count = self.space.kept if self.space.turn is None else len(self.space.turn)
        narrowed = self.space.narrowed(data._replace(effects=data.effects[:, -count:]))[0]
        return self.space.solver.refit(narrowed, self.truth, enough)


@dataclass(frozen=True)
class Bootstrap:
    """`mean` is the fitted effects in units of the fitted noise, which `whiten` leads to from the
    responses' own. `rotation` turns the simulated errors.

    Neither choice of frame changes the distribution of the deviance. They are made so that a seed
    gives the same draws whatever the order of the runs, factors and responses, and their units.
    """

    narrow: Refit
    wide: Refit | None
    mean: Floats
    whiten: Floats
    rotation: Floats
    nu: int

    @classmethod
    def of(cls, fit: Constrained, wide: Constrained | None = None) -> Bootstrap:
        regression, runs, fitted = fit.regression, fit.regression.runs, fit.fitted
        misfit, unit = fit.effects - fitted, np.eye(fit.model.p)
        pooled_df = regression.df_resid + fit.model.df / fit.model.p
        whiten = np.linalg.inv(np.linalg.qr(np.vstack([unit, misfit]), mode="r")) * pooled_df**0.5

        by_name = runs.terms.reordered(np.argsort(runs.factors))[fit.free :] - fit.free
        rotation, triangle = np.linalg.qr(regression.design[fit.free :, fit.free :][:, by_name])
        rotation *= np.sign(triangle.diagonal())
        # The responses are mixed by the fit's singular vectors, and then by the misfit's.
        _, strength, mixes = np.linalg.svd(fitted @ whiten)
        rank = np.count_nonzero(strength > 1e-10 * strength[0])
        mixes[rank:] = np.linalg.svd(misfit @ whiten @ mixes[rank:].T)[2] @ mixes[rank:]
        whiten = whiten @ mixes.T
        seen = np.hstack([fitted @ whiten[:, :rank], misfit @ whiten[:, rank:]])
        whiten *= np.where(((rotation.T @ seen) ** 3).sum(axis=0) < 0, -1, 1)
        narrow = Refit(fit.space, fit.optimum.point)
        other = None if wide is None else Refit(wide.space, wide.optimum.point)
        return cls(
            narrow, other, fitted @ whiten, fit.whiten @ whiten, rotation, regression.df_resid
        )

    def weakened(self, df: int) -> Bootstrap:
        """The same, with effects of unbiased squared length, for a model of `df` constraints.

        Noise lengthens the fitted effects, and most when Σ rests on few runs.
        """
        p, length = self.mean.shape[1], float((self.mean**2).sum())
        signal = length * max(self.nu - p - 1, 0.5) / (self.nu + df / p) - (self.mean.size - df)
        return replace(self, mean=self.mean * ((signal / length) ** 0.5 if signal > 0 else 0.0))

    def evened(self) -> Bootstrap | None:
        """The same, with a Σ under which the effects are equally strong in all their directions.

        Noise in Σ spreads those strengths apart, and a wider model then gains less by chance. It
        is None if there is only one direction.
        """
        strengths = np.linalg.norm(self.mean, axis=0)
        if (seen := strengths > 1e-9 * strengths.max()).sum() < 2:
            return None
        factors = np.exp(np.log(strengths[seen]).mean()) / np.where(seen, strengths, 1)
        factors[~seen] = 1
        return replace(self, mean=self.mean * factors, whiten=self.whiten * factors)

    def count_extreme(self, observed: float, draws: int, rng: np.random.Generator) -> int:
        """How many simulated data sets give up as much likelihood as the real one.

        A data set is its effects and the triangular factor of its Wishart S, by Bartlett's rule.
        """
        order = np.arange(self.mean.shape[1])
        effects = self.mean + self.rotation @ rng.standard_normal((draws, *self.mean.shape))
        scatter = np.triu(rng.standard_normal((draws, len(order), len(order))))
        scatter[:, order, order] = np.sqrt(rng.chisquare(self.nu - order, (draws, len(order))))
        whiten = np.linalg.inv(scatter)
        data = Data(effects @ whiten, self.whiten @ whiten, np.zeros(draws))
        if self.wide is not None:
            data = data._replace(offset=-self.wide.values(data, -np.inf))
        values = self.narrow.values(data, observed)
        # Where the wider model's search has plainly missed, the draw counts against rejecting.
        return int(((values >= observed) | (values < -1e-3)).sum())

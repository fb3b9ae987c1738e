"""The terms that a model leaves free, those it rules out, and a solver for the ones between."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.closed import Equal, Multiples, Whole
from tetherfit.surfaces.frames import Frames, leading_frame
from tetherfit.surfaces.geometry import CommonAxes, CommonCenter, Geometry
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.optimum import Data, SharedBasis, SharedSpectrum, Solver
from tetherfit.surfaces.regression import Regression
from tetherfit.surfaces.spectra import Spectra
from tetherfit.surfaces.terms import terms_of

_CLOSED: dict[str | None, Solver] = {
    None: Whole(),
    "eigenvalues": Equal(),
    "eigenvalue_ratios": Multiples(),
}


class Space:
    """A model on one design.

    The first `free` terms are the same with or without the constraints, and take no part. Fixed
    axes or a fixed centre rule others out: then the leading columns of `turn` span what is left.
    The solver's centre is in units of `scale`, from `origin`.
    """

    def __init__(self, regression: Regression, model: Model) -> None:
        terms, q = regression.runs.terms, model.q
        self.free = free = q * model.free_slopes
        self.origin, self.scale = np.zeros(q), 1.0
        design, linear = regression.design[free:, free:], not free and model.fixed_center is None
        if model.fixed_center is not None:
            design = design @ terms.recoded(np.array(model.fixed_center), 1.0)[:, q:]
        elif linear:
            # A centre is searched for about the runs themselves, wherever the coding puts them.
            settings = regression.runs.settings
            self.origin, self.scale = settings.mean(axis=0), np.sqrt(settings.var(axis=0).mean())
            design = design @ terms.recoded(self.origin, self.scale)

        searched = bool(model.values and model.rest)
        if not model.values:
            searched = model.center or bool(len(model.planes[0]))
        self.frame = None  # the whole frame, if the model fixes it
        if model.fixed_axes and not len(model.planes[0]):
            self.frame = leading_frame(model, np.zeros((1, q, q)))[0]
        if self.frame is not None and not searched:
            frames = Frames(replace(model, parts=frozenset()), linear)
            point = np.vstack([self.frame, np.zeros(q)])
            design = design @ frames.columns(point[None])[0, :, : frames.spread.shape[1]]
        self.turn, self.kept = None, design.shape[1]
        if self.kept < len(design):
            self.turn, design = np.linalg.qr(design, "complete")
            design = design[: self.kept]

        self.solver: Solver
        if not searched:
            self.solver = _CLOSED[model.values]
        elif model.values:
            self.solver = SharedSpectrum(_spectra(model), design)
        else:
            self.solver = SharedBasis(_geometry(model, linear), design)

    def narrowed(self, data: Data) -> tuple[Data, Floats]:
        """The data for the solver, from that of all the terms that are not free.

        Effects that the model rules out count as residuals. The second part is the triangle that
        undoes the whitening which that adds to the first data set.
        """
        unit = np.eye(data.effects.shape[2])
        if self.turn is None:
            return data, unit
        effects = self.turn.T @ data.effects
        stack = [np.broadcast_to(unit, (len(effects), *unit.shape)), effects[:, self.kept :]]
        triangle = np.linalg.qr(np.concatenate(stack, axis=1)).R
        inverse = np.linalg.inv(triangle)
        added = 2 * np.log(np.abs(triangle.diagonal(0, 1, 2))).sum(axis=1)
        return Data(
            effects[:, : self.kept] @ inverse, data.whiten @ inverse, data.offset + added
        ), triangle[0]

    def widened(self, effects: Floats) -> Floats:
        """The solver's effects, as those of all the terms that are not free."""
        return effects if self.turn is None else self.turn[:, : self.kept] @ effects


_spectra = lru_cache(maxsize=32)(Spectra)


@lru_cache(maxsize=32)
def _geometry(model: Model, linear: bool) -> Geometry:
    """The two commonest models have quicker forms of their own."""
    if not model.flat and not model.fixed_axes:
        if not model.center and not model.rest:
            return CommonAxes(terms_of(model.q))
        if model.center and "axes" not in model.parts:
            return CommonCenter(terms_of(model.q))
    return Frames(model, linear)

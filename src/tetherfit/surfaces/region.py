"""The confidence region of a stationary point, after Box and Hunter."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from tetherfit.core import text
from tetherfit.core.inference import joint_critical
from tetherfit.core.inputs import check_alpha
from tetherfit.core.result import Result
from tetherfit.core.table import Table, TableLike
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.shape import Shape

_STEPS = 200


class StationaryRegion(Result):
    """The settings at which the data allow every slope to be zero.

    They are also the stationary points of the surfaces within an ellipsoid about the fitted one.
    If that holds a surface with an eigenvalue of zero, the region is unbounded.
    """

    _exported = ("response", "alpha", "bounded", "limits")

    def __init__(self, shape: Shape, point: Floats, flat: int, alpha: float) -> None:
        """The first `flat` axes lie along a stationary ridge, and have no slope to test."""
        check_alpha(alpha)
        self.response, self.alpha = shape.surface.name, alpha
        self._surface, self._point = shape.surface, point
        self._axes, self._flat = shape.axes[:, flat:], flat
        self._df = self._surface.df(self._slopes(point[None])[0])
        self._reach = np.sqrt(joint_critical(alpha, self._axes.shape[1], self._df))

    def _slopes(self, coded: Floats) -> Floats:
        return self._axes.T @ self._surface.terms.slopes(coded)

    def _pvalues(self, coded: Floats) -> Floats:
        rows = self._slopes(np.nan_to_num(coded))
        spread, slopes = rows @ self._surface.root, rows @ self._surface.coefficients
        covariance = spread @ spread.mT
        covariance += 1e-14 * covariance.max(axis=(1, 2), keepdims=True) * np.eye(rows.shape[1])
        squares = np.vecdot(slopes, np.linalg.solve(covariance, slopes[..., None])[..., 0])
        found = special.fdtrc(rows.shape[1], self._df, squares / rows.shape[1])
        return np.where(np.isnan(coded).any(axis=1), np.nan, found)

    def pvalue(self, settings: TableLike) -> pd.Series[float]:
        """For each row of settings, the test that it is the stationary point."""
        table, runs = Table(settings), self._surface.runs
        coded = runs.coding.coded(table.numbers(runs.factors))
        return pd.Series(self._pvalues(coded), table.rows.index, name="pvalue")

    def contains(self, settings: TableLike) -> pd.Series[bool]:
        return (self.pvalue(settings) > self.alpha).rename("contains")

    def _farthest(self, rows: Floats) -> Floats:
        """For each linear function, the coefficients in the ellipsoid at which it is greatest."""
        pull = rows @ self._surface.root
        pull *= self._reach / np.maximum(np.linalg.norm(pull, axis=1, keepdims=True), 1e-300)
        return self._surface.coefficients + pull @ self._surface.root.T

    @cached_property
    def bounded(self) -> bool:
        """Whether the region is finite. Each eigenvalue in turn is pushed towards zero."""
        terms = self._surface.terms
        values, axes = np.linalg.eigh(terms.curvature(self._surface.coefficients))
        signs, axes, each = np.sign(values), axes.T, np.arange(terms.q)
        nearest = np.clip(np.count_nonzero(values < 0) - (values < 0), 0, terms.q - 1)
        if self._flat or not signs.all():
            return False
        for _ in range(_STEPS):
            rows = -signs[:, None] * (terms.at(axes) + terms.at(-axes)) / 2
            before, (values, turned) = values, np.linalg.eigh(terms.curvature(self._farthest(rows)))
            values, axes = values[each, nearest], turned[each, :, nearest]
            if (values * signs <= 0).any():
                return False
            if np.allclose(values, before, rtol=1e-7, atol=0):
                break
        return True

    @cached_property
    def _box(self) -> Floats:
        """Each limit is climbed to, over the ellipsoid, from the fitted surface."""
        terms, q = self._surface.terms, self._surface.terms.q
        aims = np.vstack([-np.eye(q), np.eye(q)])
        if not self.bounded:
            return np.repeat([[-np.inf], [np.inf]], q, axis=1)
        surfaces, reached = np.tile(self._surface.coefficients, (2 * q, 1)), np.full(2 * q, -np.inf)
        for _ in range(_STEPS):
            inverse = np.linalg.inv(-2 * terms.curvature(surfaces))
            points = (inverse @ surfaces[:, :q, None])[..., 0]
            before, reached = reached, np.maximum(reached, np.vecdot(points, aims))
            rows = (aims[:, None] @ inverse @ terms.slopes(points))[:, 0]
            surfaces = (surfaces + 3 * self._farthest(rows)) / 4
            if (np.abs(np.vecdot(points, aims) - before) <= 1e-9 * (1 + np.abs(reached))).all():
                break
        return reached.reshape(2, q) * [[-1], [1]]

    @property
    def limits(self) -> pd.DataFrame:
        """The smallest box that holds the region, in natural units: a row a factor."""
        runs = self._surface.runs
        natural = runs.coding.natural(np.vstack([self._point, self._box]))
        return pd.DataFrame(natural.T, list(runs.factors), ["point", "lower", "upper"])

    def _words(self) -> str:
        if not self.bounded:
            return "is unbounded"
        steps, limits = self._surface.runs.coding.step, self.limits
        spans = [
            f"{name} {' to '.join(text.fixed(limits.loc[name].iloc[1:], step, 3))}"
            for name, step in zip(limits.index, steps, strict=True)
        ]
        return f"lies within {text.listed(spans)}"

    def summary(self) -> text.Summary:
        level = f"{100 * (1 - self.alpha):g}% confidence region"
        finding = f"The {level} for the stationary point of {self.response} {self._words()}."
        return text.page(text.title("Stationary point"), text.paragraph(finding))

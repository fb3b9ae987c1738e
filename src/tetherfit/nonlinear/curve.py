"""A curve fitted by least squares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tetherfit.core.columns import errors_of_new_rows
from tetherfit.core.inference import (
    Test,
    build_interval_table,
    compute_symmetric_limits,
    critical,
    joint_critical,
)
from tetherfit.core.inputs import check_alpha, check_interval
from tetherfit.core.labels import Labels
from tetherfit.core.noise import Noise, read_noise
from tetherfit.nonlinear.problem import Problem
from tetherfit.nonlinear.result import NonlinearFit
from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.smooth import Smooth


@dataclass(frozen=True)
class Curve:
    """A model, as a function of x and a vector of parameters, and the data to fit it to."""

    model: Callable[[Any, Any], Any]
    x: Any
    y: Floats
    noise: Noise
    labels: Labels
    # From a user's new x to one that the model takes, and the index of its rows.
    read: Callable[[Any], tuple[Any, Any]]


class CurveFit(NonlinearFit):
    """A nonlinear least-squares fit under constraints. See `NonlinearFit`."""

    _exported = (*NonlinearFit._exported, "misfit", "scale", "test_fit", "left_out")

    def __init__(self, problem: Problem, curve: Curve) -> None:
        super().__init__(problem, curve.labels)
        self._curve = curve
        if np.isnan(self.scale):
            self._doubts.append(
                "No residual degrees of freedom are left to estimate the noise from, so there are "
                "no standard errors. Give sigma, or more points."
            )

    @property
    def nobs(self) -> int:
        return self._curve.y.size

    @property
    def df_resid(self) -> int:
        return self.nobs - self.effective_df

    @property
    def misfit(self) -> float:
        """The sum of squared residuals, weighted as the fit weights them."""
        return 2 * self._best.here.value

    @property
    def scale(self) -> float:
        """The variance of an error of weight one. It is 1 if the noise was stated."""
        return self._curve.noise.scale(self.misfit, self.df_resid)

    @property
    def llf(self) -> float:
        """The normal log-likelihood."""
        return self._curve.noise.llf(self.nobs, self.misfit)

    @property
    def _variance(self) -> float:
        return self.scale

    @property
    def _df(self) -> float:
        return np.inf if self._curve.noise.stated else self.df_resid

    @property
    def _multipliers(self) -> Floats:
        return 2 * self._best.multipliers

    def _rise(self, alpha: float, count: int) -> float:
        return joint_critical(alpha, count, self._df) * self.scale

    def _ratio_test(self, gain: float, df: int, value: float, freedom: int) -> Test:
        if self._curve.noise.stated:
            return Test.of(2 * gain, df)
        left = self.nobs - freedom
        return Test.of(2 * gain, df, 2 * value / left if left > 0 else np.nan, left)

    def _same_data(self, other: Self) -> bool:
        mine, theirs = self._curve, other._curve
        return np.array_equal(mine.y, theirs.y) and mine.noise.same_as(theirs.noise)

    def test_fit(self) -> Test | None:
        """The χ² test of the misfit against the stated noise; None if none was stated."""
        return Test.of(self.misfit, self.df_resid) if self._curve.noise.stated else None

    @cached_property
    def _fitted(self) -> Floats:
        self._check_unchanged()
        with np.errstate(all="ignore"):
            values = self._curve.model(self._curve.x, self._params)
        return np.broadcast_to(values, self._curve.y.shape).copy()

    @property
    def fittedvalues(self) -> Any:
        """The model at the estimates."""
        return self._labels.by_row(self._fitted)

    @property
    def resid(self) -> Any:
        """The data less the fitted values, in the data's own units."""
        return self._labels.by_row(self._curve.y - self._fitted)

    def predict(
        self,
        x: Any = None,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        alpha: float = 0.05,
        sigma: Any = None,
        weights: Any = None,
    ) -> Any:
        """The curve at new x, in the form that the fit was given it. By default, at the x used.

        With `interval`, a frame of "fit", "se", "lower" and "upper" by the delta method, for the
        curve ("confidence") or for one new, independent observation ("prediction"). If the fit's
        points had unequal errors, that needs the new points' `sigma` or `weights`. The curve's
        limits keep to values that the constraints allow.
        """
        check_interval(interval)
        check_alpha(alpha)
        curve = self._curve
        inputs, index = (curve.x, self._labels.index) if x is None else curve.read(x)
        with np.errstate(all="ignore"):
            fitted = self._fitted if x is None else curve.model(inputs, self._params).copy()
            if not fitted.ndim and x is not None:  # a constant model
                fitted = np.full(np.shape(inputs) if index is None else len(index), fitted)
            index = index if index is not None and fitted.shape == (len(index),) else None
            if interval is None:
                return (
                    np.array(fitted)[()] if index is None else pd.Series(fitted, index, copy=True)
                )
            values = self._problem.parameters.smooth(
                lambda p: np.broadcast_to(curve.model(inputs, p), fitted.shape), fitted.size, 0.0
            )
            jacobian = values.jacobian(self._params)[1]
            errors = self._errors(jacobian)
            limits = self._compute_band(values, fitted.ravel(), jacobian, errors, alpha)
        noise = 0.0
        if interval == "prediction":
            if x is not None and self._labels.title:
                sigma, weights = errors_of_new_rows(x, sigma, weights)
            given = read_noise(fitted.size, sigma, weights, None)
            noise = curve.noise.of_new_rows(given, self.scale, x is None)
        noise_factor = critical(alpha, self._df)
        return build_interval_table(fitted.ravel(), errors, limits, noise, noise_factor, index)

    def _compute_band(
        self, model: Smooth, values: Floats, jacobian: Floats, errors: Floats, alpha: float
    ) -> Floats:
        limits = compute_symmetric_limits(values, errors, self._df, alpha)
        is_uncertain = np.isfinite(limits).all(axis=1) & (errors > 0)
        if is_uncertain.any():
            limits[is_uncertain] = self._linearized.compute_band(
                lambda params: model.value(params)[is_uncertain],
                values[is_uncertain],
                jacobian[is_uncertain],
                alpha,
            )
        return limits

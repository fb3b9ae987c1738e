"""A fitted straight line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from tetherfit.core import text
from tetherfit.core.derived import Derived, ParameterFunction
from tetherfit.core.errors import InputError
from tetherfit.core.inference import Test, critical, two_sided
from tetherfit.core.inputs import as_numbers, check_alpha, check_interval, per_row
from tetherfit.core.result import Result
from tetherfit.core.table import Table
from tetherfit.core.text import Summary
from tetherfit.core.wording import misfit_finding, with_error
from tetherfit.linear.slopes import Moments, Slope
from tetherfit.solvers.arrays import Floats

# Each method's title, and when it is the right one.
METHODS = {
    "ols": ("Ordinary least squares", "x is exact or was set, or the aim is to predict y from x"),
    "ma": ("Major axis", "x and y have the same units and errors of the same size"),
    "sma": ("Standard major axis", "each error is in proportion to its variable's spread"),
    "ranged": (
        "Ranged major axis",
        "each error is in proportion to its variable's range, and there are no outliers",
    ),
    "deming": ("Deming", "the ratio of the two error variances is the one given"),
    "york": ("York", "each point's errors are the ones given"),
}
_NAMES = ("intercept", "slope")


@dataclass(frozen=True)
class Points:
    x: Floats
    y: Floats
    moments: Moments
    names: tuple[str, str] = ("x", "y")
    notes: Sequence[str] = ()
    left_out: Sequence[Any] = ()


@dataclass(frozen=True, repr=False, eq=False)
class LineFit(Result):
    """A straight line. Arrays of parameters are in the order (intercept, slope)."""

    _exported = (
        *("method", "params", "bse", "conf_int", "cov_params", "nobs", "df_resid", "r", "pvalue"),
        *("mswd", "test_fit", "left_out", "notes"),
    )

    method: str
    _points: Points
    _slope: Slope
    _pivot: tuple[float, float]  # the point at which the line's height is independent of its slope
    _height_variance: float
    _chi2: float | None = None  # if the errors were stated
    _doubts: Sequence[str] = ()

    @property
    def params(self) -> Floats:
        """The intercept and the slope."""
        return np.array([self._pivot[1] - self.slope * self._pivot[0], self.slope])

    @property
    def intercept(self) -> float:
        """The line's height at x = 0."""
        return float(self.params[0])

    @property
    def slope(self) -> float:
        """The rise in y for a unit of x."""
        return float(self._slope.value)

    @property
    def _root(self) -> Floats:
        height, slope = np.sqrt([self._height_variance, self._slope.variance])
        return np.array([[height, -self._pivot[0] * slope], [0, slope]])

    def cov_params(self) -> Floats:
        """The covariance of the intercept and the slope. For the axes, it is a large-sample one."""
        return self._root @ self._root.T

    @property
    def bse(self) -> Floats:
        """Standard errors. York's are not scaled by the MSWD."""
        return np.linalg.norm(self._root, axis=1)

    @property
    def nobs(self) -> int:
        """The number of points used."""
        return len(self._points.x)

    @property
    def df_resid(self) -> int:
        """The points less two."""
        return self.nobs - 2

    @property
    def _df(self) -> float:
        return self.df_resid if self._chi2 is None else np.inf

    @property
    def r(self) -> float:
        """The correlation of x and y."""
        m = self._points.moments
        return float(np.clip(m.xy / np.sqrt(m.xx) / np.sqrt(m.yy), -1, 1)) if m.yy else np.nan

    @property
    def pvalue(self) -> float:
        """The two-sided test of no correlation, which is the same for every method."""
        with np.errstate(all="ignore"):
            ratio = self.r * np.sqrt(self.df_resid / np.float64(self._points.moments.unexplained))
        return float(two_sided(ratio, self.df_resid))

    @property
    def mswd(self) -> float:
        """York's χ² over its degrees of freedom, near 1 if the errors are right; NaN otherwise."""
        return self._chi2 / self.df_resid if self._chi2 is not None and self.df_resid else np.nan

    def test_fit(self) -> Test | None:
        """York's χ² test of fit; None for the other methods."""
        return None if self._chi2 is None else Test.of(self._chi2, self.df_resid)

    @property
    def fittedvalues(self) -> Floats:
        """The line at each x."""
        return self.predict()

    @property
    def resid(self) -> Floats:
        """Each y less the line."""
        return self._points.y - self.predict()

    @property
    def left_out(self) -> list[Any]:
        """The index labels of a table's rows that had missing values."""
        return list(self._points.left_out)

    @property
    def notes(self) -> list[str]:
        """The fit's warnings, and then how the data were read."""
        return [*self._doubts, *self._points.notes]

    def _slope_limits(self, alpha: float) -> Floats:
        return np.array(self._slope.limits(critical(alpha, self._df)))

    def _height_limits(self, x: Floats, alpha: float, noise: Any = 0) -> Floats:
        """The slope's lopsided interval and the pivot's own, added in quadrature on each side."""
        run = (x - self._pivot[0])[:, None]
        with np.errstate(invalid="ignore"):
            swings = np.sort(np.where(run == 0, 0, run * (self._slope_limits(alpha) - self.slope)))
        own = critical(alpha, self._df) * np.hypot(np.sqrt(self._height_variance), noise)
        return (
            self._pivot[1] + run * self.slope + np.hypot(swings, np.reshape(own, (-1, 1))) * [-1, 1]
        )

    def conf_int(self, alpha: float = 0.05, *, lmodel2: bool = False) -> Floats:
        """Lower and upper limits, a row for the intercept and one for the slope.

        They are infinite if the line could be vertical. With `lmodel2` they are those that R's
        lmodel2 prints. For the axes those ignore the error of the means, and of the slope's sign,
        and so are too narrow.
        """
        if not lmodel2 or self.method in ("ols", "york"):
            return np.vstack([self._height_limits(np.zeros(1), alpha), self._slope_limits(alpha)])
        x, y = self._pivot
        slopes = np.array(self._slope.compute_lmodel2_limits(critical(alpha, self._df)))
        return np.array([(y - slopes * x)[:: -1 if x >= 0 else 1], slopes])

    def predict(
        self,
        x: Any = None,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        alpha: float = 0.05,
        sigma: Any = None,
    ) -> Any:
        """The line at some exact x, or at a table's; by default, at those used.

        With `interval`, a frame of "fit", "se", "lower" and "upper", for the line ("confidence") or
        for a new y ("prediction"). Except for "ols", that needs the new y's error, `sigma`.
        """
        check_interval(interval)
        check_alpha(alpha)
        if isinstance(x, Mapping) or (hasattr(x, "columns") and len(x.columns) > 1):
            x = Table(x).numbers(self._points.names[:1])
        x = self._points.x if x is None else as_numbers(x, "x").ravel()
        fitted = self._pivot[1] + self.slope * (x - self._pivot[0])
        if interval is None:
            return fitted
        noise: Any = 0
        if interval == "prediction":
            if sigma is None and self.method != "ols":
                raise InputError(
                    "This line's scatter mixes the errors of x and y, so a prediction interval "
                    'needs sigma, the error of a new y. To predict from a measured x, use "ols".'
                )
            noise = (
                np.sqrt(self._height_variance * self.nobs)
                if sigma is None
                else per_row(sigma, "sigma", len(x))
            )
        errors = np.sqrt(
            self._height_variance + (x - self._pivot[0]) ** 2 * self._slope.variance + noise**2
        )
        lower, upper = self._height_limits(x, alpha, noise).T
        return pd.DataFrame({"fit": fitted, "se": errors, "lower": lower, "upper": upper})

    def derive(self, function: Callable[[Any], Any]) -> Derived:
        """A NumPy function of (intercept, slope), with its standard error by the delta method."""
        derived = ParameterFunction(function, self.params, _NAMES)
        with np.errstate(all="ignore"):
            errors = np.linalg.norm(derived.jacobian @ self._root, axis=1)
        return derived.build_result(
            errors, self._df, partial(self._compute_function_limits, derived)
        )

    def _compute_function_limits(self, function: ParameterFunction, alpha: float) -> Floats:
        """The range over two half-ellipses, which reach the limits of the slope and the height."""
        from tetherfit.solvers.function_range import find_ranges

        function.check_unchanged()
        count = len(function.values)
        slope_widths = np.abs(self._slope_limits(alpha) - self.slope)
        if np.isinf(slope_widths).any():
            return np.tile([-np.inf, np.inf], (count, 1))
        height_width = critical(alpha, self._df) * np.sqrt(self._height_variance)
        axes = np.array([[1, 0], [-self._pivot[0], 1]])  # a unit change of the height; of the slope

        def find_vertices(rows: Floats) -> Floats:
            gradients = rows @ axes.T
            widths = np.full(gradients.shape, height_width)
            widths[:, 1] = np.where(gradients[:, 1] < 0, *slope_widths)
            lengths = np.linalg.norm(gradients * widths, axis=1, keepdims=True)
            return self.params + (gradients * widths**2 / np.where(lengths, lengths, 1)) @ axes

        functions = function.build_entries(np.arange(count))
        return find_ranges(functions, find_vertices, self.params, self._root)

    def __repr__(self) -> str:
        return f"<LineFit: intercept = {self.intercept:.6g} and slope = {self.slope:.6g}>"

    def summary(self) -> Summary:
        """The findings in plain words, then the table, in 80 columns."""
        (x, y), (title, use) = self._points.names, METHODS[self.method]
        intercept, slope = (
            with_error([v], e)[0] for v, e in zip(self.params, self.bse, strict=True)
        )
        findings = [
            f"{y} = {intercept} {'-' if self.slope < 0 else '+'} {slope.lstrip('-')} × {x}",
            f"This method is right if {use}.",
            correlation_finding(self),
        ]
        if (test := self.test_fit()) is not None and test.df:
            findings.append(f"MSWD = {text.number(self.mswd, 3)}. {misfit_finding(test)}")
        rows = [["", "Estimate", "Std. error", "95% from", "to"]]
        for name, value, error, limits in zip(
            _NAMES, self.params, self.bse, self.conf_int(), strict=True
        ):
            rows.append([name.title(), *with_error([value, error, *limits], error)])
        return text.page(
            text.title(f"{title} line: {y} against {x}", text.counted(self.nobs, "point")),
            text.bullets([*findings, *self._doubts]),
            text.section("Parameters", text.table(rows), text.paragraphs(self._points.notes)),
        )


def correlation_finding(fit: LineFit) -> str:
    if np.isnan(fit.pvalue):
        return "These points give no test of whether x and y are related."
    evidence = f"r = {fit.r:.3f}, {text.p_equals(fit.pvalue)}"
    return (
        f"The correlation is {'clear' if fit.pvalue < 0.05 else 'not clear of zero'} ({evidence})."
    )

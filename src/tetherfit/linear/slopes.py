"""The slope of a straight line by each method, with its variance and its interval."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tetherfit.solvers.arrays import Floats

_PER_DECADE = 16
_LIMIT_RTOL = 1e-12  # of the symmetric interval's half-width
_BRACKET_DISTANCES = 2.0 ** np.arange(-0.5, 24, 0.5)  # in such half-widths
_MAX_APPROXIMATE_SHARE = 0.05  # below it, lmodel2's angle is within 3% of the exact one


class Moments(NamedTuple):
    """Sums of squares and products about the means."""

    xx: float
    xy: float
    yy: float
    left: float  # of the residuals from ordinary least squares, summed directly for accuracy
    df: int

    @property
    def unexplained(self) -> float:
        """1 − r²."""
        return self.left / self.yy if self.yy else np.nan

    def scatter(self, slope: float) -> float:
        """The variance of y about a line through the means."""
        return (
            (self.left + (slope - self.xy / self.xx) ** 2 * self.xx) / self.df
            if self.df
            else np.nan
        )


@dataclass(frozen=True)
class Slope:
    """An estimate with its variance, whose interval is symmetric."""

    value: float
    variance: float

    def limits(self, critical: float) -> tuple[float, float]:
        """The limits. They are infinite if the line could be vertical."""
        reach = critical * np.sqrt(self.variance)
        return self.value - reach, self.value + reach

    def compute_lmodel2_limits(self, critical: float) -> tuple[float, float]:
        return self.limits(critical)


@dataclass(frozen=True)
class StandardAxis(Slope):
    correlation_t: float  # the absolute t statistic of the correlation

    def limits(self, critical: float) -> tuple[float, float]:
        """Pitman's test accepts a slope of either sign, unless the correlation settles the sign."""
        lower, upper = self.compute_lmodel2_limits(critical)
        if self.correlation_t < critical:
            magnitude = max(abs(lower), abs(upper))
            return -magnitude, magnitude
        return lower, upper

    def compute_lmodel2_limits(self, critical: float) -> tuple[float, float]:
        """Pitman's, which are exact for normal data, given the sign."""
        reach = critical * np.sqrt(self.variance)
        middle = np.sign(self.value) * np.hypot(self.value, reach)
        return middle - reach, middle + reach


@dataclass(frozen=True)
class MajorAxis(Slope):
    unit: float  # of y per unit of x, in which the errors are equal
    wobble: float  # the variance of the axis's angle

    def limits(self, critical: float) -> tuple[float, float]:
        """Jolicoeur's, which are exact for normal data: sin 2δ = 2·critical·√wobble.

        δ is the half-width in angle. lmodel2's sin δ = critical·√wobble is kept where they agree.
        """
        share = critical**2 * self.wobble
        if np.isnan(share):
            return np.nan, np.nan
        if 4 * share >= 1:  # the scatter could be circular
            return -np.inf, np.inf
        if share <= _MAX_APPROXIMATE_SHARE:
            lower, upper = self.compute_lmodel2_limits(critical)
        else:
            lower, upper = self._rotate(np.tan(np.arcsin(2 * np.sqrt(share)) / 2))
        return (lower, upper) if lower <= upper else (-np.inf, np.inf)

    def compute_lmodel2_limits(self, critical: float) -> tuple[float, float]:
        """The lower is the greater if the axis may be vertical. NaN if any angle will do."""
        share = critical**2 * self.wobble
        if not share < 1:
            return np.nan, np.nan
        return self._rotate(np.sqrt(share / (1 - share)))

    def _rotate(self, tangent: float) -> tuple[float, float]:
        """The slopes of the axis when it is rotated each way by an angle with this tangent."""
        slope = self.value / self.unit
        lower = (slope - tangent) / (1 + slope * tangent)
        upper = (slope + tangent) / (1 - slope * tangent)
        return self.unit * lower, self.unit * upper


@dataclass(frozen=True)
class YorkSlope(Slope):
    points: YorkPoints

    @np.errstate(all="ignore")
    def limits(self, critical: float) -> tuple[float, float]:
        """The slopes that the score test accepts; see `YorkPoints.compute_score`."""
        from scipy.optimize import brentq

        half_width = critical * np.sqrt(self.variance)

        def compute_excess(distance: float) -> float:
            return abs(self.points.compute_score(self.value + distance * half_width)) - critical

        if not compute_excess(0) < 0:  # the errors are as small as rounding error
            return self.value - half_width, self.value + half_width
        limits = []
        for sign in (-1, 1):
            inside = 0.0
            for outside in sign * _BRACKET_DISTANCES:
                if compute_excess(outside) > 0:
                    break
                inside = outside
            else:  # it accepts a vertical line, and so slopes of either sign
                return -np.inf, np.inf
            distance = brentq(compute_excess, inside, outside, xtol=_LIMIT_RTOL, disp=False)
            limits.append(self.value + distance * half_width)
        return limits[0], limits[1]


class YorkPoints(NamedTuple):
    x: Floats
    y: Floats
    x_variance: Floats
    y_variance: Floats
    covariance: Floats

    def project(self, slope: float) -> tuple[Floats, Floats, Floats]:
        """For the best line of a slope: each point's weight, its residual and its adjusted x."""
        weights = 1 / (self.y_variance - 2 * slope * self.covariance + slope**2 * self.x_variance)
        residuals = self.y - slope * self.x
        residuals -= weights @ residuals / weights.sum()
        shifts = weights * residuals * (slope * self.x_variance - self.covariance)
        return weights, residuals, self.x + shifts

    def compute_score(self, slope: float) -> float:
        """The t statistic, for known errors, of the residuals against the adjusted x.

        At the true slope the two are independent, so it is standard normal however large the
        errors are. Linearizing it at the estimate gives York's standard error.
        """
        weights, residuals, adjusted_x = self.project(slope)
        adjusted_x = adjusted_x - weights @ adjusted_x / weights.sum()
        return float((weights * residuals) @ adjusted_x / np.sqrt(weights @ adjusted_x**2))


def ordinary(m: Moments) -> Slope:
    return Slope(m.xy / m.xx, m.scatter(m.xy / m.xx) / m.xx)


def standard_axis(m: Moments) -> Slope:
    slope = np.sign(m.xy) * np.sqrt(m.yy / m.xx)
    variance = m.left / m.xx / m.df if m.df else np.nan
    return StandardAxis(slope, variance, abs(m.xy / m.xx) / np.sqrt(variance))


def major_axis(m: Moments, unit: float) -> Slope:
    xx, xy, yy = m.xx, m.xy / unit, m.yy / unit**2
    gap = np.hypot(yy - xx, 2 * xy)  # between the eigenvalues
    slope = (yy - xx + gap) / (2 * xy) if yy > xx else 2 * xy / (xx - yy + gap)
    wobble = (xx / gap) * (m.left / unit**2 / gap) / m.df if m.df else np.nan
    return MajorAxis(unit * slope, (unit * (1 + slope**2)) ** 2 * wobble, unit, wobble)


class York(NamedTuple):
    slope: Slope
    x: float  # the point on the line at which its height is independent of its slope
    y: float
    height_variance: float
    chi2: float


def _directions(x: Floats, y: Floats, x_error: Floats, y_error: Floats) -> tuple[float, Floats]:
    """A unit of slope, and rising angles in it that cover every scale on which χ² can turn.

    Those are each point's ratio of errors, and the slopes between points.
    """
    order = np.lexsort((y, x))[:: max(1, len(x) // 50)]
    ratios = np.concatenate(
        [y_error / x_error, np.abs(np.diff(y[order]) / np.diff(x[order])), [y.std() / x.std()]]
    )
    logs = np.log10(ratios[np.isfinite(ratios) & (ratios > 0)])
    logs = logs if logs.size else np.zeros(1)
    middle = np.median(logs)
    low, high = np.clip([logs.min() - middle - 1, logs.max() - middle + 1], -8, 8)
    return 10**middle, np.arctan(np.logspace(low, high, int((high - low) * _PER_DECADE) + 1))


def york(x: Floats, y: Floats, x_error: Floats, y_error: Floats, correlation: Floats) -> York:
    """The line of least χ², with the standard errors of York and others (2004).

    x and y are centred. York's own iteration can cycle or stop at a local minimum, so this scans
    every direction.
    """
    from scipy.optimize import brentq

    points = YorkPoints(x, y, x_error**2, y_error**2, correlation * x_error * y_error)
    unit, turns = _directions(x, y, x_error, y_error)

    def descent(angle: float) -> float:
        weights, gaps, true_x = points.project(unit * np.tan(angle))
        return float((weights * gaps) @ true_x)

    def chi2(slope: float) -> float:
        weights, gaps, _ = points.project(slope)
        return float(weights @ gaps**2)

    angles = np.concatenate(
        [-turns[::-1], turns, [np.pi - turns[-1]]]
    )  # the last is the first again
    falls = np.array([descent(angle) for angle in angles])
    dips = np.flatnonzero((falls[:-1] > 0) & (falls[1:] <= 0))
    found = [
        unit
        * np.tan(
            brentq(
                descent, angles[i], angles[i + 1], xtol=1e-300, rtol=1e-15, maxiter=500, disp=False
            )
        )
        for i in dips
    ]
    slope = min(found, key=chi2, default=np.nan)
    weights, _, true_x = points.project(slope)
    total = weights.sum()
    middle = weights @ true_x / total
    height = weights @ (y + slope * (middle - x)) / total
    variance = 1 / (weights @ (true_x - middle) ** 2)
    estimate = YorkSlope(slope, variance, points)
    return York(estimate, middle, height, 1 / total, chi2(slope))

"""The planned low and high level of a factor whose settings were recorded as measured.

The mean setting at each level is not accurate enough. With settings that scatter by 3% of the step,
it rescales the factor by about 1%, and a test of shared axes on precise responses detects that.
Planned levels are nearly always round numbers, so a round pair is taken when the settings single it
out. Otherwise the means are used, and the standard error of the step is reported with them.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import special

from tetherfit.solvers.arrays import Floats

# Settings that scatter by more than this fraction of the step do not form levels.
MAX_RELATIVE_SCATTER = 0.15
# A setting this many robust standard deviations from its level is a confirmation run or an error.
OUTLIER_THRESHOLD = 6.0
MAX_OUTLIER_FRACTION = 1 / 3
NORMAL_SD_PER_MAD = 1.4826
# Differences under this fraction of the step are floating-point error.
EXACT_RTOL = 1e-9
MAX_ASYMMETRY_SE = 4.0

# Round numbers are multiples of these, times a power of ten.
GRID_MANTISSAS = (1.0, 2.0, 5.0)
# Prior densities, against 1 for adjacent points of a grid: of a round span between levels that are
# offset, as by a biased sensor or in kelvins; and of levels that are not round.
OFFSET_PRIOR = 0.02
NOT_ROUND_PRIOR = 0.15
MIN_POSTERIOR = 0.75


class Levels(NamedTuple):
    """`step_error` is the standard error of the step as a fraction of it; 0 if it is known."""

    low: float
    high: float
    step_error: float = 0.0
    is_measured: bool = False


class _Measurement(NamedTuple):
    value: float
    se: float
    df: int

    def compute_density(self, candidate: float) -> float:
        """The density of Student's t about the value."""
        ratio = (candidate - self.value) / self.se
        kernel = (1 + ratio**2 / self.df) ** (-(self.df + 1) / 2)
        return float(kernel / (np.sqrt(self.df) * special.beta(0.5, self.df / 2) * self.se))


def estimate_levels(low: Floats, high: Floats, middle: Floats) -> Levels | None:
    """The levels about which `low` and `high` scatter, or None if they do not form levels.

    `middle` holds the settings at the center level, if there is one.
    """
    if not len(low) or not len(high):
        return None
    step = (np.median(high) - np.median(low)) / 2
    groups = [group for group in (low, high, middle) if len(group)]
    deviations = [np.abs(group - np.median(group)) for group in groups]
    robust_sd = NORMAL_SD_PER_MAD * np.median(np.concatenate(deviations))
    threshold = EXACT_RTOL * step
    if robust_sd > threshold:
        # With few runs the robust SD can be far too small, and would trim ordinary settings.
        threshold = max(OUTLIER_THRESHOLD * robust_sd, MAX_RELATIVE_SCATTER * step)
    inliers = []
    for group, deviation in zip(groups, deviations, strict=True):
        is_outlier = deviation > threshold
        inliers.append(group if is_outlier.mean() > MAX_OUTLIER_FRACTION else group[~is_outlier])

    df = sum(len(group) - 1 for group in inliers)
    if not df:
        return None
    sd = np.sqrt(sum(len(group) * group.var() for group in inliers) / df)
    if sd > MAX_RELATIVE_SCATTER * step:
        return None
    low, high = inliers[:2]
    if sd <= EXACT_RTOL * step:
        return Levels(float(np.median(low)), float(np.median(high)))

    span_se = sd * np.sqrt(1 / len(low) + 1 / len(high))
    span = _Measurement(high.mean() - low.mean(), span_se, df)
    center = _Measurement((high.mean() + low.mean()) / 2, span_se / 2, df)
    if len(middle):
        center = _pool_center(center, inliers[2], sd)
    mean_levels = Levels(low.mean(), high.mean(), span_se / span.value, is_measured=True)
    return _find_round_levels(span, center) or mean_levels


def _pool_center(midpoint: _Measurement, middle: Floats, sd: float) -> _Measurement:
    """Average the midpoint with the center runs, unless the levels are unevenly spaced."""
    variances = np.array([midpoint.se**2, sd**2 / len(middle)])
    if abs(middle.mean() - midpoint.value) > MAX_ASYMMETRY_SE * np.sqrt(variances.sum()):
        return midpoint
    value = np.average([midpoint.value, middle.mean()], weights=1 / variances)
    return _Measurement(float(value), (1 / variances).sum() ** -0.5, midpoint.df)


def _find_round_levels(span: _Measurement, center: _Measurement) -> Levels | None:
    """The levels whose span has a posterior probability of at least `MIN_POSTERIOR`, if any.

    On a grid of spacing g, a span of k·g has prior mass g/k, which favors the coarser grids. A
    center that puts both levels on the grid has a further factor of g.
    """
    span_weights: dict[float, float] = defaultdict(float)
    center_weights: dict[float, dict[float, float]] = defaultdict(lambda: defaultdict(float))
    for spacing in _list_grid_spacings(2 * span.se, 1.5 * span.value):
        nearest_multiple = round(span.value / spacing)
        for multiple in range(max(nearest_multiple - 1, 1), nearest_multiple + 2):
            round_span = _round_to_decimal(multiple * spacing)
            round_low = spacing * round((center.value - round_span / 2) / spacing)
            round_center = _round_to_decimal(round_low + round_span / 2)
            weight = spacing * span.compute_density(round_span) / multiple
            pair_weight = weight * spacing * center.compute_density(round_center)
            span_weights[round_span] += OFFSET_PRIOR * weight + pair_weight
            center_weights[round_span][center.value] += OFFSET_PRIOR * weight
            center_weights[round_span][round_center] += pair_weight

    best_span = max(span_weights, key=span_weights.__getitem__, default=0.0)
    if span_weights[best_span] < MIN_POSTERIOR * (NOT_ROUND_PRIOR + sum(span_weights.values())):
        return None
    best_center = max(center_weights[best_span], key=center_weights[best_span].__getitem__)
    return Levels(best_center - best_span / 2, best_center + best_span / 2, is_measured=True)


def _list_grid_spacings(minimum: float, maximum: float) -> list[float]:
    exponents = np.arange(np.floor(np.log10(minimum)), np.ceil(np.log10(maximum)))
    spacings = np.outer(10.0**exponents, GRID_MANTISSAS).ravel()
    return spacings[(minimum <= spacings) & (spacings <= maximum)].tolist()


def _round_to_decimal(value: float) -> float:
    """Remove floating-point error, so that 3 × 0.1 and 6 × 0.05 are one number."""
    return float(f"{value:.12g}")

"""The centre and step that turn each factor's natural units into coded ones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.names import place_among
from tetherfit.core.text import quoted
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.surfaces.levels import Levels, estimate_levels

GivenCoding = Mapping[str, Sequence[float]]

# Settings within this fraction of a factor's range are at one level. The margin keeps a setting at
# exactly a tenth of the range from depending on its units.
LEVEL_WIDTH = 0.1 + 1e-9
END_GAP_COUNT = 3


class Coding(NamedTuple):
    center: Floats
    step: Floats

    def coded(self, natural: Floats) -> Floats:
        return (natural - self.center) / self.step

    def natural(self, coded: Floats) -> Floats:
        return self.center + self.step * coded


class CodingEstimate(NamedTuple):
    """By factor: the relative standard error of the step, which is 0 if the planned levels are
    known; and whether the settings scatter about those levels."""

    coding: Coding
    step_errors: Floats
    is_measured: Bools


def find_coding(
    settings: Floats, factors: Sequence[str], given: GivenCoding | None
) -> CodingEstimate:
    """The design's own coding, with the factorial levels at ±1, overridden where one is given.

    Factorial runs are those off-center in two or more factors. Their levels, unlike the whole
    range, do not change when an axial run is lost.
    """
    count = len(settings)
    middle = [(count - 1) // 2, count // 2]
    ranked = np.partition(settings, [0, *middle, count - 1], axis=0)
    median = (ranked[middle[0]] + ranked[middle[1]]) / 2
    off_center = np.abs(settings - median) > LEVEL_WIDTH * (ranked[-1] - ranked[0])
    is_factorial = off_center.sum(axis=1) >= 2
    factorial = settings[is_factorial]
    low = factorial.min(axis=0, initial=np.inf)
    high = factorial.max(axis=0, initial=-np.inf)

    if not ((low < median) & (median < high)).all():
        levels = [_find_outer_levels(column, column) for column in settings.T]
    elif (off_center[is_factorial] & (factorial != low) & (factorial != high)).any():
        levels = _find_factorial_levels(settings, off_center, median)
    else:
        levels = list(map(Levels, low, high, strict=True))
    low, high, step_errors, is_measured = map(np.array, zip(*levels, strict=True))

    # A factor that never changes is refused later, with the rest of what the design lacks.
    coding = Coding((low + high) / 2, np.where(high > low, (high - low) / 2, 1.0))
    if given is not None:
        overridden = _override(coding, factors, given)
        step_errors[overridden] = 0
        is_measured[overridden] = False
    return CodingEstimate(coding, step_errors, is_measured)


def _find_factorial_levels(settings: Floats, off_center: Bools, median: Floats) -> list[Levels]:
    """Each factor's levels in the distinct factorial runs, where these are not all the same."""
    is_factorial = off_center.sum(axis=1) >= 2
    is_factorial[is_factorial] = ~pd.DataFrame(settings[is_factorial]).duplicated().to_numpy()
    is_axial = off_center & (off_center.sum(axis=1, keepdims=True) == 1)

    def find_levels(i: int, extra_settings: Floats) -> Levels:
        column = settings[:, i]
        outer = np.append(column[is_factorial & off_center[:, i]], extra_settings)
        below = outer[outer < median[i]]
        above = outer[outer > median[i]]
        low = _find_common_level(below)
        high = _find_common_level(above)
        if low is not None and high is not None:
            return Levels(low, high)
        levels = estimate_levels(below, above, column[~off_center[:, i]])
        if levels is not None:
            return levels
        levels = _find_outer_levels(column[is_factorial], column)
        return levels._replace(
            low=levels.low if low is None else low, high=levels.high if high is None else high
        )

    levels = [find_levels(i, np.empty(0)) for i in range(len(median))]
    steps = np.array([(each.high - each.low) / 2 for each in levels])
    is_known = np.array([each.step_error == 0 for each in levels])
    axial_distances = np.abs((settings - median) / steps)[is_axial & is_known]
    if len(axial_distances):
        # Factors have one axial distance, so the axial runs measure the step too.
        for i in np.flatnonzero(~is_known & [each.is_measured for each in levels]).tolist():
            offsets = (settings[is_axial[:, i], i] - median[i]) / np.median(axial_distances)
            levels[i] = find_levels(i, median[i] + offsets)
    return levels


def _find_common_level(settings: Floats) -> float | None:
    """The level of two thirds of the settings: a confirmation run or an error does not count."""
    values, counts = np.unique(settings, return_counts=True)
    common = values[3 * counts >= 2 * len(settings)]
    return float(common[0]) if len(common) else None


def _find_outer_levels(settings: Floats, column: Floats) -> Levels:
    """The lowest and highest level of `settings`, which are part or all of `column`."""
    values = np.sort(settings)
    span = values[-1] - values[0]
    below = values[values <= values[0] + LEVEL_WIDTH * span]
    above = values[values >= values[-1] - LEVEL_WIDTH * span]
    if span and min(len(below), len(above)) > 1:
        gap = min(values[len(below)] - below[-1], above[0] - values[-len(above) - 1])
        if 0 < 2 * max(np.ptp(below), np.ptp(above)) < gap:
            levels = estimate_levels(below, above, values[:0])
            if levels is not None:
                return levels

    if has_repeated_levels(column) or len(values) <= END_GAP_COUNT:
        return Levels(values[0], values[-1])
    # Scattered settings stop short of the planned limits by about one gap between them.
    end_gaps = np.hypot(values[END_GAP_COUNT] - values[0], values[-1] - values[-1 - END_GAP_COUNT])
    return Levels(values[0], values[-1], end_gaps / (END_GAP_COUNT * span))


def has_repeated_levels(column: Floats) -> bool:
    """Whether at least half of a factor's settings occur more than once."""
    counts = np.unique_counts(column).counts
    return bool(2 * counts[counts > 1].sum() >= len(column))


def _override(coding: Coding, factors: Sequence[str], given: GivenCoding) -> list[int]:
    """Put the given centers and steps into `coding`, and return those factors' indices."""
    if not isinstance(given, Mapping):
        raise InputError('The coding must be a dict of (centre, step), such as {"time": (85, 5)}.')
    indices = []
    for name, pair in given.items():
        i = place_among(name, factors, "factor")
        try:
            center, step = np.asarray(pair, dtype=float).tolist()
        except TypeError, ValueError:
            center = step = np.nan
        own = f"({coding.center[i]:g}, {coding.step[i]:g})"
        if np.ndim(center) or not (np.isfinite(center) and 0 < step < np.inf):
            raise InputError(
                f"The coding of {quoted(name)} is {pair!r}. Give a centre and a positive step, "
                f"such as the design's own {own}."
            )
        if abs(center - coding.center[i]) > 1e3 * coding.step[i] or not (
            1e-6 <= step / coding.step[i] <= 1e6
        ):
            raise InputError(
                f"The coding ({center:g}, {step:g}) of {quoted(name)} is too far from its settings "
                f"to keep the fit accurate. Give one nearer the design's own {own}."
            )
        coding.center[i], coding.step[i] = center, step
        indices.append(i)
    return indices

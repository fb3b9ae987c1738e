"""The arithmetic evidence that a row holds a statistic of a group of other rows.

Evidence is −log10 of the probability that a run would agree with the statistic as closely.
"""

import warnings
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints

NO_MATCH = -np.inf
AMBIGUOUS_SCORE = 1.3  # a probability of 0.05
SUM_AND_MEAN = 2  # numbers of statistics to try
COMMON_STATISTICS = 8
_NEAR_SUM_RTOL = 0.15

_MISMATCH_PENALTY = 1.5  # for each column that disagrees, such as one of ratios
_MIN_PARTIAL_EVIDENCE = 3.0
_RARE_STATISTIC_PENALTY = 1.3  # about 20 statistics besides the sum and the mean are tried
_MAX_CHANCE = 0.6
_MAX_TOL_IN_SD = 0.25
_MIN_SUM_TO_MAX_RATIO = 3.0
_DOUBLING_RTOL = 0.002
_MAX_FACTOR_LEVELS = 5
_CENTER_RTOL = 0.01
_SYMMETRY_RTOL = 1e-9
_ROUND_SUM_EVIDENCE = 1.5
_MIN_STANDARD_COUNT = 3
_UNUSUAL_VALUE_EVIDENCE = 1.0
_SAMPLE_SIZE = 30
_STRICT_MEAN_RTOL = 0.002
_EXTRA_DIGITS_RATIO = 500  # three more decimals than any run has


class RunningSums:
    """Cumulative sums, which rule out most rows without a pass over their group."""

    def __init__(self, values: Floats, rows: Ints) -> None:
        self._values = values  # columns × all rows
        self._rows = rows
        self._sums: dict[int, tuple[Floats, Ints]] = {}

    def probe_row(
        self, index: int, group: range, is_run: Bools, is_strict: bool = False
    ) -> Iterator[bool]:
        """Yield whether the last and the middle number of a row are near a sum or mean of runs."""
        row = self._values[:, self._rows[index]]
        skipped = group.start + np.flatnonzero(~is_run[group.start : group.stop])
        columns = np.flatnonzero(np.isfinite(row)).tolist()
        for column in (columns[-1], columns[(len(columns) - 1) // 2]):
            total, count = (
                sums[group.stop] - sums[group.start] - (sums[skipped + 1] - sums[skipped]).sum()
                for sums in self._get_sums(column)
            )
            value = row[column]
            tol = _STRICT_MEAN_RTOL * abs(value)
            if not is_strict:
                neighbor = np.nan_to_num(self._values[column, self._rows[group.start]])
                tol = max(_get_last_digit_unit(value), _get_last_digit_unit(neighbor))
            is_sum = abs(value - total) <= tol + _NEAR_SUM_RTOL * abs(total)
            yield is_sum or abs(value * count - total) <= tol * count

    def filter_ranges(self, index: int, ranges: list[list[int]]) -> list[list[int]]:
        """Return the `ranges` (start, stop) whose sum or mean the row's last number may be."""
        row = self._values[:, self._rows[index]]
        column = int(np.flatnonzero(np.isfinite(row))[-1])
        bounds = np.array(ranges, np.intp).reshape(-1, 2)
        totals, counts = (np.diff(sums[bounds])[:, 0] for sums in self._get_sums(column))
        errors = np.minimum(np.abs(totals - row[column]), np.abs(totals / counts - row[column]))
        return bounds[errors <= _get_last_digit_unit(row[column])].tolist()

    def _get_sums(self, column: int) -> tuple[Floats, Ints]:
        if column not in self._sums:
            values = self._values[column, self._rows]
            is_finite = np.isfinite(values)
            sums = np.cumulative_sum(np.where(is_finite, values, 0), include_initial=True)
            self._sums[column] = (sums, np.cumulative_sum(is_finite, include_initial=True))
        return self._sums[column]


def _get_last_digit_unit(value: float) -> float:
    """Return the place value of the last digit: 0.01 for 7.05, and 10 for both 610 and 600."""
    number = Decimal(f"{value:.13g}").normalize()
    return 10.0 ** min(int(number.as_tuple().exponent), max(number.adjusted() - 1, 0))


def _get_column_units(group: Floats) -> Floats:
    """Return the place value of the last digit in each column of `group`, from a sample."""
    samples = [column[np.isfinite(column)][:_SAMPLE_SIZE] for column in group.T]
    return np.array([min(map(_get_last_digit_unit, sample), default=0) for sample in samples])


def compute_evidence(
    row: Floats, group: Floats, is_marked: bool, statistic_count: int | None
) -> float:
    """Return the evidence for the best statistic of `group` (rows × columns), or `NO_MATCH`.

    A row that `is_marked` by its position may be rounded further than its column, and disagree
    in some columns. Only the first `statistic_count` statistics are tried.
    """
    is_compared = np.isfinite(row)
    if len(group) > 1:  # a number that names the group is repeated, not summarized
        is_compared &= ~(group == row).all(axis=0)
    if not is_compared.any() or np.isnan(group[:, is_compared]).all(axis=0).any():
        return NO_MATCH
    row = row[is_compared]
    group = group[:, is_compared]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        errors = np.abs(_compute_statistics(group, statistic_count) - row)
        means = np.nanmean(group, axis=0)
        filled = np.where(np.isnan(group), means, group)
        row_units = np.array([_get_last_digit_unit(value) for value in row])
        units = _get_column_units(group)
        min_tol = 0.51 * np.minimum(row_units, units) + 1e-12 * np.abs(row)

        # The cells may have been rounded after the statistic was computed from them.
        root_count = np.sqrt(len(group))
        max_tol = _MAX_TOL_IN_SD * filled.std(axis=0)
        own_tol = row_units / 2 if is_marked else min_tol
        tols = np.tile(np.minimum(own_tol + units / 2, max_tol), (len(errors), 1))
        tols[1] = np.minimum(own_tol + units / root_count, max_tol)
        tols[0] = np.minimum(row_units / 2 + units * root_count, max_tol * root_count)
        tols[2:4] = (
            np.maximum(np.where(row == 0, 0, row_units), units) / 2
        )  # an extreme is one of the cells
        # The next step of a twofold dilution series is nearly the sum of the others.
        tols[0, np.isclose(row, 2 * filled.max(axis=0), _DOUBLING_RTOL, 0)] = 0
        is_match = errors <= np.maximum(tols, min_tol)

        scales = np.tile(_compute_residual_scales(filled - means), (len(errors), 1))
        scales[0] = _compute_residual_scales(filled) * root_count
        chances = 2 * np.maximum(errors, min_tol) / (np.sqrt(2 * np.pi) * scales)
        chances = np.fmax(chances, (group == row).mean(axis=0))
        evidence = -np.log10(np.minimum(chances, _MAX_CHANCE))
    # A run is seldom written with more decimals than its column, or larger than all the others.
    evidence[1, row_units < units] += _UNUSUAL_VALUE_EVIDENCE
    evidence[0, np.abs(row) > np.abs(filled).max(axis=0)] += _UNUSUAL_VALUE_EVIDENCE / 2
    # The top standard of a calibration may be the sum of the others, as 10 is of 1 to 4.
    is_round = (row % 10 == 0) & (row > filled.max(axis=0)) & ~_is_outsize(row, filled)
    if is_round[0] and len(group) >= _MIN_STANDARD_COUNT:
        evidence[0] = _ROUND_SUM_EVIDENCE / len(row)
    is_center = _is_factor_center(row, filled)
    is_midpoint = _is_midpoint(row, filled)
    first_midpoint = is_midpoint.argmax()
    midpoint_evidence = AMBIGUOUS_SCORE
    if len(row) > 1:  # a check standard may repeat the middle one
        midpoint_evidence = min(evidence[1, first_midpoint], AMBIGUOUS_SCORE)
    evidence[:, is_center | is_midpoint] = 0
    if is_midpoint.any() and not is_center.any():  # a series seldom ends at its middle
        evidence[1, first_midpoint] = midpoint_evidence

    totals = np.where(is_match, evidence, -_MISMATCH_PENALTY).sum(axis=1)
    is_valid = is_match.all(axis=1)
    if is_marked:
        is_valid |= totals >= _MIN_PARTIAL_EVIDENCE
    elif _is_outsize(row, filled).any():  # a total may be numbered as if it were a run
        is_valid[0] |= totals[0] >= _MIN_PARTIAL_EVIDENCE
    totals[2:] = np.maximum(totals[2:] - _RARE_STATISTIC_PENALTY, 0)
    if is_match[:2].any(axis=0).all():  # sums in some columns, and means in the others
        mixed = np.where(is_match[:2], evidence[:2], 0).max(axis=0).sum()
        return float(max(mixed, totals[is_valid].max(initial=0)))
    return float(totals[is_valid].max(initial=NO_MATCH))


def is_center_run(row: Floats, group: Floats) -> bool:
    """Return whether `row` is at the center of a factor, or at the centroid of a mixture."""
    return bool(_is_factor_center(row, group).any())


def has_extra_digits(row: Floats, group: Floats) -> bool:
    """Return whether `row` has far more decimals than `group`, as a formula's result has."""
    row_units = _get_column_units(row[None])
    has_more = row_units * _EXTRA_DIGITS_RATIO < _get_column_units(group)
    return bool((has_more & np.isfinite(row) & ~_is_factor_center(row, group)).any())


def is_near_sums(row: Floats, group: Floats) -> bool:
    """Return whether `row` is outsize and near the sums, as a total is after a cell is edited."""
    sums = np.nansum(group, axis=0)
    is_near = _is_outsize(row, group) & (np.abs(row - sums) <= _NEAR_SUM_RTOL * np.abs(sums))
    return bool(2 * is_near.sum() > np.isfinite(row).sum())


def _is_factor_center(row: Floats, group: Floats) -> Bools:
    """Return the columns that have a few replicated levels, whose mean `row` holds."""
    level_counts = np.array([len(set(column)) for column in group[:_SAMPLE_SIZE].T])
    is_factor = (level_counts > 1) & (level_counts <= min(_MAX_FACTOR_LEVELS, len(group) - 1))
    return is_factor & (np.abs(row - group.mean(axis=0)) <= _CENTER_RTOL * np.ptp(group, axis=0))


def _is_midpoint(row: Floats, group: Floats) -> Bools:
    """Return the columns that are symmetric about `row`, as an evenly spaced series is."""
    tol = _SYMMETRY_RTOL * np.ptp(group, axis=0)
    midranges = (group.min(axis=0) + group.max(axis=0)) / 2
    return (np.abs(row - midranges) <= tol) & (np.abs(row - group.mean(axis=0)) <= tol)


def _is_outsize(row: Floats, group: Floats) -> Bools:
    return np.abs(row) > _MIN_SUM_TO_MAX_RATIO * np.abs(np.nan_to_num(group)).max(axis=0)


def _compute_statistics(group: Floats, statistic_count: int | None) -> Floats:
    """Return statistics × columns, the commonest first."""
    mean = np.nanmean(group, axis=0)
    statistics = [np.nansum(group, axis=0), mean]
    if statistic_count != SUM_AND_MEAN:
        from scipy.special import stdtrit

        count = np.isfinite(group).sum(axis=0)
        sd = np.nanstd(group, axis=0, ddof=1)
        population_sd = np.nanstd(group, axis=0)
        se = sd / np.sqrt(count)
        get_percentiles = np.nanpercentile if np.isnan(group).any() else np.percentile  # faster
        minimum, maximum, median, *quartiles = get_percentiles(group, [0, 100, 50, 25, 75], axis=0)
        geometric_mean = np.exp(np.nanmean(np.log(np.where(minimum > 0, group, np.nan)), axis=0))
        statistics += [minimum, maximum, median, count, sd, geometric_mean, *quartiles, se]
        statistics += [population_sd, sd**2, population_sd**2, sd / mean, 100 * sd / mean]
        statistics.append(maximum - minimum)
        for margin in (1.96 * se, stdtrit(count - 1, 0.975) * se):
            statistics += [margin, mean - margin, mean + margin]
    return np.array(statistics[:statistic_count], float)


def _compute_residual_scales(group: Floats) -> Floats:
    """Return each column's root mean square after a regression on the columns to its left.

    A response that follows its factors agrees when they do, which is no further evidence.
    """
    scales = np.sqrt((group**2).mean(axis=0))
    count = min(group.shape[1], len(group) - 1)
    diagonal = np.diag(np.linalg.qr(group[:, :count], mode="r")) if count else np.zeros(0)
    scales[:count] = np.abs(diagonal) / np.sqrt(len(group) - np.arange(count))
    return scales

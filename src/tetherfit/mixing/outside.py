"""The test of whether a sample lies outside the mixtures of the sources.

With fractions x, residuals r, measurement errors σ and source standard deviations s, the statistic

    Q(x) = Σⱼ rⱼ² / (σⱼ² + Σᵢ xᵢ² sᵢⱼ²)

is χ² at the true fractions, with one degree of freedom for each tracer present. Its minimum over x
is no larger, so comparing the minimum with the χ² quantile bounds the false-alarm rate.
"""

from dataclasses import replace

import numpy as np

from tetherfit.mixing.block import Block, Variants
from tetherfit.mixing.model import Model
from tetherfit.solvers.arrays import Bools, Floats, Ints

FALSE_ALARM_RATE = 0.01
# Without a stated sigma: the tolerance on a residual, as a share of the sources' range, and the
# number of the sources' standard deviations that is added to it.
_RANGE_TOLERANCE = 0.1
_SOURCE_DEVIATIONS = 3
_MAX_ITERATIONS = 8
_STATISTIC_RTOL = 0.02


def find_outside(block: Block) -> Bools:
    """Return which samples the sources cannot make. A sample with no answer is not outside."""
    from scipy.special import chdtri

    model = block.model
    if model.weighting != "sigma":
        return _exceeds_range_tolerance(block)
    quantiles = chdtri(1 + np.arange(len(model.tracers)), FALSE_ALARM_RATE)
    thresholds = np.append(np.inf, quantiles)[block.used()]
    if model.source_sigma is None:
        return block.misfit > thresholds

    is_outside = _evaluate_statistic(model, block.data, block.z)[0] > thresholds
    indices = np.flatnonzero(is_outside)
    if len(indices):
        is_outside[indices] = _minimum_exceeds(block, indices, thresholds[indices])
    return is_outside


def _minimum_exceeds(block: Block, indices: Ints, thresholds: Floats) -> Bools:
    """Return whether the minimum of Q exceeds `thresholds`, for the samples at `indices`.

    The fit weights by σ alone, so it does not minimize Q.
    """
    model = block.model
    assert model.source_sigma is not None
    data, allowed, penalties = block.select_inputs(indices)
    # No mixture has a larger variance than its most variable source. One solve with those weights
    # gives a lower bound on Q, which decides the distant samples without a matrix for each.
    max_sigma = np.hypot(model.sigma, model.source_sigma.max(axis=0))
    lower_bound = Block(replace(model, sigma=max_sigma), data, allowed, penalties)
    exceeds = np.ones(len(indices), bool)
    active = np.flatnonzero(lower_bound.misfit <= thresholds)
    exceeds[active] = _descend(block, indices[active], lower_bound.z[active], thresholds[active])

    # Q is not convex: it can have another minimum toward each source with a large variance.
    source_count = len(model.sources)
    for fractions in np.eye(source_count):
        active = active[exceeds[active]]
        starts = lower_bound.z[active]
        starts[:, :source_count] = fractions
        exceeds[active] = _descend(block, indices[active], starts, thresholds[active])
    return exceeds


def _evaluate_statistic(model: Model, data: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    """Return Q, and the residuals and variances (samples × tracers) that it sums."""
    residuals = np.nan_to_num(data.T - model.center - model.compute_offsets(z))
    variances = model.sigma**2 + model.compute_source_variances(z)
    statistics = (residuals**2 / variances).sum(axis=1) + model.compute_mass_cost(z)
    return statistics, residuals, variances


def _descend(block: Block, indices: Ints, z: Floats, thresholds: Floats) -> Bools:
    """Return whether Q stays above `thresholds` through Gauss-Newton steps from z.

    z only sets the first weights, so it need not satisfy `allowed`.
    """
    model = block.model
    assert model.source_sigma is not None
    exceeds = np.ones(len(indices), bool)
    active = np.arange(len(indices))
    previous_statistics = np.full(len(indices), np.inf)
    for iteration in range(_MAX_ITERATIONS):
        data, allowed, penalties = block.select_inputs(indices[active])
        statistics, residuals, variances = _evaluate_statistic(model, data, z)
        if iteration > 0:
            exceeds[active[statistics <= thresholds[active]]] = False
        changes = np.abs(previous_statistics - statistics)
        continues = exceeds[active] & (changes > _STATISTIC_RTOL * statistics)
        if not continues.any():
            break
        # The most likely deviations of the sources, given z, linearize Q about z.
        fractions = z[:, : len(model.sources), None]
        shifts = model.source_sigma**2 * fractions * (residuals / variances)[:, None]
        targets = data + (fractions * shifts).sum(axis=1).T
        targets[:, ~continues] = np.nan  # not solved
        variants = Variants(np.arange(len(z)), shifts, model.sigma / np.sqrt(variances))
        z = Block(model, targets, allowed, penalties, variants=variants).z
        is_solved = ~np.isnan(z[:, 0])
        z = z[is_solved]
        active = active[is_solved]
        previous_statistics = statistics[is_solved]
    return exceeds


def _exceeds_range_tolerance(block: Block) -> Bools:
    model = block.model
    tolerances = _RANGE_TOLERANCE * np.ptp(model.values, axis=0)
    if model.source_sigma is not None:
        deviations = np.sqrt(model.compute_source_variances(block.z))
        tolerances = tolerances + _SOURCE_DEVIATIONS * deviations
    misses_tracer = (block.compute_squared_residuals() > tolerances**2).any(axis=1)
    return misses_tracer | (np.abs(block.mass() - 1) > _RANGE_TOLERANCE)

"""Profile-likelihood limits of fractions and amounts, which hold on and near their bounds.

For a quantity hᵀz, T(t) is the minimum cost subject to hᵀz = t, minus the overall minimum. A limit
is the t at which T reaches a χ² quantile. Far from the bounds that has one degree of freedom.
Where fixing hᵀz also moves other entries of z onto or off zero, it has one for each dimension in
which the two solutions can differ: given their faces, T is a sum of about that many squared normal
deviates. benchmarks/draws.py measures the coverage.

The constraint hᵀz = t is imposed as one more tracer with a large weight, so the batched solver
does the work, and that tracer's residual gives the derivative of T.
"""

from dataclasses import replace

import numpy as np

from tetherfit.mixing.block import Block, Variants
from tetherfit.mixing.model import Model
from tetherfit.solvers.arrays import Floats, Ints

_CONSTRAINT_WEIGHT = 300  # relative to the longest column of the weighted matrix
_UNBOUNDED_START = 100  # the first trial of an amount: its distance from the estimate, in scales
_BOUND_RTOL = 1e-3  # a trial that is met to this share of the scale is feasible
_STATISTIC_RTOL = 1e-3
_MAX_ITERATIONS = 30
_MAX_EXPANSION = 4  # of the distance from the estimate, in one iteration


class LikelihoodProfile:
    """The profiles of all the model's quantities, for the samples in `data` (tracers × samples).

    `variances` (samples × tracers) are those of the measurements plus those of the sources.
    """

    def __init__(
        self,
        model: Model,
        data: Floats,
        allowed: Floats | None,
        penalties: Floats | None,
        variances: Floats,
    ) -> None:
        self._model = model
        self._variances = variances
        self._weights = model.sigma / np.sqrt(self._variances)
        indices = np.arange(data.shape[1])
        variants = self._get_variants(indices, self._weights)
        self._optimum = Block(model, data, allowed, penalties, variants=variants)
        self._min_costs = self._compute_costs(self._optimum, indices)
        self._ties = self._optimum.ranges(list(model.quantities))

    def find_limits(self, alpha: float) -> Floats:
        """Return the lower and upper limits at the level 1 − alpha, as 2 × samples × quantities."""
        from scipy.special import chdtri

        quantiles = chdtri(np.maximum(np.arange(len(self._model.tracers) + 1), 1), alpha)
        searches = [self._search(index, quantiles) for index in range(len(self._model.quantities))]
        return np.stack(searches, axis=-1)

    def _search(self, quantity_index: int, quantiles: Floats) -> Floats:
        """Return the limits of one quantity, as 2 × samples.

        This is Newton's method on log T against the log of the distance from the estimate. It runs
        inward from the bounds, because T may be below its quantile there and yet above the smaller
        quantile that applies nearer the estimate.
        """
        model = self._constrain_model(quantity_index)
        coefficients = list(self._model.quantities.values())[quantity_index]
        scale = self._model.quantity_scales[quantity_index]
        sample_count = len(self._min_costs)
        directions = np.repeat([-1, 1], sample_count)
        origins = self._ties[..., quantity_index].ravel()
        bounds = np.repeat(self._model.quantity_bounds[:, quantity_index], sample_count)
        limits = np.where(np.isinf(bounds), origins + directions * _UNBOUNDED_START * scale, bounds)

        active = np.flatnonzero(np.isfinite(origins) & (origins != limits))
        trials = limits[active]
        thresholds = np.full(len(limits), -np.inf)
        for iteration in range(_MAX_ITERATIONS):
            if not len(active):
                break
            samples = active % sample_count
            block = self._solve_constrained(model, samples, trials)
            values = block.z @ coefficients
            statistics = self._compute_costs(block, samples) - self._min_costs[samples]
            degrees = self._count_lost_dimensions(block, samples, coefficients)
            # A step that overshoots says nothing of the degrees of freedom at the limit.
            updates = statistics >= thresholds[active] * (1 - _STATISTIC_RTOL)
            thresholds[active[updates]] = quantiles[degrees[updates]]
            ratios = statistics / thresholds[active]

            # `limits` holds the innermost point known to be on or beyond the limit.
            offsets = trials - values
            if iteration == 0:
                is_infeasible = np.abs(offsets) > _BOUND_RTOL * scale
                limits[active[is_infeasible]] = values[is_infeasible]
                continues = ratios > 1 + _STATISTIC_RTOL
            else:
                is_beyond = ratios >= 1 - _STATISTIC_RTOL
                limits[active[is_beyond]] = values[is_beyond]
                continues = np.abs(ratios - 1) > _STATISTIC_RTOL

            distances = values - origins[active]
            derivatives = 2 * offsets / model.sigma[-1] ** 2
            with np.errstate(divide="ignore", invalid="ignore"):
                exponents = np.fmax(derivatives * distances / statistics, 1)
                factors = np.fmin(ratios ** (-1 / exponents), _MAX_EXPANSION)
            trials = origins[active] + factors * distances
            if iteration > 0:
                trials += offsets
            active = active[continues]
            trials = trials[continues]
        return limits.reshape(2, sample_count)

    def _constrain_model(self, quantity_index: int) -> Model:
        """Return the model with the quantity as a last tracer."""
        model = self._model
        name = list(model.quantities)[quantity_index]
        source_values, ratios = np.split(model.quantities[name], [len(model.sources)])
        column_norm = np.linalg.norm(model.offsets / model.sigma, axis=1).max() or 1
        sigma = model.quantity_scales[quantity_index] / (_CONSTRAINT_WEIGHT * column_norm)
        processes = replace(
            model.processes, ratios=np.column_stack([model.processes.ratios, ratios])
        )
        return replace(
            model,
            tracers=[*model.tracers, name],
            values=np.column_stack([model.values, source_values]),
            sigma=np.append(model.sigma, sigma),
            processes=processes,
        )

    def _solve_constrained(self, model: Model, samples: Ints, trials: Floats) -> Block:
        data, allowed, penalties = self._optimum.select_inputs(samples)
        weights = np.pad(self._weights, ((0, 0), (0, 1)), constant_values=1)
        variants = self._get_variants(samples, weights)
        return Block(model, np.vstack([data, trials]), allowed, penalties, variants=variants)

    def _get_variants(self, samples: Ints, weights: Floats) -> Variants | None:
        if self._model.source_sigma is None:
            return None
        return Variants(samples, tracer_weights=weights)

    def _compute_costs(self, block: Block, samples: Ints) -> Floats:
        """Return the cost of the measured tracers and the penalties."""
        squares = block.compute_squared_residuals()[:, : len(self._model.tracers)]
        return (squares / self._variances[samples]).sum(axis=1) + block.compute_penalty_cost()

    def _count_lost_dimensions(self, block: Block, samples: Ints, coefficients: Floats) -> Ints:
        """Return the dimension of the smallest face that holds both solutions, minus that on which
        the constrained one is free to move."""
        support = block.z > 0
        dimensions = support.sum(axis=1) - 1
        # The constraint removes a dimension unless the quantity is constant on the support.
        can_vary = (support & (coefficients != 0)).any(axis=1)
        source_count = len(self._model.sources)
        can_vary &= (support & (coefficients == 0))[:, :source_count].any(axis=1)
        dimensions[can_vary] -= 1
        joint_dimensions = (support | (self._optimum.z[samples] > 0)).sum(axis=1) - 1
        joint_dimensions = np.minimum(joint_dimensions, self._optimum.used()[samples])
        return np.maximum(joint_dimensions - np.maximum(dimensions, 0), 1)

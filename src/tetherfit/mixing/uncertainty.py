"""How far the answers move when the samples and the sources are drawn again within their errors."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import check_alpha
from tetherfit.core.parallel import Seed, generator, parallel_map
from tetherfit.mixing.block import SOLVED, Block, Variants
from tetherfit.mixing.model import Model, per_tracer, read_source_sigma
from tetherfit.mixing.profile import LikelihoodProfile
from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.blends.solve import APART

MOST_DRAWS = 100_000
_SOLVES = 400_000  # in one batch
_MIN_BATCH_SIZE = 200  # samples; the profile has a fixed cost for each batch
_SE_ALPHA = 0.05  # estimate ± 1.96·se contains the profile interval of this level, at any `alpha`
_SE_QUANTILE = 1.959964


@dataclass(frozen=True)
class Draws:
    """Errors for the tracers (draws × tracers), and any for the sources (draws × their values).

    Every sample gets the same draws, so that its interval does not depend on the other samples.
    """

    model: Model
    error_model: Model  # `model` with the measurement errors as `sigma`, and exact mass
    errors: Floats
    shifts: Floats | None
    alpha: float

    @classmethod
    def of(
        cls, model: Model, count: int, alpha: float, sigma: Any, source_sigma: Any, rng: Seed
    ) -> Draws:
        check_alpha(alpha)
        if not isinstance(count, Integral) or not 2 / alpha - 1 <= count <= MOST_DRAWS:
            raise InputError(
                f"draws is {count!r}. For this interval, give a whole number from "
                f"{int(np.ceil(2 / alpha - 1))} to {MOST_DRAWS:,}."
            )
        if sigma is None and model.weighting != "sigma":
            raise InputError(
                "Uncertainties need the measurement errors, which weights and the sources' spread "
                "do not give. State each tracer's sigma."
            )
        noise = (
            model.sigma
            if sigma is None
            else per_tracer(sigma, "sigma", model.tracers, model.unused)
        )
        # Numbers are dealt out by name, so that a seed means the same in any order.
        stream = generator(rng)
        tracers, sources = (np.argsort(np.argsort(each)) for each in (model.tracers, model.sources))
        errors, shifts = noise * stream.standard_normal((count, len(tracers)))[:, tracers], None
        deviations = model.source_sigma
        if source_sigma is not None:
            deviations = read_source_sigma(source_sigma, model)
        if deviations is not None:
            normal = stream.standard_normal((count, *model.values.shape))
            shifts = deviations * normal[:, sources][..., tracers]
        error_model = replace(model, sigma=noise, mass_weight=None, source_sigma=deviations)
        return cls(model, error_model, errors, shifts, alpha)

    def run(self, block: Block, n_jobs: int = 1, progress: str | None = None) -> Floats:
        """For each sample, every quantity's standard error, lower limit and upper limit."""
        count, live = len(self.model.quantities), np.flatnonzero(block.reason == SOLVED)
        size = int(np.clip(len(live) / 16, _MIN_BATCH_SIZE, max(1, _SOLVES // len(self.errors))))
        batches = [live[first : first + size] for first in range(0, len(live), size)]
        jobs = [block.select_inputs(indices) for indices in batches]
        found = np.full((len(block.reason), 3 * count), np.nan)
        results = parallel_map(self._batch, jobs, [*map(len, batches)], n_jobs, progress)
        for result, samples in zip(results, batches, strict=True):
            found[samples] = result
        return found

    def _batch(self, data: Floats, allowed: Floats | None, penalties: Floats | None) -> Floats:
        """Return the union of the percentile interval, the profile interval and the tie range.

        The draws follow the estimator whatever its weights, but near zero they inherit its bias
        and understate its error. The profile holds there.
        """
        names = list(self.model.quantities)
        fit = Block(self.model, data, allowed, penalties)
        errors, percentiles, variances = self._simulate(data, allowed, penalties)
        profile = LikelihoodProfile(self.error_model, data, allowed, penalties, variances)
        limits = profile.find_limits(_SE_ALPHA)
        if self.error_model.source_sigma is not None:
            # A source may be present up to its upper limit, and then adds that much variance.
            upper_fractions = np.nan_to_num(limits[1, :, : len(self.model.sources), None])
            deviations = (upper_fractions * self.error_model.source_sigma).max(axis=1)
            upper_variances = self.error_model.sigma**2 + deviations**2
            if (upper_variances > variances).any():
                variances = np.maximum(variances, upper_variances)
                profile = LikelihoodProfile(self.error_model, data, allowed, penalties, variances)
                limits = profile.find_limits(_SE_ALPHA)
        half_widths = np.abs(limits - fit.values(names)).max(axis=0)
        errors = np.fmax(errors, half_widths / _SE_QUANTILE)
        if self.alpha != _SE_ALPHA:
            limits = profile.find_limits(self.alpha)

        ties = fit.ranges(names)
        errors[~(ties[1] - ties[0] <= APART * self.model.quantity_scales)] = np.nan
        lower = np.min([percentiles[0], limits[0], ties[0]], axis=0)
        upper = np.max([percentiles[1], limits[1], ties[1]], axis=0)
        return np.stack([errors, lower, upper], axis=2).reshape(data.shape[1], -1)

    def _simulate(
        self, data: Floats, allowed: Floats | None, penalties: Floats | None
    ) -> tuple[Floats, Floats, Floats]:
        """Return the draws' standard deviations, percentile limits and mean tracer variances.

        Where a draw ties, the lower limit uses its minimum and the upper limit its maximum.
        """
        draw_count = len(self.errors)
        sample_count = data.shape[1]
        names = list(self.model.quantities)
        drawn = (data[:, None] + self.errors.T[..., None]).reshape(len(data), -1)
        rules = [a if a is None else np.tile(a, (draw_count, 1)) for a in (allowed, penalties)]
        variants = None
        if self.shifts is not None:
            variants = Variants(np.arange(draw_count).repeat(sample_count), self.shifts)
        block = Block(self.model, drawn, rules[0], rules[1], variants=variants)

        values = block.values(names).reshape(draw_count, sample_count, -1)
        ranges = block.ranges(names).reshape(2, draw_count, sample_count, -1)
        # A draw that did not converge is omitted from the moments, and is in both tails.
        is_solved = (block.reason == SOLVED).reshape(draw_count, sample_count, 1)
        solved_counts = np.maximum(is_solved.sum(axis=0), 2)
        means = values.sum(axis=0, where=is_solved) / solved_counts
        variances = ((values - means) ** 2).sum(axis=0, where=is_solved) / (solved_counts - 1)
        tails = np.stack([ranges[0], -ranges[1]])
        tails[np.isnan(tails)] = -np.inf
        rank = int((draw_count + 1) * self.alpha / 2 + 1e-9) - 1
        limits = np.partition(tails, rank, axis=1)[:, rank]
        lower_bounds, upper_bounds = self.model.quantity_bounds
        limits = np.stack(
            [np.maximum(limits[0], lower_bounds), np.minimum(-limits[1], upper_bounds)]
        )

        source_variances = self.error_model.compute_source_variances(np.nan_to_num(block.z))
        source_variances = source_variances.reshape(draw_count, sample_count, -1).mean(axis=0)
        return np.sqrt(variances), limits, self.error_model.sigma**2 + source_variances

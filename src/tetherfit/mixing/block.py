"""A block of samples, unmixed: arrays with a row a sample, and NaN where there is no answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tetherfit.mixing.model import Model
from tetherfit.mixing.rules import Rule, allowances, penalties_of
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.blends.problem import Blends
from tetherfit.solvers.blends.signs import Branches

REASONS = (
    "",
    "no usable tracer",
    "no source allowed",
    "a rule lacks its value",
    "the solver did not converge",
)
SOLVED, NO_TRACER, NO_SOURCE, NO_RULE, NOT_CONVERGED = range(len(REASONS))
_BAN = 1e60  # a larger penalty would overflow


@dataclass(frozen=True)
class Recipe:
    """How to unmix a block, given the tracers' columns and then those that the rules read."""

    model: Model
    allowed: Sequence[Rule]
    penalties: Sequence[Rule]

    def __call__(self, *given: Any) -> Block:
        shape = np.broadcast_shapes(*map(np.shape, given))
        count, sources = len(self.model.tracers), len(self.model.sources)
        columns = np.empty((len(given), *shape))
        for i, part in enumerate(given):
            columns[i] = part
        columns = columns.reshape(len(given), -1)
        allowed = allowances(self.allowed, columns, sources) if self.allowed else None
        penalties = penalties_of(self.penalties, columns, sources) if self.penalties else None
        return Block(self.model, columns[:count], allowed, penalties, shape)


class Variants(NamedTuple):
    """Modified copies of a model. Sample i is solved with the variant `indices[i]`."""

    indices: Ints
    source_shifts: Floats | None = None  # variants × sources × tracers, added to the sources
    tracer_weights: Floats | None = None  # variants × tracers, multiplying 1/σ


class Block:
    """`data` is tracers × samples. `variants` affect the solution only, not the residuals."""

    def __init__(
        self,
        model: Model,
        data: Floats,
        allowed: Floats | None = None,
        penalties: Floats | None = None,
        shape: tuple[int, ...] = (),
        variants: Variants | None = None,
    ) -> None:
        self.model, self.data, self.shape = model, data, shape
        self.allowed, self.penalties, self.present = allowed, penalties, ~np.isnan(data)
        self.reason = NO_TRACER * np.array(~self.present.any(axis=0), np.int8)
        if penalties is not None and (banned := penalties > _BAN).any():
            allowed = np.where(banned, 0.0, 1.0 if allowed is None else allowed)
            penalties = np.where(banned, 0, penalties)
        for rules in (allowed, penalties):
            if rules is not None:
                self.reason[np.isnan(rules).any(axis=1) & (self.reason == SOLVED)] = NO_RULE
        if allowed is not None:
            self.reason[~allowed.any(axis=1) & (self.reason == SOLVED)] = NO_SOURCE
        self._live: Any = (
            np.flatnonzero(self.reason == SOLVED) if self.reason.any() else slice(None)
        )

        self._units = [
            np.append(np.ones(len(model.sources)), signs * model.strides)
            for signs in model.processes.branches()
        ]
        held = None if penalties is None else penalties[self._live]
        self._branches = Branches(self._problems(allowed, variants), held, self._units)
        self._held, self.z = held, self._spread(self._branches.z, np.nan)
        self.tied: Bools = self._spread(self._branches.tied, False)
        self.reason[np.isnan(self.z[:, 0]) & (self.reason == SOLVED)] = NOT_CONVERGED

    def _problems(self, allowed: Floats | None, variants: Variants | None) -> list[Blends]:
        """One for each choice of signs. Samples with one variant and pattern share a matrix."""
        model, live, count = self.model, self._live, len(self.data)
        data, present = self.data[:, live], self.present[:, live]
        which, kinds = np.zeros(data.shape[1], np.intp), np.array([2**count - 1])
        if len(which) and (variants is not None or not present.all()):
            codes = (2.0 ** np.arange(count) @ present).astype(np.intp)
            which, kinds = pd.factorize(
                codes if variants is None else variants.indices[live] << count | codes
            )
        self._which, self._patterns = which, (kinds[:, None] >> np.arange(count)) % 2

        shifts = np.zeros((len(kinds), 1, 1))
        if variants is not None and variants.source_shifts is not None:
            shifts = variants.source_shifts[kinds >> count]
        weights = None
        rows = self._patterns
        if variants is not None and variants.tracer_weights is not None:
            weights = variants.tracer_weights[variants.indices[live]]
            rows = rows * variants.tracer_weights[kinds >> count]
        rows = np.pad(rows, ((0, 0), (0, 1)), constant_values=1)[:, model.order, None]

        weighted = np.ones((len(model.order) + 1, len(which)))
        for row, i in zip(weighted, model.order, strict=False):
            if i == count:
                row *= model.mass_weight or 0
            else:
                np.subtract(data[i], model.center[i], out=row)
                row /= model.sigma[i]
                row[~present[i]] = 0
                if weights is not None:
                    row *= weights[:, i]
        targets, usable = np.ascontiguousarray(weighted.T), None
        if allowed is not None:
            more = ((0, 0), (0, len(model.strides)))
            usable = np.pad(allowed[live] > 0, more, constant_values=True)
        fixed = (len(model.sources), model.mass_weight is None, which, targets, usable)
        return [
            Blends.of(model.matrices(shifts, signs) * rows, *fixed)
            for signs in model.processes.branches()
        ]

    def select_inputs(self, indices: Ints) -> tuple[Floats, Floats | None, Floats | None]:
        """Return `data`, `allowed` and `penalties` of the samples at `indices`."""
        allowed = None if self.allowed is None else self.allowed[indices]
        penalties = None if self.penalties is None else self.penalties[indices]
        return self.data[:, indices], allowed, penalties

    def _spread(self, values: Any, blank: Any) -> Any:
        """From the samples that have an answer, to all."""
        if isinstance(self._live, slice):
            return values
        whole = np.full((len(self.reason), *values.shape[1:]), blank)
        whole[self._live] = values
        return whole

    def values(self, names: Sequence[str]) -> Floats:
        """Some sources, groups or processes. A process that changes no tracer in hand is NaN."""
        model, sources = self.model, len(self.model.sources)
        if list(names) == model.sources:
            return self.z[:, :sources].copy()
        sums = model.sums(names)
        found = self.z @ sums.T
        for i in np.flatnonzero(sums[:, sources:].any(axis=1)):
            changed = sums[i, sources:] @ np.abs(model.processes.ratios) > 0
            found[~self.present[changed].any(axis=0), i] = np.nan
        return found

    def ranges(self, names: Sequence[str]) -> Floats:
        """The least and greatest of each among the ties, as 2 × samples × names."""
        ratios = self.model.weighted_ratios
        open_ = self._branches.tied
        if len(ratios):
            ranks = np.linalg.matrix_rank(ratios * self._patterns[:, None], rtol=1e-10)
            open_ = open_ | (ranks < len(ratios))[self._which]
        found = self._branches.ranges(np.flatnonzero(open_), self.model.sums(names))
        return np.array([self._spread(side + 0.0, np.nan) for side in found])

    def fitted(self) -> Floats:
        """NaN in a tracer that a process of unknown amount changes."""
        processes, found = (
            self.model.processes,
            self.model.compute_offsets(self.z) + self.model.center,
        )
        for changed in processes.membership @ np.abs(processes.ratios) > 0:
            found[np.ix_(~self.present[changed].any(axis=0), changed)] = np.nan
        return found

    def resid(self) -> Floats:
        return (self.data - self.model.center[:, None] - self.model.compute_offsets(self.z).T).T

    def mass(self) -> Floats:
        return self.z @ (np.arange(self.z.shape[1]) < len(self.model.sources))

    def compute_squared_residuals(self) -> Floats:
        """Return samples × tracers, with zero for a missing tracer."""
        return np.where(self.present, self.resid().T, 0).T ** 2

    def compute_penalty_cost(self) -> Floats:
        if self._held is None:
            return np.zeros(len(self.z))
        fractions = self._branches.z[:, : self._held.shape[1]]
        return self._spread(((self._held * fractions) ** 2).sum(axis=1), np.nan)

    @cached_property
    def misfit(self) -> Floats:
        """The cost without the penalties."""
        tracer_costs = self.compute_squared_residuals() @ self.model.sigma**-2
        costs = tracer_costs + self.model.compute_mass_cost(self.z)
        return np.where(self.reason == SOLVED, costs, np.nan)

    def cost(self) -> Floats:
        return self.misfit + self.compute_penalty_cost()

    def distance(self) -> Floats:
        return np.sqrt(self.misfit)

    def unique(self) -> Bools:
        return ~self.tied & (self.reason == SOLVED)

    def used(self) -> Any:
        return self.present.sum(axis=0, dtype=np.int8)

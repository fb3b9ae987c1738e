"""A linear problem, checked: the data, what is known of their errors, and what is asked of m."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from tetherfit.core.constraints import Constraints
from tetherfit.core.errors import InputError
from tetherfit.core.inputs import as_numbers, check_choice, per_parameter
from tetherfit.core.labels import Labels
from tetherfit.core.noise import Noise
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.solvers.reduction import Rows

CRITERIA = ("gcv", "loo", "lcurve", "discrepancy", "reml")


@dataclass(frozen=True)
class Penalty:
    """λ·‖roughness·(m − prior)‖², where λ is a number or the criterion that chooses it."""

    damping: float | str
    prior: Floats
    measured: Bools  # the parameters whose size counts: all but a formula's intercept
    roughness: Any = None  # dense or sparse; by default, the identity on those parameters
    candidates: Floats | None = None

    def operator(self) -> Any:
        """The roughness, as a sparse matrix."""
        from scipy import sparse

        if self.roughness is not None:
            return sparse.csr_array(self.roughness)
        return _differences(0, self.measured)


def _differences(order: int, measured: Bools) -> Any:
    """Of neighbouring parameters, among those whose size counts."""
    from scipy import sparse

    rows = sparse.eye_array(len(measured), format="csr")[np.flatnonzero(measured)]
    for _ in range(order):
        rows = rows[1:] - rows[:-1]
    return rows


def read_penalty(
    damping: Any, prior: Any, roughness: Any, candidates: Any, labels: Labels
) -> Penalty:
    measured = np.arange(len(labels.params)) != labels.intercept
    if isinstance(damping, str):
        check_choice(damping, "damping", CRITERIA)
    elif not (isinstance(damping, Real) and 0 <= float(damping) < np.inf):
        raise InputError(
            f"damping is {damping!r}. Give a number that is zero or positive, or a way to choose "
            'one, such as "gcv". Values to choose among go in dampings.'
        )
    prior = per_parameter(prior, "prior", labels.params, 0.0)
    if candidates is not None:
        candidates = np.unique(as_numbers(candidates, "dampings"))
        if not candidates.size or candidates[0] <= 0:
            raise InputError("dampings must be one or more positive numbers.")
    roughness = None if roughness is None else _read_roughness(roughness, measured)
    damping = damping if isinstance(damping, str) else float(damping)
    return Penalty(damping, prior, measured, roughness, candidates)


def _read_roughness(given: Any, measured: Bools) -> Any:
    from scipy import sparse

    rows: Any
    width = len(measured)
    if isinstance(given, int | np.integer) and 0 <= given < measured.sum():
        return _differences(int(given), measured)
    rows = (
        sparse.csr_array(given, dtype=float, copy=True)
        if hasattr(given, "tocsr")
        else as_numbers(given, "roughness")
    )
    if rows.ndim != 2 or rows.shape[1] != width:
        raise InputError(
            f"roughness must be a matrix with {width} columns, or an order of differences between "
            f"neighbouring parameters, from 0 to {measured.sum() - 1}."
        )
    as_numbers(rows.data if hasattr(rows, "tocsr") else 0, "roughness.data")
    return rows


@dataclass(frozen=True)
class Model:
    design: Any
    values: Floats  # a column for each right-hand side
    noise: Noise
    constraints: Constraints
    penalty: Penalty
    labels: Labels
    borrowed: bool  # whether `design` is still the caller's own array

    @cached_property
    def rows(self) -> Rows:
        return self.noise.whitened(self.design, self.values)

    @cached_property
    def rows_singly(self) -> Rows:
        return self.noise.singly(self.rows)

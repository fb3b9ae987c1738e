"""Damped least squares with equalities, for a sparse matrix too large to factorize."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, lsmr

from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.polyhedron import Conflict
from tetherfit.solvers.quadratic import NotOptimal

_TOLERANCE, _ACCEPTED = 1e-13, 1e-9
_MOST_STEPS = 20_000
_PROBES = 8


class _Equalities:
    """Projection onto rows·x = 0. The rows may repeat each other."""

    def __init__(self, rows: Any) -> None:
        lengths = np.sqrt(rows.multiply(rows).sum(axis=1))
        self.lengths = np.where(lengths > 0, lengths, 1.0)
        self.rows = sparse.csr_array(sparse.diags_array(1 / self.lengths) @ rows)
        values, vectors = np.linalg.eigh((self.rows @ self.rows.T).toarray())
        kept = values > 1e-13 * values.max(initial=1)
        self.rank, self._inverse = (
            int(kept.sum()),
            (vectors[:, kept] / values[kept]) @ vectors[:, kept].T,
        )

    def weights(self, x: Floats) -> Floats:
        """The mixture of the unit rows that is nearest to x."""
        return self._inverse @ (self.rows @ x)

    def project(self, x: Floats) -> Floats:
        return x - self.weights(x) @ self.rows if self.rank else x

    def nearest(self, x: Floats, limits: Floats, numbers: Ints) -> Floats:
        """The point nearest x at which rows·x = limits."""
        limits = limits / self.lengths
        for _ in range(3):
            x = x + (self._inverse @ (limits - self.rows @ x)) @ self.rows
        missed = np.abs(limits - self.rows @ x) > _ACCEPTED * (np.abs(limits) + np.abs(x).max())
        if missed.any():
            raise Conflict(numbers[missed])
        return x


class Iterative:
    """‖matrix·m − target‖² subject to rows·m = limits. The first `data` rows are observations.

    A `Conflict` gives the rows' `numbers`. `full_rank` vouches that the answer is unique.
    """

    def __init__(
        self, matrix: Any, data: int, rows: Any, limits: Floats, numbers: Ints, full_rank: bool
    ) -> None:
        self._matrix, self._data, self._rows, self._limits = matrix, data, rows, limits
        self._numbers, self._full_rank = numbers, full_rank
        sizes = np.sqrt(np.bincount(matrix.indices, matrix.data**2, matrix.shape[1]))
        self._scales = np.where(sizes > 0, sizes, np.median(sizes) or 1.0)
        self._equalities = _Equalities(rows @ sparse.diags_array(1 / self._scales))

    @property
    def equality_rank(self) -> int:
        return self._equalities.rank

    def _operator(self, scales: Floats | float, equalities: _Equalities) -> Any:
        matrix, project = self._matrix, equalities.project
        return LinearOperator(
            matrix.shape,
            lambda x: matrix @ (project(x) / scales),
            lambda y: project(y @ matrix / scales),
            dtype=float,
        )

    def _step(self, target: Floats, scales: Floats | float, equalities: _Equalities) -> Floats:
        """The allowed move that best fits a target, and is the shortest once it is scaled."""
        operator = self._operator(scales, equalities)
        move, reason, _, _, _, norm, *_ = lsmr(
            operator, target, atol=_TOLERANCE, btol=_TOLERANCE, conlim=1e12, maxiter=_MOST_STEPS
        )
        left = target - operator @ move  # measured afresh, since the solver's own figures drift
        gave_up = reason in (3, 6, 7)  # on the condition number, or the count of steps
        if gave_up or np.linalg.norm(operator.rmatvec(left)) > _ACCEPTED * norm * np.linalg.norm(
            target
        ):
            raise NotOptimal
        return equalities.project(move) / scales

    def solve(self, target: Floats, prior: Floats) -> Floats:
        """The best fit. Of several, the one nearest the prior."""
        scales, equalities = self._scales, self._equalities
        start = equalities.nearest(prior * scales, self._limits, self._numbers) / scales
        best = start + self._step(target - self._matrix @ start, scales, equalities)
        if not self.undetermined().any():
            return best
        plain = _Equalities(self._rows)
        start = plain.nearest(prior, self._limits, self._numbers)
        return start + self._step(self._matrix @ (best - start), 1.0, plain)

    @cached_property
    def _missed(self) -> Floats:
        """The part of a random scaled move that the data cannot see."""
        probe = self._equalities.project(np.random.default_rng(0).normal(size=len(self._scales)))
        if self._full_rank:
            return 0 * probe
        if self._balanced is not None:
            missed = self._balanced._missed / self._balanced._scales * self._scales
            return missed * np.median(self._balanced._scales / self._scales)
        seen = self._step(self._matrix @ (probe / self._scales), self._scales, self._equalities)
        return probe - seen * self._scales

    @cached_property
    def _balanced(self) -> Iterative | None:
        """The same with a penalty of the data's size. It misses the same moves, more plainly."""
        if self._data == self._matrix.shape[0]:
            return None
        parts = self._matrix[: self._data], self._matrix[self._data :]
        data, penalty = (np.linalg.norm(part.data) for part in parts)
        if not data or not penalty or 0.5 < data / penalty < 2:
            return None
        matrix = sparse.vstack([parts[0], parts[1] * (data / penalty)], format="csr")
        return Iterative(matrix, self._data, self._rows, self._limits, self._numbers, False)

    def undetermined(self) -> Bools:
        return np.abs(self._missed) > 1e-6

    def multipliers(self, params: Floats, target: Floats) -> Floats:
        gradient = 2 * (self._matrix @ params - target) @ self._matrix
        return -self._equalities.weights(gradient / self._scales) / self._equalities.lengths

    def spread(self, row: Floats, with_penalty: bool = False) -> float:
        """The standard error of row·m for noise of variance one; NaN if the data leave it open.

        With `with_penalty`, the penalty's rows count as noisy too, which gives the posterior's.
        """
        whole = row / self._scales
        row, size = self._equalities.project(whole), np.linalg.norm(whole)
        if np.linalg.norm(row) <= 1e-12 * size:  # the equalities fix it
            return 0.0
        if abs(row @ self._missed) > 1e-6 * size:
            return np.nan
        operator = self._operator(self._scales, self._equalities)
        solved, failed = cg(operator.T @ operator, row, rtol=1e-10, maxiter=_MOST_STEPS)
        if failed:
            raise NotOptimal
        image = operator @ solved
        return float(np.linalg.norm(image if with_penalty else image[: self._data]))

    @cached_property
    def freedom(self) -> float:
        """The trace of the hat matrix: exact if it is plain, and otherwise from random probes."""
        count, width = self._matrix.shape
        if count == self._data and not self.undetermined().any():
            return width - self._equalities.rank
        rng, total = np.random.default_rng(0), 0.0
        for _ in range(_PROBES):
            probe = np.append(rng.choice([-1.0, 1.0], self._data), np.zeros(count - self._data))
            move = self._step(probe, self._scales, self._equalities)
            total += probe @ (self._matrix @ move)
        return float(total / _PROBES)

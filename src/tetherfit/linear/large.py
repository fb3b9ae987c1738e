"""A least-squares fit by iteration, for a sparse G with too many columns to factorize."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tetherfit.core.derived import ParameterFunction
from tetherfit.core.errors import FitError, InputError
from tetherfit.core.inference import Test, compute_symmetric_limits, include_values
from tetherfit.core.text import listed
from tetherfit.linear.intervals import MAX_VARIANCE_RATIO
from tetherfit.linear.model import Model
from tetherfit.linear.reml import INTERVAL_RATIO, MIN_RESIDUAL_FRACTION
from tetherfit.linear.result import LeastSquaresFit
from tetherfit.linear.solution import explaining
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.iterative import Iterative

_MOST_EQUALITIES, _MOST_ERRORS = 3000, 200
_MAX_REML_ITERATIONS = 20
_REML_LOG_TOL = 0.1
_MIN_RESOLVED_FRACTION = 0.9  # of the free parameters, for a fit without damping to be tried


class Unsuited(InputError):
    """The model asks for something that iteration cannot do."""


def fit_iteratively(model: Model) -> list[IterativeFit]:
    solver = _prepare(model)
    return [IterativeFit(model, solver, column) for column in range(model.values.shape[1])]


def _prepare(model: Model) -> Iterative:
    constraints, penalty = model.constraints, model.penalty
    count, width = model.design.shape
    stated = constraints.stated
    too_much = {
        "inequalities or bounds": np.any(constraints.lower[stated] != constraints.upper[stated]),
        "a criterion for the damping": isinstance(penalty.damping, str),
        "a full cov": model.noise.root is not None,
        f"over {_MOST_EQUALITIES:,} equalities": len(stated) > _MOST_EQUALITIES,
    }
    if asked := [what for what, is_asked in too_much.items() if is_asked]:
        raise Unsuited(
            f"A sparse G of {width:,} columns is solved by iteration, which cannot take "
            f"{listed(asked, 'or')}. Drop that, or use fewer parameters."
        )
    matrix = model.design
    if model.noise.factors is not None:
        matrix = sparse.diags_array(model.noise.factors) @ matrix
    if penalty.damping:
        matrix = sparse.vstack(
            [matrix, np.sqrt(float(penalty.damping)) * penalty.operator()], format="csr"
        )
    blocks = [sparse.eye_array(width), *map(sparse.csr_array, constraints.blocks)]
    rows = sparse.vstack(blocks, format="csr")[stated]
    unique = bool(penalty.damping) and penalty.roughness is None
    return Iterative(matrix, count, rows, constraints.lower[stated], stated, unique)


class IterativeFit(LeastSquaresFit):
    """A fit of a large, sparse G.

    Each standard error costs about as much as the fit, so ask for those you need, through
    `standard_errors`, `conf_int(which=...)`, `derive` or `predict`.
    """

    def __init__(self, model: Model, solver: Iterative, column: int) -> None:
        penalty, factors = model.penalty, model.noise.factors
        values = model.values[:, column] * (1 if factors is None else factors)
        damping, self._solver, self._target = float(penalty.damping), solver, values
        if damping:
            self._target = np.append(
                values, np.sqrt(damping) * (penalty.operator() @ penalty.prior)
            )
        with explaining(model.constraints):
            params = solver.solve(self._target, penalty.prior)
        left = values - model.design @ params * (1 if factors is None else factors)
        super().__init__(model, column, params, float(left @ left), damping)
        if (unknown := solver.undetermined()).any():
            self._doubts.append(self._undetermined(unknown))

    @property
    def effective_df(self) -> float:
        """The trace of the hat matrix. With damping it is estimated, from eight random probes."""
        with explaining(self._model.constraints):
            return self._solver.freedom

    @property
    def _multipliers(self) -> Floats:
        constraints = self._model.constraints
        values = np.zeros(len(constraints.lower))
        values[constraints.stated] = self._solver.multipliers(self._params, self._target)
        return values

    @property
    def _active(self) -> Bools:
        return np.ones(len(self._model.constraints.lower), bool)

    def _spreads(self, rows: Floats) -> Floats:
        self._check_count(len(rows))
        with explaining(self._model.constraints):
            return np.array([self._solver.spread(row) for row in rows])

    def _refit(self, damping: float) -> IterativeFit:
        if damping == self._damping:
            return self
        model = replace(self._model, penalty=replace(self._model.penalty, damping=damping))
        return IterativeFit(model, _prepare(model), self._column)

    @cached_property
    def _reml_fit(self) -> IterativeFit:
        """The fit at about the REML damping, by the fixed point λ = σ²·(penalized df)/penalty.

        It stops early at a damping so large that the intervals use the fit's own.
        MacKay (1992), Neural Computation 4, 415.
        """
        model = self._model
        operator = model.penalty.operator()
        unpenalized_df = max(self._free_count - operator.shape[0], 0)
        factors = 1.0 if model.noise.factors is None else model.noise.factors
        data_size = np.sum(model.design.multiply(model.design).sum(axis=1) * factors**2)
        max_damping = INTERVAL_RATIO * self._damping
        # At a much larger damping than this, the error of the random probes swamps the df.
        balanced_damping = data_size / (np.sum(operator.data**2) or 1.0)
        fit = self._refit(min(float(balanced_damping), max_damping))
        for _ in range(_MAX_REML_ITERATIONS):
            penalty = np.sum((operator @ (fit._params - model.penalty.prior)) ** 2)
            penalized_df = fit.effective_df - unpenalized_df
            if not fit.scale * penalized_df * penalty > 0:
                break
            damping = min(float(fit.scale * penalized_df / penalty), max_damping)
            is_converged = abs(np.log(damping / fit.damping)) < _REML_LOG_TOL
            has_few_df = fit._df < MIN_RESIDUAL_FRACTION * self.nobs
            if is_converged or (has_few_df and damping < fit.damping):
                break
            fit = self._refit(damping)
        return fit

    @property
    def _free_count(self) -> int:
        return len(self._params) - self._solver.equality_rank

    @cached_property
    def _interval_fit(self) -> IterativeFit:
        return self._refit(min(self._damping, self._reml_fit.damping / INTERVAL_RATIO))

    @cached_property
    def _undamped_fit(self) -> IterativeFit | None:
        """The fit without damping, if the data nearly determine every parameter."""
        if self._interval_fit.effective_df >= _MIN_RESOLVED_FRACTION * self._free_count:
            with suppress(FitError):
                return self._refit(0.0)
        return None

    @property
    def _noise_estimate(self) -> tuple[float, float]:
        fit = self._reml_fit if self._damping else self
        return fit.scale, fit._df

    def _compute_row_limits(self, rows: Floats, alpha: float) -> Floats:
        """With damping, these follow `build_damped_region`, with the damping found by iteration."""
        self._check_count(len(rows))
        values = rows @ self._params
        if not self._damping:
            return compute_symmetric_limits(values, self._errors(rows), self._df, alpha)
        fit = self._interval_fit
        scale, df = self._noise_estimate
        with explaining(self._model.constraints):
            spreads = np.array([fit._solver.spread(row, with_penalty=True) for row in rows])
        limits = compute_symmetric_limits(rows @ fit._params, spreads * np.sqrt(scale), df, alpha)
        if self._undamped_fit is not None:
            with suppress(FitError):
                exact = self._undamped_fit._compute_row_limits(rows, alpha)
                is_narrow = np.ptp(exact, 1) ** 2 <= MAX_VARIANCE_RATIO * np.ptp(limits, 1) ** 2
                limits[is_narrow] = exact[is_narrow]
        return include_values(limits, values)

    def _compute_function_limits(self, function: ParameterFunction, alpha: float) -> Floats:
        return self._compute_linearized_limits(function, np.arange(len(function.values)), alpha)

    def _errors_of(self, places: Ints) -> Floats:
        self._check_count(len(places))
        return super()._errors_of(places)

    def _check_count(self, count: int) -> None:
        if count > _MOST_ERRORS:
            raise InputError(
                f"Each standard error of an iterative fit costs a fit of its own, and {count:,} "
                f"were asked for. Ask for {_MOST_ERRORS} at most, as in standard_errors([0, 5])."
            )

    @property
    def bse(self) -> Any:
        """Refused, for its cost. Use `standard_errors`."""
        return self.standard_errors(range(len(self._params)))

    def test_fit(self) -> Test | None:
        """The χ² test of the misfit; None without stated noise, or where its df are not exact."""
        if not self._model.noise.stated or self._damping or self._doubts:
            return None
        return Test.of(self._misfit, self.df_resid)

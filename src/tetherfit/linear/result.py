"""What direct and iterative least-squares fits have in common."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from tetherfit.core.columns import errors_of_new_rows
from tetherfit.core.derived import ParameterFunction
from tetherfit.core.errors import InputError
from tetherfit.core.inference import Test, build_interval_table, critical
from tetherfit.core.inputs import as_numbers, check_alpha, check_interval, is_by_name, places_of
from tetherfit.core.noise import read_noise
from tetherfit.core.parameters import ParameterFit
from tetherfit.core.table import Table
from tetherfit.core.text import Summary, listed, quoted
from tetherfit.linear.model import Model
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.reduction import Rows


class LeastSquaresFit(ParameterFit):
    """The part of `LinearFit` and `IterativeFit` that is the same."""

    _exported: ClassVar[tuple[str, ...]] = (
        *("names", "params", "nobs", "df_resid", "effective_df", "misfit", "scale", "damping"),
        *("llf", "aic", "constraints", "multipliers", "active", "test_fit", "left_out", "notes"),
    )

    def __init__(
        self, model: Model, column: int, params: Floats, misfit: float, damping: float
    ) -> None:
        super().__init__(model.labels, model.constraints, params)
        self._model, self._column, self._misfit, self._damping = model, column, misfit, damping

    def _undetermined(self, which: Bools) -> str:
        names = listed(quoted(self._labels.params[i]) for i in np.flatnonzero(which).tolist())
        return (
            f"The data cannot determine {names}. Of the equally good answers this is the smallest, "
            "with no standard error for those. Add data, a constraint or damping."
        )

    @abstractmethod
    def _spreads(self, rows: Floats) -> Floats:
        """The standard errors of linear functions, a row each, for noise of variance one."""

    @property
    @abstractmethod
    def effective_df(self) -> float:
        """How many parameters the data really set: the trace of the hat matrix."""

    @abstractmethod
    def test_fit(self) -> Test | None:
        """The χ² test of the misfit against the stated noise; None if none was stated."""

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self._model.values)

    @property
    def df_resid(self) -> float:
        """The rows less `effective_df`."""
        return self.nobs - self.effective_df

    @property
    def misfit(self) -> float:
        """The sum of squared residuals, weighted as the fit weights them."""
        return self._misfit

    @property
    def damping(self) -> float:
        """λ, as given or chosen."""
        return self._damping

    @property
    def scale(self) -> float:
        """The variance of an error of weight one. It is 1 if the noise was stated."""
        return self._model.noise.scale(self._misfit, self.df_resid)

    @property
    def _df(self) -> float:
        return np.inf if self._model.noise.stated else self.df_resid

    @property
    def llf(self) -> float:
        """The normal log-likelihood, without any penalty."""
        return self._model.noise.llf(self.nobs, self._misfit)

    @property
    def aic(self) -> float:
        """Akaike's criterion, with `effective_df` parameters."""
        return 2 * self.effective_df - 2 * self.llf

    def _check_unchanged(self) -> None:
        """Call this before reading G again."""
        _ = self._fitted

    @cached_property
    def _fitted(self) -> Floats:
        model = self._model
        values = model.values[:, self._column]
        chunks = Rows(model.design, model.values).chunks(dense=False)
        fitted = np.concatenate([design @ self._params for _, design, _ in chunks])
        if model.borrowed:
            factors = 1 if model.noise.factors is None else model.noise.factors
            left, size = (np.linalg.norm(factors * a) for a in (values - fitted, values))
            if not abs(left - np.sqrt(self._misfit)) <= 1e-7 * left + 1e-6 * size:
                raise InputError(
                    "G has been changed since the fit, and was too large to keep a copy of. Read "
                    "the residuals before you change it, or pass the fit a copy."
                )
        return fitted

    @property
    def fittedvalues(self) -> Any:
        """G times the estimates."""
        return self._labels.by_row(self._fitted)

    @property
    def resid(self) -> Any:
        """The data less the fitted values, in the data's own units."""
        return self._labels.by_row(self._model.values[:, self._column] - self._fitted)

    def _check_count(self, count: int) -> None:
        """Refuse more standard errors than this kind of fit can afford."""

    def _errors(self, rows: Floats) -> Floats:
        return self._spreads(rows) * np.sqrt(self.scale)

    def _errors_of(self, places: Ints) -> Floats:
        return np.array([self._errors(np.eye(1, len(self._params), place))[0] for place in places])

    def standard_errors(self, which: Any) -> Any:
        """The standard errors of some parameters, by name or position."""
        places = places_of(which, self._labels.params)
        errors, names = self._errors_of(places), self._labels.params
        return pd.Series(errors, [names[i] for i in places]) if self._labels.named else errors

    @abstractmethod
    def _compute_row_limits(self, rows: Floats, alpha: float) -> Floats:
        """The lower and upper limit of linear functions, a row each."""

    def _limits(self, places: Ints, alpha: float) -> Floats:
        self._check_count(len(places))
        return self._compute_row_limits(self._build_unit_rows(places), alpha)

    def _build_unit_rows(self, indices: Ints) -> Floats:
        rows = np.zeros((len(indices), len(self._params)))
        rows[np.arange(len(indices)), indices] = 1
        return rows

    def _compute_linearized_limits(
        self, function: ParameterFunction, entries: Ints, alpha: float
    ) -> Floats:
        rows = function.jacobian[entries]
        offsets = function.values[entries] - rows @ self._params
        return self._compute_row_limits(rows, alpha) + offsets[:, None]

    @property
    def _noise_estimate(self) -> tuple[float, float]:
        """The error variance that intervals use, and its df."""
        return self.scale, self._df

    def predict(
        self,
        x: Any = None,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        alpha: float = 0.05,
        sigma: Any = None,
        weights: Any = None,
    ) -> Any:
        """The model at new rows of G or, for a formula, of a table. By default, at the rows used.

        With `interval`, a frame of "fit", "se", "lower" and "upper", for the mean ("confidence") or
        for one new, independent observation ("prediction"). If the fit's rows had unequal errors,
        that needs the new rows' `sigma` or `weights`. The mean's limits keep inside the
        constraints, and allow for the bias of any damping.
        """
        check_interval(interval)
        check_alpha(alpha)
        design, index = (self._model.design, self._labels.index) if x is None else self._encoded(x)
        fitted = self._fitted.copy() if x is None else design @ self._params
        if interval is None:
            return fitted if index is None else pd.Series(fitted, index)
        self._check_count(len(fitted))  # before any rows are made dense
        if x is not None and self._labels.encode is not None:
            sigma, weights = errors_of_new_rows(x, sigma, weights)
        noise = 0.0
        if interval == "prediction":
            given = read_noise(len(fitted), sigma, weights, None)
            scale, _ = self._noise_estimate
            noise = self._model.noise.of_new_rows(given, scale, same_rows=x is None)
        return self._build_interval_table(design, fitted, alpha, noise, index)

    def _build_interval_table(
        self, design: Any, fitted: Floats, alpha: float, noise: Any = 0.0, index: Any = None
    ) -> pd.DataFrame:
        errors = np.empty(len(fitted))
        limits = np.empty((len(fitted), 2))
        for chunk, rows, _ in Rows(design, fitted[:, None]).chunks():
            errors[chunk] = self._errors(rows)
            limits[chunk] = self._compute_row_limits(rows, alpha)
        _, df = self._noise_estimate
        return build_interval_table(fitted, errors, limits, noise, critical(alpha, df), index)

    def _encoded(self, new: Any) -> tuple[Any, Any]:
        labels = self._labels
        if labels.encode is not None:
            return labels.encode(new)
        index = new.index if isinstance(new, pd.DataFrame) else None
        if labels.named and (hasattr(new, "columns") or is_by_name(new)):
            new = Table(new).numbers(labels.params)
        design = new.tocsr() if hasattr(new, "tocsr") else as_numbers(new, "The new G")
        if design.ndim < 2:
            design = design.reshape(-1, 1) if len(labels.params) == 1 else design.reshape(1, -1)
        if design.ndim != 2 or design.shape[1] != len(labels.params):
            raise InputError(
                f"The new G has the shape {design.shape}. Give it {len(labels.params)} columns."
            )
        return design, index

    def summary(self) -> Summary:
        """The findings in plain words, then the tables, in 80 columns."""
        from tetherfit.linear.summary import least_squares

        return least_squares(self)

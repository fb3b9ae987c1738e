"""The estimates that separate and shared fits of response surfaces have in common."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from tetherfit.core.errors import warn
from tetherfit.core.inputs import check_interval
from tetherfit.core.names import Names, label_of
from tetherfit.core.parallel import Seed
from tetherfit.core.result import Result, plain
from tetherfit.core.table import Table, TableLike
from tetherfit.core.text import listed, printable
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.surfaces.canonical import Canonical, is_inside, kind_of
from tetherfit.surfaces.estimates import Estimates, unite_limits
from tetherfit.surfaces.groups import Groups
from tetherfit.surfaces.runs import Runs
from tetherfit.surfaces.significance import SharingTest, check_options
from tetherfit.surfaces.support import Support


class Estimated(Result):
    """The estimates of a `SurfaceFit`, and its predictions."""

    _exported: ClassVar[tuple[str, ...]] = (
        *("factors", "responses", "block", "share", "model", "coding"),
        *("nobs", "df_resid", "left_out"),
        *("params", "bse", "pvalues", "conf_int", "rsquared", "resid_cov", "llf", "aic"),
        *("deviance", "eigenvalues", "axes", "stationary_point", "inside", "kind"),
        "notes",
    )

    def __init__(self, given: Runs, runs: Runs, form: Canonical, doubts: list[str]) -> None:
        """`given` is the whole table, and `runs` the part that at least one response uses."""
        self._given, self._runs, self._form = given, runs, form
        self._doubts = [*doubts, *form.doubts]

    @property
    @abstractmethod
    def _groups(self) -> Groups: ...

    @property
    @abstractmethod
    def _sigma(self) -> Floats: ...

    @property
    def _unconstrained_groups(self) -> Groups | None:
        """The separate estimates, if a shared structure is too weak for its own intervals."""
        return None

    @abstractmethod
    def _test(
        self, method: str, draws: int | None, rng: Seed, n_jobs: int, progress: bool, against: Any
    ) -> SharingTest: ...

    @property
    @abstractmethod
    def share(self) -> tuple[str, ...]:
        """What the surfaces share."""

    @property
    @abstractmethod
    def model(self) -> str:
        """All the constraints, in a few words."""

    @property
    @abstractmethod
    def deviance(self) -> float:
        """Twice the log-likelihood given up against separate fits to the same runs."""

    @property
    @abstractmethod
    def llf(self) -> float:
        """The multivariate normal log-likelihood of the complete runs; NaN if it is unbounded."""

    @property
    @abstractmethod
    def aic(self) -> float:
        """Akaike's criterion. As in statsmodels, it counts the free coefficients but not Σ."""

    def test(
        self,
        method: Literal["auto", "bootstrap"] = "auto",
        *,
        against: Estimated | Names | None = None,
        draws: int | None = None,
        rng: Seed = 0,
        n_jobs: int = 1,
        progress: bool = False,
    ) -> SharingTest:
        """Test the model against separate surfaces, or against a wider model.

        Parameters
        ----------
        method
            "auto" uses Rao's F where it holds its level, and the parametric bootstrap elsewhere.
        against
            A fit of the same runs with only some of these constraints, or what that model shares.
        draws
            How many data sets to simulate; giving it asks for the bootstrap. By default there are
            1,999, or fewer once the p-value is clearly large.
        rng
            The bootstrap's seed. It is fixed by default, so the same data give the same p-value.
        n_jobs
            Processes for the bootstrap, or -1 for one a core. The result does not depend on it.
        progress
            Show a progress bar on standard error.
        """
        check_options(method, draws)
        return self._test(method, draws, rng, n_jobs, progress, against)

    @property
    def factors(self) -> tuple[str, ...]:
        return self._runs.factors

    @property
    def responses(self) -> tuple[str, ...]:
        return self._runs.responses

    @property
    def block(self) -> str | None:
        return self._runs.block

    @property
    def coding(self) -> dict[str, tuple[float, float]]:
        """Each factor's (centre, step): coded = (natural − centre) / step."""
        centers, steps = (part.tolist() for part in self._runs.coding)
        return dict(zip(self.factors, zip(centers, steps, strict=True), strict=True))

    @property
    def nobs(self) -> int | pd.Series[int]:
        """The number of runs used: a Series if missing values make it differ between responses."""
        return self._count(lambda group: len(group.regression.runs))

    @property
    def df_resid(self) -> int | pd.Series[int]:
        """The degrees of freedom of `resid_cov`: a Series if they differ between responses."""
        return self._count(lambda group: group.regression.df_resid)

    @property
    def left_out(self) -> dict[Hashable, list[str]]:
        """The incomplete runs, and the columns that each lacks.

        The keys are the table's index or, if that repeats itself, positions in the table.
        """
        index, gaps = self._given.row_names.index, self._given.gaps()
        if not index.is_unique:
            index = pd.RangeIndex(len(index))
        return dict(zip(index[list(gaps)].tolist(), gaps.values(), strict=True))

    @property
    def notes(self) -> list[str]:
        """How the file was read, and what the data could not determine."""
        return [*self._given.row_names.notes, *self._doubts]

    @property
    def params(self) -> pd.DataFrame:
        """Coefficients, terms × responses. Block terms are differences from the first block."""
        return self._frame(self._groups.parameters.value[self._shown], self._names)

    @property
    def bse(self) -> pd.DataFrame:
        """The standard errors of `params`."""
        return self._frame(self._groups.parameters.se[self._shown], self._names)

    @property
    def pvalues(self) -> pd.DataFrame:
        """Two-sided t tests that each of `params` is zero."""
        pvalues = self._groups.parameters.pvalues()
        if self._unconstrained_groups is not None:
            pvalues = np.maximum(pvalues, self._unconstrained_groups.parameters.pvalues())
        return self._frame(pvalues[self._shown], self._names)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Lower and upper confidence limits of `params`, indexed by (response, term)."""
        limits = self._groups.parameters.interval(alpha)
        if self._unconstrained_groups is not None:
            limits = unite_limits(limits, self._unconstrained_groups.parameters.interval(alpha))
        lower, upper = (side[self._shown] for side in limits)
        return pd.DataFrame({"lower": lower.T.ravel(), "upper": upper.T.ravel()}, self._stacked)

    def cov_params(self) -> pd.DataFrame:
        """The covariance of `params`, indexed both ways by (response, term)."""
        shown = np.tile(self._shown, len(self.responses))
        covariance = self._groups.covariance(self._sigma)[np.ix_(shown, shown)]
        return pd.DataFrame(covariance, self._stacked, self._stacked)

    @property
    def resid_cov(self) -> pd.DataFrame:
        """Σ, the covariance of the errors, estimated without assuming that anything is shared."""
        return self._frame(self._sigma, pd.Index(self.responses))

    @property
    def resid(self) -> pd.DataFrame:
        """Residuals, with a row for each row of the table; NaN where a run was not used."""
        return self._frame(self._resid, self._given.row_names.index)

    @property
    def fittedvalues(self) -> pd.DataFrame:
        """Fitted values, with a row for each row of the table; NaN where a run was not used."""
        return self._frame(self._given.values - self._resid, self._given.row_names.index)

    @property
    def rsquared(self) -> pd.Series[float]:
        """The share of each response's variation that the blocks and the surface explain."""
        return self._series(1 - np.nansum(self._resid**2, axis=0) / self._groups.total_squares)

    @property
    def eigenvalues(self) -> pd.DataFrame:
        """Responses × axes: falling, or in the order of the shared axes."""
        return pd.DataFrame(self._form.eigenvalues, list(self.responses), self._axes, copy=True)

    @property
    def axes(self) -> dict[str, pd.DataFrame]:
        """For each response, factors × axes: unit columns with the largest loading positive."""
        return {
            name: pd.DataFrame(axes, list(self.factors), self._axes, copy=True)
            for name, axes in zip(self.responses, self._form.axes, strict=True)
        }

    @property
    def stationary_point(self) -> pd.DataFrame:
        """Responses × factors, in natural units; NaN on a rising ridge, which has none."""
        natural = self._runs.coding.natural(self._form.stationary)
        return pd.DataFrame(natural, list(self.responses), list(self.factors))

    @property
    def inside(self) -> pd.Series[bool]:
        """Whether each stationary point lies inside the runs: within their convex hull."""
        return self._series(self._inside)

    @property
    def kind(self) -> pd.Series[str]:
        """What each fitted surface is: maximum, minimum, saddle, distant ridge, ridge or plane.

        This describes the estimate. It does not say that the data rule out the other kinds.
        """
        form = self._form
        return self._series(
            list(map(kind_of, form.eigenvalues, form.stationary, self._settings, strict=True))
        )

    def predict(
        self,
        settings: TableLike = None,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        alpha: float = 0.05,
        block: object = None,
    ) -> pd.DataFrame:
        """The responses at some settings.

        Parameters
        ----------
        settings
            A table with a column for each factor, or a dict of single values, in natural units.
            By default, the runs that were used.
        interval
            "confidence" for the mean response, or "prediction" for one new run.
        alpha
            One minus the interval's coverage.
        block
            The block to predict for. By default it is the one in the settings' block column, if
            they have one. Otherwise the prediction is for the average of the blocks, and a
            prediction interval is for a run in a new block.

        Returns
        -------
        DataFrame
            A row a setting and a column a response. With an interval, each response has the
            columns "fit", "se", "lower" and "upper".
        """
        check_interval(interval)
        coded, blocks, index = self._located(settings, block)
        new_run = interval == "prediction"
        found = self._groups.predict(coded, blocks, new_run)
        if interval is None:
            return self._frame(found.value, index)
        limits = found.interval(alpha)
        if not new_run and self._unconstrained_groups is not None:
            unconstrained = self._unconstrained_groups.predict(coded, blocks)
            limits = unite_limits(limits, unconstrained.interval(alpha))
        parts = np.stack([found.value, found.se, *limits], axis=-1)
        columns = pd.MultiIndex.from_product([self.responses, ["fit", "se", "lower", "upper"]])
        return pd.DataFrame(parts.reshape(len(index), len(columns)), index, columns)

    def _located(self, settings: TableLike, block: object) -> tuple[Floats, Ints, pd.Index[Any]]:
        """Coded settings, their blocks and their index."""
        runs = self._runs
        if settings is None:
            coded, blocks, index = runs.settings, runs.blocks, runs.row_names.index[runs.rows]
        else:
            table = Table(settings)
            coded, index = runs.coding.coded(table.numbers(runs.factors)), table.rows.index
            self._warn_if_far_outside(coded, table)
            blocks = np.full(len(coded), -1)
            if block is None and runs.block is not None and runs.block in table:
                codes, labels = table.categories(runs.block)
                blocks = np.append(runs.locate(labels), -1)[codes]
        if block is not None:
            blocks = runs.locate([label_of(block)]).repeat(len(coded))
        return coded, blocks, index

    @cached_property
    def _support(self) -> Support:
        return Support(self._runs)

    def _warn_if_far_outside(self, coded: Floats, table: Table) -> None:
        far_rows = np.flatnonzero(self._support.find_far_settings(coded)).tolist()
        if not far_rows:
            return
        where = f" in {table.rows.listed(far_rows)}" if len(coded) > 1 else ""
        first = self._runs.coding.natural(coded[far_rows[0]])
        example = ", ".join(
            f"{printable(name)} = {value:.6g}"
            for name, value in zip(self.factors, first, strict=True)
        )
        warn(
            f"The settings{where} are far outside the runs ({example}). Predictions there are "
            "extrapolations, whose intervals assume that the model still holds. Check that the "
            "settings are in natural units."
        )

    def to_dict(self) -> dict[str, Any]:
        """The result as data that JSON can hold, keyed by the attributes' names.

        A table becomes {column: {row: value}}, and NaN becomes None. `resid` and `fittedvalues`
        hold lists in the order of the table's rows, whose labels need not be unique.
        """
        by_run = {"fittedvalues": self.fittedvalues, "resid": self.resid}
        return super().to_dict() | {
            key: {name: plain(table[name].to_numpy()) for name in self.responses}
            for key, table in by_run.items()
        }

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {listed(self.responses)} on {listed(self.factors)}>"

    def _count(self, count: Callable[[Estimates], int]) -> int | pd.Series[int]:
        counts = self._groups.each(count)
        return counts[0] if len(set(counts)) == 1 else self._series(counts)

    @property
    def _settings(self) -> list[Floats]:
        return self._groups.each(lambda group: group.regression.runs.settings)

    @cached_property
    def _inside(self) -> list[bool]:
        return list(map(is_inside, self._form.stationary, self._settings, strict=True))

    @cached_property
    def _resid(self) -> Floats:
        return self._groups.by_run(Estimates.residuals, len(self._given))

    @property
    def _names(self) -> pd.Index[str]:
        return pd.Index(self._runs.parameter_names())[self._shown]

    @property
    def _shown(self) -> Bools:
        """The parameters that are in any response's model."""
        kept = np.isin(np.arange(self._runs.terms.count), self._runs.kept)
        return np.append(np.ones(len(self._runs.levels), bool), kept)

    @property
    def _stacked(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_product([self.responses, self._names], names=["response", "term"])

    @property
    def _axes(self) -> pd.RangeIndex:
        return pd.RangeIndex(1, len(self.factors) + 1, name="axis")

    def _frame(self, values: Floats, index: pd.Index[Any]) -> pd.DataFrame:
        return pd.DataFrame(values, index, list(self.responses), copy=True)

    def _series(self, values: Any) -> pd.Series[Any]:
        return pd.Series(values, list(self.responses))

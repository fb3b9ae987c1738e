"""Response surfaces fitted one at a time, each to every run in which it was measured."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.parallel import Seed
from tetherfit.core.text import Summary
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.surfaces import checks, findings, summary
from tetherfit.surfaces.acting import SurfaceFit
from tetherfit.surfaces.anova import anova_tables
from tetherfit.surfaces.canonical import Canonical, own_form
from tetherfit.surfaces.estimates import Estimates
from tetherfit.surfaces.groups import Groups
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.regression import Regression
from tetherfit.surfaces.runs import Runs
from tetherfit.surfaces.significance import NOTHING_TO_TEST, SharingTest


class SeparateFit(SurfaceFit):
    """Response surfaces that share nothing. It adds the ANOVA to what every `SurfaceFit` has."""

    _exported = (*SurfaceFit._exported, "rsquared_adj", "rsquared_pred", "press", "anova")

    def __init__(
        self,
        given: Runs,
        runs: Runs,
        regressions: list[Regression],
        model: Model | None = None,
        direct: bool = False,
    ) -> None:
        """`model` is one that was asked for but constrains nothing, as with a single response."""
        self._model = model
        estimates = list(map(Estimates.least_squares, regressions))
        if direct:
            from tetherfit.surfaces.direct import fit_unconstrained

            estimates = [
                replace(each, coefficients=fit_unconstrained(each.regression)) for each in estimates
            ]
        self._estimates = Groups(runs.responses, estimates)
        forms = [own_form(g.regression, g.coefficients) for g in self._estimates.members]
        eigenvalues, axes, stationary = (
            np.concatenate([form[field] for form in forms])[self._estimates.order]
            for field in range(3)
        )
        form = Canonical(eigenvalues, axes, stationary, [d for form in forms for d in form.doubts])
        super().__init__(given, runs, form, [d for each in regressions for d in each.doubts()])

    @property
    def _groups(self) -> Groups:
        return self._estimates

    @property
    def _separate(self) -> SeparateFit:
        return self

    @property
    def _constraints(self) -> None:
        return None

    @cached_property
    def _complete(self) -> Regression | None:
        """The fit to the runs in which every response was measured, if they can carry it."""
        if len(self._groups.members) == 1:
            return self._groups.members[0].regression
        try:
            return Regression(self._runs.select(self._runs.complete()), self._given)
        except InputError:
            return None

    @cached_property
    def _sigma(self) -> Floats:
        """Each response's own variance, with the correlations of the complete runs."""
        spread = np.sqrt(self._groups.joined(lambda group: group.regression.variance))
        correlation = np.full((len(spread), len(spread)), np.nan)
        if self._complete is not None and self._complete.df_resid:
            correlation = self._complete.correlation.copy()
        np.fill_diagonal(correlation, 1)
        return correlation * np.outer(spread, spread)

    def _test(
        self, method: str, draws: int | None, rng: Seed, n_jobs: int, progress: bool, against: Any
    ) -> SharingTest:
        if self._model is None or against is not None:
            raise InputError(
                "These surfaces share nothing, so there is nothing to test. Fit them with "
                'share="axes" or another model, or use compare_surfaces to test every model.'
            )
        return NOTHING_TO_TEST

    @property
    def share(self) -> tuple[str, ...]:
        return ()

    @property
    def model(self) -> str:
        return ""

    @property
    def deviance(self) -> float:
        return 0.0

    @property
    def llf(self) -> float:
        return self._complete.llf if self._complete and self._same_terms else np.nan

    @property
    def aic(self) -> float:
        return self._complete.aic if self._complete and self._same_terms else np.nan

    @property
    def _same_terms(self) -> bool:
        return len({group.regression.runs.dropped for group in self._groups.members}) == 1

    @property
    def notes(self) -> list[str]:
        """How the file was read, what the data could not determine, and aliased terms."""
        return [*super().notes, *checks.describe_aliases(self, self.responses)]

    @property
    def rsquared_adj(self) -> pd.Series[float]:
        """R², adjusted for the number of coefficients."""
        runs = np.array(self._groups.each(lambda group: len(group.regression.runs)))
        return self._series(1 - self._sigma.diagonal() * (runs - 1) / self._groups.total_squares)

    @property
    def press(self) -> pd.Series[float]:
        """The sum of squared errors in predicting each run from the rest; NaN if one cannot be."""
        return self._series(self._press.copy())

    @cached_property
    def _press(self) -> Floats:
        return self._groups.joined(Estimates.press)

    @property
    def rsquared_pred(self) -> pd.Series[float]:
        """Predicted R²: one minus `press` over the total sum of squares."""
        return self._series(1 - self._press / self._groups.total_squares)

    @property
    def anova(self) -> dict[str, pd.DataFrame]:
        """For each response, the sequential ANOVA; with lack of fit, if settings are repeated."""
        return {name: self._anova[name].copy() for name in self.responses}

    @cached_property
    def _anova(self) -> dict[str, pd.DataFrame]:
        tables = [anova_tables(group.regression) for group in self._groups.members]
        return {name: table for group in tables for name, table in group.items()}

    def summary(self) -> Summary:
        remarks = findings.left_out(self._given, shared=False)
        if self._model is not None:
            only = "factor" if len(self.responses) > 1 else "response"
            remarks.append(f"With one {only}, asking for {self._model.words} constrains nothing.")
        return summary.separate(self, self._runs, remarks)


def fit_separately(given: Runs, kept: Bools, model: Model | None, direct: bool) -> SeparateFit:
    """One regression for each pattern of missing values and of `kept` terms."""

    def without(runs: Runs, terms: Bools) -> Runs:
        return replace(runs, dropped=tuple(np.flatnonzero(~terms).tolist()))

    usable = given.usable()
    used = np.asarray(usable.any(axis=1))
    runs, usable = without(given.trimmed(used), np.asarray(kept.any(axis=0))), usable[used]
    patterns: dict[bytes, list[int]] = {}
    for j, column in enumerate(usable.T):
        patterns.setdefault(column.tobytes() + kept[j].tobytes(), []).append(j)

    parts = (without(runs.select(usable[:, js[0]], js), kept[js[0]]) for js in patterns.values())
    return SeparateFit(given, runs, [Regression(part, given) for part in parts], model, direct)

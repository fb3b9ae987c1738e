"""Response surfaces that share part of their canonical form, fitted to the complete runs."""

from functools import cached_property
from typing import Any

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.parallel import Seed
from tetherfit.core.text import Summary, quoted
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces import findings, summary
from tetherfit.surfaces.acting import SurfaceFit
from tetherfit.surfaces.canonical import is_inside, shared_form
from tetherfit.surfaces.constrained import Constrained
from tetherfit.surfaces.groups import Groups
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.optimum import Searched
from tetherfit.surfaces.request import read_model
from tetherfit.surfaces.runs import Runs
from tetherfit.surfaces.separate import SeparateFit
from tetherfit.surfaces.sharability import fit_shared_model
from tetherfit.surfaces.significance import SharingTest, run_test

CLEAR_T_RATIO = 5.0


class SharedFit(SurfaceFit):
    """Response surfaces fitted under constraints, by maximum likelihood. See `SurfaceFit`."""

    _exported = (*SurfaceFit._exported, "converged", "separate")

    def __init__(self, given: Runs, fit: Constrained) -> None:
        runs, doubts = fit.regression.runs, fit.regression.doubts()
        if fit.regression.df_resid == len(runs.responses):
            doubts.append(
                "The shared fit has no standard errors: they need more residual degrees of "
                "freedom than responses. One more run would give them."
            )
        super().__init__(given, runs, shared_form(fit), [*fit.list_warnings(), *doubts])
        self._fit = fit
        self._default_test: SharingTest | None = None

    @property
    def converged(self) -> bool:
        """Whether enough of the search's starts agreed on this fit to accept it as the best."""
        return self._fit.optimum.converged

    @cached_property
    def separate(self) -> SeparateFit:
        """The separate fits to the same runs, which have the ANOVA and the other kinds of R²."""
        return SeparateFit(self._given, self._runs, [self._fit.regression])

    @cached_property
    def _groups(self) -> Groups:
        return Groups(self.responses, [self._fit.estimates()])

    @property
    def _separate(self) -> SeparateFit:
        return self.separate

    @property
    def _unconstrained_groups(self) -> Groups | None:
        return self.separate._groups if self._is_weakly_determined else None

    @cached_property
    def _is_weakly_determined(self) -> bool:
        if self._fit.is_weakly_determined:
            return True
        if not isinstance(self._fit.space.solver, Searched):
            return False
        # On a design that is far from rotatable, noise alone can seem to fix the axes.
        eigenvalues = [shape.eigenvalues for shape in self.separate._shapes]
        return not any((abs(each.value) > CLEAR_T_RATIO * each.se).any() for each in eigenvalues)

    @property
    def _constraints(self) -> Model:
        return self._fit.model

    @property
    def _sigma(self) -> Floats:
        return self.separate._sigma

    def _test(
        self, method: str, draws: int | None, rng: Seed, n_jobs: int, progress: bool, against: Any
    ) -> SharingTest:
        wide = None if against is None else self._wider(against)
        is_default = method == "auto" and draws is None and wide is None
        if not (is_default and isinstance(rng, int) and rng == 0):
            return run_test(self._fit, method, draws, rng, n_jobs, progress, wide)
        if self._default_test is None:
            self._default_test = run_test(self._fit, method, draws, rng, n_jobs, progress)
        return self._default_test

    def _list_model_warnings(self) -> list[str]:
        warnings = [*super()._list_model_warnings(), *self._fit.list_warnings()]
        test = self.test()
        if test.rejected:
            warnings.append(
                f"The data reject {self._fit.model.words} ({findings.evidence(test)}), which these "
                f"predictions assume. {findings.KEEP_SEPARATE}"
            )
        return warnings

    def _wider(self, against: Any) -> Constrained | None:
        """The fit of a model that this one is a special case of. None is separate surfaces."""
        own, runs = self._fit, self._runs
        if not isinstance(against, SurfaceFit):
            model = read_model(runs, against)
        elif not _same_runs(self._given, against._given):
            raise InputError(
                "The two fits differ in their runs, factors, responses, blocks or coding. Make "
                "both from one table, with the columns in one order."
            )
        else:
            model = against._fit.model if isinstance(against, SharedFit) else read_model(runs, None)
        if not model.df:
            return None
        if not own.model.within(model) or model.df >= own.model.df:
            raise InputError(
                f"{quoted(self.model)} is not a special case of {quoted(model.name)}. Test a model "
                "against one that has some of its constraints, and no others."
            )
        if not own.within(model):
            raise InputError(
                "Some of these surfaces are negative multiples of others, which "
                f"{quoted(model.name)} does not allow, so the models are not nested. Change the "
                "sign of those responses."
            )
        if isinstance(against, SharedFit):
            return against._fit
        return fit_shared_model(own.regression, model)

    @cached_property
    def _inside(self) -> list[bool]:
        """A ridge is inside the runs if any point of it is."""
        flat, form = self._fit.model.flat, self._form
        across = form.axes[0][:, flat:] if flat else np.eye(len(self.factors))
        return [
            is_inside(point @ across, self._runs.settings @ across) for point in form.stationary
        ]

    @property
    def share(self) -> tuple[str, ...]:
        return self._fit.model.share

    @property
    def model(self) -> str:
        return self._fit.model.name

    @property
    def deviance(self) -> float:
        return self._fit.deviance

    @property
    def llf(self) -> float:
        return self._fit.regression.llf - self.deviance / 2

    @property
    def aic(self) -> float:
        return self._fit.regression.aic + self.deviance - 2 * self._fit.model.df

    def summary(self, test: SharingTest | None = None) -> Summary:
        """The finding in plain words, then the tables. `test` replaces the default test."""
        remarks = findings.left_out(self._given, shared=True)
        return summary.shared(self, self._runs, self._fit.model, test or self.test(), remarks)

    def to_dict(self, test: SharingTest | None = None) -> dict[str, Any]:
        """The result as data that JSON can hold. `test` replaces the default test."""
        return super().to_dict() | {"test": (test or self.test()).to_dict()}


def _same_runs(one: Runs, other: Runs) -> bool:
    return all(
        np.array_equal(getattr(one, part), getattr(other, part), equal_nan=True)
        for part in ("settings", "values", "blocks")
    )

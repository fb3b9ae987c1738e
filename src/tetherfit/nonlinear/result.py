"""What fits of curves and of likelihoods have in common."""

import pickle
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, ClassVar, Self

import numpy as np

from tetherfit.core.derived import ParameterFunction
from tetherfit.core.errors import InputError, warn
from tetherfit.core.inference import Test, critical, crowding, widened
from tetherfit.core.inputs import check_alpha
from tetherfit.core.labels import Labels
from tetherfit.core.parameters import ParameterFit
from tetherfit.core.text import Summary, listed, quoted
from tetherfit.nonlinear.linearized import LinearizedRegion
from tetherfit.nonlinear.problem import Problem
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.solvers.function_range import find_ranges
from tetherfit.solvers.minimize import NoMinimum, minimize
from tetherfit.solvers.nonlinear_profile import NonlinearProfile
from tetherfit.solvers.polyhedron import Conflict
from tetherfit.solvers.quadratic import NotOptimal
from tetherfit.solvers.region import Region
from tetherfit.solvers.search import Undefined
from tetherfit.solvers.smooth import Smooth
from tetherfit.solvers.uncertainty import uncertainty_at


class NonlinearFit(ParameterFit):
    """The part of `CurveFit` and `LikelihoodFit` that is the same."""

    _exported: ClassVar[tuple[str, ...]] = (
        *(
            "names",
            "params",
            "bse",
            "cov_params",
            "conf_int",
            "fixed",
            "nobs",
            "df_resid",
            "effective_df",
            "llf",
        ),
        *("aic", "constraints", "multipliers", "active", "test_constraints", "optimality"),
        *("iterations", "exact_derivatives", "notes"),
    )

    def __init__(self, problem: Problem, labels: Labels) -> None:
        self._problem, self._best = problem, problem.solve()
        super().__init__(labels, problem.parameters.constraints, self._best.x)
        self._uncertainty = uncertainty_at(self._best)
        self._profiles: dict[tuple[int, float], list[float]] = {}
        self._doubts += problem.doubts()
        if self._uncertainty.blind.size:
            self._doubts.append(self._inseparable())

    def _inseparable(self) -> str:
        unseen = self._uncertainty.unseen(np.eye(len(self._params)))
        names = listed(map(quoted, np.array(self.names)[unseen]))
        count = self._uncertainty.blind.shape[1]
        finding = f"separate {names}: only combinations of them affect the fit"
        if unseen.sum() <= count:
            finding = f"determine {names}, which {'have' if count > 1 else 'has'} no effect here"
        return (
            f"The data cannot {finding}. Of the equally good answers nearby this is the smallest, "
            f"with no standard error for those. Fix {count} of them, add a constraint, centre a "
            "variable that is far from zero, or check the start."
        )

    @property
    @abstractmethod
    def _variance(self) -> float:
        """What the inverse of the objective's curvature is multiplied by to give the covariance."""

    @abstractmethod
    def _rise(self, alpha: float, count: int) -> float:
        """Twice the rise in the objective that is critical for so many parameters at once."""

    @abstractmethod
    def _ratio_test(self, gain: float, df: int, value: float, freedom: int) -> Test:
        """Of a fit whose objective is `gain` above that of a wider one, with its value and size."""

    @abstractmethod
    def _same_data(self, other: Self) -> bool: ...

    @property
    @abstractmethod
    def nobs(self) -> int | None:
        """The number of observations."""

    @property
    @abstractmethod
    def llf(self) -> float:
        """The log-likelihood."""

    @property
    def effective_df(self) -> int:
        """How many parameters the data set: those not fixed, constrained or inseparable."""
        return self._uncertainty.effective

    @property
    def _freedom(self) -> int:
        return self._uncertainty.freedom

    @property
    def df_resid(self) -> int | None:
        """`nobs` less `effective_df`."""
        return None if self.nobs is None else self.nobs - self.effective_df

    @property
    def aic(self) -> float:
        """Akaike's criterion, with `effective_df` parameters."""
        return 2 * self.effective_df - 2 * self.llf

    @property
    def fixed(self) -> list[str]:
        """The parameters that were held fixed."""
        return np.array(self.names)[self._problem.parameters.start.fixed].tolist()

    @property
    def optimality(self) -> float:
        """How far the fit is from meeting the optimality conditions.

        It is the larger of the Newton step still to go, in standard errors, and the most by which a
        constraint is broken.
        """
        region = self._best.region
        with np.errstate(all="ignore"):
            levels = region.levels(self._params)
        broken = np.abs(levels - np.clip(levels, region.lower, region.upper)).max()
        return max(self._best.distance, float(broken))

    @property
    def iterations(self) -> int:
        """The steps that the search took."""
        return self._best.steps

    @property
    def exact_derivatives(self) -> bool:
        """False if central differences stood in for any derivative."""
        return not self._problem.doubts()

    @property
    def _multipliers(self) -> Floats:
        return self._best.multipliers

    @property
    def _active(self) -> Bools:
        free = ~self._problem.parameters.start.fixed
        return (self._best.sides != 0) & np.append(
            free, np.ones(len(self._best.sides) - len(free), bool)
        )

    def _errors(self, rows: Floats) -> Floats:
        return self._uncertainty.errors(rows) * np.sqrt(self._variance)

    @cached_property
    def _bse(self) -> Floats:
        return self._errors(np.eye(len(self._params)))

    @property
    def bse(self) -> Any:
        """Standard errors: the roots of the diagonal of `cov_params`."""
        return self._labels.by_param(self._bse)

    def cov_params(self) -> Any:
        """The covariance on the equalities' surface, with NaN for parameters that have none.

        It gives no credit for an inequality, since other data might have left the fit off it.
        """
        root, unknown = self._uncertainty.root, np.isnan(self._bse)
        cov = root @ root.T * self._variance
        cov[unknown] = cov[:, unknown] = np.nan
        return self._labels.by_params(cov)

    def _limits(self, places: Ints, alpha: float) -> Floats:
        for i in places.tolist():
            if (i, alpha) not in self._profiles:
                self._profiles[i, alpha] = self._profile(itemgetter(i), alpha)
        return np.reshape([self._profiles[i, alpha] for i in places.tolist()], (-1, 2))

    @np.errstate(all="ignore")
    def _profile(self, function: Callable[[Any], Any], alpha: float) -> list[float]:
        check_alpha(alpha)
        self._check_unchanged()
        best, known = self._best, self._uncertainty
        quantity = self._problem.parameters.smooth(function, 1, 0.0)
        (estimate,), row = quantity.jacobian(best.x)
        if np.isnan(rise := self._rise(alpha, 1)) or known.unseen(row)[0]:
            return [np.nan, np.nan]
        if not (np.isfinite(estimate + row.sum()) and row.any()):
            return self._compute_singular_limits(quantity, alpha)
        own = float(np.linalg.norm(row * known.spreads) / np.sqrt(best.here.unit))
        spread = np.nan_to_num(known.errors(row)[0], nan=own)
        profile = NonlinearProfile(best, quantity, spread)
        limits = [profile.limit(side, rise) for side in (-1, 1)]
        if (others := self._crowd(row, alpha)) >= 2:
            centre = estimate - row[0] @ known.root @ (best.here.gradient @ known.root)
            ordinary = centre + np.sqrt(rise) * spread * np.array([-1, 1])
            joint = self._rise(alpha, max(min(1 + others, known.freedom), 1))
            limits = widened(limits, ordinary, lambda side: profile.limit(side, joint))
        if np.isnan(limits).any():
            self._doubt("A profile could not be followed to its limit, which is therefore NaN.")
        if profile.lowest < best.here.value - 1e6 * best.noise:
            self._doubt(
                "This is only a local optimum: a profile came upon a better fit, at "
                f"{self._problem.parameters.start.at(profile.lowest_at)}. Start again from there."
            )
        return limits

    @cached_property
    def _linearized(self) -> LinearizedRegion:
        variance = self._variance
        return LinearizedRegion(self._best, self._uncertainty.root, variance, self._df)

    def _compute_singular_limits(self, quantity: Smooth, alpha: float) -> list[float]:
        """Limits where a quantity's gradient gives a profile no direction: c² or √c at c = 0."""
        root = self._uncertainty.root
        if not root.size:
            return [float(quantity.value(self._params)[0])] * 2
        find_vertices = partial(self._linearized.find_extreme_points, alpha=alpha)
        return find_ranges([quantity], find_vertices, self._params, root)[0].tolist()

    def _crowd(self, row: Floats, alpha: float) -> int:
        """How many near inequalities limit other things, if any upsets a quantity's interval."""
        allowed, root = self._best.region.steps_from(self._params), self._uncertainty.root
        chosen, reach = allowed.inequalities, critical(alpha, self._df) * np.sqrt(self._variance)
        normals, room = allowed.levels(root)[chosen], allowed.room(0 * self._params)[chosen]
        (upset,), (others,) = crowding(row @ root, normals, room, self._active[chosen], reach)
        return int(upset * others)

    def _doubt(self, message: str) -> None:
        if not any(doubt[:30] == message[:30] for doubt in self._doubts):
            self._doubts.append(message)
            warn(message)

    @np.errstate(all="ignore")
    def _check_unchanged(self) -> None:
        best = self._best
        if not abs(best.objective.value(best.x) - best.here.value) <= 1e3 * best.noise:
            raise InputError(
                f"{self._problem.subject} no longer gives the value that it did in the fit, so "
                "data that it reads have changed. Ask for intervals and tests before you change "
                "them, or give the function its own copy."
            )

    def _compute_function_limits(self, function: ParameterFunction, alpha: float) -> Floats:
        function.check_unchanged()
        entries = map(function.get_entry, range(len(function.values)))
        return np.array([self._profile(entry, alpha) for entry in entries])

    def test(self, against: Self) -> Test:
        """The likelihood-ratio test of this fit against a wider one of the same data.

        This model must be a special case of that one, which only you can vouch for. The degrees of
        freedom are the difference in free parameters, which inequalities do not reduce.
        """
        if type(against) is not type(self) or not self._same_data(against):
            raise InputError(
                "A likelihood-ratio test needs two fits of the same kind, to the same observations "
                "with the same errors. Fit both that way."
            )
        wide, df = against._best, against._freedom - self._freedom
        if df <= 0:
            raise InputError(
                f"This fit has {self._freedom} free parameters and the other has "
                f"{against._freedom}. Call it as narrow.test(wide), where the wide fit has more. "
                "Inequalities do not count."
            )
        if (gain := self._best.here.value - wide.here.value) < -1e3 * wide.noise:
            raise InputError(
                "The wider model fits worse, so the two are not nested, or it has only reached a "
                "local optimum. Start it from this fit's estimates."
            )
        return self._ratio_test(max(gain, 0), df, wide.here.value, against._freedom)

    def test_constraints(self) -> Test | None:
        """The likelihood-ratio test of the equalities, by fitting again without them.

        It is None if there are none, or if the model has no optimum without them.
        """
        return self._freed

    @cached_property
    def _freed(self) -> Test | None:
        region = self._best.region
        kept = ~region.equalities | (np.arange(len(region.lower)) < len(self._params))
        if kept.all() or (found := self._refitted(region.only(kept))) is None:
            return None
        value, freedom = found
        gain, df = max(self._best.here.value - value, 0), freedom - self._freedom
        return self._ratio_test(gain, df, value, freedom) if df > 0 else None

    def _refitted(self, region: Region) -> tuple[float, int] | None:
        """The least objective in another region, and its number of free parameters."""
        self._check_unchanged()
        try:
            found = minimize(self._best.objective, region, self._params)
        except Conflict, NoMinimum, NotOptimal, Undefined:
            return None
        return found.here.value, uncertainty_at(found).freedom

    @cached_property
    def _pvalues(self) -> Floats:
        region, pvalues = self._best.region, np.full(len(self._params), np.nan)
        inside = ((region.lower < 0) & (region.upper > 0))[: len(pvalues)]
        for i in np.flatnonzero(inside & (self._bse > 0)).tolist():
            if (found := self._refitted(region.holding(i, 0.0))) is not None:
                value, df = self._best.here.value, max(self._freedom - found[1], 1)
                test = self._ratio_test(max(found[0] - value, 0), df, value, self._freedom)
                pvalues[i] = test.pvalue
        return pvalues

    @property
    def pvalues(self) -> Any:
        """Likelihood-ratio tests that each parameter is zero, by fitting again with it there.

        They are NaN where zero is on or past a bound, or the model has no optimum with it.
        """
        return self._labels.by_param(self._pvalues)

    def summary(self) -> Summary:
        """The findings in plain words, then the tables, in 80 columns."""
        from tetherfit.nonlinear.summary import describe

        return describe(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A fit holds functions that were made for it, which pickle alone cannot send."""
        import cloudpickle

        return _revive, (type(self), cloudpickle.dumps(vars(self)))


def _revive(kind: type[NonlinearFit], state: bytes) -> NonlinearFit:
    fit = object.__new__(kind)
    vars(fit).update(pickle.loads(state))
    return fit

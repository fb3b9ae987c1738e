"""What every fit of a vector of parameters under constraints has."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.constraints import Constraints
from tetherfit.core.derived import Derived, ParameterFunction
from tetherfit.core.inputs import check_alpha, places_of
from tetherfit.core.labels import Labels
from tetherfit.core.result import Result
from tetherfit.core.text import listed
from tetherfit.solvers.arrays import Bools, Floats, Ints


class ParameterFit(Result):
    """Results are pandas objects if the parameters have names, and otherwise arrays.

    Each is a copy.
    """

    def __init__(self, labels: Labels, constraints: Constraints, params: Floats) -> None:
        self._labels, self._constraints, self._params = labels, constraints, params
        self._doubts: list[str] = []

    @property
    @abstractmethod
    def _multipliers(self) -> Floats: ...

    @property
    @abstractmethod
    def _active(self) -> Bools: ...

    @property
    @abstractmethod
    def _df(self) -> float:
        """Of the t distribution of an estimate over its standard error."""

    @abstractmethod
    def _errors(self, rows: Floats) -> Floats:
        """The standard errors of linear functions, a row each."""

    @abstractmethod
    def _limits(self, places: Ints, alpha: float) -> Floats: ...

    @abstractmethod
    def _compute_function_limits(self, function: ParameterFunction, alpha: float) -> Floats:
        """The lower and upper limit of each entry of a function's result."""

    @property
    def names(self) -> list[str]:
        """The parameters' names, which constraints and bounds can use."""
        return list(self._labels.params)

    @property
    def params(self) -> Any:
        """The estimates."""
        return self._labels.by_param(self._params)

    @property
    def constraints(self) -> list[str]:
        """The constraints, a row each, and then the bounds of each parameter that has any."""
        return [self._constraints.label(i) for i in self._constraints.stated]

    @property
    def multipliers(self) -> Any:
        """For each of `constraints`, the λ in objective + λ·(left side − right side).

        The objective is the misfit, or else minus the log-likelihood. Raising the right side by a
        small δ lowers it by λδ.
        """
        return self._by_constraint(self._multipliers)

    @property
    def active(self) -> Any:
        """For each of `constraints`, whether the fit lies on it."""
        return self._by_constraint(self._active)

    def _by_constraint(self, values: Any) -> Any:
        values = values[self._constraints.stated]
        return pd.Series(values, self.constraints) if self._labels.named else values

    @property
    def left_out(self) -> list[Any]:
        """The index labels of a table's rows that had missing values."""
        return list(self._labels.left_out)

    @property
    def notes(self) -> list[str]:
        """The fit's warnings, and then how the data were read."""
        return [*self._doubts, *self._labels.notes]

    def conf_int(self, alpha: float = 0.05, which: Any = None) -> Any:
        """Lower and upper limits, a row for each parameter or for those in `which`.

        They are profile-likelihood limits, which keep inside any inequalities. With damping they
        allow for its bias as well as the noise.
        """
        check_alpha(alpha)
        places = np.arange(len(self._params)) if which is None else places_of(which, self.names)
        limits, names = self._limits(places, alpha), self._labels.params
        if not self._labels.named:
            return limits
        return pd.DataFrame(limits, [names[i] for i in places], ["lower", "upper"])

    def derive(self, function: Callable[[Any], Any]) -> Derived:
        """A NumPy function of the parameters, with its standard error by the delta method.

        The function's argument works as an array, and takes names as indices too. The result's
        `conf_int` gives profile-likelihood limits, which keep inside the constraints.
        """
        derived = ParameterFunction(function, self._params, self._labels.params)
        with np.errstate(all="ignore"):
            errors = self._errors(derived.jacobian)
        return derived.build_result(
            errors, self._df, partial(self._compute_function_limits, derived)
        )

    def __repr__(self) -> str:
        pairs = zip(self._labels.params, self._params, strict=True)
        shown = listed(f"{name} = {value:.6g}" for name, value in pairs)
        return f"<{type(self).__name__}: {shown}>"

"""A maximum-likelihood fit."""

from typing import Self

import numpy as np

from tetherfit.core.inference import Test, joint_critical
from tetherfit.core.labels import Labels
from tetherfit.nonlinear.problem import Problem
from tetherfit.nonlinear.result import NonlinearFit


class LikelihoodFit(NonlinearFit):
    """The maximum of a log-likelihood under constraints. See `NonlinearFit`.

    With `nobs`, intervals and tests take the likelihood ratio to have the distribution that it has
    in a normal regression of this size. Without, they take it to be χ².
    """

    def __init__(self, problem: Problem, labels: Labels, nobs: int | None) -> None:
        super().__init__(problem, labels)
        self._nobs = nobs

    @property
    def nobs(self) -> int | None:
        """The number of independent observations, if it is known."""
        return self._nobs

    @property
    def llf(self) -> float:
        return -self._best.here.value + 0.0

    @property
    def _variance(self) -> float:
        return 1.0

    def _spare(self, freedom: int) -> float:
        """The residual degrees of freedom, with one parameter taken to be the noise's scale."""
        return np.inf if self._nobs is None else max(self._nobs - max(freedom - 1, 1), 1)

    @property
    def _df(self) -> float:
        return self._spare(self.effective_df)

    def _rise(self, alpha: float, count: int) -> float:
        rise = joint_critical(alpha, count, self._df)
        return rise if self._nobs is None else float(self._nobs * np.log1p(rise / self._df))

    def _ratio_test(self, gain: float, df: int, value: float, freedom: int) -> Test:
        if self._nobs is None:
            return Test.of(2 * gain, df)
        spare = self._spare(freedom)
        with np.errstate(over="ignore"):
            pvalue = Test.of(np.expm1(2 * gain / self._nobs), df, 1 / spare, spare).pvalue
        return Test(2 * gain, df, pvalue, "adjusted chi2")

    def _same_data(self, other: Self) -> bool:
        return self._nobs == other._nobs

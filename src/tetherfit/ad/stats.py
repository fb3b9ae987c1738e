"""The usual distributions, with the names and arguments of `scipy.stats`, for duals and arrays.

>>> from tetherfit import ad
>>> from tetherfit.ad.stats import norm
>>> ad.gradient(lambda p: norm.logpdf([1.0, 3.0], loc=p[0], scale=p[1]).sum())([0, 1])
array([4., 8.])
"""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special as sp

from tetherfit.ad.arrays import Array, Rule
from tetherfit.ad.primitives import operand
from tetherfit.ad.rules.incomplete import log_beta_density, log_gamma_density, log_t_density

_LOG_2PI = np.log(2 * np.pi)


def _patched(values: Array, where: Array, by: float) -> Array:
    return np.where(where, by, values)[()] if np.any(where) else values


def _arguments(
    names: tuple[str, ...], defaults: dict[str, float], args: Any, named: Any
) -> list[Array]:
    order = [*names, *defaults]
    given = defaults | dict(zip(order, args, strict=False)) | named
    if len(args) > len(order) or set(given) != set(order) or set(named) & set(order[: len(args)]):
        raise TypeError(f"This distribution takes {', '.join(order)}.")
    return [operand(given[name]) for name in order]


class _Family:
    def __call__(self, *args: Any, **named: Any) -> Any:
        """The distribution with its parameters fixed, so that its methods take only the data."""

        def fixed(method: Rule) -> Rule:
            return lambda x: method(x, *args, **named)

        names = [name for name in vars(type(self)) if name.endswith(("df", "mf", "sf"))]
        return SimpleNamespace(**{name: fixed(getattr(self, name)) for name in names})


@dataclass(frozen=True)
class Continuous(_Family):
    """A family with a location and a scale. Its formulas take z and then the positive shapes."""

    density: Rule  # the logarithms of the density and the two tails
    below: Rule
    above: Rule
    shapes: tuple[str, ...] = ()
    support: tuple[float, float] = (-np.inf, np.inf)

    def logpdf(self, x: Any, *args: Any, **named: Any) -> Any:
        return self._evaluate(self.density, (-np.inf, -np.inf), x, args, named)

    def logcdf(self, x: Any, *args: Any, **named: Any) -> Any:
        return self._evaluate(self.below, (-np.inf, 0.0), x, args, named)

    def logsf(self, x: Any, *args: Any, **named: Any) -> Any:
        return self._evaluate(self.above, (0.0, -np.inf), x, args, named)

    def pdf(self, x: Any, *args: Any, **named: Any) -> Any:
        return np.exp(self.logpdf(x, *args, **named))

    def cdf(self, x: Any, *args: Any, **named: Any) -> Any:
        return np.exp(self.logcdf(x, *args, **named))

    def sf(self, x: Any, *args: Any, **named: Any) -> Any:
        return np.exp(self.logsf(x, *args, **named))

    @np.errstate(all="ignore")
    def _evaluate(
        self, formula: Rule, outside: tuple[float, float], x: Any, args: Any, named: Any
    ) -> Array:
        *shapes, loc, scale = _arguments(self.shapes, {"loc": 0.0, "scale": 1.0}, args, named)
        z = (operand(x) - loc) / scale
        logs = (
            formula(z, *shapes) - np.log(scale) if formula is self.density else formula(z, *shapes)
        )
        logs = _patched(logs, (z < self.support[0]) | np.isneginf(z), outside[0])
        logs = _patched(logs, (z > self.support[1]) | np.isposinf(z), outside[1])
        for positive in (*shapes, scale):
            logs = _patched(logs, positive <= 0, np.nan)
        return logs


@dataclass(frozen=True)
class Discrete(_Family):
    """A distribution of counts. Its formulas take the count and then the parameters."""

    mass: Rule  # its logarithm
    valid: Rule  # whether the parameters are allowed
    names: tuple[str, ...]

    @np.errstate(all="ignore")
    def logpmf(self, k: Any, *args: Any, **named: Any) -> Any:
        k, parameters = operand(k), _arguments(self.names, {}, args, named)
        logs = _patched(self.mass(k, *parameters), (k < 0) | (k > np.floor(k)), -np.inf)
        return _patched(logs, ~self.valid(*parameters), np.nan)

    def pmf(self, k: Any, *args: Any, **named: Any) -> Any:
        return np.exp(self.logpmf(k, *args, **named))


def _symmetric(density: Rule, below: Rule, *shapes: str) -> Continuous:
    return Continuous(density, below, lambda z, *shapes: below(-z, *shapes), shapes)


def _log_complement(log: Array) -> Array:
    """log(1 − p) from log(p)."""
    return np.where(log > -1, np.log(-np.expm1(log)), np.log1p(-np.exp(log)))[()]


def _binomial(k: Array, n: Array, p: Array) -> Array:
    ways = -np.log1p(n) - sp.betaln(n - k + 1, k + 1)
    return _patched(ways + sp.xlogy(k, p) + sp.xlog1py(n - k, -p), k > n, -np.inf)


_POSITIVE = partial(Continuous, support=(0.0, np.inf))

norm = _symmetric(lambda z: -(z**2 + _LOG_2PI) / 2, sp.log_ndtr)
logistic = _symmetric(lambda z: sp.log_expit(z) + sp.log_expit(-z), sp.log_expit)
cauchy = _symmetric(
    lambda z: -np.log1p(z**2) - np.log(np.pi), lambda z: np.log(np.arctan2(1, -z) / np.pi)
)
laplace = _symmetric(
    lambda z: -abs(z) - np.log(2),
    lambda z: np.where(z < 0, z - np.log(2), np.log1p(-np.exp(-z) / 2))[()],
)
t = _symmetric(
    log_t_density,
    lambda z, df: np.log(sp.stdtr(df, z)),
    "df",
)
gumbel_r = Continuous(
    lambda z: -z - np.exp(-z), lambda z: -np.exp(-z), lambda z: _log_complement(-np.exp(-z))
)
expon = _POSITIVE(lambda z: -z, lambda z: _log_complement(-z), lambda z: -z)
lognorm = _POSITIVE(
    lambda z, s: _patched(norm.density(np.log(z) / s) - np.log(z * s), z <= 0, -np.inf),
    lambda z, s: sp.log_ndtr(np.log(z) / s),
    lambda z, s: sp.log_ndtr(-np.log(z) / s),
    ("s",),
)
weibull_min = _POSITIVE(
    lambda z, c: np.log(c) + sp.xlogy(c - 1, z) - z**c,
    lambda z, c: _log_complement(-(z**c)),
    lambda z, c: -(z**c),
    ("c",),
)
gamma = _POSITIVE(
    log_gamma_density,
    lambda z, a: np.log(sp.gammainc(a, z)),
    lambda z, a: np.log(sp.gammaincc(a, z)),
    ("a",),
)
chi2 = _POSITIVE(
    lambda z, df: gamma.density(z / 2, df / 2) - np.log(2),
    lambda z, df: gamma.below(z / 2, df / 2),
    lambda z, df: gamma.above(z / 2, df / 2),
    ("df",),
)
beta = Continuous(
    log_beta_density,
    lambda z, a, b: np.log(sp.betainc(a, b, z)),
    lambda z, a, b: np.log(sp.betaincc(a, b, z)),
    ("a", "b"),
    (0.0, 1.0),
)
poisson = Discrete(
    lambda k, mu: sp.xlogy(k, mu) - mu - sp.gammaln(k + 1), lambda mu: mu >= 0, ("mu",)
)
binom = Discrete(_binomial, lambda n, p: (n >= 0) & (p >= 0) & (p <= 1), ("n", "p"))
bernoulli = Discrete(lambda k, p: _binomial(k, 1.0, p), lambda p: (p >= 0) & (p <= 1), ("p",))
nbinom = Discrete(
    lambda k, n, p: n * np.log(p) + sp.xlog1py(k, -p) - sp.betaln(n, k + 1) - np.log(n + k),
    lambda n, p: (n > 0) & (p > 0) & (p <= 1),
    ("n", "p"),
)


class _MultivariateNormal(_Family):
    def logpdf(self, x: Any, mean: Any, cov: Any) -> Any:
        """The log-density of each row of `x`, for variances or a positive definite `cov`."""
        gaps, cov = operand(x) - operand(mean), operand(cov)
        if cov.size == np.size(mean) == 1 and gaps.shape[-1:] != (1,):  # points on a line
            gaps = gaps[..., None]
        cov = cov if cov.ndim == 2 else cov * np.eye(gaps.shape[-1])
        lower = np.linalg.cholesky((cov + cov.T) / 2)
        whitened = gaps @ np.linalg.inv(lower).T
        return norm.density(whitened).sum(-1) - np.log(np.diagonal(lower)).sum()

    def pdf(self, x: Any, mean: Any, cov: Any) -> Any:
        return np.exp(self.logpdf(x, mean, cov))


multivariate_normal = _MultivariateNormal()

"""The gamma, beta and t distribution functions' densities, and their slopes in the shapes.

Those slopes have no closed form. Each is the integral, over the smaller tail, of the density's own
slope. A fixed double-exponential quadrature keeps that a plain formula, which can be differentiated
again.
"""

import numpy as np
from scipy import special as sp

from tetherfit.ad.arrays import Array, Rule
from tetherfit.ad.dual import primal

_STEP = 1 / 24
_GRID = np.arange(-3.6, 6.5, _STEP)
_NODES = np.exp(_GRID - np.exp(-_GRID))
_WEIGHTS = _STEP * _NODES * (1 + np.exp(-_GRID))


def _over_tail(integrand: Rule, start: Array, upper: Array, scale: Array) -> Array:
    """The integral from −∞ to `start` of a function whose whole integral is zero.

    `scale` is the distance over which it decays, from `start` upwards or downwards.
    """
    outward = np.where(upper, scale, -scale)
    inside = np.isfinite(start)
    points = np.where(inside, start, 0.0) + np.multiply.outer(_NODES, outward)
    return np.where(inside, -outward * np.tensordot(_WEIGHTS, integrand(points), 1), 0.0)[()]


def log_gamma_density(x: Array, a: Array) -> Array:
    return sp.xlogy(a - 1, x) - x - sp.gammaln(a)


def gamma_density(a: Array, x: Array) -> Array:
    logs = log_gamma_density(x, a)
    return np.where(primal(x) == 0, x ** (a - 1) * sp.rgamma(a), np.exp(logs))[()]


def gamma_by_shape(a: Array, x: Array) -> Array:
    def integrand(log: Array) -> Array:
        return (log - sp.psi(a)) * np.exp(a * log - np.exp(np.minimum(log, 300)) - sp.gammaln(a))

    shape, at = primal(a), np.nan_to_num(primal(x))
    return _over_tail(integrand, np.log(x), at > shape, 1 / (abs(at - shape) + np.sqrt(shape)))


def log_beta_density(x: Array, a: Array, b: Array) -> Array:
    return sp.xlogy(a - 1, x) + sp.xlog1py(b - 1, -x) - sp.betaln(a, b)


def beta_density(a: Array, b: Array, x: Array) -> Array:
    return np.exp(log_beta_density(x, a, b))


def beta_by_first(a: Array, b: Array, logit: Array) -> Array:
    def integrand(logit: Array) -> Array:
        log = sp.log_expit(logit)
        density = np.exp(a * log + b * sp.log_expit(-logit) - sp.betaln(a, b))
        return (log - sp.psi(a) + sp.psi(a + b)) * density

    first, second = primal(a), primal(b)
    excess = (first + second) * sp.expit(primal(logit)) - first
    spread = np.sqrt(first * second / (first + second))
    return _over_tail(integrand, logit, excess > 0, 1 / (abs(excess) + spread))


def log_t_density(t: Array, df: Array) -> Array:
    return -(df + 1) / 2 * np.log1p(t**2 / df) - sp.betaln(df / 2, 0.5) - np.log(df) / 2


def t_density(df: Array, t: Array) -> Array:
    return np.exp(log_t_density(t, df))


def t_by_freedom(df: Array, t: Array) -> Array:
    def integrand(angle: Array) -> Array:  # with t = √df·sinh(angle)
        log = np.logaddexp(angle, -angle) - np.log(2)
        density = np.exp(-df * log - sp.betaln(df / 2, 0.5))
        return ((sp.psi((df + 1) / 2) - sp.psi(df / 2)) / 2 - log) * density

    angle, plain = np.arcsinh(t / np.sqrt(df)), primal(df)
    scale = 1 / (plain * abs(np.tanh(primal(angle))) + np.sqrt(plain))
    stretch = np.where(np.isinf(t), 0.0, t / (2 * df) * t_density(df, t))
    return _over_tail(integrand, angle, angle > 0, scale) - stretch

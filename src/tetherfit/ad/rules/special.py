"""`scipy.special`. A partial derivative takes the result, y, and then the arguments."""

from typing import Any

import numpy as np
from scipy import special as sp
from scipy.special import _ufuncs  # what zeta and lambertw hand their arguments to

from tetherfit.ad.arrays import Array, Rule, times
from tetherfit.ad.custom import elementwise_rule
from tetherfit.ad.dual import RULES, primal
from tetherfit.ad.errors import no_rule
from tetherfit.ad.primitives import operand
from tetherfit.ad.rules import elementwise
from tetherfit.ad.rules.incomplete import (
    beta_by_first,
    beta_density,
    gamma_by_shape,
    gamma_density,
    t_by_freedom,
    t_density,
)

ROOT_PI, ROOT_2 = np.sqrt(np.pi), np.sqrt(2)


def _normal(x: Array) -> Array:
    return np.exp(-(x**2) / 2) / (ROOT_2 * ROOT_PI)


def _switched(
    x: Array, use_first: Array, first: Rule, second: Rule, safe: tuple[float, float]
) -> Array:
    """One of two formulas, each of which is given a safe number where it is not used."""
    a, b = np.where(use_first, x, safe[0]), np.where(use_first, safe[1], x)
    return operand(np.where(use_first, first(a), second(b)))[()]


def _rgamma(y: Array, x: Array) -> Array:
    def reflected(x: Array) -> Array:  # the plain formula is 0 × ∞ at the poles of gamma
        return sp.gamma(1 - x) * (np.cos(np.pi * x) - np.sin(np.pi * x) * sp.psi(1 - x) / np.pi)

    return _switched(
        x, primal(x).real < 0.5, reflected, lambda x: -sp.rgamma(x) * sp.psi(x), (0.0, 1.0)
    )


def _trigamma(y: Array, z: Array) -> Array:
    if z.dtype.kind != "c":
        return sp.zeta(2, z)
    # SciPy has none for complex numbers. Step right until the asymptotic series is exact.
    steps = 20 + int(np.nanmax(-primal(z).real, initial=0))
    far = z + steps
    series = np.polyval([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6, 1], far**-2)
    return sum((z + k) ** -2 for k in range(steps)) + (series + 0.5 / far) / far


def _exprel(y: Array, x: Array) -> Array:
    return sp.hyp1f1(2, 3, x) / 2


def _fraction(x: Array, step: Array, first: int, last: int = 40) -> Array:
    """x + first·step / (x + (first + 1)·step / (x + …)), the continued fraction of erfcx."""
    fraction = x
    for k in range(last, first - 1, -1):
        fraction = x + k * step / fraction
    return fraction


def _is_far(x: Array) -> Array:
    x = primal(x)
    return np.isfinite(x) & ((x.real > 6) | ((x.real >= 0) & (abs(x) > 12)))


def _shortfall(x: Array) -> Array:
    """1 − √π·x·erfcx(x). For large x that difference has no digits left."""

    def far(x: Array) -> Array:
        return 1 / (1 + 2 * x * _fraction(x, 0.5, 2))

    return _switched(x, _is_far(x), far, lambda x: 1 - ROOT_PI * x * sp.erfcx(x), (7.0, 0.0))


def _log_ndtr(y: Array, x: Array) -> Array:
    return _switched(
        x,
        x < 0,
        lambda x: ROOT_2 / ROOT_PI / sp.erfcx(-x / ROOT_2),
        lambda x: _normal(x) / sp.ndtr(x),
        (0.0, 0.0),
    )


def _bessel(function: Rule, below: float, above: float) -> Rule:
    """The slope in x, from the orders on either side."""
    return lambda y, v, x: (below * function(v - 1, x) + above * function(v + 1, x)) / 2


_J, _Y = _bessel(sp.jv, 1, -1), _bessel(sp.yv, 1, -1)
_I, _K = _bessel(sp.iv, 1, 1), _bessel(sp.kv, -1, -1)
_IE, _KE = _bessel(sp.ive, 1, 1), _bessel(sp.kve, -1, -1)

# None marks an argument in which there is no derivative.
PARTIALS: dict[Any, tuple[Rule | None, ...]] = {
    sp.gamma: (lambda y, x: y * sp.psi(x),),
    sp.gammaln: (lambda y, x: sp.psi(x),),
    sp.loggamma: (lambda y, x: sp.psi(x),),
    sp.rgamma: (_rgamma,),
    sp.psi: (_trigamma,),
    _ufuncs._zeta: (None, lambda y, s, q: -s * sp.zeta(s + 1, q)),
    sp.poch: (lambda y, z, m: y * (sp.psi(z + m) - sp.psi(z)), lambda y, z, m: y * sp.psi(z + m)),
    sp.gammainc: (lambda y, a, x: gamma_by_shape(a, x), lambda y, a, x: gamma_density(a, x)),
    sp.gammaincc: (lambda y, a, x: -gamma_by_shape(a, x), lambda y, a, x: -gamma_density(a, x)),
    sp.gammaincinv: (
        lambda y, a, p: -gamma_by_shape(a, y) / gamma_density(a, y),
        lambda y, a, p: 1 / gamma_density(a, y),
    ),
    sp.beta: (
        lambda y, a, b: y * (sp.psi(a) - sp.psi(a + b)),
        lambda y, a, b: y * (sp.psi(b) - sp.psi(a + b)),
    ),
    sp.betaln: (
        lambda y, a, b: sp.psi(a) - sp.psi(a + b),
        lambda y, a, b: sp.psi(b) - sp.psi(a + b),
    ),
    sp.betainc: (
        lambda y, a, b, x: beta_by_first(a, b, sp.logit(x)),
        lambda y, a, b, x: -beta_by_first(b, a, -sp.logit(x)),
        lambda y, a, b, x: beta_density(a, b, x),
    ),
    sp.betaincc: (
        lambda y, a, b, x: -beta_by_first(a, b, sp.logit(x)),
        lambda y, a, b, x: beta_by_first(b, a, -sp.logit(x)),
        lambda y, a, b, x: -beta_density(a, b, x),
    ),
    sp.erf: (lambda y, x: 2 / ROOT_PI * np.exp(-x * x),),
    sp.erfc: (lambda y, x: -2 / ROOT_PI * np.exp(-x * x),),
    sp.erfcx: (lambda y, x: -2 / ROOT_PI * _shortfall(x),),
    sp.erfi: (lambda y, x: 2 / ROOT_PI * np.exp(x * x),),
    sp.erfinv: (lambda y, x: ROOT_PI / 2 * np.exp(y * y),),
    sp.erfcinv: (lambda y, x: -ROOT_PI / 2 * np.exp(y * y),),
    sp.dawsn: (lambda y, x: 1 - 2 * x * y if x.dtype.kind == "c" else _shortfall(-1j * x).real,),
    sp.wofz: (lambda y, z: 2j / ROOT_PI * _shortfall(-1j * z),),
    sp.expit: (lambda y, x: y * sp.expit(-x),),
    sp.log_expit: (lambda y, x: sp.expit(-x),),
    sp.logit: (lambda y, p: 1 / (p * (1 - p)),),
    sp.ndtr: (lambda y, x: _normal(x),),
    sp.log_ndtr: (_log_ndtr,),
    sp.ndtri: (lambda y, p: 1 / _normal(y),),
    sp.stdtr: (lambda y, df, t: t_by_freedom(df, t), lambda y, df, t: t_density(df, t)),
    sp.owens_t: (
        lambda y, h, a: -_normal(h) * sp.erf(a * h / ROOT_2) / 2,
        lambda y, h, a: np.exp(-h * h * (1 + a * a) / 2) / (2 * np.pi * (1 + a * a)),
    ),
    sp.xlogy: (lambda y, a, b: np.log(b), lambda y, a, b: times(a, 1 / b)),
    sp.xlog1py: (lambda y, a, b: np.log1p(b), lambda y, a, b: times(a, 1 / (1 + b))),
    sp.entr: (lambda y, x: -1 - np.log(x),),
    sp.rel_entr: (lambda y, a, b: 1 + np.log(a / b), lambda y, a, b: -times(a, 1 / b)),
    sp.kl_div: (lambda y, a, b: np.log(a / b), lambda y, a, b: 1 - times(a, 1 / b)),
    sp.j0: (lambda y, x: -sp.j1(x),),
    sp.j1: (lambda y, x: _J(y, 1, x),),
    sp.jv: (None, _J),
    sp.y0: (lambda y, x: -sp.y1(x),),
    sp.y1: (lambda y, x: _Y(y, 1, x),),
    sp.yv: (None, _Y),
    sp.yn: (None, _Y),
    sp.i0: (lambda y, x: sp.i1(x),),
    sp.i1: (lambda y, x: _I(y, 1, x),),
    sp.iv: (None, _I),
    sp.k0: (lambda y, x: -sp.k1(x),),
    sp.k1: (lambda y, x: _K(y, 1, x),),
    sp.kv: (None, _K),
    sp.kn: (None, _K),
    sp.i0e: (lambda y, x: sp.i1e(x) - np.sign(x) * y,),
    sp.i1e: (lambda y, x: _IE(y, 1, x) - np.sign(x) * y,),
    sp.k0e: (lambda y, x: y - sp.k1e(x),),
    sp.k1e: (lambda y, x: y + _KE(y, 1, x),),
    sp.kve: (None, lambda y, v, x: y + _KE(y, v, x)),
    sp.ive: (None, lambda y, v, x: _IE(y, v, x) - np.sign(_real_only(x, "ive")) * y),
    sp.exp1: (lambda y, x: -np.exp(-x) / x,),
    sp.expi: (lambda y, x: np.exp(x) / x,),
    sp.exprel: (_exprel,),
    sp.exp10: (lambda y, x: elementwise.LOG10 * y,),
    sp.hyp1f1: (None, None, lambda y, a, b, x: a / b * sp.hyp1f1(a + 1, b + 1, x)),
    sp.hyp2f1: (
        None,
        None,
        None,
        lambda y, a, b, c, x: a * b / c * sp.hyp2f1(a + 1, b + 1, c + 1, x),
    ),
    sp.ellipk: (lambda y, m: np.pi / 8 * sp.hyp2f1(1.5, 1.5, 2, m),),
    sp.ellipe: (lambda y, m: -np.pi / 8 * sp.hyp2f1(0.5, 1.5, 2, m),),
    _ufuncs._lambertw: (lambda y, z, k, tol: np.exp(-y) / (1 + y), None, None),
    sp.wrightomega: (lambda y, x: y / (1 + y),),
    sp.boxcox: (
        lambda y, x, power: x ** (power - 1),
        lambda y, x, power: np.log(x) ** 2 * _exprel(y, power * np.log(x)),
    ),
    sp.huber: (lambda y, d, r: np.maximum(abs(r) - d, 0), lambda y, d, r: np.clip(r, -d, d)),
    **{
        getattr(sp, name): elementwise.PARTIALS[getattr(np, name)]
        for name in ("cbrt", "exp2", "expm1", "log1p")
    },
}


def _real_only(x: Array, name: str) -> Array:
    if x.dtype.kind == "c":
        raise no_rule(f"{name} of a complex number")
    return x


def _voigt(x: Any, sigma: Any, gamma: Any) -> Array:
    sigma, u = operand(sigma), operand(gamma) - 1j * operand(x)
    far = abs(primal(u)) > 17 * primal(sigma)  # where wofz's derivatives would cancel
    width = ROOT_2 * np.where(far, 1.0, sigma)
    profile = sp.erfcx(u / width).real / (ROOT_PI * width)
    if not far.any():
        return profile
    wing = 1 / (np.pi * _fraction(np.where(far, u, 1.0), np.where(far, sigma, 0.0) ** 2, 1, 12))
    return np.where(far, wing.real, profile)[()]


def _binom(n: Any, k: Any) -> Array:
    n, k = operand(n), operand(k)
    inside = (k > -0.5) & (n - k > -0.5)  # outside, beta has poles where binom has zeros
    by_beta = 1 / (
        (n + 1) * sp.beta(np.where(inside, n - k, 0.0) + 1, np.where(inside, k, 0.0) + 1)
    )
    n, k = np.where(inside, 0.0, n), np.where(inside, 0.0, k)
    return np.where(inside, by_beta, sp.gamma(n + 1) * sp.rgamma(k + 1) * sp.rgamma(n - k + 1))[()]


COMPOSED: dict[Any, Rule] = {
    sp.voigt_profile: _voigt,
    sp.binom: _binom,
    sp.boxcox1p: lambda x, power: (log := np.log1p(x)) * sp.exprel(power * log),
    sp.pseudo_huber: lambda d, r: np.square(r) / (1 + np.hypot(1, np.divide(r, d))),
}

for _ufunc, _partials in PARTIALS.items():
    if _ufunc not in RULES:  # a user's own rule stands
        _given = tuple(partial for partial in _partials if partial is not None)
        if len(_given) == len(_partials):
            RULES[_ufunc] = elementwise.from_partials(_ufunc, _given)
        else:
            elementwise_rule(_ufunc, *_partials)
RULES.update(COMPOSED | RULES)

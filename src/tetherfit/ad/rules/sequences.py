"""Differences, integrals, interpolation, polynomials, convolution and Fourier transforms."""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tetherfit.ad.arrays import Array, Rule, Shape, need_plain, times
from tetherfit.ad.dual import RULES, Dual, primal
from tetherfit.ad.errors import no_rule
from tetherfit.ad.maps import Along
from tetherfit.ad.primitives import bilinear, each_row, linearized, mapped, operand, rule


@rule(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Array:
    a = operand(a)
    before = (slice(None),) * (axis % a.ndim)
    if n and (prepend is not None or append is not None):
        edge = a[*before, :1].shape
        parts = [operand(part) for part in (prepend, a, append) if part is not None]
        a = np.concatenate([p if p.ndim else np.broadcast_to(p, edge) for p in parts], axis)
    for _ in range(n):
        a = a[*before, 1:] - a[*before, :-1]
    return a


@rule(np.ediff1d)
def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Array:
    parts = to_begin, _diff(np.ravel(ary)), to_end
    return np.concatenate([part for part in parts if part is not None], axis=None)


@rule(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    y = operand(y)
    before = (slice(None),) * (axis % y.ndim)
    if x is not None:
        x = operand(x)
        x = x.reshape(-1, *(1,) * (y.ndim - len(before) - 1)) if x.ndim == 1 else x
        dx = _diff(x, axis=len(before) - y.ndim)
    return np.sum(dx * (y[*before, 1:] + y[*before, :-1]), axis) / 2


@rule(np.gradient)
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f = operand(f)
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    spacings = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    slopes = []
    for along, spacing in zip(axes, map(operand, spacings), strict=True):
        if spacing.ndim and type(spacing) is Dual:
            raise no_rule("np.gradient with coordinates that carry derivatives")
        # Each slope uses three neighbours, so three combs of ones reveal all the weights.
        rows, places = np.moveaxis(f, along, -1), np.arange(f.shape[along])
        first = np.clip(places - 1, 0, max(len(places) - 3, 0))
        slope: Array = 0.0
        for tooth in range(min(3, len(places))):
            comb = 1.0 * (places % 3 == tooth)
            weights = np.gradient(comb, spacing if spacing.ndim else 1.0, edge_order=edge_order)
            slope = slope + weights * rows[..., first + (tooth - first) % 3]
        slopes.append(np.moveaxis(slope if spacing.ndim else slope / spacing, -1, along))
    return tuple(slopes) if len(slopes) > 1 else slopes[0]


@rule(np.interp)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Array:
    x, xp, fp = operand(x), operand(xp), operand(fp)
    if period is not None:
        x, xp, period = x % abs(period), xp % abs(period), abs(period)
        order = np.argsort(xp)
        xp = np.hstack([xp[order[-1]] - period, xp[order], xp[order[0]] + period])
        fp = fp[[order[-1], *order, order[0]]]
    if xp.shape != fp.shape or np.any(np.diff(primal(xp)) < 0):
        raise ValueError("np.interp needs an increasing xp, and an fp of the same length.")
    before = np.clip(np.searchsorted(xp, x, "right") - 1, 0, max(len(xp) - 2, 0))
    after = np.minimum(before + 1, len(xp) - 1)
    start, low, width = xp[before], fp[before], xp[after] - xp[before]
    inside = np.clip(x, xp[0], xp[-1])
    share = np.where(step := primal(width) == 0, 1.0, (inside - start) / np.where(step, 1.0, width))
    result = np.where(
        x < xp[0], fp[0] if left is None else left, low + times(share, fp[after] - low)
    )
    return np.where(x > xp[-1], fp[-1] if right is None else right, result)[()]


RULES[np.unwrap] = linearized(np.unwrap, lambda change, *_, **__: change)


@rule(np.polyval)
def _polyval(p: Any, x: Any) -> Array:
    x = operand(x)
    result = np.zeros(x.shape)[()]
    for coefficient in operand(p.coeffs if isinstance(p, np.poly1d) else p):
        result = result * x + coefficient
    return result


@rule(np.polyder)
def _polyder(p: Array, m: int = 1) -> Array:
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@rule(np.vander)
def _vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    powers = np.arange(len(x) if N is None else N)
    return x[:, None] ** (powers if increasing else powers[::-1])


@rule(np.polyfit)
def _polyfit(x: Any, y: Any, deg: int, *, w: Any = None) -> Array:
    design, y = _vander(operand(x), deg + 1), operand(y)
    if w is not None:
        design, y = (design.T * w).T, (y.T * w).T
    scale = np.linalg.norm(primal(design), axis=0)
    return (np.linalg.lstsq(design / scale, y)[0].T / scale).T


def _convolution(source: Shape, target: Shape, kernel: Array, _: bool) -> Along:
    def matrix() -> Any:
        from scipy.sparse import diags_array

        return diags_array(
            list(need_plain(kernel)), offsets=-np.arange(len(kernel)), shape=(target[0], source[0])
        )

    return Along(
        source,
        target,
        lambda a: each_row(lambda row: np.convolve(row, kernel, "full"), a),
        lambda a: each_row(lambda row: np.convolve(row, kernel[::-1], "valid"), a),
        matrix,
    )


@rule(np.convolve)
def _convolve(a: Any, v: Any, mode: Any = "full") -> Array:
    a, v = map(operand, np.atleast_1d(operand(a), operand(v)))
    full = bilinear(np.convolve, a, v, _convolution)
    short, long = sorted((len(a), len(v)))
    mode = ("valid", "same", "full")[mode] if isinstance(mode, int) else mode
    if mode == "full":
        return full
    start, length = {"same": ((short - 1) // 2, long), "valid": (short - 1, long - short + 1)}[mode]
    return full[start : start + length]


@rule(np.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Array:
    a, v = operand(a), operand(v)
    if len(a) < len(v):  # NumPy swaps them, which moves the middle of an even length
        return _correlate(v, a, mode)[::-1].conj()
    return _convolve(a, v[::-1].conj(), mode)


def _resized(rows: Array, n: int) -> Array:
    missing = n - rows.shape[-1]
    return (
        np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, missing)]) if missing > 0 else rows[..., :n]
    )


def _fourier(function: Rule) -> Rule:
    def apply(a: Array, n: int | None = None, axis: int = -1, norm: Any = None) -> Array:
        rows = operand(_resized(a.swapaxes(axis, -1), n or a.shape[axis]))
        transform = partial(function, norm=norm)
        symmetric = Along(rows.shape, rows.shape, transform, transform)
        return mapped(rows, transform(rows._value), symmetric).swapaxes(axis, -1)

    return apply


RULES.update({function: _fourier(function) for function in (np.fft.fft, np.fft.ifft)})


def _over_axes(function: Rule, default: Any) -> Rule:
    def apply(a: Array, *, axes: Any = default, norm: Any = None) -> Array:
        for axis in range(a.ndim) if axes is None else axes:
            a = function(a, axis=axis, norm=norm)
        return a

    return apply


RULES[np.fft.fft2], RULES[np.fft.ifft2] = (
    _over_axes(f, (-2, -1)) for f in (np.fft.fft, np.fft.ifft)
)
RULES[np.fft.fftn], RULES[np.fft.ifftn] = (_over_axes(f, None) for f in (np.fft.fft, np.fft.ifft))


@rule(np.fft.rfft)
def _rfft(a: Array, n: int | None = None, axis: int = -1, norm: Any = None) -> Array:
    return np.take(np.fft.fft(a, n, axis, norm), np.arange((n or a.shape[axis]) // 2 + 1), axis)


@rule(np.fft.irfft)
def _irfft(a: Array, n: int | None = None, axis: int = -1, norm: Any = None) -> Array:
    n = n or 2 * (a.shape[axis] - 1)
    # All but the first and the middle frequency stand for their mirror images too.
    frequency = np.arange(n // 2 + 1)
    half = _resized(a.swapaxes(axis, -1), len(frequency)) * np.where(2 * frequency % n, 2.0, 1.0)
    return np.fft.ifft(half, n, norm=norm).real.swapaxes(axis, -1).copy()

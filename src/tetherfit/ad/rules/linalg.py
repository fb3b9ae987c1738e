"""`np.linalg`, for stacks of matrices too. A change takes da, the result and then the arguments."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from tetherfit.ad.arrays import Array, Shape, reshaped, unspread
from tetherfit.ad.dual import RULES, Dual, make, primal
from tetherfit.ad.errors import no_rule
from tetherfit.ad.maps import Map, Product, Weighted
from tetherfit.ad.primitives import linearized, mapped, operand, rule
from tetherfit.ad.rules.folds import last_axes
from tetherfit.ad.rules.reductions import squared

_EPS = np.finfo(float).eps
# Values closer than this count as repeated, since dividing by their gap would leave few digits.
_SAME = 1e-10


def _adjoint(a: Array) -> Array:
    return a.mT.conj()


def _diagonal_of_product(a: Array, b: Array) -> Array:
    """The diagonal of aᵀb."""
    return (a * b).sum(-2)


def _hermitian(a: Array, upper: bool) -> Array:
    """The matrix that LAPACK takes `a` for, since it reads only one triangle."""
    n = a.shape[-1]
    half = np.tri(n) - np.eye(n) / 2
    triangle = a * (half.T if upper else half)
    return triangle + _adjoint(triangle)


def _undefined(change: Array, values: Array, where: Array, reason: str) -> Array:
    """Put NaN where a derivative does not exist. It is an error only if it reaches the result."""
    if not where.any():
        return values
    change._store.singularity = reason
    return np.where(where, np.nan, values)


def _over_gaps(coupling: Array, values: Array, name: str) -> tuple[Array, Array]:
    """Divide entry (i, j) by values[j] − values[i], wherever those differ.

    The second result is a row to add to the vectors' change. It is NaN for a vector that is coupled
    to another of the same value, and otherwise zero.
    """
    gaps = values[..., None, :] - values[..., None]
    n = gaps.shape[-1]
    largest = abs(primal(values)).max(-1, initial=0)[..., None, None]
    same = abs(primal(gaps)) <= _SAME * largest
    quotient = coupling * (~same / np.where(same, 1.0, gaps))
    if not (repeated := same & ~np.eye(n, dtype=bool)).any():
        return quotient, np.zeros((1, n))
    reason = (
        f"The vectors that np.linalg.{name} gives for a repeated value have no derivative, and "
        "that value has no second derivative. Move to a point where the values differ, or write "
        "the function with solve, slogdet or trace."
    )
    return quotient, (coupling * _undefined(coupling, 0.0, repeated, reason)).sum(-2, keepdims=True)


def _need_real(a: Array, name: str) -> None:
    if a.dtype.kind == "c":
        raise no_rule(f"np.linalg.{name} of a complex matrix")


RULES[np.linalg.inv] = linearized(np.linalg.inv, lambda da, y, a: -y @ da @ y)


class _Division(Map):
    """The product with an inverse, which reverse mode need not form."""

    def __init__(self, source: Shape, target: Shape, a: Array) -> None:
        self.source, self.target, self._a = source, target, a

    @cached_property
    def _product(self) -> Product:
        return Product(self.source, self.target, np.linalg.inv(self._a), left=True)

    def push(self, stack: Array) -> Array:
        return self._product.push(stack)

    def pull(self, adjoint: Array) -> Array:
        return unspread(np.linalg.solve(self._a.mT, adjoint), self.source)

    def matrix(self) -> Any:
        return self._product.matrix()


def _solved(db: Array, x: Array, a: Array) -> Array:
    db = operand(db)
    return mapped(db, np.zeros(x.shape, x.dtype), _Division(db.shape, x.shape, db._store.keep(a)))


_solve = linearized(
    np.linalg.solve,
    lambda da, x, a, b: _solved(da @ -x, x, a),
    lambda db, x, a, b: _solved(db, x, a),
)


@rule(np.linalg.solve)
def _solve_any(a: Any, b: Any) -> Array:
    b = operand(b)
    return _solve(a, b[:, None])[..., 0] if b.ndim == 1 else _solve(a, b)


def _cofactors(a: Array, determinant: Array) -> Array:
    """The derivative of the determinant, for a singular matrix too."""
    with suppress(np.linalg.LinAlgError):
        inverse = np.linalg.inv(a).mT
        # Near a singular matrix this is accurate, but its own derivative is not.
        if type(a) is not Dual or np.all(abs(primal(inverse) * primal(a)) < 1e4):
            return determinant[..., None, None] * inverse
    n = a.shape[-1]
    others = np.array([np.delete(np.arange(n), i) for i in range(n)]).reshape(n, n - 1)
    minors = [np.linalg.det(a[..., rows[:, None], others[:, None]]) for rows in others]
    return np.stack(minors, axis=-2) * (-1.0) ** np.add.outer(range(n), range(n))


@rule(np.linalg.det)
def _det(a: Array) -> Array:
    value = operand(a)._value
    y = np.linalg.det(value)
    return mapped(a, y, Weighted(y.shape, _cofactors(value, y) if a.size else value))


@rule(np.linalg.slogdet)
def _slogdet(a: Array) -> Any:
    value = operand(a)._value
    result: Any = np.linalg.slogdet(value)
    sign, log = result
    try:
        inverse = np.linalg.inv(value)
    except np.linalg.LinAlgError:
        singular = np.expand_dims(sign == 0, (-2, -1))
        reason = "np.linalg.slogdet has no derivative at a singular matrix. Use another point."
        inverse = np.linalg.inv(np.where(singular, np.eye(a.shape[-1]), value))
        inverse = _undefined(a, inverse, singular, reason)
    if a.dtype.kind != "c":
        return result._make((sign, mapped(a, log, Weighted(log.shape, inverse.mT))))
    whole = mapped(a, log + 1j * np.angle(sign), Weighted(log.shape, inverse.mT))
    return result._make((np.exp(1j * whole.imag), whole.real))


def _cholesky(da: Array, y: Array, a: Array, *, upper: bool = False) -> Array:
    lower = _adjoint(y) if upper else y
    inverse, n = np.linalg.inv(lower), a.shape[-1]
    whitened = inverse @ _hermitian(da, upper) @ _adjoint(inverse)
    change = lower @ (whitened * (np.tri(n) - np.eye(n) / 2)) * np.tri(n)
    return _adjoint(change) if upper else change


RULES[np.linalg.cholesky] = linearized(np.linalg.cholesky, _cholesky)


def _eigh(da: Array, y: Any, a: Array, UPLO: str = "L") -> tuple[Array, Array]:
    (values, vectors), upper = y, UPLO.upper() == "U"
    turned = _adjoint(vectors) @ _hermitian(da, upper) @ vectors
    mixing, undefined = _over_gaps(turned, values, "eigh")
    change = vectors @ mixing + undefined
    # LAPACK makes each vector's first entry real, or its last.
    real = np.full(values[..., None, :].shape, -1 if upper else 0)
    return np.diagonal(turned, 0, -2, -1).real, _keeping_real(change, vectors, real)


def _keeping_real(change: Array, vectors: Array, rows: Array) -> Array:
    """Turn the phase of each changed column, so that its entry in the given row stays real."""
    if vectors.dtype.kind != "c":
        return change
    turn = np.take_along_axis(change, rows, -2) / np.take_along_axis(vectors, rows, -2)
    return change - 1j * vectors * turn.imag


def _eigvalsh(da: Array, y: Array, a: Array, UPLO: Any = "L") -> Array:
    vectors = np.linalg.eigh(a, UPLO).eigenvectors
    return _diagonal_of_product(vectors.conj(), _hermitian(da, UPLO.upper() == "U") @ vectors).real


RULES[np.linalg.eigh] = linearized(np.linalg.eigh, _eigh)
RULES[np.linalg.eigvalsh] = linearized(np.linalg.eigvalsh, _eigvalsh)


def _eig(da: Array, y: Any, a: Array) -> tuple[Array, Array]:
    values, vectors = y
    turned = np.linalg.solve(vectors, da @ vectors)
    mixing, undefined = _over_gaps(turned, values, "eig")
    change = vectors @ mixing + undefined
    # LAPACK gives each vector unit length, and makes its largest entry real.
    change = change - vectors * _diagonal_of_product(vectors.conj(), change).real[..., None, :]
    change = _keeping_real(change, vectors, abs(primal(vectors)).argmax(-2, keepdims=True))
    # A repeated eigenvalue of an unsymmetric matrix can move infinitely fast.
    return np.diagonal(turned, 0, -2, -1) + undefined[..., 0, :], change


RULES[np.linalg.eig] = linearized(np.linalg.eig, _eig)
RULES[np.linalg.eigvals] = lambda a: np.linalg.eig(a).eigenvalues


def _thin_svd(da: Array, y: Any, a: Array) -> tuple[Array, Array, Array]:
    _need_real(a, "svd")
    u, s, v = y.U, y.S[..., None, :], y.Vh.mT
    turned = u.mT @ da @ v
    sums = s + s.mT
    symmetric, undefined = _over_gaps((turned + turned.mT) / 2, y.S, "svd")
    skew = (turned - turned.mT) * ((1 - np.eye(s.shape[-1])) / np.where(sums == 0, 1.0, 2 * sums))
    du, dv = u @ (symmetric + skew) + undefined, v @ (symmetric - skew) + undefined
    if a.shape[-2] != a.shape[-1]:
        reason = (
            "np.linalg.svd's vectors have no derivative at a singular value of zero. Drop them."
        )
        inverse = _undefined(
            da, 1 / s, primal(s) <= _EPS * max(a.shape[-2:]) * primal(s)[..., :1], reason
        )
        if a.shape[-2] > a.shape[-1]:
            du = du + (da @ v - u @ turned) * inverse
        else:
            dv = dv + (da.mT @ u - v @ turned.mT) * inverse
    return du, np.diagonal(turned, 0, -2, -1), dv.mT


def _singular_values(da: Array, y: Array, a: Array) -> Array:
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return _diagonal_of_product(u.conj(), da @ _adjoint(vh)).real


_svd_parts = linearized(lambda a: np.linalg.svd(a, full_matrices=False), _thin_svd)
RULES[np.linalg.svdvals] = linearized(np.linalg.svdvals, _singular_values)


@rule(np.linalg.svd)
def _svd(a: Array, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if not compute_uv:
        return np.linalg.svdvals(a)
    thin = _svd_parts(a)
    if not full_matrices or a.shape[-2] == a.shape[-1]:
        return thin
    full, rank = np.linalg.svd(primal(a)), min(a.shape[-2:])
    if a.shape[-2] > rank:
        return thin._replace(U=_completed(thin.U, full.U, "svd", "full_matrices=False"))
    return thin._replace(Vh=_completed(thin.Vh.mT, full.Vh.mT, "svd", "full_matrices=False").mT)


def _completed(columns: Array, square: Array, name: str, remedy: str) -> Array:
    """Orthonormal columns, followed by those with which LAPACK fills a square."""
    rest = square[..., columns.shape[-1] :]
    if rest.shape[-1] == 1:
        # A single one is fixed by being orthogonal to the others.
        rest = rest - columns @ (columns.mT @ rest)
        rest = rest / _norm(rest, axis=-2, keepdims=True)
    else:
        reason = f"The extra vectors of np.linalg.{name} are arbitrary. Use {remedy}."
        everywhere = np.ones(rest.shape, bool)

        def arbitrary(change: Array, *_: Array) -> Array:
            return change.sum((-2, -1), keepdims=True) * _undefined(
                change, rest, everywhere, reason
            )

        rest = linearized(lambda a, rest=rest: rest, arbitrary)(columns)
    return np.concatenate([columns, rest], axis=-1)


def _tall_qr(da: Array, y: Any, a: Array) -> tuple[Array, Array]:
    _need_real(a, "qr")
    q, r = y
    scaled = da @ np.linalg.inv(r)
    turned = q.mT @ scaled
    below = turned * np.tri(r.shape[-1], k=-1)
    upper = turned - below + below.mT
    return scaled - q @ upper, upper @ r * np.tri(r.shape[-1]).T


_qr_parts = linearized(np.linalg.qr, _tall_qr)


@rule(np.linalg.qr)
def _qr(a: Array, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise no_rule(f"np.linalg.qr with mode={mode!r}")
    m, n = a.shape[-2:]
    q, r = result = _qr_parts(a[..., :m])
    if n > m:
        r = np.concatenate([r, q.mT @ a[..., m:]], axis=-1)
    if mode == "complete" and m > n:
        q = _completed(q, np.linalg.qr(primal(a), "complete").Q, "qr", 'mode="reduced"')
        r = np.concatenate([r, np.zeros((*a.shape[:-2], m - n, n))], axis=-2)
    return r if mode == "r" else result._make((q, r))


def _pinv(da: Array, y: Array, a: Array, *args: Any, **options: Any) -> Array:
    """This holds while the rank stays the same (Golub and Pereyra)."""
    if a.shape[-2] < a.shape[-1]:  # so that no product is square in the longer side
        return _pinv(da.mT, y.mT, a.mT).mT
    back = _adjoint(da)
    rows, columns = (y @ _adjoint(y)) @ back, (back @ _adjoint(y)) @ y
    return rows - (rows @ a) @ y + columns - (y @ a) @ columns - (y @ da) @ y


RULES[np.linalg.pinv] = linearized(np.linalg.pinv, _pinv)


@rule(np.linalg.lstsq)
def _lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Array, Array, Any, Array]:
    a, b = operand(a), operand(b)
    cutoff = _EPS * max(a.shape) if rcond is None else _EPS if rcond < 0 else rcond
    plain, sums, rank, values = np.linalg.lstsq(primal(a), primal(b), rcond)
    x = np.linalg.pinv(a, cutoff) @ b
    if type(x._value) is not Dual:
        x = make(plain, x._tangent, x._store)  # the same, with less rounding error
    if sums.size:
        sums = np.atleast_1d(squared(b - a @ x).sum(0))
    return x, sums, rank, np.linalg.svdvals(a) if type(a) is Dual else values


@rule(np.linalg.norm)
def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    axes = tuple(range(x.ndim)) if axis is None else tuple(np.atleast_1d(axis).tolist())
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return np.sqrt(squared(x).sum(axes, keepdims=keepdims))
    plain = np.linalg.norm(primal(x), ord, axis, keepdims)  # which checks the arguments
    if ord == 0:
        return plain
    if len(axes) == 1 and np.isfinite(ord):
        return (abs(x) ** ord).sum(axes, keepdims=keepdims) ** (1 / ord)
    sizes = np.moveaxis(x, axes, range(-len(axes), 0))
    if len(axes) == 1:
        sizes = abs(sizes)
    elif ord in (2, -2, "nuc"):
        sizes = np.linalg.svdvals(sizes)
    else:
        sizes = abs(sizes).sum(-2 if abs(ord) == 1 else -1)
    result = sizes.sum(-1) if ord == "nuc" else sizes.max(-1) if ord > 0 else sizes.min(-1)
    return reshaped(result, plain.shape)


@rule(np.linalg.vector_norm)
def _vector_norm(x: Array, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    rows, kept = last_axes(x, axis)
    return _norm(rows, ord, -1).reshape(kept) if keepdims else _norm(rows, ord, -1)


@rule(np.linalg.matrix_norm)
def _matrix_norm(x: Array, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return _norm(x, ord, (-2, -1), keepdims)


@rule(np.linalg.cond)
def _cond(x: Array, p: Any = None) -> Array:
    if p in (None, 2, -2):
        return _matrix_norm(x, ord=p or 2) / _matrix_norm(x, ord=-(p or 2))
    return _matrix_norm(x, ord=p) * _matrix_norm(np.linalg.inv(x), ord=p)

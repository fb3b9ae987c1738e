"""A tall least-squares problem, cut down to a small one with the same answers, in flat memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.linalg import lapack

from tetherfit.solvers.arrays import Floats, powers_of_two
from tetherfit.solvers.precise import Pair, precise_product

EPS = float(np.finfo(float).eps)
_CHUNK = 2**16  # numbers, to stay in the processor's cache
_SMALL = 10**6  # rows × columns² × problems, up to which the last digits cost nothing to speak of


class NotFinite(ArithmeticError):
    """The design holds NaN, infinity, or a number whose square overflows."""


@dataclass(frozen=True)
class Rows:
    """A design, a column of values for each problem, and what to multiply each row by."""

    design: Any  # an array, a memory map or a CSR matrix
    values: Floats
    factors: Floats | None = None

    def chunks(self, dense: bool = True) -> Iterator[tuple[slice, Any, Floats]]:
        """Some rows at a time, multiplied by their factors."""
        count, width = self.design.shape
        step = max(_CHUNK // width, 4 * width) * (1 if dense or not self.sparse else 64)
        for first in range(0, count, step):
            rows = slice(first, first + step)
            design, values = self.design[rows], self.values[rows]
            if dense or not self.sparse:
                design = np.asarray(design.toarray() if self.sparse else design, float)
            if self.factors is not None:
                design, values = (
                    design * self.factors[rows, None],
                    values * self.factors[rows, None],
                )
            yield rows, design, values

    @property
    def sparse(self) -> bool:
        return hasattr(self.design, "tocsr")

    @property
    def tolerance(self) -> float:
        """The relative error that is worth more work to stay under."""
        count, width = self.design.shape
        return 1e-13 if count * width**2 * self.values.shape[1] <= _SMALL else 1e-10

    @cached_property
    def precise_products(self) -> tuple[Pair, Pair, Pair]:
        """GᵀG, Gᵀd and each dᵀd, in twice double precision."""
        width, problems = self.design.shape[1], self.values.shape[1]
        cross, squares = (
            Pair(*np.zeros((2, width, width + problems))),
            Pair(*np.zeros((2, problems))),
        )
        for _, design, values in self.chunks():
            part = precise_product(design, np.hstack([design, values]))
            cross = cross.plus(part.high).plus(part.low)
            high, low = np.hstack([np.vstack(precise_product(d, d)) for d in values.T[..., None]])
            squares = squares.plus(high).plus(low)
        high, low = cross
        return Pair(high[:, :width], low[:, :width]), Pair(high[:, width:], low[:, width:]), squares


@dataclass(frozen=True)
class Reduced:
    """‖Gm − d‖² as ‖matrix·m − target‖² + rest, with a column of `targets` for each d."""

    matrix: Floats
    targets: Floats
    rest: Floats
    sizes: Floats  # the lengths of the columns
    triangular: bool

    def inverse(self) -> Floats | None:
        """The inverse of the matrix, if it is a triangle that is far from singular."""
        if not self.triangular:
            return None
        inverse, singular = lapack.dtrtri(self.matrix)
        return None if singular or not np.abs(inverse.T * self.sizes).max() < 1e6 else inverse


@np.errstate(all="ignore")
def reduce(rows: Rows) -> Reduced:
    count, width = rows.design.shape
    if count < width:
        ((_, design, values),) = rows.chunks()
        matrix, targets, rest = design.copy(), values, np.zeros(values.shape[1])
    else:
        matrix, targets, rest = (count * width**2 > _SMALL and _by_cholesky(rows)) or _by_qr(rows)
    sizes = np.sqrt(_squares(matrix))
    if not sizes.max() < 1e150:
        raise NotFinite
    return Reduced(matrix, targets, rest, sizes, count >= width)


def _by_cholesky(rows: Rows) -> tuple[Floats, Floats, Floats] | None:
    """The fast way, which squares the condition number. None if that would lose too many digits."""
    gram: Any = 0
    cross: Any = 0
    squares: Any = 0
    for _, design, values in rows.chunks(dense=False):
        gram, cross = gram + design.T @ design, cross + design.T @ values
        squares = squares + _squares(values)
    if (matrix := gram_root(gram.toarray() if rows.sparse else gram, rows.tolerance)) is None:
        return None
    targets, _ = lapack.dtrtrs(matrix, cross, trans=1)
    rest = squares - _squares(targets)
    if np.any(rest * rows.tolerance < 8 * EPS * squares):  # a close fit, so that has cancelled
        params, _ = lapack.dtrtrs(matrix, targets)
        rest = sum(((d - g @ params) ** 2).sum(axis=0) for _, g, d in rows.chunks(dense=False))
    return matrix, targets, rest


def gram_root(gram: Floats, tolerance: float) -> Floats | None:
    """The Cholesky triangle of GᵀG, if answers from it keep within this relative error."""
    sizes = np.sqrt(gram.diagonal())
    if not np.isfinite(sizes).all():
        raise NotFinite
    gram = gram / sizes / sizes[:, None]
    triangle, failed = lapack.dpotrf(gram)
    if failed or sizes.min() < 1e-140:
        return None
    inverse_condition, _ = lapack.dpocon(triangle, np.abs(gram).sum(axis=0).max())
    return triangle * sizes if inverse_condition > 4 * EPS / tolerance else None


def _by_qr(rows: Rows) -> tuple[Floats, Floats, Floats]:
    width, problems = rows.design.shape[1], rows.values.shape[1]
    matrix, targets, rest = np.zeros((0, width)), np.zeros((0, problems)), np.zeros(problems)
    for _, design, values in rows.chunks():
        stack = np.empty((len(matrix) + len(design), width), order="F")
        np.concatenate([matrix, design], out=stack)
        reflectors, sizes, *_ = lapack.dgeqrf(stack, lwork=64 * width, overwrite_a=True)
        both = np.concatenate([targets, values])
        room = 64 * (problems + 65)  # for LAPACK to work in blocks
        turned, *_ = lapack.dormqr("L", "T", reflectors, sizes, both, room)
        matrix, targets = reflectors[:width] * _upper(width), turned[:width]
        rest = rest + _squares(turned[width:])
    return matrix, targets, rest


def _squares(a: Floats) -> Floats:
    return np.vecdot(a.T, a.T)


@lru_cache(maxsize=1)
def _upper(width: int) -> Any:
    return np.tri(width, dtype=bool).T


def lacks_digits(rows: Rows, reduced: Reduced, params: Floats, root: Floats, misfit: Any) -> Any:
    """Whether rounding may have cost a parameter, or its standard error, digits worth having.

    For several fits, `params` has a row each.
    """
    spreads, point = np.sqrt(np.vecdot(root, root)) * reduced.sizes, params * reduced.sizes
    condition, size, left = float(spreads.max()), np.sqrt(np.vecdot(point, point)), np.sqrt(misfit)
    margin = rows.tolerance / (4 * EPS)  # how much the errors may be magnified
    if condition > margin:
        return np.ones_like(size, bool)
    magnified, allowed = size + condition * left, margin * left
    if (lacking := magnified > allowed).any():
        # A parameter is judged against its own size, or its standard error if that is the larger.
        # Among very many fits, one that is all but zero is judged against its fellows.
        least = 1e-2 * size[..., None] if rows.tolerance > 1e-12 and len(reduced.rest) > 1 else 0
        room = margin * np.maximum(np.abs(point), least)
        lacking &= (np.multiply.outer(magnified, spreads) > room).any(axis=-1)
        lacking |= (size > allowed) & (rows.tolerance < 1e-12)
    return lacking


def refine(rows: Rows, column: int, params: Floats, root: Floats) -> tuple[Floats, Floats, float]:
    """A fit's parameters, covariance root and misfit, with all their digits.

    `root` spans the directions in which the parameters may move, and G·root is nearly orthonormal.
    """
    gram, cross, squares = rows.precise_products
    # A precise product keeps only the digits of its largest terms, so the units must be alike.
    lengths = np.sqrt(gram.high.diagonal())[:, None]
    scales = powers_of_two(lengths)
    seen = scales * (lengths > 0)
    gram = Pair(*(part / scales / scales.T for part in gram))
    high, low = (part[:, [column]] / scales for part in cross)
    root = _orthonormal(gram, root, seen)

    def slopes(params: Floats) -> Pair:  # Gᵀ(Gm − d)
        return gram.transposed_times(params[:, None] * seen).plus(-high).plus(-low)

    for _ in range(2):
        params = params - root @ slopes(params).transposed_times(root * seen).rounded()[0]
    # The misfit is dᵀd + mᵀ(Gᵀ(Gm − d) − Gᵀd), less what rounding the parameters has added.
    last = slopes(params)
    misfit = last.plus(-high).plus(-low).transposed_times(params[:, None] * seen)
    misfit = misfit.plus(squares.high[column]).plus(squares.low[column])
    excess = last.transposed_times(root * seen).rounded()
    return params, root, max(misfit.rounded().item() - float(np.vdot(excess, excess)), 0.0)


def _orthonormal(gram: Pair, root: Floats, scales: Floats) -> Floats:
    if not root.size:
        return root
    overlap = gram.transposed_times(root * scales).transposed_times(root * scales).rounded()
    return np.linalg.solve(np.linalg.cholesky(overlap), root.T).T

"""Matrix and tensor products, which all come down to `matmul`."""

from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tetherfit.ad.arrays import Array, Shape, reshaped
from tetherfit.ad.dual import RULES, Dual
from tetherfit.ad.errors import no_rule
from tetherfit.ad.maps import Along, Product
from tetherfit.ad.primitives import bilinear, mapped, operand, rule
from tetherfit.ad.views import move


@rule(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any) -> Array:
    if type(b) is not Dual and hasattr(b, "tocsr"):
        return sparse_product(b.T, a.T).T
    return _matmul(operand(a), operand(b))


def _matmul(a: Array, b: Array) -> Array:
    if a.ndim > 2 and b.ndim == 2:  # one large product is faster than a stack of small ones
        rows = a.reshape(prod(a.shape[:-1]), a.shape[-1])
        return matmul(rows, b).reshape(*a.shape[:-1], b.shape[1])
    return bilinear(np.matmul, a, b, Product)


def sparse_product(matrix: Any, x: Any) -> Any:
    """``matrix @ x`` for a SciPy sparse matrix, and a vector or matrix that may carry derivatives.

    SciPy's own ``@`` does not hand the operation over.

    Examples
    --------
    >>> from scipy.sparse import eye_array
    >>> from tetherfit import ad
    >>> ad.gradient(lambda x: x @ ad.sparse_product(eye_array(2), x))([1, 2])
    array([2., 4.])
    """
    x = operand(x)
    if type(x) is not Dual:
        return matrix @ x
    matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
    parts = tuple(map(x._store.keep, (matrix.data, matrix.indices, matrix.indptr)))
    matrix = type(matrix)(parts, matrix.shape)

    def along_rows(factor: Any, a: Array) -> Array:
        columns = reshaped(a, (prod(a.shape[:-1]), a.shape[-1])).T
        return sparse_product(factor, columns).T.reshape(*a.shape[:-1], factor.shape[0])

    rows = operand(x.T)
    result = sparse_product(matrix, x._value).T
    linear = Along(
        rows.shape,
        result.shape,
        lambda a: along_rows(matrix, a),
        lambda a: along_rows(matrix.T, a),
        lambda: matrix,
    )
    return mapped(rows, result, linear).T


@rule(np.tensordot, np.linalg.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    a, b = operand(a), operand(b)
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    of_a, of_b = normalize_axis_tuple(pairs[0], a.ndim), normalize_axis_tuple(pairs[1], b.ndim)
    if [a.shape[i] for i in of_a] != [b.shape[i] for i in of_b]:
        raise ValueError(f"The shapes {a.shape} and {b.shape} differ along the summed axes.")
    left = ascii_letters[: a.ndim]
    right = "".join(
        left[of_a[of_b.index(i)]] if i in of_b else ascii_letters[a.ndim + i] for i in range(b.ndim)
    )
    return _contract(
        a, left, b, right, "".join(c for c in left + right if (c in left) != (c in right))
    )


@rule(np.dot)
def _dot(a: Any, b: Any) -> Array:
    a, b = operand(a), operand(b)
    if not a.ndim or not b.ndim:
        return a * b
    return _matmul(a, b) if b.ndim <= 2 else _tensordot(a, b, (-1, -2))


@rule(np.inner)
def _inner(a: Any, b: Any) -> Array:
    a, b = operand(a), operand(b)
    return _tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@rule(np.vdot)
def _vdot(a: Any, b: Any) -> Array:
    return matmul(operand(a).ravel().conj(), operand(b).ravel())


@rule(np.vecdot, np.linalg.vecdot)
def _vecdot(a: Any, b: Any, *, axis: int = -1) -> Array:
    a, b = (np.moveaxis(operand(v), axis, -1) for v in (a, b))
    return matmul(a.conj()[..., None, :], b[..., None])[..., 0, 0][()]


if hasattr(np, "matvec"):  # from NumPy 2.2
    RULES[np.matvec] = lambda a, b: matmul(a, operand(b)[..., None])[..., 0]
    RULES[np.vecmat] = lambda a, b: matmul(operand(a).conj()[..., None, :], b)[..., 0, :]


@rule(np.outer, np.linalg.outer)
def _outer(a: Any, b: Any) -> Array:
    return operand(a).reshape(-1, 1) * operand(b).ravel()


@rule(np.kron)
def _kron(a: Any, b: Any) -> Array:
    a, b = operand(a), operand(b)
    ndim = max(a.ndim, b.ndim)
    left, right = ((1,) * (ndim - v.ndim) + v.shape for v in (a, b))
    a = a.reshape([n for length in left for n in (length, 1)])
    b = b.reshape([n for length in right for n in (1, length)])
    return (a * b).reshape([m * n for m, n in zip(left, right, strict=True)])


@rule(np.cross, np.linalg.cross)
def _cross(a: Any, b: Any, *, axis: int = -1) -> Array:
    a, b = (np.moveaxis(operand(v), axis, -1) for v in (a, b))
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise no_rule("np.cross of vectors that do not have three entries")
    ahead, behind = [1, 2, 0], [2, 0, 1]
    product = a[..., ahead] * b[..., behind] - a[..., behind] * b[..., ahead]
    return np.moveaxis(product.copy(), -1, axis)


@rule(np.linalg.multi_dot)
def _multi_dot(arrays: Sequence[Any]) -> Array:
    return reduce(matmul, arrays)


@rule(np.linalg.matrix_power)
def _matrix_power(a: Array, n: int) -> Array:
    if n < 0:
        return _matrix_power(np.linalg.inv(a), -n)
    if n < 2:
        return a if n else np.zeros_like(a) + np.eye(a.shape[-1])
    half = _matrix_power(a @ a, n // 2)
    return half @ a if n % 2 else half


@rule(np.einsum)
def _einsum(subscripts: Any, *arrays: Any, optimize: Any = None) -> Array:
    if not isinstance(subscripts, str):
        raise no_rule("np.einsum with lists of axes in place of a string")
    operands = [operand(a) for a in arrays]
    names, output, path = _plan(subscripts, tuple(a.shape for a in operands))
    terms = [_diagonals(a, name) for a, name in zip(operands, names, strict=True)]
    for pair in path:
        (b, right), (a, left) = (terms.pop(i) for i in sorted(pair, reverse=True))
        needed = output + "".join(name for _, name in terms)
        kept = "".join(c for c in dict.fromkeys(left + right) if c in needed) if terms else output
        terms.append((_contract(a, left, b, right, kept), kept))
    result = _arrange(*_sum_out(*terms[0], output), output)
    return result.copy() if path and result.ndim > 1 else result  # in C order, as NumPy's is


@lru_cache(maxsize=256)
def _plan(subscripts: str, shapes: tuple[Shape, ...]) -> tuple[list[str], str, list[Shape]]:
    """Each operand's letters, the result's letters, and the pairs to contract in turn."""
    blanks = [np.broadcast_to(0.0, shape) for shape in shapes]
    groups = np.einsum_path(subscripts, *blanks, optimize=("greedy", 2**62))[0][
        1:
    ]  # checks them too
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        output = "..." + "".join(sorted(c for c in ascii_letters if inputs.count(c) == 1))
    names = inputs.split(",")
    hidden = [
        len(shape) - len(name.replace("...", "")) for name, shape in zip(names, shapes, strict=True)
    ]
    spare = "".join(c for c in ascii_letters if c not in subscripts)[: max(hidden)]
    names = [
        name.replace("...", spare[len(spare) - n :]) for name, n in zip(names, hidden, strict=True)
    ]
    if any(len(group) != 2 for group in groups):
        groups = [(0, 1)] * (len(shapes) - 1)
    return names, output.replace("...", spare), groups


def _diagonals(a: Array, name: str) -> tuple[Array, str]:
    distinct = "".join(dict.fromkeys(name))
    if distinct == name:
        return a, name
    diagonals = partial(np.einsum, f"{name}->{distinct}")
    return move(a, diagonals) if type(a) is Dual else diagonals(a), distinct


def _sum_out(a: Array, name: str, needed: str) -> tuple[Array, str]:
    axes = tuple(i for i, c in enumerate(name) if c not in needed)
    return a.sum(axes) if axes else a, "".join(c for c in name if c in needed)


def _arrange(a: Array, name: str, order: str) -> Array:
    return a if name == order else a.transpose([name.index(c) for c in order])


def _contract(a: Array, left: str, b: Array, right: str, output: str) -> Array:
    """An einsum of two arrays, as a stack of matrix products."""
    a, left = _sum_out(a, left, right + output)
    b, right = _sum_out(b, right, left + output)
    length = dict(zip(left, a.shape, strict=True))
    length |= {c: n for c, n in zip(right, b.shape, strict=True) if n != 1 or c not in length}
    stack = "".join(c for c in output if c in left and c in right)
    rows = "".join(c for c in left if c not in right)
    inner = "".join(c for c in left if c not in output)
    columns = "".join(c for c in right if c not in left)

    def matrices(a: Array, name: str, first: str, second: str) -> Array:
        if a.shape != (full := tuple(length[c] for c in name)):
            a = np.broadcast_to(a, full)
        groups = [*stack, first, second]
        return reshaped(
            _arrange(a, name, "".join(groups)), tuple(prod(length[c] for c in g) for g in groups)
        )

    a, b = matrices(a, left, rows, inner), matrices(b, right, inner, columns)
    name = stack + rows + columns
    result = reshaped(matmul(a, b) if inner else a * b, tuple(length[c] for c in name))
    return _arrange(result, name, output) if name else result[()]

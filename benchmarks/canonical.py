"""The paper's method for unconstrained surfaces: SLSQP on the direct canonical form.

The parameters are each response's axes, which equalities hold orthogonal, its eigenvalues and its
slopes. The peer gets every help that a careful user would give it: Σ and the intercepts are
profiled out, responses are standardized, the constraints have their exact Jacobian, and JAX
compiles once for all data sets of a shape.
"""

from functools import cache

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from benchmarks.experiments import quadratic_terms
from tetherfit import ad


def _split(theta, p, q):
    each = theta.reshape(p, q + 2, q)
    return each[:, :q], each[:, q], each[:, q + 1]


def _objective(xp, theta, x, y):
    """The log-determinant of the residual cross-product."""
    axes, eigenvalues, slopes = _split(theta, y.shape[1], x.shape[1])
    resid = y - ((x @ axes) ** 2 @ eigenvalues[..., None])[..., 0].T - x @ slopes.T
    resid = resid - resid.mean(axis=0)
    return xp.linalg.slogdet(resid.T @ resid)[1]


def _plain(theta, x, y):
    return _objective(np, theta, x, y)


def _exact(theta, x, y):
    try:
        return ad.value_and_gradient(_plain)(theta, x, y)
    except ad.DerivativeError:  # a wild trial step, which the line search must reject
        return 1e10, np.zeros(len(theta))


@cache
def _compiled():
    import jax

    jax.config.update("jax_enable_x64", True)
    both = jax.jit(jax.value_and_grad(lambda *args: _objective(jax.numpy, *args)))
    return lambda *args: tuple(map(np.array, both(*args)))


def orthogonality(q, p, size):
    """MᵀM = I for p matrices, each at the head of `size` parameters, with its exact Jacobian."""
    i, j = np.triu_indices(q)
    rows, eye = np.arange(len(i)), np.eye(q)

    def frames(theta):
        return theta.reshape(p, size)[:, : q * q].reshape(p, q, q)

    def gap(theta):
        return (frames(theta).mT @ frames(theta) - eye)[:, i, j].ravel()

    def jacobian(theta):
        blocks = np.zeros((p, len(i), q, q))
        for block, axes in zip(blocks, frames(theta), strict=True):
            block[rows, :, i] = axes.T[j]
            block[rows, :, j] += axes.T[i]
        rest = np.zeros((p, len(i), size - q * q))
        blocks = np.concatenate([blocks.reshape(p, len(i), -1), rest], axis=2)
        return blocks[0] if p == 1 else block_diag(*blocks)

    return {"type": "eq", "fun": gap, "jac": jacobian}


def fit_by_slsqp(x, y, gradients):
    """Coefficients, falling eigenvalues and axes, by "exact", "jax" or "differences" gradients."""
    (n, q), p, scale = x.shape, y.shape[1], y.std(axis=0)[:, None]
    y = (y - y.mean(axis=0)) / scale.T
    least = np.linalg.lstsq(np.hstack([quadratic_terms(x), np.ones((n, 1))]), y)[0][:-1].T
    start = np.hstack([np.tile(np.eye(q).ravel(), (p, 1)), least[:, -q:], least[:, :q]]).ravel()
    result = minimize(
        _compiled() if gradients == "jax" else _exact if gradients == "exact" else _plain,
        start,
        (x, y),
        jac=gradients != "differences" or None,
        method="SLSQP",
        constraints=orthogonality(q, p, q * (q + 2)),
        options={"maxiter": 2000, "ftol": 1e-8},
    )
    axes, eigenvalues, slopes = _split(result.x, p, q)
    curvature = (axes * eigenvalues[:, None]) @ axes.mT
    i, j = np.triu_indices(q, 1)
    coefficients = np.hstack([slopes, 2 * curvature[:, i, j], curvature.diagonal(0, 1, 2)])
    order = np.argsort(-eigenvalues)
    falling = np.take_along_axis(eigenvalues, order, 1)
    return coefficients * scale, falling * scale, np.take_along_axis(axes, order[:, None], 2)

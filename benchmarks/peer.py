"""The paper's method for common axes: SLSQP on the direct canonical form, from one start.

The parameters are each response's intercepts, slopes and eigenvalues, and one matrix of axes that
equality constraints hold orthogonal. The peer gets every help that a careful user would give it:
Σ is profiled out, responses are standardized, the start is the least-squares fit turned to the
axes of the mean curvature, and JAX compiles once for all data sets of a shape.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

from benchmarks.canonical import orthogonality

jax.config.update("jax_enable_x64", True)


def _objective(xp, theta, free, x, y):
    """The log-determinant of the residual cross-product."""
    q, p = x.shape[1], y.shape[1]
    axes = theta[: q * q].reshape(q, q)
    coefficients = theta[q * q :].reshape(-1, p)
    resid = y - (x @ axes) ** 2 @ coefficients[:q] - free @ coefficients[q:]
    return xp.linalg.slogdet(resid.T @ resid)[1]


_with_gradient = jax.jit(jax.value_and_grad(lambda *args: _objective(jnp, *args)))


def fit_common_axes(x, y, blocks, gradients):
    """Return the deviance that one start reaches. `gradients` is "jax" or "differences"."""
    n, q = x.shape
    y = (y - y.mean(axis=0)) / y.std(axis=0)
    i, j = np.triu_indices(q)
    free = np.hstack([np.eye(blocks.max() + 1)[blocks], x])
    design = np.hstack([x[:, i] * x[:, j], free])
    full = np.linalg.lstsq(design, y)[0]
    resid = y - design @ full

    mean = np.zeros((q, q))
    mean[i, j] = full[: len(i)].mean(axis=1)
    axes = np.linalg.eigh(mean + mean.T)[1]
    coefficients = np.linalg.lstsq(np.hstack([(x @ axes) ** 2, free]), y)[0]
    start = np.concatenate([axes.ravel(), coefficients.ravel()])

    if gradients == "jax":
        data = [jnp.asarray(a) for a in (free, x, y)]

        def objective(theta):
            value, gradient = _with_gradient(theta, *data)
            return float(value), np.array(gradient)
    else:

        def objective(theta):
            return _objective(np, theta, free, x, y)

    result = minimize(
        objective,
        start,
        jac=gradients == "jax" or None,
        method="SLSQP",
        constraints=orthogonality(q, 1, len(start)),
        options={"maxiter": 2000, "ftol": 1e-8},
    )
    return n * (result.fun - np.linalg.slogdet(resid.T @ resid)[1])

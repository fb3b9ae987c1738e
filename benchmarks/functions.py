"""Functions to differentiate, each written once for any NumPy-like module `xp`.

Every one returns the function and a point. All the data are simulated.
"""

import numpy as np
from scipy import sparse


def canonical(xp, p, n, looped=False):
    """The paper's likelihood in canonical form, for p responses and factors, with Σ profiled."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-1, 1, (n, p)), rng.normal(size=(n, p))
    cuts = np.cumsum([p, p * p, p * p])

    def deviance(theta):
        slopes = theta[cuts[0] : cuts[1]].reshape(p, p)
        eigenvalues = theta[cuts[1] : cuts[2]].reshape(p, p, 1)
        axes = theta[cuts[2] :].reshape(p, p, p)
        if looped:  # a response at a time, as the paper writes it
            curved = xp.hstack([xp.dot(xp.dot(x, axes[j]) ** 2, eigenvalues[j]) for j in range(p)])
        else:
            curved = xp.matmul(xp.matmul(x, axes) ** 2, eigenvalues)[:, :, 0].T
        resid = y - theta[: cuts[0]] - xp.dot(x, slopes) - curved
        return n * xp.linalg.slogdet(xp.dot(resid.T, resid))[1]

    return deviance, rng.normal(size=cuts[2] + p**3) / 2


def rosenbrock(xp, n):
    def value(x):
        return xp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    return value, np.random.default_rng(0).normal(size=n)


def gauss1(xp, n):
    """NIST's model and its first starting point, on a finer grid."""
    t = np.linspace(1, 250, n)

    def model(b):
        return (
            b[0] * xp.exp(-b[1] * t)
            + b[2] * xp.exp(-((t - b[3]) ** 2) / b[4] ** 2)
            + b[5] * xp.exp(-((t - b[6]) ** 2) / b[7] ** 2)
        )

    return model, np.array([97, 0.009, 100, 65, 20, 70, 178, 16.5])


def brusselator(xp, rows, columns):
    """Two reacting, diffusing species on a periodic grid."""

    def laplacian(a):
        return xp.roll(a, 1, 0) + xp.roll(a, -1, 0) + xp.roll(a, 1, 1) + xp.roll(a, -1, 1) - 4 * a

    def rates(state):
        u, v = state.reshape(2, rows, columns)
        reaction = u**2 * v
        du = 1 + reaction - 4.4 * u + 10 * laplacian(u)
        dv = 3.4 * u - reaction + 10 * laplacian(v)
        return xp.concatenate([du.ravel(), dv.ravel()])

    return rates, np.random.default_rng(0).uniform(1, 2, 2 * rows * columns)


def brusselator_pattern(rows, columns):
    def ring(n):
        return sparse.diags_array([1.0] * 5, offsets=[1 - n, -1, 0, 1, n - 1], shape=(n, n))

    near, same = sparse.kronsum(ring(columns), ring(rows)), sparse.eye_array(rows * columns)
    return sparse.block_array([[near, same], [same, near]], format="csc")


def garch(xp, steps):
    returns = np.random.default_rng(0).normal(size=steps)

    def deviance(theta):
        omega, alpha, beta = theta[0], theta[1], theta[2]
        variance, total = 1.0, 0.0
        for r in returns:
            total = total + xp.log(variance) + r**2 / variance
            variance = omega + alpha * r**2 + beta * variance
        return total

    def scanned(theta):
        """JAX needs the loop rewritten. As it stands above, its Hessian runs out of memory."""
        from jax.lax import scan

        def step(variance, r):
            following = theta[0] + theta[1] * r**2 + theta[2] * variance
            return following, xp.log(variance) + r**2 / variance

        return scan(step, 1.0, returns)[1].sum()

    return scanned if "jax" in xp.__name__ else deviance, np.array([0.1, 0.1, 0.8])


def logistic(xp, n, p):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(n, p)), 1.0 * rng.integers(2, size=n)

    def deviance(beta):
        score = xp.dot(x, beta)
        return xp.sum(xp.logaddexp(0, score) - y * score)

    return deviance, rng.normal(size=p) / p


def kriging(xp, n):
    """The likelihood of a Gaussian process."""
    rng = np.random.default_rng(0)
    t, y = rng.uniform(0, 10, n), rng.normal(size=n)
    squares = (t[:, None] - t) ** 2

    def deviance(theta):
        cov = theta[0] * xp.exp(-squares / theta[1]) + theta[2] * np.eye(n)
        return xp.linalg.slogdet(cov)[1] + xp.dot(y, xp.linalg.solve(cov, y))

    return deviance, np.array([1.0, 2.0, 0.5])

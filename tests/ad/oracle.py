"""Check a function in every mode against finite differences of plain NumPy."""

import numpy as np
from numpy.testing import assert_allclose

from tetherfit import ad
from tetherfit.ad import modes

# Weights of the sixth-order central differences, at −3 to 3 steps.
SLOPE = np.array([-1, 9, -45, 0, 45, -9, 1]) / 60
CURVATURE = np.array([2, -27, 270, -490, 270, -27, 2]) / 180


def densified(function, x):
    y, matrix = modes.sparse(function, x)
    return y, matrix.toarray()


JACOBIANS = {"dense": modes.forward, "sparse": densified, "tape": modes.reverse}
NESTINGS = [("dense", "tape"), ("sparse", "tape"), ("tape", "tape")]
NESTINGS += [("dense", "dense"), ("tape", "dense"), ("sparse", "dense")]


def flattened(function):
    shapes = set()

    def flat(x):
        y = function(x)
        parts = list(y) if isinstance(y, tuple | list) else [y]
        shapes.add(tuple(np.shape(ad.array(part)) for part in parts))
        assert len(shapes) == 1
        return np.concatenate(parts, axis=None)

    return flat


def along(function, x, direction, step):
    return np.array([function(x + k * step * direction) for k in range(-3, 4)])


def check_every_mode(function, x, step=1e-3):
    f = flattened(function)
    rng = np.random.default_rng(0)
    value = f(x.copy())
    size = max(1, abs(value).max(initial=0))
    slopes = np.array([SLOPE @ along(f, x, unit, step) / step for unit in np.eye(x.size)]).T
    for name, mode in JACOBIANS.items():
        y, jacobian = mode(f, x.copy())
        assert_allclose(y, value, rtol=1e-11, atol=1e-13 * size, err_msg=name)
        assert_allclose(jacobian, slopes, rtol=1e-8, atol=1e-10 * size, err_msg=name)

    weights = rng.normal(size=value.shape) * (1 - 2j if value.dtype.kind == "c" else 1) / size

    def scalar(x):  # nonlinear, so that the adjoints vary too
        y = f(x)
        return np.sum(weights * y * (1 + y / size)).real

    directions = rng.uniform(-1, 1, size=(3, x.size))
    curvatures = [CURVATURE @ along(scalar, x, d, step) / step**2 for d in directions]
    first = None
    for outer, inner in NESTINGS:
        gradient = lambda x, inner=inner: JACOBIANS[inner](scalar, x)[1]  # noqa: E731
        hessian = JACOBIANS[outer](gradient, x.copy())[1]
        first = hessian if first is None else first
        name, largest = f"{outer} over {inner}", max(1, abs(first).max())
        exact = np.einsum("ki,ij,kj->k", directions, hessian, directions)
        assert_allclose(exact, curvatures, rtol=1e-6, atol=1e-6, err_msg=name)
        assert_allclose(hessian, first.T, atol=1e-11 * largest, rtol=0, err_msg=name)

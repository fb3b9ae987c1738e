import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.sparse import csr_array

from tests.ad.oracle import check_every_mode
from tetherfit import ad
from tetherfit.ad import modes


def rosenbrock(x, steep=100):
    return np.sum(steep * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@pytest.mark.parametrize("n", [2, 40, 300])
def test_derivatives_match_scipys_own_for_rosenbrock(rng, n):
    x, v = rng.normal(size=(2, n))
    gradient, hessian = optimize.rosen_der(x), optimize.rosen_hess(x)
    assert_allclose(ad.gradient(rosenbrock)(x), gradient, rtol=1e-12)
    assert_allclose(ad.jacobian(rosenbrock)(x), gradient, rtol=1e-12)
    assert_allclose(ad.hessian(rosenbrock)(x), hessian, rtol=1e-12)
    assert_allclose(ad.jvp(ad.gradient(rosenbrock))(x, v)[1], hessian @ v, rtol=1e-11)
    banded = ad.hessian(rosenbrock, sparse=True)(x)
    assert banded.nnz == 3 * n - 2
    assert_allclose(banded.toarray(), hessian, rtol=1e-12)


def test_they_plug_into_scipy_with_extra_arguments():
    start = np.zeros(5)
    both, hess = ad.value_and_gradient(rosenbrock), ad.hessian(rosenbrock)
    fit = optimize.minimize(both, start, (10,), "trust-exact", True, hess, options={"gtol": 1e-10})
    assert_allclose(fit.x, 1)

    def residuals(x, *, target):
        return np.append(x[1:] - x[:-1] ** 2, x[0] - target)

    for sparse in (False, True):
        jac = ad.jacobian(residuals, sparse=sparse)
        assert_allclose(
            optimize.least_squares(residuals, start, jac, kwargs={"target": 1}).x, 1, 1e-6
        )


def test_axes_are_the_results_and_then_the_arguments():
    a = np.arange(6.0).reshape(2, 3)
    assert ad.gradient(np.sum)(a).shape == (2, 3)
    assert ad.jacobian(lambda a: a.T @ a)(a).shape == (3, 3, 2, 3)
    assert ad.jacobian(lambda a: a.T @ a, sparse=True)(a).shape == (9, 6)
    assert ad.hessian(np.prod)(a).shape == (2, 3, 2, 3)
    assert ad.jacobian(lambda x: [x, 1])(2).tolist() == [1, 0]


@pytest.mark.parametrize("transform", [ad.gradient, ad.jacobian, ad.hessian])
def test_a_constant_has_derivatives_of_zero(transform):
    assert not transform(lambda x: 3)(np.ones(20)).any()
    assert transform(np.sum)(np.ones(0)).size == 0


def test_a_result_is_the_callers_to_change():
    gradient = ad.gradient(np.sum)(np.ones(3))
    gradient[0] = 5
    assert gradient.tolist() == [5, 1, 1]


def test_third_derivatives_nest():
    assert ad.gradient(ad.hessian(np.sin))(0.3) == pytest.approx(-np.cos(0.3))


def test_one_dense_row_does_not_fill_a_sparse_jacobian():
    n = 100_000
    jacobian = ad.jacobian(lambda x: np.append(x**2, x.sum()), sparse=True)(np.ones(n))
    assert jacobian.nnz == 2 * n


def test_a_wide_stencil_is_multiplied_out():
    def function(x):
        for _ in range(6):
            x = np.sin(np.roll(x, 1) + np.roll(x, -2) * x) / 2
        return np.append(x, [x[:3].sum(), x @ x]) * sum(x[i] * x[i - 1] for i in range(30))

    check_every_mode(function, np.linspace(0.2, 1, 30))


def test_directions_taken_a_few_at_a_time_give_the_same_jacobian(rng):
    x = rng.normal(size=11)
    assert_allclose(modes.forward(np.cumprod, x, at_once=4)[1], modes.reverse(np.cumprod, x)[1])


def test_large_arrays_keep_their_directions_apart_and_still_add_up():
    t = np.linspace(0, 1, 9000)
    a, b, c = x = np.array([2.0, 3.0, 0.5])
    jacobian = ad.jacobian(lambda p: p[0] * np.exp(-p[1] * t) + p[2] * p[0])(x)
    assert_allclose(jacobian.T, [np.exp(-b * t) + c, -a * t * np.exp(-b * t), a + 0 * t])


def test_large_blocks_overlap_and_cancel_as_small_ones_do(rng):
    design, gate = rng.normal(size=(4000, 3, 6)), np.arange(3.0)

    def function(x):
        spread = np.sin(design[:, :1, :4] @ x[1:5])  # which broadcasts along a short last axis
        return np.sqrt(gate * (design @ x[:6]) ** 2) + spread * gate + np.cos(design @ x[3:9])

    x, v = rng.normal(size=(2, 10))
    weights = rng.normal(size=(4000, 3))
    pulled = ad.gradient(lambda x: np.sum(weights * function(x)))(x)
    jacobian = modes.forward(function, x)[1]
    assert_allclose(weights.ravel() @ jacobian, pulled)
    assert_allclose(jacobian @ v, ad.jacobian(function, sparse=True)(x) @ v, atol=1e-12)


def test_few_outputs_of_many_inputs_take_one_run_of_the_function():
    runs = []
    jacobian = ad.jacobian(lambda x: runs.append(1) or [x.sum(), x @ x])
    jacobian(np.zeros(100_000))  # the first is audited
    runs.clear()
    assert_allclose(jacobian(np.ones(100_000)), np.outer([1, 2], np.ones(100_000)))
    assert len(runs) == 1


def test_pandas_columns_are_constants_on_either_side():
    table = pd.DataFrame({"t": [1, 2, 3], "y": [2.0, 3.0, 5.0]}, index=[7, 8, 9])

    def misfit(p):
        return np.sum((table.y - np.multiply(table.t, p[0]) - p[1] * table.t**2 + table @ p) ** 2)

    check_every_mode(misfit, np.array([0.3, 0.8]))
    assert ad.gradient(np.prod)(pd.Series([2, 3])).tolist() == [3, 2]


def test_a_first_gradient_loads_neither_scipy_nor_pandas():
    code = "import sys; from tetherfit import ad; ad.gradient(abs)(1); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"scipy", "pandas"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    "step", [lambda v: v * np.full(2, 1e3) / 1e3, lambda v: 1e3 * np.eye(2) @ v / 1e3]
)
def test_factors_that_cancel_through_a_long_loop_do_not_underflow(step):
    def function(v):
        for _ in range(300):
            v = step(v)
        return v

    assert_allclose(function(ad.Dual([1, 2], np.eye(2))).derivs, np.eye(2))


def peak_memory(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_a_loop_keeps_one_copy_of_its_matrices(rng):
    dense = rng.normal(size=(300, 300)) / 300
    thin = csr_array(dense)

    def function(x):
        for _ in range(50):
            x = x - dense.T @ (dense @ x) + ad.sparse_product(thin, x)
        return x.sum()

    assert peak_memory(lambda: ad.gradient(function)(np.ones(300))) < 8 * dense.nbytes


def test_tall_least_squares_and_centred_sums_build_nothing_square():
    t = np.linspace(0, 1, 3000)
    projection = ad.gradient(lambda k: np.linalg.lstsq(np.exp(-np.outer(t, k)), t)[0].sum())
    centred = ad.jacobian(lambda x: np.sum((x - x.mean()) ** 2), sparse=True)
    assert peak_memory(lambda: (projection([1, 3]), centred(t))) < t.size**2

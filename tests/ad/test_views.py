import copy
import sys
import tracemalloc

import numpy as np
import pytest

from tests.ad.oracle import JACOBIANS, check_every_mode
from tests.ad.programs import program, run
from tetherfit import ad

X = np.array([0.3, -0.8, 0.55, 0.9, -0.2, 0.65])


@pytest.mark.parametrize("seed", range(60))
def test_a_random_program_of_views_and_writes_is_right_in_every_mode(seed):
    lines = program(np.random.default_rng(seed), X, 20, objects=seed % 3 == 0)
    print(*lines, sep="\n")
    check_every_mode(lambda x: list(run(lines, x).values()), X)


WRITES = [
    "np.copyto(a, x[:3], where=[True, False, True])",
    "np.fill_diagonal(a, x[4:] ** 2)",
    "np.put(a, [0, 5, 0], x[:2] * x[3])",
    "np.put_along_axis(a, np.array([[2], [0]]), x[0] * x[1], 1)",
    "np.putmask(a, a > 0, x[::-1] ** 3)",
    "np.place(a, a < 0.5, x[:2] * x[2:4])",
    "np.add.at(a, ([0, 0, 1], [2, 2, 0]), x[:3] ** 2)",
    "np.subtract.at(a, [1, 0], x[0])",
    "a.flat[::2] += x[3] * x[:3]",
    "a.flat[1:] = x[:2] ** 2",
    "a.sort()",
    "a[0].fill(x[5] ** 2)",
    "a[a < 0] = 0",
    "a[:] = [[x[0], 1, x[1]], x[3:]]",
    "a /= a[0]; a **= 2; a @= np.outer(x[:3], x[3:]); a %= 9",
    "np.einsum('ii->i', a[:, :2])[:] *= x[0]",
    "np.exp(x[:3], out=a[1], where=x[:3] > 0)",
    "b = copy.deepcopy(a); b[0] = 0; a += b",
    "b = np.asarray(a); b[0] = b[1] * x[0]; a[1, 1] = x[2]; a *= b",
    "b = np.array(a); b[0] = 5; b *= x[0]; a += b",
    "z = a * 1j + x[0]; w = z.imag; z[0] *= z[1]; z[1, 0] = x[1]; a += w[::-1]",
    "z = np.zeros(3, complex, like=x); z[1:] = x[:2]; a[0] = np.sqrt(z - 1).imag",
    "a[0] = x[:3]; b = a.T - 1; c = b.reshape(-1); b[0] *= 2; a += c.reshape(2, 3)",
    "s = x[0][...]; np.asarray(s)[...] *= x[1]; a *= s",
    "a[:] = x[0][...]; a[0, 0] *= x[1]",
    "b = np.einsum('ij,jk,lk->il', a, np.eye(3), a * x[0]); b.ravel()[::3] *= 2; a *= b[:, :1]",
    "b = np.cross(a, x[:3]); b.reshape(-1)[1] = 0; a += b",
    "s = x[0]; t = s; t += 1; a[0] = s * t",
    "s = np.zeros_like(x[0]); t = s; t += x[1]; a[0] = s * x[2]",
    "for i in range(400): a[i % 2, i % 3] = np.sin(a[1 - i % 2].sum()) / 3 + x[i % 6]",
]


@pytest.mark.parametrize("line", WRITES)
def test_a_write_does_what_it_does_in_numpy(line):
    def function(x):
        a = np.sin(x).reshape(2, 3)
        before = a * x[0]
        exec(line, {"np": np, "copy": copy, "a": a, "x": x})
        return a, before

    if "range(400)" in line:  # enough writes for the memory to be compacted
        differences = [
            (function(X + h)[0] - function(X - h)[0]).ravel() / 2e-6 for h in 1e-6 * np.eye(6)
        ]
        for mode in JACOBIANS.values():
            assert (
                pytest.approx(np.array(differences), abs=1e-8)
                == mode(lambda x: function(x)[0], X)[1].T
            )
    else:
        check_every_mode(function, X)


@pytest.mark.parametrize("mode", JACOBIANS.values(), ids=JACOBIANS)
def test_writing_and_reading_one_element_allocates_nothing_like_the_array(mode):
    def function(x):
        y = np.ones(200_000) * x[0]
        y[0] = y[1] * x[1] / x[0]  # the first read and write lay out the array, once
        tracemalloc.start()
        for i in range(1, 50):
            y[i] = y[i - 1] * x[0]
            y[100 + i] += y[i - 1 : i + 1].sum()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < y.size * 8 / 4
        return y[49]

    assert mode(function, np.array([1.0, 2.0]))[1].tolist() == [[98, 1]]


@pytest.mark.parametrize("mode", JACOBIANS.values(), ids=JACOBIANS)
def test_a_long_loop_does_not_meet_the_recursion_limit(mode):
    n = 3 * sys.getrecursionlimit()

    def function(x):
        y = view = np.zeros(n + 1, like=x)
        for _ in range(n):
            view = view[1:]
        view[0] = x[0]
        for i in reversed(range(n)):
            y[i] = y[i + 1] + x[1]
        return y[0]

    assert mode(function, np.array([1.0, 2.0]))[1].tolist() == [[1, n]]


def test_the_callers_array_is_never_changed():
    def function(x):
        x -= 1
        return x @ x

    x = X.copy()
    assert ad.gradient(function)(x) == pytest.approx(2 * (X - 1))
    assert x.tolist() == X.tolist()

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tetherfit import ad


def test_the_papers_directional_derivative():
    x = ad.Dual([1, 2, 3, 4, 5], [1, 0, 0, 0, 0])
    y = np.sum(x**2)
    assert (y.value, y.derivs) == (55, 2)


def test_the_papers_gradient():
    x = ad.Dual([1, 2, 3, 4, 5, 6], np.eye(6))
    y = np.sum(x**2)
    assert y.derivs.tolist() == [2, 4, 6, 8, 10, 12]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix, "last axis"])
def test_directions_come_back_in_the_form_that_they_were_given_in(rng, form):
    value, directions = rng.normal(size=(2, 3, 4)), rng.normal(size=(24, 5)).round()
    x = ad.Dual(value, directions.reshape(2, 3, 4, 5) if form == "last axis" else form(directions))
    y = np.sin(x).sum(axis=1) * x[0, 0, 0]

    moved = directions.reshape(2, 3, 4, 5)
    expected = (np.cos(value)[..., None] * moved).sum(1) * value[0, 0, 0]
    expected += np.sin(value).sum(1)[..., None] * moved[0, 0, 0]
    if form in (np.array, "last axis"):
        assert_allclose(y.derivs, expected)
    else:
        assert_allclose(y.derivs.toarray(), expected.reshape(8, 5))


def test_duals_with_as_many_directions_share_them():
    assert (ad.Dual(2, [1, 0]) * ad.Dual(3, [0, 1])).derivs.tolist() == [3, 2]
    with pytest.raises(ad.DerivativeError, match="different directions"):
        ad.Dual(2, [1, 0]) * ad.Dual(3, [0, 1, 0])


def test_a_dual_shares_no_memory_with_its_inputs_or_outputs():
    value, derivs = np.ones(2), np.ones(2)
    x = ad.Dual(value, derivs)
    value[0] = derivs[0] = x.value[1] = x.derivs[1] = 9
    assert x.value.tolist() == x.derivs.tolist() == [1, 1]


def test_directions_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match=r"shape \(2, 3\).*last axis"):
        ad.Dual([1, 2, 3], np.ones((2, 3)))


def test_a_dual_prints_and_branches_as_its_value():
    x = ad.Dual([1.5, 0], [1, 1])
    assert f"{x} {x[0]:.2f}" == "Dual([1.5, 0. ]) 1.50"
    assert [bool(entry) for entry in x] == [True, False]
    assert 1.5 in x


@pytest.mark.parametrize("keep", [hash, pickle.dumps])
def test_a_dual_cannot_be_cached_or_pickled(keep):
    with pytest.raises(ad.DerivativeError):
        keep(ad.Dual(1, 1))


def test_code_that_unwraps_a_value_attribute_keeps_the_derivative():
    assert ad.gradient(lambda x: getattr(x, "value", x) ** 2)(3.0) == 6
    with pytest.raises(ad.DerivativeError, match=r"ad\.constant"):
        ad.gradient(lambda x: x.value)(3.0)

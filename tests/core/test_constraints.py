import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import tetherfit as tt
from tetherfit.core.constraints import read_constraints

NAMES = ["a", "ab", "a:b", "x 2", "e"]


@pytest.mark.parametrize(
    ("text", "row", "limit"),
    [
        ("ab - a:b = a", [-1, 1, -1, 0, 0], 0),
        ("2e + 2e1 = x 2/4", [0, 0, 0, -0.25, 2], -20),
        ("-2^2 * `X  2` = 2**-1", [0, 0, 0, -4, 0], 0.5),
        ("a - (ab - 1) * 3 == 1/2/2", [1, -3, 0, 0, 0], -2.75),
        ("+".join(["a"] * 5000) + " = 1", [5000, 0, 0, 0, 0], 1),
    ],
    ids=range(5),
)
def test_text_becomes_a_row(text, row, limit):
    allowed = read_constraints(text, None, NAMES).polyhedron()
    assert (allowed.matrix.tolist(), allowed.lower[-1], allowed.upper[-1]) == ([row], limit, limit)


@pytest.mark.parametrize(
    ("text", "message", "column"),
    [
        ("a + abc = 1", 'no parameter "abc". Did you mean "ab"', 4),
        ("a * ab = 1", "not linear", 2),
        ("1 / a = 1", "not linear", 2),
        ("a + ab", "needs =", 6),
        ("a < 1", "write <=", 2),
        ("a = 0,5", "decimals with a point", 5),
        ("a = (1", "never closed", 4),
        ("a = 1)", r"no \(", 5),
        ("a ab = 1", "operator is missing", 2),
        ("a = ", "missing here", 4),
        ("a = 9^9^9", "infinite or undefined", 2),
        ("__import__('os') = 1", "no function", 0),
        ("(" * 999 + "a", "nested", 50),
    ],
    ids=range(13),
)
def test_an_error_points_into_the_text(text, message, column):
    with pytest.raises(tt.InputError, match=message) as caught:
        read_constraints(text, None, NAMES)
    assert str(caught.value).splitlines()[-1] == " " * (2 + column) + "^"


@pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")
@pytest.mark.parametrize("limit", [1e200, np.finfo(float).max])
def test_huge_limits_match_infinite_limits(rng, limit):
    design = 1e3 * rng.normal(size=(3, 5))
    values = rng.normal(size=3)
    row = LinearConstraint(np.ones(5), -limit, -4)
    fit = tt.fit_linear(design, values, constraints=[row, "m1 >= 3"], bounds=(-limit, limit))
    expected = tt.fit_linear(design, values, constraints=["m0+m1+m2+m3+m4 <= -4", "m1 >= 3"])
    assert fit.params == pytest.approx(expected.params)

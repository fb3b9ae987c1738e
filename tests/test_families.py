import pickle

import numpy as np
import pytest

import tetherfit as tt
from benchmarks.coverage import decay
from benchmarks.speed_optimize import TIRE


def surfaces(**options):
    runs = tt.load_example("tire_tread")
    return tt.fit_surfaces(runs, runs.columns[:3], runs.columns[3:], **options)


X, Y = np.arange(6.0), np.array([9.9, 6.2, 4.1, 2.6, 1.9, 1.3])
FITS = {
    "separate": surfaces,
    "shared": lambda: surfaces(share="axes"),
    "best": lambda: surfaces().optimize(TIRE),
    "linear": lambda: tt.fit_linear(np.vander(X, 3), Y, bounds=(-5, None)),
    "formula": lambda: tt.fit_formula("log(y) ~ x", {"x": X, "y": Y}, constraints="x <= -0.3"),
    "line": lambda: tt.fit_line(X, Y, method="sma"),
    "curve": lambda: tt.fit_curve(decay, X, Y, [9, 0.5, 1], constraints="size * rate <= 4.5"),
    "equation": lambda: tt.fit_curve(
        "y ~ a * exp(-k * x)", {"x": X, "y": Y}, start={"a": 9, "k": 1}
    ),
    "likelihood": lambda: tt.fit_likelihood(lambda p: -np.sum((Y - p[0]) ** 2), [0]),
    "mixture": lambda: tt.unmix(tt.load_example("section"), tt.load_example("water_masses")),
}


@pytest.mark.parametrize("kind", FITS)
def test_a_result_can_be_sent_to_another_process(kind):
    fit = FITS[kind]()
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()
    assert pickle.loads(pickle.dumps(fit)).to_dict() == fit.to_dict()


def test_a_derived_quantity_can_be_sent_too():
    total = FITS["equation"]().derive(np.sum)
    assert pickle.loads(pickle.dumps(total)).conf_int() == total.conf_int()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: FITS["linear"]().derive("2 * m0"), "takes a function"),
        (lambda: tt.write_report("report.html", FITS["line"]()), "and then the path"),
        (lambda: tt.fit_formula("y ~ y + x", {"x": X, "y": Y}), "on both sides"),
        (lambda: tt.fit_linear(np.vander(X, 2), Y, bounds=((0, 1), (2, 10))), "dict of such pairs"),
        (lambda: tt.fit_likelihood(lambda p: -(p[2] ** 2), [1, 1]), "fails at the start"),
    ],
)
def test_a_first_mistake_is_explained(mistake, message):
    with pytest.raises(tt.InputError, match=message):
        mistake()


def test_a_dict_of_columns_is_a_table_for_a_matrix_and_a_line_too():
    table = {"x": X, "y": Y}
    assert tt.fit_linear({"x": X}, Y).params["x"] == pytest.approx(X @ Y / (X @ X))
    line = tt.fit_line("x", "y", table=table)
    assert line.predict(table) == pytest.approx(line.predict())

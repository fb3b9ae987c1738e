import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tetherfit as tt
from tetherfit.linear import materialize


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.uniform(1, 9, (36, 3)), columns=["x", "z", "y"])
    return table.assign(
        site=["north", "south", "west"] * 12, dose=np.repeat([-1, 0.25, 2, 1e-7], 9)
    )


BARE_NAMES = ["yield", "lambda", "PO₄", "µ", "m²", "Sepal.Length", "C", "I", "log", "np", "center"]
QUOTED_NAMES = ["q", "g", "5'-AMP", 'd (")', "a#b", r"a\b", "δ¹⁸O (‰)", "2", "a ~ b", "f(x", "None"]


@pytest.mark.parametrize("spelling", BARE_NAMES + [f"`{name}`" for name in QUOTED_NAMES])
def test_formula_with_any_column_name_matches_plain_name(table, spelling):
    template = "np.sqrt(y) ~ {0} + log({0}) + I(center({0})**2):C(site)"
    name = spelling.strip("`")
    renamed = table.rename(columns={"x": name})
    fit = tt.fit_formula(template.format(spelling), renamed)
    expected = tt.fit_formula(template.format("x"), table)
    assert_allclose(fit.params, expected.params)
    assert fit.names[1:3] == [name, f"log({spelling})"]
    assert_allclose(fit.predict(renamed[:4]), expected.fittedvalues[:4])


@pytest.mark.parametrize("contrast", ["", ", Sum", ", Treatment", ", Treatment('west')"])
def test_formula_with_column_named_treatment_matches_plain_name(table, contrast):
    renamed = table.rename(columns={"site": "Treatment"})
    fit = tt.fit_formula(f"y ~ C(Treatment{contrast})", renamed)
    assert_allclose(fit.params, tt.fit_formula(f"y ~ C(site{contrast})", table).params)


@pytest.mark.parametrize(
    "terms",
    [
        "I(center(x) * center(x) * center(x))",
        "I(scale(x) + scale(x)**2):z + scale(x)",
        "center(center(x)**2 + center(x))",
        "{center(z) * exp(center(z))}",
        "poly(center(x) * center(x), 2) + bs(scale(z) + scale(z), df=4)",
        "cr(x, df=3):site - 1",
        "center(x) * site + center(x):center(z)",
        "C(center(x) * center(x) > 4)",
    ],
)
def test_predict_with_stateful_transforms_matches_fitted_values(table, terms):
    fit = pickle.loads(pickle.dumps(tt.fit_formula(f"y ~ {terms}", table)))
    for rows in (slice(0, 1), slice(5, 9)):
        assert_allclose(fit.predict(table[rows]), fit.fittedvalues[rows])


def test_center_with_similar_names_keeps_separate_means(table):
    renamed = table.rename(columns={"x": "p/bar", "z": "p bar"})
    fit = tt.fit_formula("y ~ center(`p/bar`) + center(`p bar`)", renamed)
    assert fit.params["Intercept"] == pytest.approx(table.y.mean())


@pytest.mark.parametrize("reference", ["-1", "-1.0", "0.25", "'0.25'", "2", "'2'", "1e-7"])
def test_treatment_with_numeric_reference_gives_its_mean_as_intercept(table, reference):
    fit = tt.fit_formula(f"y ~ C(dose, Treatment({reference}))", table)
    expected = table.y[table.dose == float(reference.strip("'"))].mean()
    assert fit.params["Intercept"] == pytest.approx(expected)


def test_category_with_numeric_levels_follows_their_order(table):
    fit = tt.fit_formula("y ~ 0 + C(dose, levels=[2, -1, 1e-7, 0.25])", table)
    assert_allclose(fit.params, table.groupby("dose").y.mean()[[2, -1, 1e-7, 0.25]])


def test_treatment_with_unknown_reference_raises_with_levels(table):
    with pytest.raises(tt.InputError, match=r'"east" is not in the data. Choose "north"'):
        tt.fit_formula("y ~ C(site, Treatment('east'))", table)


@pytest.mark.parametrize("terms", ["a:b:c", "C(x * 1)", "a:poly(x, 60)", "(a + b + c)**2"])
def test_formula_with_too_many_columns_raises_before_allocating(rng, terms):
    table = pd.DataFrame({key: [f"{key}{i}" for i in rng.integers(0, 90, 6000)] for key in "abc"})
    table[["x", "y"]] = rng.normal(size=(6000, 2))
    tt.fit_formula("y ~ x", table)
    tracemalloc.start()
    with pytest.raises(tt.InputError, match="the limit is 5,000"):
        tt.fit_formula(f"y ~ {terms}", table)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 30e6


@pytest.mark.parametrize(
    "terms", ["site * C(dose)", "0 + site:C(dose)", "x:site + poly(z, 3)", "site * bs(x, df=4)"]
)
def test_column_limit_is_exact(table, monkeypatch, terms):
    parameter_count = len(tt.fit_formula(f"y ~ {terms}", table).names)
    monkeypatch.setattr(materialize, "MOST_COLUMNS", parameter_count)
    tt.fit_formula(f"y ~ {terms}", table)
    monkeypatch.setattr(materialize, "MOST_COLUMNS", parameter_count - 1)
    with pytest.raises(tt.InputError, match=f"at least {parameter_count} parameters"):
        tt.fit_formula(f"y ~ {terms}", table)


@pytest.mark.parametrize("term", ["C(dose)", "dose"])
def test_levels_with_integers_and_fractions_keep_their_labels(table, term):
    table["dose"] = pd.Categorical(np.repeat([0.5, 1, 2, 10], 9))
    fit = tt.fit_formula(f"y ~ 0 + {term}", table, constraints=f"{term}[1] = {term}[2]")
    assert fit.names == [f"{term}[{label}]" for label in ("0.5", "1", "2", "10")]
    assert_allclose(fit.predict({"dose": [10]}), table.y[table.dose == 10].mean())


def test_predict_with_crossed_fractional_levels_matches_fitted_values(table):
    fit = tt.fit_formula("y ~ C(site):C(dose)", table)
    assert_allclose(fit.predict(table.iloc[[20, 3]]), fit.fittedvalues.iloc[[20, 3]])


def test_parameter_names_with_mixed_backticks_keep_each_spelling(table):
    fit = tt.fit_formula("y ~ center(`x`) + log(x)", table)
    assert fit.names == ["Intercept", "center(`x`)", "log(x)"]


def test_predict_beyond_spline_range_with_advised_option_extends_the_polynomial(table):
    new_rows = {"x": [-2, 12]}
    with pytest.raises(tt.InputError, match="extrapolation"):
        tt.fit_formula("y ~ bs(x, df=3)", table).predict(new_rows)
    fit = tt.fit_formula('y ~ bs(x, df=3, extrapolation="extend")', table)
    expected = np.polyval(np.polyfit(table.x, table.y, 3), new_rows["x"])
    assert_allclose(fit.predict(new_rows), expected)


def test_predict_with_centered_natural_spline_matches_uncentered_basis(table):
    fit = tt.fit_formula("y ~ cr(x, df=3, constraints='center')", table)
    expected = tt.fit_formula("y ~ 0 + cr(x, df=4)", table)
    assert_allclose(fit.predict({"x": [2, 12]}), expected.predict({"x": [2, 12]}))

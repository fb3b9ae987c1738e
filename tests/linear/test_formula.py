import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import tetherfit as tt


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.uniform(1, 3, (24, 4)), columns=["a", "b", "y", "error"])
    return table.assign(site=["north", "south", "west"] * 8, day=[1, 2] * 12)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a*b",
        "y ~ I(a**(1/3)) + I((a - 1)**3) + I((b/2)**3) + I(site == 'west')",
        "np.log(y) ~ 0 + a + I(b**2) + site",
        "y ~ a + C(day)*site",
        "y ~ (a + b + day)**2 - 1",
    ],
)
def test_a_formula_means_what_it_does_in_statsmodels(table, formula):
    ours, theirs = tt.fit_formula(formula, table), smf.ols(formula, table).fit()
    assert_allclose(sorted(ours.params), sorted(theirs.params))
    assert_allclose(ours.predict(table[3:5]), theirs.predict(table[3:5]))
    for other in (pl.DataFrame(table.to_dict("list")), table.to_dict("list")):
        assert_allclose(tt.fit_formula(formula, other).params, ours.params)


def test_awkward_names_work_in_formulas_and_constraints(table):
    renamed = table.rename(columns={"a": "Temp, °C", "b": "b-2 (mg/g)"})
    constraints = ["Temp, °C + 2*log(`b-2 (mg/g)`) = 1", "site[T.west] = site[T.south]"]
    fit = tt.fit_formula(
        "y ~ `Temp, °C` + log(`b-2 (mg/g)`) + site", renamed, constraints=constraints
    )
    plain = tt.fit_formula(
        "y ~ a + log(b) + site", table, constraints=["a + 2 log(b) = 1", constraints[1]]
    )
    assert_allclose(fit.params, plain.params)


def test_rows_with_missing_values_are_left_out_and_counted(table):
    table.loc[2, "a"] = table.loc[5, "error"] = table.loc[7, "site"] = table.loc[9, "b"] = np.nan
    fit = tt.fit_formula("y ~ a + site", table, sigma="error")
    whole = table.drop([2, 5, 7])
    assert fit.left_out == [2, 5, 7]
    assert "Left out 3 rows" in fit.summary()
    assert fit.resid.index.equals(whole.index)
    assert_allclose(fit.bse, tt.fit_formula("y ~ a + site", whole, cov=np.diag(whole.error**2)).bse)


def test_damping_leaves_the_intercept_alone(table):
    fit = tt.fit_formula("y ~ a + b", table, damping=1e12, prior={"b": 2})
    assert_allclose(fit.params, [(table.y - 2 * table.b).mean(), 0, 2], atol=1e-9)


def test_labelled_errors_must_be_in_the_tables_order(table):
    shuffled = table.sort_values("a")
    with pytest.raises(tt.InputError, match="label their rows differently"):
        tt.fit_formula("y ~ a", shuffled, sigma=table.error)
    with pytest.raises(tt.InputError, match="label their rows differently"):
        tt.fit_line("a", "y", table=shuffled, method="york", sigma_x=0, sigma_y=table.error)
    fit = tt.fit_formula("y ~ a", shuffled, sigma=shuffled.error)
    assert_allclose(
        fit.predict(shuffled, interval="prediction", sigma="error"),
        fit.predict(interval="prediction"),
    )


def test_several_responses(table):
    fits = tt.fit_formula("y + b ~ a", table)
    assert_allclose(fits.params["b"], tt.fit_formula("b ~ a", table).params)


@pytest.mark.parametrize(
    "term",
    [
        "I(__import__('pathlib').Path(marker).touch())",
        "{open(marker, 'w')}",
        "np.save(marker, a)",
        "I(a.to_csv(marker))",
        "I(a.__class__)",
        "log(a, out=(lambda: 0)())",
        "I([x for x in a])",
        "I(a + 9**9**9)",
        "C(a, levels='x' * 9999999999)",
        "poly(a, 99999999)",
        "Q('a')",
        'C(site, "`", open(marker, "w"), "`")',
        r'C(site, "\x60", open(marker, "w"), "\x60")',
        "sqrt(a, out=b)",
        "I((a > 1) + (b > 1))",
    ],
)
def test_a_formula_cannot_run_code(table, tmp_path, term):
    with pytest.raises(tt.InputError, match="not allowed"):
        tt.fit_formula("y ~ " + term.replace("marker", repr(str(tmp_path / "ran"))), table)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ aa", 'no column "aa"'),
        ("a + b", "cannot be read"),
        ("y ~ a +* b", "cannot be read"),
        ("y ~ a | b", "cannot be read"),
        ("y ~ a + b^2", r"I\(x\*\*2\)"),
        ("y - b ~ a", r"I\(y - blank\)"),
        ("1/y ~ a", "no arithmetic"),
        ("y ~ 1/a", "no arithmetic"),
        ("y ~ 2*a", "no arithmetic"),
        ("y ~ C(day) + day:a", "a category in one term and a number in another"),
        ("y ~ C(site, levels=['north', 'west'])", "cannot be worked out"),
        ("y ~ I(a^2)", r"Write \*\*"),
        ("y ~ " + "*".join(f"x{i}" for i in range(40)), "too many terms"),
        ("y ~ log(a - 1.5)", "no finite value in row index"),
        ("y ~ log(site)", "cannot be worked out"),
        ("site ~ a", "not a number"),
        ("y ~ limit", "A limit is not a measurement"),
        ("y ~ 0", "a term on each side"),
    ],
)
def test_a_bad_formula_is_explained(table, formula, message):
    with pytest.raises(tt.InputError, match=message):
        tt.fit_formula(formula, table.assign(limit=["<0.1", *map(str, range(23))]))


def test_predictions_refuse_what_the_fit_never_saw(table):
    fit = tt.fit_formula("y ~ a + site", table, sigma="error")
    with pytest.raises(tt.InputError, match='saw no "east"'):
        fit.predict({"a": 1, "site": "east"})
    with pytest.raises(tt.InputError, match="Give sigma"):
        fit.predict({"a": 1, "site": "west"}, interval="prediction")


def test_levels_keep_the_order_that_a_frame_declares():
    polars = pytest.importorskip("polars")
    dose, order = ["low", "high", "mid"] * 2, ["low", "mid", "high", "unused"]
    y = [1.0, 5.0, 3.0, 1.2, 5.2, 3.2]
    for table in (
        pd.DataFrame({"dose": pd.Categorical(dose, order), "y": y}),
        polars.DataFrame({"dose": polars.Series(dose, dtype=polars.Enum(order)), "y": y}),
    ):
        assert_allclose(tt.fit_formula("y ~ dose", table).params, [1.1, 2, 4])

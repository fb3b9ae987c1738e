"""Each error names the cell, column or term, and says what to do."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

import tetherfit as tt
from benchmarks.experiments import composite, simulate


def refusal(runs, **arguments):
    with pytest.raises(tt.InputError) as caught:
        tt.fit_surfaces(runs, **arguments)
    return str(caught.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"responses": ["modulos"]}, 'no column "modulos". Did you mean "modulus"?'),
        ({"responses": ["silica"]}, '"silica" is named more than once'),
        ({"responses": []}, "0 responses"),
        ({"factors": list("abcdefghijklm")}, "13 factors. Give at least 1 and at most 12"),
        ({"block": "day"}, 'no column "day"'),
        ({"share": "axis"}, 'Did you mean "axes"?'),
        ({"share": "slopes"}, "Choose from axes, center"),
        ({"coding": {"silca": (0, 1)}}, 'Did you mean "silica"?'),
        ({"coding": {"silica": (0, 0)}}, "a positive step"),
        ({"coding": {"silica": 3}}, "a centre and a positive step"),
        ({"coding": {"silica": (1e9, 1)}}, "too far from its settings"),
    ],
)
def test_bad_arguments(tire, columns, change, message):
    assert message in refusal(tire, **columns | change)


def test_text_in_a_number_column_is_named(tire, columns):
    runs = tire.astype(object)
    runs.loc[4, "modulus"] = "49O"
    assert 'Column "modulus", row index 4, holds "49O"' in refusal(runs, **columns)


def test_a_factor_with_two_levels_is_named(tire, columns):
    runs = tire.assign(sulfur=np.where(tire["sulfur"] > 0, 170, 150))
    assert refusal(runs, **columns) == (
        '"sulfur^2" cannot be estimated: sulfur takes only two levels (150, 170). '
        "Add runs at a third level, such as 160. "
        "Or fit fewer terms, with --order or --drop (in Python, order= or drop=)."
    )


def cube_and_centre(runs):
    return runs.drop(index=range(8, 14)), '"silica^2", "silane^2" and "sulfur^2"', "each other"


def blocks_confounded_with_squares(runs):
    day = np.repeat([1, 2, 3], [8, 6, 6])
    return runs.assign(day=day), '"silica^2", "silane^2" and "sulfur^2"', "the blocks"


def too_few_runs(runs):
    return runs.iloc[[0, 1, 2, 3, 8, 10, 12, 14]], '"silica"', "there are 8 runs"


def one_factor_at_a_time(runs):
    return runs.iloc[8:], '"silica:silane", "silica:sulfur" and "silane:sulfur"', "Add at least 3"


@pytest.mark.parametrize(
    "spoil", [cube_and_centre, blocks_confounded_with_squares, too_few_runs, one_factor_at_a_time]
)
def test_a_design_that_cannot_carry_the_model_is_mended_by_the_runs_suggested(tire, columns, spoil):
    runs, terms, cause = spoil(tire)
    columns["block"] = "day" if "day" in runs else None
    message = refusal(runs, **columns)
    assert message.startswith(terms)
    assert cause in message

    extra = [ast.literal_eval(run) for run in re.findall(r"\([-\d., ]+\)", message)]
    added = pd.DataFrame(extra * 2, columns=columns["factors"]).assign(day=1)
    added[columns["responses"]] = np.sin(np.arange(4 * len(added))).reshape(-1, 4)
    assert tt.fit_surfaces(pd.concat([runs, added]), **columns).bse.notna().all(axis=None)


def test_missing_values_that_break_the_design_are_given_as_the_cause(tire, columns):
    runs = tire.assign(modulus=tire["modulus"].mask(tire.index.isin(range(8, 14))))
    assert refusal(runs, **columns).startswith(
        'Missing values in "modulus" leave 14 of the 20 runs'
    )
    assert "14 of the 20 runs" in refusal(runs, share="axes", **columns)


@pytest.mark.parametrize("decimals", [15, 2, 1])
def test_responses_that_add_up_to_100_fit_separately_but_not_together(rng, decimals):
    experiment = simulate(rng, composite(3, 6), 4, None, 1.0)
    runs = experiment.runs.eval("y3 = 100 - y1 - y2").round(
        dict.fromkeys(["y1", "y2", "y3"], decimals)
    )
    assert tt.fit_surfaces(runs, **experiment.columns).bse.notna().all(axis=None)
    message = refusal(runs, share="axes", **experiment.columns)
    assert message.startswith('"y1", "y2" and "y3" are linearly dependent')


def test_strongly_correlated_responses_are_not_taken_for_dependent_ones(tire, columns):
    mixed = tire.eval("abrasion = abrasion / 7 + modulus\nhardness = hardness / 7 - modulus")
    assert tt.fit_surfaces(mixed, share="axes", **columns).deviance == pytest.approx(19.308311)


def test_more_responses_than_degrees_of_freedom_fit_separately_but_not_together(rng):
    experiment = simulate(rng, composite(2, 1), 5, None, 1.0)
    assert np.isnan(experiment.fit().llf)
    message = refusal(experiment.runs, share="shape", **experiment.columns)
    assert "leave 3. Add 2 runs" in message


def test_a_response_with_no_noise_cannot_be_shared(tire, columns):
    runs = tire.eval("modulus = 3 * silica + sulfur**2")
    assert 'fits "modulus" exactly' in refusal(runs, share="axes", **columns)


def test_factors_that_add_up_to_a_constant_are_named(tire, columns):
    message = refusal(tire.eval("sulfur = 1 - silica - silane"), **columns)
    assert message.startswith('"silica", "silane" and "sulfur" add up to 1 in every run')


def test_terms_that_rest_on_jitter_in_the_settings_are_named(rng, tire, columns):
    runs = tire.drop(index=range(8, 14))
    runs[columns["factors"]] += rng.normal(scale=0.03, size=(14, 3))
    with pytest.warns(tt.FitWarning, match=r'barely determine "silica\^2"'):
        tt.fit_surfaces(runs, **columns)


def test_an_empty_column_is_named(tire, columns):
    assert 'no numbers in "modulus"' in refusal(tire.assign(modulus=np.nan), **columns)

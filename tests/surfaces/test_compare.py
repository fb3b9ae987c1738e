import re
from dataclasses import astuple

import tetherfit as tt
from benchmarks.experiments import MODELS, composite, simulate


def test_each_row_is_that_models_own_test(tire, columns):
    table = tt.compare_surfaces(tire, **columns)
    assert tuple(table.index) == MODELS
    for model, row in table.iterrows():
        test = tt.fit_surfaces(tire, share=model, **columns).test()
        assert tuple(row)[:-1] == astuple(test)[:-1]


def test_the_words_say_what_the_data_allow(rng):
    experiment = simulate(rng, composite(3, 6), 3, "axes", 0.1)
    table = tt.compare_surfaces(experiment.runs, **experiment.columns)
    assert list(table["verdict"]) == ["not rejected", *["rejected"] * 4]
    assert "The data allow:\n• the same axes (p = " in str(table)
    assert '"Allow" means only that the test does not reject it' in table.summary()


def words(result):
    return " ".join(result.summary().split())


def test_a_model_is_doubted_when_a_part_of_it_is_rejected(tire, columns):
    table = tt.compare_surfaces(tire, columns["factors"], ["abrasion", "hardness"])
    assert list(table.loc[["center", "axes+center"], "verdict"]) == ["rejected", "not rejected"]
    assert "it implies the same stationary point, which they reject" in words(table)


def test_a_verdict_that_more_draws_could_tip_is_called_borderline(tire, columns):
    said = words(tt.compare_surfaces(tire, **columns))
    assert re.search(r"axes and stationary point \(p = 0.0\d+: borderline", said)
    assert said.count("borderline") == 1


def test_pure_noise_comes_with_a_caution(rng, tire, columns):
    tire[columns["responses"]] = rng.normal(size=(20, 4))
    assert "no clear curvature in abrasion" in words(tt.compare_surfaces(tire, **columns))
    assert "no clear curvature in abrasion" in words(tt.fit_surfaces(tire, **columns))


def test_only_models_that_constrain_something_apply(rng, tire, columns):
    experiment = simulate(rng, composite(1, 5), 2, "center", 0.1)
    assert list(tt.compare_surfaces(experiment.runs, **experiment.columns).index) == ["center"]
    single = tt.compare_surfaces(tire, columns["factors"], "modulus")
    assert single.empty
    assert "nothing to share" in single.summary()

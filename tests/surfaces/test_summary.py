import json

import pytest
from rich.cells import cell_len

import tetherfit as tt
from benchmarks.experiments import blocked_composite, composite, simulate

AWKWARD = [
    "Temp, °C",
    "[b]a:b^2[/b]",
    "温度",
    "Tyrosol (mg/g)",
    "<script>\x1b[2J",
    "a long name " * 6 + "z",
]


def results(runs, **columns):
    fits = [tt.fit_surfaces(runs, share=share, **columns) for share in (None, "axes", "center")]
    return [*fits, tt.compare_surfaces(runs, draws=19, **columns)]


def test_awkward_names_stay_text_and_within_80_columns(rng):
    runs = simulate(rng, blocked_composite(), 3, "axes", 0.3).runs.set_axis(
        [*AWKWARD, "day"], axis=1
    )
    for result in results(runs, factors=AWKWARD[:3], responses=AWKWARD[3:], block="day"):
        summary = result.summary()
        assert max(map(cell_len, summary.splitlines())) <= 80
        assert "Temp, °C" in summary
        assert "\x1b" not in summary
        assert "<script>" not in result._repr_html_()


def test_many_factors_and_responses_stay_within_80_columns(rng):
    experiment = simulate(rng, composite(7, 4), 9, "shape", 0.1)
    for share in (None, "shape"):
        assert max(map(len, experiment.fit(share).summary().splitlines())) <= 80


def test_a_shared_summary_opens_with_the_finding_and_pairs_the_axes(tire, columns):
    fit = tt.fit_surfaces(tire, share="axes", **columns)
    lines = fit.summary().splitlines()
    assert lines[3].startswith("The data allow the same axes")
    assert "means only that the test does not reject it" in " ".join(lines[3:6])
    printed = [
        float(word) for word in next(line for line in lines if "Eigenvalue " in line).split()[1:]
    ]
    assert printed[1::2] == pytest.approx(list(fit.eigenvalues.iloc[0]), abs=5e-4)
    assert sorted(printed[::2]) == pytest.approx(sorted(fit.separate.eigenvalues.iloc[0]), abs=5e-4)


def test_a_rejected_model_says_so_first(tire, columns):
    summary = tt.fit_surfaces(tire, share="shape", **columns).summary()
    assert summary.splitlines()[3].startswith("The data reject the same shape")


@pytest.mark.parametrize("share", [None, "axes"])
def test_to_dict_is_strict_json_keyed_by_the_attributes(tire, columns, share):
    tire["modulus"] = tire["modulus"].mask(tire.index == 15)
    fit = tt.fit_surfaces(tire, share=share, **columns)
    data = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert all(hasattr(fit, key) for key in data)
    assert data["params"]["modulus"]["silica:silane"] == fit.params.loc["silica:silane", "modulus"]
    assert data["resid"]["modulus"][15] is None

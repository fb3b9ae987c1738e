import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import tetherfit as tt
from tetherfit.cli.main import main


@pytest.fixture
def surface(tire, columns, tmp_path):
    def run(*options, runs=tire):
        runs.to_excel(tmp_path / "runs.xlsx", index=False)
        names = [f"-x{name}" for name in columns["factors"]]
        names += [f"-y{name}" for name in columns["responses"]]
        return CliRunner().invoke(main, ["surface", str(tmp_path / "runs.xlsx"), *names, *options])

    return run


def test_json_is_the_librarys_result_and_nothing_else(surface, tire, columns):
    result = surface(
        "--share", "axes", "--coding", "silica=0.5,2", "--draws", "300", "--seed", "4", "--json"
    )
    fit = tt.fit_surfaces(tire, share="axes", coding={"silica": (0.5, 2)}, **columns)
    printed, expected = json.loads(result.stdout), fit.to_dict(fit.test(draws=300, rng=4))
    assert all(printed[key] == expected[key] for key in ("params", "axes", "coding", "test"))
    assert printed.keys() == expected.keys()


@pytest.mark.parametrize(
    "options", [["--share", "axes+center"], ["--share", "centre", "--share", "axes"]]
)
def test_shares_combine(surface, options):
    assert json.loads(surface(*options, "--json").stdout)["share"] == ["axes", "center"]


def test_without_a_share_it_shows_separate_fits_and_the_comparison(surface):
    shown = surface().stdout
    assert shown.index("Analysis of variance") < shown.index("The data allow:")
    assert json.loads(surface("--json").stdout)["comparison"]["shape"]["verdict"] == "rejected"


def test_separate_fits_are_still_shown_when_nothing_can_be_shared(surface, tire):
    runs = tire.eval("hardness = 1000 - abrasion - elongation")
    result = surface(runs=runs)
    assert result.exit_code == 0
    assert result.stdout.index("Analysis of variance") < result.stdout.index("linearly dependent")
    assert surface("--share", "axes", runs=runs).exit_code == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [(["-y", "hardnes"], 'Did you mean "hardness"?'), (["--coding", "silica"], "time=85,5")],
)
def test_bad_input_exits_2_with_a_message(surface, options, message):
    result = surface(*options, "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_failed_fit_exits_1_with_a_message(surface, monkeypatch):
    monkeypatch.setattr("tetherfit.solvers.newton._MAX_STEPS", 1)
    result = surface("--share", "axes")
    assert result.exit_code == 1
    assert "did not settle" in result.stderr


def test_the_demo_analyses_the_tire_data():
    assert "Deviance 19.308 on 9 df: p = 0.43" in CliRunner().invoke(main, ["demo"]).stdout
    assert json.loads(CliRunner().invoke(main, ["demo", "--json"]).stdout)["test"]["df"] == 9


@pytest.mark.parametrize("command", [[], ["surface"], ["demo"]])
def test_help_has_examples_and_loads_no_numerics(command):
    line = [sys.executable, "-X", "importtime", "-m", "tetherfit", *command, "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout
    assert "numpy" not in done.stderr

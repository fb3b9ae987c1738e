import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import tetherfit as tt
from benchmarks.speed_optimize import TIRE
from tetherfit.cli.main import main

SURFACE = "surface example:tire_tread -x silica -x silane -x sulfur -y " + " -y ".join(TIRE)
GOALS = (
    "--maximize abrasion=120:170 --maximize modulus=1000:1300 "
    "--target elongation=400:500:600 --target hardness=60:67.5:75"
)


def run(command):
    return CliRunner().invoke(main, shlex.split(command))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_goals_give_what_the_library_gives(tire, columns):
    more = "--importance modulus=2 --fix silane=0.2 --limit hardness=:70 --path hardness=min"
    dropped = "--drop 'modulus: silica^2' --drop silica:sulfur"
    found = json.loads(run(f"{SURFACE} {GOALS} {more} {dropped} --json").stdout)
    drop = {name: ["silica:sulfur"] + ["silica^2"] * (name == "modulus") for name in TIRE}
    fit, goals = (
        tt.fit_surfaces(tire, drop=drop, **columns),
        TIRE | {"modulus": tt.Maximize(1000, 1300, importance=2)},
    )
    best = fit.optimize(goals, fixed={"silane": 0.2}, limits={"hardness": (None, 70)})
    assert found["best"] == best.to_dict()
    assert run(f"{SURFACE} {GOALS} {more} {dropped}").stdout.startswith(best.summary())
    assert (
        found["paths"]["hardness=min"]["fit"]["1.0"]
        == fit.ridge_path("hardness", [1], False)["fit"].item()
    )


def test_a_filled_in_sheet_goes_straight_back_and_is_never_overwritten(rng):
    command = (
        "design -x 'Temp, °C=150:200' -x time=5:15 -x sugar=1:9 -y taste --blocks 3 -o runs.csv"
    )
    advice = run(command).stdout.splitlines()[-1]
    sheet = pd.read_csv("runs.csv")
    sheet.assign(taste=rng.normal(size=20) - (sheet["time"] - 9) ** 2).to_csv(
        "runs.csv", index=False
    )
    result = run(advice.strip().removeprefix("tetherfit") + " --json")
    assert json.loads(result.stdout)["coding"]["Temp, °C"] == [175, 25]
    assert "may hold results" in run(command).stderr
    assert pd.read_csv("runs.csv")["taste"].notna().all()


@pytest.mark.parametrize(
    "command",
    [
        "surface example:tire_tread -x silica -x silane -y abrasion -y hardness",
        "linear example:blend 'blend ~ 0 + apple + pear'",
        "line example:sensors -x bottle -y sensor",
        "curve example:decay 'signal ~ a * exp(-k * time)' -s a=10 -s k=0.1",
        "mix example:section example:water_masses -t theta -t salinity",
    ],
)
def test_each_command_writes_a_report_that_records_it(command):
    result = run(f"{command} --json --report out.html")
    assert json.loads(result.stdout)
    assert f"tetherfit {command.split(' -')[0].split(chr(39))[0]}" in Path("out.html").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target hardness=60:75", "LOW:TARGET:HIGH"),
        ("--radius 1", "Say what is best"),
        ("--maximize hardness=90:99", "No settings in this region"),
        ("--report runs.csv", "end its name in .html"),
    ],
)
def test_bad_goals_are_explained(options, message):
    result = run(f"{SURFACE} {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr

import json
import shlex

import pytest
from click.testing import CliRunner

import tetherfit as tt
from tetherfit.cli.main import main

MODEL = "signal ~ a * exp(-k * time) + floor"
DECAY = f'curve example:decay "{MODEL}" -s a=10 -s k=0.1'


def run(command):
    return CliRunner().invoke(main, shlex.split(command))


def test_curve_prints_what_the_library_gives():
    options = {"fixed": {"floor": 0.3}, "bounds": {"k": (0, None)}, "constraints": "a * k <= 2.4"}
    table = tt.load_example("decay")
    fit = tt.fit_curve(MODEL, table, start={"a": 10, "k": 0.1}, sigma="error", **options)
    command = f'{DECAY} --fix floor=0.3 --bound k=0: -c "a * k <= 2.4" --sigma error'
    assert run(command).stdout == fit.summary() + "\n"
    assert json.loads(run(command + " --json").stdout) == fit.to_dict()


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (DECAY, 2, '"floor" is not a column, and has no starting value'),
        (f"{DECAY} -s floor", 2, "name=1.5"),
        (f"{DECAY} -s a=1", 2, "given twice"),
        (f"{DECAY} -s floor=0 --bound k=0,1", 2, "k=0:10"),
        (f"{DECAY} -s floor=0 -s time=1", 2, "both a parameter and a column"),
        ('curve example:decay "signal ~ 100 + exp(a)" -s a=1', 1, "unbounded"),
    ],
)
def test_a_failure_has_its_status_and_cause(command, status, message):
    result = run(command)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr

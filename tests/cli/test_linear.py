import json
import shlex

import pytest
from click.testing import CliRunner

import tetherfit as tt
from tetherfit.cli.main import main


def run(command):
    return CliRunner().invoke(main, shlex.split(command))


BLEND = 'linear example:blend "blend ~ 0 + apple + pear + grape" --sigma error'


def test_linear_prints_what_the_library_gives():
    options = {"sigma": "error", "constraints": ["apple + pear + grape = 1", "grape >= 0"]}
    options |= {"damping": 50.0, "prior": {"pear": 0.5}}
    fit = tt.fit_formula("blend ~ 0 + apple + pear + grape", tt.load_example("blend"), **options)
    command = f'{BLEND} -c "apple + pear + grape = 1" -c "grape >= 0" --damping 50 --prior pear=0.5'
    assert run(command).stdout == fit.summary() + "\n"
    assert "Simulated" in fit.summary()
    assert json.loads(run(command + " --json").stdout) == fit.to_dict()


def test_line_compares_the_methods_unless_one_is_chosen(tmp_path):
    (path := tmp_path / "points.csv").write_text("x;y\n1;1,5\n2;5,5\n3;3,5\n4;7,5\n5;\n")
    lines = json.loads(run(f"line {path} -x x -y y --json").stdout)
    assert lines["sma"]["params"] == pytest.approx([-0.5, 2])
    york = run(f"line {path} -x x -y y --method york --sigma-x 0.5 --sigma-y 1").stdout
    assert "MSWD" in york
    assert 'Left out 1 row with no value of "y": row 6.' in york


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f'{BLEND} -c "apple = 1" -c "apple <= 0"', "cannot all hold"),
        (f"{BLEND} --damping much", 'Choose "gcv"'),
        (f"{BLEND} --prior pear", "name=1.5"),
        ("linear example:blend \"blend ~ I(open('x'))\"", "not allowed"),
        ("line example:sensors -x bottle -y sensor --method rma", "two different methods"),
        ("line example:none -x a -y b", "no example"),
    ],
)
def test_bad_input_exits_2(command, message):
    result = run(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_linear_with_reml_matches_library():
    table = tt.load_example("blend")
    fit = tt.fit_formula("blend ~ 0 + apple + pear + grape", table, sigma="error", damping="reml")
    result = json.loads(run(f"{BLEND} --damping reml --json").stdout)
    assert result["damping"] == pytest.approx(fit.damping)
    assert result["conf_int"]["lower"] == pytest.approx(fit.conf_int()["lower"].to_dict())

import json

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import tetherfit as tt
from tetherfit.cli.main import main

TEXT = "x,y\n1,2.0\n2,-77.0\n3,6.5\n4, Lost\n5,9.5\n6,12.5\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "runs.csv").write_text(TEXT)
    return tmp_path / "runs.csv"


@pytest.mark.parametrize("missing", [[-77, "lost"], ("-77", "LOST"), ["−77,0", "lost"]])
def test_read_table_missing_markers_become_nan(path, missing):
    table = tt.read_table(path, missing=missing)
    assert_array_equal(table["y"], [2, np.nan, 6.5, np.nan, 9.5, 12.5])
    assert 'Read 2 cells of "-77" or' in tt.fit_formula("y ~ x", table).summary()


def test_read_table_invalid_missing_raises(path):
    with pytest.raises(tt.InputError, match="missing must hold numbers or texts"):
        tt.read_table(path, missing=[None])


@pytest.mark.parametrize("command", ["surface", "linear", "line", "curve", "mix"])
def test_command_help_lists_missing_option(command):
    assert "--missing VALUE" in CliRunner().invoke(main, [command, "--help"]).stdout


def test_linear_command_missing_option_drops_marked_rows(path):
    arguments = ["linear", str(path), "y ~ x", "--missing", "-77", "--missing", "lost", "--json"]
    result = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert result["params"]["x"] == pytest.approx(
        np.polyfit([1, 3, 5, 6], [2, 6.5, 9.5, 12.5], 1)[0]
    )

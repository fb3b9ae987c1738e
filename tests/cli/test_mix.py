import csv
import json
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import tetherfit as tt
from benchmarks.oceans import REMINERALIZATION, SIGMA
from tetherfit.cli.main import main

EXAMPLE = "mix example:section example:water_masses"


def run(command):
    return CliRunner().invoke(main, shlex.split(command))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sources.csv").write_text("name,SALT\n=river,0\nsea,35\n")
    rows = "007;=1+1;7,0;2\n008;-a;28,0;4\n1E5;b;-999;9\n"
    (tmp_path / "samples.csv").write_text("id;sea;SALT;SALT_FLAG_W\n" + rows)
    return tmp_path


def test_mix_gives_what_the_library_gives(files):
    mix = tt.unmix(
        tt.load_example("section"),
        tt.load_example("water_masses"),
        sigma=SIGMA,
        processes={"remin": [REMINERALIZATION, {"oxygen": -150, "phosphate": 1}]},
        signs="either",
        groups={"abyss": ["deep", "bottom"]},
        allowed={"central": "pressure < 2000"},
        penalties={"abyss": "max(0, 500 - pressure) / 100"},
    )
    command = (
        f"{EXAMPLE} {' '.join(f'--sigma {name}={error}' for name, error in SIGMA.items())} "
        "--process 'remin: oxygen=-170, nitrate=16,phosphate=1' --sign remin=either "
        "--process 'remin: oxygen=-150, phosphate=1' --group 'abyss=deep, bottom' "
        "--allow 'central: pressure < 2000' --penalty 'abyss: max(0, 500 - pressure) / 100'"
    )
    assert run(command).stdout.startswith(mix.summary())
    assert json.loads(run(f"{command} --json").stdout) == mix.to_dict()
    run(f"{command} --ranges --draws 39 --seed 3 -o out.csv")
    expected = mix.to_frame(mix.ranges(), mix.uncertainty(39, rng=3)).drop(columns="reason")
    assert_allclose(pd.read_csv("out.csv")[expected.columns], expected.astype(float), atol=1e-12)


def test_the_output_keeps_every_row_and_cell_and_holds_no_formula(files):
    summary = run("mix samples.csv sources.csv -o out.csv").stdout
    assert "No answer for 2 samples (rows 3 and 4): no usable tracer" in summary
    assert ["SALT", "1", "0", "1", "1"] in [line.split() for line in summary.splitlines()]
    head, *rows = csv.reader((files / "out.csv").read_text().splitlines())
    assert head[:6] == ["id", "sea", "SALT", "SALT_FLAG_W", "'=river", "sea_fit"]
    assert [row[:3] for row in rows] == [
        ["007", "'=1+1", "7"],
        ["008", "'-a", "28"],
        ["1E5", "b", "-999"],
    ]
    assert (float(rows[0][4]), rows[1][4], rows[1][-1]) == (
        pytest.approx(0.8),
        "",
        "no usable tracer",
    )


def test_a_name_like_a_total_or_a_sample_with_no_values_is_kept(files):
    (files / "sources.csv").write_text("name,SALT,T\nRiver,0,1\nAverage seawater,35,2\n")
    (files / "samples.csv").write_text("id,SALT,T\nMean Low Water,7,1.2\nlost,,\nc,35,2\n")
    run("mix samples.csv sources.csv -o out.csv")
    assert_allclose(pd.read_csv("out.csv")["Average seawater"], [0.2, float("nan"), 1])


def test_a_total_of_the_sources_is_no_source(files):
    (files / "sources.csv").write_text("name,SALT,T\nRiver,1,1\nSea,35,2\nTotal,36,3\n")
    (files / "samples.csv").write_text("id,SALT,T\na,18,1.5\n")
    run("mix samples.csv sources.csv -o out.csv")
    assert "Total" not in pd.read_csv("out.csv")
    run("mix samples.csv sources.csv -o out.csv --all-rows")
    assert "Total" in pd.read_csv("out.csv")


def test_an_output_that_is_replaced_stays_private(files):
    (files / "sources.csv").write_text("name,SALT\nRiver,1\nSea,35\n")
    (files / "samples.csv").write_text("id,SALT\na,18\n")
    (files / "out.csv").touch(mode=0o600)
    run("mix samples.csv sources.csv -o out.csv")
    assert (files / "out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o samples.csv", "one of the inputs"),
        ("-o out.xlsx", "ends in .csv"),
        ("-o nowhere/out.csv", "Cannot write"),
        ("--ranges", "add -o"),
        ("--draws 99 -o out.csv", "State each tracer's sigma"),
        ("--sigma salt=0,1", "name=1.5"),
        ("--process salt=1", "NAME: TRACER=RATIO"),
    ],
)
def test_bad_input_changes_no_file(files, options, message):
    (files / "out.csv").write_text("kept")
    before = {path: path.read_text() for path in files.iterdir()}
    result = run(f"mix samples.csv sources.csv {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert {path: path.read_text() for path in files.iterdir()} == before


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,SALT,T\na,,\nb,NA,NA\nc,7,1.2\nd,,\n\nChecked twice\n", [None, None, 0.2, None]),
        ("id;SALT;T\n;psu;°C\na;;\nc;7;1,2\n;;\nd;14;1,4\n;;\n", [None, 0.2, 0.4]),
        ("SALT,T\n,\n7,1.2\nNA,NA\n\n14,1.4\n-77,-77\n", [None, 0.2, None, 0.4, None]),
    ],
)
def test_mix_output_has_row_for_each_empty_sample(files, text, expected):
    (files / "sources.csv").write_text("name,SALT,T\nRiver,0,1\nSea,35,2\n")
    (files / "samples.csv").write_text(text)
    run("mix samples.csv sources.csv --missing -77 -o out.csv")
    assert_allclose(pd.read_csv("out.csv")["Sea"], pd.Series(expected, dtype=float))


def test_mix_source_sigma_without_draws_changes_outside(files):
    (files / "sources.csv").write_text("name,SALT\nRiver,0\nSea,35\n")
    (files / "deviations.csv").write_text("name,SALT\nSea,0.5\n")
    (files / "samples.csv").write_text("id,SALT\na,36\nb,37\nc,-1\n")
    command = "mix samples.csv sources.csv --sigma SALT=0.1 --json"
    assert json.loads(run(command).stdout)["outside"] == [True, True, True]
    result = json.loads(run(f"{command} --source-sigma deviations.csv").stdout)
    assert result["outside"] == [False, True, True]


def test_mix_no_fill_values_option_keeps_minus_999(files):
    (files / "sources.csv").write_text("name,c14\nold,-1000\nnew,0\n")
    (files / "samples.csv").write_text("id,c14\na,-999\nb,-500\n")
    result = json.loads(run("mix samples.csv sources.csv --no-fill-values --json").stdout)
    assert_allclose(result["fractions"]["old"], [0.999, 0.5])


def test_mix_error_in_sources_file_says_skip_rows_does_not_apply(files):
    (files / "sources.csv").write_text("name,SALT\n")
    assert "apply only to SAMPLES" in run("mix samples.csv sources.csv").stderr

"""Mangled text ends in a result or an `InputError`. FUZZ=100 makes the runs 100 times as long."""

import os
import random
from contextlib import suppress

import pytest

import tetherfit as tt
from tetherfit.tables import lines, sheet
from tetherfit.tables.read import Reading, read_with_cells

pytestmark = pytest.mark.filterwarnings("ignore::tetherfit.FitWarning")
LENGTH = int(os.environ.get("FUZZ", "1"))
PIECES = [
    *"ab xy01.,;:()[]+-*/^=<>~`\"'\t\n#|%−²é\\\x00",
    *(
        "1e999",
        "1e-999",
        "nan",
        "exp(",
        "max(",
        "<=",
        "**",
        "NA",
        "Total",
        "\r\n",
        "-999",
        "//",
        "C(",
        "END_DATA",
        "inf",
        "True",
    ),
]
DATA = {"x": [1, 2, 3, 4, 5], "y": [2.0, 2.9, 4.2, 4.8, 6.1]}
TABLES = [
    'Title\nx,y,note\n(s),(m),\n1,2.5,a\n2,3.5,"b,c"\n3,4,d\nTotal,10,\n',
    "x;y\n1,5;2\n2,5;3\n1.000,5;4\n",
    "BOTTLE,20200101X\n#c\nEXPOCODE,x,y,y_FLAG_W\n,DBAR,,\nA,1,2,2\nA,2,-999,9\nEND_DATA\n",
    "//c\nCruise\tStation\tType\tx\tQF\ty\tQV:ODV:SAMPLE\nA\t1\tB\t1\t0\t2\t1\n\t\t\t2\t4\t3\t1\n",
]


def mangled(seeds, count):
    rng = random.Random(8)
    for _ in range(count * LENGTH):
        text = rng.choice(seeds)
        for _ in range(rng.randint(1, 4)):
            at = rng.randint(0, len(text))
            text = (
                text[:at]
                + rng.choice(["", rng.choice(PIECES)])
                + text[at + rng.choice([0, 0, 1, 5]) :]
            )
        yield text


def outcomes(job, texts):
    """How many of the texts were accepted. Any other kind of error names its text."""
    accepted = 0
    for text in texts:
        try:
            with suppress(tt.InputError, tt.FitError):
                job(text)
                accepted += 1
        except Exception as error:
            error.add_note(f"The text was {text!r}")
            raise
    return accepted


def test_constraints():
    def fit(text):
        tt.fit_linear([[1, 0], [0, 1], [1, 1]], [1, 2, 2], names=["a", "b"], constraints=text)

    assert outcomes(fit, mangled(["a + b = 1", "0 <= a <= 2b", "3(a - `b`) / 2 >= -1e-3"], 500))


def test_equations():
    def fit(text):
        tt.fit_curve(text, DATA, start={"a": 1, "b": 1})

    assert outcomes(fit, mangled(["y ~ a + b * x", "log(y) = a * max(x, 2)^b"], 200))


def test_formulas():
    seeds = ["y ~ x + I(x**2)", "log(y) ~ 0 + C(x)", "y ~ x:exp(x) - 1"]
    assert outcomes(lambda text: tt.fit_formula(text, DATA), mangled(seeds, 200))


def test_rules():
    def unmix(text):
        tt.unmix(DATA, {"name": ["a", "b"], "y": [0, 9]}, allowed={"a": text}, penalties={"b": "x"})

    assert outcomes(unmix, mangled(["1 < x <= 4 and y > 0", "x > 2 or max(y, 1) = 1"], 200))


def test_tables(tmp_path):
    def read(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        tt.read_table(tmp_path / "table.csv")

    assert outcomes(read, mangled(TABLES, 400))


LONG = [  # a header, and rows that repeat
    ("x,y,note\n", '1,2.5,a\n2,NA,"b,c"\n3,1.234,\n'),
    ("x,y\n", "1,007\n2,\n3,12345678901234567890\n"),
    ("x;y;day\n", "1,5;2;1.2.2020\n2,5;1.000;2.2.2020\n0,1234567890123456789;4;\n"),
    ("x\ty\t\n", "1\t2,5\t\n3\t4,125\t\n"),
    ("x y\n", " 1  2.5\n-3 4e-3 \n"),
    ("//c\nCruise\tStation\tType\tx\tQF\n", "A\t1\tB\t1.5\t0\n\t\t\t2\t4\n"),
]


@pytest.mark.parametrize(("head", "rows"), LONG)
def test_the_quick_way_through_a_long_file_changes_nothing(tmp_path, monkeypatch, head, rows):
    def read(short):
        monkeypatch.setattr(sheet, "_SHORT", short)
        try:
            table, typed = read_with_cells(tmp_path / "table.csv", Reading())
        except tt.InputError as error:
            return str(error)
        return [table.to_csv(), list(table.dtypes), table.attrs, typed().to_csv()]

    monkeypatch.setattr(lines, "_PIECE", 30)
    top = head + rows * (sheet.SAMPLE // rows.count("\n"))
    for end in [rows * 2, *mangled([rows * 2], 10)]:
        (tmp_path / "table.csv").write_bytes((top + end).encode())
        assert read(0) == read(10**9), end

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import tetherfit as tt
from tetherfit.ad import catalogue
from tetherfit.cli.main import main

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if blocks(page, "python")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


def test_the_readme_quotes_the_demo():
    (quoted,) = blocks(ROOT / "README.md", "text")
    assert quoted in CliRunner().invoke(main, ["demo"]).stdout


def test_the_reference_has_every_public_name():
    listed = re.findall(r"::: tetherfit\.(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert {*listed, "__version__"} == set(dir(tt))


def test_the_list_of_operations_is_that_of_the_rule_tables():
    assert (ROOT / "docs" / "operations.md").read_text(encoding="utf-8") == catalogue.page()


@pytest.mark.parametrize("name", tt.ad.__all__)
def test_every_public_name_of_ad_is_documented(name):
    assert getattr(tt.ad, name).__doc__
    assert name in (ROOT / "docs" / "derivatives.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", tt.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(tt, name).__doc__

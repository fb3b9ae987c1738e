"""`tetherfit demo`: the main job, on a published experiment."""

from pathlib import Path
from typing import Any

import click

import tetherfit as tt
from tetherfit.cli.common import output_options, print_json, reporting, write_report

_STUDY = (
    "Twenty tire-tread compounds were mixed with different amounts of silica, silane and sulfur, "
    "and four properties of each were measured. Do the four surfaces curve along the same axes?"
)
_NEXT = """\
For your own runs, in a CSV file or a workbook:

  tetherfit surface runs.xlsx -x time -x temp -y yield -y viscosity"""


@click.command()
@output_options
def demo(as_json: bool, report: Path | None) -> None:
    """Analyse a published experiment on tire tread.

    It fits surfaces that share their axes, tests every way of sharing, and finds the settings that
    best meet the study's goals.

    \b
    Examples:
      tetherfit demo
      tetherfit demo --report tire.html
    """
    from tetherfit.core.text import paragraph

    with reporting():
        runs = tt.load_example("tire_tread")
        columns: dict[str, Any] = {"factors": runs.columns[:3], "responses": runs.columns[3:]}
        fit = tt.fit_surfaces(runs, share="axes", **columns)
        comparison = tt.compare_surfaces(runs, **columns)
        goals: dict[str, Any] = {
            "abrasion": tt.Maximize(120, 170),
            "modulus": tt.Maximize(1000, 1300),
            "elongation": tt.Target(400, 500, 600),
            "hardness": tt.Target(60, 67.5, 75),
        }
        best = tt.fit_surfaces(runs, **columns).optimize(goals)
        write_report([best, fit, comparison], report, title="Tire tread: silica, silane and sulfur")
        if as_json:
            print_json(
                fit.to_dict() | {"comparison": comparison.to_dict("index"), "best": best.to_dict()}
            )
        else:
            opening = f"{paragraph(_STUDY)}\n\n{paragraph('Data: ' + runs.attrs['citation'])}"
            click.echo(
                "\n\n\n".join([opening, fit.summary(), str(comparison), best.summary(), _NEXT])
            )

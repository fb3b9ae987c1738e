"""`tetherfit linear`: constrained least squares from a file."""

from pathlib import Path
from typing import Any

import click

import tetherfit as tt
from tetherfit.cli.common import (
    file_options,
    fit_options,
    named_numbers,
    number_or_name,
    open_table,
    output_options,
    reporting,
    show,
)


@click.command(no_args_is_help=True)
@click.argument("file", type=click.Path(readable=False))
@click.argument("formula")
@fit_options
@click.option(
    "--damping",
    default="0",
    callback=number_or_name,
    metavar="NUMBER|RULE",
    help="λ, or how to choose it: reml, gcv, loo, lcurve or discrepancy.",
)
@click.option(
    "--prior",
    multiple=True,
    callback=named_numbers,
    metavar="NAME=VALUE",
    help="What to damp a parameter towards (default 0).",
)
@click.option(
    "--roughness",
    type=click.IntRange(min=0),
    metavar="ORDER",
    help="Damp these differences between neighbouring terms.",
)
@file_options
@output_options
def linear(
    file: str,
    formula: str,
    reading: dict[str, Any],
    as_json: bool,
    report: Path | None,
    **options: Any,
) -> None:
    """Fit a linear model by least squares, under constraints.

    FILE is a CSV file or a workbook, or example:blend for a simulated one. FORMULA is as in R, with
    backticks around a name that has spaces or signs in it.

    \b
    Examples:
      tetherfit linear example:blend "blend ~ 0 + apple + pear + grape" \\
          --sigma error -c "apple + pear + grape = 1" -c "grape >= 0"
      tetherfit linear runs.xlsx 'log(rate) ~ `Temp, °C` + C(site)' --json
    """
    with reporting():
        show(tt.fit_formula(formula, open_table(file, **reading), **options), as_json, report)

"""`tetherfit curve`: a nonlinear model, typed as an equation, fitted to a file."""

from pathlib import Path
from typing import Any

import click

import tetherfit as tt
from tetherfit.cli.common import (
    file_options,
    fit_options,
    named_numbers,
    named_ranges,
    open_table,
    output_options,
    reporting,
    show,
)


@click.command(no_args_is_help=True)
@click.argument("file", type=click.Path(readable=False))
@click.argument("model")
@click.option(
    "-s",
    "--start",
    multiple=True,
    required=True,
    callback=named_numbers,
    metavar="NAME=VALUE",
    help="A parameter and its starting value. Repeat it for each.",
)
@click.option(
    "--fix",
    "fixed",
    multiple=True,
    callback=named_numbers,
    metavar="NAME=VALUE",
    help="A parameter to hold at a value.",
)
@click.option(
    "--bound",
    "bounds",
    multiple=True,
    callback=named_ranges,
    metavar="NAME=LOW:HIGH",
    help="A parameter's bounds. Either may be left out.",
)
@fit_options
@file_options
@output_options
def curve(
    file: str,
    model: str,
    reading: dict[str, Any],
    as_json: bool,
    report: Path | None,
    **options: Any,
) -> None:
    """Fit a nonlinear model by least squares, under constraints.

    FILE is a CSV file or a workbook, or example:decay for a simulated one. MODEL is an equation in
    its columns and your parameters, with + - * / ^, pi, and functions such as exp, log, sqrt, sin
    and max. Constraints may be nonlinear.

    \b
    Examples:
      tetherfit curve example:decay "signal ~ a * exp(-k * time) + floor" \\
          -s a=10 -s k=0.1 -s floor=0 --sigma error --bound floor=0:
      tetherfit curve runs.xlsx 'rate ~ top * `S (mM)` / (half + `S (mM)`)' \\
          -s top=100 -s half=1 -c "top / half <= 80" --json
    """
    with reporting():
        show(tt.fit_curve(model, open_table(file, **reading), **options), as_json, report)

"""`tetherfit line`: a straight line, with errors in both variables, from a file."""

from pathlib import Path
from typing import Any

import click

import tetherfit as tt
from tetherfit.cli.common import (
    file_options,
    number_or_name,
    open_table,
    output_options,
    reporting,
    show,
)

_EITHER: dict[str, Any] = {"callback": number_or_name, "metavar": "COLUMN|NUMBER"}


@click.command(no_args_is_help=True)
@click.argument("file", type=click.Path(readable=False))
@click.option("-x", required=True, metavar="COLUMN", help="The variable along the bottom.")
@click.option("-y", required=True, metavar="COLUMN", help="The variable up the side.")
@click.option("--method", metavar="NAME", help="ols, ma, sma, ranged, deming or york.")
@click.option("--sigma-x", **_EITHER, help="The standard deviations of x's errors.")
@click.option("--sigma-y", **_EITHER, help="The standard deviations of y's errors.")
@click.option("--correlation", **_EITHER, help="Of each point's two errors, for york.")
@click.option("--ratio", type=float, help="Of y's error variance to x's, for deming.")
@click.option(
    "--ranges",
    type=click.Choice(["interval", "relative"]),
    help="For ranged: from the least value (default), or from zero.",
)
@file_options
@output_options
def line(
    file: str,
    method: str | None,
    reading: dict[str, Any],
    as_json: bool,
    report: Path | None,
    **options: Any,
) -> None:
    """Fit a straight line when x has errors too.

    FILE is a CSV file or a workbook, or example:sensors for a simulated one. Without --method, you
    get every method side by side.

    \b
    Examples:
      tetherfit line example:sensors -x bottle -y sensor
      tetherfit line example:sensors -x bottle -y sensor --method york \\
          --sigma-x bottle_error --sigma-y sensor_error
    """
    with reporting():
        options["table"] = open_table(file, **reading)
        show(
            tt.fit_line(method=method, **options) if method else tt.compare_lines(**options),
            as_json,
            report,
        )

"""`tetherfit design`: a sheet of runs to make."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

import tetherfit as tt
from tetherfit.cli.common import named_ranges, number_or_name, repeated, reporting
from tetherfit.core.errors import InputError


@click.command(no_args_is_help=True)
@repeated(
    "-x",
    "--factor",
    "factors",
    callback=named_ranges,
    metavar="NAME=LOW:HIGH",
    help="A factor, and the levels at the corners of the cube. Repeat it for each.",
)
@repeated("-y", "--response", "responses", metavar="NAME", help="An empty column, to fill in.")
@click.option("--kind", type=click.Choice(["composite", "box-behnken"]), default="composite")
@click.option("--blocks", type=int, default=1, metavar="N", help="Such as days or batches.")
@click.option("--centers", type=int, metavar="N", help="Centre runs in each block.")
@click.option(
    "--axial",
    callback=number_or_name,
    metavar="DISTANCE",
    help="rotatable, orthogonal, face, or a number of coded units.",
)
@repeated(
    "--bound",
    "bounds",
    callback=named_ranges,
    metavar="NAME=LOW:HIGH",
    help="What a factor cannot go past. Either may be left out.",
)
@click.option("--seed", "rng", type=int, default=0, metavar="N", help="Of the order (default 0).")
@click.option("-o", "--output", type=Path, metavar="FILE.csv", help="By default it is printed.")
def design(output: Path | None, **options: Any) -> None:
    """Plan a central composite or Box-Behnken experiment.

    \b
    Examples:
      tetherfit design -x time=80:90 -x temp=170:180 -y yield -o runs.csv
      tetherfit design -x sugar=1:9 -x time=5:15 -x temp=150:200 -y taste \\
          --blocks 3 --bound temp=:210 --seed 7
    """
    from tetherfit.core.output import replacing
    from tetherfit.core.text import counted, printable, quoted
    from tetherfit.tables.write import write_csv

    if not options["factors"]:
        raise click.UsageError("Give each factor and its levels, as in -x time=80:90.")
    with reporting():
        sheet = tt.make_design(**options)
        if output is None:
            write_csv(sheet, sys.stdout)
        elif output.exists():
            raise InputError(f"{quoted(output)} exists, and may hold results. Give another name.")
        elif output.suffix.lower() != ".csv":
            raise InputError(
                "The sheet is a CSV file, which any spreadsheet opens. End it in .csv."
            )
        else:
            with replacing(output) as draft:
                write_csv(sheet, draft)

    words = ["tetherfit", "surface", str(output or "runs.csv")]
    words += [word for name in options["factors"] for word in ("-x", name)]
    words += [word for name in options["responses"] or ["RESPONSE"] for word in ("-y", name)]
    words += ["--block", "block"] * (options["blocks"] > 1)
    advice = f"Make the {counted(len(sheet), 'run')} in this order, fill in the sheet, and run:"
    lines = [*sheet.attrs["notes"], advice, f"  {shlex.join(words)}"]
    click.echo("\n".join(map(printable, lines)), err=output is None)

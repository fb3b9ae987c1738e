"""The `tetherfit` command."""

import click

from tetherfit import __version__
from tetherfit.cli.common import Recording
from tetherfit.cli.curve import curve
from tetherfit.cli.demo import demo
from tetherfit.cli.design import design
from tetherfit.cli.line import line
from tetherfit.cli.linear import linear
from tetherfit.cli.mix import mix
from tetherfit.cli.surface import surface


@click.group(cls=Recording, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Regression under constraints, with uncertainties that can be trusted.

    \b
    Examples:
      tetherfit demo
      tetherfit design -x time=80:90 -x temp=170:180 -y yield -o runs.csv
      tetherfit surface runs.xlsx -x time -x temp -y yield -y viscosity
      tetherfit linear data.csv "y ~ a + b" -c "a + b = 1"
      tetherfit line data.csv -x bottle -y sensor
      tetherfit curve data.csv "y ~ a * exp(-k * t)" -s a=10 -s k=0.1
      tetherfit mix cruise_hy1.csv sources.csv -o fractions.csv

    The exit status is 2 for bad input, and 1 for a fit that failed.
    """


main.add_command(design)
main.add_command(surface)
main.add_command(linear)
main.add_command(line)
main.add_command(curve)
main.add_command(mix)
main.add_command(demo)

"""`tetherfit mix`: the share of each source in the samples of a cruise file or a grid."""

import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click

import tetherfit as tt
from tetherfit.cli.common import (
    file_options,
    named_numbers,
    open_table,
    open_with_cells,
    output_options,
    print_json,
    repeated,
    reporting,
    write_report,
)
from tetherfit.core.errors import InputError

GRIDS = (".nc", ".nc4", ".cdf", ".netcdf")


def _by_name(mark: str) -> Callable[..., dict[str, list[str]] | None]:
    """Items such as "name: text", gathered by name."""

    def parse(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
        found: dict[str, list[str]] = {}
        for item in given:
            name, _mark, rest = (part.strip() for part in item.partition(mark))
            if not name or not rest:
                raise click.BadParameter(f"{item!r} is not in the form {option.metavar}.")
            found.setdefault(name, []).append(rest)
        return found or None

    return parse


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    found = _by_name("=")(context, option, given) or {}
    if twice := [name for name, values in found.items() if len(values) > 1]:
        raise click.BadParameter(f"{twice[0]!r} is given twice.")
    return {name: value for name, (value,) in found.items()} or None


def _numbers(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    """Items such as "a=1, b=2". A comma parts them only where it follows a number."""
    items = [
        part for item in given for part in re.split(r"(?<=\d)\s*,(?=[^=]*[^\d\s=][^=]*=)", item)
    ]
    return named_numbers(context, option, tuple(items))


def _processes(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    found = _by_name(":")(context, option, given) or {}
    return {
        name: [_numbers(context, option, (each,)) for each in sets] for name, sets in found.items()
    }


@click.command(no_args_is_help=True)
@click.argument("file", metavar="SAMPLES", type=click.Path(readable=False))
@click.argument("sources", type=click.Path(readable=False))
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    help="Where to write each sample's results: CSV, or netCDF for a grid.",
)
@repeated("-t", "--tracer", "tracers", metavar="NAME", help="A tracer to use, if not all.")
@repeated(
    "--column",
    "columns",
    callback=_pairs,
    metavar="TRACER=COLUMN",
    help="What the samples call a tracer.",
)
@repeated("--sigma", callback=_numbers, metavar="TRACER=ERROR", help="A measurement error.")
@repeated(
    "--omp-weight",
    "omp_weights",
    callback=_numbers,
    metavar="TRACER=WEIGHT",
    help="A weight of classic OMP.",
)
@click.option("--mass-weight", type=float, help="OMP's weight on mass, which is otherwise exact.")
@repeated(
    "--process",
    "processes",
    callback=_processes,
    metavar='"NAME: TRACER=RATIO, ..."',
    help="A process. Repeat its name for ratios that vary between extremes.",
)
@repeated(
    "--sign",
    "signs",
    callback=_pairs,
    metavar="PROCESS=SIGN",
    help="positive (the default), negative or either.",
)
@repeated(
    "--group",
    "groups",
    callback=_pairs,
    metavar="NAME=SOURCE,SOURCE",
    help="A water mass and its subtypes.",
)
@click.option("--group-by", metavar="COLUMN", help="The sources' column of water masses.")
@repeated(
    "--allow",
    "allowed",
    callback=_by_name(":"),
    metavar='"SOURCE: CONDITION"',
    help='Where a source or group may be, as in "AAIW: 300 < pressure < 2000".',
)
@repeated(
    "--penalty",
    "penalties",
    callback=_by_name(":"),
    metavar='"SOURCE: EXPRESSION"',
    help='The cost of using it, as in "AAIW: max(0, latitude - 20)".',
)
@click.option(
    "--penalties",
    "penalty_file",
    metavar="FILE",
    help="Penalties: a row a sample, a column a source.",
)
@click.option("--ranges", is_flag=True, help="Add each fraction's range among ties to the output.")
@click.option(
    "--draws",
    type=int,
    metavar="N",
    help="Add standard errors and 95% intervals to the output, from N draws such as 999.",
)
@click.option(
    "--source-sigma",
    metavar="FILE",
    help="The sources' standard deviations, in a table like theirs: for `outside` and --draws.",
)
@click.option("--seed", type=int, default=0, metavar="N", help="The draws' seed (default 0).")
@click.option(
    "--jobs",
    type=int,
    default=1,
    metavar="N",
    help="Cores for the draws, or for a grid; -1 is all (default 1).",
)
@click.option("--good-flags", metavar="2,6", help="The quality flags of the values to keep.")
@click.option(
    "--fill",
    "fills",
    type=float,
    multiple=True,
    metavar="NUMBER",
    help="A number that means no value, in place of the usual ones such as -999.",
)
@click.option("--sources-sheet", metavar="NAME", help="The sheet that holds the sources.")
@file_options
@output_options
def mix(
    file: str, sources: str, output: Path | None, as_json: bool, report: Path | None, **options: Any
) -> None:
    """Find the fraction of each source, such as a water mass, in each sample.

    SAMPLES is a CSV file, a workbook, a WHP-Exchange or ODV file, or a netCDF grid. SOURCES is a
    table with a row a source and a column a tracer. Options with a name in them may be repeated.

    \b
    Examples:
      tetherfit mix example:section example:water_masses \\
          --process "remineralization: oxygen=-170, nitrate=16, phosphate=1"
      tetherfit mix cruise_hy1.csv sources.csv --column salinity=CTDSAL \\
          --sigma "salinity=0.01, oxygen=3, silcat=2" --draws 999 -o out.csv
      tetherfit mix ocean.nc sources.csv --jobs 2 -o fractions.nc
    """
    from tetherfit.core.output import replacing
    from tetherfit.tables.write import write_csv

    options["reading"].setdefault("totals", "checked")
    if options["fills"]:
        options["reading"]["fill_values"] = options["fills"]
    good_flags = options["good_flags"].split(",") if options["good_flags"] else None
    missing = options["reading"]["missing"]
    gridded = Path(file).suffix.lower() in GRIDS
    with reporting(), ExitStack() as stack:
        _check_output(output, gridded, as_json, options)
        inputs = (file, sources, options["penalty_file"], options["source_sigma"])
        draft = output and stack.enter_context(replacing(output, inputs))
        if gridded:
            samples, cells = _open_grid(file, missing, options["jobs"], stack), None
        else:
            samples, cells = open_with_cells(file, good_flags=good_flags, **options["reading"])
            good_flags = None  # the reader has applied them
        remedy = "Name one with --sources-sheet."
        source_table = _open_small(
            sources, options, remedy, sheet=options["sources_sheet"], missing=missing
        )
        result = tt.unmix(samples, source_table, good_flags=good_flags, **_model(options))

        extras = [result.ranges()] if options["ranges"] else []
        if options["draws"] is not None:
            extras.append(
                result.uncertainty(
                    options["draws"],
                    sigma=options["sigma"],
                    rng=options["seed"],
                    n_jobs=options["jobs"],
                    progress=sys.stderr.isatty(),
                )
            )
        if draft and cells:
            write_csv(result.to_frame(*extras, samples=cells()), draft)
        elif draft:
            result.to_netcdf(draft, *extras)
        shown = result.to_dict() if as_json else result.summary()
        write_report([result], report)
        stack.close()

        if isinstance(shown, dict):
            from tetherfit.core.result import plain

            named = zip(["ranges"] * options["ranges"] + ["uncertainty"], extras, strict=False)
            print_json(shown | {key: plain(part.to_dict("list")) for key, part in named if cells})
        else:
            where = f"Wrote each sample's results to {output}." if output else _OUTPUT_HINT[gridded]
            click.echo(f"{shown}\n\n{where}")


_OUTPUT_HINT = [f"For each sample's results, add -o FILE{end}." for end in (".csv", ".nc")]


def _check_output(output: Path | None, gridded: bool, as_json: bool, options: Any) -> None:
    endings = GRIDS if gridded else (".csv",)
    if output and output.suffix.lower() not in endings:
        raise InputError(f"The results of these samples go in a file that ends in {endings[0]}.")
    if (options["ranges"] or options["draws"]) and not output and (gridded or not as_json):
        raise InputError(f"Ranges and intervals go in the output file. {_OUTPUT_HINT[gridded]}")
    if gridded and (options["reading"]["sheet"] or options["reading"]["header_row"]):
        raise InputError("A grid has no sheets or header. For the sources, use --sources-sheet.")
    if not options["jobs"]:
        raise InputError("--jobs is 0. Give a number of cores, or -1 for all of them.")
    if options["groups"] and options["group_by"]:
        raise InputError("Give either --group or --group-by.")


def _open_small(file: str, options: Any, remedy: str = "", **reading: Any) -> Any:
    """--decimal is for the samples, and for another file only if that needs it."""
    from tetherfit.tables.read import SeveralSheets

    read = partial(open_table, file, totals=options["reading"]["totals"], **reading)
    try:
        return read()
    except SeveralSheets as error:
        raise InputError(
            f"{error.found} {remedy or 'Save the one that you mean by itself.'}"
        ) from None
    except InputError:
        pass
    try:
        return read(decimal=options["reading"]["decimal"])
    except InputError as error:
        if not Path(file).is_file():
            raise
        raise InputError(
            f"{error} In this command --skip-rows and --header-row apply only to SAMPLES, so "
            "delete any unwanted row from this file instead."
        ) from None


def _model(options: Any) -> dict[str, Any]:
    same = ("columns", "sigma", "omp_weights", "mass_weight", "processes", "allowed", "penalties")
    model = {key: options[key] for key in same}
    listed = {name: each.split(",") for name, each in (options["groups"] or {}).items()}
    model |= {"tracers": options["tracers"] or None, "signs": options["signs"] or "positive"}
    model["groups"] = listed or options["group_by"]
    if options["omp_weights"] and options["draws"]:  # the errors are then only for the draws
        model["sigma"] = None
    model["fill_values"] = options["reading"].get("fill_values")
    if options["source_sigma"]:
        model["source_sigma"] = _open_small(options["source_sigma"], options)
    if options["penalty_file"]:
        if options["penalties"]:
            raise InputError("Give either --penalty or --penalties.")
        model["penalties"] = _open_small(options["penalty_file"], options)
    return model


def _open_grid(file: str, missing: tuple[float | str, ...], jobs: int, stack: ExitStack) -> Any:
    from tetherfit.tables.netcdf import open_grid

    samples = stack.enter_context(open_grid(Path(file), missing))
    import dask
    from dask.diagnostics import ProgressBar
    from joblib import effective_n_jobs

    stack.enter_context(dask.config.set(scheduler="threads", num_workers=effective_n_jobs(jobs)))
    if sys.stderr.isatty():
        stack.enter_context(ProgressBar(minimum=1, out=sys.stderr))
    return samples

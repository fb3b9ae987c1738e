"""`tetherfit surface`: response surfaces from a file of runs."""

import sys
from pathlib import Path
from typing import Any

import click

import tetherfit as tt
from tetherfit.cli.common import (
    file_options,
    named_numbers,
    open_table,
    output_options,
    print_json,
    repeated,
    reporting,
    write_report,
)
from tetherfit.cli.goals import OPTIONS, best_of, goal_options


def _coding(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    coding = {}
    for item in given:
        name, _equals, pair = item.rpartition("=")
        try:
            center, step = map(float, pair.split(","))
        except ValueError:
            raise click.BadParameter(f"{item!r} is not in the form time=85,5.") from None
        if name.strip() in coding:
            raise click.BadParameter(f"{name.strip()!r} is given twice.")
        coding[name.strip()] = (center, step)
    return coding


def _axes(
    _: click.Context, __: click.Parameter, given: tuple[str, ...]
) -> list[tuple[float, ...]] | None:
    try:
        return [tuple(map(float, item.split(","))) for item in given] or None
    except ValueError:
        raise click.BadParameter("Write each in the form 1,-1,0.") from None


def _paths(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[tuple[str, str]]:
    pairs = [
        (name.strip(), way.strip()) for name, _, way in (item.rpartition("=") for item in given)
    ]
    if any(not name or way not in ("max", "min") for name, way in pairs):
        raise click.BadParameter("Write each in the form yield=max or cost=min.")
    return pairs


def _dropped(terms: tuple[str, ...], responses: tuple[str, ...]) -> dict[str, list[str]]:
    """A term is for every response, unless it starts with one's name and a colon."""
    dropped: dict[str, list[str]] = {name: [] for name in responses}
    for term in terms:
        own = [name for name in responses if term.casefold().startswith(f"{name.casefold()}:")]
        for name in own or responses:
            dropped[name].append(term[len(name) + 1 :].strip() if own else term)
    return dropped


@click.command(no_args_is_help=True)
@click.argument("file", type=click.Path(readable=False))
@click.option(
    "-x",
    "--factor",
    "factors",
    multiple=True,
    required=True,
    metavar="COLUMN",
    help="A factor. Repeat it for each.",
)
@click.option(
    "-y",
    "--response",
    "responses",
    multiple=True,
    required=True,
    metavar="COLUMN",
    help="A response. Repeat it for each.",
)
@click.option("--block", metavar="COLUMN", help="The block of each run, such as its day.")
@click.option(
    "--share",
    multiple=True,
    metavar="MODEL",
    help="axes, center, eigenvalues, eigenvalue_ratios or shape. Join them with +.",
)
@click.option(
    "--order",
    type=click.Choice(["first", "interactions", "second"]),
    default="second",
    help="A smaller model than the full quadratic.",
)
@repeated(
    "--drop",
    metavar="TERM",
    help='A term to leave out, such as time:temp, time^2, or "yield: time^2" for one response.',
)
@click.option("--n-axes", type=int, metavar="K", help="Share only so many axes.")
@click.option(
    "--ridge", type=click.Choice(["stationary", "rising"]), help="A ridge common to the responses."
)
@click.option("--ridge-dim", type=int, metavar="D", help="The ridge's dimension (default 1).")
@click.option(
    "--fixed-axis",
    "fixed_axes",
    multiple=True,
    callback=_axes,
    metavar="A,B,...",
    help="An axis, with a coded loading for each factor. Repeat it for each.",
)
@click.option(
    "--fixed-center",
    multiple=True,
    callback=named_numbers,
    metavar="FACTOR=VALUE",
    help="The stationary point. Repeat it for each factor.",
)
@click.option(
    "--against",
    metavar="MODEL",
    help='Test against a wider model, such as axes, "1 axis" or "rising ridge".',
)
@click.option(
    "--method",
    type=click.Choice(["fast", "direct"]),
    default="fast",
    help="direct is the method of Ringrose and Forth.",
)
@click.option(
    "--coding",
    multiple=True,
    callback=_coding,
    metavar="FACTOR=CENTRE,STEP",
    help="A factor's coding, in place of the design's own.",
)
@click.option(
    "--draws",
    "draws",
    type=int,
    metavar="DRAWS",
    help="Test by a parametric bootstrap of this many draws.",
)
@click.option(
    "--seed", "rng", type=int, default=0, metavar="N", help="The bootstrap's seed (default 0)."
)
@click.option(
    "--jobs",
    "n_jobs",
    type=int,
    default=1,
    metavar="N",
    help="Cores for the bootstrap, or -1 for all (default 1).",
)
@goal_options
@repeated(
    "--path",
    "paths",
    callback=_paths,
    metavar="RESPONSE=max|min",
    help="Show the best settings at each distance from the centre.",
)
@file_options
@output_options
def surface(file: str, reading: dict[str, Any], **options: Any) -> None:
    """Fit response surfaces, and test what they share.

    FILE is a CSV file or a workbook with a row for each run. Without --share, you get each
    response's own surface, and then a test of every way of sharing. With goals, you get the best
    settings first.

    \b
    Examples:
      tetherfit surface runs.xlsx -x time -x temp -y yield -y viscosity
      tetherfit surface runs.csv -x time -x "Temp, °C" -y yield -y viscosity \\
          --block day --share axes
      tetherfit surface runs.csv -x time -x temp -y yield -y viscosity \\
          --share axes+center --coding time=85,5 --draws 5000 --json
      tetherfit surface runs.csv -x time -x temp -y yield -y viscosity \\
          --maximize yield=70:80 --target viscosity=62:65:68 --report runs.html
    """
    with reporting():
        analyse(open_table(file, **reading), **options)


def analyse(
    runs: object,
    *,
    as_json: bool,
    report: Path | None,
    against: str | None,
    paths: list[tuple[str, str]],
    **model: Any,
) -> None:
    """Print any best settings; a shared fit, or else the separate fits and the comparison."""
    from tetherfit.core.result import plain
    from tetherfit.core.text import page, paragraph, title
    from tetherfit.surfaces.sharability import UnsharableError
    from tetherfit.surfaces.summary import path_section

    goals = {key: model.pop(key) for key in OPTIONS}
    testing = {key: model.pop(key) for key in ("draws", "rng", "n_jobs")}
    testing["progress"] = sys.stderr.isatty()
    full = model["order"] == "second" and not model["drop"]
    model["drop"] = _dropped(model["drop"], model["responses"])
    fit: Any = tt.fit_surfaces(runs, **model)
    best = best_of(fit, goals)
    test = (
        [fit.test(against=against, **testing)] if isinstance(fit, tt.SharedFit) or against else []
    )
    results, extra, ending = [fit], dict[str, Any](), []

    if full and not (test or model["share"] or best) and len(fit.responses) > 1:
        try:
            columns = {key: model[key] for key in ("block", "coding")}
            results.append(
                tt.compare_surfaces(runs, fit.factors, fit.responses, **columns, **testing)
            )
            extra["comparison"] = results[-1].to_dict("index")
        except UnsharableError as error:
            extra = {"comparison": None, "comparison_refused": str(error)}
            ending.append(page(title("The surfaces cannot be compared"), paragraph(str(error))))
    if best:
        results.insert(0, best)
        extra["best"] = best.to_dict()
    sections = []
    for name, way in paths:
        path, words = path_section(fit, name, way == "max")
        sections.append(words)
        extra.setdefault("paths", {})[f"{name}={way}"] = plain(path)

    if report or not as_json:
        own = page(*fit.summary(*test).content, *sections)
        pages = [own if each is fit else each.summary() for each in results]
        write_report(results, report, summaries=pages)
    if as_json:
        print_json(fit.to_dict(*test) | extra)
    else:
        click.echo("\n\n\n".join([*pages, *ending]))

"""What the commands share: options for reading a file, printing, and ending on an error."""

import io
import json
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

import tetherfit as tt
from tetherfit.core.errors import FitError, FitWarning, InputError

_ARGUMENTS = "tetherfit.arguments"


class Recording(click.Group):
    """A group that keeps its arguments, for a report to record."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)


def output_options[Command: Callable[..., None]](command: Command) -> Command:
    def page(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in (".html", ".htm"):
            raise click.BadParameter("A report is a web page, so end its name in .html.")
        return path

    for option in (
        click.option(
            "--report",
            type=Path,
            callback=page,
            metavar="FILE.html",
            help="Write a report with plots.",
        ),
        click.option("--json", "as_json", is_flag=True, help="Print JSON, not the summary."),
    ):
        command = option(command)
    return command


def repeated[Command: Callable[..., None]](
    *names: str, metavar: str, help: str, callback: Any = None
) -> Callable[[Command], Command]:
    return click.option(*names, multiple=True, callback=callback, metavar=metavar, help=help)


def file_options[Command: Callable[..., None]](command: Command) -> Any:
    """The options that `read_table` takes. The command gets them together, as `reading`."""

    @wraps(command)
    def gathered(all_rows: bool, no_fill_values: bool, **options: Any) -> None:
        keys = ("sheet", "decimal", "header_row", "missing", "skip_rows")
        reading = {key: options.pop(key) for key in keys}
        if all_rows:
            reading["totals"] = False
        if no_fill_values:
            reading["fill_values"] = ()
        command(reading=reading, **options)

    for option in (
        click.option("--all-rows", is_flag=True, help="Keep rows that look like totals."),
        click.option(
            "--skip-rows",
            multiple=True,
            callback=parse_row_numbers,
            metavar="N,N",
            help="Rows to skip, numbered as in a spreadsheet.",
        ),
        click.option(
            "--no-fill-values",
            is_flag=True,
            help="Take numbers such as -999 as measurements, unless --missing names them.",
        ),
        click.option(
            "--missing",
            multiple=True,
            callback=parse_missing,
            metavar="VALUE",
            help="A number or text that means a missing value, such as -999. Repeat it for each.",
        ),
        click.option(
            "--header-row",
            type=click.IntRange(min=1),
            metavar="N",
            help="The row of column names, should the wrong one be found.",
        ),
        click.option(
            "--decimal",
            type=click.Choice([".", ","]),
            help="The decimal mark, should the file not settle it.",
        ),
        click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    ):
        option(gathered)
    return gathered


def fit_options[Command: Callable[..., None]](command: Command) -> Command:
    """The constraints and errors of a least-squares fit."""
    for option in (
        click.option("--weights", metavar="COLUMN", help="Relative inverse variances."),
        click.option(
            "--sigma",
            callback=number_or_name,
            metavar="COLUMN|NUMBER",
            help="The errors' standard deviations, if you know them.",
        ),
        click.option(
            "-c",
            "--constraint",
            "constraints",
            multiple=True,
            metavar="TEXT",
            help='Such as "a + b = 1" or "0 <= a <= b". Repeat it for each.',
        ),
    ):
        command = option(command)
    return command


@contextmanager
def reporting() -> Iterator[None]:
    """Turn the library's errors into messages and exit statuses.

    Its warnings are silenced, because every result repeats them in its notes.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            yield
    except BrokenPipeError:
        raise  # click ends quietly
    except (InputError, FitError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)


def number_or_name(_: click.Context, __: click.Parameter, given: str | None) -> float | str | None:
    try:
        return given and float(given)
    except ValueError:
        return given


def parse_missing(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> tuple[float | str, ...]:
    """Return the values of --missing, with each numeral converted to a float."""
    if not texts:
        return ()
    from tetherfit.tables.missing import parse_markers

    return parse_markers(texts)


def parse_row_numbers(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> tuple[int, ...]:
    """Return the row numbers in values such as "12,13"."""
    try:
        return tuple(int(item) for text in texts for item in text.split(","))
    except ValueError:
        raise click.BadParameter(
            "Give row numbers with commas between them, as in 12,13."
        ) from None


def named_numbers(
    _: click.Context, __: click.Parameter, given: tuple[str, ...]
) -> dict[str, float] | None:
    numbers: dict[str, float] = {}
    for item in given:
        name, _equals, value = (part.strip() for part in item.rpartition("="))
        if name in numbers:
            raise click.BadParameter(f"{name!r} is given twice.")
        try:
            numbers[name] = float(value if name else "")
        except ValueError:
            raise click.BadParameter(f"{item!r} is not in the form name=1.5.") from None
    return numbers or None


def named_ranges(
    _: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, Any] | None:
    """Items such as k=0:10, with as many numbers as the option's form has. A blank one is None."""
    ranges, form = {}, str(option.metavar)
    for item in given:
        name, _equals, numbers = (part.strip() for part in item.rpartition("="))
        if name in ranges:
            raise click.BadParameter(f"{name!r} is given twice. Write it once, as {form}.")
        try:
            ranges[name] = tuple(
                float(each) if each.strip() else None for each in numbers.split(":")
            )
            if not name or len(ranges[name]) != form.count(":") + 1:
                raise ValueError
        except ValueError:
            example = ":".join(["0", "5", "10"][:: 3 - form.count(":")])
            raise click.BadParameter(
                f"{item!r} is not in the form {form}, as k={example} is."
            ) from None
    return ranges or None


def open_table(file: str, **reading: Any) -> Any:
    return open_with_cells(file, **reading)[0]


def open_with_cells(file: str, **reading: Any) -> tuple[Any, Callable[[], Any]]:
    """A file, or an example that is named as in example:blend; and its cells as they were typed."""
    if file.startswith("example:"):
        table = tt.load_example(file.removeprefix("example:"))
        return table, table.copy
    from tetherfit.tables.read import Reading, read_with_cells

    return read_with_cells(file, Reading(**reading))


def show(result: Any, as_json: bool, report: Path | None) -> None:
    write_report([result], report)
    print_json(result.to_dict()) if as_json else click.echo(result.summary())


def write_report(results: Sequence[Any], path: Path | None, **options: Any) -> None:
    if path is not None:
        from tetherfit.core.output import check_not_input

        context = click.get_current_context()
        check_not_input(
            path, map(context.params.get, ("file", "sources", "penalty_file", "source_sigma"))
        )
        arguments = context.meta.get(_ARGUMENTS, [])
        tt.write_report(results, path, command=shlex.join(["tetherfit", *arguments]), **options)
        click.echo(f"Wrote the report to {path}.", err=True)


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, indent=2, allow_nan=False))

"""Results as one HTML file that needs nothing else."""

import hashlib
import io
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tetherfit.core import text
from tetherfit.core.errors import FitWarning, InputError
from tetherfit.core.output import replacing
from tetherfit.core.wording import with_error
from tetherfit.linear.direct import LinearFit
from tetherfit.linear.several import LinearFits
from tetherfit.nonlinear.result import NonlinearFit
from tetherfit.report import style
from tetherfit.report.plot import charts_of, inputs_of

_MOST_ROWS, _MOST_COLUMNS = 200, 43


def write_report(
    result: Any,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    command: str | None = None,
    summaries: Sequence[text.Summary] | None = None,
) -> None:
    """Write a result, or a list of them, as a page: the findings, the plots, then the tables.

    Parameters
    ----------
    path
        A file that ends in .html. It is written whole or not at all.
    title, command
        The page's heading; and a line to record with its inputs, such as how to make it again.
    summaries
        One for each result, in place of its `summary()`.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError('Give the result and then the path: write_report(fit, "report.html").')
    if (path := Path(path)).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"A report is a web page, so end its name in .html, not as {text.quoted(path.name)}."
        )
    results = list(_each(result if isinstance(result, list | tuple) else [result]))
    if summaries and [getattr(each, "kind", "") for each in summaries] != ["page"] * len(results):
        raise InputError("Give one summary for each fit, such as fit.summary(test), or none.")
    with replacing(path) as draft, matplotlib.rc_context(style.SETTINGS | {"svg.fonttype": "none"}):
        drawn = [_figures(each, place) for place, each in enumerate(results)]
        if not results:
            raise InputError("The list of results is empty. Give a fit.")
        pages = [_page(each) for each in summaries or [each.summary() for each in results]]
        tables = [(name, table) for each in results for name, table in inputs_of(each).items()]
        records = {(record := _record(*table))["checksum"]: record for table in tables}
        loader = PackageLoader("tetherfit.report", ".")
        for page, figures, each in zip(pages, drawn, results, strict=True):
            page["figures"], page["findings"][:0] = figures, _estimates(each)
        html = (
            Environment(loader=loader, autoescape=True, undefined=StrictUndefined, finalize=_shown)
            .get_template("report.html")
            .render(
                title=title or pages[0]["title"],
                pages=pages,
                records=records.values(),
                command=command,
                versions={
                    name: version(name) for name in ("tetherfit", "numpy", "scipy", "pandas")
                },
                date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            )
        )
        draft.write_text(html, encoding="utf-8", errors="replace")


def _shown(value: object) -> object:
    """Users' text keeps its line breaks, and has other control characters spelt out."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return "\n".join(map(text.printable, value.split("\n")))


def _each(results: Iterable[Any]) -> Iterator[Any]:
    for result in results:
        yield from result if isinstance(result, LinearFits) else [result]


def _page(summary: text.Summary) -> dict[str, Any]:
    """The findings are whatever comes before the first table or section."""
    heading, *parts = summary.content
    count = next(
        (i for i, part in enumerate(parts) if getattr(part, "kind", "") in ("section", "table")),
        len(parts),
    )
    return {
        "title": heading.content[0],
        "detail": heading.content[1],
        "findings": parts[:count],
        "tables": parts[count:],
    }


def _estimates(result: Any) -> list[str]:
    """A summary leaves these to its table, which in a report comes after the plots."""
    if not isinstance(result, LinearFit | NonlinearFit) or len(result.names) > 8:
        return []
    pairs = zip(result.names, np.asarray(result.params), np.asarray(result.bse), strict=True)
    shown = (f"{name} = {' ± '.join(with_error([value, se], se))}" for name, value, se in pairs)
    return [text.paragraph(f"The estimates and standard errors are {text.listed(shown)}.")]


def _figures(result: Any, place: int) -> list[dict[str, Any]]:
    found = []
    for kind, chart in charts_of(result).items():
        pictures = []
        for page, options in enumerate(chart.pages):
            matplotlib.rcParams["svg.hashsalt"] = f"{place} {kind} {page}"
            with warnings.catch_warnings(action="ignore", category=FitWarning):
                warnings.filterwarnings("ignore", "Glyph")  # the browser has fonts of its own
                blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
                style.finish(chart.draw(**options)).savefig(
                    svg := io.StringIO(), format="svg", metadata=blank, dpi=160
                )
            pictures.append(Markup(svg.getvalue()[svg.getvalue().index("<svg") :]))
        found.append({"title": chart.title, "caption": chart.caption, "pictures": pictures})
    return found


def _record(name: str, table: pd.DataFrame) -> dict[str, Any]:
    """A table of inputs: whole if it is short, and always by its size and checksum."""
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes()
    rows = [list(map(str, table.columns))] + [
        [
            "" if pd.isna(cell) else f"{cell:.10g}" if isinstance(cell, float) else str(cell)
            for cell in row
        ]
        for row in table.iloc[: _MOST_ROWS + 1].itertuples(index=False)
    ]
    return {
        "name": name,
        "size": text.counted(len(table), "row"),
        "checksum": hashlib.sha256(hashes).hexdigest()[:12],
        "table": text.table(rows, labels=int(table.dtypes.iloc[0].kind not in "fiu"))
        if len(table) <= _MOST_ROWS and table.shape[1] <= _MOST_COLUMNS
        else None,
    }

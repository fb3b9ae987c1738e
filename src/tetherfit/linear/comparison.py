"""`compare_lines`: the lines of several methods, side by side."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core import text
from tetherfit.core.result import Result
from tetherfit.core.table import TableLike
from tetherfit.core.text import Summary
from tetherfit.core.wording import with_error
from tetherfit.linear.line import METHODS, LineFit, correlation_finding
from tetherfit.linear.lines import TAKES, NoSlope, fit_points, read_points


class LineComparison(Result):
    """Lines through the same points by several methods. Index it by a method for that `LineFit`."""

    def __init__(self, fits: Mapping[str, LineFit], refusals: list[str]) -> None:
        self._fits, self._refusals = fits, refusals

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __getitem__(self, method: str) -> LineFit:
        return self._fits[method]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each method, with its intercept, its slope and their 95% limits."""
        rows = {
            key: np.column_stack([fit.params, fit.conf_int()]).ravel()
            for key, fit in self._fits.items()
        }
        columns = [
            part + end for part in ("intercept", "slope") for end in ("", "_lower", "_upper")
        ]
        return pd.DataFrame.from_dict(rows, "index", columns=columns)

    def to_dict(self) -> dict[str, Any]:
        """Each line's `to_dict`, by its method."""
        return {method: fit.to_dict() for method, fit in self._fits.items()}

    def summary(self) -> Summary:
        """The findings in plain words, then the lines side by side, in 80 columns."""
        first, table = self._fits["ols"], self.table
        (x, y), spread = (
            first._points.names,
            [text.number(v) for v in (table.slope.min(), table.slope.max())],
        )
        findings = [
            f"The slope is from {spread[0]} to {spread[1]}, by the method. Choose by what you know "
            "of the errors, not by the result.",
            correlation_finding(first),
            *dict.fromkeys(doubt for fit in self._fits.values() for doubt in fit._doubts),
            *self._refusals,
        ]
        if "york" in self._fits:
            findings.append(
                f"York's MSWD is {text.number(self['york'].mswd, 3)}; it is near 1 if the errors "
                "are right."
            )
        rows = [["Method", "Slope", "95% from", "to", "Intercept", "95% from", "to"]]
        for method, values in zip(table.index, table.to_numpy().tolist(), strict=True):
            rows.append(
                [
                    method,
                    *with_error(values[3:], first.bse[1]),
                    *with_error(values[:3], first.bse[0]),
                ]
            )
        uses = [
            f"{method}: {METHODS[method][0]}, if {METHODS[method][1]}." for method in self._fits
        ]
        return text.page(
            text.title(f"Straight lines: {y} against {x}", text.counted(first.nobs, "point")),
            text.bullets(findings),
            text.section("Lines", text.table(rows), text.paragraphs(first._points.notes)),
            text.section("Which to use", text.bullets(uses)),
        )


def compare_lines(
    x: Any,
    y: Any,
    *,
    sigma_x: Any = None,
    sigma_y: Any = None,
    correlation: Any = None,
    ratio: float | None = None,
    ranges: Any = None,
    table: TableLike = None,
) -> LineComparison:
    """Fit a line by every method that the arguments allow. They are those of `fit_line`.

    "deming" is included if `ratio` is given, and "york" if the errors are.

    Examples
    --------
    >>> compare_lines([1, 2, 3, 4], [1, 5, 3, 7]).table["slope"].round(2).to_dict()
    {'ols': 1.6, 'ma': 2.31, 'sma': 2.0, 'ranged': 2.0}
    """
    points, options = read_points(
        x,
        y,
        table,
        sigma_x=sigma_x,
        sigma_y=sigma_y,
        correlation=correlation,
        ratio=ratio,
        ranges=ranges,
    )
    fits, refusals = {}, []
    for method in METHODS:
        own = {
            key: options[key]
            for key in ({"ratio"} if method == "deming" else TAKES.get(method, set()))
            if key in options
        }
        if own or method not in ("deming", "york"):
            try:
                fits[method] = fit_points(method, points, own)
            except NoSlope as error:
                refusals.append(str(error))
    return LineComparison(fits, refusals)

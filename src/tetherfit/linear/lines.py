"""`fit_line`: straight lines when x has errors too."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tetherfit.core.columns import (
    check_argument_fill_values,
    complete_rows,
    errors_from,
    shared_index,
)
from tetherfit.core.errors import InputError, warn
from tetherfit.core.inputs import as_array, as_numbers, check_choice, per_row
from tetherfit.core.table import Table, TableLike
from tetherfit.core.text import listed, quoted
from tetherfit.linear import slopes
from tetherfit.linear.line import METHODS, LineFit, Points
from tetherfit.solvers.arrays import Floats

TAKES = {
    "ranged": {"ranges"},
    "deming": {"ratio", "sigma_x", "sigma_y"},
    "york": {"sigma_x", "sigma_y", "correlation"},
}


class NoSlope(InputError):
    """The points do not give one method a slope, though they may give another one."""


def fit_line(
    x: Any,
    y: Any,
    *,
    method: str = "ols",
    sigma_x: Any = None,
    sigma_y: Any = None,
    correlation: Any = None,
    ratio: float | None = None,
    ranges: Any = None,
    table: TableLike = None,
) -> LineFit:
    """Fit a straight line, allowing for errors in x as the method assumes them.

    Parameters
    ----------
    x, y
        Arrays or, with `table`, names of its columns.
    method : "ols", "ma", "sma", "ranged", "deming" or "york"
        Ordinary least squares; the major, standard major or ranged major axis; Deming's; York's.
    sigma_x, sigma_y, correlation
        For "york": each point's errors, and their correlation. With `table` they may name columns.
    ratio
        For "deming": the variance of y's error over that of x's. One number each for `sigma_x` and
        `sigma_y` gives it too, and then only their ratio counts.
    ranges : "interval", "relative", or a pair for x and y
        For "ranged": whether a range starts at the variable's least value (the default) or at zero.
    table
        Its rows with missing values are left out.

    Examples
    --------
    >>> fit_line([1, 2, 3, 4, 5], [1, 5, 3, 7, 9], method="sma").params.round(9)
    array([-1.,  2.])
    """
    if isinstance(method, str) and method.lower() == "rma":
        raise InputError(
            '"rma" names two different methods. For the reduced major axis, or geometric mean '
            'regression, choose "sma". For the ranged major axis, which R\'s lmodel2 calls RMA, '
            'choose "ranged".'
        )
    check_choice(
        method := method.lower() if isinstance(method, str) else method, "method", list(METHODS)
    )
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
    for name in sorted(set(options) - TAKES.get(method, set())):
        takers = listed((quoted(other) for other, takes in TAKES.items() if name in takes), "or")
        raise InputError(
            f"The method {quoted(method)} would ignore {name}. Choose {takers}, or drop it."
        )
    fit = fit_points(method, points, options)
    for doubt in fit._doubts:
        warn(doubt)
    return fit


def read_points(x: Any, y: Any, table: TableLike, **options: Any) -> tuple[Points, dict[str, Any]]:
    options = {name: given for name, given in options.items() if given is not None}
    labels: dict[str, Any] = {}
    if table is None:
        shared_index(x=x, y=y, **options)
        check_argument_fill_values("x", x)
        check_argument_fill_values("y", y, as_array(y, "y"))
        labels["names"] = str(getattr(x, "name", None) or "x"), str(getattr(y, "name", None) or "y")
    else:
        if not (isinstance(x, str) and isinstance(y, str)):
            raise InputError("With table, give x and y as the names of its columns.")
        source = Table(table)
        source.check_unmerged([y])
        columns = dict(zip("xy", source.numbers([x, y]).T, strict=True))
        given = {"x": x, "y": y} | options
        for key in sorted({"sigma_x", "sigma_y"} & set(options)):
            columns[key] = errors_from(source, options[key], key, zero=True)
        if "correlation" in options:
            r = options["correlation"]
            columns["correlation"] = (
                source.numbers([r])[:, 0] if isinstance(r, str) else _correlations(r, len(source))
            )
        shared_index(**{"The table": source.rows.index.to_series()}, **options)
        missing = {
            given[key] if isinstance(given[key], str) else key: np.isnan(a)
            for key, a in columns.items()
        }
        kept, labels["notes"], labels["left_out"] = complete_rows(source, missing)
        labels["names"] = x, y
        options |= {key: values[kept] for key, values in columns.items()}
        x, y = options.pop("x"), options.pop("y")
    x, y = as_numbers(x, "x"), as_numbers(y, "y")
    if x.ndim != 1 or x.shape != y.shape or len(x) < 2:
        raise InputError(
            f"x has the shape {x.shape} and y has {y.shape}. Give two flat lists of the same "
            "length, with two points or more."
        )
    if np.ptp(x) == 0:
        raise InputError(
            f"{quoted(labels['names'][0])} is {x[0]:g} at every point, so there is no slope. Vary "
            "it."
        )
    u, v = _centred(x), _centred(y)
    left = v - (u @ v) / (u @ u) * u
    sums: list[Any] = [u @ u, u @ v, v @ v, left @ left]
    moments = slopes.Moments._make([*sums, len(x) - 2])
    return Points(x, y, moments, **labels), options


def _centred(a: Floats) -> Floats:
    a = a - a[0]  # which is exact for numbers with a large offset
    return a - a.mean()


def _correlations(given: Any, count: int) -> Floats:
    values = as_numbers(given, "correlation")
    if values.shape not in ((), (count,)) or np.any(np.abs(values) >= 1):
        wrong = (
            f"is {values.flat[np.abs(values).argmax()]:g} at one point"
            if values.size and np.abs(values).max() >= 1
            else f"has the shape {values.shape}"
        )
        raise InputError(
            f"correlation {wrong}. Give one number, or one for each point, between -1 and 1."
        )
    return np.full(count, values)


@np.errstate(all="ignore")
def fit_points(method: str, points: Points, options: Mapping[str, Any]) -> LineFit:
    moments, means = points.moments, (points.x.mean(), points.y.mean())
    if method == "york":
        found = slopes.york(
            _centred(points.x), _centred(points.y), *_errors(options, len(points.x))
        )
        pivot = means[0] + found.x, means[1] + found.y
        fit = LineFit(method, points, found.slope, pivot, found.height_variance, found.chi2)
    else:
        if method == "ols" or not moments.yy:
            slope = slopes.ordinary(moments)
        elif method == "sma":
            slope = slopes.standard_axis(moments)
        else:
            slope = slopes.major_axis(moments, _unit(method, points, options))
        fit = LineFit(method, points, slope, means, moments.scatter(slope.value) / len(points.x))
    # With no correlation, an axis that is not flat could as well slope the other way.
    level = abs(fit.slope) <= 1e-7 * np.sqrt(moments.yy / moments.xx)
    unrelated = abs(fit.r) < 1e-14 and method != "york" and (method == "sma" or not level)
    if unrelated or not np.isfinite(fit.slope):
        raise NoSlope(
            f"x and y are exactly uncorrelated, so the {METHODS[method][0].lower()} line has no "
            'definite slope. Use "ols", or more points.'
        )
    doubts = []
    if not fit.df_resid and method != "york":
        doubts.append(
            "Two points leave nothing to estimate the noise from, so there are no standard errors."
        )
    elif method not in ("ols", "york") and fit.pvalue >= 0.05:
        doubts.append(
            "The correlation is too weak to settle the sign of the slope. Read the interval, not "
            "the estimate or its standard error."
        )
    return replace(fit, _doubts=doubts)


def _errors(options: Mapping[str, Any], count: int) -> tuple[Floats, Floats, Floats]:
    if not {"sigma_x", "sigma_y"} <= set(options):
        raise InputError(
            'The method "york" needs sigma_x and sigma_y. Give 0 for an exact variable.'
        )
    x_error, y_error = (
        per_row(options[key], key, count, zero=True) for key in ("sigma_x", "sigma_y")
    )
    if (exact := np.flatnonzero(x_error + y_error == 0)).size:
        raise InputError(f"Point {exact[0]} has no error in x or in y. Give it one.")
    return x_error, y_error, _correlations(options.get("correlation", 0), count)


def _unit(method: str, points: Points, options: Mapping[str, Any]) -> float:
    """The size of y's error over that of x's."""
    if method == "ma":
        return 1.0
    if method == "ranged":
        kinds = options.get("ranges", "interval")
        kinds = kinds if isinstance(kinds, list | tuple) and len(kinds) == 2 else (kinds, kinds)
        spans = []
        for kind, values, name in zip(kinds, (points.x, points.y), points.names, strict=True):
            check_choice(kind, "ranges", ("interval", "relative"))
            if kind == "relative" and values.min() < 0:
                raise InputError(
                    f'{quoted(name)} has negative values, so its range cannot be "relative". Use '
                    '"interval".'
                )
            spans.append(values.max() if kind == "relative" else np.ptp(values))
        return spans[1] / spans[0]
    given = sorted(set(options) & TAKES["deming"])
    if ("ratio" in given and len(given) == 1) or given == ["sigma_x", "sigma_y"]:
        sizes = [per_row(options[key], key, len(points.x)) for key in given]
        if not any(np.ptp(a) for a in sizes):
            return float(np.sqrt(sizes[0][0]) if len(sizes) == 1 else sizes[1][0] / sizes[0][0])
    raise InputError(
        "The method \"deming\" needs either ratio, the variance of y's error over that of x's, or "
        'one number each for sigma_x and sigma_y. For errors that differ by point, choose "york".'
    )

"""The plots of linear fits, curves, likelihoods and straight lines."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tetherfit.core.parameters import ParameterFit
from tetherfit.linear.comparison import LineComparison
from tetherfit.linear.direct import LinearFit
from tetherfit.linear.line import METHODS, LineFit
from tetherfit.linear.result import LeastSquaresFit
from tetherfit.nonlinear.curve import CurveFit
from tetherfit.report import style
from tetherfit.report.style import Chart, Picture
from tetherfit.solvers.arrays import Floats

_RESIDUALS = "Measured less fitted. They should show no pattern, and follow the line on the right."
_MOST_PARAMETERS = 20
_MAX_PROFILED_ROWS = 60  # under inequalities, each point of a band may need a search


class Predictor(NamedTuple):
    """A fit's one variable, and whether `predict` takes it by name."""

    name: str
    values: Floats
    tabled: bool


def _predictor(fit: LeastSquaresFit | CurveFit) -> Predictor | None:
    labels = fit._labels
    if len(labels.inputs) == 1 and labels.data[labels.inputs[0]].dtype == float:
        return Predictor(labels.inputs[0], np.asarray(labels.data[labels.inputs[0]]), True)
    if isinstance(fit, CurveFit) and not labels.data:
        x, y = fit._curve.x, fit._curve.y
        if isinstance(x, np.ndarray) and x.shape == y.shape == (y.size,) and x.dtype.kind in "fiu":
            return Predictor("x", x, False)
    return None


def _measured(fit: LeastSquaresFit | CurveFit) -> tuple[str, Floats, Floats]:
    """The response's name, its values and their residuals."""
    name = fit._labels.responses[fit._column if isinstance(fit, LeastSquaresFit) else 0]
    resid = np.ravel(fit.resid)
    return name, np.ravel(fit.fittedvalues) + resid, resid


def of_fit(fit: ParameterFit) -> dict[str, Chart]:
    charts = {}
    if isinstance(fit, LeastSquaresFit | CurveFit):
        caption = "The band is the 95% interval of the fit, not of a new measurement."
        charts["fit"] = Chart("Data and fit", caption, partial(fitted, fit))
        weighted = " Each is weighted as in the fit." * (_weights(fit) is not None)
        charts["residuals"] = Chart("Residuals", _RESIDUALS + weighted, partial(residuals, fit))
    if isinstance(fit, LinearFit) and fit.damping:
        caption = "More damping gives a smaller model and a larger misfit. The dot is this fit."
        charts["damping"] = Chart("Damping", caption, partial(damping, fit))
    if isinstance(fit, LinearFit) or not isinstance(fit, LeastSquaresFit):
        caption = f"Estimates and 95% intervals, of up to {_MOST_PARAMETERS} parameters."
        charts["parameters"] = Chart("Parameters", caption, partial(parameters, fit))
    return charts


def _weights(fit: LeastSquaresFit | CurveFit) -> Floats | None:
    return (fit._curve.noise if isinstance(fit, CurveFit) else fit._model.noise).factors


def fitted(fit: LeastSquaresFit | CurveFit) -> Picture:
    figure, (axes,) = style.panels(1)
    (name, values, resid), x = _measured(fit), _predictor(fit)
    interval: Any = "confidence" if isinstance(fit, LinearFit | CurveFit) else None
    if x is not None:
        grid = np.linspace(x.values.min(), x.values.max(), 300)
        try:
            curve = fit.predict({x.name: grid} if x.tabled else grid, interval=interval)
        except ValueError, IndexError, ArithmeticError:  # a model of these points alone
            x = None
    if x is None and isinstance(fit, LinearFit) and fit._solver.allowed.inequalities.any():
        means = values - resid
        ranks = np.linspace(0, len(means) - 1, min(len(means), _MAX_PROFILED_ROWS))
        rows = np.argsort(means)[ranks.round().astype(np.intp)]
        grid = means[rows]
        curve = fit._build_interval_table(fit._model.design[rows], grid, 0.05)
    elif x is None:
        rows = style.some(len(values))
        curve = pd.DataFrame(fit.predict(interval=interval)).iloc[rows]
        curve = curve.iloc[np.argsort(curve.iloc[:, 0].to_numpy())]
        grid = curve.iloc[:, 0].to_numpy()
    if interval:
        style.band(axes, grid, curve, "Fit")
    else:
        axes.plot(grid, curve, color=style.RED, gid="Fit")
    style.dots(axes, values - resid if x is None else x.values, values, "Data")
    style.name(axes, "Fitted" if x is None else x.name, name)
    return figure


def residuals(fit: LeastSquaresFit | CurveFit) -> Picture:
    (_, values, resid), weights = _measured(fit), _weights(fit)
    return _residuals(values - resid, resid if weights is None else resid * weights)


def _residuals(fitted: Floats, resid: Floats) -> Picture:
    figure, made = style.panels(3, height=2.2)
    style.residual_row(made, fitted, 1.0 + np.arange(len(resid)), resid, "Residual")
    return figure


def damping(fit: LinearFit) -> Picture:
    figure, (tradeoff, scores) = style.panels(2, height=2.8)
    curve = fit.damping_curve().where(lambda values: values > 0)
    chosen = [
        np.exp(np.interp(np.log(fit.damping), np.log(curve.index), np.log(curve[key])))
        for key in ("misfit", "size")
    ]
    tradeoff.loglog(curve["misfit"], curve["size"], color=style.BLUE)
    tradeoff.plot(*chosen, "o", color=style.RED)
    style.name(tradeoff, "Misfit", "Size of the model")
    for i, (key, words) in enumerate(
        {"gcv": "Generalized cross-validation", "loo": "Leave one out"}.items()
    ):
        scores.loglog(curve[key], gid=words, **style.series(2 + i))
    for axis, scale in (
        (tradeoff.xaxis, tradeoff.set_xscale),
        (tradeoff.yaxis, tradeoff.set_yscale),
        (scores.yaxis, scores.set_yscale),
    ):
        if np.divide(*axis.get_data_interval()) > 0.01:  # too narrow for powers of ten
            scale("linear")
    scores.axvline(fit.damping, color=style.RED, gid="This fit")
    style.name(scores, "Damping", "Error of prediction")
    return figure


def parameters(fit: ParameterFit) -> Picture:
    places = list(range(min(len(fit.names), _MOST_PARAMETERS)))
    limits = np.asarray(fit.conf_int(which=places))
    sizes = np.abs(np.nan_to_num(limits, posinf=0, neginf=0)).max(axis=1)
    if sizes.max() <= 30 * sizes.min():  # near enough in size to share a scale
        figure, (axes,) = style.panels(1, height=0.4 + 0.15 * len(places))
        style.intervals(axes, fit.names[: len(places)], fit._params[places], limits)
        return figure
    figure, made = style.panels(len(places), across=2, height=0.65)
    for axes, i in zip(made, places, strict=True):
        style.intervals(axes, [fit.names[i]], fit._params[[i]], limits[[i]])
    return figure


def of_line(fit: LineFit) -> dict[str, Chart]:
    def draw() -> Picture:
        figure, (axes,) = style.panels(1)
        grid = np.linspace(fit._points.x.min(), fit._points.x.max(), 200)
        style.band(axes, grid, fit.predict(grid, interval="confidence"), METHODS[fit.method][0])
        style.dots(axes, fit._points.x, fit._points.y, "Data")
        style.name(axes, *fit._points.names)
        return figure

    return {
        "fit": Chart("Data and line", "The band is the line's 95% interval.", draw),
        "residuals": Chart(
            "Residuals", _RESIDUALS, partial(_residuals, fit.fittedvalues, fit.resid)
        ),
    }


def of_lines(lines: LineComparison) -> dict[str, Chart]:
    def draw() -> Picture:
        figure, (axes, slopes) = style.panels(2, height=3)
        points, table = lines["ols"]._points, lines.table
        ends = np.array([points.x.min(), points.x.max()])
        for i, method in enumerate(table.index):
            axes.plot(ends, lines[method].predict(ends), gid=METHODS[method][0], **style.series(i))
        style.dots(axes, points.x, points.y, colour=style.INK)
        style.name(axes, *points.names)
        limits = table[["slope_lower", "slope_upper"]]
        style.intervals(
            slopes, [METHODS[method][0] for method in table.index], table["slope"], limits
        )
        style.name(slopes, "Slope")
        return figure

    return {"lines": Chart("The methods side by side", "Slopes have their 95% intervals.", draw)}


def inputs(fit: ParameterFit | LineFit) -> dict[str, pd.DataFrame]:
    if isinstance(fit, LineFit):
        return {
            "Points": pd.DataFrame({0: fit._points.x, 1: fit._points.y}).set_axis(
                list(fit._points.names), axis=1
            )
        }
    if not isinstance(fit, LeastSquaresFit | CurveFit):
        return {}
    (name, values, _), weights = _measured(fit), _weights(fit)
    columns: dict[Any, Any] = dict(fit._labels.data)
    if not columns:
        given = fit._curve.x if isinstance(fit, CurveFit) else fit._model.design
        if isinstance(given, np.ndarray) and given.ndim in (1, 2) and len(given) == len(values):
            given = given.reshape(len(values), -1).T
            names = (
                fit.names
                if isinstance(fit, LeastSquaresFit)
                else [f"x[{i}]" for i in range(len(given))]
            )
            columns = dict(zip(names, given, strict=True))
        columns[name] = values
    return {"Data": pd.DataFrame(columns | ({} if weights is None else {"1 / error": weights}))}

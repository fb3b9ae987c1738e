"""The plots of response surfaces."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from tetherfit.core.errors import FitWarning
from tetherfit.core.names import Names
from tetherfit.report import slices, style
from tetherfit.report.slices import chosen
from tetherfit.report.style import Chart, Picture, paged
from tetherfit.surfaces.acting import SurfaceFit
from tetherfit.surfaces.best import BestSettings
from tetherfit.surfaces.compare import Comparison
from tetherfit.surfaces.significance import LEVEL


def _contours(fit: SurfaceFit, best: BestSettings | None, held: str) -> Chart:
    caption = "Each fitted response; darker is higher." if len(fit.factors) > 1 else ""
    if len(fit.factors) > 2:
        caption += f" The other factors are held {held}. Runs at any level of them are shown."
    if len(fit.factors) > 4:
        caption += " These are the six pairs of factors that matter most."
    pages = paged("responses", fit.responses, 6 // slices.pair_count(fit))
    return Chart("Contours", caption, partial(slices.contours, fit, best), pages)


def of_fit(fit: SurfaceFit) -> dict[str, Chart]:
    rows = paged("responses", fit.responses, 3)
    charts = {
        "contours": _contours(
            fit,
            None,
            "at the stationary point if that is inside the runs, and otherwise at the centre",
        ),
        "eigenvalues": Chart(
            "Eigenvalues",
            "The curvature along each axis, with its 95% interval. One "
            "that crosses zero cannot be told from flat.",
            partial(eigenvalues, fit),
            paged("responses", fit.responses, 6),
        ),
        "ridge": Chart(
            "Ridge paths",
            "The highest and lowest prediction at each distance from the centre, with 95% "
            "bands, and the settings that give them.",
            partial(ridge, fit),
            rows,
        ),
        "residuals": Chart(
            "Residuals",
            "Of the separate fits, each in standard errors as the other runs give them. "
            "They should show no pattern. A ring marks an outlier.",
            partial(residuals, fit),
            rows,
        ),
    }
    if not fit._form.eigenvalues.any():
        del charts["eigenvalues"]
    if np.isnan(fit._influence()[1]).all():
        del charts["residuals"]
    return charts


def of_best(best: BestSettings) -> dict[str, Chart]:
    caption = (
        "Each line is where a prediction reaches a limit. A run on one misses it half the time."
    )
    caption += " The other factors are at their best settings." * (len(best.fit.factors) > 2)
    return {
        "limits": Chart("Where the limits are met", caption, partial(slices.limits, best)),
        "contours": _contours(best.fit, best, "at their best settings"),
    }


def of_comparison(comparison: Comparison) -> dict[str, Chart]:
    def draw() -> Picture:
        figure, (axes,) = style.panels(1, height=0.6 + 0.22 * len(comparison))
        shown = np.maximum(comparison["pvalue"], 1e-4)
        style.intervals(axes, list(comparison.index), shown, np.transpose([shown, shown]))
        axes.set(xscale="log", xlim=(7e-5, 1.3), xlabel="p-value")
        axes.set_xticks(
            [1e-4, 1e-3, 0.01, LEVEL, 1], ["≤ 0.0001", "0.001", "0.01", f"{LEVEL}", "1"]
        )
        axes.axvline(LEVEL, color=style.RED, linestyle="--")
        return figure

    chart = Chart("Tests", "The data reject a model that is left of the dashed line.", draw)
    return {"tests": chart} if len(comparison) else {}


def eigenvalues(fit: SurfaceFit, *, responses: Names | None = None) -> Picture:
    places, table, count = chosen(fit, responses), fit.eigenvalue_intervals(), len(fit.factors)
    figure, made = style.panels(len(places), height=1.1 + 0.17 * count, names=fit.responses)
    for axes, j in zip(made, places, strict=True):
        own = table.to_numpy()[j * count : (j + 1) * count]
        axes.axvline(0, color=style.GREY, linewidth=0.8)
        style.intervals(axes, [f"Axis {h + 1}" for h in range(count)], own[:, 0], own[:, 2:4])
        style.name(axes, fit.verdict().iloc[j].capitalize(), title=fit.responses[j])
    return figure


def ridge(fit: SurfaceFit, *, responses: Names | None = None) -> Picture:
    places, count = chosen(fit, responses), len(fit.factors)
    radii = np.linspace(0, fit._runs.reach, 41)
    figure, made = style.panels(3 * len(places), height=2.1)
    for row, j in enumerate(places):
        heights, *sides = made[3 * row : 3 * row + 3]
        style.name(heights, "Radius, coded", fit.responses[j])
        for axes, word in zip(sides, ("Highest", "Lowest"), strict=True):
            with warnings.catch_warnings(action="ignore", category=FitWarning):
                path = fit.ridge_path(fit.responses[j], radii, word == "Highest")
            style.band(heights, radii, path.iloc[:, count:], color=style.INK, linewidth=1.2)
            coded = fit._runs.coding.coded(path.to_numpy()[:, :count])
            for i, factor in enumerate(fit.factors):
                axes.plot(radii, coded[:, i], gid=factor, **style.series(i))
            style.name(axes, "Radius, coded", "Setting, coded", word)
    return figure


def residuals(fit: SurfaceFit, *, responses: Names | None = None) -> Picture:
    places, (_, scaled, _, pvalues) = chosen(fit, responses), fit._influence()
    fitted, order = fit.fittedvalues.to_numpy(), 1.0 + np.arange(len(scaled))
    figure, made = style.panels(3 * len(places), height=2.1)
    for row, j in enumerate(places):
        axes, far = made[3 * row : 3 * row + 3], pvalues[:, j] <= LEVEL
        style.residual_row(axes, fitted[:, j], order, scaled[:, j], fit.responses[j])
        for each, x in zip(axes, (fitted[:, j], order), strict=False):
            each.plot(
                x[far],
                scaled[far, j],
                "o",
                ms=10,
                mfc="none",
                color=style.RED,
                clip_on=False,
                in_layout=False,
            )
    return figure


def inputs(fit: SurfaceFit) -> dict[str, pd.DataFrame]:
    runs = fit._given
    cells = np.hstack([runs.coding.natural(runs.settings).round(12), runs.values])
    table = pd.DataFrame(cells, columns=[*runs.factors, *runs.responses])
    if runs.block is not None:
        table.insert(0, runs.block, np.array([*runs.levels, ""])[runs.blocks])
    return {"Runs": table}

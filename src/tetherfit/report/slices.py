"""Response surfaces over two factors at a time: their contours, and where they meet limits."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import as_numbers
from tetherfit.core.names import Names, names_of, place_among
from tetherfit.report import style
from tetherfit.report.style import Picture
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.acting import SurfaceFit
from tetherfit.surfaces.best import BestSettings
from tetherfit.surfaces.findings import setting

_STEPS = 81
_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0, 0.55, 64)))


def chosen(fit: SurfaceFit, responses: Names | None) -> list[int]:
    return [fit._place(name) for name in names_of(responses) or fit.responses]


def pair_count(fit: SurfaceFit) -> int:
    return min(max(len(fit.factors) * (len(fit.factors) - 1) // 2, 1), 6)


class Slice:
    """A grid over one or two factors, through a coded point, a little wider than the runs."""

    def __init__(self, fit: SurfaceFit, pair: tuple[int, ...], point: Floats, block: int) -> None:
        self.fit, self.pair, self.point, self._block = fit, list(pair), point, block
        seen = np.vstack([fit._runs.settings, point])[:, self.pair]
        margin = 0.06 * np.ptp(seen, axis=0)
        edges = np.linspace(seen.min(axis=0) - margin, seen.max(axis=0) + margin, _STEPS).T
        self.coded = np.tile(point, (_STEPS ** len(pair), 1))
        self.coded[:, self.pair] = np.reshape(np.meshgrid(*edges), (len(pair), -1)).T
        self.shape = (_STEPS,) * len(pair)
        self.grid = [column.reshape(self.shape) for column in self.natural(self.coded)]

    def natural(self, coded: Floats) -> Floats:
        return self.fit._runs.coding.natural(np.atleast_2d(coded))[:, self.pair].T

    def predict(self) -> Any:
        blocks = np.full(len(self.coded), self._block)
        return self.fit._groups.predict(self.coded, blocks)

    def frame(self, axes: Axes, title: str = "") -> None:
        """The axes' names and limits, and the runs as seen from above."""
        across, up, *_ = (*(self.fit.factors[i] for i in self.pair), "")
        style.name(axes, across, up, title)
        if 0 < len(others := np.delete(np.arange(len(self.point)), self.pair)) < 3:
            coding, lines = self.fit._runs.coding, [axes.get_title()] * bool(title)
            for i in others:
                value = setting(coding.natural(self.point)[i], coding.step[i])
                lines.append(style.label(f"{self.fit.factors[i]} = {value}"))
            axes.set_title("\n".join(lines))
        axes.set_xlim(self.grid[0].min(), self.grid[0].max())
        if len(self.pair) > 1:
            axes.set_ylim(self.grid[1].min(), self.grid[1].max())
            runs = np.unique(self.natural(self.fit._runs.settings), axis=1)
            style.dots(axes, runs[0], runs[1], "Runs", style.INK)

    def mark(self, axes: Axes, point: Floats, key: str, marker: str) -> None:
        look: Any = {"color": style.RED, "gid": key}
        if len(self.pair) == 1:
            axes.axvline(self.natural(point)[0, 0], linestyle="--", **look)
        else:
            axes.plot(
                *self.natural(point),
                marker,
                ms=12 if marker == "*" else 8,
                mec="white",
                zorder=5,
                **look,
            )


def _pairs(fit: SurfaceFit, places: list[int], factors: Names | None) -> list[tuple[int, ...]]:
    """Those asked for; or else the pairs of factors that most move these responses."""
    if factors is not None:
        pair = tuple(place_among(name, fit.factors, "factor") for name in names_of(factors))
        if len({*pair}) != len(pair) or len(pair) not in (1, 2):
            raise InputError("Name one factor, or two different ones.")
        return [pair]
    sway = np.zeros(len(fit.factors))
    for j in places:
        surface = fit._groups.surfaces[j]
        slopes = surface.terms.slopes(fit._runs.settings[:500]) @ surface.coefficients
        sway += (slopes**2).sum(axis=0) / max((slopes**2).sum(), 1e-300)
    pairs = sorted(combinations(range(len(sway)), 2), key=lambda pair: -sway[list(pair)].prod())
    return [*sorted(pairs[: pair_count(fit)])] or [(0,)]


def contours(
    fit: SurfaceFit,
    best: BestSettings | None = None,
    *,
    responses: Names | None = None,
    factors: Names | None = None,
    at: Mapping[str, float] | None = None,
) -> Picture:
    views = [(j, pair) for j in chosen(fit, responses) for pair in _pairs(fit, [j], factors)]
    figure, made = style.panels(len(views), height=2.5, names=[*fit.factors, *fit.responses])
    if alone := len({j for j, _ in views}) == 1:
        figure.suptitle(style.label(fit.responses[views[0][0]], 60))
    for axes, (j, pair) in zip(made, views, strict=True):
        stationary, inside = fit._form.stationary[j], fit.inside.iloc[j]
        point = (
            best._optima[0].copy()
            if best
            else stationary.copy()
            if inside
            else np.zeros(len(stationary))
        )
        for factor, value in (at or {}).items():
            i = place_among(factor, fit.factors, "factor")
            point[i] = fit._runs.coding.coded(as_numbers(value, f"The setting of {factor}"))[i]
        view = Slice(fit, pair, point, best._blocks[0] if best else -1)
        found = view.predict()
        view.frame(axes, "" if alone else fit.responses[j])
        if len(pair) == 1:
            lower, upper = found.interval(0.05)
            columns = {"fit": found.value[:, j], "lower": lower[:, j], "upper": upper[:, j]}
            style.band(axes, view.grid[0], columns, "Fit, with its 95% band", color=style.BLUE)
            style.dots(
                axes, view.natural(fit._runs.settings)[0], fit._runs.values[:, j], "Runs", style.INK
            )
        else:
            _filled(axes, view, found.value[:, j].reshape(view.shape))
        if best:
            view.mark(axes, best._optima[0], "Best settings", "*")
        elif not np.isnan(stationary).any() and np.allclose(
            *np.delete([point, stationary], pair, axis=1)
        ):
            _canonical(axes, view, j)
    return figure


def _filled(axes: Axes, view: Slice, values: Floats) -> None:
    if np.ptp(values) > 1e-12 * np.abs(values).max():
        levels = MaxNLocator(8).tick_values(values.min(), values.max())
        axes.contourf(*view.grid, values, levels, cmap=_SHADES, zorder=0)
        lines = axes.contour(
            *view.grid, values, levels, colors="#40566b", linewidths=0.6, linestyles="-", zorder=1
        )
        spots = _spots(view, [path.vertices for path in lines.get_paths()])
        if spots:
            axes.clabel(lines, fontsize=7, fmt=lambda value: f"{value:z.7g}", manual=spots)


def _spots(view: Slice, curves: list[Any]) -> list[Any]:
    """For each contour, a place for its label, clear of the edge, the runs and the others."""
    low, span = np.min(view.grid, axis=(1, 2)), np.ptp(view.grid, axis=(1, 2))
    marks = np.vstack([view.natural(view.fit._runs.settings[:300]).T, view.natural(view.point).T])
    taken, labels = (marks - low) / span, np.full((1, 2), 9.0)
    for curve in curves:
        points = (curve - low) / span
        points = points[(np.abs(points - 0.5) < 0.41).all(axis=1)]
        clear = [
            np.linalg.norm(points[:, None] - each, axis=2).min(axis=1) for each in (taken, labels)
        ]
        if (room := np.minimum(clear[0], clear[1] / 2)).max(initial=0) > 0.08:
            labels = np.vstack([labels, points[room.argmax()]])
    return list(low + span * labels[1:])


def _canonical(axes: Axes, view: Slice, j: int) -> None:
    """The stationary point, its region, and the two axes that lie most nearly in the slice."""
    fit = view.fit
    point, directions = fit._form.stationary[j], fit._form.axes[j]
    if len(view.pair) == 2:
        for h in np.argsort(-np.linalg.norm(directions[view.pair], axis=0))[:2]:
            ends = point + np.outer([-1, 1], directions[:, h]) * (20 + np.linalg.norm(point))
            axes.plot(
                *view.natural(ends), color=style.RED, linewidth=0.9, linestyle="--", gid="Axes"
            )
        if fit._without_region(j) is None:
            pvalues = fit.stationary_region(fit.responses[j])._pvalues(view.coded)
            if pvalues.min() < 0.05 < pvalues.max():
                axes.contour(
                    *view.grid,
                    pvalues.reshape(view.shape),
                    [0.05],
                    colors=style.RED,
                    linewidths=1.3,
                )
                axes.plot([], [], color=style.RED, linewidth=1.3, gid="95% region for the point")
    if all(
        side.min() <= x <= side.max()
        for side, x in zip(view.grid, view.natural(point)[:, 0], strict=True)
    ):
        view.mark(axes, point, "Stationary point", "X")


def limits(best: BestSettings, *, factors: Names | None = None) -> Picture:
    fit, bounds = best.fit, best._goals.limits
    limited = np.flatnonzero(np.isfinite(bounds).any(axis=0)).tolist()
    pairs = _pairs(fit, limited, factors)
    figure, made = style.panels(len(pairs), height=2.5, names=fit.factors)
    for axes, pair in zip(made, pairs, strict=True):
        view = Slice(fit, pair, best._optima[0], best._blocks[0])
        values = view.predict().value
        view.frame(axes)
        grid = view.grid if len(pair) > 1 else np.meshgrid(view.grid[0], [0, 1])
        shape = (-1, _STEPS)
        margins = best._goals.rows(values).min(axis=1).reshape(shape) + 0 * grid[0]
        if margins.max() > 0:
            axes.contourf(*grid, margins, [0, margins.max() + 1], colors="#dbe9e4", zorder=0)
        axes.fill([], [], color="#dbe9e4", gid="Predicted to meet every limit")
        for place, j in enumerate(limited):
            line, heights = style.series(place), values[:, j].reshape(shape) + 0 * grid[0]
            if crossed := [
                end for end in np.unique(bounds[:, j]) if heights.min() < end < heights.max()
            ]:
                axes.contour(
                    *grid,
                    heights,
                    crossed,
                    colors=line["color"],
                    linestyles=[line["linestyle"]],
                    linewidths=1.4,
                )
                axes.plot([], [], gid=f"{fit.responses[j]} {best._goals.words(j)}", **line)
        if len(pair) == 1:
            axes.set_yticks([])
        view.mark(axes, best._optima[0], "Best settings", "*")
    return figure

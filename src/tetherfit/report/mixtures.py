"""The plots of a mixture."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tetherfit.core.errors import InputError
from tetherfit.core.flags import without_units
from tetherfit.core.names import Names, names_of, place_among
from tetherfit.mixing.result import Mixture
from tetherfit.mixing.samples import Rows, find_among
from tetherfit.report import style
from tetherfit.report.style import Chart, Picture, paged

_DOWN = ("(ctd)?(prs|pres|pressure)(_t_value.*)?", "depth|lev|level|z")
_ALONG = ("lat|latitude", "lon|longitude", "distance|station|stnnbr|date|time")


def _named(names: list[str], patterns: tuple[str, ...]) -> list[str]:
    return [
        name
        for pattern in patterns
        for name in names
        if re.fullmatch(pattern, without_units(name), re.IGNORECASE)
    ]


class Drawn:
    """The samples to draw, as frames: a table's rows, or one section through a grid."""

    def __init__(self, mix: Mixture) -> None:
        self.mix, self.model, self.cut = mix, mix._model, {}
        if not isinstance(mix._samples, Rows):
            sizes = dict(mix.cost.sizes)
            dims = list(map(str, sizes))
            kept = list(
                dict.fromkeys([*_named(dims, _DOWN)[:1], *_named(dims, _ALONG[:2]), *dims[::-1]])
            )[:2]
            self.cut = {
                dim: slice(None, None, -(-size // 100)) if dim in kept else size // 2
                for dim, size in sizes.items()
            }

    @cached_property
    def _tables(self) -> list[pd.DataFrame]:
        mix = self.mix
        if isinstance(mix._samples, Rows):
            places = mix._samples.table.frame.set_axis(mix._samples.names, axis=1)
            return [places, mix.groups, mix.resid, mix.fittedvalues, mix.outside.to_frame()]
        parts = [mix.groups, mix.resid, mix.fittedvalues, mix.outside.to_dataset()]
        frames = [part.isel(self.cut).to_dataframe() for part in parts]
        places = frames[-1].drop(columns="outside").reset_index()
        return [places, *(frame[list(part)] for frame, part in zip(frames, parts, strict=True))]

    def _position(self, given: str | None, patterns: tuple[str, ...]) -> pd.Series[Any] | None:
        """The column given; or else the first that looks right, latitude or longitude by range."""
        places = self._tables[0]
        names = list(map(str, places.columns))
        found = [
            pd.to_numeric(
                places.iloc[:, find_among(name, names) if given else names.index(name)],
                errors="coerce",
            )
            for name in ([given] if given else _named(names, patterns))
        ]
        found = [column for column in found if column.nunique() > 1]
        if given and not found:
            raise InputError(f"{given!r} does not hold numbers that vary. Name another column.")
        flat = [column for column in found if _named([str(column.name)], _ALONG[:2])]
        return max(flat, key=lambda column: column.std()) if flat else next(iter(found), None)

    def sections(
        self, *, sources: Names | None = None, x: str | None = None, y: str | None = None
    ) -> Picture:
        shares = self._tables[1]
        known = list(map(str, shares.columns))
        places = [
            place_among(name, known, "source or group") for name in names_of(sources) or known
        ]
        along, down = self._position(x, _ALONG), self._position(y, _DOWN)
        if along is None:
            along = pd.Series(1 + np.arange(len(shares)), name="Order of the rows")
        figure, made = style.panels(len(places), across=2, height=2)
        rows = style.some(len(shares)) if not self.cut else slice(None)
        for axes, i in zip(made, places, strict=True):
            values = shares.iloc[:, i].to_numpy()
            if down is None:
                style.dots(axes, along, values)
                axes.set_ylim(-0.04, max(1.04, np.nanmax(values, initial=0) + 0.04))
            else:
                size = float(np.clip(4000 / max(len(values[rows]), 1), 5, 22))
                marks = axes.scatter(
                    along.to_numpy()[rows],
                    down.to_numpy()[rows],
                    size,
                    values[rows],
                    cmap="viridis_r",
                    vmin=0,
                    vmax=1,
                    linewidths=0,
                    rasterized=len(values) > 300,
                )
                axes.yaxis.set_inverted(bool(down.median() > 0))
            style.name(axes, along.name, "Fraction" if down is None else down.name, known[i])
        if down is not None:
            figure.colorbar(
                marks, ax=made, label="Fraction", location="bottom", shrink=0.5, aspect=30
            )
            figure.set_figheight(figure.get_figheight() + 0.6)
        return figure

    def properties(self, *, x: str | None = None, y: str | None = None) -> Picture:
        """By default the second tracer is along the bottom, as salinity is against temperature."""
        tracers, (_, _, resid, fitted, outside) = self.model.tracers, self._tables
        across = min(1, len(tracers) - 1) if x is None else place_among(x, tracers, "tracer")
        ups = [i for i in range(len(tracers)) if i != across][:4] or [across]
        ups = ups if y is None else [place_among(y, tracers, "tracer")]
        values, far = (resid + fitted).to_numpy(), outside.to_numpy()[:, 0]
        figure, made = style.panels(len(ups), across=2, height=2.8)
        for axes, up in zip(made, ups, strict=True):
            style.dots(axes, values[~far, across], values[~far, up], "Samples", style.SKY)
            if far.any():
                rows = np.flatnonzero(far)[style.some(far.sum())]
                axes.plot(
                    values[rows, across],
                    values[rows, up],
                    "x",
                    ms=3,
                    mew=0.6,
                    color=style.RED,
                    gid="Outside the sources",
                    rasterized=len(rows) > 300,
                )
            self._sources(axes, self.model.values[:, [across, up]])
            style.name(axes, tracers[across], tracers[up])
        return figure

    def _sources(self, axes: Axes, points: Any) -> None:
        from scipy.spatial import ConvexHull

        if len(points) > 2:
            scaled = (points - points.mean(axis=0)) / (np.ptp(points, axis=0) + 1e-300)
            axes.fill(
                *points[ConvexHull(scaled, qhull_options="QJ").vertices].T,
                fill=False,
                color=style.GREY,
                linewidth=0.7,
            )
        for place, (name, members) in enumerate(self.model.groups.items()):
            colour = (style.INK, style.ORANGE, style.BLUE, style.PURPLE, style.GREEN)[place % 5]
            axes.plot(
                *points[members].T,
                "s^DvPo*X"[place % 8],
                ms=7,
                color=colour,
                mec="white",
                mew=0.6,
                gid=name,
                zorder=4,
            )

    def residuals(self, *, tracers: Names | None = None) -> Picture:
        known, resid, down = self.model.tracers, self._tables[2], self._position(None, _DOWN)
        places = [place_among(name, known, "tracer") for name in names_of(tracers) or known]
        figure, made = style.panels(len(places), height=2.3, names=known)
        for axes, i in zip(made, places, strict=True):
            if self.model.weighting == "sigma":
                reach = 2 * self.model.sigma[i]
                axes.axvspan(-reach, reach, color="#e6e6e6", linewidth=0, gid="Within 2σ")
            axes.axvline(0, color=style.GREY, linewidth=0.8)
            style.dots(axes, resid.iloc[:, i], 1 + np.arange(len(resid)) if down is None else down)
            axes.yaxis.set_inverted(down is None or bool(down.median() > 0))
            style.name(axes, known[i], "Order of the rows" if down is None else down.name)
        return figure


def of_mixture(mix: Mixture) -> dict[str, Chart]:
    drawn = Drawn(mix)
    held = [str(dim) for dim, cut in drawn.cut.items() if isinstance(cut, int)]
    where = f" This is the section through the middle of {' and '.join(held)}." * bool(held)
    return {
        "sections": Chart(
            "Fractions",
            f"Each source's or group's share.{where}",
            drawn.sections,
            paged("sources", list(drawn.model.groups), 6),
        ),
        "properties": Chart(
            "Samples and sources",
            f"Mixing alone keeps a sample within the outline.{where}",
            drawn.properties,
        ),
        "residuals": Chart(
            "Residuals",
            f"Measured less fitted, in each tracer's own units.{where}",
            drawn.residuals,
            paged("tracers", drawn.model.tracers, 6),
        ),
    }


def inputs(mix: Mixture) -> dict[str, pd.DataFrame]:
    model = mix._model
    tables = {"Sources": mix.sources.reset_index(names="", allow_duplicates=True)}
    if model.processes.names:
        owners = [
            f"{model.processes.names[i]} ({model.processes.signs[i]})"
            for i in model.processes.owners
        ]
        ratios = pd.DataFrame(model.processes.ratios, owners, model.tracers)
        tables["Ratios"] = ratios.reset_index(names="", allow_duplicates=True)
    if isinstance(mix._samples, Rows):
        tables["Samples"] = pd.DataFrame(mix._samples.block.data.T, columns=model.tracers)
    return tables

"""What all plots share: colours for colour-blind readers, labels that fit, and grids of panels."""

import io
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import special

from tetherfit.core.text import printable
from tetherfit.solvers.arrays import Floats, Ints

# Okabe and Ito's palette, without its yellow. A series differs in its line or marker too.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY, INK = COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#222222"),
)
GREY = "#767676"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_WIDTH, _MOST_POINTS = 7.5, 5000
SETTINGS: Any = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.usetex": False,
    "text.parse_math": True,
}


class Picture(Figure):
    """A matplotlib figure that shows itself in a notebook, without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(data := io.BytesIO(), format="png", dpi=110)
        return data.getvalue()


class Chart(NamedTuple):
    """A kind of plot. A report draws it once for each of the `pages` of options."""

    title: str
    caption: str
    draw: Callable[..., Picture]
    pages: Sequence[dict[str, Any]] = ({},)


def paged(option: str, names: Sequence[Any], size: int) -> list[dict[str, Any]]:
    return [{option: names[first : first + size]} for first in range(0, len(names), size)]


def label(text: object, width: int = 28, lines: int = 4) -> str:
    """A user's text on a few short lines, with its dollars not taken for mathematics."""
    wrapped = textwrap.fill(printable(text), width, max_lines=lines, placeholder="…")
    return wrapped.replace("$", r"\$")


def series(place: int) -> dict[str, Any]:
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": _DASHES[place % len(_DASHES)]}


class _Roomy(MaxNLocator):
    """As many ticks along the bottom as have room for their digits."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        room = axis.axes.bbox.width * 72 / axis.figure.dpi
        self.set_params(nbins=6)
        ticks, (low, high) = np.array(super().__call__()), sorted(axis.get_view_interval())
        needed = (6 + 5.6 * max(len(f"{round(tick, 12):.8g}") for tick in ticks)) * (high - low)
        every = int(np.ceil(needed / (room * (ticks[1] - ticks[0]))))
        shown = ticks[(low <= ticks) & (ticks <= high)]
        zero = np.flatnonzero(shown == 0)
        return shown[zero[0] % every if len(zero) else 0 :: every]


def panels(
    count: int, across: int = 3, height: float = 2.5, names: Sequence[str] = ()
) -> tuple[Picture, list[Axes]]:
    """Long `names` along the bottom or top get wider panels."""
    if across == 3 and (count == 4 or any(len(name) > 22 for name in names)):
        across = 2
    across = min(count, across)
    down = -(-count // across)
    height *= 1.4 if count == 1 else 1
    figure = Picture((_WIDTH if count > 1 else 5.5, 0.3 + height * down), layout="constrained")
    made = [figure.add_subplot(down, across, i + 1) for i in range(count)]
    for axes in made:
        axes.xaxis.set_major_locator(_Roomy(steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, made


def name(axes: Axes, x: object = "", y: object = "", title: object = "") -> None:
    axes.set(xlabel=label(x), ylabel=label(y), title=label(title))


def finish(figure: Picture) -> Picture:
    """Make room for long names, and put one key below, of all that was drawn with a `gid`."""
    layout: Any = figure.axes[0].get_gridspec()
    breaks = max((axes.get_xlabel() + axes.get_title()).count("\n") for axes in figure.axes)
    more = 0.15 * (layout.nrows * breaks + figure.get_suptitle().count("\n"))
    figure.set_figheight(figure.get_figheight() + more)
    items = {each.get_gid(): each for each in figure.findobj(lambda each: bool(each.get_gid()))}
    for each in figure.findobj(lambda each: bool(each.get_gid())):
        each.set_gid("")
    if items:
        texts = [label(text) for text in items]
        longest = max(len(line) for text in texts for line in text.split("\n"))
        across = max(1, min(len(items), int(figure.get_figwidth() * 12 / (longest + 7))))
        figure.legend(items.values(), texts, loc="outside lower center", ncols=across)
        rows = -(-len(items) // across) * max(text.count("\n") + 1 for text in texts)
        figure.set_figheight(figure.get_figheight() + 0.17 * rows)
    return figure


def some(count: int) -> Ints:
    """The rows to draw: all, or as many as can be seen, spread through them."""
    chosen = np.random.default_rng(0).choice(count, min(count, _MOST_POINTS), replace=False)
    return np.sort(chosen)


def dots(axes: Axes, x: Any, y: Any, key: str | None = None, colour: str = BLUE) -> None:
    rows, many = some(len(x)), len(x) > 300
    x, y = np.asarray(x)[rows], np.asarray(y)[rows]
    size, alpha = (2, 0.5) if many else (4, 0.85)
    axes.plot(x, y, "o", ms=size, mew=0, alpha=alpha, color=colour, gid=key, rasterized=many)


def band(axes: Axes, x: Any, table: Any, key: str | None = None, **line: Any) -> None:
    """A frame's fit, between its lower and upper limits."""
    line = {"color": RED} | line
    shade = {"color": line["color"], "alpha": 0.18, "linewidth": 0}
    limits = (
        np.nan_to_num(table[side], nan=np.nan, posinf=np.nan, neginf=np.nan)
        for side in ("lower", "upper")
    )
    axes.fill_between(x, *limits, **shade)
    axes.plot(x, table["fit"], gid=key, **line)


def intervals(axes: Axes, names: Sequence[object], values: Any, limits: Any) -> None:
    """A row for each name, from the top. An arrow marks an interval that has no end."""
    rows, limits = np.arange(len(names)), np.array(limits, float)
    axes.plot(values, rows, "o", color=BLUE, ms=5)
    axes.update_datalim([(end, 0) for end in limits[np.isfinite(limits)]])
    axes.autoscale_view()
    low, high = axes.get_xlim()
    axes.hlines(rows, *np.clip(limits, low, high).T, color=BLUE)
    for side, edge, marker in ((0, low, "<"), (1, high, ">")):
        endless = rows[np.isinf(limits[:, side])]
        axes.plot(
            np.full(len(endless), edge), endless, marker, color=BLUE, clip_on=False, in_layout=False
        )
    axes.set(xlim=(low, high), ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(rows, [label(each, 30, 2) for each in names])


def residual_row(row: Sequence[Axes], fitted: Floats, order: Any, resid: Floats, what: str) -> None:
    """Against the fit, against the order of the rows, and against a normal distribution."""
    ranked = np.sort(resid[np.isfinite(resid)])
    normal = special.ndtri((np.arange(len(ranked)) + 0.625) / (len(ranked) + 0.25))
    for axes, x, y, text in zip(
        row,
        (fitted, order, normal),
        (resid, resid, ranked),
        ("Fitted", "Order of the rows", "Normal quantile"),
        strict=True,
    ):
        dots(axes, x, y)
        name(axes, text, what if axes is row[0] else "")
    for axes in row[:2]:
        axes.axhline(0, color=GREY, linewidth=0.8)
    if len(ranked) > 3:
        low, middle, high = np.quantile(ranked, [0.25, 0.5, 0.75])
        row[2].plot(
            normal[[0, -1]],
            middle + normal[[0, -1]] * (high - low) / 1.349,
            color=GREY,
            linewidth=0.8,
        )

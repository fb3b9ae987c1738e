"""Which plots each kind of result has."""

import inspect
from typing import Any

import matplotlib
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import check_choice
from tetherfit.core.parameters import ParameterFit
from tetherfit.core.text import listed, quoted
from tetherfit.linear.comparison import LineComparison
from tetherfit.linear.line import LineFit
from tetherfit.linear.several import LinearFits
from tetherfit.mixing.result import Mixture
from tetherfit.report import curves, mixtures, style, surfaces
from tetherfit.report.style import Chart, Picture
from tetherfit.surfaces.acting import SurfaceFit
from tetherfit.surfaces.best import BestSettings
from tetherfit.surfaces.compare import Comparison

# Each kind of result: its charts, and the tables that it was made from.
_KINDS: dict[type, tuple[Any, Any]] = {
    SurfaceFit: (surfaces.of_fit, surfaces.inputs),
    BestSettings: (surfaces.of_best, lambda best: surfaces.inputs(best.fit)),
    Comparison: (surfaces.of_comparison, lambda _: {}),
    ParameterFit: (curves.of_fit, curves.inputs),
    LineFit: (curves.of_line, curves.inputs),
    LineComparison: (curves.of_lines, lambda lines: curves.inputs(lines["ols"])),
    Mixture: (mixtures.of_mixture, mixtures.inputs),
}


def _kind(result: Any) -> tuple[Any, Any]:
    for kind, found in _KINDS.items():
        if isinstance(result, kind):
            return found
    remedy = "Take one fit, as in fits[0]." if isinstance(result, LinearFits) else "Give a fit."
    raise InputError(f"There are no plots of a {type(result).__name__}. {remedy}")


def charts_of(result: Any) -> dict[str, Chart]:
    return _kind(result)[0](result)


def inputs_of(result: Any) -> dict[str, pd.DataFrame]:
    return _kind(result)[1](result)


def plot(result: Any, kind: str | None = None, **options: Any) -> Picture:
    """Draw a result, as a matplotlib figure. Save it with `savefig`; a notebook shows it.

    Parameters
    ----------
    kind
        By default, the first of these. Surfaces: "contours", "eigenvalues", "ridge", "residuals".
        Best settings: "limits", "contours". Linear fits and curves: "fit", "residuals", "damping",
        "parameters". Mixtures: "sections", "properties", "residuals".
    options
        What to show. Surfaces take `responses`; their contours take two `factors`, and `at` for
        the others' settings. A mixture's sections take `sources`, and columns `x` and `y`; its
        properties take tracers `x` and `y`; its residuals take `tracers`.
    """
    if not (charts := charts_of(result)):
        raise InputError("This result has nothing to draw.")
    check_choice(kind, "The kind of plot", [None, *charts])
    draw = charts[kind or next(iter(charts))].draw
    known = [
        name
        for name, about in inspect.signature(draw).parameters.items()
        if about.kind == about.KEYWORD_ONLY
    ]
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"This plot has no option {quoted(unknown[0])}. It takes {listed(known) or 'none'}."
        )
    with matplotlib.rc_context(style.SETTINGS):
        return style.finish(draw(**options))

"""What fits of response surfaces show, in plain sentences."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from tetherfit.core import text
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.canonical import point_kind
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.runs import Runs
from tetherfit.surfaces.shape import UNKNOWN
from tetherfit.surfaces.significance import LEVEL, SharingTest

if TYPE_CHECKING:
    from tetherfit.surfaces.acting import SurfaceFit

NOT_PROOF = (
    '"Allow" means only that the test does not reject it: differences too small for this '
    "experiment to detect may remain."
)
KEEP_SEPARATE = "Use the separate fits."
_MOST_LISTED = 20


def extent(runs: Runs) -> str:
    """The size of an experiment."""
    blocks = "" if runs.block is None else f" in {text.counted(len(runs.levels), 'block')}"
    return (
        f"{text.counted(len(runs.responses), 'response')}, "
        f"{text.counted(len(runs.factors), 'factor')}, {text.counted(len(runs), 'run')}{blocks}"
    )


def describe_coding(runs: Runs) -> list[str]:
    """Which levels were taken as planned, for factors whose settings were recorded as measured."""
    sentences = []
    for i in np.flatnonzero(runs.is_measured).tolist():
        center = runs.coding.center[i]
        step = runs.coding.step[i]
        kind = "mean" if runs.step_errors[i] else "planned"
        sentences.append(
            f"The settings of {runs.factors[i]} scatter about their levels. The coding takes "
            f"{center - step:.6g} and {center + step:.6g} as the {kind} levels."
        )
    return sentences


def evidence(test: SharingTest) -> str:
    """A p-value, and a word of care if the bootstrap's own error could change the verdict."""
    if abs(test.pvalue - LEVEL) < 2 * test.pvalue_se:
        return f"{text.p_equals(test.pvalue)}: borderline, and more draws could tip it"
    return text.p_equals(test.pvalue)


def setting(value: float, step: float) -> str:
    return text.fixed([value], step, 3)[0]


def surfaces(fit: SurfaceFit, model: Model | None = None) -> list[str]:
    """What each fitted surface is, and where its stationary point lies."""
    if model and model.ridge:
        return _ridge(fit, model)
    sentences, inside, eigenvalues = [], fit.inside, fit.eigenvalues.to_numpy()
    verdicts = fit.verdict()
    for j, (name, kind) in enumerate(fit.kind.items()):
        point, where = _point(eigenvalues[j]), _where(fit, j)
        if not fit._groups.surfaces[j].squared:
            slopes = fit._groups.surfaces[j].coefficients[: len(fit.factors)]
            uphill = _direction(fit, slopes / (np.linalg.norm(slopes) + 1e-300))
            finding = f"rises fastest from the centre along {uphill}"
        elif kind in ("ridge", "plane"):
            finding = f"is a {kind}, with no single stationary point"
        elif kind == "distant ridge":
            finding = f"is a distant ridge: its {point} is far outside the runs, at {where}"
        else:
            place = "inside" if inside.iloc[j] else "outside"
            finding = f"has a {point} {place} the runs, at {where}"
        sure = _sureness(fit, j, verdicts.iloc[j])
        sentences.append(f"Fitted {name} {finding}.{sure}")
    return sentences


def _sureness(fit: SurfaceFit, j: int, verdict: str) -> str:
    """Whether the data bear out the fitted shape."""
    if not fit._groups.surfaces[j].squared:
        return ""
    if verdict == UNKNOWN:
        return " But the data cannot tell its true shape."
    if verdict == "ridge":
        return " The data show only a ridge: along one axis it may be flat."
    if verdict != point_kind(fit._form.eigenvalues[j]) or not fit._form.eigenvalues[j].all():
        return f" But that is due to the model: the full quadratic shows a {verdict}."
    return f" The data confirm a {verdict}."


def _ridge(fit: SurfaceFit, model: Model) -> list[str]:
    """Where a ridge runs, which is uphill for the first response, and what each does along it."""
    axes = next(iter(fit.axes.values())).to_numpy()[:, : model.flat]
    slopes = fit.params.loc[list(fit.factors)].to_numpy().T @ axes
    if model.ridge == "rising":
        axes, slopes = (a * np.where(slopes[0] < 0, -1, 1) for a in (axes, slopes))
    sentences = [f"The ridge runs along {text.listed(_direction(fit, axis) for axis in axes.T)}."]
    for j, (name, across) in enumerate(fit.eigenvalues.iterrows()):
        changes = text.listed(f"{slope:+.3g}" for slope in slopes[j])
        finding = f"changes by {changes} for each such step"
        if model.ridge == "stationary":
            point = _point(across.to_numpy()[model.flat :])
            finding = f"has a {point} all along it, through {_where(fit, j)}"
        sentences.append(f"Fitted {name} {finding}.")
    return sentences


def _point(eigenvalues: Floats) -> str:
    return point_kind(eigenvalues).replace("saddle", "saddle point")


def _where(fit: SurfaceFit, j: int) -> str:
    pairs = zip(fit.coding.items(), fit.stationary_point.iloc[j], strict=True)
    return ", ".join(f"{factor} = {setting(value, step)}" for (factor, (_, step)), value in pairs)


def _direction(fit: SurfaceFit, axis: Floats) -> str:
    """A coded direction, in natural units."""
    moves = axis.round(9) * [step for _, step in fit.coding.values()]
    parts = (f"{name} {move:+z.3g}" for name, move in zip(fit.factors, moves, strict=True))
    return f"({', '.join(parts)})"


def left_out(given: Runs, shared: bool) -> list[str]:
    """A sentence for each set of columns that some runs lack."""
    lacking = defaultdict(list)
    for row, gaps in given.gaps().items():
        lacking[tuple(gaps)].append(row)
    sentences = []
    for columns, rows in list(lacking.items())[:_MOST_LISTED]:
        whose = f" for {'that response' if len(columns) == 1 else 'those'}"
        if shared or not set(columns) < set(given.responses):
            whose = ""
        names = given.cite_rows(rows, _MOST_LISTED)
        sentences.append(f"Left out{whose}, having no {text.listed(columns, 'or')}: {names}.")
    if more := sum(map(len, list(lacking.values())[_MOST_LISTED:])):
        sentences.append(f"The fit's left_out lists {more:,} more incomplete runs.")
    return sentences

"""From a table of runs to fitted response surfaces."""

from typing import Any, Literal

from tetherfit.core.errors import InputError, warn
from tetherfit.core.inputs import check_choice
from tetherfit.core.names import Names
from tetherfit.core.table import TableLike
from tetherfit.surfaces.coding import GivenCoding
from tetherfit.surfaces.components import check_not_mixture
from tetherfit.surfaces.request import read_model
from tetherfit.surfaces.runs import read_runs
from tetherfit.surfaces.separate import SeparateFit, fit_separately
from tetherfit.surfaces.sharability import fit_shared_model, sharable
from tetherfit.surfaces.shared import SharedFit
from tetherfit.surfaces.smaller import Dropped, kept_terms


def fit_surfaces(
    runs: TableLike,
    factors: Names,
    responses: Names,
    *,
    block: str | None = None,
    share: Names | None = None,
    coding: GivenCoding | None = None,
    order: Literal["first", "interactions", "second"] = "second",
    drop: Dropped = None,
    n_axes: int | None = None,
    ridge: Literal["stationary", "rising"] | None = None,
    ridge_dim: int | None = None,
    fixed_axes: Any = None,
    fixed_center: Any = None,
    method: Literal["fast", "direct"] = "fast",
) -> SeparateFit | SharedFit:
    """Fit a quadratic surface to each response, and put it in canonical form.

    Parameters
    ----------
    runs
        A pandas or polars frame, or a dict of columns, with a row for each run.
    factors
        The columns that hold the settings, in natural units: 1 to 12 of them.
    responses
        The columns that hold the measurements: 1 to 30 of them.
    block
        A column that names each run's block. It is a category even if it holds numbers.
    share
        What the surfaces have in common: any of "axes", "center", and "eigenvalues" or
        "eigenvalue_ratios"; or "shape". By default, nothing.
    coding
        (centre, step) for any factor. By default, the design's own: the factorial levels are ±1.
    order, drop
        A smaller model for separate fits: slopes alone, or with two-way interactions; and terms to
        leave out, such as "time:temp" or "time^2", for all the responses or in a dict by response.
    n_axes
        Share only so many of the axes.
    ridge, ridge_dim
        Give every response no curvature along the same `ridge_dim` directions (by default one):
        and no slope either if the ridge is "stationary", or any slope if it is "rising".
    fixed_axes
        Directions, in coded units, that are axes of every response: one, a list of them, or the
        columns of a frame. Each is by factor name or in the factors' order. With a
        ridge, the first ones lie along it.
    fixed_center
        The stationary point of every response, in natural units, by name or in order.
    method
        "direct" maximizes the likelihood in the canonical form itself, as Ringrose and Forth did.
        It gives the same fit, more slowly.

    Returns
    -------
    SeparateFit or SharedFit
        A separate fit uses every run in which its response was measured, and a shared fit the
        complete runs. A model that constrains nothing, as with one response, gives a separate fit.

    Raises
    ------
    InputError
        If a column or cell cannot be used, or the runs cannot carry the model.

    Examples
    --------
    >>> import tetherfit as tt
    >>> runs = {"time": [10, 20, 30, 40, 50], "yield": [51, 66, 71, 66, 51]}
    >>> tt.fit_surfaces(runs, "time", "yield").stationary_point.round(6)
           time
    yield  30.0

    >>> tire = tt.load_example("tire_tread")
    >>> fit = tt.fit_surfaces(tire, tire.columns[:3], tire.columns[3:], share="axes")
    >>> round(fit.deviance, 3), round(fit.test().pvalue, 2)
    (19.308, 0.43)
    """
    check_choice(method, "method", ("fast", "direct"))
    given = read_runs(runs, factors, responses, block, coding)
    check_not_mixture(given)
    model = read_model(given, share, n_axes, ridge, ridge_dim, fixed_axes, fixed_center)
    kept = kept_terms(given, order, drop)
    if not kept.all() and (model.df or method == "direct"):
        raise InputError(
            "A canonical form is constrained in the full quadratic, so order and drop do not go "
            "with it. To drop the interactions, fix the axes along the factors; to drop the "
            "curvature in some direction, ask for a ridge."
        )
    fit: SeparateFit | SharedFit
    if not model.df:
        fit = fit_separately(given, kept, model if model.name else None, method == "direct")
    elif method == "fast":
        fit = SharedFit(given, fit_shared_model(sharable(given), model))
    else:
        from tetherfit.surfaces.direct import fit_constrained

        fit = SharedFit(given, fit_constrained(fit_shared_model(sharable(given), model)))
    for doubt in fit._doubts:
        warn(doubt)
    return fit

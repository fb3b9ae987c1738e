"""`fit_linear`: least squares from a matrix."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from tetherfit.core.columns import check_argument_fill_values, shared_index
from tetherfit.core.constraints import Constraints, read_constraints
from tetherfit.core.errors import FitError, InputError, warn
from tetherfit.core.inputs import as_array, as_numbers
from tetherfit.core.labels import Labels
from tetherfit.core.names import names_of
from tetherfit.core.noise import Noise, read_noise
from tetherfit.core.table import Table
from tetherfit.core.text import quoted
from tetherfit.linear.direct import LinearFit
from tetherfit.linear.model import Model, Penalty, read_penalty
from tetherfit.linear.result import LeastSquaresFit
from tetherfit.linear.several import LinearFits
from tetherfit.linear.solution import Solver
from tetherfit.solvers.arrays import Floats

MOST_COLUMNS = 5000
_ITERATE_FROM = 1000  # columns of a sparse G
_LARGEST_COPY = 100_000  # numbers


def fit_linear(
    G: Any,
    d: Any,
    *,
    sigma: Any = None,
    weights: Any = None,
    cov: Any = None,
    constraints: Any = None,
    bounds: Any = None,
    damping: float | str = 0.0,
    prior: Any = None,
    roughness: Any = None,
    dampings: Any = None,
    names: Sequence[str] | None = None,
) -> Any:
    """Fit d ≈ Gm by least squares, under constraints.

    It minimizes the weighted misfit plus ``damping * ‖roughness @ (m - prior)‖²``. Of equally good
    answers it gives the one nearest `prior`.

    Parameters
    ----------
    G : array, table, memory map or SciPy sparse matrix
        A row for each observation and a column for each parameter. No intercept is added.
    d : array
        The observations, or a column for each of several sets of them.
    sigma, cov : optional
        The errors' standard deviations, or their whole covariance. Either states the noise, so the
        standard errors are not rescaled, and the fit has a χ² test.
    weights : optional
        Relative inverse variances. With these, or with none of the three, the size of the noise
        comes from the residuals.
    constraints : text, `scipy.optimize.LinearConstraint`, or a list of them
        Text is over the parameters' names, as in ``"a + b = 1"`` or ``"0 <= a <= b"``.
    bounds : (lower, upper), or a dict of such pairs by name
        Each is a number, an array or None.
    damping : float, "reml", "gcv", "loo", "lcurve" or "discrepancy"
    prior : optional
        The model to damp towards, as numbers or by name. By default, zero.
    roughness : matrix or int, optional
        What to damp: a matrix, or an order of differences between neighbouring parameters.
    dampings : optional
        The values for a criterion to choose among, and for `damping_curve`.
    names : optional
        By default a frame's columns, or else m0, m1 and so on.

    Returns
    -------
    LinearFit
        Or `LinearFits` if `d` has columns; or `IterativeFit` if G is sparse and has over 1,000.

    Examples
    --------
    >>> fit = fit_linear(np.eye(3), [0.5, 0.3, 0.4], sigma=0.1, constraints="m0 + m1 + m2 = 1")
    >>> (30 * fit.params).round(9)
    array([13.,  7., 10.])
    """
    G, d = (Table(given).frame if isinstance(given, Mapping) else given for given in (G, d))
    index = shared_index(G=G, d=d, sigma=sigma, weights=weights, cov=cov)
    names = getattr(G, "columns", None) if names is None else names
    design, values = _read_design(G), as_numbers(d, "d")
    check_argument_fill_values("G", G)
    check_argument_fill_values("d", d, values)
    count, width = design.shape
    if values.ndim not in (1, 2) or len(values) != count or not values.size:
        raise InputError(
            f"G has {count:,} rows, but d has the shape {values.shape}. Give d an entry, or a row, "
            "for each row of G."
        )
    several = values.ndim == 2
    responses = getattr(
        d, "columns", [f"d{j}" for j in range(values.shape[1])] if several else ["d"]
    )
    labels = Labels(
        _read_names(names, width),
        check_distinct(list(map(str, responses)), "columns of d"),
        names is not None,
        index,
    )
    noise = read_noise(count, sigma, weights, cov)
    penalty = read_penalty(damping, prior, roughness, dampings, labels)
    allowed = read_constraints(constraints, bounds, labels.params)
    return fit_checked(design, values.reshape(count, -1), noise, allowed, penalty, labels, several)


def fit_checked(
    design: Any,
    values: Any,
    noise: Noise,
    constraints: Constraints,
    penalty: Penalty,
    labels: Labels,
    several: bool,
) -> Any:
    width, sparse = design.shape[1], hasattr(design, "tocsr")
    if width > MOST_COLUMNS and not sparse:
        raise InputError(
            f"There are {width:,} parameters, and a dense fit takes {MOST_COLUMNS:,} at most. Pass "
            "G as a SciPy sparse matrix."
        )
    borrowed = design.size > _LARGEST_COPY and noise.root is None
    model = Model(
        design if borrowed else design.copy(), values, noise, constraints, penalty, labels, borrowed
    )
    make, pending, params = _solver_for(model)
    made = {column: make(column) for column in pending}
    for doubt in dict.fromkeys(doubt for fit in made.values() for doubt in fit._doubts):
        warn(doubt)
    if not several:
        return made[0]
    for column, fit in made.items():
        params[column] = fit._params
    return LinearFits(labels, params, made, make)


def _solver_for(model: Model) -> tuple[Callable[[int], LeastSquaresFit], Iterable[int], Floats]:
    """A way to fit each column of values; those that must be fitted now; the others' estimates."""
    width, columns = model.design.shape[1], range(model.values.shape[1])
    unknown = np.empty((len(columns), width))
    if hasattr(model.design, "tocsr") and width > _ITERATE_FROM:
        from tetherfit.linear.large import Unsuited, fit_iteratively

        try:
            return fit_iteratively(model).__getitem__, columns, unknown
        except FitError, Unsuited:
            # Factorization is slower, but takes every option and any condition number.
            if width > MOST_COLUMNS:
                raise
    solver = Solver(model)
    make = partial(LinearFit, solver)
    if len(columns) > 1 and not model.penalty.damping and (plain := solver.plain):
        freest = 0 if plain.free is None else int(plain.free.argmax())  # which may need a warning
        return make, [freest, *np.flatnonzero(~plain.final).tolist()], plain.params.copy()
    return make, columns, unknown


def _read_design(given: Any) -> Any:
    if hasattr(given, "tocsr"):
        from scipy.sparse import csr_array

        as_array(np.zeros(0, given.dtype), "G")  # which refuses complex numbers
        design = csr_array(given, dtype=float)
        if not np.isfinite(design.data).all():
            entries = design.tocoo()
            first = np.flatnonzero(~np.isfinite(entries.data))[0]
            place = f"G[{entries.row[first]}, {entries.col[first]}]"
            raise InputError(
                f"{place} is {entries.data[first]}. Correct it, or leave that row out."
            )
    else:
        design = as_array(given, "G")
        design = design[:, None] if design.ndim == 1 else design
    if design.ndim != 2 or 0 in design.shape:
        raise InputError(
            f"G has the shape {design.shape}. Give a matrix with a row for each observation and a "
            "column for each parameter."
        )
    return design


def _read_names(names: Any, width: int) -> list[str]:
    if names is None:
        return [f"m{i}" for i in range(width)]
    names = list(names_of(names))
    if len(names) != width:
        raise InputError(f"There are {len(names)} names, but G has {width} columns. Give one each.")
    return check_distinct(names, "parameters")


def check_distinct(names: list[str], what: str) -> list[str]:
    if len(set(names)) < len(names):
        ((repeated, _),) = Counter(names).most_common(1)
        raise InputError(f"Two {what} are named {quoted(repeated)}. Give each its own name.")
    return names

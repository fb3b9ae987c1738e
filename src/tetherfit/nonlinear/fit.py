"""From a user's function and data to a nonlinear fit."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.columns import check_argument_fill_values, shared_index
from tetherfit.core.derived import Named, as_result
from tetherfit.core.errors import InputError, warn
from tetherfit.core.inputs import as_numbers, is_by_name
from tetherfit.core.labels import Labels
from tetherfit.core.noise import read_noise
from tetherfit.core.text import listed, quoted
from tetherfit.nonlinear.curve import Curve, CurveFit
from tetherfit.nonlinear.likelihood import LikelihoodFit
from tetherfit.nonlinear.problem import Parameters, Problem
from tetherfit.nonlinear.result import NonlinearFit
from tetherfit.nonlinear.start import Start, arguments_of, calling, read_start, required_by
from tetherfit.solvers.objectives import Scalar, Squares


def fit_curve(
    model: Callable[..., Any] | str,
    x: Any,
    y: Any = None,
    start: Any = None,
    *,
    sigma: Any = None,
    weights: Any = None,
    cov: Any = None,
    constraints: Any = None,
    bounds: Any = None,
    fixed: Any = None,
) -> CurveFit:
    """Fit a nonlinear model to data by least squares, under constraints.

    Parameters
    ----------
    model
        A NumPy function ``model(x, a, b, ...)``; or an equation such as ``"y ~ a * exp(-b * t)"``
        in the columns of a table.
    x, y
        Whatever the function takes, and an array in the shape of what it returns. For an equation,
        x is the table and there is no y.
    start
        A number for each parameter: a list, or a dict by name.
    sigma, weights, cov
        At most one of: the errors' standard deviations, their relative inverse variances, or their
        covariance. `sigma` and `cov` state the noise; otherwise it comes from the residuals.
    constraints
        Text such as ``"a * b <= 1"``, SciPy's constraint objects or dicts, or a list of them.
    bounds
        (lower, upper), each a number or an array; or a dict of such pairs by name.
    fixed
        A dict of the values at which to hold some parameters, or a list of those to hold at their
        start.

    Raises
    ------
    InputError
        If the data cannot be used, or the model is NaN at the start.
    InfeasibleError
        If the constraints cannot all hold.
    FitError
        If the search stalls, or there is no finite optimum.

    Examples
    --------
    >>> import tetherfit as tt
    >>> dose, rate = np.array([1.0, 2, 4, 8]), np.array([2.0, 3, 4, 4.8])
    >>> fit = tt.fit_curve(lambda x, top, half: top * x / (half + x), dose, rate, [1, 1])
    >>> fit.params.round(6)
    array([6., 2.])
    """
    if isinstance(model, str):
        from tetherfit.nonlinear.equation import read_equation

        if y is not None or not is_by_name(start):
            raise InputError(
                'With an equation, call it as fit_curve("y ~ a * x", table, start={"a": 1}).'
            )
        given = read_start(start, fixed, list(fixed.keys()) if is_by_name(fixed) else ())
        curve = read_equation(model, x, given, sigma, weights, cov)
    else:
        _check_callable(model, "model", "model(x, a, b), or an equation as text")
        given = read_start(start, fixed, arguments_of(model))
        curve = _read_arrays(calling(model, given), x, y, given, sigma, weights, cov)
    return _warned(CurveFit(_squares(curve, Parameters.read(given, constraints, bounds)), curve))


def fit_likelihood(
    loglike: Callable[[Any], Any],
    start: Any,
    *,
    constraints: Any = None,
    bounds: Any = None,
    fixed: Any = None,
    nobs: int | None = None,
) -> LikelihoodFit:
    """Maximize a log-likelihood under constraints.

    Parameters
    ----------
    loglike
        A NumPy function of the vector of parameters, which takes their names as indices too. It
        returns the log-likelihood, or an array of terms that add up to it.
    start, constraints, bounds, fixed
        As for `fit_curve`.
    nobs
        The number of independent observations, which calibrates intervals and tests in a small
        sample.

    Raises
    ------
    InputError
        If the log-likelihood is NaN or infinite at the start.
    InfeasibleError
        If the constraints cannot all hold.
    FitError
        If the likelihood is unbounded, or the search stalls.

    Examples
    --------
    >>> import tetherfit as tt
    >>> counts = np.array([10, 30, 60])
    >>> start = {"a": 0.2, "b": 0.3, "c": 0.5}
    >>> fit = tt.fit_likelihood(lambda p: counts @ np.log(p), start, constraints="a + b + c = 1")
    >>> fit.params.round(6).tolist(), fit.multipliers.round(6).tolist()
    ([0.1, 0.3, 0.6], [100.0])
    """
    _check_callable(loglike, "loglike", "loglike(params)")
    if len(needed := required_by(loglike)) > 1:
        raise InputError(
            f"loglike takes {listed(map(quoted, needed))}, but is given one vector of all the "
            "parameters. Write it as loglike(p), and use p[0] or p[name]."
        )
    given = read_start(start, fixed)
    parameters = Parameters.read(given, constraints, bounds)

    def terms(vector: Any) -> Any:
        vector = given.hold(vector)
        return as_result(loglike(Named(vector, given.names) if given.named else vector))

    first = parameters.first_value(terms, "The log-likelihood")
    if nobs is not None and not (isinstance(nobs, Integral) and nobs > 0):
        raise InputError(f"nobs is {nobs!r}. Give the number of observations, or leave it out.")
    if not first.size:
        raise InputError("loglike returns an empty array. Check the data that it reads.")
    function = parameters.smooth(lambda p: -(terms(p).sum() if first.ndim else terms(p)), 1)
    problem = Problem(parameters, Scalar(function), function, "The log-likelihood")
    return _warned(LikelihoodFit(problem, Labels(given.names, named=given.named), nobs))


def _check_callable(function: Any, what: str, form: str) -> None:
    if not callable(function):
        raise InputError(f"{what} is a {type(function).__name__}. Give a function {form}.")


def _warned[Fit: NonlinearFit](fit: Fit) -> Fit:
    for doubt in fit._doubts:
        warn(doubt)
    return fit


def _read_arrays(
    call: Callable[[Any, Any], Any],
    x: Any,
    y: Any,
    start: Start,
    sigma: Any,
    weights: Any,
    cov: Any,
) -> Curve:
    index = shared_index(x=x, y=y, sigma=sigma, weights=weights, cov=cov)
    values = np.atleast_1d(as_numbers([] if y is None else y, "y"))
    if not values.size:
        raise InputError("y is empty, so there is nothing to fit.")
    check_argument_fill_values("x", x)
    check_argument_fill_values("y", y, values)
    sigma, weights = (np.ravel(a) if np.shape(a) == values.shape else a for a in (sigma, weights))
    index = index if values.ndim == 1 and index is not None and len(index) == len(values) else None
    return Curve(
        lambda x, params: as_result(call(x, params)),
        _private(x),
        values,
        read_noise(values.size, sigma, weights, cov),
        Labels(start.names, named=start.named, index=index),
        lambda new: (_private(new), getattr(new, "index", None) if hasattr(new, "iloc") else None),
    )


def _private(x: Any, part: bool = False) -> Any:
    """A copy of x that a model cannot change.

    Numbers become floats, except for a `part` of x that is integers, which may be an index.
    """
    if isinstance(x, pd.DataFrame):
        return x.copy()
    if isinstance(x, Mapping):
        return {name: _private(column, True) for name, column in x.items()}
    if isinstance(x, tuple) and len({getattr(part, "dtype", None) for part in x}) > 1:
        return tuple(_private(part, True) for part in x)
    if hasattr(x, "columns") or hasattr(x, "tocsr"):
        return x
    try:
        array = np.array(x)
    except ValueError:  # parts of unequal length
        return tuple(map(_private, x))
    if array.dtype.kind not in "fiu":
        return x if isinstance(x, tuple) or not array.ndim else array
    array = array if part and array.dtype.kind != "f" else as_numbers(x, "x")
    array.flags.writeable = False
    return array


def _squares(curve: Curve, parameters: Parameters) -> Problem:
    y, noise = curve.y, curve.noise
    first = parameters.first_value(partial(curve.model, curve.x), "The model")
    if first.shape not in (y.shape, ()):
        raise InputError(
            f"The model returns the shape {first.shape}, but y has the shape {y.shape}. Give x and "
            "y the same points, and make the model return a value for each."
        )
    if first.dtype.kind == "c":
        raise InputError("The model returns complex numbers. Stack the real and imaginary parts.")
    whitening = noise.whitening()

    def values(params: Any) -> Any:
        found = curve.model(curve.x, params)
        if found.shape != (y.size,):
            found = np.broadcast_to(found, y.shape).ravel()
        return found if whitening is None else whitening @ found

    data = y.ravel() if whitening is None else whitening @ y.ravel()
    function = parameters.smooth(values, y.size, float(np.linalg.norm(data)))
    return Problem(parameters, Squares(function, data, noise.factors), function, "The model")

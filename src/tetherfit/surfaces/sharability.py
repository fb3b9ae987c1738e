"""Whether responses can be fitted together, and if not, why."""

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.text import counted, listed, printable, quoted
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.components import find_resolutions
from tetherfit.surfaces.constrained import Constrained
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.regression import Regression
from tetherfit.surfaces.runs import Runs

_SUSPECT = 0.1  # a mix of standardized responses that varies less than this may be a constant
# A noncentrality of this times √df raises the size of a 5% χ² test to about 6.5%.
MAX_CODING_NONCENTRALITY = 0.15


class UnsharableError(InputError):
    """The responses cannot be fitted together, though they may be fitted one at a time."""


def sharable(given: Runs) -> Regression:
    """The separate fits to the complete runs, from which every shared fit starts."""
    try:
        regression = Regression(given.trimmed(given.complete()), given)
        check_noise(regression)
    except InputError as error:
        raise UnsharableError(str(error)) from None
    return regression


def fit_shared_model(regression: Regression, model: Model) -> Constrained:
    """Fit a model, unless its result depends on planned levels that are not known."""
    fit = Constrained(regression, model)
    runs = regression.runs
    noncentralities = {
        i: fit.compute_noncentrality(runs.step_errors[i] * _differentiate_by_step(fit, i))
        for i in np.flatnonzero(runs.step_errors).tolist()
    }
    max_noncentrality = MAX_CODING_NONCENTRALITY * np.sqrt(model.df)
    if sum(noncentralities.values()) <= max_noncentrality:
        return fit

    indices = [
        i
        for i, noncentrality in noncentralities.items()
        if noncentrality > max_noncentrality / len(noncentralities)
    ]
    name = printable(runs.factors[indices[0]])
    raise UnsharableError(
        f"The model {quoted(model.name)} depends on the coding, and the settings of "
        f"{listed(quoted(runs.factors[i]) for i in indices)} do not show the planned levels "
        "accurately enough. Give the center and step that were planned for each, with --coding "
        f'{name}=CENTER,STEP (in Python, coding={{"{name}": (center, step)}}). Values '
        "estimated from these settings would make the test reject true models."
    )


def _differentiate_by_step(fit: Constrained, factor_index: int) -> Floats:
    """The derivative of the coefficients as one factor is rescaled about any fixed center."""
    terms = fit.regression.runs.terms
    degrees = terms.slopes(np.ones((1, terms.q)))[0, factor_index]
    derivative = degrees[:, None] * fit.coefficients
    if fit.model.fixed_center is not None:
        curvature = terms.curvature(fit.coefficients.T)[:, factor_index]
        derivative[: terms.q] -= 2 * fit.model.fixed_center[factor_index] * curvature.T
    return derivative


def check_noise(regression: Regression) -> None:
    """Refuse responses whose Σ cannot be estimated: their likelihood is unbounded."""
    names, nu = np.array(regression.runs.responses), regression.df_resid
    if nu < len(names):
        raise InputError(
            f"A shared fit of {len(names)} responses needs at least {len(names)} residual degrees "
            f"of freedom, and these {len(regression.runs)} complete runs leave {nu}. "
            f"Add {counted(len(names) - nu, 'run')} or more, share among fewer responses, or fit "
            "them separately."
        )
    if regression.exact.any():
        raise InputError(
            f"A quadratic fits {listed(map(quoted, names[regression.exact]))} exactly, which "
            "leaves no noise to judge a shared model against. Leave out any response that is "
            "constant or calculated from the factors, or fit the responses separately."
        )
    if regression.least_varying[0] > _SUSPECT:
        return
    weights = regression.dependence()
    if weights is None:
        weights = _dependence_up_to_rounding(regression)
    if weights is not None:
        involved = names[np.abs(weights) > 0.02 * np.abs(weights).max()]
        raise InputError(
            f"{listed(map(quoted, involved))} are linearly dependent: to within the rounding of "
            "their values, one follows from the rest, as when percentages add up to 100. Leave one "
            "of them out, or fit them separately."
        )


def _dependence_up_to_rounding(regression: Regression) -> Floats | None:
    """Weights under which the responses vary far less than their noise, and as rounding would."""
    values = regression.runs.values
    varying = regression.triangle[:, -values.shape[1] :]
    _, spread, weights = np.linalg.svd(varying / regression.resid_norms, full_matrices=False)
    if spread[-1] > _SUSPECT:
        return None
    steps = find_resolutions(values)
    rounding = np.linalg.norm(weights[-1] * steps / regression.resid_norms) / np.sqrt(12)
    return weights[-1] if spread[-1] <= 1.5 * rounding * np.sqrt(len(values)) else None

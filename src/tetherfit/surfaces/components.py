"""Detection of mixture components: factors whose settings have the same sum in every run."""

from functools import cache
from itertools import combinations

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.text import listed, printable, quoted
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.estimability import describe_split_plot, find_whole_plot_factors
from tetherfit.surfaces.runs import Runs

# A sum is constant if its range is under this fraction of its components' range, as weighing gives;
WEIGHING_RTOL = 0.03
# or under this fraction, if the rounding of the recorded values explains it.
ROUNDING_RTOL = 0.5
MAX_DECIMALS = 10


@cache
def list_subsets(factor_count: int) -> Floats:
    """A row of zeros and ones for each subset of two or more factors."""
    bits = (np.arange(2**factor_count)[:, None] >> np.arange(factor_count)) & 1
    return bits[bits.sum(axis=1) >= 2].astype(float)


def compute_variance_ratios(directions: Floats, covariance: Floats) -> Floats:
    """The variance along each direction, over what uncorrelated factors would give."""
    return np.vecdot(directions @ covariance, directions) / (directions**2 @ covariance.diagonal())


def find_resolutions(values: Floats) -> Floats:
    """For each column, the unit of its last decimal; 0 if it has more than `MAX_DECIMALS`."""
    resolutions = np.zeros(values.shape[1])
    for decimals in range(MAX_DECIMALS, -1, -1):
        is_rounded = np.isclose(values.round(decimals), values, rtol=1e-14, atol=0).all(axis=0)
        resolutions[is_rounded] = 10.0**-decimals
    return resolutions


def check_not_mixture(runs: Runs) -> None:
    """Raise `InputError` if some of the factors are a mixture's components."""
    is_complete = ~np.isnan(runs.settings).any(axis=1)
    settings = runs.coding.natural(runs.settings[is_complete]).round(MAX_DECIMALS + 1)
    varying = np.flatnonzero((settings != settings[0]).any(axis=0))
    if len(varying) < 2 or len(settings) <= len(varying):
        return
    deviations = settings[:, varying] - settings[:, varying].mean(axis=0)
    subsets = list_subsets(len(varying))
    ratios = compute_variance_ratios(subsets, deviations.T @ deviations)
    if ratios.min() > ROUNDING_RTOL**2:
        return
    indices = varying[subsets[ratios.argmin()] > 0]
    components = settings[:, indices]
    totals = components.sum(axis=1)
    # Two components must vary for their sum to be constant.
    component_range = np.sort(np.ptp(components, axis=0))[-2]
    rounding = len(indices) * find_resolutions(components).min()
    rounding = min(rounding, ROUNDING_RTOL * component_range)
    if np.ptp(totals) > max(rounding, WEIGHING_RTOL * component_range) or totals.min() <= 0:
        return

    names = [runs.factors[i] for i in indices]
    cause = (
        f"{listed(map(quoted, names))} add up to {np.median(totals):.4g} in every run, to within "
        "rounding, so they are the components of a mixture. fit_surfaces needs factors that can "
        "be set independently."
    )
    whole_plot_factors = find_whole_plot_factors(runs.select(is_complete & (runs.blocks >= 0)))
    if whole_plot_factors:
        raise InputError(f"{cause} {describe_split_plot(runs, whole_plot_factors)}")
    raise InputError(
        f"{cause} Fit Scheffé's model, which keeps every component, with `tetherfit linear` or "
        f"fit_formula: {_format_scheffe_formula(runs, names)}"
    )


def _format_scheffe_formula(runs: Runs, components: list[str]) -> str:
    """The quadratic blending model, with process factors and blocks crossed with the components."""
    names = [_quote_name(name) for name in components]
    terms = [*names, *(f"{first}:{second}" for first, second in combinations(names, 2))]
    others = [_quote_name(factor) for factor in runs.factors if factor not in components]
    if runs.block is not None:
        others.append(f"C({_quote_name(runs.block)})")
    terms += [f"({' + '.join(names)}):{other}" for other in others]
    return f'"{_quote_name(runs.responses[0])} ~ 0 + {" + ".join(terms)}"'


def _quote_name(name: str) -> str:
    return name if name.isidentifier() else f"`{printable(name)}`"

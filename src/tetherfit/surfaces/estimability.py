"""Why a design cannot carry a full quadratic, and which runs would mend it."""

import numpy as np

from tetherfit.core.text import counted, listed, printable, quoted
from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.least_squares import factor_within_groups
from tetherfit.surfaces.runs import Runs

# In a sound design, a second-order term's effect at the edge of the runs is known about as well
# as one run is. This many times worse, it rests on accidents of the settings.
_VAGUE = 4.0
# With factors scaled to ±1: the root mean square of a column that is zero, and the smallest weight
# of a term in a null vector that counts.
RANK_TOL = 1e-7
MIN_LOADING = 1e-4
MAX_WITHIN_BLOCK_SD_RATIO = 0.1
_SMALLER = "Or fit fewer terms, with --order or --drop (in Python, order= or drop=)."


def nearly_confounded(runs: Runs, inverse: Floats) -> list[str]:
    """A warning about terms that the runs only just determine. `inverse` is R⁻¹."""
    terms = runs.terms
    reach = (runs.settings.max(axis=0) - runs.settings.min(axis=0)) / 2
    errors = np.sqrt(np.vecdot(inverse, inverse))[terms.q :]
    vague = errors * reach[terms.left] * reach[terms.right] > _VAGUE
    if not vague.any():
        return []
    names = np.array(terms.names(runs.factors))[terms.q :][vague]
    return [
        f"The runs barely determine {listed(map(quoted, names))}, so the eigenvalues and "
        f"stationary point of {listed(map(quoted, runs.responses))} may be far off. Add axial or "
        "center runs, or runs that vary these factors independently."
    ]


def inestimable(runs: Runs, given: Runs) -> str:
    """The message for runs, chosen from those given, that leave some terms undetermined."""
    if len(runs) == len(given):
        return _diagnosis(runs)
    needed = {*runs.factors, *runs.responses, runs.block}
    lacking = dict.fromkeys(
        name for gaps in given.gaps().values() for name in gaps if name in needed
    )
    return (
        f"Missing values in {listed(map(quoted, lacking))} leave {len(runs)} of the {len(given)} "
        f"runs for {listed(map(quoted, runs.responses))}. {_diagnosis(runs)}"
    )


def _diagnosis(runs: Runs) -> str:
    terms = runs.terms
    if not len(runs):
        return "There are no runs to fit. Fill in the missing values, or leave a response out."
    natural = runs.coding.natural(runs.settings)
    squared = np.isin(terms.q + terms.position.diagonal(), runs.kept)
    smaller = f" {_SMALLER}" * bool(squared.any())
    thin = [
        _too_few_levels(name, levels)
        for name, column, square in zip(runs.factors, natural.T, squared, strict=True)
        if len(levels := np.unique(column)) < 2 + square
    ]
    if thin:
        return " ".join(thin) + smaller * ("third level" in thin[-1])

    low, high = natural.min(axis=0), natural.max(axis=0)
    center, reach = (low + high) / 2, (high - low) / 2
    scaled = (natural - center) / reach
    sizes = np.bincount(runs.blocks, minlength=len(runs.levels))
    means, design = factor_within_groups(
        lambda rows: runs.columns(scaled[rows]), len(runs.kept), runs.blocks, sizes
    )
    needed = len(runs.kept) + np.count_nonzero(sizes)
    blocked = bool(np.count_nonzero(sizes) > 1)
    linear = runs.kept[runs.kept < terms.q]
    within_blocks = np.linalg.norm(design[:, : len(linear)], axis=0)
    whole_plot_factors = linear[within_blocks <= RANK_TOL * np.sqrt(len(runs))]
    if len(whole_plot_factors):
        names = [runs.factors[i] for i in whole_plot_factors]
        return (
            f"{listed(map(quoted, names))} cannot be estimated. {describe_split_plot(runs, names)}"
        )
    _, spread, directions = np.linalg.svd(design[: len(linear), : len(linear)])
    if len(runs) >= needed and spread.min(initial=1) <= RANK_TOL * np.sqrt(len(runs)):
        involved = np.array(runs.factors)[linear][np.abs(directions[-1]) > MIN_LOADING]
        return (
            f"{listed(map(quoted, involved))} cannot be estimated: one is a linear function of the "
            f"others{' within each block' if blocked else ''}, so their effects are aliased. "
            "Add runs that vary them independently."
        )

    _, spread, directions = np.linalg.svd(design)
    unknown = directions[spread <= max(RANK_TOL * np.sqrt(len(runs)), spread[-1])]
    involved = np.array(terms.names(runs.factors))[runs.kept][
        np.linalg.norm(unknown, axis=0) > MIN_LOADING
    ]

    if len(runs) < needed:
        cause = f"the model has {needed} coefficients and there are {counted(len(runs), 'run')}"
    else:
        others = ["each other"] if len(involved) > 1 else []
        others += ["the blocks"] if blocked else []
        cause = f"in these runs {'they are' if len(involved) > 1 else 'it is'} confounded with "
        cause += listed(others, "or")
    host = int(sizes.argmax())
    extra = center + reach * _helpful_runs(runs, unknown, means[host])
    settings = listed(f"({', '.join(f'{value:.6g}' for value in run)})" for run in extra)
    where = f", with {printable(runs.block)} = {quoted(runs.levels[host])}" if blocked else ""
    return (
        f"{listed(map(quoted, involved))} cannot be estimated: {cause}. "
        f"Add at least {counted(len(extra), 'run')}, such as "
        f"({printable(', '.join(runs.factors))}) = {settings}{where}.{smaller}"
    )


def find_whole_plot_factors(runs: Runs) -> list[str]:
    """The factors whose settings vary between blocks, and hardly at all within them."""
    if len(runs.levels) < 2 or not len(runs):
        return []
    sizes = np.maximum(np.bincount(runs.blocks), 1)
    names = []
    for name, column in zip(runs.factors, runs.settings.T, strict=True):
        block_means = np.bincount(runs.blocks, column) / sizes
        if (column - block_means[runs.blocks]).std() < MAX_WITHIN_BLOCK_SD_RATIO * column.std():
            names.append(name)
    return names


def describe_split_plot(runs: Runs, factors: list[str]) -> str:
    names = listed(map(quoted, factors))
    verb = "changes" if len(factors) == 1 else "change"
    return (
        f"{names} {verb} only between blocks, so this is a split plot. "
        f"Runs with the same {quoted(runs.block)} are not independent, and a fit that ignored that "
        "would give p-values that are far too small. A split plot needs a mixed model with a "
        f"random effect of {quoted(runs.block)}, which tetherfit does not fit. Keep the blocks, "
        f"and add runs that vary {names} within a block."
    )


def _too_few_levels(name: str, levels: Floats) -> str:
    if len(levels) == 1:
        return (
            f"{quoted(name)} cannot be estimated: it is {levels[0]:.10g} in every run. "
            "Leave it out of the factors, or add runs at two more levels."
        )
    return (
        f"{quoted(name + '^2')} cannot be estimated: {printable(name)} takes only two levels "
        f"({levels[0]:.10g}, {levels[1]:.10g}). "
        f"Add runs at a third level, such as {levels.mean():.10g}."
    )


def _helpful_runs(runs: Runs, unknown: Floats, block_mean: Floats) -> Floats:
    """One run for each unknown direction, greedily, from the centre, faces and edges of the box.

    Those candidates carry a full quadratic on their own, so some of them always serve.
    """
    terms = runs.terms
    unit = np.eye(terms.q)
    first, second = unit[terms.left[: terms.pairs]], unit[terms.right[: terms.pairs]]
    half = np.concatenate([unit, first + second, first - second])
    candidates = np.concatenate([np.zeros((1, terms.q)), half, -half])
    gain = (runs.columns(candidates) - block_mean) @ unknown.T
    chosen = []
    for _ in unknown:
        best = np.linalg.norm(gain, axis=1).round(9).argmax()
        chosen.append(best)
        gain -= np.outer(gain @ gain[best], gain[best]) / (gain[best] @ gain[best])
    return candidates[chosen]

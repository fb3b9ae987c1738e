"""`unmix`: from samples and sources to a mixture."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tetherfit.core.errors import InputError, warn
from tetherfit.core.fill_detection import FILL_VALUES_KEY
from tetherfit.core.flags import GoodFlags, columns_named
from tetherfit.core.names import Names
from tetherfit.core.table import TableLike
from tetherfit.core.text import counted, listed, quoted
from tetherfit.mixing.block import NO_TRACER, REASONS, Block, Recipe
from tetherfit.mixing.model import Model, choose_tracers, read_model
from tetherfit.mixing.result import Mixture
from tetherfit.mixing.rules import read_rules
from tetherfit.mixing.samples import Rows, Samples, skipped_names
from tetherfit.mixing.screening import Screen
from tetherfit.mixing.sources import Groups, Sources
from tetherfit.mixing.summary import describe_unsolved, tie_finding


def unmix(
    samples: TableLike,
    sources: TableLike,
    *,
    sigma: Any = None,
    source_sigma: Any = None,
    omp_weights: Any = None,
    mass_weight: float | None = None,
    processes: Any = None,
    signs: str | Mapping[str, str] = "positive",
    groups: Groups = None,
    allowed: Any = None,
    penalties: Any = None,
    tracers: Names | None = None,
    columns: Mapping[str, str] | None = None,
    fill_values: Iterable[float] | None = None,
    good_flags: GoodFlags = None,
) -> Mixture:
    """Find the fraction of each source in each sample: none negative, and summing to one.

    Each sample is solved from the tracers that it has. The cost is Σ(residual/σ)².

    Parameters
    ----------
    samples
        A table with a row a sample, or an xarray Dataset with a variable a tracer.
    sources
        A table with a row a source and a column a tracer. The names are its index, or else its
        first column of text.
    sigma
        Each tracer's measurement error, by name. Without it, σ is the tracer's standard deviation
        over the sources.
    source_sigma
        The standard deviations of the sources' own values: a table like that of the sources, or a
        dict with one number for each tracer. `outside` and `uncertainty` allow for them.
    omp_weights, mass_weight
        Classic OMP: σ is that standard deviation over the tracer's weight, and the cost gains
        (mass_weight × (Σ fractions − 1))² in place of exact mass. Either may be given alone.
    processes
        By name, the change in each tracer for a unit amount. For ratios that vary, give a list of
        the extremes.
    signs
        "positive", "negative" or "either", for all the processes or by name.
    groups
        The water masses that the sources are subtypes of: a column of `sources`, lists of sources
        by group, or a function of a source's name.
    allowed, penalties
        By source or group: a value for each sample, or text in the samples' columns, such as
        "pressure > 500" or "max(0, latitude - 20)". A penalty adds (penalty × fraction)².
    tracers, columns
        The tracers to use; and by tracer, what the samples call it if that is different.
    fill_values
        The only numbers that stand for no value. By default they are -999 and the like, and any
        other conventional code, such as 9999, that lies far outside the sources.
    good_flags
        The quality flags of values to keep. By default, values flagged bad or doubtful are missing.

    Examples
    --------
    >>> sources = {"name": ["river", "sea"], "salinity": [0, 35]}
    >>> unmix({"salinity": [7, 28]}, sources).fractions
       river  sea
    0    0.8  0.2
    1    0.2  0.8
    """
    if fill_values is None:
        fill_values = getattr(samples, "attrs", {}).get(FILL_VALUES_KEY)
    screen = Screen(fill_values, good_flags)
    cells = _read_samples(samples, screen)
    members = Sources(sources)
    if isinstance(groups, str):
        members.exclude_column(groups)
    renamed = {
        members.table.names[members.table.find(str(tracer))]: str(column)
        for tracer, column in (columns or {}).items()
    }

    def present(tracer: str) -> bool:
        return tracer in renamed or bool(columns_named(tracer, cells.names))

    chosen = choose_tracers(members, tracers, omp_weights if sigma is None else sigma, present)
    places = [_place_of(renamed.get(tracer, tracer), tracer, cells, members) for tracer in chosen]
    model = read_model(
        members,
        chosen,
        screen.fill_values,
        sigma=sigma,
        omp_weights=omp_weights,
        mass_weight=mass_weight,
        processes=processes,
        signs=signs,
        groups=groups,
        source_sigma=source_sigma,
    )
    screen.check_sources(model)
    inputs = [cells.column(*pair) for pair in zip(places, model.values.T, strict=True)]
    rules = [
        read_rules(given, what, model, cells, inputs)
        for what, given in (("allowed", allowed), ("penalties", penalties))
    ]
    cells.solve(Recipe(model, *rules), inputs)

    cautions = [*cells.cautions, *skipped_names(members.table), *_confounded(model)]
    for caution in [*cautions, *screen.list_warnings(), *_undetermined(model, cells)]:
        warn(caution)
    notes = [*cautions, *screen.list_notes(), *cells.notes, *members.table.rows.notes]
    if model.unused:
        notes.append(f"Not used as tracers: {listed(model.unused)}.")
    return Mixture(model, cells, places, notes)


def _read_samples(samples: Any, screen: Screen) -> Samples:
    xarray = sys.modules.get("xarray")
    if xarray is None or not isinstance(samples, xarray.Dataset):
        return Rows(samples, screen)
    from tetherfit.mixing.grid import Cells

    return Cells(samples, screen)


def _place_of(column: str, tracer: str, samples: Samples, sources: Sources) -> int:
    try:
        return samples.find(column)
    except InputError as error:
        if columns_named(column, samples.names):
            raise
        remedy = (
            f"If they call it something else, give --column {quoted(f'{tracer}=NAME')} (in Python, "
            "columns=). If it is not a tracer, list those that are with -t (tracers=)."
        )
        if any(columns_named(name, samples.names) for name in sources.names) and not any(
            columns_named(name, samples.names) for name in sources.measured
        ):
            remedy = "The sources need a row a source and a column a tracer: transpose them."
        raise InputError(f"{error} {remedy}") from None


def _confounded(model: Model) -> list[str]:
    """Processes whose amounts can stand in for each other, whatever the sample."""
    processes = model.processes
    ratios = model.weighted_ratios
    if len(processes.names) < 2:
        return []
    left, values, _ = np.linalg.svd(ratios)
    idle = left[:, np.count_nonzero(values > 1e-10 * values[0]) :]
    mixed = np.abs(processes.membership @ (idle * model.strides[:, None])).max(axis=1, initial=0)
    names = [
        quoted(name)
        for name, size, unit in zip(
            processes.names, mixed, processes.membership @ model.strides, strict=True
        )
        if size > 1e-8 * unit
    ]
    caution = f"The tracers cannot always tell the amounts of {listed(names)} apart."
    return [f"{caution} Those given are the smallest: read their ranges."] if names else []


def _undetermined(model: Model, samples: Samples) -> list[str]:
    """What the summary will say too. Land cells go without saying."""
    if samples.lazy:
        count = len(model.sources) + len(model.strides) - 1
        if count <= len(model.tracers):
            return []
        return [
            f"{counted(len(model.tracers), 'tracer')} cannot fix {count} unknowns, so other "
            "fractions may fit just as well as those given. See `unique` and `ranges()`."
        ]
    block: Block = samples.gather(lambda block: block)[0]
    counts, found = (
        [int(np.count_nonzero(block.reason == code)) for code in range(len(REASONS))],
        [],
    )
    if block.tied.any():
        found.append(tie_finding(int(block.tied.sum()), counts[0]))
    for why, count in zip(REASONS, counts, strict=False):
        if why and count and (isinstance(samples, Rows) or why != REASONS[NO_TRACER]):
            found.append(describe_unsolved(count, why))
    return found

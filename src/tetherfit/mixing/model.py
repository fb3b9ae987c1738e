"""What is mixed, and how a misfit is weighed. It knows nothing of any sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.flags import is_position
from tetherfit.core.inputs import as_numbers, is_by_name
from tetherfit.core.names import Names, matching, names_of, place_among
from tetherfit.core.text import listed, quoted
from tetherfit.mixing.processes import AMOUNT_BOUNDS, Processes, read_processes
from tetherfit.mixing.sources import MOST_TRACERS, Groups, Sources
from tetherfit.solvers.arrays import Floats, Ints

_STIFFEST = 1e8


@dataclass(frozen=True)
class Model:
    """`values` is sources × tracers. `weighting` says where `sigma` came from: "sigma" if it is
    stated noise, and otherwise "omp_weights" or "spread"."""

    sources: list[str]
    tracers: list[str]
    values: Floats
    sigma: Floats
    weighting: str
    mass_weight: float | None
    processes: Processes
    groups: dict[str, list[int]]
    unused: list[str]  # the sources' other columns of numbers
    source_sigma: Floats | None = None  # sources × tracers: the standard deviations of `values`

    @cached_property
    def center(self) -> Floats:
        return self.values.mean(axis=0)

    @cached_property
    def offsets(self) -> Floats:
        """The sources about their centre. Differences that are only rounding error are none."""
        return (self.values - self.center) * _varies(self.values)

    @cached_property
    def strengths(self) -> Floats:
        """The most by which a source is off the centre, in σ; and last, any weight of the mass."""
        strengths = np.abs(self.offsets).max(axis=0) / self.sigma
        return strengths if self.mass_weight is None else np.append(strengths, self.mass_weight)

    @cached_property
    def order(self) -> Ints:
        """The rows of the problem, heaviest first, which is how they lose the fewest digits."""
        return np.argsort(-self.strengths, kind="stable")

    @cached_property
    def strides(self) -> Floats:
        """The unit of each amount: what moves a sample as far as the farthest source is."""
        farthest = np.linalg.norm(self.offsets / self.sigma, axis=1).max() or 1
        return farthest / np.linalg.norm(self.processes.ratios / self.sigma, axis=1)

    @property
    def weighted_ratios(self) -> Floats:
        return self.processes.ratios * self.strides[:, None] / self.sigma

    def matrices(self, shifts: Floats, signs: Floats) -> Floats:
        """The weighted matrix for each of some `shifts` of the sources."""
        ratios = self.processes.ratios * (signs * self.strides)[:, None]
        ratios = np.broadcast_to(ratios, (len(shifts), *ratios.shape))
        rows = (np.concatenate([self.offsets + shifts, ratios], axis=1) / self.sigma).mT
        if self.mass_weight is not None:
            rows = np.pad(rows, ((0, 0), (0, 1), (0, 0)))
            rows[:, -1, : len(self.sources)] = self.mass_weight
        return rows[:, self.order]

    @cached_property
    def quantities(self) -> dict[str, Floats]:
        """Each source, group and process, as a sum of the fractions and amounts."""
        count = len(self.sources)
        unit = np.eye(count + len(self.processes.owners))
        found = dict(zip(self.sources, unit, strict=False))
        found |= {name: unit[members].sum(axis=0) for name, members in self.groups.items()}
        totals = self.processes.membership @ unit[count:]
        return found | dict(zip(self.processes.names, totals, strict=True))

    @cached_property
    def quantity_scales(self) -> Floats:
        """The typical size of each quantity: 1 for a fraction, and its strides for an amount."""
        scales = self.sums(list(self.quantities))[:, len(self.sources) :] @ self.strides
        return np.where(scales > 0, scales, 1)

    @cached_property
    def quantity_bounds(self) -> Floats:
        """2 × quantities: the lower and upper bounds that the constraints imply."""
        max_fraction = 1.0 if self.mass_weight is None else np.inf
        fraction_count = len(self.quantities) - len(self.processes.names)
        bounds = [(0.0, max_fraction)] * fraction_count
        bounds += [AMOUNT_BOUNDS[sign] for sign in self.processes.signs]
        return np.array(bounds).T

    def compute_offsets(self, z: Floats) -> Floats:
        """Return samples × tracers: the fitted values minus `center`."""
        return (np.vstack([self.offsets, self.processes.ratios]).T @ z.T).T

    def compute_mass_cost(self, z: Floats) -> Floats | float:
        if self.mass_weight is None:
            return 0.0
        return (self.mass_weight * (z[:, : len(self.sources)].sum(axis=1) - 1)) ** 2

    def compute_source_variances(self, z: Floats) -> Floats:
        """Return samples × tracers: the variance Σᵢ(fractionᵢ·source_sigmaᵢ)² of a mixture."""
        if self.source_sigma is None:
            return np.zeros((len(z), len(self.tracers)))
        return z[:, : len(self.sources)] ** 2 @ self.source_sigma**2

    def sums(self, names: Sequence[str]) -> Floats:
        width = len(self.sources) + len(self.processes.owners)
        return np.reshape([self.quantities[name] for name in names], (-1, width))


def choose_tracers(sources: Sources, given: Names | None, weighted: Any, present: Any) -> list[str]:
    """Those listed. Otherwise every column of numbers that is not a position; except that once
    weights are given by name, one that has none and is not `present` is a note on the sources."""
    usual = [name for name in sources.measured if not is_position(name)]
    if given is not None:
        wanted = list(names_of(given))
    elif is_by_name(weighted):
        keys = list(map(str, dict(weighted)))
        if matching("mass", keys) and "mass" not in sources.table:
            raise InputError("The weight of the mass is not a tracer's. Give it as mass_weight.")
        named = [sources.table.names[sources.table.find(key)] for key in keys]
        wanted = [name for name in sources.table.names if name in named]
        wanted += [name for name in usual if name not in named and present(name)]
    else:
        wanted = usual
    tracers = list(dict.fromkeys(sources.table.names[sources.table.find(name)] for name in wanted))
    if not 1 <= len(tracers) <= MOST_TRACERS:
        raise InputError(
            f"The sources have {len(tracers)} tracers. Give from 1 to {MOST_TRACERS} columns of "
            "numbers, or choose among them with -t (in Python, tracers=)."
        )
    return tracers


def read_model(
    sources: Sources,
    tracers: list[str],
    fills: Sequence[float],
    *,
    sigma: Any,
    omp_weights: Any,
    mass_weight: Any,
    processes: Any,
    signs: Any,
    groups: Groups,
    source_sigma: Any,
) -> Model:
    values = sources.values(tracers, fills)
    if sigma is not None and omp_weights is not None:
        raise InputError("sigma and omp_weights each set the tracers' weights. Give only one.")
    if sigma is not None:
        weighting, scales = "sigma", per_tracer(sigma, "sigma", tracers, sources.measured)
    else:
        if flat := [name for name, ok in zip(tracers, _varies(values), strict=True) if not ok]:
            raise InputError(
                f"Every source has the same {quoted(flat[0])}, so their spread gives it no scale. "
                "State each tracer's sigma, or leave that one out."
            )
        weighting, scales = "spread", values.std(axis=0, ddof=1)
        if omp_weights is not None:
            weighting = "omp_weights"
            scales /= per_tracer(omp_weights, "omp_weights", tracers, sources.measured)
    if mass_weight is not None:
        mass_weight = _positive(mass_weight, "mass_weight", "For exact mass, leave it out.")

    unused = [name for name in sources.measured if name not in tracers]
    changes, members = read_processes(processes, signs, tracers, unused), sources.groups(groups)
    if both := [name for name in changes.names if name in (*members, *sources.names)]:
        raise InputError(f"{quoted(both[0])} is both a process and a source or group. Rename one.")
    model = Model(
        sources.names, tracers, values, scales, weighting, mass_weight, changes, members, unused
    )
    _check_balance(model)
    if source_sigma is None:
        return model
    return replace(model, source_sigma=read_source_sigma(source_sigma, model))


def read_source_sigma(source_sigma: Any, model: Model) -> Floats:
    """Return sources × tracers, from a table or a number by tracer. An omitted value is zero."""
    deviations = np.zeros(model.values.shape)
    known_tracers = [*model.tracers, *model.unused]
    if is_by_name(source_sigma) and not any(
        np.ndim(value) or is_by_name(value) for _, value in source_sigma.items()
    ):
        for name, value in source_sigma.items():
            index = place_among(name, known_tracers, "tracer")
            deviations[:, index : index + 1] = as_numbers(value, f"source_sigma of {quoted(name)}")
    else:
        table = Sources(source_sigma, least=1)
        for name in table.measured:
            place_among(name, known_tracers, "tracer")
        tracers = [name for name in model.tracers if name in table.table]
        rows = [place_among(name, model.sources, "source") for name in table.names]
        columns = [model.tracers.index(name) for name in tracers]
        deviations[np.ix_(rows, columns)] = table.values(tracers)
    if (deviations < 0).any():
        raise InputError("source_sigma holds a negative number. Give standard deviations.")
    return deviations


def per_tracer(given: Any, what: str, tracers: Sequence[str], others: Sequence[str] = ()) -> Floats:
    """A positive number for each tracer. Those for `others`, which are not in use, are ignored."""
    remedy = "To leave a tracer out, list the others with -t (in Python, tracers=)."
    if not is_by_name(given):
        if np.ndim(given):
            raise InputError(f'Give {what} by name, as in {{"{tracers[0]}": 0.1}}.')
        return np.full(len(tracers), _positive(given, what, ""))
    found = np.full(len(tracers), np.nan)
    for name, value in given.items():
        if matching(str(name), tracers) or not matching(str(name), others):
            place = place_among(name, tracers, "tracer")
            found[place] = _positive(value, f"{what} of {quoted(name)}", remedy)
    if lacking := [name for name, value in zip(tracers, found, strict=True) if np.isnan(value)]:
        raise InputError(f"{what} has no value for {listed(map(quoted, lacking), 'or')}. {remedy}")
    return found


def _positive(given: Any, what: str, remedy: str) -> float:
    value = as_numbers(given, what)
    if value.ndim or not value > 1e-60:
        shown = "not one number" if value.ndim else f"{value:g}"
        raise InputError(f"{what} is {shown}, but must be a positive number. {remedy}".strip())
    return float(value)


def _varies(values: Floats) -> Any:
    return np.ptp(values, axis=0) > 1e-14 * np.abs(values).max(axis=0)


def _check_balance(model: Model) -> None:
    order = model.order[model.strengths[model.order] > 0]
    if len(order) and model.strengths[order[0]] > _STIFFEST * model.strengths[order[-1]]:
        names = [*map(quoted, model.tracers), "the mass"]
        raise InputError(
            f"Against the sources' spread, {names[order[0]]} has over 100 million times the weight "
            f"of {names[order[-1]]}, which would be lost in rounding error. Check their units, "
            "bring their weights closer, or leave one out."
        )

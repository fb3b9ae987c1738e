"""Processes such as remineralization, which change the tracers in fixed ratios."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import as_numbers, check_choice, is_by_name
from tetherfit.core.names import place_among
from tetherfit.core.text import quoted
from tetherfit.solvers.arrays import Floats, Ints

MOST_RATIOS, MOST_EITHER = 10, 4
SIGNS = {"positive": (1.0,), "negative": (-1.0,), "either": (1.0, -1.0)}
AMOUNT_BOUNDS = {"positive": (0.0, np.inf), "negative": (-np.inf, 0.0), "either": (-np.inf, np.inf)}


@dataclass(frozen=True)
class Processes:
    """`ratios` has a row for each set of ratios, and `owners` gives that row's process."""

    names: list[str]
    signs: list[str]
    ratios: Floats
    owners: Ints

    def branches(self) -> list[Floats]:
        """Each way of giving the rows their signs. The rows of one process agree."""
        return [np.array(signs)[self.owners] for signs in product(*map(SIGNS.get, self.signs))]  # type: ignore[arg-type]

    @property
    def membership(self) -> Floats:
        """Processes × rows."""
        return np.eye(len(self.names))[:, self.owners]


def read_processes(
    given: Any, signs: Any, tracers: Sequence[str], unused: Sequence[str]
) -> Processes:
    """Ratios of the sources' `unused` columns are ignored."""
    given = {} if given is None else given
    named = list(given.items()) if hasattr(given, "items") else [("", None)]
    rows, owners = [], []
    for owner, (name, ratios) in enumerate(named):
        for each in ratios if isinstance(ratios, list | tuple) and ratios else [ratios]:
            rows.append(_ratios(name, each, [*tracers, *unused], len(tracers)))
            owners.append(owner)
    names = [str(name) for name, _ in named]

    chosen = ["positive" if isinstance(signs, Mapping) else signs] * len(names)
    for name, sign in signs.items() if isinstance(signs, Mapping) else ():
        chosen[place_among(name, names, "process")] = sign
    for sign in chosen:
        check_choice(sign, "A process's sign", list(SIGNS))
    if len(rows) > MOST_RATIOS or chosen.count("either") > MOST_EITHER:
        raise InputError(
            f"There may be {MOST_RATIOS} sets of ratios, and {MOST_EITHER} processes of either "
            "sign. Leave some out."
        )
    return Processes(names, chosen, np.reshape(rows, (-1, len(tracers))), np.array(owners, np.intp))


def _ratios(name: str, given: Any, tracers: Sequence[str], used: int) -> Floats:
    if not is_by_name(given):
        raise InputError(
            'Give each process a name and its ratios, as in processes={"remineralization": '
            '{"oxygen": -170, "phosphate": 1}}.'
        )
    row = np.zeros(len(tracers))
    for tracer, ratio in given.items():
        what = f"The ratio of {quoted(tracer)} in {quoted(name)}"
        if (value := as_numbers(ratio, what)).ndim:
            raise InputError(f"{what} must be one number. For a range, give a list of dicts.")
        if value:
            row[place_among(tracer, tracers, "tracer")] = value
    if not row[:used].any():
        raise InputError(f"The process {quoted(name)} changes no tracer in use. Give it a ratio.")
    return row[:used]

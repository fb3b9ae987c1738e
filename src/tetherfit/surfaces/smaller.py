"""Models with fewer terms than the full quadratic."""

import re
from collections.abc import Mapping

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import check_choice
from tetherfit.core.names import Names, names_of, place_among
from tetherfit.core.text import quoted
from tetherfit.solvers.arrays import Bools
from tetherfit.surfaces.runs import Runs

ORDERS = ("first", "interactions", "second")
Dropped = Names | Mapping[str, Names] | None


def kept_terms(runs: Runs, order: str, drop: Dropped) -> Bools:
    """Responses × terms: which are in the model."""
    check_choice(order, "order", ORDERS)
    terms = runs.terms
    counts = dict(zip(ORDERS, (terms.q, terms.q + terms.pairs, terms.count), strict=True))
    kept = np.tile(np.arange(terms.count) < counts[order], (len(runs.responses), 1))
    if isinstance(drop, Mapping):
        for response, names in drop.items():
            kept[place_among(response, runs.responses, "response"), _places(runs, names)] = False
    else:
        kept[:, _places(runs, drop)] = False
    if not kept.any(axis=1).all():
        name = runs.responses[kept.any(axis=1).argmin()]
        raise InputError(f"No term is left for {quoted(name)}. Keep one, or leave it out.")
    return kept


def _places(runs: Runs, names: Names | None) -> list[int]:
    """A term may also be written as b:a, a*b, a², a**2 or a:a."""
    terms, factors = runs.terms, runs.factors
    known, places = terms.names(factors), list(range(terms.count))
    for i, j in np.ndindex(terms.q, terms.q):
        if i >= j:
            known.append(f"{factors[i]}:{factors[j]}")
            places.append(terms.q + int(terms.position[i, j]))

    def place(name: str) -> int:
        usual = re.sub(r"\s*[*:×]\s*", ":", re.sub(r"\s*(²|(\*\*|\^)\s*2)$", "^2", name))
        if name not in known and usual in known:
            return places[known.index(usual)]
        return (
            places[known.index(name)]
            if name in known
            else place_among(usual, known[: terms.count], "term")
        )

    return [place(name) for name in names_of(names)]

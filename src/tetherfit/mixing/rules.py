"""Where each source is allowed, and what it costs to use it there."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.expression import Expression, Node
from tetherfit.core.names import place_among
from tetherfit.core.text import quoted
from tetherfit.mixing.model import Model
from tetherfit.mixing.samples import Samples
from tetherfit.solvers.arrays import Floats

GIVEN = -1  # the name of values that the user gave, and that are no column of the samples
_COMPARE = {
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


class Clause(NamedTuple):
    """A number, or a chain of comparisons."""

    sides: Sequence[Node]
    signs: Sequence[str]

    def evaluate(self, values: Mapping[int, Floats], count: int) -> Floats:
        """A comparison is one or zero. Where a value is missing, the result is NaN."""
        with np.errstate(all="ignore"):
            sides = [side.evaluate(values) + np.zeros(count) for side in self.sides]
        if not self.signs:
            return sides[0]
        pairs = zip(self.signs, pairwise(sides), strict=True)
        holds = np.all([_COMPARE[sign](*pair) for sign, pair in pairs], axis=0)
        return np.where(np.isnan(sides).any(axis=0), np.nan, holds)


@dataclass(frozen=True)
class Rule:
    """A number for each sample, for some sources: the best of some alternatives, each of which is
    clauses that must all hold. `inputs` finds each name among the columns."""

    label: str
    members: list[int]
    alternatives: Sequence[Sequence[Clause]]
    inputs: Mapping[int, int]

    def evaluate(self, columns: Floats) -> Floats:
        values = {name: columns[place] for name, place in self.inputs.items()}
        found = [
            [each.evaluate(values, columns.shape[1]) for each in all_] for all_ in self.alternatives
        ]
        return np.max([np.min(clauses, axis=0) for clauses in found], axis=0)


def _parsed(text: str, samples: Samples) -> list[list[Clause]]:
    def split(text: str, word: str) -> list[str]:
        inside = any(f" {word} " in name and name in text for name in samples.names)
        return [text] if inside else re.split(rf"\s+{word}\s+", text)

    def clause(text: str) -> Clause:
        parsed = Expression(text, samples.names, lambda word, _: samples.find(word))
        return Clause(parsed.sides, [sign.kind for sign in parsed.comparisons])

    return [list(map(clause, split(part, "and"))) for part in split(text, "or")]


def read_rules(
    given: Any, what: str, model: Model, samples: Samples, columns: list[Any]
) -> list[Rule]:
    """The rules for each source or group. What they read is added to `columns`."""
    if given is None:
        return []
    if hasattr(given, "get_columns"):
        given = {column.name: column.to_numpy() for column in given.get_columns()}
    if not hasattr(given, "items"):
        raise InputError(
            f'Give {what} by source: a table, or a dict such as {{"{model.sources[0]}": values}}.'
        )
    known = {name: [i] for i, name in enumerate(model.sources)} | model.groups
    rules = []
    for key, value in given.items():
        name = list(known)[place_among(key, list(known), "source or group")]
        label = f"{what} for {quoted(name)}"
        texts = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
        for each in value if texts else [value]:
            if isinstance(each, str):
                clauses = _parsed(each, samples)
                sides = [side for all_ in clauses for clause in all_ for side in clause.sides]
                read = {place: samples.column(place) for side in sides for place in side.places()}
            else:
                clauses = [[Clause([Node("name", 0, GIVEN)], [])]]
                read = {GIVEN: samples.aligned(each, label)}
            inputs = {place: len(columns) + i for i, place in enumerate(read)}
            columns += read.values()
            rules.append(Rule(label, known[name], clauses, inputs))
    return rules


def allowances(rules: Sequence[Rule], columns: Floats, sources: int) -> Floats:
    """Samples × sources: one where all a source's rules hold, zero where not, NaN if unknown."""
    found = np.ones((len(columns[0]), sources))
    for rule in rules:
        values = rule.evaluate(columns)
        if (odd := values[(values != 0) & (values != 1) & ~np.isnan(values)]).size:
            raise InputError(
                f"{rule.label} holds {odd[0]:g}. Give true or false, 1 or 0, or a comparison such "
                'as "pressure > 500".'
            )
        found[:, rule.members] *= values[:, None]
    return found


def penalties_of(rules: Sequence[Rule], columns: Floats, sources: int) -> Floats:
    """Samples × sources. The costs of a source's several penalties add up."""
    found = np.zeros((len(columns[0]), sources))
    for rule in rules:
        values = rule.evaluate(columns)
        if (values < 0).any():
            raise InputError(
                f"{rule.label} holds {np.nanmin(values):g}, but a penalty is zero or more. For one "
                'that starts at a limit, write it as in "max(0, latitude - 20)".'
            )
        found[:, rule.members] = np.hypot(found[:, rule.members], values[:, None])
    return found

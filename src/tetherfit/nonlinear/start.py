"""A model's parameters: their names, where they start, and which are held fixed."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import LARGEST, as_array, as_numbers, is_by_name, place_of, places_of
from tetherfit.core.names import matching, suggestion
from tetherfit.core.text import counted, listed, quoted
from tetherfit.solvers.arrays import Bools, Floats

MOST_PARAMETERS = 2000


@dataclass(frozen=True)
class Start:
    names: list[str]
    values: Floats
    fixed: Bools
    named: bool  # whether the user gave the names

    def hold(self, vector: Any) -> Any:
        """The vector with plain numbers for the fixed parameters, which need no derivative."""
        return np.where(self.fixed, self.values, vector) if self.fixed.any() else vector

    def each(self, vector: Any) -> list[Any]:
        """The same, one parameter at a time."""
        return [
            (self.values if fixed else vector)[i] for i, fixed in enumerate(self.fixed.tolist())
        ]

    def at(self, values: Floats) -> str:
        return listed(
            f"{name} = {value:.6g}" for name, value in zip(self.names, values, strict=True)
        )


def read_start(start: Any, fixed: Any, arguments: Sequence[str] = ()) -> Start:
    """`arguments` are the model's own names for its parameters, if it has any.

    `fixed` is a dict of values, which need no start, or else lists parameters to hold at theirs.
    """
    held = dict(fixed.items()) if is_by_name(fixed) else {}
    if named := is_by_name(start):
        given = {str(name): value for name, value in start.items()}
        given |= {name: 0.0 for name in held if isinstance(name, str) and name in arguments} | given
        names, start = list(given), list(given.values())
    if start is None or (named and any(map(np.ndim, start))):
        raise InputError('start needs one number for each parameter, as in {"a": 1, "b": 0.5}.')
    values = np.atleast_1d(np.array(as_array(start, "start"), float))
    if values.ndim > 1 or not 0 < len(values) <= MOST_PARAMETERS:
        raise InputError(
            f"start has the shape {values.shape}. Give a flat list of 1 to {MOST_PARAMETERS:,} "
            "numbers, or a dict of them by name."
        )
    if not named:
        names = [*arguments, *(f"p{i}" for i in range(len(arguments), len(values)))][: len(values)]
    places = places_of(list(held) if is_by_name(fixed) else () if fixed is None else fixed, names)
    if held:
        values[places] = as_numbers(list(held.values()), "fixed")
    for i in np.flatnonzero(~(np.abs(values) <= LARGEST)).tolist():
        raise InputError(f"The start of {quoted(names[i])} is {values[i]:g}. Give a finite number.")
    return Start(names, values, np.isin(np.arange(len(values)), places), named)


def arguments_of(model: Callable[..., Any]) -> list[str]:
    """The names of a model's arguments after x."""
    gathering = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [each.name for each in _parameters(model)[1:] if each.kind not in gathering]


def required_by(function: Callable[..., Any]) -> list[str]:
    """The names of the arguments that a function must be given."""
    gathering = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [
        a.name for a in _parameters(function) if a.default is a.empty and a.kind not in gathering
    ]


def _parameters(model: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(model).parameters.values())
    except ValueError:  # compiled code may have no signature
        return [inspect.Parameter(name, inspect.Parameter.VAR_POSITIONAL) for name in "xp"]


def calling(model: Callable[..., Any], start: Start) -> Callable[[Any, Any], Any]:
    """The model as a function of x and a vector. Named parameters go by name, if it has names."""
    parameters, names = _parameters(model)[1:], start.names
    kinds, known = {each.kind for each in parameters}, arguments_of(model)
    open_ended = inspect.Parameter.VAR_POSITIONAL in kinds
    any_name = inspect.Parameter.VAR_KEYWORD in kinds and not open_ended
    needed = [name for name in required_by(model) if name in known]
    if start.named and (
        any_name or (any(matching(name, known) for name in names) and not open_ended)
    ):
        for name in names:
            if name not in known and not any_name:
                raise InputError(
                    f"start names {quoted(name)}, which the model does not take."
                    f"{suggestion(name, known)} It takes {listed(map(quoted, known))}."
                )
        if missing := [name for name in needed if name not in names]:
            raise InputError(f"There is no start for {listed(map(quoted, missing))}. Give one.")
        if inspect.Parameter.POSITIONAL_ONLY not in kinds:
            return lambda x, p: model(x, **dict(zip(names, start.each(p), strict=True)))
        order = [place_of(name, names) for name in known if name in names]
        return lambda x, p: model(x, *map(start.each(p).__getitem__, order))
    if len(names) < len(needed) or (len(names) > len(known) and not open_ended):
        raise InputError(
            f"start has {counted(len(names), 'value')}, but after x the model takes "
            f"{listed(map(quoted, known)) or 'nothing'}. Write it as model(x, a, b), and give a "
            "start for each parameter."
        )
    return lambda x, p: model(x, *start.each(p))

"""The options of `tetherfit surface` that ask for the best settings."""

from collections.abc import Callable
from typing import Any

import click

import tetherfit as tt
from tetherfit.cli.common import named_numbers, named_ranges, repeated
from tetherfit.core.errors import InputError

_FORMS = {"maximize": "LOW:HIGH", "minimize": "LOW:HIGH", "target": "LOW:TARGET:HIGH"}
_REGION = ("objective", "radius", "bounds", "fixed")
OPTIONS = (*_FORMS, "importance", "power", "limits", *_REGION)


def goal_options[Command: Callable[..., None]](command: Command) -> Command:
    helps = (
        "A goal: unacceptable below LOW, and fully met from HIGH.",
        "A goal: fully met up to LOW, and unacceptable above HIGH.",
        "A goal: best at TARGET, and unacceptable outside LOW to HIGH.",
    )
    options = [
        *(
            repeated(f"--{kind}", callback=named_ranges, metavar=f"RESPONSE={form}", help=words)
            for (kind, form), words in zip(_FORMS.items(), helps, strict=True)
        ),
        repeated(
            "--importance",
            callback=named_numbers,
            metavar="RESPONSE=N",
            help="A goal's weight (default 1).",
        ),
        repeated(
            "--power",
            callback=named_numbers,
            metavar="RESPONSE=N",
            help="The power of a goal's ramp (default 1).",
        ),
        repeated(
            "--limit",
            "limits",
            callback=named_ranges,
            metavar="RESPONSE=LOW:HIGH",
            help="A hard limit. Either may be left out.",
        ),
        click.option(
            "--objective",
            type=click.Choice(["desirability", "probability"]),
            help="probability maximizes the chance of meeting every limit.",
        ),
        click.option("--radius", type=float, help="Search within so many coded units."),
        repeated(
            "--bound",
            "bounds",
            callback=named_ranges,
            metavar="FACTOR=LOW:HIGH",
            help="Search within this box.",
        ),
        repeated(
            "--fix",
            "fixed",
            callback=named_numbers,
            metavar="FACTOR=VALUE",
            help="A setting to hold.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def best_of(fit: Any, given: dict[str, Any]) -> Any:
    """The best settings, or None if no option asks for them."""
    from tetherfit.core.names import matching
    from tetherfit.core.text import quoted

    if all(value is None for value in given.values()):
        return None
    named = [
        (name, kind, values) for kind in _FORMS for name, values in (given[kind] or {}).items()
    ]
    if not named and not given["limits"]:
        raise InputError("Say what is best, with --maximize, --minimize, --target or --limit.")
    names = [name for name, _, _ in named]
    extras: list[dict[str, float]] = [{} for _ in named]
    for key in ("importance", "power"):
        for name, value in (given[key] or {}).items():
            if not (places := matching(name, names)):
                raise InputError(f"--{key} names {quoted(name)}, which has no goal. Give it one.")
            extras[places[0]][key] = value
    goals = {}
    for (name, kind, values), extra in zip(named, extras, strict=True):
        if None in values or name in goals:
            raise InputError(
                f"{quoted(name)} needs one goal, with all its numbers: {_FORMS[kind]}."
            )
        goals[name] = getattr(tt, kind.title())(*values, **extra)
    region = {key: given[key] for key in _REGION if given[key] is not None}
    return fit.optimize(goals, limits=given["limits"], **region)

"""The error for what cannot be differentiated."""

import numpy as np

from tetherfit.ad.notes import Note, note


class DerivativeError(TypeError):
    """An operation cannot be differentiated. The message names it and the change to make."""


class Conversion(DerivativeError):
    """Something tried to turn a dual into plain numbers."""


class NoAttribute(DerivativeError, AttributeError):
    """Also an AttributeError, so that ``getattr(x, "value", x)`` keeps the derivative."""


def refuse(message: str, kind: type[DerivativeError] = Conversion) -> DerivativeError:
    """An error that counts against the result even if the user's function catches it."""
    note(Note.REFUSAL)
    return kind(message)


def public_name(function: object) -> str:
    """A function as users write it, such as ``np.linalg.solve``."""
    module = getattr(function, "__module__", None) or ""
    name = getattr(function, "__name__", repr(function))
    if vars(np).get(name) is function:
        return f"np.{name}"
    return f"np{module[5:]}.{name}" if module.startswith("numpy.") else name


def no_rule(operation: str) -> DerivativeError:
    return refuse(
        f"{operation} has no derivative rule. Write it with supported operations, or give it a "
        "rule with ad.elementwise_rule, ad.array_rule or ad.linear_rule. If its derivative is not "
        "wanted, pass it ad.constant(x).",
        DerivativeError,
    )

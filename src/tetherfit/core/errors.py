"""What tetherfit raises and warns with."""

import sys
import warnings


class InputError(ValueError):
    """The data or arguments cannot be used. The message gives the cause and the remedy."""


class InfeasibleError(InputError):
    """The constraints cannot all hold. The message names those that conflict."""


class FitError(RuntimeError):
    """A solver could not reach an answer that passes its own check."""


class FitWarning(UserWarning):
    """The data cannot determine part of a result. The message names that part."""


def warn(message: str) -> None:
    """Issue a `FitWarning` that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tetherfit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FitWarning, stacklevel=level)

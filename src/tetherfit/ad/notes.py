"""What happened while a function ran that is no error, but calls for an audit of the result."""

from contextvars import ContextVar
from enum import Enum, auto
from typing import Any

import numpy as np


class Note(Enum):
    OBJECTS = auto()  # NumPy was given an array of objects, on which few of its functions work
    FOREIGN = auto()  # a constant such as a pandas column was taken as a plain array
    REFUSAL = auto()  # a conversion was refused, and the function may have caught the error
    EQUALITY = auto()  # a test for equality held, so a cache or a special case may have been used
    KINK = auto()  # a kink or a pole was hit exactly, so a convention stood in for a slope
    CONSTANT = auto()  # the function dropped a derivative on purpose


# Set for the length of the outermost differentiation. The inner ones add to the same notes.
NOTES: ContextVar[set[Note] | None] = ContextVar("notes", default=None)


def note(what: Note, where: Any = True) -> None:
    """Take a note, if `where` is true anywhere."""
    if (notes := NOTES.get()) is not None and what not in notes and np.count_nonzero(where):
        notes.add(what)

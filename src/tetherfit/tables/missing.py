"""The numbers and texts that a user or a file declares to mean a missing value."""

from collections.abc import Iterable
from numbers import Real

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.names import folded
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.tables.column import Column
from tetherfit.tables.numbers import is_number, value_of

Marker = float | str
Markers = Marker | Iterable[Marker] | None


def parse_markers(missing: Markers) -> tuple[Marker, ...]:
    """Return the markers in `missing`, with each numeral converted to a float."""
    if missing is None:
        return ()
    if isinstance(missing, str) or not isinstance(missing, Iterable):
        missing = [missing]
    markers: list[Marker] = []
    for marker in missing:
        if isinstance(marker, str):
            markers.append(value_of(marker, ".") if is_number(marker) else marker.strip())
        elif isinstance(marker, Real) and not isinstance(marker, bool):
            markers.append(float(marker))
        else:
            raise InputError(
                f'missing must hold numbers or texts, such as [-999, "lost"]; got {marker!r}.'
            )
    return tuple(markers)


def find_marked_cells(column: Column, values: Floats, markers: Iterable[Marker]) -> Bools:
    """Return which rows hold a marker. Numbers match by value, and texts in any letter case."""
    numbers = [marker for marker in markers if not isinstance(marker, str)]
    texts = {folded(marker) for marker in markers if isinstance(marker, str)}
    is_marked = np.isin(values, numbers)
    if texts:
        is_marker_text = np.array([folded(text) in texts for text in column.texts], bool)
        is_marked |= column.rows_with(is_marker_text)
    return is_marked

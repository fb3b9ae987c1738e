"""Detection of undeclared fill values: conventional codes that lie far outside their column."""

import math
import re
from collections.abc import Iterable

import numpy as np

from tetherfit.solvers.arrays import Floats

# The key in a frame's `attrs` that lists its only fill values. An empty list means it has none.
FILL_VALUES_KEY = "fill_values"

_REPEATED_DIGITS = re.compile(r"-?9+(\.9+)?|-(7{3,}|8{3,})(\.[78]+)?|7{4,}|8{4,}")
# The code of well logs, that of ODV, and the limits of 16-bit and 32-bit integers.
_OTHER_CODES = (-999.25, -1e10, -32768, -32767, 32767, 65535, -(2**31), 1 - 2**31, 2**31 - 1)
_MIN_HUGE_CODE = 1e19  # 1e20, -1e34 and netCDF's 9.97e36 are all in use
_MIN_LONG_CODE = 777
_MIN_SHORT_CODE = 99
_MIN_NEGATIVE_CODE = 9
_MAX_CODES_PER_SIDE = 4

# The least distance from a code to the other values, as a multiple of their range.
_HUGE_CODE_GAP_RATIO = 1e6
_LONG_CODE_GAP_RATIO = 1.0
_SHORT_CODE_GAP_RATIO = 3.0
# The same, as a fraction of the code: 9999 is a plausible value beside 9000 and 9100.
_MIN_RELATIVE_GAP = 0.5


def find_fill_value(values: Floats, declared: Iterable[float] | None = None) -> float | None:
    """Return a `declared` fill value in `values`, or else a conventional one far from the rest."""
    if declared is not None:
        return next((value for value in declared if value in values), None)
    if not values.size:
        return None
    minimum = values.item(values.argmin())  # in a small array, several times faster than min
    maximum = values.item(values.argmax())
    if math.isnan(minimum):
        return find_fill_value(values[~np.isnan(values)])
    if not (_is_code(float(minimum)) or _is_code(float(maximum))):
        return None
    distinct = np.unique(values).astype(float)
    extremes = np.union1d(distinct[:_MAX_CODES_PER_SIDE], distinct[-_MAX_CODES_PER_SIDE:])
    codes = sorted(filter(_is_code, extremes.tolist()), key=abs, reverse=True)
    for index, code in enumerate(codes):
        # Larger codes are excluded, so that -999 and 9999 in one column do not hide each other.
        others = distinct[~np.isin(distinct, codes[: index + 1])]
        if others.size and _is_far_outside(code, others):
            return code
    return None


def _is_code(value: float) -> bool:
    if abs(value) >= _MIN_HUGE_CODE or value in _OTHER_CODES:
        return True
    if -_MIN_NEGATIVE_CODE < value < _MIN_SHORT_CODE or str(abs(value))[0] not in "789":
        return False
    spellings = [np.format_float_positional(value, trim="-")]
    if float(np.float32(value)) == value:  # -999.9 in single precision is -999.900024...
        spellings.append(np.format_float_positional(np.float32(value), trim="-"))
    return any(map(_REPEATED_DIGITS.fullmatch, spellings))


def _is_far_outside(code: float, others: Floats) -> bool:
    """Return whether `code` is implausible beside `others`, which are sorted and distinct."""
    gap = max(others[0] - code, code - others[-1])
    value_range = others[-1] - others[0]
    is_only_negative = code < 0 <= others[0]
    if gap < _MIN_RELATIVE_GAP * abs(code):
        return False
    if abs(code) >= _MIN_HUGE_CODE:
        return bool(0 < _HUGE_CODE_GAP_RATIO * value_range < gap)
    if abs(code) >= _MIN_LONG_CODE:
        return bool(is_only_negative or gap > _LONG_CODE_GAP_RATIO * value_range)
    if value_range == 0:  # two levels, such as 20 and 99
        return False
    if abs(code) < _MIN_SHORT_CODE:
        return bool(is_only_negative and gap > _SHORT_CODE_GAP_RATIO * value_range)
    if is_only_negative and gap > np.diff(others).max():
        return True
    return bool(gap > _SHORT_CODE_GAP_RATIO * value_range)

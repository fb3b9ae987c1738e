"""NaNs whose payload records why a value is missing, as R's NA and Stata's missing codes do.

A payload stays with its cell through subsetting, sorting and chunking, so counts by cause need no
separate mask. The tags are in the high bits of the payload, which single precision keeps too.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from tetherfit.solvers.arrays import Bools, Floats, Ints

_QUIET_NAN_BITS = 0x7FF8 << 48
_TAG_SHIFT = 48
_TAG_MASK = 0b111


class MissingCause(IntEnum):
    EMPTY = 0
    FILL_VALUE = 1
    FLAGGED = 2
    OUT_OF_RANGE = 3


def mask_values(values: Any, is_missing: Any, cause: MissingCause) -> Any:
    """Return `values` with a NaN tagged `cause` where `is_missing`. An existing NaN is kept."""
    if not np.any(is_missing):
        return values
    bits = np.array(_QUIET_NAN_BITS | cause << _TAG_SHIFT, np.uint64)
    tagged_nan = bits.view(float)
    if values.dtype == np.float32:
        tagged_nan = tagged_nan.astype(np.float32)
    return np.where(is_missing & (values == values), tagged_nan, values)


def has_cause(values: Floats, cause: MissingCause) -> Bools:
    return np.isnan(values) & (_get_tags(values) == cause)


def count_missing_causes(values: Floats) -> Ints:
    """Return the number of NaNs in `values` for each `MissingCause`."""
    return np.bincount(_get_tags(values[np.isnan(values)]), minlength=len(MissingCause))


def _get_tags(values: Floats) -> Ints:
    tags = np.asarray(values, float).view(np.int64) >> _TAG_SHIFT & _TAG_MASK
    tags[tags >= len(MissingCause)] = MissingCause.EMPTY  # another program's payload
    return tags

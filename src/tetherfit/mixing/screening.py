"""Which of the samples' values are missing. Tables and grids share these rules."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.fill_detection import find_fill_value
from tetherfit.core.flags import FILL_VALUES, FlagRule, GoodFlags, read_fills
from tetherfit.core.tagged_nan import MissingCause, mask_values
from tetherfit.core.text import listed, quoted
from tetherfit.mixing.model import Model
from tetherfit.solvers.arrays import Floats

_MIN_HUGE_VALUE = 1e19  # models fill with 1e20, and netCDF with 9.97e36
# Only a value this large, this far beyond the sources and with so few decimals can be a fill code.
_MIN_CODE_SIZE = 9
_MIN_CODE_TO_SOURCE_RATIO = 2
_MAX_CODE_DECIMALS = 4
_SINGLE_PRECISION_RTOL = 1e-7
# A source may well be 99.9% pure, or have a δ¹³C of -9.
_PLAUSIBLE_SOURCE_RANGE = (-10, 100)


class Screen:
    """The fill values and good flags of one fit, and a record of the flags of unknown scheme."""

    def __init__(self, fill_values: Iterable[float] | None, good_flags: GoodFlags) -> None:
        self.fill_values = FILL_VALUES if fill_values is None else read_fills(fill_values)
        self.good_flags = good_flags
        self._detects_codes = fill_values is None
        self._is_ambiguous_by_name: dict[str, bool] = {}

    def mask_fill_values(self, values: Any, source_values: Floats | None) -> Any:
        """Return floating-point `values` with their fill values masked.

        An undeclared code is judged against `source_values` and not against the other samples, so
        that the result does not depend on chunks.
        """
        minimum = np.fmin.reduce(values, axis=None, initial=np.inf)
        maximum = np.fmax.reduce(values, axis=None, initial=-np.inf)
        codes = list(self.fill_values)
        if self._detects_codes and source_values is not None:
            lower = min(-_MIN_CODE_SIZE, _MIN_CODE_TO_SOURCE_RATIO * source_values.min())
            upper = max(_MIN_CODE_SIZE, _MIN_CODE_TO_SOURCE_RATIO * source_values.max())
            if minimum <= lower or maximum >= upper:
                codes += _find_codes(values[(values <= lower) | (values >= upper)], source_values)
        with np.errstate(over="ignore"):
            fills = np.array(codes, values.dtype)
        fills = fills[(minimum <= fills) & (fills <= maximum)]
        if not len(fills) and float(max(-minimum, maximum)) < _MIN_HUGE_VALUE:
            return values
        is_fill = np.isin(values, fills) | (np.abs(values) >= np.float64(_MIN_HUGE_VALUE))
        return mask_values(values, is_fill, MissingCause.FILL_VALUE)

    def check_sources(self, model: Model) -> None:
        """Raise if a source holds an undeclared fill value."""
        if not self._detects_codes:
            return
        lower, upper = _PLAUSIBLE_SOURCE_RANGE
        for tracer, values in zip(model.tracers, model.values.T, strict=True):
            code = find_fill_value(values)
            if code is not None and not lower < code < upper:
                source = model.sources[values.tolist().index(code)]
                raise InputError(
                    f"Source {quoted(source)} has {quoted(tracer)} = {code:g}, which looks like a "
                    "fill value. Give the real value, or leave that tracer out. If it is real, "
                    "give --no-fill-values (in Python, fill_values=[])."
                )

    def record_rule(self, flag_name: str, rule: FlagRule, flags: Any) -> None:
        """Record flags whose scheme is unknown. `flags` is None if they are not yet in memory."""
        if not rule.is_defined:
            self._is_ambiguous_by_name[flag_name] = flags is not None and rule.is_ambiguous(flags)

    def list_notes(self) -> list[str]:
        if not self._is_ambiguous_by_name:
            return []
        return [
            f"The scheme of the quality flags in {listed(map(quoted, self._is_ambiguous_by_name))} "
            "is not known. Values flagged 3, 4, 7, 8, 9 or with a word such as bad were left out. "
            "If other flags mark bad values, list the good ones, as in --good-flags 1,2 (in "
            "Python, good_flags=[1, 2])."
        ]

    def list_warnings(self) -> list[str]:
        return self.list_notes() if any(self._is_ambiguous_by_name.values()) else []


def _find_codes(distant_values: Any, source_values: Floats) -> list[float]:
    candidates = np.unique(distant_values[np.abs(distant_values) < np.float64(_MIN_HUGE_VALUE)])
    candidates = candidates.astype(float)
    rounded = candidates.round(_MAX_CODE_DECIMALS)
    is_round = np.isclose(candidates, rounded, rtol=_SINGLE_PRECISION_RTOL, atol=0)
    return [
        value
        for value in candidates[is_round].tolist()
        if find_fill_value(np.append(source_values, value)) == value
    ]

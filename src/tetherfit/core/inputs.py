"""Arrays and options from a caller, checked, with errors that name the place."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.names import place_among
from tetherfit.core.text import listed, quoted
from tetherfit.solvers.arrays import Floats, Ints

LARGEST = 1e140  # squares and their sums stay finite
MAX_ALPHA = 0.5  # a larger value is a confidence level, passed by mistake
DEFAULT_CONFIDENCE_LEVEL = 0.95


def as_array(given: Any, what: str) -> Any:
    """An array of real numbers, of any type and not yet checked. It is copied only if need be."""
    try:
        if isinstance(given, np.ma.MaskedArray):
            given = np.ma.filled(given.astype(float), np.nan)
        array = np.asarray(given)
        if array.dtype.kind not in "fiubO":
            raise TypeError
        return array.astype(float) if array.dtype.kind == "O" else array
    except TypeError, ValueError:
        raise InputError(
            f"{what} must be real numbers, in rows of equal length, with none missing."
        ) from None


def as_numbers(given: Any, what: str, finite: bool = True) -> Floats:
    """A new array of floats, with no NaN and, unless `finite` is false, no infinity."""
    array = np.array(as_array(given, what), float)
    if not np.abs(array).max(initial=0) <= (LARGEST if finite else np.inf):
        raise bad_entry(array, what, finite=finite)
    return array


def bad_entry(array: Floats, what: str, first_row: int = 0, finite: bool = True) -> InputError:
    place = np.argwhere(~(np.abs(np.atleast_1d(array)) <= (LARGEST if finite else np.inf)))[0]
    value = np.atleast_1d(array)[tuple(place)]
    place[0] += first_row
    where = f"{what}[{', '.join(map(str, place))}]" if array.ndim else what
    problem = "is NaN" if np.isnan(value) else f"is {value:g}, which is too large to work with"
    remedy = "Correct it, or leave that row out" if array.ndim else "Correct it"
    return InputError(f"{where} {problem}. {remedy}.")


def per_row(given: Any, what: str, count: int, zero: bool = False) -> Floats:
    """A positive number, or one for each row, as an array with one for each row."""
    values = as_numbers(given, what)
    if values.shape not in ((), (count,)):
        raise InputError(
            f"{what} has the shape {values.shape}, but there are {count:,} rows. Give one number, "
            "or one for each row."
        )
    wrong = np.flatnonzero(values < 0 if zero else values < 1 / LARGEST)
    if wrong.size:
        where = f"{what}[{wrong[0]}]" if values.ndim else what
        raise InputError(
            f"{where} is {values.flat[wrong[0]]:g}, but must be {'zero or ' * zero}positive. "
            "Correct it."
        )
    return np.full(count, values)


def place_of(name: object, names: Sequence[str]) -> int:
    """Where a parameter stands."""
    return place_among(name, names, "parameter")


def places_of(which: Any, names: Sequence[str]) -> Ints:
    """Where one or several parameters stand, each given by name or position."""
    keys = [which] if isinstance(which, str) or not np.iterable(which) else list(which)
    if any(isinstance(key, bool | np.bool_) for key in keys):
        raise InputError("Give parameters by name or position, not as True or False.")
    inside = range(-len(names), len(names))
    return np.array(
        [
            key % len(names)
            if isinstance(key, int | np.integer) and int(key) in inside
            else place_of(key, names)
            for key in keys
        ],
        np.intp,
    )


def is_by_name(given: Any) -> bool:
    """Whether it is a dict, or a Series whose labels are more than its positions."""
    series = isinstance(given, pd.Series) and not given.index.equals(pd.RangeIndex(len(given)))
    return series or isinstance(given, Mapping)


def per_parameter(given: Any, what: str, names: Sequence[str], missing: float) -> Floats:
    """From one number, one for each parameter, or some by name. None stands for `missing`."""
    if given is None:
        return np.full(len(names), missing)
    if is_by_name(given):
        values = {place_of(name, names): value for name, value in given.items()}
        given = [values.get(place) for place in range(len(names))]
    if isinstance(given, list | tuple):
        given = [missing if item is None else item for item in given]
    numbers = as_numbers(given, what, finite=bool(np.isfinite(missing)))
    if numbers.ndim > 1 or numbers.size not in (1, len(names)):
        raise InputError(f"{what} has the shape {numbers.shape}. Give one number, or {len(names)}.")
    return np.full(len(names), numbers)


def limits_of(pair: Any, name: object) -> tuple[float, float]:
    """A (lower, upper), in which None is no limit."""
    try:
        lower, upper = (
            blank if end is None else float(end)
            for end, blank in zip(pair, (-np.inf, np.inf), strict=True)
        )
    except TypeError, ValueError:
        lower = upper = np.nan
    if not lower <= upper:
        raise InputError(f"{quoted(name)} has {pair!r}. Give two numbers, the lower first.")
    return lower, upper


def check_alpha(alpha: float) -> None:
    """Reject anything but a significance level, and above all a confidence level such as 0.95."""
    is_number = isinstance(alpha, Real) and not isinstance(alpha, bool)
    if is_number and 0 < alpha <= MAX_ALPHA:
        return
    confidence_level = DEFAULT_CONFIDENCE_LEVEL
    if is_number and MAX_ALPHA < alpha < 1:
        confidence_level = float(alpha)
    elif is_number and 100 * MAX_ALPHA <= alpha < 100:
        confidence_level = float(alpha) / 100
    raise InputError(
        f"alpha is the significance level, and must be in (0, {MAX_ALPHA}]; got "
        f"{alpha if is_number else repr(alpha)}. For a {100 * confidence_level:.10g}% interval, "
        f"pass alpha={1 - confidence_level:.6g}."
    )


def check_interval(interval: object) -> None:
    check_choice(interval, "interval", (None, "confidence", "prediction"))


def check_choice(given: object, what: str, choices: Sequence[str | None]) -> None:
    if not (given is None or isinstance(given, str)) or given not in choices:
        options = listed((quoted(choice) for choice in choices if choice), "or")
        raise InputError(f"{what} is {quoted(given)}. Choose {options}.")

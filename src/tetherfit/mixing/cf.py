"""The netCDF and CF attributes that mark a variable's values as missing or bad.

xarray masks only `_FillValue` and `missing_value`. netCDF4 also masks the default fill value of
the stored type and values beyond the valid range, and compares them all in stored units.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from tetherfit.core.errors import InputError
from tetherfit.core.flags import (
    MISSING_MARKERS_KEY,
    FlagRule,
    GoodFlags,
    is_rejected_meaning,
    normalize_flag,
    parse_scheme,
)
from tetherfit.core.tagged_nan import MissingCause, mask_values
from tetherfit.core.text import listed, quoted
from tetherfit.solvers.arrays import Floats

# From netcdf.h, since a Dataset needs no netCDF4. The floating-point default is masked by its size,
# and bytes have none.
_DEFAULT_FILL_VALUES = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
}
_VALID_RANGE_KEYS = ("valid_range", "valid_min", "valid_max")
_MAX_PACKED_ITEMSIZE = 2  # a limit of so small a type is a stored code
_UNBOUNDED = (-np.inf, np.inf)
_MISSING_VALUE_FLAG = 9

type Variable = xr.Variable[Any, Any]


@dataclass(frozen=True)
class StorageMask:
    """`fill_codes` and `valid_range` are in stored units: value = stored × scale + offset."""

    dtype: np.dtype[Any]  # as stored, after `_Unsigned`
    scale: float
    offset: float
    fill_codes: tuple[float, ...] = ()
    valid_range: tuple[float, float] = _UNBOUNDED

    @property
    def is_packed(self) -> bool:
        return self.scale != 1 or self.offset != 0

    def pack(self, values: Any) -> Any:
        if not self.is_packed:
            return values
        stored = (np.asarray(values, float) - self.offset) / self.scale
        return stored.astype(self.dtype) if self.dtype.kind == "f" else np.rint(stored)

    def can_store(self, values: Any) -> bool:
        """Return whether unpacked `values` are within the range of the stored type."""
        if self.dtype.kind not in "iu":
            return True
        limits = np.iinfo(self.dtype)
        stored = self.pack(np.asarray(values))
        return bool(np.all((limits.min <= stored) & (stored <= limits.max)))

    def apply(self, values: Any) -> Any:
        """Return unpacked floating-point `values`, masked."""
        if not self.fill_codes and self.valid_range == _UNBOUNDED:
            return values
        stored = self.pack(values)
        with np.errstate(over="ignore"):
            is_fill = np.isin(stored, np.array(self.fill_codes, stored.dtype))
        values = mask_values(values, is_fill, MissingCause.FILL_VALUE)
        is_invalid = (stored < self.valid_range[0]) | (stored > self.valid_range[1])
        return mask_values(values, is_invalid, MissingCause.OUT_OF_RANGE)


def decode_variable(name: str, variable: Variable) -> Variable:
    """Return the variable unpacked, in case its file was opened without decoding."""
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        return xr.conventions.decode_cf_variable(
            name, variable, decode_times=False, decode_timedelta=False
        )


def read_mask(
    name: str, variable: Variable, source_values: Floats | None
) -> tuple[StorageMask, list[str]]:
    """Return the mask of a decoded variable, and a warning for each attribute that it ignores."""
    encoding = variable.encoding
    declared_dtype = np.dtype(encoding.get("dtype", variable.dtype))
    dtype = declared_dtype
    if declared_dtype.kind == "i" and encoding.get("_Unsigned") == "true":
        dtype = np.dtype(f"u{declared_dtype.itemsize}")
    scale = float(np.ravel(encoding.get("scale_factor", 1))[0])
    offset = float(np.ravel(encoding.get("add_offset", 0))[0])
    mask = StorageMask(dtype, scale, offset)

    codes = _convert_unsigned(_read_numbers(encoding.get("missing_value")), declared_dtype, dtype)
    default_fill = _DEFAULT_FILL_VALUES.get(declared_dtype.str[1:])
    if default_fill is not None and "source" in encoding and "_FillValue" not in encoding:
        codes += _convert_unsigned(np.array([default_fill]), declared_dtype, dtype)
    for marker in encoding.get(MISSING_MARKERS_KEY, ()):
        # A marker that no unpacked value can equal is a stored code, as ncdump shows it.
        codes.append(float(mask.pack(marker)) if mask.can_store(marker) else marker)
    mask = replace(mask, fill_codes=tuple(codes))

    valid_range, cautions = _read_valid_range(name, variable.attrs, mask, declared_dtype)
    if valid_range != _UNBOUNDED and _is_stale(valid_range, mask, variable, source_values):
        cautions.append(
            f"The valid range of {quoted(name)} (valid_range, valid_min or valid_max) is in other "
            "units than the sources, so it was ignored. Check that the samples and the sources "
            "have the same units, and delete that attribute."
        )
        return mask, cautions
    return replace(mask, valid_range=valid_range), cautions


def _read_valid_range(
    name: str, attrs: dict[Any, Any], mask: StorageMask, declared_dtype: np.dtype[Any]
) -> tuple[tuple[float, float], list[str]]:
    """Return the range in stored units. As netCDF4 does, ignore a limit of an unsuitable type."""
    limits = {}
    cautions = []
    for key in _VALID_RANGE_KEYS:
        if key not in attrs:
            continue
        numbers = _read_numbers(attrs[key])
        with np.errstate(invalid="ignore", over="ignore"):
            is_exact = np.array_equal(numbers.astype(declared_dtype), numbers)
        if not (len(numbers) and is_exact):
            cautions.append(
                f"The {key} of {quoted(name)} was ignored, as netCDF4 ignores it: the variable's "
                f"type, {declared_dtype.name}, cannot hold it exactly. Convert it to that type."
            )
        elif mask.dtype.kind in "iu" and numbers.dtype.kind == "f" and mask.can_store(numbers):
            # Against CF, some packed files give their limits unpacked. As stored codes, those
            # would mask nearly every value.
            limits[key] = mask.pack(numbers).tolist()
        else:
            limits[key] = _convert_unsigned(numbers, declared_dtype, mask.dtype)
    if len(limits.get("valid_range", ())) == 2:
        return (limits["valid_range"][0], limits["valid_range"][1]), cautions
    return (limits.get("valid_min", [-np.inf])[0], limits.get("valid_max", [np.inf])[0]), cautions


def _is_stale(
    valid_range: tuple[float, float],
    mask: StorageMask,
    variable: Variable,
    source_values: Floats | None,
) -> bool:
    """Return whether the range is in other units: xarray keeps attributes through arithmetic.

    Arithmetic drops the encoding, so a variable that has kept it needs stronger evidence.
    """
    is_as_read = "source" in variable.encoding
    if not is_as_read and mask.dtype.kind == "f":
        limits = [_read_numbers(variable.attrs.get(key)) for key in _VALID_RANGE_KEYS]
        if any(limit.dtype.itemsize <= _MAX_PACKED_ITEMSIZE for limit in limits):
            return True
    if source_values is None:
        return False
    is_below = mask.pack(source_values) < valid_range[0]
    is_above = mask.pack(source_values) > valid_range[1]
    if is_as_read:
        return bool(is_below.all() or is_above.all())
    return bool(2 * np.count_nonzero(is_below | is_above) > len(source_values))


def _read_numbers(attribute: Any) -> Any:
    """Return an attribute as a flat array, which is empty unless it holds numbers."""
    numbers = np.ravel(attribute)
    return numbers if numbers.dtype.kind in "fiu" else np.zeros(0)


def _convert_unsigned(
    numbers: Any, declared_dtype: np.dtype[Any], dtype: np.dtype[Any]
) -> list[float]:
    if dtype != declared_dtype:
        numbers = numbers.astype(declared_dtype).astype(dtype)
    return numbers.tolist()


def decode_flags(name: str, flags: Variable, target: Variable) -> Variable:
    """Return the flags, on some or all of the dimensions of `target`."""
    if flags.encoding.get("_FillValue") == _MISSING_VALUE_FLAG:  # xarray has made it NaN
        flags = flags.copy(data=xr.DataArray(flags).fillna(_MISSING_VALUE_FLAG).data)
    other_dims = [dim for dim in flags.dims if dim not in target.dims]
    if any(flags.sizes[dim] != 1 for dim in other_dims):
        raise InputError(
            f"The flags {quoted(name)} vary along {listed(map(quoted, other_dims))}, but their "
            "variable does not. Give both the same dimensions, or drop the flags."
        )
    return flags.isel(dict.fromkeys(other_dims, 0))


def is_quality_flag(variable: Variable) -> bool:
    """Return whether an ancillary variable holds quality flags, and not errors or provenance."""
    if _read_scheme(variable) is not None:
        return True
    meanings = _read_meanings(variable)
    if meanings:
        return any(map(is_rejected_meaning, meanings.values()))
    standard_name = str(variable.attrs.get("standard_name"))
    is_flag = standard_name.endswith(("status_flag", "quality_flag"))
    return is_flag and "flag_masks" not in variable.attrs


def read_flag_rule(
    target_name: str, flags: Variable, name_scheme: str | None, good_flags: GoodFlags
) -> FlagRule:
    """Return the rule for `flags`. Their attributes override the scheme that their name implies."""
    meanings = _read_meanings(flags)
    scheme = _read_scheme(flags)
    if not any(map(is_rejected_meaning, meanings.values())):
        return FlagRule(target_name, scheme or name_scheme, good_flags)
    return FlagRule(target_name, scheme, good_flags, meanings)


def _read_scheme(flags: Variable) -> str | None:
    return parse_scheme(str(flags.attrs.get("conventions", flags.attrs.get("Conventions", ""))))


def _read_meanings(flags: Variable) -> dict[str, str]:
    values = flags.attrs.get("flag_values", [])
    values = values.replace(",", " ").split() if isinstance(values, str) else np.ravel(values)
    meanings = " ".join(map(str, np.ravel(flags.attrs.get("flag_meanings", "")))).split()
    if len(values) != len(meanings):
        return {}
    return dict(zip(map(normalize_flag, values), meanings, strict=True))

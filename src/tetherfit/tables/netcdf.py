"""A netCDF file as a lazy Dataset, in chunks that keep memory flat."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any

from tetherfit.core.errors import InputError
from tetherfit.core.flags import MISSING_MARKERS_KEY
from tetherfit.core.text import quoted

_CELLS = 500_000


def open_grid(path: Path, missing: Sequence[float | str] = ()) -> Any:
    """Open the file. The numbers in `missing` mean a missing value in every variable."""
    if not all(map(find_spec, ("dask", "netCDF4", "xarray"))):
        raise InputError(
            'netCDF files need xarray, Dask and netCDF4. In the clone, run: pip install ".[grid]"'
        )
    import xarray as xr

    try:
        # xarray warns of legal attributes, such as a missing_value beside a _FillValue.
        with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
            # Times are only copied, so no calendar has to be understood.
            grid = xr.open_dataset(
                path.resolve(), engine="netcdf4", decode_times=False, decode_timedelta=False
            )
    except OSError as error:
        raise InputError(
            f"Cannot open {quoted(path)} as netCDF: {error.strerror}. Check the path and the file."
        ) from None
    numeric_variables = [each for each in grid.variables.values() if each.dtype.kind in "fiub"]
    markers = [marker for marker in missing if not isinstance(marker, str)]
    for variable in numeric_variables if markers else ():
        variable.encoding[MISSING_MARKERS_KEY] = markers
    widest = max(numeric_variables, key=lambda variable: variable.size, default=None)
    if widest is None or not widest.size:
        raise InputError(f"{quoted(path.name)} holds no numbers, so there is nothing to unmix.")
    chunked = grid.chunk(dict(zip(widest.dims, _chunks(widest), strict=True)))
    chunked.set_close(grid.close)
    return chunked


def _chunks(variable: Any) -> list[int]:
    """Whole chunks of the file where they fit, so that none is unpacked twice, and long rows."""
    sizes = list(variable.encoding.get("chunksizes") or [1] * variable.ndim)
    for axis in range(len(sizes)):
        sizes[axis] = max(1, min(sizes[axis], 2 * _CELLS * sizes[axis] // prod(sizes)))
    for axis in reversed(range(len(sizes))):
        sizes[axis] = min(variable.shape[axis], sizes[axis] * max(1, _CELLS // prod(sizes)))
    return sizes

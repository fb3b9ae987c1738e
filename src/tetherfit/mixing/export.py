"""All of a mixture's results side by side, as a table or a Dataset."""

import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from tetherfit.core.flags import is_position

if TYPE_CHECKING:
    from tetherfit.mixing.grid import Cells

_COMPANIONS = ("bounds", "climatology", "grid_mapping", "geometry")  # they name other variables


class Part(NamedTuple):
    """A column of results. A flag is one or zero, or NaN where there is no answer."""

    name: str
    values: Any
    meaning: str = ""
    units: str | None = None
    flag: bool = False


def _renamed(parts: Sequence[Part], taken: Iterable[Any]) -> list[Part]:
    found, used = [], {str(name) for name in taken}
    for part in parts:
        while part.name in used:
            part = part._replace(name=f"{part.name}_fit")
        used.add(part.name)
        found.append(part)
    return found


def to_frame(parts: Sequence[Part], given: pd.DataFrame) -> pd.DataFrame:
    results = {
        part.name: (part.values.astype("Int8") if part.flag else part.values).array
        for part in _renamed(parts, given.columns)
    }
    both = [given.reset_index(drop=True), pd.DataFrame(results)]
    return pd.concat(both, axis=1).set_axis(parts[0].values.index)


def _copy_variable(variable: Any) -> Any:
    """Return a copy of an input variable, with an encoding that xarray can write."""
    variable = variable.copy(deep=False)
    if variable.dtype == object:  # xarray must see text to choose its type
        variable = variable.compute()
    encoding = variable.encoding
    # xarray reads any number of fill values as NaN, but writes only one.
    if "missing_value" in encoding:
        missing_values = np.ravel(encoding.pop("missing_value"))
        if "_FillValue" not in encoding and missing_values.dtype.kind in "fiu":
            encoding["_FillValue"] = missing_values[0]
    encoding.pop("coordinates", None)
    variable.attrs.pop("ancillary_variables", None)  # they are not copied
    return variable


def to_dataset(parts: Sequence[Part], cells: Cells) -> Any:
    """In a file, results have the precision of the tracers, and flags take a byte."""
    import xarray as xr

    source, variables = cells.dataset, cells.dataset.variables
    coords = cells.coords | {
        name: variable
        for name, variable in variables.items()
        if name not in cells.coords and is_position(str(name)) and {*variable.dims} <= {*cells.dims}
    }
    notes = [variable.attrs | variable.encoding for variable in variables.values()]
    named = {note[key] for note in notes for key in _COMPANIONS if note.get(key) in variables}
    mapping = {key: note[key] for note in notes for key in note.keys() & {"grid_mapping"}}
    found = xr.Dataset(
        {name: _copy_variable(variables[name]) for name in named - {*coords}},
        {name: _copy_variable(variables[name]) for name in coords},
    )
    found.attrs["source"] = f"tetherfit {version('tetherfit')}"
    found.encoding["unlimited_dims"] = {*source.encoding.get("unlimited_dims", ())} & {*cells.dims}

    legal = [part._replace(name=re.sub(r"^\W|[/\x00-\x1f\x7f]", "_", part.name)) for part in parts]
    for name, values, meaning, units, flag in _renamed(legal, [*found.variables, *cells.dims]):
        attrs = {key: text for key, text in (("long_name", meaning), ("units", units)) if text}
        encoding = {"dtype": "int8", "_FillValue": -1} if flag else {}
        if values.dtype == np.float64 and cells.single and not flag:
            encoding = {"dtype": "float32"}
        found[name] = xr.Variable(
            values.dims, values.data, values.attrs | attrs | mapping, encoding
        )
    return found

"""Columns of data: a table's errors and complete rows, and the index of pandas objects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError, warn
from tetherfit.core.fill_detection import FILL_VALUES_KEY, find_fill_value
from tetherfit.core.inputs import as_array, per_row
from tetherfit.core.names import label_of
from tetherfit.core.noise import Noise, read_noise
from tetherfit.core.table import Table
from tetherfit.core.text import counted, listed, quoted
from tetherfit.solvers.arrays import Bools, Floats, Ints


def errors_from(source: Table, given: Any, what: str, zero: bool = False) -> Floats | None:
    """A value for each row, from a column's name, a number or an array. NaN is a missing cell."""
    if given is None:
        return None
    if not isinstance(given, str):
        shared_index(**{"The table": source.rows.index.to_series(), what: given})
        values = np.array(as_array(given, what), float)
        blank = np.isnan(values)
        return np.where(blank, np.nan, per_row(np.where(blank, 1, values), what, len(source), zero))
    values = source.numbers([given])[:, 0]
    if (wrong := np.flatnonzero(values < 0 if zero else values <= 0)).size:
        raise InputError(
            f"{source.cell(given, int(wrong[0]))} holds {values[wrong[0]]:g}, but {what} must be "
            f"{'zero or ' * zero}positive. Correct it, or leave the cell empty."
        )
    return values


def complete_rows(source: Table, missing: Mapping[str, Bools]) -> tuple[Ints, list[str], list[Any]]:
    """The rows with nothing missing, notes on the reading and on the others, and their labels."""
    source.check_fill_values()
    gaps = np.any([np.zeros(len(source), bool), *missing.values()], axis=0)
    kept, dropped = np.flatnonzero(~gaps), np.flatnonzero(gaps)
    columns = listed((quoted(name) for name, blank in missing.items() if blank.any()), "or")
    if not kept.size:
        cause = f"Every row lacks a value of {columns}" if columns else "The table has no rows"
        raise InputError(f"{cause}, so there is nothing to fit.")
    notes = list(source.rows.notes)
    if dropped.size:
        rows = source.rows.listed(dropped.tolist())
        notes.append(f"Left out {counted(len(dropped), 'row')} with no value of {columns}: {rows}.")
    return kept, notes, source.rows.index[dropped].tolist()


def rows_and_noise(
    source: Table, missing: Mapping[str, Bools], sigma: Any, weights: Any, cov: Any
) -> tuple[Ints, list[str], list[Any], Noise]:
    """As `complete_rows`, counting a missing error too; and the noise of those rows."""
    missing, errors = dict(missing), []
    for what, given in (("sigma", sigma), ("weights", weights)):
        errors.append(values := errors_from(source, given, what))
        if values is not None:
            key = given if isinstance(given, str) else what
            missing[key] = np.isnan(values) | missing.get(key, False)
    kept, notes, left_out = complete_rows(source, missing)
    if cov is not None and (cov := as_array(cov, "cov")).shape == (len(source),) * 2:
        cov = cov[np.ix_(kept, kept)]
    sigma, weights = (a if a is None else a[kept] for a in errors)
    return kept, notes, left_out, read_noise(len(kept), sigma, weights, cov)


def errors_of_new_rows(table: Any, sigma: Any, weights: Any) -> tuple[Floats | None, Floats | None]:
    source = Table(table)
    return errors_from(source, sigma, "sigma"), errors_from(source, weights, "weights")


def shared_index(**given: Any) -> Any:
    """Rows pair by position, so pandas objects that label them differently are a mistake."""
    indexes = [
        (name, a.index) for name, a in given.items() if isinstance(a, pd.Series | pd.DataFrame)
    ]
    for name, index in indexes[1:]:
        if len(index) == len(indexes[0][1]) and not index.equals(indexes[0][1]):
            raise InputError(
                f"{indexes[0][0]} and {name} label their rows differently. Align them, or pass "
                ".to_numpy() to pair the rows by position."
            )
    return indexes[0][1] if indexes else None


def check_argument_fill_values(name: str, argument: Any, values: Any = None) -> None:
    """Raise if a fit's `argument` is a Series or DataFrame that holds a fill value, such as -999.

    Any other type has no `attrs` in which to declare the value a measurement, so its `values`,
    if they are given as an array of numbers, cause only a warning.
    """
    if isinstance(argument, pd.DataFrame):
        declared = argument.attrs.get(FILL_VALUES_KEY)
        cells = argument.to_numpy()
        if cells.dtype.kind not in "fiu":
            argument = argument.select_dtypes("number")
            cells = argument.to_numpy(float, na_value=np.nan)
        for key, column in zip(argument.columns.tolist(), cells.T, strict=True):
            _check_column(f"Column {quoted(key)} of {name}", column, argument.index, declared)
    elif isinstance(argument, pd.Series):
        column = argument.to_numpy()
        if column.dtype.kind in "fiu":
            _check_column(name, column, argument.index, argument.attrs.get(FILL_VALUES_KEY))
    elif isinstance(values, np.ndarray) and values.dtype.kind in "fi":
        fill_value = find_fill_value(values)
        if fill_value is not None:
            index = ", ".join(map(str, np.argwhere(values == fill_value)[0]))
            warn(
                f"{name}[{index}] is {label_of(float(fill_value))}, which looks like a fill "
                "value, and is fitted. If it means a missing value, leave out its rows."
            )


def _check_column(
    subject: str, values: Floats, index: pd.Index[Any], declared: list[float] | None
) -> None:
    fill_value = find_fill_value(values, declared)
    if fill_value is None:
        return
    code = label_of(float(fill_value))
    raise InputError(
        f"{subject} holds {code} in row index {listed(index[values == fill_value], most=12)}, "
        "which looks like a fill value. If it means a missing value, leave out those rows of every "
        f"argument, as table.replace({code}, numpy.nan).dropna(subset=fitted_columns) does. If it "
        f'is a measurement, set table.attrs["{FILL_VALUES_KEY}"] = [] on the frame or Series.'
    )

"""The one reader: a CSV file or a workbook, as people save it, to a data frame."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.fill_detection import FILL_VALUES_KEY
from tetherfit.core.flags import FILL_VALUES, GoodFlags, parse_good_flags, read_fills
from tetherfit.core.names import label_of
from tetherfit.core.source import SOURCE, Source, checksum, rows_listed
from tetherfit.core.text import counted, listed, quoted
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.tables import cruise
from tetherfit.tables.body import Body
from tetherfit.tables.column import Column
from tetherfit.tables.header import find_header
from tetherfit.tables.missing import Markers, parse_markers
from tetherfit.tables.numbers import padded, readings
from tetherfit.tables.runs import Totals, find_runs
from tetherfit.tables.sheet import MAX_BYTES, Sheet, read_sheets
from tetherfit.tables.write import unguarded


class Reading(NamedTuple):
    """See `read_table`."""

    sheet: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    totals: Totals = True
    good_flags: GoodFlags = None
    fill_values: Sequence[float] | None = None
    missing: Markers = None
    skip_rows: int | Iterable[int] = ()


class SeveralSheets(InputError):
    """`found` says what they are, without the remedy."""

    def __init__(self, found: str) -> None:
        super().__init__(f"{found} Name one with --sheet (in Python, sheet=).")
        self.found = found

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.found,)


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header_row: int | None = None,
    totals: Totals = True,
    good_flags: GoodFlags = None,
    fill_values: Iterable[float] | None = None,
    missing: Markers = None,
    skip_rows: int | Iterable[int] = (),
) -> pd.DataFrame:
    """Read a table from a CSV file, a workbook, a WHP-Exchange file or an ODV export.

    The encoding, separator, decimal mark and header row are found from the file. Titles, notes,
    units and totals are skipped, and a fit's summary says so. A cell of text among numbers stays
    text, and is an error only when that column is fitted.

    Parameters
    ----------
    path
        A workbook if it ends in .xlsx, .xlsm, .xlsb, .xls or .ods, and otherwise text.
    sheet
        The sheet to read. It is needed only when several sheets hold tables.
    decimal
        The decimal mark. It is needed only when the file does not settle what 1,234 means.
    header_row
        The row that names the columns, counting from 1, should the wrong one be found.
    totals
        Whether to skip rows whose numbers are sums, means or other statistics of the runs. False
        keeps them. "checked" skips them, but keeps a row that has a name and no numbers.
    good_flags
        The quality flags of the values to keep, by default those that the file's scheme calls good.
        Other values become NaN.
    fill_values
        The only numbers to treat as fill values, in place of the conventional ones such as -999.
        In a cruise file they become NaN, and in any other a fit refuses them. Give ``[]`` if such
        numbers are measurements.
    missing
        Numbers or texts that mean a missing value in any column, such as ``[-999, "lost"]``.
    skip_rows
        Rows below the header to skip, numbered from 1 as in a spreadsheet.
    """
    fills = None if fill_values is None else read_fills(fill_values)
    reading = Reading(sheet, decimal, header_row, totals, good_flags, fills, missing, skip_rows)
    return read_with_cells(path, reading)[0]


def read_with_cells(
    path: str | os.PathLike[str], reading: Reading
) -> tuple[pd.DataFrame, Callable[[], pd.DataFrame]]:
    """The table, and a way to get its cells as they were typed, in which 007 is not 7."""
    row = reading.header_row
    if reading.decimal not in (None, ".", ","):
        raise InputError(f'The decimal mark is {quoted(reading.decimal)}. Choose "." or ",".')
    if reading.totals not in (True, False, "checked"):
        raise InputError(f'totals is {reading.totals!r}. Choose True, False or "checked".')
    if row is not None and not (isinstance(row, int | np.integer) and 0 < row <= MAX_BYTES):
        raise InputError(f"header_row is {row!r}. Give a row's number, counting from 1.")
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read_table takes the path of a file, not {type(path).__name__}.")
    file, tables = Path(path).name, []
    for page in read_sheets(Path(path), reading.sheet, row and row - 1):
        header = find_header(page.rows, page.start) if page.header is None else page.header
        if header is not None and header < len(page.rows) - 1 and page.rows[header]:
            tables.append((page, header))
    if not tables:
        raise InputError(
            f"{quoted(file)} holds no table{f' at row {row}' if row else ''}. "
            "It needs a row of column names, and below it a row of numbers for each run."
        )
    if len(tables) > 1:
        raise SeveralSheets(
            f"{quoted(file)} has tables in {listed(page.origin for page, _ in tables)}."
        )
    return _to_frame(*tables[0], file, reading)


def _to_frame(
    page: Sheet, header: int, file: str, reading: Reading
) -> tuple[pd.DataFrame, Callable[[], pd.DataFrame]]:
    body = Body(page, header, file, reading.decimal)
    first_row, decimal = body.first_row, reading.decimal
    titles = [" ".join(label_of(head).split()) for head in padded(body.heads, len(body.columns))]
    names = [unguarded(title) or f"column {i + 1}" for i, title in enumerate(titles)]
    user_markers = parse_markers(reading.missing)
    markers = dict.fromkeys([*user_markers, *page.markers])
    marker_counts = body.mask_markers(user_markers, page.markers) if markers else []
    keep, totals = find_runs(
        body,
        reading.totals if reading.totals == "checked" else bool(reading.totals),
        _parse_skip_rows(reading.skip_rows),
    )
    values, words, marks = body.values, body.words, body.marks
    filled = (body.numbers | words) & keep
    frame, grouped = {}, []
    for i, (name, cells, mark) in enumerate(zip(names, body.columns, marks, strict=True)):
        rows = [] if decimal else [row for row in cells.ambiguous(mark) if keep[row]]
        if rows and (mark is None or _out_of_scale(np.where(keep, values[i], np.nan), rows)):
            either = listed((f"{value:g}" for value in readings(cells[rows[0]]).values()), "or")
            raise InputError(
                f"Column {quoted(name)}, row {first_row + rows[0]} of {quoted(file)}, holds "
                f"{quoted(cells[rows[0]])}, which could be {either}. Correct it, or give the "
                'decimal mark with --decimal "." or "," (in Python, decimal=).'
            )
        if rows:
            grouped.append(f"{quoted(cells[rows[0]])} in {quoted(name)} as {values[i, rows[0]]:g}")
        if filled[i].any() or titles[i]:
            frame[i] = _column(cells, values[i], words[i], keep)

    table = pd.DataFrame(frame, copy=False)
    table.columns = pd.Index([names[i] for i in frame])
    merged = [(names[i], row + 1) for row, i in page.merged if row > header and i in frame]
    how = [page.origin]
    how += ["with decimal commas"] if "," in marks else []
    how += [f"with the header in row {header + 1}"] if header else []
    notes = [f"Read {counted(len(table), 'row')} of {quoted(file)}: {', '.join(how)}."]
    if skipped := (first_row + np.flatnonzero((words | body.numbers).any(axis=0) & ~keep)).tolist():
        notes.append(f"Skipped as units, notes or totals: {rows_listed(skipped)}.")
    if grouped:
        notes.append(f"Read thousands separators, such as {listed(grouped)}.")
    if merged:
        notes.append(f"Filled merged cells down in {listed(map(quoted, dict(merged)))}.")
    fill_values: Sequence[float] = FILL_VALUES
    if reading.fill_values is not None:
        fill_values = tuple(reading.fill_values)
        table.attrs[FILL_VALUES_KEY] = list(fill_values)
    fills, flagged, remarks = cruise.blank_bad_values(
        table, reading.good_flags, fill_values, body.is_cruise
    )
    for name, count in zip(names, marker_counts, strict=False):
        if count:
            fills[name] = fills.get(name, 0) + count
    if any(marker_counts):
        marker_list = listed((quoted(label_of(marker)) for marker in markers), "or")
        notes.append(f"Read {counted(sum(marker_counts), 'cell')} of {marker_list} as missing.")
    is_workbook = page.separator is None
    twins = {names[i]: body.columns[i].find_twins(values[i], keep, is_workbook) for i in frame}
    table.attrs[SOURCE] = Source(
        file=file,
        notes=notes + remarks,
        header_row=header + 1,
        gaps=[row - i for i, row in enumerate(np.flatnonzero(~keep).tolist())],
        merged=merged,
        totals=totals,
        twins={name: pair for name, pair in twins.items() if pair},
        fills=fills,
        flagged=flagged,
        good_flags=_list_good_flags(reading.good_flags),
        width=table.shape[1],
        checksum=checksum(table),
    )

    def typed() -> pd.DataFrame:
        columns = body.as_text()
        cells = {i: columns[i].typed(marks[i] or ".")[keep] for i in frame}
        return pd.DataFrame(cells, dtype=object).set_axis(table.columns, axis=1)

    return table, typed


def _list_good_flags(good_flags: GoodFlags) -> list[str] | None:
    return None if good_flags is None else sorted(parse_good_flags(good_flags))


def _parse_skip_rows(skip_rows: int | Iterable[int]) -> list[int]:
    numbers = list(skip_rows) if isinstance(skip_rows, Iterable) else [skip_rows]
    if not all(isinstance(number, int | np.integer) for number in numbers):
        raise InputError(f"skip_rows must hold row numbers, such as [12, 13]; got {skip_rows!r}.")
    return numbers


def _out_of_scale(values: Floats, grouped: list[int]) -> bool:
    """Whether cells read as thousands dwarf the rest of their column, as a mistyped mark would."""
    rest = np.abs(np.delete(values, grouped))
    return bool(0 < 30 * np.nanmax(rest, initial=0) < np.abs(values[grouped]).min())


def _column(cells: Column, values: Floats, words: Bools, keep: Bools) -> Any:
    """Whole numbers, real numbers, or, if there is any text, numbers and text as they come."""
    if (words & keep).any():
        mixed = cells.spread([unguarded(text.strip()) for text in cells.texts], None, object)
        mixed[~words] = values[~words]
        return mixed[keep]
    values = values[keep]
    whole = (values == values.round()).all() and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if whole else values

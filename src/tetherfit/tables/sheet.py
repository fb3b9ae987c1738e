"""A file as sheets of cells, before anything is made of them."""

import csv
import io
import math
import re
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from tetherfit.core.errors import InputError
from tetherfit.core.names import label_of
from tetherfit.core.text import listed, quoted
from tetherfit.tables.cruise import Preamble, parse_cruise_text
from tetherfit.tables.lines import Lines, split
from tetherfit.tables.missing import Marker
from tetherfit.tables.numbers import Cell, Row, count_numbers

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_BYTES = 2**30
SAMPLE = 300  # the rows from which a file's layout is judged
_SHORT = 50_000  # characters below those rows, up to which splitting them is the quicker way
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


class Sheet(NamedTuple):
    """Rows of cells, as a spreadsheet would number them, and words for where they came from."""

    rows: Sequence[Row]
    origin: str
    separator: str | None = None
    merged: tuple[tuple[int, int], ...] = ()  # the (row, column) of each cell merged downwards
    header: int | None = None  # if the user or the format settles it
    start: int = 0  # or else the first row that may be the header
    rest: Lines | None = None  # of a long text file: what lies below `rows`
    preamble: Preamble | None = None
    markers: tuple[Marker, ...] = ()  # of missing values, as the file declares them


def read_sheets(path: Path, sheet: str | None, header: int | None) -> list[Sheet]:
    """The one sheet of a text file, or those of a workbook's named sheet or visible sheets."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                f"{quoted(path)} is over the limit of 1 GiB. Load the columns that you need with "
                "pandas or polars, and pass the frame instead."
            )
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {quoted(path)}: {error.strerror}. Check the path.") from None
    if path.suffix.lower() in WORKBOOKS:
        return [page._replace(header=header) for page in _sheets(data, path.name, sheet)]
    if sheet is not None:
        raise InputError(f"{quoted(path.name)} is not a workbook, so it has no sheets to name.")
    return [_delimited(data, path.name, header)]


def _delimited(data: bytes, name: str, header: int | None) -> Sheet:
    from charset_normalizer import from_bytes

    # Tables are not prose: ranked as prose, UTF-8 with a few minus signs loses to Windows-1252.
    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    decoded = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    text = str(decoded).rstrip("\0")
    if decoded is None or 3 * text.count("\0", 0, 1000) > len(text[:1000]):
        raise InputError(
            f"{quoted(name)} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. "
            f"Save it as CSV UTF-8 "
            f"or, if it is a workbook, end its name with {listed(WORKBOOKS, 'or')}."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    text = normalize("NFC", text.replace("\0", " "))  # fixed-width exports pad with NUL
    cruise = parse_cruise_text(text)
    if cruise is not None:
        text = cruise.text
        header = cruise.header_index if header is None else header
    start = _below_comments(text) if header is None else header
    top = [line[0] for line in islice(re.finditer(".*\n|.+", text), start + SAMPLE)]
    separator, size = _separator(top[start:]), sum(map(len, top))
    encoding = {"utf_16": "UTF-16", "cp1252": "Windows-1252"}.get(decoded.encoding, "UTF-8")
    origin = f"{encoding} text separated by {_SEPARATORS[separator]}"

    # A long file is split only down to here, if a blank line put here is outside all quotes.
    rows = Lines(text[:size] + "\n", separator, name).rows() if len(text) > size + _SHORT else []
    long = bool(rows) and not rows.pop()
    rows = rows if long else Lines(text, separator, name).rows()
    if _has_row_names(top, rows):
        rows[0] = ("", *rows[0])
    rest = Lines(text[size:], separator, name, len(rows)) if long else None
    sheet = Sheet(rows, origin, separator, (), header, start, rest)
    if cruise is None:
        return sheet
    return sheet._replace(preamble=cruise.preamble, markers=cruise.markers)


def _below_comments(text: str) -> int:
    """Where to start looking, if so many comments open a file that they would fill the sample."""
    comments = re.match(r"([#%](?!\d).*\n)*+", text)
    count = comments[0].count("\n") if comments else 0
    return count - 3 if count > SAMPLE // 2 else 0  # the last ones may hold the names and units


def _separator(lines: list[str]) -> str:
    """The one that makes the most numbers."""

    def numbers(separator: str) -> int:
        try:
            cells = list(chain.from_iterable(split(lines, separator)))
        except csv.Error:
            return 0
        return count_numbers(cells) - (separator == " ")

    sample = "".join(lines)
    return max((each for each in _SEPARATORS if each in sample or each == "\t"), key=numbers)


def _has_row_names(lines: list[str], rows: Sequence[Row]) -> bool:
    """R's write.table puts a name in quotes before each row, and nothing above those names."""
    if {len(row) - len(rows[0]) for row in rows[1:]} != {1} or not all(row[-1] for row in rows[1:]):
        return False
    return all(line.startswith('"') for line in lines) and lines[1].count('"') < 2 * len(rows[1])


def _sheets(data: bytes, name: str, sheet: str | None) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is None:
            shown = SheetVisibleEnum.Visible
            chosen = [about.name for about in book.sheets_metadata if about.visible == shown]
        else:
            wanted = str(sheet).strip().casefold()
            chosen = [title for title in book.sheet_names if title.strip().casefold() == wanted]
            if not chosen:
                raise InputError(
                    f"{quoted(name)} has no sheet {quoted(sheet)}. "
                    f"Its sheets are {listed(map(quoted, book.sheet_names))}."
                )
        merging = not name.lower().endswith(".ods")
        pages = [book.get_sheet_by_name(title, load_merged_cells=merging) for title in chosen]
    except CalamineError as error:
        raise InputError(
            f"{quoted(name)} cannot be read as a workbook ({error}). Save it again with no "
            "password and no stray cells far from the table or, if it is text, "
            "end its name with .csv."
        ) from None

    def cell(value: object) -> Cell:
        """Dates, truth values and errors become text, so that none is taken for a measurement."""
        if type(value) is float or type(value) is int:
            return float(value)
        return value.value if isinstance(value, CellError) else label_of(value)

    found = []
    for page in pages:
        values = page.to_python(skip_empty_area=False, preserve_errors=True)
        rows = [list(map(cell, row)) for row in values]
        # A cell merged down several rows, such as a block's name, holds for each of them.
        ranges = page.merged_cell_ranges if merging else []
        for (top, left), (bottom, _) in ranges:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        merged = tuple(start for start, end in ranges if end[0] > start[0])
        found.append(Sheet(rows, f"sheet {quoted(page.name)}", merged=merged))
    return found

"""What WHP-Exchange files and ODV exports add to a table: comments, fill values and flags."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.flags import GoodFlags, find_flags
from tetherfit.core.names import label_of
from tetherfit.core.tagged_nan import MissingCause, mask_values
from tetherfit.core.text import counted
from tetherfit.solvers.arrays import Bools
from tetherfit.tables.column import Column
from tetherfit.tables.missing import Marker, parse_markers
from tetherfit.tables.numbers import Cell, Row, count_numbers

Preamble = Literal["odv", "exchange"]

_USUAL_STAMP = re.compile(r"(BOTTLE|CTD)([,;]\s*\d{8}[^,;]*)?[,;\s]*")
_END_DATA = re.compile(r'\n[ "]*END_DATA')
_PREAMBLE = re.compile(r"[,;\s]*|\w+\s*=[^,;]*[,;\s]*")  # a CTD file has lines like STNNBR = 1
_CELL = re.compile(r"[^,;\t]+")
_ODV_MARKERS = re.compile(r"<MissingValueIndicators>(.*?)</", re.IGNORECASE)
_ODV_TYPE = r"(?::(?:(?:INDEXED_)?TEXT|DOUBLE|FLOAT|(?:(?:UN)?SIGNED_)?(?:INTEGER|SHORT|BYTE)))"
_ODV_SUFFIX = re.compile(rf"(?::(METAVAR|PRIMARYVAR))?(?:{_ODV_TYPE}(?::\d+)?)?$", re.IGNORECASE)
_STATION_KEYS = ("cruise", "station", "type")


class CruiseText(NamedTuple):
    """A cruise file's text with its comments emptied, and what its format declares."""

    preamble: Preamble
    text: str
    header_index: int | None
    markers: tuple[Marker, ...] = ()


def parse_cruise_text(text: str) -> CruiseText | None:
    """Return None unless `text` is an ODV export or a WHP-Exchange file."""
    if re.match(r'\s*"?//', text):
        declared = " ".join(_ODV_MARKERS.findall(text))
        markers = parse_markers(filter(None, re.split(r"[\s;]+|,(?!\d)", declared)))
        text = re.sub(r'\n"?//.*', "\n", "\n" + text)[1:]
        return CruiseText("odv", text, _find_header_index(text), markers)
    if not re.match('"?(BOTTLE|CTD)', text):
        return None
    data, *trailers = _END_DATA.split(text)
    first_line, _, rest = data.partition("\n")
    is_usual = _USUAL_STAMP.fullmatch(first_line)
    if not (is_usual or trailers):
        return None
    if len(trailers) > 1 or any(re.search(r"\n(BOTTLE|CTD),\d{8}", each) for each in trailers):
        line_number = data.count("\n") + 2
        raise InputError(
            f"Another cruise follows END_DATA in line {line_number}. Keep each in its own file."
        )
    rest = re.sub(r'\n"?#.*', "\n", "\n" + rest)
    header_index = _find_header_index(rest)
    if is_usual or header_index is None or _is_stamp(first_line, rest, header_index):
        return CruiseText("exchange", rest, header_index)
    return CruiseText("exchange", first_line + rest, 0)


def _find_header_index(text: str) -> int | None:
    lines = (line[0] for line in re.finditer(".*\n?", text))
    return next((index for index, line in enumerate(lines) if not _PREAMBLE.fullmatch(line)), None)


def _is_stamp(first_line: str, rest: str, header_index: int) -> bool:
    """Return False if `first_line` is a header that starts with a name such as CTDPRS.

    Names and units follow a stamp. Units and numbers follow a header.
    """
    lines = [*rest.split("\n", header_index + 2), ""]
    names = _CELL.findall(lines[header_index])
    has_units = not count_numbers(_CELL.findall(lines[header_index + 1]))
    return not count_numbers(names) and (has_units or len(_CELL.findall(first_line)) < len(names))


def _split_odv_name(head: Cell) -> tuple[str, bool]:
    """Return a name without ODV's role and type, and whether its role is METAVAR."""
    name = label_of(head)
    suffix = _ODV_SUFFIX.search(name)
    assert suffix is not None  # the pattern matches an empty suffix
    return name[: suffix.start()].strip(), (suffix[1] or "").upper() == "METAVAR"


def is_odv(heads: Sequence[Cell]) -> bool:
    parts = list(map(_split_odv_name, heads))
    has_keys = tuple(name.lower() for name, _ in parts[:3]) == _STATION_KEYS
    return has_keys or any(is_metadata for _, is_metadata in parts)


def parse_odv_names(heads: Row) -> list[str]:
    """Return the names without their suffixes. Each column of flags gains its variable's name."""
    names = [_split_odv_name(head)[0] for head in heads]
    for flags in find_flags(names):
        if names[flags.place].count(":") < 2:
            names[flags.place] = f"QV:{flags.scheme}:{names[flags.target]}"
    return names


def is_odv_variable(name: str) -> bool:
    """Return whether a column holds measurements, and not flags or the key of a station."""
    return name.lower() not in _STATION_KEYS and not name.startswith("QV:")


def fill_station_metadata(heads: Row, columns: list[Column]) -> list[Column]:
    """Repeat in each row of a station what ODV gives only in its first row."""
    parts = list(map(_split_odv_name, heads[: len(columns)]))
    metadata = {index for index, (_, is_metadata) in enumerate(parts) if is_metadata}
    keys = [index for index, (name, _) in enumerate(parts) if name.lower() in _STATION_KEYS]
    filled = np.array([column.filled() for column in columns])
    is_first = filled[keys or sorted(metadata)].any(axis=0)
    is_continued = filled.any(axis=0) & ~is_first
    # The standard metadata have no suffix, and precede the first column that continued rows fill.
    metadata.update(range(int(filled[:, is_continued].any(axis=1).argmax())))
    rows = np.arange(filled.shape[1])
    first_rows = np.maximum.accumulate(np.where(is_first, rows, 0))
    return [
        column.take(np.where(is_continued & ~filled[index], first_rows, rows))
        if index in metadata
        else column
        for index, column in enumerate(columns)
    ]


def blank_bad_values(
    table: pd.DataFrame, good: GoodFlags, fill_values: Sequence[float], is_cruise: bool
) -> tuple[dict[str, int], dict[str, int], list[str]]:
    """Put NaN in their place. Return the counts of fills and of flagged values, and notes."""
    names, fills, flagged = list(table.columns), dict[str, int](), dict[str, int]()
    usable = [flags for flags in find_flags(names) if flags.known or good is not None]

    def mask_cells(index: int, is_bad: Bools, cause: MissingCause, counts: dict[str, int]) -> None:
        column = table.iloc[:, index]
        is_bad = is_bad & pd.to_numeric(column, errors="coerce").notna().to_numpy()
        counts[names[index]] = counts.get(names[index], 0) + int(is_bad.sum())
        if is_bad.any():
            table.isetitem(index, mask_values(column.to_numpy(), is_bad, cause))

    if is_cruise or "EXPOCODE" in names or any(flags.known for flags in usable):
        for index in range(len(names)):
            is_fill = table.iloc[:, index].isin(fill_values).to_numpy()
            mask_cells(index, is_fill, MissingCause.FILL_VALUE, fills)
    for flags in usable:
        mask_cells(flags.target, flags.bad(table, good), MissingCause.FLAGGED, flagged)

    notes = []
    if any(fills.values()):
        notes.append(
            f"Took {counted(sum(fills.values()), 'fill value')}, such as −999, as missing."
        )
    if usable:
        notes.append(f"Left out {counted(sum(flagged.values()), 'value')} for their quality flags.")
    return {name: count for name, count in fills.items() if count}, flagged, notes

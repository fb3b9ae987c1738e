"""Where a frame's rows came from, so that a message can point into the user's file."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import TypedDict

import numpy as np
import pandas as pd

from tetherfit.core.text import listed, quoted

SOURCE = "tetherfit"  # the key in a frame's `attrs`


class Source(TypedDict):
    """What a reader did. Rows are numbered as in a spreadsheet."""

    file: str
    notes: list[str]
    header_row: int
    gaps: list[int]  # for each row skipped below the header, the position of the next row kept
    merged: list[tuple[str, int]]  # the column and top row of each cell merged downwards
    totals: list[str]  # the labels of skipped rows that could be names
    twins: dict[str, list[str]]  # by column: a number, and two spellings such as 1.1 and 1.10
    fills: dict[str, int]  # by column: how many fill values were blanked
    flagged: dict[str, int]  # by column with flags that were applied: how many values they rejected
    good_flags: list[str] | None  # the flags that were kept, if the user listed them
    width: int
    checksum: int


def checksum(frame: pd.DataFrame) -> int:
    """A number that changes when the cells, or the order of the rows, do."""
    total = 0
    for _, column in frame.items():
        cells = np.ascontiguousarray(column)
        if cells.dtype.kind in "fiu":
            total = zlib.crc32(cells.data, total)
        else:
            total = zlib.crc32("\0".join(map(str, cells.tolist())).encode(errors="replace"), total)
    return total


class RowNames:
    """What to call a frame's rows: their numbers in its file, or else the labels of its index.

    pandas hands `attrs` on to sorted, cut and edited frames, whose rows are no longer the file's.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self.index = frame.index
        self._read: Source | None = frame.attrs.get(SOURCE)
        self._frame = frame.copy(deep=False) if self._read else None

    @cached_property
    def _file(self) -> Source | None:
        """The source, if the frame still holds what was read from it."""
        if self._read is None or self._frame is None:
            return None
        intact = checksum(self._frame.iloc[:, : self._read["width"]]) == self._read["checksum"]
        return self._read if intact else None

    @property
    def notes(self) -> list[str]:
        return self._read["notes"] if self._read else []

    @property
    def merged(self) -> list[tuple[str, int]]:
        return self._read["merged"] if self._read and self._read["merged"] and self._file else []

    @property
    def totals(self) -> list[str]:
        return self._read["totals"] if self._read else []

    def twins(self, column: str) -> list[str]:
        """Return a number and its two spellings. They stay merged when the frame is edited."""
        return self._read["twins"].get(column, []) if self._read else []

    @property
    def fills(self) -> dict[str, int]:
        return self._read["fills"] if self._read and self._read["fills"] and self._file else {}

    @property
    def flagged(self) -> dict[str, int]:
        """The columns whose flags the reader applied. Their counts hold until the frame changes."""
        counts = self._read["flagged"] if self._read else {}
        return counts if not counts or self._file else dict.fromkeys(counts, 0)

    @property
    def good_flags(self) -> list[str] | None:
        return self._read["good_flags"] if self._read else None

    @property
    def where(self) -> str:
        return f" of {quoted(self._file['file'])}" if self._file else ""

    def listed(self, positions: Sequence[int], most: int = 12) -> str:
        """Some rows, as in "rows 4 and 9" of a file, or "row index 3 and 8" of a frame."""
        if self._file is None:
            return f"row index {listed(self.index[list(positions)], most=most)}"
        skipped = np.searchsorted(self._file["gaps"], positions, side="right")
        return rows_listed((self._file["header_row"] + 1 + skipped + positions).tolist(), most)

    def header_hint(self) -> str:
        return header_hint(self._read["header_row"]) if self._read else ""


def rows_listed(numbers: Sequence[int], most: int = 12) -> str:
    return f"{'rows' if len(numbers) > 1 else 'row'} {listed(numbers, most=most)}"


def header_hint(row: int) -> str:
    return f" If row {row} is not the header, give --header-row (in Python, header_row=)."

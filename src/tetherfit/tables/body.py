"""The cells below a header, column by column, and the number that each holds."""

from collections.abc import Sequence

import numpy as np

from tetherfit.core.tagged_nan import MissingCause, mask_values
from tetherfit.core.text import quoted
from tetherfit.solvers.arrays import Bools, Ints
from tetherfit.tables import cruise
from tetherfit.tables.column import Column, decimal_marks, may_be_levels
from tetherfit.tables.lines import Piece, check_size, piece_of
from tetherfit.tables.missing import Marker, find_marked_cells
from tetherfit.tables.numbers import padded
from tetherfit.tables.sheet import Sheet

_PREFIXES = ("#", "%", "Data:")  # what NumPy, MATLAB and NIST put before a header


class Body:
    """`values`, and the masks of `numbers` and `words`, have a row for each of the `columns`."""

    def __init__(self, sheet: Sheet, header: int, file: str, decimal: str | None) -> None:
        heads, rows = sheet.rows[header], sheet.rows[header + 1 :]
        if heads[0] in _PREFIXES and max(map(len, rows)) < len(heads):
            heads = heads[1:]
        self._raw_heads = heads
        # Other programs write // comments too, so a preamble alone does not make an ODV export.
        has_stations = sheet.preamble == "odv" and {"Cruise", "Station"} <= set(heads)
        self._is_odv = has_stations or cruise.is_odv(heads)
        self.is_cruise = self._is_odv or sheet.preamble == "exchange"
        self.heads = cruise.parse_odv_names(heads) if self._is_odv else heads
        self.first_row = header + 2
        self.separator = sheet.separator
        self._rest, self._file, self._decimal = sheet.rest, file, decimal
        named = max((i + 1 for i, head in enumerate(heads) if head != ""), default=1)
        self._top = piece_of(rows, named, file)
        longest = max(len(heads), *map(len, rows))  # lines may end in a few separators
        self._width = max(len(self._top.columns), longest if longest <= 2 * named else 0)

        self.marks = self._marks_of(self._top.columns)
        guess = self.marks[0] if len(set(self.marks)) == 1 else None
        # Numbers that come ready give no evidence, so they stand only if no cell disputes the mark.
        for mark in dict.fromkeys([guess, None]):
            self._pieces = self._read(mark)
            self.columns = self._joined(self._pieces)
            self.marks = self._marks_of(self.columns) if self._rest else self.marks
            if not self._rest or set(self.marks) == {mark}:
                break
        self._pieces = [piece._replace(columns=[]) for piece in self._pieces]  # to free them
        parsed = [c.parse(m or ".") for c, m in zip(self.columns, self.marks, strict=True)]
        self.values, self.words = map(np.array, zip(*parsed, strict=True))
        self.numbers: Bools = ~np.isnan(self.values)

    def mask_markers(
        self, user_markers: Sequence[Marker], file_markers: Sequence[Marker]
    ) -> list[int]:
        """Make each cell that holds a marker missing. Return the count for each column."""
        counts = []
        heads = padded(self.heads, len(self.columns))
        for index, column in enumerate(self.columns):
            markers = list(user_markers)
            if cruise.is_odv_variable(str(heads[index])):
                markers += file_markers
            is_marked = find_marked_cells(column, self.values[index], markers)
            is_marked &= self.numbers[index] | self.words[index]
            self.values[index, is_marked & self.words[index]] = 0  # only a number takes a tag
            self.values[index] = mask_values(self.values[index], is_marked, MissingCause.FILL_VALUE)
            self.numbers[index, is_marked] = False
            self.words[index, is_marked] = False
            counts.append(int(np.count_nonzero(is_marked)))
        return counts

    def _read(self, mark: str | None) -> list[Piece]:
        """With no mark, every cell of a text file is kept as text."""
        if self._rest is None:
            return [self._top]
        level_columns = {i for i, column in enumerate(self._top.columns) if column.has_repeats()}
        pieces = list(self._rest.pieces(self._width, mark, level_columns))
        # Levels may first repeat below the top, as when each block lists hundreds of plots.
        late_columns = {
            index
            for index in set(range(self._width)) - level_columns
            if may_be_levels(np.concatenate([piece.column(index).ready for piece in pieces]))
        }
        if late_columns:
            pieces = list(self._rest.pieces(self._width, mark, level_columns | late_columns))
        return [self._top, *pieces]

    def _joined(self, pieces: Sequence[Piece]) -> list[Column]:
        width = max(len(piece.columns) for piece in pieces)
        check_size(sum(piece.size for piece in pieces), width, self._file)
        columns = [Column.joined([piece.column(i) for piece in pieces]) for i in range(width)]
        return cruise.fill_station_metadata(self._raw_heads, columns) if self._is_odv else columns

    def _marks_of(self, columns: Sequence[Column]) -> Sequence[str | None]:
        if self._decimal:
            return [self._decimal] * len(columns)
        return decimal_marks(columns, self.separator)

    def as_text(self) -> list[Column]:
        return self._joined(self._read(None)) if self._rest else self.columns

    def row(self, row: int) -> str:
        """A row, as the subject of a sentence."""
        return f"Row {self.first_row + row} of {quoted(self._file)}"

    def lengths(self, rows: Ints) -> Ints:
        """How many cells the file gives each of these rows, which are in order."""
        found, start = [], 0
        for piece in self._pieces:
            inside = rows[(rows >= start) & (rows < start + piece.size)] - start
            found += piece.lengths(inside.tolist())
            start += piece.size
        return np.array(found, np.intp)

    def measured(self, runs: Bools) -> list[int]:
        """The columns in which most runs have a number."""
        half = np.count_nonzero(runs) / 2
        return [i for i, each in enumerate(self.numbers) if np.count_nonzero(each & runs) > half]

    def stray(self, runs: Bools) -> Bools:
        """The columns in which a word is out of place: those mostly blank, or with numbers."""
        few_words = 2 * np.count_nonzero(self.words & runs, axis=1) < np.count_nonzero(runs)
        return few_words | (np.count_nonzero(self.numbers, axis=1) > 2)

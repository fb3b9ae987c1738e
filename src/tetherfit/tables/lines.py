"""From lines of text, or rows of cells, to columns. Plain lines go the quick way, by pandas."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.text import quoted
from tetherfit.tables.column import MAX_LEVELS, Column
from tetherfit.tables.numbers import DASHES, MISSING, Row, is_number, padded

_PIECE = 2**20  # characters to parse at once
_MOST_CELLS = 100_000_000
_BLANKS = [*(MISSING - DASHES), *map(str.upper, MISSING - DASHES), "NaN"]
# Before 3.1, pandas rounds the last digit correctly only when it is asked to.
_EXACT: dict[str, Any] = (
    {"float_precision": "round_trip"}
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    else {}
)


def split(lines: Iterable[str], separator: str) -> list[Row]:
    source = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    return list(map(tuple, reader))  # the garbage collector passes over tuples


class Piece(NamedTuple):
    """Some rows, as columns; and a way to find how many cells the file gives any of them."""

    columns: list[Column]
    size: int
    lengths: Callable[[list[int]], list[int]]

    def column(self, i: int) -> Column:
        beyond = i >= len(self.columns)
        return Column.of_numbers(np.full(self.size, np.nan)) if beyond else self.columns[i]


def piece_of(rows: Sequence[Row], width: int, file: str) -> Piece:
    """It is wider only if a row holds more than blanks, of which a sheet may save thousands."""
    lengths = list(map(len, rows))
    if max(lengths) > width:
        for row in rows:
            if row[width:].count("") < len(row) - width:
                width = max(i + 1 for i, cell in enumerate(row) if cell != "")
    check_size(len(rows), width, file)
    even = rows if set(lengths) == {width} else (padded(row, width) for row in rows)
    flat = list(chain.from_iterable(even))
    columns = [Column.of(flat[i::width]) for i in range(width)]
    return Piece(columns, len(rows), lambda places: [lengths[i] for i in places])


def check_size(count: int, width: int, file: str) -> None:
    if count * width > _MOST_CELLS:
        raise InputError(
            f"{quoted(file)} has at least {count:,} rows of {width:,} columns, over the limit of "
            f"{_MOST_CELLS:,} cells. Delete any stray cells far from the table, or load the "
            "columns that you need with pandas or polars."
        )


@dataclass(frozen=True)
class Lines:
    text: str
    separator: str
    file: str
    above: int = 0  # how many of the file's rows come before these

    @cached_property
    def _lines(self) -> list[str]:
        return re.findall(".*\n|.+", self.text)

    def rows(self) -> list[Row]:
        try:
            rows = split(self._lines, self.separator)
        except csv.Error as error:
            raise InputError(
                f"{quoted(self.file)} cannot be read as a table: {error}. "
                "Look for an unclosed quote."
            ) from None
        if len(rows) < len(self._lines):
            self._check_quotes(rows)
        return rows

    def _check_quotes(self, rows: list[Row]) -> None:
        """A quoted cell may span lines, but one with a line of numbers has swallowed a run."""
        for number, row in enumerate(rows, self.above + 1):
            for line in (line for cell in row for line in str(cell).split("\n")[1:]):
                if sum(map(is_number, line.split(self.separator))) > 1:
                    raise InputError(
                        f"Row {number} of {quoted(self.file)} opens a quote that runs on into the "
                        "rows below. Close it, or remove it."
                    )

    def lengths(self, places: Iterable[int]) -> list[int]:
        """How many cells some of the lines have."""
        return list(map(len, split((self._lines[i] for i in places), self.separator)))

    def pieces(self, width: int, mark: str | None, level_columns: set[int]) -> Iterator[Piece]:
        """Some lines at a time. If all of a column's cells there are plain numbers with this
        decimal mark, they come ready. `level_columns` keep their spelling, as 1.10 must, until
        they prove too varied to be levels."""
        check_size(self.text.count("\n"), width, self.file)
        texts, start, above = set(range(0 if mark else width)), 0, self.above
        pending = level_columns - texts
        texts |= pending
        while start < len(self.text):
            end = self.text.find("\n", start + _PIECE) + 1 or len(self.text)
            some = replace(self, text=self.text[start:end], above=above)
            if (piece := some._quickly(width, mark, texts)) is None:
                if '"' in some.text:  # a quoted cell may run on past the end
                    some, end = replace(some, text=self.text[start:]), len(self.text)
                piece = piece_of(some.rows(), width, self.file)
            varied = {i for i in pending if len(piece.column(i).texts) > MAX_LEVELS}
            pending -= varied
            texts -= varied
            yield piece
            start, above = end, above + piece.size

    def _quickly(self, width: int, mark: str | None, texts: set[int]) -> Piece | None:
        """None unless each line is a row of `width` at most. It adds to the columns of `texts`."""
        text = self.text.removesuffix("\n")
        text = "\n".join(map(str.strip, text.split("\n"))) if self.separator == " " else text
        try:
            cells = self._parsed(text, width, mark, texts)
            if others := {i for i in range(width) if not _numeric(cells[i])} - texts:
                texts |= others
                cells = self._parsed(text, width, mark, texts)
        except pd.errors.ParserError, OverflowError:
            return None
        size = len(cells[0])
        whole = '"' not in text or size == text.count("\n") + 1
        return Piece(list(map(_column, cells)), size, self.lengths) if whole else None

    def _parsed(self, text: str, width: int, mark: str | None, texts: set[int]) -> list[Any]:
        first = self.separator.join("0" * width)  # pandas refuses a line longer than its first
        frame = pd.read_csv(
            io.BytesIO(f"{first}\n{text}\n".encode()),
            sep=self.separator,
            header=None,
            dtype=dict.fromkeys(texts, object),
            decimal=mark or ".",
            na_values=_BLANKS if mark else [],
            keep_default_na=False,
            skipinitialspace=" " in text,  # it slows the parser
            skip_blank_lines=False,
            low_memory=False,
            **_EXACT,
        )
        return [np.asarray(column)[1:] for _, column in frame.items()]


def _numeric(cells: Any) -> bool:
    """pandas takes "inf" for a number, and an identifier too long to be one."""
    return cells.dtype.kind in "if" and not ((cells >= 1e15) | (cells <= -1e15)).any()


def _column(cells: Any) -> Column:
    if cells.dtype == object:
        codes, texts = pd.factorize(cells)
        return Column(texts.tolist(), codes, np.full(len(cells), np.nan))
    return Column.of_numbers(cells.astype(float, copy=False))

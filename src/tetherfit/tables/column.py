"""A column of a file's cells, and the decimal mark with which to read it."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, chain, compress, count, repeat
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd

from tetherfit.core.names import label_of
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.tables.numbers import (
    DASHES,
    Cell,
    is_missing,
    is_number,
    readings,
    shapes_of,
    value_of,
)

MAX_LEVELS = 5000  # no fit takes a column with more distinct values as categories
_MAX_DISTINCT_SHARE = 0.9


class Column:
    """A text is kept once for all the rows that hold it, so that it is examined only once.

    `codes` gives each row's place in `texts`, or −1 if the row is `ready`: a number, or NaN for a
    blank.
    """

    def __init__(self, texts: Sequence[str], codes: Ints, ready: Floats) -> None:
        self.texts, self.codes, self.ready = texts, codes, ready

    @classmethod
    def of(cls, cells: Sequence[Cell]) -> Self:
        if isinstance(cells[0], float) and set(map(type, cells)) == {float}:
            return cls.of_numbers(np.array(cells))
        texts = [cell for cell in dict.fromkeys(cells) if isinstance(cell, str)]
        place: dict[Cell, int] = dict(zip(texts, count(), strict=False))
        codes = np.fromiter(map(place.get, cells, repeat(-1)), np.intp, len(cells))
        ready = np.full(len(cells), np.nan)
        if (numbers := codes < 0).any():
            ready[numbers] = list(compress(cells, numbers.tolist()))
        return cls(texts, codes, ready)

    @classmethod
    def of_numbers(cls, numbers: Floats) -> Self:
        return cls([], np.full(len(numbers), -1, np.intp), numbers)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        starts = accumulate((len(part.texts) for part in parts), initial=0)
        codes = [
            part.codes + start * (part.codes >= 0) if part.texts else part.codes
            for part, start in zip(parts, starts, strict=False)
        ]
        all_texts = np.array(list(chain.from_iterable(part.texts for part in parts)), object)
        text_codes, texts = pd.factorize(all_texts)
        return cls(
            texts.tolist(),
            np.append(text_codes, -1)[np.concatenate(codes, dtype=np.intp)],
            np.concatenate([part.ready for part in parts]),
        )

    def take(self, rows: Ints) -> Column:
        return Column(self.texts, self.codes[rows], self.ready[rows])

    def __getitem__(self, row: int) -> Cell:
        if self.codes[row] >= 0:
            return self.texts[int(self.codes[row])]
        return "" if np.isnan(self.ready[row]) else float(self.ready[row])

    def spread(self, each: Any, other: Any, kind: type) -> Any:
        """An array for the rows, from an entry for each text and the entry for ready rows."""
        return np.concatenate([np.array(each, kind), np.array([other], kind)])[self.codes]

    @cached_property
    def _shapes(self) -> tuple[Ints, list[str]]:
        shapes = shapes_of(self.texts)
        place = dict(zip(dict.fromkeys(shapes), count(), strict=False))
        return np.fromiter(map(place.__getitem__, shapes), np.intp, len(shapes)), list(place)

    def where(self, test: Callable[[str], bool]) -> Bools:
        """Which texts pass a test that asks no more of a digit than whether it is 0."""
        places, shapes = self._shapes
        return np.fromiter(map(test, shapes), bool, len(shapes))[places]

    def encode_texts(self, get_key: Callable[[str], str]) -> Ints:
        """Return a code for the key of each row's text, or −1. Keys must ignore digits' values."""
        shape_indices, shapes = self._shapes
        key_codes = pd.factorize(np.array(list(map(get_key, shapes)), object))[0]
        return self.spread(key_codes[shape_indices], -1, np.intp)

    @cached_property
    def _numerals(self) -> dict[int, str]:
        """The texts that are numbers, by place. One with more digits than a double is a name."""
        passed = self.where(lambda t: is_number(t) and not (len(t) > 15 and t.strip().isdigit()))
        return dict(compress(enumerate(self.texts), passed.tolist())) if passed.any() else {}

    @cached_property
    def _blank(self) -> Bools:
        signs = "+" in map(str.strip, self._shapes[1])
        return self.where(lambda t: is_missing(t) and not (signs and t.strip() in DASHES))

    def rows_with(self, texts: Bools) -> Bools:
        """Which rows hold one of the texts that are marked."""
        return self.spread(texts, False, bool) if texts.any() else np.zeros(len(self.codes), bool)

    def filled(self) -> Bools:
        return self.rows_with(~self._blank) | ~np.isnan(self.ready)

    @cached_property
    def marks(self) -> set[str]:
        """Which of the point and the comma its texts hold."""
        return set("".join(self._shapes[1])) & {".", ","}

    def proved_marks(self) -> set[str]:
        """The decimal marks without which some cell is no number."""
        shapes = self._shapes[1]
        return {m for m in self.marks if any(m in t and readings(t).keys() == {m} for t in shapes)}

    def ambiguous(self, mark: str | None) -> list[int]:
        """The rows like 1,234 that this mark reads as thousands; with no mark, all such rows."""
        if not (others := self.marks - {mark}):
            return []
        texts = self.where(lambda t: bool(others & set(t)) and len({*readings(t).values()}) > 1)
        return np.flatnonzero(self.rows_with(texts)).tolist()

    def has_repeats(self) -> bool:
        return len(self.texts) < len(self.codes) - 1

    def find_twins(self, values: Floats, keep: Bools, is_workbook: bool) -> list[str]:
        """Return two spellings of one number that may name two levels: 1.1 and 1.10, or 7 and 007.

        The first is the number as `label_of` writes it, and the two spellings follow.
        """
        text_rows = np.flatnonzero(keep & (self.codes >= 0))
        text_values = np.full(len(self.texts), np.nan)
        text_values[self.codes[text_rows]] = values[text_rows]
        if not 0 < len(pd.unique(text_values[~np.isnan(text_values)])) <= MAX_LEVELS:
            return []
        spellings: dict[float, str] = {}
        if is_workbook:  # one cell may hold the number 1.1, and another the text 1.10
            spellings = {value: label_of(value) for value in np.unique(self.ready[keep]).tolist()}
        for code in np.flatnonzero(~np.isnan(text_values)).tolist():
            value = float(text_values[code])
            text = self.texts[code].strip()
            other = spellings.setdefault(value, text)
            if other != text and _get_level_key(other) != _get_level_key(text):
                return [label_of(value), other, text]
        return []

    def typed(self, mark: str) -> Any:
        """The cells as text. A number with a comma in it is written with a decimal point."""
        texts = list(map(str.strip, self.texts))
        if mark == "," or "," in self.marks:
            for i, text in self._numerals.items():
                if "," in text or (mark == "," and "." in text and mark in readings(text)):
                    texts[i] = label_of(value_of(text, mark))
        cells, numbers = self.spread(texts, "", object), ~np.isnan(self.ready)
        cells[numbers] = list(map(label_of, self.ready[numbers].tolist()))
        return cells

    def parse(self, mark: str) -> tuple[Floats, Bools]:
        """The cells' values, NaN where there is none, and which cells hold words."""
        found = np.full(len(self.texts), np.nan)
        found[list(self._numerals)] = list(map(value_of, self._numerals.values(), repeat(mark)))
        values, rows = self.ready.copy(), np.flatnonzero(self.codes >= 0)
        values[rows] = found[self.codes[rows]]
        return values, self.rows_with(np.isnan(found) & ~self._blank)


def may_be_levels(values: Floats) -> bool:
    """Return whether `values` are few enough, and replicated enough, to be categories."""
    values = values[~np.isnan(values)]
    if len(pd.unique(values[: 2 * MAX_LEVELS])) > MAX_LEVELS:
        return False
    return 0 < len(pd.unique(values)) <= min(MAX_LEVELS, _MAX_DISTINCT_SHARE * len(values))


def _get_level_key(numeral: str) -> str:
    """Return a numeral without what cannot tell levels apart: a plus sign, or the .0 of 2.0."""
    plain = normalize("NFKC", numeral).replace("−", "-").replace(",", ".").removeprefix("+")
    return re.sub(r"\.0*$|(?<!\d)0(?=\.\d*[1-9])", "", plain).replace("-0", "0")


def decimal_marks(columns: Sequence[Column], separator: str | None) -> list[str | None]:
    """Each column's mark: the one that it proves, or else the file's, or None if that is open."""
    proved = [column.proved_marks() for column in columns]
    in_file = set().union(*proved)
    marks = []
    for column, own in zip(columns, proved, strict=True):
        evidence = own or in_file
        # A point is a decimal point unless the file hints at a language in which it is not.
        if not evidence and separator != ";" and "," not in column.marks:
            evidence = {"."}
        # Between semicolons, another column's 01.02 may be a date.
        if not own and evidence == {"."} and separator == ";" and "," in column.marks:
            evidence = set()
        marks.append(min(evidence) if len(evidence) == 1 else None)
    return marks

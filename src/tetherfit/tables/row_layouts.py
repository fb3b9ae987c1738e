"""How a row is set apart from others by its blanks, the pattern of its words, or a blank row."""

import re

import numpy as np
import pandas as pd

from tetherfit.solvers.arrays import Ints
from tetherfit.tables.body import Body

NEW_LABEL_SCORE = 1.0  # among rows whose labels all differ
NEW_LAYOUT_SCORE = 2.0  # among rows that are alike, or between blank rows
WINDOW = 300  # the rows that are compared with a row, and that are tried after each summary

_MAX_FOOTER_ROWS = 16
_SERIAL = re.compile(r"\d+|\b[^\W\d]\b")  # what varies between labels such as "run 7" or "lot B"


class RowLayouts:
    """The layouts of some `rows` of a body. Methods take indices into `rows`."""

    def __init__(self, body: Body, rows: Ints) -> None:
        self._body = body
        self._rows = rows
        self._follows_gap = np.diff(rows, prepend=rows[0] - 1) > 1
        self.footer_start = max(0, len(rows) - _MAX_FOOTER_ROWS)
        self.codes = _encode_layouts(body, rows)
        self._counts = np.bincount(self.codes)
        self._rare_indices = np.flatnonzero(self._counts[self.codes] * WINDOW < len(rows))

        # A label on two adjacent rows is a level, and sets no row apart.
        self._has_words = body.words.any(axis=0)[rows]
        is_repeat = (np.diff(self.codes, prepend=-1) == 0) & self._has_words
        self.is_level = np.zeros(len(self._counts), bool)
        for index in range(max(self.footer_start, 1), len(rows)):  # "25%" and "50%" differ
            is_repeat[index] &= self._list_words(index) == self._list_words(index - 1)
        self.is_level[self.codes[is_repeat]] = True
        self.is_adjacent_label = self.is_level[self.codes]  # by row; the search adds to is_level

    def list_candidates(self, start: int) -> list[int]:
        """Return the indices to try from `start` on: the next ones, rare layouts and the footer."""
        rare = self._rare_indices[np.searchsorted(self._rare_indices, start) :][:WINDOW]
        following = range(start, min(start + WINDOW, len(self.codes)))
        footer = range(max(start, self.footer_start), len(self.codes))
        return sorted({*following, *rare.tolist(), *footer})

    def list_outliers(self, runs: Ints) -> list[int]:
        """Return the offsets in `runs` of unusual layouts. If most are, only those at the ends."""
        codes = self.codes[runs]
        is_outlier = ~self.is_adjacent_label[runs] & (2 * self._counts[codes] <= len(codes))
        if 2 * is_outlier.sum() > len(runs):
            is_outlier[1:-1] = False
        is_last_layout = codes == codes[-1]
        if 2 * is_last_layout.sum() < len(runs) and not is_last_layout[:-_MAX_FOOTER_ROWS].any():
            is_outlier |= is_last_layout  # the means of levels may share one label
        offsets = np.flatnonzero(is_outlier)
        return np.union1d(offsets[:WINDOW], offsets[-_MAX_FOOTER_ROWS:]).tolist()

    def list_level_ranges(self, runs: Ints) -> list[list[int]]:
        """Return the start and stop, in `runs`, of each series of rows that share a layout."""
        bounds = np.flatnonzero(np.diff(self.codes[runs], prepend=-1, append=-1))
        return np.column_stack([bounds[:-1], bounds[1:]])[np.diff(bounds) > 1][:WINDOW].tolist()

    def score(self, index: int, group: Ints) -> float:
        """Return how far the layout of a row sets it apart from `group`."""
        codes = self.codes[group[-WINDOW:]].tolist()
        if self.is_level[self.codes[index]] or self.codes[index] in codes:
            return 0.0
        is_uniform = len(set(codes)) <= (len(codes) + 1) / 2
        return NEW_LAYOUT_SCORE if is_uniform or self.is_repeated(index) else NEW_LABEL_SCORE

    def score_separation(self, indices: range) -> float:
        """Return the score of a block for a label among numbers, and for blank rows around it."""
        score = NEW_LABEL_SCORE if self.has_stray_label(indices.start) else 0.0
        is_closed = indices.stop == len(self.codes) or self._follows_gap[indices.stop]
        if self.opens_section(indices.start) and is_closed:
            score += NEW_LAYOUT_SCORE
        return score

    def find_previous_alike(self, index: int, default: int) -> int:
        first = max(0, index - WINDOW)
        alike = np.flatnonzero(self.codes[first:index] == self.codes[index])
        return first + int(alike[-1]) if alike.size else default

    def is_ordinary(self, index: int) -> bool:
        return bool(self.is_level[self.codes[index]] or self.codes[index] == self.codes[index - 1])

    def is_repeated(self, index: int) -> bool:
        return bool(self._counts[self.codes[index]] > 1)

    def is_novel(self, index: int) -> bool:
        """Return whether a layout is new. In a long table, the others must also be alike."""
        score = self.score(index, np.arange(max(0, index - WINDOW), index))
        return index > 2 and score >= (NEW_LAYOUT_SCORE if index > WINDOW else NEW_LABEL_SCORE)

    def extends_label(self, index: int) -> bool:
        """Return whether a label adds to the one above, as "North Total" does to "North"."""
        return set() < set(self._list_words(index - 1)) < set(self._list_words(index))

    def _list_words(self, index: int) -> list[str]:
        row = self._rows[index]
        columns = np.flatnonzero(self._body.words[:, row])
        return " ".join(str(self._body.columns[column][row]) for column in columns).split()

    def opens_section(self, index: int) -> bool:
        return bool(self._follows_gap[index] and not self._follows_gap[index - 1])

    def has_stray_label(self, index: int) -> bool:
        """Return whether a word precedes the row's last number, in a column of numbers."""
        numbers = self._body.numbers
        row = self._rows[index]
        last = np.flatnonzero(numbers[:, row])[-1]
        return bool((self._body.words[:last, row] & numbers[:last, self._rows[0]]).any())

    def is_displaced(self, index: int) -> bool:
        """Return whether a row has a stray label, and also a blank cell or a blank row above."""
        row = self._rows[index]
        is_filled = self._body.numbers[:, row] | self._body.words[:, row]
        has_blank = (self._body.numbers[:, self._rows[index - 1]] & ~is_filled).any()
        return self.has_stray_label(index) and (bool(has_blank) or self.opens_section(index))


def _encode_layouts(body: Body, rows: Ints) -> Ints:
    """Return a code for each row, from its leading blanks and the patterns of its words."""
    layouts = np.zeros(len(rows), np.intp)
    is_blank = np.ones(len(rows), bool)
    for numbers, words in zip(body.numbers, body.words, strict=True):
        is_blank &= ~(numbers | words)[rows]
        if not is_blank.any():
            break
        layouts[is_blank] += 1
    for column, words in zip(body.columns, body.words, strict=True):
        if words.any():
            patterns = column.encode_texts(lambda text: _SERIAL.sub("#", text).strip())
            codes = np.where(words, patterns + 1, 0)[rows]
            layouts = pd.factorize(layouts * (codes.max() + 1) + codes)[0]
    return layouts

"""Rows that hold statistics of other rows, found by their arithmetic and their position.

What a label means is never used, only whether it sets a row apart from the runs. A row's score
is its arithmetic evidence (see `row_statistics`) plus a score for its position (see `row_layouts`).
`benchmarks/summary_rows.py` measures the error rates of the thresholds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.source import rows_listed
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.tables.body import Body
from tetherfit.tables.row_layouts import NEW_LABEL_SCORE, NEW_LAYOUT_SCORE, WINDOW, RowLayouts
from tetherfit.tables.row_statistics import (
    AMBIGUOUS_SCORE,
    COMMON_STATISTICS,
    NO_MATCH,
    SUM_AND_MEAN,
    RunningSums,
    compute_evidence,
    has_extra_digits,
    is_center_run,
    is_near_sums,
)

_SKIP_SCORE = 4.0
_CENTER_RUN_PENALTY = 2.0
_INTERIOR_PENALTY = 2.0
_MIN_UNMARKED_GROUP_SIZE = 4
_EXTENDED_LABEL = -1  # in place of a layout's code, for "North Total", "South Total" and so on
_DETACHED_SCORE = 2.5
_MIN_DETACHED_EVIDENCE = 0.5
_LEADING_GROUP_SIZES = range(2, 30)
_OMITTED_ROW_COUNTS = (1, 2, 3)


class _Block(NamedTuple):
    """Consecutive summary rows, as indices among the rows that have numbers."""

    indices: range
    evidence: float = 0.0
    position_score: float = AMBIGUOUS_SCORE


@np.errstate(all="ignore")
def find_summary_rows(body: Body, keep: Bools, skip_rows: Sequence[int]) -> Ints:
    """Return the summary rows among those in `keep`. Raise `InputError` if one is ambiguous."""
    rows = np.flatnonzero(keep & np.isfinite(body.values).any(axis=0))
    if len(rows) <= 2:
        return rows[:0]
    search = _SummarySearch(body, rows)
    ambiguous = search.classify_blocks() + search.find_detached_rows()
    ambiguous += search.find_other_footer()
    if ambiguous:
        numbers = sorted(set((body.first_row + rows[ambiguous]).tolist()))
        subject = body.row(numbers[0] - body.first_row)
        all_numbers = sorted({*numbers, *map(int, skip_rows)})
        raise InputError(
            f"{subject} may be a summary of other rows, such as their sum "
            f"or mean, or it may be a run. To skip {rows_listed(numbers)}, give --skip-rows "
            f"{','.join(map(str, all_numbers))} (in Python, skip_rows={all_numbers}). To read "
            "every row as a run, give --all-rows (in Python, totals=False)."
        )
    return rows[~search.is_run]


class _SummarySearch:
    def __init__(self, body: Body, rows: Ints) -> None:
        self.body = body
        self.rows = rows
        self.layouts = RowLayouts(body, rows)
        self.sums = RunningSums(body.values, rows)
        self.is_run = np.ones(len(rows), bool)

    def classify_blocks(self) -> list[int]:
        """Clear `is_run` for every block, and return the indices of those that are ambiguous."""
        self.is_run[:] = True
        codes = self.layouts.codes
        pools: dict[int, list[_Block]] = defaultdict(list)
        for block in self._scan_blocks():  # subtotals that share a layout support each other
            index = block.indices[0]
            pools[_EXTENDED_LABEL if self.layouts.extends_label(index) else codes[index]].append(
                block
            )
        ambiguous: list[int] = []
        for code, blocks in pools.items():
            indices = [index for block in blocks for index in block.indices]
            score = sum(block.evidence for block in blocks) + blocks[-1].position_score
            unmatched = np.flatnonzero((codes == code) & self.is_run).tolist()
            if unmatched and not self.layouts.is_ordinary(indices[0]):
                # A label that runs have too is a level, unless the arithmetic is beyond chance.
                if len(unmatched) >= len(blocks) and score < 2 * _SKIP_SCORE:
                    self.layouts.is_level[code] = True
                    return self.classify_blocks()
                ambiguous += indices + unmatched
            elif score < _SKIP_SCORE:
                ambiguous += indices
        return ambiguous

    def find_detached_rows(self) -> list[int]:
        """Return the rows that summarize a group that does not end just above them.

        Such a group is a level, the next rows (as in a pivot table), or all but a few of the rows
        above (as when a formula's range was not extended).
        """
        runs = np.flatnonzero(self.is_run)
        sums = RunningSums(self.body.values, self.rows[runs])
        candidates = self.layouts.list_outliers(runs)
        min_evidence = _DETACHED_SCORE + np.log10(max(len(candidates), 1))
        level_ranges = self.layouts.list_level_ranges(runs)
        evidence_by_offset: dict[int, float] = {}
        has_group_below = False
        for offset in candidates:
            ranges = list(level_ranges)
            if not self.layouts.is_adjacent_label[runs[offset]]:
                ranges += [[1, offset], [offset + 1, len(runs)]]
                ranges += [[0, offset - count] for count in _OMITTED_ROW_COUNTS]
                ranges += [[offset + 1, offset + 1 + size] for size in _LEADING_GROUP_SIZES]
            ranges = [[a, b] for a, b in ranges if a + 1 < b <= len(runs) and not a <= offset < b]
            row = self._get_values(int(runs[offset]))
            for start, stop in sums.filter_ranges(offset, ranges):
                group = self._get_values(runs[start:stop])
                evidence = compute_evidence(row, group, False, SUM_AND_MEAN) - np.log10(len(ranges))
                if evidence < _MIN_DETACHED_EVIDENCE or is_center_run(row, group):
                    continue
                evidence_by_offset[offset] = max(evidence, evidence_by_offset.get(offset, 0))
                has_group_below |= start > offset
                if start == offset + 1 and stop < len(runs) and stop not in candidates:
                    candidates.append(stop)  # the next subtotal of a pivot table
        if sum(evidence_by_offset.values()) < min_evidence:
            return []
        offsets = list(evidence_by_offset)
        trailing = range(max(offsets) + 1, len(runs))
        if not has_group_below and all(offset in candidates for offset in trailing):
            offsets += trailing  # further statistics, such as SDs
        return runs[offsets].tolist()

    def find_other_footer(self) -> list[int]:
        """Return the last rows if their position is a summary's, but no statistic explains them."""
        layouts = self.layouts
        for index in range(max(2, layouts.footer_start), len(self.rows)):
            footer = list(range(index, len(self.rows)))
            above = np.arange(max(0, index - WINDOW), index)
            if not self.is_run[index:].all() or not all(layouts.score(i, above) for i in footer):
                continue
            if not self.is_run[index - 1]:
                if len(set(layouts.codes[footer])) == len(footer) < self.is_run[above].sum():
                    return footer
            elif layouts.score(index, above) == NEW_LAYOUT_SCORE:
                is_formula = has_extra_digits(self._get_values(index), self._get_values(above))
                is_center = is_center_run(self._get_values(index), self._get_values(above))
                if is_formula or (layouts.is_displaced(index) and not is_center):
                    return footer
        return []

    def _scan_blocks(self) -> Iterator[_Block]:
        start = 0
        while True:
            blocks = (self._find_block(i, start) for i in self.layouts.list_candidates(start))
            block = next(filter(None, blocks), None)
            if block is None:
                return
            self.is_run[block.indices] = False
            yield block
            start = block.indices.stop

    def _find_block(self, index: int, start: int) -> _Block | None:
        """Return the block that opens at `index`. The previous one ended at `start`."""
        layouts = self.layouts
        is_footer = index >= layouts.footer_start
        is_ordinary = layouts.is_ordinary(index)
        try_all = is_footer and layouts.is_novel(index)
        group_starts = {start, 0} if is_footer else {start}
        if not is_ordinary:
            group_starts.add(layouts.find_previous_alike(index, start - 1) + 1)
        for first in sorted(group_starts - {index}, reverse=True):
            is_strict = is_ordinary and not is_footer
            is_near = self.sums.probe_row(index, range(first, index), self.is_run, is_strict)
            if try_all or (all(is_near) if is_ordinary else any(is_near)):
                group = first + np.flatnonzero(self.is_run[first:index])
                block = self._score_block(index, group, try_all) if group.size else None
                if block is not None:
                    return block
        return None

    def _score_block(self, index: int, group: Ints, try_all: bool) -> _Block | None:
        layouts = self.layouts
        row = self._get_values(index)
        values = self._get_values(group)
        score = layouts.score(index, group)
        is_subtotal = score > 0 and (layouts.is_repeated(index) or layouts.extends_label(index))
        is_marked = score > 0 or layouts.opens_section(index)
        if len(group) < (2 if is_marked else _MIN_UNMARKED_GROUP_SIZE) and not is_subtotal:
            return None
        is_center = is_center_run(row, values)
        statistic_count = COMMON_STATISTICS if try_all and not is_center else SUM_AND_MEAN
        evidence = compute_evidence(row, values, is_marked, statistic_count)
        if evidence == NO_MATCH:
            is_stale = is_marked and is_near_sums(row, values)
            return _Block(range(index, index + 1)) if is_stale else None

        further = list(self._score_following_rows(index, group, values))
        indices = range(index, index + 1 + len(further))
        if len(group) == 2 and not (further or is_subtotal):
            first = np.isfinite(row).argmax()
            is_series = np.isclose(row[first], 2 * values[1, first] - values[0, first])  # 1, 2, 3
            if is_series or evidence < AMBIGUOUS_SCORE:
                return None
        score += layouts.score_separation(indices)
        may_be_run = max(evidence, score) < NEW_LAYOUT_SCORE  # one just above the summaries
        evidence += sum(further)
        if indices.stop < len(self.rows) and score < NEW_LAYOUT_SCORE:
            # Every row is tried, so rows far from the end need more evidence.
            score = -_INTERIOR_PENALTY * (1 + np.log10(len(self.rows) - indices.stop))
        if evidence + score < AMBIGUOUS_SCORE:
            return None
        if may_be_run or (further and is_center_run(self._get_values(indices[-1]), values)):
            return _Block(indices)
        if is_center and not further:
            score -= _CENTER_RUN_PENALTY
        return _Block(indices, evidence, score)

    def _score_following_rows(self, index: int, group: Ints, values: Floats) -> Iterator[float]:
        """Yield the evidence for each row after `index` that is another statistic of `group`."""
        is_bare_footer = index >= self.layouts.footer_start and not self.layouts.score(index, group)
        for following in range(index + 1, len(self.rows)):
            score = self.layouts.score(following, group)
            if not (score or is_bare_footer):
                return
            row = self._get_values(following)
            evidence = compute_evidence(row, values, is_marked=True, statistic_count=None)
            if evidence == NO_MATCH:
                return
            yield max(evidence, score - NEW_LABEL_SCORE)

    def _get_values(self, indices: int | Ints) -> Floats:
        return self.body.values[:, self.rows[indices]].T

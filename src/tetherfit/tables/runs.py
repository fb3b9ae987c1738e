"""Which rows below a header are runs, and whether their cells are in the right columns."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from tetherfit.core.errors import InputError
from tetherfit.core.names import label_of
from tetherfit.core.source import header_hint
from tetherfit.solvers.arrays import Bools, Ints
from tetherfit.tables.body import Body
from tetherfit.tables.empty_samples import find_empty_samples
from tetherfit.tables.numbers import FAILED, Row, is_missing, padded
from tetherfit.tables.summary_rows import find_summary_rows

Totals = bool | Literal["checked"]


class Runs(NamedTuple):
    keep: Bools
    summary_labels: list[str]  # those of skipped rows that stand where the names of runs do


def find_runs(body: Body, totals: Totals, skip_rows: Sequence[int]) -> Runs:
    """Return which rows are runs. Unless `totals` is True, a row with only a name is one."""
    skipped = _comments(body)
    if not totals:
        skipped &= ~body.numbers.any(axis=0)
    for number in skip_rows:
        if not 0 <= number - body.first_row < len(skipped):
            raise InputError(
                f"skip_rows holds {number}, but the rows below the header are {body.first_row} to "
                f"{body.first_row + len(skipped) - 1}. Number them as a spreadsheet does."
            )
        skipped[number - body.first_row] = True
    keep = _with_measurements(body) & ~skipped
    summary_rows = []
    if totals and not body.is_cruise:
        summary_rows = find_summary_rows(body, keep, skip_rows).tolist()
    keep[summary_rows] = False
    if totals is not True and keep.any():
        keep |= find_empty_samples(body, keep, skipped)
    _check_one_table(body, keep, skipped)
    _check_aligned(body, keep)
    return Runs(keep, _get_labels(body, summary_rows, keep) if summary_rows else [])


def _get_labels(body: Body, rows: list[int], keep: Bools) -> list[str]:
    """Return the last word of each row that stands in a column of names."""
    is_name_column = ~body.stray(keep)
    labels = []
    for row in rows:
        indices = np.flatnonzero(body.words[:, row] & is_name_column)
        if indices.size:
            labels.append(label_of(body.columns[indices[-1]][row]))
    return labels


def _comments(body: Body) -> Bools:
    """The rows that start with #, unless that is how the runs are numbered."""

    def is_comment(text: str) -> bool:
        return text.startswith("#") and not (is_missing(text) or FAILED.fullmatch(text))

    first, filled = body.columns[0], body.numbers.any(axis=0)
    rows = first.rows_with(first.where(is_comment))
    if rows.any() and 2 * np.count_nonzero(body.numbers[0]) <= np.count_nonzero(filled & ~rows):
        numbered = first.where(lambda text: bool(re.fullmatch(r"#\d\w*", text)))
        rows &= ~first.rows_with(numbered)
    return rows & ~filled if 2 * np.count_nonzero(rows & filled) > filled.sum() else rows


def _with_measurements(body: Body) -> Bools:
    """The rows with a number, or with a measurement that failed."""
    keep = np.asarray(body.numbers.any(axis=0))
    measured = body.measured(keep)
    for row in np.flatnonzero(~keep & body.words[measured].any(axis=0)).tolist():
        keep[row] = any(FAILED.fullmatch(str(body.columns[i][row])) for i in measured)
    return keep


def _check_one_table(body: Body, keep: Bools, comments: Bools) -> None:
    """Refuse a row among the runs that gives every column of numbers a new name."""
    runs, measured = np.flatnonzero(keep), body.measured(keep)
    if len(measured) < 2:
        return

    def names(cells: Row) -> list[str]:
        return ["".join(label_of(cell).casefold().split()) for cell in cells]

    heads = padded(body.heads, len(body.columns))
    known = [names([heads[i] for i in measured])]
    for row in np.flatnonzero(~keep & ~comments & body.words[measured].all(axis=0)).tolist():
        new = names([body.columns[i][row] for i in measured])
        if row < runs[0]:
            known.append(new)
        elif row < runs[-1] and new not in known and len(set(new)) == len(new):
            raise InputError(
                f"{body.row(row)} seems to head a second table, with other columns. If that is the "
                f"one you want, give --header-row {body.first_row + row} (in Python, header_row=). "
                "If not, move it to a file or sheet of its own; or delete it, if it is a note."
            )


def _check_aligned(body: Body, keep: Bools) -> None:
    """Refuse a run whose cells may have slipped into the wrong columns."""
    runs, filled, width = np.flatnonzero(keep), (body.numbers | body.words) & keep, len(body.heads)
    last, usual = max(body.measured(keep), default=0), body.lengths(runs[:20])

    def refuse(rows: Ints, fault: str) -> None:
        if rows.size:
            raise InputError(f"{body.row(rows[0])} {fault}{header_hint(body.first_row - 1)}")

    long = np.flatnonzero(filled[width:].any(axis=0))
    if last < width - 1 < len(body.columns) and usual.size and np.median(usual) <= width:
        # A slip may push a number into a last column of notes, and only a blank past the header.
        pushed = np.flatnonzero(keep & body.numbers[width - 1])
        long = np.union1d(long, pushed[body.lengths(pushed) > width])
    refuse(
        long,
        "has more cells than the header. Name every column, even one of row names, and put quotes "
        "round any cell that holds the separator, such as a number with a decimal comma.",
    )
    gapped = np.flatnonzero(keep & ~filled[last:].any(axis=0))
    refuse(
        gapped[body.lengths(gapped) <= last],
        "has fewer cells than the other rows, so it is not clear which value is missing. "
        "Write NA in its place.",
    )
    if body.separator == " " and max(usual, default=0) < width and not filled[width - 1 :].any():
        refuse(
            runs,
            "has fewer cells than the header has words. Put quotes round each name that holds a "
            "space, or separate the columns with commas.",
        )

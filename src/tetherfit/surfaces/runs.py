"""An experiment's runs as checked arrays."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.names import Names, label_of, names_of
from tetherfit.core.source import RowNames
from tetherfit.core.table import Table, TableLike
from tetherfit.core.text import listed, quoted
from tetherfit.solvers.arrays import Bools, Floats, Ints
from tetherfit.surfaces.coding import Coding, GivenCoding, find_coding
from tetherfit.surfaces.terms import Terms, terms_of

MAX_FACTORS = 12
MAX_RESPONSES = 30
MAX_BLOCKS = 1000
RUN_COLUMN_PATTERN = re.compile(r"run[\W_]*(order|no\.?|nr\.?|number|id)?", re.IGNORECASE)


@dataclass(frozen=True)
class Runs:
    """Some rows of the user's table. With no block column, all runs are in one block."""

    factors: tuple[str, ...]
    responses: tuple[str, ...]
    block: str | None
    levels: tuple[str, ...]
    coding: Coding
    step_errors: Floats  # the relative standard error of each step that had to be estimated
    is_measured: Bools  # for each factor, whether its settings scatter about their levels
    row_names: RowNames
    run_labels: pd.Series[Any] | None  # the table's column of run numbers
    rows: Ints  # each run's position in the table
    settings: Floats  # runs × factors, coded
    values: Floats  # runs × responses
    blocks: Ints  # each run's place among the levels, or -1
    dropped: tuple[int, ...] = ()  # the terms that these responses' model leaves out

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def terms(self) -> Terms:
        return terms_of(len(self.factors))

    @property
    def reach(self) -> float:
        """How far the farthest run is from the centre."""
        return float(np.linalg.norm(self.settings, axis=1).max())

    @property
    def kept(self) -> Ints:
        return np.delete(np.arange(self.terms.count), self.dropped)

    def columns(self, settings: Floats) -> Floats:
        """The values of the model's terms."""
        every = self.terms.at(settings)
        return every[:, self.kept] if self.dropped else every

    def parameter_names(self) -> list[str]:
        """The first block's intercept, the other blocks' differences from it, and the terms."""
        blocks = [f"{self.block}[{level}]" for level in self.levels[1:]]
        return ["Intercept", *blocks, *self.terms.names(self.factors)]

    def usable(self) -> Bools:
        """For each run and response, whether it was measured at known settings."""
        placed = ~np.isnan(self.settings).any(axis=1) & (self.blocks >= 0)
        return ~np.isnan(self.values) & placed[:, None]

    def complete(self) -> Bools:
        """Which runs have every value."""
        return np.asarray(self.usable().all(axis=1))

    def select(self, keep: Bools, responses: list[int] | None = None) -> Runs:
        """Some of the runs, and perhaps only some responses. The levels and coding stay."""
        chosen = self
        if responses is not None and len(responses) < len(self.responses):
            names = tuple(self.responses[j] for j in responses)
            chosen = replace(self, responses=names, values=self.values[:, responses])
        if keep.all():
            return chosen
        return replace(
            chosen,
            rows=self.rows[keep],
            settings=self.settings[keep],
            values=chosen.values[keep],
            blocks=self.blocks[keep],
        )

    def trimmed(self, keep: Bools) -> Runs:
        """Some of the runs, without the levels that none of them is in."""
        if keep.all():
            return self
        chosen = self.select(keep)
        used, blocks = np.unique(chosen.blocks, return_inverse=True)
        return replace(chosen, blocks=blocks, levels=tuple(self.levels[i] for i in used))

    def locate(self, labels: Sequence[str]) -> Ints:
        """The places of these labels among the levels."""
        if unknown := [label for label in labels if label not in self.levels]:
            known = f"The blocks are {listed(map(quoted, self.levels))}"
            raise InputError(
                f"The fit has no block {quoted(unknown[0])}. "
                f"{known if self.block else 'It has none'}. Name no block to predict for a new one."
            )
        return np.array([self.levels.index(label) for label in labels], dtype=np.intp)

    def cite_rows(self, positions: Sequence[int], max_items: int = 12) -> str:
        """Rows of the table for a message, as in "run 13 (row 4)" if it has a run column."""
        rows = self.row_names.listed(positions, most=max_items)
        if self.run_labels is None:
            return rows
        labels = self.run_labels.iloc[list(positions)]
        if labels.isna().any():
            return rows
        noun = "runs" if len(labels) > 1 else "run"
        return f"{noun} {listed(map(label_of, labels), most=max_items)} ({rows})"

    def gaps(self) -> dict[int, list[str]]:
        """The columns that each incomplete run lacks, by its position in the table."""
        names = np.array([*self.factors, *self.responses, self.block])
        empty = np.column_stack([np.isnan(self.settings), np.isnan(self.values), self.blocks < 0])
        incomplete = np.flatnonzero(empty.any(axis=1))
        return {int(self.rows[i]): names[empty[i]].tolist() for i in incomplete}


def read_runs(
    table: TableLike,
    factors: Names,
    responses: Names,
    block: str | None,
    coding: GivenCoding | None,
) -> Runs:
    """Check a table's columns and code its settings."""
    factors, responses = names_of(factors), names_of(responses)
    _check_count("factors", len(factors), MAX_FACTORS)
    _check_count("responses", len(responses), MAX_RESPONSES)
    blocking = names_of(block) if block is not None else ()
    if len(blocking) > 1:
        raise InputError("Only one column can be the block. Combine them into one column.")
    columns = Table(table)
    named = [*factors, *responses, *blocking]
    if (twice := _repeated([columns.find(name) for name in named])) is not None:
        raise InputError(
            f"Column {quoted(named[twice])} is named more than once. "
            "Name it once: as a factor, a response or the block."
        )

    columns.check_unmerged(responses)
    numbers = columns.numbers([*factors, *responses])
    columns.check_fill_values()
    natural, values = numbers[:, : len(factors)], numbers[:, len(factors) :]
    blocks, levels = np.zeros(len(numbers), dtype=np.intp), ("",)
    if blocking:
        blocks, levels = columns.categories(blocking[0])  # type: ignore[assignment]
        _check_count(f"blocks in {quoted(blocking[0])}", len(levels), MAX_BLOCKS)

    missing = np.isnan(numbers)
    placed = natural[~missing[:, : len(factors)].any(axis=1)] if missing.any() else natural
    if not len(placed) or missing.all(axis=0).any():
        empty = np.array([*factors, *responses])[missing.all(axis=0)]
        lack = f"There are no numbers in {listed(map(quoted, empty))}."
        raise InputError(
            f"{lack if len(empty) else 'No run has a setting for every factor.'} "
            "Fill in the table or, if it holds formulas, open and save it to store their values."
        )
    estimate = find_coding(placed, factors, coding)
    runs = Runs(
        factors=factors,
        responses=responses,
        block=blocking[0] if blocking else None,
        levels=levels,
        coding=estimate.coding,
        step_errors=estimate.step_errors,
        is_measured=estimate.is_measured,
        row_names=columns.rows,
        run_labels=_find_run_labels(columns),
        rows=np.arange(len(numbers)),
        settings=estimate.coding.coded(natural),
        values=values,
        blocks=blocks,
    )
    names = runs.parameter_names()
    if (twice := _repeated(names)) is not None:
        raise InputError(f"{quoted(names[twice])} is also the name of a term. Rename that column.")
    return runs


def _find_run_labels(table: Table) -> pd.Series[Any] | None:
    for index, name in enumerate(table.frame.columns):
        if RUN_COLUMN_PATTERN.fullmatch(str(name).strip()):
            return table.frame.iloc[:, index].copy()
    return None


def _repeated(items: Sequence[Hashable]) -> int | None:
    """The position of an item that has come before."""
    first: dict[Hashable, int] = {}
    return next((i for i, item in enumerate(items) if first.setdefault(item, i) != i), None)


def _check_count(what: str, count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise InputError(f"There are {count:,} {what}. Give at least 1 and at most {most:,}.")

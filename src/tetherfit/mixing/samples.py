"""Samples in a table, and how results are laid out to match them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from tetherfit.core.columns import shared_index
from tetherfit.core.errors import InputError
from tetherfit.core.flags import FlagRule, columns_named, find_flags
from tetherfit.core.inputs import as_array
from tetherfit.core.names import suggestion
from tetherfit.core.source import SOURCE
from tetherfit.core.table import Table, TableLike
from tetherfit.core.tagged_nan import MissingCause, has_cause, mask_values
from tetherfit.core.text import listed, quoted
from tetherfit.mixing.screening import Screen
from tetherfit.solvers.arrays import Floats

if TYPE_CHECKING:
    from tetherfit.mixing.block import Block


class Samples(Protocol):
    """A table or a grid. After `solve`, it holds the blocks and gathers results from them."""

    lazy: bool
    names: list[str]
    notes: list[str]
    cautions: list[str]

    def find(self, name: str) -> int: ...

    def column(self, place: int, source_values: Floats | None = None) -> Any:
        """Return a column with its unusable values masked. A tracer has `source_values`."""

    def units(self, place: int) -> str | None: ...

    def aligned(self, values: Any, what: str) -> Any:
        """A user's number for each sample, as a column."""

    def solve(self, recipe: Callable[..., Block], columns: Sequence[Any]) -> None: ...

    def each(self, job: Callable[[Block], Any], name: str, kind: Any = float) -> Any:
        """A value for each sample: a Series or a DataArray."""

    def several(self, job: Callable[[Block], Any], names: Sequence[str]) -> Any:
        """A row of values for each sample: a frame or a Dataset."""

    def gather[T](self, job: Callable[[Block], T]) -> list[T]:
        """One result for each block."""


def find_among(name: str, names: Sequence[str], hint: str = "") -> int:
    if len(places := columns_named(name, names)) > 1:
        raise InputError(
            f"Columns {listed(i + 1 for i in places)} of the samples are all named {quoted(name)}. "
            "Give each its own name."
        )
    if not places:
        raise InputError(
            f"The samples have no {quoted(name)}.{suggestion(name, names)} "
            f"They have {listed(map(quoted, names), most=40) or 'no columns'}.{hint}"
        )
    return places[0]


def skipped_names(table: Table) -> list[str]:
    """A source or sample may have a name such as "Mean seawater"."""
    if not (labels := table.rows.totals):
        return []
    return [
        f"The reader skipped {listed(map(quoted, labels))} as totals. If they are names, read the "
        "file with totals=False, or give --all-rows."
    ]


def _check_values_remain(values: Floats, rule: FlagRule, flags: Any) -> None:
    """Raise if `good_flags` would keep values that the reader has already masked."""
    if np.any(has_cause(values, MissingCause.FLAGGED) & ~rule.find_rejected(flags)):
        raise InputError(
            f"good_flags keeps values of {quoted(rule.variable_name)} that read_table has already "
            "left out for their flags. Pass good_flags to read_table instead."
        )


class Rows:
    """The samples of a table, which make one block."""

    lazy = False

    def __init__(self, table: TableLike, screen: Screen) -> None:
        # A shallow copy does not follow later changes to the original.
        self.table = Table(table.copy(deep=False) if isinstance(table, pd.DataFrame) else table)
        self._screen = screen
        if not len(self.table):
            raise InputError("The table of samples has no rows, so there is nothing to unmix.")
        self.names, self.index = self.table.names, self.table.rows.index
        self.notes = list(self.table.rows.notes)
        source = self.table.frame.attrs.get(SOURCE)
        if source and not self.table.rows.where:  # the reader's notes count the rows of the file
            self.notes = [f"The samples were selected or edited from {quoted(source['file'])}."]
        self.cautions = skipped_names(self.table)
        self._flags = find_flags(self.names)

    def find(self, name: str) -> int:
        return find_among(name, self.names, self.table.rows.header_hint())

    def column(self, place: int, source_values: Floats | None = None) -> Any:
        name = self.names[place]
        self.table.check_unmerged([name])
        values = self.table.column(name).to_numpy()
        if values.dtype.kind != "f" or np.isinf(values).any():
            values = self.table.numbers([name])[:, 0]
        values = self._screen.mask_fill_values(values, source_values)
        for flag_column in self._flags:
            if flag_column.target != place:
                continue
            rule = FlagRule(name, flag_column.scheme, self._screen.good_flags)
            flags = self.table.frame.iloc[:, flag_column.place].to_numpy()
            if rule.good_flags is None:
                # The reader's rule is applied again, because the flags may have been edited.
                rule = rule._replace(good_flags=self.table.rows.good_flags)
            elif name in self.table.rows.flagged:
                _check_values_remain(values, rule, flags)
            self._screen.record_rule(self.names[flag_column.place], rule, flags)
            values = mask_values(values, rule.find_rejected(flags), MissingCause.FLAGGED)
        return values

    def units(self, place: int) -> None:
        return None

    def aligned(self, values: Any, what: str) -> Any:
        shared_index(**{"The table of samples": self.index.to_series(), what: values})
        array = np.asarray(as_array(values, what), float)
        if array.shape not in ((), (len(self.index),)):
            raise InputError(
                f"{what} has {array.size:,} values, for {len(self.index):,} samples. Give one "
                "value, or one for each sample."
            )
        return array

    def solve(self, recipe: Callable[..., Block], columns: Sequence[Any]) -> None:
        self.block = recipe(*columns)

    def each(self, job: Callable[[Block], Any], name: str, kind: Any = float) -> Any:
        return pd.Series(job(self.block), self.index, name=name, copy=False)

    def several(self, job: Callable[[Block], Any], names: Sequence[str]) -> Any:
        return pd.DataFrame(job(self.block), self.index, list(names), copy=False)

    def gather[T](self, job: Callable[[Block], T]) -> list[T]:
        return [job(self.block)]

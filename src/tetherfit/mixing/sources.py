"""The table of sources: their names, their tracers, and the water masses that they make up."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.names import label_of, matching, names_of, place_among
from tetherfit.core.table import CELL_ERROR, Table, TableLike
from tetherfit.core.text import counted, quoted
from tetherfit.solvers.arrays import Floats

MOST_SOURCES, MOST_TRACERS = 40, 30
Groups = str | Mapping[str, Any] | Callable[[str], str] | None
_NAMING = re.compile(
    r"(source|water.?(mass|type)|end.?member)(.?(name|id))?|name|id", re.IGNORECASE
)
_MEASUREMENT = re.compile(
    rf"[<>≤≥~]?\s*[-+−]?[\d.,]+(\s*(±|\+/?-)\s*[\d.,]+)?([ %‰°µ]\S*)?|{CELL_ERROR}"
)
_UNHEADED = re.compile(r"Unnamed: 0|column 1")  # the row numbers that pandas and R save


class Sources:
    """A row a source. The names are in the index or, if that only counts rows, in a column."""

    def __init__(self, table: TableLike, least: int = 2) -> None:
        self.table = Table(table)
        if not least <= len(self.table) <= MOST_SOURCES:
            raise InputError(
                f"The table of sources has {counted(len(self.table), 'row')}. It needs a row for "
                f"each of 2 to {MOST_SOURCES} sources, and a column a tracer. The samples come "
                "first."
            )
        index, columns = self.table.rows.index, self.table.names
        columns = [name for name in columns if self._is_text(name) or not _UNHEADED.fullmatch(name)]
        texts = [name for name in columns if _NAMING.fullmatch(name) or self._is_text(name)]
        self.names = [label_of(name) for name in index]
        headed = any(_NAMING.fullmatch(name) for name in texts)
        if texts and index.dtype.kind in "iu" and (index.name is None or headed):
            name_column = max(texts, key=self._aptness)
            self.table.check_numeric_labels(name_column)
            self.names = self.labels(name_column)
        # Tracers, including any with more cells like "<0.1" than numbers, which is an error later.
        self.measured = [
            name
            for name in columns
            if name not in texts or not (self._is_words(name) or self.labels(name) == self.names)
        ]
        if "" in self.names:
            raise InputError(
                f"The source in {self.table.rows.listed([self.names.index('')])} has no name. "
                "Give it one, other than NA."
            )
        if twice := [name for name in self.names if self.names.count(name) > 1]:
            raise InputError(
                f"Several sources are named {quoted(twice[0])}. Give each subtype its own name, "
                "and add them up with --group (in Python, groups=)."
            )

    def _is_text(self, name: str) -> bool:
        """Whether most of a column's cells are not numbers."""
        if (column := self.table.column(name)).dtype.kind in "fiu":
            return False
        cells = column.dropna()
        return bool(2 * pd.to_numeric(cells, errors="coerce").isna().sum() > len(cells))

    def _is_words(self, name: str) -> bool:
        """Whether it names things, rather than measuring them badly."""
        cells = self.labels(name)
        return bool(_NAMING.fullmatch(name)) or not any(map(_MEASUREMENT.fullmatch, cells))

    def _aptness(self, name: str) -> tuple[bool, ...]:
        """A column of water masses, or of numbers, may stand beside that of the subtypes' names."""
        distinct = len(set(self.labels(name))) == len(self.table)
        return distinct, self._is_text(name) and self._is_words(name), bool(_NAMING.fullmatch(name))

    def exclude_column(self, name: str) -> None:
        """Keep a column of labels, which may be numbers, out of the default tracers."""
        excluded = self.table.names[self.table.find(name)]
        self.measured = [other for other in self.measured if other != excluded]

    def labels(self, column: str) -> list[str]:
        return ["" if pd.isna(cell) else label_of(cell) for cell in self.table.column(column)]

    def values(self, tracers: Sequence[str], fills: Sequence[float] = ()) -> Floats:
        """Sources × tracers, all present."""
        values = self.table.numbers(tracers)
        if (gaps := np.argwhere(np.isnan(values) | np.isin(values, fills))).size:
            row, column = gaps[0].tolist()
            raise InputError(
                f"Source {quoted(self.names[row])} has no value of {quoted(tracers[column])} "
                f"({self.table.rows.listed([row])}{self.table.rows.where}). Every source needs "
                "every tracer: fill it in, or leave that tracer out."
            )
        return values

    def groups(self, given: Groups) -> dict[str, list[int]]:
        """Each group's members. A source that is in none makes a group by itself."""
        if given is None:
            labels = self.names
        elif isinstance(given, str):
            codes, levels = self.table.categories(given)
            labels = [levels[code] if code >= 0 else "" for code in codes]
        elif callable(given):
            labels = [label_of(given(name)) for name in self.names]
        elif isinstance(given, Mapping | pd.Series):
            labels = self._listed_groups(dict(given))
        else:
            raise InputError(
                'groups is a column of the sources, a dict such as {"AAIW": ["AAIW_0", "AAIW_1"]}, '
                f"or a function of a source's name; not {type(given).__name__}."
            )
        members: dict[str, list[int]] = {}
        for i, label in enumerate(labels):
            members.setdefault(label or self.names[i], []).append(i)
        for name, places in members.items():
            if name in self.names and places != [self.names.index(name)]:
                raise InputError(f"{quoted(name)} is both a group and a source. Rename one.")
        return members

    def _listed_groups(self, given: dict[Any, Any]) -> list[str]:
        """From lists of members by group, or from a group's name by source."""
        labels = [""] * len(self.names)
        for key, value in given.items():
            by_source = isinstance(value, str) and matching(label_of(key), self.names)
            for member in [key] if by_source else names_of(value):
                if labels[place := place_among(member, self.names, "source")]:
                    raise InputError(f"{quoted(member)} is in two groups. Keep it in one.")
                labels[place] = label_of(value if by_source else key)
        return labels

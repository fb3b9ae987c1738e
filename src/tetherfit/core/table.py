"""Named columns from a user's table, checked, with errors that point at the cell."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from tetherfit.core.errors import InputError
from tetherfit.core.fill_detection import FILL_VALUES_KEY, find_fill_value
from tetherfit.core.names import folded, label_of, matching, suggestion
from tetherfit.core.source import RowNames
from tetherfit.core.text import counted, listed, quoted
from tetherfit.solvers.arrays import Floats, Ints

TableLike = Any  # a pandas or polars frame, or a dict of columns
CELL_ERROR = r"#[A-Z/0]+[!?]"  # such as #REF! or #DIV/0!
# A result that is known only to lie beyond a limit, such as <1.0, >LOQ, n.d. or TNTC.
CENSORED_CELL = (
    r"[<>≤≥⩽⩾＜＞]=?\s*[-+−]?[.,]?\w.*"
    r"|(?i:n\.?\s?d\.?|b\.?d\.?l\.?|b?lo[dq]|b[lq][lq]|tntc|(not |non-?|un)detect\w*"
    r"|(below|above) (the )?(lo[dq]|m?dl|detection|quanti\w+)( limit)?)"
)

_LARGEST = 1e60  # its fourth power, which a quadratic fit forms, is still finite


class Table:
    """A pandas or polars frame, or a dict of columns, behind one interface."""

    def __init__(self, table: TableLike) -> None:
        self.frame = table if isinstance(table, pd.DataFrame) else _to_frame(table)
        self.names = [str(key) for key in self.frame.columns.tolist()]
        self.rows = RowNames(self.frame)
        self._numeric_columns: dict[str, Floats] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return bool(matching(name, self.names))

    def find(self, name: str) -> int:
        """The position of the one column that matches a name."""
        matches = matching(name, self.names)
        if not matches:
            raise InputError(
                f"There is no column {quoted(name)}.{suggestion(name, self.names)} "
                f"The columns are {listed(map(quoted, self.names), most=40) or 'none'}."
                f"{self.rows.header_hint()}"
            )
        if len(matches) > 1:
            raise InputError(
                f"Columns {listed(i + 1 for i in matches)} are all named {quoted(name)}. "
                "Give each its own name."
            )
        return matches[0]

    def numbers(self, names: Sequence[str]) -> Floats:
        """A new array of rows × names, with NaN for missing values."""
        cells = self.frame.take([self.find(name) for name in names], axis=1).to_numpy()
        numeric = cells.dtype.kind in "fiub"
        columns = np.array(cells.T if numeric else list(map(self._parse, names)), float, order="C")
        if (huge := np.abs(columns) > _LARGEST).any():
            column, row = np.argwhere(huge)[0].tolist()
            raise InputError(
                f"{self.cell(names[column], row)} holds {columns[column, row]:g}, which is too "
                "large to be a measurement. Correct it, or leave the cell empty."
            )
        self._numeric_columns.update(zip(names, columns, strict=True))
        return columns.T

    def check_fill_values(self) -> None:
        """Raise if a column that `numbers` has returned holds a fill value, such as -999.

        A fit calls this after it reads its columns. A prediction does not, because new settings
        may lie anywhere.
        """
        for name, values in self._numeric_columns.items():
            fill_value = find_fill_value(values, self.frame.attrs.get(FILL_VALUES_KEY))
            if fill_value is not None:
                raise InputError(self._describe_fill_value(name, values, fill_value))

    def _describe_fill_value(self, name: str, values: Floats, fill_value: float) -> str:
        code = label_of(float(fill_value))
        if self.rows.where:  # the frame still holds what its file does
            missing_remedy = f"give --missing {code} (in Python, read_table(..., missing={code}))"
            keep_remedy = "give --no-fill-values (in Python, read_table(..., fill_values=[]))"
        else:
            missing_remedy = f"replace it with NaN, as table.replace({code}, numpy.nan) does"
            keep_remedy = f'pass a pandas frame with table.attrs["{FILL_VALUES_KEY}"] = []'
        rows = self.rows.listed(np.flatnonzero(values == fill_value).tolist())
        return (
            f"Column {quoted(name)} holds {code} in {rows}{self.rows.where}, which looks like a "
            f"fill value. If it means a missing value, {missing_remedy}. If it is a measurement, "
            f"{keep_remedy}."
        )

    def _parse(self, name: str) -> Floats:
        column = self.column(name)
        if column.dtype.kind in "fiub":
            return column.to_numpy(float, na_value=np.nan)
        codes, cells = pd.factorize(column.astype(object))
        values = np.append([_to_number(cell) for cell in cells], np.nan)
        text = np.flatnonzero(np.isneginf(values)[codes]).tolist()
        if len(text):
            self._check_uncensored(name, codes, cells)
            cell = cells[int(codes[text[0]])]
            others = f" {len(text) - 1:,} more of its cells are not numbers." * (len(text) > 1)
            raise InputError(
                f"{self.cell(name, text[0])} holds {quoted(cell)}, which is not a number. "
                f"{_remedy(str(cell))}{others}"
            )
        return values[codes]

    def _check_uncensored(self, name: str, codes: Ints, cells: pd.Index[Any]) -> None:
        """Raise if a cell is censored. `codes` gives each row's index in `cells`."""
        censored_codes = [code for code, cell in enumerate(cells) if _is_censored(str(cell))]
        rows = np.flatnonzero(np.isin(codes, censored_codes)).tolist()
        if rows:
            raise InputError(
                f"{self.cell(name, rows[0])} holds {quoted(cells[int(codes[rows[0]])])}, which is "
                "censored: the value is known only to lie beyond a limit. The column has "
                f"{counted(len(rows), 'censored cell')}. A limit is not a measurement, and least "
                "squares is biased both with the limits and without these rows. Use the "
                "instrument's uncensored readings, or a censored regression (a Tobit model)."
            )

    def holds_words(self, name: str) -> bool:
        """Whether a column is categories. One of numbers with a few stray words is not."""
        column = self.column(name)
        if column.dtype.kind in "fiu" or isinstance(column.dtype, pd.CategoricalDtype):
            return column.dtype.kind not in "fiu"
        cells = [str(cell).strip() for cell in column.dropna().unique()]
        # A word that starts as a number does, such as "12 mg" or "<0.1", is a measurement.
        return any(cells) and not any(re.match(r"[<>≤≥~]?\s*[-+−]?[.,]?\d", cell) for cell in cells)

    def check_numeric_labels(self, name: str) -> None:
        """Raise if the reader merged two labels that are one number, such as 1.1 and 1.10."""
        column = self.column(name)
        twins = self.rows.twins(str(column.name))
        if twins and twins[0] in map(label_of, column.unique().tolist()):
            raise InputError(
                f"Column {quoted(name)} holds both {listed(map(quoted, twins[1:]))}, which are "
                "one number. If they are one level, spell them alike; if not, put a letter "
                "before each."
            )

    def categories(self, name: str) -> tuple[Ints, tuple[str, ...]]:
        """Each row's level (-1 if missing), and the levels' names: as declared, or else sorted."""
        self.check_numeric_labels(name)
        column = self.column(name)
        cells, declared = column.to_numpy(), list(getattr(column.dtype, "categories", []))
        if cells.dtype.kind in "iub" and not declared:
            levels, codes = np.unique(cells, return_inverse=True)
            return codes, tuple(map(str, levels.tolist()))
        codes, found = pd.factorize(cells)
        labels = [label_of(cell) for cell in pd.Index(found).tolist()]
        names = sorted(set(labels) - {""}, key=_natural_order)
        # Unless it is told otherwise, pandas declares the alphabetical order.
        if (order := list(map(label_of, declared))) != sorted(order):
            rank = {label: i for i, label in enumerate(order)}
            names.sort(key=lambda label: rank.get(label, -1))
        spelling: dict[str, str] = {}
        for label in names:
            if re.fullmatch(CELL_ERROR, label):
                raise InputError(
                    f"{self.cell(name, int(np.argmax(codes == labels.index(label))))} holds the "
                    f"spreadsheet's error {quoted(label)}. Correct or empty the cell."
                )
            if (other := spelling.setdefault(folded(label), label)) != label:
                raise InputError(
                    f"Column {quoted(name)} holds both {quoted(other)} and {quoted(label)}. If "
                    "they are the same, spell them the same; if not, give them distinct names."
                )
        place = {label: i for i, label in enumerate(names)}
        return np.array([place.get(label, -1) for label in [*labels, ""]])[codes], tuple(names)

    def check_unmerged(self, names: Sequence[str]) -> None:
        """Refuse measurements that a merged cell has copied into several runs."""
        for column, row in self.rows.merged:
            if any(self.names[self.find(name)] == column for name in names):
                raise InputError(
                    f"Column {quoted(column)}, row {row}{self.rows.where}, is merged with the rows "
                    "below, which would count one measurement several times. Unmerge it, and give "
                    "each run its own value or none."
                )

    def column(self, name: str) -> pd.Series[Any]:
        return self.frame[self.frame.columns[self.find(name)]]

    def cell(self, name: str, row: int) -> str:
        """A cell, as the subject of a sentence."""
        return f"Column {quoted(name)}, {self.rows.listed([row])}{self.rows.where},"


def _to_frame(table: TableLike) -> pd.DataFrame:
    if isinstance(table, pd.Series):
        return table.to_frame().T
    if hasattr(table, "get_columns"):
        table = {column.name: _from_polars(column) for column in table.get_columns()}
    if not isinstance(table, Mapping):
        raise InputError(
            f"The table must be a pandas or polars frame, or a dict of columns, not "
            f"{type(table).__name__}. Name the columns, or open a file with tetherfit.read_table."
        )
    lengths = {name: len(cells) for name, cells in table.items() if is_list_like(cells)}
    try:
        return pd.DataFrame(dict(table), index=None if lengths else [0])
    except TypeError, ValueError:
        sizes = listed(f"{quoted(name)} has {size}" for name, size in lengths.items())
        raise InputError(
            f"Every column must be a flat list of the same length, but {sizes}. "
            "Put NaN where a value is missing."
        ) from None


def _from_polars(column: Any) -> Any:
    if (kind := str(column.dtype)).startswith("Enum"):
        return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list())
    return pd.Categorical(column.to_numpy()) if kind.startswith("Categ") else column.to_numpy()


def _to_number(cell: object) -> float:
    """A cell's value: NaN if it is blank, and minus infinity if it is not a number."""
    if isinstance(cell, Real):
        return float(cell)
    text = str(cell).strip()
    try:
        return -np.inf if "_" in text else float(text or "nan")
    except ValueError:
        return -np.inf


def _is_censored(text: str) -> bool:
    return re.fullmatch(CENSORED_CELL, text.strip()) is not None


def _remedy(text: str) -> str:
    if text.startswith("#"):
        return "Mend the spreadsheet's formula, or leave the cell empty."
    if re.fullmatch(r"[-+]?[\d.,]*\d[\d.,]*", text):
        return "Check its decimal mark."
    if re.fullmatch(r"\([\d.,]+\)|[\d.,]+-", text):
        return "If it is negative, write it with a leading minus sign."
    if re.search(r"\d", text):
        return "Enter the number alone, with any unit in the column's name."
    return (
        "Enter a number or, if the value is missing, leave the cell empty or give the text to "
        "--missing (in Python, read_table(..., missing=))."
    )


def _natural_order(label: str) -> tuple[float, list[str]]:
    """Numbers by value, then text with its digits compared as numbers: "day 2", "day 10"."""
    value = _to_number(label)
    parts = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", label)]
    return (value if np.isfinite(value) else np.inf), [*parts, label]

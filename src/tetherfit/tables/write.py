"""A frame as a CSV file that holds no formulas."""

import csv
import re
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from tetherfit.tables.numbers import is_number

_FORMULA = re.compile(r"\s*[-=+@].", re.DOTALL)
_ROWS = 20_000  # to turn into text at once


def write_csv(table: pd.DataFrame, file: Path | TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if isinstance(file, Path):
        with file.open("w", encoding="utf-8") as opened:
            write_csv(table, opened)
        return
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_guarded(list(map(str, table.columns))))
    for first in range(0, len(table), _ROWS):
        columns = (_texts(column) for _, column in table.iloc[first : first + _ROWS].items())
        writer.writerows(zip(*columns, strict=True))


def _texts(column: pd.Series[Any]) -> list[str]:
    """Numbers have 14 digits: all that are quick to print, and more than a result is good to."""
    if column.dtype == float:
        return ("%.14g " * len(column) % tuple(column.tolist())).replace("nan", "").split(" ")[:-1]
    return _guarded(list(map(str, column.to_numpy(object, na_value="").tolist())))


def _guarded(texts: list[str]) -> list[str]:
    plain = (text.replace("\r", "\n") for text in texts)  # csv does not put a lone \r in quotes
    return [f"'{text}" if _FORMULA.match(text) and not is_number(text) else text for text in plain]


def unguarded(text: str) -> str:
    """Text without the apostrophe that `write_csv` put before it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text

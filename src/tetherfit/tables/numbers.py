"""Numbers as people write them, with a point or a comma for the decimal mark."""

import re
from collections import Counter
from collections.abc import Sequence

from tetherfit.core.table import CELL_ERROR, CENSORED_CELL

Cell = str | float
Row = Sequence[Cell]

DASHES = frozenset("-–—")  # which are missing values, except in a column that has a + too
MISSING = DASHES | {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "missing", *".*?"}
FAILED = re.compile(rf"\s*({CENSORED_CELL}|{CELL_ERROR})\s*")
_TO_ASCII = str.maketrans("−–－＋．０１２３４５６７８９", "---+.0123456789")
_TO_ONES = str.maketrans("23456789", "11111111")
_GROUPING = " '’\xa0\u202f\u2009"


def _number_with(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+)"
    pattern = rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    pattern += rf"|[-+]?\d?[{mark}]\d+D[-+]\d\d"  # as Fortran writes it
    return re.compile(pattern, re.ASCII)


_NUMBER = {".": _number_with(".", ","), ",": _number_with(",", ".")}
_EITHER = re.compile("|".join(each.pattern for each in _NUMBER.values()), re.ASCII)
_PLAIN = {mark: "0123456789-+eE" + mark for mark in ".,"}
_TO_PYTHON = {
    ".": str.maketrans("D", "e", "," + _GROUPING),
    ",": str.maketrans(",D", ".e", "." + _GROUPING),
}


def is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() in MISSING


def readings(cell: Cell) -> dict[str, float]:
    """A cell's value under each decimal mark with which it is a number."""
    if isinstance(cell, float):
        return dict.fromkeys(".,", cell)
    text = _in_ascii(cell)
    return {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }


def is_number(cell: Cell) -> bool:
    return isinstance(cell, float) or bool(_EITHER.fullmatch(_in_ascii(cell)))


def shapes_of(texts: Sequence[str]) -> list[str]:
    """With 1 for each digit but 0. Few are distinct, and each is of the same kind as its text."""
    return "\0".join(texts).translate(_TO_ONES).split("\0") if texts else []


def count_numbers(cells: Sequence[Cell]) -> int:
    texts = [cell for cell in cells if isinstance(cell, str)]
    shapes = Counter(shapes_of(texts))
    return len(cells) - len(texts) + sum(n for shape, n in shapes.items() if is_number(shape))


def padded(row: Row, width: int) -> Row:
    return row if len(row) == width else [*row[:width], *[""] * (width - len(row))]


def value_of(numeral: str, mark: str) -> float:
    """One that is a number only with the other mark is read with that."""
    if not numeral.strip(_PLAIN[mark]):
        return float(numeral.replace(",", "."))
    found = readings(numeral)
    return found.get(mark, next(iter(found.values())))


def _in_ascii(text: str) -> str:
    return text.strip() if text.isascii() else text.strip().translate(_TO_ASCII)

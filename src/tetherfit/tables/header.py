"""Where the header is, in a grid that may also hold a title, notes and units."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from tetherfit.core.names import label_of
from tetherfit.tables.numbers import FAILED, Cell, Row, count_numbers, is_missing
from tetherfit.tables.sheet import SAMPLE

_UNIT = re.compile(
    r"[(\[].*[)\]]|\S*[%°/µ]\S*( ?\S+)?|units?|coded|[kmnuc]?(m|g|l|s|pa|n|j|w|v|mol|hz)|"
    r"min(ute)?s?|sec(ond)?s?|h(ou)?r?s?|days|rpm|ppm|ppb|psi|bar|phr|cp|k?da|(deg ?)?[cfk]|"
    r"celsius|percent|grams?|no\.|dbar|psu|utc|degrees?(_\w+)?|[munp]?mol .+|\d+[sdn]",
    re.IGNORECASE,
)
_NO_NAME = re.compile(  # a key, its value, or the title of a group
    r".*[:=]|[-+]?[\d.,]+([-/:T ][\d.:]+)*|(factor|response|input|output)s? ?\d*",
    re.IGNORECASE,
)


def find_header(rows: Sequence[Row], start: int = 0) -> int | None:
    """The row that names the columns, or None if there are no names above any numbers.

    It is the fullest row of text above the first row of numbers. Of several such rows together,
    the lower ones may give units.
    """
    sample = rows[start : start + SAMPLE]
    counts = list(map(count_numbers, zip_longest(*sample, fillvalue="")))
    numeric = {i for i, count in enumerate(counts) if 2 * count > max(counts)}

    def among_numeric(row: Row) -> list[Cell]:
        return [cell for i, cell in enumerate(row) if i in numeric and not is_missing(cell)]

    fullness = []  # of each row above the first of numbers; 0 unless it holds a word
    for cells in map(among_numeric, sample):
        numbers = count_numbers(cells)
        if 2 * numbers > len(numeric):
            break
        fullness.append(len(cells) if numbers < len(cells) else 0)
    else:
        return None
    if not any(fullness):  # names may be mostly numbers, such as wavelengths
        return start + len(fullness) if numbers < len(cells) else None

    fullest = [i for i, filled in enumerate(fullness) if filled == max(fullness)]
    header = fullest.pop()
    while fullest and not any(map(_filled, sample[fullest[-1] + 1 : header])):
        above, below = _filled(sample[fullest[-1]]), _filled(sample[header])
        units = _gives_units(below) and not count_numbers(above)
        if not (units or (fullest[-1] == header - 1 and _names(above, below))):
            break
        header = fullest.pop()
    return start + header


def _filled(row: Row) -> list[str]:
    return [label_of(cell) for cell in row if not is_missing(cell)]


def _gives_units(cells: list[str]) -> bool:
    repeats = len(set(cells)) < len(cells)
    return repeats or 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) >= len(cells)


def _names(above: list[str], below: list[str]) -> bool:
    """Whether the upper of two full rows has the names. With two cells, it may be "Operator,AB"."""
    comment = above[0].split(" ")[0] in ("#", "%")
    if comment or len(set(above)) < len(above) or any(map(_NO_NAME.fullmatch, above)):
        return False
    remark = below[0].startswith("# ") or any(map(FAILED.fullmatch, below))
    return remark or len(above) >= max(3, len(below))

"""Words, numbers and tables for an 80-column page."""

import html
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, Self

from rich.cells import cell_len

WIDTH = 80
_CELL_WIDTH = 24
_BLANK = "-"
# Control characters and direction overrides, with which a name could rewrite a terminal's screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Piece(str):
    """Text that remembers what it is made of, so that a report can lay it out again."""

    kind: str = "stack"
    content: tuple[Any, ...] = ()

    @classmethod
    def of(cls, text: str, kind: str, *content: Any) -> Self:
        piece = cls(text)
        piece.kind, piece.content = kind, content
        return piece


class Summary(Piece):
    """Text that shows as itself at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def printable(value: object) -> str:
    """A user's text, with anything that a terminal would obey spelt out."""
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], str(value))


def quoted(value: object) -> str:
    text = printable(value)
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def listed(items: Iterable[object], word: str = "and", most: int = 12) -> str:
    """Items as in a sentence: "a, b and c"."""
    words = [printable(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return f"{', '.join(words[:-1])} {word} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def number(value: float, digits: int = 4) -> str:
    """A value to some significant digits, and to all of its whole digits up to a billion."""
    if math.isnan(value):
        return _BLANK
    return f"{value:.0f}" if 10**digits - 0.5 <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"


def fixed(values: Iterable[float], scale: float, digits: int) -> list[str]:
    """Values with the same decimals: as many as show `digits` significant ones of `scale`."""
    if not 1e-6 <= scale < 1e9:
        return [number(value, digits + 2) for value in values]
    decimals = max(0, digits - 1 - math.floor(math.log10(scale)))
    return [
        f"{value:z.{decimals}f}" if abs(value) < 1e12 * scale else number(value) for value in values
    ]


def probability(value: float) -> str:
    return "<0.001" if value < 0.001 else _BLANK if math.isnan(value) else f"{value:.3f}"


def p_equals(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.{2 if value >= 0.1 else 3}f}"


def paragraph(text: str, lead: str = "") -> str:
    """Wrapped text, in which a comparison such as "p = 0.4" stays on one line."""
    tied = re.sub(r" ([=<]) ", "\xa0\\1\xa0", printable(text))
    lines = _wrap(tied, WIDTH - len(lead))
    wrapped = (lead + ("\n" + " " * len(lead)).join(lines)).replace("\xa0", " ")
    return Piece.of(wrapped, "paragraph", text)


def stack(*parts: str) -> str:
    """Parts on consecutive lines."""
    return Piece.of("\n".join(filter(None, parts)), "stack", *parts)


def paragraphs(texts: Iterable[str]) -> str:
    return stack(*map(paragraph, texts))


def bullets(items: Iterable[str]) -> str:
    items = list(items)
    return Piece.of("\n".join(paragraph(item, "• ") for item in items), "bullets", *items)


def title(text: str, detail: str = "") -> str:
    lines = [*(paragraph(line) for line in (text, detail) if line), "═" * WIDTH]
    return Piece.of("\n".join(lines), "title", text, detail)


def page(heading: str, *parts: str) -> Summary:
    return Summary.of(heading + "\n" + "\n\n".join(parts), "page", heading, *parts)


def section(heading: str, *parts: str) -> str:
    rule = f"{heading} {'─' * (WIDTH - len(heading) - 1)}"
    return Piece.of(rule + "\n" + "\n\n".join(filter(None, parts)), "section", heading, *parts)


def cut_short(shown: str, more: int) -> str:
    """A table that lacks some rows."""
    return stack(shown, f"  and {more:,} more") if more > 0 else shown


def table(
    rows: Sequence[Sequence[str]], labels: int = 1, left: Sequence[int] = (), together: int = 1
) -> str:
    """Rows under a header row. The first `labels` columns, and those in `left`, are flush left.

    A long cell folds onto more lines. Columns that do not fit continue in another table below,
    which repeats the labels; they move there in sets of `together`.
    """
    cells = [[_fold(cell) for cell in row] for row in rows]
    widths = [
        max(cell_len(line) for cell in column for line in cell)
        for column in zip(*cells, strict=True)
    ]
    pages = [list(range(labels))]
    for first in range(labels, len(widths), together):
        more = range(first, first + together)
        if len(pages[-1]) > labels and sum(widths[c] + 2 for c in [*pages[-1], *more]) > WIDTH:
            pages.append(list(range(labels)))
        pages[-1] += more

    def line(row: list[list[str]], depth: int, shown: list[int]) -> str:
        pieces = []
        for column in shown:
            text = row[column][depth] if depth < len(row[column]) else ""
            gap = " " * (widths[column] - cell_len(text))
            pieces.append(text + gap if column < labels or column in left else gap + text)
        return "  ".join(["", *pieces]).rstrip()

    laid_out = "\n\n".join(
        "\n".join(
            line(row, depth, shown)
            for row in cells
            for depth in range(max(len(row[column]) for column in shown))
        )
        for shown in pages
    )
    return Piece.of(laid_out, "table", rows, pages, {*range(labels), *left})


def _fold(cell: str) -> list[str]:
    text = printable(cell)
    return _wrap(text, _CELL_WIDTH) if cell_len(text) > _CELL_WIDTH else [text]


def _wrap(text: str, width: int) -> list[str]:
    """Lines within a width on screen, where a Chinese or Japanese character takes two columns."""
    padded = "".join(character.ljust(cell_len(character), "\0") for character in text)
    return [line.replace("\0", "") for line in textwrap.wrap(padded, width, break_on_hyphens=False)]

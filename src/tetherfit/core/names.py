"""Names as people type them: in any letter case, with stray spaces, or nearly right."""

import difflib
from collections.abc import Iterable, Sequence
from unicodedata import category, normalize

from tetherfit.core.errors import InputError
from tetherfit.core.text import listed, quoted

Names = str | Iterable[str]

# What autocorrection substitutes for a hyphen or a quote.
_TO_PLAIN_PUNCTUATION = str.maketrans("‐‒–—−‘’“”", "-----''\"\"")


def names_of(names: Names | None) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return () if names is None else (str(names),)
    return tuple(map(str, names))


def suggestion(name: str, known: Sequence[str]) -> str:
    """A question about the nearest known name, if one is near."""
    close = difflib.get_close_matches(name, known, n=1)
    close = close or [other for other in known if name and folded(name) in folded(other)]
    return f" Did you mean {quoted(close[0])}?" if close else ""


def matching(name: str, known: Sequence[str]) -> list[int]:
    """Where a name stands or, failing that, where it does in another case or with other spaces."""
    exact = [i for i, other in enumerate(known) if other == name]
    return exact or [i for i, other in enumerate(known) if folded(other) == folded(name)]


def place_among(name: object, known: Sequence[str], what: str) -> int:
    """Where a name stands, in any letter case."""
    if len(places := matching(label_of(name), known)) != 1:
        raise InputError(
            f"There is no {what} {quoted(name)}.{suggestion(str(name), known[:1000])} "
            f"Choose from {listed(map(quoted, known), most=40)}."
        )
    return places[0]


def label_of(value: object) -> str:
    """A category's name, the same for 2, 2.0 and " 2", and for a date and its midnight."""
    if isinstance(value, float) and value.is_integer():
        return str(value).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00").strip()


def folded(name: str) -> str:
    """Return `name` without differences of case, Unicode form, spacing or invisible characters."""
    if not name.isascii():
        name = normalize("NFKC", name).translate(_TO_PLAIN_PUNCTUATION)
        name = "".join(character for character in name if category(character) != "Cf")
    return " ".join(name.casefold().split())

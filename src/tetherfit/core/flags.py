"""Fill values and quality flags, as oceanographers' tables hold them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import as_numbers
from tetherfit.core.names import label_of, matching
from tetherfit.solvers.arrays import Bools, Ints

FILL_VALUES = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -99999.0, -1e10)
# The key in an xarray variable's `encoding` that lists the numbers given to --missing.
MISSING_MARKERS_KEY = "missing_markers"
GoodFlags = Collection[int | str | bytes] | int | str | bytes | None

# The flags that each scheme gives to a measurement that nobody has cast doubt on.
_GOOD = {
    "WOCE": "26",
    **dict.fromkeys(["WOCESAMPLE", "WOCEBOTTLE", "GLODAP"], "26"),
    "WOCECTD": "2",
    "ODV": "01",
    **dict.fromkeys(["SEADATANET", "ARGO", "GTSPP"], "0125"),
    "OCEANSITES": "012",
    "IODE": "12",
    "WOD": "0",
}
# Every scheme above rejects these codes, so they are rejected when the scheme is unknown too.
_REJECTED_CODES = frozenset("34789")
_REJECTED_MEANING = re.compile(
    r"(?<![a-z])(bad|doubt|question|suspect|suspicious|dubious|fail|poor|invalid|reject|missing"
    r"|interpolat|unacceptable|unusable|not[_ ](good|acceptable|usable|valid))",
    re.IGNORECASE,
)
_ASCII_DIGITS = {str(ord(digit)): digit for digit in "0123456789"}  # flags stored as int8
_BYTES_LITERAL = re.compile(r"b'(.*)'")  # how pandas writes bytes to a CSV file
_ANNOTATED_CODE = re.compile(r"^(\d)\W+[A-Z].*")  # such as "4: bad"

_ODV = re.compile(r"(?:QF|QV:(\w+)(?::(.+?))?)(?:\.\d+)?", re.IGNORECASE)
_MARKER = (
    r"(?P<marker>flag[_ ]w|wodflag|seadatanet_qc|qc_agg(?:regate)?|quality[_ ]control|qc|qf"
    r"|(?:qc[_ ]?|quality[_ ]?)?flags?)"
)
# X_flag, XFlag and Flag_X. Without a separator, "qc" could be GLODAP's crossover status.
_SUFFIXED = re.compile(rf"(?P<target>.+?)(?:[_ .-]|(?=flag)){_MARKER}", re.IGNORECASE)
_PREFIXED = re.compile(rf"{_MARKER}[_ .-](?P<target>.+)", re.IGNORECASE)
_PARENTHESIZED_UNIT = re.compile(r"\s*\([^)]*\)$")
_ARGO = re.compile(
    r"(PRES|TEMP|PSAL|CNDC|DOXY|NITRATE|CHLA|CDOM|BBP\d+|PH_IN_SITU_TOTAL)(_ADJUSTED)?_QC"
)
# A final "f" alone proves nothing: "tempf" may be in Fahrenheit, and "Hf" is hafnium.
_GLODAP = re.compile(
    r"(G2\w+|salinity|oxygen|aou|nitrate|nitrite|silicate|phosphate|tco2|talk|fco2|phts25p0"
    r"|phtsinsitutp|cfc11|cfc12|cfc113|ccl4|sf6|c13|c14|h3|he3|he|neon|o18|toc|doc|don|tdn|chla)f"
)
_POSITION = re.compile(
    r"(nav_)?(lat|lon|long)(itude)?|(ctd)?(prs|pres|pressure)(_t_value.*)?|(bot\. )?depth|"
    r"G2(latitude|longitude|pressure|depth)|pres_adjusted|juld|"
    r"cruise|station|type|year|month|day|date|time|yyyy-.*",
    re.IGNORECASE,
)
_BETWEEN = ("STANDARD_DEV", "INFOS")  # what ODV may put between a variable and its flags


class Flags(NamedTuple):
    """A column of flags, and the column that it speaks for. Its `scheme` may not be known."""

    place: int
    target: int
    scheme: str | None

    @property
    def known(self) -> bool:
        return self.scheme in _GOOD

    def bad(self, frame: pd.DataFrame, good: GoodFlags) -> Bools:
        """Return the rows that the flags reject."""
        rule = FlagRule(str(frame.columns[self.target]), self.scheme, good)
        return rule.find_rejected(frame.iloc[:, self.place].to_numpy())


class FlagRule(NamedTuple):
    """Which flags of one variable are rejected. `meanings` are CF's `flag_meanings`, by flag."""

    variable_name: str
    scheme: str | None
    good_flags: GoodFlags
    meanings: Mapping[str, str] | None = None

    @property
    def is_defined(self) -> bool:
        """Whether the user, the scheme or the file says what each flag means."""
        return self.good_flags is not None or self.scheme in _GOOD or bool(self.meanings)

    def find_rejected(self, flags: Any) -> Bools:
        """Return where an array of numbers, text or bytes rejects a value. A blank does not."""
        codes, labels = _factorize_flags(flags)
        is_rejected = [bool(label) and self._rejects(label) for label in labels]
        return np.array([*is_rejected, False])[codes].reshape(np.shape(flags))

    def is_ambiguous(self, flags: Any) -> bool:
        """Return whether the flags that are kept may tell good values from bad, as 0 and 1 may."""
        if self.is_defined:
            return False
        kept = {label for label in _factorize_flags(flags)[1] if label and not self._rejects(label)}
        return len(kept) > 1 and not kept <= set("1256")

    def _rejects(self, label: str) -> bool:
        is_known = self.scheme in _GOOD
        # Positions are seldom checked, so a user's stricter choice does not apply to them.
        if self.good_flags is not None and not (is_known and is_position(self.variable_name)):
            return label not in parse_good_flags(self.good_flags)
        if is_known:
            return label not in set(_GOOD[self.scheme or ""])
        if self.meanings and label in self.meanings:
            return is_rejected_meaning(self.meanings[label])
        if label == "6":  # in WOCE, a mean of bottle replicates, but an interpolated CTD value
            return _is_ctd(self.variable_name)
        return label in _REJECTED_CODES or is_rejected_meaning(label)


def is_rejected_meaning(meaning: str) -> bool:
    return _REJECTED_MEANING.search(meaning) is not None


def normalize_flag(flag: Any) -> str:
    """Return one label for 4, 4.0, "4", b"4", "b'4'" and the ASCII code 52."""
    if isinstance(flag, np.generic):
        flag = flag.item()
    if isinstance(flag, bytes):
        flag = flag.decode("latin-1")
    label = _BYTES_LITERAL.sub(r"\1", label_of(flag)).strip(" \0").removesuffix(".0").upper()
    return _ASCII_DIGITS.get(label, _ANNOTATED_CODE.sub(r"\1", label))


def parse_scheme(conventions: str) -> str | None:
    """Return the scheme that an attribute such as "Argo reference table 2" names."""
    words = re.findall(r"[A-Z]+", conventions.upper())
    return next((word for word in words if word in _GOOD), None)


def _factorize_flags(flags: Any) -> tuple[Ints, list[str]]:
    """Return each flag's index among the distinct labels (-1 for NaN), and those labels."""
    codes, distinct = pd.factorize(np.ravel(flags))
    return codes, [normalize_flag(flag) for flag in distinct]


def parse_good_flags(good_flags: GoodFlags) -> set[str]:
    if isinstance(good_flags, Iterator):  # it would be exhausted by the first column
        raise InputError("Give good_flags as a list.")
    flags = good_flags if isinstance(good_flags, Iterable) else [good_flags]
    labels = set(map(normalize_flag, flags))
    if isinstance(good_flags, str):  # "26" lists two flags, but "good" is one
        labels.add(normalize_flag(good_flags))
    return labels


def _is_ctd(name: str) -> bool:
    return name.upper().startswith("CTD")


def read_fills(given: Any) -> tuple[float, ...]:
    items = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    return tuple(as_numbers(items, "fill_values").ravel().tolist())


def without_units(name: str) -> str:
    """A variable's name, without the unit that ODV adds in square brackets."""
    return re.sub(r"\s*\[[^\]]*\]$", "", name)


def columns_named(name: str, names: Sequence[str]) -> list[int]:
    """Where a name stands. A unit in brackets counts only if both have one."""
    bare = without_units(name)
    others = [without_units(other) if bare == name else other for other in names]
    return matching(name, names) or matching(bare, others)


def is_position(name: str) -> bool:
    """Whether a column says where or when a sample was taken."""
    return bool(_POSITION.fullmatch(without_units(name)))


def _infer_scheme(name: str, suffix: str) -> str | None:
    if suffix in ("flag_w", "flag w"):
        return "WOCECTD" if _is_ctd(name) else "WOCE"
    if suffix == "wodflag":
        return "WOD"
    if suffix == "seadatanet_qc":
        return "SEADATANET"
    return "ARGO" if _ARGO.fullmatch(name) else None


def _match_flag_name(name: str, names: Sequence[str]) -> re.Match[str] | None:
    match = _PREFIXED.fullmatch(name)
    if match is not None and _find_targets(match["target"], names):
        return match
    return _SUFFIXED.fullmatch(name)


def _find_targets(name: str, names: Sequence[str]) -> list[int]:
    """Return the columns that the flags of `name` apply to, such as "name (psu)"."""
    bare_names = [_PARENTHESIZED_UNIT.sub("", other) for other in names]
    return columns_named(name, names) or matching(name, bare_names)


def find_flags(names: Sequence[str]) -> list[Flags]:
    """WHP-Exchange's X_FLAG_W, ODV's QV:SCHEME and QF, GLODAP's Xf, and any X_flag or X_qc."""
    found, whole, variables = [], [], list[int]()
    for place, name in enumerate(names):
        named = _match_flag_name(name, names)
        if odv := _ODV.fullmatch(name):
            scheme = (odv[1] or "ODV").upper()
            if odv[2] == "SAMPLE":
                whole.append((place, scheme))
            elif odv[2]:
                found += [Flags(place, i, scheme) for i in columns_named(odv[2], names)]
            elif variables:
                found.append(Flags(place, variables[-1], scheme))
        elif named is not None:
            known = _infer_scheme(name, named["marker"].lower())
            # A bottle's flag is about the bottle. Each analyst flags what that did to a value.
            if named["target"].upper() != "BTLNBR":
                found += [Flags(place, i, known) for i in _find_targets(named["target"], names)]
        elif _GLODAP.fullmatch(name) and name[:-1] in names:
            found.append(Flags(place, names.index(name[:-1]), "GLODAP"))
        elif not name.startswith(_BETWEEN):
            variables.append(place)
    targets = [i for i in variables if not is_position(names[i])]
    return found + [Flags(place, i, scheme) for place, scheme in whole for i in targets]

"""Safe aliases for the names in a formula.

formulaic evaluates each function call as Python. Python rejects or normalizes many column names
(``yield``, ``NO₃``, ``µ``), and a column can shadow a function (``C``). So formulaic sees only
aliases, and everything that it returns is translated back here.

formulaic also gives its state to only one of several identical calls in an expression. So each
stateful call in an expression gets a function name of its own.
"""

import re
from dataclasses import dataclass, field

STATEFUL_FUNCTIONS = ("bs", "center", "cr", "poly", "scale")
CONTRASTS = ("Sum", "Treatment")
_CONSTANTS = ("np.pi", "True", "False", "None")
_WORD_CHARACTER = r"[\w.\u0300-\u036f]"  # with the combining accents
_TOKEN = re.compile(
    rf"""
      (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    | (?P<operator>%in%)
    | `(?P<quoted_name>[^`]+)`
    | (?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]*)(?:[eE][+-]?[0-9]+)?(?!{_WORD_CHARACTER}))
    | (?P<function>{_WORD_CHARACTER}+)(?P<call>\s*\()
    | (?P<keyword>\w+\s*=(?!=))
    | (?P<name>{_WORD_CHARACTER}+)
    | (?P<opening>[(\[{{])
    | (?P<closing>[)\]}}])
    """,
    re.VERBOSE,
)
_ALIAS = re.compile(r"_alias_[0-9]+_")


@dataclass
class Aliases:
    """The translation between a formula's names and their aliases."""

    columns: dict[str, str] = field(default_factory=dict)  # alias -> column name
    functions: dict[str, str] = field(default_factory=dict)  # alias -> stateful function
    bare_columns: set[str] = field(default_factory=set)  # aliases that stand outside any call
    _spellings: dict[str, str] = field(default_factory=dict)  # alias -> text to display
    _assigned: dict[tuple[str, object], str] = field(default_factory=dict)

    def substitute_names(self, formula: str) -> str:
        """The formula, with an alias for each column and each stateful call."""
        open_calls: list[str] = []  # for each open bracket in Python code, its function or ""
        stateful_count = 0

        def substitute_token(token: re.Match[str]) -> str:
            nonlocal stateful_count
            if not open_calls:
                stateful_count = 0
            if token["function"]:
                open_calls.append(token["function"])
                if token["function"] not in STATEFUL_FUNCTIONS:
                    return token[0]
                stateful_count += 1
                return self._alias_function(token["function"], stateful_count) + token["call"]
            if token["opening"] and (open_calls or token[0] == "{"):
                open_calls.append("")
            elif token["closing"] and open_calls:
                open_calls.pop()
            elif token["quoted_name"] or (token["name"] and _is_column(token, open_calls)):
                return self._alias_column(token, is_in_call=bool(open_calls))
            return token[0]

        return _TOKEN.sub(substitute_token, formula)

    def restore_names(self, text: str) -> str:
        """A parameter name or a message from formulaic, in the names that the user wrote."""
        return _ALIAS.sub(lambda alias: self._spellings.get(alias[0], alias[0]), text)

    def _alias_column(self, token: re.Match[str], is_in_call: bool) -> str:
        name = token["quoted_name"] or token["name"]
        # A parameter's name keeps backticks only inside a call.
        spelling = token[0] if is_in_call else name
        alias = self._assign_alias((spelling, is_in_call), spelling)
        self.columns[alias] = name
        if not is_in_call:
            self.bare_columns.add(alias)
        touches_word = re.match(r"[\w`]", token.string[token.end() :])
        return f"{alias} " if touches_word else alias

    def _alias_function(self, function: str, call_index: int) -> str:
        alias = self._assign_alias((function, f"call {call_index}"), function)
        self.functions[alias] = function
        return alias

    def _assign_alias(self, key: tuple[str, object], spelling: str) -> str:
        alias = self._assigned.setdefault(key, f"_alias_{len(self._assigned)}_")
        self._spellings.setdefault(alias, spelling)
        return alias


def _is_column(token: re.Match[str], open_calls: list[str]) -> bool:
    """Whether a bare word names a column, and not a constant, a contrast or a private attribute."""
    if not open_calls:
        return True
    if token[0] in CONTRASTS and open_calls[-1] == "C":
        return token.string[: token.start()].rstrip().endswith("(")  # the first argument
    return token[0] not in _CONSTANTS and "._" not in token[0]

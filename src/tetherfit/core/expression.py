"""Arithmetic over named quantities, as users type it. It is parsed, and never run as Python."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import place_of
from tetherfit.core.text import listed, printable, quoted

_LONGEST, _DEEPEST = 100_000, 50
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+−]?\d+)?")
_SYMBOL = re.compile(r"\*\*|<=|>=|==|[-+*/^(),=~<>≤≥−×·]")
_SPELLINGS = {"**": "^", "==": "=", "~": "=", "≤": "<=", "≥": ">=", "−": "-", "×": "*", "·": "*"}
_WORD = re.compile(r"`[^`]*`|[^\W\d]\w*")
_COMPARISONS = ("=", "<=", ">=", "<", ">")
_CALL = re.compile(r"([^\W\d]\w*)\s*\(")

FUNCTIONS: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log10", "log2", "log1p")},
    **{name: getattr(np, name) for name in ("sqrt", "abs", "sin", "cos", "tan", "sinh", "cosh")},
    **{name: getattr(np, name) for name in ("tanh", "asin", "acos", "atan", "atan2")},
    **{name: getattr(np, name) for name in ("arcsin", "arccos", "arctan")},
    **{name: getattr(special, name) for name in ("erf", "erfc", "gamma", "expit")},
    **{"ln": np.log, "min": np.minimum, "max": np.maximum},
    **{name: getattr(np, name) for name in ("minimum", "maximum")},
}
_OPERATORS = {"neg": operator.neg, "*": operator.mul, "/": operator.truediv, "^": operator.pow}


@dataclass(frozen=True)
class Node:
    """A number, a name's position, or a function or operator ("sum", "neg", "*", "/", "^")."""

    kind: str
    at: int  # where it starts in the text
    value: float = 0
    operands: tuple[Node, ...] = ()

    def evaluate(self, values: Any) -> Any:
        """Its value, given those of the names by position."""
        if not self.operands:
            return values[int(self.value)] if self.kind == "name" else np.float64(self.value)
        operands = [operand.evaluate(values) for operand in self.operands]
        if self.kind == "sum":
            return reduce(operator.add, operands)
        function: Any = _OPERATORS.get(self.kind) or FUNCTIONS[self.kind]
        return function(*operands)

    def places(self) -> set[int]:
        """The positions of the names that it uses."""
        own = {int(self.value)} if self.kind == "name" else set()
        return own.union(*(operand.places() for operand in self.operands))


class Expression:
    """Terms separated by comparisons, as in ``0 <= a + b <= 1``.

    A name may hold any characters. The longest known one is taken, or put it in backticks.
    `locate` finds any other word among the names, or says why it cannot.
    """

    def __init__(
        self,
        text: str,
        names: Sequence[str],
        locate: Callable[[str, Sequence[str]], int] = place_of,
    ) -> None:
        if len(text) > _LONGEST:
            raise InputError(f"An expression may have {_LONGEST:,} characters at most. Split it.")
        self.text, self._names, self._locate = text, names, locate
        self._tokens = [Node("end", len(text)), *reversed(self._scan())]
        self.sides, self.comparisons = [self._sum(0)], []
        while self._tokens[-1].kind in _COMPARISONS:
            self.comparisons.append(self._tokens.pop())
            self.sides.append(self._sum(0))
        if (left := self._tokens[-1]).kind != "end":
            raise self._unexpected(left)

    def _unexpected(self, token: Node) -> InputError:
        problems = {
            ")": "There is no ( for this ).",
            ",": "A comma has no meaning here. Write decimals with a point, and give each "
            "constraint by itself.",
        }
        return self.error(token.at, problems.get(token.kind, "An operator is missing here."))

    def error(self, at: int, problem: str) -> InputError:
        start = max(0, at - 50)
        shown, before = printable(self.text[start : start + 74]), printable(self.text[start:at])
        return InputError(f"{problem}\n  {shown}\n  {' ' * len(before)}^")

    def _scan(self) -> list[Node]:
        text, tokens, at = self.text, [], 0
        starting: dict[str, list[tuple[str, int]]] = {}
        for place, name in sorted(enumerate(self._names), key=lambda item: -len(item[1])):
            if not _NUMBER.fullmatch(name):
                starting.setdefault(name[:1], []).append((name, place))
        while at < len(text):
            if text[at].isspace():
                at += 1
                continue
            call = _CALL.match(text, at)
            for name, place in starting.get(text[at], ()):
                end, called = at + len(name), call and call[1] == name and name in FUNCTIONS
                joined = re.fullmatch(r"\w\w", text[end - 1 : end + 1])
                if text.startswith(name, at) and not joined and not called:
                    token = Node("name", at, place)
                    break
            else:
                token, end = self._other_token(at)
            tokens.append(token)
            at = end
        return tokens

    def _other_token(self, at: int) -> tuple[Node, int]:
        if found := _NUMBER.match(self.text, at):
            return Node("number", at, float(found[0].replace("−", "-"))), found.end()
        if found := _SYMBOL.match(self.text, at):
            return Node(_SPELLINGS.get(found[0], found[0]), at), found.end()
        if not (found := _WORD.match(self.text, at)):
            hint = " Give each constraint by itself." * (self.text[at] == ";")
            raise self.error(at, f"{quoted(self.text[at])} has no meaning here.{hint}")
        word, called = found[0], _CALL.match(self.text, at)
        if called and word.lower() in FUNCTIONS:
            return Node(word.lower(), at), found.end()
        if word in ("pi", "π"):
            return Node("number", at, np.pi), found.end()
        try:
            return Node("name", at, self._locate(word.strip("`"), self._names)), found.end()
        except InputError as unknown:
            if word in ("np", "numpy", "math"):
                raise self.error(at, f'Write a function without "{word}.", as in exp(x).') from None
            if called:
                known = listed(sorted(FUNCTIONS), most=len(FUNCTIONS))
                problem = f"There is no function {quoted(word)}. The functions are {known}."
                raise self.error(at, problem) from None
            raise self.error(at, str(unknown)) from None

    def _sum(self, depth: int) -> Node:
        terms = [self._product(depth)]
        while self._tokens[-1].kind in ("+", "-"):
            terms.append(self._product(depth))
        return Node("sum", terms[0].at, operands=tuple(terms)) if len(terms) > 1 else terms[0]

    def _product(self, depth: int) -> Node:
        node = self._signed(depth)
        # A number may stand straight before what it multiplies, as in 2a or 3(a + b).
        while (token := self._tokens[-1]).kind in ("*", "/") or (
            token.kind in ("name", "(", *FUNCTIONS) and _is_number(node)
        ):
            kind = self._tokens.pop().kind if token.kind in ("*", "/") else "*"
            depth += 1
            node = Node(kind, token.at, operands=(node, self._signed(depth)))
        return node

    def _signed(self, depth: int) -> Node:
        token = self._tokens.pop()
        if depth > _DEEPEST:
            raise self.error(token.at, f"This is nested more than {_DEEPEST} deep. Simplify it.")
        if token.kind in ("+", "-"):
            operand = self._signed(depth + 1)
            return Node("neg", token.at, operands=(operand,)) if token.kind == "-" else operand
        node = token
        if token.kind == "(":
            (node,) = self._bracketed(token, 1, depth + 1)
        elif token.kind in FUNCTIONS:
            operands = self._bracketed(self._tokens.pop(), FUNCTIONS[token.kind].nin, depth + 1)
            node = Node(token.kind, token.at, operands=operands)
        elif token.kind not in ("number", "name"):
            raise self.error(token.at, "A number or a name is missing here.")
        if self._tokens[-1].kind == "^":
            return Node("^", self._tokens.pop().at, operands=(node, self._signed(depth + 1)))
        return node

    def _bracketed(self, opening: Node, count: int, depth: int) -> tuple[Node, ...]:
        operands = []
        for ending in [","] * (count - 1) + [")"]:
            operands.append(self._sum(depth))
            if (token := self._tokens.pop()).kind == ending:
                continue
            if token.kind == ")":
                raise self.error(token.at, f"This function takes {count} values.")
            if token.kind in _COMPARISONS and any(later.kind == ")" for later in self._tokens):
                raise self.error(token.at, "A comparison cannot be in brackets. Use max or min.")
            if token.kind == "end" or token.kind in _COMPARISONS:
                raise self.error(opening.at, "This ( is never closed.")
            raise self._unexpected(token)
        return tuple(operands)


def _is_number(node: Node) -> bool:
    return node.kind == "number" or (node.kind == "neg" and _is_number(node.operands[0]))

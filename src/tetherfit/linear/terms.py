"""A formula's terms, checked so that evaluating them can do nothing but arithmetic.

formulaic runs each term as Python. So a term may hold only columns, numbers, operators and the
functions listed here, and is refused before anything runs if it holds more.
"""

import ast
from collections.abc import Iterator
from typing import Any

import numpy as np
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser.algos.tokenize import tokenize

from tetherfit.core.errors import InputError
from tetherfit.core.text import counted, listed, printable, quoted
from tetherfit.linear.aliases import CONTRASTS, STATEFUL_FUNCTIONS, Aliases

_NUMPY = """
    abs arccos arcsin arctan cbrt cos exp expm1 log log10 log1p log2 maximum minimum radians sin
    sqrt tan tanh
"""
NUMPY_FUNCTIONS = {name: getattr(np, name) for name in _NUMPY.split()} | {"ln": np.log}
_FUNCTIONS = {*NUMPY_FUNCTIONS, *CONTRASTS, *STATEFUL_FUNCTIONS, "C", "I"}
_COUNTS = {"poly", "bs", "cr"}  # whose numbers say how many columns to make
_TEXT_CONTEXTS = {"C", "Treatment", "==", "bs", "cr"}  # where a level or an option may be text
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.Mod, ast.FloorDiv)
_LONGEST, _MOST_CROSSINGS, _LARGEST_COUNT = 10_000, 10, 1000
_FORM = 'Write it as in "y ~ a + b", with backticks around a name that has spaces or signs in it.'


def parse(text: str) -> tuple[Any, Aliases]:
    """A formula with one set of terms on each side, and the aliases in which it is written."""
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise InputError(f"The formula must be text of {_LONGEST:,} characters at most. {_FORM}")
    aliases = Aliases()
    aliased_text = aliases.substitute_names(text)
    try:
        _check_tokens(text, aliased_text, aliases)
        formula: Any = Formula(aliased_text)
        columns_of(aliases, formula.lhs, formula.rhs)
    except (
        FormulaicError,
        SyntaxError,
        RecursionError,
        AttributeError,
        KeyError,
        IndexError,
    ) as error:
        reason = printable(str(error).splitlines()[0]) if isinstance(error, FormulaicError) else ""
        reason = aliases.restore_names(reason)
        raise InputError(
            f"The formula {quoted(text)} cannot be read. {reason} {_FORM}".replace("  ", " ")
        ) from None
    return formula, aliases


def columns_of(aliases: Aliases, *sides: Any) -> dict[str, set[bool]]:
    """Each column that some terms use, and whether each use is in C(). It checks the terms too."""
    columns: dict[str, set[bool]] = {}
    for factor in (factor for side in sides for term in side for factor in term.factors):
        if factor.eval_method.value != "literal":
            for name, category in _columns(factor.expr, aliases):
                columns.setdefault(name, set()).add(category)
    return columns


def _check_tokens(text: str, aliased_text: str, aliases: Aliases) -> None:
    """Refuse what looks like arithmetic but is not, and crossings that would never finish."""
    tokens: Any = [(token.token, token.kind.value) for token in tokenize(aliased_text)]
    for word, kind in tokens:
        if kind == "python":
            list(_columns(word, aliases))  # before formulaic parses it, for a clearer error
    responses = any("~" in word for word, kind in tokens if kind == "operator")
    grouped, crossings, powers = ("(", "context") in tokens, 0, 0
    for (before, _), (word, kind), (after, _) in zip(
        [("", ""), *tokens], tokens, [*tokens[1:], ("", "")], strict=False
    ):
        power = kind == "operator" and word in ("**", "^")
        if kind == "operator" and "~" in word:
            responses = False
        elif kind == "value" and before in ("**", "^"):
            powers += int(word) if word.isdigit() else 0
        elif word == "." and kind == "value":
            raise InputError(f'The formula {quoted(text)} holds a ".". Name each column instead.')
        elif (
            (responses and kind not in ("name", "python") and word != "+")
            or (kind == "operator" and "/" in word)
            or (power and before != ")")
            or (kind == "value" and (word not in ("0", "1") or {before, after} & {"*", ":"}))
        ):
            word = aliases.restore_names(word)
            raise InputError(
                f"In {quoted(text)}, {quoted(word)} is no arithmetic: a formula's operators choose "
                "and cross terms. Put arithmetic inside I(), as in I(x**2), I(1/x) or I(y - blank)."
            )
        if kind == "operator" and not power:
            crossings = crossings + 1 if "*" in word else crossings * (grouped or word == ":")
        if crossings > _MOST_CROSSINGS or powers > 5:
            raise InputError(f"{quoted(text)} crosses too many terms. List those you want.")


def _is_small_power(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(ast.Constant() | ast.Name() | ast.Attribute(), _, ast.Constant(int(power))):
            return power <= 100
        case ast.BinOp(_, _, ast.Constant(float()) | ast.UnaryOp(ast.USub(), ast.Constant())):
            return True
    return False


def _columns(code: str, aliases: Aliases) -> Iterator[tuple[str, bool]]:
    def refuse(hint: str = "") -> InputError:
        term = aliases.restore_names(code)
        return InputError(
            f"The term {quoted(term)} is not allowed. {hint}A term may use columns, numbers, "
            f"arithmetic and these functions: {listed(sorted(_FUNCTIONS), most=40)}."
        )

    def walk(node: ast.AST, within: str = "") -> Iterator[tuple[str, bool]]:
        match node:
            case ast.Attribute(ast.Name("np"), "pi"):
                pass
            case ast.Name("Sum" | "Treatment") if within == "C":
                pass
            case ast.Name(name):
                yield aliases.columns.get(name, name), within == "C"
            case ast.Constant(str() | None) if within in _TEXT_CONTEXTS:
                pass
            case ast.Constant(int() | float() as value) if (
                within not in _COUNTS or value <= _LARGEST_COUNT
            ):
                pass
            case ast.List(items) if within in ("C", *_COUNTS):
                for item in items:
                    yield from walk(item, within)
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                yield from walk(operand)
            case ast.BinOp(_, ast.BitXor(), _):
                raise refuse("Write ** for a power. ")
            case ast.BinOp(ast.Compare(), ast.Add() | ast.Sub(), ast.Compare()):
                raise refuse("To count comparisons, multiply each by 1. ")
            case ast.BinOp(left, operator, right) if isinstance(operator, _OPERATORS):
                used = [*walk(left), *walk(right)]
                # Python's whole numbers have no limit, so a tower of them would never finish.
                tower = isinstance(operator, ast.Pow) and not _is_small_power(node)
                if not used and (tower or within in _COUNTS):
                    raise refuse("Work out the number. ")
                yield from used
            case ast.Compare(
                left,
                [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.Eq() | ast.NotEq()],
                [right],
            ):
                yield from (*walk(left, "=="), *walk(right, "=="))
            case ast.Call(
                ast.Name(name) | ast.Attribute(ast.Name("np"), name), arguments, keywords
            ):
                name = aliases.functions.get(name, name)
                if name not in _FUNCTIONS or not all(keyword.arg for keyword in keywords):
                    raise refuse()
                # A ufunc would take a further argument as a place to write its result.
                if name in NUMPY_FUNCTIONS and (
                    keywords or len(arguments) != NUMPY_FUNCTIONS[name].nin
                ):
                    raise refuse(f"{name} takes {counted(NUMPY_FUNCTIONS[name].nin, 'argument')}. ")
                for argument in [*arguments, *(keyword.value for keyword in keywords)]:
                    yield from walk(argument, name)
            case _:
                raise refuse()

    if "`" in code:  # formulaic would rewrite the code after this check
        raise refuse("A backtick may not stand inside quotes. ")
    try:
        yield from walk(ast.parse(code.strip(), mode="eval").body)
    except SyntaxError, RecursionError:
        raise refuse() from None

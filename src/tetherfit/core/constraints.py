"""Bounds and constraints, from SciPy's objects or from text, each with a label."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tetherfit.core.derived import of_vector
from tetherfit.core.errors import InfeasibleError, InputError
from tetherfit.core.expression import Expression, Node
from tetherfit.core.inputs import LARGEST, as_numbers, per_parameter, place_of
from tetherfit.core.text import listed, number, quoted
from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.solvers.polyhedron import Polyhedron


class Part(NamedTuple):
    """Limits on some rows, dense or sparse, or on a nonlinear function of the parameters."""

    body: Any
    lower: Floats
    upper: Floats
    labels: list[str]


@dataclass(frozen=True)
class Constraints:
    """lower ≤ (m, matrix·m, curves(m)) ≤ upper: a pair of bounds for each parameter comes first."""

    names: Sequence[str]
    blocks: tuple[Any, ...]  # of rows, dense or sparse
    lower: Floats
    upper: Floats
    row_labels: tuple[str, ...]
    stated: Ints  # the constraints in the order given, and then the parameters that have a bound
    curves: tuple[Part, ...] = ()
    present: bool = True  # false only if none were given

    def polyhedron(self) -> Polyhedron:
        dense = [block.toarray() if hasattr(block, "tocsr") else block for block in self.blocks]
        return Polyhedron(
            np.vstack([np.zeros((0, len(self.names))), *dense]), self.lower, self.upper
        )

    def label(self, i: int) -> str:
        if i >= len(self.names):
            return self.row_labels[i - len(self.names)]
        name, lower, upper = self.names[i], self.lower[i], self.upper[i]
        if lower == upper or not np.isfinite([lower, upper]).all():
            sign = "=" if lower == upper else ">=" if np.isfinite(lower) else "<="
            return f"{name} {sign} {number(lower if sign != '<=' else upper, 12)}"
        return f"{number(lower, 12)} <= {name} <= {number(upper, 12)}"

    def infeasible(self, which: Ints, labels: str = "") -> InfeasibleError:
        labels = labels or listed(quoted(self.label(i)) for i in which)
        cannot = "can never hold" if len(which) == 1 else "cannot all hold at once"
        return InfeasibleError(f"{labels} {cannot}. Loosen or remove one.")


def read_constraints(
    constraints: Any, bounds: Any, names: Sequence[str], start: Floats | None = None
) -> Constraints:
    """Nonlinear constraints are accepted only with a `start`, at which to try them."""
    width, (lower, upper) = len(names), _read_bounds(bounds, names)
    if constraints is None and bounds is None:
        return Constraints(names, (), lower, upper, (), np.zeros(0, np.intp), present=False)
    items = constraints if isinstance(constraints, list | tuple) else [constraints]
    given = [
        part
        for place, item in enumerate(item for item in items if item is not None)
        for part in _read_item(item, f"constraints[{place}]", names, start)
    ]
    parts = sorted(given, key=lambda part: callable(part.body))
    curved = [callable(part.body) for part in given for _ in part.labels]
    rows = width + np.array(curved).argsort(stable=True).argsort()
    lower = np.concatenate([lower, *(part.lower for part in parts)])
    upper = np.concatenate([upper, *(part.upper for part in parts)])
    # A limit such as the largest float stands for none, and would overflow when it is scaled.
    lower[lower < -LARGEST] = -np.inf
    upper[upper > LARGEST] = np.inf
    is_bounded = np.isfinite(lower[:width]) | np.isfinite(upper[:width])
    result = Constraints(
        names,
        tuple(part.body for part in parts if not callable(part.body)),
        lower,
        upper,
        tuple(label for part in parts for label in part.labels),
        np.concatenate([rows, np.flatnonzero(is_bounded)]),
        tuple(part for part in parts if callable(part.body)),
    )
    empty = (result.lower > result.upper) | (result.lower > LARGEST) | (result.upper < -LARGEST)
    if empty.any():
        raise result.infeasible(np.flatnonzero(empty)[:1])
    return result


def _read_item(item: Any, what: str, names: Sequence[str], start: Floats | None) -> list[Part]:
    if isinstance(item, str):
        return list(_from_text(item, names, start is not None))
    if all(hasattr(item, part) for part in ("A", "lb", "ub")):
        return [_from_rows(item, what, len(names))]
    if start is not None and all(hasattr(item, part) for part in ("fun", "lb", "ub")):
        return [_from_function(item.fun, item.lb, item.ub, what, names, start)]
    match item:
        case {"type": "eq" | "ineq" as kind, "fun": function} if start is not None:
            args, upper = item.get("args", ()), 0 if kind == "eq" else None
            return [_from_function(lambda p: function(p, *args), 0, upper, what, names, start)]
    objects = "LinearConstraint" + " or NonlinearConstraint" * (start is not None)
    raise InputError(
        f'{what} is a {type(item).__name__}. Give text such as "a + b = 1", or a '
        f"scipy.optimize.{objects}. Bounds go in bounds=."
    )


def _read_bounds(bounds: Any, names: Sequence[str]) -> tuple[Floats, Floats]:
    if isinstance(bounds, Mapping):
        lower, upper = _read_bounds(None, names)
        for name, pair in bounds.items():
            place = [place_of(name, names)]
            lower[place], upper[place] = _read_bounds(pair, [name])
        return lower, upper
    pair = (
        (None, None)
        if bounds is None
        else (bounds.lb, bounds.ub)
        if hasattr(bounds, "lb")
        else bounds
    )
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2 or _are_pairs(pair):
        raise InputError(
            "bounds must be (lower, upper), each a number or a list with an entry for each "
            'parameter; or a dict of such pairs by name, as in {"a": (0, None)}.'
        )
    return per_parameter(pair[0], "The lower bound", names, -np.inf), per_parameter(
        pair[1], "The upper bound", names, np.inf
    )


def _are_pairs(bounds: Any) -> bool:
    """Whether two bounds look like a pair for each of two parameters, as `minimize` takes them."""
    match bounds:
        case [[a, b], [c, d]]:
            sound = [x is None or y is None or x < y for x, y in ((a, b), (c, d), (a, c), (b, d))]
            if type(bounds[0]) is tuple:
                return type(bounds) is list or all(sound[:2])
            return all(sound[:2]) and not all(sound[2:])
    return False


def _from_rows(item: Any, what: str, width: int) -> Part:
    rows = (
        item.A.tocsr().astype(float)
        if hasattr(item.A, "tocsr")
        else np.array(item.A, float, ndmin=2)
    )
    as_numbers(rows.data if hasattr(rows, "tocsr") else rows, f"{what}.A")
    count = rows.shape[0]
    if rows.shape[1] != width:
        raise InputError(
            f"{what} has {rows.shape[1]} columns, but there are {width} parameters. "
            "Give it a column for each."
        )
    return _limited(rows, count, item.lb, item.ub, what)


def _from_function(
    function: Callable[[Any], Any],
    lower: Any,
    upper: Any,
    what: str,
    names: Sequence[str],
    start: Floats,
) -> Part:
    plain = of_vector(function, names)
    with np.errstate(all="ignore"):
        return _limited(plain, plain(start.copy()).size, lower, upper, what)


def _limited(body: Any, count: int, lower: Any, upper: Any, what: str) -> Part:
    labels = [f"{what}, row {row}" for row in range(count)] if count > 1 else [what] * count
    return Part(
        body,
        per_parameter(lower, f"{what}.lb", labels, -np.inf),
        per_parameter(upper, f"{what}.ub", labels, np.inf),
        labels,
    )


class _Nonlinear(Exception):
    """Its argument is the node that is not linear."""


def _from_text(text: str, names: Sequence[str], nonlinear: bool) -> Iterator[Part]:
    """A chain such as ``a = b = c`` gives a part for each comparison: its left less its right."""
    parsed = Expression(text, names)
    if not parsed.comparisons:
        raise parsed.error(len(text), "A constraint needs =, <= or >=.")
    cuts = [0, *(sign.at for sign in parsed.comparisons), len(text)]
    for i, (sign, sides) in enumerate(zip(parsed.comparisons, pairwise(parsed.sides), strict=True)):
        if sign.kind in ("<", ">"):
            raise parsed.error(
                sign.at, f"The best fit may lie on the limit itself, so write {sign.kind}=."
            )
        difference = Node("sum", 0, operands=(sides[0], Node("neg", 0, operands=sides[1:])))
        body: Any
        try:
            with np.errstate(all="ignore"):
                row = _affine(difference, len(names))
            body, limit = row[None, :-1], 0.0 - row[-1]
            if not np.isfinite(row).all():
                raise parsed.error(sign.at, "A number in this comparison is infinite or undefined.")
        except _Nonlinear as found:
            if not nonlinear:
                problem = "This is not linear in the parameters. Write a/b = 2 as a = 2*b."
                raise parsed.error(found.args[0].at, problem) from None
            body, limit = difference.evaluate, 0.0
        if not difference.places():
            problem = "This compares only numbers. Put backticks around a name that is a number."
            raise parsed.error(sign.at, problem)
        lower, upper = (
            (-np.inf if sign.kind == "<=" else limit),
            (np.inf if sign.kind == ">=" else limit),
        )
        label = text[cuts[i] : cuts[i + 2]].lstrip("<>=≤≥ ").strip()
        yield Part(body, np.array([lower]), np.array([upper]), [label])


def _affine(node: Node, width: int) -> Floats:
    """A coefficient for each parameter, and then a constant."""
    if node.kind == "name":
        return np.eye(1, width + 1, int(node.value))[0]
    if not node.places():
        return np.append(np.zeros(width), node.evaluate(()))
    if node.kind == "sum":
        return sum((_affine(term, width) for term in node.operands), np.zeros(width + 1))
    a, *others = (_affine(operand, width) for operand in node.operands)
    if node.kind == "neg":
        return -a
    if node.kind in ("*", "/") and not (b := others[0])[:-1].any():
        return a * b[-1] if node.kind == "*" else a / b[-1]
    if node.kind == "*" and not a[:-1].any():
        return a[-1] * others[0]
    raise _Nonlinear(node)

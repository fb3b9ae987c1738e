"""Functions that are constant between steps, such as comparisons. They give plain results."""

from typing import Any

import numpy as np

from tetherfit.ad.arrays import Rule
from tetherfit.ad.dual import RULES, Dual, primal
from tetherfit.ad.notes import Note, note

STEPS = [
    getattr(np, name)
    for name in """
        equal not_equal less less_equal greater greater_equal isclose allclose array_equal isin
        isfinite isinf isnan isneginf isposinf iscomplex isreal signbit spacing
        logical_and logical_or logical_xor logical_not any all
        floor ceil trunc rint round around fix floor_divide
        argmax argmin nanargmax nanargmin argsort argpartition searchsorted digitize
        nonzero flatnonzero argwhere count_nonzero array2string array_str
    """.split()  # noqa: SIM905
] + [np.linalg.matrix_rank]

# These look at no entry, so an array need not be brought up to date for them.
LAYOUTS: list[Any] = [np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj, np.result_type]
LAYOUTS += [np.common_type, np.triu_indices_from, np.tril_indices_from, np.diag_indices_from]


def _on_numbers(function: Rule, strip: Rule) -> Rule:
    def plain(a: Any) -> Any:
        return [plain(item) for item in a] if type(a) is list else strip(a)

    def apply(*args: Any, **options: Any) -> Any:
        return function(*map(plain, args), **{key: plain(a) for key, a in options.items()})

    return apply


def equality(test: Rule, when_equal: bool) -> Rule:
    """A test whose answer is `when_equal` where two numbers are equal, or where one is zero."""
    on_numbers = _on_numbers(test, primal)

    def apply(*args: Any, **options: Any) -> Any:
        answer = on_numbers(*args, **options)
        note(Note.EQUALITY, answer == when_equal)
        return answer

    return apply


RULES.update({function: _on_numbers(function, primal) for function in STEPS})
RULES.update({f: equality(f, True) for f in (np.equal, np.isclose, np.allclose, np.array_equal)})
RULES.update({f: equality(f, False) for f in (np.not_equal, np.any, np.all)})
RULES.update({f: _on_numbers(f, lambda a: a._value if type(a) is Dual else a) for f in LAYOUTS})

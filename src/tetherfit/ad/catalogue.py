"""The list of supported operations, drawn from the rule tables.

``python -m tetherfit.ad.catalogue`` prints it as a page of the manual.
"""

import textwrap
from typing import Any

import numpy as np
from scipy import special as sp

from tetherfit.ad import stats
from tetherfit.ad.dual import RULES, Dual
from tetherfit.ad.errors import public_name
from tetherfit.ad.rules import special, steps


def names() -> dict[Any, str]:
    """Each function that has a rule, and its name."""
    of_scipy = special.PARTIALS | special.COMPOSED
    return {
        f: f"special.{f.__name__.lstrip('_')}" if f in of_scipy else public_name(f) for f in RULES
    }


def page() -> str:
    named = names()
    plain = {*steps.STEPS, *steps.LAYOUTS}
    partly = {f for f, partials in special.PARTIALS.items() if None in partials} - {
        sp._ufuncs._lambertw
    }
    numpy = {f for f, name in named.items() if name.startswith("np.")} - plain
    nested = {f for f in numpy if named[f].count(".") > 1}
    ufuncs = {f for f in numpy if isinstance(f, np.ufunc)}
    groups = {
        "NumPy's ufuncs": ufuncs,
        "NumPy's other functions": numpy - ufuncs - nested,
        "NumPy's submodules": nested,
        "`scipy.special`, in every argument": set(named) - numpy - plain - partly,
        "`scipy.special`, in the last argument only": partly,
        "Functions with plain results, which need no derivative": plain,
    }
    sections = {title: [named[f] for f in group] for title, group in groups.items()}
    sections["Attributes and methods"] = [
        name for name in vars(Dual) if not name.startswith("_") and hasattr(np.ndarray, name)
    ]
    sections["Distributions in `tetherfit.ad.stats`"] = [
        name
        for name, a in vars(stats).items()
        if hasattr(a, "logpdf") + hasattr(a, "logpmf") and name.islower()
    ]
    lines = ["# Operations that can be differentiated", ""]
    lines += [
        "`make operations` writes this page from the tables of rules.",
        "[Derivatives](derivatives.md) says how to use them, and how to add one.",
    ]
    for title, items in sections.items():
        lines += [
            "",
            f"## {title}",
            "",
            textwrap.fill(", ".join(f"`{i}`" for i in sorted(items)), 100),
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(page(), end="")

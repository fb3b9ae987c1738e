"""Calculus. Importing a module here adds its rules to the table that duals consult."""

from tetherfit.ad.rules import (  # noqa: F401
    complexes,
    creation,
    elementwise,
    linalg,
    products,
    reductions,
    selection,
    sequences,
    shapes,
    steps,
    writes,
)

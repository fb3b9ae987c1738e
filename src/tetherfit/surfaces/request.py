"""From the arguments of `fit_surfaces` to a checked model."""

import re
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError
from tetherfit.core.inputs import as_numbers, check_choice, is_by_name
from tetherfit.core.names import Names, names_of, place_among, suggestion
from tetherfit.core.text import listed, quoted
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces.models import PARTS, SHAPE, Model
from tetherfit.surfaces.runs import Runs

_SKEW = 0.03  # the cosine between given axes that rounding their loadings can explain


def read_model(
    runs: Runs,
    share: Names | None,
    n_axes: int | None = None,
    ridge: str | None = None,
    ridge_dim: int | None = None,
    fixed_axes: Any = None,
    fixed_center: Any = None,
) -> Model:
    q, flat = len(runs.factors), 0
    parts: set[str] = set()
    for name in _split(share):
        if found := re.fullmatch(r"(stationary|rising)(?: ridge(?: of dimension (\d+))?)?", name):
            ridge, ridge_dim = found[1], int(found[2]) if found[2] else ridge_dim
        elif found := re.fullmatch(r"(\d+) (?:of \d+ )?ax[ei]s", name):
            n_axes = int(found[1])
        else:
            parts |= SHAPE if name == "shape" else {name}
    _check_parts(parts)
    check_choice(ridge, "ridge", (None, "stationary", "rising"))
    if ridge is not None:
        flat = _count(1 if ridge_dim is None else ridge_dim, "The ridge's dimension", q - 1, q)
    elif ridge_dim is not None:
        raise InputError('A ridge\'s dimension needs its kind too: "stationary" or "rising".')
    if n_axes is not None:
        parts, n_axes = parts | {"axes"}, _count(n_axes, "The number of shared axes", q - flat, q)
        n_axes = n_axes if n_axes < q - flat - 1 else None  # all but one fix the last
    axes = () if fixed_axes is None else tuple(map(tuple, _read_axes(fixed_axes, runs).tolist()))
    center = None
    if fixed_center is not None:
        if isinstance(fixed_center, pd.DataFrame) and len(fixed_center.drop_duplicates()) == 1:
            fixed_center = fixed_center.iloc[0]
        center = tuple(
            runs.coding.coded(_by_factor(fixed_center, runs, "The fixed center")).tolist()
        )
        if max(map(abs, center)) > 1e4:
            raise InputError(
                "The fixed center is over 10,000 steps from the runs. Give it in natural units, or "
                "fit a rising ridge."
            )
    model = Model(q, len(runs.responses), frozenset(parts), n_axes, ridge, flat, axes, center)
    if ridge == "rising" and ("center" in parts or center is not None):
        raise InputError(
            "A rising ridge has no stationary point to share or fix. Ask for a stationary ridge, "
            "or leave the center free."
        )
    if model.values and (ridge or (model.single and model.rest) or (axes and len(axes) < q - 1)):
        raise InputError(
            f"Shared {model.values.replace('_', ' ')} go with all the axes shared or fixed, or "
            "with none, and not with a ridge. Fix all the axes, or test the parts one at a time."
        )
    return model


def _split(share: Names | None) -> list[str]:
    """The names in `share`, which is a list or joined by "+" or ","."""
    text = "+".join(names_of(share)).lower().replace("-", "_").replace("centre", "center")
    return [" ".join(name.split()) for name in re.split("[+,]", text) if name.strip()]


def _check_parts(parts: set[str]) -> None:
    for unknown in sorted(parts - set(PARTS)):
        raise InputError(
            "There is no model that shares "
            f"{quoted(unknown)}.{suggestion(unknown, [*PARTS, 'shape'])} Choose from "
            f"{listed([*PARTS, 'shape'])}, or join several as in axes+center."
        )
    if parts >= set(PARTS[2:]):
        raise InputError(
            "Equal eigenvalues already have equal ratios. Share eigenvalues or eigenvalue_ratios "
            "(which shape includes), but not both."
        )


def _count(given: Any, what: str, most: int, q: int) -> int:
    if most < 1:
        raise InputError("A ridge needs two factors or more.")
    if not (isinstance(given, Integral) and 1 <= int(given) <= most):
        raise InputError(
            f"{what} is {given!r}. With {q} factors, give a whole number from 1 to {most}."
        )
    return int(given)


def _by_factor(given: Any, runs: Runs, what: str, missing: float | None = None) -> Floats:
    """A number for each factor, from a list in their order or by name."""
    factors = listed(map(quoted, runs.factors))
    if is_by_name(given):
        places = {place_among(name, runs.factors, "factor"): x for name, x in given.items()}
        given = [x for i in range(len(runs.factors)) if (x := places.get(i, missing)) is not None]
    values = np.atleast_1d(as_numbers(given, what))
    if values.shape != (len(runs.factors),):
        raise InputError(f"{what} needs one number for each of {factors}.")
    return values


def _read_axes(given: Any, runs: Runs) -> Floats:
    """Orthonormal rows. Each is turned, if need be, to be exactly square to those before it."""
    q = len(runs.factors)
    if isinstance(given, pd.DataFrame):
        given = [column for _, column in given.items()]
    elif is_by_name(given) or not np.iterable(given) or not any(map(np.iterable, given)):
        given = [given]
    elif isinstance(given, np.ndarray) or all(type(row) is list for row in given):
        given = _directions(as_numbers(given, "fixed_axes"), q)
    rows = np.array([_by_factor(axis, runs, "A fixed axis", 0.0) for axis in given])
    if not rows.size or not (lengths := np.linalg.norm(rows, axis=1)).all():
        raise InputError("A fixed axis is all zeros. Give it a direction.")
    rows /= lengths[:, None]
    cosines = np.abs(np.triu(rows @ rows.T, 1))
    if cosines.max() > _SKEW:
        i, j = np.unravel_index(cosines.argmax(), cosines.shape)
        angle = np.degrees(np.arccos(min(cosines.max(), 1)))
        raise InputError(
            f"Fixed axes {i + 1} and {j + 1} are {angle:.0f}° apart, but axes are at right angles "
            "in coded units. Correct them, or give fewer."
        )
    frame, triangle = np.linalg.qr(rows.T)
    return (frame * np.sign(triangle.diagonal())).T


def _directions(matrix: Floats, q: int) -> Floats:
    """A matrix of axes that has no labels, with a row for each."""
    if matrix.shape != (q, q):
        return matrix if matrix.shape[-1] == q else matrix.T
    cosines = np.abs(matrix @ matrix) / np.outer(
        *(np.linalg.norm(matrix, axis=i) + 1e-300 for i in (1, 0))
    )
    if (cosines.diagonal() < 1 - 1e-9).any():
        raise InputError(
            "fixed_axes is a square matrix, so its axes could be its rows or its columns. Leave "
            "out the last axis, which follows from the others; or give a frame with a row for each "
            "factor."
        )
    return matrix

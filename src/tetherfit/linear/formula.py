"""`fit_formula`: least squares from a table."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.columns import rows_and_noise
from tetherfit.core.constraints import read_constraints
from tetherfit.core.errors import InputError
from tetherfit.core.inputs import LARGEST
from tetherfit.core.labels import Labels
from tetherfit.core.table import Table, TableLike
from tetherfit.core.text import listed, quoted
from tetherfit.linear import terms
from tetherfit.linear.aliases import Aliases
from tetherfit.linear.fit import MOST_COLUMNS, check_distinct, fit_checked
from tetherfit.linear.materialize import build_matrices, check_column_count
from tetherfit.linear.model import read_penalty
from tetherfit.solvers.arrays import Floats, Ints


def fit_formula(
    formula: str,
    table: TableLike,
    *,
    sigma: Any = None,
    weights: Any = None,
    cov: Any = None,
    constraints: Any = None,
    bounds: Any = None,
    damping: float | str = 0.0,
    prior: Any = None,
    roughness: Any = None,
    dampings: Any = None,
) -> Any:
    """Fit a linear model, given as a formula over a table's columns, under constraints.

    The options are those of `fit_linear`. `sigma` and `weights` may name a column. Rows with
    missing values are left out. Damping leaves the intercept alone.

    Parameters
    ----------
    formula
        As in R: ``"y ~ a + b"``, ``"y ~ 0 + a*b + C(site) + I(a**2)"``. A column of words is a
        category. With several responses, as in ``"y + z ~ a"``, the result is a `LinearFits`.

    Examples
    --------
    >>> table = {"a": [1, 0, 1], "b": [0, 1, 1], "y": [0.7, 0.1, 1.0]}
    >>> fit_formula("y ~ 0 + a + b", table, constraints="a + b = 1").params.round(9).to_dict()
    {'a': 0.8, 'b': 0.2}
    """
    parsed, aliases = terms.parse(formula)
    used = terms.columns_of(aliases, parsed.lhs, parsed.rhs)
    source = Table(table)
    categories = {name for name, uses in used.items() if True in uses or source.holds_words(name)}
    for name in sorted(categories):
        if len(used[name]) > 1 and not source.holds_words(name):
            raise InputError(
                f"{quoted(name)} is a category in one term and a number in another. Write C() "
                "around it in all, or give the table a copy of it for the number."
            )
    if "Intercept" in used:
        raise InputError('A column named "Intercept" would be taken for the constant. Rename it.')
    frame = _read(source, list(used), categories)
    missing = {name: frame[name].isna().to_numpy() for name in used}
    kept, notes, left_out, noise = rows_and_noise(source, missing, sigma, weights, cov)
    source.check_unmerged(list(terms.columns_of(aliases, parsed.lhs)))

    frame = frame.iloc[kept]
    levels = {}
    for name in categories:
        frame[name] = frame[name].cat.remove_unused_categories()
        levels[name] = frame[name].cat.categories
        if len(levels[name]) > MOST_COLUMNS:
            raise InputError(
                f"Column {quoted(name)} has {len(levels[name]):,} categories, which is too many. "
                "Group them, or make it numbers."
            )
    for name in sorted(categories & set(terms.columns_of(aliases, parsed.lhs))):
        source.numbers([name])  # which says what is not a number, unless C() is the cause
        raise InputError(f"The response {quoted(name)} is a category. Give it as numbers.")
    for side in (parsed.lhs, parsed.rhs):
        check_column_count(side, frame, aliases, formula)
    matrices = build_matrices(parsed, frame, aliases, formula)
    design = _finite(matrices.rhs, aliases, source, kept)
    values = _finite(matrices.lhs, aliases, source, kept)
    if not design.shape[1] or not values.shape[1]:
        raise InputError(f"The formula {quoted(formula)} needs a term on each side.")

    names = [aliases.restore_names(name) for name in matrices.rhs.columns]
    responses = [aliases.restore_names(name) for name in matrices.lhs.columns]
    for name in set(names) & set(responses):
        raise InputError(f"{quoted(name)} is on both sides of the formula. Remove it from one.")
    labels = Labels(
        check_distinct(names, "parameters"),
        responses,
        named=True,
        index=source.rows.index[kept],
        title=formula,
        notes=notes,
        left_out=left_out,
        intercept=names.index("Intercept") if "1" in parsed.rhs else None,
        data={name: frame[name].to_numpy() for name in used},
        inputs=list(terms.columns_of(aliases, parsed.rhs)),
        encode=partial(_encode, matrices.rhs.model_spec, aliases, levels),
    )
    penalty = read_penalty(damping, prior, roughness, dampings, labels)
    allowed = read_constraints(constraints, bounds, names)
    return fit_checked(design, values, noise, allowed, penalty, labels, several=values.shape[1] > 1)


def _read(source: Table, names: list[str], categories: set[str]) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name in names:
        if name in categories:
            codes, levels = source.categories(name)
            columns[name] = pd.Categorical.from_codes(
                codes.tolist(), pd.Index(list(map(_level, levels)), dtype=object)
            )
        else:
            columns[name] = source.numbers([name])[:, 0]
    return pd.DataFrame(columns, pd.RangeIndex(len(source)))


def _level(label: str) -> object:
    """A label as a number if it prints the same, so that ``I(dose == 1.5)`` finds it."""
    for number_type in (int, float):
        with suppress(ValueError):
            number = number_type(label)
            if str(number) == label and abs(number) < math.inf:
                return number
    return label


def _finite(matrix: pd.DataFrame, aliases: Aliases, source: Table, rows: Ints) -> Floats:
    values = np.array(matrix, float)
    if (bad := ~(np.abs(values) <= LARGEST)).any():
        column = bad.any(axis=0).argmax()
        raise InputError(
            f"{quoted(aliases.restore_names(matrix.columns[column]))} has no finite value in "
            f"{source.rows.listed(rows[bad[:, column]].tolist())}{source.rows.where}. Change the "
            "term, or correct the data."
        )
    return values


def _encode(
    spec: Any, aliases: Aliases, levels: Mapping[str, Any], table: TableLike
) -> tuple[Floats, Any]:
    """The design for a new table."""
    source = Table(table)
    names = list(terms.columns_of(aliases, spec.formula))
    frame = _read(source, names, set(levels))
    for name in names:
        if (blank := np.flatnonzero(frame[name].isna())).size:
            raise InputError(
                f"Column {quoted(name)} has no value in {source.rows.listed(blank.tolist())}. Fill "
                "it in."
            )
        if name in levels:
            if unknown := [
                level for level in frame[name].cat.categories if level not in levels[name]
            ]:
                known = listed(map(quoted, levels[name]), "or")
                raise InputError(
                    f"The fit saw no {quoted(unknown[0])} in column {quoted(name)}. Use {known}."
                )
            frame[name] = frame[name].cat.set_categories(levels[name])
    design = build_matrices(spec, frame, aliases, "The formula")
    return _finite(design, aliases, source, np.arange(len(source))), source.rows.index

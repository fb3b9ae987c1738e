"""Evaluation of a checked formula by formulaic, and the size of the result beforehand."""

import itertools
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import TreatmentContrasts
from formulaic.utils.sentinels import UNSET
from formulaic.utils.stateful_transforms import stateful_eval

from tetherfit.core.errors import InputError
from tetherfit.core.names import label_of, matching
from tetherfit.core.text import listed, printable, quoted
from tetherfit.linear.aliases import Aliases
from tetherfit.linear.fit import MOST_COLUMNS
from tetherfit.linear.terms import NUMPY_FUNCTIONS


class FactorSize(NamedTuple):
    column_count: int  # at full rank
    spans_intercept: bool


def build_matrices(spec: Any, frame: pd.DataFrame, aliases: Aliases, subject: str) -> Any:
    """The model matrices of a formula or a fitted `ModelSpec`. Their columns have aliased names."""
    with _translate_errors(aliases, subject):
        return spec.get_model_matrix(
            _rename_columns(frame, aliases), context=_build_context(aliases), na_action="ignore"
        )


def check_column_count(terms: Any, frame: pd.DataFrame, aliases: Aliases, subject: str) -> None:
    """Reject a side of a formula that has too many columns, without building them.

    A factor that spans the intercept is the intercept plus its contrasts. So a term is a sum of
    products of contrasts, and formulaic keeps each distinct product once.
    """
    variables = _build_context(aliases)
    variables.update(
        (str(alias), column) for alias, column in _rename_columns(frame, aliases).items()
    )
    sizes: dict[str, FactorSize] = {}
    product_sizes: dict[frozenset[str], int] = {}
    for term in terms:
        factors = [factor.expr for factor in term.factors if factor.eval_method.value != "literal"]
        for factor in set(factors) - set(sizes):
            with _translate_errors(aliases, subject):
                sizes[factor] = _measure_factor(factor, variables)
        column_count = math.prod(sizes[factor].column_count for factor in factors)
        if column_count <= MOST_COLUMNS:
            product_sizes.update(_expand_term(factors, sizes))
            column_count = sum(product_sizes.values())
        if column_count > MOST_COLUMNS:
            raise InputError(
                f"With the term {quoted(aliases.restore_names(':'.join(factors)))}, the formula "
                f"has at least {column_count:,} parameters, and the limit is {MOST_COLUMNS:,}. "
                "Remove terms, or group the categories."
            )


def _rename_columns(frame: pd.DataFrame, aliases: Aliases) -> pd.DataFrame:
    """The frame's columns under their aliases."""
    columns = {}
    for alias, name in aliases.columns.items():
        if name in frame:
            is_factor = alias in aliases.bare_columns and _is_categorical(frame[name])
            columns[alias] = _label_levels(frame[name]) if is_factor else frame[name]
    return pd.DataFrame(columns, frame.index, copy=False)


def _label_levels(column: pd.Series) -> pd.Series:
    """The column with text levels. formulaic would name the level 1 "1.0" if another is 0.5."""
    return column.cat.rename_categories(str)


def _expand_term(factors: list[str], sizes: dict[str, FactorSize]) -> dict[frozenset[str], int]:
    """The column count of each product of contrasts that a term spans."""
    choices = []
    for factor in factors:
        column_count, spans_intercept = sizes[factor]
        if not spans_intercept:
            choices.append([(factor, column_count)])
        elif column_count > 1:
            choices.append([(factor, column_count - 1), ("", 1)])
    product_sizes = {}
    for product in itertools.product(*choices):
        key = frozenset(factor for factor, _ in product if factor)
        product_sizes[key] = math.prod(count for _, count in product)
    return product_sizes


def _measure_factor(factor: str, variables: dict[str, Any]) -> FactorSize:
    if factor in variables:
        values = variables[factor]
    else:
        values = stateful_eval(factor, variables, None, None, None)
    metadata = getattr(values, "__formulaic_metadata__", None)
    values = getattr(values, "__wrapped__", values)
    if isinstance(values, dict):
        return FactorSize(len(values), metadata is not None and metadata.spans_intercept)
    is_declared_category = metadata is not None and metadata.kind.value == "categorical"
    if is_declared_category or _is_categorical(values):
        return FactorSize(pd.Series(values).nunique(), True)
    return FactorSize(math.prod(np.shape(values)[1:]), False)


@contextmanager
def _translate_errors(aliases: Aliases, subject: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)  # a category that is not listed
            yield
    except Exception as error:  # formulaic passes on whatever a term raises
        reason = aliases.restore_names(printable(error.__cause__ or error))
        raise InputError(
            f"{quoted(subject)} cannot be worked out for this table: {reason}"
        ) from None


def _build_context(aliases: Aliases) -> dict[str, Any]:
    stateful = {alias: TRANSFORMS[function] for alias, function in aliases.functions.items()}
    return {**TRANSFORMS, **NUMPY_FUNCTIONS, **stateful, "C": _declare_category}


def _is_categorical(values: Any) -> bool:
    return isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)


def _declare_category(data: Any, contrasts: Any = None, levels: Any = None, **options: Any) -> Any:
    """formulaic's `C`, for which a level may be written as a number or as text."""
    if _is_categorical(data):
        data = _label_levels(data)
        known_levels = list(data.cat.categories)
        if levels is not None:
            levels = [_resolve_level(level, known_levels) for level in levels]
        if isinstance(contrasts, TreatmentContrasts) and contrasts.base is not UNSET:
            contrasts = TreatmentContrasts(base=_resolve_level(contrasts.base, known_levels))
            if contrasts.base not in known_levels:
                raise InputError(
                    f"The reference level {quoted(contrasts.base)} is not in the data. Choose "
                    f"{listed(map(quoted, known_levels), 'or')}."
                )
    if contrasts is TRANSFORMS["Treatment"]:
        contrasts = TreatmentContrasts()
    return TRANSFORMS["C"](data, contrasts, levels=levels, **options)


def _resolve_level(level: object, known_levels: list[Any]) -> object:
    """The known level with the same label or, failing that, the same value. Otherwise `level`."""
    indices = matching(label_of(level), [label_of(known) for known in known_levels])
    if not indices:
        for index, known in enumerate(known_levels):
            with suppress(ValueError):
                if float(known) == level:
                    indices.append(index)
    return known_levels[indices[0]] if len(indices) == 1 else level

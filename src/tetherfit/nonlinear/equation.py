"""A curve given as text, such as ``rate ~ top * dose / (half + dose)``, over a table's columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tetherfit.core.columns import rows_and_noise
from tetherfit.core.errors import InputError
from tetherfit.core.expression import Expression
from tetherfit.core.labels import Labels
from tetherfit.core.names import suggestion
from tetherfit.core.table import Table, TableLike
from tetherfit.core.text import listed, quoted
from tetherfit.nonlinear.curve import Curve
from tetherfit.nonlinear.start import Start
from tetherfit.solvers.arrays import Floats


def read_equation(
    text: str, table: TableLike, start: Start, sigma: Any, weights: Any, cov: Any
) -> Curve:
    source, count = Table(table), len(start.names)
    names = [*start.names, *source.names]

    def locate(word: str, names: Sequence[str]) -> int:
        if word in names:
            return names.index(word)
        # A symbol such as K or Km is more likely a parameter than a column in another letter case.
        if len(word) > 2 and word in source:
            return count + source.find(word)
        raise InputError(
            f"{quoted(word)} is not a column, and has no starting value as a parameter."
            f"{suggestion(word, names)} The columns are "
            f"{listed(map(quoted, source.names), most=40)}."
            f"{source.rows.header_hint()}"
        )

    parsed = Expression(text, names, locate)
    if [sign.kind for sign in parsed.comparisons] != ["="]:
        raise parsed.error(0, 'Write the model as one equation, such as "y ~ a * exp(-b * x)".')
    response, model = parsed.sides
    _check_names(parsed, start, source.names)
    inputs = sorted(model.places() - set(range(count)))

    def columns(source: Table, places: Sequence[int]) -> dict[int, Floats]:
        return {i: source.numbers([names[i]])[:, 0] for i in places}

    data = columns(source, sorted({*inputs, *response.places()}))
    missing = {names[i]: np.isnan(values) for i, values in data.items()}
    kept, notes, left_out, noise = rows_and_noise(source, missing, sigma, weights, cov)
    source.check_unmerged([names[i] for i in response.places()])
    data = {i: values[kept] for i, values in data.items()}

    with np.errstate(all="ignore"):
        y = response.evaluate(data)
    if (wrong := kept[~np.isfinite(y)]).size:
        left = quoted(text[: parsed.comparisons[0].at].strip())
        raise InputError(
            f"{left} is undefined in {source.rows.listed(wrong.tolist())}. Correct the data, or "
            "leave those cells empty."
        )
    labels = Labels(
        start.names,
        [text[: parsed.comparisons[0].at].strip()],
        named=True,
        index=source.rows.index[kept],
        title=text,
        notes=notes,
        left_out=left_out,
        data={names[i]: values for i, values in data.items()},
        inputs=[names[i] for i in inputs],
    )

    def read(new: TableLike) -> tuple[dict[int, Floats], Any]:
        table = Table(new)
        return columns(table, inputs), table.rows.index

    def evaluate(x: dict[int, Floats], params: Any) -> Any:
        return model.evaluate(x | dict(enumerate(start.each(params))))

    return Curve(evaluate, data, y, noise, labels, read)


def _check_names(parsed: Expression, start: Start, columns: Sequence[str]) -> None:
    (response, model), own = parsed.sides, set(range(len(start.names)))
    if both := [name for name in start.names if name in columns]:
        raise InputError(
            f"{listed(map(quoted, both))} is both a parameter and a column. Rename the parameter."
        )
    if response.places() & own or not response.places():
        raise parsed.error(0, "The left side must be made of columns, with no parameter.")
    if (shared := response.places() & model.places()) == response.places():
        raise InputError(
            f"{quoted(columns[min(shared) - len(own)])} is on both sides, so its errors would be "
            "too. Solve the equation for it."
        )
    if unused := [start.names[i] for i in sorted(own - model.places())]:
        raise InputError(
            f"The model does not use {listed(map(quoted, unused), 'or')}. Check the spelling, or "
            "give it no value."
        )

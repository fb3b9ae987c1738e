"""What a fit's parameters and rows are called."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.solvers.arrays import Floats


@dataclass(frozen=True)
class Labels:
    """What things are called. Results are plain arrays unless `named`, or there is an `index`."""

    params: Sequence[str]
    responses: Sequence[str] = ("d",)
    named: bool = False
    index: pd.Index[Any] | None = None
    title: str = ""
    notes: Sequence[str] = ()
    left_out: Sequence[Any] = ()
    intercept: int | None = None
    # A table's columns that the model reads, in the rows used; and which of them are its inputs.
    data: Mapping[str, Any] = field(default_factory=dict, repr=False)
    inputs: Sequence[str] = ()
    # From a new table to rows of the design, and their index.
    encode: Callable[[Any], tuple[Floats, pd.Index[Any]]] | None = field(default=None, repr=False)

    def by_param(self, values: Any) -> Any:
        return pd.Series(values, list(self.params), copy=True) if self.named else np.array(values)

    def by_params(self, matrix: Floats) -> Any:
        return pd.DataFrame(matrix, list(self.params), list(self.params)) if self.named else matrix

    def by_row(self, values: Floats) -> Any:
        return np.array(values) if self.index is None else pd.Series(values, self.index, copy=True)

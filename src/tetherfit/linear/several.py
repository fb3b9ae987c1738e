"""Fits of several right-hand sides, each made only when it is needed."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core.labels import Labels
from tetherfit.core.result import Result
from tetherfit.core.text import Summary, listed, quoted
from tetherfit.linear.result import LeastSquaresFit
from tetherfit.solvers.arrays import Floats


class LinearFits(Result):
    """Fits of several right-hand sides to one G.

    `params`, `bse`, `pvalues`, `resid` and `fittedvalues` have a column for each. For all else,
    take one fit by position or name, as in ``fits[0].cov_params()``.
    """

    def __init__(
        self,
        labels: Labels,
        params: Floats,
        made: dict[int, LeastSquaresFit],
        make: Callable[[int], LeastSquaresFit],
    ) -> None:
        self._labels, self._params, self._made, self._make = labels, params, made, make

    def __len__(self) -> int:
        return len(self._params)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: int | str | slice) -> Any:
        names = self._labels.responses
        if isinstance(key, str) and key not in names:
            raise KeyError(f"{key!r} is not one of {listed(map(quoted, names))}.")
        if isinstance(key, slice):
            return list(map(self.__getitem__, range(len(self))[key]))
        place = names.index(key) if isinstance(key, str) else key
        if not (isinstance(place, int | np.integer) and -len(self) <= place < len(self)):
            raise IndexError(f"There is no fit {key!r}. Give one name, or 0 to {len(self) - 1}.")
        place %= len(self)
        if place not in self._made:
            self._made[place] = self._make(place)
        return self._made[place]

    @property
    def params(self) -> Any:
        """The estimates."""
        labels, values = self._labels, self._params.T.copy()
        return (
            pd.DataFrame(values, list(labels.params), list(labels.responses))
            if labels.named
            else values
        )

    def _side_by_side(self, part: Callable[[Any], Any]) -> Any:
        parts = [part(fit) for fit in self]
        if isinstance(parts[0], np.ndarray):
            return np.stack(parts, axis=-1)
        return pd.concat(parts, axis=1, keys=self._labels.responses)

    bse = property(lambda self: self._side_by_side(lambda fit: fit.bse))
    pvalues = property(lambda self: self._side_by_side(lambda fit: fit.pvalues))
    resid = property(lambda self: self._side_by_side(lambda fit: fit.resid))
    fittedvalues = property(lambda self: self._side_by_side(lambda fit: fit.fittedvalues))

    def predict(self, x: Any = None, **options: Any) -> Any:
        """Each fit's `predict`, side by side."""
        return self._side_by_side(lambda fit: fit.predict(x, **options))

    def summary(self) -> Summary:
        """Each fit's summary in turn."""
        return Summary("\n\n\n".join(fit.summary() for fit in self))

    def to_dict(self) -> dict[str, Any]:
        """Each fit's `to_dict`, by its name."""
        return {name: fit.to_dict() for name, fit in zip(self._labels.responses, self, strict=True)}

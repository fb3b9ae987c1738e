"""What every result can do: describe itself in text, in a notebook and as plain data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tetherfit.core.text import Summary


class Result(ABC):
    """A finished analysis."""

    _exported: ClassVar[tuple[str, ...]]

    @abstractmethod
    def summary(self) -> Summary:
        """The finding in plain words, then the tables, in 80 columns."""

    def to_dict(self) -> dict[str, Any]:
        """The result as data that JSON can hold, keyed by the attributes' names."""
        members = {name: getattr(self, name) for name in self._exported}
        return {name: plain(item() if callable(item) else item) for name, item in members.items()}

    def __str__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def plain(value: Any) -> Any:
    """A value as dicts, lists, text, finite numbers and None."""
    if isinstance(value, Result):
        return value.to_dict()
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if isinstance(value, pd.DataFrame | pd.Series | Mapping):
        nested: dict[str, Any] = {}
        for key, item in value.items():
            *outer, last = key if isinstance(key, tuple) else (key,)
            level = nested
            for part in outer:
                level = level.setdefault(str(part), {})
            level[str(last)] = plain(item)
        return nested
    if isinstance(value, np.ndarray) and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)

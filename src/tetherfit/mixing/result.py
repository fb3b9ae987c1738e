"""The result of `unmix`: frames for a table of samples, and Datasets for a grid."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from tetherfit.core import text
from tetherfit.core.columns import shared_index
from tetherfit.core.errors import InputError
from tetherfit.core.names import Names, names_of, place_among
from tetherfit.core.output import replacing
from tetherfit.core.parallel import Seed
from tetherfit.core.result import Result, plain
from tetherfit.mixing import export, summary
from tetherfit.mixing.block import REASONS, SOLVED, Block
from tetherfit.mixing.model import Model
from tetherfit.mixing.outside import find_outside
from tetherfit.mixing.samples import Rows, Samples
from tetherfit.mixing.uncertainty import Draws
from tetherfit.solvers.arrays import Floats

if TYPE_CHECKING:
    from tetherfit.mixing.grid import Cells


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Result):
    """Each sample's sources. Tables have a row a sample, in the input's order and with its index.

    For a grid, each table is a Dataset and each column a DataArray, lazy if the input was.
    """

    _model: Model
    _samples: Samples
    _places: Sequence[int]  # of the tracers, among the samples' columns
    notes: list[str] = field(default_factory=list)

    _exported = (
        *("fractions", "groups", "amounts", "resid", "cost", "distance"),
        *("unique", "outside", "n_tracers", "reason"),
    )

    def _values(self, names: Sequence[str]) -> Any:
        return self._samples.several(partial(Block.values, names=names), names)

    @property
    def sources(self) -> pd.DataFrame:
        """Sources × tracers, as they were used."""
        return pd.DataFrame(self._model.values, self._model.sources, self._model.tracers, copy=True)

    @property
    def sigma(self) -> pd.Series[float]:
        """What each tracer's residual is divided by in the cost."""
        return pd.Series(self._model.sigma, self._model.tracers, copy=True)

    @cached_property
    def fractions(self) -> Any:
        """Samples × sources. Among ties, they are those with the least sum of squares."""
        return self._values(self._model.sources)

    @cached_property
    def groups(self) -> Any:
        """Samples × groups: the fractions, summed. A source in no group keeps its own column."""
        return self._values(list(self._model.groups))

    @cached_property
    def amounts(self) -> Any:
        """Samples × processes. An amount times a ratio is the change in that tracer."""
        return self._values(self._model.processes.names)

    @cached_property
    def fittedvalues(self) -> Any:
        """Samples × tracers, including those that a sample lacks."""
        return self._samples.several(Block.fitted, self._model.tracers)

    @cached_property
    def resid(self) -> Any:
        """Measured less fitted, in each tracer's own units."""
        return self._samples.several(Block.resid, self._model.tracers)

    @cached_property
    def cost(self) -> Any:
        """What was minimized: Σ(resid/σ)², with any terms for the mass and the penalties."""
        return self._samples.each(Block.cost, "cost")

    @cached_property
    def distance(self) -> Any:
        """From the sample to its mixture, in σ: the root of the cost without the penalties."""
        return self._samples.each(Block.distance, "distance")

    @cached_property
    def outside(self) -> Any:
        """Whether the sources cannot make the sample.

        With a stated `sigma`, errors alone would put a sample that far away under 1% of the time.
        Without, it misses some tracer by a tenth of the sources' range, or the mass by a tenth.
        Both rules allow for the `source_sigma` that was passed to `unmix`.
        """
        return self._samples.each(find_outside, "outside", bool)

    @cached_property
    def unique(self) -> Any:
        """Whether there is an answer, and no other fractions fit as well."""
        return self._samples.each(Block.unique, "unique", bool)

    @cached_property
    def n_tracers(self) -> Any:
        """How many tracers each sample has."""
        return self._samples.each(Block.used, "n_tracers", np.int8)

    @cached_property
    def _codes(self) -> Any:
        return self._samples.each(lambda block: block.reason.copy(), "reason", np.int8)

    @cached_property
    def reason(self) -> Any:
        """Why a sample has no answer, or "". A grid has codes, which its `flag_meanings` name."""
        codes = self._codes
        if isinstance(codes, pd.Series):
            return codes.astype(pd.CategoricalDtype([*range(len(REASONS))])).cat.rename_categories(
                REASONS
            )
        meanings = " ".join(why.replace(" ", "_") or "solved" for why in REASONS)
        return codes.assign_attrs(
            flag_values=np.arange(len(REASONS), dtype="i1"), flag_meanings=meanings
        )

    def ranges(self, names: Names | None = None) -> Any:
        """The least and greatest value that fits as well, in columns such as AAIW_min and AAIW_max.

        `names` chooses among the sources, groups and processes. A group's range is often much
        narrower than the sum of its members' ranges.
        """
        known = list(self._model.quantities)
        places = (place_among(name, known, "source, group or process") for name in names_of(names))
        chosen = known if names is None else [known[place] for place in places]
        return self._samples.several(partial(_paired, chosen), _suffixed(chosen, "min", "max"))

    def uncertainty(
        self,
        draws: int = 999,
        *,
        source_sigma: Any = None,
        sigma: Any = None,
        alpha: float = 0.05,
        rng: Seed = 0,
        n_jobs: int = 1,
        progress: bool = False,
    ) -> Any:
        """Standard errors and intervals, for every source, group and process.

        The columns are such as AAIW_se, AAIW_lower and AAIW_upper. An interval takes in any ties.
        A value that ties has no standard error. The method is Monte Carlo, extended by profile
        likelihood where fractions are near zero.

        Parameters
        ----------
        source_sigma
            The standard deviations of the sources' own values, in place of those given to `unmix`.
        sigma
            The measurement errors by tracer, if the fit was not given them.
        n_jobs, progress
            The number of cores, and whether to show a bar. Dask sees to both for a lazy grid.
        """
        plan = Draws.of(self._model, draws, alpha, sigma, source_sigma, rng)
        options = {"n_jobs": n_jobs, "progress": "Drawing" if progress else None}
        job = partial(plan.run, **({} if self._samples.lazy else options))  # type: ignore[arg-type]
        return self._samples.several(job, _suffixed(self._model.quantities, "se", "lower", "upper"))

    def _parts(self, extras: Sequence[Any]) -> list[export.Part]:
        model, solved, part = self._model, self._codes == SOLVED, export.Part
        shares = dict(self.fractions.items()) | dict(self.groups.items())
        units = [self._samples.units(place) for place in self._places]
        flags = {
            name: getattr(self, name).astype(float).where(solved) for name in ("unique", "outside")
        }
        return [
            *(part(name, values, f"fraction of {name}", "1") for name, values in shares.items()),
            *(part(name, values, f"amount of {name}") for name, values in self.amounts.items()),
            *(part(*pair) for extra in extras for pair in extra.items()),
            *(
                part(f"resid_{name}", self.resid[name], f"measured less fitted {name}", unit)
                for name, unit in zip(model.tracers, units, strict=True)
            ),
            *(part(name, getattr(self, name)) for name in ("cost", "distance", "n_tracers")),
            *(part(name, values, flag=True) for name, values in flags.items()),
            part("reason", self.reason),
        ]

    @property
    def _cells(self) -> Cells:
        if isinstance(self._samples, Rows):
            raise InputError("These samples are a table. Use to_frame().")
        return cast("Cells", self._samples)

    def to_frame(self, *extras: pd.DataFrame, samples: pd.DataFrame | None = None) -> pd.DataFrame:
        """The columns of the `samples`, then all the results, with `extras` such as `ranges()`."""
        if not isinstance(self._samples, Rows):
            raise InputError("These samples are a grid. Use to_dataset().")
        given = self._samples.table.frame if samples is None else samples
        others = {f"extra {i + 1}": each for i, each in enumerate(extras)}
        shared_index(**{"The result": self.cost, "samples": given}, **others)
        return export.to_frame(self._parts(extras), given)

    def to_dataset(self, *extras: Any) -> Any:
        """All of a grid's results in one Dataset, with `extras` such as `ranges()`."""
        return export.to_dataset(self._parts(extras), self._cells)

    def to_netcdf(self, path: str | os.PathLike[str], *extras: Any) -> None:
        """Write `to_dataset(*extras)`. The same pass takes the totals for the summary."""
        cells = self._cells
        with replacing(Path(path), [cells.dataset.encoding.get("source")]) as draft:
            writing = self.to_dataset(*extras).to_netcdf(draft, compute=not cells.lazy)
            vars(self)["totals"] = summary.totals_of(
                cells.gather(summary.tally, writing), self._model
            )

    @cached_property
    def totals(self) -> dict[str, Any]:
        """The counts, means and extremes that the summary shows."""
        return summary.totals_of(self._samples.gather(summary.tally), self._model)

    @property
    def nobs(self) -> int:
        """The number of samples that have an answer."""
        return self.totals["solved"]

    def summary(self) -> text.Summary:
        places = {}
        if isinstance(self._samples, Rows):
            block, rows = self._samples.block, self._samples.table.rows
            marks = {why: block.reason == code for code, why in enumerate(REASONS) if code}
            for key, marked in (
                marks | {"tied": block.tied, "outside": self.outside.to_numpy()}
            ).items():
                if 0 < marked.sum() <= 6:
                    places[key] = f" ({rows.listed(np.flatnonzero(marked).tolist())})"
        return summary.page(self._model, self.totals, places, self.notes)

    def to_dict(self) -> dict[str, Any]:
        """The totals and, unless the samples are a grid, each result as lists in their order."""
        found = {
            name: getattr(self, name) for name in ("nobs", "sources", "sigma", "totals", "notes")
        }
        for name in self._exported if isinstance(self._samples, Rows) else ():
            part = getattr(self, name)
            found[name] = part.to_dict("list") if part.ndim == 2 else part.tolist()
        return plain(found)

    def __repr__(self) -> str:
        return f"<Mixture of {text.listed(self._model.sources, most=6)}>"

    def _repr_html_(self) -> str:
        """To look at a lazy result does not compute it."""
        return (text.Summary(repr(self)) if self._samples.lazy else self.summary())._repr_html_()


def _suffixed(names: Any, *endings: str) -> list[str]:
    return [f"{name}_{ending}" for name in names for ending in endings]


def _paired(names: Sequence[str], block: Block) -> Floats:
    return block.ranges(names).transpose(1, 2, 0).reshape(len(block.reason), 2 * len(names))

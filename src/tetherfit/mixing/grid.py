"""Samples on a grid. If Dask holds the Dataset, each chunk is a block, solved when it is needed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tetherfit.core.errors import InputError
from tetherfit.core.flags import FlagRule, find_flags
from tetherfit.core.tagged_nan import MissingCause, mask_values
from tetherfit.core.text import listed, quoted
from tetherfit.mixing import cf
from tetherfit.mixing.block import Block
from tetherfit.mixing.samples import find_among
from tetherfit.mixing.screening import Screen
from tetherfit.solvers.arrays import Floats


class Cells:
    def __init__(self, dataset: xr.Dataset, screen: Screen) -> None:
        self._screen = screen
        self.dataset, self._keys = dataset, list(dataset.variables)
        self.names = [str(key) for key in self._keys]
        self.notes: list[str] = []
        self.cautions: list[str] = []

    def find(self, name: str) -> int:
        return find_among(name, self.names)

    def column(self, place: int, source_values: Floats | None = None) -> Any:
        name = self.names[place]
        variable = self._get_variable(place)
        if variable.dtype.kind not in "fiub":
            raise InputError(f"{quoted(name)} does not hold numbers. Convert it.")
        variable = cf.decode_variable(name, variable)
        mask, cautions = cf.read_mask(name, variable, source_values)
        self.cautions += [caution for caution in cautions if caution not in self.cautions]

        rules = []
        flag_variables = []
        for index, scheme in self._find_flag_variables(place).items():
            flags = cf.decode_flags(self.names[index], self._get_variable(index), variable)
            rule = cf.read_flag_rule(name, flags, scheme, self._screen.good_flags)
            self._screen.record_rule(
                self.names[index], rule, None if flags.chunks else flags.values
            )
            rules.append(rule)
            flag_variables.append(flags)
        return xr.apply_ufunc(
            partial(_mask_chunk, mask, self._screen, source_values, rules),
            variable,
            *flag_variables,
            dask="parallelized",
            output_dtypes=[np.result_type(variable.dtype, np.float32)],
        )

    def _get_variable(self, index: int) -> cf.Variable:
        return self.dataset.variables[self._keys[index]].to_base_variable()

    def _find_flag_variables(self, target_index: int) -> dict[int, str | None]:
        """Return the index of each variable that flags the target, and the scheme of its name."""
        schemes: dict[int, str | None] = {}
        for name in str(self._get_variable(target_index).attrs.get("ancillary_variables")).split():
            if name in self.names and cf.is_quality_flag(
                self._get_variable(self.names.index(name))
            ):
                schemes[self.names.index(name)] = None
        for flags in find_flags(self.names):
            if flags.target == target_index:
                schemes[flags.place] = flags.scheme
        return schemes

    def units(self, place: int) -> str | None:
        return self.dataset.variables[self._keys[place]].attrs.get("units")

    def aligned(self, values: Any, what: str) -> Any:
        if not isinstance(values, xr.DataArray):
            if np.ndim(values):
                raise InputError(f"On a grid, {what} is a DataArray, a number or an expression.")
            return xr.Variable((), float(values))
        try:
            return xr.align(self.dataset, values, join="exact", copy=False)[1].variable
        except ValueError:
            raise InputError(f"{what} is not on the samples' grid. Interpolate it first.") from None

    def solve(self, recipe: Callable[..., Block], columns: Sequence[Any]) -> None:
        widest = max(columns, key=lambda column: column.ndim)
        self.dims = widest.dims
        if stray := {str(dim) for column in columns for dim in column.dims if dim not in self.dims}:
            raise InputError(
                f"The variables are on different grids: some have {listed(map(quoted, stray))}, "
                f"and others {listed(map(quoted, self.dims))}. Interpolate them to one."
            )
        self.coords = {
            name: coord
            for name, coord in self.dataset.coords.items()
            if {*coord.dims} <= {*self.dims}
        }
        self.single = all(
            column.dtype == np.float32 for column in columns if column.ndim == widest.ndim
        )
        self.lazy = any(column.chunks is not None for column in columns)
        arrays = [column.set_dims(self.dims).data for column in columns]
        if self.lazy:
            import dask.array as da

            axes = tuple(range(widest.ndim))
            pairs = [part for array in arrays for part in (da.asarray(array, chunks=-1), axes)]
            self._blocks = da.blockwise(recipe, axes, *pairs, meta=np.empty((0,) * len(axes)))
        else:
            self._blocks = recipe(*arrays)

    def _map(self, job: Callable[[Block], Any], kind: Any, *rows: int) -> Any:
        shaped = partial(_shaped, job, rows)
        if not self.lazy:
            return shaped(self._blocks)
        from dask.array import blockwise

        axes, more = tuple(range(len(self.dims))), {-1: rows[0]} if rows else {}
        meta = np.empty((0,) * (len(axes) + len(rows)), kind)
        return blockwise(shaped, (*more, *axes), self._blocks, axes, new_axes=more, meta=meta)

    def each(self, job: Callable[[Block], Any], name: str, kind: Any = float) -> Any:
        return xr.DataArray(self._map(job, kind), self.coords, self.dims, name)

    def several(self, job: Callable[[Block], Any], names: Sequence[str]) -> Any:
        if taken := [name for name in names if name in (*self.coords, *self.dims)]:
            raise InputError(f"{quoted(taken[0])} is also a coordinate of the grid. Rename one.")
        stack = self._map(job, float, len(names)) if names else []
        return xr.Dataset(
            {name: (self.dims, stack[i]) for i, name in enumerate(names)}, self.coords
        )

    def gather[T](self, job: Callable[[Block], T], *others: Any) -> list[T]:
        """Other lazy work is done in the same pass, so that no block is solved twice."""
        if not self.lazy:
            return [job(self._blocks)]
        import dask

        found = self._blocks.map_blocks(
            partial(_boxed, job),
            meta=np.empty((0,) * len(self.dims), object),
            chunks=(1,) * len(self.dims),
        )
        return list(np.ravel(dask.compute(found, *others, optimize_graph=False)[0]))


def _mask_chunk(
    mask: cf.StorageMask,
    screen: Screen,
    source_values: Floats | None,
    rules: Sequence[FlagRule],
    values: Any,
    *flag_chunks: Any,
) -> Any:
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    values = screen.mask_fill_values(mask.apply(values), source_values)
    for rule, flags in zip(rules, flag_chunks, strict=True):
        values = mask_values(values, rule.find_rejected(flags), MissingCause.FLAGGED)
    return values


def _shaped(job: Callable[[Block], Any], rows: tuple[int, ...], block: Block) -> Any:
    return job(block).T.reshape((*rows, *block.shape))


def _boxed(job: Callable[[Block], Any], block: Block) -> Any:
    return np.full((1,) * len(block.shape), job(block), object)

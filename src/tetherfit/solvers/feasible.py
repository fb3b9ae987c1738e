"""A first point inside a region, near a start that may not be."""

from dataclasses import dataclass

import numpy as np

from tetherfit.ad.differences import natural_sizes
from tetherfit.solvers.arrays import Floats, Ints
from tetherfit.solvers.objectives import Local
from tetherfit.solvers.polyhedron import Conflict, Polyhedron
from tetherfit.solvers.quadratic import Quadratic
from tetherfit.solvers.region import Region, Tangent
from tetherfit.solvers.search import Search, Undefined

_TRIES = 12


class OutOfReach(Conflict):
    """No point was found at which some nonlinear constraints hold. It may yet exist."""


def enter(region: Region, start: Floats) -> Floats:
    """It raises `Conflict` if there is no such point."""
    sizes = natural_sizes(start)
    x = _projected(region.flat, start, sizes)
    if not len(region.matrix) and not region.curved:
        return x
    if not np.isfinite(region.levels(x)).all():
        raise Undefined(x)
    if (inside := _restored(region, x, sizes)) is not None:
        return inside

    rng, violation, best = np.random.default_rng(0), _Violation.at(region, x, sizes), None
    for attempt in range(_TRIES):
        strayed = _projected(region.flat, x + attempt / 3 * sizes * rng.normal(size=len(x)), sizes)
        try:
            search = Search(violation, region.flat, strayed)
        except Undefined:
            continue
        search.run(100, rough=1e-3)
        if (inside := _restored(region, search.x, sizes)) is not None:
            return inside
        best = search if best is None or search.here.value < best.here.value else best
    if best is None:
        raise Undefined(x)
    gaps = np.abs(violation.gaps(best.x))
    raise OutOfReach(
        np.union1d(np.flatnonzero(best.multipliers), np.flatnonzero(gaps > 1e-3 * gaps.max()))
    )


def _projected(flat: Region, x: Floats, sizes: Floats) -> Floats:
    if not len(flat.matrix):
        return np.clip(x, flat.lower, flat.upper)
    allowed = Polyhedron(flat.matrix, flat.lower, flat.upper)
    nearest = Quadratic(np.diag(1 / sizes), allowed, x, np.ones(len(x), bool))
    return nearest.minimize(x / sizes).params


def _restored(region: Region, x: Floats, sizes: Floats) -> Floats | None:
    if not np.isfinite(normals := region.normals(x)).all():
        return None
    sides: Ints = region.equalities.astype(np.intp)
    return region.restored(x, sides, Tangent(normals, region.equalities, sizes))


@dataclass(frozen=True)
class _Violation:
    """Half the sum of squares of the amounts by which constraints are broken, as an objective."""

    region: Region
    weights: Floats
    exact = True

    @classmethod
    def at(cls, region: Region, x: Floats, sizes: Floats) -> _Violation:
        levels = region.levels(x)
        terms = np.append(sizes, np.nan_to_num(np.abs(region.normals(x)) @ sizes, posinf=0))
        terms += np.abs(levels) + np.abs(np.clip(levels, region.lower, region.upper))
        return cls(region, 1 / np.where(terms, terms, 1))

    def gaps(self, x: Floats) -> Floats:
        levels = self.region.levels(x)
        return (np.clip(levels, self.region.lower, self.region.upper) - levels) * self.weights

    def value(self, x: Floats) -> float:
        return float(np.sum(self.gaps(x) ** 2)) / 2

    def expand(self, x: Floats) -> Local | None:
        gaps = self.gaps(x)
        counted = self.weights * (self.region.equalities | (gaps != 0))
        root, target = self.region.normals(x) * counted[len(x) :, None], gaps[len(x) :]
        if not np.isfinite(target @ root).all():
            return None
        squares = float(target @ target)
        return Local(
            squares / 2,
            -target @ root,
            root,
            target,
            max(squares, 1e-18),
            lambda: self.region.bend(x, -gaps * self.weights),
        )

"""The region in which the best settings are sought."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tetherfit.core import text
from tetherfit.core.errors import InputError
from tetherfit.core.inputs import as_numbers, limits_of
from tetherfit.core.names import place_among
from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.ascent import Climb, Polytope, Room
from tetherfit.surfaces.runs import Runs
from tetherfit.surfaces.support import Cuts, find_design_cuts, find_mixture_cuts

INFEASIBILITY_TOL = 1e-7  # in coded units


def read_room(runs: Runs, radius: Any, bounds: Any, fixed: Any) -> Room:
    """The part of their box that the runs support, within the sphere of the farthest, unless a
    whole region is given. No region includes a blend that exceeds its total."""
    if not all(each is None or isinstance(each, Mapping | pd.Series) for each in (bounds, fixed)):
        raise InputError(f'Give bounds and fixed by factor, as in {{"{runs.factors[0]}": ...}}.')
    box = runs.coding.natural(np.array([runs.settings.min(axis=0), runs.settings.max(axis=0)]))
    reach = runs.reach
    if radius is not None:
        if np.ndim(radius) or not 0 < (reach := float(as_numbers(radius, "radius"))) <= 1e3:
            raise InputError(f"radius is {radius}. Give a positive distance, in coded units.")
        floor = np.where(box[0] > -1e-9 * runs.coding.step, 0, -np.inf)  # as of an amount
        box = np.maximum(runs.coding.natural(np.array([[-reach], [reach]])), floor)

    bounded, held = set(), set()
    for name, pair in dict({} if bounds is None else bounds).items():
        bounded.add(i := place_among(name, runs.factors, "factor"))
        box[:, i] = np.where(np.isfinite(ends := limits_of(pair, name)), ends, box[:, i])
        if box[0, i] > box[1, i]:
            raise InputError(f"The bound on {text.quoted(name)} is outside the region. Give both.")
    for name, given in dict({} if fixed is None else fixed).items():
        held.add(i := place_among(name, runs.factors, "factor"))
        value = limits_of((as_numbers(given, f"The fixed {name}"),) * 2, name)[0]
        if i in bounded and not box[0, i] <= value <= box[1, i]:
            raise InputError(f"{text.quoted(name)} is fixed outside its bounds. Give only one.")
        box[:, i] = value
    is_box_given = bool(bounded) and len(bounded | held) == len(runs.factors)
    if radius is None and is_box_given:
        reach = np.inf

    room = Room(runs.coding.coded(box[0]), runs.coding.coded(box[1]), reach)
    if (needed := np.linalg.norm(room.middle)) > reach * (1 + 1e-12):
        raise InputError(
            f"The fixed or bounded settings are {needed:.4g} coded units from the centre, outside "
            f"the region's radius of {reach:.4g}. Check their units, or give a larger radius."
        )
    cuts = [find_mixture_cuts(runs)]
    if radius is None and not is_box_given:
        cuts.append(find_design_cuts(runs))
    return _cut_room(room, Cuts(*map(np.concatenate, zip(*cuts, strict=True))), runs)


def _cut_room(room: Room, cuts: Cuts, runs: Runs) -> Room:
    """Intersect a region with the cuts, and find a point well inside the result."""
    if not len(cuts.offsets):
        return room
    size = len(room.lower)
    is_free = room.lower < room.upper
    unit = np.eye(size)[is_free]
    normals = np.vstack([cuts.normals, unit, -unit])
    offsets = np.concatenate([cuts.offsets, room.upper[is_free], -room.lower[is_free]])
    # The variables are a point and its distance from every face, which is maximized.
    jacobian = -np.column_stack([normals, np.linalg.norm(normals[:, is_free], axis=1)])
    gradient = np.eye(size + 1)[-1]
    problem = Climb(
        room, lambda z: (z[-1], gradient), lambda z: (offsets + jacobian @ z, jacobian), ceiling=1
    )
    interior = problem.run(np.append(room.middle, 0))[:size]
    if cuts.compute_excess(interior) > INFEASIBILITY_TOL:
        violated = cuts.normals[(cuts.normals @ interior - cuts.offsets).argmax()]
        names = np.array(runs.factors)[np.abs(violated) > INFEASIBILITY_TOL]
        raise InputError(
            f"The fixed or bounded settings leave only combinations of "
            f"{text.listed(map(text.quoted, names))} that lie beyond the runs, which cover only "
            "part of their box. Check their units, or move them toward the runs."
        )
    polytope = Polytope(cuts.normals, cuts.offsets, interior, _list_outer_runs(runs))
    return replace(room, polytope=polytope)


def _list_outer_runs(runs: Runs) -> Floats:
    """The distinct settings, with the farthest from their mean first."""
    points = np.unique(runs.settings, axis=0)
    return points[np.argsort(-np.linalg.norm(points - points.mean(axis=0), axis=1))]

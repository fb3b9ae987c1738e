"""The constrained minimum of a smooth objective, checked; or else why there is none."""

from contextlib import suppress
from typing import Literal

import numpy as np

from tetherfit.ad.differences import natural_sizes
from tetherfit.solvers.approach import approach, approach_curve, first_spreads
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.solvers.feasible import enter
from tetherfit.solvers.objectives import Local, Objective, Squares
from tetherfit.solvers.polyhedron import Conflict
from tetherfit.solvers.quadratic import NotOptimal
from tetherfit.solvers.region import Region
from tetherfit.solvers.search import Ending, Search, Undefined
from tetherfit.solvers.uncertainty import uncertainty_at

_ROUNDS, _STEPS = 20, 50


class NoMinimum(ArithmeticError):
    """A search failed. `which` marks the parameters that ran away, if any did."""

    def __init__(
        self,
        kind: Literal["unbounded", "levels off", "stalled", "unfinished"],
        search: Search,
        which: Bools,
    ) -> None:
        self.kind, self.search, self.which = kind, search, which


@np.errstate(all="ignore")
def minimize(objective: Objective, region: Region, start: Floats) -> Search:
    """A search that has ended at a minimum. If a bold one fails, a cautious one is tried."""
    x, failures = enter(region, start), []
    if isinstance(objective, Squares) and (search := _quick(objective, region, x)):
        return search
    if (here := objective.expand(x)) is None:
        raise Undefined(x)
    sizes = natural_sizes(x)
    spreads = sizes if len(here.root) else first_spreads(objective, region, x, here)
    for bold in (True, False):
        search = _near(objective, region, x, here, spreads) if bold and not len(here.root) else None
        search = search or (
            Search(objective, region, x, here) if bold else _cautious(objective, region, x)
        )
        if (failure := _finish(search, x, np.minimum(spreads, sizes))) is None:
            return search
        failures.append(failure)
    raise min(failures, key=lambda each: (each.kind != "unbounded", each.search.here.value))


def _quick(objective: Squares, region: Region, x: Floats) -> Search | None:
    """A search from where MINPACK gets to, if it ends at a minimum that fixes every parameter."""
    with suppress(Undefined):
        if (reached := approach_curve(objective, region, x)) is not None:
            search = Search(objective, region, reached, sizes=(sizes := natural_sizes(x)))
            if _finish(search, x, sizes) is None and search.model.root.shape == (len(x), len(x)):
                return search
    return None


def _cautious(objective: Objective, region: Region, x: Floats) -> Search:
    """A search that starts with short steps, and off zero, where x**b and its like have a jump."""
    with suppress(Conflict, NotOptimal, Undefined):
        nudged = enter(region, np.where(x == 0, 1e-3, x))
        return Search(objective, region, nudged, sizes=natural_sizes(x), boldness=0.03)
    return Search(objective, region, x, boldness=0.03)


def _near(
    objective: Objective, region: Region, x: Floats, here: Local, spreads: Floats
) -> Search | None:
    """A search from where SLSQP gets to, if that is an improvement."""
    with suppress(Conflict, NotOptimal, Undefined):
        if np.isfinite(reached := approach(objective, region, x, here, spreads)).all():
            search = Search(objective, region, enter(region, reached), sizes=natural_sizes(x))
            return search if search.here.value < here.value else None
    return None


def _finish(search: Search, start: Floats, spreads: Floats) -> NoMinimum | None:
    """Run a search to its end, and say what is wrong with that end."""
    for _ in range(_ROUNDS):
        ending = search.run(_STEPS)
        ratios = np.abs(search.x) / search.sizes
        growth = max(ratios.max(), (spreads / search.model.tangent.spreads).max())
        # A likelihood has no bound if it still rises briskly after its scales have exploded.
        rising = not len(search.here.root) and search.distance > 0.1
        if rising and growth > (1e30 if ending is Ending.UNFINISHED else 1e8):
            return NoMinimum("unbounded", search, (ratios > 1e6) | ((ratios < 1e-6) & (start != 0)))
        if ending is not Ending.UNFINISHED:
            break
    if (running := _levelling_off(search, start)).any():
        return NoMinimum("levels off", search, running)
    if ending is Ending.CONVERGED:
        return None
    return NoMinimum("stalled" if ending is Ending.STALLED else "unfinished", search, ratios > 1e3)


def _levelling_off(search: Search, start: Floats) -> Bools:
    """The parameters that have run onto a plateau: going on is no worse, but going back is."""
    here, (curvature, axes) = search.here, search.model.curvature
    sizes = np.maximum(np.abs(search.x), search.sizes)
    directions = search.model.tangent.basis @ axes / sizes[:, None]
    flat = np.abs(curvature) < 1e-2 * here.unit * np.vecdot(directions.T, directions.T)
    if flat.any():
        frame = np.linalg.qr(directions[:, flat]).Q
        run = frame @ (frame.T @ ((search.x - start) / sizes))
        on, back = search.reach(run * sizes), search.reach(-run * sizes)
        if on is not None and back is not None and (on - search.x) / sizes @ run > run @ run / 2:
            onward, backward = (search.objective.value(x) - here.value for x in (on, back))
            if onward <= search.noise and not abs(backward) <= 1e4 * search.noise:
                return np.abs(run) > 0.1 * np.abs(run).max()
    return np.zeros(len(sizes), bool)


@np.errstate(all="ignore")
def smallest(best: Search) -> Search:
    """Of the minima that tie with this one and adjoin it, the one nearest zero."""
    share = 1.0
    for _ in range(40):
        if not (blind := uncertainty_at(best).blind).size:
            break
        frame = np.linalg.qr(blind / np.linalg.norm(blind, axis=0)).Q
        change = -frame @ (frame.T @ best.x)
        fall = change @ change
        if (
            fall <= 1e-15 * np.sum((best.x * (np.abs(frame).max(axis=1) > 1e-9)) ** 2)
            or share < 1e-3
        ):
            break
        moved = _tied(best, best.reach(share * change))
        gained = -np.inf if moved is None else (best.x - moved.x) @ (best.x + moved.x)
        best = moved if moved is not None and gained > 0 else best
        # The least of the parabola through what the norm did.
        share = float(np.clip(share**2 * fall / (2 * share * fall - gained), share / 4, 1))
    return best


def _tied(best: Search, x: Floats | None) -> Search | None:
    """The minimum near x, if it is as good as the best."""
    with suppress(Undefined):
        if x is not None:
            search = Search(best.objective, best.region, x, sizes=best.sizes)
            if (
                search.run(_STEPS) is Ending.CONVERGED
                and search.here.value <= best.here.value + best.noise
            ):
                return search
    return None

"""Profile-likelihood limits of a nonlinear fit."""

import numpy as np

from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.objectives import Pulled
from tetherfit.solvers.search import Search, Undefined
from tetherfit.solvers.smooth import Smooth

_STIFFNESS = 30
_ENDLESS = 1e6  # times the size of the estimate and its error
_BOUND_RTOL = 1e-5  # of a parameter's scale: a profile that ends this near a bound is on it


class NonlinearProfile:
    """Where the least objective at each value of some quantity has risen by a given amount.

    One more observation, of the quantity itself, pulls the fit along the profile. Unlike a
    constraint it is never out of reach, and its residual gives the profile's slope. `spread` is
    about how far the quantity must move for a rise of one half. `lowest` is the least value seen.
    """

    def __init__(self, best: Search, quantity: Smooth, spread: float) -> None:
        self._best, self._quantity, self._spread = best, quantity, spread
        self.lowest, self.lowest_at = best.here.value, best.x

    def _extend_to_bounds(self, x: Floats, limit: float, side: int) -> float:
        """A search stops just short of a bound where the quantity's gradient is 0 or infinite."""
        region = self._best.region
        tolerances = _BOUND_RTOL * self._best.model.tangent.spreads
        for bounds in (region.lower[: len(x)], region.upper[: len(x)]):
            x = np.where(np.abs(x - bounds) <= tolerances, bounds, x)
        return float(side * np.fmax(side * limit, side * self._quantity.value(x)[0]))

    @np.errstate(all="ignore")
    def limit(self, side: int, rise: float) -> float:
        """The least (side −1) or most (+1) of the quantity with twice the rise at most `rise`."""
        best, slack, wanted = self._best, self._spread / _STIFFNESS, np.sqrt(rise)
        (estimate,), slopes = self._quantity.jacobian(best.x)
        if not slack * wanted > 0:
            return float(estimate)
        bend = None if len(best.here.root) else best.bend + slopes.T @ slopes / slack**2
        # Pulls and moves are measured from the estimate, towards the side.
        x, inside, outside, within = best.x, 0.0, np.inf, 0.0
        pull: float = wanted * self._spread
        gap, height, cautions = np.inf, 0.0, 12
        for _ in range(80):
            pulled = Pulled(best.objective, self._quantity, estimate + side * pull, slack)
            try:
                search = Search(pulled, best.region, x, bend=bend, sizes=best.sizes)
            except Undefined:
                return np.nan
            search.run(100, rough=1e-4)
            level, value = self._quantity.value(search.x)[0], best.objective.value(search.x)
            move, reached = side * (level - estimate), np.sqrt(2 * max(value - best.here.value, 0))
            if value < self.lowest:
                self.lowest, self.lowest_at = value, search.x
            slope = (pull - move) / slack**2
            onward = (wanted - reached) * reached / slope
            if abs(wanted - reached) < 1e-4 * wanted and abs(onward) < 1e-2 * move:
                return float(level + side * onward)
            if reached > wanted:
                outside = pull
            elif (slope < 0 or reached < height) and (cautions := cautions - 1) > 0:
                pull = (inside + pull) / 2  # the profile falls here, so it has a peak on the way
                continue
            elif move > _ENDLESS * (wanted * self._spread + abs(estimate)):
                return side * np.inf
            elif move - within <= 1e-9 * move and pull - move > 10 * wanted * self._spread:
                return self._extend_to_bounds(search.x, float(level), side)  # at a wall
            else:
                x, bend, inside, within = (
                    search.x,
                    None if bend is None else search.bend,
                    pull,
                    move,
                )
            height = height if reached > wanted else reached
            if outside - inside < 1e-9 * pull:  # at a jump
                return self._extend_to_bounds(x, float(estimate + side * within), side)
            pull = move + onward + slope * slack**2 * wanted / reached
            slow, gap = abs(wanted - reached) > gap / 2, abs(wanted - reached)
            if slow or not inside < pull < min(outside, 10 * inside or np.inf):
                pull = min((inside + outside) / 2, 10 * inside or np.inf)
        return np.nan

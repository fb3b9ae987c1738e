"""From a fit to action: how sure the shape is, where to go, and whether to believe the model."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from tetherfit.core.errors import InputError, warn
from tetherfit.core.inputs import as_numbers, check_alpha
from tetherfit.core.names import label_of, place_among
from tetherfit.core.table import TableLike
from tetherfit.core.text import listed, quoted
from tetherfit.solvers.arrays import Bools, Floats
from tetherfit.surfaces import diagnostics, paths
from tetherfit.surfaces.canonical import own_form
from tetherfit.surfaces.chance import Chance
from tetherfit.surfaces.estimates import Estimates, unite_limits
from tetherfit.surfaces.goals import Goal, Goals, read_goals
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.region import StationaryRegion
from tetherfit.surfaces.regression import Regression
from tetherfit.surfaces.result import Estimated
from tetherfit.surfaces.selection_bias import estimate_path_bias, extend_limits, simulate_errors
from tetherfit.surfaces.shape import UNKNOWN, Shape, compute_loading_limits
from tetherfit.surfaces.significance import LEVEL
from tetherfit.surfaces.support import CUT_TOL

if TYPE_CHECKING:
    from tetherfit.surfaces.best import BestSettings
    from tetherfit.surfaces.separate import SeparateFit

Limits = Mapping[str, tuple[float | None, float | None]]


class SurfaceFit(Estimated):
    """Quadratic response surfaces: the part of `SeparateFit` and `SharedFit` that is the same.

    Coefficients, eigenvalues and axes are in coded units; settings are in natural units. Every
    table is a new copy, so changing one does not change the fit.
    """

    _exported = (*Estimated._exported, "eigenvalue_intervals", "verdict", "outliers")

    @property
    @abstractmethod
    def _separate(self) -> SeparateFit:
        """The separate fits to the same runs, on which the checks are made."""

    @property
    @abstractmethod
    def _constraints(self) -> Model | None: ...

    def _list_model_warnings(self) -> list[str]:
        """What undermines every prediction, beyond the checks of the separate fits."""
        return [warning for group in self._groups.members for warning in group.regression.doubts()]

    def _place(self, response: str | None) -> int:
        if response is None and len(self.responses) > 1:
            raise InputError(f"Name a response: {listed(map(quoted, self.responses), 'or')}.")
        return 0 if response is None else place_among(response, self.responses, "response")

    def _block(self, block: object) -> int:
        return -1 if block is None else int(self._runs.locate([label_of(block)])[0])

    @cached_property
    def _shapes(self) -> list[Shape]:
        model = self._constraints
        common_count = 0 if model is None else model.q - model.rest
        shapes = []
        for j, surface in enumerate(self._groups.surfaces):
            unconstrained = None
            if self._unconstrained_groups is not None:
                unconstrained = self._separate._shapes[j]
            form = (self._form.eigenvalues[j], self._form.axes[j])
            shapes.append(Shape(surface, *form, common_count, unconstrained))
        return shapes

    def eigenvalue_intervals(self, alpha: float = 0.05) -> pd.DataFrame:
        """Each eigenvalue with its standard error, limits and p-value, by (response, axis).

        The limits and p-value allow for nearby eigenvalues being equal, so they may be asymmetric.
        """
        columns = [
            [each.values, each.eigenvalues.se, *each.compute_limits(alpha), each.compute_pvalues()]
            for each in self._shapes
        ]
        rows = np.hstack(columns).T
        index = pd.MultiIndex.from_product([self.responses, self._axes], names=["response", "axis"])
        return pd.DataFrame(rows, index, ["eigenvalue", "se", "lower", "upper", "pvalue"])

    def axis_intervals(self, alpha: float = 0.05) -> pd.DataFrame:
        """How far each axis may be from the true one, in degrees, and its loadings' limits within
        that angle; by (response, axis, factor). An angle of 90 means that it could be anywhere."""
        check_alpha(alpha)
        parts = []
        for shape in self._shapes:
            angles = shape.angles(alpha)
            limits = compute_loading_limits(shape.axes, angles)
            parts.append(np.broadcast_arrays(shape.axes, *limits, np.degrees(angles)))
        levels: dict[str, Any] = {
            "response": self.responses,
            "axis": self._axes,
            "factor": self.factors,
        }
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        rows = np.transpose(parts, (0, 3, 2, 1)).reshape(-1, 4)
        return pd.DataFrame(rows, index, ["loading", "lower", "upper", "angle"])

    def verdict(self, alpha: float = 0.05) -> pd.Series[str]:
        """What the data show each surface to be: maximum, minimum, saddle, ridge or "cannot tell".

        A ridge has an eigenvalue that may be zero, and is surely under a third of the strongest.
        If terms were dropped, the verdict is that of the full quadratic, since dropping a term can
        force a shape.
        """
        check_alpha(alpha)
        shapes = [_fit_full_shape(shape) for shape in self._shapes]
        return self._series([UNKNOWN if each is None else each.verdict(alpha) for each in shapes])

    def stationary_region(
        self, response: str | None = None, alpha: float = 0.05
    ) -> StationaryRegion:
        """A confidence region for a response's stationary point. It may be unbounded."""
        j, model = self._place(response), self._constraints
        if (cause := self._without_region(j)) is not None:
            raise InputError(f"{quoted(self.responses[j])} has no such region: {cause}.")
        shape = self._shapes[j]
        point = self._form.stationary[j]
        if shape.unconstrained is not None:
            return StationaryRegion(shape.unconstrained, point, 0, alpha)
        return StationaryRegion(shape, point, model.flat if model else 0, alpha)

    def _without_region(self, j: int) -> str | None:
        root = self._groups.surfaces[j].root
        if np.isnan(self._form.stationary[j]).any():
            return "its fit has no stationary point. Follow its ridge_path instead"
        if self._constraints and self._constraints.fixed_center is not None:
            return "its stationary point was given. The fit's test says whether the data allow it"
        if np.isnan(root).any() or not root.any():
            return "these runs do not show its noise. Repeat some"
        return None

    def _estimate_path_bias(self, j: int, find_path: Callable[[Floats], Floats]) -> Floats:
        shape = self._shapes[j].unconstrained or self._shapes[j]
        truth = shape.compute_flattest_coefficients()
        return estimate_path_bias(truth, self._simulated_errors[..., j], find_path)[None]

    @cached_property
    def _simulated_errors(self) -> Floats:
        return simulate_errors(self._unconstrained_groups or self._groups, self._sigma, self._runs)

    def _along(
        self,
        j: int,
        coded: Floats,
        index: pd.Index[Any],
        alpha: float,
        block: object,
        biases: Floats,
    ) -> pd.DataFrame:
        blocks = np.full(len(coded), self._block(block))
        prediction = self._groups.predict(coded, blocks)
        limits = prediction.interval(alpha)
        if self._unconstrained_groups is not None:
            unconstrained = self._unconstrained_groups.predict(coded, blocks)
            limits = unite_limits(limits, unconstrained.interval(alpha))
        value = prediction.value[:, j]
        lower, upper = extend_limits(limits[0][:, j], limits[1][:, j], biases)
        if (self._support.mixture_cuts.compute_excess(coded) > CUT_TOL).any():
            warn(
                "The runs limit the sum of some factors, as a mixture's do, and along this path "
                "they exceed its total. Use optimize, which keeps within it."
            )
        natural = self._runs.coding.natural(coded)
        cells = np.column_stack([natural, value, prediction.se[:, j], lower, upper])
        return pd.DataFrame(cells, index, [*self.factors, "fit", "se", "lower", "upper"])

    def _distances(self, given: Any, name: str, least: float = 0) -> pd.Index[float]:
        """By default, steps of a quarter as far as the farthest run."""
        farthest = self._runs.reach
        usual = np.arange(-int(4 * farthest) if least < 0 else 0, int(4 * farthest + 1e-9) + 1) / 4
        values = usual if given is None else as_numbers(given, f"Each {name}").ravel()
        if not len(values) or (values < least).any():
            raise InputError(f"Give at least one {name}, in coded units and not negative.")
        return pd.Index(values, name=name)

    def ridge_path(
        self,
        response: str | None = None,
        radii: Any = None,
        maximize: bool = True,
        *,
        alpha: float = 0.05,
        block: object = None,
    ) -> pd.DataFrame:
        """The best settings at each distance from the centre, in coded units: a row a radius.

        After the factors come the fitted mean response there and its confidence interval. The
        interval allows for the settings having been chosen because they look best.
        """
        j = self._place(response)
        sign = _sign(maximize)
        radii = self._distances(radii, "radius")
        terms = self._runs.terms

        def find_ridge(coefficients: Floats) -> tuple[Floats, Bools]:
            signed = sign * coefficients
            curvature = terms.curvature(signed)
            return paths.compute_ridge_points(signed[:, : terms.q], curvature, radii.to_numpy())

        (coded,), (is_tied,) = find_ridge(self._groups.surfaces[j].coefficients[None])
        if is_tied.any():
            warn(
                f"{quoted(self.responses[j])} has no slope along its leading axis, so from radius "
                f"{radii[is_tied].min():g} the path forks. The opposite branch is just as good."
            )
        bias = self._estimate_path_bias(j, lambda coefficients: find_ridge(coefficients)[0])
        return self._along(j, coded, radii, alpha, block, bias)

    def steepest_path(
        self,
        response: str | None = None,
        distances: Any = None,
        maximize: bool = True,
        *,
        alpha: float = 0.05,
        block: object = None,
    ) -> pd.DataFrame:
        """The straight line of steepest ascent, or descent, from the centre. See `ridge_path`."""
        j = self._place(response)
        sign = _sign(maximize)
        distances = self._distances(distances, "distance")
        factor_count = len(self.factors)

        def find_points(coefficients: Floats) -> Floats:
            slopes = sign * coefficients[:, :factor_count]
            return paths.compute_steepest_points(slopes, distances.to_numpy())

        fitted = self._groups.surfaces[j].coefficients
        if np.linalg.norm(fitted[:factor_count]) <= paths.ZERO_SLOPE_RTOL * np.linalg.norm(fitted):
            raise InputError(f"{quoted(self.responses[j])} is level at the centre. Use ridge_path.")
        bias = self._estimate_path_bias(j, find_points)
        return self._along(j, find_points(fitted[None])[0], distances, alpha, block, bias)

    def canonical_path(
        self,
        response: str | None = None,
        distances: Any = None,
        maximize: bool = True,
        *,
        axis: int | None = None,
        alpha: float = 0.05,
        block: object = None,
    ) -> pd.DataFrame:
        """The line through the stationary point along an axis, in both directions.

        By default it is the axis that rises most or falls least; or the reverse, to minimize.
        """
        j, index = self._place(response), self._distances(distances, "distance", -np.inf)
        point, values = self._form.stationary[j], self._form.eigenvalues[j]
        if np.isnan(point).any():
            raise InputError(
                f"{quoted(self.responses[j])} has no stationary point. Use ridge_path."
            )
        if axis not in (None, *self._axes):
            raise InputError(f"axis is {axis!r}. Give a number from 1 to {len(values)}.")
        h = (_sign(maximize) * values).argmax() if axis is None else int(axis) - 1
        shape = self._shapes[j]
        # The extreme eigenvalue of a tie is biased, and its share of the height is distance².
        extensions = np.subtract(shape.eigenvalues.interval(alpha), shape.compute_limits(alpha))
        biases = np.outer(extensions[:, h], index**2)
        return self._along(
            j, point + np.outer(index, shape.axes[:, h]), index, alpha, block, biases
        )

    def _goals(self, goals: Mapping[str, Goal] | None, limits: Limits | None) -> Goals:
        spreads = np.nanmax(self._runs.values, axis=0) - np.nanmin(self._runs.values, axis=0)
        return read_goals(goals, limits, self.responses, np.where(spreads, spreads / 2, 1).tolist())

    def optimize(
        self,
        goals: Mapping[str, Goal] | None = None,
        *,
        limits: Limits | None = None,
        objective: Literal["desirability", "probability"] = "desirability",
        radius: float | None = None,
        bounds: Limits | None = None,
        fixed: Mapping[str, float] | None = None,
        block: object = None,
        alpha: float = 0.05,
    ) -> BestSettings:
        """Find the settings that best meet some goals.

        Parameters
        ----------
        goals
            By response: a `Maximize`, `Minimize` or `Target`.
        limits
            By response: (lower, upper) that its prediction must keep to. Either may be None.
        objective
            "probability" maximizes the chance that a new run meets every limit, those of the goals
            included. It is what happens if there are only limits.
        radius, bounds
            The region: a sphere in coded units, a (lower, upper) for any factor, or both. By
            default it is the part of their box that the runs support, within the sphere of the
            farthest. That holds until there is a radius, or every factor has bounds.
        fixed
            Settings to hold, by factor.
        block
            The block to predict for; by default, a new one.

        Raises
        ------
        InfeasibleError
            If no settings are acceptable. It names the responses that are in conflict.

        Examples
        --------
        >>> import tetherfit as tt
        >>> runs = {"time": [10, 20, 30, 40, 50], "yield": [51, 65, 72, 66, 50]}
        >>> best = tt.fit_surfaces(runs, "time", "yield").optimize({"yield": tt.Maximize(68, 80)})
        >>> round(float(best.settings["time"]), 1), round(best.probability, 2)
        (29.9, 0.94)
        """
        from tetherfit.surfaces.best import find_best
        from tetherfit.surfaces.room import read_room

        room = read_room(self._runs, radius, bounds, fixed)
        return find_best(
            self, self._goals(goals, limits), room, objective, self._block(block), alpha
        )

    def probability(
        self,
        settings: TableLike,
        goals: Mapping[str, Goal] | None = None,
        *,
        limits: Limits | None = None,
        block: object = None,
    ) -> pd.Series[float]:
        """For each row of settings, the probability that a new run there meets every limit.

        The settings are taken as given. For those that `optimize` chose, use its `probability`.
        """
        coded, blocks, index = self._located(settings, block)
        chance = Chance(self._groups, self._sigma, self._goals(goals, limits).limits)
        return pd.Series(chance.at(coded, blocks), index, name="probability")

    def _influence(self) -> Floats:
        return self._separate._groups.by_run(diagnostics.influence, len(self._given))

    def diagnostics(self) -> pd.DataFrame:
        """For each run and response of the separate fits: its leverage, its residual studentized
        by the other runs, Cook's distance, and a p-value that allows for the number of runs."""
        columns = pd.MultiIndex.from_product([self.responses, diagnostics.INFLUENCE])
        cells = self._influence().transpose(1, 2, 0).reshape(len(self._given), -1)
        return pd.DataFrame(cells, self._given.row_names.index, columns)

    @property
    def outliers(self) -> dict[str, list[Any]]:
        """By response, the index of the runs whose p-value in `diagnostics` is at most 0.05."""
        marks = zip(self.responses, self._influence()[-1].T <= LEVEL, strict=True)
        return {name: self._given.row_names.index[far].tolist() for name, far in marks if far.any()}

    def curvature_test(self) -> pd.DataFrame:
        """By response: the mean at the cube's corners less that at its centre, and its F test.

        It needs no axial runs. A difference calls for them, and for a second-order model.
        """
        found = self._separate._groups.joined(diagnostics.curvature)
        if np.isnan(found[0]).all():
            raise InputError(
                "A curvature test needs runs at the centre and at the corners, in the same block: "
                "coded 0 and ±1, to within 0.05. Add a few centre runs."
            )
        return pd.DataFrame(found.T, list(self.responses), list(diagnostics.CURVATURE))

    def box_cox(self, alpha: float = 0.05) -> pd.DataFrame:
        """By response: the power that fits best, its limits, and the transform to use, if any.

        A response that is not always positive has NaN. No transform is advised if the need for it
        rests on one flagged outlier.
        """
        check_alpha(alpha)
        found = self._separate._groups.joined(lambda group: diagnostics.box_cox(group, alpha)).T
        table = pd.DataFrame(found[:, :3], list(self.responses), ["power", "lower", "upper"])
        return table.assign(advice=[diagnostics.advice(*row) for row in found])


def _fit_full_shape(shape: Shape) -> Shape | None:
    """The shape with no term dropped; None if it is not estimable, or if no square was fitted."""
    runs = shape.surface.runs
    if not runs.dropped:
        return shape
    if not shape.surface.squared:
        return None
    full = replace(runs, dropped=())
    full = full.select(np.ones(len(runs), dtype=bool), [runs.responses.index(shape.surface.name)])
    try:
        estimates = Estimates.least_squares(Regression(full, full))
    except InputError:
        return None
    form = own_form(estimates.regression, estimates.coefficients)
    return Shape(estimates.surfaces()[0], form.eigenvalues[0], form.axes[0])


def _sign(maximize: object) -> int:
    if not isinstance(maximize, bool | np.bool_):
        raise InputError(f"maximize is {maximize!r}. Give True, or False to minimize.")
    return 1 if maximize else -1

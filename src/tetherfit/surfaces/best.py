"""The settings that best meet some goals, and how far to trust them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tetherfit.core import text
from tetherfit.core.errors import InputError
from tetherfit.core.inputs import check_alpha, check_choice
from tetherfit.core.result import Result
from tetherfit.solvers.arrays import Floats
from tetherfit.solvers.ascent import Room
from tetherfit.surfaces.canonical import is_inside
from tetherfit.surfaces.chance import Chance
from tetherfit.surfaces.checks import list_optimum_findings
from tetherfit.surfaces.findings import extent, setting
from tetherfit.surfaces.goals import Goals
from tetherfit.surfaces.seek import Seeker
from tetherfit.surfaces.selection_bias import extend_limits, shrink_surfaces, simulate_optima

if TYPE_CHECKING:
    from tetherfit.surfaces.acting import SurfaceFit

ZERO_RTOL = 1e-9
CANDIDATE_COUNT = 128


def find_best(
    fit: SurfaceFit, goals: Goals, room: Room, objective: str, block: int, alpha: float
) -> BestSettings:
    check_choice(objective, "objective", ("desirability", "probability"))
    check_alpha(alpha)
    origin, blocks = np.zeros((1, len(fit.factors))), np.array([block])
    constants = fit._groups.predict(origin, blocks).value[0]
    if np.isnan(constants[goals.of]).any():
        raise InputError("A response with a goal was not measured in that block. Name no block.")
    coefficients = fit._groups.joined(lambda group: group.coefficients)[:, goals.of] / goals.units
    # A factor that no goal depends on stays in the middle.
    used = np.abs(fit._runs.terms.slopes(origin + 1)[0]) @ np.abs(coefficients).sum(axis=1) > 0
    if room.polytope is None:
        lower, upper = np.where(used, [room.lower, room.upper], room.middle)
        room = Room(lower, upper, room.radius)
    seeker = Seeker(goals, room, goals.rows(constants), coefficients)
    if objective == "desirability" and goals.goals:
        optima, tied = seeker.most_desirable()
        return BestSettings(fit, goals, room, optima, "desirability", block, alpha, tied)
    chance = Chance(fit._groups, fit._sigma, goals.limits)
    if np.isnan(chance.at(origin, blocks)[0]):
        raise InputError(
            "A probability needs the noise, which these runs do not give. Repeat some."
        )
    return BestSettings(
        fit, goals, room, seeker.most_likely(chance, block), "probability", block, alpha
    )


class BestSettings(Result):
    """What `SurfaceFit.optimize` found. Settings are in natural units."""

    _exported = (
        *(
            "objective",
            "goals",
            "settings",
            "predicted",
            "desirability",
            "probability",
            "intervals",
        ),
        *("inside", "runners_up", "best_run", "notes"),
    )

    def __init__(
        self,
        fit: SurfaceFit,
        goals: Goals,
        room: Room,
        optima: Floats,
        objective: str,
        block: int,
        alpha: float,
        tied: bool = False,
    ) -> None:
        self._tied = tied
        self.fit, self.objective, self._alpha = fit, objective, alpha
        self._goals, self._room, self._optima = goals, room, optima
        self._blocks = np.full(len(optima), block)
        self._found = fit._groups.predict(optima, self._blocks, True)

    @property
    def settings(self) -> pd.Series[float]:
        return pd.Series(self.fit._runs.coding.natural(self._optima[0]), list(self.fit.factors))

    @property
    def goals(self) -> dict[str, str]:
        """What was asked of each response."""
        return self._goals.asked()

    @property
    def predicted(self) -> pd.Series[float]:
        """Every response, whether or not it has a goal."""
        return pd.Series(self._found.value[0], list(self.fit.responses), copy=True)

    @property
    def desirability(self) -> float:
        """The geometric mean of the goals' desirabilities; NaN if there are only limits."""
        return float(self._goals.desirability(self._goals.rows(self._found.value[0])))

    @cached_property
    def _bias(self) -> Floats:
        """By response: how far the prediction at the optimum exceeds the truth, on average."""
        groups = self.fit._groups
        block = self._blocks[0]

        def compute_se(points: Floats) -> Floats:
            return groups.predict(points, np.full(len(points), block), new_run=True).se

        source = self.fit._unconstrained_groups or groups
        scattered = self._room.scatter(CANDIDATE_COUNT, np.argsort(self.fit.factors))
        optima, errors = simulate_optima(
            source.joined(lambda group: shrink_surfaces(group, block)),
            self.fit._simulated_errors,
            self._goals,
            self._room,
            np.vstack([self._optima, self._room.pulled_in(self._room.middle), scattered]),
            compute_se if self.objective == "probability" else None,
        )
        # The bias is larger where the fit is less precise, so it is averaged in standard errors.
        points = np.vstack([self._optima[0], optima])
        se = np.nan_to_num(groups.predict(points, np.full(len(points), block)).se)
        return se[0] * (errors / np.where(se[1:], se[1:], np.inf)).mean(axis=0)

    @cached_property
    def _chance(self) -> Chance:
        return Chance(self.fit._groups, self.fit._sigma, self._goals.limits, self._bias)

    @cached_property
    def probability(self) -> float:
        """The probability that one new run at these settings meets every limit.

        It allows for the settings having been chosen because they look best.
        """
        return float(self._chance.at(self._optima[:1], self._blocks[:1])[0])

    @property
    def intervals(self) -> pd.DataFrame:
        """For each response: a new run's interval, its desirability, and the probability of
        meeting its own limits. The interval and probability allow for the choice of settings."""
        goals, found = self._goals, self._found
        own = np.full(len(goals.responses), np.nan)
        if goals.goals:
            powers = [goal.power for goal in goals.goals.values()]
            own[list(goals.goals)] = goals.ramps(goals.rows(found.value[0])) ** powers
        chances = self._chance.each(self._optima[:1], self._blocks[:1])[0]
        chances[np.isinf(goals.limits).all(axis=0)] = np.nan
        lower, upper = extend_limits(*found.interval(self._alpha), self._bias[None])
        parts = [found.value[0], found.se[0], lower[0], upper[0], own, chances]
        names = ["fit", "se", "lower", "upper", "desirability", "probability"]
        return pd.DataFrame(np.transpose(parts), list(goals.responses), names)

    @cached_property
    def inside(self) -> bool:
        """Whether the settings lie within the convex hull of the runs."""
        return is_inside(self._optima[0], self.fit._runs.settings)

    def _table(self, coded: Floats, values: Floats, **more: Floats) -> pd.DataFrame:
        more = {"desirability": self._goals.desirability(self._goals.rows(values)), **more}
        names = [*self.fit.factors, *self.fit.responses]
        cells = np.column_stack([self.fit._runs.coding.natural(coded), values, *more.values()])
        return pd.DataFrame(
            cells, columns=[*names, *("overall " * (key in names) + key for key in more)]
        )

    @property
    def runners_up(self) -> pd.DataFrame:
        """Up to five other local optima, best first, with their predictions."""
        chances = self._chance.at(self._optima[1:], self._blocks[1:])
        return self._table(self._optima[1:], self._found.value[1:], probability=chances)

    @cached_property
    def _measured(self) -> Floats:
        """The runs' responses, each moved from its own block to the one predicted for."""
        runs, blocks = (
            self.fit._runs,
            np.append(np.arange(len(self.fit._runs.levels)), self._blocks[0]),
        )
        origin = np.zeros((len(blocks), len(runs.factors)))
        levels = self.fit._groups.predict(origin, blocks).value
        return runs.values + (levels[-1] - levels[runs.blocks])

    @cached_property
    def _best_run(self) -> int | None:
        scores = np.nan_to_num(self._goals.desirability(self._goals.rows(self._measured)))
        return int(scores.argmax()) if scores.any() else None

    @property
    def best_run(self) -> pd.Series[float] | None:
        """The most desirable run as measured, less its block's shift; if any is acceptable."""
        if (i := self._best_run) is None:
            return None
        runs = self.fit._runs
        label = runs.row_names.index[runs.rows[i]]
        return self._table(runs.settings[[i]], self._measured[[i]]).iloc[0].rename(label)

    def _where(self, natural: Any) -> str:
        parts = zip(self.fit.factors, natural, self.fit._runs.coding.step, strict=True)
        return ", ".join(f"{name} = {setting(value, step)}" for name, value, step in parts)

    @property
    def notes(self) -> list[str]:
        """The reasons for care."""
        runs, run, notes = self.fit._runs, self.best_run, []
        if self._tied:
            notes.append(
                "Other settings may be just as desirable; these are the nearest to the "
                "centre. To choose among them, ask for more, or maximize the probability."
            )
        if not self.inside:
            notes.append("These settings are outside the runs, so confirm them by a new run.")
        if run is not None and self._best_run is not None:
            better = run.iloc[-1] > self.desirability + 1e-6 and self.objective == "desirability"
            if better or not self.inside:
                lead = "A run already made did better" if better else "The best run so far"
                notes.append(
                    f"{lead}: {runs.cite_rows([runs.rows[self._best_run]])}, at "
                    f"{self._where(run.to_numpy()[: len(runs.factors)])}, had a desirability of "
                    f"{run.iloc[-1]:.3f}."
                    + " It may have been lucky, or the model may fit badly there."
                    * int(better)
                )
        aimed = [self.fit.responses[j] for j in np.unique(self._goals.of)]
        return [
            *notes,
            *self._describe_negative_predictions(),
            *list_optimum_findings(self.fit._separate, aimed),
            *self.fit._list_model_warnings(),
        ]

    def _describe_negative_predictions(self) -> list[str]:
        sentences = []
        for name, predicted, measured in zip(
            self.fit.responses, self._found.value[0], self.fit._runs.values.T, strict=True
        ):
            if np.nanmin(measured) >= 0 and predicted < -ZERO_RTOL * np.nanmax(measured):
                sentences.append(
                    f"The predicted {name} is negative ({text.number(predicted, 3)}), though no "
                    "measured value is. If it is a count or an amount, the model is wrong here: "
                    "fit its square root or logarithm."
                )
        return sentences

    def _findings(self) -> list[str]:
        aim = {"desirability": "most desirable settings", "probability": "safest settings"}
        score = f", with a desirability of {self.desirability:.3f}" * bool(self._goals.goals)
        found = [f"The {aim[self.objective]} are {self._where(self.settings.to_numpy())}{score}."]
        if not np.isnan(self.probability):
            chances = self.intervals["probability"].dropna()
            found.append(
                f"A new run there has {_percent(self.probability)} chance of meeting every limit."
            )
            if len(chances) > 1 and chances.min() < 0.99:
                found[-1] += f" The likeliest to miss is {chances.idxmin()}."
        return found + self.notes

    def _region(self) -> str:
        runs, room = self.fit._runs, self._room
        limits = runs.coding.natural(np.array([self._optima[0], room.lower, room.upper]))
        rows = [
            [name, *text.fixed(values, step, 4)]
            for name, values, step in zip(runs.factors, limits.T, runs.coding.step, strict=True)
        ]
        remarks = [f"The search kept within {room.radius:.4g} coded units of the centre."] * (
            room.radius < np.inf
        )
        if room.polytope is not None:
            remarks.append(
                "The runs cover only part of this box, and the search kept to that part."
            )
        if runs.block is not None:
            block = self._blocks[0]
            if block < 0:
                remarks.append(
                    f"Predictions are for a new {runs.block}: intervals and probabilities include "
                    "the variance between blocks."
                )
            else:
                remarks.append(f"Predictions are for {runs.block} {runs.levels[block]}.")
        table = text.table([["Factor", "Setting", "Searched from", "to"], *rows])
        return text.section("Settings", table, text.paragraph(" ".join(remarks)) if remarks else "")

    def summary(self) -> text.Summary:
        level = f"{100 * (1 - self._alpha):g}% interval"
        rows = [["Response", "Limits", "Predicted", level, "Desirability", "Chance"]]
        for j, (name, (fit, se, *limits, own, chance)) in enumerate(self.intervals.iterrows()):
            value, *ends = text.fixed([fit, *limits], se if se > 0 else abs(fit) / 100, 2)
            shares = text.fixed([own, chance], 1, 4)
            rows.append([str(name), self._goals.words(j), value, " to ".join(ends), *shares])
        parts = [
            text.bullets(self._findings()),
            self._region(),
            text.section("A new run there", text.table(rows, labels=2)),
        ]
        parts.append(text.section("Goals", text.bullets(map(": ".join, self.goals.items()))))
        if len(others := self.runners_up):
            spreads = np.fmax(10 * self._found.se[0], np.abs(self._found.value[0]) * 1e-4)
            scales = [*self.fit._runs.coding.step, *spreads, 0.5, 0.5]
            cells = [
                [str(name), *text.fixed(others.iloc[:, i], scales[i], 3)]
                for i, name in enumerate(others)
            ]
            heads = ["", *(f"No. {i + 2}" for i in range(len(others)))]
            parts.append(
                text.section("Runners-up: other local optima", text.table([heads, *cells]))
            )
        model = f"; {self.fit.model}" * bool(self.fit.model)
        return text.page(text.title("Best settings", extent(self.fit._runs) + model), *parts)

    def __repr__(self) -> str:
        return f"<BestSettings at {self._where(self.settings.to_numpy())}>"


def _percent(chance: float) -> str:
    if not 0.005 <= chance < 0.995:
        return "a better than 99%" if chance > 0.5 else "less than a 1%"
    shown = f"{chance:.0%}"
    return f"{'an' if shown.startswith('8') or shown in ('11%', '18%') else 'a'} {shown}"

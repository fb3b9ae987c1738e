"""Totals over the samples, which add up across blocks, and the page that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tetherfit.core import text
from tetherfit.core.tagged_nan import MissingCause, count_missing_causes
from tetherfit.mixing.block import NOT_CONVERGED, REASONS, Block
from tetherfit.mixing.model import Model
from tetherfit.mixing.outside import find_outside
from tetherfit.solvers.arrays import Floats

_WEIGHTINGS = {
    "sigma": "stated errors",
    "omp_weights": "OMP weights",
    "spread": "each tracer scaled by the sources' spread",
}
_CAUSE_KEYS = {
    MissingCause.EMPTY: "empty",
    MissingCause.FILL_VALUE: "filled",
    MissingCause.FLAGGED: "flagged",
    MissingCause.OUT_OF_RANGE: "out_of_range",
}


@dataclass(frozen=True)
class Spread:
    """For each of some columns: the count, sum, sum of squares, least and greatest."""

    moments: Floats

    @classmethod
    def of(cls, rows: Floats) -> Spread:
        """Each row is one column's values."""
        found = []
        for row in rows:
            row = row[row == row]
            limits = row.min(initial=np.inf), row.max(initial=-np.inf)
            found.append([len(row), row.sum(), row @ row, *limits])
        return cls(np.array(found).T)

    @classmethod
    def pooled(cls, parts: Sequence[Spread]) -> Spread:
        stack = np.array([part.moments for part in parts])
        return cls(np.vstack([stack[:, :3].sum(axis=0), stack[:, 3].min(0), stack[:, 4].max(0)]))

    def by_name(self, names: Sequence[str]) -> dict[str, dict[str, float]]:
        count, total, squares, low, high = np.where(self.moments[0], self.moments, np.nan)
        found = {"mean": total / count, "rms": np.sqrt(squares / count), "min": low, "max": high}
        return {
            name: {"count": int(self.moments[0, i])} | {key: float(found[key][i]) for key in found}
            for i, name in enumerate(names)
        }


def tally(block: Block) -> dict[str, Any]:
    others = [block.mass(), block.distance()]
    return {
        "reasons": np.bincount(block.reason, minlength=len(REASONS)),
        "tied": block.tied.sum(),
        "outside": find_outside(block).sum(),
        "missing": np.array([count_missing_causes(values) for values in block.data]),
        "spreads": Spread.of(
            [*block.values(list(block.model.quantities)).T, *block.resid().T, *others]  # type: ignore[arg-type]
        ),
    }


def totals_of(tallies: Sequence[dict[str, Any]], model: Model) -> dict[str, Any]:
    """The tallies of all the blocks, by name."""
    counts = tallies[0].keys() - {"spreads"}
    added = {key: np.sum([each[key] for each in tallies], axis=0) for key in counts}
    spread = Spread.pooled([each["spreads"] for each in tallies])
    found = list(spread.by_name([*map(str, range(spread.moments.shape[1]))]).values())
    count, samples = len(model.quantities), int(added["reasons"].sum())
    tracers = {}
    for i, name in enumerate(model.tracers):
        tracers[name] = {key: int(added["missing"][i, cause]) for cause, key in _CAUSE_KEYS.items()}
        tracers[name] |= {"resid": found[count + i]}  # type: ignore[dict-item]
    return {
        "samples": samples,
        "solved": int(added["reasons"][0]),
        "unsolved": {
            why: int(n) for why, n in zip(REASONS, added["reasons"], strict=True) if why and n
        },
        "tied": int(added["tied"]),
        "outside": int(added["outside"]),
        "quantities": dict(zip(model.quantities, found, strict=False)),
        "tracers": tracers,
        "mass": found[-2],
        "distance": found[-1],
    }


def tie_finding(tied: int, solved: int, where: str = "") -> str:
    return (
        f"In {tied:,} of {text.counted(solved, 'sample')}{where} other fractions fit just as well, "
        "and those given are the most even. Read their ranges (--ranges; in Python, ranges()), or "
        "add a tracer."
    )


def describe_unsolved(sample_count: int, reason: str, rows: str = "") -> str:
    finding = f"No answer for {text.counted(sample_count, 'sample')}{rows}: {reason}."
    if reason == REASONS[NOT_CONVERGED]:
        return f"{finding} Weights or penalties may span too many orders of magnitude."
    return finding


def findings(model: Model, totals: dict[str, Any], places: dict[str, str]) -> list[str]:
    """`places` says which samples are "tied", "outside" or have each reason, if that is known."""
    solved, found = totals["solved"], []
    if solved:
        means = {name: totals["quantities"][name]["mean"] for name in model.groups}
        leading = sorted(means, key=lambda name: -means[name])[:4]
        shares = text.listed(f"{means[name]:.0%} {name}" for name in leading)
        found.append(f"On average the samples are {shares}.")
    if totals["tied"]:
        found.append(tie_finding(totals["tied"], solved, places.get("tied", "")))
    elif solved:
        found.append("Every sample has just one best mixture.")
    if totals["outside"]:
        how = "by more than a tenth of the sources' range in some tracer"
        if model.weighting == "sigma":
            how = f"by up to {text.number(totals['distance']['max'], 3)} standard errors"
        remedy = ""
        if model.source_sigma is None:
            remedy = " If the sources vary, give --source-sigma (in Python, source_sigma=)."
        found.append(
            f"{totals['outside']:,} of {text.counted(solved, 'sample')}{places.get('outside', '')} "
            f"{'lies' if totals['outside'] == 1 else 'lie'} outside what the sources can make, "
            f"{how}. Each has the nearest mixture. A source or a process may be missing, or a "
            f"tracer in other units: see the residuals.{remedy}"
        )
    if model.mass_weight is not None and solved:
        low, high = (f"{totals['mass'][key]:.3f}" for key in ("min", "max"))
        found.append(
            f"The mass is not held exactly: the fractions sum to between {low} and {high}."
        )
    for name, counts in totals["tracers"].items():
        if counts["out_of_range"]:
            found.append(
                f"Left out {text.counted(counts['out_of_range'], 'value')} of {text.quoted(name)} "
                "beyond its valid_range, valid_min or valid_max. If its units have been "
                "converted, delete that attribute."
            )
    for why, count in totals["unsolved"].items():
        found.append(describe_unsolved(count, why, places.get(why, "")))
    return found


def page(
    model: Model, totals: dict[str, Any], places: dict[str, str], notes: Sequence[str]
) -> text.Summary:
    def spread(heading: str, names: Sequence[str], show: Any) -> str:
        rows = [
            [totals["quantities"][name][key] for key in ("mean", "min", "max")] for name in names
        ]
        cells = [[name, *map(show, row)] for name, row in zip(names, rows, strict=True)]
        return text.table([[heading, "Mean", "Least", "Most"], *cells])

    def share(value: float) -> str:
        return text.fixed([value], 1, 4)[0]

    mass = "exact mass" if model.mass_weight is None else f"mass weight {model.mass_weight:g}"
    sizes = [(totals["samples"], "sample"), (len(model.sources), "source")]
    sizes.append((len(model.tracers), "tracer"))
    detail = f"{', '.join(text.counted(*size) for size in sizes)}; {_WEIGHTINGS[model.weighting]}"
    shares = [spread("Source", model.sources, share)]
    if list(model.groups) != model.sources:
        shares.insert(0, spread("Group", list(model.groups), share))
    parts = [text.bullets(findings(model, totals, places)), text.section("Fractions", *shares)]
    if model.processes.names:
        parts.append(text.section("Amounts", spread("Process", model.processes.names, text.number)))
    parts.append(text.section("Tracers", *_tracer_tables(model, totals)))
    if notes:
        parts.append(text.section("Notes", text.bullets(notes)))
    return text.page(text.title("Mixing", f"{detail}; {mass}"), *parts)


def _tracer_tables(model: Model, totals: dict[str, Any]) -> list[str]:
    misfit = [["Residual", "σ", "Mean", "RMS", "Least", "Most"]]
    counts = [["Values", "Used", "Empty", "Fill value", "Flagged"]]
    for (name, about), sigma in zip(totals["tracers"].items(), model.sigma, strict=True):
        values = [sigma, *(about["resid"][key] for key in ("mean", "rms", "min", "max"))]
        misfit.append([name, *text.fixed(values, max(sigma, np.nan_to_num(values[2])), 3)])
        lost = [about[key] for key in ("empty", "filled", "flagged")]
        lost[1] += about["out_of_range"]  # netCDF marks missing data that way too
        counts.append([name, *(f"{count:,}" for count in (about["resid"]["count"], *lost))])
    complete = all(row[2:] == ["0"] * 3 for row in counts[1:])
    return [text.table(misfit), "" if complete else text.table(counts)]

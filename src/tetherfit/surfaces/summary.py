"""Fits of response surfaces as a page: the findings, then the tables."""

import warnings
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tetherfit.core import text
from tetherfit.core.errors import FitWarning
from tetherfit.core.text import Summary
from tetherfit.solvers.arrays import Floats
from tetherfit.surfaces import checks, findings
from tetherfit.surfaces.models import Model
from tetherfit.surfaces.runs import Runs
from tetherfit.surfaces.significance import LEVEL, SharingTest

if TYPE_CHECKING:
    from tetherfit.surfaces.acting import SurfaceFit
    from tetherfit.surfaces.separate import SeparateFit
    from tetherfit.surfaces.shared import SharedFit

_MOST_BLOCK_TERMS = 12
WEAK_STRUCTURE = (
    "The runs determine this structure only weakly, so standard errors understate the uncertainty. "
    "Intervals and p-values are widened to cover those of the separate fits."
)


def separate(fit: SeparateFit, runs: Runs, remarks: list[str]) -> Summary:
    """The summary of separate fits."""
    canonical = [
        text.section(
            "Canonical form, in coded units", *(_own_axes(fit, name) for name in fit.responses)
        ),
        text.section("Stationary points, in natural units", _stationary({"": fit}), _regions(fit)),
    ]
    return text.page(
        text.title("Response surfaces", findings.extent(runs)),
        text.bullets(findings.surfaces(fit) + checks.list_model_findings(fit) + fit._doubts),
        _data(runs, remarks),
        *(canonical if any(surface.squared for surface in fit._groups.surfaces) else []),
        _coefficients(fit, runs),
        text.section("Quality of fit", *_quality(fit)),
        text.section("Analysis of variance", *(_anova(fit, name) for name in fit.responses)),
    )


def shared(
    fit: SharedFit, runs: Runs, model: Model, test: SharingTest, remarks: list[str]
) -> Summary:
    """The summary of a shared fit, beside the separate fits of the same runs."""
    label = "shared" if model.parts or model.p > 1 else "constrained"
    claim = f"{model.words} for {text.listed(fit.responses)} ({findings.evidence(test)})"
    claim += f", given {test.against}" * bool(test.against)
    verdict = f"The data allow {claim}. {findings.NOT_PROOF}"
    if test.rejected:
        verdict = f"The data reject {claim}, so the {label} fit below may mislead. "
        verdict += "Use the wider model." if test.against else findings.KEEP_SEPARATE
    quality = [
        ["", *fit.responses],
        ["R², separate", *map(_fraction, fit.separate.rsquared)],
        [f"R², {label}", *map(_fraction, fit.rsquared)],
        ["Residual SD", *map(text.number, _residual_sd(fit))],
    ]
    likelihood = f"Log-likelihood {fit.llf:.3f} {label}, {fit.separate.llf:.3f} separate."
    return text.page(
        text.title(f"Surfaces with {model.words}", findings.extent(runs)),
        text.paragraph(verdict),
        test.summary(),
        text.bullets(
            findings.surfaces(fit, model) + checks.list_model_findings(fit.separate) + fit._doubts
        ),
        text.paragraph(WEAK_STRUCTURE) if fit._is_weakly_determined else "",
        _data(runs, remarks),
        text.section(
            "Eigenvalues and axes, in coded units",
            text.paragraph(f"Each separate axis stands beside the {label} fit's nearest one."),
            *(_paired_axes(fit, name, label) for name in fit.responses),
        ),
        text.section(
            "Stationary points, in natural units",
            _stationary({"separate": fit.separate, label: fit}),
            _regions(fit),
        ),
        _coefficients(fit, runs),
        text.section("Quality of fit", text.table(quality), text.paragraph(likelihood)),
    )


def path_section(fit: SurfaceFit, name: str, rising: bool) -> tuple[pd.DataFrame, str]:
    """A ridge path, and it as a table with any warning."""
    with warnings.catch_warnings(record=True, action="always", category=FitWarning) as caught:
        path = fit.ridge_path(name, maximize=rising)
    count, cells = len(fit.factors), path.to_numpy()
    scale = np.nan_to_num(cells[0, count + 1]) or np.abs(cells[:, count]).max() / 100
    rows = [["Radius", *fit.factors, name, "95% from", "to"]]
    for radius, row in zip(path.index, cells, strict=True):
        settings = map(findings.setting, row[:count], fit._runs.coding.step, strict=True)
        rows.append([f"{radius:g}", *settings, *text.fixed(row[[count, -2, -1]], scale, 2)])
    heading = f"The {'highest' if rising else 'lowest'} {name} at each distance from the centre"
    notes = text.paragraphs(str(each.message) for each in caught or [])
    return path, text.section("Ridge path", text.paragraph(f"{heading}."), text.table(rows), notes)


def _data(runs: Runs, remarks: list[str]) -> str:
    coded = np.stack([runs.settings.min(axis=0), runs.settings.max(axis=0)])
    limits = runs.coding.natural(coded)
    limits[np.abs(limits) < 1e-12 * runs.coding.step] = 0  # decoding can miss zero by rounding
    rows = [["Factor", "Centre", "Step", "Lowest run", "Highest run"]]
    rows += [
        [name, *(f"{value:.8g}" for value in values)]
        for name, *values in zip(runs.factors, *runs.coding, *limits, strict=True)
    ]
    notes = text.paragraphs([*runs.row_names.notes, *findings.describe_coding(runs), *remarks])
    heading = "Runs and coding: coded = (setting - centre) / step"
    return text.section(heading, text.table(rows), notes)


def _regions(fit: SurfaceFit) -> str:
    names = [name for j, name in enumerate(fit.responses) if fit._without_region(j) is None]
    words = {name: fit.stationary_region(name)._words() for name in names}
    endless = [name for name in names if words[name] == "is unbounded"]
    sentences = [
        f"The 95% region for {name} {words[name]}." for name in names if name not in endless
    ]
    if endless:
        sentences.append(f"The 95% region is unbounded for {text.listed(endless, most=30)}.")
    return text.paragraphs(sentences)


def _spreads(fit: SurfaceFit, name: str) -> Floats:
    """The eigenvalues and their limits, and the axes' angles of doubt: a column an axis."""
    shape = fit._shapes[fit.responses.index(name)]
    return np.array([shape.values, *shape.compute_limits(LEVEL), np.degrees(shape.angles(LEVEL))])


def _axis_rows(factors: tuple[str, ...], spreads: Floats, axes: Floats) -> list[list[str]]:
    labels, scale = ("  Eigenvalue", "    95% from", "    to"), np.abs(spreads[0]).max()
    rows = [
        [label, *text.fixed(row, scale, 4)] for label, row in zip(labels, spreads, strict=False)
    ]
    if len(factors) > 1:
        rows.append(
            [
                "  Axis within, degrees",
                *("any" if a >= 90 else text.fixed([a], 1, 1)[0] for a in spreads[3]),
            ]
        )
    return rows + [
        [f"  {factor}", *text.fixed(loadings, 1, 4)]
        for factor, loadings in zip(factors, axes, strict=True)
    ]


def _own_axes(fit: SurfaceFit, name: str) -> str:
    axes = fit.axes[name]
    rows = _axis_rows(fit.factors, _spreads(fit, name), axes.to_numpy())
    return text.table([[name, *(f"Axis {h}" for h in axes.columns)], *rows])


def _paired_axes(fit: SharedFit, name: str, kind: str) -> str:
    """The paper's Table 1, with the separate axes matched to the shared ones in order and sign."""
    own, common = fit.separate.axes[name].to_numpy(), fit.axes[name].to_numpy()
    count = len(own)
    match, closeness = np.empty(count, dtype=int), np.abs(own.T @ common)
    for _ in range(count):
        i, h = np.unravel_index(closeness.argmax(), closeness.shape)
        match[h], closeness[i], closeness[:, h] = i, -1, -1
    own = own[:, match] * np.where((own[:, match] * common).sum(axis=0) < 0, -1, 1)
    spreads = [_spreads(fit.separate, name)[:, match], _spreads(fit, name)]
    rows = _axis_rows(
        fit.factors,
        np.stack(spreads, axis=-1).reshape(4, -1),
        np.stack([own, common], axis=-1).reshape(count, -1),
    )
    return text.table(
        [
            [name, *(label for h in range(count) for label in (f"Axis {h + 1}", ""))],
            ["", *["separate", kind] * count],
            *rows,
        ],
        together=2,
    )


def _stationary(fits: dict[str, SurfaceFit]) -> str:
    first = next(iter(fits.values()))
    steps = [step for _, step in first.coding.values()]
    facts = {label: (fit.stationary_point, fit.kind, fit.inside) for label, fit in fits.items()}
    rows = [["", "", *first.factors, "Kind", "Lies"]]
    for j, name in enumerate(first.responses):
        for i, (label, (points, kinds, inside)) in enumerate(facts.items()):
            point = map(findings.setting, points.iloc[j], steps, strict=True)
            place = "inside" if inside.iloc[j] else "outside"
            rows.append(["" if i else name, label, *point, kinds.iloc[j], place])
    if len(fits) == 1:
        rows = [[row[0], *row[2:]] for row in rows]
    return text.table(rows, labels=len(fits), left=[len(rows[0]) - 2, len(rows[0]) - 1])


def _coefficients(fit: SurfaceFit, runs: Runs) -> str:
    params, bse, pvalues = fit.params, fit.bse, fit.pvalues
    notes = [f"* marks p ≤ {LEVEL}."]
    if len(runs.levels) > 1:
        notes.append(f"The intercept is that of {runs.block} {runs.levels[0]}.")
    if len(runs.levels) - 1 > _MOST_BLOCK_TERMS:
        shown = params.index.delete(list(range(1, len(runs.levels))))
        params, bse, pvalues = params.loc[shown], bse.loc[shown], pvalues.loc[shown]
        notes.append("The block terms are in the fit's params.")

    columns = [["", *params.index]]
    for name in fit.responses:
        errors = bse[name].to_numpy()
        known = errors[errors > 0]
        scale = known.min() if len(known) else params[name].iloc[1:].abs().max() / 1000
        values, spreads = text.fixed(params[name], scale, 2), text.fixed(errors, scale, 2)
        width = max(map(len, spreads))
        cells = [
            f"{value} ± {spread:>{width}}{'*' if pvalue <= LEVEL else ' '}"
            for value, spread, pvalue in zip(values, spreads, pvalues[name], strict=True)
        ]
        dropped = np.array(runs.terms.names(runs.factors))[
            list(fit._groups.surfaces[len(columns) - 1].runs.dropped)
        ]
        for i in np.flatnonzero(params.index.isin(dropped)):
            cells[i] = values[i] = ""
        columns.append([name, *values] if np.isnan(errors).all() else [f"{name} ", *cells])
    table = text.table(list(zip(*columns, strict=True)))
    return text.section(
        "Coefficients ± standard errors, in coded units", table, text.paragraph(" ".join(notes))
    )


def _fraction(value: float) -> str:
    return text.fixed([value], 1, 4)[0]


def _residual_sd(fit: SurfaceFit) -> Floats:
    return np.sqrt(np.diag(fit.resid_cov))


def _quality(fit: SeparateFit) -> list[str]:
    count = len(fit.responses)
    rows = [
        ["", *fit.responses],
        ["Runs", *(f"{runs:,}" for runs in np.broadcast_to(fit.nobs, count))],
        ["R²", *map(_fraction, fit.rsquared)],
        ["Adjusted R²", *map(_fraction, fit.rsquared_adj)],
        ["Predicted R²", *map(_fraction, fit.rsquared_pred)],
        ["Residual SD", *map(text.number, _residual_sd(fit))],
    ]
    parts = [text.table(rows)]
    if count > 1:
        spread = np.where(_residual_sd(fit) > 0, _residual_sd(fit), np.nan)
        correlation = fit.resid_cov.to_numpy() / np.outer(spread, spread)
        rows = [["Residual correlation", *fit.responses[:-1]]]
        rows += [
            [f"  {name}", *text.fixed(correlation[j, :j], 1, 3), *[""] * (count - 1 - j)]
            for j, name in enumerate(fit.responses)
            if j
        ]
        parts.append(text.table(rows))
    if not np.isnan(fit.llf):
        parts.append(f"Log-likelihood {fit.llf:.3f}.")
    return parts


def _anova(fit: SeparateFit, name: str) -> str:
    table = fit.anova[name]
    rows = [[name, "df", "Sum of squares", "Mean square", "F", "p"]]
    for source, df, squares, mean, ratio, pvalue in table.itertuples():
        nested = source in ("Lack of fit", "Pure error")
        tested = ["", ""] if np.isnan(ratio) else [text.number(ratio, 3), text.probability(pvalue)]
        label = "  " * (1 + nested) + source
        rows.append([label, f"{df:,}", text.number(squares), text.number(mean), *tested])
    return text.table(rows)

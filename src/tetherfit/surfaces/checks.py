"""The findings that cast doubt on a model, as sentences: each check on the separate fits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from tetherfit.core import text
from tetherfit.surfaces import diagnostics
from tetherfit.surfaces.significance import LEVEL

if TYPE_CHECKING:
    from tetherfit.surfaces.separate import SeparateFit

MAX_BOX_COX_RUNS = 2000
MAX_LISTED_ALIASES = 3
MAX_LISTED_ALIASED_TERMS = 6


def list_model_findings(fit: SeparateFit) -> list[str]:
    """Every finding about the model, for the summary of a fit."""
    return [
        *_describe_weak_curvature(fit),
        *_describe_models_without_squares(fit),
        *_list_model_faults(fit, fit.responses),
    ]


def list_optimum_findings(fit: SeparateFit, responses: Sequence[str]) -> list[str]:
    """The findings that undermine settings chosen for these responses."""
    sentences = []
    for name in responses:
        pvalue = _compute_joint_pvalue(fit._anova[name], ["Linear", "Interactions", "Squares"])
        if pvalue > LEVEL:
            sentences.append(
                f"The factors have no significant effect on {name} ({text.p_equals(pvalue)}), so "
                "other settings may serve it as well."
            )
    return [*sentences, *_list_model_faults(fit, responses)]


def _list_model_faults(fit: SeparateFit, responses: Sequence[str]) -> list[str]:
    return [
        *_describe_omitted_curvature(fit, responses),
        *describe_aliases(fit, responses),
        *_describe_lack_of_fit(fit, responses),
        *_describe_outliers(fit, responses),
        *_describe_transforms(fit, responses),
    ]


def _compute_joint_pvalue(anova: pd.DataFrame, sources: list[str]) -> float:
    """The F test of several sources together; NaN if there is no residual variance."""
    rows = anova[anova.index.isin(sources)]
    if rows["F"].isna().any():
        return np.nan
    ratio = np.average(rows["F"], weights=rows["df"])
    return float(special.fdtrc(rows["df"].sum(), anova["df"]["Residual"], ratio))


def _describe_weak_curvature(fit: SeparateFit) -> list[str]:
    responses = []
    for name, anova in fit._anova.items():
        if "Squares" in anova.index:
            pvalue = _compute_joint_pvalue(anova, ["Interactions", "Squares"])
            if pvalue > LEVEL:
                responses.append(f"{name} ({text.p_equals(pvalue)})")
    if not responses:
        return []
    return [
        f"The runs show no clear curvature in {text.listed(responses, 'or')}. Without it, axes "
        "and stationary points are mostly noise."
    ]


def _test_omitted_curvature(fit: SeparateFit) -> dict[str, float]:
    """The curvature test's p-value for each response whose model has no square."""
    indices = [j for j, surface in enumerate(fit._groups.surfaces) if not surface.squared]
    if not indices:
        return {}
    pvalues = fit._groups.joined(diagnostics.curvature)[-1]
    return {fit.responses[j]: pvalues[j] for j in indices}


def _describe_models_without_squares(fit: SeparateFit) -> list[str]:
    """Whether such a model's slopes are real, and whether it is enough to follow them."""
    sentences = []
    for name, curvature_pvalue in _test_omitted_curvature(fit).items():
        pvalues = fit._anova[name]["pvalue"]
        linear_pvalue = pvalues.get("Linear", np.nan)
        if linear_pvalue > LEVEL:
            sentences.append(
                f"The slopes of {name} may be only noise ({text.p_equals(linear_pvalue)})."
            )
        interaction_pvalue = pvalues.get("Interactions", np.nan)
        if interaction_pvalue <= LEVEL:
            sentences.append(
                f"The factors interact in {name} ({text.p_equals(interaction_pvalue)}), so the way "
                "up changes away from the centre. Follow its ridge path."
            )
        if curvature_pvalue > LEVEL:
            sentences.append(
                f"The centre runs show no clear curvature in {name} "
                f"({text.p_equals(curvature_pvalue)})."
            )
    return sentences


def _describe_omitted_curvature(fit: SeparateFit, responses: Sequence[str]) -> list[str]:
    return [
        f"The centre runs show curvature in {name} ({text.p_equals(pvalue)}). It needs the second "
        "order, and so a design with axial runs."
        for name, pvalue in _test_omitted_curvature(fit).items()
        if name in responses and pvalue <= LEVEL
    ]


def describe_aliases(fit: SeparateFit, responses: Sequence[str]) -> list[str]:
    """Which fitted terms would absorb the effect of a term that the model omits."""
    sentences = []
    for group in fit._groups.members:
        runs = group.regression.runs
        names = [name for name in runs.responses if name in responses]
        if not names or not runs.dropped:
            continue
        pairs = [
            f"{term} with {text.listed(aliases, most=MAX_LISTED_ALIASES)}"
            for term, aliases in diagnostics.find_aliases(group.regression).items()
        ]
        if len(pairs) > MAX_LISTED_ALIASED_TERMS:
            pairs[MAX_LISTED_ALIASED_TERMS:] = [f"and {len(pairs) - MAX_LISTED_ALIASED_TERMS} more"]
        if pairs:
            sentences.append(
                f"Fitted terms of {text.listed(names)} are fully or partly aliased with omitted "
                f"ones: {'; '.join(pairs)}. Any effect of an omitted term is counted in theirs."
            )
    return sentences


def _describe_lack_of_fit(fit: SeparateFit, responses: Sequence[str]) -> list[str]:
    pvalues = {name: fit._anova[name]["pvalue"].get("Lack of fit", np.nan) for name in responses}
    significant = [f"{name} ({text.p_equals(p)})" for name, p in pvalues.items() if p <= LEVEL]
    if not significant:
        return []
    model = "The model" if fit._runs.dropped else "A quadratic"
    return [
        f"{model} shows lack of fit for {text.listed(significant)}, so results that rest on it "
        "need care."
    ]


def _describe_outliers(fit: SeparateFit, responses: Sequence[str]) -> list[str]:
    _, studentized, _, pvalues = fit._influence()
    sentences = []
    for name in responses:
        j = fit.responses.index(name)
        rows = np.flatnonzero(pvalues[:, j] <= LEVEL)
        if not len(rows):
            continue
        worst = rows[np.abs(studentized[rows, j]).argmax()]
        size = text.number(abs(studentized[worst, j]), 2)
        if len(rows) > 1:
            size = f"up to {size}"
        sentences.append(
            f"The {name} of {fit._given.cite_rows(rows.tolist())} is out of line with the other "
            f"runs, by {size} standard errors ({text.p_equals(pvalues[worst, j])}). "
            "Check the record."
        )
    return sentences


def _describe_transforms(fit: SeparateFit, responses: Sequence[str]) -> list[str]:
    if len(fit._runs) > MAX_BOX_COX_RUNS:
        return []
    advice = fit.box_cox()["advice"]
    return [
        f"By Box and Cox's method, the {advice[name]} of {name} would fit better. Until it is "
        "transformed, its predictions and intervals may be far off."
        for name in responses
        if advice[name] not in ("", "none")
    ]

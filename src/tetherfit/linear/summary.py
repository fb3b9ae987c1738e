"""A least-squares fit as a page: the findings, then the tables."""

import numpy as np

from tetherfit.core import text, wording
from tetherfit.core.text import Summary
from tetherfit.linear.direct import LinearFit
from tetherfit.linear.result import LeastSquaresFit

_CRITERIA = {
    "reml": "restricted maximum likelihood",
    "gcv": "generalized cross-validation",
    "loo": "leaving one out",
    "lcurve": "the L-curve's corner",
    "discrepancy": "the discrepancy principle",
}


def least_squares(fit: LeastSquaresFit) -> Summary:
    labels = fit._labels
    name = labels.title or "d ≈ Gm"
    name += f" ({labels.responses[fit._column]})" * (len(labels.responses) > 1)
    extent = f"{text.counted(fit.nobs, 'row')}, {text.counted(len(labels.params), 'parameter')}"
    parts = [text.bullets(_findings(fit)), text.section("Parameters", _parameters(fit))]
    if fit.constraints:
        parts.append(text.section("Constraints", wording.constraints(fit)))
    parts.append(text.section("Fit", _quality(fit), text.paragraphs(labels.notes)))
    heading = text.title(f"Least squares: {name}", f"{extent}; {fit._model.noise.words}")
    return text.page(heading, *parts)


def _findings(fit: LeastSquaresFit) -> list[str]:
    findings = wording.noise_finding(fit._model.noise, fit.test_fit(), fit.scale)
    if isinstance(fit, LinearFit):
        findings += wording.constraint_findings(fit, fit.test_constraints())
    if fit.damping:
        criterion = fit._model.penalty.damping
        how = f", chosen by {_CRITERIA[criterion]}" if isinstance(criterion, str) else ""
        findings.append(
            f"The damping is {text.number(fit.damping)}{how}. It pulls the estimates towards the "
            "prior. The intervals allow for that bias; the standard errors show only the noise."
        )
    if not isinstance(fit, LinearFit):
        findings.append("The fit is iterative. Ask for standard errors with standard_errors().")
    return findings + fit._doubts


def _parameters(fit: LeastSquaresFit) -> str:
    # A profile among very many inequalities takes a good part of a second.
    crowded = isinstance(fit, LinearFit) and fit._solver.allowed.inequalities.sum() > 100
    shown = np.arange(min(len(fit._params), 10 if crowded else wording.MOST_ROWS))
    names, more = fit._labels.params, len(fit._params) - len(shown)
    if isinstance(fit, LinearFit):
        near, pvalues = fit._find_constrained(shown), np.asarray(fit.pvalues)
        rows = [["Parameter", "Estimate", "Std. error", "95% from", "to", "p", ""]]
        for i, limits in zip(shown.tolist(), fit._limits(shown, 0.05), strict=True):
            value, error = fit._params[i], fit._bse[i]
            mark = (
                "on a limit"
                if near[i] and value in limits
                else "fixed" * bool(error == 0 < fit.scale)
            )
            value, *rest = wording.with_error([value, error, *limits], error)
            rows.append([names[i], value, *rest, text.probability(pvalues[i]), mark])
    else:
        rows = [
            ["Parameter", "Estimate"],
            *([names[i], text.number(fit._params[i])] for i in shown.tolist()),
        ]
    return text.cut_short(text.table(rows), more)


def _quality(fit: LeastSquaresFit) -> str:
    figures = {"Misfit": fit.misfit, "Effective df": fit.effective_df, "Residual df": fit.df_resid}
    if isinstance(fit, LinearFit):
        figures |= {"Rank": fit.rank, "Condition": fit.condition}
    figures["AIC"] = fit.aic
    return text.table([list(figures), [text.number(value) for value in figures.values()]], labels=0)

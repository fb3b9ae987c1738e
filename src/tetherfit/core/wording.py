"""The findings and tables that summaries of linear and nonlinear fits share."""

import numpy as np

from tetherfit.core import text
from tetherfit.core.inference import Test
from tetherfit.core.noise import Noise
from tetherfit.core.parameters import ParameterFit

MOST_ROWS = 40


def misfit_finding(test: Test) -> str:
    """What a χ² test of fit says, in words."""
    evidence = (
        f"χ² = {text.number(test.statistic)} on {test.df:,g} df, {text.p_equals(test.pvalue)}"
    )
    if test.pvalue < 0.05:
        return (
            f"The misfit is larger than the stated errors explain ({evidence}). The model is wrong "
            "or the errors are understated, and then so are the standard errors."
        )
    if test.pvalue > 0.999:
        return f"The misfit is far smaller than the stated errors suggest ({evidence})."
    return f"The misfit is what the stated errors would give ({evidence})."


def noise_finding(noise: Noise, test: Test | None, scale: float) -> list[str]:
    """How the misfit compares with stated noise, or else how large the noise is."""
    if test is not None:
        return [misfit_finding(test)] if test.df > 0 else []
    if noise.stated or not np.isfinite(scale):
        return []
    weight = " for a row of weight one" * (noise.kind == "weights")
    return [f"The residual standard deviation is {text.number(np.sqrt(scale))}{weight}."]


def constraint_findings(fit: ParameterFit, test: Test | None) -> list[str]:
    """What a test of the equalities says, and which inequalities the fit lies on."""
    findings, given = [], fit._constraints
    if test is not None and np.isfinite(test.pvalue):
        symbol = "F" if test.method == "F" else "χ²"
        evidence = f"{symbol} = {text.number(test.statistic, 3)}, {text.p_equals(test.pvalue)}"
        verdict = "conflict with the equalities" if test.pvalue < 0.05 else "allow the equalities"
        findings.append(f"The data {verdict} ({evidence}).")
    if (held := np.flatnonzero(fit._active & (given.lower < given.upper))).size:
        limits = text.listed(text.quoted(given.label(i)) for i in held.tolist())
        findings.append(
            f"The fit lies on {limits}. Read the intervals, which keep inside the limits, rather "
            "than the standard errors."
        )
    return findings


def with_error(values: list[float], error: float) -> list[str]:
    """Values to the decimals that show three digits of their standard error."""
    if not 1e-6 <= error < 1e9:
        return [text.number(value, 6) for value in values]
    return text.fixed(values, error, 3)


def constraints(fit: ParameterFit) -> str:
    rows = [["Constraint", "The fit lies", "Multiplier"]]
    entries = list(zip(fit.constraints, fit.active, fit.multipliers, strict=True))
    for label, active, multiplier in entries[:MOST_ROWS]:
        rows.append([label, "on it" if active else "inside", text.number(multiplier)])
    return text.cut_short(text.table(rows, labels=2), len(entries) - MOST_ROWS)

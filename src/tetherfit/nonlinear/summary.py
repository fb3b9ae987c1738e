"""A nonlinear fit as a page: the findings, then the tables."""

import numpy as np

from tetherfit.core import text, wording
from tetherfit.core.text import Summary
from tetherfit.nonlinear.curve import CurveFit
from tetherfit.nonlinear.result import NonlinearFit


def describe(fit: NonlinearFit) -> Summary:
    table = _parameters(fit)  # first, since its profiles may add a doubt
    name, extent = "Maximum likelihood", text.counted(len(fit.names), "parameter")
    figures = {"Log-likelihood": fit.llf, "AIC": fit.aic, "Effective df": fit.effective_df}
    findings, notes = [], list(fit._labels.notes)
    if isinstance(fit, CurveFit):
        name = f"Curve: {fit._labels.title}" if fit._labels.title else "Curve fit"
        extent = f"{text.counted(fit.nobs, 'point')}, {extent}; {fit._curve.noise.words}"
        figures = {"Misfit": fit.misfit, "Residual df": fit.df_resid, **figures}
        findings = wording.noise_finding(fit._curve.noise, fit.test_fit(), fit.scale)
    elif fit.nobs is None:
        notes.append(
            "Intervals and tests are for a large sample. Give nobs to allow for a small one."
        )
    else:
        extent = f"{text.counted(fit.nobs, 'observation')}, {extent}"
        notes.append("Intervals and tests allow for a sample of this size.")
    findings += wording.constraint_findings(fit, fit.test_constraints()) + _entangled(fit)
    notes.append(
        f"The optimality conditions hold to {max(fit.optimality, 1e-16):.0e}, after "
        f"{text.counted(fit.iterations, 'step')}. Another start may find a better optimum."
    )

    parts = [text.bullets(findings + fit._doubts), text.section("Parameters", table)]
    if fit.constraints:
        parts.append(text.section("Constraints", wording.constraints(fit)))
    quality = text.table([list(figures), [text.number(v, 6) for v in figures.values()]], labels=0)
    parts.append(text.section("Fit", quality, text.paragraphs(notes)))
    return text.page(text.title(name, extent), *parts)


def _entangled(fit: NonlinearFit) -> list[str]:
    """The pair of parameters that the data come nearest to confusing."""
    with np.errstate(all="ignore"):
        matrix = np.nan_to_num(
            np.triu(np.asarray(fit.cov_params()) / np.outer(fit._bse, fit._bse), 1)
        )
    matrix[np.abs(matrix) > 1 - 1e-13] = 0  # tied by an equality
    i, j = np.unravel_index(np.abs(matrix).argmax(), matrix.shape)
    if abs(matrix[i, j]) < 0.995:
        return []
    digits = 1 - int(np.floor(np.log10(1 - abs(matrix[i, j]))))
    return [
        f"The data barely separate {text.quoted(fit.names[i])} from {text.quoted(fit.names[j])} "
        f"(correlation {matrix[i, j]:.{digits}f})."
    ]


def _parameters(fit: NonlinearFit) -> str:
    shown = np.arange(min(len(fit.names), wording.MOST_ROWS))
    rows = [["Parameter", "Estimate", "Std. error", "95% from", "to", ""]]
    for i, limits in zip(shown.tolist(), fit._limits(shown, 0.05), strict=True):
        value, error = fit._params[i], fit._bse[i]
        fixed = not fit._uncertainty.errors(np.eye(1, len(fit.names), i))[0]
        mark = "fixed" if fixed else "on a limit" * bool(fit._active[i])
        rows.append([fit.names[i], *wording.with_error([value, error, *limits], error), mark])
    more = len(fit.names) - len(shown)
    return text.cut_short(text.table(rows), more)

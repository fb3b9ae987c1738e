"""Every shared model of an experiment, tested, and what that says in plain words."""

from collections.abc import Sequence
from dataclasses import astuple

import pandas as pd

from tetherfit.core import text
from tetherfit.core.errors import InputError, warn
from tetherfit.core.names import Names
from tetherfit.core.parallel import Seed
from tetherfit.core.table import TableLike
from tetherfit.core.text import Summary
from tetherfit.surfaces import checks, findings
from tetherfit.surfaces.coding import GivenCoding
from tetherfit.surfaces.components import check_not_mixture
from tetherfit.surfaces.constrained import Constrained
from tetherfit.surfaces.regression import Regression
from tetherfit.surfaces.request import read_model
from tetherfit.surfaces.runs import Runs, read_runs
from tetherfit.surfaces.separate import SeparateFit
from tetherfit.surfaces.sharability import fit_shared_model, sharable
from tetherfit.surfaces.significance import LEVEL, SharingTest, check_options, run_test

MODELS = ("axes", "center", "axes+center", "axes+eigenvalue_ratios", "shape")
_COLUMNS = ["deviance", "df", "pvalue", "pvalue_chi2", "method", "draws", "verdict"]
_TITLE = "What can the surfaces share?"


class Comparison(pd.DataFrame):
    """A data frame with a row for each shared model. Printing it gives its `summary`.

    The columns are those of a `SharingTest`, with its statistic as "deviance", and a "verdict" at
    the 5% level: "rejected" or "not rejected".
    Sorting or slicing it gives a plain data frame.
    """

    _metadata = ["_summary"]  # noqa: RUF012
    _summary: Summary

    def summary(self) -> Summary:
        """Which sharing the data allow, in plain words, and then the table."""
        return self._summary

    def __str__(self) -> str:
        return str(self._summary)


def compare_surfaces(
    runs: TableLike,
    factors: Names,
    responses: Names,
    *,
    block: str | None = None,
    coding: GivenCoding | None = None,
    models: Sequence[Names] | None = None,
    draws: int | None = None,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
) -> Comparison:
    """Fit and test each of some shared models, on the complete runs.

    The first arguments are those of `fit_surfaces`, and the rest those of `SurfaceFit.test`.
    `models` lists values of `share`; the default five do not depend on the responses' units or
    signs. With one factor only "center" applies, and with one response nothing does.

    Examples
    --------
    >>> import tetherfit as tt
    >>> tire = tt.load_example("tire_tread")
    >>> models = tt.compare_surfaces(tire, tire.columns[:3], tire.columns[3:])
    >>> models.loc["axes", "verdict"], models.loc["shape", "verdict"]
    ('not rejected', 'rejected')
    """
    check_options("auto", draws)
    given = read_runs(runs, factors, responses, block, coding)
    check_not_mixture(given)
    shares = MODELS if models is None else [models] if isinstance(models, str) else models
    asked = [read_model(given, share) for share in shares]
    if models is None and len(given.factors) == 1:
        asked = [read_model(given, "center")]
    tests: dict[Constrained, SharingTest] = {}
    words = text.page(
        text.title(_TITLE), text.paragraph("With one response there is nothing to share.")
    )
    if any(model.df for model in asked):
        regression = sharable(given)
        fits = [fit_shared_model(regression, model) for model in dict.fromkeys(asked) if model.df]
        for fit in fits:
            for warning in fit.list_warnings():
                warn(warning)
            tests[fit] = run_test(fit, "auto", draws, rng, n_jobs, progress)
        words = _describe(given, regression, tests)
    elif models is not None:
        raise InputError("None of these models constrains these surfaces. Name one that does.")

    rows = [[*astuple(test)[:6], _verdict(test)] for test in tests.values()]
    comparison = Comparison(
        rows, pd.Index([fit.model.name for fit in tests], name="share"), _COLUMNS
    )
    comparison._summary = words
    return comparison


def _verdict(test: SharingTest) -> str:
    return "rejected" if test.rejected else "not rejected"


def _describe(
    given: Runs, regression: Regression, tests: dict[Constrained, SharingTest]
) -> Summary:
    runs = regression.runs
    allowed: list[str] = []
    rejected: list[str] = []
    for fit, test in tests.items():
        claim = f"{fit.model.words} ({findings.evidence(test)})"
        fallen = [
            part.model.words
            for part in tests
            if part is not fit and fit.within(part.model) and tests[part].rejected
        ]
        if fallen and not test.rejected:
            claim += f", but doubt it: it implies {fallen[0]}, which they reject"
        (rejected if test.rejected else allowed).append(claim)
    verdicts = [
        text.stack(lead, text.bullets(claims))
        for lead, claims in (("The data allow:", allowed), ("The data reject:", rejected))
        if claims
    ]

    rows = [["Shared", "Deviance", "df", "p", "χ² p", "Test", f"At {LEVEL:.0%}"]]
    rows += [
        [
            fit.model.name,
            f"{test.statistic:.3f}",
            str(test.df),
            text.probability(test.pvalue),
            text.probability(test.pvalue_chi2),
            "bootstrap" if test.draws else "Rao's F",
            _verdict(test),
        ]
        for fit, test in tests.items()
    ]
    coding = "; ".join(
        f"{name} = {center:.8g} ± {step:.8g}"
        for name, center, step in zip(runs.factors, *runs.coding, strict=True)
    )
    notes = [
        "p is calibrated for an experiment of this size. χ² p is the large-sample figure, which "
        "rejects true models too often.",
        *checks.list_model_findings(SeparateFit(given, runs, [regression])),
        *regression.doubts(),
        *(warning for fit in tests for warning in fit.list_warnings()),
        f"Axes depend on the coding: {coding}.",
        *findings.describe_coding(runs),
        *findings.left_out(given, shared=True),
    ]
    return text.page(
        text.title(_TITLE, findings.extent(runs)),
        *verdicts,
        text.paragraph(findings.NOT_PROOF if allowed else findings.KEEP_SEPARATE),
        text.table(rows, left=[5, 6]),
        text.bullets(notes),
    )

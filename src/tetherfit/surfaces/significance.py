"""The likelihood-ratio test of a shared model, calibrated for experiments of ordinary size."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np
from scipy import special

from tetherfit.core import text
from tetherfit.core.errors import FitError, InputError
from tetherfit.core.parallel import Seed, seeded_map
from tetherfit.core.result import Result
from tetherfit.core.text import Summary
from tetherfit.surfaces.bootstrap import Bootstrap
from tetherfit.surfaces.closed import Whole
from tetherfit.surfaces.constrained import Constrained
from tetherfit.surfaces.optimum import Searched

LEVEL = 0.05
MAX_DRAWS = 10_000_000
_DEFAULT_DRAWS = 1999
_CLEARLY_LARGE = 50  # draws as extreme as the data, after which a default bootstrap stops


@dataclass(frozen=True)
class SharingTest(Result):
    """A test of a model against separate surfaces, or against a wider model, on the same runs.

    Attributes
    ----------
    statistic : float
        The deviance: twice the log-likelihood given up by sharing.
    df : int
        The number of constraints.
    pvalue : float
        The calibrated p-value. A large one does not prove that the model is true.
    pvalue_chi2 : float
        The p-value from the χ² distribution, which is far too small in small experiments.
    method : str
        "rao" or "bootstrap"; "none" if the model constrains nothing.
    draws : int
        How many data sets a bootstrap simulated.
    against : str
        What the wider model takes as given, in words, if it is not separate surfaces.
    """

    statistic: float
    df: int
    pvalue: float
    pvalue_chi2: float
    method: str
    draws: int = 0
    against: str = ""

    _exported = (
        "statistic",
        "df",
        "pvalue",
        "pvalue_se",
        "pvalue_chi2",
        "method",
        "draws",
        "against",
    )

    @property
    def pvalue_se(self) -> float:
        """The standard error that a bootstrap's finite draws add to `pvalue`; otherwise zero."""
        return (self.pvalue * (1 - self.pvalue) / self.draws) ** 0.5 if self.draws else 0.0

    @property
    def rejected(self) -> bool:
        """Whether the data reject the model at the 5% level."""
        return self.pvalue <= LEVEL

    def summary(self) -> Summary:
        if not self.df:
            words = "There is nothing to test: the model constrains nothing."
            return Summary.of(words, "stack", words)
        how, against = "Rao's F", f", given {self.against}" * bool(self.against)
        if self.draws:
            how = f"a bootstrap of {self.draws:,} draws (± {self.pvalue_se:.1g})"
        words = text.paragraph(
            f"Deviance {self.statistic:.3f} on {self.df} df{against}: "
            f"{text.p_equals(self.pvalue)} by "
            f"{how}. The χ² approximation gives {text.p_equals(self.pvalue_chi2)}, but it "
            "rejects true models too often unless the experiment is very large."
        )
        return Summary.of(words, "stack", words)


NOTHING_TO_TEST = SharingTest(0.0, 0, 1.0, 1.0, "none")


def check_options(method: str, draws: int | None) -> None:
    if method not in ("auto", "bootstrap"):
        raise InputError(
            f'The test\'s method is {text.quoted(method)}. Choose "auto" or "bootstrap"; both also '
            "give the χ² figure, as pvalue_chi2."
        )
    if draws is not None and not (isinstance(draws, Integral) and 19 <= draws <= MAX_DRAWS):
        raise InputError(f"draws is {draws!r}. Give a whole number from 19 to {MAX_DRAWS:,}.")


def run_test(
    fit: Constrained,
    method: str,
    draws: int | None,
    rng: Seed,
    n_jobs: int,
    progress: bool,
    wide: Constrained | None = None,
) -> SharingTest:
    """Rao's F where simulation shows that it holds, unless a bootstrap is asked for."""
    model, nu = fit.model, fit.regression.df_resid
    value, df = fit.optimum.value, model.df
    if wide is not None:
        if fit.deviance < wide.deviance - 1e-5 * (1 + wide.deviance):
            raise FitError(
                "The wider model fits worse than this one, so its search has missed the optimum. "
                "Test each against separate surfaces."
            )
        value, df = max(value - wide.optimum.value, 0), df - wide.model.df
    deviance = len(fit.regression.runs) * value
    chi2 = float(special.chdtrc(df, deviance))
    if method == "auto" and draws is None and wide is None and (size := rao_dimension(fit, nu)):
        return SharingTest(deviance, df, _rao(value, size, df // size, nu), chi2, "rao")

    worlds = [Bootstrap.of(fit, wide)]
    if wide is not None:  # it gains most by chance when the true effects are weak, or even
        worlds += filter(None, [worlds[0].weakened(model.df), worlds[0].evened()])
    label = f"Testing {fit.model.name}" if progress else None
    pvalue, drawn = max(_simulate(world, value, draws, rng, n_jobs, label) for world in worlds)
    against = "" if wide is None else wide.model.words
    return SharingTest(deviance, df, pvalue, chi2, "bootstrap", drawn, against)


def _simulate(
    world: Bootstrap, value: float, draws: int | None, rng: Seed, n_jobs: int, label: str | None
) -> tuple[float, int]:
    """The p-value, and the draws that it rests on."""
    sizes = _batch_sizes(int(draws or _DEFAULT_DRAWS))
    extreme = drawn = 0
    task = partial(world.count_extreme, value)
    with closing(seeded_map(task, sizes, rng, n_jobs, label)) as counts:
        for size, count in zip(sizes, counts, strict=True):
            extreme, drawn = extreme + count, drawn + size
            if draws is None and extreme >= _CLEARLY_LARGE:
                break
    return (extreme + 1) / (drawn + 1), drawn


def rao_dimension(fit: Constrained, nu: int) -> int:
    """The dimension of the Wilks' Λ that the deviance follows with ν residual df, or else 0.

    It is Wilks' Λ when the constraints are linear and, given clear curvature, when surfaces are
    multiples of one another. For shared axes or centres Rao's F rejects too often as the
    constraints outgrow ν; those bounds are from simulation.
    """
    model, space = fit.model, fit.space
    if isinstance(space.solver, Whole):
        return model.p
    if not isinstance(space.solver, Searched):
        return (model.p - 1) * (space.turn is None)
    if not any(map(model.shares_only, ("axes", "center"))) or model.q > 6:
        return 0
    spare = 4 if model.q <= 3 else 7.5 * model.df / (model.p - 1) / model.p**0.5
    return (model.p - 1) * (nu - model.p >= spare)


def _rao(value: float, a: int, b: int, nu: int) -> float:
    """The p-value of Wilks' Λ = exp(−value), of dimensions a and b with ν error df, by Rao's F."""
    power = np.sqrt((a**2 * b**2 - 4) / (a**2 + b**2 - 5)) if a * b > 2 else 1.0
    df = (nu + (b - a - 1) / 2) * power - (a * b - 2) / 2
    return float(special.fdtrc(a * b, df, np.expm1(value / power) * df / (a * b)))


def _batch_sizes(draws: int) -> list[int]:
    """Small batches first, so that a clear case can stop early."""
    edges = [edge for edge in (0, 100, 200, *range(500, draws, 500)) if edge < draws]
    return np.diff([*edges, draws]).tolist()

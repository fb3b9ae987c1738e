"""The coverage of a mixture's intervals, the size of its errors, and its false-alarm rate.

Each case fixes simulated sources and true fractions, and repeats the measurement. Coverage is
counted for each fraction separately, so that an average cannot hide an interval that undercovers.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import tetherfit as tt
from benchmarks import oceans

SIGMA = np.array([*oceans.SIGMA.values()])
PROCESSES = {"remineralization": oceans.REMINERALIZATION}
RATIOS = np.array([oceans.REMINERALIZATION.get(name, 0) for name in oceans.SIGMA])
ROUNDING_TOL = 1e-9


class Case(NamedTuple):
    source_count: int = 4
    minor_count: int = 0  # sources whose true fraction is about `minor_fraction`
    minor_fraction: float = 0.0
    amount: float | None = None  # of the process
    missing_rate: float = 0.0
    source_sigma: float = 0.0  # in measurement errors
    is_source_sigma_uneven: bool = False  # by factors from 0.1 to 10, by source and tracer


CASES = {
    "4 sources, all far from zero": Case(),
    "4 sources, 2 near zero": Case(4, 2, 0.01),
    "4 sources, 3 near zero": Case(4, 3, 0.01),
    "4 sources, 2 at zero": Case(4, 2),
    "4 sources, 3 at zero": Case(4, 3),
    "4 sources, 1 and a process at zero, 20% missing": Case(4, 1, amount=0.0, missing_rate=0.2),
    "4 sources, 2 and a process near zero": Case(4, 2, 0.01, amount=0.02),
    "7 sources, all far from zero": Case(7),
    "7 sources, 4 near zero": Case(7, 4, 0.02),
    "7 sources, 6 at zero": Case(7, 6),
    "9 sources (ties), all far from zero": Case(9),
    "9 sources (ties), 6 at zero": Case(9, 6),
    "`source_sigma` 3σ: 4 sources, all far from zero": Case(source_sigma=3),
    "`source_sigma` 3σ: 4 sources, 3 at zero": Case(4, 3, source_sigma=3),
    "`source_sigma` 3σ: 9 sources (ties), 6 at zero": Case(9, 6, source_sigma=3),
    "`source_sigma` 0.3σ to 30σ: 4 sources, 2 near zero": Case(
        4, 2, 0.03, source_sigma=3, is_source_sigma_uneven=True
    ),
    "`source_sigma` 0.3σ to 30σ: 4 sources, 3 at zero": Case(
        4, 3, source_sigma=3, is_source_sigma_uneven=True
    ),
}


class Outcome(NamedTuple):
    """The arrays have an entry for each fraction and amount."""

    coverage: np.ndarray  # of the 95% interval
    se_coverage: np.ndarray  # of estimate ± 1.96 standard errors, counting a tie as covered
    squared_errors: np.ndarray
    variances: np.ndarray
    false_alarm_rate: float


def simulate_case(case, seed, sample_count, draw_count):
    """Measure one true mixture `sample_count` times, drawing the sources anew each time."""
    rng = np.random.default_rng(seed)
    sources = oceans.like_seawater(rng, case.source_count)
    fractions = case.minor_fraction * rng.uniform(0.5, 1.5, case.source_count)
    major_shares = rng.dirichlet(np.full(case.source_count - case.minor_count, 5))
    fractions[case.minor_count :] = major_shares * (1 - fractions[: case.minor_count].sum())
    deviations = case.source_sigma * SIGMA * np.ones(sources.shape)
    if case.is_source_sigma_uneven:
        deviations *= 10 ** rng.uniform(-1, 1, sources.shape)

    shifts = deviations * rng.normal(size=(sample_count, *sources.shape))
    values = fractions @ (sources.to_numpy() + shifts)
    values += SIGMA * rng.normal(size=values.shape)
    values[:, 1:][rng.random(values[:, 1:].shape) < case.missing_rate] = np.nan
    options = {"sigma": oceans.SIGMA}
    truth = fractions
    if case.amount is not None:
        values += case.amount * RATIOS
        truth = np.append(fractions, case.amount)
        options["processes"] = PROCESSES
    if case.source_sigma:
        options["source_sigma"] = pd.DataFrame(deviations, sources.index, sources.columns)

    with warnings.catch_warnings(action="ignore", category=tt.FitWarning):
        mix = tt.unmix(pd.DataFrame(values, columns=sources.columns), sources, **options)
    table = mix.uncertainty(draw_count, rng=rng).to_numpy()
    se, lower, upper = table.reshape(sample_count, -1, 3).transpose(2, 0, 1)
    errors = np.where(np.isnan(se), 0, mix.fractions.join(mix.amounts).to_numpy() - truth)
    se = np.nan_to_num(se)
    return Outcome(
        coverage=((lower - ROUNDING_TOL <= truth) & (truth <= upper + ROUNDING_TOL)).mean(axis=0),
        se_coverage=(np.abs(errors) <= 1.96 * se + ROUNDING_TOL).mean(axis=0),
        squared_errors=(errors**2).mean(axis=0),
        variances=(se**2).mean(axis=0),
        false_alarm_rate=mix.outside.mean(),
    )


def format_row(name, outcomes):
    coverage, se_coverage, squared_errors, variances, false_alarms = map(
        np.array, zip(*outcomes, strict=True)
    )
    has_se = variances > 0
    ratios = np.sqrt(squared_errors[has_se] / variances[has_se])
    cells = [
        name,
        f"{100 * coverage.mean():.1f}",
        f"{100 * coverage.min():.1f}",
        f"{100 * se_coverage.min():.1f}",
        f"{np.median(ratios):.2f}" if has_se.any() else "",
        f"{ratios.max():.2f}" if has_se.any() else "",
        f"{100 * false_alarms.mean():.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=4, help="sets of sources for each case")
    parser.add_argument("--samples", type=int, default=1000, help="samples for each set")
    parser.add_argument("--draws", type=int, default=99)
    parser.add_argument("--case", default="", help="run only the cases whose names contain this")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print(
        "| Case | Mean coverage | Lowest coverage | Lowest coverage of ±1.96 se "
        "| RMS error / se, median | RMS error / se, highest | Called outside |"
    )
    print("|---" * 7 + "|")
    with Parallel(options.jobs) as pool:
        for name, case in CASES.items():
            if options.case in name:
                outcomes = pool(
                    delayed(simulate_case)(case, seed, options.samples, options.draws)
                    for seed in range(options.sets)
                )
                print(format_row(name, outcomes), flush=True)


if __name__ == "__main__":
    main()
